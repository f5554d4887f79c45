//! Rows of subtotals among the data, which are kept but would count their rows twice.

use indexmap::IndexSet;

use super::closing::{half_unit, total_labels};
use crate::data::{Column, Labels, Values};
use crate::error::listing;
use crate::lang::{quote_name, quote_text};
use crate::num::summary::{rounded, sum};
use crate::progress::Progress;
use crate::report::{Fact, Note};

const MOST_LISTED: usize = 8;
/// A column with more levels holds identifiers or free text, which would take long to search.
const MOST_LEVELS: usize = 10_000;

/// A warning if several rows are labelled as totals, and most of them hold the sums of the rows above.
pub fn warning(columns: &[Column], progress: &Progress) -> Option<Note> {
    columns.iter().take_while(|_| !progress.is_cancelled()).find_map(|column| {
        let labels = column.values.as_labels().filter(|labels| labels.levels.len() <= MOST_LEVELS)?;
        let labelled = rows_labelled_as_totals(labels)?;
        let mut is_sum = vec![false; labelled.len()];
        for column in columns.iter().take_while(|_| !progress.is_cancelled()) {
            if let Values::Number(numbers) = &column.values {
                is_sum.iter_mut().zip(hold_sums(numbers, &labelled)).for_each(|(is_sum, holds)| *is_sum |= holds);
            }
        }
        let rows: Vec<usize> = labelled.iter().zip(is_sum).filter_map(|(&row, is_sum)| is_sum.then_some(row)).collect();
        // One sum, or a few among many rows of a level such as `Total N`, may be chance.
        if rows.len() < 2 || 2 * rows.len() <= labelled.len() {
            return None;
        }
        let texts: IndexSet<String> = rows.iter().filter_map(|&row| labels.get(row)).map(quote_text).collect();
        let message = format!(
            "rows {} ({} in `{}`) hold the sums of the rows above them, but are read as data; if they are subtotals, \
             filter() them out",
            listing(rows.iter().map(|row| row + 1), MOST_LISTED),
            listing(&texts, 3),
            column.name
        );
        let remedy = (rows.len() == labelled.len() && texts.len() <= MOST_LISTED)
            .then(|| format!("filter(!({} %in% c({})))", quote_name(&column.name), Vec::from_iter(texts).join(", ")));
        Some(Note { remedy, ..Fact::SubtotalRows.warning(message) })
    })
}

/// The rows with a label such as `Total`, `Subtotal:`, `Total block 1` or `North Total`, if there are several.
fn rows_labelled_as_totals(labels: &Labels) -> Option<Vec<usize>> {
    let totals: Vec<&str> = total_labels().chain(["subtotal", "zwischensumme"]).collect();
    let is_total =
        |level: &String| level.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| totals.contains(&word));
    let by_level: Vec<bool> = labels.levels.iter().map(is_total).collect();
    let is_labelled = |row: &usize| by_level.get(labels.codes[*row] as usize) == Some(&true);
    let rows = by_level.contains(&true).then(|| Vec::from_iter((0..labels.codes.len()).filter(is_labelled)));
    rows.filter(|rows| rows.len() > 1)
}

/// For each of the `labelled` rows, whether its number is the sum of the unlabelled rows above it: those since the last
/// labelled row, or all of them, as in a grand total.
fn hold_sums(numbers: &[f64], labelled: &[usize]) -> Vec<bool> {
    /// The first rows show how many decimals a column has.
    const SAMPLE_ROWS: usize = 100;
    let unit = numbers.iter().take(SAMPLE_ROWS).map(|&number| rounding_error(number)).filter(|&error| error > 0.0);
    let cell_error = unit.reduce(f64::min).unwrap_or(0.0);
    let mut start = 0;
    let mut running_total = 0.0;
    let mut running_count = 0;
    let holds_sum = |&row: &usize| {
        let addends: Vec<f64> = numbers[start..row].iter().copied().filter(|number| !number.is_nan()).collect();
        let subtotal = sum(&addends);
        start = row + 1;
        running_total += subtotal;
        running_count += addends.len();
        // A sheet sums the digits that it does not save, whose rounding errors add up like a random walk.
        let tolerance = |count: usize| {
            rounding_error(numbers[row]) + cell_error * (count as f64).sqrt() + 1e-12 * numbers[row].abs()
        };
        // A column that is constant within a group, such as its year, equals its sum over one row, or over zeros.
        let matches = |total: f64, count| count > 1 && total != 0.0 && (total - numbers[row]).abs() <= tolerance(count);
        matches(subtotal, addends.len()) || matches(running_total, running_count)
    };
    labelled.iter().map(holds_sum).collect()
}

/// Half a unit in the last decimal place of `number`. A whole number is taken to be exact.
fn rounding_error(number: f64) -> f64 {
    let text = rounded(number, f64::DIGITS as usize).to_string();
    text.split_once('.').map_or(0.0, |(_, decimals)| half_unit(decimals.len() as i32))
}
