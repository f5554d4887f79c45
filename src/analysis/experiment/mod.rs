//! Reads a designed experiment from its columns: what is nested in what, and to which units each treatment was applied.
//!
//! Every column, and every combination of columns, is a partition of the rows. The strata are the partitions that were
//! units of the layout, and a treatment is tested in the coarsest that it is constant in (Nelder 1965, Proceedings of
//! the Royal Society A 283, 147-178). No step knows a design by name. What the data cannot tell becomes a [`Question`].

mod blocks;
mod heading;
mod layout;
mod skeleton;
mod treatments;

pub use layout::{Marks, Question, is_named_as_block, is_named_as_time};
pub use skeleton::{Experiment, Stratum};

use crate::data::Dataset;
use crate::error::Result;
use crate::progress::Progress;
use layout::Layout;

/// `answers` are to the questions in the order that they come up. Any further question gets its first answer for the
/// time being, and the first of them is [`Experiment::question`].
pub fn read(data: &Dataset, marks: &Marks, answers: &[usize], progress: &Progress) -> Result<Experiment> {
    layout(data, marks, answers, progress)?.conclude(progress)
}

/// Why a model of the columns just as they are marked may have the wrong tests. Groups that are fitted apart never share
/// a label, so labels that restart matter only if the model `is_one_fit`.
pub fn doubt(data: &Dataset, marks: &Marks, is_one_fit: bool, progress: &Progress) -> Result<Option<String>> {
    let layout = layout(data, marks, &[], progress)?;
    Ok(layout.doubt.or(layout.restarts.into_iter().next().filter(|_| is_one_fit)))
}

fn layout<'a>(data: &Dataset, marks: &Marks, answers: &'a [usize], progress: &Progress) -> Result<Layout<'a>> {
    let mut layout = Layout::new(data, marks, answers, progress)?;
    layout.find_blocks()?;
    layout.nest_blocks(progress)?;
    layout.find_series();
    progress.check()?;
    layout.find_time(marks.allows_correlation);
    layout.find_whole_plots();
    Ok(layout)
}
