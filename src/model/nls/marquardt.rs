//! Levenberg-Marquardt within bounds (Moré 1978, Lecture Notes in Mathematics 630; the damping rule of Nielsen 1999),
//! optionally with the linear parameters solved exactly at each step (Golub and Pereyra 1973, SIAM J. Numer. Anal. 10).

use std::sync::Arc;

use faer::Mat;

use super::jacobian::{Compiled, Jacobian};
use crate::data::Numbers;
use crate::num::vector::{dot, norm};
use crate::num::{RFactor, least_squares};
use crate::progress::Progress;

/// The squared length, in standard errors, of a step too small to take. `STALLED` is the length that is accepted when
/// rounding keeps steps from shrinking further.
const CONVERGED: f64 = 1e-18;
const STALLED: f64 = 1e-8;
/// A step of this share of each parameter changes no digit that matters.
const NEGLIGIBLE: f64 = 1e-10;
/// Residuals this small beside the response, squared, are rounding error.
pub const ROUNDING: f64 = 1e-27;

#[derive(Clone)]
pub struct Problem {
    pub curve: Arc<Compiled>,
    pub y: Numbers,
    pub weights: Option<Numbers>,
    pub bounds: Vec<(f64, f64)>,
}

/// Values of the parameters, with the linear model of the residuals there.
#[derive(Clone)]
pub struct Point {
    pub values: Vec<f64>,
    pub r_factor: RFactor,
    pub rss: f64,
}

#[derive(Clone)]
pub struct Descent {
    pub end: Point,
    pub has_converged: bool,
    /// The residual sum of squares and the parameters after each iteration, from the start.
    pub trace: Vec<(f64, Vec<f64>)>,
}

impl Problem {
    pub fn total_squares(&self) -> f64 {
        match &self.weights {
            None => dot(&self.y, &self.y),
            Some(weights) => self.y.iter().zip(weights.iter()).map(|(y, weight)| y * y * weight).sum(),
        }
    }

    /// The linearization at these values. `None` where the curve is not finite in every row, or once the work is
    /// cancelled.
    pub fn at(&self, values: Vec<f64>, progress: &Progress) -> Option<Point> {
        let solved = least_squares(&Jacobian::new(&self.curve, &values, self.y.len()), progress, |block| {
            let rows = block.rows.clone();
            let roots = block.root_weights(self.weights.as_deref());
            let residuals = block.response_mut();
            residuals.iter_mut().zip(&self.y[rows]).for_each(|(fitted, y)| *fitted = y - *fitted);
            let rss = roots.as_ref().map_or_else(
                || dot(residuals, residuals),
                |roots| residuals.iter().zip(roots).map(|(e, root)| (e * root).powi(2)).sum(),
            );
            if !rss.is_finite() {
                residuals.fill(0.0);
            }
            (roots, rss)
        });
        solved.ok().filter(|(_, rss)| rss.is_finite()).map(|(r_factor, rss)| Point { values, r_factor, rss })
    }

    /// The parameters without bounds that the curve is linear in, all together.
    pub fn linear_parameters(&self) -> Vec<usize> {
        let mut linear = Vec::new();
        for parameter in (0..self.bounds.len()).filter(|&j| self.bounds[j] == (f64::NEG_INFINITY, f64::INFINITY)) {
            linear.push(parameter);
            if !self.curve.is_linear_in(&linear) {
                linear.pop();
            }
        }
        linear
    }

    /// Variable projection: the values with the `linear` parameters at their best, and the residual sum of squares
    /// there.
    pub fn project(&self, mut values: Vec<f64>, linear: &[usize], progress: &Progress) -> Option<(Vec<f64>, f64)> {
        linear.iter().for_each(|&j| values[j] = 0.0);
        let part = self.at(values.clone(), progress)?.r_factor.select(linear);
        linear.iter().zip(part.solution()).for_each(|(&j, value)| values[j] = value);
        Some((values, part.rss))
    }

    fn visit(&self, values: Vec<f64>, linear: &[usize], progress: &Progress) -> Option<Point> {
        self.at(if linear.is_empty() { values } else { self.project(values, linear, progress)?.0 }, progress)
    }

    /// The parameters outside the active set, which are all but those whose score points out through a bound.
    pub fn free_parameters(&self, point: &Point) -> Vec<usize> {
        let is_free = |&j: &usize| {
            let score = dot(point.r_factor.column(j), point.r_factor.effects());
            let (low, high) = self.bounds[j];
            !(point.values[j] <= low && score <= 0.0 || point.values[j] >= high && score >= 0.0)
        };
        (0..self.bounds.len()).filter(is_free).collect()
    }

    /// What a full Gauss-Newton step would take off the sum of squares, and whether that step is negligible.
    fn decrement(&self, point: &Point) -> (f64, bool) {
        let free = self.free_parameters(point);
        let part = point.r_factor.select(&free);
        let is_negligible =
            free.iter().zip(part.solution()).all(|(&j, step)| step.abs() <= NEGLIGIBLE * point.values[j].abs());
        (dot(part.effects(), part.effects()), is_negligible)
    }

    /// Levenberg-Marquardt from `start`. `None` if the curve is undefined there.
    pub fn descend(
        &self,
        start: Vec<f64>,
        linear: &[usize],
        most_iterations: usize,
        progress: &Progress,
    ) -> Option<Descent> {
        Some(self.descend_from(self.visit(start, linear, progress)?, 1e-3, linear, most_iterations, progress))
    }

    /// Continues from the end of a descent on some of the rows, which is so near that it needs next to no damping.
    pub fn finish(&self, near: Vec<f64>, most_iterations: usize, progress: &Progress) -> Option<Descent> {
        Some(self.descend_from(self.at(near, progress)?, 1e-9, &[], most_iterations, progress))
    }

    fn descend_from(
        &self,
        mut point: Point,
        mut damping: f64,
        linear: &[usize],
        most_iterations: usize,
        progress: &Progress,
    ) -> Descent {
        let mut trace = vec![(point.rss, point.values.clone())];
        let mut scales = vec![0.0_f64; self.bounds.len()];
        let floor = ROUNDING * self.total_squares();
        let variance = |point: &Point| point.rss / self.y.len() as f64;
        let has_converged = loop {
            let (decrement, is_negligible) = self.decrement(&point);
            if is_negligible || decrement <= CONVERGED * variance(&point) {
                break true;
            }
            // Moré's scaling by the largest recent norm of each column of the Jacobian, which no change of units
            // affects.
            for j in (0..scales.len()).filter(|j| !linear.contains(j)) {
                scales[j] = (0.5 * scales[j]).max(norm(point.r_factor.column(j)));
            }
            let next = (trace.len() <= most_iterations)
                .then(|| self.improve(&point, decrement, &scales, linear, &mut damping, progress));
            let Some(next) = next.flatten() else {
                // The least squares of a curve with a corner can sit on the corner, where the slope is not zero.
                let is_cornered =
                    self.curve.has_corners() && trace.len() <= most_iterations && decrement <= variance(&point);
                break (is_cornered || decrement <= floor.max(STALLED * variance(&point))) && !progress.is_cancelled();
            };
            point = next;
            trace.push((point.rss, point.values.clone()));
        };
        Descent { end: point, has_converged, trace }
    }

    /// Raises the damping until a step helps.
    fn improve(
        &self,
        from: &Point,
        decrement: f64,
        scales: &[f64],
        linear: &[usize],
        damping: &mut f64,
        progress: &Progress,
    ) -> Option<Point> {
        const MOST_TRIES: i32 = 14;
        let free = self.free_parameters(from);
        let r_factor = &from.r_factor;
        // Close to the minimum, the sum of squares cannot resolve a gain, but the gradient still can.
        let is_close = decrement <= (1e-10 * from.rss).max(1e3 * ROUNDING * self.total_squares().min(1e30 * from.rss));
        for tries in 1..=MOST_TRIES {
            let entry = |i: usize, j: usize| match i.checked_sub(r_factor.rank()) {
                None => free.get(j).map_or(r_factor.effects(), |&column| r_factor.column(column))[i],
                Some(damped) => {
                    if damped == j {
                        damping.sqrt() * scales[free[j]]
                    } else {
                        0.0
                    }
                }
            };
            let damped = RFactor::new(
                Mat::from_fn(r_factor.rank() + free.len(), free.len() + 1, entry),
                vec![false; free.len()],
            );
            let mut values = from.values.clone();
            free.iter()
                .zip(damped.solution())
                .for_each(|(&j, step)| values[j] = (values[j] + step).clamp(self.bounds[j].0, self.bounds[j].1));
            let step: Vec<f64> = values.iter().zip(&from.values).map(|(new, old)| new - old).collect();
            let moved = r_factor.rotate(&step);
            let expected = 2.0 * dot(&moved, r_factor.effects()) - dot(&moved, &moved);
            match self.visit(values, linear, progress) {
                Some(next)
                    if is_close
                        && next.rss <= from.rss + 1e3 * decrement.max(1e-15 * from.rss)
                        && self.decrement(&next).0 < 0.9 * decrement =>
                {
                    *damping /= 10.0;
                    return Some(next);
                }
                Some(next) if next.rss < from.rss * (1.0 - 1e-14) => {
                    let agreement = ((from.rss - next.rss) / expected).clamp(0.0, 1.0);
                    *damping *= (1.0 - (2.0 * agreement - 1.0).powi(3)).max(0.1);
                    return Some(next);
                }
                _ if progress.is_cancelled() => return None,
                // Damping only holds back the last, ill-conditioned part of the way.
                _ if is_close && tries == 1 => *damping = 1e-30,
                _ => *damping = (*damping * 2_f64.powi(tries)).max(1e-14),
            }
        }
        None
    }
}
