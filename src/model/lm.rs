//! Linear models, by least squares.

use std::sync::Arc;

use super::estimates::Covariance;
use super::frame::Frame;
use super::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Response, Spec, robust};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::num::distributions::fisher;
use crate::num::vector::{add_scaled, dot};
use crate::num::{RFactor, RowBlocks, least_squares};
use crate::progress::Progress;
use crate::report::{Format, Note, Stat};

/// Residuals this small beside the response are rounding error.
pub(super) const EXACT_FIT: f64 = 1e-13;

struct Lm {
    matrix: ModelMatrix,
    rss: f64,
    likelihood: Likelihood,
}

/// The `R` factor of the weighted model matrix, with `y` less the offset as its response.
pub(super) fn factor(frame: &Frame, y: &[f64], progress: &Progress) -> Result<RFactor> {
    progress.stage("fitting", 2 * y.len());
    let solved = least_squares(&frame.matrix, progress, |block| {
        let rows = block.rows.clone();
        block.response_mut().copy_from_slice(&y[rows.clone()]);
        if let Some(offset) = &frame.offset {
            add_scaled(block.response_mut(), -1.0, &offset[rows.clone()]);
        }
        (block.root_weights(frame.selection.weights.as_deref()), 0.0)
    });
    Ok(solved?.0)
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    fit_frame(Frame::new(spec, scope)?, data, scope)
}

pub(super) fn fit_frame(frame: Frame, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let y = frame.numbers(scope)?;
    let r_factor = factor(&frame, &y, scope.progress)?;
    let Frame { spec, selection, response, matrix, offset, .. } = frame;
    let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
    let solution = r_factor.solution();
    let mut fitted = (&matrix as &dyn RowBlocks).times(&solution, scope.progress)?;
    if let Some(offset) = &offset {
        add_scaled(&mut fitted, 1.0, offset);
    }

    let rss = r_factor.rss;
    let df = (sample.len() - r_factor.rank()) as f64;
    let likelihood = Likelihood::normal(rss, r_factor.rank() as f64, &sample);
    let is_exact = rss <= EXACT_FIT.powi(2) * dot(r_factor.effects(), r_factor.effects());
    let scale = if df > 0.0 { rss / df } else { f64::NAN };
    let estimates =
        Estimates { is_exact, ..Estimates::new(matrix.design.names.clone(), solution, r_factor, scale, df) };
    let notes = estimates.aliased_note().into_iter().chain(is_exact.then(|| exact_note(df))).collect();
    let fit = Box::new(Lm { matrix, rss, likelihood });
    robust::with_standard_errors(Model { spec, sample, estimates, fitted: Arc::new(fitted), fit, notes }, scope)
}

pub(super) fn exact_note(df: f64) -> Note {
    let message = match df {
        0.0 => "there are as many coefficients as rows, so nothing is left to estimate the variance",
        _ => "the fit is exact, so its standard errors and tests only reflect rounding",
    };
    Note::warning("exact_fit", message).persisting()
}

/// The residual standard deviation, and the test that all coefficients past the first `baseline` are zero.
pub(super) fn spread_and_test(model: &Model, baseline: usize) -> [Stat; 6] {
    let effects = &model.estimates.r_factor.effects()[baseline..];
    let df1 = effects.len() as f64;
    let estimates = &model.estimates;
    let df2 = model.estimates.df;
    let unit = |k: usize| (0..model.rank()).map(|other| f64::from(other == k)).collect();
    let f = match estimates.covariance {
        Covariance::Classical => dot(effects, effects) / df1 / estimates.scale,
        _ => estimates.wald(&(baseline..model.rank()).map(unit).collect::<Vec<_>>(), effects) / df1,
    };
    [
        Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
        Stat::unlabelled("rss", model.fit.deviance()),
        Stat::new("f_statistic", format!("F({df1}, {df2})"), f),
        Stat::unlabelled("f_df1", df1).format(Format::Exact),
        Stat::unlabelled("f_df2", df2).format(Format::Exact),
        Stat::new("f_p_value", "p", fisher(f, df1, df2).upper).format(Format::PValue),
    ]
}

impl Fit for Lm {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        let baseline = usize::from(self.matrix.design.formula.intercept);
        let df = model.df_residual() as f64;
        let effects = &model.estimates.r_factor.effects()[baseline..];
        let explained = dot(effects, effects);
        let df1 = effects.len() as f64;
        let r_squared = explained / (explained + self.rss);
        let adjusted = if df > 0.0 { 1.0 - self.rss / df / ((explained + self.rss) / (df + df1)) } else { f64::NAN };
        let shares = [
            Stat::new("r_squared", "R²", r_squared).format(Format::Decimals(4)),
            Stat::new("adj_r_squared", "adj. R²", adjusted).format(Format::Decimals(4)),
        ];
        shares.into_iter().chain(spread_and_test(model, baseline)).collect()
    }

    fn likelihood(&self) -> Option<Likelihood> {
        Some(self.likelihood)
    }

    fn deviance(&self) -> f64 {
        self.rss
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.matrix
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn generalized(&self) -> Option<&Generalized> {
        None
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        super::predict::linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }
}
