//! Cells before they have a type.

use std::borrow::Cow;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use crate::data::{Values, date_text};
use crate::lang::number_text;
use crate::report::Note;

/// The trimmed cells of one row.
pub type Row<'a> = Vec<Cow<'a, str>>;

/// A column as a format hands it over.
pub enum Raw {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Numbers with their cells, since two of those may spell one number.
    Spelled(Vec<f64>, Texts),
    Texts(Texts),
    Mixed(Vec<Cell>),
    /// The file gives the type. The messages of the notes leave naming the column to the caller.
    Declared(Values, Vec<Note>),
}

/// A cell with a type of its own, as in a sheet or in JSON.
#[derive(Clone, Default)]
pub enum Cell {
    #[default]
    Empty,
    Number(f64),
    Logical(bool),
    /// Days since 1970-01-01.
    Date(f64),
    /// A duration or a time of day.
    Seconds(f64),
    /// A thin pointer, which keeps every cell to two words.
    Text(Arc<String>),
}

impl Cell {
    pub fn text(text: &str) -> Cell {
        match trim(text) {
            "" => Cell::Empty,
            text => Cell::Text(Arc::new(text.into())),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Cell::Empty)
    }

    /// The cell as it would stand in a text file.
    pub fn written(&self) -> String {
        match self {
            Cell::Empty => String::new(),
            Cell::Number(value) | Cell::Seconds(value) => number_text(*value),
            Cell::Logical(truth) => truth.to_string().to_uppercase(),
            Cell::Date(days) => date_text(*days),
            Cell::Text(text) => text.to_string(),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }

    pub fn value(&self) -> Option<f64> {
        match self {
            Cell::Number(value) | Cell::Date(value) | Cell::Seconds(value) => Some(*value),
            Cell::Logical(truth) => Some(f64::from(*truth)),
            Cell::Empty | Cell::Text(_) => None,
        }
    }
}

/// The trimmed cells of one column, end to end in one allocation.
#[derive(Default)]
pub struct Texts {
    joined: String,
    lengths: Vec<u32>,
}

impl Texts {
    pub fn push(&mut self, cell: &str) {
        self.joined.push_str(cell);
        self.lengths.push(cell.len() as u32);
    }

    fn pop(&mut self) {
        self.joined.truncate(self.joined.len() - self.lengths.pop().unwrap_or(0) as usize);
    }

    pub fn append(&mut self, more: &Texts) {
        self.joined.push_str(&more.joined);
        self.lengths.extend(&more.lengths);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        let mut rest = self.joined.as_str();
        self.lengths.iter().map(move |&length| {
            let cell;
            (cell, rest) = rest.split_at(length as usize);
            cell
        })
    }

    pub fn is_blank(&self, row: usize) -> bool {
        self.lengths[row] == 0
    }

    pub fn joined(&self) -> &str {
        &self.joined
    }
}

impl Raw {
    pub fn len(&self) -> usize {
        match self {
            Raw::Numbers(numbers) | Raw::Spelled(numbers, _) => numbers.len(),
            Raw::Texts(texts) => texts.lengths.len(),
            Raw::Mixed(cells) => cells.len(),
            Raw::Declared(values, _) => values.len(),
        }
    }

    pub fn is_blank(&self, row: usize) -> bool {
        match self {
            Raw::Numbers(numbers) | Raw::Spelled(numbers, _) => numbers[row].is_nan(),
            Raw::Texts(texts) => texts.is_blank(row),
            Raw::Mixed(cells) => cells[row].is_empty(),
            Raw::Declared(values, _) => values.is_missing(row),
        }
    }

    /// Takes back the last cell of a column of a text file.
    pub fn pop(&mut self) {
        match self {
            Raw::Numbers(numbers) => drop(numbers.pop()),
            Raw::Texts(texts) => texts.pop(),
            Raw::Spelled(..) | Raw::Mixed(_) | Raw::Declared(..) => {}
        }
    }

    pub fn as_texts(&self) -> Option<&Texts> {
        if let Raw::Texts(texts) = self { Some(texts) } else { None }
    }
}

/// Removes spaces of every kind from the ends, and the invisible characters that exports pad with.
#[inline]
pub fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{200b}' | '\u{feff}')),
    }
}

/// A heading as it names its column.
pub fn tidy_heading(heading: &str) -> String {
    heading.replace(['\r', '\n'], " ").nfc().collect()
}

/// Whether `cell` means missing among numbers, dates or logicals. Among texts it is a text like any other.
pub fn is_marker(cell: &str) -> bool {
    const MARKERS: [&str; 11] =
        [".", "NA", "N/A", "#N/A", "NULL", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];
    MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

pub fn is_absent(cell: &str) -> bool {
    cell.is_empty() || is_marker(cell)
}

pub fn is_empty_row(row: &Row) -> bool {
    row.iter().all(|cell| cell.is_empty())
}

/// A cell in quotes for a message, cut short if it is long.
pub fn shown(cell: &str) -> String {
    const LONGEST: usize = 50;
    match cell.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("\"{}...\"", &cell[..end]),
        None => format!("\"{cell}\""),
    }
}

/// The value that occurs most often; the largest of several.
pub fn commonest(values: impl Iterator<Item = usize>) -> Option<usize> {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.chunk_by(PartialEq::eq).max_by_key(|run| run.len()).map(|run| run[0])
}

pub fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The filled cells of a row, for a message.
pub fn quoted(row: &Row) -> String {
    shown(&row.iter().filter(|cell| !cell.is_empty()).map(AsRef::as_ref).collect::<Vec<&str>>().join(" "))
}
