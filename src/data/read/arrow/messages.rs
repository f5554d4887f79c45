//! The messages of an Arrow file or stream. Their sizes are held against the file's before polars trusts them.

use std::ops::Range;

use polars_arrow::io::ipc::format::ipc::planus::ReadAsRoot;
use polars_arrow::io::ipc::format::ipc::{MessageHeaderRef, MessageRef, MetadataVersion, RecordBatchRef};

use crate::data::read::guard::{damaged, require_within};
use crate::data::read::source::Source;
use crate::error::Result;
use crate::num::memory;

/// The marker that stands before the length of a message, in all but the oldest files.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// zstd, which packs best, keeps a block of 128 KiB in 4 bytes.
const MOST_UNPACKED_A_BYTE: usize = 1 << 15;

pub struct Message {
    metadata: Vec<u8>,
    pub body: Range<usize>,
}

impl Message {
    /// The message at `start`; `None` for the marker that ends a stream.
    pub fn read(source: &Source, start: usize) -> Result<Option<Message>> {
        let word = |at: usize| -> Result<[u8; 4]> {
            source.read(at..at.saturating_add(4))?.try_into().map_err(|_| damaged("its end is missing"))
        };
        let start = if word(start)? == CONTINUATION { start + 4 } else { start };
        let length = require_within(u32::from_le_bytes(word(start)?), source.len() - (start + 4))?;
        if length == 0 {
            return Ok(None);
        }
        let end = start + 4 + length;
        let mut message = Message { metadata: source.read(start + 4..end)?, body: end..end };
        let length = message.root()?.body_length().map_err(damaged)?;
        message.body.end += require_within(length, source.len() - end)?;
        match message.header()? {
            MessageHeaderRef::RecordBatch(batch) => message.check(batch, source)?,
            MessageHeaderRef::DictionaryBatch(dictionary) => {
                let batch = dictionary.data().map_err(damaged)?.ok_or_else(|| damaged("a dictionary is empty"))?;
                message.check(batch, source)?
            }
            _ => {}
        }
        Ok(Some(message))
    }

    fn root(&self) -> Result<MessageRef<'_>> {
        MessageRef::read_as_root(&self.metadata).map_err(damaged)
    }

    pub fn header(&self) -> Result<MessageHeaderRef<'_>> {
        self.root()?.header().map_err(damaged)?.ok_or_else(|| damaged("a message has no header"))
    }

    pub fn version(&self) -> Result<MetadataVersion> {
        self.root()?.version().map_err(damaged)
    }

    /// Fails unless every buffer lies within the body, and every array could be unpacked from it.
    fn check(&self, batch: RecordBatchRef, source: &Source) -> Result<()> {
        let is_packed = batch.compression().map_err(damaged)?.is_some();
        let mut unpacked = 0;
        for buffer in batch.buffers().map_err(damaged)?.into_iter().flatten() {
            let offset = require_within(buffer.offset(), self.body.len())?;
            let length = require_within(buffer.length(), self.body.len() - offset)?;
            let start = self.body.start + offset;
            // A packed buffer starts with its true length, or with -1 if it is not packed after all.
            let prefix = if is_packed && length >= 8 { source.read(start..start + 8)? } else { Vec::new() };
            unpacked += match prefix.try_into().map(i64::from_le_bytes) {
                Ok(-1) | Err(_) => length,
                Ok(claimed) => require_within(claimed, length * MOST_UNPACKED_A_BYTE)?,
            };
        }
        memory::require_values(unpacked / 8, 1)?;
        // A value takes a bit or more, but for those of a column of nulls, which is as long as the others.
        let most = if unpacked == 0 { u32::MAX as usize } else { 8 * unpacked };
        for node in batch.nodes().map_err(damaged)?.into_iter().flatten() {
            memory::require_values(require_within(node.length(), most)?, 1)?;
        }
        Ok(())
    }
}
