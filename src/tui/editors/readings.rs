//! The ways to read a column as numbers or dates, and the cells that each would lose.
//!
//! Each way is an expression, which the evaluator works out once for each distinct cell.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::date_formats::{Format, Order, formats, pattern};
use super::editor::mutation;
use super::excerpt::{Excerpt, MOST_ROWS, field, values_of};
use super::proposals::{Proposal, Proposals};
use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Labels, Rows, Values};
use crate::engine::Workspace;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::{Arg, Expr, quote_text};
use crate::progress::Progress;
use crate::render::{Ink, Line};
use crate::report::Field;

/// So many distinct cells are looked at to find the readings, which are then tried on all.
const SAMPLE: usize = 5_000;
/// So many cells are shown before and after, unless there are more patterns.
const EXAMPLES: usize = 8;
const EXCEL: &str = "dates from Excel's day numbers";
const MOST_READINGS: usize = 5;
/// A reading fits if it reads at least one cell in so many.
const FITTING: usize = 10;
/// A spreadsheet's day numbers from 1927 to 2091, and dates written as 20240131.
const SERIAL_DAYS: RangeInclusive<f64> = 10_000.0..=70_000.0;
const EIGHT_DIGITS: RangeInclusive<f64> = 10_000_101.0..=31_129_999.0;

/// Whether numbers with this range could stand for dates.
pub fn could_be_dates((low, high): (f64, f64)) -> bool {
    [SERIAL_DAYS, EIGHT_DIGITS].iter().any(|range| range.contains(&low) && range.contains(&high))
}

/// The distinct cells of a column, in order of appearance.
struct Cells<'a> {
    workspace: &'a Workspace,
    column: &'a str,
    /// A row for each.
    distinct: Dataset,
    texts: Labels,
    counts: Vec<usize>,
    /// The number of the first row that holds each.
    first_rows: Vec<usize>,
    is_text: bool,
}

#[derive(Clone)]
struct Reading {
    name: String,
    expr: Expr,
    order: Option<Order>,
    /// A value for each distinct cell.
    values: Values,
    /// How many rows get a value.
    read: usize,
}

impl Reading {
    fn numbers(&self) -> &[f64] {
        self.values.as_numbers().map_or(&[], |numbers| numbers)
    }

    /// The cells for which `test` holds of this reading's value and the other's.
    fn cells_where<'a>(&'a self, other: &'a Reading, test: fn(f64, f64) -> bool) -> impl Iterator<Item = usize> + 'a {
        let pairs = self.numbers().iter().zip(other.numbers()).enumerate();
        pairs.filter(move |(_, (own, other))| test(**own, **other)).map(|(cell, _)| cell)
    }

    fn disagreements<'a>(&'a self, other: &'a Reading) -> impl Iterator<Item = usize> + 'a {
        self.cells_where(other, |own, other| own != other && !own.is_nan() && !other.is_nan())
    }

    fn reads_beyond(&self, other: &Reading) -> bool {
        self.cells_where(other, |own, other| !own.is_nan() && other.is_nan()).next().is_some()
    }

    /// Whether it gives other values than `best`, and the cells speak for it too.
    fn rivals(&self, best: &Reading) -> bool {
        self.disagreements(best).next().is_some() && (self.read == best.read || self.reads_beyond(best))
    }
}

/// The readings that fit `column` of `data`, those that read the most cells first.
pub fn proposals(workspace: &Workspace, data: &Dataset, column: &str, progress: &Progress) -> Result<Proposals> {
    let cells = Cells::of(workspace, data, column, progress)?;
    let present: usize = cells.counts.iter().sum();
    let mut all = cells.as_dates(progress);
    // The first number in a date is no reading of it.
    if cells.is_text {
        let are_dates = all.iter().any(|reading| 2 * reading.read > present && reading.name != EXCEL);
        all.splice(0..0, cells.as_numbers(!are_dates, progress));
    }
    progress.check()?;
    all.sort_by_key(|reading| Reverse(reading.read));
    let mut readings = Vec::<Reading>::new();
    for reading in all.into_iter().filter(|reading| reading.read * FITTING >= present) {
        let covers =
            |known: &Reading| known.read == reading.read && !reading.rivals(known) && !reading.reads_beyond(known);
        if readings.len() < MOST_READINGS && !readings.iter().any(covers) {
            readings.push(reading);
        }
    }
    let Some((best, others)) = readings.split_first() else {
        let first = listing((0..cells.counts.len().min(3)).map(|cell| quote_text(cells.text(cell))), 3);
        let error = error!("too few cells of `{column}` look like numbers or dates");
        return Err(if first.is_empty() { error } else { error.hint(format!("the first are {first}")) });
    };
    let rivals: Vec<&Reading> = others.iter().filter(|other| other.rivals(best)).collect();
    let doubt = rivals.first().map(|rival| {
        let rows = rival.disagreements(best).take(MOST_ROWS).collect();
        let values = [best]
            .into_iter()
            .chain(rivals.iter().copied())
            .map(|reading| field(reading.name.rsplit(", ").next().unwrap_or_default(), &reading.values, &rows));
        let heading = Line::new("The cells can be read in more than one way", Ink::Warning);
        Excerpt::new(heading, [cells.field("cell", &rows)].into_iter().chain(values))
    });
    Ok(Proposals::new(readings.iter().map(|reading| cells.proposal(reading, present)).collect(), doubt))
}

fn date_name(order: Option<Order>, format: &str) -> String {
    order.map_or(format!("dates in {format}"), |order| format!("dates in {format}, {}", order.name()))
}

impl<'a> Cells<'a> {
    fn of(workspace: &'a Workspace, data: &Dataset, column: &'a str, progress: &Progress) -> Result<Cells<'a>> {
        let values = values_of(data, column, progress)?;
        let labels = values.try_to_labels(progress)?;
        let by_level = labels.counts(&Rows::All(data.rows()));
        let mut firsts: Vec<usize> = labels.first_rows().iter().collect();
        firsts.sort_unstable();
        let rows: Rows = firsts.iter().copied().collect();
        let texts = labels.take(&rows);
        let is_text = values.as_labels().is_some();
        // As a factor, cells that are no numbers would give their codes.
        let distinct = if is_text { Values::Text(texts.clone()) } else { values.try_take(&rows, progress)? };
        Ok(Cells {
            workspace,
            column,
            distinct: Dataset::new("", vec![Column::new(column, distinct)]),
            counts: texts.codes.iter().map(|&code| by_level[code as usize]).collect(),
            first_rows: firsts.into_iter().map(|row| data.row_number(row)).collect(),
            texts,
            is_text,
        })
    }

    fn text(&self, cell: usize) -> &str {
        self.texts.get(cell).unwrap_or_default()
    }

    /// Cells from all over the column.
    fn sample(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        (0..self.counts.len()).step_by(self.counts.len().div_ceil(SAMPLE).max(1))
    }

    fn field(&self, name: &str, cells: &Rows) -> Field {
        field(name, &Values::Text(self.texts.clone()), cells)
    }

    /// `None` if the expression fails, or reads nothing.
    fn read(&self, name: impl Into<String>, expr: Expr, order: Option<Order>, progress: &Progress) -> Option<Reading> {
        let values = Scope::new(Some(&self.distinct), self.workspace, progress).column(&expr).ok()?;
        let read = self.counts.iter().enumerate().filter(|(cell, _)| !values.is_missing(*cell)).map(|(_, count)| count);
        let read = read.sum();
        (read > 0).then(|| Reading { name: name.into(), expr, order, values, read })
    }

    fn as_numbers(&self, may_have_words: bool, progress: &Progress) -> Vec<Reading> {
        let column = Expr::name(self.column);
        let has = |text| {
            let wanted = pattern(text);
            (0..self.counts.len()).any(|cell| wanted.is_match(self.text(cell)))
        };
        let first_number = |args: Vec<Arg>| Expr::call("parse_number", args);
        let has_commas = has("[0-9],[0-9]");
        let mut ways = vec![("plain numbers", Expr::call("as.numeric", [column.clone()]))];
        if may_have_words {
            let name = if has_commas { "numbers in text, comma for thousands" } else { "numbers in text" };
            ways.push((name, first_number(vec![column.clone().into()])));
        }
        if may_have_words && has_commas {
            let locale = Expr::call("locale", [Arg::named("decimal_mark", Expr::text(","))]);
            let args = vec![column.clone().into(), Arg::named("locale", locale)];
            ways.push(("numbers in text, decimal comma", first_number(args)));
            // Two marks in one number would mean that one of them is for thousands.
            if has(r"[0-9]\.[0-9]") && !has("[.,][0-9]+[.,][0-9]") {
                let with_points = Expr::call("gsub", [Expr::text(","), Expr::text("."), column]);
                ways.push(("numbers in text, decimal comma or point", first_number(vec![with_points.into()])));
            }
        }
        ways.into_iter().filter_map(|(name, expr)| self.read(name, expr, None, progress)).collect()
    }

    fn as_dates(&self, progress: &Progress) -> Vec<Reading> {
        let column = Expr::name(self.column);
        let by_format = |(format, order): Format| {
            let function = if format.contains("%H") { "as.POSIXct" } else { "as.Date" };
            let expr = Expr::call(function, [column.clone().into(), Arg::named("format", Expr::text(&format))]);
            self.read(date_name(order, &format), expr, order, progress)
        };
        let texts = self.sample().map(|cell| self.text(cell));
        let mut readings: Vec<Reading> = formats(texts.clone()).into_iter().filter_map(by_format).collect();
        readings.sort_by_key(|reading| Reverse(reading.read));
        let mixed: Vec<Reading> =
            Order::ALL.iter().filter_map(|&order| self.mixed(&readings, order, progress)).collect();
        readings.extend(mixed);
        if texts.clone().all(|text| text.parse().is_ok_and(|day| SERIAL_DAYS.contains(&day))) {
            let days = if self.is_text { Expr::call("as.numeric", [column]) } else { column };
            let expr = Expr::call("as.Date", [days.into(), Arg::named("origin", Expr::text("1899-12-30"))]);
            readings.extend(self.read(EXCEL, expr, None, progress));
        }
        readings
    }

    /// Several formats in turn, each for the cells that those before it left. None is of another `order`.
    fn mixed(&self, readings: &[Reading], order: Order, progress: &Progress) -> Option<Reading> {
        let mut is_read = vec![false; self.counts.len()];
        let mut adds_cells = |reading: &&Reading| {
            let cells = is_read.iter_mut().zip(reading.numbers()).filter(|(is_read, day)| !**is_read && !day.is_nan());
            cells.map(|(is_read, _)| *is_read = true).count() > 0
        };
        let suited = readings.iter().filter(|reading| reading.order.is_none_or(|own| own == order));
        let parts: Vec<&Reading> = suited.filter(&mut adds_cells).collect();
        let order = parts.get(1).map(|_| parts.iter().find_map(|part| part.order))?;
        let name = date_name(order, &format!("{} formats", parts.len()));
        self.read(name, Expr::call("coalesce", parts.iter().map(|part| part.expr.clone())), order, progress)
    }

    fn proposal(&self, reading: &Reading, present: usize) -> Proposal {
        let lost = present - reading.read;
        let outcome = match lost {
            0 => Line::new(format!("reads all {present}"), Ink::Plain),
            _ => Line::new(format!("reads {}, ", reading.read), Ink::Plain).with(format!("loses {lost}"), Ink::Warning),
        };
        let cut = self.cut_short(reading);
        let outcome = match cut.iter().map(|&cell| self.counts[cell]).sum() {
            0 => outcome,
            count => outcome.with(format!(", cuts {count} short"), Ink::Warning),
        };
        let excerpts = vec![self.before_and_after(reading, &cut), self.losses(reading, lost)];
        let statement = Some(mutation(self.column, reading.expr.clone()));
        Proposal { name: reading.name.clone(), outcome, statement, excerpts }
    }

    /// The cells that hold a limit or a second number, such as `<0.5` or `3-4`, of which the reading keeps one number.
    fn cut_short(&self, reading: &Reading) -> Vec<usize> {
        static SAYS_MORE: LazyLock<Regex> = LazyLock::new(|| pattern("[<>≤≥]|[0-9][.,]?[^0-9.,eE][^0-9]*[0-9]"));
        let cells = 0..if reading.expr.as_call("parse_number").is_some() { self.counts.len() } else { 0 };
        cells.filter(|&cell| !reading.values.is_missing(cell) && SAYS_MORE.is_match(self.text(cell))).collect()
    }

    /// The cells that are `cut` short come first, and then one of each pattern, so that the odd ones are seen.
    fn before_and_after(&self, reading: &Reading, cut: &[usize]) -> Excerpt {
        let shape = |cell: usize| {
            let mut marks: Vec<char> =
                self.text(cell).chars().map(|mark| if mark.is_ascii_digit() { '0' } else { mark }).collect();
            marks.dedup();
            marks
        };
        let read = (0..self.counts.len()).filter(|&cell| !reading.values.is_missing(cell));
        let mut seen = HashSet::new();
        let kinds: Vec<usize> =
            cut.iter().copied().chain(read.clone()).filter(|&cell| seen.insert(shape(cell))).take(MOST_ROWS).collect();
        let rows: Rows = kinds
            .iter()
            .copied()
            .chain(read.filter(|cell| !kinds.contains(cell)))
            .take(kinds.len().max(EXAMPLES))
            .collect();
        let remarks = rows.iter().map(|cell| if cut.binary_search(&cell).is_ok() { "cut short" } else { "" });
        let remarks = (!cut.is_empty()).then(|| Field::texts("", remarks));
        let fields = [self.field("before", &rows), field("after", &reading.values, &rows)];
        Excerpt::new(Line::new("Cells that are read", Ink::Title), fields.into_iter().chain(remarks))
    }

    fn losses(&self, reading: &Reading, count: usize) -> Excerpt {
        if count == 0 {
            return Excerpt::new(Line::new("No cell would be lost", Ink::Title), []);
        }
        let mut lost: Vec<usize> = (0..self.counts.len()).filter(|&cell| reading.values.is_missing(cell)).collect();
        lost.sort_by_key(|&cell| Reverse(self.counts[cell]));
        let rows: Rows = lost.iter().copied().take(MOST_ROWS).collect();
        let fields = [
            self.field("cell", &rows),
            Field::counts("times", rows.iter().map(|cell| self.counts[cell])),
            Field::counts("first row", rows.iter().map(|cell| self.first_rows[cell])),
        ];
        let heading = Line::new(format!("{} would be lost", counted(count, "cell")), Ink::Warning);
        Excerpt::new(heading, fields).out_of(lost.len())
    }
}
