//! Filling the gaps of a column from the rows beside them.

use std::sync::Arc;

use crate::data::passes::{self, for_each_chunk};
use crate::data::{Column, Groups, Labels};
use crate::error::Result;
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// Carries each value in this direction, through the gaps that follow it in its group.
pub fn fill(column: &Column, direction: Direction, groups: Option<&Groups>, progress: &Progress) -> Result<Column> {
    if column.values.count_missing() == 0 {
        return Ok(column.clone());
    }
    let filling = Filling { direction, groups, progress };
    let values = column.values.rebuilt(
        |numbers| filling.carry(numbers, f64::NAN, f64::is_nan),
        |codes| filling.carry(codes, Labels::MISSING, |code| code == Labels::MISSING),
    )?;
    Ok(column.with_values(values))
}

struct Filling<'a> {
    direction: Direction,
    groups: Option<&'a Groups>,
    progress: &'a Progress,
}

impl Filling<'_> {
    fn carry<T: Copy>(&self, values: &[T], gap: T, is_gap: impl Fn(T) -> bool) -> Result<Arc<Vec<T>>> {
        let mut filled = passes::with_capacity(values.len());
        filled.extend_from_slice(values);
        let mut latest = vec![gap; self.groups.map_or(1, Groups::len)];
        for_each_chunk(values.len(), self.progress, |steps| {
            for step in steps {
                let row = if self.direction == Direction::Down { step } else { values.len() - 1 - step };
                let carried = &mut latest[self.groups.map_or(0, |groups| groups.of_row[row] as usize)];
                if is_gap(values[row]) {
                    filled[row] = *carried;
                } else {
                    *carried = values[row];
                }
            }
        })?;
        Ok(Arc::new(filled))
    }
}
