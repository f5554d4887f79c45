//! A transformed response: a strictly monotone function of one column, with its Jacobian and its inverse.

use rayon::prelude::*;

use crate::data::eval::Tape;
use crate::data::{Derivation, Numbers};
use crate::num::summary::{range, sorted};

const BLOCK: usize = 1_024;
/// Knots among the data, which start each inversion close to its answer.
const INNER_KNOTS: usize = 512;
/// Halving the gap between two doubles this often closes it.
const MOST_HALVINGS: usize = 64;

pub struct Transform {
    /// The column that was transformed, and its values on the sample.
    pub name: String,
    pub values: Numbers,
    /// `sum log |g'(y)|`, which takes a log likelihood to the scale of the column. Not finite if `g` has a zero or
    /// infinite derivative at some value, as `sqrt` has at 0.
    pub log_jacobian: f64,
    /// 1 if `g` is increasing, -1 if it is decreasing.
    pub direction: f64,
    tape: Tape,
    /// Pairs `(y, direction * g(y))` in increasing `y`, over the whole interval around the data on which `g` is
    /// monotone.
    knots: Vec<(f64, f64)>,
}

impl Transform {
    /// `None` unless the function is strictly monotone over the values.
    pub fn new(step: &Derivation) -> Option<Transform> {
        let tape = Tape::of_one_variable(&step.expr, &step.name)?;
        let values = step.values.clone();
        let (low, high) = range(&step.values);
        let slopes: Vec<f64> = values.chunks(BLOCK).flat_map(|y| tape.evaluate(&[y], 0..y.len()).1).collect();
        let direction = slopes.iter().find(|slope| slope.abs() > 0.0)?.signum();
        let agrees = |(&y, &slope): (&f64, &f64)| slope * direction > 0.0 || (slope == 0.0 && (y == low || y == high));
        if !values.iter().zip(&slopes).all(agrees) {
            return None;
        }
        let log_jacobian = slopes.iter().map(|slope| slope.abs().ln()).sum();
        let mut transform =
            Transform { name: step.name.clone(), values, log_jacobian, direction, tape, knots: Vec::new() };

        let spread = step.values.iter().step_by(step.values.len().div_ceil(INNER_KNOTS));
        let mut inner = sorted(spread.copied().chain([low, high]).collect());
        inner.dedup();
        let inner: Vec<(f64, f64)> = inner.into_iter().map(|y| (y, transform.at(y).0)).collect();
        if !inner.is_sorted_by(|a, b| a.1 <= b.1) {
            return None; // The function jumps, as 1/y does between values of both signs.
        }
        let below = transform.knots_beyond(inner[0], -1.0);
        let above = transform.knots_beyond(inner[inner.len() - 1], 1.0);
        transform.knots = below.into_iter().rev().chain(inner).chain(above).collect();
        Some(transform)
    }

    /// `direction * g(y)`, which is increasing, and its derivative.
    fn at(&self, y: f64) -> (f64, f64) {
        let (value, slope) = self.tape.evaluate(&[&[y]], 0..1);
        (value[0] * self.direction, slope[0] * self.direction)
    }

    /// `g(y)`.
    pub fn apply(&self, y: f64) -> f64 {
        self.at(y).0 * self.direction
    }

    /// Knots from the edge of the data outwards, in growing steps, and then up to where the function ends or turns.
    fn knots_beyond(&self, mut last: (f64, f64), outwards: f64) -> Vec<(f64, f64)> {
        let mut knots = Vec::new();
        let mut extend = |last: &mut (f64, f64), y: f64| {
            let (value, slope) = self.at(y);
            let continues = y.is_finite() && value.is_finite() && slope >= 0.0 && (value - last.1) * outwards >= 0.0;
            if continues {
                *last = (y, value);
                knots.push(*last);
            }
            continues
        };
        let mut step = outwards * last.0.abs().max(f64::MIN_POSITIVE.sqrt()) / 16.0;
        let mut beyond = last.0 + step;
        while extend(&mut last, beyond) {
            step *= 2.0;
            beyond += step;
        }
        for _ in 0..MOST_HALVINGS {
            let middle = bitwise_midpoint(last.0, beyond);
            if !extend(&mut last, middle) {
                beyond = middle;
            }
        }
        knots
    }

    /// The values of the column that give `targets`; NaN where there is none.
    pub fn invert(&self, targets: &[f64]) -> Vec<f64> {
        if targets.len() <= BLOCK {
            return self.invert_block(targets);
        }
        targets.par_chunks(BLOCK).flat_map_iter(|targets| self.invert_block(targets)).collect()
    }

    /// The inverse at each of `targets`, with its first two derivatives `1 / g'` and `-g'' / g'^3`.
    pub fn invert_with_derivatives(&self, targets: &[f64]) -> Vec<[f64; 3]> {
        /// The step of the central difference that gives `g''`, as a share of the value.
        const STEP: f64 = 1e-6;
        let y = self.invert(targets);
        let [below, slope, above] = [1.0 - STEP, 1.0, 1.0 + STEP]
            .map(|factor| self.tape.evaluate(&[&y.iter().map(|y| y * factor).collect::<Vec<_>>()], 0..y.len()).1);
        let bend = |i: usize| if above[i] == below[i] { 0.0 } else { (above[i] - below[i]) / (2.0 * STEP * y[i]) };
        (0..y.len()).map(|i| [y[i], slope[i].recip(), -bend(i) / slope[i].powi(3)]).collect()
    }

    /// Newton's method, kept within a bracket that is halved whenever a step would leave it.
    fn invert_block(&self, targets: &[f64]) -> Vec<f64> {
        const NEWTON_STEPS: usize = 12;
        let mut found = vec![f64::NAN; targets.len()];
        let mut open = Vec::new();
        for (index, target) in targets.iter().map(|target| target * self.direction).enumerate() {
            let above = self.knots.partition_point(|knot| knot.1 < target);
            match (above.checked_sub(1).map(|below| self.knots[below]), self.knots.get(above)) {
                (_, Some(high)) if high.1 == target => found[index] = high.0,
                (Some(low), Some(high)) => {
                    found[index] = low.0 + (high.0 - low.0) * ((target - low.1) / (high.1 - low.1));
                    open.push((index, target, low.0, high.0));
                }
                (None, Some(end)) if self.is_limit(end) && !target.is_nan() => found[index] = end.0,
                (Some(end), None) if self.is_limit(&end) => found[index] = end.0,
                _ => {}
            }
        }
        for round in 0..NEWTON_STEPS + MOST_HALVINGS {
            let y: Vec<f64> = open.iter().map(|(index, ..)| found[*index]).collect();
            let (values, slopes) = self.tape.evaluate(&[&y], 0..y.len());
            let mut trials = y.iter().zip(values).zip(slopes);
            open.retain_mut(|(index, target, low, high)| {
                let Some(((&y, value), slope)) = trials.next() else { return false };
                let excess = value * self.direction - *target;
                *(if excess > 0.0 { &mut *high } else { &mut *low }) = y;
                let newton = y - excess / (slope * self.direction);
                let settled = slope.is_finite() && (newton - y).abs() <= 1e-12 * y.abs();
                let inside = round < NEWTON_STEPS && *low < newton && newton < *high;
                found[*index] = if settled || inside { newton } else { bitwise_midpoint(*low, *high) };
                !settled && found[*index] != y
            });
        }
        found
    }

    /// Whether the function runs off to infinity at its last knot, as the logit does at 1. Every value further out
    /// then belongs to that end, to working precision.
    fn is_limit(&self, end: &(f64, f64)) -> bool {
        [end.0.next_down(), end.0.next_up()].into_iter().any(|y| y.is_finite() && self.at(y).0.is_infinite())
    }
}

/// The double that has as many others between it and `a` as between it and `b`.
fn bitwise_midpoint(a: f64, b: f64) -> f64 {
    let rank = |x: f64| (x.abs().to_bits() as i64) * if x < 0.0 { -1 } else { 1 };
    let middle = rank(a).midpoint(rank(b));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}
