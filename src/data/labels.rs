//! Text and factor columns: a code for each row, and the distinct texts.

use std::sync::Arc;

use indexmap::IndexSet;
use rayon::prelude::*;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{Numbers, Rows};

#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// Indices into `levels`, or [`Labels::MISSING`].
    pub codes: Arc<Vec<u32>>,
    /// Distinct texts in Unicode's composed form. Some may be unused.
    pub levels: Arc<Vec<String>>,
}

impl Labels {
    pub const MISSING: u32 = u32::MAX;

    pub fn new(codes: Vec<u32>, levels: Vec<String>) -> Labels {
        Labels { codes: Arc::new(codes), levels: Arc::new(levels) }
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(self.codes[row] as usize).map(String::as_str)
    }

    pub fn take(&self, rows: &Rows) -> Labels {
        Labels { codes: rows.pick(&self.codes), levels: self.levels.clone() }
    }

    /// For each row, the number that its level has in `by_level`.
    pub fn spread(&self, by_level: &[f64]) -> Numbers {
        Arc::new(self.codes.iter().map(|&code| by_level.get(code as usize).copied().unwrap_or(f64::NAN)).collect())
    }

    /// How many of `rows` hold each level.
    pub fn counts(&self, rows: &Rows) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        for row in rows.iter() {
            if let Some(count) = counts.get_mut(self.codes[row] as usize) {
                *count += 1;
            }
        }
        counts
    }

    /// The first row of each level that occurs, in the order of the levels.
    pub fn first_rows(&self) -> Rows {
        let mut firsts = vec![None; self.levels.len()];
        for (row, &code) in self.codes.iter().enumerate().filter(|(_, code)| **code != Labels::MISSING) {
            firsts[code as usize].get_or_insert(row);
        }
        firsts.into_iter().flatten().collect()
    }

    /// The same texts coded by `levels`; a text that is not among them becomes missing.
    pub fn recode(&self, levels: Arc<Vec<String>>) -> Labels {
        if levels == self.levels {
            return self.clone();
        }
        let wanted: IndexSet<&str> = levels.iter().map(String::as_str).collect();
        let code_of = |level: &String| wanted.get_index_of(level.as_str()).map_or(Labels::MISSING, |code| code as u32);
        let new_codes: Vec<u32> = self.levels.iter().map(code_of).collect();
        let codes = self.codes.iter().map(|&code| new_codes.get(code as usize).copied().unwrap_or(Labels::MISSING));
        Labels { codes: Arc::new(codes.collect()), levels }
    }

    /// Keeps only the levels that occur in `rows`.
    pub fn used_in(&self, rows: &Rows) -> Labels {
        let used = self.levels.iter().zip(self.counts(rows)).filter(|(_, count)| *count > 0);
        self.recode(Arc::new(used.map(|(level, _)| level.clone()).collect()))
    }

    pub fn sorted(&self) -> Labels {
        let mut levels = self.levels.to_vec();
        levels.par_sort_by_cached_key(|level| collate(level));
        self.recode(Arc::new(levels))
    }
}

/// A key that sorts alphabetically. Accents and then case only break ties, with small letters first, as in R.
pub fn collate(text: &str) -> impl Ord + Send + use<> {
    let lower = text.to_lowercase();
    let bare: String = lower.nfd().filter(|&c| !is_combining_mark(c)).collect();
    (bare, lower, std::cmp::Reverse(text.to_owned()))
}

impl<T: AsRef<str>> FromIterator<Option<T>> for Labels {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(texts: I) -> Labels {
        let mut builder = LabelsBuilder::default();
        let codes = texts.into_iter().map(|text| text.map_or(Labels::MISSING, |text| builder.code(text.as_ref())));
        let codes = codes.collect();
        builder.finish(codes)
    }
}

/// Gives each distinct text a code, in order of appearance.
#[derive(Default)]
pub struct LabelsBuilder {
    levels: IndexSet<String>,
}

impl LabelsBuilder {
    pub fn code(&mut self, text: &str) -> u32 {
        let known = self.levels.get_index_of(text);
        known.unwrap_or_else(|| self.levels.insert_full(text.nfc().collect()).0) as u32
    }

    pub fn finish(self, codes: Vec<u32>) -> Labels {
        Labels::new(codes, self.levels.into_iter().collect())
    }
}
