//! Numbers as text: rounded for people, alone or in a column, and with every digit for programs.

use std::io::{self, Write};

use crate::lang::number_text;
use crate::report::Format;

/// Up to here a double holds every whole number.
const LARGEST_EXACT_WHOLE: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
const SMALLEST_P: f64 = 1e-4;
/// The significant digits of a result.
const FIGURE_DIGITS: usize = 4;
/// The significant digits of data that was computed rather than typed, as in R.
const COMPUTED_DIGITS: usize = 7;
/// Any decimal of this many digits survives in a double; further digits are rounding noise.
const FAITHFUL_DIGITS: usize = f64::DIGITS as usize;

/// One number for people. NaN is `NA`.
pub fn number(value: f64, format: Format) -> String {
    Notation::of([value].into_iter(), format).write(value)
}

/// How the numbers of a column are written. All have the same decimals, unless their size calls for an exponent.
pub(super) struct Notation {
    format: Format,
    decimals: usize,
    /// The sizes that are written without an exponent.
    plain: std::ops::Range<f64>,
    /// The significant digits before an exponent.
    digits: usize,
}

impl Notation {
    pub fn of(values: impl Iterator<Item = f64> + Clone, format: Format) -> Notation {
        let fixed = |decimals| Notation { format, decimals, plain: 0.0..1e15, digits: FIGURE_DIGITS };
        let sizes = values.map(f64::abs).filter(|size| size.is_finite() && *size > 0.0);
        match format {
            Format::Decimals(decimals) => fixed(decimals.into()),
            Format::PValue => fixed(4),
            Format::Share => fixed(3),
            Format::Figure => Notation::rounded(sizes, FIGURE_DIGITS, 1e9, format),
            Format::Exact if sizes.clone().any(is_computed) => Notation::rounded(sizes, COMPUTED_DIGITS, 1e15, format),
            Format::Exact => {
                let plain = 1e-6..LARGEST_EXACT_WHOLE.next_up();
                let decimals = sizes.filter(|size| plain.contains(size)).fold(0, |most, size| {
                    if ends_within(size, most) { most } else { most.max(decimals_for(size, FAITHFUL_DIGITS)) }
                });
                Notation { format, decimals, plain, digits: FAITHFUL_DIGITS }
            }
        }
    }

    /// The largest number gets `digits` significant digits, and no other has fewer than three.
    fn rounded(sizes: impl Iterator<Item = f64> + Clone, digits: usize, too_large: f64, format: Format) -> Notation {
        const FEWEST_DIGITS: usize = 3;
        let sizes = sizes.filter(move |size| *size < too_large);
        let largest = sizes.clone().fold(0.0, f64::max);
        // Smaller numbers would stretch the whole column for their sake.
        let too_small = (largest * 1e-8).max(if largest < 1.0 { 1e-4 } else { 1e-3 });
        let plain = sizes.filter(|size| *size >= too_small);
        let for_largest = (digits as i32 - 1 - decompose(largest, digits).1).max(0) as usize;
        let needs = |size| decimals_for(size, FEWEST_DIGITS).max(decimals_for(size, digits).min(for_largest));
        // Working out digits is slow, and most numbers of a long column plainly need no more than it has by then.
        let decimals = plain.fold(0, |most, size| {
            let has_enough = most >= for_largest && size * ten_to(most) >= ten_to(FEWEST_DIGITS - 1);
            if has_enough || ends_within(size, most) { most } else { most.max(needs(size)) }
        });
        Notation { format, decimals, plain: too_small..too_large, digits }
    }

    /// Whether a number is written with the decimals that the column shares.
    pub fn is_plain(&self, value: f64) -> bool {
        !self.is_below_least_p(value) && (value == 0.0 || self.plain.contains(&value.abs()))
    }

    fn is_below_least_p(&self, value: f64) -> bool {
        self.format == Format::PValue && value < SMALLEST_P
    }

    pub fn write(&self, value: f64) -> String {
        if !value.is_finite() {
            return number_text(value);
        }
        if self.is_below_least_p(value) {
            return format!("<{SMALLEST_P}");
        }
        if self.is_plain(value) {
            return fixed(value, self.decimals);
        }
        let (mantissa, exponent) = decompose(value, self.digits);
        format!("{mantissa}e{exponent:+03}")
    }
}

/// A number to `decimals` places, with no sign on a zero.
pub(super) fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    match text.strip_prefix('-') {
        Some(size) if size.bytes().all(|byte| matches!(byte, b'0' | b'.')) => size.into(),
        _ => text,
    }
}

/// The mantissa to `digits` significant digits, less the zeros at its end, and the exponent.
pub(super) fn decompose(value: f64, digits: usize) -> (String, i32) {
    let text = format!("{value:.*e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.trim_end_matches('0').trim_end_matches('.').into(), exponent.parse().unwrap_or_default())
}

/// The fewest decimals that show a number to `digits` significant digits.
fn decimals_for(size: f64, digits: usize) -> usize {
    let (mantissa, exponent) = decompose(size, digits);
    (mantissa.len().saturating_sub("0.".len()) as i32 - exponent).max(0) as usize
}

fn ten_to(power: usize) -> f64 {
    10_f64.powi(power as i32)
}

/// Whether `decimals` places hold all of a number.
fn ends_within(size: f64, decimals: usize) -> bool {
    (size * ten_to(decimals)).round() / ten_to(decimals) == size
}

/// Whether a number's digits run on to the end of a double, as those of typed ones do not.
fn is_computed(size: f64) -> bool {
    let is_plainly_short = as_whole(size).is_some() || (size < 1e7 && ends_within(size, 6));
    !is_plainly_short && decompose(size, FAITHFUL_DIGITS).0.len() >= FAITHFUL_DIGITS
}

fn as_whole(value: f64) -> Option<i64> {
    let whole = value as i64;
    (whole as f64 == value && value.abs() <= LARGEST_EXACT_WHOLE).then_some(whole)
}

/// The shortest digits that read back as the same finite number; a whole one has no `.0`.
pub(super) fn write_exactly(out: &mut impl Write, value: f64) -> io::Result<()> {
    Ok(match as_whole(value) {
        Some(whole) => serde_json::to_writer(out, &whole),
        None => serde_json::to_writer(out, &value),
    }?)
}
