//! From the cells of a sheet to a table, by the same rules of layout as for a text file.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;

use calamine::Dimensions;
use indexmap::IndexSet;

use crate::data::date_text;
use crate::data::read::cells::{Cell, Raw, Row};
use crate::data::read::closing::{Closing, MOST_CLOSING_ROWS};
use crate::data::read::decimal::Decimal;
use crate::data::read::layout::HeaderLayout;
use crate::data::read::mixed::Grid;
use crate::data::read::options::Settings;
use crate::data::read::table::Table;
use crate::error::{Result, counted};
use crate::report::{Fact, Note};

const SAMPLE_ROWS: usize = 100;

/// Only rows and columns with something in them take room.
#[derive(Default)]
pub struct Cells {
    /// The sheet's number, from 0, of each row of the grid.
    rows: IndexSet<u32>,
    grid: Grid<u32>,
    pub merged: Vec<Dimensions>,
    /// The row and column of each formula that was saved without a result.
    pub uncalculated: Vec<(u32, u32)>,
    /// The dates that were saved as negative numbers, by row and column.
    pub early_dates: BTreeMap<(u32, u32), f64>,
}

impl Cells {
    pub fn set(&mut self, row: u32, column: u32, cell: Cell) -> Result<()> {
        if cell.is_empty() { Ok(()) } else { self.grid.set(self.rows.insert_full(row).0, column, cell) }
    }

    pub fn clear(&mut self, row: u32, column: u32) {
        if let (Some(row), Some(cells)) = (self.rows.get_index_of(&row), self.grid.columns.get_mut(&column)) {
            cells[row] = Cell::Empty;
        }
    }

    /// None if there are no rows of data, as on a cover sheet.
    pub fn table(mut self, settings: &Settings) -> Option<Table> {
        self.rows.first()?;
        self.put_in_order();
        self.fill_merged();
        let (head, positions) = self.written(0..self.rows.len().min(SAMPLE_ROWS));
        let layout = HeaderLayout::find(&head, settings);
        let first = positions[layout.first];
        let (tail, positions) =
            self.written(self.rows.len().saturating_sub(MOST_CLOSING_ROWS).max(first)..self.rows.len());
        let mut columns: Vec<Raw> = self.grid.columns.values_mut().map(|cells| Raw::Mixed(take(cells))).collect();
        let mut closing = Closing::new(&tail, &head[layout.first..], layout.width);
        while !closing.confirm(&Vec::from_iter(&columns), first..positions[closing.kept]) {}
        let end = Some(positions[closing.kept]).filter(|&end| end > first)?;
        for raw in &mut columns {
            if let Raw::Mixed(cells) = raw {
                cells.truncate(end);
                cells.drain(..first);
            }
        }
        let rows = self.rows[first]..self.rows[end - 1] + 1;
        let empty = rows.len() - (end - first);
        let mut notes = layout.notes;
        notes.extend(closing.notes());
        notes.extend((empty > 0).then(|| Fact::EmptyRows.info(format!("{} left out", counted(empty, "empty row")))));
        let decimal = Decimal::new(settings, None);
        let remarks = self.remarks(rows);
        Some(Table { headings: layout.headings, columns, decimal, notes, remarks, schemas: Default::default() })
    }

    /// Sorts the rows and columns, and gives every column every row.
    fn put_in_order(&mut self) {
        self.grid.columns.sort_unstable_keys();
        self.grid.columns.values_mut().for_each(|cells| cells.resize(self.rows.len(), Cell::Empty));
        if !self.rows.iter().is_sorted() {
            let mut order: Vec<usize> = (0..self.rows.len()).collect();
            order.sort_unstable_by_key(|&at| self.rows[at]);
            for cells in self.grid.columns.values_mut() {
                *cells = order.iter().map(|&at| take(&mut cells[at])).collect();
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

    /// The `rows` as text, with an empty one for each gap; and the grid position of each, and of the row after them.
    fn written(&self, rows: Range<usize>) -> (Vec<Row<'static>>, Vec<usize>) {
        let mut written = Vec::new();
        let mut positions = Vec::new();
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

    /// The warnings about each column's cells in the sheet's `rows`, which hold the data.
    fn remarks(&self, rows: Range<u32>) -> Vec<(usize, Note)> {
        let formulas = self.uncalculated.iter().copied().filter(|(row, _)| rows.contains(row));
        let formulas = self.tallies(formulas).into_iter().map(|(position, (count, row))| {
            let formulas = counted(count, "formula");
            let message = format!("{formulas} without a saved result read as missing, from the sheet's row {row} on");
            (position, Fact::Formulas.warning(message + "; open and save the workbook"))
        });
        let merged = self.merged.iter().filter(|area| area.end.0 >= rows.start && area.start.0 < rows.end);
        // The columns to the right of a merged cell's first lose a value.
        let places = merged.flat_map(|area| {
            let columns = self.grid.columns.keys().filter(|column| (area.start.1..=area.end.1).contains(*column));
            columns.map(|&column| (area.start.0, column))
        });
        let merged = self.tallies(places).into_iter().map(|(position, (count, row))| {
            let cells = counted(count, "merged cell");
            let message =
                format!("{cells}, from the sheet's row {row} on: each counts for all its rows, in its first column");
            (position, Fact::MergedCells.warning(message))
        });
        let early = self.early_dates.keys().copied().filter(|(row, _)| rows.contains(row));
        let early = self.tallies(early).into_iter().filter_map(|(position, (count, row))| {
            let (&column, _) = self.grid.columns.get_index(position)?;
            let first = date_text(*self.early_dates.get(&(row - 1, column))?);
            let message = format!(
                "{} before 1900 may be a day off, since programs count such dates from different origins; check the \
                 first, {first} in the sheet's row {row}, against your records",
                counted(count, "date")
            );
            Some((position, Note::warning("early_dates", message)))
        });
        formulas.chain(merged).chain(early).collect()
    }

    /// For the position of each column with some of these `places`: how many, and the first one's row from 1.
    fn tallies(&self, places: impl Iterator<Item = (u32, u32)>) -> BTreeMap<usize, (usize, u32)> {
        let mut tallies = BTreeMap::new();
        for (row, column) in places {
            if let Some(position) = self.grid.columns.get_index_of(&column) {
                let (count, first) = tallies.entry(position).or_insert((0, u32::MAX));
                *count += 1;
                *first = row.saturating_add(1).min(*first);
            }
        }
        tallies
    }
}
