//! The text in a cell of a report's table, such as the label of its row.

use crate::report::{Cell, Table};

pub fn text_of(table: &Table, field: &str, row: usize) -> Option<String> {
    if let Cell::Text(text) = table.field(field)?.cells.get(row) { Some(text) } else { None }
}
