//! The rows of a dataset, split by the values of some columns.

use super::{Column, Labels, Rows};

/// Groups are in the order of their keys' levels. A missing key makes a group of its own, which comes last.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The group of each row.
    pub of_row: Vec<u32>,
    /// The rows, group after group, each in its first order.
    rows: Vec<u32>,
    /// Where each group ends in `rows`.
    ends: Vec<usize>,
    /// The key columns, with a row for each group.
    pub keys: Vec<Column>,
}

impl Groups {
    pub fn new(keys: &[Column], rows: usize) -> Groups {
        let factors: Vec<Labels> = keys.iter().map(|key| key.values.to_factor()).collect();
        let mut order: Vec<u32> = (0..rows as u32).collect();
        for factor in factors.iter().rev() {
            order = sorted_by_level(&order, factor);
        }
        let same =
            |&a: &u32, &b: &u32| factors.iter().all(|factor| factor.codes[a as usize] == factor.codes[b as usize]);
        let (mut of_row, mut ends, mut firsts) = (vec![0; rows], Vec::new(), Vec::new());
        for members in order.chunk_by(same) {
            members.iter().for_each(|&row| of_row[row as usize] = ends.len() as u32);
            ends.push(ends.last().unwrap_or(&0) + members.len());
            firsts.push(members[0] as usize);
        }
        let firsts: Rows = firsts.into_iter().collect();
        Groups { of_row, rows: order, ends, keys: keys.iter().map(|key| key.take(&firsts)).collect() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn rows_of(&self, group: usize) -> &[u32] {
        &self.rows[group.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[group]]
    }

    pub fn members(&self, group: usize) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.rows_of(group).iter().map(|&row| row as usize)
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

/// A stable counting sort.
fn sorted_by_level(rows: &[u32], factor: &Labels) -> Vec<u32> {
    let level = |row: u32| (factor.codes[row as usize] as usize).min(factor.levels.len());
    let mut starts = vec![0; factor.levels.len() + 2];
    rows.iter().for_each(|&row| starts[level(row) + 1] += 1);
    (1..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
    let mut sorted = vec![0; rows.len()];
    for &row in rows {
        sorted[starts[level(row)]] = row;
        starts[level(row)] += 1;
    }
    sorted
}
