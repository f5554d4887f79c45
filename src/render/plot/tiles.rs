//! Draws values in their places, and their legend. Each has a symbol as well as a colour, so that either tells it.

use std::ops::Range;

use super::canvas::{Canvas, Depth, Glyph};
use super::scale::{Bars, Extent, Scale, Spacing};
use crate::render::{Charset, Ink, Line, Tone};
use crate::report::plot::{Axis, Tiles};

/// A colour scale, from values to tones.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub extent: Extent,
    is_signed: bool,
}

impl Ramp {
    pub fn of(tiles: &Tiles) -> Ramp {
        let mut extent = Extent::EMPTY;
        extent.cover(tiles.values.iter());
        if tiles.is_signed {
            extent.cover(&[-extent.low, -extent.high]);
        }
        Ramp { extent: extent.opened(false), is_signed: tiles.is_signed }
    }

    pub fn tone(self, value: f64) -> Tone {
        Tone { level: (256.0 * (value - self.extent.low) / self.extent.length()) as u8, is_signed: self.is_signed }
    }
}

/// The values that fall in one place.
#[derive(Clone, Copy, Default)]
pub struct TileBin {
    sum: f64,
    count: f64,
}

impl TileBin {
    pub fn add(&mut self, value: f64) {
        *self = TileBin { sum: self.sum + value, count: self.count + 1.0 };
    }

    pub fn mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// The position, the place and the value of each tile that has them all.
pub fn present(tiles: &Tiles) -> impl Iterator<Item = (usize, [f64; 2], f64)> {
    let all = tiles.x.iter().zip(tiles.y.iter()).zip(tiles.values.iter()).enumerate();
    all.map(|(index, ((&x, &y), &value))| (index, [x, y], value))
        .filter(|(_, [x, y], value)| x.is_finite() && y.is_finite() && value.is_finite())
}

pub fn draw(canvas: &mut Canvas, tiles: &Tiles) {
    let window = canvas.window;
    let width = canvas.width;
    let ramp = Ramp::of(tiles);
    // For each cell: its upper half, its lower half, and the whole.
    let mut bins = vec![[TileBin::default(); 3]; width * canvas.height];
    for (_, place, value) in present(tiles) {
        let [across, up] = tiles.bounds(place);
        for column in covered(&window.x, across, 1) {
            for half in covered(&window.y, up, 2) {
                bins[window.row(half / 2) * width + column][1 - half % 2].add(value);
            }
            covered(&window.y, up, 1).for_each(|place| bins[window.row(place) * width + column][2].add(value));
        }
    }
    for (index, bins) in bins.iter().enumerate() {
        let [upper, lower, whole] = bins.map(|bin| bin.mean().map(|mean| ramp.tone(mean)));
        let Some(whole) = whole.or(upper).or(lower) else { continue };
        canvas.put(index % width, index / width, glyph(tiles, whole, [upper, lower], canvas.charset));
    }
    label(canvas, tiles, ramp);
}

/// The places, each cut into `parts`, whose middles lie under a tile; for a smaller tile, the one that holds it.
fn covered(scale: &Scale, ends: [f64; 2], parts: usize) -> Range<usize> {
    /// An edge on the very middle of a place must round alike for the tiles on both its sides, or a stripe stays blank.
    const TIE_BREAK: f64 = 1e-6;
    let middle = (ends[0] + ends[1]) / 2.0;
    let position = |value: f64| scale.position(value) * parts as f64;
    let [mut start, mut end] = ends.map(|edge| (position(edge) + TIE_BREAK).round());
    if start >= end {
        (start, end) = (position(middle).floor(), position(middle).floor() + 1.0);
    }
    start as usize..(end as usize).min(scale.places * parts)
}

fn glyph(tiles: &Tiles, whole: Tone, [upper, lower]: [Option<Tone>; 2], charset: Charset) -> Glyph {
    // Signed values gather near zero, so its class is the narrowest.
    let symbols: &[char] = match (charset, tiles.is_signed, tiles.size.is_some()) {
        (Charset::Ascii, true, _) => &['=', '=', '-', '-', '.', '+', '+', '#', '#'],
        (Charset::Ascii, false, _) => &['.', ':', 'o', '#', '@'],
        (_, true, _) => &['▼', '▼', '▽', '▿', '·', '▵', '△', '▲', '▲'],
        (_, false, true) => &['·', '░', '▒', '▓', '█'],
        (_, false, false) => &['∘', '○', '◎', '◉', '●'],
    };
    let ink = match tiles.size {
        None => Ink::Toned(whole),
        Some(_) => charset.pick(Ink::Halves(upper, lower), Ink::OnTone(whole)),
    };
    Glyph { symbol: whole.among(symbols), ink, depth: Depth::Band }
}

/// Writes each label in the middle of its tile, if there is room for it and a space.
fn label(canvas: &mut Canvas, tiles: &Tiles, ramp: Ramp) {
    let window = canvas.window;
    let [_, height] = tiles.size.unwrap_or_default();
    let has_own_rows = window.y.position(height) - window.y.position(0.0) > 0.999;
    for (index, place, value) in present(tiles).filter(|_| has_own_rows) {
        let [across, up] = tiles.bounds(place);
        let Some(text) = tiles.labels.get(index) else { return };
        let text = Line::new(text, Ink::Plain).spell(canvas.charset);
        let ink = Ink::OnTone(ramp.tone(value));
        let columns = covered(&window.x, across, 1);
        let places = covered(&window.y, up, 1);
        let length = text.width();
        let text = text.to_string();
        // The canvas has a character to a cell.
        if length < columns.len() && length == text.chars().count() {
            for place in places.clone() {
                let text = if place == places.start + places.len() / 2 { text.as_str() } else { "" };
                let text = format!("{text:^0$}", columns.len());
                canvas.write(columns.start, window.row(place), &text, ink, Depth::Guide);
            }
        }
    }
}

/// A bar of all the tones with round values beside it, a line for each of at most `rows`.
pub fn legend(tiles: &Tiles, rows: usize, charset: Charset) -> Vec<Line> {
    const MOST_ROWS: usize = 15;
    /// Shorter labels take as much room, so that maps side by side come out the same size.
    const USUAL_LABEL: usize = 3;
    if !tiles.labels.is_empty() {
        return Vec::new();
    }
    let ramp = Ramp::of(tiles);
    let rows = rows.min(MOST_ROWS);
    let least = if rows < 8 { |_| 1 } else { |_| 2 };
    let (scale, ticks) =
        Scale::fit(&Axis::default(), ramp.extent, rows, Spacing { ideal: 2.5, least, bars: Bars::None });
    let widest = ticks.iter().map(|tick| tick.label.len()).fold(USUAL_LABEL, usize::max);
    let line = |place: usize| {
        let [upper, lower, whole] = [0.75, 0.25, 0.5].map(|part| ramp.tone(scale.value(place as f64 + part)));
        let Glyph { symbol, ink, .. } = glyph(tiles, whole, [Some(upper), Some(lower)], charset);
        let sample = symbol.to_string().repeat(if tiles.size.is_some() { 2 } else { 1 });
        let label = ticks.iter().find(|tick| tick.place == place).map_or("", |tick| &tick.label);
        Line::blank(2).with(sample, ink).then(Line::new(label, Ink::Label).align_right(widest + 1))
    };
    (0..rows).rev().map(line).collect()
}
