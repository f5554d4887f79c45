//! A symmetric matrix with few entries off its diagonal, such as the precision of errors in a time series.

use std::sync::Arc;

use faer::Mat;

#[derive(Clone)]
pub struct SparseSymmetric {
    pub diagonal: Vec<f64>,
    /// The row and column of each entry on one side of the diagonal.
    pub pairs: Arc<Vec<[u32; 2]>>,
    pub off_diagonal: Vec<f64>,
}

impl From<Vec<f64>> for SparseSymmetric {
    fn from(diagonal: Vec<f64>) -> Self {
        SparseSymmetric { diagonal, pairs: Arc::default(), off_diagonal: Vec::new() }
    }
}

impl SparseSymmetric {
    pub fn zeros(size: usize, pairs: &Arc<Vec<[u32; 2]>>) -> SparseSymmetric {
        SparseSymmetric { diagonal: vec![0.0; size], pairs: pairs.clone(), off_diagonal: vec![0.0; pairs.len()] }
    }

    /// Visits each entry, on both sides of the diagonal, as (row, column, value).
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        self.diagonal.iter().enumerate().for_each(|(i, &value)| visit(i, i, value));
        for (&[i, j], &value) in self.pairs.iter().zip(&self.off_diagonal) {
            visit(i as usize, j as usize, value);
            visit(j as usize, i as usize, value);
        }
    }

    pub fn times(&self, columns: &Mat<f64>) -> Mat<f64> {
        let mut product = Mat::zeros(columns.nrows(), columns.ncols());
        for k in 0..columns.ncols() {
            let column = columns.col_as_slice(k);
            let sums = product.col_as_slice_mut(k);
            self.for_each(|i, j, value| sums[i] += value * column[j]);
        }
        product
    }

    /// Adds `v v'` wherever the matrix has an entry.
    pub fn add_outer(&mut self, vector: &[f64]) {
        self.diagonal.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value * value);
        for (sum, &[i, j]) in self.off_diagonal.iter_mut().zip(self.pairs.iter()) {
            *sum += vector[i as usize] * vector[j as usize];
        }
    }

    /// `D A D`, for the diagonal matrix `D` of these `factors`.
    pub fn scaled(mut self, factors: &[f64]) -> SparseSymmetric {
        self.diagonal.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor * factor);
        for (&[i, j], value) in self.pairs.iter().zip(&mut self.off_diagonal) {
            *value *= factors[i as usize] * factors[j as usize];
        }
        self
    }

    /// The matrix of `combine(a, b)` for the entries of this and of an `other` with the same pairs.
    pub fn zip_with(&self, other: &SparseSymmetric, combine: impl Fn(f64, f64) -> f64) -> SparseSymmetric {
        let each = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect();
        SparseSymmetric {
            diagonal: each(&self.diagonal, &other.diagonal),
            pairs: self.pairs.clone(),
            off_diagonal: each(&self.off_diagonal, &other.off_diagonal),
        }
    }
}
