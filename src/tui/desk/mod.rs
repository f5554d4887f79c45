//! What every view and popup works from: the session, what is selected in it, and the look.

pub mod autosave;
mod browser;
mod browsing;
mod comparing;
mod findings;
pub mod form;
pub mod glance;
pub mod inquiry;
pub mod nudging;
pub mod search;
mod shared;
pub mod tuner;
mod variogram;

pub use shared::{Desk, Message};
