//! R's spellings: one table of rewrites turns a pasted line into yhat's statements, which are run and journalled.
//!
//! A rewrite gives R's result or an error, never another result. It leaves yhat's own statements as they are.

mod arguments;
mod fits;
mod instead;
mod literals;
mod questions;
mod rewrite;
mod script;
mod table;

pub(super) use instead::instead_of;
pub(super) use table::{Translation, translate};
