//! Datasets: their columns, reading them, computing on them and reshaping them.

mod classes;
mod dataset;
pub mod eval;
mod groups;
mod labels;
mod passes;
mod ranks;
pub mod read;
pub mod reshape;
mod rows;
mod schema;
mod stored;
mod text_layout;
mod types;
mod values;
pub mod write;

pub use dataset::{Column, Dataset, Derivation, ROW_NAME};
pub use groups::Groups;
pub use labels::{Labels, LabelsBuilder, bare, collate, lower};
pub use passes::uninterrupted;
pub use ranks::Ranks;
pub use rows::Rows;
pub use schema::{Role, Schema, Spellings};
pub use stored::StoredColumn;
pub use text_layout::TextLayout;
pub use types::Type;
pub use values::{MILLISECONDS_A_DAY, Numbers, Values, date_text};
