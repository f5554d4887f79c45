//! Correlations between every two of some columns.

use faer::Mat;
use rayon::prelude::*;

use super::Variable;
use crate::analysis::overview::MOST_SHOWN;
use crate::bail;
use crate::error::Result;
use crate::num::dense::add_outer;
use crate::num::distributions::two_sided;
use crate::num::summary::{complete_pairs, correlation, greatest, mean, present, ranks};
use crate::num::{Block, Extended, NoColumns, RowBlocks, memory};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

/// Pearson's or Spearman's correlation of each pair of variables, on the rows where both are present.
pub struct Correlations {
    names: Field,
    by_rank: bool,
    pairs: Vec<(usize, usize)>,
    pub each: Vec<Correlation>,
}

pub struct Correlation {
    pub r: f64,
    pub n: usize,
    /// From t, for ranks too.
    p_value: f64,
}

pub fn correlations(variables: &[Variable], by_rank: bool, progress: &Progress) -> Result<Correlations> {
    if variables.len() < 2 {
        bail!("a correlation needs two columns");
    }
    let pairs: Vec<(usize, usize)> =
        (0..variables.len()).flat_map(|i| (i + 1..variables.len()).map(move |j| (i, j))).collect();
    let columns: Vec<&[f64]> = variables.iter().map(|(_, values)| &values[..]).collect();
    let found = if by_rank { spearman(&columns, &pairs, progress)? } else { pearson(&columns, &pairs, progress)? };
    let p_value = |(r, n): (f64, usize)| two_sided(r * ((n as f64 - 2.0) / (1.0 - r * r)).sqrt(), n as f64 - 2.0);
    let each = found.into_par_iter().map(|(r, n)| Correlation { r, n, p_value: p_value((r, n)) }).collect();
    let names = Field::texts("", variables.iter().map(|variable| &variable.0));
    Ok(Correlations { names, by_rank, pairs, each })
}

impl Correlations {
    pub fn report(&self) -> Report {
        let Correlations { names, by_rank, pairs, each: results } = self;
        let side = |name: &str, rows: Vec<usize>| Field::new(name, names.take(&rows).cells);
        let fields = vec![
            side("x", pairs.iter().map(|pair| pair.0).collect()),
            side("y", pairs.iter().map(|pair| pair.1).collect()),
            Field::numbers("r", results.iter().map(|result| result.r)).format(Format::Decimals(3)),
            Field::counts("n", results.iter().map(|result| result.n)),
            Field::p_values("p_value", results.iter().map(|result| result.p_value)),
        ];
        let report = Report::new(if *by_rank { "Spearman's rank correlations" } else { "Pearson's correlations" });
        if pairs.len() <= MOST_SHOWN {
            return report.table(Table::new("correlations", fields));
        }
        let strongest = greatest(results.iter().map(|result| result.r.abs()), MOST_SHOWN / 2);
        let message =
            format!("the {} strongest of {} pairs are shown; export() writes them all", strongest.len(), pairs.len());
        report.table(Table::new("correlations", fields).showing(&strongest)).notes([Note::info("excerpt", message)])
    }
}

fn has_missing(column: &[f64]) -> bool {
    column.iter().any(|value| value.is_nan())
}

/// The correlation of each pair and its number of rows. One matrix product gives the sums of all pairs.
fn pearson(columns: &[&[f64]], pairs: &[(usize, usize)], progress: &Progress) -> Result<Vec<(f64, usize)>> {
    /// With less of its sum of squares left about the pair's own mean, a column is centred again for that pair.
    const LEAST_SS_SHARE: f64 = 1e-4;
    let count = columns.len();
    let any_missing = columns.iter().any(|column| has_missing(column));
    let centres: Vec<f64> = columns.par_iter().map(|column| mean(&present(column))).collect();
    // The centred values, zero where missing; then, if any are missing, whether each is present, and their squares.
    let rows = NoColumns::new(columns[0].len());
    let powers = if any_missing { &[1, 0, 2][..] } else { &[1] };
    let width = powers.len() * count;
    let parts = if width > 700 { 1 } else { 16 }; // A wide product shares out its own work.
    memory::require((2 * width * width) as f64, || format!("correlating {count} columns"), "name fewer")?;
    let matrix = Extended::new(&rows, width, |index, rows, out| {
        let j = index % count;
        let power = powers[index / count];
        for (out, value) in out.iter_mut().zip(&columns[j][rows]) {
            let centred = value - centres[j];
            *out = if value.is_nan() { 0.0 } else { [1.0, centred, centred * centred][power] };
        }
    });
    progress.stage("correlating", rows.rows());
    let zeros = || Mat::zeros(width, width);
    let add = |sums: &mut Mat<f64>, block: &mut Block| add_outer(sums, 1.0, block.dense().transpose());
    let sums = (&matrix as &dyn RowBlocks).fold(parts, progress, zeros, add)?.into_iter().fold(zeros(), |a, b| a + b);
    let sum = |i: usize, j: usize| sums[(i.max(j), i.min(j))];
    let correlate = |&(i, j): &(usize, usize)| {
        let n = if any_missing { sum(count + i, count + j) } else { rows.rows() as f64 };
        let moments = |own: usize, other: usize| match any_missing {
            true => (sum(own, count + other), sum(2 * count + own, count + other)),
            false => (0.0, sum(own, own)),
        };
        let ((x, xx), (y, yy)) = (moments(i, j), moments(j, i));
        let (x_ss, y_ss) = (xx - x * x / n, yy - y * y / n);
        if x_ss > LEAST_SS_SHARE * xx && y_ss > LEAST_SS_SHARE * yy {
            return Ok((((sum(i, j) - x * y / n) / x_ss.sqrt() / y_ss.sqrt()).clamp(-1.0, 1.0), n as usize));
        }
        let (x, y) = complete_pairs(columns[i], columns[j]);
        progress.check().map(|()| (correlation(&x, &y), x.len()))
    };
    pairs.par_iter().map(correlate).collect()
}

/// Spearman's correlations. Each column is sorted once; a pair with missing values then finds its own ranks by
/// counting.
fn spearman(columns: &[&[f64]], pairs: &[(usize, usize)], progress: &Progress) -> Result<Vec<(f64, usize)>> {
    progress.stage("ranking", columns.len());
    let rank = |column: &&[f64]| {
        let mut ranks = ranks(column);
        let known = column.iter();
        ranks.iter_mut().zip(known).filter(|(_, value)| value.is_nan()).for_each(|(rank, _)| *rank = f64::NAN);
        progress.advance(1).map(|()| ranks)
    };
    let ranked: Vec<Vec<f64>> = columns.iter().map(rank).collect::<Result<_>>()?;
    let ranked: Vec<&[f64]> = ranked.iter().map(Vec::as_slice).collect();
    let mut found = pearson(&ranked, pairs, progress)?;
    let is_incomplete: Vec<bool> = columns.iter().map(|column| has_missing(column)).collect();
    progress.stage("correlating", 0);
    let again = found.par_iter_mut().zip(pairs).filter(|(_, (i, j))| is_incomplete[*i] || is_incomplete[*j]);
    again.try_for_each(|(found, &(i, j))| {
        let (x, y) = complete_pairs(ranked[i], ranked[j]);
        progress.check()?;
        found.0 = correlation(&reranked(x, ranked[i].len()), &reranked(y, ranked[i].len()));
        progress.check()
    })?;
    Ok(found)
}

/// Some of `rows` ranks, as ranks among themselves. Distinct ranks differ by at least 1, and so in their whole parts.
fn reranked(mut ranks: Vec<f64>, rows: usize) -> Vec<f64> {
    let mut through = vec![0_u32; rows + 1];
    ranks.iter().for_each(|&rank| through[rank as usize] += 1);
    (1..=rows).for_each(|place| through[place] += through[place - 1]);
    ranks
        .iter_mut()
        .for_each(|rank| *rank = f64::from(through[*rank as usize - 1] + through[*rank as usize] + 1) / 2.0);
    ranks
}
