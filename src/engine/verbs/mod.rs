//! The verbs. A handler only connects its arguments to the layers below.

mod ask;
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
mod open;
mod params;
mod picture;
mod places;
mod plot;
mod refit;
mod registry;
mod reshape;
mod save;
mod select;
mod variogram;

pub(super) use ask::{adjustment, crossed, wanted};
pub(super) use compare::on_rows_asked;
pub(super) use geostat::kriging;
pub use open::opening_statement;
use params::{MODEL, SEED};
pub(super) use places::locate;
pub(super) use refit::with_new_columns;
pub(super) use registry::declarations;
pub use registry::{find_verb, verbs};
pub(super) use reshape::{columns_to_check, condition, join_keys};
pub(super) use variogram::subject;

use crate::model::kinds::{BY, DATA};
