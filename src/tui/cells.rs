//! Single cells of a report's tables, by the name of their field.

use crate::report::{Cell, Table};

pub fn cell(table: &Table, field: &str, row: usize) -> Cell {
    table.field(field).map_or(Cell::Missing, |field| field.cells.get(row))
}

pub fn text_of(table: &Table, field: &str, row: usize) -> Option<String> {
    if let Cell::Text(text) = cell(table, field, row) { Some(text) } else { None }
}
