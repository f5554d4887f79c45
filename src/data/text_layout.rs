//! Where the data stands in a text file, for another program that is to read it alike.

use crate::report::{Cell, Format, Stat};

#[derive(Debug)]
pub struct TextLayout {
    /// As in R, an empty separator is any run of spaces. Aligned columns have none.
    pub separator: Option<String>,
    /// The decimal mark of most columns.
    pub decimal_mark: char,
    pub lines_before_data: usize,
    pub cells_in_a_row: usize,
    /// Whether totals or footnotes follow the data.
    pub has_closing_rows: bool,
}

impl TextLayout {
    pub fn stats(&self) -> [Stat; 3] {
        let count = |name, count: usize| Stat::unlabelled(name, count as f64).format(Format::Exact);
        [
            Stat::unlabelled("separator", self.separator.clone().map_or(Cell::Missing, Cell::Text)),
            count("lines_before_data", self.lines_before_data),
            count("cells_in_a_row", self.cells_in_a_row),
        ]
    }
}
