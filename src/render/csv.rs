//! A table as delimited text (RFC 4180), with every digit and every field.

use std::io::{self, Write};

use super::cells::logical;
use super::numbers::write_exactly;
use super::rows::{is_blank, write_rows};
use super::visible;
use crate::error::Result;
use crate::lang::number_text;
use crate::progress::Progress;
use crate::report::spreadsheet::needs_apostrophe;
use crate::report::{Cells, Field, Report, Table};

/// The one table that stands for a report: its first, or else its stats.
pub fn table_of(report: &Report) -> Option<Table> {
    report.tables.first().cloned().or_else(|| report.stats_table())
}

pub fn write(out: &mut dyn Write, fields: &[Field], separator: u8, progress: &Progress) -> Result<()> {
    let end = |index: usize| if index + 1 == fields.len() { b'\n' } else { separator };
    let mut header = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        text(&mut header, &field.name, separator)?;
        header.push(end(index));
    }
    out.write_all(&header)?;
    write_rows(out, fields, progress, |out, row| {
        let is_blank = is_blank(fields, row);
        for (index, field) in fields.iter().enumerate() {
            if is_blank { out.write_all(b"NA") } else { cell(out, &field.cells, row, separator) }?;
            out.push(end(index));
        }
        Ok(())
    })
}

/// As [`write`], for a terminal, which would obey the control characters in a text.
pub fn write_visibly(out: &mut dyn Write, fields: &[Field], separator: u8, progress: &Progress) -> Result<()> {
    let mut fields = fields.to_vec();
    for field in &mut fields {
        field.name = visible(&field.name);
        if let Cells::Texts(_, texts) = &mut field.cells {
            *texts = texts.iter().map(|text| visible(text)).collect::<Vec<_>>().into();
        }
    }
    write(out, &fields, separator, progress)
}

fn cell(out: &mut impl Write, cells: &Cells, row: usize, separator: u8) -> io::Result<()> {
    match cells {
        Cells::Numbers(values) | Cells::Logicals(values) if values[row].is_nan() => Ok(()),
        Cells::Numbers(values) if values[row].is_finite() => write_exactly(out, values[row]),
        Cells::Numbers(values) => out.write_all(number_text(values[row]).as_bytes()),
        Cells::Logicals(values) => out.write_all(logical(values[row] != 0.0).as_bytes()),
        Cells::Texts(codes, texts) => {
            texts.get(codes[row] as usize).map_or(Ok(()), |words| text(out, words, separator))
        }
    }
}

fn text(out: &mut impl Write, text: &str, separator: u8) -> io::Result<()> {
    // A spreadsheet takes a leading apostrophe to mean text.
    let guard = if needs_apostrophe(text) { "'" } else { "" };
    // Other separators are quoted too: a spreadsheet may split on one, and find a formula after it.
    let splits = |byte| byte == separator || matches!(byte, b'"' | b'\n' | b'\r' | b'\t' | b',' | b';');
    if text.bytes().any(splits) || text.trim() != text || matches!(text, "" | "NA") {
        write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        out.write_all(guard.as_bytes())?;
        out.write_all(text.as_bytes())
    }
}
