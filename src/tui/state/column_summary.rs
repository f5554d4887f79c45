//! The summary that is shown beside each column. For a worker: it takes a pass over every row.

use std::iter::repeat_n;

use indexmap::IndexMap;

use crate::data::{Rows, StoredColumn, Type, Values, date_text};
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

impl ColumnSummary {
    /// A column that is still in its file stays there.
    pub fn new(column: &StoredColumn, progress: &Progress) -> Result<ColumnSummary> {
        let numbers = if column.kind().has_labels() { None } else { of_numbers(column, progress)? };
        numbers.map_or_else(|| of_labels(column, progress), Ok)
    }
}

fn of_labels(column: &StoredColumn, progress: &Progress) -> Result<ColumnSummary> {
    /// A column of identifiers would otherwise be held whole.
    const MOST_COUNTED: usize = 100_000;
    let mut sizes: IndexMap<String, usize> = IndexMap::new();
    let mut missing = 0;
    let mut levels_by_block = Vec::new();
    column.scan(progress, |values| {
        let labels = values.to_labels();
        let counts = labels.counts(&Rows::All(labels.codes.len()));
        let used = || labels.levels.iter().zip(&counts).filter(|(_, count)| **count > 0);
        missing += labels.codes.len() - counts.iter().sum::<usize>();
        levels_by_block.push(used().count());
        for (level, count) in used().take(MOST_COUNTED) {
            if sizes.len() < MOST_COUNTED || sizes.contains_key(level) {
                *sizes.entry(level.clone()).or_default() += count;
            }
        }
    })?;
    let count = levels_by_block.iter().copied().fold(sizes.len(), usize::max);
    let is_exact = levels_by_block.len() == 1 || count < MOST_COUNTED;
    let names = sizes.keys().map(String::as_str).chain(repeat_n("", count - sizes.len()));
    Ok(ColumnSummary {
        missing,
        shape: sizes.values().take(BINS).copied().collect(),
        extent: if is_exact { counted(count, "level") } else { format!("{count} levels or more") },
        detail: listing(names, MOST_LEVELS_NAMED),
        levels: sizes.keys().take(MOST_LEVELS_NAMED).cloned().collect(),
        classes: Some(count).filter(|count| (2..=MOST_CLASSES).contains(count)),
        ..ColumnSummary::default()
    })
}

fn present(values: &Values) -> impl Iterator<Item = f64> {
    values.as_numbers().map_or(&[][..], |numbers| numbers).iter().copied().filter(|number| !number.is_nan())
}

/// What a first pass over the numbers finds.
struct Totals {
    rows: usize,
    count: usize,
    sum: f64,
    low: f64,
    high: f64,
    least_positive: f64,
    are_few_and_whole: bool,
}

impl Totals {
    fn add(&mut self, values: &Values) {
        // All these statistics share one loop, since a large file waits for them once it is read.
        let Totals { mut count, mut sum, mut low, mut high, mut least_positive, .. } = *self;
        let lesser = |a: f64, b: f64| if a < b { a } else { b };
        for number in present(values) {
            (count, sum) = (count + 1, sum + number);
            (low, high) = (lesser(number, low), if number > high { number } else { high });
            least_positive = lesser(if number > 0.0 { number } else { f64::INFINITY }, least_positive);
        }
        let are_few_and_whole =
            self.are_few_and_whole && high - low < FEW_VALUES && present(values).all(|number| number.fract() == 0.0);
        *self = Totals { rows: self.rows + values.len(), count, sum, low, high, least_positive, are_few_and_whole };
    }
}

/// None if the numbers are integers so long that they are read as text.
fn of_numbers(column: &StoredColumn, progress: &Progress) -> Result<Option<ColumnSummary>> {
    let none = f64::INFINITY;
    let mut totals =
        Totals { rows: 0, count: 0, sum: 0.0, low: none, high: -none, least_positive: none, are_few_and_whole: true };
    let mut has_text = false;
    column.scan(progress, |values| {
        has_text |= values.as_labels().is_some();
        totals.add(values);
    })?;
    let Totals { rows, count, sum, low, high, least_positive, are_few_and_whole } = totals;
    let missing = rows - count;
    if has_text || count == 0 {
        return Ok((!has_text).then(|| ColumnSummary {
            missing,
            extent: "no values".into(),
            ..ColumnSummary::default()
        }));
    }
    let count = count as f64;
    let mean = sum / count;
    let bins = if column.kind() == Type::Logical { 2 } else { BINS };
    // Few values in many bins would show mostly gaps, so each of half as many bins is drawn twice.
    let mut repeats = if bins == BINS && count < FEW_VALUES { 2 } else { 1 };
    let mut span = (low, high);
    let mut bins = bins / repeats;
    // Each bin takes equally many whole numbers, or else a balanced design would look uneven.
    if are_few_and_whole {
        let each = ((high - low + 1.0) / BINS as f64).ceil();
        (bins, repeats) = (((high - low + 1.0) / each).ceil() as usize, 1);
        span = (low - 0.5, low - 0.5 + each * bins as f64);
    }
    let mut squares = 0.0;
    let mut shape = vec![0; bins];
    let mut seen = 0_u32;
    column.scan(progress, |values| {
        squares += present(values).map(|number| (number - mean).powi(2)).sum::<f64>();
        let counts = values.as_numbers().map(|numbers| histogram(numbers, span, bins)).unwrap_or_default();
        shape.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        if are_few_and_whole {
            seen = present(values).fold(seen, |seen, number| seen | 1 << (number - low) as u32);
        }
    })?;
    let sd = (squares / (count - 1.0)).sqrt();
    let figure = |value| number(value, Format::Figure);
    let (extent, detail) = match column.kind() {
        Type::Logical => (format!("{:.0}% TRUE", 100.0 * mean), String::new()),
        Type::Date => (format!("{} to {}", date_text(low), date_text(high)), String::new()),
        _ => (format!("{} to {}", figure(low), figure(high)), format!("mean {}, sd {}", figure(mean), figure(sd))),
    };
    Ok(Some(ColumnSummary {
        missing,
        shape: shape.into_iter().flat_map(|count| repeat_n(count, repeats)).collect(),
        extent,
        detail,
        range: (low, high),
        least_positive,
        levels: Vec::new(),
        classes: Some(seen.count_ones() as usize).filter(|count| (2..=BINS).contains(count)),
    }))
}
