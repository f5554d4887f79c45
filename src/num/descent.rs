//! Minimization within bounds, by quasi-Newton steps in a box-shaped trust region (Nocedal and Wright 2006, Numerical
//! Optimization, chapters 4 and 6).

use faer::{Mat, Side};
use rayon::prelude::*;

use super::dense::Cholesky;
use super::vector::{add_scaled, dot};
use crate::error;
use crate::error::Result;
use crate::lang::rounded_text;

const MOST_ITERATIONS: usize = 400;
/// Coordinates are scaled so that 1 is a large change, as it is in a logarithm.
const FIRST_RADIUS: f64 = 1.0;
const LARGEST_RADIUS: f64 = 4.0;
/// Objectives are deviances. Where rounding stalls the search, a predicted reduction below this does not matter.
const STALLED: f64 = 1e-3;
const GRADIENT_STEP: f64 = 1e-4;
const CURVATURE_STEP: f64 = 2e-3;

pub const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

pub trait Objective {
    /// Infinite where the objective is undefined.
    fn value(&mut self, point: &[f64]) -> Result<f64>;

    /// The gradient at the point of the last call of `value`.
    fn gradient(&mut self, point: &[f64], value: f64) -> Result<Gradient>;
}

#[derive(Clone)]
pub struct Gradient {
    pub gradient: Vec<f64>,
    /// A positive definite approximation to the Hessian.
    pub curvature: Mat<f64>,
    /// Whether `curvature` is only a starting value, to be carried from step to step by BFGS updates.
    pub is_rough: bool,
}

/// The minimizer and the minimum. The search ends when a step's predicted reduction is below `tolerance`.
pub fn descend(
    objective: &mut impl Objective,
    start: &[f64],
    bounds: &[(f64, f64)],
    tolerance: f64,
) -> Result<(Vec<f64>, f64)> {
    let mut point: Vec<f64> = start.iter().zip(bounds).map(|(x, (low, high))| x.clamp(*low, *high)).collect();
    let mut value = objective.value(&point)?;
    let mut radius = FIRST_RADIUS;
    let mut previous: Option<(Vec<f64>, Gradient)> = None;
    for _ in 0..if value.is_finite() { MOST_ITERATIONS } else { 0 } {
        let mut derivatives = objective.gradient(&point, value)?;
        if let Some((step, old)) = previous.take() {
            if derivatives.is_rough {
                derivatives.curvature = old.curvature;
            }
            let change: Vec<f64> = derivatives.gradient.iter().zip(old.gradient).map(|(new, old)| new - old).collect();
            bfgs_update(&mut derivatives.curvature, &step, &change);
        }
        let step_within = |radius: f64| {
            let region =
                point.iter().zip(bounds).map(|(x, (low, high))| ((low - x).max(-radius), (high - x).min(radius)));
            bounded_newton_step(&derivatives, &region.collect::<Vec<_>>())
        };
        let full_reduction = step_within(FIRST_RADIUS).1;
        let rounding = 1e-14 * value.abs();
        if full_reduction < tolerance + rounding {
            return Ok((point, value));
        }
        let step = loop {
            let (step, predicted) = step_within(radius);
            if predicted.is_nan() || predicted < tolerance.min(STALLED) / 100.0 + rounding {
                break None;
            }
            let next: Vec<f64> = point.iter().zip(&step).map(|(x, step)| x + step).collect();
            let next_value = objective.value(&next)?;
            let length = step.iter().fold(0.0, |most, x| x.abs().max(most));
            let ratio = (value - next_value) / predicted;
            if ratio > 1e-4 {
                radius = if ratio < 0.1 { length / 2.0 } else { radius.max(2.0 * length).min(LARGEST_RADIUS) };
                (point, value) = (next, next_value);
                break Some(step);
            }
            radius = length / 4.0;
        };
        match step {
            Some(step) => previous = Some((step, derivatives)),
            // At a kink, or at the edge of the objective's domain, no step helps whatever the gradient says.
            None if full_reduction < STALLED || radius < 1e-3 => return Ok((point, value)),
            None => break,
        }
    }
    Err(error!("the fit did not converge: it stopped at a deviance of {}", rounded_text(value, 7)))
}

/// As [`descend`], for a deviance whose values are estimates that agree only roughly with its gradient. The search ends
/// within 0.005 standard errors of where the gradient is zero.
pub fn descend_roughly(
    objective: &mut impl Objective,
    start: &[f64],
    bounds: &[(f64, f64)],
) -> Result<(Vec<f64>, f64)> {
    const TOLERANCE: f64 = 2.5e-5;
    let mut integrated = Integrated { objective, accepted: None, tried: None };
    let (point, value) = descend(&mut integrated, start, bounds, TOLERANCE)?;
    Ok((point, integrated.accepted.map_or(value, |visit| visit.own_value)))
}

/// An objective whose small changes are found from its gradient, by the trapezoid rule.
struct Integrated<'a, O> {
    objective: &'a mut O,
    accepted: Option<Visit>,
    tried: Option<Visit>,
}

struct Visit {
    point: Vec<f64>,
    own_value: f64,
    value: f64,
    derivatives: Gradient,
}

impl<O: Objective> Objective for Integrated<'_, O> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        const SMALL_CHANGE: f64 = 2.0;
        let own_value = self.objective.value(point)?;
        let change = self.accepted.as_ref().map_or(0.0, |last| own_value - last.own_value);
        if !own_value.is_finite() || change > SMALL_CHANGE {
            return Ok(f64::INFINITY);
        }
        let derivatives = self.objective.gradient(point, own_value)?;
        let value = self.accepted.as_ref().map_or(own_value, |last| {
            let along =
                |i: usize| (point[i] - last.point[i]) * (derivatives.gradient[i] + last.derivatives.gradient[i]);
            last.value + if change < -SMALL_CHANGE { change } else { (0..point.len()).map(along).sum::<f64>() / 2.0 }
        });
        self.tried = Some(Visit { point: point.to_vec(), own_value, value, derivatives });
        Ok(value)
    }

    fn gradient(&mut self, _: &[f64], _: f64) -> Result<Gradient> {
        self.accepted = self.tried.take();
        self.accepted.as_ref().map(|visit| visit.derivatives.clone()).ok_or_else(|| error!("the deviance is undefined"))
    }
}

/// How far the objective would fall from a point, by its quadratic model there.
pub fn predicted_reduction(objective: &mut impl Objective, point: &[f64]) -> Result<f64> {
    let value = objective.value(point)?;
    let region = vec![(-FIRST_RADIUS, FIRST_RADIUS); point.len()];
    Ok(bounded_newton_step(&objective.gradient(point, value)?, &region).1)
}

/// The best of several searches, or the first one's error if all failed. A later one must be clearly better to win.
pub fn lowest<T>(descents: impl IntoIterator<Item = Result<T>>, value: impl Fn(&T) -> f64) -> Result<T> {
    const LEAST_IMPROVEMENT: f64 = 1e-6;
    let value = |descent: &Result<T>| descent.as_ref().map_or(f64::INFINITY, &value);
    let best = descents
        .into_iter()
        .reduce(|best, next| if value(&next) < value(&best) - LEAST_IMPROVEMENT { next } else { best });
    best.unwrap_or_else(|| Err(error!("there is nowhere to start the search from")))
}

fn times(matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    (0..vector.len()).map(|j| dot(matrix.col_as_slice(j), vector)).collect()
}

/// The BFGS update, which makes the Hessian `B` satisfy the secant equation `B s = y`, for a step `s` and the change
/// `y` in the gradient.
fn bfgs_update(curvature: &mut Mat<f64>, step: &[f64], change: &[f64]) {
    let bs = times(curvature, step);
    let sbs = dot(step, &bs);
    let sy = dot(step, change);
    if sbs > 0.0 && sy.is_finite() {
        // Powell's damping keeps `B` positive definite where the objective is not convex.
        let theta = if sy < 0.2 * sbs { 0.8 * sbs / (sbs - sy) } else { 1.0 };
        let change: Vec<f64> = change.iter().zip(&bs).map(|(a, b)| theta * a + (1.0 - theta) * b).collect();
        for j in 0..step.len() {
            add_scaled(curvature.col_as_slice_mut(j), change[j] / dot(step, &change), &change);
            add_scaled(curvature.col_as_slice_mut(j), -bs[j] / sbs, &bs);
        }
    }
}

/// The Newton step within a box, fixing each coordinate that meets a bound, and the reduction that the quadratic model
/// predicts for it.
fn bounded_newton_step(Gradient { gradient, curvature, .. }: &Gradient, region: &[(f64, f64)]) -> (Vec<f64>, f64) {
    let bound = |i: usize, direction: f64| if direction < 0.0 { region[i].0 } else { region[i].1 };
    let mut free: Vec<usize> = (0..region.len()).filter(|&i| bound(i, -gradient[i]).abs() > 1e-12).collect();
    let mut step = vec![0.0; region.len()];
    while !free.is_empty() {
        // The ridge lets a coordinate that changes nothing stay where it is.
        let entry = |i: usize, j: usize| {
            if i == j { curvature[(free[i], free[i])] * (1.0 + 1e-9) + 1e-14 } else { curvature[(free[i], free[j])] }
        };
        let downhill = free.iter().map(|&i| -gradient[i] - dot(curvature.col_as_slice(i), &step));
        let newton = match Cholesky::new(Mat::from_fn(free.len(), free.len(), entry)) {
            Some(factor) => factor.solve(downhill.collect()),
            None => {
                downhill.enumerate().map(|(i, component)| component / entry(i, i).abs() / free.len() as f64).collect()
            }
        };
        let fraction_to_bound = |k: usize| ((bound(free[k], newton[k]) - step[free[k]]) / newton[k]).abs();
        let blocked = (0..free.len())
            .filter(|&k| fraction_to_bound(k) < 1.0)
            .min_by(|&a, &b| fraction_to_bound(a).total_cmp(&fraction_to_bound(b)));
        let fraction = blocked.map_or(1.0, fraction_to_bound);
        free.iter().zip(&newton).for_each(|(&i, along)| step[i] += fraction * along);
        let Some(blocked) = blocked else { break };
        free.remove(blocked);
    }
    let predicted = -dot(gradient, &step) - 0.5 * dot(&step, &times(curvature, &step));
    (step, predicted)
}

/// `point`, with each `(axis, distance)` of `moves` added.
pub fn moved(point: &[f64], moves: &[(usize, f64)]) -> Vec<f64> {
    let mut point = point.to_vec();
    moves.iter().for_each(|&(axis, by)| point[axis] += by);
    point
}

type Function<'a> = &'a (dyn Fn(&[f64]) -> Result<f64> + Sync);

/// The values of `f` a step ahead and a step back, along each set of axes.
fn central_values(f: Function, point: &[f64], axes: &[Vec<usize>], step: f64) -> Result<Vec<f64>> {
    let value = |index: usize| {
        let by = if index.is_multiple_of(2) { step } else { -step };
        f(&moved(point, &axes[index / 2].iter().map(|&axis| (axis, by)).collect::<Vec<_>>()))
    };
    (0..2 * axes.len()).into_par_iter().map(value).collect()
}

/// The gradient along the first `count` axes, by central differences, with a diagonal Hessian.
pub fn numeric_gradient(f: Function, point: &[f64], value: f64, count: usize) -> Result<Gradient> {
    let sides = central_values(f, point, &(0..count).map(|axis| vec![axis]).collect::<Vec<_>>(), GRADIENT_STEP)?;
    let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
    let second_difference =
        |i: usize| finite((sides[2 * i] + sides[2 * i + 1] - 2.0 * value) / GRADIENT_STEP.powi(2)).abs().max(0.1);
    Ok(Gradient {
        gradient: sides.chunks(2).map(|side| finite((side[0] - side[1]) / (2.0 * GRADIENT_STEP))).collect(),
        curvature: Mat::from_fn(count, count, |i, j| if i == j { second_difference(i) } else { 0.0 }),
        is_rough: true,
    })
}

/// The [`principal_axes`] in the first `count` coordinates, by second differences.
pub fn principal_steps(f: Function, point: &[f64], value: f64, count: usize) -> Result<Vec<Vec<f64>>> {
    let axes = |i: usize, j: usize| if i == j { vec![i] } else { vec![i, j] };
    let pairs: Vec<Vec<usize>> = (0..count).flat_map(|i| (0..=i).map(move |j| axes(i, j))).collect();
    let sides = central_values(f, point, &pairs, CURVATURE_STEP)?;
    let second_difference = |i: usize, j: usize| {
        let place = i.max(j) * (i.max(j) + 1) + 2 * i.min(j);
        (sides[place] + sides[place + 1] - 2.0 * value) / CURVATURE_STEP.powi(2)
    };
    let entry = |i: usize, j: usize| {
        if i == j {
            second_difference(i, i)
        } else {
            (second_difference(i, j) - second_difference(i, i) - second_difference(j, j)) / 2.0
        }
    };
    Ok(principal_axes(&Mat::from_fn(count, count, entry)))
}

/// The principal axes of the inverse Hessian: vectors `u / sqrt(lambda)`, whose outer products sum to that inverse.
/// Eigenvalues near zero, whose directions the data do not determine, are left out.
pub fn principal_axes(hessian: &Mat<f64>) -> Vec<Vec<f64>> {
    const LEAST_EIGENVALUE: f64 = 1e-4;
    let eigen = (hessian.nrows() > 0).then(|| hessian.self_adjoint_eigen(Side::Lower));
    let Some(Ok(eigen)) = eigen else { return Vec::new() };
    let step = |k: usize| eigen.U().col(k).iter().map(|entry| entry / eigen.S()[k].sqrt()).collect();
    (0..hessian.nrows()).filter(|&k| eigen.S()[k] > LEAST_EIGENVALUE).map(step).collect()
}

/// An objective whose gradient is found by finite differences.
pub struct NumericObjective<'a>(pub Function<'a>);

impl Objective for NumericObjective<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.0(point)
    }

    fn gradient(&mut self, point: &[f64], value: f64) -> Result<Gradient> {
        numeric_gradient(self.0, point, value, point.len())
    }
}
