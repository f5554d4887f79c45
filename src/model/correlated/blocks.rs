//! A spatial covariance, with a block for each independent group of rows.

use std::sync::Arc;

use faer::Mat;

use super::factor::Factor;
use super::kriging::Kriging;
use super::laplace::Latent;
use super::places::{Places, SpatialBlock};
use super::spatial_errors::SpatialCovariance;
use super::{column, scale_rows};
use crate::error::Result;
use crate::geo::{CovarianceModel, Neighbours, Site, Vecchia};
use crate::num::dense::Cholesky;
use crate::num::vector::dot;
use crate::progress::Progress;

/// A block's neighbours in Vecchia's approximation, or `None` if the block is to be exact.
pub type Approximation = Option<Arc<Neighbours>>;

/// A [`Kriging`] within one block.
type BlockKriging<'a> = Box<dyn Fn(&[Site]) -> (Mat<f64>, Vec<f64>) + Send + Sync + 'a>;

/// A block-diagonal covariance matrix, with the factor `L` of each block.
pub struct BlockCovariance {
    pub places: Arc<Places>,
    /// One covariance model that all blocks share, or one for each.
    pub models: Vec<CovarianceModel>,
    pub factors: Vec<Factor>,
    /// The square roots of the weights.
    pub roots: Vec<f64>,
    /// Whether the models give the covariance `G` of random effects under a link, with factors of `I + √W G √W`.
    /// Otherwise they give the covariance of the weighted errors themselves.
    is_latent: bool,
}

impl BlockCovariance {
    /// The covariance of weighted errors. `None` where it is singular, or the work is cancelled.
    pub fn of_errors(
        places: &Arc<Places>,
        models: Vec<CovarianceModel>,
        weights: &[f64],
        approximations: &[Approximation],
        progress: &Progress,
    ) -> Option<BlockCovariance> {
        let factor = |index: usize, block: &SpatialBlock| {
            let model = &models[index % models.len()];
            match &approximations[index] {
                Some(neighbours) => Vecchia::new(model, &block.sites, neighbours, progress).map(Factor::Approximate),
                None => Cholesky::new(model.matrix(&block.sites)).map(Factor::Exact),
            }
        };
        let factors = places.map(factor).into_iter().collect::<Option<_>>()?;
        let roots = weights.iter().map(|weight| weight.sqrt()).collect();
        Some(BlockCovariance { places: places.clone(), models, factors, roots, is_latent: false })
    }

    /// The covariance of random effects under a link.
    pub fn latent(places: &Arc<Places>, model: CovarianceModel, weights: &[f64]) -> Option<BlockCovariance> {
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let factor = |_: usize, block: &SpatialBlock| {
            let mut matrix = model.matrix(&block.sites);
            let roots = block.values(&roots);
            for j in 0..roots.len() {
                let below = &mut matrix.col_as_slice_mut(j)[j..];
                below.iter_mut().zip(&roots[j..]).for_each(|(entry, root)| *entry *= root * roots[j]);
                below[0] += 1.0;
            }
            Cholesky::new(matrix).map(Factor::Exact)
        };
        let factors = places.map(factor).into_iter().collect::<Option<_>>()?;
        Some(BlockCovariance { places: places.clone(), models: vec![model], factors, roots, is_latent: true })
    }

    /// Multiplies the covariance of errors by a number.
    pub fn scale(&mut self, by: f64) {
        self.models.iter_mut().for_each(|model| *model = model.scaled(by));
        self.factors.iter_mut().for_each(|factor| factor.scale(by));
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

    fn kriging_of<'a>(&'a self, index: usize, columns: &Mat<f64>) -> BlockKriging<'a> {
        let Factor::Approximate(factor) = &self.factors[index] else {
            let whitened = self.whiten(index, columns);
            return Box::new(move |targets| self.krige(index, &whitened, targets));
        };
        let block = &self.places.blocks[index];
        let weighted = scale_rows(block.pick(columns), &block.values(&self.roots));
        Box::new(factor.kriging(self.model_of(index), &block.sites, weighted))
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
        self.factors.iter().map(Factor::log_determinant).sum()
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
        let squares: Vec<f64> = self.roots.iter().map(|root| root * root).collect();
        let own = |index: usize, block: &SpatialBlock| {
            scale_rows(column(&self.factors[index].precisions()), &block.values(&squares))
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
        let blocks = self.places.map(|index, _| self.kriging_of(index, columns));
        Box::new(move |index, targets| blocks[index](targets))
    }
}
