//! Degrees of freedom that allow for the variances being estimates (Satterthwaite 1946, Biometrics Bulletin 2, 110-114;
//! for several combinations at once, Fai and Cornelius 1996, J. Stat. Comput. Simul. 54, 363-378).

use faer::{Mat, Side};

use super::gls::{GlsProblem, Profile};
use crate::error::Result;
use crate::num::descent::{CURVATURE_STEP, principal_steps};
use crate::num::vector::{dot, norm};

pub struct Satterthwaite {
    /// The degrees of freedom that the scale would have, were the ratios of the variances known.
    df: f64,
    /// The derivative of the covariance of whitened contrasts, relative to its estimate, along each principal step of
    /// the variance ratios.
    derivatives: Vec<Mat<f64>>,
}

impl Satterthwaite {
    pub fn new(
        gls: &GlsProblem,
        profile_at: &(dyn Fn(&[f64]) -> Result<Option<Profile>> + Sync),
        point: &[f64],
        best: &Profile,
    ) -> Result<Satterthwaite> {
        let rank = gls.rank();
        let root = best.root.lower();
        let deviance = |point: &[f64]| Ok(profile_at(point)?.map_or(f64::INFINITY, |profile| profile.deviance));
        let covariance = |step: &[f64], by: f64| -> Result<Mat<f64>> {
            let point: Vec<f64> = point.iter().zip(step).map(|(x, step)| x + by * step).collect();
            let Some(profile) = profile_at(&point)? else { return Ok(Mat::identity(rank, rank)) };
            let mut whitened = root.subcols(0, rank).to_owned();
            profile.root.whiten(whitened.as_mut());
            Ok(whitened.subrows(0, rank).transpose() * whitened.subrows(0, rank) * (profile.rss_ratio / best.rss_ratio))
        };
        let derivative = |step: &Vec<f64>| {
            let by = 0.1 * CURVATURE_STEP / norm(step);
            Ok((covariance(step, by)? - covariance(step, -by)?) / (2.0 * by))
        };
        let steps = principal_steps(&deviance, point, best.deviance, point.len())?;
        Ok(Satterthwaite { df: gls.df(), derivatives: steps.iter().map(derivative).collect::<Result<_>>()? })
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

    pub fn joint(&self, whitened: &[Vec<f64>]) -> f64 {
        let columns = Mat::from_fn(whitened.first().map_or(0, Vec::len), whitened.len(), |i, j| whitened[j][i]);
        let Ok(eigen) = (columns.transpose() * &columns).self_adjoint_eigen(Side::Lower) else { return f64::NAN };
        let apart = columns * eigen.U();
        let each: Vec<f64> = (0..whitened.len()).map(|j| self.of(apart.col_as_slice(j))).collect();
        let expectation: f64 = each.iter().map(|df| df / (df - 2.0)).sum();
        match each[..] {
            [only] => only,
            _ if each.iter().any(|&df| df <= 2.0) => 2.0,
            _ => 2.0 * expectation / (expectation - each.len() as f64),
        }
    }
}
