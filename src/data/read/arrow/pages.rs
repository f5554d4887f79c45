//! The sizes in a Parquet file's footer and pages, which are held against the file's before polars trusts them.

use polars_parquet::read::{ColumnChunkMetadata, PhysicalType};
use polars_parquet_format::thrift::protocol::TCompactInputProtocol;
use polars_parquet_format::thrift::{Error, ProtocolError, ProtocolErrorKind};
use polars_parquet_format::{FileMetaData, PageHeader};

use crate::data::read::guard::{damaged, overclaimed, require_within};
use crate::data::read::source::Source;
use crate::error::Result;
use crate::num::memory;

/// The parser charges up to 8 bytes of its allowance for each byte that it reads.
const ALLOWANCE_A_BYTE: usize = 16;
/// Some writers get the size of a column wrong, but none makes a page this large for no reason.
const ANY_PAGE_MAY_TAKE: usize = 64 << 20;

/// Fails if a list in the footer is longer than the footer. polars, which is more lenient, judges any other fault.
pub fn check_footer(source: &Source) -> Result<()> {
    let end = source.len().checked_sub(8).ok_or_else(overclaimed)?;
    let length = source.read(end..end + 4)?.try_into().map_or(0, u32::from_le_bytes);
    let footer = source.read(end - require_within(length, end)?..end)?;
    let mut parser = TCompactInputProtocol::new(&footer[..], ALLOWANCE_A_BYTE * footer.len());
    match FileMetaData::read_from_in_protocol(&mut parser) {
        Err(Error::Protocol(ProtocolError { kind: ProtocolErrorKind::SizeLimit, .. })) => Err(overclaimed()),
        _ => Ok(()),
    }
}

/// Fails unless the pages in `bytes` hold just the values that the footer gives their `chunk`, and those fit in memory.
pub fn check_chunk(chunk: &ColumnChunkMetadata, mut bytes: &[u8], rows: usize) -> Result<()> {
    let is_in_list = chunk.descriptor().descriptor.max_rep_level > 0;
    let mut values = require_within(chunk.num_values(), if is_in_list { usize::MAX } else { rows })?;
    if values < rows {
        return Err(overclaimed());
    }
    let width = if let PhysicalType::FixedLenByteArray(width) = chunk.physical_type() { width.div_ceil(8) } else { 1 };
    let largest = usize::try_from(chunk.uncompressed_size()).unwrap_or(0).max(ANY_PAGE_MAY_TAKE);
    let all = values;
    while values > 0 {
        let allowance = ALLOWANCE_A_BYTE * bytes.len();
        let page = PageHeader::read_from_in_protocol(&mut TCompactInputProtocol::new(&mut bytes, allowance));
        let page = page.map_err(damaged)?;
        bytes = &bytes[require_within(page.compressed_page_size, bytes.len())?..];
        let size = require_within(page.uncompressed_page_size, largest)?;
        memory::require_values(size / 8, 1)?;
        require_within(page.dictionary_page_header.map_or(0, |dictionary| dictionary.num_values), 8 * size)?;
        values -= require_within(page.data_page_header.map_or(0, |data| data.num_values), values)?;
        values -= require_within(page.data_page_header_v2.map_or(0, |data| data.num_values), values)?;
    }
    memory::require_values(all, width)
}
