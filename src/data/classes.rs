//! Which rows are equal in some columns. Nothing is sorted, so this is quicker than grouping.

use polars::prelude::{InitHashMaps, PlHashMap};

use super::passes::{self, tabulate, tabulate_serial};
use super::ranks::{Ranks, key};
use super::{Rows, Values};
use crate::error::Result;
use crate::progress::Progress;

/// Classes of equal rows, numbered in order of appearance. Missing values equal each other.
pub struct Classes {
    pub of_row: Vec<u32>,
    /// The first row of each class.
    pub firsts: Rows,
}

impl Classes {
    pub fn new<'a>(columns: impl IntoIterator<Item = &'a Values>, rows: usize, progress: &Progress) -> Result<Classes> {
        let mut known = Ranks { of_row: vec![0; rows], count: 1 };
        for values in columns {
            let (own, is_dense) = match values {
                Values::Text(labels) | Values::Factor(labels) => (Ranks::of_levels(labels, |code| code), false),
                Values::Number(numbers) | Values::Logical(numbers) | Values::Date(numbers) => {
                    match Ranks::of_wholes(numbers) {
                        Some(ranks) => (ranks, false),
                        None => (hashed(rows, progress, |row| key(numbers[row]))?, true),
                    }
                }
            };
            let count = known.count.saturating_mul(own.count);
            let pair = |row: usize| u64::from(known.of_row[row]) * own.count as u64 + u64::from(own.of_row[row]);
            let are_all_distinct = match count <= MOST_PLACES_A_ROW * rows && count < u32::MAX as usize {
                _ if is_dense && own.count == rows => true,
                true => {
                    known = Ranks { of_row: tabulate(rows, progress, |row| pair(row) as u32)?, count };
                    false
                }
                false => {
                    known = hashed(rows, progress, pair)?;
                    known.count == rows
                }
            };
            if are_all_distinct {
                return Ok(Classes { of_row: (0..rows as u32).collect(), firsts: Rows::All(rows) });
            }
        }
        Classes::of_ranks(&known, progress)
    }

    pub(super) fn of_ranks(ranks: &Ranks, progress: &Progress) -> Result<Classes> {
        const UNSEEN: u32 = u32::MAX;
        let mut class_of = vec![UNSEEN; ranks.count];
        let mut firsts = Vec::new();
        let of_row = tabulate_serial(ranks.of_row.len(), progress, |row| {
            let class = &mut class_of[ranks.of_row[row] as usize];
            if *class == UNSEEN {
                *class = firsts.len() as u32;
                firsts.push(row as u32);
            }
            *class
        })?;
        let firsts = if firsts.len() == of_row.len() { Rows::All(firsts.len()) } else { Rows::Listed(firsts.into()) };
        Ok(Classes { of_row, firsts })
    }
}

/// Up to this size, a table with a place for every pair of codes is quicker than hashing the pairs.
const MOST_PLACES_A_ROW: usize = 4;

/// A code for each distinct key, with none unused.
fn hashed(rows: usize, progress: &Progress, key: impl Fn(usize) -> u64) -> Result<Ranks> {
    let mut codes = PlHashMap::<u64, u32>::new();
    let of_row = tabulate_serial(rows, progress, |row| {
        // Where most of the first keys differ, growing by steps would move them again and again.
        if row == passes::TASK_LENGTH && codes.len() > row / 100 * 99 {
            codes.reserve(rows - row);
        }
        let next = codes.len() as u32;
        *codes.entry(key(row)).or_insert(next)
    })?;
    Ok(Ranks { of_row, count: codes.len() })
}
