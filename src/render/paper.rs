//! The parts of a table in print, before any markup: its caption, its columns and its footnotes.

use super::cells::{self, is_numeric};
use super::styled::width_of;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Note, Report, Table};

pub struct Column<'a> {
    pub label: &'a str,
    pub is_numeric: bool,
    /// The column's width in characters.
    pub width: usize,
    /// How many characters the suffixes reach beyond the column.
    pub overhang: usize,
    /// The most characters that a number has from its point on, without its suffix.
    longest_fraction: usize,
    cells: cells::Column<'a>,
}

/// Numbers are set flush right, and line up at their points if `suffix` takes no room and `padding` is unseen.
pub struct Entry {
    pub text: String,
    /// Significance marks, a closing bracket, or a space and the letters of a mean.
    pub suffix: String,
    /// The point and the decimals that the number lacks, beside the others of its column.
    pub padding: String,
}

impl<'a> Column<'a> {
    pub fn new(cells: cells::Column<'a>) -> Self {
        let label = &cells.field.label;
        let is_numeric = is_numeric(cells.field);
        let mut column = Column { label, is_numeric, width: width_of(label), overhang: 0, longest_fraction: 0, cells };
        for &row in &column.cells.samples {
            let Entry { text, suffix, .. } = column.entry(row);
            column.width = column.width.max(width_of(&text));
            column.overhang = column.overhang.max(suffix.len());
            column.longest_fraction = column.longest_fraction.max(column.fraction(&text).unwrap_or(0));
        }
        column
    }

    /// The columns that people see.
    pub fn all(table: &'a Table, progress: &Progress) -> Result<Vec<Self>> {
        Ok(cells::Column::all(&table.fields, progress)?.into_iter().map(Column::new).collect())
    }

    pub fn entry(&self, row: usize) -> Entry {
        let mut text = self.cells.text(row).into_owned();
        let number = text.split(' ').next().unwrap_or_default().trim_end_matches(['*', ')']);
        let suffix = text.split_off(if self.is_numeric { number } else { &text }.len());
        let lacking = self.fraction(&text).map_or(0..0, |own| own..self.longest_fraction);
        Entry { text, suffix, padding: lacking.map(|place| if place == 0 { '.' } else { '0' }).collect() }
    }

    /// The length of the point and the decimals, for a number that has no exponent.
    fn fraction(&self, text: &str) -> Option<usize> {
        let is_plain = self.is_numeric && text.ends_with(|last: char| last.is_ascii_digit()) && !text.contains('e');
        is_plain.then(|| text.find('.').map_or(0, |point| text.len() - point))
    }
}

/// The title, and what the result rests on.
pub fn caption(report: &Report) -> String {
    match (report.title.as_str(), report.basis.summary.as_str()) {
        (only, "") | ("", only) => only.into(),
        (title, basis) => format!("{}. {basis}", title.trim_end_matches('.')),
    }
}

/// The caption of one of the tables that people see: the first stands for the whole report.
pub fn table_caption(report: &Report, position: usize, table: &Table) -> String {
    let whole = if position == 0 { caption(report) } else { String::new() };
    match (whole.as_str(), table.title.as_str()) {
        (only, "") | ("", only) => only.into(),
        (whole, title) => format!("{}. {title}", whole.trim_end_matches('.')),
    }
}

/// The labelled stats, as `n = 32, p < 0.0001`.
pub fn stats(report: &Report) -> Option<String> {
    let pairs = report.stats.iter().filter_map(|stat| {
        let label = stat.label.as_deref()?;
        let value = cells::cell(&stat.value, stat.format).to_string();
        Some(match value.strip_prefix('<') {
            _ if label.is_empty() => value,
            Some(bound) => format!("{label} < {bound}"),
            None => format!("{label} = {value}"),
        })
    });
    Some(pairs.collect::<Vec<_>>().join(", ")).filter(|line| !line.is_empty())
}

/// The report's notes, then a note on any rows that its models left out and that no other note tells of.
pub fn notes(report: &Report) -> impl Iterator<Item = &Note> {
    let is_told = |omission: &Note| {
        report.notes.iter().any(|note| note.code == omission.code && omission.message.ends_with(&note.message))
    };
    report.notes.iter().chain(report.basis.omissions.iter().filter(move |omission| !is_told(omission)))
}

pub fn heading(note: &Note) -> &'static str {
    if note.warns { "Warning" } else { "Note" }
}

/// The notes without their remedies, which are of no use to the reader of a paper.
pub fn footnotes(report: &Report) -> impl Iterator<Item = String> {
    notes(report).map(|note| format!("{}: {}", heading(note), note.message))
}
