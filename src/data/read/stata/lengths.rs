//! The lengths in a Stata file, which are held against the file's before the library makes room for what they claim.

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use dta::stata::dta::byte_order::ByteOrder;
use dta::stata::dta::header::Header;
use dta::stata::dta::release::Release;

use crate::data::read::guard::{damaged, require_within};
use crate::data::read::source::{Cursor, Source};
use crate::error::Result;

/// The file as the library reads it, with a view of what it will read next.
pub struct Input<'a> {
    source: &'a Source<'a>,
    reader: RefCell<BufReader<Cursor<'a>>>,
}

impl<'a> Input<'a> {
    pub fn new(source: &'a Source<'a>) -> Input<'a> {
        Input { source, reader: RefCell::new(BufReader::new(source.cursor())) }
    }

    /// Checks the characteristics of formats 110 to 115, each a kind and a length. Earlier ones are short, and later
    /// ones are not read.
    pub fn check_characteristics(&self, header: &Header) -> Result<()> {
        let mut at = self.position()?;
        while header.release() >= Release::V110 && !header.release().is_xml_like() {
            let field = self.source.read(at..at + 5)?;
            let Some((1.., length)) = field.split_first().map(|(kind, length)| (*kind, length)) else { break };
            at += 5 + self.length(length, header)?;
        }
        Ok(())
    }

    /// Checks the next long text, whose length follows its variable, its observation and its kind.
    pub fn check_long_text(&self, header: &Header) -> Result<()> {
        let before = if header.release() >= Release::V118 { 13 } else { 9 };
        let ahead = self.ahead()?;
        match without(without(&ahead, b"</data>"), b"<strls>").strip_prefix(b"GSO") {
            Some(text) => self.length(text.get(before..).unwrap_or_default(), header).map(drop),
            None => Ok(()),
        }
    }

    /// Checks the next set of value labels, which from format 108 on starts with its length.
    pub fn check_labels(&self, header: &Header) -> Result<()> {
        let ahead = self.ahead()?;
        let set = match header.release().is_xml_like() {
            true => without(&ahead, b"<value_labels>").strip_prefix(b"<lbl>"),
            false => (header.release() >= Release::V108).then_some(&ahead[..]),
        };
        self.length(set.unwrap_or_default(), header).map(drop)
    }

    fn position(&self) -> Result<usize> {
        Ok(self.reader.borrow_mut().stream_position().map_err(damaged)? as usize)
    }

    fn ahead(&self) -> Result<Vec<u8>> {
        let at = self.position()?;
        self.source.read(at..at.saturating_add(40))
    }

    /// The length that `bytes` start with. If they are too few, the library will say that the file is cut short.
    fn length(&self, bytes: &[u8], header: &Header) -> Result<usize> {
        let decode = if header.byte_order() == ByteOrder::BigEndian { u32::from_be_bytes } else { u32::from_le_bytes };
        require_within(bytes.first_chunk().copied().map_or(0, decode), self.source.len())
    }
}

fn without<'a>(bytes: &'a [u8], tag: &[u8]) -> &'a [u8] {
    bytes.strip_prefix(tag).unwrap_or(bytes)
}

impl Read for &Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.borrow_mut().read(buffer)
    }
}

impl Seek for &Input<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.borrow_mut().seek(to)
    }
}
