//! Filling the gaps of a column from the rows beside them.

use crate::data::passes::for_each_chunk;
use crate::data::{Column, Groups};
use crate::error::Result;
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// Carries each value in this direction, through the gaps that follow it in its group.
pub fn fill(column: &Column, direction: Direction, groups: Option<&Groups>, progress: &Progress) -> Result<Column> {
    const NONE_YET: u32 = u32::MAX;
    let values = &column.values;
    if values.count_missing() == 0 {
        return Ok(column.clone());
    }
    let rows = values.len();
    let mut latest = vec![NONE_YET; groups.map_or(1, Groups::len)];
    let mut sources = vec![NONE_YET; rows];
    for_each_chunk(rows, progress, |steps| {
        for step in steps {
            let row = if direction == Direction::Down { step } else { rows - 1 - step };
            let source = &mut latest[groups.map_or(0, |groups| groups.of_row[row] as usize)];
            *source = if values.is_missing(row) { *source } else { row as u32 };
            sources[row] = *source;
        }
    })?;
    Ok(column.with_values(values.gather(rows, progress, |row| sources[row] as usize)?))
}
