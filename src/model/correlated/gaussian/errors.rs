//! The covariance `R = D C D` of the errors, in units of the scale: `C` from their correlation in time, and the diagonal
//! `D` from the weights and the dispersion.

use faer::Mat;
use rayon::prelude::*;

use super::series::Series;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::model::Correlation;
use crate::model::correlated::dispersion::Dispersion;
use crate::model::correlated::gls::GlsProblem;
use crate::model::correlated::scale_rows;
use crate::num::sparse::SparseSymmetric;
use crate::progress::Progress;

/// The parameters are those of the correlation, and then those of the dispersion.
pub struct ErrorModel {
    pub series: Series,
    pub dispersion: Option<Dispersion>,
    root_weights: Vec<f64>,
    pub bounds: Vec<(f64, f64)>,
    pub starts: Vec<Vec<f64>>,
}

/// The errors' covariance at some values of the parameters.
pub struct Errors {
    pub parameters: Vec<f64>,
    /// See [`Series::coefficients`].
    coefficients: Vec<f64>,
    /// The diagonal of `D^-1`.
    roots: Vec<f64>,
    /// `log |R|`, with the weights taken out.
    pub log_determinant: f64,
}

impl ErrorModel {
    pub fn new(
        correlation: Option<&Correlation>,
        dispersion: Option<ModelMatrix>,
        gls: &GlsProblem,
        scope: &Scope,
    ) -> Result<ErrorModel> {
        let root_weights: Vec<f64> = gls.weights().iter().map(|weight| weight.sqrt()).collect();
        let series = match correlation {
            Some(correlation) => {
                let residuals: Vec<f64> = gls.residuals.iter().zip(&root_weights).map(|(e, root)| e * root).collect();
                Series::new(correlation, &gls.sample.rows, &residuals, scope)?
            }
            None => Series::independent(gls.sample.len()),
        };
        let dispersion = dispersion.map(|matrix| Dispersion::new(matrix, gls, scope)).transpose()?;
        let (mut starts, mut bounds) = series.search();
        if let Some(dispersion) = &dispersion {
            let own = dispersion.start(gls, scope.progress)?;
            // Ordinary residuals hold the random effects too, so equal variances are a second guess.
            let equal = [starts[0].clone(), vec![0.0; own.len()]].concat();
            starts.iter_mut().for_each(|start| start.extend(&own));
            starts.push(equal);
            bounds.extend(dispersion.bounds());
        }
        Ok(ErrorModel { series, dispersion, root_weights, bounds, starts })
    }

    /// The parameters of the correlation, and those of the dispersion.
    pub fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        parameters.split_at(parameters.len() - self.dispersion.as_ref().map_or(0, Dispersion::count))
    }

    /// `None` where the covariance is singular.
    pub fn at(&self, parameters: &[f64], progress: &Progress) -> Result<Option<Errors>> {
        let (of_correlation, of_dispersion) = self.split(parameters);
        let Some(coefficients) = self.series.coefficients(of_correlation) else { return Ok(None) };
        let mut roots = self.root_weights.clone();
        if let Some(dispersion) = &self.dispersion {
            // These logs sum to zero, so they add nothing to the determinant.
            let logs = dispersion.predictor(of_dispersion, progress)?;
            roots.iter_mut().zip(logs).for_each(|(root, log)| *root *= (-log).exp());
        }
        let log_determinant = self.series.log_determinant(&coefficients);
        Ok(log_determinant.is_finite().then(|| Errors {
            parameters: parameters.to_vec(),
            coefficients,
            roots,
            log_determinant,
        }))
    }

    /// `W = R^-1`.
    pub fn precision(&self, errors: &Errors) -> SparseSymmetric {
        self.series.inverse(|[i, j]| errors.coefficients[i] * errors.coefficients[j]).scaled(&errors.roots)
    }

    /// Without a dispersion, `W` is a combination of fixed matrices, one for each of [`Series::products`]. These are
    /// given if there are at `most` so many, as under an autoregression with few different gaps.
    pub fn components(&self, most: usize) -> Option<impl ParallelIterator<Item = SparseSymmetric>> {
        let products: Vec<[usize; 2]> = self.series.products().take(most + 1).collect();
        let component = |own: [usize; 2]| self.series.inverse(|pair| f64::from(pair == own)).scaled(&self.root_weights);
        (self.dispersion.is_none() && products.len() <= most).then(|| products.into_par_iter().map(component))
    }

    /// The gradient of `tr(G W) + log |R|` by the parameters, for the `adjoint` `G`.
    pub fn gradient(
        &self,
        errors: &Errors,
        precision: &SparseSymmetric,
        adjoint: SparseSymmetric,
        progress: &Progress,
    ) -> Result<Vec<f64>> {
        let of_dispersion = self.dispersion.as_ref().map(|dispersion| {
            let mut by_row = vec![0.0; errors.roots.len()];
            adjoint.zip_with(precision, |g, w| g * w).for_each(|row, _, product| by_row[row] -= 2.0 * product);
            dispersion.gradient(&by_row, progress)
        });
        let of_correlation = self.split(&errors.parameters).0;
        let mut gradient = self.series.gradient(of_correlation, &errors.coefficients, &adjoint.scaled(&errors.roots));
        gradient.extend(of_dispersion.transpose()?.into_iter().flatten());
        Ok(gradient)
    }

    /// The whitened residuals, which are independent and of one variance.
    pub fn whiten(&self, errors: &Errors, residuals: &[f64]) -> Vec<f64> {
        let scaled: Vec<f64> = residuals.iter().zip(&errors.roots).map(|(residual, root)| residual * root).collect();
        self.series.whiten(&errors.coefficients, &scaled)
    }

    /// `R` times the columns.
    pub fn times(&self, errors: &Errors, columns: Mat<f64>) -> Mat<f64> {
        let deviations: Vec<f64> = errors.roots.iter().map(|root| root.recip()).collect();
        scale_rows(self.series.times(&errors.coefficients, scale_rows(columns, &deviations)), &deviations)
    }
}
