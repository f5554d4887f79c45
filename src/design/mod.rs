//! From a formula and data to the columns of a model.

mod absorbed;
mod basis;
mod coding;
mod combination;
mod contrasts;
mod matrix;
mod matrix_columns;
mod names;
mod nesting;
mod part;
mod random;
mod smooth;
mod spline;
mod terms;
mod variable;

pub use absorbed::{factor_keys, split_absorbed, with_absorbed, with_term};
pub use coding::{Design, MOST_COLUMNS, MOST_SHRUNK_COLUMNS, is_called};
pub use combination::Setting;
pub use contrasts::Contrast;
pub use matrix::ModelMatrix;
pub use matrix_columns::with_matrix_columns;
pub use names::{Component, column_names};
pub use nesting::Nesting;
pub use random::RandomTerm;
pub use smooth::{Smooth, is_smooth};
pub use terms::{Formula, Term, is_random, update_formula};
pub use variable::{Coding, Evaluated, Variable};
