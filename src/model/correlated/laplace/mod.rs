//! A family with normal random effects on the scale of its link. The likelihood is Laplace's approximation, with the
//! observed curvature at the conditional mode, maximized over the variances and the coefficients together.

mod conclusion;
mod mode;
mod smoothing;

use faer::{Mat, Side};
use rayon::prelude::*;

use super::gls::orthonormal;
use super::{RandomStructure, scale_rows};
use crate::error;
use crate::error::Result;
use crate::model::Link;
use crate::model::glm::{Layout, Parameters, Problem, Separation};
use crate::num::descent::{Gradient, Objective, UNBOUNDED, descend, descend_roughly, lowest, predicted_reduction};
use crate::num::summary::median;
use crate::num::vector::add_scaled;
use crate::num::{Masked, RFactor, memory, regress};
pub use conclusion::{Description, Refit, observe, refit};
use mode::{Mode, TaylorExpansion};
pub use smoothing::smoothing;

const CONVERGED: f64 = 1e-8;
/// Keeps a row that is fitted perfectly from breaking a factor.
const LEAST_WEIGHT: f64 = 1e-12;
/// How far the log of a family's parameter may move from its start.
const LARGEST_LOG_CHANGE: f64 = 30.0;

/// Random effects, whose covariance `G` among the rows depends on some parameters.
pub trait RandomEffects: Send + Sync + 'static {
    /// The effects at given parameters, and given weights `W` of the rows.
    type Factor: Latent + RandomStructure + 'static;

    /// The random effects with their standard deviations measured in this unit of the linear predictor.
    fn in_units(&self, unit: f64) -> Self;

    /// How many effects there are.
    fn size(&self) -> usize;

    /// Whether the determinant and its gradient are estimates, which agree only roughly.
    fn is_approximate(&self) -> bool {
        false
    }

    /// `None` unless `G^-1 + W` is positive definite.
    fn factor(&self, parameters: &[f64], weights: Vec<f64>) -> Option<Self::Factor>;

    /// Newton's step toward the mode, from the rows' scores: in the effects, and in the random part of each row.
    fn newton_step(&self, factor: &Self::Factor, effects: &[f64], scores: &[f64]) -> (Vec<f64>, Vec<f64>);

    /// The penalty `b' G^-1 b`, where `b` is the random part of the rows.
    fn penalty(&self, effects: &[f64], random: &[f64]) -> f64;

    /// The derivatives of `log |I + WG|`: by each weight, and by each parameter.
    fn determinant_gradient(&self, factor: &Self::Factor, parameters: &[f64]) -> (Vec<f64>, Vec<f64>);

    /// The derivative of `left' G right` by each parameter.
    fn covariance_gradient(&self, factor: &Self::Factor, parameters: &[f64], left: &[f64], right: &[f64]) -> Vec<f64>;
}

/// A random part of covariance `G`, given weights `W`.
pub trait Latent: Send + Sync {
    /// `log |I + WG|`.
    fn log_determinant(&self) -> f64;

    /// `(G^-1 + W)^-1 W` times the columns: the conditional mode of the random part, with each as the response.
    fn smooth(&self, columns: &Mat<f64>) -> Mat<f64>;

    /// The diagonal of `(G^-1 + W)^-1`.
    fn variances(&self) -> Vec<f64>;
}

/// [`RandomStructure::conditional_residuals`], for a random part that the fitted values include.
pub fn conditional_residuals(latent: &impl Latent, columns: Mat<f64>, weights: &[f64]) -> (Mat<f64>, Vec<f64>) {
    let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
    let own = latent.variances().iter().zip(weights).map(|(variance, weight)| variance * weight).collect();
    (scale_rows(&columns - latent.smooth(&columns), &roots), own)
}

/// Laplace's approximation to the likelihood. A point holds the parameters of `G`; then the coordinates of the family's
/// own parameters; then the coefficients of `basis`.
pub struct Laplace<'a, R> {
    problem: Problem<'a>,
    layout: Layout<'a>,
    random: R,
    /// How many parameters `G` has.
    count: usize,
    /// The `R` factor of the model matrix under the prior weights.
    base: RFactor,
    separation: Option<Separation>,
    /// The `R` factor of the rows that are not separated.
    finite: RFactor,
    /// Columns with entries of about `link_scale`, along which the likelihood's curvature is nearly diagonal.
    basis: Mat<f64>,
    /// The map from the coefficients of `basis` to those of the orthonormal columns of `finite`.
    rotation: Mat<f64>,
    /// A large change of the linear predictor: 1 where it has no units.
    pub link_scale: f64,
    /// The starting values of the coordinates that follow the parameters of `G`.
    start: Vec<f64>,
    /// Further starting values of the coordinates of the family's parameters.
    restarts: Vec<Vec<f64>>,
    /// The expansion at the mode of the first point.
    first: Option<TaylorExpansion>,
}

/// A maximum of the likelihood.
pub struct Maximum {
    pub point: Vec<f64>,
    pub deviance: f64,
    near: Option<TaylorExpansion>,
}

impl<'a, R: RandomEffects> Laplace<'a, R> {
    /// Sets the approximation up at `typical`, which are any reasonable parameters of `G`.
    pub fn new(problem: Problem<'a>, random: &R, typical: &[f64]) -> Result<Self> {
        let progress = problem.progress;
        let base = problem.base()?;
        let rows = problem.y.len();
        let what = || format!("{rows} rows by {} coefficients", base.rank());
        memory::require(4.0 * (rows * base.rank()) as f64, what, "make the factor of most levels random")?;
        let estimated = Problem { matrix: &Masked::new(problem.matrix, base.kept.clone()), ..problem };
        let rough = estimated.rough_fit(&base.kept)?;
        let (plain, separation, mut restarts) = (rough.solution, rough.separation, rough.starts);
        let mut finite = base.clone();
        if let Some(separation) = &separation {
            finite = regress(estimated.matrix, None, Some(&separation.weights(&estimated)), progress)?
                .penalized(problem.ridge, &[]);
        }

        let link_scale =
            link_scale(Problem { family: plain.family, ..problem }, &problem.predictor(&plain.coefficients)?);
        let size = (0..rows).map(|row| problem.weight(row)).sum::<f64>().sqrt() * link_scale;
        let coefficients = finite.rotate(&plain.coefficients).into_iter().map(|along| along / size);
        let mut laplace = Laplace {
            problem,
            layout: problem.layout(),
            random: random.in_units(link_scale),
            count: typical.len(),
            basis: orthonormal(problem.matrix, &finite, 0, progress)? * size,
            rotation: Mat::<f64>::identity(finite.rank(), finite.rank()) * size,
            start: restarts.remove(0).into_iter().chain(coefficients).collect(),
            restarts,
            first: None,
            base,
            separation,
            finite,
            link_scale,
        };
        laplace.diagonalize(typical)?;
        Ok(laplace)
    }

    /// Large counts fix an effect within groups a million times more tightly than one between groups. Giving each its
    /// own axis keeps the search and the standard errors accurate for both.
    fn diagonalize(&mut self, parameters: &[f64]) -> Result<()> {
        let point = self.first_point(parameters);
        let mode = self.mode(&point, None)?.filter(|_| self.basis.ncols() > 0);
        if let Some(Ok(eigen)) = mode.as_ref().map(|mode| self.information(mode).self_adjoint_eigen(Side::Lower)) {
            let coefficients = &point[self.variance_count()..];
            let rotated = eigen.U().col_iter().map(|axis| axis.iter().zip(coefficients).map(|(a, b)| a * b).sum());
            self.start.splice(self.start.len() - coefficients.len().., rotated);
            self.basis = &self.basis * eigen.U();
            self.rotation = &self.rotation * eigen.U();
        }
        self.first = mode.map(|mode| mode.rows);
        Ok(())
    }

    fn is_separated(&self, row: usize) -> bool {
        self.separation.as_ref().is_some_and(|separation| separation.separated[row])
    }

    /// How many coordinates come before the coefficients.
    fn variance_count(&self) -> usize {
        self.count + self.layout.count()
    }

    fn parameters(&self, point: &[f64]) -> Parameters {
        self.layout.at(&point[self.count..])
    }

    /// The linear predictor without its random part.
    fn fixed(&self, point: &[f64]) -> Vec<f64> {
        let mut fixed = self.problem.offset.map_or_else(|| vec![0.0; self.problem.y.len()], <[f64]>::to_vec);
        let coefficients = point[self.variance_count()..].iter().enumerate();
        coefficients.for_each(|(j, &size)| add_scaled(&mut fixed, size, self.basis.col_as_slice(j)));
        fixed
    }

    /// The point with these parameters of `G`, and the coefficients of the fit without a random part.
    pub fn first_point(&self, parameters: &[f64]) -> Vec<f64> {
        [parameters, &self.start].concat()
    }

    /// Minus twice the log likelihood; infinite where it is undefined.
    pub fn deviance(&self, point: &[f64], near: Option<&Maximum>) -> Result<f64> {
        let mode = self.mode(point, near.and_then(|maximum| maximum.near.as_ref()))?;
        Ok(mode.map_or(f64::INFINITY, |mode| mode.deviance))
    }

    /// A maximum that is known already.
    pub fn at(&self, point: Vec<f64>) -> Result<Maximum> {
        let mode = self.mode(&point, None)?;
        let deviance = mode.as_ref().map_or(f64::INFINITY, |mode| mode.deviance);
        Ok(Maximum { point, deviance, near: mode.map(|mode| mode.rows) })
    }

    /// The highest maximum that is reached from any of these parameters of `G`.
    pub fn maximize(&self, starts: &[Vec<f64>], bounds: &[(f64, f64)]) -> Result<Maximum> {
        let restart = |own: &Vec<f64>| [&starts[0][..], own, &self.start[own.len()..]].concat();
        let starts: Vec<Vec<f64>> =
            starts.iter().map(|start| self.first_point(start)).chain(self.restarts.iter().map(restart)).collect();
        let reached: Vec<Result<Maximum>> = match &starts[..] {
            [only] => vec![self.search(only, self.first.as_ref(), bounds)],
            _ => starts.par_iter().map(|start| self.search(start, None, bounds)).collect(),
        };
        lowest(reached, |maximum| maximum.deviance)
    }

    /// Goes on from a maximum that was found with a rougher determinant.
    pub fn resume(&self, maximum: &Maximum, bounds: &[(f64, f64)]) -> Result<Maximum> {
        self.search(&maximum.point, maximum.near.as_ref(), bounds)
    }

    /// How far the deviance could fall from such a maximum.
    pub fn reduction(&self, maximum: &Maximum) -> Result<f64> {
        predicted_reduction(&mut LaplaceObjective::new(self, maximum.near.as_ref()), &maximum.point)
    }

    fn search(&self, start: &[f64], near: Option<&TaylorExpansion>, bounds: &[(f64, f64)]) -> Result<Maximum> {
        let mut bounds = bounds.to_vec();
        bounds.resize(self.count + self.start.len(), UNBOUNDED);
        for axis in self.layout.free.iter().filter(|own| own.is_constant()).map(|own| own.coordinates.start) {
            bounds[self.count + axis] = (self.start[axis] - LARGEST_LOG_CHANGE, self.start[axis] + LARGEST_LOG_CHANGE);
        }
        let mut objective = LaplaceObjective::new(self, near);
        let (point, deviance) = match self.random.is_approximate() {
            true => descend_roughly(&mut objective, start, &bounds)?,
            false => descend(&mut objective, start, &bounds, CONVERGED)?,
        };
        if objective.has_ended_at_singularity() {
            let error = error!("Laplace's approximation fails here: the rows of some group disagree about its effect");
            return Err(error.hint(match self.problem.family.is_zero_inflated() {
                true => "try fewer random effects, or fewer terms in `zero =`",
                false => "try fewer random effects, or hold the family's shape, as student(df = 8) does",
            }));
        }
        Ok(Maximum { point, deviance, near: objective.near })
    }
}

/// The scale of the linear predictor: the typical size of a rough fit's working residuals where the link keeps the
/// units of the response, else 1. A family for censoring has a scale of its own.
fn link_scale(rough: Problem, predictor: &[f64]) -> f64 {
    if rough.family.is_for_censoring() {
        return rough.family.parameters()[0];
    }
    if !matches!(rough.family.link, Link::Identity | Link::Inverse | Link::InverseSquare | Link::Sqrt) {
        return 1.0;
    }
    let working = predictor.iter().enumerate().map(|(row, &eta)| rough.working(row, rough.family.link.mean(eta)));
    let mut sizes: Vec<f64> = working.map(|(residual, _)| residual.abs()).collect();
    // A median, since an outlier or a fitted mean near zero would dominate the mean size.
    Some(2.0 * median(&mut sizes)).filter(|size| size.is_normal()).unwrap_or(1.0)
}

/// The deviance as the optimizer sees it. The search for each mode starts from the mode at the last accepted point.
struct LaplaceObjective<'a, R: RandomEffects> {
    laplace: &'a Laplace<'a, R>,
    last: Option<Mode<R::Factor>>,
    near: Option<TaylorExpansion>,
    gradient: Vec<f64>,
}

impl<'a, R: RandomEffects> LaplaceObjective<'a, R> {
    fn new(laplace: &'a Laplace<'a, R>, near: Option<&TaylorExpansion>) -> Self {
        LaplaceObjective { laplace, last: None, near: near.cloned(), gradient: Vec::new() }
    }

    /// Where a log density is not concave, a mode can flatten and split in two. The approximation rises without bound
    /// toward such a point, so a search can end there with its gradient far from zero.
    fn has_ended_at_singularity(&self) -> bool {
        const STEEP: f64 = 0.1;
        self.near.as_ref().is_some_and(|rows| !rows.is_concave())
            && self.gradient[..self.laplace.variance_count()].iter().any(|slope| slope.abs() > STEEP)
    }
}

impl<R: RandomEffects> Objective for LaplaceObjective<'_, R> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.last = None; // Frees the last factor before the next is made.
        self.last = self.laplace.mode(point, self.near.as_ref())?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |mode| mode.deviance))
    }

    fn gradient(&mut self, point: &[f64], _: f64) -> Result<Gradient> {
        let laplace = self.laplace;
        let first = self.laplace.variance_count();
        let mode = self.last.take().ok_or_else(|| error!("the random part has no mode"))?;
        let gradient = laplace.gradient(point, &mode).whole;
        let mut curvature = Mat::zeros(point.len(), point.len());
        // The search improves the first curvature by itself, and asks for no other.
        if self.gradient.is_empty() {
            for axis in 0..first {
                let ahead = laplace.forward_gradient(point, &mode, axis)?;
                let own = ahead.map_or(1.0, |ahead| (ahead.whole[axis] - gradient[axis]) / laplace.step());
                curvature[(axis, axis)] = own.abs().max(gradient[axis].abs()).max(0.1);
            }
            let information = laplace.information(&mode);
            (first..point.len()).for_each(|j| curvature[(j, j)] = 2.0 * information[(j - first, j - first)].abs());
        }
        self.near = Some(mode.rows);
        self.gradient.clone_from(&gradient);
        Ok(Gradient { gradient, curvature, is_rough: true })
    }
}
