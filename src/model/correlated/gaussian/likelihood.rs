//! The deviance of a linear model with random terms and structured errors, and the search for its minimum. A point
//! holds the coordinates of `Λ`, and then the parameters of the errors.

use std::sync::Arc;

use faer::{Mat, Side};
use rayon::prelude::*;

use super::equations::{Equations, FixedColumns};
use super::errors::{ErrorModel, Errors};
use crate::error::Result;
use crate::model::correlated::effects::Effects;
use crate::model::correlated::gls::{GlsProblem, Profile};
use crate::model::correlated::grouping::Grouping;
use crate::num::descent::{
    Gradient, NumericObjective, Objective, descend, moved, numeric_gradient, principal_axes, principal_steps,
};
use crate::num::summary::mean;
use crate::progress::Progress;

const CONVERGED: f64 = 1e-9;
/// The step over which the gradient is differenced.
const HESSIAN_STEP: f64 = 3e-4;

pub struct Likelihood<'a> {
    pub gls: &'a GlsProblem,
    pub grouping: &'a Arc<Grouping>,
    pub error_model: &'a ErrorModel,
    /// The equations for independent errors, which serve throughout if the errors have no parameters.
    pub independent: Arc<Equations>,
    columns: Option<FixedColumns>,
    /// `Λ` is in units of a typical row's error, whatever the units of the weights.
    unit: f64,
    pub progress: &'a Progress,
}

pub struct Solution {
    pub errors: Errors,
    equations: Arc<Equations>,
    pub effects: Effects,
    pub profile: Profile,
}

impl<'a> Likelihood<'a> {
    pub fn new(
        gls: &'a GlsProblem,
        grouping: &'a Arc<Grouping>,
        error_model: &'a ErrorModel,
        progress: &'a Progress,
    ) -> Result<Self> {
        let independent = Arc::new(Equations::independent(gls, grouping, progress)?);
        let columns = (!error_model.bounds.is_empty()).then(|| FixedColumns::new(gls, progress)).transpose()?;
        let unit = mean(&gls.weights()).sqrt().recip();
        Ok(Likelihood { gls, grouping, error_model, independent, columns, unit, progress })
    }

    /// How many coordinates `Λ` has.
    pub fn random_count(&self) -> usize {
        self.grouping.parameters().count()
    }

    /// `None` where a covariance is singular.
    pub fn solve(&self, point: &[f64]) -> Result<Option<Solution>> {
        self.progress.check()?;
        let (random, of_errors) = point.split_at(self.random_count());
        let Some(errors) = self.error_model.at(of_errors, self.progress)? else { return Ok(None) };
        let equations = self.columns.as_ref().map_or(self.independent.clone(), |columns| {
            Arc::new(columns.equations(self.grouping, self.error_model.precision(&errors), errors.log_determinant))
        });
        let solved = equations.solve(self.gls, self.grouping, random, self.unit);
        Ok(solved.map(|(effects, profile)| Solution { errors, equations, effects, profile }))
    }

    pub fn profile(&self, point: &[f64]) -> Result<Option<Profile>> {
        match self.columns {
            Some(_) => Ok(self.solve(point)?.map(|solution| solution.profile)),
            None => self.profile_under(&self.independent, point),
        }
    }

    /// The profile at other coordinates of `Λ` under the same errors, in a time that does not grow with the rows.
    fn profile_under(&self, equations: &Equations, random: &[f64]) -> Result<Option<Profile>> {
        self.progress.check()?;
        Ok(equations.solve(self.gls, self.grouping, random, self.unit).map(|(_, profile)| profile))
    }

    pub fn deviance(&self, point: &[f64]) -> Result<f64> {
        Ok(deviance_of(self.profile(point)?))
    }

    pub fn minimize(&self, start: &[f64], bounds: &[(f64, f64)]) -> Result<(Vec<f64>, f64)> {
        match self.columns {
            Some(_) => descend(&mut QuasiNewton { likelihood: self, last: None, steps: 0 }, start, bounds, CONVERGED),
            None => descend(&mut NumericObjective(&|point| self.deviance(point)), start, bounds, CONVERGED),
        }
    }

    /// Differences for the few coordinates of `Λ`, and exact derivatives for the parameters of the errors.
    fn gradient(&self, point: &[f64], solution: &Solution) -> Result<Vec<f64>> {
        let Solution { errors, equations, effects, profile } = solution;
        let count = self.random_count();
        let of_random = || {
            let deviance = |random: &[f64]| self.profile_under(equations, random).map(deviance_of);
            numeric_gradient(&deviance, &point[..count], profile.deviance, count).map(|own| own.gradient)
        };
        let of_errors = || {
            let Some(columns) = &self.columns else { return Ok(Vec::new()) };
            let adjoint = columns.adjoint(self.gls, equations, effects, profile);
            self.error_model.gradient(errors, &equations.products.precision, adjoint, self.progress)
        };
        let (of_random, of_errors) = rayon::join(of_random, of_errors);
        Ok([of_random?, of_errors?].concat())
    }

    /// The Hessian, by differences of the `gradient`. An axis along which the covariance turns singular gets zeros.
    fn hessian(&self, point: &[f64], gradient: &[f64]) -> Result<Mat<f64>> {
        let ahead = |axis: usize| {
            let point = moved(point, &[(axis, HESSIAN_STEP)]);
            self.solve(&point)?.map_or(Ok(gradient.to_vec()), |solution| self.gradient(&point, &solution))
        };
        let ahead: Vec<Vec<f64>> = (0..point.len()).into_par_iter().map(ahead).collect::<Result<_>>()?;
        let entry = |i: usize, j: usize| (ahead[i][j] - gradient[j] + ahead[j][i] - gradient[i]) / (2.0 * HESSIAN_STEP);
        Ok(Mat::from_fn(point.len(), point.len(), entry))
    }

    /// See [`principal_axes`]. A parameter of the errors that lies on its bound is taken as known.
    pub fn principal_steps(&self, point: &[f64], solution: &Solution) -> Result<Vec<Vec<f64>>> {
        if self.columns.is_none() {
            return principal_steps(&|point| self.deviance(point), point, solution.profile.deviance, point.len());
        }
        let mut hessian = self.hessian(point, &self.gradient(point, solution)?)?;
        for (axis, &(low, high)) in (self.random_count()..).zip(&self.error_model.bounds) {
            if point[axis] <= low || point[axis] >= high {
                hessian.row_mut(axis).fill(0.0);
                hessian.col_mut(axis).fill(0.0);
            }
        }
        Ok(principal_axes(&hessian))
    }
}

fn deviance_of(profile: Option<Profile>) -> f64 {
    profile.map_or(f64::INFINITY, |profile| profile.deviance)
}

/// A Hessian costs a gradient for each parameter, so it is found once in as many steps, and updated in between.
struct QuasiNewton<'a> {
    likelihood: &'a Likelihood<'a>,
    last: Option<Solution>,
    steps: usize,
}

impl Objective for QuasiNewton<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.last = self.likelihood.solve(point)?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |solution| solution.profile.deviance))
    }

    fn gradient(&mut self, point: &[f64], _: f64) -> Result<Gradient> {
        const FEWEST_UPDATES: usize = 4;
        const LEAST_CURVATURE: f64 = 1e-3;
        let solution = self.last.take();
        let gradient =
            solution.map_or(Ok(vec![0.0; point.len()]), |solution| self.likelihood.gradient(point, &solution))?;
        let is_due = self.steps.is_multiple_of(point.len().max(FEWEST_UPDATES));
        self.steps += 1;
        let hessian = is_due.then(|| self.likelihood.hessian(point, &gradient)).transpose()?;
        let Some(eigen) = hessian.and_then(|hessian| hessian.self_adjoint_eigen(Side::Lower).ok()) else {
            return Ok(Gradient { gradient, curvature: Mat::identity(point.len(), point.len()), is_rough: true });
        };
        // Far from the minimum the Hessian may not be positive definite.
        let entry = |i: usize, k: usize| eigen.U()[(i, k)] * eigen.S()[k].abs().max(LEAST_CURVATURE).sqrt();
        let root = Mat::from_fn(point.len(), point.len(), entry);
        Ok(Gradient { gradient, curvature: &root * root.transpose(), is_rough: false })
    }
}
