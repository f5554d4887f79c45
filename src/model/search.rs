//! A search among terms, recorded so that it can be run again on other rows.

use super::Spec;
use crate::design::Formula;
use crate::lang::Expr;

#[derive(Clone)]
pub struct TermSearch {
    /// The model that the search starts from.
    pub start: Spec,
    /// The smallest and the largest model, as one-sided formulas in which `.` is the start's terms.
    pub lower: Expr,
    pub upper: Expr,
    pub method: SearchMethod,
}

#[derive(Clone, Copy)]
pub enum SearchMethod {
    Stepwise(Stepwise),
    Subsets { most_terms: usize },
}

#[derive(Clone, Copy)]
pub struct Stepwise {
    pub adds: bool,
    pub drops: bool,
    pub criterion: Criterion,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Criterion {
    /// AIC with this penalty for each coefficient: 2 is Akaike's.
    Aic(f64),
    Aicc,
    Bic,
}

/// A search, and the models that it found.
pub struct SearchPath {
    pub search: TermSearch,
    /// The formula with every term that the search could use.
    pub scope: Formula,
    /// The terms after each step, or of the best model of each size, as indices into those of `scope`.
    pub models: Vec<Vec<usize>>,
    /// The position in `models` of the model that the search chose.
    pub chosen: usize,
}
