//! Filling the gaps of a column from the rows beside them.

use std::hint::select_unpredictable;
use std::sync::Arc;

use crate::data::passes::tabulate_serial;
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
        let mut latest = vec![gap; self.groups.map_or(1, Groups::len)];
        let mut carried = gap;
        let is_down = self.direction == Direction::Down;
        let mut filled = tabulate_serial(values.len(), self.progress, |step| {
            let row = if is_down { step } else { values.len() - 1 - step };
            let carry = |carried: T| select_unpredictable(is_gap(values[row]), carried, values[row]);
            if let Some(groups) = self.groups {
                let latest = &mut latest[groups.of_row[row] as usize];
                *latest = carry(*latest);
                return *latest;
            }
            carried = carry(carried);
            carried
        })?;
        if !is_down {
            filled.reverse();
        }
        Ok(Arc::new(filled))
    }
}
