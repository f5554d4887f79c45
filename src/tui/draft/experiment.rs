//! The roles as the marks of an experiment, and the roles that fit an experiment as it was laid out.

use indexmap::{IndexMap, IndexSet};

use super::roles::{Roles, Term, is_product};
use super::terms::{Random, product};
use crate::analysis::experiment::{self, Experiment, Marks, is_named_as_block};
use crate::data::{Dataset, Type};
use crate::lang::Expr;
use crate::progress::Progress;

/// Unasked, only data of the size of an experiment is searched for a layout.
const MOST_ROWS_TO_DOUBT: usize = 50_000;
const MOST_COLUMNS_TO_DOUBT: usize = 6;

impl Roles {
    pub fn marks(&self) -> Marks {
        let (blocks, terms): (Vec<_>, Vec<_>) = self.terms.iter().partition(|term| term.is_block);
        let mut predictors: IndexMap<String, bool> = IndexMap::new();
        for term in terms.iter().filter(|term| term.expr.as_call("offset").is_none()) {
            for name in term.expr.names() {
                *predictors.entry(name.into()).or_default() |= term.is_crossed || is_product(&term.expr);
            }
        }
        let groups = self.keys.iter().chain(self.typed_random().map(|term| &term.group));
        let blocks = blocks.iter().map(|term| &term.expr).chain(groups).flat_map(Expr::names);
        let blocks: IndexSet<&str> = blocks.filter(|name| !predictors.contains_key(*name)).collect();
        let response = self.response().and_then(|all| all.items().first().copied());
        Marks {
            response: response.into_iter().flat_map(Expr::names).map(String::from).collect(),
            blocks: blocks.into_iter().map(String::from).collect(),
            predictors: predictors.into_iter().collect(),
            allows_correlation: self.method.family().is_none(),
        }
    }

    fn marked_columns(&self) -> Vec<String> {
        let Marks { predictors, blocks, .. } = self.marks();
        predictors.into_iter().map(|(name, _)| name).chain(blocks).collect()
    }

    /// Whether blocks are marked, so that the experiment form is worth a hint.
    pub fn has_blocks(&self) -> bool {
        let is_block = |term: &Term| term.is_block || term.expr.names().into_iter().any(is_named_as_block);
        !self.keys.is_empty() || !self.random.is_empty() || self.terms.iter().any(is_block)
    }

    /// Takes the model as it is written, so that no doubt holds it up until another column is marked.
    pub fn confirm(&mut self) {
        self.confirmed = self.marked_columns();
    }

    /// Whether the marks could be blocks and treatments whose layout nobody has given yet.
    pub fn may_be_doubted(&self, data: &Dataset) -> bool {
        let is_plain = self.method.has_free_terms() && !self.method.roles().needs_coordinates;
        if !is_plain || self.typed_random().next().is_some() || data.rows() > MOST_ROWS_TO_DOUBT {
            return false;
        }
        let columns = self.marked_columns();
        (3..=MOST_COLUMNS_TO_DOUBT).contains(&columns.len()) && !columns.iter().all(|own| self.confirmed.contains(own))
    }

    /// Why the draft's tests may be wrong for the way that the experiment was laid out. It is for a worker.
    pub fn doubt(&self, data: &Dataset, progress: &Progress) -> Option<String> {
        let is_one_fit = self.keys.is_empty() || self.method.is_mixed();
        experiment::doubt(data, &self.marks(), is_one_fit, progress).ok()?
    }

    pub fn lay_out(&mut self, experiment: &Experiment, data: &Dataset) {
        let factor = |name: &String| match self.written(name) {
            own if own.as_name().is_none() => own,
            own => match data.find(name).map(|column| column.kind()) {
                Some(Type::Number | Type::Date) => Expr::call("factor", [own]),
                _ => own,
            },
        };
        let term = |names: &Vec<String>| product(names.iter().map(factor)).map(Term::new);
        let blocks = experiment.fixed_blocks.iter().filter_map(term).map(|term| Term { is_block: true, ..term });
        let is_kept = |term: &&Term| {
            let is_covariate = |name: &str| experiment.covariates.iter().any(|own| own == name);
            term.expr.as_call("offset").is_some()
                || term.expr.names().into_iter().all(|name| is_covariate(name) || data.find(name).is_none())
        };
        let covariates = self.terms.iter().filter(is_kept).map(|term| Term { is_crossed: false, ..term.clone() });
        let is_crossed = experiment.treatments.len() > 1;
        let treatments: Vec<Term> = match &experiment.terms {
            Some(terms) => terms.iter().filter_map(term).collect(),
            None => experiment.treatments.iter().map(|name| Term { is_crossed, ..Term::new(factor(name)) }).collect(),
        };
        self.terms = blocks.chain(covariates).chain(treatments).collect();
        let groups = experiment.random.iter().filter_map(|names| product(names.iter().map(Expr::name)));
        self.set_random(groups.map(Random::intercept).collect());
        self.method.set("correlation", experiment.correlation.as_ref().map(|own| own.to_expr()));
        self.confirm();
        self.settle();
    }
}
