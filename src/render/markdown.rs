//! A report as Markdown, which also reads well as it stands.

use std::io::{BufWriter, Write};

use super::cells::{self, is_numeric, row_count};
use super::{BUFFER_BYTES, Ink, Line, visible};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Field, Note, Priority, Report, Stat};

/// Longer text pushes its own row out of line, instead of widening every row.
const WIDEST_PADDING: usize = 60;

/// Every block ends with a blank line, so reports can follow one another.
pub fn write(out: &mut impl Write, report: &Report, progress: &Progress) -> Result<()> {
    let out = &mut BufWriter::with_capacity(BUFFER_BYTES, out);
    if !report.title.is_empty() {
        writeln!(out, "## {}\n", escape(&report.title))?;
    }
    for sentence in report.lead.iter().filter(|sentence| !sentence.is_empty()) {
        writeln!(out, "{}\n", paragraph(sentence))?;
    }
    for table in &report.tables {
        if !table.title.is_empty() {
            writeln!(out, "### {}\n", escape(&table.title))?;
        }
        write_table(out, table.in_full(progress)?, progress)?;
    }
    let stats: Vec<String> = report.stats.iter().filter_map(stat).collect();
    if !stats.is_empty() {
        writeln!(out, "{}\n", stats.join(", "))?;
    }
    for note in &report.notes {
        writeln!(out, "{}\n", footnote(note))?;
    }
    Ok(out.flush()?)
}

fn write_table(out: &mut impl Write, fields: &[Field], progress: &Progress) -> Result<()> {
    let shown = fields.iter().filter(|field| field.priority != Priority::Hidden);
    let columns = shown.map(|field| progress.check().map(|()| column(field, fields))).collect::<Result<Vec<_>>>()?;
    if columns.is_empty() {
        return Ok(());
    }
    for row in 0..row_count(fields) + 2 {
        progress.check()?;
        columns.iter().try_for_each(|column| write!(out, "| {} ", column[row]))?;
        writeln!(out, "|")?;
    }
    Ok(writeln!(out)?)
}

/// The heading, the rule and the cells, padded alike.
fn column(field: &Field, fields: &[Field]) -> Vec<String> {
    let numeric = is_numeric(field);
    let escaped = |text: &str| Line::new(escape(text), Ink::Plain);
    let cells =
        cells::column(field, fields).into_iter().map(|cell| if numeric { cell } else { escaped(&cell.to_string()) });
    let lines: Vec<Line> = [escaped(&field.label)].into_iter().chain(cells).collect();
    let width = lines.iter().map(Line::width).fold(":--".len(), usize::max).min(WIDEST_PADDING);
    let padded = lines.into_iter().map(|line| if numeric { line.align_right(width) } else { line.pad(width) });
    let mut texts: Vec<String> = padded.map(|line| line.to_string()).collect();
    texts.insert(1, if numeric { format!("{:->width$}", ":") } else { format!("{:-<width$}", ":") });
    texts
}

fn stat(stat: &Stat) -> Option<String> {
    let value = cells::cell(&stat.value, stat.format).to_string();
    Some(format!("**{}** {}", escape(stat.label.as_ref()?), escape(&value)))
}

fn footnote(note: &Note) -> String {
    let remedy = note.remedy.as_ref().map(|statement| format!(" (try {})", code(statement))).unwrap_or_default();
    format!("*{}:* {}{remedy}", if note.warns { "Warning" } else { "Note" }, escape(&note.message))
}

/// A code span, fenced by more backticks than the statement has in a row.
fn code(statement: &str) -> String {
    let longest = statement.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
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
