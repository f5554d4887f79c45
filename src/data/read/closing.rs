//! The rows below the data: totals, means and footnotes.

use std::ops::Range;

use super::cells::{Cell, Raw, Row, is_absent, is_empty_row, quoted, shown};
use super::numbers::{Mark, is_number, written};
use super::rows::{is_comment, is_prose};
use crate::num::summary::sum;
use crate::report::{Fact, Note, SummaryRow};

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

/// How plainly a row is labelled. The less plain the label, the more the numbers have to prove.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The row's first cell, with only numbers after it.
    Opening,
    /// A cell among numbers, and among cells that are filled down from the row above.
    Inner,
    /// A summary label with more words, such as `Mean yield`. It may well be a level, as `Total N` is.
    Phrase,
}

#[derive(Clone, Copy)]
struct Label {
    column: usize,
    summary: Summary,
    form: Form,
}

/// What the numbers of a row say of its label.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Holds,
    /// The numbers fit, but so few might by chance.
    Unproved,
    Disproved,
}

/// A table's last rows, and how many of them are data.
pub struct Closing<'a> {
    rows: &'a [Row<'a>],
    /// The first rows of data.
    sample: &'a [Row<'a>],
    width: usize,
    pub kept: usize,
    /// The last row with the label of totals or means that is data all the same, and why.
    doubted: Option<(usize, Verdict)>,
}

impl<'a> Closing<'a> {
    /// Goes by labels alone, until [`Closing::confirm`] has seen the numbers.
    pub fn new(rows: &'a [Row<'a>], sample: &'a [Row<'a>], width: usize) -> Closing<'a> {
        let closing = Closing { rows, sample, width, kept: rows.len(), doubted: None };
        Closing { kept: closing.data_end(0), ..closing }
    }

    /// Where the data end, given that the first `least` rows are data.
    fn data_end(&self, least: usize) -> usize {
        let mut end = self.rows.len();
        let mut has_others = false;
        for (at, row) in self.rows.iter().enumerate().skip(least).rev() {
            let is_aside = is_comment(row) && end == at + 1 && (row.len() < self.width || row[0].starts_with("```"));
            match self.label(at).map(|label| label.summary) {
                Some(Summary::Total | Summary::Mean) => (end, has_others) = (at, false),
                Some(Summary::Other) => has_others = true,
                None if is_empty_row(row) || is_aside => end = if has_others { end } else { at },
                None if self.width > 1 && is_prose(row) => {}
                None => break,
            }
        }
        end
    }

    /// The label of a row, unless other rows have that label too, as they would a level.
    fn label(&self, at: usize) -> Option<Label> {
        let row = &self.rows[at];
        let is_unique = |&Label { column, .. }: &Label| {
            let is_alike = |other: &Row| other.get(column) == row.get(column) && other != row;
            self.width > 1 && !self.rows.iter().chain(self.sample).any(is_alike)
        };
        let opening = opening_label(row).map(|(column, summary)| Label { column, summary, form: Form::Opening });
        opening.filter(is_unique).or_else(|| self.inner_label(at).filter(is_unique))
    }

    /// The label in the only cell of a row that is neither a number nor filled down.
    fn inner_label(&self, at: usize) -> Option<Label> {
        let row = &self.rows[at];
        let is_amount = |cell: &str| Mark::BOTH.into_iter().any(|mark| amount(cell, mark).is_some());
        let is_word = |cell: &str| !is_absent(cell) && !is_amount(cell) && cell.contains(char::is_alphanumeric);
        let mut words = (0..row.len()).filter(|&column| is_word(&row[column]) && !self.is_filled_down(at, column));
        let column = words.next().filter(|_| words.next().is_none() && row.iter().any(|cell| is_amount(cell)))?;
        let in_phrase = || {
            let mut words = row[column].split_whitespace();
            let ends = [words.next(), words.next_back()].into_iter().flatten();
            ends.filter_map(meaning).find(|&summary| summary != Summary::Other).map(|summary| (summary, Form::Phrase))
        };
        let (summary, form) = meaning(&row[column]).map(|summary| (summary, Form::Inner)).or_else(in_phrase)?;
        Some(Label { column, summary, form })
    }

    fn is_filled_down(&self, at: usize, column: usize) -> bool {
        let above = self.rows[..at].iter().rfind(|row| !is_empty_row(row));
        above.is_some_and(|above| above.get(column) == self.rows[at].get(column))
    }

    /// Whether the rows that are left out hold the totals or means of these `rows` of `columns`. If one does not,
    /// it is data, `kept` grows, and the rest has to be confirmed with the longer columns.
    pub fn confirm(&mut self, columns: &[&Raw], rows: Range<usize>) -> bool {
        let failure = |at: usize| {
            let label = self.label(at).filter(|label| label.summary != Summary::Other)?;
            let verdict = self.verdict(at, label, columns, &rows);
            (verdict != Verdict::Holds).then_some((at, label.form, verdict))
        };
        let Some((at, form, verdict)) = (self.kept..self.rows.len()).find_map(failure) else { return true };
        if (form, verdict) != (Form::Phrase, Verdict::Disproved) {
            self.doubted = Some((at, verdict));
        }
        self.kept = self.data_end(at + 1);
        false
    }

    /// A row of totals may give the mean of a rate, and a row of means the total of a count.
    fn verdict(&self, at: usize, label: Label, columns: &[&Raw], rows: &Range<usize>) -> Verdict {
        let mut found = Vec::new();
        let mut proofs = 0;
        for (position, (cell, raw)) in self.rows[at].iter().zip(columns).enumerate() {
            let readings = Mark::BOTH.into_iter().filter_map(|mark| Some((mark, amount(cell, mark)?)));
            if readings.clone().next().is_none() {
                continue;
            }
            let varies = readings.clone().any(|(mark, _)| amounts(raw, rows, mark).windows(2).any(|it| it[0] != it[1]));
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
            let summaries = Vec::from_iter(summaries);
            // A year that is filled down is no figure, and the mean of a constant column proves nothing.
            if position >= label.column || !self.is_filled_down(at, position) {
                proofs += usize::from(varies && summaries.contains(&label.summary));
                found.push(summaries);
            }
        }
        let fits = found.iter().all(|summaries| !summaries.is_empty())
            && (found.is_empty() || found.iter().any(|summaries| summaries.contains(&label.summary)));
        let proofs_needed = match label.form {
            Form::Opening => 0,
            Form::Inner => 1,
            Form::Phrase => 2,
        };
        match fits {
            true if proofs >= proofs_needed => Verdict::Holds,
            true => Verdict::Unproved,
            false => Verdict::Disproved,
        }
    }

    /// The totals, means and footnotes below the data.
    pub fn left_out(&self) -> impl Iterator<Item = &'a Row<'a>> + use<'a> {
        self.rows[self.kept..].iter().filter(|row| !is_empty_row(row))
    }

    pub fn notes(&self) -> Vec<Note> {
        let left_out = (self.kept..self.rows.len()).filter(|&at| !is_empty_row(&self.rows[at])).map(|at| {
            let row = quoted(&self.rows[at]);
            match self.described(at) {
                Some((kind, figures, label)) => {
                    Fact::TotalsRow(kind).info(format!("the closing row of {figures} left out: {row}{label}"))
                }
                None => Fact::Footnote.info(format!("a note below the table left out: {row}")),
            }
        });
        let kept = self.doubted.and_then(|(at, verdict)| {
            let (kind, figures, label) = self.described(at)?;
            let why = if verdict == Verdict::Unproved { "though it may hold" } else { "since it does not hold" };
            let row = quoted(&self.rows[at]);
            let message = format!("the row {row} is read as data, {why} the {figures} of all rows above{label}");
            Some(Fact::ClosingRow(kind).warning(message + "; if it is not data, filter() it out"))
        });
        kept.into_iter().chain(left_out).collect()
    }

    /// What a row of totals or means is to hold, and words that point to its label where that is not plain to see.
    fn described(&self, at: usize) -> Option<(SummaryRow, &'static str, String)> {
        let Label { column, summary, form } = self.label(at)?;
        let figures = match summary {
            Summary::Total => "totals",
            Summary::Mean => "means",
            Summary::Other => return None,
        };
        let label = (form != Form::Opening).then(|| format!("; its label is {}", shown(&self.rows[at][column])));
        let kind = SummaryRow { has_means: summary == Summary::Mean, opens_with_label: form == Form::Opening };
        Some((kind, figures, label.unwrap_or_default()))
    }
}

/// The labels of a row of totals, in small letters.
pub fn total_labels() -> impl Iterator<Item = &'static str> {
    LABELS.into_iter().filter(|(summary, _)| *summary == Summary::Total).flat_map(|(_, labels)| labels.split(','))
}

/// Whether the row is labelled as totals or means.
pub fn is_summary(row: &Row) -> bool {
    matches!(opening_label(row), Some((_, Summary::Total | Summary::Mean)))
}

/// The position and meaning of a label such as `Total`, `Mean (t/ha)` or `LSD 5%`, with only numbers after it.
fn opening_label(row: &Row) -> Option<(usize, Summary)> {
    let mut cells = row.iter().enumerate().filter(|(_, cell)| !is_absent(cell));
    let (position, label) = cells.next()?;
    let summary = meaning(label)?;
    let is_figure = |cell: &str| !cell.contains(char::is_alphabetic) || is_number(cell);
    // An LSD may be "ns", and "SE: standard error" on its own is a footnote.
    let has_figures =
        if summary == Summary::Other { cells.next().is_some() } else { cells.all(|(_, cell)| is_figure(cell)) };
    has_figures.then_some((position, summary))
}

fn meaning(label: &str) -> Option<Summary> {
    let label = label.split(['(', ':']).next()?.replace('.', "").trim().to_lowercase();
    let bare = label.trim_end_matches(|c: char| !c.is_alphabetic());
    let is_meant = |(summary, labels): &(Summary, &str)| {
        labels.split(',').any(|known| known == if *summary == Summary::Other { bare } else { label.as_str() })
    };
    Some(LABELS.into_iter().find(is_meant)?.0)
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
