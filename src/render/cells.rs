//! The cells of a report as people read them, in any form.

use std::borrow::Cow;
use std::collections::HashSet;

use super::numbers::Notation;
use super::{Ink, Line, number};
use crate::error::Result;
use crate::progress::Progress;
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

/// One of a table's fields, measured once. Each cell is formatted on demand.
pub(super) struct Column<'a> {
    pub field: &'a Field,
    notation: Notation,
    /// See [`Field::name_of_letters`].
    letters: Option<Cells>,
    /// Rows that show every shape that its cells have, so that measuring these is measuring all.
    pub samples: Vec<usize>,
    /// The most characters that a number has from its point on.
    longest_tail: usize,
}

impl<'a> Column<'a> {
    pub fn new(field: &'a Field, fields: &[Field]) -> Self {
        let others = other_limit(field, fields).map_or(&[][..], numbers);
        let notation = Notation::of(numbers(field).iter().chain(others).copied(), field.format);
        let name = Field::name_of_letters(&field.name);
        let letters =
            fields.iter().find(|other| other.name == name && !other.is_shown()).map(|other| other.cells.clone());
        let mut column = Column { field, notation, letters, samples: Vec::new(), longest_tail: 0 };
        let rows = 0..field.cells.len();
        let mut seen = HashSet::new();
        column.samples = match &field.cells {
            Cells::Numbers(values) => column.sample_numbers(values),
            Cells::Logicals(values) => rows.filter(|&row| seen.insert(values[row].to_bits())).collect(),
            Cells::Texts(codes, _) => rows.filter(|&row| seen.insert(codes[row].into())).collect(),
        };
        if is_numeric(field) {
            column.longest_tail = column.widest(|row| tail(&column.text(row)));
        }
        column
    }

    /// The columns that people see.
    pub fn all(fields: &'a [Field], progress: &Progress) -> Result<Vec<Self>> {
        let shown = fields.iter().filter(|field| field.is_shown());
        shown.map(|field| progress.check().map(|()| Column::new(field, fields))).collect()
    }

    /// Numbers that share their decimals are longest at their two ends. Of the others, one of each shape is enough.
    fn sample_numbers(&self, values: &[f64]) -> Vec<usize> {
        let is_usual = |row: &usize| self.field.styles.is_none() && self.notation.is_plain(values[*row]);
        let (usual, by_value) =
            ((0..values.len()).filter(is_usual), |&a: &usize, &b: &usize| values[a].total_cmp(&values[b]));
        let ends = usual.clone().min_by(by_value).into_iter().chain(usual.max_by(by_value));
        let mut shapes = HashSet::new();
        let is_new = |&row: &usize| {
            let text = self.text(row);
            shapes.insert((
                text.len(),
                tail(&text),
                text.find('e'),
                text.find(['*', ')', ' ']),
                text.contains(is_digit),
            ))
        };
        (0..values.len()).filter(|row| !is_usual(row)).filter(is_new).chain(ends).collect()
    }

    /// The maximum of `measure` over the column's rows.
    pub fn widest(&self, measure: impl Fn(usize) -> usize) -> usize {
        self.samples.iter().copied().map(measure).max().unwrap_or(0)
    }

    /// A cell's text, with any control characters that the data has.
    pub fn text(&self, row: usize) -> Cow<'a, str> {
        let field = self.field;
        match &field.cells {
            // A gap in data is worth a mark; a gap in a result, such as the F of the residuals, is not.
            cells if cells.is_missing(row) => if field.format == Format::Exact { "NA" } else { "" }.into(),
            Cells::Numbers(values) => match field.styles.as_ref().and_then(|styles| styles.get(row)) {
                Some(style) => {
                    let text = format!("{}{}{}", style.before, number(values[row], style.format), style.after);
                    match self.letters.as_ref().map(|letters| letters.get(row)) {
                        Some(Cell::Text(letters)) if !letters.is_empty() => format!("{text} {letters}").into(),
                        _ => text.into(),
                    }
                }
                None => self.notation.write(values[row]).into(),
            },
            Cells::Logicals(values) => logical(values[row] != 0.0).into(),
            Cells::Texts(codes, texts) => field.shown.as_ref().unwrap_or(texts)[codes[row] as usize].as_str().into(),
        }
    }

    /// Numbers are padded on the right, so that their points line up when they are set flush right.
    pub fn aligned(&self, row: usize) -> Cow<'a, str> {
        let mut text = self.text(row);
        if is_numeric(self.field) && text.contains(is_digit) {
            let spaces = std::iter::repeat_n(' ', self.longest_tail.saturating_sub(tail(&text)));
            text.to_mut().extend(spaces);
        }
        text
    }

    pub fn line(&self, row: usize) -> Line {
        let ink = match &self.field.cells {
            cells if cells.is_missing(row) => Ink::Faint,
            Cells::Numbers(values) => ink(values[row], self.field.format),
            _ => Ink::Plain,
        };
        Line::new(self.aligned(row), ink)
    }
}

fn numbers(field: &Field) -> &[f64] {
    if let Cells::Numbers(values) = &field.cells { values } else { &[] }
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

/// The characters of a number from its point on, or from where that would stand.
fn tail(number: &str) -> usize {
    number.bytes().position(|byte| b".e*) ".contains(&byte)).map_or(0, |point| number.len() - point)
}

/// If a field is one limit of an interval, the other. The two share their decimals, and are shown or left out together.
pub(super) fn other_limit<'a>(field: &Field, fields: &'a [Field]) -> Option<&'a Field> {
    const SIDES: [(&str, &str); 4] = [("lower", "upper"), ("upper", "lower"), ("_low", "_high"), ("_high", "_low")];
    let (own, other) = SIDES.iter().find(|(own, _)| field.name.contains(own))?;
    let name = field.name.replacen(own, other, 1);
    fields.iter().find(|other| other.name == name)
}

pub(super) fn is_numeric(field: &Field) -> bool {
    matches!(field.cells, Cells::Numbers(_))
}

pub(super) fn logical(value: bool) -> &'static str {
    if value { "TRUE" } else { "FALSE" }
}

fn ink(value: f64, format: Format) -> Ink {
    if format == Format::PValue && value < NOTABLE_P { Ink::Strong } else { Ink::Plain }
}
