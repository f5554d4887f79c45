//! Generalized least squares, in the basis of ordinary least squares. With `Q` the orthonormal columns of that fit and
//! `e` its residuals scaled to length 1, the cross-products of `[Q e]` keep their digits in any units.

use std::f64::consts::TAU;
use std::sync::Arc;

use faer::Mat;

use super::smoothing::Smoothing;
use super::{Correlated, RandomPart, RandomStructure};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::model::frame::Frame;
use crate::model::{Estimates, Likelihood, Response, Sample, lm};
use crate::num::dense::Cholesky;
use crate::num::vector::{add_scaled, dot};
use crate::num::{RFactor, RowBlocks};
use crate::progress::Progress;

#[derive(Clone)]
pub struct GlsProblem {
    pub matrix: ModelMatrix,
    pub sample: Sample,
    pub offset: Option<Vec<f64>>,
    pub r_factor: RFactor,
    /// The ordinary residuals `e`, scaled but not yet weighted.
    pub residuals: Vec<f64>,
    pub is_restricted: bool,
    smoothing: Option<Smoothing>,
    /// The part of the deviance that no covariance changes.
    constant: f64,
}

/// The profile likelihood at one covariance `V`.
pub struct Profile {
    /// The Cholesky factor of `[Q e]' V^-1 [Q e]`.
    pub root: Cholesky,
    /// Minus twice the log likelihood, at its maximum over the coefficients and the scale.
    pub deviance: f64,
    /// The generalized residual sum of squares, over the ordinary one.
    pub rss_ratio: f64,
    /// The smooths' penalty on each column, which `root` and the sum of squares include.
    pub ridge: Vec<f64>,
    /// `log |V|`, with the weights taken out.
    pub log_determinant: f64,
}

/// `X R^-1` for a matrix `X`, followed by `extra` columns of zeros.
pub fn orthonormal(matrix: &dyn RowBlocks, r_factor: &RFactor, extra: usize, progress: &Progress) -> Result<Mat<f64>> {
    let mut columns = Mat::zeros(matrix.rows(), r_factor.rank() + extra);
    for (first, whitened) in
        matrix.flat_map(progress, |block| vec![(block.rows.start, block.mapped_by(&r_factor.whitener))])?
    {
        columns.submatrix_mut(first, 0, whitened.ncols(), whitened.nrows()).copy_from(whitened.transpose());
    }
    Ok(columns)
}

/// The `R` factor of generalized least squares, from the ordinary one and the Cholesky factor of the cross-products of
/// `Q` or `[Q e]`.
pub fn gls_factor(ols: &RFactor, root: &Cholesky) -> RFactor {
    let rank = ols.rank();
    let width = ols.width();
    let entry = |i: usize, j: usize| match i < rank {
        true => ols.column(j)[i],
        false => f64::from(j == width) * ols.rss.sqrt(),
    };
    ols.with_root(root.lower().transpose() * Mat::from_fn(root.size(), width + 1, entry))
}

impl GlsProblem {
    pub fn new(frame: Frame, is_restricted: bool, data: &Arc<Dataset>, scope: &Scope) -> Result<GlsProblem> {
        let y = frame.numbers(scope)?;
        let (smoothing, r_factor) =
            Smoothing::new(frame.matrix.design.smooths(), lm::factor(&frame, &y, scope.progress)?);
        let free_rank = smoothing.as_ref().map_or(r_factor.rank(), |own| own.free_rank);
        let Frame { selection, response, matrix, offset, .. } = frame;
        let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
        if sample.len() < free_rank + 2 || r_factor.rss <= 1e-26 * dot(r_factor.effects(), r_factor.effects()) {
            let error =
                error!("the fixed terms leave too little of {} to estimate a variance from", sample.response.label);
            return Err(error.hint("use fewer terms, or more rows"));
        }

        let pivots = r_factor.kept.iter().enumerate().map(|(row, &j)| r_factor.column(j)[row].abs().ln());
        let constant =
            if is_restricted && smoothing.is_none() { 2.0 * pivots.sum::<f64>() } else { 0.0 } - sample.log_weights();
        let mut gls =
            GlsProblem { matrix, sample, offset, r_factor, residuals: Vec::new(), is_restricted, smoothing, constant };
        let residuals = gls.residuals_from(&gls.predictor(&gls.r_factor.solution(), scope.progress)?);
        gls.residuals = residuals.iter().map(|residual| residual / gls.r_factor.rss.sqrt()).collect();
        Ok(gls)
    }

    pub fn rank(&self) -> usize {
        self.r_factor.rank()
    }

    /// The divisor of the sum of squares in the estimate of the scale: `n - p` under REML, else `n`.
    pub fn df(&self) -> f64 {
        let free_rank = self.smoothing.as_ref().map_or(self.rank(), |own| own.free_rank);
        (self.sample.len() - if self.is_restricted { free_rank } else { 0 }) as f64
    }

    /// The cross-products of `[Q e]` under the prior weights.
    pub fn gram(&self) -> Mat<f64> {
        let identity = Mat::identity(self.rank() + 1, self.rank() + 1);
        self.smoothing.iter().fold(identity, |gram, own| gram - &own.cross_products)
    }

    pub fn weights(&self) -> Vec<f64> {
        (0..self.sample.len()).map(|row| self.sample.weight(row)).collect()
    }

    pub fn predictor(&self, solution: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let mut predictor = (&self.matrix as &dyn RowBlocks).times(solution, progress)?;
        self.offset.iter().for_each(|offset| add_scaled(&mut predictor, 1.0, offset));
        Ok(predictor)
    }

    pub fn residuals_from(&self, predictor: &[f64]) -> Vec<f64> {
        self.sample.response.values.iter().zip(predictor).map(|(y, fit)| y - fit).collect()
    }

    /// The profile likelihood, from `[Q e]' V^-1 [Q e]` and from `log |V|` with the weights taken out.
    pub fn profile(&self, cross_products: Mat<f64>, log_determinant: f64) -> Option<Profile> {
        if let Some(smoothing) = &self.smoothing {
            return smoothing.profile(self, cross_products, log_determinant);
        }
        let root = Cholesky::new(cross_products)?;
        let rss_ratio = root.pivot(self.rank()).powi(2);
        let restriction = if self.is_restricted { root.log_determinant() - rss_ratio.ln() } else { 0.0 };
        let deviance = self.deviance(log_determinant + restriction, rss_ratio);
        Some(Profile { root, deviance, rss_ratio, ridge: Vec::new(), log_determinant })
    }

    /// The profile deviance. `log_determinant` is `log |V|`, plus `log |Q'V^-1 Q|` under REML.
    pub fn deviance(&self, log_determinant: f64, rss_ratio: f64) -> f64 {
        let df = self.df();
        self.constant + log_determinant + df * (1.0 + (TAU * rss_ratio * self.r_factor.rss / df).ln())
    }

    /// The estimate of `σ²`, where the errors have covariance `σ² V`.
    pub fn scale(&self, profile: &Profile) -> f64 {
        profile.rss_ratio * self.r_factor.rss / self.df()
    }

    pub fn estimates(&self, profile: &Profile) -> Estimates {
        let r_factor = gls_factor(&self.r_factor, &profile.root);
        let df = self.sample.len() as f64 - self.edf(profile);
        let scale = if self.smoothing.is_some() { self.scale(profile) } else { r_factor.rss / df };
        let estimates = Estimates::new(self.matrix.design.names.clone(), r_factor.solution(), r_factor, scale, df);
        Estimates { ridge: profile.ridge.clone(), ..estimates }
    }

    /// The effective degrees of freedom of the coefficients.
    fn edf(&self, profile: &Profile) -> f64 {
        let lost = |_| gls_factor(&self.r_factor, &profile.root).penalty_rows(&profile.ridge).squared_norm_l2();
        self.rank() as f64 - self.smoothing.as_ref().map_or(0.0, lost)
    }

    /// Minus twice the log likelihood that the fit reports. With smooths that is the plain one at the penalized estimates.
    fn reported_deviance(&self, profile: &Profile, solution: &[f64]) -> f64 {
        if self.smoothing.is_none() {
            return profile.deviance;
        }
        let penalty: f64 = profile.ridge.iter().zip(solution).map(|(lambda, b)| lambda * b * b).sum();
        let rss = profile.rss_ratio * self.r_factor.rss - penalty;
        profile.log_determinant - 2.0 * Likelihood::normal(rss, 0.0, &self.sample).log
    }

    /// The fit at its estimates. `parameters` counts those of the covariance, without the scale.
    pub(super) fn conclude(
        &self,
        profile: &Profile,
        solution: &[f64],
        structure: Box<dyn RandomStructure>,
        parameters: usize,
        progress: &Progress,
    ) -> Result<Correlated> {
        let fixed: Numbers = self.predictor(solution, progress)?.into();
        let likelihood = Likelihood {
            log: -self.reported_deviance(profile, solution) / 2.0,
            parameters: self.edf(profile) + (parameters + 1) as f64,
            n: self.sample.len(),
            is_maximum: true,
            is_restricted: self.is_restricted && self.smoothing.is_none(),
        };
        Ok(Correlated {
            matrix: self.matrix.clone(),
            random: RandomPart::new(structure, fixed.clone(), self.residuals_from(&fixed), self.scale(profile)),
            likelihood: Some(likelihood),
            generalized: None,
            refit: None,
            lead: Vec::new(),
            stats: Vec::new(),
            tables: Vec::new(),
        })
    }
}
