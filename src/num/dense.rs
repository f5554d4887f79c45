//! Cholesky factors of dense covariance matrices.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::vector::dot;

/// A pivot this small beside its diagonal entry leaves no digit of a solution.
const SINGULAR: f64 = 1e-13;

/// Threads pay only on large matrices, and only outside work that is parallel already.
pub fn parallelism(size: usize) -> Par {
    if size > 700 && rayon::current_thread_index().is_none() { Par::rayon(0) } else { Par::Seq }
}

/// The lower triangular `L` of `A = L L'`.
#[derive(Clone)]
pub struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Factors `A`, of which only the lower triangle is read. `None` unless `A` is positive definite to working
    /// precision.
    pub fn new(mut lower: Mat<f64>) -> Option<Cholesky> {
        factor_in_place(lower.as_mut()).then_some(Cholesky(lower))
    }

    /// The factor of `L L'` for a lower triangular `L`, whose diagonal may have either sign.
    pub fn of_root(lower: Mat<f64>) -> Cholesky {
        Cholesky(Mat::from_fn(lower.nrows(), lower.ncols(), |i, j| lower[(i, j)] * lower[(j, j)].signum()))
    }

    pub fn size(&self) -> usize {
        self.0.nrows()
    }

    /// Multiplies `A` by a positive number.
    pub fn scale(&mut self, by: f64) {
        self.0 *= faer::Scale(by.sqrt());
    }

    pub fn pivot(&self, index: usize) -> f64 {
        self.0[(index, index)]
    }

    /// `L` itself.
    pub fn lower(&self) -> Mat<f64> {
        Mat::from_fn(self.size(), self.size(), |i, j| if i < j { 0.0 } else { self.0[(i, j)] })
    }

    /// `log |A| = 2 sum log L_ii`.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.0.diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// `L^-1` times the columns, which makes them uncorrelated.
    pub fn whiten(&self, columns: MatMut<f64>) {
        let par = parallelism(self.size().min(8 * columns.ncols()));
        solve_lower_triangular_in_place(self.0.as_ref(), columns, par);
    }

    /// `L^-T` times the columns; after [`Cholesky::whiten`], that solves the system.
    pub fn unwhiten(&self, columns: MatMut<f64>) {
        let par = parallelism(self.size().min(8 * columns.ncols()));
        solve_upper_triangular_in_place(self.0.transpose(), columns, par);
    }

    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        let size = right.len();
        self.whiten(MatMut::from_column_major_slice_mut(&mut right, size, 1));
        self.unwhiten(MatMut::from_column_major_slice_mut(&mut right, size, 1));
        right
    }

    /// `L^-1`.
    pub fn inverse_factor(&self) -> Mat<f64> {
        invert_lower(self.0.as_ref())
    }

    /// The lower triangle of `A^-1`.
    pub fn lower_inverse(&self) -> Mat<f64> {
        lower_square(&self.inverse_factor())
    }

    pub fn inverse(&self) -> Mat<f64> {
        let lower = self.lower_inverse();
        Mat::from_fn(self.size(), self.size(), |i, j| lower[(i.max(j), i.min(j))])
    }
}

/// Turns a lower triangle into its factor, and says whether the matrix is positive definite to working precision.
pub(super) fn factor_in_place(mut lower: MatMut<f64>) -> bool {
    let size = lower.nrows();
    let par = parallelism(lower.nrows());
    let diagonal: Vec<f64> = (0..size).map(|i| lower[(i, i)]).collect();
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, par, Default::default()));
    cholesky_in_place(lower.as_mut(), Default::default(), par, MemStack::new(&mut scratch), Default::default()).is_ok()
        && (0..size).all(|i| lower[(i, i)].powi(2) > SINGULAR * diagonal[i])
}

pub fn invert_lower(lower: MatRef<f64>) -> Mat<f64> {
    let mut inverse = Mat::zeros(lower.nrows(), lower.nrows());
    invert_lower_triangular(inverse.as_mut(), lower, parallelism(lower.nrows()));
    inverse
}

/// The lower triangle of `L'L`.
pub(super) fn lower_square(lower: &Mat<f64>) -> Mat<f64> {
    use BlockStructure::{TriangularLower as Lower, TriangularUpper as Upper};
    let mut square = Mat::zeros(lower.nrows(), lower.nrows());
    let par = parallelism(lower.nrows());
    matmul(&mut square, Lower, Accum::Replace, lower.transpose(), Upper, lower, Lower, 1.0, par);
    square
}

/// The symmetric matrix with this lower triangle, times the columns.
pub(super) fn symmetric_times(lower: &Mat<f64>, columns: &Mat<f64>) -> Mat<f64> {
    use BlockStructure::{Rectangular as Full, StrictTriangularUpper as Above, TriangularLower as Lower};
    let mut product = Mat::zeros(columns.nrows(), columns.ncols());
    let par = parallelism(lower.nrows());
    matmul(&mut product, Full, Accum::Replace, lower, Lower, columns, Full, 1.0, par);
    matmul(&mut product, Full, Accum::Add, lower.transpose(), Above, columns, Full, 1.0, par);
    product
}

/// `c'Ac` for each column `c`, from the lower triangle of the symmetric `A`.
pub fn quadratic_forms(mut lower: Mat<f64>, columns: &Mat<f64>) -> Vec<f64> {
    use BlockStructure::{Rectangular as Full, TriangularLower as Lower};
    // The lower triangle counts twice, and its diagonal once.
    (0..lower.nrows()).for_each(|i| lower[(i, i)] /= 2.0);
    let mut product = Mat::zeros(columns.nrows(), columns.ncols());
    matmul(&mut product, Full, Accum::Replace, &lower, Lower, columns, Full, 2.0, parallelism(lower.nrows()));
    (0..columns.ncols()).map(|j| dot(product.col_as_slice(j), columns.col_as_slice(j))).collect()
}

/// Adds `factor` times `C C'` to a lower triangle.
pub fn add_outer(lower: &mut Mat<f64>, factor: f64, columns: MatRef<f64>) {
    use BlockStructure::{Rectangular as Full, TriangularLower as Lower};
    let par = parallelism(lower.nrows());
    matmul(lower, Lower, Accum::Add, columns, Full, columns.transpose(), Full, factor, par);
}

/// The lower triangle of `X'X`, from blocks of the rows of `X`. The order of summation does not depend on the number of
/// threads.
pub fn gram(blocks: &[Mat<f64>]) -> Mat<f64> {
    const PARTS: usize = 4;
    let width = blocks.first().map_or(0, Mat::ncols);
    let sum = |blocks: &[Mat<f64>]| {
        let mut sum = Mat::zeros(width, width);
        blocks.iter().for_each(|block| add_outer(&mut sum, 1.0, block.transpose()));
        sum
    };
    let sums: Vec<Mat<f64>> = blocks.par_chunks(blocks.len().div_ceil(PARTS).max(1)).map(sum).collect();
    sums.into_iter().reduce(|a, b| a + b).unwrap_or_else(Mat::new)
}
