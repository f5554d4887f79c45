//! Which separator a text uses, judged from its first lines.

use std::ops::Range;

use super::records::{Records, aligned_cells, lines};
use crate::data::read::cells::{Row, commonest, is_empty_row};
use crate::data::read::numbers::is_number;
use crate::data::read::options::Separator;
use crate::data::read::rows::opens_comment;

/// Delimiters in order of preference: a mark that is rare within cells is the likelier separator.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const MOST_ROWS: usize = 40;
/// A byte that UTF-8 never uses, and so leaves every line as one cell.
const NO_SEPARATOR: Separator = Separator::Byte(0xff);

/// The separator, and how many lines above the table it does not apply to.
pub fn separator(text: &str) -> (Separator, usize) {
    let opening = text_lines(text).take_while(|line| line.trim().is_empty() || opens_comment(line)).count();
    let table = &text[lines(text.as_bytes()).nth(opening).map_or(0, |(start, _)| start)..];
    let candidates = DELIMITERS.into_iter().filter(|&byte| table.as_bytes().contains(&byte));
    let candidates = candidates.filter(|&byte| byte != b',' || !commas_are_in_numbers(table));
    let scored = candidates.filter_map(|byte| Some((byte, fitness(table, byte)?)));
    if let Some((byte, _)) = scored.min_by(|a, b| b.1.total_cmp(&a.1)) {
        return (Separator::Byte(byte), 0);
    }
    match spaced(table) {
        (separator, 0) => (separator, 0),
        (separator, titles) => (separator, opening + titles),
    }
}

/// How text without a delimiter is split, and the number of title lines that are not.
fn spaced(text: &str) -> (Separator, usize) {
    let rows: Vec<Row> = Records::new(text, &Separator::Spaces).filter(|row| !is_empty_row(row)).collect();
    let width = commonest(rows.iter().map(Vec::len)).unwrap_or(0);
    let Some((first, others)) = rows.split_first() else { return (NO_SEPARATOR, 0) };
    let is_even = others.iter().all(|row| row.len() == width);
    if (!is_even || first.len() != width)
        && let Some((starts, titles)) = alignment(text)
    {
        return (Separator::Aligned(starts), titles);
    }
    // Names of people, or amounts with a unit, make one column whose cells hold spaces.
    let has_number = |row: &Row| row.len() > 1 && row.iter().any(|cell| is_number(cell));
    let has_header = rows.iter().any(|row| row.len() == width && !has_number(row));
    let has_numbers = rows.iter().any(has_number);
    let is_table = match first.len() {
        1 => (has_header && has_numbers) || (is_even && text.starts_with('"')),
        _ => is_even || has_numbers,
    };
    (if width > 1 && is_table { Separator::Spaces } else { NO_SEPARATOR }, 0)
}

fn text_lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    lines(text.as_bytes()).map(|(start, line)| &text[start..start + line.len()])
}

/// Whether the first line has no comma, and every other comma is part of a number.
fn commas_are_in_numbers(text: &str) -> bool {
    let mut words = text.split(|c: char| c.is_whitespace() || "\";|".contains(c));
    text_lines(text).next().is_some_and(|line| !line.contains(','))
        && words.all(|word| !word.contains(',') || is_number(word))
}

/// How well `delimiter` splits `text`: the share of rows of one width, plus that of cells free of other delimiters.
/// `None` if it does not make a table.
fn fitness(text: &str, delimiter: u8) -> Option<f64> {
    let separator = Separator::Byte(delimiter);
    let mut records = Records::new(text, &separator);
    let mut rows = Vec::new();
    let mut misquoted = 0;
    while let Some(row) = records.find(|row| !is_empty_row(row)).filter(|_| rows.len() < MOST_ROWS) {
        // The delimiter has cut a quoted cell in two.
        let ends_quote = |cell: &str| cell.contains("\" ") || cell.ends_with('"');
        misquoted += usize::from(
            records.had_stray_quote && (row[0].contains("\" ") || row[1..].iter().any(|cell| ends_quote(cell))),
        );
        rows.push(row);
    }
    let titles = rows.iter().take_while(|row| row.len() == 1).count();
    let split = rows.iter().filter(|row| row.len() > 1).count();
    let spans_table = 2 * split >= rows.len() - titles && (titles == 0 || (split > 1 && 2 * split > titles));
    if !spans_table || 2 * misquoted > rows.len() {
        return None;
    }
    let width = commonest(rows.iter().map(Vec::len).filter(|&width| width > 1))?;
    let even = rows.iter().filter(|row| row.len() == width).count();
    let is_whole = |cell: &str| !cell.bytes().any(|byte| DELIMITERS.contains(&byte)) || is_number(cell);
    let whole = rows.iter().flatten().filter(|cell| is_whole(cell)).count();
    Some(even as f64 / rows.len() as f64 + whole as f64 / rows.iter().map(Vec::len).sum::<usize>() as f64)
}

/// Where columns start in text that is lined up with spaces, and the number of title lines that are not.
fn alignment(text: &str) -> Option<(Vec<usize>, usize)> {
    const MOST_TITLES: usize = 10;
    if text.contains(['"', '\t']) || !text.contains("  ") {
        return None;
    }
    let inks: Vec<Vec<bool>> = text_lines(text).map(|line| line.chars().map(|c| c != ' ').collect()).collect();
    let is_two_cells = |cell: &str| cell.contains("  ") || (!is_number(cell) && cell.split(' ').all(is_number));
    let parts_all = |(starts, top): &(Vec<usize>, usize)| {
        starts.len() > 1 && !text_lines(text).skip(*top).any(|line| aligned_cells(line, starts).any(is_two_cells))
    };
    let tops = (0..MOST_TITLES.min(inks.len() - 1)).filter(|&top| inks[top].contains(&true));
    let choices = tops.map(|top| (column_starts(&inks[top], &inks[top + 1..]), top));
    // A title may happen to line up, but an empty line sets it apart.
    choices.filter(parts_all).min_by_key(|(_, top)| !inks[top + 1].contains(&true))
}

/// A column is a stretch between positions that are blank in every line. A line is given as whether each is inked.
fn column_starts(header: &[bool], body: &[Vec<bool>]) -> Vec<usize> {
    let mut below = vec![false; body.iter().map(Vec::len).fold(header.len(), usize::max)];
    for line in body {
        below.iter_mut().zip(line).for_each(|(any, inked)| *any |= inked);
    }
    let inked: Vec<bool> =
        below.iter().enumerate().map(|(at, &below)| below || header.get(at) == Some(&true)).collect();
    let has_ink = |line: &[bool], span: &Range<usize>| line.iter().take(span.end).skip(span.start).any(|&inked| inked);
    let mut starts = Vec::new();
    let mut end = 0;
    // A stretch starts a column if it has a heading after a wide gap, or if it has cells too, as the one before has.
    let mut has_cells = false;
    let runs = inked.chunk_by(PartialEq::eq).scan(0, |at, run| Some(std::mem::replace(at, *at + run.len())..*at));
    for run in runs.filter(|run| inked[run.start]) {
        let heading = has_ink(header, &run);
        let cells = has_ink(&below, &run);
        if starts.is_empty() || (heading && (run.start > end + 1 || (cells && has_cells))) {
            starts.push(run.start);
            has_cells = false;
        }
        has_cells |= cells;
        end = run.end;
    }
    starts
}
