//! A tall matrix that exists only as blocks of rows, each small enough for the cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

use super::vector::{add_scaled, dot, vectorized};
use crate::error::Result;
use crate::progress::Progress;

/// Enough row ranges to keep the cores of a server busy.
const PARTS: usize = 64;

/// `each(row)` for every row, in order. Only many rows are worth the threads.
pub fn by_row<T: Send, C: FromIterator<T> + FromParallelIterator<T>>(
    rows: usize,
    each: impl Fn(usize) -> T + Sync,
) -> C {
    const SERIAL_ROWS: usize = 16_384;
    if rows <= SERIAL_ROWS { (0..rows).map(each).collect() } else { (0..rows).into_par_iter().map(&each).collect() }
}

/// faer's matrix products leave the upper halves of the vector registers in use. Until those are cleared, each scalar
/// instruction waits for the last one that wrote its register, and a loop over rows can take seven times as long.
fn clear_wide_registers() {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        unsafe { std::arch::x86_64::_mm256_zeroupper() };
    }
}

/// How a matrix's columns are stored. The many columns of a factor are mostly zeros, so they share a **slot**, which
/// holds one column and its value for each row.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub width: usize,
    /// The columns that are stored in full, in rising order.
    pub dense: Vec<usize>,
    pub slots: usize,
    /// For each column, whether it holds only zeros and ones.
    pub indicator: Vec<bool>,
    /// Whether column 0 is all ones.
    pub intercept: bool,
}

impl Layout {
    pub fn dense(width: usize) -> Layout {
        Layout { width, dense: (0..width).collect(), indicator: vec![false; width], ..Layout::default() }
    }

    pub(super) fn block_rows(&self) -> usize {
        const CACHED_NUMBERS: usize = 16_384;
        (CACHED_NUMBERS / (self.dense.len() + 1)).clamp(256, 1024).next_multiple_of(16)
    }
}

pub struct Block<'a> {
    pub layout: &'a Layout,
    pub rows: Range<usize>,
    /// The dense columns one after the other, then the response.
    pub(super) values: Vec<f64>,
    pub(super) slots: Vec<(Vec<u32>, Vec<f64>)>,
}

impl<'a> Block<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Block { layout, rows: 0..0, values: Vec::new(), slots: vec![Default::default(); layout.slots] }
    }

    pub(super) fn load(&mut self, matrix: &(impl RowBlocks + ?Sized), rows: Range<usize>) {
        self.values.resize(rows.len() * (self.layout.dense.len() + 1), 0.0);
        for (columns, values) in &mut self.slots {
            columns.resize(rows.len(), 0);
            values.resize(rows.len(), 0.0);
        }
        self.rows = rows;
        clear_wide_registers();
        matrix.fill(self);
    }

    /// Writes the rows of a matrix of the same width into this block, whose columns are all dense.
    pub fn fill_densely(&mut self, matrix: &(impl RowBlocks + ?Sized)) {
        if matrix.layout().slots == 0 {
            return matrix.fill(self);
        }
        let mut sparse = Block::new(matrix.layout());
        sparse.load(matrix, self.rows.clone());
        self.values.fill(0.0);
        sparse.for_each(|row, column, value| self.values[column * self.rows.len() + row] += value);
    }

    /// The `index`th dense column.
    pub fn dense_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.rows.len()..][..self.rows.len()]
    }

    pub fn slot_mut(&mut self, index: usize) -> (&mut [u32], &mut [f64]) {
        let (columns, values) = &mut self.slots[index];
        (columns, values)
    }

    /// The column that least squares explains by the others.
    pub fn response_mut(&mut self) -> &mut [f64] {
        self.dense_mut(self.layout.dense.len())
    }

    /// The dense columns.
    pub fn dense(&self) -> MatRef<'_, f64> {
        self.dense_and_response().subcols(0, self.layout.dense.len())
    }

    pub(super) fn dense_and_response(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.rows.len(), self.layout.dense.len() + 1)
    }

    /// The square roots of this block's weights, given the weights of all rows.
    pub fn root_weights(&self, weights: Option<&(impl AsRef<[f64]> + ?Sized)>) -> Option<Vec<f64>> {
        weights.map(|weights| weights.as_ref()[self.rows.clone()].iter().map(|weight| weight.sqrt()).collect())
    }

    /// Multiplies each row, with its response, by its factor.
    pub fn scale_rows(&mut self, factors: &[f64]) {
        let slots = self.slots.iter_mut().map(|(_, values)| values.as_mut_slice());
        for column in self.values.chunks_exact_mut(factors.len()).chain(slots) {
            vectorized(
                #[inline(always)]
                || column.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor),
            );
        }
    }

    /// Visits each stored entry as (row within the block, column, value).
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (&column, values) in self.layout.dense.iter().zip(self.values.chunks_exact(self.rows.len())) {
            values.iter().enumerate().for_each(|(row, &value)| visit(row, column, value));
        }
        for (columns, values) in &self.slots {
            columns
                .iter()
                .zip(values)
                .enumerate()
                .for_each(|(row, (&column, &value))| visit(row, column as usize, value));
        }
    }

    /// `X b` on this block's rows.
    pub fn times(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.rows.len()];
        for (&column, values) in self.layout.dense.iter().zip(self.values.chunks_exact(self.rows.len())) {
            add_scaled(&mut product, coefficients[column], values);
        }
        for (columns, values) in &self.slots {
            for ((sum, &column), value) in product.iter_mut().zip(columns).zip(values) {
                *sum += coefficients[column as usize] * value;
            }
        }
        product
    }

    /// `sum += X' factors`, on this block's rows.
    pub fn add_rows(&self, factors: &[f64], sum: &mut [f64]) {
        for (&column, values) in self.layout.dense.iter().zip(self.values.chunks_exact(self.rows.len())) {
            sum[column] += dot(values, factors);
        }
        for (columns, values) in &self.slots {
            columns
                .iter()
                .zip(values)
                .zip(factors)
                .for_each(|((&column, value), factor)| sum[column as usize] += value * factor);
        }
    }

    /// `map` applied to each row: column `i` of the result is `map` times row `i` of the block.
    pub fn mapped_by(&self, map: &Mat<f64>) -> Mat<f64> {
        let dense = &self.layout.dense;
        let mut mapped = Mat::zeros(map.nrows(), self.rows.len());
        let rows = self.dense().transpose();
        if self.slots.is_empty() {
            matmul(&mut mapped, Accum::Replace, map, rows, 1.0, Par::Seq);
        } else {
            let dense_map = Mat::from_fn(map.nrows(), dense.len(), |i, j| map[(i, dense[j])]);
            matmul(&mut mapped, Accum::Replace, dense_map, rows, 1.0, Par::Seq);
        }
        clear_wide_registers();
        for (columns, values) in &self.slots {
            for (row, (&column, &value)) in columns.iter().zip(values).enumerate() {
                add_scaled(mapped.col_as_slice_mut(row), value, map.col_as_slice(column as usize));
            }
        }
        mapped
    }
}

pub trait RowBlocks: Send + Sync {
    fn rows(&self) -> usize;

    fn layout(&self) -> &Layout;

    /// Writes every dense column and slot of `block.rows`.
    fn fill(&self, block: &mut Block);
}

impl dyn RowBlocks + '_ {
    /// Folds the blocks of `parts` row ranges in parallel. The ranges do not depend on the number of threads.
    pub fn fold<T: Send>(
        &self,
        parts: usize,
        progress: &Progress,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &mut Block) + Sync,
    ) -> Result<Vec<T>> {
        let block_rows = self.layout().block_rows();
        let part_rows = self.rows().div_ceil(parts).next_multiple_of(block_rows).max(block_rows);
        let fold_from = |first: usize| {
            let mut total = start();
            let mut block = Block::new(self.layout());
            for row in (first..self.rows().min(first + part_rows)).step_by(block_rows) {
                block.load(self, row..self.rows().min(row + block_rows));
                add(&mut total, &mut block);
                progress.advance(block.rows.len())?;
            }
            Ok(total)
        };
        match self.rows().div_ceil(part_rows) {
            0 | 1 => Ok(vec![fold_from(0)?]), // A small job does not wait for threads to start.
            parts => (0..parts).into_par_iter().map(|part| fold_from(part * part_rows)).collect(),
        }
    }

    /// Concatenates what `each` gives for every block.
    pub fn flat_map<T: Send>(&self, progress: &Progress, each: impl Fn(&mut Block) -> Vec<T> + Sync) -> Result<Vec<T>> {
        let parts = self.fold(PARTS, progress, Vec::new, |all, block| all.append(&mut each(block)))?;
        let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|part| all.extend(part));
        Ok(all)
    }

    pub fn times(&self, coefficients: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        // Each block writes to its own place, since joining the parts would hold a long product twice.
        let block_rows = self.layout().block_rows();
        let mut product = vec![0.0; self.rows()];
        let places: Vec<Mutex<&mut [f64]>> = product.chunks_mut(block_rows).map(Mutex::new).collect();
        let write = |(): &mut (), block: &mut Block| {
            let mut place = places[block.rows.start / block_rows].lock().unwrap_or_else(PoisonError::into_inner);
            place.copy_from_slice(&block.times(coefficients));
        };
        self.fold(PARTS, progress, || (), write)?;
        drop(places);
        Ok(product)
    }

    /// `X'v`, for the vector whose entry in each row `entry` gives.
    pub fn transposed_times(&self, entry: impl Fn(usize) -> f64 + Sync, progress: &Progress) -> Result<Vec<f64>> {
        let zeros = || vec![0.0; self.layout().width];
        let add = |sum: &mut Vec<f64>, block: &mut Block| {
            block.add_rows(&block.rows.clone().map(&entry).collect::<Vec<_>>(), sum)
        };
        let mut total = zeros();
        self.fold(PARTS, progress, zeros, add)?.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
        Ok(total)
    }

    /// `summarize(map x)` for each row `x`.
    pub fn measure_rows<T: Send>(
        &self,
        map: &Mat<f64>,
        progress: &Progress,
        summarize: impl Fn(&[f64]) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.flat_map(progress, |block| {
            let mapped = block.mapped_by(map);
            (0..mapped.ncols()).map(|row| summarize(mapped.col_as_slice(row))).collect()
        })
    }
}
