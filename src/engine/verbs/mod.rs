//! The verbs. A handler only connects its arguments to the layers below.

mod ask;
mod columns;
mod combine;
mod compare;
mod curve;
mod diagnose;
mod explore;
mod export;
mod fit;
mod geostat;
mod help;
mod layout;
mod look;
mod means;
mod open;
mod params;
mod picture;
mod places;
mod plot;
mod quantities;
mod refit;
mod registry;
mod reshape;
mod rows;
mod save;
mod select;
mod traits;
mod variogram;

pub(super) use ask::{adjustment, pooled_and_set, wanted};
pub(super) use columns::{directions, labels, separation};
pub(super) use combine::{join_keys, stacked_ids, stacks_own_data};
pub(super) use compare::on_rows_asked;
pub(super) use geostat::kriging;
pub(super) use means::request as means_request;
pub use open::opening_statement;
use params::{MODEL, SEED};
pub(super) use places::locate;
pub(super) use quantities::{bootstrap_request, calibration_request, coefficient_functions, margins_request};
pub(super) use refit::with_new_columns;
pub(super) use registry::declarations;
pub use registry::{find_verb, verbs};
pub(super) use reshape::widening;
pub(super) use rows::{columns_to_check, computed_keys, condition, distinct_keys, slice_size, sliced_rows};
pub(super) use variogram::subject;

use crate::model::kinds::{BY, DATA};
