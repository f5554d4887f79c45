//! Tables as an Excel workbook, one on each sheet. Text is always stored as text, so none is taken for a formula.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{self, Sender};

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use rust_xlsxwriter::{Format, FormatAlign, Workbook, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use super::cells::{self, is_numeric};
use super::paper::{self, Entry};
use super::rows::{is_blank, row_count};
use crate::error::{Error, Result};
use crate::lang::number_text;
use crate::progress::Progress;
use crate::report::{Cell, Cells, Field, Report, Table};
use crate::{bail, error};

/// Excel's limits. The header takes one of its rows.
const MOST_ROWS: usize = (1 << 20) - 1;
const MOST_COLUMNS: usize = 1 << 14;
const LONGEST_TEXT: usize = 32_767;
const LONGEST_SHEET_NAME: usize = 31;
const INSTEAD: &str = "write .csv or .parquet instead";

/// Each table comes with the name for its sheet.
pub fn write(out: &mut dyn Write, tables: &[(&str, &[Field])], progress: &Progress) -> Result<()> {
    write_book(out, tables, false, progress)
}

/// The tables that people see, then the others, the stats and the words. Cells hold every digit, and show a few.
pub fn write_report(out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
    let report = &report.in_full(progress)?;
    let hidden = report.tables.iter().filter(|table| !table.is_shown());
    let words = [paper::caption(report)].into_iter().chain(report.lead.iter().cloned());
    let words: Vec<String> = words.chain(paper::footnotes(report)).filter(|line| !line.is_empty()).collect();
    let notes = (!words.is_empty()).then(|| Table::new("notes", [Field::texts("notes", words)]));
    let closing: Vec<Table> = report.stats_table().into_iter().chain(notes).collect();
    let tables = report.shown_tables().chain(hidden).chain(&closing);
    let sheet =
        |table: &Table| Ok((table.name, Vec::from_iter(table.in_full(progress)?.iter().map(Field::as_labelled))));
    let sheets = tables.map(sheet).collect::<Result<Vec<_>>>()?;
    write_book(out, &Vec::from_iter(sheets.iter().map(|(name, fields)| (*name, &fields[..]))), true, progress)
}

fn write_book(out: &mut dyn Write, tables: &[(&str, &[Field])], rounds: bool, progress: &Progress) -> Result<()> {
    tables.iter().try_for_each(|(_, fields)| check_limits(fields))?;
    progress.stage("writing the workbook", tables.iter().map(|(_, fields)| row_count(fields)).sum());
    let (sender, packed) = mpsc::channel();
    let mut pass_on = || packed.try_iter().try_for_each(|bytes: Vec<u8>| out.write_all(&bytes));
    let mut book = Workbook::new();
    let mut taken = HashSet::new();
    book.save_to_writer_start(BufWriter::new(ChannelWriter(sender)))?;
    for (name, fields) in tables {
        let sheet = book.add_worksheet_with_low_memory_streaming()?.set_name(sheet_name(name, &mut taken))?;
        write_sheet(sheet, fields, rounds, || progress.advance(1).and_then(|()| Ok(pass_on()?)))?;
    }
    book.save_to_writer_finish()?;
    drop(book);
    Ok(pass_on()?)
}

/// Sends the zipped bytes down a channel. The library must own its writer and panics on a failure, so this never fails.
struct ChannelWriter(Sender<Vec<u8>>);

impl Write for ChannelWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).ok();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_sheet(
    sheet: &mut Worksheet,
    fields: &[Field],
    rounds: bool,
    mut after_row: impl FnMut() -> Result<()>,
) -> Result<()> {
    let rows = row_count(fields);
    let mut columns = Vec::new();
    sheet.set_freeze_panes(1, 0)?;
    for (place, field) in (0..).zip(fields) {
        let is_rounded = rounds && is_numeric(field) && field.format != crate::report::Format::Exact;
        let printed = is_rounded.then(|| paper::Column::new(cells::Column::new(field, fields)));
        sheet.set_column_width(place, width(field, rows))?;
        columns.push(Column { place, field, printed, dates: Dates::of(field), formats: HashMap::new() });
    }
    for Column { place, field, dates, .. } in &columns {
        let side = if is_numeric(field) || dates.is_some() { FormatAlign::Right } else { FormatAlign::Left };
        sheet.write_string_with_format(0, *place, &field.name, &Format::new().set_bold().set_align(side))?;
    }
    for row in 0..rows {
        columns.iter_mut().try_for_each(|column| column.write(sheet, row))?;
        if is_blank(fields, row) {
            sheet.write_string(row as u32 + 1, 0, "NA")?;
        }
        after_row()?;
    }
    Ok(())
}

impl From<XlsxError> for Error {
    fn from(cause: XlsxError) -> Error {
        error!("{cause}")
    }
}

fn check_limits(fields: &[Field]) -> Result<()> {
    let too_many = |count: usize, things: &str, most: usize| {
        Err(error!("there are {count} {things}, and a sheet holds {most}").hint(INSTEAD))
    };
    match (row_count(fields), fields.len()) {
        (rows, _) if rows > MOST_ROWS => too_many(rows, "rows", MOST_ROWS),
        (_, columns) if columns > MOST_COLUMNS => too_many(columns, "columns", MOST_COLUMNS),
        _ => Ok(()),
    }
}

/// A name that Excel allows, and that no other sheet has in any case of letters.
fn sheet_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    const ROOM_FOR_NUMBER: usize = 4;
    let allowed = wanted.chars().map(|c| if c.is_control() || r"[]:*?/\'".contains(c) { ' ' } else { c });
    let allowed: String = allowed.take(LONGEST_SHEET_NAME - ROOM_FOR_NUMBER).collect();
    let stem = Some(allowed.trim()).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("history"));
    let stem = stem.unwrap_or("Sheet");
    let mut names = (1..).map(|copy| if copy == 1 { stem.into() } else { format!("{stem} {copy}") });
    names.find(|name: &String| taken.insert(name.to_lowercase())).unwrap_or_default()
}

struct Column<'a> {
    place: u16,
    field: &'a Field,
    /// The column as it is printed, whose number formats the cells copy.
    printed: Option<paper::Column<'a>>,
    dates: Option<Dates>,
    formats: HashMap<String, Format>,
}

impl Column<'_> {
    fn write(&mut self, sheet: &mut Worksheet, row: usize) -> Result<()> {
        let at = row as u32 + 1;
        let column = self.place;
        let Column { field, printed, dates, formats, .. } = self;
        match (field.cells.get(row), &field.cells, &dates) {
            (Cell::Missing, ..) => return Ok(()),
            (_, Cells::Texts(codes, _), Some(dates)) => {
                sheet.write_number_with_format(at, column, dates.serials[codes[row] as usize], &dates.format)
            }
            (Cell::Number(value), ..) if !value.is_finite() => sheet.write_string(at, column, number_text(value)),
            (Cell::Number(value), ..) if let Some(printed) = printed => {
                let format = formats.entry(number_format(field, row, &printed.entry(row)));
                let format = format.or_insert_with_key(|number_format| Format::new().set_num_format(number_format));
                sheet.write_number_with_format(at, column, value, format)
            }
            (Cell::Number(value), ..) => sheet.write_number(at, column, value),
            (Cell::Logical(truth), ..) => sheet.write_boolean(at, column, truth),
            (Cell::Text(text), ..) if text.len() > LONGEST_TEXT && text.encode_utf16().count() > LONGEST_TEXT => {
                bail!("`{}` has more than the {LONGEST_TEXT} characters of a sheet's cell in row {at}", field.name)
            }
            (Cell::Text(text), ..) => sheet.write_string(at, column, text),
        }?;
        Ok(())
    }
}

/// Excel's number format for a number that looks like `entry`.
fn number_format(field: &Field, row: usize, entry: &Entry) -> String {
    let digits = match entry.text.split_once('.') {
        _ if entry.text.contains(['e', '<']) => "0.00E+00".into(),
        Some((_, decimals)) => format!("0.{}", "0".repeat(decimals.len())),
        None => "0".into(),
    };
    let quoted = |text: &str| if text.is_empty() { String::new() } else { format!("\"{text}\"") };
    let before = field.styles.as_ref().map_or("", |styles| styles[row].before);
    // The letters of a mean have a column of their own.
    let after = if entry.suffix.starts_with(' ') { "" } else { &entry.suffix };
    format!("{}{digits}{}", quoted(before), quoted(after))
}

/// A column's width in characters, judged from its first rows.
fn width(field: &Field, rows: usize) -> f64 {
    const INSPECTED: usize = 1000;
    /// Excel rounds a longer number to this.
    const WIDEST_NUMBER: usize = 11;
    const NARROWEST: usize = 6;
    const WIDEST: usize = 60;
    const MARGIN: usize = 2;
    let width = |row| match field.cells.get(row) {
        Cell::Number(value) => number_text(value).len().min(WIDEST_NUMBER),
        Cell::Text(text) => text.width(),
        Cell::Missing | Cell::Logical(_) => 0,
    };
    ((0..rows.min(INSPECTED)).map(width).fold(field.name.width(), usize::max).clamp(NARROWEST, WIDEST) + MARGIN) as f64
}

/// A field of dates, which reports hold as text.
struct Dates {
    /// For each text, the days since 1899-12-30.
    serials: Vec<f64>,
    format: Format,
}

impl Dates {
    fn of(field: &Field) -> Option<Dates> {
        const SERIAL_OF_1970: f64 = 25_569.0;
        const MILLISECONDS_A_DAY: f64 = 86_400_000.0;
        /// From 1900-03-01, before which Excel's calendar is wrong, to the end of 9999.
        const SERIALS: std::ops::Range<f64> = 61.0..2_958_466.0;
        let Cells::Texts(_, texts) = &field.cells else { return None };
        let serial = |text: &String| {
            let day = text.parse::<NaiveDate>().ok().filter(|day| day.to_string() == *text);
            let moment =
                || text.replacen(' ', "T", 1).parse().ok().filter(|at: &NaiveDateTime| at.to_string() == *text);
            let moment = day.map(|day| day.and_time(NaiveTime::MIN)).or_else(moment)?;
            Some(moment.and_utc().timestamp_millis() as f64 / MILLISECONDS_A_DAY + SERIAL_OF_1970)
        };
        let serials = texts.iter().map(|text| serial(text).filter(|serial| SERIALS.contains(serial)));
        let serials: Vec<f64> = serials.collect::<Option<_>>()?;
        let has_times = serials.iter().any(|serial| serial.fract() != 0.0);
        let format = Format::new().set_num_format(if has_times { "yyyy-mm-dd hh:mm:ss" } else { "yyyy-mm-dd" });
        Some(Dates { serials, format })
    }
}
