//! What every view and popup works from: the session, what is selected in it, and the look.

pub mod autosave;
mod browser;
mod browsing;
pub mod column_summary;
mod comparing;
mod findings;
pub mod form;
pub mod model_view;
pub mod pin;
pub mod search;
mod shared;
pub mod summaries;
pub mod tuner;
mod variogram;
pub mod variogram_editor;

pub use shared::{Message, State};
