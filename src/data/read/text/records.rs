//! Splitting text into rows and cells, forgiving padding, any line end, and quote marks that pair with nothing.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use crate::data::read::cells::{Row, trim};
use crate::data::read::options::Separator;

impl Separator {
    fn ends_cell(&self, byte: u8) -> bool {
        is_line_end(byte) || if let Separator::Byte(separator) = self { byte == *separator } else { is_space(byte) }
    }

    fn is_padding(&self, byte: u8) -> bool {
        is_space(byte) && !self.ends_cell(byte)
    }

    /// What the quote mark at `open` begins.
    fn quoted(&self, bytes: &[u8], open: usize) -> Quoted {
        match self.closing(bytes, open, b'"') {
            closed @ Quoted::Closed { .. } => closed,
            failure => match self.closing(bytes, open, b'\\') {
                Quoted::Stray => failure,
                other => other,
            },
        }
    }

    /// Looks for a closing quote mark, passing over those that follow `escape`. The mark must also end the cell.
    fn closing(&self, bytes: &[u8], open: usize, escape: u8) -> Quoted {
        let mut at = open + 1;
        while let Some(found) = find_quote(&bytes[at..]) {
            let close = at + found;
            at = close + 1;
            match escape {
                b'"' if bytes.get(at) == Some(&b'"') => at += 1,
                b'\\' if bytes[close - 1] == escape => {}
                _ => {
                    let end = at + bytes[at..].iter().take_while(|&&byte| self.is_padding(byte)).count();
                    let ends_cell = bytes.get(end).is_none_or(|&byte| self.ends_cell(byte));
                    return if ends_cell { Quoted::Closed { close, end, escape } } else { Quoted::Stray };
                }
            }
        }
        Quoted::Unclosed
    }

    /// The end of the first record that reaches `target`. `None` if that depends on bytes that follow these, unless
    /// they are the `last`.
    pub fn record_end(&self, bytes: &[u8], target: usize, last: bool) -> Option<usize> {
        let line_end = |from: usize| match memchr2(b'\n', b'\r', &bytes[from.min(bytes.len())..]) {
            Some(found) if from + found + 1 < bytes.len() => Some(from + found),
            _ => last.then_some(bytes.len()),
        };
        let mut at = 0;
        let mut end = line_end(target)?;
        while let Some(found) = find_quote(&bytes[at..end]).filter(|_| !matches!(self, Separator::Aligned(_))) {
            let open = at + found;
            let padding = bytes[..open].iter().rev().take_while(|&&byte| self.is_padding(byte)).count();
            let opens_cell = bytes[..open - padding].last().is_none_or(|&byte| self.ends_cell(byte));
            at = open + 1;
            match if opens_cell { self.quoted(bytes, open) } else { Quoted::Stray } {
                Quoted::Closed { end: after, .. } => at = after,
                Quoted::Unclosed if !last => return None,
                Quoted::Unclosed | Quoted::Stray => {}
            }
            if at > end {
                end = line_end(at)?;
            }
        }
        Some(after_line_end(bytes, end))
    }
}

enum Quoted {
    /// The closing mark is at `close`, and the cell, with its padding, stops before `end`.
    Closed {
        close: usize,
        end: usize,
        escape: u8,
    },
    /// The next quote mark does not end a cell, so this one is just a character.
    Stray,
    Unclosed,
}

/// Quoted cells are short, and a vectorized search pays only over a distance.
fn find_quote(bytes: &[u8]) -> Option<usize> {
    let (near, far) = bytes.split_at(bytes.len().min(16));
    near.iter().position(|&byte| byte == b'"').or_else(|| Some(near.len() + memchr(b'"', far)?))
}

pub fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn is_space(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn after_line_end(bytes: &[u8], end: usize) -> usize {
    bytes.len().min(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

/// Each line, without its line end, and where it starts.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        let end = memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |found| start + found);
        at = after_line_end(bytes, end);
        (start < bytes.len()).then(|| (start, &bytes[start..end]))
    })
}

/// Where the cells of a record go.
pub trait Sink<'a> {
    fn take(&mut self, cell: Cow<'a, str>);

    /// May take the cell that `rest` opens with before it is split off, and then gives its length.
    fn take_ahead(&mut self, _rest: &[u8], _ends_cell: impl Fn(u8) -> bool) -> Option<usize> {
        None
    }
}

impl<'a> Sink<'a> for Row<'a> {
    fn take(&mut self, cell: Cow<'a, str>) {
        self.push(cell);
    }
}

pub struct Records<'a> {
    text: &'a str,
    separator: &'a Separator,
    /// Where the next record starts.
    pub at: usize,
    /// Whether a cell of the latest record began with a quote mark that pairs with nothing.
    pub had_stray_quote: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: &'a Separator) -> Records<'a> {
        Records { text, separator, at: 0, had_stray_quote: false }
    }

    /// Puts the next record in `row`, if there is one.
    pub fn next_into(&mut self, row: &mut impl Sink<'a>) -> bool {
        let bytes = self.text.as_bytes();
        self.had_stray_quote = false;
        if self.at == bytes.len() {
            return false;
        }
        match self.separator {
            Separator::Byte(separator) => loop {
                self.give(row, |byte| byte == *separator || is_line_end(byte));
                if bytes.get(self.at) != Some(separator) {
                    break;
                }
                self.at += 1;
            },
            Separator::Spaces => loop {
                self.pass(is_space);
                if bytes.get(self.at).is_none_or(|&byte| is_line_end(byte)) {
                    break;
                }
                self.give(row, |byte| is_space(byte) || is_line_end(byte));
            },
            Separator::Aligned(starts) => {
                let line = self.pass(|byte| !is_line_end(byte));
                aligned_cells(line, starts).for_each(|cell| row.take(cell.into()));
            }
        }
        self.at = after_line_end(bytes, self.at);
        true
    }

    #[inline(always)]
    fn give(&mut self, row: &mut impl Sink<'a>, ends: impl Fn(u8) -> bool + Copy) {
        match row.take_ahead(&self.text.as_bytes()[self.at..], ends) {
            Some(length) => self.at += length,
            None => row.take(self.cell(ends)),
        }
    }

    #[inline]
    fn pass(&mut self, goes_on: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.text.as_bytes()[start..].iter().take_while(|&&byte| goes_on(byte)).count();
        &self.text[start..self.at]
    }

    #[inline]
    fn cell(&mut self, ends: impl Fn(u8) -> bool) -> Cow<'a, str> {
        let bytes = self.text.as_bytes();
        self.pass(|byte| is_space(byte) && !ends(byte));
        if bytes.get(self.at) == Some(&b'"') {
            if let Quoted::Closed { close, end, escape } = self.separator.quoted(bytes, self.at) {
                let inner = trim(&self.text[self.at + 1..close]);
                self.at = end;
                let escaped = if escape == b'"' { "\"\"" } else { "\\\"" };
                return if inner.contains('"') { inner.replace(escaped, "\"").into() } else { inner.into() };
            }
            self.had_stray_quote = true;
        }
        trim(self.pass(|byte| !ends(byte))).into()
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        let mut row = Row::new();
        self.next_into(&mut row).then_some(row)
    }
}

/// A word that straddles the start of a column belongs to it, since wide numbers grow to the left.
pub fn aligned_cells<'a>(line: &'a str, starts: &[usize]) -> impl Iterator<Item = &'a str> {
    let mut offsets = line.char_indices().map(|(offset, _)| offset);
    let mut passed = 0;
    let mut from = 0;
    starts.iter().skip(1).map(Some).chain([None]).map(move |next| {
        let start = next.and_then(|&next| offsets.nth(next - std::mem::replace(&mut passed, next + 1)));
        let to = match start {
            Some(start) if line[start..].starts_with(' ') => start,
            Some(start) => line[..start].trim_end_matches(|c| c != ' ').len().max(from),
            None => line.len(),
        };
        trim(&line[std::mem::replace(&mut from, to)..to])
    })
}
