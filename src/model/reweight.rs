//! The coefficients of a fit when each of its rows counts some whole number of times, as in a bootstrap resample.
//!
//! For independent rows of an exponential family those counts are frequency weights, and the solution lies within a few
//! standard errors of the fit's own. Scoring steps that keep the fit's information matrix (the chord method) then take
//! two products with the model matrix each, where a new factorization would take one for each column.

use super::glm::{Problem, is_near_boundary};
use super::{Exponential, Link, Model};
use crate::error::Result;
use crate::num::vector::{add_scaled, dot, exp_in_place, vectorized};
use crate::num::{Block, Masked};
use crate::progress::Progress;

/// Chord steps cannot tell that a resample has lost a direction of the coefficients. Where no unit has more leverage
/// than this, that takes the loss of 30 given units at once, which has a probability of 1e-13.
const MOST_LEVERAGE: f64 = 1.0 / 30.0;
/// The squared length, in standard errors, of the last step. What it leaves is a hundredth of the Monte Carlo error of
/// a thousand resamples.
const CONVERGED: f64 = 1e-5;
/// A resample that needs more steps is far from the fit, as under separation, and gets a factorization of its own.
const MOST_STEPS: usize = 12;

pub struct Reweighting<'a> {
    model: &'a Model,
    offset: Option<Vec<f64>>,
    /// Whether chord steps are safe.
    has_low_leverage: bool,
}

impl<'a> Reweighting<'a> {
    /// `None` for a model whose fit to repeated rows is not a weighted fit with the same family. `units` has, for each
    /// row of the sample, the unit that it is drawn with.
    pub fn new(model: &'a Model, units: &[u32], progress: &Progress) -> Result<Option<Reweighting<'a>>> {
        let is_weighted_fit = model.family().exponential().is_some_and(|own| own != Exponential::NegativeBinomial);
        let Some(matrix) = model.fit.matrix().filter(|_| model.spec.parts.is_plain() && is_weighted_fit) else {
            return Ok(None);
        };
        if model.estimates.separation.is_some() || model.spec.parts.has_absorbed {
            return Ok(None);
        }
        let mut leverages = vec![0.0; units.len()];
        model.leverage(progress)?.iter().zip(units).for_each(|(own, &unit)| leverages[unit as usize] += own);
        Ok(Some(Reweighting {
            model,
            offset: matrix.design.offset(&model.sample.rows, &model.scope(model.data(), progress))?,
            has_low_leverage: leverages.iter().all(|&leverage| leverage <= MOST_LEVERAGE),
        }))
    }

    fn problem<'b>(&'b self, progress: &'b Progress) -> Problem<'b> {
        let model = self.model;
        Problem::new(&model.sample, model.fit.gradient(), self.offset.as_deref(), model.family(), progress)
    }

    /// The coefficients for each set of counts of the sample's rows. `None` for one that may have lost a column or be
    /// separated, which only a whole fit can tell. The sets share each pass over the model matrix.
    pub fn solve(&self, counts: &[Vec<f32>], progress: &Progress) -> Result<Vec<Option<Vec<f64>>>> {
        let mut solutions =
            if self.has_low_leverage { self.chord(counts, progress)? } else { vec![None; counts.len()] };
        for (solution, counts) in solutions.iter_mut().zip(counts).filter(|(solution, _)| solution.is_none()) {
            *solution = self.irls(counts, progress);
        }
        progress.check().map(|()| solutions)
    }

    fn chord(&self, counts: &[Vec<f32>], progress: &Progress) -> Result<Vec<Option<Vec<f64>>>> {
        let estimates = &self.model.estimates;
        let problem = self.problem(progress);
        let mut solutions = vec![None; counts.len()];
        let mut open: Vec<(usize, Vec<f64>)> = (0..counts.len()).map(|set| (set, estimates.solution.clone())).collect();
        for _ in 0..MOST_STEPS {
            let zeros = || vec![vec![0.0; estimates.names.len()]; open.len()];
            let scores = problem.matrix.fold(1, progress, zeros, |scores, block| {
                for ((set, coefficients), score) in open.iter().zip(scores) {
                    block.add_rows(&row_scores(&problem, block, coefficients, &counts[*set]), score);
                }
            })?;
            let mut scores = scores.into_iter().flatten();
            open.retain_mut(|(set, coefficients)| {
                let whitened = estimates.r_factor.whiten(&scores.next().unwrap_or_default());
                add_scaled(coefficients, 1.0, &estimates.r_factor.solve(&whitened));
                let length = dot(&whitened, &whitened) / estimates.scale;
                if length <= CONVERGED {
                    solutions[*set] = Some(std::mem::take(coefficients));
                }
                length > CONVERGED && length.is_finite()
            });
            if open.is_empty() {
                break;
            }
        }
        Ok(solutions)
    }

    /// Iteratively reweighted least squares, from the fit's own coefficients.
    fn irls(&self, counts: &[f32], progress: &Progress) -> Option<Vec<f64>> {
        let estimates = &self.model.estimates;
        let whole = self.problem(progress);
        let weights: Vec<f64> = counts.iter().enumerate().map(|(row, &n)| f64::from(n) * whole.weight(row)).collect();
        let matrix = &Masked::new(whole.matrix, estimates.estimated.iter().copied());
        let problem = Problem { matrix, weights: Some(&weights), ..whole };
        let solution = problem.solve(Some(estimates.solution.clone())).ok()?;
        let predictor = problem.predictor(&solution.coefficients).ok()?;
        let is_suspect =
            |row: usize| counts[row] > 0.0 && is_near_boundary(problem.family, problem.y[row], predictor[row]);
        let is_sound = solution.r_factor.kept == estimates.estimated && !(0..counts.len()).any(is_suspect);
        is_sound.then_some(solution.coefficients)
    }
}

/// Each row's score for its predictor, `w (y - mu) mu' / V(mu)`, times its count. NaN where the mean is out of range.
fn row_scores(problem: &Problem, block: &Block, coefficients: &[f64], counts: &[f32]) -> Vec<f64> {
    let rows = block.rows.clone();
    let family = problem.family;
    let mut scores = problem.block_predictor(block, coefficients);
    let each = problem.y[rows.clone()].iter().zip(&counts[rows.clone()]);
    if family.link == Link::Logit {
        // The commonest link has a loop that runs on vector instructions.
        let mut odds: Vec<f64> = scores.iter().map(|eta| -eta.abs()).collect();
        exp_in_place(&mut odds);
        vectorized(
            #[inline(always)]
            || {
                for ((score, odds), (y, &count)) in scores.iter_mut().zip(odds).zip(each) {
                    *score = f64::from(count) * (y - if *score < 0.0 { odds } else { 1.0 } / (1.0 + odds));
                }
            },
        );
    } else {
        for (score, (&y, &count)) in scores.iter_mut().zip(each) {
            let mean = family.link.mean(*score);
            let variance = family.variance(mean);
            let is_valid = variance > 0.0 && family.unmet_requirement(mean.mu).is_none();
            let own = if is_valid { family.residual(y, mean) * mean.slope / variance } else { f64::NAN };
            *score = if count > 0.0 { f64::from(count) * own } else { 0.0 };
        }
    }
    if let Some(weights) = problem.weights {
        scores.iter_mut().zip(&weights[rows]).for_each(|(score, weight)| *score *= weight);
    }
    scores
}
