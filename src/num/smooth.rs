//! A scatterplot smoother, to guide the eye.

use super::summary::{range, spaced};

const BINS: usize = 400;
const CURVE_POINTS: usize = 60;
/// The share of the points that each local line is fitted to.
const SPAN: f64 = 0.7;
/// With fewer points, a smooth follows noise.
const LEAST_POINTS: f64 = 15.0;

/// Local linear regression with tricube weights (Cleveland 1979, JASA 74, 829-836) on narrow bins, so that it takes one
/// pass over the points. `None` where they are too few, or stand at too few places.
pub fn smooth(x: &[f64], y: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
    let (low, high) = range(x);
    let mut sums = vec![[0.0; 3]; BINS];
    for (x, y) in x.iter().zip(y).filter(|(x, y)| x.is_finite() && y.is_finite()) {
        let place = (x - low) / (high - low);
        let bin = &mut sums[((place * BINS as f64) as usize).min(BINS - 1)];
        *bin = [bin[0] + 1.0, bin[1] + place, bin[2] + y];
    }
    let bins: Vec<[f64; 3]> = sums.into_iter().filter(|bin| bin[0] > 0.0).map(|[n, x, y]| [n, x / n, y / n]).collect();
    let total: f64 = bins.iter().map(|bin| bin[0]).sum();
    if total < LEAST_POINTS || bins.len() < 5 {
        return None;
    }
    let fitted = spaced(0.0, 1.0, CURVE_POINTS).into_iter().map(|at| local_line(&bins, at, SPAN * total)).collect();
    Some((spaced(low, high, CURVE_POINTS), fitted))
}

fn local_line(bins: &[[f64; 3]], at: f64, neighbours: f64) -> f64 {
    let mut near: Vec<[f64; 3]> = bins.iter().map(|&[n, x, y]| [n, x - at, y]).collect();
    near.sort_by(|a, b| a[1].abs().total_cmp(&b[1].abs()));
    let mut seen = 0.0;
    let last = near.iter().position(|bin| {
        seen += bin[0];
        seen >= neighbours
    });
    let bandwidth = near[last.unwrap_or(near.len() - 1).max(3)][1].abs();
    let [mut w, mut wx, mut wy, mut wxx, mut wxy] = [0.0; 5];
    for &[n, x, y] in near.iter().take_while(|bin| bin[1].abs() < bandwidth) {
        let weight = n * (1.0 - (x.abs() / bandwidth).powi(3)).powi(3);
        [w, wx, wy] = [w + weight, wx + weight * x, wy + weight * y];
        [wxx, wxy] = [wxx + weight * x * x, wxy + weight * x * y];
    }
    (wy * wxx - wx * wxy) / (w * wxx - wx * wx)
}
