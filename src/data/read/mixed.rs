//! Columns in which each cell has a type of its own, as in a sheet or in JSON.

use std::hash::Hash;
use std::mem::discriminant;
use std::sync::Arc;

use polars::prelude::PlIndexMap;

use super::cells::{Cell, Texts, is_absent};
use super::decimal::Decimal;
use super::options::Settings;
use super::typing::{Typed, typed};
use super::{declared, spellings};
use crate::bail;
use crate::data::Values;
use crate::error::{Result, counted};
use crate::report::{Fact, Note};

/// Cells by column and row. A column ends at its last filled cell.
#[derive(Default)]
pub struct Grid<K> {
    pub columns: PlIndexMap<K, Vec<Cell>>,
    filled: usize,
}

impl<K: Hash + Eq> Grid<K> {
    pub fn set(&mut self, row: usize, column: K, cell: Cell) -> Result<()> {
        self.filled += 1;
        require_dense(self.columns.len(), row, self.filled)?;
        let cells = self.columns.entry(column).or_default();
        if cells.len() <= row {
            cells.resize(row + 1, Cell::Empty);
        }
        cells[row] = cell;
        Ok(())
    }
}

/// Scattered cells make a table that grows as the square of the file.
#[inline]
pub fn require_dense(width: usize, rows: usize, filled: usize) -> Result<()> {
    const MOST_SPARSE_CELLS: usize = 50_000_000;
    const MOST_GAPS_A_CELL: usize = 100;
    if width * rows > MOST_SPARSE_CELLS.max(MOST_GAPS_A_CELL * filled) {
        bail!("the cells are scattered over {width} columns and {rows} rows, so they are not a table");
    }
    Ok(())
}

fn texts(cells: &[Cell]) -> impl Iterator<Item = &str> + Clone {
    cells.iter().filter_map(Cell::as_text)
}

/// The cells as they would stand in a text file.
pub fn written(cells: &[Cell], settings: &Settings) -> Texts {
    let mut written = Texts::default();
    for cell in settings.watch(cells.iter()) {
        match cell.as_text() {
            Some(text) => written.push(text),
            None => written.push(&cell.written()),
        }
    }
    written
}

/// The cells of the column `name`, in one type.
pub fn resolved(name: &str, cells: &[Cell], decimal: Decimal, settings: &Settings) -> Typed {
    let mut plain = cells.iter().filter(|cell| cell.value().is_some());
    let first = plain.next();
    let kind = first.filter(|first| plain.all(|cell| discriminant(cell) == discriminant(*first)));
    if let Some(merged) = kind.and_then(|kind| merged(name, cells, kind, decimal, settings)) {
        return merged;
    }
    let Typed { values, mut notes, spellings, assumed_mark } =
        typed(name, &written(cells, settings), decimal, settings);
    match values {
        Values::Number(_) if first.is_none() && texts(cells).any(is_padded) => {
            let texts = cells.iter().map(|cell| cell.as_text().filter(|text| !settings.is_missing(text)));
            return Typed::new(Values::Text(declared::labels([], texts, settings)), Vec::new());
        }
        Values::Number(_) if first.is_none() => notes.extend(converted(cells, &values, settings, false)),
        _ if first.is_some() && notes.is_empty() => {
            let message = format!("its cells differ in type, so each is read as {}", values.type_phrase());
            notes.push(Fact::MixedTypes.warning(message));
        }
        _ => {}
    }
    Typed { values, notes, spellings, assumed_mark }
}

/// Where all cells but the texts are of one `kind`, and the texts can be read as that too. The others never pass through
/// text, so that a decimal comma in the texts cannot turn 1.234 into 1234.
fn merged(name: &str, cells: &[Cell], kind: &Cell, decimal: Decimal, settings: &Settings) -> Option<Typed> {
    let mut own = Texts::default();
    settings.watch(texts(cells)).for_each(|text| own.push(text));
    // A cell of the kind, so that texts such as #N/A are judged as they are in such a column.
    let (example, make): (&str, fn(_) -> Values) = match kind {
        Cell::Date(_) => ("1970-01-01", Values::Date),
        Cell::Logical(_) => ("TRUE", Values::Logical),
        _ => ("0", Values::Number),
    };
    own.push(example);
    let Typed { values: parsed, mut notes, assumed_mark, .. } = typed(name, &own, decimal, settings);
    let mut from_texts = parsed.as_numbers()?.iter().copied();
    let value = |cell: &Cell| if cell.as_text().is_some() { from_texts.next() } else { cell.value() };
    let values = make(Arc::new(cells.iter().map(value).map(|value| value.unwrap_or(f64::NAN)).collect()));
    notes.extend(converted(cells, &values, settings, matches!(kind, Cell::Date(_))));
    notes.extend(matches!(kind, Cell::Seconds(_)).then(|| declared::times_note("seconds")));
    let spellings = match &values {
        Values::Number(numbers) if texts(cells).any(|text| !is_absent(text)) => {
            spellings::find(name, settings.watch(written(cells, settings).iter()), numbers)
        }
        _ => Vec::new(),
    };
    Some(Typed { values, notes, spellings, assumed_mark })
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
