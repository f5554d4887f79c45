//! The test that a smooth is zero throughout (Wood 2013, Biometrika 100, 221-228): Wald's, on as many of the principal
//! components of the fitted curve as it has degrees of freedom.

use std::f64::consts::PI;

use faer::{Mat, Side};

use crate::model::Estimates;
use crate::num::dense::Cholesky;
use crate::num::distributions::fisher;
use crate::num::vector::dot;

/// Degrees of freedom this close above a whole number are taken as whole.
const WHOLE: f64 = 1e-4;
/// The points along each axis of the integral for a p-value, which then has two or three digits.
const NODES: usize = 32;

pub struct SmoothTest {
    pub label: String,
    /// The effective degrees of freedom.
    pub edf: f64,
    /// The degrees of freedom of the test.
    pub df: f64,
    /// F, or chi-square where the scale is known.
    pub statistic: f64,
    pub p_value: f64,
}

pub fn test(estimates: &Estimates, label: String, columns: &[usize]) -> SmoothTest {
    let edf = estimates.edf_of(columns);
    let columns: Vec<usize> = columns.iter().copied().filter(|column| estimates.estimated.contains(column)).collect();
    let df = estimates.reference_df_of(&columns).max(1.0).min(columns.len() as f64);
    let Some(z) = components(estimates, &columns) else {
        return SmoothTest { label, edf, df, statistic: f64::NAN, p_value: f64::NAN };
    };
    let whole = df as usize;
    let fraction = df.fract();
    let mut wald = dot(&z[..whole], &z[..whole]);
    let mut p_value = fisher(wald / whole as f64, whole as f64, estimates.df).upper;
    if fraction > WHOLE {
        wald += fraction * z[whole] * z[whole];
        // The signs of the components are arbitrary, so the p-value is the mean of both.
        let cross = (2.0 * fraction * (1.0 - fraction)).sqrt() * z[whole - 1] * z[whole];
        p_value = [wald + cross, wald - cross].iter().map(|&value| upper_tail(value, df, estimates.df) / 2.0).sum();
    }
    SmoothTest { label, edf, df, statistic: if estimates.df.is_finite() { wald / df } else { wald }, p_value }
}

/// The standardized principal components of the fitted curve, with that of most variance first.
fn components(estimates: &Estimates, columns: &[usize]) -> Option<Vec<f64>> {
    let count = Some(columns.len()).filter(|&count| count > 0)?;
    let whitened = columns.iter().map(|&column| estimates.whitened_contrast(column).map(<[f64]>::to_vec));
    let factor = Cholesky::new(estimates.covariance_of(&whitened.collect::<Option<Vec<_>>>()?))?;
    let product = |i: usize, j: usize| {
        let penalty = if i == j { estimates.ridge[columns[i]] } else { 0.0 };
        dot(estimates.r_factor.column(columns[i]), estimates.r_factor.column(columns[j])) - penalty
    };
    let root = factor.lower();
    let eigen =
        (root.transpose() * Mat::from_fn(count, count, product) * &root).self_adjoint_eigen(Side::Lower).ok()?;
    let mut standardized = Mat::from_fn(count, 1, |i, _| estimates.solution[columns[i]]);
    factor.whiten(standardized.as_mut());
    Some((eigen.U().transpose() * standardized).col_as_slice(0).iter().rev().copied().collect())
}

/// The upper tail of the statistic of fractional `df`: a sum of squared normals, all of weight 1 but for two. Their
/// squared length is a chi-square that is independent of their direction, so the tail is a mean of F's over directions.
fn upper_tail(value: f64, df: f64, scale_df: f64) -> f64 {
    let count = df.floor() + 1.0;
    let spread = (1.0 - df.fract().powi(2)).sqrt();
    let middle = |node: usize| (node as f64 + 0.5) / NODES as f64;
    // `rest` is the share of the squared length that lies in the normals of weight 1.
    let given = |rest: f64| {
        let tail = |node: usize| {
            let weight = (1.0 + df.fract() + spread * (PI * middle(node)).cos()) / 2.0;
            fisher(value / count / (rest + (1.0 - rest) * weight), count, scale_df).upper
        };
        (0..NODES).map(tail).sum::<f64>() / NODES as f64
    };
    if count == 2.0 {
        return given(0.0);
    }
    (0..NODES).map(|node| given(middle(node).powf(2.0 / (count - 2.0)))).sum::<f64>() / NODES as f64
}
