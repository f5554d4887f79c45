//! Numerical kernels over faer, statrs and argmin.

mod blocks;
pub mod cone;
pub mod dense;
pub mod descent;
pub mod distributions;
pub mod elastic_net;
pub mod fixed_margins;
pub mod interpolation;
mod jet;
pub mod lanczos;
mod least_squares;
pub mod memory;
pub mod multiplicity;
pub mod normality;
pub mod optimize;
mod r_factor;
pub mod rank_sums;
pub mod shape;
pub mod smooth;
pub mod sparse;
pub mod summary;
pub mod vector;
mod views;

pub use blocks::{Block, Layout, RowBlocks, by_row};
pub use jet::Jet;
pub use least_squares::{cross_products, generalized_inverse_root, least_squares, regress};
pub use r_factor::RFactor;
pub use views::{Extended, Mapped, Masked, NoColumns};
