//! Tests of normality.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::distributions::{normal_cdf, normal_quantile};
use super::summary::{mean, sorted, sum, sum_of_squares};

/// Royston's approximation is calibrated up to this size.
pub const SHAPIRO_MOST: usize = 5_000;

#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub statistic: f64,
    pub p_value: f64,
}

impl Test {
    pub const NONE: Test = Test { statistic: f64::NAN, p_value: f64::NAN };
}

fn polynomial(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

/// Shapiro and Wilk's W, with the weights and the p-value of Royston (1995, Applied Statistics 44, 547-551).
/// `None` for fewer than 3 values, more than [`SHAPIRO_MOST`], or equal ones.
pub fn shapiro_wilk(values: &[f64]) -> Option<Test> {
    if !(3..=SHAPIRO_MOST).contains(&values.len()) {
        return None;
    }
    let x = sorted(values.to_vec());
    let n = values.len() as f64;
    let centre = mean(&x);
    let ss = sum_of_squares(&x);
    if ss <= 0.0 || !ss.is_finite() {
        return None;
    }
    let gaps = x.iter().rev().zip(&x).map(|(high, low)| (high - centre) - (low - centre));
    let contrast: f64 = shapiro_weights(x.len()).iter().zip(gaps).map(|(weight, gap)| weight * gap).sum();
    let statistic = (contrast * contrast / ss).min(1.0);
    let log_complement = (1.0 - statistic).ln();
    let p_value = match x.len() {
        3 => (6.0 / PI * (statistic.sqrt().asin() - PI / 3.0)).max(0.0),
        4..=11 => {
            let normalized = -(polynomial(&[-2.273, 0.459], n) - log_complement).max(0.0).ln();
            let centre = polynomial(&[0.544, -0.39978, 0.025054, -6.714e-4], n);
            normal_cdf((centre - normalized) / polynomial(&[1.3822, -0.77857, 0.062767, -0.0020322], n).exp())
        }
        _ => {
            let centre = polynomial(&[-1.5861, -0.31082, -0.083751, 0.0038915], n.ln());
            normal_cdf((centre - log_complement) / polynomial(&[-0.4803, -0.082676, 0.0030302], n.ln()).exp())
        }
    };
    Some(Test { statistic, p_value })
}

/// The weights of the upper half of the order statistics, greatest first.
fn shapiro_weights(count: usize) -> Vec<f64> {
    const CORRECTIONS: [[f64; 6]; 2] = [
        [0.0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
        [0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
    ];
    if count == 3 {
        return vec![FRAC_1_SQRT_2];
    }
    let n = count as f64;
    let squares = |half: &[f64]| 2.0 * half.iter().map(|value| value * value).sum::<f64>();
    let mut weights: Vec<f64> = (1..=count / 2).map(|i| -normal_quantile((i as f64 - 0.375) / (n + 0.25))).collect();
    let length = squares(&weights).sqrt();
    let (outer, inner) = weights.split_at_mut(if count > 5 { 2 } else { 1 });
    for (weight, correction) in outer.iter_mut().zip(&CORRECTIONS) {
        *weight = *weight / length + polynomial(correction, n.sqrt().recip());
    }
    let scale = ((1.0 - squares(outer)) / squares(inner)).sqrt();
    inner.iter_mut().for_each(|weight| *weight *= scale);
    weights
}

/// Anderson and Darling's A for an estimated mean and variance, with the p-value of D'Agostino and Stephens (1986,
/// Goodness-of-Fit Techniques, table 4.9).
fn anderson_darling(values: &[f64]) -> Option<Test> {
    let x = sorted(values.to_vec());
    let n = values.len() as f64;
    let centre = mean(&x);
    let sd = (sum_of_squares(&x) / (n - 1.0)).sqrt();
    let log_cdf = |z: f64| if z > -30.0 { normal_cdf(z).ln() } else { -0.5 * z * z - (-z * (2.0 * PI).sqrt()).ln() };
    let term = |i: usize| {
        let z = (x[i] - centre) / sd;
        let weight = (2 * i + 1) as f64 / n;
        -1.0 - weight * log_cdf(z) - (2.0 - weight) * log_cdf(-z)
    };
    let statistic = sum(&super::by_row::<_, Vec<_>>(x.len(), term));
    let p_value = match statistic * (1.0 + 0.75 / n + 2.25 / (n * n)) {
        a @ ..0.2 => -polynomial(&[-13.436, 101.14, -223.73], a).exp_m1(),
        a @ ..0.34 => -polynomial(&[-8.318, 42.796, -59.938], a).exp_m1(),
        a @ ..0.6 => polynomial(&[0.9177, -4.279, -1.38], a).exp(),
        // The fitted curve turns upwards far out.
        a => polynomial(&[1.2937, -5.709, 0.0186], a.min(10.0)).exp(),
    };
    statistic.is_finite().then_some(Test { statistic, p_value })
}

/// The name and the result of the test that suits the size of the sample.
pub fn normality(values: &[f64]) -> Option<(&'static str, Test)> {
    if values.len() <= SHAPIRO_MOST {
        Some(("Shapiro-Wilk", shapiro_wilk(values)?))
    } else {
        Some(("Anderson-Darling", anderson_darling(values)?))
    }
}
