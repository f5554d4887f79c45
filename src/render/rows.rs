//! Writes a table of any length in little memory: a few blocks of rows at a time, each formatted on its own core.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::error::Result;
use crate::progress::Progress;
use crate::report::Field;

/// The slowest format takes a few milliseconds over a block of this many cells.
const CELLS_A_BLOCK: usize = 1 << 14;
const BLOCKS_A_CORE: usize = 4;

/// The number of rows that every field has.
pub fn row_count(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.cells.len()).min().unwrap_or(0)
}

/// Readers skip a row of empty cells, so files for programs say NA in such a row.
pub fn is_blank(fields: &[Field], row: usize) -> bool {
    fields.iter().all(|field| field.cells.is_missing(row))
}

pub fn write_rows(
    out: &mut dyn Write,
    fields: &[Field],
    progress: &Progress,
    write_row: impl Fn(&mut Vec<u8>, usize) -> io::Result<()> + Sync,
) -> Result<()> {
    let rows = row_count(fields);
    let block = CELLS_A_BLOCK.div_ceil(fields.len().max(1));
    if rows <= block {
        // The workbench copies small tables while a fit may hold every core.
        let mut bytes = Vec::new();
        (0..rows).try_for_each(|row| write_row(&mut bytes, row))?;
        return Ok(out.write_all(&bytes)?);
    }
    progress.stage("writing", rows);
    let mut buffers = vec![Vec::new(); BLOCKS_A_CORE * rayon::current_num_threads()];
    let batch = buffers.len() * block;
    for first in (0..rows).step_by(batch) {
        buffers.par_iter_mut().enumerate().try_for_each(|(index, buffer)| {
            // Neighbours in the list share a line of the cache, so a buffer is filled away from it.
            let mut bytes = std::mem::take(buffer);
            let start = first + index * block;
            bytes.clear();
            (start..rows.min(start + block)).try_for_each(|row| write_row(&mut bytes, row)).map(|()| *buffer = bytes)
        })?;
        buffers.iter().try_for_each(|bytes| out.write_all(bytes))?;
        progress.advance(batch)?;
    }
    Ok(())
}
