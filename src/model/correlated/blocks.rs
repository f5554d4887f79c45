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
use crate::geo::{CovarianceModel, Group, Site, Tree, Vecchia};
use crate::num::dense::Cholesky;
use crate::num::vector::dot;
use crate::progress::Progress;

/// How many of the nearest rows predict a new one, where the covariance is approximate.
const KRIGING_NEIGHBOURS: usize = 128;

/// A block's groups in Vecchia's approximation, or `None` if the block is to be exact.
pub type Approximation = Option<Arc<[Group]>>;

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
                Some(groups) => Vecchia::new(model, &block.sites, groups, progress).map(Factor::Approximate),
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

    /// Kriges a block's `weighted` columns at each target from the nearest rows.
    fn krige_locally(&self, index: usize, tree: &Tree, weighted: &Mat<f64>, targets: &[Site]) -> (Mat<f64>, Vec<f64>) {
        let model = self.model_of(index);
        let mut values = Mat::full(targets.len(), weighted.ncols(), f64::NAN);
        let mut variances = vec![f64::NAN; targets.len()];
        for (row, &target) in targets.iter().enumerate() {
            let near = tree.nearest(target, KRIGING_NEIGHBOURS, |_| true);
            let sites: Vec<Site> = near.iter().map(|found| self.places.blocks[index].sites[found.1]).collect();
            let Some(factor) = Cholesky::new(model.matrix(&sites)) else { continue };
            let mut covariances = vec![0.0; sites.len()];
            model.covariances(target, &sites, &mut covariances);
            let weights = factor.solve(covariances.clone());
            variances[row] = model.variance(target) - dot(&weights, &covariances);
            for j in 0..weighted.ncols() {
                values[(row, j)] =
                    near.iter().zip(&weights).map(|(found, weight)| weight * weighted[(found.1, j)]).sum();
            }
        }
        (values, variances)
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
        let prepared = self.places.map(|index, block| match self.factors[index] {
            Factor::Exact(_) => (None, self.whiten(index, columns)),
            Factor::Approximate(_) => {
                let tree = Tree::new(&block.sites, self.places.coordinates.geometry, 16, &Progress::default()).ok();
                (tree, scale_rows(block.pick(columns), &block.values(&self.roots)))
            }
        });
        Box::new(move |index, targets| match &prepared[index] {
            (Some(tree), weighted) => self.krige_locally(index, tree, weighted, targets),
            (None, whitened) => self.krige(index, whitened, targets),
        })
    }
}
