//! Standard errors that do not assume one variance, or independent rows (White 1980; MacKinnon and White 1985;
//! Liang and Zeger 1986).

use faer::Mat;

use super::Model;
use super::estimates::Covariance;
use crate::data::Labels;
use crate::error::Result;
use crate::num::least_squares;
use crate::progress::Progress;
use crate::{bail, error};

pub const HC_TYPES: [&str; 4] = ["HC0", "HC1", "HC2", "HC3"];

pub fn heteroscedastic(model: &Model, kind: &str, progress: &Progress) -> Result<Covariance> {
    let n = model.sample.len() as f64;
    let df = model.df_residual() as f64;
    let leverage = if matches!(kind, "HC2" | "HC3") { model.leverage(progress)? } else { Vec::new() };
    if let Some((row, _)) =
        model.sample.row_numbers().zip(&leverage).find(|(_, leverage)| **leverage > super::FULL_LEVERAGE)
    {
        return Err(error!("row {row} fixes a coefficient alone, so {kind} standard errors are undefined")
            .hint("use vcov = \"HC1\""));
    }
    let inflation = |row: usize| match kind {
        "HC0" => 1.0,
        "HC1" => (n / df).sqrt(),
        "HC2" => (1.0 - leverage[row]).sqrt().recip(),
        _ => (1.0 - leverage[row]).recip(),
    };
    let residuals = model.residuals();
    let (scores, _) = least_squares(model.fit.gradient(), progress, |block| {
        block.response_mut().fill(0.0);
        (Some(block.rows.clone().map(|row| model.sample.weight(row) * residuals[row] * inflation(row)).collect()), 0.0)
    })?;
    Ok(sandwich(model, Mat::from_fn(scores.width(), scores.rank(), |column, row| scores.column(column)[row]), 1.0))
}

/// The cluster-robust sandwich covariance. `clusters` has a level for each row of the sample, and no unused ones.
pub fn clustered(model: &Model, clusters: &Labels, progress: &Progress) -> Result<Covariance> {
    let count = clusters.levels.len();
    let residuals = model.residuals();
    if count < 2 {
        bail!("clustered standard errors need at least two clusters");
    }
    let add = |scores: &mut Mat<f64>, block: &mut crate::num::Block| {
        block.for_each(|index, column, value| {
            let row = block.rows.start + index;
            scores[(column, clusters.codes[row] as usize)] += value * model.sample.weight(row) * residuals[row];
        });
    };
    let scores =
        model.fit.gradient().fold(1, progress, || Mat::zeros(model.estimates.names.len(), count), add)?.swap_remove(0);
    let count = count as f64;
    let n = model.sample.len() as f64;
    Ok(sandwich(model, scores, count / (count - 1.0) * (n - 1.0) / model.df_residual() as f64))
}

fn sandwich(model: &Model, scores: Mat<f64>, factor: f64) -> Covariance {
    let whitened = &model.estimates.r_factor.whitener * scores;
    Covariance::General(&whitened * whitened.transpose() * factor)
}
