//! Workbooks of Excel and LibreOffice: which sheet to read, and its cells.

mod archive;
mod sheet;

use std::borrow::Cow;
use std::io::Cursor;

use calamine::{Data, DataType, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, XlsOptions, Xlsb, Xlsx};
use chrono::NaiveDateTime;
use memchr::memmem;
use unicode_normalization::UnicodeNormalization;

use super::cells::{Cell, Raw, is_marker, shown};
use super::guard::damaged;
use super::options::{Settings, Sheet};
use super::source::Source;
use super::table::Table;
use crate::data::MILLISECONDS_A_DAY;
use crate::error::{Error, Result, counted, listing};
use crate::lang::quote_text;
use crate::progress::Progress;
use crate::report::{Fact, Note};
use crate::{bail, error};
use archive::{Archive, ODS_CONTENT};
use sheet::Cells;

type Book<'a> = Sheets<Cursor<&'a [u8]>>;

const MOST_LISTED: usize = 12;
/// 1899-12-31, in days since 1970.
const EVE_OF_1900: f64 = -25_568.0;

pub fn sheet_names(source: &Source, progress: &Progress) -> Result<Vec<String>> {
    let bytes = source.whole(progress)?;
    Ok(worksheets(&open(&completed(&bytes)?)?).into_iter().map(|sheet| sheet.name).collect())
}

/// The table, and the name of its sheet if there are several. `path` is what a statement would call the file.
pub fn read(source: Source, path: &str, settings: &Settings, progress: &Progress) -> Result<(Table, Option<String>)> {
    let bytes = source.whole(progress)?;
    if is_zip(&bytes) {
        Archive::open(&bytes)?.verify(progress)?;
    }
    read_sheet(&completed(&bytes)?, path, settings, progress)
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

fn completed(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if is_zip(bytes) { Archive::open(bytes)?.with_mimetype() } else { Ok(bytes.into()) }
}

fn open(bytes: &[u8]) -> Result<Book<'_>> {
    let cursor = Cursor::new(bytes);
    if !is_zip(bytes) {
        // A sheet of this format has no more, so a cell beyond them is damage.
        let mut options = XlsOptions::default();
        options.max_cells = 65_536 * 256;
        return match memmem::rfind(bytes, b"E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0") {
            Some(_) => Err(error!("the workbook has a password").hint("save a copy without one")),
            None => Xls::new_with_options(cursor, options).map(Sheets::Xls).map_err(damaged),
        };
    }
    let archive = Archive::open(bytes)?;
    let has = |test: fn(&str) -> bool| archive.find(test).is_some();
    if has(|name| name.ends_with("workbook.bin")) {
        Xlsb::new(cursor).map(Sheets::Xlsb).map_err(damaged)
    } else if has(|name| name.ends_with("workbook.xml") || name.starts_with("xl/")) {
        Xlsx::new(cursor).map(Sheets::Xlsx).map_err(damaged)
    } else if has(|name| name == ODS_CONTENT) {
        Ods::new(cursor).map(Sheets::Ods).map_err(damaged)
    } else {
        Err(error!("this is a zip archive, but not a workbook").hint("unpack it first"))
    }
}

/// The sheets that have cells, unlike those of a chart.
fn worksheets(book: &Book) -> Vec<calamine::Sheet> {
    book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
}

fn read_sheet(bytes: &[u8], path: &str, settings: &Settings, progress: &Progress) -> Result<(Table, Option<String>)> {
    let mut book = open(bytes)?;
    let sheets = worksheets(&book);
    let names: Vec<&str> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
    let is_visible = |at: &usize| sheets[*at].visible == SheetVisible::Visible;
    let candidates: Vec<usize> = match &settings.sheet {
        Some(sheet) => vec![position(sheet, &names)?],
        None => (0..names.len()).filter(is_visible).chain((0..names.len()).filter(|at| !is_visible(at))).collect(),
    };
    let mut chosen = None;
    for &at in &candidates {
        if chosen.is_some() && !is_visible(&at) {
            break;
        }
        let cells = cells(&mut book, bytes, names[at], settings.skip.unwrap_or(0), progress)?;
        match cells.table(settings) {
            Some(table) if is_prose(&table) => chosen = chosen.or(Some((at, table))),
            Some(table) => {
                chosen = Some((at, table));
                break;
            }
            None => {}
        }
    }
    if let Some((at, mut table)) = chosen {
        if names.len() > 1 && settings.sheet.is_none() {
            let others = || (at + 1..names.len()).chain(0..at);
            let list = listing(others().map(|at| shown(names[at])), MOST_LISTED);
            let next = others().find(is_visible);
            let note = Fact::Sheets.info(format!("the sheet {} is read; `sheet =` picks {list}", shown(names[at])));
            let remedy = next.map(|next| format!("read({}, sheet = {})", quote_text(path), quote_text(names[next])));
            table.notes.insert(0, Note { remedy, ..note });
        }
        return Ok((table, (names.len() > 1).then(|| names[at].into())));
    }
    match (settings.skip, &candidates[..]) {
        (Some(skip @ 1..), _) => bail!("nothing is left after `skip = {skip}`"),
        (_, &[at]) => bail!("the sheet {} has no rows of data", shown(names[at])),
        _ => bail!("no sheet has any rows of data"),
    }
}

/// Whether the table is one column of phrases, as on a sheet that explains the others.
fn is_prose(table: &Table) -> bool {
    let [Raw::Mixed(cells)] = &table.columns[..] else { return false };
    cells.iter().all(|cell| cell.as_text().is_some_and(|text| text.contains(' ')))
}

fn position(sheet: &Sheet, names: &[&str]) -> Result<usize> {
    match sheet {
        Sheet::Number(number) => number.checked_sub(1).filter(|&at| at < names.len()).ok_or_else(|| {
            let list = listing(names.iter().map(|name| shown(name)), MOST_LISTED);
            error!("there is no sheet {number}: the workbook has {} ({list})", counted(names.len(), "sheet"))
        }),
        Sheet::Name(wanted) => {
            let normalized = |name: &str| name.trim().nfc().collect::<String>().to_lowercase();
            let alike = || names.iter().position(|name| normalized(name) == normalized(wanted));
            let found = names.iter().position(|name| name == wanted).or_else(alike);
            found.ok_or_else(|| Error::unknown("sheet", wanted, names.iter().copied()))
        }
    }
}

/// The cells of a sheet below its first `skip` rows.
fn cells(book: &mut Book, bytes: &[u8], name: &str, skip: usize, progress: &Progress) -> Result<Cells> {
    let mut cells = Cells::default();
    let mut set = |row: u32, column: u32, data: &Data| {
        if row as usize >= skip {
            let cell = cell(data);
            if let (Data::DateTime(_), &Cell::Date(days @ ..EVE_OF_1900)) = (data, &cell) {
                cells.early_dates.insert((row, column), days);
            }
            cells.set(row, column, cell)?;
        }
        progress.check()
    };
    // The places of the formulas that have no result, and of those whose result is 0.
    let mut uncalculated = Vec::new();
    let mut zeros = Vec::new();
    let mut has_results = false;
    if let Sheets::Xlsx(book) = book {
        // One by one, since a range takes memory for every gap up to the farthest cell.
        let mut reader = book.worksheet_cells_reader(name).map_err(damaged)?;
        while let Some(found) = reader.next_cell_with_formula().map_err(damaged)? {
            let data = Data::from(found.value);
            match &data {
                _ if found.formula.is_none() => {}
                Data::Empty => uncalculated.push(found.pos),
                Data::DateTime(time) if time.as_f64() == 0.0 => zeros.push(found.pos),
                Data::Float(0.0) | Data::Int(0) => zeros.push(found.pos),
                _ => has_results = true,
            }
            set(found.pos.0, found.pos.1, &data)?;
        }
    } else if let Sheets::Xlsb(book) = book {
        let mut reader = book.worksheet_cells_reader(name).map_err(damaged)?;
        while let Some(found) = reader.next_cell().map_err(damaged)? {
            let (row, column) = found.get_position();
            set(row, column, &Data::from(found.get_value().clone()))?;
        }
    } else {
        let range = book.worksheet_range(name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().try_for_each(|(row, column, data)| set(top + row as u32, left + column as u32, data))?;
    }
    // Libraries that write workbooks cannot calculate. Some save 0 for each result, and leave the rest to Excel.
    if !has_results && !zeros.is_empty() && Archive::open(bytes)?.asks_for_calculation(progress)? {
        zeros.iter().for_each(|&(row, column)| cells.clear(row, column));
        uncalculated.extend(zeros);
    }
    cells.uncalculated = uncalculated;
    cells.merged = match book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).map_err(damaged)?,
        Sheets::Ods(_) => Archive::open(bytes)?.merged_cells(name, progress)?,
    };
    Ok(cells)
}

fn cell(data: &Data) -> Cell {
    let days = |moment: NaiveDateTime| moment.and_utc().timestamp_millis() as f64 / MILLISECONDS_A_DAY;
    let seconds = |milliseconds: i64| Cell::Seconds(milliseconds as f64 / 1e3);
    let cell = match data {
        Data::Empty => Some(Cell::Empty),
        Data::Int(_) | Data::Float(_) => data.as_f64().map(Cell::Number),
        Data::Bool(truth) => Some(Cell::Logical(*truth)),
        Data::String(text) => Some(Cell::text(text)),
        // Whatever went wrong, there is no value.
        Data::Error(error) => {
            Some(Cell::text(&Some(error.to_string()).filter(|e| is_marker(e)).unwrap_or("#N/A".into())))
        }
        Data::DateTime(time) if time.is_duration() || time.as_f64().abs() < 1.0 => {
            Some(seconds((time.as_f64() * MILLISECONDS_A_DAY).round() as i64))
        }
        // Excel counts a 29 February 1900. calamine makes up for it also before day 0, from which dates count back.
        Data::DateTime(time) => {
            time.as_datetime().map(days).map(|days| Cell::Date(if days < EVE_OF_1900 { days - 1.0 } else { days }))
        }
        Data::DateTimeIso(_) => data.as_datetime().or_else(|| data.as_date().map(Into::into)).map(days).map(Cell::Date),
        Data::DurationIso(_) => data.as_duration().map(|duration| seconds(duration.num_milliseconds())),
    };
    cell.unwrap_or_else(|| Cell::text(&data.to_string()))
}
