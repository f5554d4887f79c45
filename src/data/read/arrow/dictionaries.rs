//! The order of a dictionary in an Arrow file, which is the order of a factor's levels.
//!
//! polars numbers levels as they appear in the rows, and has no call that gives a dictionary. But a dictionary is
//! stored as a batch of one column, so it reads one that is relabelled as a stream of its own. The messages are
//! FlatBuffers, whose fields are numbered as in Arrow's `Message.fbs` and `Schema.fbs`.

use std::io::Cursor;
use std::ops::Range;

use polars::prelude::{IpcStreamReader, SerReader};

use crate::data::read::source::Source;

/// Before each message stand a marker and its length.
const PREFIX: usize = 8;

const MESSAGE_KIND: usize = 1;
const MESSAGE_HEADER: usize = 2;
const MESSAGE_BODY_LENGTH: usize = 3;
const SCHEMA_FIELDS: usize = 1;
const FIELD_DICTIONARY: usize = 4;
const DICTIONARY_ID: usize = 0;
const DICTIONARY_BATCH: usize = 1;

const KIND_DICTIONARY: u8 = 2;
const KIND_BATCH: u8 = 3;

pub struct Messages<'a> {
    source: &'a Source<'a>,
    schema: Message,
    /// Each dictionary, and where its body is.
    dictionaries: Vec<(Message, Range<usize>)>,
}

impl<'a> Messages<'a> {
    /// Those of the stream that begins at `start`, up to its first batch of rows.
    pub fn find(source: &'a Source, start: usize) -> Option<Messages<'a>> {
        let (schema, mut body) = Message::read(source, start)?;
        let mut dictionaries = Vec::new();
        while let Some((message, next)) = Message::read(source, body.end) {
            if *message.0.get(message.field(message.root()?, MESSAGE_KIND)?)? != KIND_DICTIONARY {
                break;
            }
            body = next.clone();
            dictionaries.push((message, next));
        }
        Some(Messages { source, schema, dictionaries })
    }

    /// The number of columns.
    pub fn width(&self) -> Option<usize> {
        self.schema.offset(self.fields()?)
    }

    fn fields(&self) -> Option<usize> {
        self.schema.child(self.schema.header()?, SCHEMA_FIELDS)
    }

    pub fn dictionary(&self, column: usize) -> Option<Vec<String>> {
        let (mut schema, fields) = (self.schema.clone(), self.fields()?);
        let field = schema.follow(fields + 4 + 4 * column)?;
        let id = schema.long(schema.child(field, FIELD_DICTIONARY)?, DICTIONARY_ID);
        // The schema keeps this one field, which becomes plain text.
        schema.write(fields, &1_u32.to_le_bytes())?;
        schema.point(fields + 4, field)?;
        schema.write(schema.slot(field, FIELD_DICTIONARY)?, &[0, 0])?;

        let has_id =
            |message: &Message| message.header().is_some_and(|header| message.long(header, DICTIONARY_ID) == id);
        let (mut batch, body) = self.dictionaries.iter().find(|(message, _)| has_id(message))?.clone();
        let root = batch.root()?;
        batch.point(batch.field(root, MESSAGE_HEADER)?, batch.child(batch.header()?, DICTIONARY_BATCH)?)?;
        batch.write(batch.field(root, MESSAGE_KIND)?, &[KIND_BATCH])?;

        let stream = [schema.0, batch.0, self.source.read(body).ok()?].concat();
        let frame = IpcStreamReader::new(Cursor::new(stream)).set_rechunk(false).finish().ok()?;
        Some(frame.columns().first()?.str().ok()?.iter().flatten().map(String::from).collect())
    }
}

/// A message with its prefix. Its tables and their fields are known by where they start.
#[derive(Clone)]
struct Message(Vec<u8>);

impl Message {
    /// The message at `start`, and where its body is.
    fn read(source: &Source, start: usize) -> Option<(Message, Range<usize>)> {
        let prefix = Message(source.read(start..start.checked_add(PREFIX)?).ok()?);
        let end = start + PREFIX + prefix.offset(4).filter(|_| prefix.0[..4] == [0xff; 4])?;
        let message = Message(source.read(start..end).ok()?);
        let length = message.long(message.root()?, MESSAGE_BODY_LENGTH) as usize;
        Some((message, end..end.checked_add(length)?))
    }

    fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.0.get(at..)?.first_chunk().copied()
    }

    fn offset(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.bytes(at)?) as usize)
    }

    fn follow(&self, at: usize) -> Option<usize> {
        Some(at + self.offset(at)?)
    }

    fn root(&self) -> Option<usize> {
        self.follow(PREFIX)
    }

    fn header(&self) -> Option<usize> {
        self.child(self.root()?, MESSAGE_HEADER)
    }

    /// Where the index of `table` says how far into it a field lies.
    fn slot(&self, table: usize, field: usize) -> Option<usize> {
        let index = table.checked_add_signed(-(i32::from_le_bytes(self.bytes(table)?) as isize))?;
        let slot = 4 + 2 * field;
        (slot < usize::from(u16::from_le_bytes(self.bytes(index)?))).then_some(index + slot)
    }

    fn field(&self, table: usize, field: usize) -> Option<usize> {
        let distance = u16::from_le_bytes(self.bytes(self.slot(table, field)?)?);
        (distance > 0).then_some(table + usize::from(distance))
    }

    fn child(&self, table: usize, field: usize) -> Option<usize> {
        self.follow(self.field(table, field)?)
    }

    /// A field that is left out is zero.
    fn long(&self, table: usize, field: usize) -> u64 {
        self.field(table, field).and_then(|at| self.bytes(at)).map_or(0, u64::from_le_bytes)
    }

    fn write(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        self.0.get_mut(at..at + bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn point(&mut self, from: usize, to: usize) -> Option<()> {
        self.write(from, &(to.checked_sub(from)? as u32).to_le_bytes())
    }
}
