//! Changes to the random part of the draft, and to the structure of its errors.

use super::roles::{Roles, Term};
use super::terms::{Random, product};
use crate::lang::Expr;
use crate::model::kinds::{GLM, GLMER, LM, LMER};
use crate::model::{Correlation, CorrelationStructure};

impl Term {
    pub fn absorbed(factor: &Expr) -> Term {
        Term { is_block: true, is_absorbed: true, ..Term::new(factor.detached()) }
    }
}

impl Roles {
    pub fn absorbed(&self) -> impl Iterator<Item = &Expr> {
        self.terms.iter().filter(|term| term.is_absorbed).map(|term| &term.expr)
    }

    /// Absorbs a column's levels. No fit combines that with random terms, so their groups are absorbed too.
    pub fn absorb(&mut self, column: &str) {
        self.retain(|name| name != column);
        if self.method.is_mixed() {
            let groups = self.random_terms();
            self.set_random(Vec::new());
            self.terms.extend(groups.iter().map(|term| Term::absorbed(&term.group)));
        }
        self.terms.push(Term::absorbed(&Expr::name(column)));
    }

    /// The random terms, with each marked group as an intercept.
    pub fn random_terms(&self) -> Vec<Random> {
        self.keys.iter().cloned().map(Random::intercept).chain(self.typed_random().cloned()).collect()
    }

    /// Makes the draft a mixed model of its family, or with no terms, a plain one. Absorbed factors become random.
    pub fn set_random(&mut self, mut terms: Vec<Random>) {
        let is_mixed = !terms.is_empty();
        for Term { expr, .. } in self.terms.extract_if(.., |term| term.is_absorbed && is_mixed) {
            terms.extend(terms.iter().all(|term| term.group != expr).then(|| Random::intercept(expr)));
        }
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
