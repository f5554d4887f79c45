//! What a search among terms found, in typed form, for a caller that follows the search or refits one of its models.

use std::fmt;

use crate::lang::Expr;

#[derive(Debug)]
pub struct SearchResult {
    /// The model after each step, or the best model of each size: one for each row of the table `path` or `subsets`.
    pub models: Vec<FoundModel>,
    /// The moves that a stepwise search tried, by step: one for each row of the table `candidates`.
    pub candidates: Option<Vec<CandidateMove>>,
}

#[derive(Debug)]
pub struct FoundModel {
    /// The call that fits the model on the rows of the whole search.
    pub call: Expr,
    pub terms: Vec<Expr>,
    /// The change that led to this model from the one before.
    pub change: Option<TermChange>,
    pub criterion: f64,
}

#[derive(Debug)]
pub struct CandidateMove {
    /// The index of the model that the move starts from.
    pub step: usize,
    /// `None` leaves the model as it is.
    pub change: Option<TermChange>,
    /// NaN if the model could not be fitted.
    pub criterion: f64,
}

#[derive(Debug, PartialEq)]
pub enum TermChange {
    Add(Expr),
    Drop(Expr),
}

impl fmt::Display for TermChange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            TermChange::Add(term) => write!(formatter, "+ {term}"),
            TermChange::Drop(term) => write!(formatter, "- {term}"),
        }
    }
}
