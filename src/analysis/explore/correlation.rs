//! Correlations between every two of some columns.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use rayon::prelude::*;

use super::Variable;
use crate::analysis::overview::MOST_SHOWN;
use crate::bail;
use crate::data::Numbers;
use crate::error::Result;
use crate::num::distributions::two_sided;
use crate::num::summary::{complete_pairs, correlation, greatest, mean, ranks};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

/// Each pair uses the rows where both are present. The p-value is from t, for ranks too.
pub fn correlations(variables: &[Variable], by_rank: bool, progress: &Progress) -> Result<Report> {
    if variables.len() < 2 {
        bail!("a correlation needs two columns");
    }
    let pairs: Vec<(usize, usize)> =
        (0..variables.len()).flat_map(|i| (i + 1..variables.len()).map(move |j| (i, j))).collect();
    let is_whole: Vec<bool> = variables.iter().map(|(_, values)| !values.iter().any(|value| value.is_nan())).collect();
    let prepared = |((_, values), &is_whole): (&Variable, &bool)| {
        progress.check().map(|()| if by_rank && is_whole { ranks(values).into() } else { values.clone() })
    };
    let products =
        centred_products(&variables.par_iter().zip(&is_whole).map(prepared).collect::<Result<Vec<_>>>()?, progress)?;

    progress.stage("correlating", pairs.len());
    let correlate = |&(i, j): &(usize, usize)| {
        let (r, n) = if is_whole[i] && is_whole[j] {
            (
                (products[(i, j)] / products[(i, i)].sqrt() / products[(j, j)].sqrt()).clamp(-1.0, 1.0),
                variables[i].1.len(),
            )
        } else {
            let (x, y) = complete_pairs(&variables[i].1, &variables[j].1);
            (if by_rank { correlation(&ranks(&x), &ranks(&y)) } else { correlation(&x, &y) }, x.len())
        };
        let df = n as f64 - 2.0;
        progress.advance(1).map(|()| (r, n, two_sided(r * (df / (1.0 - r * r)).sqrt(), df)))
    };
    let results: Vec<(f64, usize, f64)> = pairs.par_iter().map(correlate).collect::<Result<_>>()?;

    let names = Field::texts("", variables.iter().map(|variable| &variable.0));
    let side = |name: &str, rows: Vec<usize>| Field::new(name, names.take(&rows).cells);
    let fields = vec![
        side("x", pairs.iter().map(|pair| pair.0).collect()),
        side("y", pairs.iter().map(|pair| pair.1).collect()),
        Field::numbers("r", results.iter().map(|result| result.0)).format(Format::Decimals(3)),
        Field::counts("n", results.iter().map(|result| result.1)),
        Field::p_values("p_value", results.iter().map(|result| result.2)),
    ];
    let report = Report::new(if by_rank { "Spearman's rank correlations" } else { "Pearson's correlations" });
    if pairs.len() <= MOST_SHOWN {
        return Ok(report.table(Table::new("correlations", fields)));
    }
    let strongest = greatest(results.iter().map(|result| result.0.abs()), MOST_SHOWN / 2);
    let message =
        format!("the {} strongest of {} pairs are shown; export() writes them all", strongest.len(), pairs.len());
    Ok(report.table(Table::new("correlations", fields).showing(&strongest)).notes([Note::info("excerpt", message)]))
}

/// `X'X` of the centred columns, a block of rows at a time. A column with gaps spoils only its own entries.
fn centred_products(columns: &[Numbers], progress: &Progress) -> Result<Mat<f64>> {
    const BLOCK: usize = 1_024;
    let (rows, means): (usize, Vec<f64>) = (columns[0].len(), columns.iter().map(|column| mean(column)).collect());
    let mut products = Mat::zeros(columns.len(), columns.len());
    progress.stage("correlating", rows);
    for start in (0..rows).step_by(BLOCK) {
        let block = Mat::from_fn(BLOCK.min(rows - start), columns.len(), |i, j| columns[j][start + i] - means[j]);
        matmul(&mut products, Accum::Add, block.transpose(), &block, 1.0, Par::Seq);
        progress.advance(block.nrows())?;
    }
    Ok(products)
}
