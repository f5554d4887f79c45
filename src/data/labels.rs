//! Text and factor columns: a code for each row, and the distinct texts.

use std::cmp::Ordering;
use std::sync::Arc;

use polars::prelude::PlIndexSet;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::passes::{self, tabulate, uninterrupted};
use super::{Numbers, Rows};
use crate::error::Result;
use crate::progress::Progress;

#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// Indices into `levels`, or [`Labels::MISSING`].
    pub codes: Arc<Vec<u32>>,
    /// Distinct texts in Unicode's composed form. Some may be unused.
    pub levels: Arc<Vec<String>>,
    /// Whether a factor's levels run from least to greatest, so that `<` compares them.
    pub is_ordered: bool,
}

impl Labels {
    pub const MISSING: u32 = u32::MAX;

    pub fn new(codes: Vec<u32>, levels: Vec<String>) -> Labels {
        Labels { codes: Arc::new(codes), levels: Arc::new(levels), is_ordered: false }
    }

    pub fn with_order(self, is_ordered: bool) -> Labels {
        Labels { is_ordered, ..self }
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(self.codes[row] as usize).map(String::as_str)
    }

    pub fn take(&self, rows: &Rows) -> Labels {
        Labels { codes: rows.pick(&self.codes), ..self.clone() }
    }

    /// For each row, the number that its level has in `by_level`.
    pub fn spread(&self, by_level: &[f64]) -> Numbers {
        Arc::new(passes::map(&self.codes, |code| by_level.get(code as usize).copied().unwrap_or(f64::NAN)))
    }

    /// Uses `self` as a lookup table: row i of the result is its row `codes[i]`. Levels may so merge or become missing.
    pub fn at(&self, codes: &[u32]) -> Labels {
        let own = self.codes.as_slice();
        let codes = passes::map(codes, |code| own.get(code as usize).copied().unwrap_or(Labels::MISSING));
        Labels { codes: Arc::new(codes), ..self.clone() }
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

    /// The labels coded by `levels`; a text that is not among them becomes missing.
    pub fn recode(&self, levels: Arc<Vec<String>>) -> Labels {
        if levels == self.levels {
            return self.clone();
        }
        let wanted: PlIndexSet<&str> = levels.iter().map(String::as_str).collect();
        let code_of = |level: &String| wanted.get_index_of(level.as_str()).map_or(Labels::MISSING, |code| code as u32);
        let codes = Arc::new(self.levels.iter().map(code_of).collect());
        Labels { codes, levels: levels.clone(), is_ordered: self.is_ordered }.at(&self.codes)
    }

    /// Keeps only the levels that occur in `rows`.
    pub fn used_in(&self, rows: &Rows) -> Labels {
        let counts = self.counts(rows);
        let mut used = Vec::new();
        if !counts.contains(&0) {
            return self.clone();
        }
        let mut codes = vec![Labels::MISSING; counts.len()];
        for level in (0..counts.len()).filter(|&level| counts[level] > 0) {
            codes[level] = used.len() as u32;
            used.push(self.levels[level].clone());
        }
        Labels::new(codes, used).with_order(self.is_ordered).at(&self.codes)
    }

    pub fn sorted(&self) -> Labels {
        uninterrupted(|progress| self.try_sorted(progress))
    }

    pub fn try_sorted(&self, progress: &Progress) -> Result<Labels> {
        let places = self.alphabetical_places(progress)?;
        if places.is_sorted() {
            return Ok(self.clone().with_order(false));
        }
        let order = inverse(&places, progress)?;
        let levels = tabulate(order.len(), progress, |place| self.levels[order[place] as usize].clone())?;
        Ok(Labels::new(places, levels).at(&self.codes))
    }

    /// Where each level stands in alphabetical order.
    pub(super) fn alphabetical_places(&self, progress: &Progress) -> Result<Vec<u32>> {
        let levels = self.levels.as_slice();
        let mut keyed = tabulate(levels.len(), progress, |code| (sort_prefix(&levels[code]), code as u32))?;
        let in_full = |a: u32, b: u32| collate(&levels[a as usize], &levels[b as usize]);
        passes::sort(&mut keyed, progress, |a, b| a.0.cmp(&b.0).then_with(|| in_full(a.1, b.1)))?;
        inverse(&passes::map(&keyed, |(_, code)| code), progress)
    }
}

fn inverse(permutation: &[u32], progress: &Progress) -> Result<Vec<u32>> {
    let mut inverse = vec![0; permutation.len()];
    let invert = |from: usize| inverse[permutation[from] as usize] = from as u32;
    passes::tabulate_serial(permutation.len(), progress, invert)?;
    Ok(inverse)
}

/// Alphabetical order. Accents and then case only break ties, with small letters first, as in R.
pub fn collate(a: &str, b: &str) -> Ordering {
    let by_letters = match a.is_ascii() && b.is_ascii() {
        true => a.bytes().map(|c| c.to_ascii_lowercase()).cmp(b.bytes().map(|c| c.to_ascii_lowercase())),
        false => bare(a).cmp(bare(b)).then_with(|| lower(a).cmp(lower(b))),
    };
    by_letters.then_with(|| b.cmp(a))
}

/// The text in small letters.
pub fn lower(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

/// The text in small letters without accents.
pub fn bare(text: &str) -> impl Iterator<Item = char> {
    lower(text).nfd().filter(|&c| !is_combining_mark(c))
}

/// The first bytes of the text without case or accents, as a number that settles most comparisons.
fn sort_prefix(text: &str) -> u128 {
    let mut bytes = [0; size_of::<u128>()];
    let mut fill = |text: &str| bytes.iter_mut().zip(text.bytes()).for_each(|(to, c)| *to = c.to_ascii_lowercase());
    if text.is_ascii() {
        fill(text)
    } else {
        fill(&bare(text).take(size_of::<u128>()).collect::<String>())
    }
    u128::from_be_bytes(bytes)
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
    levels: PlIndexSet<String>,
}

impl LabelsBuilder {
    pub fn code(&mut self, text: &str) -> u32 {
        let known = self.levels.get_index_of(text);
        let composed = || if text.is_ascii() { text.into() } else { text.nfc().collect() };
        known.unwrap_or_else(|| self.levels.insert_full(composed()).0) as u32
    }

    pub fn finish(self, codes: Vec<u32>) -> Labels {
        Labels::new(codes, self.levels.into_iter().collect())
    }
}
