//! A report as Markdown, which also reads well as it stands.

use std::io::Write;
use std::iter::repeat_n;

use super::cells::{self, Column, is_numeric};
use super::rows::write_rows;
use super::styled::width_of;
use super::{Charset, paper, text, visible};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Field, Note, Report, Stat};

/// Longer text pushes its own row out of line, instead of widening every row.
const WIDEST_PADDING: usize = 60;
/// Plots are text, which every viewer shows, and this wide.
const PLOT_WIDTH: usize = 90;

pub fn heading(title: &str) -> String {
    format!("# {}\n\n", escape(title))
}

pub fn statement(statement: &str) -> String {
    fenced("r", &visible(statement))
}

/// Every block ends with a blank line, so reports can follow one another.
pub fn write(out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
    if !report.title.is_empty() {
        writeln!(out, "## {}\n", escape(&report.title))?;
    }
    for sentence in [&report.basis.summary].into_iter().chain(&report.lead).filter(|sentence| !sentence.is_empty()) {
        writeln!(out, "{}\n", paragraph(sentence))?;
    }
    for table in report.shown_tables() {
        if !table.title.is_empty() {
            writeln!(out, "### {}\n", escape(&table.title))?;
        }
        write_table(out, &table.fields, progress)?;
    }
    let stats: Vec<String> = report.stats.iter().filter_map(stat).collect();
    if !stats.is_empty() {
        writeln!(out, "{}\n", stats.join(", "))?;
    }
    for note in paper::notes(report) {
        writeln!(out, "{}\n", footnote(note))?;
    }
    if let Some(figure) = &report.figure {
        let lines = text::figure(figure.get(progress)?, PLOT_WIDTH, Charset::Unicode);
        let lines: Vec<String> = lines.into_iter().map(|line| line.trim_end().to_string()).collect();
        write!(out, "{}", fenced("text", &lines.join("\n")))?;
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, fields: &[Field], progress: &Progress) -> Result<()> {
    let columns = Column::all(fields, progress)?;
    let widths: Vec<usize> = columns.iter().map(width).collect();
    let each = || columns.iter().zip(widths.iter().copied());
    let mut heading = Vec::new();
    let mut rule = Vec::new();
    for (column, width) in each() {
        let dashes = "-".repeat(width - 1);
        let dashes = if is_numeric(column.field) { dashes + ":" } else { format!(":{dashes}") };
        add_cell(&mut heading, column, width, &escape(&column.field.label));
        add_cell(&mut rule, column, width, &dashes);
    }
    [heading, rule].iter().try_for_each(|line| out.write_all(line).and_then(|()| writeln!(out, "|")))?;
    write_rows(out, fields, progress, |out, row| {
        each().for_each(|(column, width)| add_cell(out, column, width, &cell(column, row)));
        writeln!(out, "|")
    })?;
    Ok(writeln!(out)?)
}

fn cell(column: &Column, row: usize) -> String {
    if is_numeric(column.field) { column.aligned(row).into() } else { escape(&column.text(row)) }
}

fn width(column: &Column) -> usize {
    let cells = column.widest(|row| width_of(&cell(column, row)));
    cells.max(width_of(&escape(&column.field.label))).clamp(":--".len(), WIDEST_PADDING)
}

fn add_cell(line: &mut Vec<u8>, column: &Column, width: usize, text: &str) {
    let spare = width.saturating_sub(width_of(text));
    let before = if is_numeric(column.field) { spare } else { 0 };
    line.push(b'|');
    line.extend(repeat_n(b' ', 1 + before));
    line.extend(text.as_bytes());
    line.extend(repeat_n(b' ', 1 + spare - before));
}

fn stat(stat: &Stat) -> Option<String> {
    let value = cells::cell(&stat.value, stat.format).to_string();
    Some(format!("**{}** {}", escape(stat.label.as_ref()?), escape(&value)))
}

fn footnote(note: &Note) -> String {
    let remedy = note.remedy.as_ref().map(|statement| format!(" (try {})", code(statement))).unwrap_or_default();
    format!("*{}:* {}{remedy}", paper::heading(note), escape(&note.message))
}

/// A fence must be longer than any run of backticks inside it.
fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

fn fenced(language: &str, lines: &str) -> String {
    let fence = "`".repeat(longest_backticks(lines).max(2) + 1);
    format!("{fence}{language}\n{lines}\n{fence}\n\n")
}

fn code(statement: &str) -> String {
    let longest = longest_backticks(statement);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", visible(statement))
}

/// Text that starts a line, where it could also be taken for a list, a quotation or a rule.
fn paragraph(text: &str) -> String {
    let mut text = escape(text.trim_start());
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let opens_block = match text.len() - rest.len() {
        0 => rest.starts_with(['-', '+', '>']),
        _ => rest.starts_with(". ") || rest.starts_with(") "),
    };
    if opens_block {
        text.insert(text.len() - rest.len(), '\\');
    }
    text
}

/// Escapes what could be taken for markup, and leaves `y ~ a * b` and `r_squared` as they are.
fn escape(text: &str) -> String {
    let characters: Vec<char> = visible(text).chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (at, &character) in characters.iter().enumerate() {
        let neighbours = [at.checked_sub(1).map(|before| characters[before]), characters.get(at + 1).copied()];
        let is_markup = match character {
            '\\' | '`' | '[' | ']' | '|' | '#' | '$' => true,
            '*' | '~' => neighbours != [Some(' '); 2],
            '_' => !neighbours.iter().all(|neighbour| neighbour.is_some_and(char::is_alphanumeric)),
            '<' => neighbours[1].is_some_and(|next| !next.is_ascii_digit() && next != ' '),
            '&' => neighbours[1] != Some(' '),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([character]));
    }
    escaped
}
