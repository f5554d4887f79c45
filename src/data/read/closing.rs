//! The rows below the data: totals, means and footnotes.

use std::ops::Range;

use super::cells::{Cell, Raw, Row, is_absent, is_empty_row, quoted};
use super::numbers::{Mark, is_number, written};
use super::rows::{is_comment, is_prose};
use crate::num::summary::sum;
use crate::report::Note;

/// How many of a table's last rows are searched for totals and footnotes.
pub const MOST_CLOSING_ROWS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Summary {
    Total,
    Mean,
    /// A standard deviation or the like, which counts only below totals or means.
    Other,
}

const LABELS: [(Summary, &str); 3] = [
    (
        Summary::Total,
        "total,totals,grand total,overall total,sum,summe,gesamt,somme,totaux,totale,totaal,suma,итого,合计,合計",
    ),
    (
        Summary::Mean,
        "mean,means,grand mean,overall mean,trial mean,average,averages,avg,mittelwert,mittel,durchschnitt,moyenne,\
         media,média,promedio,gemiddelde,среднее,平均",
    ),
    (Summary::Other, "sd,stdev,std dev,standard deviation,se,sem,sed,standard error,lsd,cv,min,max,median,n,count"),
];

/// A table's last rows, and how many of them are data.
pub struct Closing<'a> {
    rows: &'a [Row<'a>],
    /// The first rows of data.
    sample: &'a [Row<'a>],
    width: usize,
    pub kept: usize,
    /// The last row with the label of totals or means whose numbers are not those.
    disproved: Option<usize>,
}

impl<'a> Closing<'a> {
    /// Goes by labels alone, until [`Closing::confirm`] has seen the numbers.
    pub fn new(rows: &'a [Row<'a>], sample: &'a [Row<'a>], width: usize) -> Closing<'a> {
        let closing = Closing { rows, sample, width, kept: rows.len(), disproved: None };
        Closing { kept: closing.data_end(0), ..closing }
    }

    /// Where the data end, given that the first `least` rows are data.
    fn data_end(&self, least: usize) -> usize {
        let mut end = self.rows.len();
        let mut has_others = false;
        for (at, row) in self.rows.iter().enumerate().skip(least).rev() {
            let is_aside = is_comment(row) && end == at + 1 && (row.len() < self.width || row[0].starts_with("```"));
            match self.summary(row) {
                Some(Summary::Total | Summary::Mean) => (end, has_others) = (at, false),
                Some(Summary::Other) => has_others = true,
                None if is_empty_row(row) || is_aside => end = if has_others { end } else { at },
                None if self.width > 1 && is_prose(row) => {}
                None => break,
            }
        }
        end
    }

    /// What the row is labelled as, unless other rows have that label too, as they would a level.
    fn summary(&self, row: &Row) -> Option<Summary> {
        let (column, summary) = label(row).filter(|_| self.width > 1)?;
        let is_alike = |other: &Row| other.get(column) == row.get(column) && other != row;
        (!self.rows.iter().chain(self.sample).any(is_alike)).then_some(summary)
    }

    /// Whether the rows that are left out hold the totals or means of these `rows` of `columns`. If one does not,
    /// it is data, `kept` grows, and the rest has to be confirmed with the longer columns.
    pub fn confirm(&mut self, columns: &[&Raw], rows: Range<usize>) -> bool {
        let is_false = |&at: &usize| match self.summary(&self.rows[at]) {
            Some(Summary::Other) | None => false,
            Some(summary) => !self.summarizes(&self.rows[at], summary, columns, &rows),
        };
        let Some(at) = (self.kept..self.rows.len()).find(is_false) else { return true };
        self.disproved = Some(at);
        self.kept = self.data_end(at + 1);
        false
    }

    /// A row of totals may give the mean of a rate, and a row of means the total of a count.
    fn summarizes(&self, row: &Row, summary: Summary, columns: &[&Raw], rows: &Range<usize>) -> bool {
        let mut found = Vec::new();
        for (position, (cell, raw)) in row.iter().zip(columns).enumerate() {
            let readings = Mark::BOTH.into_iter().filter_map(|mark| Some((mark, amount(cell, mark)?)));
            if readings.clone().next().is_none() {
                continue;
            }
            let cells = || self.sample.iter().filter_map(|row| row.get(position));
            let summaries = readings.flat_map(|(mark, value)| {
                let numbers = amounts(raw, rows, mark);
                let count = numbers.len() as f64;
                let total = sum(&numbers);
                // A sheet sums the digits that it does not save, whose rounding errors add up like a random walk.
                let hidden = cells().map(|cell| decimals(cell, mark)).max().filter(|&most| most > 0);
                let hidden = hidden.map_or(0.0, half_unit) * count.sqrt();
                let is_shown = |exact: f64, hidden: f64| {
                    (exact - value).abs() <= half_unit(decimals(cell, mark)) + hidden + 1e-12 * exact.abs()
                };
                let is_count = value == rows.len() as f64;
                [(Summary::Total, is_shown(total, hidden)), (Summary::Mean, is_shown(total / count, hidden / count))]
                    .into_iter()
                    .chain([(Summary::Other, is_count)])
                    .filter_map(|(summary, holds)| holds.then_some(summary))
            });
            found.push(Vec::from_iter(summaries));
        }
        found.iter().all(|summaries| !summaries.is_empty())
            && (found.is_empty() || found.iter().any(|summaries| summaries.contains(&summary)))
    }

    /// The totals, means and footnotes below the data.
    pub fn left_out(&self) -> impl Iterator<Item = &'a Row<'a>> + use<'a> {
        self.rows[self.kept..].iter().filter(|row| !is_empty_row(row))
    }

    pub fn notes(&self) -> Vec<Note> {
        let left_out = self.left_out().map(|row| match self.summary(row) {
            Some(Summary::Total) => {
                Note::info("totals_row", format!("the closing row of totals left out: {}", quoted(row)))
            }
            Some(Summary::Mean) => {
                Note::info("totals_row", format!("the closing row of means left out: {}", quoted(row)))
            }
            _ => Note::info("footnote", format!("a note below the table left out: {}", quoted(row))),
        });
        let kept = self.disproved.map(|at| {
            let row = quoted(&self.rows[at]);
            let message =
                format!("the row {row} is read as data, since it does not hold the totals or means of all rows above");
            Note::warning("closing_row", message + "; if it is not data, filter() it out")
        });
        kept.into_iter().chain(left_out).collect()
    }
}

/// The labels of a row of totals, in small letters.
pub fn total_labels() -> impl Iterator<Item = &'static str> {
    LABELS.into_iter().filter(|(summary, _)| *summary == Summary::Total).flat_map(|(_, labels)| labels.split(','))
}

/// Whether the row is labelled as totals or means.
pub fn is_summary(row: &Row) -> bool {
    matches!(label(row), Some((_, Summary::Total | Summary::Mean)))
}

/// The position and meaning of a label such as `Total`, `Mean (t/ha)` or `LSD 5%`, with only numbers after it.
fn label(row: &Row) -> Option<(usize, Summary)> {
    let mut cells = row.iter().enumerate().filter(|(_, cell)| !is_absent(cell));
    let (position, label) = cells.next()?;
    let label = label.split(['(', ':']).next()?.replace('.', "").trim().to_lowercase();
    let bare = label.trim_end_matches(|c: char| !c.is_alphabetic());
    let is_meant = |(summary, labels): &(Summary, &str)| {
        labels.split(',').any(|known| known == if *summary == Summary::Other { bare } else { label.as_str() })
    };
    let summary = LABELS.into_iter().find(is_meant)?.0;
    let is_figure = |cell: &str| !cell.contains(char::is_alphabetic) || is_number(cell);
    // An LSD may be "ns", and "SE: standard error" on its own is a footnote.
    let has_figures =
        if summary == Summary::Other { cells.next().is_some() } else { cells.all(|(_, cell)| is_figure(cell)) };
    has_figures.then_some((position, summary))
}

/// The number in `12`, `$12` or `12 %`.
fn amount(cell: &str, mark: Mark) -> Option<f64> {
    let bare = || cell.replace(['%', '$', '€', '£', '¥', '₹', '‰'], "");
    written(cell, mark).or_else(|| written(bare().trim(), mark)).filter(|number| !number.is_nan())
}

/// The numbers in these `rows` of a column. As in a sheet, other cells are passed over.
fn amounts(raw: &Raw, rows: &Range<usize>, mark: Mark) -> Vec<f64> {
    match raw {
        Raw::Numbers(numbers) | Raw::Spelled(numbers, _) => {
            numbers[rows.clone()].iter().copied().filter(|number| !number.is_nan()).collect()
        }
        Raw::Texts(texts) => texts.iter().take(rows.end).skip(rows.start).filter_map(|it| amount(it, mark)).collect(),
        Raw::Mixed(cells) => {
            let number = |cell: &Cell| cell.value().or_else(|| amount(cell.as_text()?, mark));
            cells[rows.clone()].iter().filter_map(number).collect()
        }
        Raw::Declared(..) => Vec::new(),
    }
}

/// How many decimals `cell` shows: 2 for `1.25`, and -3 for `1.25e5`.
fn decimals(cell: &str, mark: Mark) -> i32 {
    let (digits, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, ""));
    let shown = digits.split_once(mark.symbol()).map_or(0, |(_, rest)| rest.bytes().filter(u8::is_ascii_digit).count());
    (shown as i32).saturating_sub(exponent.parse().unwrap_or(0))
}

/// The most that rounding to so many `decimals` changes a number.
pub fn half_unit(decimals: i32) -> f64 {
    0.5 / 10_f64.powi(decimals)
}
