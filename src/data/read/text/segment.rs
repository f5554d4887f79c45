//! Parsing a segment of whole records into columns.

use std::borrow::Cow;

use memchr::memchr_iter;

use super::records::{Records, Sink};
use crate::data::read::cells::{Raw, Texts};
use crate::data::read::numbers::{Mark, is_too_long, leading, plain};
use crate::data::read::options::{Separator, Settings};
use crate::data::read::spellings::Padding;

/// Short rows under a vast header are not a table, and padding them all would fill the memory.
const MOST_PADDED_A_BYTE: usize = 8;
const MOST_PADDED_ANYWAY: usize = 1 << 22;

/// How a column is to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Plan {
    Numbers,
    Texts,
    Skip,
}

/// Some rows of a table.
#[derive(Default)]
pub struct ParsedRows {
    /// `None` for a column that was skipped, or was planned as numbers and holds something else.
    pub columns: Vec<Option<Raw>>,
    /// Each column's zero padding, which is tracked only for numbers.
    pub paddings: Vec<Padding>,
    pub rows: usize,
    pub empty_rows: usize,
    pub short_rows: Tally,
    pub stray_quotes: Tally,
    /// The row after these cannot be made to fit: where it starts in the segment, and how many cells it has.
    pub misfit: Option<(usize, usize)>,
}

/// How many rows have some flaw, and the position of the first.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    pub first: usize,
}

impl Tally {
    /// Adds the tally of later rows, whose positions count from `offset`.
    pub fn add(&mut self, later: Tally, offset: usize) {
        if self.count == 0 {
            self.first = offset + later.first;
        }
        self.count += later.count;
    }

    fn note(&mut self, row: usize, is_flawed: bool) {
        self.add(Tally { count: is_flawed.into(), first: 0 }, row);
    }
}

pub struct Parser<'a> {
    pub separator: &'a Separator,
    pub plans: &'a [Plan],
    /// The decimal mark of the columns planned as numbers. While it is unknown, they may have none.
    pub mark: Option<Mark>,
    pub settings: &'a Settings,
}

impl Parser<'_> {
    pub fn parse(&self, text: &str) -> ParsedRows {
        let width = self.plans.len();
        let rows = memchr_iter(b'\n', text.as_bytes()).count().min(text.len() / width.max(1)) + 1;
        let begin = |plan: &Plan| match plan {
            Plan::Numbers => Some(Raw::Numbers(Vec::with_capacity(rows))),
            Plan::Texts => Some(Raw::Texts(Texts::default())),
            Plan::Skip => None,
        };
        let columns = self.plans.iter().map(begin).collect();
        let mut piece = ParsedRows { columns, paddings: vec![Padding::default(); width], ..ParsedRows::default() };
        let mut records = Records::new(text, self.separator);
        let mut padded = 0;
        // A number could run on into the next cell, if the separator can be part of one.
        let in_numbers = [b'+', b'-', self.mark.map_or('.', Mark::symbol) as u8];
        let looks_ahead = !in_numbers.iter().any(|&byte| *self.separator == Separator::Byte(byte));
        loop {
            let start = records.at;
            let ParsedRows { columns, paddings, .. } = &mut piece;
            let mut row = RowSink { parser: self, columns, paddings, looks_ahead, cells: 0, filled: 0 };
            if !records.next_into(&mut row) {
                return piece;
            }
            let RowSink { cells, filled, .. } = row;
            if filled == 0 {
                piece.columns.iter_mut().take(cells).flatten().for_each(Raw::pop);
                piece.empty_rows += 1;
                continue;
            }
            padded += width.saturating_sub(cells);
            if filled > width || padded > MOST_PADDED_A_BYTE * text.len() + MOST_PADDED_ANYWAY {
                return ParsedRows { misfit: Some((start, if filled > width { filled } else { cells })), ..piece };
            }
            (cells..width).for_each(|_| row.take("".into()));
            piece.short_rows.note(piece.rows, cells < width);
            piece.stray_quotes.note(piece.rows, records.had_stray_quote);
            piece.rows += 1;
        }
    }

    /// The value of a cell that a column planned as numbers may hold.
    #[inline]
    pub fn number(&self, cell: &str) -> Option<f64> {
        match plain(cell, self.mark) {
            Some(value) => (!is_too_long(cell, value)).then_some(value),
            None => self.settings.is_missing(cell).then_some(f64::NAN),
        }
    }
}

/// Adds the cells of one row to the columns.
struct RowSink<'a> {
    parser: &'a Parser<'a>,
    columns: &'a mut [Option<Raw>],
    paddings: &'a mut [Padding],
    looks_ahead: bool,
    /// How many cells there have been, and how many up to the last that was not empty.
    cells: usize,
    filled: usize,
}

impl<'a> Sink<'a> for RowSink<'_> {
    #[inline]
    fn take(&mut self, cell: Cow<'a, str>) {
        if let Some(column) = self.columns.get_mut(self.cells) {
            match column {
                Some(Raw::Numbers(numbers)) => match self.parser.number(&cell) {
                    Some(number) if number.is_nan() => numbers.push(number),
                    Some(number) => {
                        numbers.push(number);
                        self.paddings[self.cells].add(cell.as_bytes());
                    }
                    None => *column = None,
                },
                Some(Raw::Texts(texts)) => texts.push(&cell),
                _ => {}
            }
        }
        self.cells += 1;
        self.filled = if cell.is_empty() { self.filled } else { self.cells };
    }

    /// Most cells are bare numbers, whose end is found by parsing them.
    #[inline(always)]
    fn take_ahead(&mut self, rest: &[u8], ends_cell: impl Fn(u8) -> bool) -> Option<usize> {
        let (Some(Some(Raw::Numbers(numbers))), true) = (self.columns.get_mut(self.cells), self.looks_ahead) else {
            return None;
        };
        let (number, length) = leading(rest, self.parser.mark, &mut self.paddings[self.cells])?;
        rest.get(length).is_none_or(|&byte| ends_cell(byte)).then(|| {
            numbers.push(number);
            self.cells += 1;
            self.filled = self.cells;
            length
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::data::read::cells::is_empty_row;
    use crate::data::read::options::ReadOptions;
    use crate::progress::Progress;

    const CELLS: &[&str] = &[
        "1",
        "2",
        "-3",
        "4.5",
        "6,5",
        "1e3",
        " 7",
        "8 ",
        "",
        "",
        " ",
        "NA",
        "nan",
        "a",
        "\"9\"",
        "\"\"",
        "\"NA\"",
        "\"b;c\"",
        "\"d\ne\"",
        "\"f\"\"g\"",
        "\"h",
        "i\"",
        "\"",
        " \"j\" ",
        "\"k\\\"l\"",
        "12345678901234567891",
    ];

    fn tables() -> impl Strategy<Value = String> {
        let width = prop_oneof![20 => Just(2), 1 => 0..4_usize];
        let row = width.prop_flat_map(|width| prop::collection::vec(prop::sample::select(CELLS), width));
        let line = (row, prop::sample::select(&["\n", "\n", "\n", "\r\n", "\r", ""][..]));
        prop::collection::vec(line.prop_map(|(row, end)| row.join(";") + end), 1..4).prop_map(|lines| lines.concat())
    }

    proptest! {
            #![proptest_config(ProptestConfig {
                cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
            })]

            #[test]
            fn a_column_holds_the_cells_of_the_records(text in tables()) {
                let separator = &Separator::Byte(b';');
                let settings = &Settings::new(&ReadOptions::default(), &Progress::default()).unwrap();
                let rows = Vec::from_iter(Records::new(&text, separator).filter(|row| !is_empty_row(row)));
                let cells = |column: usize| rows.iter().map(move |row| row.get(column).map_or("", AsRef::as_ref));
                for mark in [None, Some(Mark::Point), Some(Mark::Comma)] {
                    let parser = Parser { separator, plans: &[Plan::Numbers, Plan::Texts], mark, settings };
                    let ParsedRows { columns, misfit: None, .. } = parser.parse(&text) else { continue };
                    let numbers = if let Some(Raw::Numbers(numbers)) = &columns[0] { Some(numbers) } else { None };
                    let expected: Option<Vec<f64>> = cells(0).map(|cell| parser.number(cell)).collect();
                    prop_assert_eq!(format!("{numbers:?}"), format!("{expected:?}"));
                    prop_assert!(columns[1].as_ref().and_then(Raw::as_texts).unwrap().iter().eq(cells(1)));
                }
            }

            #[test]
            fn a_leading_number_is_the_one_that_rust_reads(text in r"[-+]?[0-9]{0,20}(\.[0-9]{0,20})?(e-?[0-9]{0,2})?") {
                if let Some((number, length)) = leading(text.as_bytes(), Some(Mark::Point), &mut Padding::default()) {
                    prop_assert_eq!(text[..length].parse().map(f64::to_bits), Ok(number.to_bits()));
                }
            }

            #[test]
            fn a_cut_falls_between_records(text in tables(), target in 0..20_usize, seen in 0..40_usize) {
                let separator = &Separator::Byte(b';');
    let seen = &text.as_bytes()[..seen.min(text.len())];
                if let Some(end) = separator.record_end(seen, target, seen.len() == text.len()) {
                    let apart = Records::new(&text[..end], separator).chain(Records::new(&text[end..], separator));
                    prop_assert_eq!(Vec::from_iter(apart), Vec::from_iter(Records::new(&text, separator)));
                }
            }
        }
}
