//! The block-diagonal spatial covariance: the sites of the rows, in groups that are independent of each other.

use std::collections::HashMap;
use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::laplace::{self, Latent};
use super::{Blup, RandomStructure, group_rows, scale_rows};
use crate::data::eval::Scope;

use crate::data::Rows;
use crate::error::{Result, counted};
use crate::geo::{CovarianceModel, Site};
use crate::lang::Expr;
use crate::model::Coordinates;
use crate::num::dense::Cholesky;
use crate::num::memory;
use crate::num::vector::dot;
use crate::report::Note;

const TARGETS_A_BLOCK: usize = 192;

pub struct SpatialBlock {
    pub label: String,
    /// The block's rows, as indices into the sample.
    pub rows: Vec<usize>,
    pub sites: Vec<Site>,
}

impl SpatialBlock {
    pub fn pick(&self, columns: &Mat<f64>) -> Mat<f64> {
        Mat::from_fn(self.rows.len(), columns.ncols(), |i, j| columns[(self.rows[i], j)])
    }

    pub fn values(&self, all: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|&row| all[row]).collect()
    }
}

pub struct Places {
    pub coordinates: Coordinates,
    by: Vec<Expr>,
    pub blocks: Vec<SpatialBlock>,
}

impl Places {
    pub fn new(coordinates: &Coordinates, by: Option<&Expr>, rows: &Rows, scope: &Scope) -> Result<Places> {
        let by: Vec<Expr> = by.into_iter().flat_map(Expr::items).map(Expr::detached).collect();

        let groups = group_rows(&by, rows, scope)?;
        let sites = coordinates.sites(rows, scope)?;
        let block = |group: usize| SpatialBlock {
            label: groups.label(group),
            rows: groups.members(group).collect(),
            sites: groups.members(group).map(|row| sites[row]).collect(),
        };
        let by = by.iter().map(|key| scope.freeze(key)).collect::<Result<_>>()?;
        Ok(Places { coordinates: coordinates.frozen(scope)?, by, blocks: (0..groups.len()).map(block).collect() })
    }

    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows.len()).sum()
    }

    /// The sum of the blocks' sizes to a power: 2 for the memory that they need, and 3 for the time.
    pub fn work(&self, power: i32) -> f64 {
        self.blocks.iter().map(|block| (block.rows.len() as f64).powi(power)).sum()
    }

    pub fn require_memory(&self, columns: usize) -> Result<()> {
        let largest = self.blocks.iter().map(|block| block.rows.len()).max().unwrap_or(0);
        let at_once = self.blocks.len().min(rayon::current_num_threads());
        let numbers = 2.0 * self.work(2) + (3 * at_once * largest * largest + 4 * self.rows() * columns) as f64;
        let instead = "by = splits them into independent groups, and krige(nmax =) takes any number";
        memory::require(numbers, || format!("the covariance of {largest} rows"), instead)
    }

    /// Puts rows that are given block by block in the order of the sample.
    pub fn merge(&self, parts: &[Mat<f64>]) -> Mat<f64> {
        let mut merged = Mat::zeros(self.rows(), parts.first().map_or(0, Mat::ncols));
        for (block, part) in self.blocks.iter().zip(parts) {
            for j in 0..part.ncols() {
                block.rows.iter().zip(part.col_as_slice(j)).for_each(|(&row, &value)| merged[(row, j)] = value);
            }
        }
        merged
    }

    /// What `each` gives for every block. A single block keeps the threads for its own matrices.
    pub fn map<T: Send>(&self, each: impl Fn(usize, &SpatialBlock) -> T + Sync) -> Vec<T> {
        match &self.blocks[..] {
            [only] => vec![each(0, only)],
            blocks => blocks.par_iter().enumerate().map(|(index, block)| each(index, block)).collect(),
        }
    }
}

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

    pub fn model_of(&self, block: usize) -> &CovarianceModel {
        &self.models[block % self.models.len()]
    }

    /// `L^-1 √W` times a block's rows of the columns.
    pub fn whiten(&self, index: usize, columns: &Mat<f64>) -> Mat<f64> {
        let block = &self.places.blocks[index];
        let mut own = scale_rows(block.pick(columns), &block.values(&self.roots));
        self.factors[index].whiten(own.as_mut());
        own
    }

    pub fn whiten_all(&self, columns: &Mat<f64>) -> Mat<f64> {
        self.places.merge(&self.places.map(|index, _| self.whiten(index, columns)))
    }

    /// The best linear predictor of the spatial part of each row's error `e`: `e - nugget V^-1 e`, at unit weights.
    pub fn signal(&self, errors: &[f64]) -> Vec<f64> {
        let errors = super::column(errors);
        let nugget = |index: usize, _: &SpatialBlock| self.solve(index, &errors) * self.model_of(index).vgm.nugget;
        let inverse_roots: Vec<f64> = self.roots.iter().map(|root| 1.0 / root).collect();
        (&errors - scale_rows(self.places.merge(&self.places.map(nugget)), &inverse_roots)).col_as_slice(0).to_vec()
    }

    pub fn solve(&self, index: usize, columns: &Mat<f64>) -> Mat<f64> {
        let mut own = self.whiten(index, columns);
        self.factors[index].unwhiten(own.as_mut());
        own
    }

    /// Simple kriging at sites in one block: `c' V^-1` times the columns, and the kriging variance `C(0) - c' V^-1 c`.
    pub fn krige(&self, index: usize, whitened: &Mat<f64>, targets: &[Site]) -> (Mat<f64>, Vec<f64>) {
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
        let own = |index: usize, block: &SpatialBlock| {
            let inverse = self.factors[index].inverse_factor();
            Mat::from_fn(block.rows.len(), 1, |i, _| {
                (1.0 - inverse.col(i).squared_norm_l2()) / self.roots[block.rows[i]].powi(2)
            })
        };
        self.places.merge(&self.places.map(own)).col_as_slice(0).to_vec()
    }
}

impl RandomStructure for BlockCovariance {
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        if self.is_latent {
            return laplace::conditional_residuals(
                self,
                columns,
                &self.roots.iter().map(|root| root * root).collect::<Vec<_>>(),
            );
        }
        // Each row's standardized error of prediction from all the others. Whitening would depend on the rows' order.
        let given_the_others = |index: usize, _: &SpatialBlock| {
            let inverse = self.factors[index].inverse_factor();
            let deviations: Vec<f64> = inverse.col_iter().map(|column| column.norm_l2().recip()).collect();
            scale_rows(self.solve(index, &columns), &deviations)
        };
        (self.places.merge(&self.places.map(given_the_others)), vec![0.0; columns.nrows()])
    }

    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup> {
        let Places { coordinates, by, blocks } = &*self.places;
        let rows = scope.rows();
        let trend_only_note = |count: usize| {
            let message = format!(
                "{}: no place near the fitted rows is given, so the prediction is the trend alone",
                counted(count, "row")
            );
            (count > 0).then(|| Note::info("trend_only", message))
        };
        let mut unobserved_variances = vec![self.models[0].variance(blocks[0].sites[0]); rows];
        if !coordinates.axes.iter().chain(by).flat_map(Expr::names).all(|name| scope.column_named(name).is_some()) {
            return Ok(Blup { values: None, variances: Vec::new(), unobserved_variances, note: trend_only_note(rows) });
        }
        let by = (!by.is_empty()).then(|| Expr::call("c", by.clone()));
        let new = Places::new(coordinates, by.as_ref(), &Rows::All(rows), scope)?;
        let columns = columns()?;
        let known: HashMap<&String, usize> = blocks.iter().map(|block| &block.label).zip(0..).collect();
        let mut values = Mat::zeros(rows, columns.ncols());
        let mut variances = vec![0.0; rows];
        let mut unplaced = rows;
        scope.progress.stage("kriging", rows);
        for (block, &index) in new.blocks.iter().filter_map(|block| Some((block, known.get(&block.label)?))) {
            let whitened = self.whiten(index, &columns);
            let placed = block.rows.iter().zip(&block.sites).filter(|(_, site)| !(site[0] + site[1]).is_nan());
            let (own, sites): (Vec<usize>, Vec<Site>) = placed.unzip();
            let krige =
                |sites: &[Site]| scope.progress.advance(sites.len()).map(|()| self.krige(index, &whitened, sites));
            let blocks = sites.par_chunks(TARGETS_A_BLOCK).map(krige).collect::<Result<Vec<_>>>()?;
            for (&row, (kriged, &kriging_variance)) in
                own.iter().zip(blocks.iter().flat_map(|block| block.0.row_iter().zip(&block.1)))
            {
                values.row_mut(row).copy_from(kriged);
                (variances[row], unobserved_variances[row], unplaced) = (kriging_variance, 0.0, unplaced - 1);
            }
        }
        Ok(Blup { values: Some(values), variances, unobserved_variances, note: trend_only_note(unplaced) })
    }

    fn error_variance(&self) -> f64 {
        self.models.iter().map(|model| model.vgm.nugget).sum::<f64>() / self.models.len() as f64
    }

    fn spatial_part(&self, errors: &[f64]) -> Option<Vec<f64>> {
        (!self.is_latent).then(|| self.signal(errors))
    }

    fn covariance_model(&self) -> Option<&CovarianceModel> {
        // Where the blocks' models differ, the one of median sill stands for all.
        let mut models: Vec<&CovarianceModel> = self.models.iter().collect();
        models.sort_by(|a, b| a.vgm.sill().total_cmp(&b.vgm.sill()));
        models.get(models.len() / 2).copied()
    }
}
