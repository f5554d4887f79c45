//! Choosing a model's terms: one at a time, stepwise, or among all subsets.

mod report;
mod space;
mod stability;
mod step;
mod subsets;

pub use report::{single_terms, step};
pub use stability::stability;
pub use subsets::subsets;

use crate::report::Note;

fn selected_note() -> Note {
    Note::info(
        "selected",
        "these terms were chosen by looking at the same data, so their p-values and intervals are optimistic",
    )
}
