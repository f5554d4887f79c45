//! Analysis of variance: of one model's terms, and between models.

use super::Named;
use super::comparable::{Comparability, comparability};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::num::distributions::fisher;
use crate::report::{Field, Format, Report, Table};
use crate::{bail, error};

/// What each term adds to those before it.
pub fn sequential(model: &Model) -> Result<Report> {
    let (design, triangle) = (model.design()?, &model.estimates.triangle);
    let mut rows = Vec::new();
    for (label, columns) in design.labels().zip(&design.columns) {
        let [from, to] = [columns.start, columns.end].map(|edge| triangle.kept.partition_point(|&kept| kept < edge));
        if to > from {
            rows.push((
                label,
                to - from,
                triangle.effects()[from..to].iter().map(|effect| effect * effect).sum::<f64>(),
            ));
        }
    }
    let (df_residual, scale) = (model.df_residual(), model.estimates.scale);
    let mut f: Vec<f64> = rows.iter().map(|(_, df, sum)| sum / *df as f64 / scale).collect();
    f.push(f64::NAN);
    rows.push(("Residuals".into(), df_residual, model.fit.deviance()));
    let fields = [
        Field::texts("term", rows.iter().map(|row| &row.0)),
        Field::counts("df", rows.iter().map(|row| row.1)),
        Field::numbers("sum_sq", rows.iter().map(|row| row.2)).label("sum sq"),
        Field::numbers("mean_sq", rows.iter().map(|row| row.2 / row.1 as f64)).label("mean sq").optional(),
        Field::numbers("statistic", f.clone()).label("F").format(Format::Decimals(2)),
        Field::p_values(
            "p_value",
            rows.iter().zip(f).map(|(row, f)| fisher(f, row.1 as f64, df_residual as f64).upper),
        ),
    ];
    let title = format!("Analysis of variance of {}", model.sample.response.label);
    Ok(Report::new(title)
        .lead(["Each term is tested after those above it (type 1).".into()])
        .table(Table::new("anova", fields)))
}

/// Tests each model against the one before it, with the scale of the largest.
pub fn between(models: &[Named]) -> Result<Report> {
    match comparability(models) {
        Comparability::SameScale => {}
        Comparability::Transformed(..) => {
            return Err(
                error!("the responses differ in scale, so no F test applies").hint("compare() puts them on one scale")
            );
        }
        Comparability::None(note) => return Err(Error { hint: note.remedy, ..Error::new(note.message) }),
    }
    let each = || models.iter().map(|named| &*named.model);
    let Some(largest) = each().min_by_key(|model| model.df_residual()) else { bail!("there are no models to test") };
    let test = |pair: &[Named]| {
        let (before, after) = (&pair[0].model, &pair[1].model);
        let df = before.df_residual() as f64 - after.df_residual() as f64;
        let gain = before.fit.deviance() - after.fit.deviance();
        let f = Some(gain / df / largest.estimates.scale).filter(|f| df != 0.0 && *f >= 0.0).unwrap_or(f64::NAN);
        [df, gain, f, fisher(f, df.abs(), largest.df_residual() as f64).upper]
    };
    let tests: Vec<[f64; 4]> = std::iter::once([f64::NAN; 4]).chain(models.windows(2).map(test)).collect();
    let column = |index: usize| tests.iter().map(move |test| test[index]);
    let fields = [
        Field::texts("model", models.iter().map(|named| &named.name)),
        Field::counts("df_residual", each().map(Model::df_residual)).label("res. df"),
        Field::numbers("deviance", each().map(|model| model.fit.deviance())).label("RSS"),
        Field::numbers("df", column(0)).format(Format::Decimals(0)),
        Field::numbers("change", column(1)).label("sum sq").optional(),
        Field::numbers("statistic", column(2)).label("F").format(Format::Decimals(2)),
        Field::p_values("p_value", column(3)),
    ];
    Ok(Report::new("Tests between models")
        .lead(models.iter().map(|named| format!("{}: {}", named.name, named.model.spec.formula)))
        .table(Table::new("anova", fields))
        .notes(models.windows(2).find_map(|pair| super::nesting::not_nested(&pair[0], &pair[1]))))
}
