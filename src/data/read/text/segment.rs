//! Parsing a stretch of whole records: by polars where it is regular, and cell by cell where it is not.

use memchr::memchr_iter;
use polars::io::csv::read::_csv_read_internal::{NullValuesCompiled, read_chunk};
use polars::prelude::{Column, CsvParseOptions, DataType, Field, Schema};

use super::records::{Records, Separator};
use crate::data::read::cells::{Raw, Row, Texts, is_empty_row, trim};
use crate::data::read::numbers::{FIRST_INEXACT, Mark, is_too_long, plain};
use crate::data::read::options::Settings;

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
pub struct Piece {
    /// `None` for a column that was skipped, or was planned as numbers and holds something else.
    pub columns: Vec<Option<Raw>>,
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
    /// What polars would make of `text`, if that is sure to be what [`Parser::forgiving`] would.
    /// Its quote marks must be regular.
    pub fn strict(&self, text: &str) -> Option<Piece> {
        let (&Separator::Byte(separator), bytes) = (self.separator, text.as_bytes()) else { return None };
        let has_bare_return = memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n'));
        if has_bare_return || bytes.last() == Some(&separator) {
            return None;
        }
        let wanted: Vec<usize> = (0..self.plans.len()).filter(|&column| self.plans[column] != Plan::Skip).collect();
        let found = self.by_polars(bytes, separator, &wanted)?;
        let (first, last) = (found.first()?, found.last()?);
        let rows = first.len();
        let count = |byte: u8, text: &str| memchr_iter(byte, text.as_bytes()).count();
        let outside_texts = |byte: u8| {
            count(byte, text)
                - found.iter().filter_map(Raw::as_texts).map(|texts| count(byte, texts.joined())).sum::<usize>()
        };
        // polars pads short rows, keeps empty ones, and takes a point for a decimal comma, all without a word.
        let has_gaps = (0..rows).any(|row| last.is_blank(row));
        let has_short_rows = has_gaps && outside_texts(separator) != rows * (self.plans.len() - 1);
        let has_empty_rows = has_gaps && (0..rows).any(|row| found.iter().all(|column| column.is_blank(row)));
        let has_numbers = self.plans.contains(&Plan::Numbers);
        if has_short_rows
            || has_empty_rows
            || (has_numbers && self.mark != Some(Mark::Point) && outside_texts(b'.') > 0)
        {
            return None;
        }
        let mut found = found.into_iter();
        let columns = self.plans.iter().map(|&plan| if plan == Plan::Skip { None } else { found.next() }).collect();
        Some(Piece { columns, rows, ..Piece::default() })
    }

    fn by_polars(&self, bytes: &[u8], separator: u8, wanted: &[usize]) -> Option<Vec<Raw>> {
        let field = |(column, plan): (usize, &Plan)| {
            let kind = if *plan == Plan::Numbers { DataType::Float64 } else { DataType::String };
            Field::new(column.to_string().into(), kind)
        };
        let schema: Schema = self.plans.iter().enumerate().map(field).collect();
        let options =
            CsvParseOptions { separator, decimal_comma: self.mark == Some(Mark::Comma), ..Default::default() };
        let missing = match &self.settings.missing[..] {
            [only] => NullValuesCompiled::AllColumnsSingle(only.into()),
            several => NullValuesCompiled::AllColumns(several.iter().map(Into::into).collect()),
        };
        let (rows, end) = (memchr_iter(b'\n', bytes).count(), bytes.len());
        let frame =
            read_chunk(bytes, &options, &schema, false, wanted, 0, rows, Some(&missing), usize::MAX, end, Some(0));
        frame.ok()?.columns().iter().map(raw).collect()
    }

    pub fn forgiving(&self, text: &str) -> Piece {
        let begin = |plan: &Plan| match plan {
            Plan::Numbers => Some(Raw::Numbers(Vec::new())),
            Plan::Texts => Some(Raw::Texts(Texts::default())),
            Plan::Skip => None,
        };
        let mut piece = Piece { columns: self.plans.iter().map(begin).collect(), ..Piece::default() };
        let (mut records, mut row, width) = (Records::new(text, self.separator), Row::new(), self.plans.len());
        let mut padded = 0;
        loop {
            let start = records.at;
            if !records.next_into(&mut row) {
                return piece;
            }
            if is_empty_row(&row) {
                piece.empty_rows += 1;
                continue;
            }
            if let Some(extra) = row.iter().skip(width).rposition(|cell| !cell.is_empty()) {
                return Piece { misfit: Some((start, width + extra + 1)), ..piece };
            }
            padded += width.saturating_sub(row.len());
            if padded > MOST_PADDED_A_BYTE * text.len() + MOST_PADDED_ANYWAY {
                return Piece { misfit: Some((start, row.len())), ..piece };
            }
            piece.short_rows.note(piece.rows, row.len() < width);
            piece.stray_quotes.note(piece.rows, records.had_stray_quote);
            row.resize(width, "".into());
            for (column, cell) in piece.columns.iter_mut().zip(&row) {
                match column {
                    Some(Raw::Numbers(numbers)) => match self.number(cell) {
                        Some(number) => numbers.push(number),
                        None => *column = None,
                    },
                    Some(Raw::Texts(texts)) => texts.push(cell),
                    _ => {}
                }
            }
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

/// `None` if a number is so large that its digits need a look.
fn raw(column: &Column) -> Option<Raw> {
    if let Ok(cells) = column.str() {
        let mut texts = Texts::default();
        cells.iter().for_each(|cell| texts.push(trim(cell.unwrap_or_default())));
        return Some(Raw::Texts(texts));
    }
    let cells = column.f64().ok()?;
    let numbers: Vec<f64> = match cells.cont_slice() {
        Ok(numbers) => numbers.to_vec(),
        Err(_) => cells.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect(),
    };
    let has_large = numbers.iter().fold(false, |any, value| any | (value.abs() >= FIRST_INEXACT));
    (!has_large).then_some(Raw::Numbers(numbers))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::data::read::ReadOptions;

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

    fn contents(piece: &Piece, settings: &Settings) -> String {
        let column = |raw: &Raw| match raw {
            Raw::Mixed(_) | Raw::Declared(..) => unreachable!(),
            Raw::Numbers(numbers) => format!("{numbers:?}"),
            Raw::Texts(texts) => {
                format!("{:?}", Vec::from_iter(texts.iter().map(|cell| (!settings.is_missing(cell)).then_some(cell))))
            }
        };
        let columns = Vec::from_iter(piece.columns.iter().map(|raw| raw.as_ref().map(column)));
        format!("{columns:?} {} {} {} {:?}", piece.rows, piece.empty_rows, piece.short_rows.count, piece.misfit)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn polars_is_believed_only_where_it_agrees(text in tables()) {
            let (separator, settings) = (&Separator::Byte(b';'), &Settings::new(&ReadOptions::default()).unwrap());
            let (_, is_regular) = separator.record_end(text.as_bytes(), text.len(), true).unwrap();
            for plans in &[[Plan::Numbers; 2], [Plan::Texts; 2], [Plan::Texts, Plan::Numbers]] {
                for mark in [None, Some(Mark::Point), Some(Mark::Comma)] {
                    let parser = Parser { separator, plans, mark, settings };
                    if let Some(strict) = is_regular.then(|| parser.strict(&text)).flatten() {
                        prop_assert_eq!(contents(&strict, settings), contents(&parser.forgiving(&text), settings));
                    }
                }
            }
        }

        #[test]
        fn a_cut_falls_between_records(text in tables(), target in 0..20_usize, seen in 0..40_usize) {
            let (separator, seen) = (&Separator::Byte(b';'), &text.as_bytes()[..seen.min(text.len())]);
            if let Some((end, _)) = separator.record_end(seen, target, seen.len() == text.len()) {
                let apart = Records::new(&text[..end], separator).chain(Records::new(&text[end..], separator));
                prop_assert_eq!(Vec::from_iter(apart), Vec::from_iter(Records::new(&text, separator)));
            }
        }
    }
}
