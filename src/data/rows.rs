//! A choice of rows, which costs nothing when it is all of them.

use std::sync::Arc;

use polars::prelude::PlHashMap;

use super::passes::{tabulate, uninterrupted};
use crate::error::Result;
use crate::progress::Progress;

/// 0-based row indices, in any order.
#[derive(Clone, Debug)]
pub enum Rows {
    All(usize),
    Listed(Arc<Vec<u32>>),
}

impl Rows {
    /// The rows out of `count` that pass `keep`.
    pub fn keeping(count: usize, keep: impl Fn(usize) -> bool) -> Rows {
        if (0..count).all(&keep) {
            return Rows::All(count);
        }
        // Every row is written, and the next overwrites it unless it is kept: a branch would be mispredicted.
        let mut rows = vec![0; count];
        let mut kept = 0;
        for row in 0..count {
            rows[kept] = row as u32;
            kept += usize::from(keep(row));
        }
        rows.truncate(kept);
        rows.shrink_to_fit();
        Rows::Listed(Arc::new(rows))
    }

    pub fn len(&self) -> usize {
        match self {
            Rows::All(count) => *count,
            Rows::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> usize {
        match self {
            Rows::All(_) => index,
            Rows::Listed(rows) => rows[index] as usize,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// A further choice among these rows.
    pub fn take(&self, chosen: &Rows) -> Rows {
        match self {
            Rows::All(_) => chosen.clone(),
            Rows::Listed(rows) => Rows::Listed(chosen.pick(rows)),
        }
    }

    /// Where each of the `others` last stands among these rows, if it does. All are rows of a table of `count` rows.
    pub fn positions_of<'a>(&self, others: &'a Rows, count: usize) -> impl Iterator<Item = Option<usize>> + use<'a> {
        /// Of a table that is so many times longer, such as a sampled file, no index of every row is made.
        const SPARSE: usize = 16;
        let is_sparse = count / SPARSE > self.len();
        let numbered = self.iter().zip(0_u32..);
        let mut sparse = PlHashMap::default();
        let mut dense = vec![None; if is_sparse { 0 } else { count }];
        match is_sparse {
            true => sparse.extend(numbered),
            false => numbered.for_each(|(row, position)| dense[row] = Some(position)),
        }
        others
            .iter()
            .map(move |row| if is_sparse { sparse.get(&row).copied() } else { dense[row] }.map(|at| at as usize))
    }

    /// The chosen rows of `values`, sharing the storage if that is all of them.
    pub fn pick<T: Copy + Send + Sync>(&self, values: &Arc<Vec<T>>) -> Arc<Vec<T>> {
        uninterrupted(|progress| self.try_pick(values, progress))
    }

    pub fn try_pick<T: Copy + Send + Sync>(&self, values: &Arc<Vec<T>>, progress: &Progress) -> Result<Arc<Vec<T>>> {
        Ok(match self {
            Rows::All(count) if *count == values.len() => values.clone(),
            Rows::All(count) => Arc::new(values[..*count].to_vec()),
            Rows::Listed(rows) => {
                let rows = rows.as_slice();
                let values = values.as_slice();
                Arc::new(tabulate(rows.len(), progress, move |index| values[rows[index] as usize])?)
            }
        })
    }
}

impl FromIterator<usize> for Rows {
    fn from_iter<I: IntoIterator<Item = usize>>(rows: I) -> Rows {
        Rows::Listed(Arc::new(rows.into_iter().map(|row| row as u32).collect()))
    }
}
