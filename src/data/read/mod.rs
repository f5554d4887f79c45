//! From a file, standard input or a bundled table to a dataset.

mod bundled;

pub use bundled::{BUNDLED, Bundled};
