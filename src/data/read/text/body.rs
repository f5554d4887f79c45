//! Reading all the rows: threads take turns to cut a segment off the source, parse it, and add it to the columns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::segment::{ParsedRows, Parser};
use crate::data::passes::prefer_huge_pages;
use crate::data::read::cells::Raw;
use crate::data::read::source::Source;
use crate::error::{Result, counted};
use crate::progress::Progress;
use crate::{bail, error};

/// A segment and its columns stay in a core's cache from being read to being added.
const SEGMENT_BYTES: usize = 1 << 18;
/// Wide tables get longer segments, since each column of each has a fixed cost.
const SEGMENT_BYTES_A_COLUMN: usize = 1 << 11;
/// A table this small is read before a thread would have started.
const MOST_BYTES_ALONE: usize = 1 << 17;

/// The records in `range` of the source, as one piece.
pub fn read(source: &Source, range: Range<usize>, parser: &Parser, progress: &Progress) -> Result<ParsedRows> {
    let whole = ReorderBuffer { end: range.start, piece: ParsedRows::default(), waiting: BTreeMap::new() };
    let body = Body { source, parser, progress, next: Mutex::new(range.start), whole: Mutex::new(whole), range };
    if body.range.len() <= MOST_BYTES_ALONE {
        body.work()?;
    } else {
        (0..rayon::current_num_threads()).into_par_iter().try_for_each(|_| body.work())?;
    }
    Ok(body.whole.into_inner().unwrap_or_else(PoisonError::into_inner).piece)
}

struct Body<'a> {
    source: &'a Source<'a>,
    range: Range<usize>,
    parser: &'a Parser<'a>,
    progress: &'a Progress,
    /// Where the next segment starts.
    next: Mutex<usize>,
    whole: Mutex<ReorderBuffer>,
}

/// The rows up to the byte `end`, and segments that were parsed before their turn, by where they start.
struct ReorderBuffer {
    piece: ParsedRows,
    end: usize,
    waiting: BTreeMap<usize, (usize, Result<ParsedRows>)>,
}

impl Body<'_> {
    fn work(&self) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some(segment) = self.cut(&mut buffer)? {
            let piece = self.source.text(&buffer[..segment.len()], segment.start).map(|text| self.parser.parse(text));
            // Errors wait their turn too, so that the first in the file is the one reported.
            self.add(segment.clone(), piece).inspect_err(|_| *lock(&self.next) = self.range.end)?;
            self.progress.advance(segment.len())?;
        }
        Ok(())
    }

    /// Reads the next segment into the start of `buffer`.
    fn cut(&self, buffer: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        let mut next = lock(&self.next);
        let start = *next;
        let target = SEGMENT_BYTES.max(SEGMENT_BYTES_A_COLUMN * self.parser.plans.len());
        let mut slack = target / 64;
        if start >= self.range.end {
            return Ok(None);
        }
        loop {
            let end = self.range.end.min(start + target + slack);
            self.source.read_into(start..end, buffer)?;
            if let Some(length) = self.parser.separator.record_end(buffer, target, end == self.range.end) {
                if length > u32::MAX as usize {
                    bail!("a row after line {} is longer than 4 GiB", self.source.line_at(start)?);
                }
                *next = start + length;
                return Ok(Some(start..*next));
            }
            self.progress.check()?;
            slack *= 4;
        }
    }

    fn add(&self, segment: Range<usize>, piece: Result<ParsedRows>) -> Result<()> {
        let ReorderBuffer { piece: whole, end, waiting } = &mut *lock(&self.whole);
        waiting.insert(segment.start, (segment.end, piece));
        while let Some((piece_end, piece)) = waiting.remove(end) {
            let piece = piece?;
            if let Some((offset, cells)) = piece.misfit {
                let row = whole.rows + piece.rows + 1;
                let line = self.source.line_at(*end + offset)?;
                let cells = counted(cells, "cell");
                let columns = counted(self.parser.plans.len(), "column");
                return Err(error!("row {row} (line {line}) has {cells}, but the table has {columns}")
                    .hint("put a cell that holds the separator in quotes, or give `sep =` or `skip =`"));
            }
            if *end == self.range.start {
                *whole = piece;
                let share = (piece_end - *end) as f64 / self.range.len() as f64;
                make_room(whole, (whole.rows as f64 / share) as usize);
            } else {
                append(whole, piece);
            }
            *end = piece_end;
        }
        Ok(())
    }
}

fn append(whole: &mut ParsedRows, piece: ParsedRows) {
    for (column, more) in whole.columns.iter_mut().zip(piece.columns) {
        match (&mut *column, more) {
            (Some(Raw::Numbers(numbers)), Some(Raw::Numbers(more))) => numbers.extend(more),
            (Some(Raw::Texts(texts)), Some(Raw::Texts(more))) => texts.append(&more),
            _ => *column = None,
        }
    }
    whole.paddings.iter_mut().zip(piece.paddings).for_each(|(padding, more)| padding.merge(more));
    whole.short_rows.add(piece.short_rows, whole.rows);
    whole.stray_quotes.add(piece.stray_quotes, whole.rows);
    whole.empty_rows += piece.empty_rows;
    whole.rows += piece.rows;
}

/// Room that is never written costs nothing, so there is some to spare for a guess of `rows` that is too low.
fn make_room(whole: &mut ParsedRows, rows: usize) {
    for column in &mut whole.columns {
        if let Some(Raw::Numbers(numbers)) = column
            && rows > numbers.len()
            && numbers.try_reserve_exact(rows + rows / 8).is_ok()
        {
            let expected = rows - numbers.len();
            prefer_huge_pages(&mut numbers.spare_capacity_mut()[..expected]);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
