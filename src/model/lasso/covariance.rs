//! The Gaussian lasso from cross-products. Those of the rows outside a fold are the whole's less the fold's own, so one
//! pass over the data serves every fold.

use faer::Mat;
use rayon::prelude::*;

use super::path::{ALONG_PATH, Point, Problem, REPORTED, Solver, tolerance};
use crate::data::Rows;
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::model::standardized::Standardization;
use crate::num::elastic_net::Hessian;
use crate::num::vector::dot;
use crate::num::{Block, RowBlocks, cross_products, memory};

/// A variance this small, where the whole sample's is 1, is the rounding error of a subtraction.
const CONSTANT: f64 = 1e-12;

pub struct CrossProducts<'a> {
    problem: &'a Problem<'a>,
    /// For each fold, the weighted cross-products of the ones, the standardized columns and the centred response.
    of_folds: Vec<Mat<f64>>,
    total: Mat<f64>,
    mean: f64,
    whole: Moments,
}

/// The means and covariances of some rows. Of the vectors, the last entry is the response's.
struct Moments {
    means: Vec<f64>,
    covariance: Mat<f64>,
    /// The standard deviations, with zero for the response.
    scales: Vec<f64>,
}

impl<'a> CrossProducts<'a> {
    /// The model must have an intercept.
    pub fn new(problem: &'a Problem<'a>, matrix: &ModelMatrix, columns: &Standardization) -> Result<Self> {
        let Problem { y, shares, fold_of, folds, progress, .. } = *problem;
        let layout = matrix.layout();
        let size = layout.width + 1;
        let squares = (folds + 2 + folds.min(rayon::current_num_threads())) as f64;
        let what = || format!("a lasso of {} columns", layout.width);
        memory::require(squares * (size as f64).powi(2), what, "use fewer columns")?;

        let response = |row: usize| y[row] - problem.offset_in(row);
        let mean: f64 = (0..y.len()).map(|row| shares[row] * response(row)).sum();
        let shift = |&j: &usize| if j == 0 { 0.0 } else { columns.centres[j] };
        let shifts: Vec<f64> = layout.dense.iter().map(shift).chain([mean]).collect();
        let factor = |j: usize| if j == 0 || j == layout.width { 1.0 } else { columns.factor(j) };
        let factors: Vec<f64> = (0..size).map(factor).collect();
        // The columns of a factor stay sparse, and are centred afterwards.
        let is_sparse = |j: usize| j < layout.width && layout.dense.binary_search(&j).is_err();
        let centres: Vec<f64> = (0..size).map(|j| if is_sparse(j) { columns.centres[j] } else { 0.0 }).collect();
        let of_fold = |fold: usize| {
            let rows = Rows::keeping(y.len(), |row| folds == 0 || fold_of[row] == fold);
            let prepare = |block: &mut Block| {
                let own = block.rows.clone().map(|index| rows.get(index));
                block.response_mut().iter_mut().zip(own.clone()).for_each(|(out, row)| *out = response(row));
                (Some(own.map(|row| shares[row].sqrt()).collect()), 0.0)
            };
            let lower = cross_products(&matrix.take(&rows), &shifts, progress, prepare)?;
            let sums = lower.col_as_slice(0);
            Ok(Mat::from_fn(size, size, |i, j| {
                let moved = centres[i] * centres[j] * sums[0] - centres[i] * sums[j] - centres[j] * sums[i];
                (lower[(i.max(j), i.min(j))] + moved) * factors[i] * factors[j]
            }))
        };
        progress.stage("forming cross-products", y.len());
        let mut of_folds: Vec<Mat<f64>> = (0..folds.max(1)).into_par_iter().map(of_fold).collect::<Result<_>>()?;
        let total = of_folds.iter().fold(Mat::zeros(size, size), |total, own| total + own);
        of_folds.truncate(folds);
        Ok(CrossProducts { problem, whole: Moments::new(total.clone()), of_folds, total, mean })
    }

    /// Takes a fit to the minimum at `lambda`, and says whether it converged.
    fn descend(&self, moments: &Moments, slopes: &mut [f64], lambda: f64, precision: f64) -> Result<bool> {
        let scores = moments.scores(slopes);
        let penalty = self.problem.penalty(lambda, moments.spread(), &moments.scales);
        let tolerance = tolerance(precision, lambda, self.whole.spread());
        penalty.minimize(&moments.covariance, &scores, slopes, tolerance, self.problem.progress)
    }

    fn point(&self, slopes: &[f64]) -> Point {
        Point {
            intercept: self.mean + self.whole.intercept(slopes),
            slopes: slopes[..slopes.len() - 1].to_vec(),
            deviance: self.whole.sum_of_squares(slopes, &self.total),
        }
    }

    fn held_out_losses(&self, own: &Mat<f64>, lambdas: &[f64]) -> Result<Vec<f64>> {
        let moments = Moments::new(&self.total - own);
        let mut slopes = vec![0.0; own.ncols()];
        let mut losses = Vec::new();
        for &lambda in lambdas {
            if !self.descend(&moments, &mut slopes, lambda, ALONG_PATH)? {
                break;
            }
            losses.push(moments.sum_of_squares(&slopes, own));
            self.problem.progress.advance(1)?;
        }
        Ok(losses)
    }
}

impl Moments {
    fn new(mut products: Mat<f64>) -> Moments {
        let size = products.ncols();
        let weight = products[(0, 0)];
        let means: Vec<f64> = products.col_as_slice(0).iter().map(|sum| sum / weight).collect();
        for j in 0..size {
            let column = products.col_as_slice_mut(j).iter_mut().zip(&means);
            column.for_each(|(product, mean)| *product = *product / weight - mean * means[j]);
        }
        let scale = |j: usize| if j + 1 < size && products[(j, j)] > CONSTANT { products[(j, j)].sqrt() } else { 0.0 };
        Moments { means, scales: (0..size).map(scale).collect(), covariance: products }
    }

    /// The standard deviation of the response.
    fn spread(&self) -> f64 {
        let last = self.means.len() - 1;
        self.covariance[(last, last)].max(0.0).sqrt()
    }

    /// The covariance of each column with the residuals.
    fn scores(&self, slopes: &[f64]) -> Vec<f64> {
        self.covariance.times(&residual_weights(slopes))
    }

    fn intercept(&self, slopes: &[f64]) -> f64 {
        dot(&self.means, &residual_weights(slopes))
    }

    /// The sum of squared residuals, under the fit of these moments, of the rows that have these cross-products.
    fn sum_of_squares(&self, slopes: &[f64], products: &Mat<f64>) -> f64 {
        let mut weights = residual_weights(slopes);
        weights[0] = -self.intercept(slopes);
        dot(&weights, &products.times(&weights)).max(0.0)
    }
}

/// The combination of the columns and the response that is the residual, but for the intercept.
fn residual_weights(slopes: &[f64]) -> Vec<f64> {
    slopes[..slopes.len() - 1].iter().map(|slope| -slope).chain([1.0]).collect()
}

impl Solver for CrossProducts<'_> {
    fn null(&self) -> (Point, f64) {
        let zeros = vec![0.0; self.total.ncols()];
        let scores = self.whole.scores(&zeros);
        let unpenalized = self.problem.penalty(0.0, 1.0, &self.whole.scales);
        let sizes = scores.iter().enumerate().map(|(j, &score)| unpenalized.violation(j, 0.0, score));
        (self.point(&zeros), sizes.fold(0.0, f64::max))
    }

    fn paths(&self, lambdas: &[f64]) -> Result<(Vec<Point>, Vec<Vec<f64>>)> {
        let progress = self.problem.progress;
        let mut slopes = vec![0.0; self.total.ncols()];
        let null_deviance = self.point(&slopes).deviance;
        let mut points = Vec::new();
        progress.stage("following the path", lambdas.len());
        for &lambda in lambdas {
            if self.problem.is_complete(&points, null_deviance)
                || !self.descend(&self.whole, &mut slopes, lambda, ALONG_PATH)?
            {
                break;
            }
            points.push(self.point(&slopes));
            progress.advance(1)?;
        }
        progress.stage("cross-validating", self.of_folds.len() * points.len());
        let losses = self.of_folds.par_iter().map(|own| self.held_out_losses(own, &lambdas[..points.len()]));
        let losses = losses.collect::<Result<_>>()?;
        Ok((points, losses))
    }

    fn refine(&self, start: &Point, lambda: f64) -> Result<Option<Point>> {
        let mut slopes = [&start.slopes[..], &[0.0]].concat();
        Ok(self.descend(&self.whole, &mut slopes, lambda, REPORTED)?.then(|| self.point(&slopes)))
    }
}
