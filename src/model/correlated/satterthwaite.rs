//! Degrees of freedom that allow for the variances being estimates (Satterthwaite 1946, Biometrics Bulletin 2, 110-114;
//! for several combinations at once, Fai and Cornelius 1996, J. Stat. Comput. Simul. 54, 363-378).

use faer::{Mat, Side};
use rayon::prelude::*;

use super::gls::{GlsProblem, Profile};
use crate::error::Result;
use crate::num::dense::Cholesky;
use crate::num::vector::{dot, norm};

/// The step over which the covariance is differenced.
const STEP: f64 = 2e-4;

pub struct Satterthwaite {
    /// The degrees of freedom that the scale would have, were the ratios of the variances known.
    df: f64,
    /// The derivative of the covariance of whitened contrasts, relative to its estimate, along each principal step of
    /// the variance ratios.
    derivatives: Vec<Mat<f64>>,
    /// The derivative of `log σ²` along each principal step.
    pub variance_slopes: Vec<f64>,
    is_kenward_roger: bool,
}

impl Satterthwaite {
    pub fn new(
        gls: &GlsProblem,
        profile_at: &(dyn Fn(&[f64]) -> Result<Option<Profile>> + Sync),
        point: &[f64],
        best: &Profile,
        steps: &[Vec<f64>],
    ) -> Result<Satterthwaite> {
        let rank = gls.rank();
        let root = best.root.lower();
        let covariance = |step: &[f64], by: f64| -> Result<(Mat<f64>, f64)> {
            let point: Vec<f64> = point.iter().zip(step).map(|(x, step)| x + by * step).collect();
            let Some(profile) = profile_at(&point)? else { return Ok((Mat::identity(rank, rank), 1.0)) };
            let mut whitened = root.subcols(0, rank).to_owned();
            profile.root.whiten(whitened.as_mut());
            let variance = profile.rss_ratio / best.rss_ratio;
            Ok((whitened.subrows(0, rank).transpose() * whitened.subrows(0, rank) * variance, variance))
        };
        let derivative = |step: &Vec<f64>| {
            let by = STEP / norm(step);
            let (ahead, behind) = (covariance(step, by)?, covariance(step, -by)?);
            Ok(((ahead.0 - behind.0) / (2.0 * by), (ahead.1 - behind.1) / (2.0 * by)))
        };
        let (derivatives, variance_slopes) = steps.par_iter().map(derivative).collect::<Result<_>>()?;
        Ok(Satterthwaite { df: gls.df(), derivatives, variance_slopes, is_kenward_roger: false })
    }

    /// For one contrast, Kenward and Roger's degrees of freedom are Satterthwaite's under the expected information. The
    /// scale is among the parameters of these `derivatives`.
    pub fn kenward_roger(derivatives: Vec<Mat<f64>>) -> Satterthwaite {
        Satterthwaite { df: f64::INFINITY, derivatives, variance_slopes: Vec::new(), is_kenward_roger: true }
    }

    pub fn of(&self, whitened: &[f64]) -> f64 {
        let share = |derivative: &Mat<f64>| {
            let used = whitened.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
            used.map(|(j, entry)| entry * dot(derivative.col_as_slice(j), whitened)).sum::<f64>()
                / dot(whitened, whitened)
        };
        self.df_of_derivatives(self.derivatives.iter().map(share))
    }

    /// The derivatives of the cross-products of these whitened contrasts.
    pub fn derivatives_of(&self, whitened: &[Vec<f64>]) -> Vec<Mat<f64>> {
        let columns = |derivative: &Mat<f64>| Mat::from_fn(derivative.nrows(), whitened.len(), |i, j| whitened[j][i]);
        self.derivatives
            .iter()
            .map(|derivative| columns(derivative).transpose() * derivative * columns(derivative))
            .collect()
    }

    /// The degrees of freedom of a contrast whose variance has the relative derivatives `s`: `1 / (1 / df + sum s²)`.
    pub fn df_of_derivatives(&self, shares: impl Iterator<Item = f64>) -> f64 {
        1.0 / (1.0 / self.df + shares.map(|share| share * share).sum::<f64>())
    }

    /// The denominator degrees of freedom of a joint test, and the factor by which its F is scaled.
    pub fn joint(&self, whitened: &[Vec<f64>]) -> (f64, f64) {
        let columns = Mat::from_fn(whitened.first().map_or(0, Vec::len), whitened.len(), |i, j| whitened[j][i]);
        match self.is_kenward_roger && whitened.len() > 1 {
            true => self.matched_moments(columns).unwrap_or((f64::NAN, 1.0)),
            false => (self.pooled(columns), 1.0),
        }
    }

    /// The scaled F distribution with the mean and variance of Wald's statistic (Kenward and Roger 1997, section 4).
    fn matched_moments(&self, columns: Mat<f64>) -> Option<(f64, f64)> {
        let count = columns.ncols() as f64;
        let mut orthonormal = columns.transpose().to_owned();
        Cholesky::new(&orthonormal * &columns)?.whiten(orthonormal.as_mut());
        let mut a1 = 0.0;
        let mut a2 = 0.0;
        for derivative in &self.derivatives {
            let own = &orthonormal * derivative * orthonormal.transpose();
            a1 += 2.0 * own.diagonal().column_vector().sum().powi(2);
            a2 += 2.0 * own.squared_norm_l2();
        }
        let b = (a1 + 6.0 * a2) / (2.0 * count);
        let g = ((count + 1.0) * a1 - (count + 4.0) * a2) / ((count + 2.0) * a2);
        // Within one stratum of a balanced design F is exact, and at 2 or 4 df the general formula would be 0 / 0.
        if (a1 - count * a2).abs() < 1e-8 * a1 {
            return Some((2.0 * count / a2, 1.0));
        }
        let [c1, c2, c3] = [g, count - g, count + 2.0 - g].map(|part| part / (3.0 * count + 2.0 * (1.0 - g)));
        let inverse_mean = 1.0 - a2 / count;
        let ratio = (inverse_mean / (1.0 - c2 * b)).powi(2) * (1.0 + c1 * b) / (1.0 - c3 * b);
        let df = 4.0 + (count + 2.0) / (ratio - 1.0);
        let scaling = df * inverse_mean / (df - 2.0);
        (df > 0.0 && scaling > 0.0).then_some((df, scaling))
    }

    /// Fai and Cornelius's pooling of the degrees of freedom of uncorrelated contrasts.
    fn pooled(&self, columns: Mat<f64>) -> f64 {
        let Ok(eigen) = (columns.transpose() * &columns).self_adjoint_eigen(Side::Lower) else { return f64::NAN };
        let apart = columns * eigen.U();
        let each: Vec<f64> = (0..apart.ncols()).map(|j| self.of(apart.col_as_slice(j))).collect();
        let expectation: f64 = each.iter().map(|df| df / (df - 2.0)).sum();
        match each[..] {
            [only] => only,
            _ if each.iter().any(|&df| df <= 2.0) => 2.0,
            _ => 2.0 * expectation / (expectation - each.len() as f64),
        }
    }
}
