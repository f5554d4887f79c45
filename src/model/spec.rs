//! What was asked for: enough to fit the model again, on the same rows or on others.

use std::sync::Arc;

use super::{Model, lm};
use crate::data::Dataset;
use crate::data::eval::{Environment, Scope};
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::progress::Progress;

#[derive(Clone)]
pub struct Spec {
    pub kind: Kind,
    pub formula: Expr,
    pub weights: Option<Expr>,
    pub subset: Option<Expr>,
    /// Of confidence intervals.
    pub level: f64,
    /// The stored values that its expressions may name.
    pub environment: Arc<dyn Environment>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Lm,
}

impl Kind {
    pub fn verb(&self) -> &'static str {
        match self {
            Kind::Lm => "lm",
        }
    }
}

impl Spec {
    pub const DEFAULT_LEVEL: f64 = 0.95;

    pub fn fit(&self, data: &Arc<Dataset>, progress: &Progress) -> Result<Model> {
        let scope = Scope::new(Some(data), &*self.environment, progress);
        let mut model = match self.kind {
            Kind::Lm => lm::fit(self, data, &scope)?,
        };
        model.notes.splice(0..0, scope.take_notes());
        // The statement that these point into is gone once the model is kept.
        let Spec { formula, weights, subset, .. } = &mut model.spec;
        [Some(formula), weights.as_mut(), subset.as_mut()]
            .into_iter()
            .flatten()
            .for_each(|expr| *expr = expr.detached());
        Ok(model)
    }

    /// The arguments beyond the formula that differ from their defaults.
    pub fn options(&self) -> Vec<Arg> {
        let level = (self.level != Spec::DEFAULT_LEVEL).then(|| Expr::number(self.level));
        let options = [("weights", self.weights.clone()), ("subset", self.subset.clone()), ("level", level)];
        options.into_iter().filter_map(|(name, value)| Some(Arg::named(name, value?))).collect()
    }

    /// The statement that fits it.
    pub fn call(&self) -> Expr {
        Expr::call(self.kind.verb(), std::iter::once(self.formula.clone().into()).chain(self.options()))
    }
}
