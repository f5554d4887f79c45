//! Generalized least squares, in the basis that ordinary least squares leaves. With `Q` its orthonormal columns and `e`
//! its residuals scaled to length 1, the cross-products of `[Q e]` keep their digits in any units.

use std::f64::consts::TAU;
use std::sync::Arc;

use faer::Mat;

use super::{Correlated, RandomPart, Structure};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::model::frame::Frame;
use crate::model::{Estimates, Likelihood, Response, Sample, lm};
use crate::num::dense::Cholesky;
use crate::num::vector::{add_scaled, dot};
use crate::num::{RowBlocks, Triangle};
use crate::progress::Progress;

pub struct Ordinary {
    pub matrix: ModelMatrix,
    pub sample: Sample,
    pub offset: Option<Vec<f64>>,
    pub triangle: Triangle,
    /// `e`, not yet weighted.
    pub residuals: Vec<f64>,
    pub is_restricted: bool,
    /// The part of the deviance that no covariance changes.
    constant: f64,
}

/// The fit under one covariance `V`.
pub struct Profile {
    /// Of `[Q e]' V^-1 [Q e]`.
    pub root: Cholesky,
    /// Minus twice the log likelihood, at its maximum over the coefficients and the scale.
    pub deviance: f64,
    /// The weighted sum of squares, as a share of the ordinary one.
    pub share: f64,
}

/// The rows of a matrix in the basis where they are orthonormal, followed by `extra` columns of zeros.
pub fn orthonormal(matrix: &dyn RowBlocks, triangle: &Triangle, extra: usize, progress: &Progress) -> Result<Mat<f64>> {
    let mut columns = Mat::zeros(matrix.rows(), triangle.rank() + extra);
    for (first, images) in
        matrix.flat_map(progress, |block| vec![(block.rows.start, block.mapped_by(&triangle.whitener))])?
    {
        columns.submatrix_mut(first, 0, images.ncols(), images.nrows()).copy_from(images.transpose());
    }
    Ok(columns)
}

/// The triangle of the model's own columns, from the root of the cross-products of `Q`, or of `[Q e]`.
pub fn rebased(ordinary: &Triangle, root: &Cholesky) -> Triangle {
    let (rank, width) = (ordinary.rank(), ordinary.width());
    let entry = |i: usize, j: usize| match i < rank {
        true => ordinary.column(j)[i],
        false => f64::from(j == width) * ordinary.rss.sqrt(),
    };
    ordinary.with_root(root.lower().transpose() * Mat::from_fn(root.size(), width + 1, entry))
}

impl Ordinary {
    pub fn new(frame: Frame, is_restricted: bool, data: &Arc<Dataset>, scope: &Scope) -> Result<Ordinary> {
        let y = frame.numbers(scope)?;
        let triangle = lm::factor(&frame, &y, scope.progress)?;
        let Frame { selection, response, matrix, offset, .. } = frame;
        let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
        if sample.len() < triangle.rank() + 2 || triangle.rss <= 1e-26 * dot(triangle.effects(), triangle.effects()) {
            let error =
                error!("the fixed terms leave too little of {} to estimate a variance from", sample.response.label);
            return Err(error.hint("use fewer terms, or more rows"));
        }

        let pivots = triangle.kept.iter().enumerate().map(|(row, &j)| triangle.column(j)[row].abs().ln());
        let constant = if is_restricted { 2.0 * pivots.sum::<f64>() } else { 0.0 } - sample.log_weights();
        let mut ordinary =
            Ordinary { matrix, sample, offset, triangle, residuals: Vec::new(), is_restricted, constant };
        let left = ordinary.left_by(&ordinary.predictor(&ordinary.triangle.solution(), scope.progress)?);
        ordinary.residuals = left.iter().map(|residual| residual / ordinary.triangle.rss.sqrt()).collect();
        Ok(ordinary)
    }

    pub fn rank(&self) -> usize {
        self.triangle.rank()
    }

    /// What the sum of squares is divided by to estimate the scale.
    pub fn df(&self) -> f64 {
        (self.sample.len() - if self.is_restricted { self.rank() } else { 0 }) as f64
    }

    pub fn weights(&self) -> Vec<f64> {
        (0..self.sample.len()).map(|row| self.sample.weight(row)).collect()
    }

    pub fn predictor(&self, solution: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let mut predictor = (&self.matrix as &dyn RowBlocks).times(solution, progress)?;
        self.offset.iter().for_each(|offset| add_scaled(&mut predictor, 1.0, offset));
        Ok(predictor)
    }

    pub fn left_by(&self, predictor: &[f64]) -> Vec<f64> {
        self.sample.response.values.iter().zip(predictor).map(|(y, fit)| y - fit).collect()
    }

    /// `log_determinant` is that of `V` with the weights taken out.
    pub fn profile(&self, cross_products: Mat<f64>, log_determinant: f64) -> Option<Profile> {
        let (root, df) = (Cholesky::new(cross_products)?, self.df());
        let share = root.pivot(self.rank()).powi(2);
        let restriction = if self.is_restricted { root.log_determinant() - share.ln() } else { 0.0 };
        let misfit = df * (1.0 + (TAU * share * self.triangle.rss / df).ln());
        Some(Profile { root, deviance: self.constant + log_determinant + restriction + misfit, share })
    }

    /// The estimate of the variance that `V` is in units of.
    pub fn unit(&self, profile: &Profile) -> f64 {
        profile.share * self.triangle.rss / self.df()
    }

    pub fn estimates(&self, profile: &Profile) -> Estimates {
        let (triangle, df) = (rebased(&self.triangle, &profile.root), (self.sample.len() - self.rank()) as f64);
        let scale = triangle.rss / df;
        Estimates::new(self.matrix.design.names.clone(), triangle.solution(), triangle, scale, df)
    }

    /// `parameters` counts those of the covariance, without the scale.
    pub(super) fn conclude(
        &self,
        profile: &Profile,
        solution: &[f64],
        structure: Box<dyn Structure>,
        parameters: usize,
        progress: &Progress,
    ) -> Result<Correlated> {
        let fixed: Numbers = self.predictor(solution, progress)?.into();
        let likelihood = Likelihood {
            log: -profile.deviance / 2.0,
            parameters: self.rank() + parameters + 1,
            n: self.sample.len(),
            is_maximum: true,
            is_restricted: self.is_restricted,
        };
        Ok(Correlated {
            matrix: self.matrix.clone(),
            random: RandomPart::new(structure, fixed.clone(), self.left_by(&fixed), self.unit(profile)),
            likelihood: Some(likelihood),
            generalized: None,
            refit: None,
            stats: Vec::new(),
            tables: Vec::new(),
        })
    }
}
