//! A report as one line of JSON, with every digit and every row.

use std::io::{self, BufWriter, Write};

use super::charset::acts;
use super::numbers::write_exactly;
use super::rows::write_rows;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Cell, Cells, Field, Format, Note, Report};

pub fn write(out: &mut dyn Write, command: &str, report: &Report, progress: &Progress) -> Result<()> {
    // Tables are worked out first, so that a failure does not leave half a line.
    let report = report.in_full(progress)?;
    let tables = report.tables.iter().map(|table| Ok((table.name, table.in_full(progress)?)));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let out = &mut BufWriter::new(out);
    out.write_all(b"{\"command\":")?;
    string(out, command)?;
    sequence(out, (",\"stats\":{", "}"), &report.stats, |out, stat| {
        key(out, stat.name)?;
        Ok(cell(out, &stat.value, stat.format)?)
    })?;
    sequence(out, (",\"tables\":{", "}"), tables, |out, (name, fields)| {
        key(out, name)?;
        rows(out, fields, progress)
    })?;
    sequence(out, (",\"notes\":[", "]}\n"), &report.notes, note)?;
    Ok(out.flush()?)
}

fn rows<W: Write>(out: &mut W, fields: &[Field], progress: &Progress) -> Result<()> {
    let mut keys = vec![Vec::new(); fields.len()];
    keys.iter_mut().zip(fields).try_for_each(|(bytes, field)| key(bytes, &field.name))?;
    out.write_all(b"[")?;
    write_rows(out, fields, progress, |out, row| {
        out.extend((row > 0).then_some(b','));
        for (index, (field, key)) in fields.iter().zip(&keys).enumerate() {
            out.push(if index == 0 { b'{' } else { b',' });
            out.write_all(key)?;
            match &field.cells {
                Cells::Texts(codes, texts) if let Some(text) = texts.get(codes[row] as usize) => string(out, text),
                cells => cell(out, &cells.get(row), field.format),
            }?;
        }
        out.write_all(b"}")
    })?;
    Ok(out.write_all(b"]")?)
}

fn note<W: Write>(out: &mut W, note: &Note) -> Result<()> {
    let remedy = note.remedy.as_deref().map(|remedy| ("remedy", remedy));
    let members = [("code", note.code), ("message", &note.message)].into_iter().chain(remedy);
    sequence(out, ("{", "}"), members, |out, (name, text)| {
        key(out, name)?;
        Ok(string(out, text)?)
    })
}

fn sequence<W: Write, T>(
    out: &mut W,
    (open, close): (&str, &str),
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut W, T) -> Result<()>,
) -> Result<()> {
    out.write_all(open.as_bytes())?;
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write_item(out, item)?;
    }
    Ok(out.write_all(close.as_bytes())?)
}

fn key(out: &mut impl Write, name: &str) -> io::Result<()> {
    string(out, name)?;
    out.write_all(b":")
}

fn cell(out: &mut impl Write, cell: &Cell, format: Format) -> io::Result<()> {
    match cell {
        Cell::Missing => out.write_all(b"null"),
        Cell::Number(value) if format == Format::Exact => write_exactly(out, *value),
        Cell::Number(value) => Ok(serde_json::to_writer(out, value)?),
        Cell::Logical(value) => write!(out, "{value}"),
        Cell::Text(text) => string(out, text),
    }
}

fn string(out: &mut impl Write, text: &str) -> io::Result<()> {
    if !text.contains(acts) {
        return Ok(serde_json::to_writer(out, text)?);
    }
    // JSON lets some controls through as they are, and this may be printed to a terminal.
    serde_json::to_string(text)?.chars().try_for_each(|character| {
        if acts(character) { write!(out, "\\u{:04x}", u32::from(character)) } else { write!(out, "{character}") }
    })
}
