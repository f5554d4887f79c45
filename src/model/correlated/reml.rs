//! The likelihood of a covariance over space and of any random terms, restricted or not, with its gradient and its
//! average information (Gilmour, Thompson and Cullis 1995, Biometrics 51, 1440-1450). The scale and the coefficients are
//! profiled out. A point holds the parameters of the covariance model, and then its further ones: the coordinates of
//! `Λ`, and the parameters of any dispersion.

use std::sync::{Arc, OnceLock};

use faer::{Mat, MatRef};

use super::blocks::{Approximation, BlockCovariance};
use super::dispersion::Dispersion;
use super::factor::Factor;
use super::gls::{GlsProblem, Profile, orthonormal};
use super::grouping::Grouping;
use super::laplace::Latent;
use super::places::{Places, SpatialBlock};
use super::spatial_errors::{Absorbed, SpatialCovariance, SpatialFit, deletion_residual};
use super::{column, mixed, row_squares};
use crate::error;
use crate::error::Result;
use crate::geo::{CovarianceModel, Detail, Neighbours, Slopes};
use crate::num::dense::gram;
use crate::num::descent::{Gradient, Objective, descend, moved};
use crate::num::summary::mean;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The step over which the covariance is differenced.
const STEP: f64 = 1e-6;
/// A coordinate of `Λ` that is zero has no gradient, so a search that goes on from there starts at this.
const RESTART: f64 = 0.05;

pub type ModelAt<'a> = &'a (dyn Fn(&[f64]) -> CovarianceModel + Sync);

pub struct Reml<'a> {
    pub gls: &'a GlsProblem,
    pub places: &'a Arc<Places>,
    grouping: &'a Arc<Grouping>,
    /// `[Z Q e]`.
    columns: Arc<Mat<f64>>,
    approximations: Vec<Approximation>,
    pub dispersion: Option<&'a Dispersion>,
    progress: &'a Progress,
}

pub struct Solved {
    pub covariance: BlockCovariance,
    /// Each block's rows of `[Z Q e]`, whitened.
    whitened: Vec<Mat<f64>>,
    absorbed: Absorbed,
    /// Each block's `a`, and the sum of squares of each of its rows of `[U a]`, once they have been worked out.
    projected_rows: Vec<OnceLock<(Vec<f64>, Vec<f64>)>>,
}

pub struct Minimum {
    pub point: Vec<f64>,
    pub deviance: f64,
    /// The sum of squares that the fit leaves to the nugget at each step, and the deviance.
    pub trace: Vec<(f64, f64)>,
    /// Generalized least squares at the point, if the search ended with that.
    pub solved: Option<Solved>,
}

impl<'a> Reml<'a> {
    pub fn new(
        gls: &'a GlsProblem,
        places: &'a Arc<Places>,
        grouping: &'a Arc<Grouping>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let mut columns = orthonormal(&gls.matrix, &gls.r_factor, 1, progress)?;
        columns.col_as_slice_mut(gls.rank()).copy_from_slice(&gls.residuals);
        if grouping.size() > 0 {
            let weights = gls.weights();
            mixed::require_own_effects(
                grouping,
                &grouping.weighted_totals(&columns, &weights.clone().into()),
                &weights,
            )?;
            columns = faer::concat![[grouping.dense(), columns]];
        }
        let approximations = vec![None; places.blocks.len()];
        Ok(Reml { gls, places, grouping, columns: Arc::new(columns), approximations, dispersion: None, progress })
    }

    /// Vecchia's approximation of this likelihood. A block of few rows stays exact.
    pub fn approximated(&self, detail: Detail) -> Result<Reml<'a>> {
        let geometry = self.places.coordinates.geometry;
        let neighbours = |_, block: &SpatialBlock| {
            let is_large = block.sites.len() > 4 * detail.neighbours + detail.knots;
            is_large.then(|| Neighbours::new(&block.sites, geometry, detail, self.progress).map(Arc::new)).transpose()
        };
        let approximations = self.places.map(neighbours).into_iter().collect::<Result<_>>()?;
        Ok(Reml { approximations, columns: self.columns.clone(), ..*self })
    }

    pub fn is_approximate(&self) -> bool {
        self.approximations.iter().any(Option::is_some)
    }

    /// The parameters of the covariance model, and the further ones.
    pub fn split<'p>(&self, point: &'p [f64]) -> (&'p [f64], &'p [f64]) {
        point.split_at(point.len() - self.grouping.parameters().count() - self.dispersion.map_or(0, Dispersion::count))
    }

    /// Those of the further parameters that are the dispersion's.
    pub fn of_dispersion<'p>(&self, further: &'p [f64]) -> &'p [f64] {
        &further[self.grouping.parameters().count()..]
    }

    /// A start for the further parameters.
    fn random_start(&self) -> Result<Vec<f64>> {
        let mut start = mixed::starts(self.grouping, self.places.rows(), false).remove(0);
        start.extend(self.dispersion.map(|own| own.start(self.gls, self.progress)).transpose()?.into_iter().flatten());
        Ok(start)
    }

    /// A start for the further parameters without the dispersion, which at an endless range would act as a trend: a maximum of no meaning.
    pub fn equal_variances(&self) -> Result<Vec<f64>> {
        let mut start = self.random_start()?;
        start[self.grouping.parameters().count()..].fill(0.0);
        Ok(start)
    }

    /// The prior weights over the rows' relative variances, whose logs sum to zero.
    fn weights(&self, further: &[f64]) -> Result<Vec<f64>> {
        let mut weights = self.gls.weights();
        if let Some(dispersion) = self.dispersion {
            let logs = dispersion.predictor(self.of_dispersion(further), self.progress)?;
            weights.iter_mut().zip(logs).for_each(|(weight, log)| *weight *= (-2.0 * log).exp());
        }
        Ok(weights)
    }

    /// `Λ` is in units of a typical row's error, whatever the units of the weights.
    fn lambdas(&self, random: &[f64], variance: f64) -> Vec<Mat<f64>> {
        self.grouping.lambdas(random, (variance / mean(&self.gls.weights())).sqrt())
    }

    /// `None` where the covariance is singular.
    fn covariance(&self, models: Vec<CovarianceModel>, further: &[f64]) -> Result<Option<BlockCovariance>> {
        self.progress.check()?;
        let weights = self.weights(further)?;
        let covariance = BlockCovariance::of_errors(self.places, models, &weights, &self.approximations, self.progress);
        self.progress.check().map(|()| covariance)
    }

    /// Generalized least squares under a covariance whose typical variance is `variance`.
    fn absorb(&self, covariance: BlockCovariance, further: &[f64], variance: f64) -> Option<Solved> {
        let lambdas = self.lambdas(further, variance);
        let whitened = self.places.map(|index, _| covariance.whiten(index, &self.columns));
        let absorbed = Absorbed::new(self.gls, self.grouping, lambdas, &gram(&whitened), covariance.log_determinant());
        let projected_rows = vec![OnceLock::new(); whitened.len()];
        absorbed.map(|absorbed| Solved { covariance, whitened, absorbed, projected_rows })
    }

    fn solve(&self, models: Vec<CovarianceModel>, further: &[f64]) -> Result<Option<Solved>> {
        Ok(self.covariance(models, further)?.and_then(|covariance| self.absorb(covariance, further, 1.0)))
    }

    pub fn solve_regular(&self, models: Vec<CovarianceModel>, random: &[f64]) -> Result<Solved> {
        self.solve(models, random)?.ok_or_else(singular)
    }

    pub fn profile(&self, model: CovarianceModel, random: &[f64]) -> Result<Option<Profile>> {
        Ok(self.solve(vec![model], random)?.map(|solved| solved.absorbed.profile))
    }

    pub fn deviance(&self, model: CovarianceModel, random: &[f64]) -> Result<f64> {
        Ok(self.profile(model, random)?.map_or(f64::INFINITY, |profile| profile.deviance))
    }

    /// `bounds` are those of the covariance model's parameters. `start` may leave out the further ones.
    pub fn minimize(&self, model_at: ModelAt, start: &[f64], bounds: &[(f64, f64)], tolerance: f64) -> Result<Minimum> {
        let (spatial, random) = start.split_at(bounds.len());
        let restarted = random.iter().map(|&x| if x == 0.0 { RESTART } else { x });
        let random = if random.is_empty() { self.random_start()? } else { restarted.collect() };
        let mut objective = RemlObjective { reml: self, model_at, last: None, trace: Vec::new() };
        let all_bounds =
            [bounds, &mixed::bounds(self.grouping), &self.dispersion.map_or(Vec::new(), Dispersion::bounds)].concat();
        let (mut point, deviance) = descend(&mut objective, &[spatial, &random].concat(), &all_bounds, tolerance)?;
        let (spatial, random) = point.split_at_mut(bounds.len());
        let count = self.grouping.parameters().count();
        mixed::snap_to_zero(random, count, deviance, &|random| self.deviance(model_at(spatial), random))?;
        let solved = objective.last.filter(|last| last.0 == point).map(|last| last.1);
        Ok(Minimum { point, deviance, trace: objective.trace, solved })
    }

    /// Generalized least squares with the models scaled so that the spatial covariance has the determinant 1. Whitened
    /// residuals are then in the units of the response, with the size of a row's error once its neighbours are known.
    pub fn solve_normalized(&self, models: Vec<CovarianceModel>, random: &[f64]) -> Result<Solved> {
        let mut covariance = self.covariance(models, random)?.ok_or_else(singular)?;
        let factor = (-covariance.log_determinant() / self.places.rows() as f64).exp();
        covariance.scale(factor);
        self.absorb(covariance, random, factor).ok_or_else(singular)
    }

    pub fn fit(&self, solved: Solved) -> SpatialFit {
        solved.absorbed.into_fit(Box::new(solved.covariance), self.grouping)
    }

    /// See [`deletion_residual`].
    pub fn deletion_residuals(&self, solved: &Solved) -> Vec<f64> {
        let df = (self.places.rows() - self.gls.rank()) as f64;
        let own = |index: usize, block: &SpatialBlock| {
            let (errors, taken) = match solved.projected_rows[index].get() {
                Some(known) => known.clone(),
                None => projected_rows(&self.projection_factors(solved, index)),
            };
            let precisions = solved.covariance.factors[index].precisions();
            Mat::from_fn(block.rows.len(), 1, |i, _| {
                let whole = precisions[i];
                let error = errors[i];
                let precision = whole - (taken[i] - error * error);
                // An entry's only plot cannot be predicted at all.
                deletion_residual(error, if precision > 1e-8 * whole { precision } else { f64::NAN }, df)
            })
        };
        self.places.merge(&self.places.map(own)).col_as_slice(0).to_vec()
    }

    /// A block's rows of `[U a]`: see [`Absorbed::orthonormalize`].
    fn projection_factors(&self, solved: &Solved, index: usize) -> Mat<f64> {
        let mut projection_factors = solved.whitened[index].clone();
        solved.absorbed.orthonormalize(self.grouping, projection_factors.as_mut().transpose_mut());
        solved.covariance.factors[index].unwhiten(projection_factors.as_mut());
        projection_factors
    }

    /// How many columns of `U` are in the projection: under ML, only those of the random terms.
    fn projected(&self) -> usize {
        self.grouping.size() + if self.gls.is_restricted { self.gls.rank() } else { 0 }
    }

    fn random_scores(&self, solved: &Solved, random: &[f64]) -> RandomScores {
        let Absorbed { lambdas, sums, .. } = &solved.absorbed;
        let mut taken = sums.transpose().to_owned();
        solved.absorbed.orthonormalize(self.grouping, taken.as_mut());
        let last = taken.nrows() - 1;
        let projected = self.projected();
        let product = |a: usize, b: usize| {
            sums[(a, b)] - dot(&taken.col_as_slice(a)[..projected], taken.col_as_slice(b).split_at(projected).0)
        };
        let mut traces = vec![0.0; random.len()];
        let mut curvatures = vec![0.0; random.len()];
        let mut working_variates = Mat::zeros(self.places.rows(), random.len());
        for (axis, (index, effect, _)) in self.grouping.parameters().enumerate() {
            let term = &self.grouping.terms[index];
            let ahead = self.lambdas(&moved(random, &[(axis, STEP)]), 1.0).remove(index);
            let slope = (ahead - &lambdas[index]) / STEP;
            let half = &slope * lambdas[index].transpose();
            let change = &half + half.transpose();
            let mut effects = vec![0.0; self.grouping.size()];
            for start in (term.first..).step_by(term.width()).take(term.levels.len()) {
                let own = start + effect;
                let by_variance = product(own, own) - self.gls.df() * taken[(last, own)].powi(2);
                curvatures[axis] += 2.0 * slope.squared_norm_l2() * by_variance;
                for (i, j) in (0..term.width()).flat_map(|i| (0..term.width()).map(move |j| (i, j))) {
                    traces[axis] += change[(i, j)] * product(start + i, start + j);
                    effects[start + i] += change[(i, j)] * taken[(last, start + j)];
                }
            }
            working_variates.col_mut(axis).copy_from(column(&self.grouping.at_rows(&effects)).col(0));
        }
        RandomScores {
            traces,
            curvatures,
            working_variates: super::scale_rows(working_variates, &solved.covariance.roots),
        }
    }
}

/// For each coordinate of `Λ`, with `D` the derivative of `V`.
struct RandomScores {
    /// `tr(PD)`.
    traces: Vec<f64>,
    /// The curvature from a variance being a square. The average information lacks it, and is nothing at a variance of zero.
    curvatures: Vec<f64>,
    /// `Da`, weighted.
    working_variates: Mat<f64>,
}

/// One block's `tr(PD)` and `Da` for each of the dispersion's `columns`. For the diagonal matrix `E` of a column, the
/// derivative of the weighted covariance `S` is `D = ES + SE`, and the diagonal of `PS` is that of `I - UU'S`.
fn dispersion_scores(factor: &Factor, projected: MatRef<f64>, a: &[f64], columns: Mat<f64>) -> (Vec<f64>, Mat<f64>) {
    let products = factor.times(projected.to_owned());
    let diagonal: Vec<f64> = (0..a.len()).map(|i| 1.0 - projected.row(i) * products.row(i).transpose()).collect();
    let traces = (0..columns.ncols()).map(|k| 2.0 * dot(columns.col_as_slice(k), &diagonal)).collect();
    let residuals = factor.times(column(a));
    let second = factor.times(super::scale_rows(columns.clone(), a));
    (traces, super::scale_rows(columns, residuals.col_as_slice(0)) + second)
}

/// The last column of `[U a]`, and the sum of squares of each row.
fn projected_rows(factors: &Mat<f64>) -> (Vec<f64>, Vec<f64>) {
    (factors.col_as_slice(factors.ncols() - 1).to_vec(), row_squares(factors))
}

fn singular() -> error::Error {
    error!("the covariance is singular: some rows are too close together for so smooth a model").hint("allow a nugget")
}

/// The deviance, under a covariance model that all blocks share.
struct RemlObjective<'a> {
    reml: &'a Reml<'a>,
    model_at: ModelAt<'a>,
    /// The last point that was tried, unless its covariance is singular.
    last: Option<(Vec<f64>, Solved)>,
    trace: Vec<(f64, f64)>,
}

/// One block's part of the gradient and the average information, with `D` the derivative of `V` by each parameter.
struct BlockScore {
    /// `tr(PD)`.
    traces: Vec<f64>,
    /// `w' V^-1 w` for the working variates `w = Da`.
    products: Mat<f64>,
    /// `[U a]' w`.
    projections: Mat<f64>,
    squares: f64,
}

impl Objective for RemlObjective<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.last = None; // Frees the last factor before the next is made.
        let (spatial, random) = self.reml.split(point);
        self.last = self.reml.solve(vec![(self.model_at)(spatial)], random)?.map(|solved| (point.to_vec(), solved));
        Ok(self.last.as_ref().map_or(f64::INFINITY, |last| last.1.absorbed.profile.deviance))
    }

    fn gradient(&mut self, point: &[f64], deviance: f64) -> Result<Gradient> {
        let (_, solved) = self.last.as_ref().ok_or_else(singular)?;
        let Reml { gls, places, progress, .. } = self.reml;
        let count = point.len();
        let here = solved.covariance.model_of(0);
        let last = self.reml.columns.ncols() - 1;
        let (spatial, random) = self.reml.split(point);
        let ahead: Vec<CovarianceModel> =
            (0..spatial.len()).map(|axis| (self.model_at)(&moved(spatial, &[(axis, STEP)]))).collect();
        let slopes = Slopes { here, ahead, step: STEP };
        let of_random = self.reml.random_scores(solved, random);
        let dispersion = self.reml.dispersion.map(|own| own.columns(progress)).transpose()?;
        let part = |index: usize, block: &SpatialBlock| -> Result<BlockScore> {
            progress.check()?;
            let projection_factors = self.reml.projection_factors(solved, index);
            solved.projected_rows[index].get_or_init(|| projected_rows(&projection_factors));
            let factor = &solved.covariance.factors[index];
            let a = projection_factors.col_as_slice(last);
            let projected = projection_factors.subcols(0, self.reml.projected());
            let (mut traces, mut working_variates) = factor.scores(&slopes, &block.sites, projected, a, progress)?;
            traces.resize(count, 0.0);
            working_variates.resize_with(block.rows.len(), count, |_, _| 0.0);
            working_variates
                .subcols_mut(spatial.len(), random.len())
                .copy_from(block.pick(&of_random.working_variates));
            if let Some(columns) = &dispersion {
                let first = count - columns.ncols();
                let (own, variates) = dispersion_scores(factor, projected, a, block.pick(columns));
                traces[first..].copy_from_slice(&own);
                working_variates.get_mut(.., first..).copy_from(variates);
            }
            let projections = projection_factors.transpose() * &working_variates;
            factor.whiten(working_variates.as_mut());
            Ok(BlockScore {
                traces,
                products: working_variates.transpose() * &working_variates,
                projections,
                squares: dot(a, a),
            })
        };
        let parts = places.map(part).into_iter().collect::<Result<Vec<_>>>()?;
        let total = |of: fn(&BlockScore) -> &Mat<f64>| {
            parts[1..].iter().fold(of(&parts[0]).clone(), |sum, part| sum + of(part))
        };
        let projections = total(|part| &part.projections);
        let df = gls.df();
        let squares = parts.iter().map(|part| part.squares).sum::<f64>() * gls.scale(&solved.absorbed.profile) * df;
        self.trace.push((here.vgm.nugget.powi(2) * squares, deviance));
        let mut traces = [vec![0.0; spatial.len()], of_random.traces].concat();
        parts.iter().for_each(|part| add_scaled(&mut traces, 1.0, &part.traces));
        let gradient = |axis: usize| traces[axis] - df * projections[(last, axis)];
        let mut curvature = (total(|part| &part.products) - projections.transpose() * &projections) * df;
        (spatial.len()..).zip(of_random.curvatures).for_each(|(axis, own)| curvature[(axis, axis)] += own.max(0.0));
        Ok(Gradient { gradient: (0..count).map(gradient).collect(), curvature, is_rough: false })
    }
}
