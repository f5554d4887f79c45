//! Cells that differ, but are read as one number: `1.1` and `1.10`, `007` and `7`, `1E3` and `1000`.

use std::sync::Arc;

use polars::prelude::{PlHashMap, PlIndexMap};

use crate::data::Spellings;

/// How the cells of a column of plain numbers are padded with zeros. Most columns are known by this alone to spell each
/// number in one way: either no cell is padded, or none is shorter than a padded one.
#[derive(Clone, Copy, Default)]
pub struct Padding {
    /// The lengths that occur of the whole part, and of the rest from the decimal mark on. Length n sets bit 2n, or
    /// bit 2n + 1 if the whole part starts with 0, or the rest ends with 0 or with the mark.
    lengths: [u64; 2],
    /// Whether a cell is like `1E3` or `+7`.
    has_code: bool,
    /// Whether a cell is like `1e-04`, as programs write very small and very large numbers.
    has_scientific: bool,
}

impl Padding {
    /// Takes in a number without a sign or an exponent, which has `whole` digits before its mark.
    #[inline(always)]
    pub fn add_decimal(&mut self, digits: &[u8], whole: usize) {
        let (Some(&first), Some(&last)) = (digits.first(), digits.last()) else { return };
        self.lengths[0] |= 1 << (2 * whole.min(31) + usize::from(first == b'0'));
        // Both decimal marks sort before the digits.
        self.lengths[1] |= 1 << (2 * (digits.len() - whole).min(31) + usize::from(last <= b'0'));
    }

    /// Takes in any plain number.
    pub fn add(&mut self, cell: &[u8]) {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        match digits.iter().position(|&byte| byte > b'9') {
            _ if digits.first() == Some(&b'+') => self.has_code = true,
            None => self.add_decimal(digits, digits.iter().take_while(|byte| byte.is_ascii_digit()).count()),
            // Inf and NaN.
            Some(0) => {}
            Some(_) if digits.iter().all(u8::is_ascii_alphanumeric) => self.has_code = true,
            Some(_) => self.has_scientific = true,
        }
    }

    pub fn merge(&mut self, other: Padding) {
        self.lengths = [0, 1].map(|part| self.lengths[part] | other.lengths[part]);
        self.has_code |= other.has_code;
        self.has_scientific |= other.has_scientific;
    }

    /// Whether the cells of a column of so many `rows` have to be compared.
    pub fn may_differ(&self, rows: usize) -> bool {
        /// Almost every longer column of computed numbers has a tiny one, and would be read twice for it.
        const MOST_SCIENTIFIC_ROWS: usize = 20_000;
        const PADDED: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let has_shorter = |lengths: &u64| {
            (lengths & PADDED).checked_ilog2().is_some_and(|longest| longest / 2 > lengths.trailing_zeros() / 2)
        };
        self.lengths.iter().any(has_shorter) || self.has_code || (self.has_scientific && rows <= MOST_SCIENTIFIC_ROWS)
    }
}

/// The `numbers` of the `column` whose `cells` differ, each with two of its spellings in the order of the rows.
pub fn find<'a>(column: &str, cells: impl Iterator<Item = &'a str> + Clone, numbers: &[f64]) -> Vec<Spellings> {
    // By their bits, so that the -0.00 of a rounded number is not a spelling of 0.00.
    let keyed = cells.zip(numbers).filter(|(_, number)| number.is_finite()).map(|(cell, x)| (x.to_bits(), cell));
    let mut first_cells: PlHashMap<u64, Option<&str>> =
        keyed.clone().filter(|(_, cell)| !is_shortest(cell)).map(|(bits, _)| (bits, None)).collect();
    if first_cells.is_empty() {
        return Vec::new();
    }
    let mut pairs = PlIndexMap::default();
    for (bits, cell) in keyed {
        if let Some(first) = first_cells.get_mut(&bits).map(|first| *first.get_or_insert(cell))
            && first != cell
        {
            pairs.entry(bits).or_insert([first, cell]);
        }
    }
    let column: Arc<str> = column.into();
    let spellings = |(bits, cells): (u64, [&str; 2])| Spellings {
        number: f64::from_bits(bits),
        cells: cells.map(String::from),
        column: column.clone(),
    };
    pairs.into_iter().map(spellings).collect()
}

/// Whether `cell` is digits and at most a decimal mark, with no zero to spare.
fn is_shortest(cell: &str) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let (whole, rest) = digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
    matches!(whole, [b'0'] | [b'1'..=b'9', ..])
        && match rest {
            [] => true,
            [b'.' | b',', middle @ .., b'1'..=b'9'] => middle.iter().all(u8::is_ascii_digit),
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_pair_of_spellings_is_missed(cells in prop::collection::vec(r"\+?([01]{1,2}\.?|[01]?\.[01]{1,2})(e\+?[01])?", 2)) {
            let numbers: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
            let mut padding = Padding::default();
            cells.iter().for_each(|cell| padding.add(cell.as_bytes()));
            let is_pair = numbers[0] == numbers[1] && cells[0] != cells[1];
            prop_assert_eq!(find("x", cells.iter().map(String::as_str), &numbers).len(), usize::from(is_pair));
            prop_assert!(padding.may_differ(2) || !is_pair);
        }
    }
}
