//! A look at the data before any model.

mod boxcox;
mod correlation;
mod count;
mod describe;
mod mle;
pub mod pictures;
mod table1;
mod tests_of_shape;

pub use boxcox::boxcox;
pub use correlation::correlations;
pub use count::{Counted, count};
pub use describe::{describe, other_columns};
pub use mle::{DISTRIBUTIONS, mle};
pub use table1::table1;
pub use tests_of_shape::{equal_variances, shapiro};

use crate::data::Numbers;

/// A number column and what to call it.
pub type Variable = (String, Numbers);
