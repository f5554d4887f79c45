//! P-values for the largest of many comparisons: Tukey's studentized range, and Dunnett's comparisons with a control.

use std::collections::HashMap;
use std::f64::consts::{LN_2, SQRT_2};

use statrs::function::gamma::ln_gamma;

use super::distributions::{critical_t, normal_cdf, normal_density};
use super::interpolation::tabulated;
use super::optimize::positive_root;

/// The trapezoidal rule converges geometrically on these smooth integrands; such steps give about ten digits.
const NORMAL_STEP: f64 = 0.125;
const NORMAL_LIMIT: f64 = 8.5;
/// Past these degrees of freedom, the error in the estimated standard deviation no longer shows.
const KNOWN_SCALE_DF: f64 = 1e6;

/// Steps in `log(1 + t)` and in `log(df)` at which interpolation keeps six digits of a p-value or a critical value.
const LATTICE_STEPS: [f64; 2] = [1.0 / 256.0, 1.0 / 32.0];
/// Stands for infinite degrees of freedom on that lattice.
const MOST_DF: f64 = 1e15;

/// A family of t statistics, for the probability that the largest in size exceeds a value.
pub struct Family {
    /// `P(max |z| > t)`: the tail probability when the standard deviation is known.
    known_scale: Box<dyn Fn(f64) -> f64>,
    /// Values of `known_scale` on a grid that all p-values share.
    cache: HashMap<u64, f64>,
}

/// `E f(Z)` for a standard normal `Z`, by the trapezoidal rule.
fn normal_expectation(extra_upper: f64, step: f64, f: impl Fn(f64) -> f64) -> f64 {
    let points = (0..).map(|i| f64::from(i) * step - NORMAL_LIMIT).take_while(|&z| z < NORMAL_LIMIT + extra_upper);
    points.map(|z| normal_density(z) * f(z)).sum::<f64>() * step
}

impl Family {
    /// All differences among `means` means.
    pub fn tukey(means: usize) -> Family {
        let others = means as f64 - 1.0;
        // Given the largest mean z, not all of the others lie within the range below it.
        let known_scale = move |t: f64| {
            let beyond = |z: f64| {
                -normal_cdf(z).powf(others)
                    * (others * (-normal_cdf(z - SQRT_2 * t) / normal_cdf(z)).max(-1.0).ln_1p()).exp_m1()
            };
            means as f64 * normal_expectation(t.min(40.0), NORMAL_STEP, beyond)
        };
        Family { known_scale: Box::new(known_scale), cache: HashMap::new() }
    }

    /// Comparisons whose correlations are `loadings[i] * loadings[j]` (Dunnett 1955, JASA 50, 1096-1121).
    pub fn dunnett(loadings: Vec<f64>) -> Family {
        let residual_sds: Vec<f64> = loadings.iter().map(|loading| (1.0 - loading * loading).sqrt()).collect();
        let step = NORMAL_STEP.min(super::summary::range(&residual_sds).0 / 3.0);
        let known_scale = move |t: f64| {
            let outside = |z: f64, loading: f64, sd: f64| {
                normal_cdf((loading * z - t) / sd) + normal_cdf((-loading * z - t) / sd)
            };
            let all_inside = |z: f64| {
                loadings.iter().zip(&residual_sds).map(|(&l, &s)| (-outside(z, l, s).min(1.0)).ln_1p()).sum::<f64>()
            };
            normal_expectation(0.0, step, |z| -all_inside(z).exp_m1())
        };
        Family { known_scale: Box::new(known_scale), cache: HashMap::new() }
    }

    /// The adjusted p-value: the known-scale tail probability, integrated over the distribution of `log(s / sigma)`.
    pub fn p_value(&mut self, t: f64, df: f64) -> f64 {
        let t = t.abs();
        match t {
            _ if t.is_nan() || df.is_nan() || df <= 0.0 => return f64::NAN,
            ..1e-10 => return 1.0,
            f64::INFINITY => return 0.0,
            _ if df > KNOWN_SCALE_DF => return (self.known_scale)(t).min(1.0),
            _ => {}
        }
        let step = (0.5 / (2.0 * df).sqrt()).min(0.04).log2().floor().exp2();
        let constant = LN_2 + df / 2.0 * (df / 2.0).ln() - ln_gamma(df / 2.0);
        let density = |u: f64| (constant + df * (u - (2.0 * u).exp() / 2.0)).exp();
        let mut sum = 0.0;
        let peak = 0.5 * (df / (df + t * t)).ln();
        for place in (i64::MIN..((t.ln() + 6.0 / df.sqrt().max(2.0)) / step) as i64).rev() {
            let v = place as f64 * step;
            let u = place as f64 * step - t.ln();
            let tail = if v > 4.0 {
                0.0
            } else {
                *self.cache.entry(v.to_bits()).or_insert_with(|| (self.known_scale)(v.exp()))
            };
            sum += tail * density(u);
            if u < peak && tail * density(u) <= 1e-13 * sum {
                break;
            }
        }
        (sum * step).min(1.0)
    }

    /// The adjusted p-value of each statistic, given with its degrees of freedom.
    pub fn p_values(&mut self, tests: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
        /// Smaller p-values are interpolated from some that have underflowed.
        const SMALLEST: f64 = 1e-290;
        let points: Vec<[f64; 2]> = tests.map(|(t, df)| [t.abs().ln_1p(), log_df(df)]).collect();
        let log_p = |[x, y]: [f64; 2]| self.p_value(x.exp_m1(), y.exp()).clamp(f64::MIN_POSITIVE, 1.0).ln();
        let p_values = tabulated(&points, LATTICE_STEPS, log_p).into_iter().map(f64::exp);
        p_values.map(|p| if p < SMALLEST { 0.0 } else { p.clamp(0.0, 1.0) }).collect()
    }

    /// For each of `dfs`, the value that no statistic of the family exceeds in size, with probability `level`.
    pub fn critical_values(&mut self, level: f64, dfs: impl Iterator<Item = f64>) -> Vec<f64> {
        by_df(dfs, |df| {
            let gap = |t: f64| (self.p_value(t, df).clamp(f64::MIN_POSITIVE, 1.0) / (1.0 - level)).ln();
            positive_root(gap, 1.5 * critical_t(level, df)).unwrap_or(f64::NAN)
        })
    }
}

fn log_df(df: f64) -> f64 {
    df.clamp(0.0, MOST_DF).ln()
}

/// A critical value for each of `dfs`.
fn by_df(dfs: impl Iterator<Item = f64>, mut critical: impl FnMut(f64) -> f64) -> Vec<f64> {
    let points: Vec<[f64; 2]> = dfs.map(|df| [0.0, log_df(df)]).collect();
    let log_critical = |[_, y]: [f64; 2]| match y.exp() {
        df if df > MOST_DF / 2.0 => critical(f64::INFINITY).ln(),
        df if df > 0.0 => critical(df).ln(),
        _ => f64::NAN,
    };
    tabulated(&points, LATTICE_STEPS, log_critical).into_iter().map(f64::exp).collect()
}

/// For each of `dfs`, the critical value of t for one two-sided interval of this `level`.
pub fn critical_ts(level: f64, dfs: impl Iterator<Item = f64>) -> Vec<f64> {
    by_df(dfs, |df| critical_t(level, df))
}

/// Holm's step-down adjustment (1979, Scand. J. Statist. 6, 65-70). A missing p-value stays so, and is not counted.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut ranked = super::summary::order(p_values);
    ranked.retain(|&test| !p_values[test].is_nan());
    let mut adjusted = p_values.to_vec();
    let mut largest: f64 = 0.0;
    for (rank, &test) in ranked.iter().enumerate() {
        largest = largest.max((ranked.len() - rank) as f64 * p_values[test]);
        adjusted[test] = largest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_keeps_six_digits_of_the_studentized_range() {
        let tests: Vec<(f64, f64)> =
            (0..60_000).map(|i| (f64::from(i) * 2e-4, 20.0 + f64::from(i % 97) / 3.0)).collect();
        let mut family = Family::tukey(1_000);
        let p_values = family.p_values(tests.iter().copied());
        let critical = family.critical_values(0.95, tests.iter().map(|test| test.1));
        for (index, &(t, df)) in tests.iter().enumerate().step_by(303) {
            assert!((p_values[index] / family.p_value(t, df) - 1.0).abs() < 1e-6, "t = {t}, df = {df}");
            assert!((family.p_value(critical[index], df) / 0.05 - 1.0).abs() < 1e-6, "df = {df}");
        }
    }
}
