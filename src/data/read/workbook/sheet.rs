//! From the cells of a sheet to a table, by the same rules of layout as for a text file.

use calamine::Dimensions;
use indexmap::IndexSet;

use crate::data::read::cells::{Raw, Row};
use crate::data::read::layout::{Layout, without_closing_rows};
use crate::data::read::mixed::{self, Cell, Grid};
use crate::data::read::options::Settings;
use crate::data::read::table::Table;
use crate::data::read::typing::Decimal;
use crate::error::{Result, counted};
use crate::report::Note;

const SAMPLE_ROWS: usize = 100;
const MOST_CLOSING_ROWS: usize = 12;

/// Only rows and columns with something in them take room.
#[derive(Default)]
pub struct Cells {
    /// The sheet's number, from 0, of each row of the grid.
    rows: IndexSet<u32>,
    grid: Grid<u32>,
    pub merged: Vec<Dimensions>,
    /// How many formulas were saved without a result.
    pub uncalculated: usize,
}

impl Cells {
    pub fn set(&mut self, row: u32, column: u32, cell: Cell) -> Result<()> {
        if cell.is_empty() { Ok(()) } else { self.grid.set(self.rows.insert_full(row).0, column, cell) }
    }

    /// None if there are no rows of data, as on a cover sheet.
    pub fn table(mut self, settings: &Settings) -> Option<Table> {
        self.rows.first()?;
        self.put_in_order();
        self.fill_merged();
        let (head, positions) = self.written(0..self.rows.len().min(SAMPLE_ROWS));
        let layout = Layout::find(&head, settings);
        let first = positions[layout.first];
        let (tail, positions) =
            self.written(self.rows.len().saturating_sub(MOST_CLOSING_ROWS).max(first)..self.rows.len());
        let (kept, closing_notes) = without_closing_rows(&tail, &head[layout.first..], layout.width);
        let end = Some(positions[kept]).filter(|&end| end > first)?;

        let mut notes = layout.notes;
        notes.extend(closing_notes.into_iter().chain(self.notes(first, end)));
        let column = |mut cells: Vec<Cell>| {
            cells.truncate(end);
            cells.drain(..first);
            Raw::Mixed(cells)
        };
        let columns: Vec<Raw> = self.grid.columns.into_values().map(column).collect();
        let decimal = Decimal { known: mixed::decimal_mark(&columns, settings), suspect_comma: false };
        Some(Table { headings: layout.headings, columns, decimal, notes })
    }

    /// Sorts the rows and columns, and gives every column every row.
    fn put_in_order(&mut self) {
        self.grid.columns.sort_unstable_keys();
        self.grid.columns.values_mut().for_each(|cells| cells.resize(self.rows.len(), Cell::Empty));
        if !self.rows.iter().is_sorted() {
            let mut order: Vec<usize> = (0..self.rows.len()).collect();
            order.sort_unstable_by_key(|&at| self.rows[at]);
            for cells in self.grid.columns.values_mut() {
                *cells = order.iter().map(|&at| std::mem::take(&mut cells[at])).collect();
            }
            self.rows.sort_unstable();
        }
    }

    /// A cell that is merged downwards, such as the name of a group, holds for each of its rows.
    fn fill_merged(&mut self) {
        for area in &self.merged {
            let end = self.rows.partition_point(|&row| row <= area.end.0);
            if let (Some(top), Some(cells)) =
                (self.rows.get_index_of(&area.start.0), self.grid.columns.get_mut(&area.start.1))
                && let Some([first, rest @ ..]) = cells.get_mut(top..end)
            {
                rest.fill(first.clone());
            }
        }
    }

    /// These rows as text, with an empty one for each gap, and where in the grid each of them and the rest start.
    fn written(&self, rows: std::ops::Range<usize>) -> (Vec<Row<'static>>, Vec<usize>) {
        let (mut written, mut positions) = (Vec::new(), Vec::new());
        for at in rows.clone() {
            if at > rows.start && self.rows[at] > self.rows[at - 1] + 1 {
                written.push(vec!["".into(); self.grid.columns.len()]);
                positions.push(at);
            }
            written.push(self.grid.columns.values().map(|cells| cells[at].written().into()).collect());
            positions.push(at);
        }
        positions.push(rows.end);
        (written, positions)
    }

    /// On the rows of data, which are those from `first` to before `end`.
    fn notes(&self, first: usize, end: usize) -> Vec<Note> {
        let mut notes = Vec::new();
        if self.uncalculated > 0 {
            let formulas = counted(self.uncalculated, "formula");
            let message = format!("{formulas} without a saved result read as missing; open and save the workbook");
            notes.push(Note::warning("formulas", message));
        }
        let (top, bottom) = (self.rows[first], self.rows[end - 1]);
        let empty = (bottom - top) as usize + 1 - (end - first);
        notes
            .extend((empty > 0).then(|| Note::info("empty_rows", format!("{} left out", counted(empty, "empty row")))));
        let merged: Vec<_> = self.merged.iter().filter(|area| area.end.0 >= top && area.start.0 <= bottom).collect();
        if let Some(row) = merged.iter().map(|area| area.start.0 + 1).min() {
            let message = format!(
                "{}, from the sheet's row {row} on: each counts for all its rows, in its first column",
                counted(merged.len(), "merged cell")
            );
            notes.push(Note::warning("merged_cells", message));
        }
        notes
    }
}
