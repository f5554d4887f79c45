//! The deviance of a linear model with random terms and structured errors, and the search for its minimum. A point
//! holds the coordinates of `Λ`, and then the parameters of the errors.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::equations::{Equations, FixedColumns};
use super::errors::{ErrorModel, Errors};
use super::independent::Tangent;
use crate::error;
use crate::error::Result;
use crate::model::correlated::effects::Effects;
use crate::model::correlated::gls::{GlsProblem, Profile};
use crate::model::correlated::grouping::Grouping;
use crate::num::descent::{
    Gradient, NumericObjective, Objective, descend, descend_roughly, predicted_reduction, principal_axes,
    principal_steps,
};
use crate::num::memory;
use crate::num::summary::mean;
use crate::progress::Progress;

/// The search ends when the deviance can fall by no more than this, for each thousand rows where the errors have
/// parameters: their sums over the rows are then rounded anew at each step.
const CONVERGED: f64 = 1e-9;
/// More components of `W` cost more than the steps of a search do.
const MOST_COMPONENTS: usize = 13;

pub struct Likelihood<'a> {
    pub gls: &'a GlsProblem,
    pub grouping: &'a Arc<Grouping>,
    pub error_model: &'a ErrorModel,
    /// The equations for independent errors.
    pub independent: Arc<Equations>,
    /// The equations for each of [`ErrorModel::components`]. With these, no step of the search passes over the rows.
    components: Option<Vec<Arc<Equations>>>,
    /// None if the errors have no parameters.
    columns: Option<FixedColumns>,
    /// `Λ` is in units of a typical row's error, whatever the units of the weights.
    pub unit: f64,
    pub progress: &'a Progress,
    /// The last point at which a search that spares its factors took derivatives, and what it found there.
    visited: Mutex<Option<(Vec<f64>, Visit)>>,
}

type Visit = (Solution, Gradient, Tangent);

/// The solution at the maximum, and how the likelihood changes around it.
pub struct Summit {
    pub solution: Solution,
    /// See [`principal_axes`].
    pub steps: Vec<Vec<f64>>,
    pub tangent: Option<Tangent>,
}

pub struct Solution {
    pub errors: Errors,
    pub equations: Arc<Equations>,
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
        let components = match &columns {
            None => Some(vec![independent.clone()]),
            Some(columns) => {
                let size = independent.sums.nrows() * independent.sums.ncols();
                let of_component = |precision| Arc::new(columns.equations(grouping, precision, 0.0));
                let components = error_model.components(MOST_COMPONENTS).filter(|_| size <= gls.sample.len());
                components.map(|components| components.map(of_component).collect())
            }
        };
        let count = error_model.bounds.len();
        let what = || format!("{count} variance parameters on {} rows", gls.sample.len());
        memory::require((4 * count * gls.sample.len()) as f64, what, "use coarser groups")?;
        let unit = mean(&gls.weights()).sqrt().recip();
        Ok(Likelihood {
            gls,
            grouping,
            error_model,
            independent,
            components,
            columns,
            unit,
            progress,
            visited: Mutex::default(),
        })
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
        let Some(components) = &self.components else { return Ok(self.solve(point)?.map(|solution| solution.profile)) };
        self.progress.check()?;
        let (random, of_errors) = point.split_at(self.random_count());
        let series = &self.error_model.series;
        let equations = match series.coefficients(of_errors) {
            _ if of_errors.is_empty() => self.independent.clone(),
            None => return Ok(None),
            Some(coefficients) => {
                let sizes = series.products().map(|[i, j]| coefficients[i] * coefficients[j]);
                let parts: Vec<(f64, &Equations)> = sizes.zip(components.iter().map(Arc::as_ref)).collect();
                Arc::new(Equations::combined(&parts, series.log_determinant(&coefficients)))
            }
        };
        Ok(equations.solve(self.gls, self.grouping, random, self.unit).map(|(_, profile)| profile))
    }

    pub fn deviance(&self, point: &[f64]) -> Result<f64> {
        Ok(self.profile(point)?.map_or(f64::INFINITY, |profile| profile.deviance))
    }

    /// Whether the errors are independent, and the factor so costly that the search spares it.
    pub fn spares_factors(&self) -> bool {
        self.columns.is_none() && self.grouping.is_costly()
    }

    pub fn minimize(&self, start: &[f64], bounds: &[(f64, f64)]) -> Result<(Vec<f64>, f64)> {
        // Differences serve where a value of the deviance takes no pass over the rows, and a cheap factor.
        if self.components.is_some() && !self.spares_factors() && !self.grouping.sparsity.is_iterative() {
            return descend(&mut NumericObjective(&|point| self.deviance(point)), start, bounds, CONVERGED);
        }
        let mut objective = AverageInformation { likelihood: self, last: None, steps: 0 };
        if self.grouping.sparsity.is_iterative() {
            return descend_roughly(&mut objective, start, bounds);
        }
        descend(&mut objective, start, bounds, CONVERGED * (self.gls.sample.len() as f64 / 1e3).max(1.0))
    }

    /// How far the deviance could fall from a point.
    pub fn reduction(&self, point: &[f64]) -> Result<f64> {
        predicted_reduction(&mut AverageInformation { likelihood: self, last: None, steps: 0 }, point)
    }

    fn replace_visited(&self, visited: Option<(Vec<f64>, Visit)>) -> Option<(Vec<f64>, Visit)> {
        std::mem::replace(&mut self.visited.lock().unwrap_or_else(PoisonError::into_inner), visited)
    }

    /// `None` where the covariance is singular, or no residual variance is left.
    pub fn summit(&self, point: &[f64]) -> Result<Option<Summit>> {
        let visited = self.replace_visited(None).filter(|(at, _)| at == point);
        let (solution, known) =
            visited.map(|(_, (solution, gradient, tangent))| (solution, (gradient, tangent))).unzip();
        let solution = if solution.is_some() { solution } else { self.solve(point)? };
        let Some(solution) = solution.filter(|solution| solution.profile.rss_ratio > 1e-11) else { return Ok(None) };
        if !self.spares_factors() {
            return Ok(Some(Summit { steps: self.principal_steps(point, &solution)?, solution, tangent: None }));
        }
        let (gradient, tangent) = known.map_or_else(|| self.independent_derivatives(point, &solution), Ok)?;
        let steps = principal_axes(&self.hessian(point, gradient)?);
        Ok(Some(Summit { solution, steps, tangent: Some(tangent) }))
    }

    /// See [`principal_axes`]. A parameter of the errors that lies on its bound is taken as known.
    fn principal_steps(&self, point: &[f64], solution: &Solution) -> Result<Vec<Vec<f64>>> {
        let Some(columns) = &self.columns else {
            return principal_steps(&|point| self.deviance(point), point, solution.profile.deviance, point.len());
        };
        let mut hessian = self.derivatives(columns, point, solution)?.curvature;
        for (axis, &(low, high)) in (self.random_count()..).zip(&self.error_model.bounds) {
            if point[axis] <= low || point[axis] >= high {
                hessian.row_mut(axis).fill(0.0);
                hessian.col_mut(axis).fill(0.0);
            }
        }
        Ok(principal_axes(&hessian))
    }
}

/// The average information comes near the minimum in a few steps. There it is not quite the Hessian, so BFGS takes over.
struct AverageInformation<'a> {
    likelihood: &'a Likelihood<'a>,
    last: Option<Solution>,
    steps: usize,
}

impl Objective for AverageInformation<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.last = None; // Frees the last solution before the next is made.
        self.likelihood.replace_visited(None);
        self.last = self.likelihood.solve(point)?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |solution| solution.profile.deviance))
    }

    fn gradient(&mut self, point: &[f64], _: f64) -> Result<Gradient> {
        const FRESH_STEPS: usize = 8;
        const LEAST_CURVATURE: f64 = 1e-4;
        let solution = self.last.take().ok_or_else(|| error!("the covariance is singular"))?;
        let likelihood = self.likelihood;
        let mut derivatives = match &likelihood.columns {
            Some(columns) => likelihood.derivatives(columns, point, &solution)?,
            None => {
                let (gradient, tangent) = likelihood.independent_derivatives(point, &solution)?;
                likelihood.replace_visited(Some((point.to_vec(), (solution, gradient.clone(), tangent))));
                gradient
            }
        };
        (0..point.len()).for_each(|axis| derivatives.curvature[(axis, axis)] += LEAST_CURVATURE);
        self.steps += 1;
        Ok(Gradient { is_rough: self.steps > FRESH_STEPS, ..derivatives })
    }
}
