//! Which separator a text uses, judged from its first lines.

use std::ops::Range;

use super::records::{Records, Separator, lines};
use crate::data::read::cells::{Row, commonest, is_empty_row};
use crate::data::read::layout::opens_comment;
use crate::data::read::numbers::is_number;

/// In order of preference: a mark that is rare within cells is the likelier separator.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const MOST_ROWS: usize = 40;
/// A byte that UTF-8 never uses, and so leaves every line as one cell.
pub const NO_SEPARATOR: Separator = Separator::Byte(0xff);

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
    let words = sample(table, &Separator::Spaces);
    let width = commonest(words.iter().map(Vec::len)).unwrap_or(0);
    let is_even = words.iter().skip(1).all(|row| row.len() == width);
    if !(is_even && words.first().is_some_and(|header| header.len() == width))
        && let Some((starts, titles)) = alignment(table).filter(|(starts, _)| !is_even || starts.len() == width)
    {
        return (Separator::Aligned(starts), if titles > 0 { opening + titles } else { 0 });
    }
    let has_numbers = words.iter().any(|row| row.len() > 1 && row.iter().any(|cell| is_number(cell)));
    let is_table = match words.first().map_or(0, Vec::len) {
        1 => {
            words.iter().skip(1).any(|row| row.len() == width && !row.iter().any(|cell| is_number(cell))) && has_numbers
                || table.starts_with('"') && is_even
        }
        _ => is_even || has_numbers,
    };
    (if width > 1 && is_table { Separator::Spaces } else { NO_SEPARATOR }, 0)
}

fn text_lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    lines(text.as_bytes()).map(|(start, line)| &text[start..start + line.len()])
}

fn sample<'a>(text: &'a str, separator: &'a Separator) -> Vec<Row<'a>> {
    Records::new(text, separator).filter(|row| !is_empty_row(row)).take(MOST_ROWS).collect()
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
    let (mut records, mut rows, mut misquoted) = (Records::new(text, &separator), Vec::new(), 0);
    while let Some(row) = records.find(|row| !is_empty_row(row)).filter(|_| rows.len() < MOST_ROWS) {
        misquoted += usize::from(
            records.had_stray_quote && row[0].matches('"').count() != 1
                || row.len() > 1 && row[1..].iter().any(|cell| cell.contains("\" ")),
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
    let lines: Vec<Vec<bool>> = text_lines(text).map(|line| line.chars().map(|c| c != ' ').collect()).collect();
    let tops = (0..MOST_TITLES.min(lines.len() / 2)).filter(|&top| lines[top].contains(&true));
    let choices = tops.map(|top| (column_starts(&lines[top], &lines[top + 1..]), top));
    choices.min_by_key(|(starts, _)| usize::MAX - starts.len()).filter(|(starts, _)| starts.len() > 1)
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
    let (mut starts, mut end) = (Vec::new(), 0);
    // Whether the column so far has a heading, and cells. One space does not part two stretches unless both have both.
    let mut has = [true; 2];
    for run in inked.chunk_by(PartialEq::eq).scan(0, |at, run| Some(std::mem::replace(at, *at + run.len())..*at)) {
        if inked[run.start] {
            let own = [has_ink(header, &run), has_ink(&below, &run)];
            let is_first = starts.is_empty();
            if is_first || run.start > end + 1 && own[0] || own == [true; 2] && has[1] {
                starts.push(run.start);
                has = own;
            } else {
                has = [has[0] || own[0], has[1] || own[1]];
            }
            end = run.end;
        }
    }
    starts
}
