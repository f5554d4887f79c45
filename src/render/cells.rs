//! The cells of a report as people read them, in any form.

use super::numbers::{Notation, align_points};
use super::{Ink, Line, number};
use crate::report::{Cell, Cells, Field, Format};

/// The conventional level, below which a p-value stands out.
const NOTABLE_P: f64 = 0.05;

/// A value on its own.
pub(super) fn cell(cell: &Cell, format: Format) -> Line {
    match cell {
        Cell::Missing => Line::new("NA", Ink::Faint),
        Cell::Number(value) => Line::new(number(*value, format), ink(*value, format)),
        Cell::Logical(value) => Line::new(logical(*value), Ink::Plain),
        Cell::Text(text) => Line::new(text, Ink::Plain),
    }
}

/// A line for each row of one of a table's `fields`. Numbers are to be set flush right.
pub(super) fn column(field: &Field, fields: &[Field]) -> Vec<Line> {
    // A gap in data is worth a mark; a gap in a result, such as the F of the residuals, is not.
    let missing = Line::new(if field.format == Format::Exact { "NA" } else { "" }, Ink::Faint);
    if let Cells::Numbers(values) = &field.cells {
        let notation = match other_limit(field, fields).map(|other| &other.cells) {
            Some(Cells::Numbers(others)) => Notation::of(&[values.as_slice(), others].concat(), field.format),
            _ => Notation::of(values, field.format),
        };
        let text = |(row, &value): (usize, &f64)| match field.styles.as_ref().and_then(|styles| styles.get(row)) {
            Some(style) => format!("{}{}{}", style.before, number(value, style.format), style.after),
            None => notation.write(value),
        };
        let mut texts: Vec<String> = values.iter().enumerate().map(text).collect();
        align_points(&mut texts);
        let line = |(text, &value): (String, &f64)| {
            if value.is_nan() { missing.clone() } else { Line::new(text, ink(value, field.format)) }
        };
        return texts.into_iter().zip(values.iter()).map(line).collect();
    }
    let line = |row| match field.cells.get(row) {
        Cell::Missing => missing.clone(),
        present => cell(&present, field.format),
    };
    (0..field.cells.len()).map(line).collect()
}

/// If a field is one limit of an interval, the other. The two share their decimals, and are shown or left out together.
pub(super) fn other_limit<'a>(field: &Field, fields: &'a [Field]) -> Option<&'a Field> {
    const LIMITS: [[&str; 2]; 3] =
        [["conf_low", "conf_high"], ["lower", "upper"], ["lower_original", "upper_original"]];
    let pair = LIMITS.iter().find(|pair| pair.contains(&field.name.as_str()))?;
    fields.iter().find(|other| other.name != field.name && pair.contains(&other.name.as_str()))
}

pub(super) fn is_numeric(field: &Field) -> bool {
    matches!(field.cells, Cells::Numbers(_))
}

pub(super) fn logical(value: bool) -> &'static str {
    if value { "TRUE" } else { "FALSE" }
}

/// The number of rows that every field has.
pub(super) fn row_count(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.cells.len()).min().unwrap_or(0)
}

fn ink(value: f64, format: Format) -> Ink {
    if format == Format::PValue && value < NOTABLE_P { Ink::Strong } else { Ink::Plain }
}
