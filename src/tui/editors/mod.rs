//! Popups that compose a change of the data or a model, and show what it would do before it runs.
//!
//! Each [`Editor`] works on a snapshot, off the screen thread, and ends in an ordinary statement.

mod date_formats;
mod derived;
pub mod duplicates;
mod editor;
mod excerpt;
mod experiment;
mod levels;
mod proposals;
pub mod readings;

pub use derived::Derived;
pub use editor::{Editor, Reply, framed};
pub use experiment::ExperimentForm;
pub use levels::Levels;
