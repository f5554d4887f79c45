//! A smooth, costly function at very many points, by Lagrange interpolation between its values on a lattice, or at
//! Chebyshev points.

use std::f64::consts::PI;

use super::summary::range;

/// The nodes along each axis that one value is interpolated from. The error falls as this power of the step.
const ORDER: usize = 6;

/// Equally spaced nodes that cover some values, or one node if the values are all the same.
struct Axis {
    first: f64,
    step: f64,
    count: usize,
}

impl Axis {
    fn covering(values: &[f64], step: f64) -> Axis {
        let (low, high) = range(values);
        match low < high {
            true => {
                Axis { first: low - step * (ORDER / 2 - 1) as f64, step, count: ((high - low) / step) as usize + ORDER }
            }
            false => Axis { first: low, step, count: 1 },
        }
    }

    /// The first of the nodes around `value`, and the weight of each.
    fn weights(&self, value: f64) -> (usize, [f64; ORDER]) {
        if self.count == 1 {
            return (0, std::array::from_fn(|node| f64::from(node == 0)));
        }
        let place = (value - self.first) / self.step;
        let start = (place as usize).saturating_sub(ORDER / 2 - 1).min(self.count - ORDER);
        let weight = |node: usize| {
            let others = (0..ORDER).filter(|&other| other != node);
            let above: f64 = others.clone().map(|other| place - (start + other) as f64).product();
            above / others.map(|other| node as f64 - other as f64).product::<f64>()
        };
        (start, std::array::from_fn(weight))
    }
}

/// `f` at each point: exactly, unless a lattice of these `steps` has fewer nodes than there are points.
pub fn tabulated(points: &[[f64; 2]], steps: [f64; 2], mut f: impl FnMut([f64; 2]) -> f64) -> Vec<f64> {
    let is_finite = |point: &[f64; 2]| point.iter().all(|value| value.is_finite());
    let along =
        |axis: usize| points.iter().filter(|point| is_finite(point)).map(|point| point[axis]).collect::<Vec<_>>();
    let [x, y] = [0, 1].map(|axis| Axis::covering(&along(axis), steps[axis]));
    if x.count.saturating_mul(y.count) >= points.iter().filter(|point| is_finite(point)).count() {
        return points.iter().copied().map(f).collect();
    }
    let node =
        |index: usize| [x.first + x.step * (index % x.count) as f64, y.first + y.step * (index / x.count) as f64];
    let table: Vec<f64> = (0..x.count * y.count).map(node).map(&mut f).collect();
    let interpolate = |point: &[f64; 2]| {
        let (left, across) = x.weights(point[0]);
        let (top, down) = y.weights(point[1]);
        let in_row = |row: &[f64]| row[left..].iter().zip(across).map(|(value, weight)| value * weight).sum::<f64>();
        table[top * x.count..].chunks(x.count).zip(down).map(|(row, weight)| in_row(row) * weight).sum::<f64>()
    };
    points.iter().map(|point| if is_finite(point) { interpolate(point) } else { f(*point) }).collect()
}

/// Chebyshev points that span some values, enough to give ten digits of a function with no singularity within `reach`
/// of the real line (Trefethen 2013, Approximation Theory and Approximation Practice, chapter 8). `None` unless they are
/// fewer than the values.
pub fn chebyshev_points(values: &[f64], reach: f64) -> Option<Vec<f64>> {
    const TOLERANCE: f64 = 1e-10;
    let (low, high) = range(values);
    let radius = (high - low) / 2.0;
    let degree = (-TOLERANCE.ln() / (reach / radius).asinh()).ceil() + 1.0;
    let point = |index: usize| low.midpoint(high) + radius * (PI * index as f64 / degree).cos();
    (radius > TOLERANCE.sqrt() && degree + 1.0 < values.len() as f64)
        .then(|| (0..=degree as usize).map(point).collect())
}

/// The weight of each point in the polynomial through all of them, at `value`.
pub fn lagrange_weights(points: &[f64], value: f64) -> impl Iterator<Item = f64> {
    points.iter().map(move |&own| {
        points.iter().filter(|&&other| other != own).map(|other| (value - other) / (own - other)).product()
    })
}
