//! Numerical kernels over faer, statrs and argmin.

mod blocks;
pub mod cone;
pub mod dense;
pub mod descent;
pub mod distributions;
mod jet;
mod least_squares;
pub mod memory;
pub mod multiplicity;
pub mod normality;
pub mod optimize;
pub mod shape;
pub mod smooth;
pub mod sparse;
pub mod summary;
mod triangle;
pub mod vector;
mod views;

pub use blocks::{Block, Layout, RowBlocks, by_row};
pub use jet::Jet;
pub use least_squares::{least_squares, regress};
pub use triangle::Triangle;
pub use views::{Extended, Mapped, Masked, NoColumns};
