//! Additive models: smooths under independent normal errors, by penalized least squares in one pass over the rows.

use std::sync::Arc;

use super::{WorkingModel, ridge};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::model::frame::Frame;
use crate::model::predict::linear_predictor;
use crate::model::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Response, Spec, lm, robust};
use crate::num::RowBlocks;
use crate::num::vector::{add_scaled, dot};
use crate::report::{Format, Stat};

struct Additive {
    matrix: ModelMatrix,
    rss: f64,
    /// The sum of squares that the model with no terms leaves.
    total: f64,
    likelihood: Likelihood,
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let frame = Frame::new(spec, scope)?;
    let y = frame.numbers(scope)?;
    let plain = lm::factor(&frame, &y, scope.progress)?;
    let Frame { spec, selection, response, matrix, offset, .. } = frame;
    let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
    let smooths = matrix.design.smooths();
    let working = WorkingModel::new(&plain, &smooths, Some(sample.len()));
    if sample.len() < working.free_rank() + 2 {
        let error = error!("{} rows leave too little to choose a smooth from", sample.len());
        return Err(error.hint("use fewer terms, or more rows"));
    }
    // Straight lines may leave only rounding error, which no curve should follow.
    let is_exact = working.straight_rss() <= lm::EXACT_FIT.powi(2) * dot(plain.effects(), plain.effects());
    let logs = match is_exact {
        true => working.bounds.iter().map(|bounds| bounds.1).collect(),
        false => working.choose(&working.middle)?.logs,
    };
    let ridge = ridge(&smooths, &logs, plain.width());
    let r_factor = plain.clone().penalized(&ridge, &[]);
    let solution = r_factor.solution();
    let mut fitted = (&matrix as &dyn RowBlocks).times(&solution, scope.progress)?;
    offset.iter().for_each(|offset| add_scaled(&mut fitted, 1.0, offset));

    let mut shrinkage = plain.rotate(&solution);
    add_scaled(&mut shrinkage, -1.0, plain.effects());
    let rss = plain.rss + dot(&shrinkage, &shrinkage);
    let effects = &plain.effects()[usize::from(matrix.design.formula.intercept)..];
    let total = plain.rss + dot(effects, effects);
    let names = matrix.design.names.clone();
    let mut estimates = Estimates { ridge, is_exact, ..Estimates::new(names, solution, r_factor, f64::NAN, f64::NAN) };
    estimates.df = sample.len() as f64 - estimates.edf();
    estimates.scale = rss / estimates.df;
    let likelihood = Likelihood::normal(rss, estimates.edf(), &sample);
    let notes = estimates.aliased_note().into_iter().chain(is_exact.then(|| lm::exact_note(estimates.df))).collect();
    let fit = Box::new(Additive { matrix, rss, total, likelihood });
    robust::with_standard_errors(Model { spec, sample, estimates, fitted: Arc::new(fitted), fit, notes }, scope)
}

impl Fit for Additive {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        let df_total = (model.sample.len() - usize::from(self.matrix.design.formula.intercept)) as f64;
        let adjusted = 1.0 - model.estimates.scale / (self.total / df_total);
        vec![
            Stat::new("r_squared", "R²", 1.0 - self.rss / self.total).format(Format::Decimals(4)),
            Stat::new("adj_r_squared", "adj. R²", adjusted).format(Format::Decimals(4)),
            Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
            Stat::unlabelled("rss", self.rss),
        ]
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
        linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }
}
