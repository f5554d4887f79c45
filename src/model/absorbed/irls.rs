//! Iteratively reweighted least squares with absorbed factors, and the rows that such a fit predicts perfectly.

use std::sync::Arc;

use rayon::prelude::*;

use super::factors::{Factor, Factors};
use super::projection::Projection;
use super::within::{Regression, predictor};
use crate::data::{Numbers, Rows};
use crate::error;
use crate::error::Result;
use crate::model::glm::{Problem, is_near_boundary, negative_binomial};
use crate::model::{Exponential, Family};
use crate::num::vector::{add_scaled, dot};
use crate::num::{NoColumns, by_row};

const MOST_ITERATIONS: usize = 300;
const MOST_HALVINGS: i32 = 30;
/// The squared length of a step too small to take, in standard errors and for each row.
const CONVERGED: f64 = 1e-15;
/// Rounding can keep steps from shrinking. Past one this short, only separated rows still move.
const NEARLY_CONVERGED: f64 = 1e-7;

/// Coefficients and effects, with what follows from them in each row.
#[derive(Clone)]
pub struct Iterate {
    pub coefficients: Vec<f64>,
    pub effects: Vec<f64>,
    pub predictor: Numbers,
    pub weights: Numbers,
    residuals: Numbers,
    pub deviance: f64,
}

pub struct Maximum {
    pub at: Iterate,
    pub family: Family,
    pub projection: Projection,
    /// The regression of the working residuals, whose step is too small to take.
    pub last: Regression,
    /// For each row, whether its predictor is on its way to infinity. Empty if none is.
    pub separated: Vec<bool>,
}

pub struct Irls<'a> {
    pub problem: Problem<'a>,
    pub factors: &'a Arc<Factors>,
}

impl Irls<'_> {
    fn with_predictor(&self, coefficients: Vec<f64>, effects: Vec<f64>, predictor: Vec<f64>) -> Result<Iterate> {
        const CHUNK: usize = 16_384;
        let problem = &self.problem;
        let (mut residuals, mut weights) = (vec![0.0; predictor.len()], vec![0.0; predictor.len()]);
        let fill = |(index, (residuals, weights)): (usize, (&mut [f64], &mut [f64]))| {
            let mut deviance = 0.0;
            for ((row, residual), weight) in (index * CHUNK..).zip(residuals).zip(weights) {
                let mean = problem.family.link.mean(predictor[row]);
                (*residual, *weight) = problem.working(row, mean);
                deviance += problem.weight(row) * problem.family.deviance(problem.y[row], mean);
            }
            problem.progress.check().map(|()| deviance)
        };
        let chunks = residuals.par_chunks_mut(CHUNK).zip(weights.par_chunks_mut(CHUNK)).enumerate();
        let deviance = chunks.map(fill).collect::<Result<Vec<f64>>>()?.iter().sum();
        let [predictor, weights, residuals] = [predictor, weights, residuals].map(Arc::new);
        Ok(Iterate { coefficients, effects, predictor, weights, residuals, deviance })
    }

    fn predictor(&self, coefficients: &[f64], effects: &[f64], offset: Option<&[f64]>) -> Result<Vec<f64>> {
        let levels = (&**self.factors, &self.factors.codes(), effects);
        predictor(self.problem.matrix, coefficients, levels, offset, self.problem.progress)
    }

    fn at(&self, coefficients: Vec<f64>, effects: Vec<f64>) -> Result<Iterate> {
        let predictor = self.predictor(&coefficients, &effects, self.problem.offset)?;
        self.with_predictor(coefficients, effects, predictor)
    }

    fn regress(&self, y: &[f64], weights: &Numbers, near: Option<&Regression>) -> Result<(Projection, Regression)> {
        let Problem { matrix, progress, .. } = self.problem;
        let projection = super::projection_for(self.factors, Some(weights.clone()), progress)?;
        let regression = Regression::new(matrix, y, &projection, near.map(|near| &*near.centring), progress)?;
        Ok((projection, regression))
    }

    /// A point at which every mean is valid: a step from means near the data if that works, else one mean for all.
    fn start(&self) -> Result<Iterate> {
        let problem = &self.problem;
        let (family, rows) = (problem.family, problem.y.len());
        let guess = |row: usize| family.initial_mean(problem.y[row], problem.weight(row));
        let typical = (0..rows).map(|row| guess(row).abs()).sum::<f64>() / rows as f64;
        let near_data = by_row(rows, |row| family.link.predictor((guess(row) + typical) / 2.0));
        let guessed = self.with_predictor(Vec::new(), Vec::new(), near_data)?;
        if guessed.deviance.is_finite() {
            let mut target = guessed.predictor.to_vec();
            add_scaled(&mut target, 1.0, &guessed.residuals);
            problem.offset.inspect(|offset| add_scaled(&mut target, -1.0, offset));
            let (_, first) = self.regress(&target, &guessed.weights, None)?;
            drop((target, guessed));
            let start = self.at(first.coefficients, first.effects)?;
            if start.deviance.is_finite() {
                return Ok(start);
            }
        }
        let mut effects = vec![0.0; self.factors.size()];
        effects[self.factors.largest().place.clone()].fill(family.link.predictor(typical));
        let start = self.at(vec![0.0; problem.matrix.layout().width], effects)?;
        let error = || error!("no coefficients give every row a valid mean under the {} link", family.link.name());
        start.deviance.is_finite().then_some(start).ok_or_else(|| error().hint("try the family's default link"))
    }

    /// The maximum of the likelihood. The negative binomial's theta is found in turn with the rest. The search begins
    /// at the estimates `near`, from a fit to more rows.
    pub fn solve(&self, near: Option<Iterate>) -> Result<Maximum> {
        const THETA_CONVERGED: f64 = 1e-8;
        let start = near.map_or_else(|| self.start(), |near| self.at(near.coefficients, near.effects))?;
        let mut maximum = self.descend(start)?;
        let family = self.problem.family;
        if !family.is(Exponential::NegativeBinomial) || family.free_count() == 0 {
            return Ok(maximum);
        }
        for _ in 0..MOST_ITERATIONS {
            let none = NoColumns::new(self.problem.y.len());
            let at_means = Problem { matrix: &none, offset: Some(&maximum.at.predictor), ..self.problem };
            let family = negative_binomial(&at_means, Some(Vec::new()))?.family;
            let [before, after] = [maximum.family, family].map(|family| family.parameters()[0].recip());
            if (after - before).abs() <= THETA_CONVERGED * after.max(1e-2) || !maximum.separated.is_empty() {
                return Ok(maximum);
            }
            let next = Irls { problem: Problem { family, ..self.problem }, factors: self.factors };
            maximum = next.descend(next.at(maximum.at.coefficients, maximum.at.effects)?)?;
        }
        Err(error!("theta did not converge").hint("try family = quasipoisson"))
    }

    /// The maximum of the likelihood with the family's parameters held.
    pub fn at_known_parameters(&self) -> Result<Maximum> {
        self.descend(self.start()?)
    }

    fn descend(&self, mut at: Iterate) -> Result<Maximum> {
        let family = self.problem.family;
        let rows = self.problem.y.len() as f64;
        let mut near = None;
        let mut before = f64::INFINITY;
        for _ in 0..MOST_ITERATIONS {
            let (projection, last) = self.regress(&at.residuals, &at.weights, near.as_ref())?;
            let decrement = last.between + dot(last.r_factor.effects(), last.r_factor.effects());
            let unit = if family.is_discrete() { 1.0 } else { (last.r_factor.rss / rows).max(f64::MIN_POSITIVE) };
            // An exact fit has no dispersion to measure a step by.
            let size = || at.predictor.iter().zip(at.weights.iter()).map(|(eta, w)| w * eta * eta).sum::<f64>();
            let is_near = decrement <= NEARLY_CONVERGED * unit || (decrement >= before && decrement <= 1e-20 * size());
            let separated = if is_near { self.separated(&at, &last)? } else { Vec::new() };
            let is_done = decrement <= CONVERGED * rows * unit || (is_near && decrement >= before);
            if is_done || !separated.is_empty() {
                return Ok(Maximum { at, family, projection, last, separated });
            }
            drop(projection);
            match self.step(&at, &last, decrement)? {
                Some(next) => at = next,
                None => break,
            }
            (near, before) = (Some(last), decrement);
        }
        let error = error!("the fit did not converge: it stopped at a deviance of {:.6}", at.deviance);
        Err(error.hint("try another link, fewer terms, or a transform of a predictor with extreme values"))
    }

    /// Halves the step until it stays in the family's range and does not raise the deviance.
    fn step(&self, from: &Iterate, step: &Regression, decrement: f64) -> Result<Option<Iterate>> {
        /// A smaller share of the deviance is lost in rounding.
        const UNRESOLVED: f64 = 1e-10;
        for halvings in 0..MOST_HALVINGS {
            let (mut coefficients, mut effects) = (from.coefficients.clone(), from.effects.clone());
            add_scaled(&mut coefficients, 0.5_f64.powi(halvings), &step.coefficients);
            add_scaled(&mut effects, 0.5_f64.powi(halvings), &step.effects);
            let next = self.at(coefficients, effects)?;
            let is_unresolved = decrement < UNRESOLVED * from.deviance.max(1.0) && next.deviance.is_finite();
            if next.deviance < from.deviance || is_unresolved {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// The rows at their boundary that a step which gains next to nothing still moves towards it.
    fn separated(&self, at: &Iterate, step: &Regression) -> Result<Vec<bool>> {
        const LEAST_MOVE: f64 = 0.01;
        let Problem { family, y, .. } = self.problem;
        let is_at_boundary = |row: usize| is_near_boundary(family, y[row], at.predictor[row]);
        if !(0..y.len()).any(|row| at.weights[row] < 1e-3 * self.problem.weight(row) && is_at_boundary(row)) {
            return Ok(Vec::new());
        }
        let moves = self.predictor(&step.coefficients, &step.effects, None)?;
        let is_separated = |row: usize| {
            is_at_boundary(row) && family.infinite_side(y[row]).is_some_and(|side| side * moves[row] > LEAST_MOVE)
        };
        let separated: Vec<bool> = by_row(y.len(), is_separated);
        Ok(if separated.contains(&true) { separated } else { Vec::new() })
    }
}

/// Gives an infinite effect to each level whose responses are all at one end of their range, and returns the other rows.
/// Once such a level has left, one of another factor may be all at one end too.
pub fn without_perfect_groups(factors: &mut [Factor], y: &[f64], family: Family) -> Rows {
    const LOW: u8 = 1;
    const HIGH: u8 = 2;
    let side = |y: f64| family.infinite_side(y).map_or(LOW | HIGH, |side| if side < 0.0 { LOW } else { HIGH });
    // A row that has left has no side.
    let mut sides: Vec<u8> = by_row(y.len(), |row| side(y[row]));
    let mut settled = 0;
    for index in (0..factors.len()).cycle() {
        if settled == factors.len() {
            break;
        }
        let Factor { codes, limits, .. } = &mut factors[index];
        let mut seen = vec![0; limits.len()];
        codes.iter().zip(&sides).for_each(|(&level, side)| seen[level as usize] |= side);
        settled += 1;
        for (limit, &seen) in limits.iter_mut().zip(&seen).filter(|(_, seen)| [LOW, HIGH].contains(*seen)) {
            *limit = if seen == LOW { f64::NEG_INFINITY } else { f64::INFINITY };
            settled = 1;
        }
        codes.iter().zip(&mut sides).for_each(|(&level, side)| *side *= u8::from(seen[level as usize] == LOW | HIGH));
    }
    Rows::keeping(y.len(), |row| sides[row] != 0)
}
