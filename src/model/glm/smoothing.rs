//! The penalties of smooths under a family, by Laplace's approximation to the restricted likelihood.

use super::irls::{Problem, Solution};
use super::{Parameters, Separation, variants};
use crate::design::Smooth;
use crate::error;
use crate::error::Result;
use crate::model::smooth::{WorkingModel, iterate, ridge};
use crate::model::{Exponential, Link};
use crate::num::descent::{Gradient, Objective, descend, lowest};
use crate::num::distributions::log_minus_digamma;
use crate::num::optimize::positive_root;
use crate::num::vector::{add_scaled, dot};
use crate::num::{Jet, Masked, by_row, regress};

/// The penalties have converged when no smooth would change by more degrees of freedom than this.
const CONVERGED: f64 = 1e-4;
/// How the weights move with the penalties counts for about one row, and on more rows than this is not worth a pass.
const MOST_ROWS_TO_FOLLOW_WEIGHTS: usize = 100_000;
/// On more rows than this, a working model is so near the likelihood that it finds the best minimum by itself.
const MOST_ROWS_TO_DESCEND: usize = 5_000;

impl Problem<'_> {
    /// The log penalties from which a search starts, and the columns that are not aliased under them.
    pub fn first_penalties(&self, smooths: &[Smooth]) -> Result<(Vec<f64>, Vec<usize>)> {
        let plain = regress(self.matrix, None, self.weights, self.progress)?;
        let logs = WorkingModel::new(&plain, smooths, None).middle;
        let ridge = ridge(smooths, &logs, plain.width());
        Ok((logs, plain.penalized(&ridge, &[]).kept))
    }

    /// The penalty on each column, and coefficients near the estimates. Without smooths there are neither.
    pub(super) fn smoothing(&self, smooths: &[Smooth]) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        if smooths.is_empty() {
            return Ok((Vec::new(), None));
        }
        let width = self.matrix.layout().width;
        let (first, columns) = self.first_penalties(smooths)?;
        let matrix = Masked::new(self.matrix, columns.clone());
        let mut start = None;
        let mut logs = iterate(first.clone(), CONVERGED, |logs| {
            let ridge = ridge(smooths, logs, width);
            let problem = Problem { matrix: &matrix, ridge: &ridge, is_deviance_enough: true, ..*self };
            let (solution, separation) = match problem.family.exponential() {
                Some(Exponential::NegativeBinomial) => (variants::negative_binomial(&problem, start.take())?, None),
                Some(_) => (problem.solve(start.take())?, None),
                None => {
                    let rough = problem.rough_fit(&columns)?;
                    (problem.newton(&rough)?, rough.separation)
                }
            };
            let mut predictor = problem.predictor(&solution.coefficients)?;
            separation.iter().for_each(|separation| separation.set_infinite_predictors(&problem, &mut predictor));
            let working = problem.working_model(smooths, &solution, &predictor);
            start = Some(solution.coefficients);
            working
        });
        let has_constant_shape = self.family.exponential().is_some()
            && !(self.family.exponential() == Some(Exponential::NegativeBinomial) && self.family.free_count() > 0);
        if has_constant_shape && self.y.len() <= MOST_ROWS_TO_DESCEND {
            let problem = Problem { matrix: &matrix, ..*self };
            let mut criterion = Criterion { problem, smooths, coefficients: start.clone(), last: None };
            logs = criterion.minimum(&columns, first, logs.as_deref().ok()).or(logs);
            self.progress.check()?;
        }
        let logs = logs?;
        Ok((ridge(smooths, &logs, width), start))
    }

    /// The misfit of a penalized deviance at the scale that REML chooses, and the reciprocal of that scale. `free` is the
    /// rank of the columns that have no penalty.
    fn profiled(&self, deviance: f64, free: usize) -> (f64, f64) {
        if self.family.has_known_scale() {
            return (deviance, 1.0);
        }
        let rows = self.y.len() as f64;
        let df = rows - free as f64;
        let normal = |precision: f64| deviance * precision - df * precision.ln();
        if self.family.exponential() != Some(Exponential::Gamma) {
            return (normal(df / deviance), df / deviance);
        }
        // The Gamma's saturated likelihood has Stirling's remainder beside the terms of a normal one.
        let total = |of_shape: fn(f64) -> f64, precision: f64| match self.weights {
            Some(weights) => weights.iter().filter(|&&w| w > 0.0).map(|w| of_shape(w * precision)).sum(),
            None => rows * of_shape(precision),
        };
        let score =
            |own: f64| 2.0 * total(|shape| shape * log_minus_digamma(shape), own) - free as f64 - deviance * own;
        let guess = Some(df / deviance).filter(|guess| guess.is_normal() && *guess > 0.0);
        let precision = guess.and_then(|guess| positive_root(score, guess)).unwrap_or(df / deviance);
        (normal(precision) + 2.0 * total(|shape| Jet::from(shape).stirling_remainder().value, precision), precision)
    }

    /// The weighted linear model that stands for the likelihood near a solution.
    fn working_model(&self, smooths: &[Smooth], solution: &Solution, predictor: &[f64]) -> Result<WorkingModel> {
        let rows = predictor.len();
        let parameters = match &solution.estimates {
            Some(estimates) => self.layout().at(&estimates.coordinates),
            None => Parameters::constant(solution.family),
        };
        let fitted = Problem { family: solution.family, ..*self };
        let is_exponential = self.family.exponential().is_some();
        let observed = (is_exponential && !self.family.is_canonical()).then(|| fitted.observed_working());
        let working = |row: usize, eta: f64| match eta.is_finite() {
            true if let Some(observed) = &observed => observed(row, eta),
            true => self.working_in(&parameters, row, eta),
            false => (0.0, 0.0),
        };
        let of_row = |row: usize| {
            let (residual, weight) = working(row, predictor[row]);
            let own = predictor[row] - self.offset.map_or(0.0, |offset| offset[row]);
            (if weight > 0.0 { own + residual } else { 0.0 }, weight)
        };
        let (response, weights): (Vec<f64>, Vec<f64>) = by_row(rows, of_row);
        let r_factor = regress(self.matrix, Some(&response), Some(&weights), self.progress)?;
        let has_known_scale = self.family.has_known_scale();
        let mut model = WorkingModel::new(&r_factor, smooths, (!has_known_scale).then_some(rows));
        if has_known_scale {
            // A constant only costs the criterion digits.
            model.rss = 0.0;
        } else {
            // The restricted likelihood has the deviance in the place of Pearson's statistic.
            let mut misfit = r_factor.rotate(&solution.coefficients);
            add_scaled(&mut misfit, -1.0, r_factor.effects());
            let rss = solution.deviance - self.penalty(&solution.coefficients) - dot(&misfit, &misfit);
            model.rss = rss.max(solution.deviance / 100.0);
            let squares = solution.deviance + model.rss - rss;
            let df = squares * self.profiled(solution.deviance, model.free_rank()).1;
            model.df = Some(df).filter(|df| df.is_finite()).or(model.df);
        }
        if rows > MOST_ROWS_TO_FOLLOW_WEIGHTS {
            return Ok(model);
        }
        let whitener = r_factor.penalized(self.ridge, &[]).whitener;
        let variances = self.matrix.measure_rows(&whitener, self.progress, |z| dot(z, z))?;
        let of_weight = |row: usize| {
            let has_unit =
                !matches!(self.family.link, Link::Logit | Link::Probit | Link::Cloglog | Link::Cauchit | Link::Log);
            let step = 1e-5 * if has_unit { predictor[row].abs() } else { 1.0 };
            let [ahead, behind] = [step, -step].map(|by| working(row, predictor[row] + by).1);
            Some(variances[row] * (ahead - behind) / (2.0 * step)).filter(|slope| slope.is_finite()).unwrap_or(0.0)
        };
        Ok(model.with_determinant_slope(&self.matrix.transposed_times(of_weight, self.progress)?))
    }
}

/// Laplace's approximation to minus twice the restricted log likelihood, by the log penalties (Wood 2011, JRSS B 73,
/// 3-36). Each value takes a fit, whose working model has the exact gradient.
struct Criterion<'a> {
    problem: Problem<'a>,
    smooths: &'a [Smooth],
    /// Where the next fit starts.
    coefficients: Option<Vec<f64>>,
    /// The latest log penalties, and the gradient there.
    last: Option<(Vec<f64>, Gradient)>,
}

impl Criterion<'_> {
    /// The lowest of the minima near `settled`, `middle` and straight lines. There is none under separation, and none
    /// where a curve can part the outcomes: as the weights vanish, the criterion falls without end.
    fn minimum(&mut self, columns: &[usize], middle: Vec<f64>, settled: Option<&[f64]>) -> Result<Vec<f64>> {
        const LEAST_GAIN: f64 = 1e-9;
        /// A descent that ends this near the least log penalty was falling without end.
        const MARGIN: f64 = 5.0;
        let endless = || error!("the restricted likelihood has no maximum");
        let ridge = ridge(self.smooths, &middle, self.problem.matrix.layout().width);
        let problem = Problem { ridge: &ridge, ..self.problem };
        let solution = problem.solve(self.coefficients.take())?;
        let predictor = problem.predictor(&solution.coefficients)?;
        if Separation::find(&problem, columns, &predictor)?.is_some() {
            return Err(endless());
        }
        let bounds = problem.working_model(self.smooths, &solution, &predictor)?.bounds;
        let straight = bounds.iter().map(|bounds| bounds.1).collect();
        let starts = settled.map(<[f64]>::to_vec).into_iter().chain([middle, straight]);
        let from = |start: Vec<f64>| {
            self.coefficients = Some(solution.coefficients.clone());
            let (logs, value) = descend(self, &start, &bounds, LEAST_GAIN)?;
            let is_inside = logs.iter().zip(&bounds).all(|(log, bounds)| *log > bounds.0 + MARGIN);
            if is_inside && value.is_finite() { Ok((logs, value)) } else { Err(endless()) }
        };
        let mut descents: Vec<Result<(Vec<f64>, f64)>> = starts.map(from).collect();
        // Straight lines are always level, so they count only beside a minimum that a descent has come to.
        if descents.iter().rev().skip(1).all(Result::is_err) {
            descents.pop();
        }
        Ok(lowest(descents, |descent| descent.1)?.0)
    }

    fn evaluate(&mut self, logs: &[f64]) -> Result<Option<f64>> {
        let ridge = ridge(self.smooths, logs, self.problem.matrix.layout().width);
        let problem = Problem { ridge: &ridge, ..self.problem };
        let solution = problem.solve(self.coefficients.clone())?;
        let working = problem.working_model(self.smooths, &solution, &problem.predictor(&solution.coefficients)?)?;
        let Some(fit) = working.at(logs.to_vec()) else { return Ok(None) };
        let Some(gradient) = working.gradient(&fit) else { return Ok(None) };
        let (misfit, _) = problem.profiled(solution.deviance, working.free_rank());
        self.coefficients = Some(solution.coefficients);
        self.last = Some((logs.to_vec(), gradient));
        Ok(Some(misfit + fit.log_determinant + working.free_log_determinant()))
    }
}

impl Objective for Criterion<'_> {
    fn value(&mut self, logs: &[f64]) -> Result<f64> {
        self.problem.progress.check()?;
        Ok(self.evaluate(logs).ok().flatten().filter(|value| value.is_finite()).unwrap_or(f64::INFINITY))
    }

    fn gradient(&mut self, logs: &[f64], _: f64) -> Result<Gradient> {
        if self.last.as_ref().is_none_or(|last| last.0 != logs) {
            self.last = None;
            self.evaluate(logs)?;
        }
        self.last.take().map(|last| last.1).ok_or_else(|| error!("the restricted likelihood has no gradient"))
    }
}
