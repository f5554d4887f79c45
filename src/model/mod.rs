//! Fitting and predicting. A model is what was asked for, the rows that it used, its estimates, and a [`Fit`].

mod estimates;
mod lm;
mod predict;
mod sample;
mod spec;
mod summary;
mod transform;

use std::sync::Arc;

use indexmap::IndexSet;

pub use estimates::{Estimates, wald_fields};
pub use predict::{Interval, Prediction};
pub use sample::{Response, Sample};
pub use spec::{Kind, Spec};
pub use transform::Transform;

use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Numbers, Rows, Values};
use crate::design::{Design, ModelMatrix};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::num::RowBlocks;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::{Note, Stat};

/// A fit that did not converge is an error, never a `Model`.
pub struct Model {
    pub spec: Spec,
    pub sample: Sample,
    pub estimates: Estimates,
    /// On the scale of the response as the formula writes it.
    pub fitted: Numbers,
    pub fit: Box<dyn Fit>,
    pub notes: Vec<Note>,
}

/// What differs between kinds of model.
pub trait Fit: Send + Sync {
    /// The figures of this kind, beyond those that every fit reports.
    fn stats(&self, model: &Model) -> Vec<Stat>;

    fn likelihood(&self) -> Option<Likelihood>;

    /// What the fit minimized: for least squares, the residual sum of squares.
    fn deviance(&self) -> f64;

    /// The derivatives of the fitted rows' predictor by the coefficients.
    fn gradient(&self) -> &dyn RowBlocks;

    /// The model matrix, for a kind whose formula has terms.
    fn matrix(&self) -> Option<&ModelMatrix>;

    /// The predictor on the scope's dataset, and its derivatives.
    fn linearize(&self, model: &Model, scope: &Scope) -> Result<(Vec<f64>, Box<dyn RowBlocks>)>;
}

#[derive(Clone, Copy, Debug)]
pub struct Likelihood {
    pub log: f64,
    /// As R's `logLik` counts them, the scale included.
    pub parameters: usize,
    pub n: usize,
}

impl Likelihood {
    /// The normal likelihood at its maximum over the variance.
    pub fn normal(rss: f64, coefficients: usize, sample: &Sample) -> Likelihood {
        let n = sample.len() as f64;
        let log_weights: f64 = sample.weights.iter().flat_map(|weights| weights.iter()).map(|weight| weight.ln()).sum();
        let log = 0.5 * (log_weights - n * ((std::f64::consts::TAU * rss / n).ln() + 1.0));
        Likelihood { log, parameters: coefficients + 1, n: sample.len() }
    }

    pub fn aic(self) -> f64 {
        2.0 * (self.parameters as f64 - self.log)
    }

    pub fn aicc(self) -> f64 {
        let (k, n) = (self.parameters as f64, self.n as f64);
        if n > k + 1.0 { self.aic() + 2.0 * k * (k + 1.0) / (n - k - 1.0) } else { f64::NAN }
    }

    pub fn bic(self) -> f64 {
        (self.n as f64).ln() * self.parameters as f64 - 2.0 * self.log
    }
}

impl Model {
    pub fn data(&self) -> &Arc<Dataset> {
        &self.sample.data
    }

    pub fn scope<'a>(&'a self, data: &'a Dataset, progress: &'a Progress) -> Scope<'a> {
        Scope::new(Some(data), &*self.spec.environment, progress)
    }

    pub fn design(&self) -> Result<&Arc<Design>> {
        let no_terms = || error!("a fit by {} has parameters, not terms", self.spec.kind.verb());
        self.fit.matrix().map(|matrix| &matrix.design).ok_or_else(no_terms)
    }

    /// The columns of its data that a prediction needs.
    pub fn predictors(&self) -> Vec<&Column> {
        let right = self.spec.formula.as_formula().map(|(_, right)| right);
        let sources = match self.design() {
            Ok(design) => design.variables.iter().map(|variable| &variable.source).chain(&design.offsets).collect(),
            Err(_) => Vec::from_iter(right),
        };
        let names: IndexSet<&str> = sources.into_iter().flat_map(Expr::names).collect();
        names.into_iter().filter_map(|name| self.data().columns.iter().find(|column| column.name == name)).collect()
    }

    /// Whether a column's values are labels to this model, as those of `cyl` are in `factor(cyl)`.
    pub fn treats_as_factor(&self, column: &Column) -> bool {
        let makes_factor = |part: &Expr| {
            let is_factor = ["factor", "as.factor", "relevel"].iter().any(|function| part.as_call(function).is_some());
            is_factor && part.names().contains(&column.name.as_str())
        };
        !matches!(column.values, Values::Number(_) | Values::Date(_)) || self.spec.formula.any(&makes_factor)
    }

    /// The same model on these positions of its data.
    pub fn refit_on(&self, rows: &Rows, progress: &Progress) -> Result<Model> {
        Spec { subset: None, ..self.spec.clone() }.fit(&self.data().take(rows).shared(), progress)
    }

    pub fn rank(&self) -> usize {
        self.estimates.triangle.rank()
    }

    pub fn df_residual(&self) -> usize {
        self.sample.len() - self.rank()
    }

    /// One of the figures of its kind; NaN if it has no such figure.
    pub fn stat(&self, name: &str) -> f64 {
        self.fit.stats(self).iter().find(|stat| stat.name == name).map_or(f64::NAN, |stat| stat.value.number())
    }

    /// Observed minus fitted.
    pub fn residuals(&self) -> Vec<f64> {
        self.sample.response.values.iter().zip(self.fitted.iter()).map(|(y, fit)| y - fit).collect()
    }

    /// Residuals that share one variance if the model is right.
    pub fn pearson_residuals(&self) -> Vec<f64> {
        let mut residuals = self.residuals();
        if let Some(weights) = &self.sample.weights {
            residuals.iter_mut().zip(weights.iter()).for_each(|(residual, weight)| *residual *= weight.sqrt());
        }
        residuals
    }

    /// The weighted residuals of other values, one for each row of the sample, on the model's columns.
    pub fn project_out(&self, values: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let (gradient, triangle) = (self.fit.gradient(), &self.estimates.triangle);
        let mut residuals = values.to_vec();
        // Solving through R'R squares the condition number; a second round wins the digits back.
        for _ in 0..if triangle.is_well_conditioned() { 1 } else { 2 } {
            let products = gradient.transposed_times(|row| self.sample.weight(row) * residuals[row], progress)?;
            add_scaled(&mut residuals, -1.0, &gradient.times(&triangle.solve(&triangle.whiten(&products)), progress)?);
        }
        residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual *= self.sample.weight(row).sqrt());
        Ok(residuals)
    }

    /// The diagonal of the hat matrix.
    pub fn leverage(&self, progress: &Progress) -> Result<Vec<f64>> {
        progress.stage("leverage", self.sample.len());
        let mut leverage =
            self.fit.gradient().measure_rows(&self.estimates.triangle.whitener, progress, |z| dot(z, z))?;
        if let Some(weights) = &self.sample.weights {
            leverage.iter_mut().zip(weights.iter()).for_each(|(leverage, weight)| *leverage *= weight);
        }
        Ok(leverage)
    }
}
