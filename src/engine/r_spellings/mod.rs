//! R's spellings: one table of rewrites turns a pasted line into yhat's statements, which are run and journalled.
//!
//! A rewrite gives R's result or an error, never another result. It leaves yhat's own statements as they are.

mod arguments;
mod assignments;
mod choices;
mod comparisons;
mod dplyr;
mod drc;
mod files;
mod fit_arguments;
mod fits;
mod fixest;
mod frame;
mod glmmtmb;
mod indexing;
mod instead;
mod joins;
mod latent;
mod literals;
mod looking;
mod mgcv;
mod nlme;
mod questions;
mod random_terms;
mod rewrite;
mod script;
mod table;

pub(super) use files::writes;
pub use instead::offered_statements;
pub(super) use instead::{fitted_hint, instead_of};
pub(super) use literals::bundled_dataset_named;
pub(super) use table::{Translation, has_rewrite, rewritten_names, translate};
