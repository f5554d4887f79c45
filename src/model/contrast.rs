//! Linear combinations of the coefficients: their estimates, covariance and degrees of freedom, and whether the data
//! estimate them at all. Means, their differences and tests of hypotheses are all built on this module.

use faer::Mat;

use super::{Estimate, Model};
use crate::error::Result;
use crate::num::dense::Cholesky;
use crate::num::vector::{add_scaled, dot};
use crate::num::{Mapped, RowBlocks};
use crate::progress::Progress;

/// A linear combination of contrasts: the position of each in its set, with its multiplier.
pub type Sum<'a> = &'a [(usize, f64)];

/// A set of contrasts. Any sum of them is judged on its own, since two means that cannot be estimated may have a
/// difference that can.
pub struct Contrasts<'a> {
    model: &'a Model,
    /// The weight of each coefficient in each contrast.
    weights: Vec<Vec<f64>>,
    /// The value `l'b` of each contrast, at the finite estimates.
    values: Vec<f64>,
    covariance: Mat<f64>,
    /// A column for each contrast: its part in the null space of the model matrix, in units of rounding error.
    aliased: Mat<f64>,
    /// A column for each contrast: its part in the directions that separation leaves free.
    free_parts: Mat<f64>,
    /// The derivatives of the covariance by the variance parameters, for Satterthwaite's degrees of freedom.
    derivatives: Vec<Mat<f64>>,
    /// What those are the derivatives of: the covariance in units of the scale, before any adjustment.
    unadjusted: Mat<f64>,
}

impl Model {
    pub fn contrasts(&self, weights: Vec<Vec<f64>>) -> Contrasts<'_> {
        let estimates = &self.estimates;
        let whitened: Vec<Vec<f64>> = weights.iter().map(|weights| estimates.r_factor.whiten(weights)).collect();
        let columns = Mat::from_fn(estimates.names.len(), weights.len(), |i, j| weights[j][i]);
        let satterthwaite = self.contrast_df();
        let entries = satterthwaite.map_or(0, |_| weights.len());
        let of_whitened = Mat::from_fn(estimates.r_factor.rank(), entries, |i, j| whitened[j][i]);
        Contrasts {
            model: self,
            unadjusted: of_whitened.transpose() * &of_whitened,
            values: weights.iter().map(|weights| dot(weights, &estimates.solution)).collect(),
            covariance: estimates.covariance_of(&whitened),
            aliased: estimates.estimability() * &columns,
            free_parts: match &estimates.separation {
                Some(separation) => separation.free() * &columns,
                None => Mat::zeros(0, weights.len()),
            },
            derivatives: satterthwaite.map_or(Vec::new(), |df| df.derivatives_of(&whitened)),
            weights,
        }
    }

    /// How far the deviance rises when each of these contrasts is held at its value: the likelihood ratio statistic,
    /// times the scale. The contrasts must be independent.
    pub fn deviance_increase(&self, weights: &[Vec<f64>], values: &[f64], progress: &Progress) -> Result<f64> {
        let base = self.estimates.base();
        let whitened: Vec<Vec<f64>> = weights.iter().map(|weights| base.whiten(weights)).collect();
        let held = Mat::from_fn(base.rank(), weights.len(), |i, j| whitened[j][i]);
        let Some(root) = Cholesky::new(held.transpose() * &held) else { return Ok(f64::NAN) };
        // The shortest coefficients that meet the hypothesis join the offset, and those orthogonal to it stay free.
        let mut particular = vec![0.0; base.rank()];
        whitened.iter().zip(root.solve(values.to_vec())).for_each(|(own, size)| add_scaled(&mut particular, size, own));
        let shift = self.fit.gradient().times(&base.solve(&particular), progress)?;
        let free = held.qr().compute_Q().get(.., weights.len()..).transpose() * &base.whitener;
        let columns: &dyn RowBlocks = &Mapped::new(self.fit.gradient(), free);
        let rise = self.fit.deviance_with(self, columns, Some(&shift), progress)? - self.fit.deviance();
        // Unlike `max`, `clamp` keeps a NaN.
        Ok(rise.clamp(0.0, f64::INFINITY))
    }
}

fn quadratic_form(matrix: &Mat<f64>, left: Sum, right: Sum) -> f64 {
    left.iter().flat_map(|&(i, a)| right.iter().map(move |&(j, b)| a * b * matrix[(i, j)])).sum()
}

fn sum_of_columns(matrix: &Mat<f64>, sum: Sum) -> Vec<f64> {
    (0..matrix.nrows()).map(|i| sum.iter().map(|&(j, size)| size * matrix[(i, j)]).sum()).collect()
}

impl Contrasts<'_> {
    /// The weight of each coefficient in a sum.
    pub fn weights(&self, sum: Sum) -> Vec<f64> {
        let mut weights = vec![0.0; self.model.estimates.names.len()];
        sum.iter().for_each(|&(index, size)| add_scaled(&mut weights, size, &self.weights[index]));
        weights
    }

    pub fn covariance(&self, a: Sum, b: Sum) -> f64 {
        quadratic_form(&self.covariance, a, b)
    }

    /// False where the value would depend on which of the aliased columns the fit left out.
    pub fn is_estimable(&self, sum: Sum) -> bool {
        sum_of_columns(&self.aliased, sum).iter().all(|entry| entry.abs() <= 1.0)
    }

    /// Where separation sends a sum, if it is not finite: to an infinity, or to either (NaN).
    pub fn limit(&self, sum: Sum, progress: &Progress) -> Result<Option<f64>> {
        let Some(separation) = &self.model.estimates.separation else { return Ok(None) };
        separation.limit(&sum_of_columns(&self.free_parts, sum), progress)
    }

    /// The estimate of a sum; NaN if it is not estimable. An estimate that is not finite has no standard error.
    pub fn estimate(&self, sum: Sum, progress: &Progress) -> Result<Estimate> {
        let estimates = &self.model.estimates;
        let limit = if self.is_estimable(sum) { self.limit(sum, progress)? } else { Some(f64::NAN) };
        if let Some(value) = limit {
            return Ok(Estimate { value, std_error: f64::NAN, df: estimates.df });
        }
        let variance = self.covariance(sum, sum);
        let shares = (self.derivatives.iter())
            .map(|derivative| quadratic_form(derivative, sum, sum) / quadratic_form(&self.unadjusted, sum, sum));
        Ok(Estimate {
            value: sum.iter().map(|&(index, size)| size * self.values[index]).sum(),
            std_error: variance.sqrt(),
            df: self.model.contrast_df().map_or(estimates.df, |df| df.df_of_derivatives(shares)),
        })
    }
}
