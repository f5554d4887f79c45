//! The rows of a dataset, split by the values of some columns.

use super::ranks::Ranks;
use super::{Column, Rows, passes};
use crate::error::Result;
use crate::progress::Progress;

/// Groups are in the order of their keys' levels. A missing key makes a group of its own, which comes last.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The group of each row.
    pub of_row: Vec<u32>,
    /// The rows, group after group, each group in the order of the data.
    rows: Vec<u32>,
    /// Where each group ends in `rows`.
    ends: Vec<u32>,
    /// The key columns, with a row for each group.
    pub keys: Vec<Column>,
}

impl Groups {
    pub fn new(keys: &[Column], rows: usize, progress: &Progress) -> Result<Groups> {
        keys.iter().try_for_each(Column::require_distinct_codes)?;
        let mut each = keys.iter().map(|key| Ranks::new(&key.values, progress));
        let first = each.next().unwrap_or_else(|| Ok(Ranks { of_row: vec![0; rows], count: 1 }))?;
        let ranks = each.try_fold(first, |outer, inner| outer.then(&inner?, progress))?;
        let (rows, mut by_rank) = ranks.sorted(progress)?;
        // Replaces each rank's end by the number of its group. An unused rank makes no group.
        let mut ends = Vec::new();
        for end in &mut by_rank {
            let group = ends.len() as u32;
            ends.extend((*end > ends.last().copied().unwrap_or(0)).then_some(*end));
            *end = group;
        }
        progress.check()?;
        let of_row = passes::map(&ranks.of_row, |rank| by_rank[rank as usize]);
        let groups = Groups { of_row, rows, ends, keys: Vec::new() };
        let firsts = groups.first_rows();
        Ok(Groups { keys: keys.iter().map(|key| key.try_take(&firsts, progress)).collect::<Result<_>>()?, ..groups })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn rows_of(&self, group: usize) -> &[u32] {
        &self.rows[group.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[group] as usize]
    }

    pub fn members(&self, group: usize) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.rows_of(group).iter().map(|&row| row as usize)
    }

    /// Each row's position within its group, from 1.
    pub fn positions(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.len()];
        let next = |&group: &u32| {
            counts[group as usize] += 1.0;
            counts[group as usize]
        };
        self.of_row.iter().map(next).collect()
    }

    pub fn first_rows(&self) -> Rows {
        (0..self.len()).map(|group| self.rows_of(group)[0] as usize).collect()
    }

    /// A group's values, without the missing ones.
    pub fn present(&self, group: usize, values: &[f64]) -> Vec<f64> {
        self.members(group).map(|row| values[row]).filter(|value| !value.is_nan()).collect()
    }

    pub fn has_missing_key(&self, group: usize) -> bool {
        self.keys.iter().any(|key| key.values.is_missing(group))
    }

    /// The keys' names, as `site:block`.
    pub fn name(&self) -> String {
        self.keys.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(":")
    }

    /// The group's keys, as `A` or `A:low`.
    pub fn label(&self, group: usize) -> String {
        let texts = self.keys.iter().map(|key| key.values.text(group).unwrap_or_else(|| "NA".into()));
        texts.collect::<Vec<_>>().join(":")
    }
}
