//! Newton's method for any family: the coefficients and the family's own parameters together, with exact derivatives.

use faer::Mat;

use super::irls::{Problem, Solution};
use crate::error;
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::num::dense::Cholesky;
use crate::num::vector::{add_scaled, dot};
use crate::num::{Block, Jet, RFactor};

/// The fit has converged when a step would take less than this off the deviance.
const CONVERGED: f64 = 1e-12;
/// Rounding can keep a step from lowering the deviance. A step with no larger a decrement than this does not matter.
const STALLED: f64 = 1e-6;
const MOST_ITERATIONS: usize = 300;
const MOST_HALVINGS: usize = 40;
/// The largest change in the log of a parameter, in one step.
const LONGEST_STEP: f64 = 1.5;
/// A parameter is infinite if that limit raises the deviance by no more than this.
pub const NO_GAIN: f64 = 1e-6;
/// The rows are summed in this many parts, so that the sums do not depend on the number of threads.
const PARTS: usize = 16;

/// Minus twice the log likelihood at a point, with the score and the observed information there.
struct TaylorExpansion {
    deviance: f64,
    score: Vec<f64>,
    information: Mat<f64>,
}

/// Newton's search. A point holds the coefficients in the basis where the rough fit's columns are orthonormal, and then
/// the logs of the family's parameters.
struct Newton<'a> {
    problem: Problem<'a>,
    basis: &'a RFactor,
}

impl Newton<'_> {
    fn expand(&self, point: &[f64]) -> Result<TaylorExpansion> {
        let problem = &self.problem;
        let rank = self.basis.rank();
        let family = problem.family.at(&point[rank..]);
        let coefficients = self.basis.solve(&point[..rank]);
        let free = || (0..family.free_count()).filter(|k| point[rank + k].is_finite());
        let held = family.log_jets(None, None);
        let moving: Vec<_> = free().map(|k| (k, family.log_jets(None, Some(k)))).collect();
        let pairs = free().flat_map(|j| free().filter(move |&k| k <= j).map(move |k| (j, k)));
        let pairs: Vec<_> = pairs.map(|(j, k)| (j, k, family.log_jets(Some(j), Some(k)))).collect();

        let add = |sum: &mut TaylorExpansion, block: &mut Block| {
            let predictor = problem.block_predictor(block, &coefficients);
            let columns = block.mapped_by(&self.basis.whitener);
            let mut weighted = columns.clone();
            for (index, row) in block.rows.clone().enumerate() {
                let observation = problem.observation(row);
                let x = columns.col_as_slice(index);
                let moving_eta = Jet::variable(predictor[index], 1.0, 0.0);
                let kernel = family.log_kernel(observation, moving_eta, &held);
                sum.deviance -= 2.0 * (kernel.value + family.kind.distribution.saturated(observation, &held).value);
                add_scaled(&mut sum.score[..rank], kernel.a, x);
                weighted.col_as_slice_mut(index).iter_mut().for_each(|entry| *entry *= -kernel.aa);
                for (k, logs) in &moving {
                    let mixed = family.log_kernel(observation, moving_eta, logs).ab;
                    add_scaled(&mut sum.information.col_as_slice_mut(rank + k)[..rank], -mixed, x);
                }
                for (j, k, logs) in &pairs {
                    let log = family.log_kernel(observation, predictor[index].into(), logs)
                        + family.kind.distribution.saturated(observation, logs);
                    sum.information[(rank + k, rank + j)] -= log.ab;
                    sum.score[rank + j] += if j == k { log.a } else { 0.0 };
                }
            }
            let mut own = sum.information.submatrix_mut(0, 0, rank, rank);
            own += weighted * columns.transpose();
        };
        let size = point.len();
        let zero = || TaylorExpansion { deviance: 0.0, score: vec![0.0; size], information: Mat::zeros(size, size) };
        let mut total = zero();
        for part in problem.matrix.fold(PARTS, problem.progress, zero, add)? {
            total.deviance += part.deviance;
            add_scaled(&mut total.score, 1.0, &part.score);
            total.information += part.information;
        }
        // Only the upper triangle was summed. An infinite parameter stays where it is.
        let entry = |i: usize, j: usize| {
            if i == j && point[i].is_infinite() { 1.0 } else { total.information[(i.min(j), i.max(j))] }
        };
        Ok(TaylorExpansion { information: Mat::from_fn(size, size, entry), ..total })
    }

    /// Newton's step. Where the likelihood is not concave, the diagonal is raised until it is (Levenberg 1944).
    fn step(&self, at: &TaylorExpansion) -> Option<Vec<f64>> {
        let size = at.score.len();
        let damped = |damping: f64| {
            let extra = |i: usize| damping * at.information[(i, i)].abs().max(1e-8);
            Cholesky::new(Mat::from_fn(size, size, |i, j| at.information[(i, j)] + if i == j { extra(i) } else { 0.0 }))
        };
        let factor = [0.0, 0.01, 0.1, 1.1, 3.0, 10.0, 100.0, 1e4].into_iter().find_map(damped)?;
        let step = factor.solve(at.score.clone());
        let longest = step[self.basis.rank()..].iter().fold(LONGEST_STEP, |most, log| log.abs().max(most));
        Some(step.into_iter().map(|along| along * LONGEST_STEP / longest).collect())
    }

    fn maximize(&self, mut point: Vec<f64>) -> Result<(Vec<f64>, TaylorExpansion)> {
        let mut current = self.expand(&point)?;
        'iterations: for _ in 0..MOST_ITERATIONS {
            let Some(step) = self.step(&current) else { break };
            let decrement = dot(&step, &current.score);
            if decrement < CONVERGED {
                return Ok((point, current));
            }
            for halvings in 0..if decrement < STALLED { 1 } else { MOST_HALVINGS } {
                let mut next = point.clone();
                add_scaled(&mut next, 0.5_f64.powi(halvings as i32), &step);
                let reached = self.expand(&next)?;
                if reached.deviance < current.deviance {
                    (point, current) = (next, reached);
                    continue 'iterations;
                }
            }
            if decrement < STALLED {
                return Ok((point, current));
            }
            break;
        }
        let family = self.problem.family.at(&point[self.basis.rank()..]);
        let parameters = family.stats().map(|stat| format!("{} = {}", stat.name, rounded_text(stat.value.number(), 3)));
        let error = error!("the {} fit did not converge: it stopped at {}", family.name(), listing(parameters, 4));
        Err(error.hint(
            "the likelihood has no maximum if most rows can be fitted exactly; try fewer terms, or another family",
        ))
    }
}

impl Problem<'_> {
    /// A least-squares fit through the same link, with the logs of the family's parameters that it suggests.
    pub fn rough_fit(&self) -> Result<(Solution, Vec<f64>)> {
        let family = if self.family.kind.exponential.is_some() { self.family } else { self.family.least_squares() };
        let rough = Problem { family, ..*self }.irls(None)?;
        let predictor = self.predictor(&rough.coefficients)?;
        let residuals: Vec<f64> = self.y.iter().zip(predictor).map(|(y, eta)| y - family.link.mean(eta).mu).collect();
        let start = self.family.start(&residuals, rough.deviance / self.y.len() as f64);
        Ok((rough, start))
    }

    /// The maximum by Newton's method. Its deviance is minus twice the log likelihood, since the family's parameters
    /// move from fit to fit.
    pub(super) fn newton(&self) -> Result<Solution> {
        let (rough, logs) = self.rough_fit()?;
        let basis = &rough.r_factor;
        let rank = rough.r_factor.rank();
        let newton = Newton { problem: *self, basis };
        let (mut point, mut maximum) = newton.maximize([basis.rotate(&rough.coefficients), logs].concat())?;
        for (place, index) in self.family.free().enumerate() {
            if self.family.kind.parameters[index].at_infinity.is_some() {
                let mut limit = point.clone();
                limit[rank + place] = f64::INFINITY;
                let at_limit = newton.expand(&limit)?;
                if at_limit.deviance <= maximum.deviance + NO_GAIN {
                    (point, maximum) = (limit, at_limit);
                }
            }
        }
        let flat = || {
            error!("the {} fit did not converge: its likelihood is flat", self.family.name()).hint("try fewer terms")
        };
        let inverse = Cholesky::new(maximum.information).ok_or_else(flat)?.inverse();
        let solution = Problem { family: self.family.at(&point[rank..]), ..*self }.at(basis.solve(&point[..rank]))?;
        // From the basis of the search to that of the expected information, in which contrasts are whitened.
        let mut change = Mat::<f64>::zeros(solution.r_factor.rank(), rank);
        for j in 0..rank {
            let unit: Vec<f64> = (0..rank).map(|other| f64::from(other == j)).collect();
            change.col_as_slice_mut(j).copy_from_slice(&solution.r_factor.rotate(&basis.solve(&unit)));
        }
        let covariance = &change * inverse.submatrix(0, 0, rank, rank) * change.transpose();
        Ok(Solution { deviance: maximum.deviance, covariance: Some(covariance), ..solution })
    }
}
