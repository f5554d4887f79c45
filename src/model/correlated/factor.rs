//! The factor of one block's covariance `S`: Cholesky's, which is exact, or Vecchia's.

use faer::{Mat, MatMut, MatRef};

use super::column;
use crate::error::Result;
use crate::geo::{Conditioning, Site, Slopes, Vecchia, Vgm};
use crate::num::dense::{Cholesky, add_outer};
use crate::progress::Progress;

pub enum Factor {
    Exact(Cholesky),
    Approximate(Vecchia),
}

impl Factor {
    fn size(&self) -> usize {
        match self {
            Factor::Exact(factor) => factor.size(),
            Factor::Approximate(factor) => factor.size(),
        }
    }

    /// Multiplies `S` by a number.
    pub fn scale(&mut self, by: f64) {
        match self {
            Factor::Exact(factor) => factor.scale(by),
            Factor::Approximate(factor) => factor.scale(by),
        }
    }

    pub fn log_determinant(&self) -> f64 {
        match self {
            Factor::Exact(factor) => factor.log_determinant(),
            Factor::Approximate(factor) => factor.log_determinant(),
        }
    }

    /// See [`Cholesky::whiten`].
    pub fn whiten(&self, columns: MatMut<f64>) {
        match self {
            Factor::Exact(factor) => factor.whiten(columns),
            Factor::Approximate(factor) => factor.whiten(columns),
        }
    }

    /// See [`Cholesky::unwhiten`].
    pub fn unwhiten(&self, columns: MatMut<f64>) {
        match self {
            Factor::Exact(factor) => factor.unwhiten(columns),
            Factor::Approximate(factor) => factor.unwhiten(columns),
        }
    }

    fn solve(&self, mut columns: Mat<f64>) -> Mat<f64> {
        self.whiten(columns.as_mut());
        self.unwhiten(columns.as_mut());
        columns
    }

    /// `S` times the columns.
    pub fn times(&self, columns: Mat<f64>) -> Mat<f64> {
        match self {
            Factor::Exact(factor) => {
                let root = factor.lower();
                &root * (root.transpose() * columns)
            }
            Factor::Approximate(factor) => factor.times(columns),
        }
    }

    /// The diagonal of `S^-1`.
    pub fn precisions(&self) -> Vec<f64> {
        match self {
            Factor::Exact(factor) => factor.inverse_factor().col_iter().map(|own| own.squared_norm_l2()).collect(),
            Factor::Approximate(factor) => factor.precisions(),
        }
    }

    /// `S^-1`, of which only the lower triangle is to be read.
    pub fn lower_inverse(&self) -> Mat<f64> {
        match self {
            Factor::Exact(factor) => factor.lower_inverse(),
            Factor::Approximate(_) => self.solve(Mat::identity(self.size(), self.size())),
        }
    }

    pub fn conditioning(&self, model: &Vgm) -> Result<Conditioning> {
        Conditioning::new(model, self.size(), |vector| self.solve(column(&vector)).col_as_slice(0).to_vec())
    }

    /// For the derivative `D` of `S` by each parameter, `tr((S^-1 - UU') D)` and `Da`. `projected` is `U`.
    pub fn scores(
        &self,
        slopes: &Slopes,
        sites: &[Site],
        projected: MatRef<f64>,
        a: &[f64],
        progress: &Progress,
    ) -> Result<(Vec<f64>, Mat<f64>)> {
        if let Factor::Approximate(factor) = self {
            let scores = factor.scores(slopes, sites, faer::concat![[projected, column(a)]], progress);
            progress.check()?;
            return scores.ok_or_else(Conditioning::singular);
        }
        let mut projection = self.lower_inverse();
        add_outer(&mut projection, -1.0, projected);
        Ok(slopes.contract(sites, &projection, a))
    }
}
