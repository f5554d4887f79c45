//! What a row or a cell looks like on its own: a comment, a phrase, a word or a value.

use super::cells::{Row, filled, is_absent};
use super::dates::is_date;
use super::numbers::is_number;

/// Whether the line or cell opens a comment, or the fence around a table that was pasted from Markdown.
pub fn opens_comment(text: &str) -> bool {
    text.starts_with('#') || text.starts_with("```")
}

/// A first cell such as `#12` or `#N/A` before a number is data.
pub fn is_comment(row: &Row) -> bool {
    row.first().is_some_and(|first| {
        let is_label = first.len() > 1 && !first.contains(' ') && row[1..].iter().any(|cell| is_value(cell));
        opens_comment(first) && !is_absent(first) && !is_label
    })
}

/// A row with nothing but a phrase in its first cell.
pub fn is_prose(row: &Row) -> bool {
    filled(row) == 1 && is_word(&row[0]) && row[0].contains([' ', ':'])
}

pub fn is_value(cell: &str) -> bool {
    is_number(cell) || is_date(cell)
}

pub fn is_word(cell: &str) -> bool {
    !is_absent(cell) && !is_value(cell)
}
