//! The draft: the model that the marked columns and the chosen options spell, before it is kept.

mod censoring;
mod cost;
mod experiment;
mod grouping;
pub mod method;
mod places;
mod roles;
pub mod suggestion;
pub mod terms;

pub use roles::{Role, Roles};
