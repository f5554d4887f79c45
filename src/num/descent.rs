//! The least point of a smooth surface within bounds, by quasi-Newton steps in a box that is trusted (Nocedal and Wright
//! 2006, Numerical Optimization, chapters 4 and 6). argmin has no bounds, and its simplex takes ten times the trials.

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
/// Heights are deviances. Where rounding stops the descent with no more than this promised, the rest does not matter.
const STALLED: f64 = 1e-3;
const SLOPE_STEP: f64 = 1e-4;
pub const CURVATURE_STEP: f64 = 2e-3;

pub const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

pub trait Objective {
    /// Infinite where the surface is undefined.
    fn value(&mut self, point: &[f64]) -> Result<f64>;

    /// At the point whose height was last asked for.
    fn gradient(&mut self, point: &[f64], value: f64) -> Result<Gradient>;
}

pub struct Gradient {
    pub gradient: Vec<f64>,
    /// A positive approximation to the second derivatives.
    pub curvature: Mat<f64>,
    /// It is then used only to start, and improved from step to step.
    pub is_rough: bool,
}

/// The point, and the height there. The descent ends when a step promises less than `tolerance`.
pub fn descend(
    objective: &mut impl Objective,
    start: &[f64],
    bounds: &[(f64, f64)],
    tolerance: f64,
) -> Result<(Vec<f64>, f64)> {
    let mut point: Vec<f64> = start.iter().zip(bounds).map(|(x, (low, high))| x.clamp(*low, *high)).collect();
    let (mut value, mut radius) = (objective.value(&point)?, FIRST_RADIUS);
    let mut before: Option<(Vec<f64>, Gradient)> = None;
    for _ in 0..if value.is_finite() { MOST_ITERATIONS } else { 0 } {
        let mut slope = objective.gradient(&point, value)?;
        if let Some((step, old)) = before.take() {
            if slope.is_rough {
                slope.curvature = old.curvature;
            }
            let change: Vec<f64> = slope.gradient.iter().zip(old.gradient).map(|(new, old)| new - old).collect();
            bfgs_update(&mut slope.curvature, &step, &change);
        }
        let plan = |radius: f64| {
            let room =
                point.iter().zip(bounds).map(|(x, (low, high))| ((low - x).max(-radius), (high - x).min(radius)));
            best_step(&slope, &room.collect::<Vec<_>>())
        };
        let (at_most, rounding) = (plan(FIRST_RADIUS).1, 1e-14 * value.abs());
        if at_most < tolerance + rounding {
            return Ok((point, value));
        }
        let step = loop {
            let (step, promise) = plan(radius);
            if promise.is_nan() || promise < tolerance.min(STALLED) / 100.0 + rounding {
                break None;
            }
            let next: Vec<f64> = point.iter().zip(&step).map(|(x, step)| x + step).collect();
            let (reached, length) = (objective.value(&next)?, step.iter().fold(0.0, |most, x| x.abs().max(most)));
            let share = (value - reached) / promise;
            if share > 1e-4 {
                radius = if share < 0.1 { length / 2.0 } else { radius.max(2.0 * length).min(LARGEST_RADIUS) };
                (point, value) = (next, reached);
                break Some(step);
            }
            radius = length / 4.0;
        };
        match step {
            Some(step) => before = Some((step, slope)),
            // At a kink, or against the edge of where the surface is defined, no step helps whatever the slope says.
            None if at_most < STALLED || radius < 1e-3 => return Ok((point, value)),
            None => break,
        }
    }
    Err(error!("the fit did not converge: it stopped at a deviance of {}", rounded_text(value, 7)))
}

/// The best of several descents, or the first one's error if all failed. A later one must be clearly better to win.
pub fn lowest<T>(descents: impl IntoIterator<Item = Result<T>>, value: impl Fn(&T) -> f64) -> Result<T> {
    const CLEARLY: f64 = 1e-6;
    let value = |descent: &Result<T>| descent.as_ref().map_or(f64::INFINITY, &value);
    let best =
        descents.into_iter().reduce(|best, next| if value(&next) < value(&best) - CLEARLY { next } else { best });
    best.unwrap_or_else(|| Err(error!("there is nowhere to start the search from")))
}

fn times(matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    (0..vector.len()).map(|j| dot(matrix.col_as_slice(j), vector)).collect()
}

/// The BFGS update, which makes the curvature agree with how the gradient changed over a step.
fn bfgs_update(curvature: &mut Mat<f64>, step: &[f64], change: &[f64]) {
    let expected = times(curvature, step);
    let (believed, found) = (dot(step, &expected), dot(step, change));
    if believed > 0.0 && found.is_finite() {
        // Powell's damping keeps the matrix positive where the surface is not.
        let share = if found < 0.2 * believed { 0.8 * believed / (believed - found) } else { 1.0 };
        let change: Vec<f64> = change.iter().zip(&expected).map(|(a, b)| share * a + (1.0 - share) * b).collect();
        for j in 0..step.len() {
            add_scaled(curvature.col_as_slice_mut(j), change[j] / dot(step, &change), &change);
            add_scaled(curvature.col_as_slice_mut(j), -expected[j] / believed, &expected);
        }
    }
}

/// Walks toward Newton's point, holding each coordinate that meets a wall. Gives the step and what it promises to gain.
fn best_step(Gradient { gradient, curvature, .. }: &Gradient, room: &[(f64, f64)]) -> (Vec<f64>, f64) {
    let wall = |i: usize, direction: f64| if direction < 0.0 { room[i].0 } else { room[i].1 };
    let mut free: Vec<usize> = (0..room.len()).filter(|&i| wall(i, -gradient[i]).abs() > 1e-12).collect();
    let mut step = vec![0.0; room.len()];
    while !free.is_empty() {
        // The ridge lets a coordinate that changes nothing stay where it is.
        let entry = |i: usize, j: usize| {
            if i == j { curvature[(free[i], free[i])] * (1.0 + 1e-9) + 1e-14 } else { curvature[(free[i], free[j])] }
        };
        let downhill = free.iter().map(|&i| -gradient[i] - dot(curvature.col_as_slice(i), &step));
        let newton = match Cholesky::new(Mat::from_fn(free.len(), free.len(), entry)) {
            Some(factor) => factor.solve(downhill.collect()),
            None => downhill.enumerate().map(|(i, slope)| slope / entry(i, i).abs() / free.len() as f64).collect(),
        };
        let reach = |k: usize| ((wall(free[k], newton[k]) - step[free[k]]) / newton[k]).abs();
        let blocked = (0..free.len()).filter(|&k| reach(k) < 1.0).min_by(|&a, &b| reach(a).total_cmp(&reach(b)));
        let share = blocked.map_or(1.0, reach);
        free.iter().zip(&newton).for_each(|(&i, along)| step[i] += share * along);
        let Some(blocked) = blocked else { break };
        free.remove(blocked);
    }
    let promise = -dot(gradient, &step) - 0.5 * dot(&step, &times(curvature, &step));
    (step, promise)
}

/// `point`, moved by so much along some axes.
pub fn moved(point: &[f64], moves: &[(usize, f64)]) -> Vec<f64> {
    let mut point = point.to_vec();
    moves.iter().for_each(|&(axis, by)| point[axis] += by);
    point
}

type Function<'a> = &'a (dyn Fn(&[f64]) -> Result<f64> + Sync);

/// The heights a step ahead and a step back, along each set of axes.
fn either_side(f: Function, point: &[f64], axes: &[Vec<usize>], step: f64) -> Result<Vec<f64>> {
    let value = |index: usize| {
        let by = if index.is_multiple_of(2) { step } else { -step };
        f(&moved(point, &axes[index / 2].iter().map(|&axis| (axis, by)).collect::<Vec<_>>()))
    };
    (0..2 * axes.len()).into_par_iter().map(value).collect()
}

/// Along the first `count` axes, by central differences, with a diagonal curvature.
pub fn numeric_gradient(f: Function, point: &[f64], value: f64, count: usize) -> Result<Gradient> {
    let sides = either_side(f, point, &(0..count).map(|axis| vec![axis]).collect::<Vec<_>>(), SLOPE_STEP)?;
    let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
    let bend = |i: usize| finite((sides[2 * i] + sides[2 * i + 1] - 2.0 * value) / SLOPE_STEP.powi(2)).abs().max(0.1);
    Ok(Gradient {
        gradient: sides.chunks(2).map(|side| finite((side[0] - side[1]) / (2.0 * SLOPE_STEP))).collect(),
        curvature: Mat::from_fn(count, count, |i, j| if i == j { bend(i) } else { 0.0 }),
        is_rough: true,
    })
}

/// Directions among the first `count` axes whose outer products sum to the inverse of the second derivatives. Flat
/// directions, which the data do not determine, are left out.
pub fn principal_steps(f: Function, point: &[f64], value: f64, count: usize) -> Result<Vec<Vec<f64>>> {
    const FLAT: f64 = 1e-4;
    let axes = |i: usize, j: usize| if i == j { vec![i] } else { vec![i, j] };
    let pairs: Vec<Vec<usize>> = (0..count).flat_map(|i| (0..=i).map(move |j| axes(i, j))).collect();
    let sides = either_side(f, point, &pairs, CURVATURE_STEP)?;
    let bend = |i: usize, j: usize| {
        let place = i.max(j) * (i.max(j) + 1) + 2 * i.min(j);
        (sides[place] + sides[place + 1] - 2.0 * value) / CURVATURE_STEP.powi(2)
    };
    let entry = |i: usize, j: usize| if i == j { bend(i, i) } else { (bend(i, j) - bend(i, i) - bend(j, j)) / 2.0 };
    let Ok(eigen) = Mat::from_fn(count, count, entry).self_adjoint_eigen(Side::Lower) else { return Ok(Vec::new()) };
    let step = |k: usize| eigen.U().col(k).iter().map(|entry| entry / eigen.S()[k].sqrt()).collect();
    Ok((0..count).filter(|&k| eigen.S()[k] > FLAT).map(step).collect())
}

/// A surface known only by its heights.
pub struct NumericObjective<'a>(pub Function<'a>);

impl Objective for NumericObjective<'_> {
    fn value(&mut self, point: &[f64]) -> Result<f64> {
        self.0(point)
    }

    fn gradient(&mut self, point: &[f64], value: f64) -> Result<Gradient> {
        numeric_gradient(self.0, point, value, point.len())
    }
}
