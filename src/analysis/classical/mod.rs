//! The classical tests of samples and of tables of counts, with R's defaults.

mod chi_square;
mod contingency;
mod fisher;
mod kruskal;
mod samples;
mod student;
mod verdict;
mod wilcoxon;

pub use chi_square::{goodness_of_fit, independence};
pub use contingency::{Contingency, Margin};
pub use fisher::fisher_test;
pub use kruskal::kruskal_wallis;
pub use samples::{Grouped, Sample, Samples};
pub use student::t_test;
pub use verdict::{Alternative, Hypothesis};
pub use wilcoxon::{WilcoxonOptions, wilcoxon};
