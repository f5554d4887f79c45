//! A uniform random sample of rows, drawn in one pass by Algorithm L of Li (1994), ACM TOMS 20, 481-493.

use std::sync::{Arc, LazyLock};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use regex::Regex;

use super::options::Sampling;
use super::table::Reading;
use crate::bail;
use crate::data::{Column, Rows};
use crate::error::Result;
use crate::num::memory;
use crate::progress::Progress;
use crate::report::{Fact, Note};

impl Sampling {
    /// The sample of a reading, with a note that each of its columns repeats. The reader may have drawn it already.
    pub(super) fn of(self, mut reading: Reading, progress: &Progress) -> Result<Reading> {
        let all = reading.data.rows_read;
        if all <= self.size {
            return Ok(reading);
        }
        let is_read_whole = reading.data.rows() == all && reading.data.is_in_memory();
        if reading.data.rows() == all {
            let what = || format!("a sample of {} rows", self.size);
            memory::require(self.size as f64 * reading.data.columns.len() as f64, what, "take a smaller sample")?;
            let mut reservoir = Reservoir::new(self);
            reservoir.offer(all, || ());
            reading.data = reading.data.excerpt(&reservoir.drawn()?.0, progress)?;
        }
        let Reading { data, notes, .. } = &mut reading;
        let unsaid = data.warnings().into_iter().filter(|own| notes.iter().all(|note| note.message != own.message));
        notes.extend(Vec::from_iter(unsaid));
        let message =
            format!("a random sample of {} of the {all} rows of {} (seed {})", data.rows(), data.name, self.seed);
        let note = Fact::Sample.info(message).persisting();
        let mut columns: Vec<Column> = data.loaded().cloned().collect();
        if !is_read_whole {
            let warnings = columns.iter_mut().flat_map(|column| &mut Arc::make_mut(&mut column.schema).warnings);
            warnings.chain(notes.iter_mut()).for_each(qualify_rows);
        }
        columns.iter_mut().for_each(|column| column.warn(&note));
        notes.insert(0, note);
        *data = data.with_columns(columns);
        Ok(reading)
    }
}

/// A reader that has seen only the sample numbers the rows among themselves.
fn qualify_rows(note: &mut Note) {
    static NAMES_A_ROW: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\brows? \d").expect("the pattern is valid"));
    if NAMES_A_ROW.is_match(&note.message) {
        note.message.push_str(" (rows are counted within the sample)");
    }
}

/// A uniform sample of the rows that have been offered so far.
pub struct Reservoir<T> {
    size: usize,
    kept: Vec<(usize, T)>,
    offered: usize,
    /// The next row to be kept.
    next: usize,
    /// The largest key among the kept rows, if every row had a uniform key and the least were kept.
    threshold: f64,
    random: StdRng,
}

impl<T> Reservoir<T> {
    pub fn new(Sampling { size, seed }: Sampling) -> Reservoir<T> {
        Reservoir { size, kept: Vec::new(), offered: 0, next: 0, threshold: 1.0, random: StdRng::seed_from_u64(seed) }
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    /// Offers `count` more rows. `item` is called for each that is kept.
    pub fn offer(&mut self, count: usize, item: impl Fn() -> T) {
        self.offered += count;
        while self.next < self.offered {
            match self.kept.len() < self.size {
                true => self.kept.push((self.next, item())),
                false => self.kept[self.random.random_range(0..self.size)] = (self.next, item()),
            }
            self.next += 1;
            if self.kept.len() == self.size {
                self.threshold *= (self.log_uniform() / self.size as f64).exp();
                let skipped = self.log_uniform() / (-self.threshold).ln_1p();
                self.next = self.next.saturating_add(skipped as usize);
            }
        }
    }

    fn log_uniform(&mut self) -> f64 {
        (1.0 - self.random.random::<f64>()).ln()
    }

    /// The kept rows in their order, and their items.
    pub fn drawn(mut self) -> Result<(Rows, Vec<T>)> {
        if self.offered >= u32::MAX as usize {
            bail!("there are {} rows, and the most is {}", self.offered, u32::MAX - 1);
        }
        self.kept.sort_unstable_by_key(|(row, _)| *row);
        let rows = self.kept.iter().map(|(row, _)| *row).collect();
        Ok((rows, self.kept.into_iter().map(|(_, item)| item).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_as_likely_as_another() {
        let mut counts = [0.0; 20];
        for seed in 0..4000 {
            let mut reservoir = Reservoir::new(Sampling { size: 5, seed });
            reservoir.offer(counts.len(), || ());
            reservoir.drawn().unwrap().0.iter().for_each(|row| counts[row] += 1.0);
        }
        // Each count is binomial, with a mean of 1000 and a standard deviation of 27.
        assert!(counts.iter().all(|count: &f64| (count - 1000.0).abs() < 100.0), "{counts:?}");
    }
}
