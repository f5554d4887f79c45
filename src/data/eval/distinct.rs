//! Runs a slow function once for each distinct combination of its arguments, on every core.

use std::sync::Arc;

use polars::prelude::PlIndexSet;
use unicode_normalization::UnicodeNormalization;

use super::{Scope, common_length};
use crate::data::passes::{self, tabulate, tabulate_serial};
use crate::data::ranks::Ranks;
use crate::data::{Labels, Numbers, Values};
use crate::error::Result;
use crate::num::memory;
use crate::progress::Progress;

/// The room that a short text takes with its entry in an index, in numbers.
const NUMBERS_PER_TEXT: usize = 12;

pub struct Distinct<'a> {
    /// Each row's combination. A code past the end means the last one.
    of_row: Arc<Vec<u32>>,
    count: usize,
    /// Each argument, with a value for each combination or one for all.
    parts: Vec<Values>,
    progress: &'a Progress,
}

/// The arguments' values in one combination.
#[derive(Clone, Copy)]
pub struct Combination<'a> {
    parts: &'a [Values],
    index: usize,
}

impl<'a> Combination<'a> {
    pub fn text(self, part: usize) -> Option<&'a str> {
        let labels = self.parts[part].as_labels()?;
        labels.get(self.index.min(labels.codes.len() - 1))
    }

    pub fn number(self, part: usize) -> Option<f64> {
        let numbers = self.parts[part].as_numbers()?;
        Some(numbers[self.index.min(numbers.len() - 1)]).filter(|number| !number.is_nan())
    }
}

impl<'a> Distinct<'a> {
    pub fn new(scope: &Scope<'a>, mut parts: Vec<Values>) -> Result<Distinct<'a>> {
        let progress = scope.progress;
        let length = common_length(parts.iter().map(Values::len))?;
        let mut varying: Vec<&mut Values> = parts.iter_mut().filter(|part| part.len() == length).collect();
        if let [Values::Text(only) | Values::Factor(only)] = &mut varying[..] {
            let count = only.levels.len() + 1;
            let levels = (0..count as u32 - 1).chain([Labels::MISSING]).collect();
            let of_row = std::mem::replace(&mut only.codes, Arc::new(levels));
            return Ok(Distinct { of_row, count, parts, progress });
        }
        let ranks = combinations(varying.iter().map(|part| &**part), length, progress)?;
        let mut examples = vec![u32::MAX; ranks.count];
        tabulate_serial(length, progress, |row| examples[ranks.of_row[row] as usize] = row as u32)?;
        for part in varying {
            *part = part.gather(ranks.count, progress, |rank| examples[rank] as usize)?;
        }
        Ok(Distinct { of_row: Arc::new(ranks.of_row), count: ranks.count, parts, progress })
    }

    fn each<T: Send>(&self, f: impl Fn(Combination) -> T + Sync) -> Result<Vec<T>> {
        tabulate(self.count, self.progress, |index| f(Combination { parts: &self.parts, index }))
    }

    fn by_row<T: Copy + Send + Sync>(&self, results: &[T]) -> Vec<T> {
        passes::map(&self.of_row, |index| results[(index as usize).min(results.len() - 1)])
    }

    pub fn numbers(&self, f: impl Fn(Combination) -> Option<f64> + Sync) -> Result<Numbers> {
        Ok(Arc::new(self.by_row(&self.each(|values| f(values).unwrap_or(f64::NAN))?)))
    }

    pub fn logicals(&self, f: impl Fn(Combination) -> Option<bool> + Sync) -> Result<Values> {
        self.numbers(|values| f(values).map(f64::from)).map(Values::Logical)
    }

    pub fn texts(&self, f: impl Fn(Combination) -> Option<String> + Sync) -> Result<Labels> {
        memory::require_values(self.count, NUMBERS_PER_TEXT)?;
        let composed = |text: String| if text.is_ascii() { text } else { text.nfc().collect() };
        let mut texts = self.each(|values| f(values).map(composed))?.into_iter();
        let mut levels = PlIndexSet::default();
        let code = |_| texts.next().flatten().map_or(Labels::MISSING, |text| levels.insert_full(text).0 as u32);
        let codes = tabulate_serial(self.count, self.progress, code)?;
        Ok(Labels::new(self.by_row(&codes), levels.into_iter().collect()))
    }
}

/// A number for each combination of `parts`, which all have `length` values, in no useful order.
pub fn combinations<'a>(parts: impl Iterator<Item = &'a Values>, length: usize, progress: &Progress) -> Result<Ranks> {
    // As a factor, text is ranked by its codes, and need not be sorted.
    let unsorted = |part: &Values| part.as_labels().map_or_else(|| part.clone(), |own| Values::Factor(own.clone()));
    let mut each = parts.map(|part| Ranks::new(&unsorted(part), progress));
    let first = each.next().unwrap_or_else(|| Ok(Ranks { of_row: vec![0; length], count: 1 }))?;
    each.try_fold(first, |outer, inner| outer.then(&inner?, progress))
}
