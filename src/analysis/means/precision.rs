//! The precision of a trial as agronomists quote it: the standard error of a difference, the least significant
//! difference, and the coefficient of variation.

use super::Means;
use super::pairs::Pair;
use crate::num::multiplicity::critical_ts;
use crate::num::summary::{mean, range};
use crate::num::vector::dot;

/// All on the scale of the means, and NaN where there is none.
#[derive(Clone, Copy)]
pub struct Precision {
    pub sed: f64,
    pub lsd: f64,
    /// Whether the pairs' standard errors differ by enough to show, so that `sed` and `lsd` are averages.
    pub is_average: bool,
    /// For a weighted fit, of a row of weight 1.
    pub cv_percent: f64,
    /// A coefficient of variation means nothing for a response that takes both signs.
    pub has_meaningful_cv: bool,
}

impl Means<'_> {
    pub(super) fn precision<'p>(&self, pairs: impl Iterator<Item = &'p Pair>) -> Precision {
        const NOTICEABLE_RATIO: f64 = 1.01;
        let estimates = pairs.map(|pair| pair.test.estimate).filter(|estimate| estimate.std_error.is_finite());
        let (std_errors, dfs): (Vec<f64>, Vec<f64>) =
            estimates.map(|estimate| (estimate.std_error, estimate.df)).unzip();
        let count = std_errors.len() as f64;
        let (least, greatest) = range(&std_errors);
        let response = &self.model.sample.response.values;
        let centre = mean(response);
        let cv_percent = if centre > 0.0 { 100.0 * self.residual_sd() / centre } else { f64::NAN };
        Precision {
            sed: std_errors.iter().sum::<f64>() / count,
            lsd: dot(&critical_ts(self.level, dfs.into_iter()), &std_errors) / count,
            is_average: greatest > NOTICEABLE_RATIO * least,
            cv_percent,
            has_meaningful_cv: cv_percent.is_finite() && range(response).0 >= 0.0,
        }
    }

    /// NaN outside the normal family, where the spread is not one number.
    fn residual_sd(&self) -> f64 {
        let model = self.model;
        match model.stat("sigma") {
            _ if !model.family().is_linear() => f64::NAN,
            sigma if sigma.is_nan() => model.estimates.scale.sqrt(),
            sigma => sigma,
        }
    }
}
