//! Choosing a model's terms: one at a time, stepwise, or among all subsets.

mod repeat;
mod report;
mod space;
mod stability;
mod step;
mod subsets;

pub use repeat::{searched_data, select_again};
pub use report::{single_terms, step};
pub use stability::stability;
pub use subsets::subsets;
