//! A report as HTML that needs no other file. Rules and alignment are written on the cells, where a word processor
//! finds them when a table is pasted.

use std::io::Write;

use super::paper::{self, Column, Entry};
use super::plot::svg;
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
    let (columns, rows) = (Column::all(table, progress)?, table.rows());
    let overhangs: Vec<usize> = columns.iter().map(Column::overhang).collect();
    let write_row = |out: &mut dyn Write, tag: &str, rules: &str, content: &dyn Fn(&Column) -> String| {
        write!(out, "<tr>")?;
        for (column, &overhang) in columns.iter().zip(&overhangs) {
            let room = if overhang > 0 { format!("padding-right:{}em;", 1 + overhang / 2) } else { String::new() };
            let style = Some(format!("{rules}{room}")).filter(|style| !style.is_empty());
            let style = style.map(|style| format!(" style=\"{style}\"")).unwrap_or_default();
            let side = if column.is_numeric { "right" } else { "left" };
            write!(out, "<{tag} align=\"{side}\"{style}>{}</{tag}>", content(column))?;
        }
        writeln!(out, "</tr>")
    };
    writeln!(out, "<table style=\"border-collapse:collapse\">\n<thead>")?;
    let rules = format!("border-top:{OUTER_RULE};border-bottom:{INNER_RULE};");
    write_row(out, "th", &rules, &|column| escape(column.label))?;
    writeln!(out, "</thead>\n<tbody>")?;
    for row in 0..rows {
        progress.check()?;
        let above = (row + table.footer == rows).then(|| format!("border-top:{INNER_RULE};"));
        let below = (row + 1 == rows).then(|| format!("border-bottom:{OUTER_RULE};"));
        write_row(out, "td", &above.into_iter().chain(below).collect::<String>(), &|column| {
            cell(&column.entries[row])
        })?;
    }
    Ok(writeln!(out, "</tbody>\n</table>")?)
}

fn cell(Entry { text, suffix, padding }: &Entry) -> String {
    const POINT_WIDE_SPACE: &str = "\u{2008}";
    const DIGIT_WIDE_SPACE: &str = "\u{2007}";
    let suffix = if suffix.is_empty() { String::new() } else { format!("<span class=\"hang\">{suffix}</span>") };
    escape(text) + &suffix + &padding.replace('.', POINT_WIDE_SPACE).replace('0', DIGIT_WIDE_SPACE)
}

/// Text for an element of HTML or XML.
pub fn escape(text: &str) -> String {
    let not_in_xml = ['\u{fffe}', '\u{ffff}'];
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(not_in_xml, "\u{fffd}")
}
