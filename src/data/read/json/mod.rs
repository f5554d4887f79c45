//! JSON Lines: an object for each row. One array of such objects is read too.

mod objects;
mod parser;

use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;

use super::options::Settings;
use super::source::Source;
use super::table::Table;
use crate::error::Result;
use crate::progress::Progress;
use objects::Objects;
use parser::Parser;

/// A segment and its columns stay in a core's cache.
const SEGMENT_BYTES: usize = 1 << 19;
/// So many segments are parsed before they are added to the columns.
const SEGMENTS_AT_ONCE: usize = 32;

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    let (source, start) = source.decoded(settings.encoding, progress)?;
    progress.stage("", source.len() - start);
    let objects = match in_segments(&source, start, progress) {
        Ok(objects) => objects,
        // A segment may have ended within an array or an object. Any real fault is found again, with its line.
        Err(_) => {
            progress.check()?;
            progress.stage("", source.len() - start);
            parse(&source, &source.whole(progress)?[start..], start, progress)?
        }
    };
    objects.table(settings)
}

fn in_segments(source: &Source, start: usize, progress: &Progress) -> Result<Objects> {
    let segments = segments(source, start, progress)?;
    let mut all = Objects::default();
    for segments in segments.chunks(SEGMENTS_AT_ONCE) {
        let parse = |buffer: &mut Vec<u8>, segment: &Range<usize>| {
            source.read_into(segment.clone(), buffer)?;
            parse(source, buffer, segment.start, progress)
        };
        let parsed = segments.par_iter().map_init(Vec::new, parse).collect::<Result<Vec<_>>>()?;
        let end = segments.last().map_or(start, |last| last.end);
        all.append(parsed, (end - start) as f64 / (source.len() - start) as f64)?;
    }
    Ok(all)
}

/// Cuts the source before lines that open with a brace.
fn segments(source: &Source, mut start: usize, progress: &Progress) -> Result<Vec<Range<usize>>> {
    const LOOK: usize = 1 << 13;
    let mut segments = Vec::new();
    let mut at = start + SEGMENT_BYTES;
    while at < source.len() {
        progress.check()?;
        match memmem::find(&source.read(at..at + LOOK + 1)?, b"\n{") {
            Some(found) => {
                segments.push(start..at + found + 1);
                start = at + found + 1;
                at = start + SEGMENT_BYTES;
            }
            None => at += LOOK,
        }
    }
    segments.extend((start < source.len()).then_some(start..source.len()));
    Ok(segments)
}

/// The objects in `bytes`, which stand at `start` in the source.
fn parse(source: &Source, bytes: &[u8], start: usize, progress: &Progress) -> Result<Objects> {
    let text = source.text(bytes, start)?;
    let text = if start + bytes.len() == source.len() { text.trim_end_matches(['\0', '\x1a']) } else { text };
    let mut parser = Parser::new(text);
    if let Err(error) = parser.rows(progress) {
        progress.check()?;
        let line = source.line_at(start + text.len() - parser.rest.len())?;
        return Err(error.within(format_args!("line {line}")));
    }
    Ok(parser.objects)
}

/// Whether the text starts as JSON Lines do, with a whole object on its first line.
pub fn has_lines(head: &[u8]) -> bool {
    let first = head.split(|&byte| byte == b'\n').find(|line| !is_passed_over(line)).unwrap_or_default().trim_ascii();
    first.starts_with(b"{") && first.ends_with(b"}") && !first.contains(&b'\r')
}

/// Whether a line is blank or a comment.
pub fn is_passed_over(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#' | b'`' | b'/' | b'\0' | b'\x1a'))
}
