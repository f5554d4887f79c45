//! A random effect for each row, correlated over space, as Laplace's approximation needs it. The covariance `G` may be
//! singular, so the effects are `a` with `b = Ga` (Rasmussen and Williams 2006, Gaussian Processes for Machine Learning,
//! sections 3.4 and 5.5).

use std::sync::Arc;

use faer::Mat;

use super::blocks::BlockCovariance;
use super::column;
use super::laplace::{Latent, RandomEffects};
use super::places::{Places, SpatialBlock};
use super::spatial_errors::SpatialCovariance;
use crate::geo::CovarianceModel;
use crate::num::descent::moved;
use crate::num::vector::{add_scaled, dot};

/// The step of the central differences of the covariance function.
const STEP: f64 = 1e-5;

pub struct SpatialEffects<F> {
    pub places: Arc<Places>,
    /// The covariance function at given parameters.
    pub model_at: F,
    /// The unit of the standard deviations.
    pub unit: f64,
}

impl<F: Fn(&[f64]) -> CovarianceModel + Sync> SpatialEffects<F> {
    fn at(&self, parameters: &[f64]) -> CovarianceModel {
        (self.model_at)(parameters).scaled(self.unit.powi(2))
    }

    /// `tr(A dG)` for the derivative `dG` of `G` by each parameter. `lower` gives the lower triangle of a block of the
    /// symmetric matrix `A`.
    fn traces(&self, parameters: &[f64], lower: impl Fn(usize, &SpatialBlock) -> Mat<f64> + Sync) -> Vec<f64> {
        let of_block = |index: usize, block: &SpatialBlock| {
            let matrix = lower(index, block);
            let size = block.rows.len();
            let mut change = vec![0.0; size];
            let mut behind = vec![0.0; size];
            let trace = |axis: usize| {
                let [up, down] = [STEP, -STEP].map(|by| self.at(&moved(parameters, &[(axis, by)])));
                let of_column = |j: usize| {
                    up.column(&block.sites, j, &mut change[j..]);
                    down.column(&block.sites, j, &mut behind[j..]);
                    add_scaled(&mut change[j..], -1.0, &behind[j..]);
                    change[j] /= 2.0; // The lower triangle counts twice, and its diagonal once.
                    dot(&change[j..], &matrix.col_as_slice(j)[j..])
                };
                (0..size).map(of_column).sum::<f64>() / STEP
            };
            (0..parameters.len()).map(trace).collect::<Vec<f64>>()
        };
        let mut traces = vec![0.0; parameters.len()];
        self.places.map(of_block).iter().for_each(|own| add_scaled(&mut traces, 1.0, own));
        traces
    }
}

impl<F: Fn(&[f64]) -> CovarianceModel + Copy + Send + Sync + 'static> RandomEffects for SpatialEffects<F> {
    type Factor = BlockCovariance;

    fn in_units(&self, unit: f64) -> Self {
        SpatialEffects { places: self.places.clone(), model_at: self.model_at, unit }
    }

    fn size(&self) -> usize {
        self.places.rows()
    }

    fn factor(&self, parameters: &[f64], weights: Vec<f64>) -> Option<BlockCovariance> {
        let are_positive = weights.iter().all(|&weight| weight > 0.0);
        are_positive.then(|| BlockCovariance::new(&self.places, vec![self.at(parameters)], &weights, true))?
    }

    /// The step is `(I + WG)^-1 (scores - a)`.
    fn newton_step(&self, factor: &BlockCovariance, effects: &[f64], scores: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let working = |row: usize| (scores[row] - effects[row]) / factor.roots[row].powi(2);
        let working = column(&(0..scores.len()).map(working).collect::<Vec<_>>());
        let of_block = |index: usize, block: &SpatialBlock| {
            let solved = factor.solve(index, &working);
            let step: Vec<f64> =
                block.rows.iter().zip(solved.col_as_slice(0)).map(|(&row, x)| factor.roots[row] * x).collect();
            let mut at_rows = vec![0.0; step.len()];
            let mut below = vec![0.0; step.len()];
            for j in 0..step.len() {
                factor.model_of(index).column(&block.sites, j, &mut below[j..]);
                add_scaled(&mut at_rows[j..], step[j], &below[j..]);
                at_rows[j] += dot(&below[j + 1..], &step[j + 1..]);
            }
            faer::concat![[column(&step), column(&at_rows)]]
        };
        let both = self.places.merge(&self.places.map(of_block));
        (both.col_as_slice(0).to_vec(), both.col_as_slice(1).to_vec())
    }

    fn penalty(&self, effects: &[f64], random: &[f64]) -> f64 {
        dot(effects, random)
    }

    fn determinant_gradient(&self, factor: &BlockCovariance, parameters: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let precision = |index: usize, block: &SpatialBlock| {
            let inverse = factor.factors[index].lower_inverse();
            let roots = block.values(&factor.roots);
            Mat::from_fn(roots.len(), roots.len(), |i, j| roots[i] * inverse[(i, j)] * roots[j])
        };
        (factor.variances(), self.traces(parameters, precision))
    }

    fn covariance_gradient(&self, _: &BlockCovariance, parameters: &[f64], left: &[f64], right: &[f64]) -> Vec<f64> {
        self.traces(parameters, |_, block| {
            let (left, right) = (block.values(left), block.values(right));
            Mat::from_fn(left.len(), left.len(), |i, j| (left[i] * right[j] + left[j] * right[i]) / 2.0)
        })
    }
}
