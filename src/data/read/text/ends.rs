//! The first and last lines of a text, which tell how to read the rest.

use memchr::memchr_iter;

use super::records::{Records, is_line_end, lines};
use crate::data::read::cells::Row;
use crate::data::read::closing::MOST_CLOSING_ROWS;
use crate::data::read::options::Separator;
use crate::data::read::rows::opens_comment;
use crate::data::read::source::Source;
use crate::error::Result;
use crate::progress::Progress;
use crate::{bail, error};

const FIRST_LOOK: usize = 1 << 16;

/// The first hundred lines with something to say after `start` and `skip` more lines, and where they begin.
pub fn head(source: &Source, start: usize, skip: usize, progress: &Progress) -> Result<(String, usize)> {
    const SAMPLE_LINES: usize = 100;
    let says_something = |line: &[u8]| {
        line.iter().any(|byte| !b" \t,;".contains(byte))
            && !opens_comment(&String::from_utf8_lossy(&line[..line.len().min(3)]))
    };
    let mut length = FIRST_LOOK;
    loop {
        let bytes = source.read(start..start + length)?;
        refuse_binary(&bytes)?;
        let mut kept = lines(&bytes).skip(skip).peekable();
        let from = kept.peek().map(|(from, _)| *from);
        let to = kept.filter(|(_, line)| says_something(line)).nth(SAMPLE_LINES).map(|(to, _)| to);
        if let Some(to) = to.or((bytes.len() < length).then_some(bytes.len())) {
            if from.is_none() && skip > 0 {
                bail!("nothing is left after `skip = {skip}`");
            }
            let from = from.unwrap_or(to);
            return Ok((source.text(&bytes[from..to], start + from)?.into(), start + from));
        }
        progress.check()?;
        length *= 4;
    }
}

/// Text may be padded with NUL bytes, but does not have them among its first words.
fn refuse_binary(bytes: &[u8]) -> Result<()> {
    const INSPECTED: usize = 256;
    let opening = &bytes[..bytes.len().min(INSPECTED)];
    if opening.chunk_by(|a, b| a == b).filter(|run| run[0] == 0).count() > 3 || opening.first() == Some(&0) {
        return Err(error!("this is not a text file").hint(r#"if it is UTF-16 text, read with encoding = "utf-16le""#));
    }
    Ok(())
}

/// The last rows of the table that begins at `start`, and where each of them starts and the last one ends.
pub fn tail(
    source: &Source,
    start: usize,
    separator: &Separator,
    width: usize,
) -> Result<(Vec<Row<'static>>, Vec<usize>)> {
    let is_filler =
        |byte: &u8| byte.is_ascii_whitespace() || b"\0\x1a".contains(byte) || *separator == Separator::Byte(*byte);
    // A sheet may be exported with a million empty rows.
    let mut content_end = source.len();
    while content_end > start {
        let bytes = source.read(content_end.saturating_sub(FIRST_LOOK).max(start)..content_end)?;
        let fillers = bytes.iter().rev().take_while(|byte| is_filler(byte)).count();
        content_end -= fillers;
        if fillers < bytes.len() {
            break;
        }
    }
    let reach = FIRST_LOOK.max(64 * width);
    let from = content_end.saturating_sub(reach).max(start);
    let mut bytes = source.read(from..content_end + reach)?;
    let rest_of_line = bytes.iter().skip(content_end - from).take_while(|&&byte| !is_line_end(byte)).count();
    bytes.truncate(content_end - from + rest_of_line);
    let whole_lines: Vec<(usize, &[u8])> = lines(&bytes).skip(usize::from(from > start)).collect();
    // A line with an odd number of quote marks may be the end of a longer cell, so it and all above it are data.
    let is_paired = |line: &[u8]| memchr_iter(b'"', line).count().is_multiple_of(2);
    let last = whole_lines.iter().rev().take(MOST_CLOSING_ROWS).take_while(|(_, line)| is_paired(line));
    let last = last.map_while(|&(at, line)| Some((at, str::from_utf8(line).ok()?)));
    let row = |line| Records::new(line, separator).next().into_iter().flatten().map(|cell| cell.into_owned().into());
    let (mut starts, mut rows): (Vec<usize>, Vec<Row>) =
        last.map(|(at, line)| (from + at, row(line).collect())).unzip();
    starts.reverse();
    rows.reverse();
    starts.push(from + bytes.len());
    Ok((rows, starts))
}
