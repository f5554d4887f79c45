//! The journal as a script for R, with which a colleague can check the analysis.
//!
//! Each version of the data gets a variable of its own, so a model keeps the data that it was fitted on. Row names hold
//! the numbers of the rows. Tables say how verbs, fits and functions are repeated: `data::STEPS`, `fits::KINDS`,
//! `journal::REPEATED` and `expr::FUNCTIONS`.

mod checks;
mod classical;
mod counterparts;
mod data;
mod expr;
mod fits;
mod fixest;
mod frames;
mod geostat;
mod journal;
mod latent;
mod letters;
mod literals;
mod means;
mod mgcv;
mod nlme;
mod quantities;
mod questions;
mod read;
mod script;
mod selection;

pub use journal::r_script;
use script::{Asked, Script};
