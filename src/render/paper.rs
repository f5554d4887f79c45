//! The parts of a table in print, before any markup: its caption, its columns and its footnotes.

use unicode_width::UnicodeWidthStr;

use super::cells::{self, is_numeric};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Field, Note, Report, Table};

pub struct Column<'a> {
    pub label: &'a str,
    pub is_numeric: bool,
    pub entries: Vec<Entry>,
}

/// Numbers are set flush right, and line up at their points if `suffix` takes no room and `padding` is unseen.
#[derive(Default)]
pub struct Entry {
    pub text: String,
    /// Significance marks, or a closing bracket.
    pub suffix: String,
    /// The point and the decimals that it has fewer than others of its column.
    pub padding: String,
}

impl<'a> Column<'a> {
    pub fn new(field: &'a Field, fields: &[Field]) -> Self {
        let is_numeric = is_numeric(field);
        let entry = |text: String| {
            let text = text.trim_end();
            let (text, suffix) = text.split_at(if is_numeric { text.trim_end_matches(['*', ')']) } else { text }.len());
            Entry { text: text.into(), suffix: suffix.into(), ..Entry::default() }
        };
        let mut entries: Vec<Entry> = cells::column(field, fields).iter().map(|line| entry(line.to_string())).collect();
        let is_plain = |entry: &&mut Entry| {
            is_numeric && entry.text.ends_with(|last: char| last.is_ascii_digit()) && !entry.text.contains('e')
        };
        let tail = |entry: &Entry| entry.text.find('.').map_or(0, |point| entry.text.len() - point);
        let longest = entries.iter_mut().filter(is_plain).map(|entry| tail(entry)).max().unwrap_or(0);
        for entry in entries.iter_mut().filter(is_plain) {
            entry.padding = (tail(entry)..longest).map(|place| if place == 0 { '.' } else { '0' }).collect();
        }
        Column { label: &field.label, is_numeric, entries }
    }

    /// The columns that people see.
    pub fn all(table: &'a Table, progress: &Progress) -> Result<Vec<Self>> {
        let shown = table.fields.iter().filter(|field| field.is_shown());
        shown.map(|field| progress.check().map(|()| Column::new(field, &table.fields))).collect()
    }

    /// In characters.
    pub fn width(&self) -> usize {
        self.entries.iter().map(|entry| entry.text.width()).fold(self.label.width(), usize::max)
    }

    /// The characters that its suffixes reach beyond it.
    pub fn overhang(&self) -> usize {
        self.entries.iter().map(|entry| entry.suffix.len()).max().unwrap_or(0)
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
        let (label, value) = (stat.label.as_deref()?, cells::cell(&stat.value, stat.format).to_string());
        Some(match value.strip_prefix('<') {
            _ if label.is_empty() => value,
            Some(bound) => format!("{label} < {bound}"),
            None => format!("{label} = {value}"),
        })
    });
    Some(pairs.collect::<Vec<_>>().join(", ")).filter(|line| !line.is_empty())
}

pub fn notes(report: &Report) -> impl Iterator<Item = &Note> {
    report.notes.iter().chain(&report.basis.omissions)
}

pub fn heading(note: &Note) -> &'static str {
    if note.warns { "Warning" } else { "Note" }
}

/// The notes without their remedies, which are of no use to the reader of a paper.
pub fn footnotes(report: &Report) -> impl Iterator<Item = String> {
    notes(report).map(|note| format!("{}: {}", heading(note), note.message))
}
