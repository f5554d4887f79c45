//! Draws curves, bands and straight lines, on a grid of two by four braille dots to a cell.

use textplots::{Chart, Plot as _, Shape};

use super::canvas::{Canvas, Depth, Glyph, Window};
use super::scale::Scale;
use super::symbols;
use crate::render::Charset;
use crate::report::plot::{Layer, Mark, Points, Role};

const BLANK_BRAILLE: u32 = 0x2800;
/// The bit of each dot of a braille character, by row from the top and then by column.
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
const LEFT_DOTS: u8 = DOTS[0][0] | DOTS[1][0] | DOTS[2][0] | DOTS[3][0];
/// textplots panics on a canvas of fewer dots across.
const NARROWEST_CHART: usize = 32;

/// The height in rows below which a band is drawn by its edges.
const THIN_BAND: f64 = 1.5;

type Position = [f64; 2];

pub fn draw(canvas: &mut Canvas, layers: &[Layer]) {
    let window = canvas.window;
    let charset = canvas.charset;
    for Layer { mark, role, .. } in layers {
        let depth = if *role == Role::Guide { Depth::Guide } else { Depth::Curve };
        let (horizontal, vertical) = symbols::rules(*role, charset);
        let glyph = |symbol| Glyph { symbol, ink: symbols::ink(*role), depth };
        match mark {
            Mark::Horizontal(y) if let Some(place) = window.y.place(*y) => {
                // ASCII has one dash for guides and for curves, so a guide gets gaps.
                let columns = (0..canvas.width).step_by(if *role == Role::Guide { charset.pick(1, 2) } else { 1 });
                columns.for_each(|column| canvas.put(column, window.row(place), glyph(horizontal)));
            }
            Mark::Vertical(x) if let Some(column) = window.x.place(*x) => {
                (0..canvas.height).for_each(|row| canvas.put(column, row, glyph(vertical)));
            }
            Mark::Line { x, y } => {
                for (column, row, dots) in trace(window, x, y) {
                    if let Some(symbol) = stroke(dots, *role, charset) {
                        canvas.put(column, row, glyph(merged(canvas.get(column, row), glyph(symbol))));
                    }
                }
            }
            Mark::Band { x, low, high } => band(canvas, x, low, high, *role),
            _ => {}
        }
    }
}

/// Writes each curve's letter on it here and there, where that hides no point.
pub fn tag(canvas: &mut Canvas, layers: &[Layer]) {
    const TAG_SPACING: usize = 40;
    for layer in layers {
        let Some(symbol) = symbols::tag(layer, layers) else { continue };
        let ink = symbols::ink(layer.role);
        let cells = (0..canvas.width).flat_map(|column| (0..canvas.height).map(move |row| (column, row)));
        let is_own = |glyph: Glyph| glyph.depth == Depth::Curve && glyph.ink == ink;
        let own: Vec<_> = cells.filter(|&(column, row)| canvas.get(column, row).is_some_and(is_own)).collect();
        for stretch in own.chunks_exact((own.len() / own.len().div_ceil(TAG_SPACING).max(1)).max(1)) {
            // A letter is clearest with nothing else around it, and midway along its stretch.
            let clutter = |&(index, &(column, row)): &(usize, &(usize, usize))| {
                let around = (-2..=2).flat_map(|across| (-1..=1).map(move |down| (across, down)));
                let near = around.filter_map(|(across, down)| {
                    canvas.get(column.checked_add_signed(across)?, row.checked_add_signed(down)?)
                });
                let others = near.filter(|&glyph| glyph.depth >= Depth::Curve && !is_own(glyph)).count();
                4 * others + index.abs_diff(stretch.len() / 2)
            };
            if let Some((_, &(column, row))) = stretch.iter().enumerate().min_by_key(clutter) {
                canvas.put(column, row, Glyph { symbol, ink, depth: Depth::Name });
            }
        }
    }
}

/// A dot for each point, which shows a shape in a plot of too few rows for whole characters.
pub fn dot(canvas: &mut Canvas, points: &Points, role: Role) {
    let window = canvas.window;
    for (&x, &y) in points.x.iter().zip(points.y.iter()) {
        let Some((column, row)) = window.cell(x, y) else { continue };
        let (across, up) = ((2.0 * window.x.position(x)) as usize % 2, (4.0 * window.y.position(y)) as usize % 4);
        let Some(symbol) = braille(DOTS[3 - up][across]) else { continue };
        let glyph = Glyph { symbol, ink: symbols::ink(role), depth: Depth::Point };
        canvas.put(column, row, Glyph { symbol: merged(canvas.get(column, row), glyph), ..glyph });
    }
}

/// The cells that a curve passes through, each with its dots.
fn trace(window: Window, x: &[f64], y: &[f64]) -> Vec<(usize, usize, u8)> {
    let strokes = strokes(window, x, y);
    let shapes: Vec<Shape> = strokes.iter().map(|stroke| Shape::Lines(stroke)).collect();
    // One unit of the chart is one dot, as its 32-bit numbers cannot hold the data's.
    let width = (2 * window.x.places).max(NARROWEST_CHART) as u32;
    let height = 4 * window.y.places as u32 - 1;
    let mut chart = Chart::new_with_y_range(width, height, 0.0, width as f32, 0.0, height as f32);
    let chart = shapes.iter().fold(&mut chart, |chart, shape| chart.lineplot(shape));
    chart.figures();
    let frame = chart.frame();
    let cells = frame.lines().enumerate().flat_map(|(row, line)| {
        line.chars().enumerate().filter_map(move |(column, symbol)| Some((column, row, dots_of(symbol)?)))
    });
    cells.collect()
}

/// The unbroken parts of a curve that are in view, in dots from the bottom left.
fn strokes(window: Window, x: &[f64], y: &[f64]) -> Vec<Vec<(f32, f32)>> {
    let positions = x.iter().zip(y).map(|(&x, &y)| [window.x.position(x), window.y.position(y)]);
    let dot = |[across, up]: Position| ((2.0 * across).floor() as f32, (4.0 * up).floor() as f32);
    let mut strokes: Vec<Vec<(f32, f32)>> = Vec::new();
    for (from, to) in positions.clone().zip(positions.skip(1)).filter_map(|(from, to)| clip(from, to, window)) {
        let (from, to) = (dot(from), dot(to));
        match strokes.last_mut() {
            Some(stroke) if stroke.last() == Some(&from) => stroke.extend((to != from).then_some(to)),
            _ => strokes.push(vec![from, to]),
        }
    }
    strokes
}

/// The part of a segment that is in view (Liang and Barsky 1984, ACM Transactions on Graphics 3, 1-22).
fn clip(from: Position, to: Position, window: Window) -> Option<(Position, Position)> {
    let views = [window.x.view, window.y.view];
    let (mut enters, mut leaves) = (0.0_f64, 1.0_f64);
    for (axis, view) in views.iter().enumerate() {
        let run = to[axis] - from[axis];
        if !run.is_finite() || from[axis].max(to[axis]) < view.low || from[axis].min(to[axis]) > view.high {
            return None;
        }
        if run != 0.0 {
            let [a, b] = [view.low, view.high].map(|edge| (edge - from[axis]) / run);
            (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
        }
    }
    let at = |share: f64| {
        [0, 1].map(|axis| (from[axis] * (1.0 - share) + to[axis] * share).max(views[axis].low).min(views[axis].high))
    };
    (enters <= leaves).then(|| (at(enters), at(leaves)))
}

/// The character for a curve's dots in one cell. A guide is dotted, to stay behind the data.
fn stroke(dots: u8, role: Role, charset: Charset) -> Option<char> {
    match (charset, role) {
        (Charset::Unicode, Role::Guide) => braille(dots & LEFT_DOTS),
        (Charset::Unicode, _) => braille(dots),
        // Where a curve crosses from one row to the next within a column, one character is enough.
        (Charset::Ascii, _) if dots.count_ones() < 2 && dots & LEFT_DOTS == 0 => None,
        (Charset::Ascii, Role::Guide) => Some('.'),
        (Charset::Ascii, _) => Some(ascii_stroke(dots)),
    }
}

/// The ASCII character that is most like the dots in height and slope.
fn ascii_stroke(dots: u8) -> char {
    let mean_row = |dots: u8| {
        let rows = (0..).zip(DOTS).map(|(row, [left, right])| row * (dots & (left | right)).count_ones());
        f64::from(rows.sum::<u32>()) / f64::from(dots.count_ones())
    };
    let is_steep = DOTS.iter().filter(|[left, right]| dots & (left | right) != 0).count() > 2;
    let rise = mean_row(dots & LEFT_DOTS) - mean_row(dots & !LEFT_DOTS);
    match mean_row(dots) {
        _ if is_steep && rise > 0.0 => '/',
        _ if is_steep && rise < 0.0 => '\\',
        _ if is_steep => '|',
        ..0.75 => '\'',
        ..2.25 => '-',
        _ => '_',
    }
}

/// Curves that cross in a cell both keep their dots.
fn merged(there: Option<Glyph>, new: Glyph) -> char {
    let dots = there.filter(|there| there.depth == new.depth).and_then(|there| dots_of(there.symbol));
    dots.zip(dots_of(new.symbol)).and_then(|(old, new)| braille(old | new)).unwrap_or(new.symbol)
}

/// A light stipple between the limits, which points and curves stand out from.
fn band(canvas: &mut Canvas, x: &[f64], low: &[f64], high: &[f64], role: Role) {
    let window = canvas.window;
    let ink = symbols::band_ink(role);
    let mut cells = vec![0_u8; canvas.width * canvas.height];
    let edges = x.iter().zip(low).zip(high);
    let edges =
        edges.map(|((&x, &low), &high)| [window.x.position(x), window.y.position(low), window.y.position(high)]);
    for (from, to) in edges.clone().zip(edges.skip(1)) {
        if !from.iter().chain(&to).all(|position| position.is_finite()) {
            continue;
        }
        // The dots, across and up, whose middles lie between two positions.
        let between = |a: f64, b: f64, per_cell: f64, scale: &Scale| {
            let first = a.min(b).max(scale.view.low);
            let last = a.max(b).min(scale.view.high);
            (first * per_cell).round() as usize..(last * per_cell).round() as usize
        };
        for across in between(from[0], to[0], 2.0, &window.x) {
            let share = ((across as f64 + 0.5) / 2.0 - from[0]) / (to[0] - from[0]);
            let [low, high] = [1, 2].map(|edge| from[edge] + share * (to[edge] - from[edge]));
            let inside = between(low, high, 4.0, &window.y);
            // The stipple has a dot to a row, and would miss a thinner band: that gets its edges instead.
            let is_thin = (high - low).abs() < THIN_BAND && across % 2 == 0;
            let in_view = |edge: &f64| is_thin && (window.y.view.low..=window.y.view.high).contains(edge);
            let edges = [low, high].into_iter().filter(in_view).map(|edge| (4.0 * edge) as usize);
            for up in inside.filter(|up| (up + 2 * across) % 4 == 1).chain(edges) {
                cells[window.row(up / 4) * canvas.width + across / 2] |= DOTS[3 - up % 4][across % 2];
            }
        }
    }
    for (index, dots) in cells.into_iter().enumerate() {
        if let Some(stipple) = braille(dots) {
            let symbol = canvas.charset.pick(stipple, '.');
            canvas.put(index % canvas.width, index / canvas.width, Glyph { symbol, ink, depth: Depth::Band });
        }
    }
}

fn braille(dots: u8) -> Option<char> {
    char::from_u32(BLANK_BRAILLE + u32::from(dots)).filter(|_| dots != 0)
}

fn dots_of(symbol: char) -> Option<u8> {
    u8::try_from(u32::from(symbol).checked_sub(BLANK_BRAILLE)?).ok()
}
