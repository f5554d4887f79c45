//! Residuals of each kind, and leverage.

use faer::Mat;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::family::Observation;
use super::glm::mapped_rows;
use super::{Family, Generalized, Model};
use crate::data::Numbers;
use crate::error::Result;
use crate::num::distributions::{Tails, normal_quantile};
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

    /// The whitened residuals `L^-1 (y - Xb)` with `V = LL'`, for a fit whose errors are correlated or have a dispersion.
    pub fn decorrelated(&self) -> Option<&Vec<f64>> {
        self.fit.random_part()?.decorrelated.as_ref()
    }

    /// Pearson's residuals, `(y - mu) sqrt(w / V(mu))`. Outside the exponential families they are standardized scores,
    /// and for ratings or censored values quantile residuals stand in.
    pub fn pearson_residuals(&self) -> Vec<f64> {
        if let Some(decorrelated) = self.decorrelated() {
            return decorrelated.clone();
        }
        if self.family().latent().is_some() {
            return self.quantile_residuals().unwrap_or_default();
        }
        if self.sample.weights.is_none() && !self.is_generalized() {
            return self.residuals();
        }
        let y = &self.sample.response.values;
        let predictor = self.predictor();
        let family_in = self.family_by_row();
        by_row(y.len(), |row| {
            let family = family_in(row);
            let mean = family.link.mean(predictor[row]);
            let residual = family.residual(y[row], mean);
            if residual == 0.0 || predictor[row].is_infinite() {
                0.0
            } else {
                residual * (self.sample.weight(row) / family.variance(mean)).sqrt()
            }
        })
    }

    /// The distribution of each row.
    fn family_by_row(&self) -> impl Fn(usize) -> Family + Sync + '_ {
        let (generalized, family) = (self.fit.generalized(), self.family());
        move |row| generalized.map_or(family, |generalized| generalized.family_in(row))
    }

    /// Residuals whose squares sum to the deviance. Outside the exponential families, quantile residuals stand in.
    pub fn deviance_residuals(&self) -> Vec<f64> {
        if !self.has_deviance_residuals() {
            return self.normal_residuals();
        }
        let Some(&Generalized { family, .. }) = self.fit.generalized() else { return self.pearson_residuals() };
        let y = &self.sample.response.values;
        let predictor = self.predictor();
        by_row(y.len(), |row| {
            let mean = family.link.mean(predictor[row]);
            let size = (self.sample.weight(row) * family.deviance(y[row], mean)).max(0.0).sqrt();
            size.copysign(family.residual(y[row], mean))
        })
    }

    /// Whether the usual residuals are deviance residuals, as they are for an exponential family.
    pub fn has_deviance_residuals(&self) -> bool {
        self.is_generalized() && self.family().exponential().is_some()
    }

    /// What R's `residuals` gives: observed minus fitted, or for an exponential family the deviance residuals. Ratings
    /// and censored values have no observed value to subtract from, and get quantile residuals.
    pub fn usual_residuals(&self) -> Vec<f64> {
        let is_raw = !self.has_deviance_residuals() && self.family().latent().is_none();
        if is_raw { self.residuals() } else { self.deviance_residuals() }
    }

    /// The residuals to test for normality: Pearson's, or quantile residuals outside the exponential families.
    pub fn normal_residuals(&self) -> Vec<f64> {
        let quantile = (!self.has_deviance_residuals()).then(|| self.quantile_residuals()).flatten();
        quantile.unwrap_or_else(|| self.pearson_residuals())
    }

    /// The residuals on the scale of the link: `(y - mu) / (dmu/deta)`.
    pub fn working_residuals(&self) -> Vec<f64> {
        if let Some(own) = self.fit.generalized().filter(|own| own.family.latent().is_some()) {
            let working = |row: usize| {
                own.parameters.observed_working(own.observation(&self.sample, row), row, own.predictor[row])
            };
            return by_row(self.sample.len(), |row| working(row).0);
        }
        let y = &self.sample.response.values;
        let predictor = self.predictor();
        let family_in = self.family_by_row();
        by_row(y.len(), |row| {
            let family = family_in(row);
            let mean = family.link.mean(predictor[row]);
            Some(family.residual(y[row], mean))
                .filter(|&residual| residual != 0.0 && predictor[row].is_finite())
                .map_or(0.0, |residual| residual / mean.slope)
        })
    }

    /// Quantile residuals, which are exactly normal if the model is right (Dunn and Smyth 1996, JCGS 5, 236-244). For a
    /// count, a rating or a censored value they are randomized within the jump of the distribution function, with a fixed seed.
    pub fn quantile_residuals(&self) -> Option<Vec<f64>> {
        let generalized = self.fit.generalized().filter(|generalized| generalized.family.has_known_scale())?;
        let mut random = StdRng::seed_from_u64(1);
        let shares: Vec<f64> = (0..self.sample.len()).map(|_| random.random()).collect();
        let logs = generalized.parameters.log_jets(None, None);
        let residual = |row: usize| {
            let family = generalized.family_in(row);
            let observation @ Observation { y, trials, .. } = generalized.observation(&self.sample, row);
            let [below, through] = if let Some(latent) = family.latent() {
                let ends = latent.standardized(observation, generalized.predictor[row].into(), &logs.in_row(row));
                // A separated row's interval holds all of its distribution.
                let open = [f64::NEG_INFINITY, f64::INFINITY];
                if generalized.predictor[row].is_finite() { ends.map(|end| end.value) } else { open }
                    .map(|end| latent.law.tails(end))
            } else if family.is_discrete() {
                let count = (y * trials.round().max(1.0)).round();
                [count - 1.0, count].map(|count| self.cdf(generalized, row, count))
            } else {
                let through = self.cdf(generalized, row, y);
                let mean = family.link.mean(generalized.predictor[row]);
                let mass = family.kind.distribution.point_mass(y, mean, family.parameters());
                [Tails { lower: through.lower - mass, upper: through.upper + mass }, through]
            };
            let lower = below.lower + shares[row] * (through.lower - below.lower);
            let upper = below.upper + shares[row] * (through.upper - below.upper);
            normal_quantile(lower.min(upper).max(f64::MIN_POSITIVE)).copysign(lower - upper)
        };
        Some(by_row(shares.len(), residual))
    }

    /// The fitted probability that a row's response is at most `y`, which for the binomial is a count of successes.
    pub fn cdf(&self, generalized: &Generalized, row: usize, y: f64) -> Tails {
        let family = generalized.family_in(row);
        let own = generalized.observation(&self.sample, row);
        let at = Observation { y, trials: own.trials.round().max(1.0), ..own };
        family.kind.distribution.cdf(at, family.link.mean(generalized.predictor[row]), family.parameters())
    }

    /// The weights of the last least-squares step: the working weights under a family, else the prior weights.
    pub fn working_weights(&self) -> Option<&Numbers> {
        self.fit.generalized().map(|generalized| &generalized.working_weights).or(self.sample.weights.as_ref())
    }

    /// Takes off `values`, one for each row of the sample, what any absorbed factors explain of them.
    pub fn sweep(&self, values: &mut [f64], progress: &Progress) -> Result<()> {
        self.fit.absorbed().map_or(Ok(()), |absorbed| absorbed.sweep(values, progress))
    }

    /// The weighted residuals of regressing `values`, one for each row of the sample, on the model's columns.
    pub fn project_out(&self, values: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let gradient = self.fit.gradient();
        let r_factor = &self.estimates.r_factor;
        let mut residuals = values.to_vec();
        self.sweep(&mut residuals, progress)?;
        // Solving through R'R squares the condition number; a second round wins the digits back.
        for _ in 0..if r_factor.is_well_conditioned() { 1 } else { 2 } {
            let products = gradient.transposed_times(|row| self.sample.weight(row) * residuals[row], progress)?;
            add_scaled(&mut residuals, -1.0, &gradient.times(&r_factor.solve_normal(&products), progress)?);
        }
        residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual *= self.sample.weight(row).sqrt());
        Ok(residuals)
    }

    /// The whitened form `R^-T x` of each row `x` of a matrix with the model's columns, each as a column.
    pub fn orthonormal_rows(&self, rows: &dyn RowBlocks, progress: &Progress) -> Result<Mat<f64>> {
        mapped_rows(rows, &self.estimates.r_factor.whitener, progress)
    }

    /// The diagonal of the hat matrix.
    pub fn leverage(&self, progress: &Progress) -> Result<Vec<f64>> {
        progress.stage("leverage", self.sample.len());
        if let Some(leverage) = self.fit.leverage(self, progress) {
            return leverage;
        }
        if let Some(influence) = self.case_influence(progress)? {
            return Ok(influence.leverage);
        }
        let mut leverage =
            self.fit.gradient().measure_rows(&self.estimates.r_factor.whitener, progress, |z| dot(z, z))?;
        if let Some(weights) = self.working_weights() {
            leverage.iter_mut().zip(weights.iter()).for_each(|(leverage, weight)| *leverage *= weight);
        }
        if let Some(absorbed) = self.fit.absorbed() {
            add_scaled(&mut leverage, 1.0, &absorbed.leverage(progress)?);
        }
        Ok(leverage)
    }
}
