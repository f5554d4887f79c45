//! The summary that is shown beside each column. For a worker: it takes a pass over every row.

use rayon::prelude::*;

use crate::data::{Dataset, Labels, Rows, Values};
use crate::error::{Result, counted, listing};
use crate::num::summary::histogram;
use crate::progress::Progress;
use crate::render::number;
use crate::report::Format;

pub const BINS: usize = 10;
const FEW_VALUES: f64 = 30.0;
const MOST_CLASSES: usize = 50;
const MOST_LEVELS_NAMED: usize = 20;

#[derive(Default)]
pub struct ColumnSummary {
    pub missing: usize,
    /// A histogram, or the sizes of the first levels.
    pub shape: Vec<usize>,
    /// The range, or the number of levels.
    pub extent: String,
    /// The mean and standard deviation, or the first levels by name.
    pub detail: String,
    /// The least and the greatest value, if the column holds numbers.
    pub range: (f64, f64),
    pub least_positive: f64,
    /// The first levels that occur.
    pub levels: Vec<String>,
    /// How many groups the values make, if they are levels or a few whole numbers.
    pub classes: Option<usize>,
}

pub fn summaries(data: &Dataset, progress: &Progress) -> Result<Vec<ColumnSummary>> {
    let summary = |values: &Values| match values {
        Values::Text(labels) | Values::Factor(labels) => of_labels(labels),
        Values::Number(numbers) | Values::Logical(numbers) | Values::Date(numbers) => of_numbers(numbers, values),
    };
    data.columns
        .par_iter()
        .map(|column| progress.check().and_then(|()| Ok(summary(&column.load(progress)?.values))))
        .collect()
}

fn of_labels(labels: &Labels) -> ColumnSummary {
    let counts = labels.counts(&Rows::All(labels.codes.len()));
    let used = || labels.levels.iter().zip(&counts).filter(|(_, count)| **count > 0);
    ColumnSummary {
        missing: labels.codes.len() - counts.iter().sum::<usize>(),
        shape: used().take(BINS).map(|(_, count)| *count).collect(),
        extent: counted(used().count(), "level"),
        detail: listing(used().map(|(level, _)| level), MOST_LEVELS_NAMED),
        levels: used().take(MOST_LEVELS_NAMED).map(|(level, _)| level.clone()).collect(),
        classes: Some(used().count()).filter(|count| (2..=MOST_CLASSES).contains(count)),
        ..ColumnSummary::default()
    }
}

fn of_numbers(numbers: &[f64], values: &Values) -> ColumnSummary {
    // All these statistics share one loop, since a large file waits for them once it is read.
    let mut missing = numbers.len();
    let mut sum = 0.0;
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    let mut least_positive = f64::INFINITY;
    let present = || numbers.iter().copied().filter(|number| !number.is_nan());
    let lesser = |a: f64, b: f64| if a < b { a } else { b };
    for number in present() {
        (missing, sum) = (missing - 1, sum + number);
        (low, high) = (lesser(number, low), if number > high { number } else { high });
        least_positive = lesser(if number > 0.0 { number } else { f64::INFINITY }, least_positive);
    }
    if missing == numbers.len() {
        return ColumnSummary { missing, extent: "no values".into(), ..ColumnSummary::default() };
    }
    let count = (numbers.len() - missing) as f64;
    let mean = sum / count;
    let sd = (present().map(|number| (number - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let figure = |value| number(value, Format::Figure);
    let like = |value| match values {
        Values::Date(_) => Values::Date(vec![value].into()).text(0).unwrap_or_default(),
        _ => figure(value),
    };
    let (bins, extent, detail) = match values {
        Values::Logical(_) => (2, format!("{:.0}% TRUE", 100.0 * mean), String::new()),
        Values::Date(_) => (BINS, format!("{} to {}", like(low), like(high)), String::new()),
        _ => (BINS, format!("{} to {}", like(low), like(high)), format!("mean {}, sd {}", figure(mean), figure(sd))),
    };
    // Few values in many bins would show mostly gaps, so each of half as many bins is drawn twice.
    let mut repeats = if bins == BINS && count < FEW_VALUES { 2 } else { 1 };
    let mut span = (low, high);
    let mut bins = bins / repeats;
    let mut classes = None;
    // Each bin takes equally many whole numbers, or else a balanced design would look uneven.
    if high - low < FEW_VALUES && present().all(|number| number.fract() == 0.0) {
        let each = ((high - low + 1.0) / BINS as f64).ceil();
        (bins, repeats) = (((high - low + 1.0) / each).ceil() as usize, 1);
        span = (low - 0.5, low - 0.5 + each * bins as f64);
        let seen = present().fold(0_u32, |seen, number| seen | 1 << (number - low) as u32);
        classes = Some(seen.count_ones() as usize).filter(|count| (2..=BINS).contains(count));
    }
    let shape = histogram(numbers, span, bins);
    ColumnSummary {
        missing,
        shape: shape.into_iter().flat_map(|count| std::iter::repeat_n(count, repeats)).collect(),
        extent,
        detail,
        range: (low, high),
        least_positive,
        levels: Vec::new(),
        classes,
    }
}
