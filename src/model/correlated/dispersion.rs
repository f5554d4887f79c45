//! The log of the residual standard deviation as a linear function of some terms. Its mean over the rows is left to the
//! scale, which is profiled out.

use faer::Mat;

use super::column;
use super::gls::GlsProblem;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error;
use crate::error::{Result, listing};
use crate::num::vector::dot;
use crate::num::{RowBlocks, regress};
use crate::progress::Progress;

/// Each parameter costs a gradient whenever the curvature is found.
const MOST_PARAMETERS: usize = 500;
/// A residual this small beside the typical one is rounding error.
const EXACT: f64 = 1e-8;

#[derive(Clone)]
pub struct Dispersion {
    pub matrix: ModelMatrix,
    /// The coefficients of orthogonal columns of mean zero, one for each parameter.
    basis: Mat<f64>,
    /// The coefficients of a column of ones.
    pub constant: Vec<f64>,
    /// The columns that are not aliased.
    pub kept: Vec<usize>,
}

impl Dispersion {
    pub fn new(matrix: ModelMatrix, gls: &GlsProblem, scope: &Scope) -> Result<Dispersion> {
        let rows = gls.sample.len();
        let terms = matrix.design.formula.right_side();
        if matrix.design.names.len() > MOST_PARAMETERS {
            let count = matrix.design.names.len();
            let error = error!("`dispersion = ~ {terms}` has {count} coefficients, and the most is {MOST_PARAMETERS}");
            return Err(error.hint("use coarser groups"));
        }
        let r_factor = regress(&matrix, Some(&vec![1.0; rows]), None, scope.progress)?;
        if r_factor.rss > 1e-10 * rows as f64 {
            return Err(error!(
                "`dispersion = ~ {terms}` needs an intercept, or it would depend on the response's unit"
            ));
        }
        let least = EXACT * (dot(&gls.residuals, &gls.residuals) / rows as f64).sqrt();
        let is_informative: Vec<f64> = gls.residuals.iter().map(|residual| f64::from(residual.abs() > least)).collect();
        if is_informative.contains(&0.0) {
            let informed = regress(&matrix, None, Some(&is_informative), scope.progress)?;
            if informed.rank() < r_factor.rank() {
                let exact = gls.sample.row_numbers().zip(&is_informative).filter(|(_, weight)| **weight == 0.0);
                let rows = listing(exact.map(|(row, _)| row), 6);
                let error =
                    error!("`dispersion = ~ {terms}` gives a variance to rows that the terms fit exactly: {rows}");
                return Err(error.hint("pool those rows with another group, or leave them out"));
            }
        }
        let count = r_factor.rank() - 1;
        // At this length, a step of 1 in a parameter changes one level's standard deviation about e-fold.
        let length = (rows as f64 / count.max(1) as f64).sqrt();
        let centred = column(r_factor.effects()).qr().compute_Q();
        let basis = r_factor.whitener.transpose() * centred.get(.., 1..) * length;
        Ok(Dispersion { basis, constant: r_factor.solution(), kept: r_factor.kept, matrix })
    }

    pub fn count(&self) -> usize {
        self.basis.ncols()
    }

    pub fn bounds(&self) -> Vec<(f64, f64)> {
        const LARGEST: f64 = 14.0;
        vec![(-LARGEST, LARGEST); self.count()]
    }

    /// The standard deviation of each of the scope's rows, relative to the scale.
    pub fn deviations(&self, parameters: &[f64], scope: &Scope) -> Result<Vec<f64>> {
        let matrix: &dyn RowBlocks = &self.matrix.design.matrix(scope)?;
        Ok(matrix.times(&self.coefficients(parameters), scope.progress)?.iter().map(|log| log.exp()).collect())
    }

    /// The coefficients at these parameters, without the scale.
    pub fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        (&self.basis * column(parameters)).col_as_slice(0).to_vec()
    }

    /// The log of each row's standard deviation, relative to the scale.
    pub fn predictor(&self, parameters: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        (&self.matrix as &dyn RowBlocks).times(&self.coefficients(parameters), progress)
    }

    /// The derivative of each row's predictor by each parameter.
    pub fn columns(&self, progress: &Progress) -> Result<Mat<f64>> {
        let matrix: &dyn RowBlocks = &self.matrix;
        let mut columns = Mat::zeros(matrix.rows(), self.count());
        for k in 0..self.count() {
            columns.col_as_slice_mut(k).copy_from_slice(&matrix.times(self.basis.col_as_slice(k), progress)?);
        }
        Ok(columns)
    }

    /// The gradient by the parameters, from that by each row's predictor.
    pub fn gradient(&self, by_row: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let by_coefficient = (&self.matrix as &dyn RowBlocks).transposed_times(|row| by_row[row], progress)?;
        Ok((0..self.count()).map(|j| dot(self.basis.col_as_slice(j), &by_coefficient)).collect())
    }

    /// A start near the maximum: a few steps of Fisher scoring on the squares of the ordinary residuals.
    pub fn start(&self, gls: &GlsProblem, progress: &Progress) -> Result<Vec<f64>> {
        const STEPS: usize = 8;
        let rows = gls.sample.len() as f64;
        let information = 2.0 * rows / self.count() as f64;
        let mut parameters = vec![0.0; self.count()];
        for _ in 0..STEPS {
            let predictor = self.predictor(&parameters, progress)?;
            let square =
                |(row, log): (usize, &f64)| gls.sample.weight(row) * (gls.residuals[row] * (-log).exp()).powi(2);
            let squares: Vec<f64> = predictor.iter().enumerate().map(square).collect();
            let mean = squares.iter().sum::<f64>() / rows;
            let scores: Vec<f64> = squares.iter().map(|square| square / mean - 1.0).collect();
            let steps = self.gradient(&scores, progress)?;
            parameters.iter_mut().zip(steps).for_each(|(own, score)| *own += (score / information).clamp(-1.0, 1.0));
        }
        Ok(parameters)
    }
}
