//! The registry of verbs. A handler only connects its arguments to the layers below.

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
mod picture;
mod plot;
mod refit;
mod reshape;
mod save;
mod select;
mod variogram;

pub(super) use ask::{adjustment, crossed, wanted};
pub(super) use compare::on_rows_asked;
pub(super) use geostat::{kriging, locate, subject};
pub use open::opening_statement;
pub(super) use refit::with_new_columns;
pub(super) use reshape::{columns_to_check, condition, join_keys};

use super::{Param, Takes, Verb};
use crate::model::kinds::{BY, DATA};

const MODEL: Param = Param::new("m", Takes::Model, "a model; left out, the current one");
const SEED: Param = Param::new("seed", Takes::Value, "of the random numbers; 1 if left out");

/// In the order of the reference.
pub fn verbs() -> impl Iterator<Item = &'static Verb> {
    [
        open::VERBS,
        reshape::VERBS,
        explore::VERBS,
        &fit::VERBS[..],
        curve::VERBS,
        refit::VERBS,
        select::VERBS,
        ask::VERBS,
        diagnose::VERBS,
        picture::VERBS,
        plot::VERBS,
        variogram::VERBS,
        geostat::VERBS,
        layout::VERBS,
        compare::VERBS,
        export::VERBS,
        save::VERBS,
        help::VERBS,
    ]
    .into_iter()
    .flatten()
}

pub fn find_verb(name: &str) -> Option<&'static Verb> {
    verbs().find(|verb| verb.name == name)
}
