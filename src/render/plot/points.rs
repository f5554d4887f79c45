//! Draws points: each as a character while they are few, as shading when they crowd, and the extreme ones by name.

use super::canvas::{Canvas, Depth, Glyph};
use super::scale::Extent;
use super::symbols;
use crate::render::{Charset, Ink};
use crate::report::plot::{Layer, Mark, Points, Role};

/// With fewer points than this to a cell, on average, there is room for large symbols.
const SPARSE_BELOW: f64 = 0.08;
/// With more points than this to a cell, on average, they would hide the curves behind them.
const CROWDED_ABOVE: f64 = 0.5;
/// A crowded plot turns to shading once a cell has this many points.
const SHADED_FROM: u32 = 25;
/// In a crowded plot, a cell with no more points than this is neither shaded nor drawn over, so that strays stand out.
const STRAYS: u32 = 2;

pub fn draw(canvas: &mut Canvas, layers: &[Layer]) {
    let mut bins = vec![PointBin::default(); canvas.width * canvas.height];
    for layer in layers {
        match &layer.mark {
            Mark::Points(points) => count_into_bins(&mut bins, canvas, points, layer.role),
            Mark::Stems(points) => stems(canvas, points, layer.role),
            Mark::Intervals { x, y, low, high } => {
                for ((&x, &y), (&low, &high)) in x.iter().zip(y).zip(low.iter().zip(high)) {
                    interval(canvas, (x, y), (low, high), layer.role);
                }
            }
            _ => {}
        }
    }
    scatter(canvas, &bins);
    name_extremes(canvas, layers);
}

/// The points in one cell.
#[derive(Clone, Copy, Default)]
struct PointBin {
    count: u32,
    /// The role that has the most of the cell's points, and how many it has.
    leader: Option<(Role, u32)>,
}

fn count_into_bins(bins: &mut [PointBin], canvas: &Canvas, points: &Points, role: Role) {
    let window = canvas.window;
    let width = canvas.width;
    let mut counts = vec![0_u32; bins.len()];
    for (&x, &y) in points.x.iter().zip(points.y.iter()) {
        if let Some((column, row)) = window.cell(x, y) {
            counts[row * width + column] += 1;
        }
    }
    for (bin, count) in bins.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
        bin.count += count;
        match &mut bin.leader {
            Some((leader, most)) if *leader == role => *most += count,
            Some((_, most)) if *most > count => {}
            leader => *leader = Some((role, count)),
        }
    }
}

fn scatter(canvas: &mut Canvas, bins: &[PointBin]) {
    let charset = canvas.charset;
    let tallest = bins.iter().map(|bin| bin.count).max().unwrap_or(0);
    let per_cell = bins.iter().map(|bin| f64::from(bin.count)).sum::<f64>() / bins.len() as f64;
    let sparse = per_cell < SPARSE_BELOW;
    let crowded = per_cell > CROWDED_ABOVE;
    let shaded = crowded && tallest >= SHADED_FROM;
    // Points that lie along a line, as in a Q-Q plot, would vanish under it.
    let is_thin = bins.iter().filter(|bin| bin.count > STRAYS).count() <= canvas.width;
    for (index, bin) in bins.iter().enumerate() {
        let Some((role, count)) = bin.leader else { continue };
        let depth = if crowded && bin.count > STRAYS { Depth::Crowd } else { Depth::Point };
        let (symbol, ink) = match (role, depth) {
            (Role::Data, Depth::Crowd) if shaded => (shade(bin.count, tallest, charset), Ink::Data),
            (Role::Data, _) if shaded || !sparse && count == 1 => (charset.pick('•', 'o'), Ink::Data),
            (Role::Data, _) if !sparse => (charset.pick('●', '@'), Ink::Data),
            (_, Depth::Point) if count < bin.count => (charset.pick('⊗', '&'), Ink::Plain),
            _ => (symbols::point(role, count, charset), symbols::ink(role)),
        };
        let depth = if is_thin { Depth::Point } else { depth };
        canvas.put(index % canvas.width, index / canvas.width, Glyph { symbol, ink, depth });
    }
}

/// Counts in a cloud span orders of magnitude, so shades follow their logarithm.
fn shade(count: u32, tallest: u32, charset: Charset) -> char {
    let shades = charset.pick(['░', '▒', '▓', '█'], [':', '+', '%', '#']);
    let level = |count: u32| (f64::from(count) / f64::from(STRAYS)).ln();
    // The power keeps the solid shade for the very core.
    let density = (level(count) / level(tallest)).powf(1.5);
    shades[((density * shades.len() as f64) as usize).min(shades.len() - 1)]
}

/// Where stems share a column, the longest up and the longest down stand for the rest.
fn stems(canvas: &mut Canvas, points: &Points, role: Role) {
    let window = canvas.window;
    let mut reaches = vec![Extent::EMPTY; canvas.width];
    for (&x, &y) in points.x.iter().zip(points.y.iter()).filter(|(_, y)| y.is_finite()) {
        if let Some(column) = window.x.place(x) {
            reaches[column].include(y);
        }
    }
    let stem = Glyph { symbol: canvas.charset.pick('│', '|'), ink: symbols::ink(role), depth: Depth::Stem };
    let head = Glyph { symbol: canvas.charset.pick('•', 'o'), depth: Depth::Point, ..stem };
    for (column, reach) in reaches.into_iter().enumerate().filter(|(_, reach)| reach.low <= reach.high) {
        for place in window.y.nearest_place(reach.low.min(0.0))..=window.y.nearest_place(reach.high.max(0.0)) {
            canvas.put(column, window.row(place), stem);
        }
        let tips = [(reach.low < 0.0).then_some(reach.low), (reach.high >= 0.0).then_some(reach.high)];
        for place in tips.into_iter().flatten().filter_map(|tip| window.y.place(tip)) {
            canvas.put(column, window.row(place), head);
        }
    }
}

fn interval(canvas: &mut Canvas, (x, y): (f64, f64), (low, high): (f64, f64), role: Role) {
    let window = canvas.window;
    let charset = canvas.charset;
    let ink = symbols::ink(role);
    let Some(column) = window.x.place(x) else { return };
    let (bottom, top) = (window.y.nearest_place(low), window.y.nearest_place(high));
    if low <= high && bottom < top {
        for place in bottom..=top {
            let symbol = match Some(place) {
                end if end == window.y.place(low) => charset.pick('┴', '-'),
                end if end == window.y.place(high) => charset.pick('┬', '-'),
                _ => charset.pick('│', '|'),
            };
            canvas.put(column, window.row(place), Glyph { symbol, ink, depth: Depth::Stem });
        }
    }
    if let Some(place) = window.y.place(y) {
        let symbol = symbols::estimate(role, charset);
        canvas.put(column, window.row(place), Glyph { symbol, ink, depth: Depth::Name });
    }
}

fn name_extremes(canvas: &mut Canvas, layers: &[Layer]) {
    let mut named = Vec::new();
    for layer in layers {
        let (Mark::Points(points) | Mark::Stems(points)) = &layer.mark else { continue };
        for &index in points.extremes.iter().take(points.named) {
            let (Some(&x), Some(&y), Some(name)) = (points.x.get(index), points.y.get(index), points.rows.get(index))
            else {
                continue;
            };
            let Some((column, row)) = canvas.window.cell(x, y) else { continue };
            let symbol = match layer.role {
                Role::Series(_) => symbols::point(layer.role, 1, canvas.charset),
                _ => canvas.charset.pick('◆', '*'),
            };
            if !points.are_counts {
                canvas.put(column, row, Glyph { symbol, ink: Ink::Extreme, depth: Depth::Name });
            }
            named.push((column, row, name.to_string(), points.are_counts));
        }
    }
    for (column, row, name, is_count) in named {
        let (room, ink): (fn(&_, _, _, _) -> _, _) =
            if is_count { (room_in_line, Ink::Faint) } else { (room_beside, Ink::Extreme) };
        let Some((start, row)) = room(canvas, column, row, name.len()) else { continue };
        canvas.write(start, row, &name, ink, Depth::Name);
    }
}

/// Where `length` cells just above or below a point are empty, and clear of other names.
fn room_in_line(canvas: &Canvas, column: usize, row: usize, length: usize) -> Option<(usize, usize)> {
    let start = column.saturating_sub(length / 2).min(canvas.width.checked_sub(length)?);
    let depth = |at: usize, line: usize| canvas.get(at, line).map(|glyph| glyph.depth);
    let is_free = |&line: &usize| {
        (start..start + length).all(|at| depth(at, line) == Some(Depth::Empty))
            && [start.wrapping_sub(1), start + length].iter().all(|&at| depth(at, line) < Some(Depth::Point))
    };
    [row.wrapping_sub(1), row + 1].into_iter().find(is_free).map(|line| (start, line))
}

/// Where `length` cells beside a point cover no other point, and run into no other name.
fn room_beside(canvas: &Canvas, column: usize, row: usize, length: usize) -> Option<(usize, usize)> {
    let reach = length as isize;
    let spots = [(1, 0), (-reach, 0), (-reach / 2, -1), (-reach / 2, 1), (1, -1), (-reach, -1), (1, 1), (-reach, 1)];
    let clutter = |(across, down): (isize, isize)| {
        let (start, line) = (column.checked_add_signed(across)?, row.checked_add_signed(down)?);
        let covered: Vec<Depth> =
            (start..start + length).map(|at| Some(canvas.get(at, line)?.depth)).collect::<Option<_>>()?;
        let ends = [start.wrapping_sub(1), start + length].into_iter().filter(|&at| (at, line) != (column, row));
        let touched = ends.filter_map(|at| canvas.get(at, line)).map(|glyph| glyph.depth).max();
        let hides_data = covered.iter().any(|&depth| depth == Depth::Crowd || depth > Depth::Curve);
        // A name that touches another point could be taken for that one's.
        let cost = (touched == Some(Depth::Point), down != 0, covered.contains(&Depth::Curve));
        (!hides_data && touched != Some(Depth::Name)).then_some((cost, (start, line)))
    };
    spots.into_iter().filter_map(clutter).min_by_key(|(cost, _)| *cost).map(|(_, spot)| spot)
}
