//! Weighted sums of a group's means: their estimates, and their tests where separation leaves them infinite.

use super::grid::LinearForm;
use crate::error::Result;
use crate::model::{Contrasts, Estimate, Model};
use crate::num::distributions::fisher;
use crate::num::vector::{add_scaled, dot, norm};
use crate::progress::Progress;

/// The position of each mean in its group, with its weight.
pub type Sum<'a> = &'a [(usize, f64)];

pub struct Sums<'a> {
    model: &'a Model,
    pub contrasts: Contrasts<'a>,
    constants: Vec<f64>,
}

impl<'a> Sums<'a> {
    pub fn new(model: &'a Model, means: Vec<LinearForm>) -> Sums<'a> {
        let (weights, constants) = means.into_iter().map(|mean| (mean.weights, mean.constant)).unzip();
        Sums { model, contrasts: model.contrasts(weights), constants }
    }

    fn constant(&self, sum: Sum) -> f64 {
        sum.iter().map(|&(mean, weight)| weight * self.constants[mean]).sum()
    }

    /// A mean's weights of the coefficients, and its value at the finite estimates.
    pub fn finite(&self, mean: usize) -> (Vec<f64>, f64) {
        let weights = self.contrasts.weights(&[(mean, 1.0)]);
        let value = dot(&weights, &self.model.estimates.solution) + self.constants[mean];
        (weights, value)
    }

    /// Each mean's offset.
    pub fn constants(&self) -> &[f64] {
        &self.constants
    }

    /// Whether the formula leaves a sum no freedom, as a straight line leaves none to a quadratic contrast.
    pub fn is_fixed(&self, sum: Sum) -> bool {
        /// What rounding error can leave of the variances of the means.
        const ROUNDING: f64 = 1e-12;
        let apart: f64 = sum.iter().map(|&own| self.contrasts.covariance(&[own], &[own])).sum();
        apart > 0.0 && self.contrasts.covariance(sum, sum) <= ROUNDING * apart
    }

    pub fn estimate(&self, sum: Sum, progress: &Progress) -> Result<Estimate> {
        let mut estimate = self.contrasts.estimate(sum, progress)?;
        estimate.value += self.constant(sum);
        if let Some(variance) = self.model.variance_of_trial_mean() {
            let total: f64 = sum.iter().map(|(_, weight)| weight).sum();
            estimate.std_error = (estimate.std_error.powi(2) + total * total * variance).sqrt();
        }
        Ok(estimate)
    }

    /// The signed root of the likelihood ratio statistic against zero, for a sum whose `limit` is not finite.
    pub fn signed_root(&self, sum: Sum, limit: f64, progress: &Progress) -> Result<f64> {
        // A sum that may go to either infinity can be zero at no cost in likelihood.
        if limit.is_nan() {
            return Ok(0.0);
        }
        let weights = [self.contrasts.weights(sum)];
        let rise = self.model.deviance_increase(&weights, &[-self.constant(sum)], &progress.quiet())?;
        Ok((rise / self.model.estimates.scale).sqrt().copysign(limit))
    }

    /// The p-value of the hypothesis that the estimable `means` are all equal: Wald's, or under separation by
    /// likelihood ratio.
    pub fn test_of_equality(&self, means: &[Estimate], progress: &Progress) -> Result<f64> {
        /// A difference follows from earlier ones if they leave no more than this share of its length.
        const DEPENDENT: f64 = 1e-7;
        let estimates = &self.model.estimates;
        let known: Vec<usize> = (0..means.len()).filter(|&mean| !means[mean].value.is_nan()).collect();
        let mut basis: Vec<Vec<f64>> = Vec::new();
        let mut differences = Vec::new();
        for pair in known.windows(2) {
            progress.check()?;
            let difference = [(pair[0], 1.0), (pair[1], -1.0)];
            let mut rest = estimates.base().whiten(&self.contrasts.weights(&difference));
            let length = norm(&rest);
            for unit in &basis {
                let along = dot(unit, &rest);
                add_scaled(&mut rest, -along, unit);
            }
            let left = norm(&rest);
            if left > DEPENDENT * length {
                basis.push(rest.iter().map(|entry| entry / left).collect());
                differences.push(difference);
            }
        }
        if differences.is_empty() {
            return Ok(f64::NAN);
        }
        let df = differences.len() as f64;
        let weights: Vec<Vec<f64>> = differences.iter().map(|sum| self.contrasts.weights(sum)).collect();
        if means.iter().any(|mean| mean.value.is_infinite()) {
            let values: Vec<f64> = differences.iter().map(|sum| -self.constant(sum)).collect();
            let rise = self.model.deviance_increase(&weights, &values, &progress.quiet())?;
            return Ok(fisher(rise / estimates.scale / df, df, estimates.df).upper);
        }
        let whitened: Vec<Vec<f64>> = weights.iter().map(|weights| estimates.r_factor.whiten(weights)).collect();
        let values: Vec<f64> = differences.iter().map(|[a, b]| means[a.0].value - means[b.0].value).collect();
        let (denominator_df, scaling) = self.model.joint_test(&whitened);
        Ok(fisher(scaling * estimates.wald(&whitened, &values) / df, df, denominator_df).upper)
    }
}
