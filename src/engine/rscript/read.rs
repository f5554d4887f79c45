//! Reading a file in R as yhat read it. Where R has no sure way to, the values are written into the script.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use unicode_normalization::is_nfc;

use super::Script;
use super::literals::texts;
use crate::data::{Dataset, TextLayout, Type};
use crate::engine::args::Args;
use crate::engine::paths::extension;
use crate::error::Result;
use crate::lang::{Node, quote_text};
use crate::report::{Fact, Report};

/// Whether R can follow what reading did to a text file, given the separator, the decimal mark, the first line and
/// the rows.
fn is_followed_in_text(fact: Fact) -> bool {
    use Fact::*;
    matches!(
        fact,
        DataChanged
            | Apostrophes
            | Separator
            | DecimalComma
            | TitleRows
            | UnitsRow
            | TotalsRow(_)
            | Footnote
            | ClosingRow(_)
            | SubtotalRows
            | EmptyRows
            | ShortRows
            | Header
            | ColumnNames
            | RowNames
            | SimilarLevels
            | MissingMarkers
            | Thousands
            | UnitsInCells
            | AmbiguousNumbers { .. }
            | AmbiguousDates
            | LongNumbers
            | StrayText
    )
}

/// Whether R can follow what reading did to a file of any other format.
fn is_followed_elsewhere(fact: Fact) -> bool {
    matches!(fact, Fact::DataChanged | Fact::Sheets | Fact::ValueLabels | Fact::SimilarLevels | Fact::SubtotalRows)
}

/// R's code to read `FILE` for each extension of a format that is not text.
const READERS: [(&str, &str); 6] = [
    ("xlsx", "readxl::read_excel(FILE, sheet = SHEET, na = c(\"\", \"NA\"), guess_max = 1048576)"),
    ("rds", "readRDS(FILE)"),
    ("dta", "haven::as_factor(haven::read_dta(FILE))"),
    ("parquet", "arrow::read_parquet(FILE)"),
    ("arrow", "arrow::read_feather(FILE)"),
    ("feather", "arrow::read_feather(FILE)"),
];

pub fn read(script: &mut Script, args: &Args, data: &Dataset, report: &Report, frame: &str) -> Result<()> {
    let path = args.path()?;
    if data.rows() < data.rows_read {
        script.comment("R would draw another sample from this file, so here are the rows that yhat drew.");
        return script.write_out(frame, data);
    }
    // Dates are written in too many ways to pass on.
    let has_dates = data.columns.iter().any(|column| column.kind() == Type::Date);
    let code = match &data.text_layout {
        _ if has_dates || !path.is_file() => None,
        Some(layout) => delimited(args, &path, layout, data, report)?,
        None => typed(args, &path, report)?,
    };
    let Some(code) = code else {
        script.comment("R would not read this file as yhat did, so here are the values that yhat found in it.");
        return script.write_out(frame, data);
    };
    script.wrap(&format!("{frame} <- {code}"));
    script.wrap(&format!("{frame} <- named_columns({frame}, {})", texts(data.names())));
    script.check_data(frame, data)?;
    levels(data).for_each(|level| script.letters.add(level));
    Ok(())
}

fn levels(data: &Dataset) -> impl Iterator<Item = &String> {
    data.loaded().filter_map(|column| column.values.as_labels()).flat_map(|labels| &*labels.levels)
}

fn has_only(report: &Report, is_followed: fn(Fact) -> bool) -> bool {
    report.notes.iter().all(|note| note.fact.is_some_and(is_followed))
}

/// R's code to read a format that gives its columns their types.
fn typed(args: &Args, path: &Path, report: &Report) -> Result<Option<String>> {
    let Some((_, reader)) = READERS.iter().find(|reader| reader.0 == extension(path)) else { return Ok(None) };
    let has_options = ["skip", "header", "na", "text"].iter().any(|option| args.get(option).is_some());
    if has_options || !has_only(report, is_followed_elsewhere) {
        return Ok(None);
    }
    let sheet = match args.get("sheet").map(|sheet| &sheet.node) {
        Some(Node::Number(number)) => number.to_string(),
        _ => args.text("sheet")?.map_or("1".into(), |name| quote_text(&name)),
    };
    let reader: Vec<String> = reader.split("FILE").map(|part| part.replace("SHEET", &sheet)).collect();
    Ok(Some(format!("plain_frame({})", reader.join(&quote_text(&path.to_string_lossy())))))
}

/// R's code to read every cell as text, and then give each column the type that it has in yhat.
fn delimited(args: &Args, path: &Path, layout: &TextLayout, data: &Dataset, report: &Report) -> Result<Option<String>> {
    let Some(separator) = layout.separator.as_deref() else { return Ok(None) };
    let is_doubtful = report.notes.iter().any(|note| matches!(note.fact, Some(Fact::AmbiguousNumbers { .. })));
    // R is given one decimal mark for all columns.
    let has_one_mark = !is_doubtful || (separator != ";" && layout.decimal_mark == '.');
    if !has_only(report, is_followed_in_text) || !has_one_mark || !is_split_alike(path, separator, data)? {
        return Ok(None);
    }
    let width = layout.cells_in_a_row;
    // Only a first column that numbers the rows can have been left out.
    let left_out = if width > data.columns.len() { "[-1]" } else { "" };
    let missing = args.read("na", |scope, texts| scope.texts(texts))?.unwrap_or_default();
    let encoding = match args.text("encoding")? {
        _ if is_utf16(path)? => "fileEncoding = \"UTF-16\"".into(),
        Some(name) => format!("fileEncoding = {}", quote_text(&name)),
        None => "encoding = \"UTF-8\"".into(),
    };
    // Reading to the end shows a file that has grown, but would take in a total or a footnote.
    let rows = if layout.has_closing_rows { format!("[1:{}, , drop = FALSE]", data.rows()) } else { String::new() };
    Ok(Some(format!(
        "typed_frame(read_cells({}, {width}, sep = {}, skip = {}, {encoding}){rows}{left_out}, types = {}, dec = {}, na = {})",
        quote_text(&path.to_string_lossy()),
        // A file of one column has a separator that no text holds, and R wants one of ASCII.
        quote_text(if separator.is_ascii() { separator } else { "\n" }),
        layout.lines_before_data,
        texts(data.columns.iter().map(|column| column.kind().name())),
        quote_text(&layout.decimal_mark.to_string()),
        texts(["", "NA"].into_iter().chain(missing.iter().map(|text| text.trim()))),
    )))
}

fn is_utf16(path: &Path) -> Result<bool> {
    Ok(matches!(BufReader::new(File::open(path)?).fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]))
}

/// Whether R finds the same texts in the file. R takes a quote mark inside a cell, as in `5" pot`, to open a quotation,
/// and does not compose a letter with its accent.
fn is_split_alike(path: &Path, separator: &str, data: &Dataset) -> Result<bool> {
    if levels(data).all(|level| level.is_ascii() && !level.contains('"')) {
        return Ok(true);
    }
    let gap = separator.chars().next().unwrap_or(' ');
    // Between the quote marks of a sound line, the parts outside quotations start and end at a separator.
    let is_well_quoted = |line: &str| {
        let parts: Vec<&str> = line.trim_end_matches('\r').split('"').collect();
        let is_between_cells = |(index, part): (usize, &&str)| {
            part.is_empty()
                || ((index == 0 || part.starts_with(gap)) && (index + 1 == parts.len() || part.ends_with(gap)))
        };
        parts.len() % 2 == 1 && parts.iter().enumerate().step_by(2).all(is_between_cells)
    };
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        if !is_well_quoted(line) || !is_nfc(line) {
            return Ok(false);
        }
    }
    Ok(true)
}
