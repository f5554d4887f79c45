//! A sample of delimited text or JSON Lines. Records stream past, and only those that are drawn are kept and parsed.

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memrchr2};

use super::format::Format;
use super::options::{Sampling, Separator, Settings};
use super::sample::Reservoir;
use super::source::Source;
use super::stacking::{Stack, StackedFile};
use super::table::Reading;
use super::{json, text};
use crate::data::reshape::stack;
use crate::data::{Dataset, Rows};
use crate::error;
use crate::error::{ErrorKind, Result};
use crate::progress::Progress;

const BLOCK: usize = 1 << 20;

/// All that stands before a file's first record. Files that open alike are parsed as one, so that their types agree.
#[derive(Default, PartialEq)]
struct Opening {
    bytes: Vec<u8>,
    /// None for JSON Lines.
    separator: Option<Separator>,
    has_header: bool,
}

pub struct Sampler<'a> {
    reservoir: Reservoir<Box<[u8]>>,
    /// The name and the opening of each file so far, and the number of its records.
    files: Vec<(String, Opening, usize)>,
    settings: &'a Settings,
    progress: &'a Progress,
}

impl<'a> Sampler<'a> {
    pub fn new(sampling: Sampling, settings: &'a Settings, progress: &'a Progress) -> Sampler<'a> {
        Sampler { reservoir: Reservoir::new(sampling), files: Vec::new(), settings, progress }
    }

    /// Offers the records of a file. False if they cannot be told apart as they stream past.
    pub fn offer(&mut self, name: &str, source: &Source) -> Result<bool> {
        let mut stream = source.stream(self.progress)?;
        let mut buffer = Vec::new();
        let mut is_last = !stream.append(&mut buffer, BLOCK)?;
        let opening = match self.opening(name, &buffer, is_last) {
            Ok(Some(opening)) => opening,
            Ok(None) => return Ok(false),
            Err(error) if error.kind == ErrorKind::NoRows && is_last => {
                buffer.clear();
                Opening::default()
            }
            Err(error) => return Err(error),
        };
        let before = self.reservoir.offered();
        let mut at = opening.bytes.len();
        loop {
            while let Some(length) = opening.record_length(&buffer[at..], is_last) {
                let record = &buffer[at..at + length];
                self.reservoir.offer(usize::from(opening.is_row(record)), || record.into());
                at += length;
            }
            if is_last {
                break;
            }
            buffer.drain(..at);
            at = 0;
            let more = BLOCK.max(buffer.len());
            is_last = !stream.append(&mut buffer, more)?;
        }
        self.files.push((name.into(), opening, self.reservoir.offered() - before));
        Ok(true)
    }

    fn opening(&self, name: &str, head: &[u8], is_whole: bool) -> Result<Option<Opening>> {
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((self.settings.encoding.unwrap_or(UTF_8), 0));
        let end = if is_whole { Some(head.len()) } else { memrchr2(b'\n', b'\r', head) };
        let Some(end) = end.filter(|_| encoding.is_ascii_compatible()) else { return Ok(None) };
        let source = Source::Memory(head[..end].into());
        let format = Format::of(&source, name)?;
        format.check(self.settings)?;
        Ok(match format {
            Format::Json if json::has_lines(&head[mark..end]) => {
                Some(Opening { bytes: head[..mark].into(), ..Opening::default() })
            }
            Format::Text if Format::promised_by(name).is_none_or(|promised| promised == format) => {
                let start = text::start(source, self.settings, &self.progress.quiet())?;
                let length = text::length_of_lines(&head[mark..], start.lines);
                let bytes = head[..mark + length].into();
                Some(Opening { bytes, separator: Some(start.separator), has_header: start.has_header })
            }
            _ => None,
        })
    }

    /// The rows that were drawn, which keep the numbers that they have among all the rows.
    pub fn stack(self) -> Result<Stack> {
        let Sampler { reservoir, files, settings, progress } = self;
        let all = reservoir.offered();
        let (rows, records) = reservoir.drawn()?;
        let mut drawn = rows.iter().zip(records).peekable();
        let mut end = 0;
        let mut kept = Vec::new();
        let mut parts = Vec::new();
        let mut stacked_files = Vec::new();
        for alike in files.chunk_by(|a, b| a.1 == b.1) {
            let (name, opening, _) = &alike[0];
            end += alike.iter().map(|file| file.2).sum::<usize>();
            let mut bytes = opening.bytes.clone();
            let mut own = Vec::new();
            while let Some((row, record)) = drawn.next_if(|(row, _)| *row < end) {
                bytes.extend_from_slice(&record);
                bytes.extend((!record.ends_with(b"\n")).then_some(b'\n'));
                own.push(row);
            }
            let mut notes = Vec::new();
            if !own.is_empty() {
                let reading = opening.parse(name, bytes, own.len(), settings, progress)?;
                kept.extend_from_slice(&own[..reading.data.rows()]);
                notes = reading.notes;
                parts.push(reading.data);
            }
            stacked_files.extend(alike.iter().map(|file| StackedFile { rows: file.2, notes: notes.clone() }));
        }
        let (data, notes) = match &parts[..] {
            [] => return Err(error!("there are no rows of data").kind(ErrorKind::NoRows)),
            [only] => (only.clone(), Vec::new()),
            _ => stack(&Vec::from_iter(parts.iter().map(|part| (part.name.as_str(), part))), None, progress)?,
        };
        // Closing rows, such as a total, are found only among the rows that were drawn, and are left out.
        let rows_read = if rows.len() == all { kept.last().map_or(0, |last| last + 1) } else { all };
        let source_rows = if kept.len() == rows_read { Rows::All(rows_read) } else { kept.into_iter().collect() };
        Ok(Stack { data: Dataset { source_rows, rows_read, ..data }, files: stacked_files, notes })
    }
}

impl Opening {
    /// The length of the first record of `bytes`, if all of it is there.
    fn record_length(&self, bytes: &[u8], is_last: bool) -> Option<usize> {
        match &self.separator {
            _ if bytes.is_empty() => None,
            Some(separator) => separator.record_end(bytes, 0, is_last),
            None => memchr(b'\n', bytes).map(|end| end + 1).or(is_last.then_some(bytes.len())),
        }
    }

    fn is_row(&self, record: &[u8]) -> bool {
        let Some(separator) = &self.separator else { return !json::is_passed_over(record) };
        let is_filler = |byte: &u8| b" \t\r\n\"\0\x1a".contains(byte) || *separator == Separator::Byte(*byte);
        !record.iter().all(is_filler)
    }

    /// Parses the `bytes` of this opening and so many `records`.
    fn parse(
        &self,
        name: &str,
        bytes: Vec<u8>,
        records: usize,
        settings: &Settings,
        progress: &Progress,
    ) -> Result<Reading> {
        let source = Source::Memory(bytes.into());
        let reading = match self.separator {
            Some(_) => {
                text::read(name, source, &Settings { header: Some(self.has_header), ..settings.clone() }, progress)
            }
            None => json::read(source, settings, progress).and_then(|table| table.finish(name, settings, progress)),
        };
        let reading = reading.map_err(|error| error.within("among the sampled rows"))?;
        let is_closed = reading.data.text_layout.as_ref().is_some_and(|layout| layout.has_closing_rows);
        if reading.data.rows() > records || (reading.data.rows() < records && !is_closed) {
            let error = error!("the rows cannot be numbered in one pass, since some lines are not rows of data");
            return Err(error.hint("give `skip =`, or read the whole file and use slice_sample()"));
        }
        Ok(reading)
    }
}
