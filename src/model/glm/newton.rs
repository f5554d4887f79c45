//! Newton's method for any family: the coefficients and the family's own parameters together, with exact derivatives.

use faer::{Mat, Side};

use super::Separation;
use super::irls::{Problem, Solution};
use super::parameters::{FreeParameter, Layout, ParameterEstimates};
use crate::error;
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::num::dense::Cholesky;
use crate::num::descent::{lowest, moved};
use crate::num::vector::{add_scaled, dot};
use crate::num::{Block, Jet, Masked, RFactor, by_row, regress};

/// The fit has converged when a step would take less than this off the deviance.
const CONVERGED: f64 = 1e-12;
/// Rounding can keep a step from lowering the deviance. A step with no larger a decrement than this does not matter.
const STALLED: f64 = 1e-6;
const MOST_ITERATIONS: usize = 300;
const MOST_HALVINGS: usize = 40;
/// The largest change in a coordinate of the family's parameters, in one step. A coordinate far on its way to infinity
/// may move by a share of its size.
const LONGEST_STEP: f64 = 1.5;
const LONGEST_SHARE: f64 = 0.25;
/// A parameter is infinite if that limit raises the deviance by no more than this.
pub const NO_GAIN: f64 = 1e-6;
/// A direction of the parameters with less information is one that the data do not determine.
const FLAT: f64 = 1e-5;
/// The relative rounding error of the information, with a wide margin.
const ROUNDING: f64 = 1e-12;
/// The rows are summed in this many parts, so that the sums do not depend on the number of threads.
const PARTS: usize = 16;
/// On more rows than this the likelihood seldom has a second maximum, and a second search would be felt.
const MOST_ROWS_TO_RESTART: usize = 2_000;

/// The fit of an exponential family through the same link, from which a search starts.
pub struct RoughFit {
    /// Under separation, the fit to the other rows.
    pub solution: Solution,
    pub separation: Option<Separation>,
    /// Starting values of the coordinates of the family's parameters, the likeliest first.
    pub starts: Vec<Vec<f64>>,
}

/// Minus twice the log likelihood at a point, with the score and the observed information there.
struct TaylorExpansion {
    deviance: f64,
    score: Vec<f64>,
    information: Mat<f64>,
}

/// Newton's search. A point holds the coefficients in the basis where the rough fit's columns are orthonormal, and then
/// the coordinates of the family's parameters.
struct Newton<'a> {
    problem: Problem<'a>,
    layout: Layout<'a>,
    basis: &'a RFactor,
    separation: Option<&'a Separation>,
}

impl Newton<'_> {
    fn is_separated(&self, row: usize) -> bool {
        self.separation.is_some_and(|separation| separation.separated[row])
    }

    fn expand(&self, point: &[f64]) -> Result<TaylorExpansion> {
        let problem = &self.problem;
        let rank = self.basis.rank();
        let parameters = self.layout.at(&point[rank..]);
        let family = parameters.family;
        let coefficients = self.basis.solve(&point[..rank]);
        let free = || {
            self.layout.free.iter().filter(|own| point[rank..][own.coordinates.clone()].iter().all(|x| x.is_finite()))
        };
        let held = parameters.log_jets(None, None);
        let moving: Vec<_> = free().map(|k| (k, parameters.log_jets(None, Some(k.place)))).collect();
        let pairs = free()
            .flat_map(|j| free().filter(move |k| k.coordinates.start <= j.coordinates.start).map(move |k| (j, k)));
        let pairs: Vec<_> = pairs.map(|(j, k)| (j, k, parameters.log_jets(Some(j.place), Some(k.place)))).collect();
        let axes = |own: &FreeParameter| rank + own.coordinates.start..rank + own.coordinates.end;

        let add = |sum: &mut TaylorExpansion, block: &mut Block| {
            let predictor = problem.block_predictor(block, &coefficients);
            let columns = block.mapped_by(&self.basis.whitener);
            let mut weighted = columns.clone();
            for (index, row) in block.rows.clone().enumerate() {
                let observation = problem.observation(row);
                let log_kernel = |eta: Jet, logs: &[Jet]| {
                    if self.is_separated(row) { Jet::default() } else { family.log_kernel(observation, eta, logs) }
                };
                let saturated = |logs: &[Jet]| family.kind.distribution.saturated(observation, logs);
                let x = columns.col_as_slice(index);
                let moving_eta = Jet::variable(predictor[index], 1.0, 0.0);
                let kernel = log_kernel(moving_eta, &held.in_row(row));
                sum.deviance -= 2.0 * (kernel.value + saturated(&held.in_row(row)).value);
                add_scaled(&mut sum.score[..rank], kernel.a, x);
                weighted.col_as_slice_mut(index).iter_mut().for_each(|entry| *entry *= -kernel.aa);
                for (k, logs) in &moving {
                    let mixed = log_kernel(moving_eta, &logs.in_row(row)).ab;
                    for (axis, entry) in axes(k).zip(k.row(row)).filter(|(_, entry)| **entry != 0.0) {
                        add_scaled(&mut sum.information.col_as_slice_mut(axis)[..rank], -mixed * entry, x);
                    }
                }
                for (j, k, logs) in &pairs {
                    let logs = logs.in_row(row);
                    let log = log_kernel(predictor[index].into(), &logs) + saturated(&logs);
                    for (axis, entry) in axes(j).zip(j.row(row)).filter(|(_, entry)| **entry != 0.0) {
                        add_scaled(&mut sum.information.col_as_slice_mut(axis)[axes(k)], -log.ab * entry, k.row(row));
                        sum.score[axis] += if j.place == k.place { log.a * entry } else { 0.0 };
                    }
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
        let penalty = self.basis.penalty_rows(problem.ridge);
        for row in penalty.row_iter().map(|row| Vec::from_iter(row.iter().copied())) {
            let size = dot(&row, &point[..rank]);
            total.deviance += size * size;
            add_scaled(&mut total.score[..rank], -size, &row);
            (0..rank).for_each(|j| add_scaled(&mut total.information.col_as_slice_mut(j)[..rank], row[j], &row));
        }
        // Only the upper triangle was summed.
        let information = Mat::from_fn(size, size, |i, j| total.information[(i.min(j), i.max(j))]);
        Ok(TaylorExpansion { information, ..total })
    }

    /// Newton's step. Where the likelihood is not concave, each eigenvalue of the information gives way to its size
    /// (Nocedal and Wright 2006, Numerical Optimization, 3.4).
    fn step(&self, point: &[f64], at: &TaylorExpansion) -> Option<Vec<f64>> {
        /// A smaller eigenvalue of a matrix with a unit diagonal is rounding error.
        const LEAST_EIGENVALUE: f64 = 1e-13;
        let size = at.score.len();
        let modified = || {
            let scales: Vec<f64> = (0..size).map(|i| at.information[(i, i)].abs().max(1e-12).sqrt()).collect();
            let scaled = Mat::from_fn(size, size, |i, j| at.information[(i, j)] / (scales[i] * scales[j]));
            let eigen = scaled.is_all_finite().then(|| scaled.self_adjoint_eigen(Side::Lower).ok())??;
            let mut step = vec![0.0; size];
            for k in 0..size {
                let axis: Vec<f64> = (0..size).map(|i| eigen.U()[(i, k)] / scales[i]).collect();
                add_scaled(&mut step, dot(&axis, &at.score) / eigen.S()[k].abs().max(LEAST_EIGENVALUE), &axis);
            }
            Some(step)
        };
        let step = Cholesky::new(at.information.clone()).map(|root| root.solve(at.score.clone())).or_else(modified)?;
        let largest = |values: &[f64]| values[self.basis.rank()..].iter().fold(0.0, |most, x| x.abs().max(most));
        let share = (LONGEST_STEP.max(LONGEST_SHARE * largest(point)) / largest(&step)).min(1.0);
        Some(step.into_iter().map(|along| along * share).collect())
    }

    fn maximize(&self, mut point: Vec<f64>) -> Result<(Vec<f64>, TaylorExpansion)> {
        let mut current = self.expand(&point)?;
        let mut decrement = f64::INFINITY;
        'iterations: for _ in 0..MOST_ITERATIONS {
            let Some(step) = self.step(&point, &current) else { break };
            decrement = dot(&step, &current.score);
            if decrement < CONVERGED {
                break;
            }
            for halvings in 0..if decrement < STALLED { 1 } else { MOST_HALVINGS } {
                let mut next = point.clone();
                add_scaled(&mut next, 0.5_f64.powi(halvings as i32), &step);
                let reached = self.expand(&next)?;
                if reached.deviance < current.deviance && dot(&reached.score, &reached.score).is_finite() {
                    (point, current) = (next, reached);
                    continue 'iterations;
                }
            }
            break;
        }
        if decrement < STALLED && current.deviance.is_finite() {
            return Ok((point, current));
        }
        let family = self.layout.at(&point[self.basis.rank()..]).family;
        let parameters = family.stats().map(|stat| format!("{} = {}", stat.name, rounded_text(stat.value.number(), 3)));
        let deviance = format!("deviance = {}", rounded_text(current.deviance, 6));
        let place = Some(listing(parameters, 4)).filter(|place| !place.is_empty()).unwrap_or(deviance);
        Err(error!("the {} fit did not converge: it stopped at {place}", family.name()).hint(
            "the likelihood has no maximum if most rows can be fitted exactly; try fewer terms, or another family",
        ))
    }
}

impl Problem<'_> {
    /// `columns` are the columns that are not aliased.
    pub fn rough_fit(&self, columns: &[usize]) -> Result<RoughFit> {
        if let Some(latent) = self.family.latent() {
            return self.rough_fit_of_intervals(latent, columns);
        }
        let rough = Problem { family: self.family.nearest_exponential(), ..*self };
        let mut solution = rough.irls(None)?;
        let predictor = self.predictor(&solution.coefficients)?;
        let residuals: Vec<f64> =
            self.y.iter().zip(&predictor).map(|(y, &eta)| y - self.family.link.mean(eta).mu).collect();
        let mut starts = self.family.starts(self.y, &residuals, solution.deviance / self.y.len() as f64);
        if self.y.len() > MOST_ROWS_TO_RESTART {
            starts.truncate(1);
        }
        let separation = Separation::find(&rough, columns, &predictor)?;
        if let Some(separation) = &separation {
            solution = separation.remainder(&rough, columns)?;
        }
        let layout = self.layout();
        Ok(RoughFit { solution, separation, starts: starts.iter().map(|logs| layout.constant(logs)).collect() })
    }

    /// A rough fit moved to the maximum, if the search reaches one.
    pub(super) fn polished(&self, mut rough: RoughFit) -> Result<RoughFit> {
        let basis = &rough.solution.r_factor;
        let newton = Newton { problem: *self, layout: self.layout(), basis, separation: rough.separation.as_ref() };
        let start = [&basis.rotate(&rough.solution.coefficients)[..], &rough.starts[0]].concat();
        if let Ok((point, _)) = newton.maximize(start) {
            let (effects, coordinates) = point.split_at(basis.rank());
            (rough.solution.coefficients, rough.starts) = (basis.solve(effects), vec![coordinates.to_vec()]);
        }
        self.progress.check().map(|()| rough)
    }

    /// The maximum by Newton's method. Its deviance is minus twice the log likelihood, since the family's parameters
    /// move from fit to fit.
    pub(super) fn newton(&self, rough: &RoughFit) -> Result<Solution> {
        let basis = &rough.solution.r_factor;
        let rank = basis.rank();
        let newton = Newton { problem: *self, layout: self.layout(), basis, separation: rough.separation.as_ref() };
        let first = basis.rotate(&rough.solution.coefficients);
        let reached = rough.starts.iter().map(|start| newton.maximize([&first[..], start].concat()));
        let (mut point, mut maximum) = lowest(reached, |(_, maximum)| maximum.deviance)?;
        self.progress.check()?;
        for axis in newton.layout.with_infinite_limits() {
            let limit = moved(&point, &[(rank + axis, f64::INFINITY)]);
            let at_limit = newton.expand(&limit)?;
            if at_limit.deviance <= maximum.deviance + NO_GAIN {
                (point, maximum) = (limit, at_limit);
            }
        }
        let flat = || match self.family.is_for_censoring() {
            true => error!("the scale of the {} fit cannot be estimated: it goes to 0 or infinity", self.family.name())
                .hint("the terms may meet every interval and exact value at once; try fewer terms"),
            false => error!("the {} fit did not converge: its likelihood is flat", self.family.name())
                .hint("try fewer terms"),
        };
        if let Some(separation) = &rough.separation {
            maximum.information +=
                separation.anchors(point.len(), |own, others| [basis.rotate(own), others.to_vec()].concat());
        }
        let (own, shared, _, of_parameters) = maximum.information.as_ref().split_at(rank, rank);
        let (estimates, lost) =
            ParameterEstimates::new(&point[rank..], of_parameters, shared, FLAT).ok_or_else(flat)?;
        if self.family.is_for_censoring() && self.terms.is_empty() && estimates.flat.ncols() > 0 {
            return Err(flat());
        }
        // Between rows that are censored far away on both sides, a finite estimate has no information but rounding error.
        let floor = if self.family.latent().is_some() { ROUNDING * own.norm_max() } else { 0.0 };
        let floored = || Cholesky::new(own - &lost + Mat::<f64>::identity(rank, rank) * floor);
        let inverse = Cholesky::new(own - &lost).or_else(floored).ok_or_else(flat)?.inverse();

        let coefficients = basis.solve(&point[..rank]);
        let parameters = newton.layout.at(&point[rank..]);
        let predictor = self.predictor(&coefficients)?;
        let weight = |row: usize| {
            if newton.is_separated(row) { 0.0 } else { self.working_in(&parameters, row, predictor[row]).1 }
        };
        let weights: Vec<f64> = by_row(predictor.len(), weight);
        let r_factor = regress(&Masked::new(self.matrix, basis.kept.clone()), None, Some(&weights), self.progress)?;
        let r_factor = r_factor.penalized(self.ridge, &[]);
        // From the basis of the search to that of the expected information, in which contrasts are whitened.
        let mut change = Mat::<f64>::zeros(r_factor.rank(), rank);
        for j in 0..rank {
            let unit: Vec<f64> = (0..rank).map(|other| f64::from(other == j)).collect();
            change.col_as_slice_mut(j).copy_from_slice(&r_factor.rotate(&basis.solve(&unit)));
        }
        let covariance = Some(&change * inverse * change.transpose());
        let estimates =
            Some(estimates.rebased(0, Mat::from_fn(rank, basis.width(), |i, j| basis.column(j)[i]).as_ref()));
        Ok(Solution {
            coefficients,
            r_factor,
            deviance: maximum.deviance,
            family: parameters.family,
            covariance,
            estimates,
        })
    }
}
