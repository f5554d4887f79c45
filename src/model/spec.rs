//! What was asked for: enough to fit the model again, on the same rows or on others.

use std::sync::Arc;

use super::censoring::is_censored;
use super::{Model, Parts, SearchPath, absorbed};
use crate::data::Dataset;
use crate::data::eval::{Environment, InSeries, Scope, is_window};
use crate::design::{Contrast, ModelMatrix, is_smooth, split_absorbed};
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::progress::Progress;
use crate::report::Note;

#[derive(Clone)]
pub struct Spec {
    pub parts: Parts,
    pub formula: Expr,
    pub weights: Option<Expr>,
    pub subset: Option<Expr>,
    /// Numbers of rows to leave out, in rising order.
    pub excluded: Vec<usize>,
    /// What must be present in a row beyond the formula's variables, so that the fit shares its rows with a larger one.
    pub complete: Vec<Expr>,
    /// The contrasts of some factors, each under its label in the formula.
    pub contrasts: Vec<(String, Contrast)>,
    /// The level of confidence intervals.
    pub level: f64,
    /// The stored values that the expressions may name.
    pub environment: Arc<dyn Environment>,
    /// The search that chose the terms, if one did.
    pub search: Option<Arc<SearchPath>>,
    /// The model matrix of every row of the data, for a resample whose levels and bases must stay another fit's.
    pub matrix: Option<ModelMatrix>,
}

impl Spec {
    pub const DEFAULT_LEVEL: f64 = 0.95;

    pub fn fit(&self, data: &Arc<Dataset>, progress: &Progress) -> Result<Model> {
        if self.environment.series().is_none() && self.formula.any(&is_window) {
            let environment = Arc::new(InSeries(self.environment.clone(), data.clone()));
            return Spec { environment, ..self.clone() }.fit(data, progress);
        }
        if let Some(formula) = self.with_bracketed_intercept() {
            return Spec { formula, ..self.clone() }.fit(data, progress);
        }
        let (has_smooths, has_absorbed) = (self.has_smooths(), self.has_absorbed());
        if (has_smooths, has_absorbed) != (self.parts.has_smooths, self.parts.has_absorbed) {
            let parts = Parts { has_smooths, has_absorbed, ..self.parts.clone() };
            return Spec { parts, ..self.clone() }.fit(data, progress);
        }
        let response = self.formula.as_formula().and_then(|(left, _)| left);
        if let Some(response) = response.filter(|own| is_censored(own) && !self.parts.family.is_for_censoring()) {
            let parts = self.parts.for_censoring().map_err(|error| error.at(response.span))?;
            let mut model = Spec { parts, ..self.clone() }.fit(data, progress)?;
            let message = "a censored response has no REML, so this fit is by maximum likelihood";
            model.notes.extend(self.parts.is_restricted.then(|| Note::info("refitted_ml", message)));
            return Ok(model);
        }
        let scope = Scope::new(Some(data), &*self.environment, progress);
        let mut model = match self.parts.solver()?(self, data, &scope) {
            Ok(model) => model,
            Err(error) => return absorbed::unasked::fit(self, data, progress).unwrap_or(Err(error)),
        };
        model.notes.splice(0..0, scope.take_notes());
        let optimistic =
            "these terms were chosen by looking at the same data, so their p-values and intervals are optimistic";
        model.notes.extend(self.search.as_ref().map(|_| Note::info("selected", optimistic).persisting()));
        // The statement that these expressions point into is gone once the model is kept.
        let Spec { formula, weights, subset, .. } = &mut model.spec;
        [Some(formula), weights.as_mut(), subset.as_mut()]
            .into_iter()
            .flatten()
            .for_each(|expr| *expr = expr.detached());
        Ok(model)
    }

    pub fn has_smooths(&self) -> bool {
        match &self.matrix {
            Some(matrix) => matrix.design.formula.variables.iter().any(is_smooth),
            None => self.formula.any(&is_smooth),
        }
    }

    pub fn has_absorbed(&self) -> bool {
        let factors = self.formula.as_formula().and_then(|(_, right)| split_absorbed(right).1);
        self.parts.curve.is_none() && factors.is_some_and(|factors| factors.node != Node::Number(0.0))
    }

    /// A mixed model's `y ~ 1 | g`, with the brackets that tell its random term from an absorbed factor.
    fn with_bracketed_intercept(&self) -> Option<Expr> {
        let (left, right) = self.formula.as_formula().filter(|_| self.parts.has_random_terms)?;
        let (terms, factors) = split_absorbed(right);
        factors.filter(|_| terms.node == Node::Number(1.0))?;
        Some(Expr::binary(Op::Tilde, left?.clone(), Node::Brackets(right.clone().into()).into()))
    }

    /// The specification for rows that are chosen already, on which a subset such as `x > mean(x)` would choose again.
    pub fn without_subset(&self) -> Spec {
        Spec { subset: None, ..self.clone() }
    }

    /// The arguments beyond the formula that differ from their defaults.
    pub fn options(&self) -> Vec<Arg> {
        let level = (self.level != Spec::DEFAULT_LEVEL).then(|| Expr::number(self.level));
        let excluded = (!self.excluded.is_empty())
            .then(|| Expr::vector(self.excluded.iter().map(|&row| Expr::number(row as f64))));
        let contrasts = self.contrasts.iter().map(|(label, contrast)| Arg::named(label, Expr::name(contrast.name())));
        let options = [
            ("contrasts", (!self.contrasts.is_empty()).then(|| Expr::call("list", contrasts))),
            ("weights", self.weights.clone()),
            ("subset", self.subset.clone()),
            ("exclude", excluded),
            ("complete", (!self.complete.is_empty()).then(|| Expr::vector(self.complete.clone()))),
            ("level", level),
        ];
        (self.parts.kind.options)(&self.parts)
            .into_iter()
            .chain(options)
            .filter_map(|(name, value)| Some(Arg::named(name, value?.detached())))
            .collect()
    }

    /// The statement that fits the model.
    pub fn call(&self) -> Expr {
        Expr::call(self.parts.verb(), std::iter::once(self.formula.clone().into()).chain(self.options()))
    }
}
