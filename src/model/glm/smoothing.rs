//! The penalties of smooths under a family, by Laplace's approximation to the restricted likelihood.

use super::irls::{Problem, Solution};
use super::{Parameters, variants};
use crate::design::Smooth;
use crate::error::Result;
use crate::model::smooth::{WorkingModel, iterate, ridge};
use crate::model::{Exponential, Link};
use crate::num::vector::dot;
use crate::num::{Masked, by_row, regress};

/// The penalties have converged when no smooth would change by more degrees of freedom than this.
const CONVERGED: f64 = 1e-4;
/// How the weights move with the penalties counts for about one row, and on more rows than this is not worth a pass.
const MOST_ROWS_TO_FOLLOW_WEIGHTS: usize = 100_000;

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
        let logs = iterate(first, CONVERGED, |logs| {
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
        })?;
        Ok((ridge(smooths, &logs, width), start))
    }

    /// The weighted linear model that stands for the likelihood near a solution.
    fn working_model(&self, smooths: &[Smooth], solution: &Solution, predictor: &[f64]) -> Result<WorkingModel> {
        let rows = predictor.len();
        let parameters = match &solution.estimates {
            Some(estimates) => self.layout().at(&estimates.coordinates),
            None => Parameters::constant(solution.family),
        };
        let working = |row: usize, eta: f64| match eta.is_finite() {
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
            model.rss = (model.rss + solution.deviance - solution.pearson()).max(model.rss / 100.0);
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
