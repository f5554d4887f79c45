//! Degrees of freedom that allow for the variances being estimates (Satterthwaite 1946, Biometrics Bulletin 2, 110-114;
//! for several combinations at once, Fai and Cornelius 1996, J. Stat. Comput. Simul. 54, 363-378).

use faer::{Mat, Side};

use super::gls::{GlsProblem, Profile};
use crate::error::Result;
use crate::num::descent::{CURVATURE_STEP, principal_steps};
use crate::num::vector::{dot, norm};

pub struct Satterthwaite {
    /// Those of the scale, were the ratios of the variances known.
    df: f64,
    /// How the covariance of images changes, as a share, along each principal step of those ratios.
    changes: Vec<Mat<f64>>,
}

impl Satterthwaite {
    pub fn new(
        gls: &GlsProblem,
        profile_at: &(dyn Fn(&[f64]) -> Result<Option<Profile>> + Sync),
        point: &[f64],
        best: &Profile,
    ) -> Result<Satterthwaite> {
        let (rank, root) = (gls.rank(), best.root.lower());
        let deviance = |point: &[f64]| Ok(profile_at(point)?.map_or(f64::INFINITY, |profile| profile.deviance));
        let covariance = |step: &[f64], by: f64| -> Result<Mat<f64>> {
            let point: Vec<f64> = point.iter().zip(step).map(|(x, step)| x + by * step).collect();
            let Some(profile) = profile_at(&point)? else { return Ok(Mat::identity(rank, rank)) };
            let mut images = root.subcols(0, rank).to_owned();
            profile.root.whiten(images.as_mut());
            Ok(images.subrows(0, rank).transpose() * images.subrows(0, rank) * (profile.share / best.share))
        };
        let change = |step: &Vec<f64>| {
            let by = 0.1 * CURVATURE_STEP / norm(step);
            Ok((covariance(step, by)? - covariance(step, -by)?) / (2.0 * by))
        };
        let steps = principal_steps(&deviance, point, best.deviance, point.len())?;
        Ok(Satterthwaite { df: gls.df(), changes: steps.iter().map(change).collect::<Result<_>>()? })
    }

    pub fn of(&self, image: &[f64]) -> f64 {
        let share = |change: &Mat<f64>| {
            let used = image.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
            used.map(|(j, entry)| entry * dot(change.col_as_slice(j), image)).sum::<f64>() / dot(image, image)
        };
        self.given(self.changes.iter().map(share))
    }

    /// The changes in the cross-products of these images.
    pub fn changes_of(&self, images: &[Vec<f64>]) -> Vec<Mat<f64>> {
        let columns = |change: &Mat<f64>| Mat::from_fn(change.nrows(), images.len(), |i, j| images[j][i]);
        self.changes.iter().map(|change| columns(change).transpose() * change * columns(change)).collect()
    }

    /// The degrees of freedom of a contrast whose variance changes by these shares.
    pub fn given(&self, shares: impl Iterator<Item = f64>) -> f64 {
        1.0 / (1.0 / self.df + shares.map(|share| share * share).sum::<f64>())
    }

    pub fn joint(&self, images: &[Vec<f64>]) -> f64 {
        let columns = Mat::from_fn(images.first().map_or(0, Vec::len), images.len(), |i, j| images[j][i]);
        let Ok(eigen) = (columns.transpose() * &columns).self_adjoint_eigen(Side::Lower) else { return f64::NAN };
        let apart = columns * eigen.U();
        let each: Vec<f64> = (0..images.len()).map(|j| self.of(apart.col_as_slice(j))).collect();
        let expectation: f64 = each.iter().map(|df| df / (df - 2.0)).sum();
        match each[..] {
            [only] => only,
            _ if each.iter().any(|&df| df <= 2.0) => 2.0,
            _ => 2.0 * expectation / (expectation - each.len() as f64),
        }
    }
}
