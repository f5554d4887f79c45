//! Questions put to data or to fitted models. Each answers with a report, or with the parts of one.

pub mod anova;
pub mod basis;
pub mod bootstrap;
pub mod calibrate;
pub mod check;
pub mod classical;
pub mod coef_table;
pub mod collinearity;
pub mod comparable;
pub mod compare;
pub mod dose;
pub mod estimate;
pub mod experiment;
pub mod explore;
pub mod focus;
pub mod geostat;
pub mod groups;
pub mod growth;
pub mod held;
pub mod heritability;
pub mod inference;
pub mod influence;
mod interactions;
pub mod margins;
pub mod means;
pub mod nested;
pub mod overview;
mod partition;
pub mod plots;
pub mod pooling;
pub mod predict;
pub mod roc;
pub mod selection;
pub mod sentence;
mod side_by_side;
mod special_case;
mod strata;
pub mod trial;
mod type3;
pub mod typical;
pub mod validation;

use std::sync::Arc;

use crate::model::Model;

/// How many extreme points of a plot a cursor can visit, and how many of them are named.
const EXTREMES: usize = 100;
const NAMED: usize = 3;

/// A model with the name that reports call it by.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub model: Arc<Model>,
}
