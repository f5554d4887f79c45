//! A random effect for each row, correlated over space, beside any random terms, as Laplace's approximation needs it. The covariance `G` may be
//! singular, so the effects are `a` with `b = Ga` (Rasmussen and Williams 2006, Gaussian Processes for Machine Learning,
//! sections 3.4 and 5.5).

use std::sync::Arc;

use faer::Mat;

use super::blocks::BlockCovariance;
use super::effects::{Effects, GroupEffects};
use super::laplace::{self, Latent, RandomEffects};
use super::places::{Places, SpatialBlock};
use super::spatial_errors::{SpatialCovariance, SpatialErrors, effects_root};
use super::{Blup, RandomStructure, column, row_squares};
use crate::data::eval::Scope;
use crate::error::Result;
use crate::geo::CovarianceModel;
use crate::num::dense::add_outer;
use crate::num::descent::moved;
use crate::num::vector::{add_scaled, dot};

/// The step of the central differences of the covariance function.
const STEP: f64 = 1e-5;

/// The parameters are those of the covariance function `K`, and then the coordinates of `Λ`: `G = K + ZΛΛ'Z'`.
pub struct SpatialEffects<F> {
    pub places: Arc<Places>,
    /// The covariance function at given parameters.
    pub model_at: F,
    /// The random terms, and the unit of all standard deviations.
    pub groups: GroupEffects,
}

/// The effects at given parameters and weights. With `S = K + W^-1`, the inverse of `G + W^-1` is `S^-1 - TT'`.
pub struct SpatialFactor {
    spatial: Arc<BlockCovariance>,
    errors: SpatialErrors,
    /// `Z'S^-1 Z`.
    sums: Mat<f64>,
    /// `T`.
    taken: Mat<f64>,
}

impl SpatialFactor {
    /// The random terms' effects, and these working residuals as their tables take them.
    pub fn of_groups(&self, residuals: &[f64]) -> (&Effects, Mat<f64>) {
        (&self.errors.effects, self.spatial.precision_times(&column(residuals)))
    }

    fn weights(&self) -> Vec<f64> {
        self.spatial.roots.iter().map(|root| root * root).collect()
    }
}

impl Latent for SpatialFactor {
    fn log_determinant(&self) -> f64 {
        self.spatial.log_determinant() + self.errors.effects.log_determinant()
    }

    fn smooth(&self, columns: &Mat<f64>) -> Mat<f64> {
        let rest = self.errors.less_effects(columns.clone());
        columns - &rest + self.spatial.smooth(&rest)
    }

    fn variances(&self) -> Vec<f64> {
        let added =
            row_squares(&self.taken).into_iter().zip(self.weights()).map(|(taken, weight)| taken / weight / weight);
        self.spatial.variances().iter().zip(added).map(|(own, added)| own + added).collect()
    }
}

impl RandomStructure for SpatialFactor {
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        laplace::conditional_residuals(self, columns, &self.weights())
    }

    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup> {
        self.errors.blup(columns, scope)
    }

    fn error_variance(&self) -> f64 {
        self.spatial.nugget()
    }

    fn spatial_errors(&self, errors: &[f64]) -> Vec<f64> {
        self.errors.spatial_errors(errors)
    }

    fn covariance_model(&self) -> Option<&CovarianceModel> {
        self.spatial.models.first()
    }
}

impl<F: Fn(&[f64]) -> CovarianceModel + Sync> SpatialEffects<F> {
    fn at(&self, parameters: &[f64]) -> CovarianceModel {
        (self.model_at)(parameters).scaled(self.groups.unit.powi(2))
    }

    fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        parameters.split_at(parameters.len() - self.groups.grouping.parameters().count())
    }

    /// `tr(A dK)` for the derivative `dK` of `K` by each parameter. `lower` gives the lower triangle of a block of the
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
    type Factor = SpatialFactor;

    fn in_units(&self, unit: f64) -> Self {
        SpatialEffects { places: self.places.clone(), model_at: self.model_at, groups: self.groups.in_units(unit) }
    }

    fn size(&self) -> usize {
        self.places.rows()
    }

    fn factor(&self, parameters: &[f64], weights: Vec<f64>) -> Option<SpatialFactor> {
        let (of_space, of_groups) = self.split(parameters);
        let GroupEffects { grouping, unit } = &self.groups;
        let are_positive = weights.iter().all(|&weight| weight > 0.0);
        let spatial = are_positive.then(|| BlockCovariance::latent(&self.places, self.at(of_space), &weights))??;
        let columns = grouping.dense();
        let solved = spatial.precision_times(&columns).transpose().to_owned();
        let sums = &solved * columns;
        let lambdas = grouping.lambdas(of_groups, *unit);
        let root = effects_root(grouping, &lambdas, &sums)?;
        let mut taken = grouping.scale(&lambdas, &solved, true);
        root.whiten(taken.as_mut());
        let spatial = Arc::new(spatial);
        let errors = SpatialErrors::new(spatial.clone(), grouping, lambdas, &root);
        Some(SpatialFactor { spatial, errors, sums, taken: taken.transpose().to_owned() })
    }

    /// The step is `(I + WG)^-1 (scores - a)`.
    fn newton_step(&self, factor: &SpatialFactor, effects: &[f64], scores: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let SpatialFactor { spatial: factor, errors, .. } = factor;
        let whole = |row: usize| (scores[row] - effects[row]) / factor.roots[row].powi(2);
        let whole = column(&(0..scores.len()).map(whole).collect::<Vec<_>>());
        let working = errors.less_effects(whole.clone());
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
        let at_rows = whole - &working + both.subcols(1, 1);
        (both.col_as_slice(0).to_vec(), at_rows.col_as_slice(0).to_vec())
    }

    fn penalty(&self, effects: &[f64], random: &[f64]) -> f64 {
        dot(effects, random)
    }

    fn determinant_gradient(&self, factor: &SpatialFactor, parameters: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (of_space, of_groups) = self.split(parameters);
        let precision = |index: usize, block: &SpatialBlock| {
            let roots = block.values(&factor.spatial.roots);
            let inverse = factor.spatial.factors[index].lower_inverse();
            let mut precision = Mat::from_fn(roots.len(), roots.len(), |i, j| roots[i] * inverse[(i, j)] * roots[j]);
            add_outer(&mut precision, -1.0, block.pick(&factor.taken).as_ref());
            precision
        };
        let GroupEffects { grouping, unit } = &self.groups;
        let log_determinant = |axis: usize, by: f64| {
            let lambdas = grouping.lambdas(&moved(of_groups, &[(axis, by)]), *unit);
            effects_root(grouping, &lambdas, &factor.sums).map_or(f64::NAN, |root| root.log_determinant())
        };
        let slope = |axis: usize| (log_determinant(axis, STEP) - log_determinant(axis, -STEP)) / (2.0 * STEP);
        (
            factor.variances(),
            self.traces(of_space, precision).into_iter().chain((0..of_groups.len()).map(slope)).collect(),
        )
    }

    fn covariance_gradient(&self, factor: &SpatialFactor, parameters: &[f64], left: &[f64], right: &[f64]) -> Vec<f64> {
        let (of_space, of_groups) = self.split(parameters);
        let traces = self.traces(of_space, |_, block| {
            let (left, right) = (block.values(left), block.values(right));
            Mat::from_fn(left.len(), left.len(), |i, j| (left[i] * right[j] + left[j] * right[i]) / 2.0)
        });
        [traces, self.groups.covariance_gradient(&factor.errors.effects, of_groups, left, right)].concat()
    }
}
