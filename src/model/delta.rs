//! The delta method: a smooth function of the coefficients varies as the contrast whose weights are its gradient.

use super::{Covariance, Estimate, Model, wald_fields};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Field, Format};

/// A set of contrasts holds their whole covariance matrix, of which only the diagonal is wanted here.
const SET_SIZE: usize = 64;

impl Model {
    /// Estimates of functions of the coefficients, each given as its value and its gradient at the finite estimates.
    /// Each is judged alone: NaN where it is not estimable, and infinite or NaN where separation moves it. The degrees of
    /// freedom are those of the coefficients' own tests. Beyond the coefficients, a gradient may go on to the coordinates
    /// of the family's parameters.
    pub fn delta_method(&self, functions: Vec<(f64, Vec<f64>)>, progress: &Progress) -> Result<Vec<Estimate>> {
        let is_smooth = |gradient: &[f64]| gradient.iter().all(|derivative| derivative.is_finite());
        let width = self.estimates.names.len();
        let of_family = self.fit.generalized().and_then(|generalized| generalized.estimates.as_ref());
        let weights = |(_, gradient): &(f64, Vec<f64>)| {
            let mut weights = if is_smooth(gradient) { gradient[..width].to_vec() } else { vec![0.0; width] };
            // A parameter on its bound counts as known.
            let on_bound = self.estimates.limits.iter().filter(|(_, limit)| limit.is_finite());
            on_bound.for_each(|&(column, _)| weights[column] = 0.0);
            weights
        };
        let mut estimates = Vec::new();
        for set in functions.chunks(SET_SIZE) {
            progress.check()?;
            let contrasts = self.contrasts(set.iter().map(weights).collect());
            for (index, (value, gradient)) in set.iter().enumerate() {
                let mut linear = contrasts.estimate(&[(index, 1.0)], progress)?;
                // The mean of ratings is finite whatever the coefficients and the thresholds do.
                if gradient.len() > width && self.family().is_ordinal() && contrasts.is_estimable(&[(index, 1.0)]) {
                    linear.value = *value;
                }
                if let Some(own) = of_family.filter(|_| gradient.len() > width && linear.value.is_finite()) {
                    linear.std_error = own.variance(&self.estimates, &gradient[..width], &gradient[width..]).sqrt();
                }
                estimates.push(Estimate {
                    value: if linear.value.is_finite() { *value } else { linear.value },
                    std_error: if is_smooth(gradient) && value.is_finite() { linear.std_error } else { f64::NAN },
                    df: if self.satterthwaite().is_some() { linear.df } else { self.estimates.df },
                });
            }
        }
        Ok(estimates)
    }

    /// The fields of a table of estimates, with `df` where each has its own. People see no tests that the fit lacks.
    pub fn estimate_fields(&self, names: Vec<String>, estimates: &[Estimate], level: f64) -> Vec<Field> {
        let mut fields = wald_fields(names, estimates, level);
        if matches!(self.estimates.covariance, Covariance::None) {
            let tests = fields.split_off(2);
            fields.extend(tests.into_iter().map(Field::hidden));
        }
        if self.satterthwaite().is_some() {
            let df = estimates.iter().map(|estimate| if estimate.value.is_nan() { f64::NAN } else { estimate.df });
            fields.insert(3, Field::numbers("df", df).format(Format::Decimals(1)).optional());
        }
        fields
    }
}
