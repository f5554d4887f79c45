//! Putting rows in the order of their values, which sorting, grouping and factors all rest on.

use std::sync::Arc;

use polars::prelude::PlIndexSet;

use super::passes::{self, for_each_chunk, tabulate, tabulate_serial};
use super::{Labels, MILLISECONDS_A_DAY, Rows, Values};
use crate::error::Result;
use crate::num::summary::range;
use crate::progress::Progress;

/// A rank for each row, below `count`. Ties share a rank, missing values have the last, and some ranks may be unused.
pub struct Ranks {
    pub of_row: Vec<u32>,
    pub count: usize,
}

impl Ranks {
    /// Ranks in the order of the levels. Numbers that are written alike, as 0.3 and 0.1 + 0.2 are, share a rank.
    pub fn new(values: &Values, progress: &Progress) -> Result<Ranks> {
        let numbers = match values {
            Values::Factor(labels) => return Ok(Ranks::of_levels(labels, |code| code)),
            Values::Text(labels) => {
                let places = labels.alphabetical_places(progress)?;
                return Ok(Ranks::of_levels(labels, |code| places[code as usize]));
            }
            Values::Number(numbers) | Values::Logical(numbers) | Values::Date(numbers) => numbers,
        };
        if let Some(ranks) = Ranks::of_wholes(numbers) {
            return Ok(ranks);
        }
        // These tolerances are far coarser than the last digit that is written; they only save formatting most numbers.
        let tolerance =
            |x: f64| if matches!(values, Values::Date(_)) { 2.0 / MILLISECONDS_A_DAY } else { 1e-13 * x.abs() };
        let are_alike = |a, b| numbers[b] - numbers[a] <= tolerance(numbers[a]) && values.text(a) == values.text(b);
        Ranks::of_keys(numbers.len(), progress, |row| key(numbers[row]), are_alike)
    }

    pub(super) fn of_levels(labels: &Labels, place: impl Fn(u32) -> u32 + Sync) -> Ranks {
        let last = labels.levels.len() as u32;
        let of_row = passes::map(&labels.codes, |code| if code < last { place(code) } else { last });
        Ranks { of_row, count: last as usize + 1 }
    }

    /// Whole numbers that lie close together are their own ranks.
    pub(super) fn of_wholes(numbers: &[f64]) -> Option<Ranks> {
        if numbers.iter().any(|&number| number as i32 as f64 != number && !number.is_nan()) {
            return None;
        }
        let (low, high) = range(numbers);
        let last = (high - low < numbers.len() as f64).then(|| (high - low) as u32 + 1)?;
        let of_row = passes::map(numbers, |number| if number.is_nan() { last } else { (number - low) as u32 });
        Some(Ranks { of_row, count: last as usize + 1 })
    }

    /// `are_alike` is asked about a row of each key and a row of the next.
    fn of_keys(
        rows: usize,
        progress: &Progress,
        key: impl Fn(usize) -> u64,
        are_alike: impl Fn(usize, usize) -> bool,
    ) -> Result<Ranks> {
        let mut seen = PlIndexSet::default();
        let mut firsts = Vec::new();
        let codes = tabulate_serial(rows, progress, |row| {
            let (code, is_new) = seen.insert_full(key(row));
            firsts.extend(is_new.then(|| (seen[code], code as u32, row as u32)));
            code as u32
        })?;
        passes::sort(&mut firsts, progress, |a, b| a.0.cmp(&b.0))?;
        let mut rank_of = vec![0; firsts.len()];
        let mut count = 0;
        for_each_chunk(firsts.len(), progress, |chunk| {
            for at in chunk {
                count += u32::from(at == 0 || !are_alike(firsts[at - 1].2 as usize, firsts[at].2 as usize));
                rank_of[firsts[at].1 as usize] = count - 1;
            }
        })?;
        Ok(Ranks { of_row: passes::map(&codes, |code| rank_of[code as usize]), count: count as usize })
    }

    /// Lexicographic ranks: by `self`, with ties broken by `inner`.
    pub fn then(&self, inner: &Ranks, progress: &Progress) -> Result<Ranks> {
        let rows = self.of_row.len();
        let count = self.count.saturating_mul(inner.count);
        let pair = |row: usize| u64::from(self.of_row[row]) * inner.count as u64 + u64::from(inner.of_row[row]);
        if count > rows {
            return Ranks::of_keys(rows, progress, pair, |_, _| false);
        }
        Ok(Ranks { of_row: tabulate(rows, progress, |row| pair(row) as u32)?, count })
    }

    /// A stable counting sort: the rows by rank, and where each rank ends among them.
    pub fn sorted(&self, progress: &Progress) -> Result<(Vec<u32>, Vec<u32>)> {
        let rows = self.of_row.len();
        let mut places = vec![0; self.count];
        let mut before = 0;
        for_each_chunk(rows, progress, |rows| self.of_row[rows].iter().for_each(|&rank| places[rank as usize] += 1))?;
        for place in &mut places {
            (*place, before) = (before, before + *place);
        }
        let mut sorted = vec![0; rows];
        passes::prefer_huge_pages(&mut sorted);
        for_each_chunk(rows, progress, |rows| {
            for row in rows {
                let place = &mut places[self.of_row[row] as usize];
                sorted[*place as usize] = row as u32;
                *place += 1;
            }
        })?;
        Ok((sorted, places))
    }
}

/// The order of rows by `values`: stable, with missing values last in either direction.
pub fn ordering(values: &Values, descending: bool, progress: &Progress) -> Result<Rows> {
    let mut ranks = match values.as_numbers().map(|numbers| (numbers, Ranks::of_wholes(numbers))) {
        None => Ranks::new(values, progress)?,
        Some((_, Some(ranks))) => ranks,
        Some((numbers, None)) => {
            let sign = if descending { -1.0 } else { 1.0 };
            let keyed = |row: usize| u128::from(key(sign * numbers[row])) << 32 | row as u128;
            let mut keyed = tabulate(numbers.len(), progress, keyed)?;
            passes::sort(&mut keyed, progress, u128::cmp)?;
            return Ok(Rows::Listed(Arc::new(passes::map(&keyed, |keyed| keyed as u32))));
        }
    };
    if descending {
        let last = ranks.count as u32 - 1;
        ranks.of_row.iter_mut().for_each(|rank| *rank = if *rank == last { last } else { last - 1 - *rank });
    }
    Ok(Rows::Listed(Arc::new(ranks.sorted(progress)?.0)))
}

/// Bits that sort as the numbers do. Both zeros have one key, and every NaN has the last.
pub fn key(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number.is_nan() { u64::MAX } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}
