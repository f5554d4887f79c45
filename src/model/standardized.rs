//! The columns of a model matrix as a penalty sees them: centred, and of unit variance.

use faer::Mat;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bail;
use crate::error::Result;
use crate::num::summary::{mean, order};
use crate::num::vector::add_scaled;
use crate::num::{Block, RowBlocks, memory};
use crate::progress::Progress;

/// A standard deviation this small beside the mean is rounding error.
const CONSTANT: f64 = 1e-12;

pub struct Standardization {
    /// The weighted mean of each column, or zeros for a model with no intercept.
    pub centres: Vec<f64>,
    /// The weighted standard deviation of each column, over n. Zero for a column that is left out, as the intercept is.
    pub scales: Vec<f64>,
}

impl Standardization {
    /// The `shares` are the rows' weights, and sum to 1.
    pub fn new(matrix: &dyn RowBlocks, shares: &[f64], progress: &Progress) -> Result<Standardization> {
        const PARTS: usize = 8;
        let width = matrix.layout().width;
        let means = matrix.transposed_times(|row| shares[row], progress)?;
        // For each column, the sum of squares of the entries that are stored, and then their total weight.
        let add = |sums: &mut Vec<f64>, block: &mut Block| {
            let shares = &shares[block.rows.clone()];
            block.for_each(|row, column, value| {
                sums[2 * column] += shares[row] * (value - means[column]).powi(2);
                sums[2 * column + 1] += shares[row];
            })
        };
        let mut sums = vec![0.0; 2 * width];
        let parts = matrix.fold(PARTS, progress, || vec![0.0; 2 * width], add)?;
        parts.iter().for_each(|part| add_scaled(&mut sums, 1.0, part));
        if !sums.iter().all(|sum| sum.is_finite()) {
            bail!("the values are too large to compute with: their squares overflow");
        }
        let scale = |j: usize| {
            let is_dense = matrix.layout().dense.binary_search(&j).is_ok();
            let of_zeros = if is_dense { 0.0 } else { (1.0 - sums[2 * j + 1]).max(0.0) * means[j].powi(2) };
            Some((sums[2 * j] + of_zeros).sqrt()).filter(|scale| *scale > CONSTANT * means[j].abs()).unwrap_or(0.0)
        };
        let scales = (0..width).map(scale).collect();
        Ok(Standardization { centres: if matrix.layout().intercept { means } else { vec![0.0; width] }, scales })
    }

    /// Each column that is a linear function of one earlier column, with that column. Two such columns have products of
    /// the same size with any contrast of the rows, and two random contrasts tell all others apart.
    pub fn repeats(&self, matrix: &dyn RowBlocks, progress: &Progress) -> Result<Vec<(usize, usize)>> {
        const ROUNDING: f64 = 1e-10;
        let mut random = StdRng::seed_from_u64(1);
        let varying: Vec<usize> = (0..self.scales.len()).filter(|&j| self.scales[j] > 0.0).collect();
        let mut sizes = || -> Result<Vec<f64>> {
            let draws: Vec<f64> = (0..matrix.rows()).map(|_| random.random()).collect();
            let centre = if matrix.layout().intercept { mean(&draws) } else { 0.0 };
            let products = matrix.transposed_times(|row| draws[row] - centre, progress)?;
            Ok(varying.iter().map(|&j| products[j].abs() / self.scales[j] / (draws.len() as f64).sqrt()).collect())
        };
        let probes = [sizes()?, sizes()?];
        let are_alike = |a: &usize, b: &usize| probes.iter().all(|sizes| (sizes[*a] - sizes[*b]).abs() < ROUNDING);
        let mut repeats = Vec::new();
        for alike in order(&probes[0]).chunk_by(are_alike) {
            let first = alike.iter().copied().min().unwrap_or(0);
            repeats
                .extend(alike.iter().filter(|&&other| other != first).map(|&other| (varying[other], varying[first])));
        }
        repeats.sort_unstable();
        Ok(repeats)
    }

    /// These columns, standardized and stored in full. One that is left out is all zeros.
    pub fn dense(&self, matrix: &dyn RowBlocks, columns: &[usize], progress: &Progress) -> Result<Mat<f64>> {
        let rows = matrix.rows();
        let what = || format!("a penalized fit of {rows} rows and {} columns", columns.len());
        memory::require(rows as f64 * columns.len() as f64, what, "use fewer rows or columns")?;
        let mut places = vec![None; self.scales.len()];
        columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        let add = |dense: &mut Mat<f64>, block: &mut Block| {
            block.for_each(|row, column, value| {
                if let Some(place) = places[column] {
                    dense[(block.rows.start + row, place)] += value;
                }
            })
        };
        let mut dense = matrix.fold(1, progress, || Mat::zeros(rows, columns.len()), add)?.remove(0);
        for (place, &column) in columns.iter().enumerate() {
            let factor = self.factor(column);
            dense.col_as_slice_mut(place).iter_mut().for_each(|x| *x = (*x - self.centres[column]) * factor);
        }
        Ok(dense)
    }

    /// What takes a centred column to unit variance, and a standardized coefficient back to the column's own units.
    pub fn factor(&self, column: usize) -> f64 {
        if self.scales[column] > 0.0 { self.scales[column].recip() } else { 0.0 }
    }

    /// The coefficients of the model matrix, from those of the standardized columns and from any intercept.
    pub fn restore(&self, intercept: Option<f64>, slopes: &[f64]) -> Vec<f64> {
        let mut solution: Vec<f64> = slopes.iter().enumerate().map(|(j, slope)| slope * self.factor(j)).collect();
        if let Some(intercept) = intercept {
            solution[0] = intercept - solution.iter().zip(&self.centres).map(|(b, centre)| b * centre).sum::<f64>();
        }
        solution
    }
}
