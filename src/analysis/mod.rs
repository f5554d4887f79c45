//! Questions put to data or to fitted models. Each answers with a report, or with the parts of one.

pub mod anova;
pub mod comparable;
pub mod compare;
pub mod explore;
pub mod influence;
mod nesting;
pub mod overview;
pub mod plots;
pub mod predict;

use std::sync::Arc;

use crate::model::Model;

/// A model with the name that reports call it by.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub model: Arc<Model>,
}
