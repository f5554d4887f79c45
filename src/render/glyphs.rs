//! Pictures that fit in a cell of a table.

use super::{Charset, Ink, Line};

/// The cells on each side of zero in an [`interval`].
const REACH: i32 = 5;
pub(super) const INTERVAL_WIDTH: usize = 2 * REACH as usize + 1;

/// A cell filled from below, by eighths.
pub(super) const RISING: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A histogram with a character for each count. Only a count of zero is blank.
///
/// The tallest stops short of the top of its cell, or the sparklines of a list would run into each other.
pub fn sparkline(counts: &[usize], charset: Charset) -> String {
    let heights = charset.pick(RISING, [' ', '_', '.', ':', '-', '=', '+', '*', '#']);
    let tallest = counts.iter().copied().fold(1, usize::max);
    let top = charset.pick(6.0, 8.0);
    counts.iter().map(|&count| heights[(count as f64 / tallest as f64 * top).ceil() as usize]).collect()
}

/// A bar that fills `share` of `width` cells, without the blank rest.
pub fn bar(share: f64, width: usize, charset: Charset) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * 8.0 * width as f64).round() as usize;
    match charset {
        Charset::Unicode => "█".repeat(eighths / 8) + EIGHTHS[eighths % 8],
        Charset::Ascii => "#".repeat((eighths + 4) / 8),
    }
}

/// An estimate and its interval, scaled to their own size, with zero in the middle.
pub(super) fn interval(estimate: f64, low: f64, high: f64, charset: Charset) -> Line {
    if ![estimate, low, high].iter().all(|value| value.is_finite()) {
        return Line::default();
    }
    let size = low.abs().max(high.abs()).max(estimate.abs());
    // Only zero itself lands in the middle, so that rounding never changes the side that a limit is on.
    let cell = |value: f64| match value {
        0.0 => 0,
        _ => (value.abs() / size * f64::from(REACH)).round().max(1.0).copysign(value) as i32,
    };
    let span = cell(low)..=cell(high);
    let ink = if span.contains(&0) { Ink::Plain } else { Ink::Fit };
    (-REACH..=REACH).fold(Line::default(), |line, at| match (at, span.contains(&at)) {
        _ if at == cell(estimate) => line.with(charset.pick("●", "o"), ink),
        (0, true) => line.with(charset.pick("┼", "+"), ink),
        (0, false) => line.with(charset.pick("│", "|"), Ink::Faint),
        (_, true) => line.with(charset.pick("─", "-"), ink),
        (_, false) => line.with(" ", Ink::Plain),
    })
}
