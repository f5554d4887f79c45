//! From a formula and data to the columns of a model.

mod basis;
mod coding;
mod combination;
mod matrix;
mod names;
mod nesting;
mod random;
mod spline;
mod terms;
mod variable;

pub use coding::{Design, MOST_COLUMNS};
pub use combination::Setting;
pub use matrix::ModelMatrix;
pub use names::{Component, column_names};
pub use nesting::Nesting;
pub use random::RandomTerm;
pub use terms::{Formula, Term, is_random, update_formula};
pub use variable::{Coding, Evaluated, Variable};
