//! The likelihood of a covariance over space, restricted or not, with its gradient and its average information (Gilmour,
//! Thompson and Cullis 1995, Biometrics 51, 1440-1450). The scale and the coefficients are profiled out.

use std::sync::Arc;

use faer::Mat;

use super::blocks::{BlockCovariance, Places, SpatialBlock};
use super::gls::{GlsProblem, Profile, orthonormal};
use super::laplace::Latent;
use super::{Correlated, column, row_squares};
use crate::error;
use crate::error::Result;
use crate::geo::CovarianceModel;
use crate::model::Estimates;
use crate::num::dense::{add_outer, gram};
use crate::num::descent::{Gradient, Objective, moved};
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The step over which the covariance is differenced.
const STEP: f64 = 1e-6;

pub struct Reml<'a> {
    pub gls: GlsProblem,
    pub places: Arc<Places>,
    /// `[Q e]`.
    columns: Mat<f64>,
    progress: &'a Progress,
}

pub struct Solved {
    pub covariance: BlockCovariance,
    /// Each block's rows of `[Q e]`, whitened.
    whitened: Vec<Mat<f64>>,
    pub profile: Profile,
}

impl<'a> Reml<'a> {
    pub fn new(gls: GlsProblem, places: Places, progress: &'a Progress) -> Result<Self> {
        places.require_memory(gls.rank())?;
        let mut columns = orthonormal(&gls.matrix, &gls.r_factor, 1, progress)?;
        columns.col_as_slice_mut(gls.rank()).copy_from_slice(&gls.residuals);
        Ok(Reml { gls, places: Arc::new(places), columns, progress })
    }

    /// Generalized least squares under these covariance models. `None` where the covariance is singular.
    pub fn solve(&self, models: Vec<CovarianceModel>) -> Result<Option<Solved>> {
        self.progress.check()?;
        let Some(covariance) = BlockCovariance::new(&self.places, models, &self.gls.weights(), false) else {
            return Ok(None);
        };
        let whitened = self.places.map(|index, _| covariance.whiten(index, &self.columns));
        let profile = self.gls.profile(gram(&whitened), covariance.log_determinant());
        Ok(profile.map(|profile| Solved { covariance, whitened, profile }))
    }

    pub fn deviance(&self, model: CovarianceModel) -> Result<f64> {
        Ok(self.solve(vec![model])?.map_or(f64::INFINITY, |solved| solved.profile.deviance))
    }

    /// Generalized least squares with the models scaled so that `|V| = 1`. Whitened residuals are then in the units of
    /// the response, with the size of a row's error once its neighbours are known.
    pub fn solve_normalized(&self, models: Vec<CovarianceModel>) -> Result<Solved> {
        let first = BlockCovariance::new(&self.places, models, &self.gls.weights(), false).ok_or_else(singular)?;
        let factor = (-first.log_determinant() / self.places.rows() as f64).exp();
        let models = first.models.iter().map(|model| model.scaled(factor)).collect();
        drop(first);
        self.solve(models)?.ok_or_else(singular)
    }

    /// The fit at its estimates. `parameters` counts those of the covariance model.
    pub(super) fn conclude(&self, solved: Solved, estimates: &Estimates, parameters: usize) -> Result<Correlated> {
        let Solved { covariance, profile, .. } = solved;
        let residuals = self.gls.residuals_from(&self.gls.predictor(&estimates.solution, self.progress)?);
        let decorrelated = Some(covariance.whiten_all(&column(&residuals)).col_as_slice(0).to_vec());
        let mut fit =
            self.gls.conclude(&profile, &estimates.solution, Box::new(covariance), parameters, self.progress)?;
        // As in nlme, a restricted likelihood is of the residuals' contrasts, and BIC counts those.
        fit.likelihood.iter_mut().for_each(|likelihood| likelihood.n = self.gls.df() as usize);
        fit.random.decorrelated = decorrelated;
        Ok(fit)
    }

    /// Each row's error when it is predicted from all others, over its standard deviation with that row left out.
    pub fn deletion_residuals(&self, solved: &Solved) -> Vec<f64> {
        let rank = self.gls.rank();
        let df = (self.places.rows() - self.gls.rank()) as f64;
        let own = |index: usize, block: &SpatialBlock| {
            let projection_factors = solved.projection_factors(index);
            let inverse = solved.covariance.factors[index].inverse_factor();
            let taken = row_squares(&projection_factors);
            Mat::from_fn(block.rows.len(), 1, |i, _| {
                let whole = inverse.col(i).squared_norm_l2();
                let error = projection_factors[(i, rank)];
                let precision = whole - (taken[i] - error * error);
                // An entry's only plot cannot be predicted at all.
                let share = if precision > 1e-8 * whole { error * error / precision } else { f64::NAN };
                (share * (df - 1.0) / (1.0 - share).max(1e-12)).sqrt().copysign(error)
            })
        };
        self.places.merge(&self.places.map(own)).col_as_slice(0).to_vec()
    }
}

fn singular() -> error::Error {
    error!("the covariance is singular: some rows are too close together for so smooth a model").hint("allow a nugget")
}

impl Solved {
    /// A block's rows of `V^-1 [Q e]`, once those columns are made orthonormal under `V^-1`. With `U` all but the last
    /// column `a`, REML's projection is `P = V^-1 - UU'`, and `Py` is a multiple of `a`.
    fn projection_factors(&self, index: usize) -> Mat<f64> {
        let mut projection_factors = self.whitened[index].clone();
        self.profile.root.whiten(projection_factors.as_mut().transpose_mut());
        self.covariance.factors[index].unwhiten(projection_factors.as_mut());
        projection_factors
    }
}

/// The deviance as a function of the parameters of a covariance model that all blocks share.
pub struct RemlObjective<'a> {
    reml: &'a Reml<'a>,
    model_at: &'a (dyn Fn(&[f64]) -> CovarianceModel + Sync),
    last: Option<Solved>,
    /// The deviance at each step, and the sum of squares that the fit leaves to the nugget.
    pub trace: Vec<(f64, f64)>,
}

impl<'a> RemlObjective<'a> {
    pub fn new(reml: &'a Reml<'a>, model_at: &'a (dyn Fn(&[f64]) -> CovarianceModel + Sync)) -> Self {
        RemlObjective { reml, model_at, last: None, trace: Vec::new() }
    }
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
        self.last = self.reml.solve(vec![(self.model_at)(point)])?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |solved| solved.profile.deviance))
    }

    fn gradient(&mut self, point: &[f64], deviance: f64) -> Result<Gradient> {
        let solved = self.last.take().ok_or_else(singular)?;
        let Reml { gls, places, progress, .. } = self.reml;
        let count = point.len();
        let here = solved.covariance.model_of(0);
        let rank = gls.rank();
        let ahead: Vec<CovarianceModel> =
            (0..count).map(|axis| (self.model_at)(&moved(point, &[(axis, STEP)]))).collect();
        let part = |index: usize, block: &SpatialBlock| -> Result<BlockScore> {
            progress.check()?;
            let projection_factors = solved.projection_factors(index);
            let factor = &solved.covariance.factors[index];
            let size = block.rows.len();
            let a = projection_factors.col_as_slice(rank);
            let mut projection = factor.lower_inverse();
            if gls.is_restricted {
                add_outer(&mut projection, -1.0, projection_factors.subcols(0, rank));
            }
            let mut traces = vec![0.0; count];
            let mut working_variates = Mat::zeros(size, count);
            let mut base = vec![0.0; size];
            let mut change = vec![0.0; size];
            for j in 0..size {
                here.column(&block.sites, j, &mut base[j..]);
                for (axis, model) in ahead.iter().enumerate() {
                    let change = &mut change[j..];
                    let working_variates = working_variates.col_as_slice_mut(axis);
                    model.column(&block.sites, j, change);
                    add_scaled(change, -1.0, &base[j..]);
                    change[0] /= 2.0; // The lower triangle counts twice, and its diagonal once.
                    traces[axis] += 2.0 * dot(change, &projection.col_as_slice(j)[j..]) / STEP;
                    add_scaled(&mut working_variates[j..], a[j] / STEP, change);
                    working_variates[j] += dot(change, &a[j..]) / STEP;
                }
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
        let squares = parts.iter().map(|part| part.squares).sum::<f64>() * gls.scale(&solved.profile) * df;
        self.trace.push((deviance, here.vgm.nugget.powi(2) * squares));
        let gradient =
            |axis: usize| parts.iter().map(|part| part.traces[axis]).sum::<f64>() - df * projections[(rank, axis)];
        Ok(Gradient {
            gradient: (0..count).map(gradient).collect(),
            curvature: (total(|part| &part.products) - projections.transpose() * &projections) * df,
            is_rough: false,
        })
    }
}
