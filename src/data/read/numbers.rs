//! Numbers as people write them: either decimal mark, and thousands set apart.

use unicode_normalization::UnicodeNormalization;

use super::cells::trim;
use super::spellings::Padding;

/// From here on, doubles no longer hold every whole number.
pub const FIRST_INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub const BOTH: [Mark; 2] = [Mark::Point, Mark::Comma];

    pub fn symbol(self) -> char {
        if self == Mark::Point { '.' } else { ',' }
    }

    pub fn other(self) -> Mark {
        if self == Mark::Point { Mark::Comma } else { Mark::Point }
    }
}

/// One text as a number, with nothing else to go by. `1.234` has a decimal point; `1,234` could be either, so is none.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = trim(text);
    match Mark::BOTH.map(|mark| written(text, mark)) {
        [Some(point), Some(comma)] if point != comma && text.contains(',') => None,
        [point, comma] => point.or(comma),
    }
}

/// As [`parse_number`], unless the number would lose digits.
pub fn exact_number(text: &str) -> Option<f64> {
    parse_number(text).filter(|&number| !is_too_long(text, number))
}

pub fn is_number(cell: &str) -> bool {
    Mark::BOTH.iter().any(|&mark| written(cell, mark).is_some())
}

/// A number as programs write it. With no `mark`, one that has none.
#[inline]
pub fn plain(cell: &str, mark: Option<Mark>) -> Option<f64> {
    const LONGEST: usize = 64;
    match mark {
        Some(Mark::Point) => fast_float2::parse(cell).ok(),
        _ if cell.bytes().any(|byte| byte == b'.') => None,
        None => fast_float2::parse(cell).ok(),
        Some(Mark::Comma) => {
            let mut buffer = [0; LONGEST];
            let pointed = buffer.get_mut(..cell.len())?;
            pointed.iter_mut().zip(cell.bytes()).for_each(|(to, byte)| *to = if byte == b',' { b'.' } else { byte });
            fast_float2::parse(pointed).ok()
        }
    }
}

/// The plain number that `bytes` open with, and its length. `None` also for one that is rare or may lose digits.
#[inline(always)]
pub fn leading(bytes: &[u8], mark: Option<Mark>, padding: &mut Padding) -> Option<(f64, usize)> {
    if let Some((value, length, whole)) = short(bytes, mark) {
        padding.add_decimal(&bytes[usize::from(bytes[0] == b'-')..length], whole);
        return Some((value, length));
    }
    let parsed = (mark == Some(Mark::Point)).then(|| fast_float2::parse_partial::<f64, _>(bytes).ok())?;
    parsed.filter(|(value, _)| value.abs() < FIRST_INEXACT).inspect(|&(_, length)| padding.add(&bytes[..length]))
}

/// A number without an exponent whose digits a double holds. One division then rounds it rightly (Clinger 1990, "How
/// to read floating point numbers accurately"). With it come its length and the number of digits before its mark.
#[inline(always)]
fn short(bytes: &[u8], mark: Option<Mark>) -> Option<(f64, usize, usize)> {
    const POWERS: [f64; 19] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18];
    let sign = usize::from(*bytes.first()? == b'-');
    let (whole, before) = digits(&bytes[sign..], 0);
    let has_mark = mark.is_some_and(|mark| bytes.get(sign + before) == Some(&(mark.symbol() as u8)));
    let (whole, after) = if has_mark { decimals(&bytes[sign + before + 1..], whole) } else { (whole, 0) };
    let length = sign + before + usize::from(has_mark) + after;
    let is_short = (1..POWERS.len()).contains(&(before + after)) && whole < FIRST_INEXACT as u64;
    (is_short && !matches!(bytes.get(length), Some(b'e' | b'E'))).then(|| {
        (f64::from_bits((whole as i64 as f64 / POWERS[after]).to_bits() | (sign as u64) << 63), length, before)
    })
}

/// `whole` with the digits that `bytes` open with written after it, and their count.
#[inline(always)]
fn digits(bytes: &[u8], mut whole: u64) -> (u64, usize) {
    let mut count = 0;
    while let Some(digit @ 0..10) = bytes.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        whole = whole.wrapping_mul(10).wrapping_add(digit.into());
        count += 1;
    }
    (whole, count)
}

/// [`digits`] for a longer run, whose first eight bytes are taken as one word, with no branch on their number.
#[inline(always)]
fn decimals(bytes: &[u8], whole: u64) -> (u64, usize) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    const SCALES: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let Some((word, rest)) = bytes.split_first_chunk() else { return digits(bytes, whole) };
    let values = u64::from_le_bytes(*word) ^ (u64::from(b'0') * EACH_BYTE);
    // Adding 118 sets the top bit of a byte over 9. Only such a byte can carry into the next.
    let count = ((values.wrapping_add(118 * EACH_BYTE) | values) & (128 * EACH_BYTE)).trailing_zeros() / 8;
    let ones = values.unbounded_shl(64 - 8 * count);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let eight = (fours & 0xffff) * 10_000 + (fours >> 32);
    let whole = whole.wrapping_mul(SCALES[count as usize]).wrapping_add(eight);
    let (whole, more) = if count == 8 { digits(rest, whole) } else { (whole, 0) };
    (whole, count as usize + more)
}

/// A plain number, or one with thousands separators, a typographic minus or full-width digits.
pub fn written(cell: &str, mark: Mark) -> Option<f64> {
    plain(cell, Some(mark)).or_else(|| {
        if cell.is_ascii() || cell.starts_with(char::is_alphabetic) {
            return grouped(cell, mark);
        }
        // Compatibility forms make plain digits and spaces, but would also turn 10² into 102.
        let simple = |c: char| !c.is_numeric() || c.is_ascii_digit() || ('０'..='９').contains(&c);
        let cell = cell.chars().all(simple).then(|| cell.nfkc().collect::<String>())?;
        let cell = cell.replace(['\u{2212}', '\u{2013}'], "-").replace('\u{2019}', "'");
        plain(&cell, Some(mark)).or_else(|| grouped(&cell, mark))
    })
}

/// `1,234,567.8`, `1.234.567,8`, `1 234 567`, `1'234'567` or India's `12,34,567`.
fn grouped(cell: &str, mark: Mark) -> Option<f64> {
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    if !unsigned.starts_with(|c| matches!(c, '1'..='9')) {
        return None;
    }
    let (whole, fraction) = unsigned.split_once(mark.symbol()).unwrap_or((unsigned, ""));
    let gap =
        whole.chars().find(|c| !c.is_ascii_digit()).filter(|&c| [mark.other().symbol(), ' ', '\''].contains(&c))?;
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(gap);
    let first = groups.next()?;
    let last = groups.next_back()?;
    let between = |size| first.len() <= size && groups.clone().all(|group| group.len() == size);
    let regular = last.len() == 3 && (between(3) || (gap == ',' && between(2)));
    (regular && whole.split(gap).all(digits) && digits(fraction)).then(|| plain(&cell.replace(gap, ""), Some(mark)))?
}

/// Whether `cell`, which reads as `value`, is a whole number that loses digits as a double.
#[inline]
pub fn is_too_long(cell: &str, value: f64) -> bool {
    let cell = cell.strip_prefix('-').unwrap_or(cell);
    let value = value.abs();
    value >= FIRST_INEXACT
        && cell.bytes().all(|byte| byte.is_ascii_digit())
        && cell.trim_matches('0').len() > f64::DIGITS as usize
        && format!("{value:.0}") != cell.trim_start_matches('0')
}
