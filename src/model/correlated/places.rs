//! The sites of the rows, in groups that are independent of each other.

use faer::Mat;
use rayon::prelude::*;

use super::group_rows;
use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::geo::Site;
use crate::lang::Expr;
use crate::model::Coordinates;
use crate::num::memory;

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
    pub by: Vec<Expr>,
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

    /// The rows of the largest block.
    pub fn largest(&self) -> usize {
        self.blocks.iter().map(|block| block.rows.len()).max().unwrap_or(0)
    }

    /// Refuses an exact covariance that would not fit, with so many columns beside it.
    pub fn require_memory(&self, columns: usize, instead: &str) -> Result<()> {
        let largest = self.largest();
        let at_once = self.blocks.len().min(rayon::current_num_threads());
        let numbers = 2.0 * self.work(2) + (3 * at_once * largest * largest + 4 * self.rows() * columns) as f64;
        memory::require(numbers, || format!("the exact covariance of {largest} rows"), instead)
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
