//! Plots of the data itself. Each comes with a report that holds its numbers, for programs.

mod categories;
mod inspect;
mod relations;
mod shapes;

pub use categories::{bar, boxplot, boxplot_by, boxplot_of};
pub use inspect::inspect;
pub use relations::{MOST_PAIRED, Scatter, Smooth, pairs};
pub use shapes::{density, density_of, hist, histogram_of, qq};

use std::sync::Arc;

use crate::analysis::{EXTREMES, NAMED};
use crate::data::{Column, Dataset, Groups, Numbers, Rows, Values};
use crate::error;
use crate::error::{Result, counted};
use crate::num::summary::range;
use crate::report::plot::{Axis, Figure, Ticks};
use crate::report::{Field, Note, Report, Stat};

/// As many groups as have a symbol of their own.
pub const MOST_SERIES: usize = 7;
const MOST_FACETS: usize = 24;

pub type Picture = (Report, Figure);

/// Numbers to draw along an axis, none of them infinite.
#[derive(Clone)]
pub struct Measure {
    pub name: String,
    pub values: Numbers,
    pub ticks: Ticks,
    /// Whether the axis is logarithmic, so that bins, densities and smooths are those of the logarithms.
    is_log: bool,
}

impl Measure {
    pub fn new(name: String, values: Numbers, ticks: Ticks) -> Measure {
        Measure { name, values, ticks, is_log: false }
    }

    /// A column's numbers, with infinite values as missing. `None` for text and factors.
    pub fn of(column: &Column) -> Option<Measure> {
        let mut values = column.values.as_numbers()?.clone();
        if values.iter().any(|value| value.is_infinite()) {
            values = Arc::new(values.iter().map(|&value| if value.is_finite() { value } else { f64::NAN }).collect());
        }
        Some(Measure::new(column.name.clone(), values, ticks_for(&column.values)))
    }

    /// Puts the numbers on a log axis, if that is asked for and they can have one.
    pub fn log_if(self, is_asked: bool) -> Measure {
        let is_log = is_asked && !matches!(self.ticks, Ticks::Dates) && self.values.iter().any(|&value| value > 0.0);
        Measure { is_log, ..self }
    }

    /// Where the values stand along the axis. NaN for one that has no place.
    fn places(&self) -> Numbers {
        if self.is_log {
            Arc::new(self.values.iter().map(|&value| self.place(value)).collect())
        } else {
            self.values.clone()
        }
    }

    fn place(&self, value: f64) -> f64 {
        match self.is_log {
            true if value > 0.0 => value.log10(),
            true => f64::NAN,
            false => value,
        }
    }

    fn value_at(&self, place: f64) -> f64 {
        if self.is_log { 10_f64.powf(place) } else { place }
    }

    fn values_at(&self, places: &[f64]) -> Vec<f64> {
        places.iter().map(|&place| self.value_at(place)).collect()
    }

    /// The least and the greatest value that has a place.
    fn ends(&self) -> (f64, f64) {
        range(&Vec::from_iter(self.values.iter().copied().filter(|&value| !self.is_log || value > 0.0)))
    }

    /// The name of what [`Measure::places`] gives.
    fn scale_name(&self) -> String {
        if self.is_log { format!("log10({})", self.name) } else { self.name.clone() }
    }

    fn axis(&self) -> Axis {
        Axis { label: self.name.clone(), ticks: self.ticks.clone(), is_log: self.is_log, ..Axis::default() }
    }

    /// Says how many values a log axis has no place for.
    fn unplaced(&self) -> Option<Note> {
        let count = self.values.iter().filter(|&&value| self.is_log && value <= 0.0).count();
        let message = format!("{} not placed: {} is 0 or less", counted(count, "value"), self.name);
        (count > 0).then(|| Note::warning("not_placed", message))
    }
}

pub fn ticks_for(values: &Values) -> Ticks {
    match values {
        Values::Date(_) => Ticks::Dates,
        Values::Logical(_) => Ticks::Whole,
        _ => Ticks::Round,
    }
}

pub fn row_numbers(data: &Dataset) -> Arc<Vec<u32>> {
    Arc::new(data.source_rows.iter().map(|row| row as u32 + 1).collect())
}

/// The rows of one group, or all rows under no name.
struct Subgroup {
    name: Option<String>,
    rows: Rows,
}

/// The subgroups of a plot. `instead` says what to try with more than `most` groups.
fn subgroups(groups: Option<&Groups>, rows: usize, most: usize, instead: &str) -> Result<Vec<Subgroup>> {
    let Some(groups) = groups else { return Ok(vec![Subgroup { name: None, rows: Rows::All(rows) }]) };
    if groups.len() > most {
        let name = groups.name();
        let count = groups.len();
        return Err(error!("`{name}` makes {count} groups, and this plot can show {most}").hint(instead));
    }
    let part = |group| Subgroup { name: Some(groups.label(group)), rows: groups.members(group).collect() };
    Ok((0..groups.len()).map(part).collect())
}

/// The name of each subgroup, as often as that subgroup has rows in a table.
fn group_field<'a>(lengths: impl IntoIterator<Item = (&'a Subgroup, usize)>) -> Field {
    let names = lengths.into_iter().flat_map(|(part, length)| std::iter::repeat_n(part.name.clone(), length));
    Field::optional_texts("group", names)
}

/// A report that says how many rows have all these values, and how many were skipped. Fails if no row is complete.
fn counts_report(measures: &[&Measure]) -> Result<Report> {
    let rows = measures[0].values.len();
    let n = (0..rows).filter(|&row| measures.iter().all(|measure| !measure.values[row].is_nan())).count();
    if n == 0 {
        let names: Vec<String> = measures.iter().map(|measure| format!("`{}`", measure.name)).collect();
        return Err(error!("there is nothing to draw: no row has a value of {}", names.join(" and of ")));
    }
    let skipped = counted(rows - n, if measures.len() == 1 { "missing value" } else { "incomplete row" });
    Ok(Report::default()
        .stats([Stat::unlabelled("n", n as f64), Stat::unlabelled("n_dropped", (rows - n) as f64)])
        .notes((n < rows).then(|| Note::info("missing_skipped", format!("{skipped} skipped")))))
}
