//! A dense spatial covariance, with a block for each independent group of rows.

use std::sync::Arc;

use faer::Mat;

use super::kriging::Kriging;
use super::laplace::Latent;
use super::places::{Places, SpatialBlock};
use super::spatial_errors::SpatialCovariance;
use super::{column, scale_rows};
use crate::error::Result;
use crate::geo::{CovarianceModel, Site};
use crate::num::dense::Cholesky;
use crate::num::vector::dot;
use crate::progress::Progress;

/// A block-diagonal covariance matrix, with the Cholesky factor `L` of each block.
pub struct BlockCovariance {
    pub places: Arc<Places>,
    /// One covariance model that all blocks share, or one for each.
    pub models: Vec<CovarianceModel>,
    pub factors: Vec<Cholesky>,
    /// The square roots of the weights.
    pub roots: Vec<f64>,
    /// Whether the models give the covariance `G` of random effects under a link, with factors of `I + √W G √W`.
    /// Otherwise they give the covariance of the weighted errors themselves.
    is_latent: bool,
}

impl BlockCovariance {
    pub fn new(
        places: &Arc<Places>,
        models: Vec<CovarianceModel>,
        weights: &[f64],
        is_latent: bool,
    ) -> Option<BlockCovariance> {
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let factor = |index: usize, block: &SpatialBlock| {
            let mut matrix = models[index % models.len()].matrix(&block.sites);
            if is_latent {
                let roots = block.values(&roots);
                for j in 0..roots.len() {
                    let below = &mut matrix.col_as_slice_mut(j)[j..];
                    below.iter_mut().zip(&roots[j..]).for_each(|(entry, root)| *entry *= root * roots[j]);
                    below[0] += 1.0;
                }
            }
            Cholesky::new(matrix)
        };
        let factors = places.map(factor).into_iter().collect::<Option<_>>()?;
        Some(BlockCovariance { places: places.clone(), models, factors, roots, is_latent })
    }

    /// `L^-1 √W` times a block's rows of the columns.
    pub fn whiten(&self, index: usize, columns: &Mat<f64>) -> Mat<f64> {
        let block = &self.places.blocks[index];
        let mut own = scale_rows(block.pick(columns), &block.values(&self.roots));
        self.factors[index].whiten(own.as_mut());
        own
    }

    pub fn solve(&self, index: usize, columns: &Mat<f64>) -> Mat<f64> {
        let mut own = self.whiten(index, columns);
        self.factors[index].unwhiten(own.as_mut());
        own
    }

    fn krige(&self, index: usize, whitened: &Mat<f64>, targets: &[Site]) -> (Mat<f64>, Vec<f64>) {
        let block = &self.places.blocks[index];
        let model = self.model_of(index);
        let mut covariances = Mat::zeros(block.sites.len(), targets.len());
        for (j, &target) in targets.iter().enumerate() {
            model.covariances(target, &block.sites, covariances.col_as_slice_mut(j));
        }
        if self.is_latent {
            covariances = scale_rows(covariances, &block.values(&self.roots));
        }
        self.factors[index].whiten(covariances.as_mut());
        let kriging_variance =
            |(j, &target)| model.variance(target) - dot(covariances.col_as_slice(j), covariances.col_as_slice(j));
        (covariances.transpose() * whitened, targets.iter().enumerate().map(kriging_variance).collect())
    }
}

impl Latent for BlockCovariance {
    fn log_determinant(&self) -> f64 {
        self.factors.iter().map(Cholesky::log_determinant).sum()
    }

    fn smooth(&self, columns: &Mat<f64>) -> Mat<f64> {
        let solve = |index: usize, _: &SpatialBlock| self.solve(index, columns);
        let inverse_roots: Vec<f64> = self.roots.iter().map(|root| 1.0 / root).collect();
        columns - scale_rows(self.places.merge(&self.places.map(solve)), &inverse_roots)
    }

    fn variances(&self) -> Vec<f64> {
        let variance = |(precision, root): (f64, &f64)| (1.0 - precision / (root * root)) / (root * root);
        self.precisions().into_iter().zip(&self.roots).map(variance).collect()
    }
}

impl SpatialCovariance for BlockCovariance {
    fn places(&self) -> &Places {
        &self.places
    }

    fn models(&self) -> &[CovarianceModel] {
        &self.models
    }

    fn precision_times(&self, columns: &Mat<f64>) -> Mat<f64> {
        scale_rows(self.places.merge(&self.places.map(|index, _| self.solve(index, columns))), &self.roots)
    }

    fn precisions(&self) -> Vec<f64> {
        let own = |index: usize, block: &SpatialBlock| {
            let inverse = self.factors[index].inverse_factor();
            Mat::from_fn(block.rows.len(), 1, |i, _| {
                inverse.col(i).squared_norm_l2() * self.roots[block.rows[i]].powi(2)
            })
        };
        self.places.merge(&self.places.map(own)).col_as_slice(0).to_vec()
    }

    fn decorrelate(&self, errors: &[f64], _: &Progress) -> Result<Vec<f64>> {
        let errors = column(errors);
        Ok(self.places.merge(&self.places.map(|index, _| self.whiten(index, &errors))).col_as_slice(0).to_vec())
    }

    /// `e - nugget S^-1 e`, at unit weights.
    fn signal(&self, errors: &[f64]) -> Vec<f64> {
        let errors = column(errors);
        let nugget = |index: usize, _: &SpatialBlock| self.solve(index, &errors) * self.model_of(index).vgm.nugget;
        let inverse_roots: Vec<f64> = self.roots.iter().map(|root| 1.0 / root).collect();
        (&errors - scale_rows(self.places.merge(&self.places.map(nugget)), &inverse_roots)).col_as_slice(0).to_vec()
    }

    fn kriging(&self, columns: &Mat<f64>) -> Kriging<'_> {
        let whitened = self.places.map(|index, _| self.whiten(index, columns));
        Box::new(move |index, targets| self.krige(index, &whitened[index], targets))
    }
}
