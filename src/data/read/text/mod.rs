//! Delimited and space-aligned text.
//!
//! The first lines give the separator, the layout, and a guess at which columns are plain numbers, to be parsed
//! straight to doubles; the others, and any for which the guess fails, are kept as text until every cell is known.
//! A column of numbers whose padding varies is read as text too, to find the cells that spell one number.

pub mod apostrophes;
mod body;
mod ends;
mod records;
mod segment;
mod sniff;

use std::ops::Range;

use super::cells::{Raw, Row, is_absent, is_empty_row};
use super::closing::Closing;
use super::decimal::Decimal;
use super::layout::HeaderLayout;
use super::numbers::Mark;
use super::options::{Separator, Settings};
use super::source::{Source, changed};
use super::spellings::Padding;
use super::table::{Reading, Table};
use crate::data::TextLayout;
use crate::error;
use crate::error::{ErrorKind, Result, counted};
use crate::progress::Progress;
use crate::report::{Fact, Note};
use records::{Records, lines};
use segment::{ParsedRows, Parser, Plan, Tally};

pub fn read(name: &str, source: Source, settings: &Settings, progress: &Progress) -> Result<Reading> {
    let (source, start) = source.decoded(settings.encoding, progress)?;
    let Head { text: head, start, has_declaration, separator, titles } = Head::new(&source, start, settings, progress)?;
    let head = head.as_str();
    let (rows, starts) = first_rows(head, &separator, titles);
    let layout = header_layout(&rows, settings)?;
    let sample = &rows[layout.first..];
    let data_start = start + starts[layout.first];
    let (tail, ends) = ends::tail(&source, data_start, &separator, layout.width)?;
    let mut closing = Closing::new(&tail, sample, layout.width);
    let (piece, decimal) = loop {
        let data_end = ends[closing.kept];
        let sample = &sample[..starts[layout.first..rows.len()].partition_point(|at| start + at < data_end)];
        let (plans, mark, decimal) = plans(sample, &layout, &separator, settings);
        let parser = Parser { separator: &separator, plans: &plans, mark, settings };
        let piece = read_columns(name, &source, data_start..data_end, parser, progress)?;
        if closing.confirm(&Vec::from_iter(piece.columns.iter().flatten()), 0..piece.rows) {
            break (piece, decimal);
        }
    };

    let above = usize::from(has_declaration) + lines(&head.as_bytes()[..starts[layout.first]]).count();
    let has_closing_rows = closing.left_out().next().is_some();
    let mut notes = Vec::from_iter(separator_note(&separator).filter(|_| settings.separator.is_none()));
    notes.extend(layout.notes.into_iter().chain(closing.notes()).chain(row_notes(&piece, &separator, settings)));
    let columns = piece.columns.into_iter().flatten().collect();
    let table =
        Table { headings: layout.headings, columns, decimal, notes, remarks: Vec::new(), schemas: Default::default() };
    let mut reading = apostrophes::remove(table.finish(name, settings, progress)?);
    let text_layout = TextLayout {
        separator: match &separator {
            Separator::Byte(byte) => Some(char::from(*byte).into()),
            Separator::Spaces => Some(String::new()),
            Separator::Aligned(_) => None,
        },
        decimal_mark: reading.decimal_mark,
        lines_before_data: settings.skip.unwrap_or(0) + above,
        cells_in_a_row: layout.width,
        has_closing_rows,
    };
    reading.data.text_layout = Some(text_layout.into());
    Ok(reading)
}

/// The first lines after those that are skipped and any that declares the separator.
struct Head {
    text: String,
    /// Where the text stands in the source.
    start: usize,
    has_declaration: bool,
    separator: Separator,
    /// How many lines are titles, which the separator does not split.
    titles: usize,
}

impl Head {
    fn new(source: &Source, start: usize, settings: &Settings, progress: &Progress) -> Result<Head> {
        let (mut text, start) = ends::head(source, start, settings.skip.unwrap_or(0), progress)?;
        let (declared, declaration) = declared_separator(&text).map_or((None, 0), |(byte, end)| (Some(byte), end));
        text.drain(..declaration);
        let (separator, titles) = match settings.separator.clone().or(declared) {
            Some(separator) => (separator, 0),
            None => sniff::separator(&text),
        };
        Ok(Head { text, start: start + declaration, has_declaration: declaration > 0, separator, titles })
    }
}

fn header_layout(rows: &[Row], settings: &Settings) -> Result<HeaderLayout> {
    if rows.iter().all(is_empty_row) {
        return Err(error!("the file is empty").kind(ErrorKind::NoRows));
    }
    Ok(HeaderLayout::find(rows, settings))
}

/// Where the rows of data start, and how to tell one from the next.
pub struct Start {
    /// How many lines stand before the rows.
    pub lines: usize,
    pub separator: Separator,
    pub has_header: bool,
}

pub fn start(source: Source, settings: &Settings, progress: &Progress) -> Result<Start> {
    let (source, start) = source.decoded(settings.encoding, progress)?;
    let head = Head::new(&source, start, settings, progress)?;
    let (rows, starts) = first_rows(&head.text, &head.separator, head.titles);
    let layout = header_layout(&rows, settings)?;
    let above = usize::from(head.has_declaration) + lines(&head.text.as_bytes()[..starts[layout.first]]).count();
    let separator = head.separator.clone();
    Ok(Start { lines: settings.skip.unwrap_or(0) + above, separator, has_header: layout.headings.is_some() })
}

/// How many bytes the first `count` lines take.
pub fn length_of_lines(bytes: &[u8], count: usize) -> usize {
    lines(bytes).nth(count).map_or(bytes.len(), |(start, _)| start)
}

/// How to read each column, the decimal mark of those that are planned as numbers, and what `sample` says of marks.
fn plans(
    sample: &[Row],
    layout: &HeaderLayout,
    separator: &Separator,
    settings: &Settings,
) -> (Vec<Plan>, Option<Mark>, Decimal) {
    let cells = |column: usize| sample.iter().filter_map(move |row| row.get(column)).map(AsRef::as_ref);
    let heading = |column: usize| layout.headings.as_ref().map_or("", |headings| &headings[column]);
    let is_text = |column: usize| settings.may_be_text(column, heading(column));
    let mut decimal = Decimal::new(settings, Some(separator));
    let has_two_readings: Vec<bool> = (0..layout.width).map(|at| !is_text(at) && decimal.add(cells(at))).collect();
    let is_in_doubt = decimal.known().is_none() && decimal.has_commas;
    let mark = (decimal.known().is_some() || is_in_doubt || decimal.is_comma_separated()).then(|| decimal.usual());
    let parser = Parser { separator, plans: &[], mark, settings };
    // Whatever may need a warning goes by way of text.
    let may_be_choices = |column: usize| {
        is_in_doubt
            && decimal.is_comma_separated()
            && cells(column).any(|cell: &str| cell.len() == 3 && cell.contains(','))
    };
    // Where the sample shows no mark in a column, a later `1,250` must not take the mark of the other columns.
    let follows_separator = decimal.has_semicolons() && mark == Some(Mark::Comma);
    let is_unmarked = |column: usize| !cells(column).any(|cell: &str| !is_absent(cell) && cell.contains(['.', ',']));
    let may_be_ambiguous =
        |column: usize| is_in_doubt && (has_two_readings[column] || (!follows_separator && is_unmarked(column)));
    let plan = |column: usize| {
        let is_plain = !is_text(column) && !may_be_ambiguous(column) && !may_be_choices(column);
        if is_plain && cells(column).all(|cell| parser.number(cell).is_some()) { Plan::Numbers } else { Plan::Texts }
    };
    ((0..layout.width).map(plan).collect(), mark, decimal)
}

/// The separator that a first line such as `sep=;` declares for Excel, and the length of that line.
fn declared_separator(head: &str) -> Option<(Separator, usize)> {
    let mut lines = lines(head.as_bytes());
    let first = lines.next()?.1;
    let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte, ..] = first.strip_prefix(b"\"").unwrap_or(first) else {
        return None;
    };
    let is_mark = *byte == b'\t' || (byte.is_ascii_punctuation() && *byte != b'"');
    is_mark.then(|| (Separator::Byte(*byte), lines.next().map_or(head.len(), |(start, _)| start)))
}

/// The rows of `head`, and where each of them and the rest of the text start. The first `titles` lines are not split.
fn first_rows<'a>(head: &'a str, separator: &'a Separator, titles: usize) -> (Vec<Row<'a>>, Vec<usize>) {
    let mut starts: Vec<usize> = lines(head.as_bytes()).take(titles + 1).map(|(start, _)| start).collect();
    let mut rows: Vec<Row> = starts.windows(2).map(|line| vec![head[line[0]..line[1]].trim().into()]).collect();
    let mut records = Records::new(head, separator);
    records.at = starts.last().copied().unwrap_or(0);
    while let Some(row) = records.next() {
        rows.push(row);
        starts.push(records.at);
    }
    (rows, starts)
}

/// Every column. One that was wrongly planned as numbers, or whose spellings may differ, is read again as text.
fn read_columns(
    name: &str,
    source: &Source,
    range: Range<usize>,
    parser: Parser,
    progress: &Progress,
) -> Result<ParsedRows> {
    progress.stage(format!("reading {name}"), range.len());
    let mut piece = body::read(source, range.clone(), &parser, progress)?;
    let plan = |(raw, padding): (&Option<Raw>, &Padding)| match raw {
        Some(Raw::Numbers(numbers)) if padding.may_differ(numbers.len()) => Plan::Texts,
        Some(_) => Plan::Skip,
        None => Plan::Texts,
    };
    let plans: Vec<Plan> = piece.columns.iter().zip(&piece.paddings).map(plan).collect();
    if plans.contains(&Plan::Texts) {
        progress.stage(format!("reading text columns of {name}"), range.len());
        let again = body::read(source, range, &Parser { plans: &plans, ..parser }, progress)?;
        if again.rows != piece.rows {
            return Err(changed());
        }
        let both = |readings| match readings {
            (Some(Raw::Numbers(numbers)), Some(Raw::Texts(cells))) => Some(Raw::Spelled(numbers, cells)),
            (first, second) => Option::or(first, second),
        };
        piece.columns = piece.columns.into_iter().zip(again.columns).map(both).collect();
    }
    Ok(piece)
}

fn separator_note(separator: &Separator) -> Option<Note> {
    let message = match separator {
        Separator::Byte(b'\t') => "cells are separated by tabs",
        Separator::Byte(b';') => "cells are separated by semicolons",
        Separator::Byte(b'|') => "cells are separated by bars",
        Separator::Byte(_) => return None,
        Separator::Spaces => "cells are separated by spaces",
        Separator::Aligned(_) => "cells are told apart by how they line up",
    };
    Some(Fact::Separator.info(message))
}

fn row_notes(piece: &ParsedRows, separator: &Separator, settings: &Settings) -> Vec<Note> {
    let rows = |tally: Tally| match tally.count {
        0 => None,
        1 => Some(format!("row {} has", tally.first + 1)),
        count => Some(format!("{count} rows, from row {} on, have", tally.first + 1)),
    };
    let empty = (piece.empty_rows > 0).then(|| format!("{} left out", counted(piece.empty_rows, "empty row")));
    let short =
        rows(piece.short_rows).map(|rows| format!("{rows} too few cells: the last columns are read as missing"));
    let stray = rows(piece.stray_quotes).map(|rows| format!("{rows} a quote mark that pairs with none: kept as text"));
    let swallowed = swallowed_rows(piece, separator, settings).map(|row| {
        format!("row {} has a quoted cell of several lines that look like rows: check its quote marks", row + 1)
    });
    let warnings = [(Fact::ShortRows, short), (Fact::StrayQuotes, stray), (Fact::StrayQuotes, swallowed)];
    let warnings = warnings.into_iter().filter_map(|(fact, message)| Some(fact.warning(message?)));
    empty.map(|message| Fact::EmptyRows.info(message)).into_iter().chain(warnings).collect()
}

/// Two stray quote marks in one column make a valid cell of all the rows between them. The first row with such a cell.
fn swallowed_rows(piece: &ParsedRows, separator: &Separator, settings: &Settings) -> Option<usize> {
    let gap = if let Separator::Byte(byte) = separator { *byte } else { b' ' };
    let spans_rows = |cell: &str| {
        let breaks = lines(cell.as_bytes()).count().saturating_sub(1);
        breaks > 0 && cell.bytes().filter(|&byte| byte == gap).count() >= breaks * (piece.columns.len() - 1)
    };
    let texts = piece.columns.iter().flatten().filter_map(Raw::as_texts);
    let broken = texts.filter(|texts| memchr::memchr2(b'\n', b'\r', texts.joined().as_bytes()).is_some());
    broken.filter_map(|texts| settings.watch(texts.iter()).position(spans_rows)).min()
}
