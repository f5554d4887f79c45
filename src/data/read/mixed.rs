//! Columns in which each cell has a type of its own, as in a sheet or in JSON.

use std::hash::Hash;
use std::mem::discriminant;
use std::sync::Arc;

use polars::prelude::PlIndexMap;

use super::cells::{Raw, Texts, is_absent, trim};
use super::declared;
use super::numbers::{Mark, proven_mark};
use super::options::Settings;
use super::typing::{Decimal, typed};
use crate::bail;
use crate::data::{Values, date_text};
use crate::error::{Result, counted};
use crate::lang::number_text;
use crate::report::Note;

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

    /// As it would stand in a text file.
    pub fn written(&self) -> String {
        match self {
            Cell::Empty => String::new(),
            Cell::Number(value) | Cell::Seconds(value) => number_text(*value),
            Cell::Logical(truth) => truth.to_string().to_uppercase(),
            Cell::Date(days) => date_text(*days),
            Cell::Text(text) => text.to_string(),
        }
    }

    fn as_text(&self) -> Option<&str> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }

    fn value(&self) -> Option<f64> {
        match self {
            Cell::Number(value) | Cell::Date(value) | Cell::Seconds(value) => Some(*value),
            Cell::Logical(truth) => Some(f64::from(*truth)),
            Cell::Empty | Cell::Text(_) => None,
        }
    }
}

/// Cells by column and row. A column ends at its last filled cell.
#[derive(Default)]
pub struct Grid<K> {
    pub columns: PlIndexMap<K, Vec<Cell>>,
    filled: usize,
}

impl<K: Hash + Eq> Grid<K> {
    pub fn set(&mut self, row: usize, column: K, cell: Cell) -> Result<()> {
        /// Scattered cells make a table that grows as the square of the file.
        const MOST_SPARSE_CELLS: usize = 50_000_000;
        const MOST_GAPS_A_CELL: usize = 100;
        self.filled += 1;
        let width = self.columns.len();
        if width * row > MOST_SPARSE_CELLS.max(MOST_GAPS_A_CELL * self.filled) {
            bail!("the cells are scattered over {width} columns and {row} rows, so they are not a table");
        }
        let cells = self.columns.entry(column).or_default();
        if cells.len() <= row {
            cells.resize(row + 1, Cell::Empty);
        }
        cells[row] = cell;
        Ok(())
    }
}

/// The decimal mark that is given, or that the numbers saved as text prove.
pub fn decimal_mark(columns: &[Raw], settings: &Settings) -> Option<Mark> {
    let mixed = columns
        .iter()
        .filter_map(|raw| if let Raw::Mixed(cells) = raw { Some(settings.watch(texts(cells))) } else { None });
    settings.decimal.or_else(|| proven_mark(mixed))
}

fn texts(cells: &[Cell]) -> impl Iterator<Item = &str> + Clone {
    cells.iter().filter_map(Cell::as_text)
}

/// The values of the column `name`, and notes whose messages leave naming it to the caller.
pub fn resolved(name: &str, cells: &[Cell], decimal: Decimal, settings: &Settings) -> (Values, Vec<Note>) {
    let mut plain = cells.iter().filter(|cell| cell.value().is_some());
    let first = plain.next();
    let kind = first.filter(|first| plain.all(|cell| discriminant(cell) == discriminant(*first)));
    if let Some(merged) = kind.and_then(|kind| merged(name, cells, kind, decimal, settings)) {
        return merged;
    }
    let mut written = Texts::default();
    for cell in settings.watch(cells.iter()) {
        match cell.as_text() {
            Some(text) => written.push(text),
            None => written.push(&cell.written()),
        }
    }
    let (mut values, mut notes) = typed(name, &written, decimal, settings);
    match values {
        Values::Number(_) if first.is_none() && texts(cells).any(is_padded) => {
            let texts = cells.iter().map(|cell| cell.as_text().filter(|text| !settings.is_missing(text)));
            (values, notes) = (Values::Text(declared::labels([], texts, settings)), Vec::new());
        }
        Values::Number(_) if first.is_none() => notes.extend(converted(cells, &values, settings, false)),
        _ if first.is_some() && notes.is_empty() => {
            let message = format!("its cells differ in type, so each is read as {}", values.type_phrase());
            notes.push(Note::warning("mixed_types", message));
        }
        _ => {}
    }
    (values, notes)
}

/// Where all cells but the texts are of one `kind`, and the texts can be read as that too. The others never pass through
/// text, so that a decimal comma in the texts cannot turn 1.234 into 1234.
fn merged(
    name: &str,
    cells: &[Cell],
    kind: &Cell,
    decimal: Decimal,
    settings: &Settings,
) -> Option<(Values, Vec<Note>)> {
    let mut written = Texts::default();
    settings.watch(texts(cells)).for_each(|text| written.push(text));
    // A cell of the kind, so that texts such as #N/A are judged as they are in such a column.
    let (example, make): (&str, fn(_) -> Values) = match kind {
        Cell::Date(_) => ("1970-01-01", Values::Date),
        Cell::Logical(_) => ("TRUE", Values::Logical),
        _ => ("0", Values::Number),
    };
    written.push(example);
    let (parsed, mut notes) = typed(name, &written, decimal, settings);
    let mut from_texts = parsed.as_numbers()?.iter().copied();
    let value = |cell: &Cell| if cell.as_text().is_some() { from_texts.next() } else { cell.value() };
    let values = make(Arc::new(cells.iter().map(value).map(|value| value.unwrap_or(f64::NAN)).collect()));
    notes.extend(converted(cells, &values, settings, matches!(kind, Cell::Date(_))));
    notes.extend(matches!(kind, Cell::Seconds(_)).then(|| declared::times_note("seconds")));
    Some((values, notes))
}

/// Where only some dates are text, a spreadsheet has often read the others with day and month swapped.
fn converted(cells: &[Cell], values: &Values, settings: &Settings, among_dates: bool) -> Option<Note> {
    let count = settings.watch(texts(cells)).filter(|text| !is_absent(text) && !settings.is_missing(text)).count();
    let message = format!("{} saved as text read as {}", counted(count, "cell"), values.type_phrase());
    (count > 0).then(|| match among_dates {
        true => Note::warning("saved_as_text", message + "; check the day and month of the other dates"),
        false => Note::info("saved_as_text", message),
    })
}

/// Whoever saves `007` as text means an identifier.
fn is_padded(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}
