//! Refusing a result that is too large, before any of it is made.

use crate::bail;
use crate::error::Result;
use crate::num::memory;

/// Rows are numbered in 32 bits, and this many already take gigabytes.
pub(super) const MOST_ROWS: usize = 200_000_000;

/// Fails unless the table fits in memory with one column more, for the positions from which the rows are taken.
pub(super) fn require_room(rows: usize, columns: usize) -> Result<()> {
    if rows > MOST_ROWS {
        bail!("the result would have {rows} rows, more than the {MOST_ROWS} allowed");
    }
    let what = || format!("a result of {rows} rows");
    memory::require(rows as f64 * (columns + 1) as f64, what, "select() fewer columns, or filter() the rows first")
}
