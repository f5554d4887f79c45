//! Changes to the random part of the draft, and to the structure of its errors.

use super::roles::Roles;
use super::terms::{Random, product};
use crate::lang::Expr;
use crate::model::kinds::{GLM, GLMER, LM, LMER};
use crate::model::{Correlation, CorrelationStructure};

impl Roles {
    /// The random terms, with each marked group as an intercept.
    pub fn random_terms(&self) -> Vec<Random> {
        self.keys.iter().cloned().map(Random::intercept).chain(self.typed_random().cloned()).collect()
    }

    /// Makes the draft a mixed model of its family, or with no terms, a plain one.
    pub fn set_random(&mut self, terms: Vec<Random>) {
        let family = self.method.family();
        let kind = match (terms.is_empty(), family) {
            (true, None) => &LM,
            (true, Some(_)) => &GLM,
            (false, None) => &LMER,
            (false, Some(_)) => &GLMER,
        };
        if kind.verb != self.method.verb() {
            self.method.choose(Some((kind.verb, family)));
        }
        self.keys.clear();
        self.random = terms;
    }

    /// The subjects stop being fitted apart. An unstructured covariance also takes the place of their random term.
    pub fn set_correlation(&mut self, correlation: Option<Expr>) {
        if let Some(own) = correlation.as_ref().and_then(|written| Correlation::new(written).ok()) {
            let subjects = product(own.subject);
            let is_other = |group: &Expr| Some(group) != subjects.as_ref();
            if !self.method.is_mixed() {
                self.keys.retain(is_other);
            } else if own.structure == CorrelationStructure::Unstructured {
                self.set_random(self.random_terms().into_iter().filter(|term| is_other(&term.group)).collect());
            }
        }
        self.set_error_structure("correlation", correlation);
    }

    pub fn set_error_structure(&mut self, name: &str, value: Option<Expr>) {
        self.method.set(name, value);
        if !self.has_likelihood_choice() {
            self.method.set("method", None);
        }
    }

    /// Whether REML and ML differ. Least squares has no variance parameters for them to disagree on.
    pub fn has_likelihood_choice(&self) -> bool {
        let method = &self.method;
        let has_errors = ["correlation", "dispersion"].iter().any(|name| method.option(name).is_some());
        method.has_free_terms()
            && method.takes("method")
            && method.family().is_none()
            && (method.verb() != LM.verb || has_errors)
    }
}
