//! Cells that differ, but are read as one number: `1.1` and `1.10`, `007` and `7`, `1E3` and `1000`.

use std::sync::Arc;

use polars::prelude::{PlHashMap, PlIndexMap};

use crate::data::Spellings;

/// How the cells of a column of plain numbers are padded with zeros. Most columns are known by this alone to spell each
/// number in one way: either no cell is padded, or none is shorter than a padded one.
#[derive(Clone, Copy)]
pub struct Padding {
    /// The least length of the whole part and of the rest, which starts at the decimal mark.
    shortest: [u32; 2],
    /// The greatest length of a whole part that starts with 0, and of a rest that ends with 0 or with the mark.
    longest_padded: [u32; 2],
    /// Whether a cell is like `1E3` or `+7`.
    has_code: bool,
    /// Whether a cell is like `1e-04`, as programs write very small and very large numbers.
    has_scientific: bool,
}

impl Default for Padding {
    fn default() -> Padding {
        Padding { shortest: [u32::MAX; 2], longest_padded: [0; 2], has_code: false, has_scientific: false }
    }
}

impl Padding {
    /// Takes in a number without a sign or an exponent, which has `whole` digits before its mark.
    #[inline(always)]
    pub fn add_decimal(&mut self, digits: &[u8], whole: usize) {
        let (Some(&first), Some(&last)) = (digits.first(), digits.last()) else { return };
        let lengths = [whole as u32, (digits.len() - whole) as u32];
        // Both decimal marks sort before the digits.
        let is_padded = [first == b'0', last <= b'0'];
        for part in 0..2 {
            self.shortest[part] = self.shortest[part].min(lengths[part]);
            self.longest_padded[part] = self.longest_padded[part].max(lengths[part] * u32::from(is_padded[part]));
        }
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
        for part in 0..2 {
            self.shortest[part] = self.shortest[part].min(other.shortest[part]);
            self.longest_padded[part] = self.longest_padded[part].max(other.longest_padded[part]);
        }
        self.has_code |= other.has_code;
        self.has_scientific |= other.has_scientific;
    }

    /// Whether the cells of a column of so many `rows` have to be compared.
    pub fn may_differ(&self, rows: usize) -> bool {
        /// Almost every longer column of computed numbers has a tiny one, and would be read twice for it.
        const MOST_SCIENTIFIC_ROWS: usize = 20_000;
        (0..2).any(|part| self.longest_padded[part] > self.shortest[part])
            || self.has_code
            || (self.has_scientific && rows <= MOST_SCIENTIFIC_ROWS)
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
