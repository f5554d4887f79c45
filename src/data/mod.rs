//! Datasets: their columns, reading them, computing on them and reshaping them.

mod dataset;
mod labels;
pub mod read;
mod rows;
mod values;

pub use dataset::{Column, Dataset, Derivation};
pub use labels::{Labels, LabelsBuilder, collate};
pub use rows::Rows;
pub use values::{Numbers, Values};
