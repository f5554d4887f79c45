//! Many fits that each differ a little from one glm: by some columns, or by a row. All start from that fit's quadratic
//! model and keep its information matrix, with BFGS corrections (Nocedal and Wright 2006, Numerical Optimization, 7.2).
//! A step then costs rows times columns, where one of IRLS costs rows times columns squared.

use std::ops::Range;

use faer::Mat;

use super::irls::{Problem, Solution};
use crate::error::Result;
use crate::model::{Exponential, Model};
use crate::num::RFactor;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The model matrix is copied, if its entries are enough for that to pay and few enough to hold.
const ENTRIES: Range<usize> = 20_000..30_000_000;
/// A fit that needs more steps is not near, or is on its way to infinity.
const MOST_STEPS: usize = 12;
/// The squared length, in standard errors, of a last step. What it leaves of the deviance is about a hundredth of this.
const FOR_DEVIANCE: f64 = 1e-4;
const FOR_PREDICTION: f64 = 1e-9;
/// Without a row of more leverage, the information is no longer nearly the same.
const MOST_LEVERAGE: f64 = 0.5;

pub struct NearbyFits<'a> {
    problem: Problem<'a>,
    family: Exponential,
    /// The fit that the others are near, with the `R` factor of all the columns.
    pub centre: Solution,
    /// The model matrix in blocks of rows, unless IRLS serves better.
    blocks: Option<Vec<(Range<usize>, Mat<f64>)>>,
}

impl<'a> NearbyFits<'a> {
    /// `None` for a family that is not exponential.
    pub fn new(problem: Problem<'a>, coefficients: Vec<f64>) -> Result<Option<Self>> {
        let Some(family) = problem.family.exponential() else { return Ok(None) };
        let layout = problem.matrix.layout();
        // IRLS is quick on the indicators of a large factor.
        let pays = ENTRIES.contains(&(problem.y.len() * layout.width)) && 2 * layout.dense.len() >= layout.width;
        let copy = || {
            problem.matrix.flat_map(problem.progress, |block| {
                let mut entries = Mat::zeros(block.rows.len(), layout.width);
                block.for_each(|row, column, value| entries[(row, column)] += value);
                vec![(block.rows.clone(), entries)]
            })
        };
        Ok(Some(NearbyFits {
            problem,
            family,
            centre: problem.at(coefficients)?,
            blocks: pays.then(copy).transpose()?,
        }))
    }

    /// The coefficients and the deviance of the fit on some columns, none of them aliased. `None` leaves it to IRLS.
    pub fn on_columns(&self, columns: &[usize]) -> Option<(Vec<f64>, f64)> {
        let blocks = self.blocks.as_ref()?;
        let all = &self.centre.r_factor;
        let mut target = all.rotate(&self.centre.coefficients);
        add_scaled(&mut target, 1.0, all.effects());
        let r_factor = self.centre.regress_on(columns, &target);
        if r_factor.rank() < columns.len() {
            return None;
        }
        let own = self.descend(columns, &r_factor, r_factor.solution(), None, FOR_DEVIANCE)?;
        let theta = self.theta();
        let mut deviance = 0.0;
        for (rows, entries) in blocks {
            for (row, eta) in rows.clone().zip(self.predictor(rows, entries, columns, &own)) {
                let mean = self.problem.family.link.mean(eta);
                deviance += self.problem.weight(row) * self.family.deviance(self.problem.y[row], mean, theta);
            }
        }
        let mut coefficients = vec![0.0; all.width()];
        columns.iter().zip(own).for_each(|(&column, value)| coefficients[column] = value);
        deviance.is_finite().then_some((coefficients, deviance))
    }

    /// The mean that the other rows predict for one row. `None` leaves it to a fit from the start.
    pub fn without_row(&self, row: usize) -> Option<f64> {
        let (rows, entries) = self.blocks.as_ref()?.iter().find(|(rows, _)| rows.contains(&row))?;
        let Solution { r_factor, coefficients, .. } = &self.centre;
        let x = Vec::from_iter(entries.row(row - rows.start).iter().copied());
        let offset = self.problem.offset.map_or(0.0, |offset| offset[row]);
        let mean_at = |coefficients: &[f64]| self.problem.family.link.mean(dot(&x, coefficients) + offset);
        let (residual, weight) = self.problem.working(row, mean_at(coefficients));
        let whitened = r_factor.whiten(&x);
        let leverage = weight * dot(&whitened, &whitened);
        if leverage > MOST_LEVERAGE {
            return None;
        }
        // Pregibon's (1981) one step.
        let mut start = coefficients.clone();
        add_scaled(&mut start, -weight * residual / (1.0 - leverage), &r_factor.solve(&whitened));
        let columns = Vec::from_iter(0..x.len());
        Some(mean_at(&self.descend(&columns, r_factor, start, Some(row), FOR_PREDICTION)?).mu)
    }

    fn theta(&self) -> f64 {
        self.problem.family.parameters().first().copied().unwrap_or(f64::INFINITY)
    }

    fn predictor(&self, rows: &Range<usize>, entries: &Mat<f64>, columns: &[usize], coefficients: &[f64]) -> Vec<f64> {
        let mut eta = self.problem.offset.map_or_else(|| vec![0.0; rows.len()], |offset| offset[rows.clone()].to_vec());
        columns
            .iter()
            .zip(coefficients)
            .for_each(|(&column, &b)| add_scaled(&mut eta, b, entries.col_as_slice(column)));
        eta
    }

    fn score(&self, columns: &[usize], coefficients: &[f64], left_out: Option<usize>) -> Option<Vec<f64>> {
        let Problem { family, y, .. } = self.problem;
        let theta = self.theta();
        let is_canonical = matches!(self.family, Exponential::Binomial | Exponential::Poisson) && family.is_canonical();
        let mut score = vec![0.0; columns.len()];
        for (rows, entries) in self.blocks.as_ref()? {
            let mut values = self.predictor(rows, entries, columns, coefficients);
            for (row, value) in rows.clone().zip(&mut values) {
                let mean = family.link.mean(*value);
                let ratio = if is_canonical { 1.0 } else { mean.slope / self.family.variance_function(mean, theta) };
                let weight = if left_out == Some(row) { 0.0 } else { self.problem.weight(row) };
                *value = weight * ratio * self.family.residual(y[row], mean);
            }
            score.iter_mut().zip(columns).for_each(|(sum, &column)| *sum += dot(entries.col_as_slice(column), &values));
        }
        Some(score)
    }

    /// The root of the score, by steps in the coordinates in which `r_factor` makes the information the identity.
    fn descend(
        &self,
        columns: &[usize],
        r_factor: &RFactor,
        mut coefficients: Vec<f64>,
        left_out: Option<usize>,
        tolerance: f64,
    ) -> Option<Vec<f64>> {
        let Problem { family, y, .. } = self.problem;
        let scale = if family.has_fixed_variance() { 1.0 } else { self.centre.pearson() / y.len() as f64 };
        // Each step so far, with the fall in the score that it brought.
        let mut history: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
        let mut last: Option<(Vec<f64>, Vec<f64>)> = None;
        for _ in 0..MOST_STEPS {
            let score = r_factor.whiten(&self.score(columns, &coefficients, left_out)?);
            if let Some((step, mut fall)) = last {
                add_scaled(&mut fall, -1.0, &score);
                history.push(Some((step, fall)).filter(|(step, fall)| dot(step, fall) > 0.0)?);
            }
            let step = quasi_newton_step(&history, &score);
            add_scaled(&mut coefficients, 1.0, &r_factor.solve(&step));
            if dot(&step, &score) < tolerance * scale {
                return Some(coefficients);
            }
            last = Some((step, score));
        }
        None
    }
}

/// The two-loop recursion, from the identity.
fn quasi_newton_step(history: &[(Vec<f64>, Vec<f64>)], score: &[f64]) -> Vec<f64> {
    let Some(((step, fall), earlier)) = history.split_last() else { return score.to_vec() };
    let curvature = dot(step, fall);
    let along = dot(step, score) / curvature;
    let mut rest = score.to_vec();
    add_scaled(&mut rest, -along, fall);
    let mut result = quasi_newton_step(earlier, &rest);
    let correction = along - dot(fall, &result) / curvature;
    add_scaled(&mut result, correction, step);
    result
}

impl Model {
    /// The fits near a plain glm with finite estimates. A negative binomial's keep its theta.
    pub fn nearby_fits<'a>(&'a self, progress: &'a Progress) -> Result<Option<NearbyFits<'a>>> {
        let parts = &self.spec.parts;
        let is_plain = parts.is_plain() && !parts.has_absorbed && !parts.has_parameter_terms();
        let is_regular = self.estimates.separation.is_none() && self.rank() == self.estimates.names.len();
        let Some(generalized) = self.fit.generalized().filter(|_| is_plain && is_regular) else { return Ok(None) };
        NearbyFits::new(
            generalized.problem(&self.sample, self.fit.gradient(), progress),
            self.estimates.solution.clone(),
        )
    }
}
