//! The influence of each row on a fit (Belsley, Kuh and Welsch 1980, Regression Diagnostics; for a glm, the one-step
//! approximations of Williams 1987, Applied Statistics 36, 181-191).

use std::sync::Arc;

use super::overview::MOST_SHOWN;
use crate::data::{Column, Dataset, Values};
use crate::error::{Result, counted};
use crate::model::{CaseInfluence, FULL_LEVERAGE, Model};
use crate::num::by_row;
use crate::num::distributions::{Tails, fisher_quantile};
use crate::num::summary::greatest;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Cells, Field, Format, Note, Report, Table};

/// Deletion diagnostics. They are NaN for a row of leverage 1, which fixes a coefficient alone, so that without it
/// there is nothing to compare.
pub struct Influence {
    pub leverage: Vec<f64>,
    pub std_residual: Vec<f64>,
    pub student_residual: Vec<f64>,
    /// How far the estimates move when the row is left out (Cook 1977, Technometrics 19, 15-18).
    pub cooks_d: Vec<f64>,
    /// `e / ((1 - h) s_(i))`: the deleted deviance residual, over the standard deviation estimated without the row.
    deleted_residual: Vec<f64>,
    case_influence: Option<CaseInfluence>,
}

impl Influence {
    pub fn new(model: &Model, progress: &Progress) -> Result<Influence> {
        let case_influence = model.case_influence(progress)?;
        let leverage = case_influence
            .as_ref()
            .map_or_else(|| model.leverage(progress), |case_influence| Ok(case_influence.leverage.clone()))?;
        let (pearson, deviance) =
            match case_influence.as_ref().and_then(|case_influence| case_influence.residuals.as_ref()) {
                Some(residuals) if model.family().latent().is_none() => (residuals.clone(), residuals.clone()),
                _ => (model.pearson_residuals(), model.deviance_residuals()),
            };
        let scale = model.estimates.scale;
        let rank = model.effective_df();
        let df = model.effective_df_residual();
        // A mixed model's sum of squares includes that of its random effects.
        let total = if case_influence.is_some() && !model.is_generalized() {
            model.estimates.r_factor.rss
        } else {
            dot(&deviance, &deviance)
        };
        let is_known = model.family().has_fixed_variance();
        let diagnostics = |row: usize| {
            let h = leverage[row];
            let rest = if leverage[row] > FULL_LEVERAGE { f64::NAN } else { 1.0 - leverage[row] };
            let e = deviance[row];
            let r = pearson[row];
            let deleted_sd = if df > 1.0 { ((total - e * e / rest).max(0.0) / (df - 1.0)).sqrt() } else { f64::NAN };
            let student = (e * e + h * r * r / rest).sqrt().copysign(e) / if is_known { 1.0 } else { deleted_sd };
            let cooks_d = (r / rest).powi(2)
                * case_influence.as_ref().map_or(h, |case_influence| case_influence.fixed[row])
                / (scale * rank);
            ((e / (scale * rest).sqrt(), student), (cooks_d, e / (rest * deleted_sd)))
        };
        progress.check()?;
        let ((std_residual, student_residual), (cooks_d, deleted_residual)) = by_row(leverage.len(), diagnostics);
        Ok(Influence { leverage, std_residual, student_residual, cooks_d, deleted_residual, case_influence })
    }

    /// The leverage on the coefficients, without that on a random part.
    fn fixed_leverage(&self, row: usize) -> f64 {
        self.case_influence.as_ref().map_or(self.leverage[row], |case_influence| case_influence.fixed[row])
    }

    fn dffits(&self, row: usize) -> f64 {
        self.deleted_residual[row] * self.fixed_leverage(row).sqrt()
    }

    fn covratio(&self, row: usize, model: &Model) -> f64 {
        let rest = 1.0 - self.leverage[row];
        let df = model.effective_df_residual();
        (1.0 + self.fixed_leverage(row) / rest)
            / (((df - 1.0 + self.deleted_residual[row].powi(2) * rest) / df).powf(model.effective_df()))
    }

    /// `summarize(dfbetas)` for each row.
    fn dfbetas<T: Send>(
        &self,
        model: &Model,
        progress: &Progress,
        summarize: impl Fn(&mut dyn Iterator<Item = f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let r_factor = &model.estimates.r_factor;
        let unit_contrasts = faer::Mat::from_fn(r_factor.rank(), r_factor.rank(), |i, j| {
            r_factor.whitener[(i, r_factor.kept[j])] / r_factor.variance(r_factor.kept[j]).sqrt()
        });
        if let Some(case_influence) = &self.case_influence {
            let dfbetas = &case_influence.whitened_rows * unit_contrasts;
            return Ok(dfbetas
                .row_iter()
                .zip(&self.deleted_residual)
                .map(|(row, size)| summarize(&mut row.iter().map(|entry| entry * size)))
                .collect());
        }
        let map = unit_contrasts.transpose() * &r_factor.whitener;
        model.fit.gradient().flat_map(progress, |block| {
            let mapped = block.mapped_by(&map);
            let of_row = |(index, row): (usize, usize)| {
                let size =
                    self.deleted_residual[row] * model.working_weights().map_or(1.0, |weights| weights[row].sqrt());
                summarize(&mut mapped.col_as_slice(index).iter().map(|entry| entry * size))
            };
            block.rows.clone().enumerate().map(of_row).collect()
        })
    }
}

const CUTOFFS: [&str; 5] = ["leverage", "dffits", "dfbetas", "covratio", "cooks_d"];

/// For each row, a bit for each of [`CUTOFFS`] that it passes. The cutoffs are those of R's `influence.measures`.
fn flags(influence: &Influence, model: &Model, progress: &Progress) -> Result<Vec<u32>> {
    let p = model.effective_df();
    let df = model.effective_df_residual();
    let n = model.sample.len() as f64;
    progress.check()?;
    // A dfbetas is never larger than the row's dffits, so most often none need be worked out.
    let may_move = (0..model.sample.len()).any(|row| influence.dffits(row).abs() > 1.0);
    let dfbetas = may_move
        .then(|| influence.dfbetas(model, progress, |values| values.map(f64::abs).fold(0.0, f64::max) > 1.0))
        .transpose()?;
    let median = fisher_quantile(Tails::from_lower(0.5), p, df);
    let flags = |row: usize| {
        let passes = [
            influence.fixed_leverage(row) > 3.0 * p / n,
            influence.dffits(row).abs() > 3.0 * (p / df).sqrt(),
            dfbetas.as_ref().is_some_and(|dfbetas| dfbetas[row]),
            (1.0 - influence.covratio(row, model)).abs() > 3.0 * p / df,
            influence.cooks_d[row] > median,
        ];
        passes.iter().rev().fold(0, |bits, &passes| 2 * bits + u32::from(passes))
    };
    Ok(by_row(model.sample.len(), flags))
}

pub fn influence(model: &Arc<Model>, progress: &Progress) -> Result<Report> {
    model.require_r_factor("measures of each row's influence on its coefficients")?;
    let influence = Arc::new(Influence::new(model, progress)?);
    let rows = 0..model.sample.len();
    let flags = flags(&influence, model, progress)?;
    progress.check()?;
    let marked = flags.iter().filter(|&&bits| bits != 0).count();
    let names = |bits: u32| {
        CUTOFFS
            .iter()
            .enumerate()
            .filter(|(bit, _)| bits >> bit & 1 == 1)
            .map(|(_, name)| *name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let decimals = |name: &str, label: &str, values: Vec<f64>| {
        Field::numbers(name, values).label(label).format(Format::Decimals(3))
    };
    let fields = [
        Field::counts("row", model.sample.row_numbers()),
        Field::numbers("leverage", influence.leverage.clone()),
        decimals("std_residual", "std. resid.", influence.std_residual.clone()).optional(),
        decimals("student_residual", "studentized", influence.student_residual.clone()),
        Field::numbers("cooks_d", influence.cooks_d.clone()).label("Cook's D"),
        decimals("dffits", "dffits", rows.clone().map(|row| influence.dffits(row)).collect()).optional(),
        decimals("covratio", "covratio", rows.clone().map(|row| influence.covratio(row, model)).collect()).optional(),
        Field::new("flags", Cells::Texts(flags.into(), Arc::new((0..1 << CUTOFFS.len()).map(names).collect())))
            .label("past the cutoff of"),
    ];
    let mut table = Table::new("influence", fields);
    let lead = format!("{} of {} pass a usual cutoff.", counted(marked, "row"), rows.len());
    let mut excerpt = None;
    if rows.len() > MOST_SHOWN {
        table = table.showing(&greatest(influence.cooks_d.iter().copied(), MOST_SHOWN / 3));
        excerpt =
            Some(Note::info("excerpt", "the rows of greatest Cook's distance are shown; export() writes them all"));
    }
    let model = model.clone();
    let dfbetas = Table::new("dfbetas", []).excerpt_of(move |progress| {
        let values = influence.dfbetas(&model, progress, |values| values.collect::<Vec<_>>())?;
        let kept = &model.estimates.r_factor.kept;
        let terms = kept.iter().flat_map(|&column| std::iter::repeat_n(column as u32, values.len()));
        Ok(vec![
            Field::counts("row", kept.iter().flat_map(|_| model.sample.row_numbers())),
            Field::new("term", Cells::Texts(Arc::new(terms.collect()), Arc::new(model.estimates.names.clone()))),
            Field::numbers("value", (0..kept.len()).flat_map(|j| values.iter().map(move |row| row[j]))),
        ])
    });
    Ok(Report::new("Influence of each row").lead([lead]).table(table).table(dfbetas).notes(excerpt))
}

/// The model's data with its fitted values and diagnostics, which are missing in rows that it did not use.
pub fn augment(model: &Model, progress: &Progress) -> Result<(Dataset, Option<Note>)> {
    let influence = Influence::new(model, progress)?;
    let mut data = Dataset::clone(model.data());
    let columns = [
        ("fitted", model.fitted.to_vec()),
        ("residual", model.usual_residuals()),
        ("std_residual", influence.std_residual),
        ("leverage", influence.leverage),
        ("cooks_d", influence.cooks_d),
    ];
    let replaced: Vec<&str> =
        columns.iter().map(|column| column.0).filter(|name| data.names().any(|known| known == *name)).collect();
    for (name, values) in columns {
        data.set(Column::new(name, Values::numbers(model.sample.align(&values, model.data())?)));
    }
    Ok((
        data,
        (!replaced.is_empty()).then(|| {
            Note::warning("replaced", format!("the data's own {} gave way to the model's", replaced.join(", ")))
        }),
    ))
}
