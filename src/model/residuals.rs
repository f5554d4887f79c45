//! Residuals of each kind, and leverage.

use faer::{Mat, MatRef};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Model;
use crate::data::Numbers;
use crate::error::Result;
use crate::num::distributions::normal_quantile;
use crate::num::vector::{add_scaled, dot};
use crate::num::{RowBlocks, by_row};
use crate::progress::Progress;

/// A row with more leverage than this is fitted exactly, whatever its value.
pub const FULL_LEVERAGE: f64 = 1.0 - 1e-10;

impl Model {
    /// Observed minus fitted.
    pub fn residuals(&self) -> Vec<f64> {
        self.sample.response.values.iter().zip(self.fitted.iter()).map(|(y, fit)| y - fit).collect()
    }

    /// For a fit whose residuals are correlated over space, their whitened form.
    pub fn decorrelated(&self) -> Option<&Vec<f64>> {
        self.correlated()?.decorrelated.as_ref()
    }

    /// Residuals that share one variance if the model is right.
    pub fn pearson_residuals(&self) -> Vec<f64> {
        if let Some(decorrelated) = self.decorrelated() {
            return decorrelated.clone();
        }
        let (y, predictor, family) = (&self.sample.response.values, self.predictor(), self.family());
        let residual = |row: usize| {
            let variance = family.map_or(1.0, |family| family.variance(family.link.mean(predictor[row])));
            let plain = y[row] - self.fitted[row];
            if plain == 0.0 { plain } else { plain * (self.sample.weight(row) / variance).sqrt() }
        };
        if self.sample.weights.is_none() && family.is_none() { self.residuals() } else { by_row(y.len(), residual) }
    }

    /// Residuals whose squares sum to the deviance.
    pub fn deviance_residuals(&self) -> Vec<f64> {
        let Some(family) = self.family() else { return self.pearson_residuals() };
        let (y, predictor) = (&self.sample.response.values, self.predictor());
        by_row(y.len(), |row| {
            let mean = family.link.mean(predictor[row]);
            let size = (self.sample.weight(row) * family.deviance(y[row], mean)).max(0.0).sqrt();
            size.copysign(family.residual(y[row], mean))
        })
    }

    /// What R's `residuals` gives: observed minus fitted, or for a family the deviance residuals.
    pub fn usual_residuals(&self) -> Vec<f64> {
        if self.family().is_some() { self.deviance_residuals() } else { self.residuals() }
    }

    /// Residuals on the scale of the link.
    pub fn working_residuals(&self) -> Vec<f64> {
        let mut residuals = self.residuals();
        let imperfect = residuals.iter_mut().zip(self.predictor().iter()).filter(|(residual, _)| **residual != 0.0);
        imperfect.for_each(|(residual, &eta)| *residual /= self.link().mean(eta).slope);
        residuals
    }

    /// For counts, residuals that are exactly normal if the model is right (Dunn and Smyth 1996, JCGS 5, 236-244).
    /// Each is drawn at random within its count's share of the distribution, repeatably.
    pub fn quantile_residuals(&self) -> Option<Vec<f64>> {
        let generalized = self.fit.generalized().filter(|generalized| generalized.family.has_known_scale())?;
        let (family, mut random) = (generalized.family, StdRng::seed_from_u64(1));
        let shares: Vec<f64> = (0..self.sample.len()).map(|_| random.random()).collect();
        let residual = |row: usize| {
            let (y, eta, share) = (self.sample.response.values[row], generalized.predictor[row], shares[row]);
            let trials = generalized.trials.as_ref().map_or(1.0, |trials| trials[row].round().max(1.0));
            let [below, through] =
                [1.0, 0.0].map(|less| family.at_most((y * trials).round() - less, family.link.mean(eta), trials));
            let (lower, upper) = (
                below.lower + share * (through.lower - below.lower),
                below.upper + share * (through.upper - below.upper),
            );
            normal_quantile(lower.min(upper).max(f64::MIN_POSITIVE)).copysign(lower - upper)
        };
        Some(by_row(shares.len(), residual))
    }

    /// The weights of the least-squares problem that the fit ends in.
    pub fn working_weights(&self) -> Option<&Numbers> {
        self.fit.generalized().map(|generalized| &generalized.working_weights).or(self.sample.weights.as_ref())
    }

    /// The weighted residuals of other values, one for each row of the sample, on the model's columns.
    pub fn project_out(&self, values: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let (gradient, triangle) = (self.fit.gradient(), &self.estimates.triangle);
        let mut residuals = values.to_vec();
        // Solving through R'R squares the condition number; a second round wins the digits back.
        for _ in 0..if triangle.is_well_conditioned() { 1 } else { 2 } {
            let products = gradient.transposed_times(|row| self.sample.weight(row) * residuals[row], progress)?;
            add_scaled(&mut residuals, -1.0, &gradient.times(&triangle.solve_normal(&products), progress)?);
        }
        residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual *= self.sample.weight(row).sqrt());
        Ok(residuals)
    }

    /// Rows like the model's own in the basis where its own are orthonormal, each as a column.
    pub fn orthonormal_rows(&self, rows: &dyn RowBlocks, progress: &Progress) -> Result<Mat<f64>> {
        let whitener = &self.estimates.triangle.whitener;
        let entries = rows.flat_map(progress, |block| {
            let images = block.mapped_by(whitener);
            (0..images.ncols()).flat_map(|row| images.col_as_slice(row)).copied().collect()
        })?;
        Ok(MatRef::from_column_major_slice(&entries, whitener.nrows(), rows.rows()).to_owned())
    }

    /// The diagonal of the hat matrix.
    pub fn leverage(&self, progress: &Progress) -> Result<Vec<f64>> {
        progress.stage("leverage", self.sample.len());
        if let Some(fit) = self.correlated() {
            return Ok(fit.pulls(self, progress)?.leverage);
        }
        let mut leverage =
            self.fit.gradient().measure_rows(&self.estimates.triangle.whitener, progress, |z| dot(z, z))?;
        if let Some(weights) = self.working_weights() {
            leverage.iter_mut().zip(weights.iter()).for_each(|(leverage, weight)| *leverage *= weight);
        }
        Ok(leverage)
    }
}
