//! A few rows of the data under a heading, as a preview shows them.

use crate::analysis::overview;
use crate::data::{Dataset, Rows, Values};
use crate::error::Result;
use crate::lang::quote_text;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::{Field, Table};
use crate::tui::room::Room;

/// No excerpt holds more rows.
pub const MOST_ROWS: usize = 16;

#[derive(Clone)]
pub struct Excerpt {
    pub heading: Line,
    table: Table,
    /// How many rows there are to show, of which the table holds the first.
    count: usize,
}

impl Excerpt {
    pub fn new(heading: Line, fields: impl IntoIterator<Item = Field>) -> Excerpt {
        Excerpt { heading, table: Table::new("rows", fields), count: 0 }
    }

    /// Says how many of `count` rows are out of sight.
    pub fn out_of(self, count: usize) -> Excerpt {
        Excerpt { count, ..self }
    }

    pub fn lines(&self, room: Room) -> Vec<Line> {
        let mut lines = room.wrap(self.heading.clone());
        if self.table.rows() > 0 {
            let mut table = text::table(&self.table, room.width, room.charset);
            lines.extend(table.header);
            let space = room.height.saturating_sub(lines.len());
            let is_cut = self.count > space.min(table.rows.len());
            table.rows.truncate(space.saturating_sub(is_cut.into()));
            let more = is_cut.then(|| Line::new(format!("and {} more", self.count - table.rows.len()), Ink::Faint));
            lines.extend(table.rows.into_iter().chain(more));
        }
        lines.truncate(room.height);
        lines
    }
}

/// For a worker, since the column may have to be read.
pub fn values_of(data: &Dataset, column: &str, progress: &Progress) -> Result<Values> {
    Ok(data.column(column, progress)?.values.clone())
}

/// A cell's text, in quotes if its spaces would be missed.
pub fn spelled(text: &str) -> String {
    if text.is_empty() || text.trim() != text || text.contains("  ") { quote_text(text) } else { text.into() }
}

/// Some rows of a column. The field shares nothing with the column, which may have millions of levels.
pub fn field(name: &str, values: &Values, rows: &Rows) -> Field {
    match values.as_labels() {
        Some(labels) => Field::optional_texts(name, rows.iter().map(|row| labels.get(row).map(spelled))),
        None => overview::field(name, &values.take(rows)),
    }
}

/// The numbers of some rows, and their cells in the named columns.
pub fn fields<'a>(
    data: &Dataset,
    columns: impl IntoIterator<Item = &'a str>,
    rows: &Rows,
    progress: &Progress,
) -> Result<Vec<Field>> {
    let numbers = Field::counts("row", rows.iter().map(|row| data.row_number(row)));
    let cells = columns.into_iter().map(|name| Ok(field(name, &values_of(data, name, progress)?, rows)));
    [Ok(numbers)].into_iter().chain(cells).collect()
}
