//! What was asked for: enough to fit the model again, on the same rows or on others.

use std::sync::Arc;

use super::{Coordinates, Family, Model, Stepwise, glm, lm, nls, ridge};
use crate::data::Dataset;
use crate::data::eval::{Environment, Scope};
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;

#[derive(Clone)]
pub struct Spec {
    pub kind: Kind,
    pub formula: Expr,
    pub weights: Option<Expr>,
    pub subset: Option<Expr>,
    /// Numbers of rows to leave out, in rising order.
    pub excluded: Vec<usize>,
    /// What must be present in a row beyond the formula's variables, so that the fit shares its rows with a larger one.
    pub complete: Vec<Expr>,
    /// Of confidence intervals.
    pub level: f64,
    /// The stored values that its expressions may name.
    pub environment: Arc<dyn Environment>,
    /// The search that chose its terms, if one did.
    pub stepwise: Option<Arc<Stepwise>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Lm {
        errors: Errors,
    },
    Glm {
        family: Family,
        firth: bool,
    },
    Nls(nls::Limits),
    /// With no `lambda`, it is chosen by generalized cross-validation.
    Ridge {
        lambda: Option<f64>,
    },
}

/// How a linear model's standard errors are estimated.
#[derive(Clone, Debug, PartialEq)]
pub enum Errors {
    Classical,
    /// One of [`super::HC_TYPES`].
    Robust(&'static str),
    Clustered(Expr),
}

impl Kind {
    pub const LM: Kind = Kind::Lm { errors: Errors::Classical };

    pub fn verb(&self) -> &'static str {
        match self {
            Kind::Lm { .. } => "lm",
            Kind::Glm { .. } => "glm",
            Kind::Ridge { .. } => "ridge",
            Kind::Nls(_) => "nls",
        }
    }

    /// In a word or two.
    pub fn label(&self) -> String {
        match self {
            Kind::Lm { errors: Errors::Robust(kind) } => format!("lm {kind}"),
            Kind::Lm { errors: Errors::Clustered(_) } => "lm clustered".into(),
            Kind::Glm { family, firth } => {
                let link = if family.link == family.distribution.links()[0] {
                    String::new()
                } else {
                    format!(" {}", family.link.name())
                };
                format!("{}{link}{}", family.name, if *firth { " Firth" } else { "" })
            }
            _ => self.verb().into(),
        }
    }

    pub fn coordinates(&self) -> Option<&Coordinates> {
        None
    }

    pub(super) fn independent_by(&self) -> Option<&Expr> {
        None
    }

    pub fn has_independent_rows(&self) -> bool {
        true
    }

    /// What a row must have beyond the variables of the formula.
    pub(super) fn needs(&self) -> Vec<&Expr> {
        match self {
            Kind::Lm { errors: Errors::Clustered(cluster) } => vec![cluster],
            _ => Vec::new(),
        }
    }

    fn options(&self) -> Vec<(&'static str, Option<Expr>)> {
        match self {
            Kind::Lm { errors: Errors::Classical } => Vec::new(),
            Kind::Lm { errors: Errors::Robust(kind) } => vec![("vcov", Some(Expr::text(*kind)))],
            Kind::Lm { errors: Errors::Clustered(cluster) } => vec![("cluster", Some(cluster.clone()))],
            Kind::Glm { family, firth } => {
                vec![("family", Some(family.to_expr())), ("firth", firth.then(|| Node::Logical(true).into()))]
            }
            Kind::Nls(nls::Limits { start, lower, upper }) => {
                let list = |values: &nls::Named| {
                    (!values.is_empty()).then(|| {
                        Expr::call("list", values.iter().map(|(name, value)| Arg::named(name, Expr::number(*value))))
                    })
                };
                vec![("start", list(start)), ("lower", list(lower)), ("upper", list(upper))]
            }
            Kind::Ridge { lambda } => vec![("lambda", lambda.map(Expr::number))],
        }
    }
}

impl Spec {
    pub const DEFAULT_LEVEL: f64 = 0.95;

    pub fn fit(&self, data: &Arc<Dataset>, progress: &Progress) -> Result<Model> {
        let scope = Scope::new(Some(data), &*self.environment, progress);
        let mut model = match self.kind {
            Kind::Lm { .. } => lm::fit(self, data, &scope)?,
            Kind::Glm { family, firth } => glm::fit(self, family, firth, data, &scope)?,
            Kind::Nls(ref limits) => nls::fit(self, limits, data, &scope)?,
            Kind::Ridge { lambda } => ridge::fit(self, lambda, data, &scope)?,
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

    /// For rows that have been chosen already, on which a condition such as `x > mean(x)` would choose again.
    pub fn without_subset(&self) -> Spec {
        Spec { subset: None, ..self.clone() }
    }

    /// The arguments beyond the formula that differ from their defaults.
    pub fn options(&self) -> Vec<Arg> {
        let level = (self.level != Spec::DEFAULT_LEVEL).then(|| Expr::number(self.level));
        let excluded = (!self.excluded.is_empty())
            .then(|| Expr::vector(self.excluded.iter().map(|&row| Expr::number(row as f64))));
        let options = [
            ("weights", self.weights.clone()),
            ("subset", self.subset.clone()),
            ("exclude", excluded),
            ("complete", (!self.complete.is_empty()).then(|| Expr::vector(self.complete.clone()))),
            ("level", level),
        ];
        self.kind
            .options()
            .into_iter()
            .chain(options)
            .filter_map(|(name, value)| Some(Arg::named(name, value?.detached())))
            .collect()
    }

    /// The statement that fits it.
    pub fn call(&self) -> Expr {
        Expr::call(self.kind.verb(), std::iter::once(self.formula.clone().into()).chain(self.options()))
    }
}
