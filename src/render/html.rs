//! A report as HTML that needs no other file. Rules and alignment are written on the cells, where a word processor
//! finds them when a table is pasted.

use std::io::{self, Write};

use super::paper::{self, Column, Entry};
use super::plot::svg;
use super::rows::write_rows;
use super::visible;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Report, Table};

const STYLE: &str = "\
body { font: 16px/1.45 Georgia, 'Times New Roman', serif; font-variant-numeric: lining-nums tabular-nums;
  color: #1a1a1a; background: #fff; max-width: 62em; margin: 2em auto; padding: 0 1em }
h1 { font-weight: normal }
pre { font-size: 14px; background: #f3f5f7; border-left: 3px solid #0072b2; padding: .5em .8em; margin: 2.2em 0 .8em;
  white-space: pre-wrap; overflow-wrap: anywhere }
section { overflow-x: auto; margin-bottom: 1.5em }
p { margin: .4em 0 }
table { font: 15px/1.35 'Times New Roman', Times, serif; margin: .5em 0 .7em }
th, td { padding: .15em .6em; vertical-align: top }
td[align=right] { white-space: nowrap }
.hang { display: inline-block; width: 0 }
.note { font-size: 14px; margin: .15em 0; color: #444 }
.warning { color: #9c3d00 }
section > svg { display: block; max-width: 100%; height: auto; margin-top: .8em }
";
const OUTER_RULE: &str = "1.5pt solid #000";
const INNER_RULE: &str = ".75pt solid #000";

pub const CLOSING: &str = "</body>\n</html>\n";

pub fn opening(title: &str) -> String {
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n",
        escape(title)
    )
}

pub fn heading(title: &str) -> String {
    format!("<h1>{}</h1>\n", escape(title))
}

pub fn statement(statement: &str) -> String {
    format!("<pre>{}</pre>\n", escape(statement))
}

pub fn write(out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
    writeln!(out, "<section>")?;
    // A paragraph can be wider than its table, which a caption element cannot.
    let mut tables = report.shown_tables();
    let first = tables.next();
    let caption = first.map_or_else(|| paper::caption(report), |table| paper::table_caption(report, 0, table));
    paragraph(out, "caption", &caption)?;
    report.lead.iter().try_for_each(|sentence| paragraph(out, "lead", sentence))?;
    first.map_or(Ok(()), |table| write_table(out, table, progress))?;
    paper::stats(report).map_or(Ok(()), |stats| paragraph(out, "stats", &stats))?;
    for (note, text) in paper::notes(report).zip(paper::footnotes(report)) {
        paragraph(out, if note.warns { "note warning" } else { "note" }, &text)?;
    }
    for table in tables {
        paragraph(out, "caption", &table.title)?;
        write_table(out, table, progress)?;
    }
    if let Some(figure) = &report.figure {
        write!(out, "{}", svg::draw(figure.get(progress)?, progress)?)?;
    }
    Ok(writeln!(out, "</section>")?)
}

fn paragraph(out: &mut dyn Write, class: &str, text: &str) -> Result<()> {
    if !text.is_empty() {
        writeln!(out, "<p class=\"{class}\">{}</p>", escape(text))?;
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, table: &Table, progress: &Progress) -> Result<()> {
    let columns = Column::all(table, progress)?;
    let rows = table.rows();
    let (top, bottom) = (format!("border-top:{OUTER_RULE};"), format!("border-bottom:{OUTER_RULE};"));
    write!(out, "<table style=\"border-collapse:collapse\">\n<thead>\n<tr>")?;
    for column in &columns {
        let attributes = attributes(column, &format!("{top}border-bottom:{INNER_RULE};"));
        write!(out, "<th {attributes}>{}</th>", escape(column.label))?;
    }
    writeln!(out, "</tr>\n</thead>\n<tbody>")?;
    let tags = |rules: &str| columns.iter().map(|column| format!("<td {}>", attributes(column, rules))).collect();
    let usual: Vec<String> = tags("");
    write_rows(out, &table.fields, progress, |out, row| {
        let above = if row + table.footer == rows { format!("border-top:{INNER_RULE};") } else { String::new() };
        let rules = above + if row + 1 == rows { &bottom } else { "" };
        out.write_all(b"<tr>")?;
        let ruled = (!rules.is_empty()).then(|| tags(&rules));
        for (column, tag) in columns.iter().zip(ruled.as_ref().unwrap_or(&usual)) {
            out.write_all(tag.as_bytes())?;
            cell(out, column, row)?;
            out.write_all(b"</td>")?;
        }
        writeln!(out, "</tr>")
    })?;
    Ok(writeln!(out, "</tbody>\n</table>")?)
}

fn attributes(column: &Column, rules: &str) -> String {
    let room = (column.overhang > 0).then(|| format!("padding-right:{}em;", 1 + column.overhang / 2));
    let align = format!("align=\"{}\"", if column.is_numeric { "right" } else { "left" });
    match format!("{rules}{}", room.unwrap_or_default()) {
        style if style.is_empty() => align,
        style => format!("{align} style=\"{style}\""),
    }
}

fn cell(out: &mut Vec<u8>, column: &Column, row: usize) -> io::Result<()> {
    const POINT_WIDE_SPACE: &str = "\u{2008}";
    const DIGIT_WIDE_SPACE: &str = "\u{2007}";
    let Entry { text, suffix, padding } = column.entry(row);
    let is_safe = column.is_numeric && !text.starts_with('<');
    out.write_all(if is_safe { text } else { escape(&text) }.as_bytes())?;
    if !suffix.is_empty() {
        write!(out, "<span class=\"hang\">{}</span>", suffix.replace(' ', "&nbsp;"))?;
    }
    let mut spaces = padding.chars().map(|unseen| if unseen == '.' { POINT_WIDE_SPACE } else { DIGIT_WIDE_SPACE });
    spaces.try_for_each(|space| out.write_all(space.as_bytes()))
}

/// Text for an element of HTML or XML.
pub fn escape(text: &str) -> String {
    let not_in_xml = ['\u{fffe}', '\u{ffff}'];
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(not_in_xml, "\u{fffd}")
}
