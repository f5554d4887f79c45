//! What a search among terms found, in typed form, for a caller that follows the search or refits one of its models.

use std::fmt;

use crate::lang::Expr;

#[derive(Debug)]
pub struct SearchResult {
    /// The model after each step, or the best model of each size: one for each row of the table `path` or `subsets`.
    pub models: Vec<FoundModel>,
    /// The moves that a stepwise search tried, by step: one for each row of the table `candidates`.
    pub candidates: Option<Vec<CandidateMove>>,
    /// For the path of a lasso, whose models differ in their penalty and not in their formula.
    pub penalties: Option<PenaltyPath>,
}

/// Each vector has an entry for each model.
#[derive(Debug)]
pub struct PenaltyPath {
    pub lambdas: Vec<f64>,
    /// How many coefficients are not zero, beside the intercept.
    pub sizes: Vec<usize>,
    /// The terms that enter and leave, in words.
    pub changes: Vec<String>,
    /// The name of the rule that would choose the model, if one would.
    pub choices: Vec<Option<&'static str>>,
    /// What the models' criterion is called.
    pub criterion: &'static str,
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
