//! Draws bars and boxes.

use super::canvas::{Canvas, Depth, Glyph};
use super::symbols;
use crate::render::{Ink, glyphs, numbers};
use crate::report::Format;
use crate::report::plot::{Layer, Mark};

/// Bars of at least this many columns can spare one, at their break, to stand apart.
const WIDTH_FOR_GAP: f64 = 3.9;

pub fn draw(canvas: &mut Canvas, layers: &[Layer]) {
    for layer in layers {
        let window = canvas.window;
        let ink = symbols::ink(layer.role);
        let row = |index: usize| window.y.place(index as f64).map(|place| window.row(place));
        match &layer.mark {
            Mark::Bars { breaks, heights } => bars(canvas, breaks, heights, ink),
            Mark::HorizontalBars(lengths) => {
                let shown = lengths.iter().enumerate().filter_map(|(index, &length)| Some((row(index)?, length)));
                shown.for_each(|(row, length)| horizontal_bar(canvas, row, length, ink));
            }
            Mark::Boxes(boxes) => {
                let shown = boxes.iter().enumerate().filter_map(|(index, figures)| Some((row(index)?, figures)));
                shown.for_each(|(row, figures)| whiskered_box(canvas, row, figures, ink));
            }
            _ => {}
        }
    }
}

/// Where bars share a column, the tallest stands for the rest. No bar is too low to be seen.
fn bars(canvas: &mut Canvas, breaks: &[f64], heights: &[f64], ink: Ink) {
    let (x, y) = (canvas.window.x, canvas.window.y);
    let mut tallest = vec![0.0_f64; canvas.width];
    for (ends, &height) in breaks.windows(2).zip(heights) {
        let (left, right) = (x.position(ends[0]), x.position(ends[1]));
        if right > x.view.low && left < x.view.high {
            let first = x.nearest_place(ends[0]) + usize::from(right - left >= WIDTH_FOR_GAP && left >= x.view.low);
            let end = (x.nearest_place(ends[1]) + usize::from(right > x.view.high)).max(first + 1);
            tallest.iter_mut().take(end).skip(first).for_each(|tallest| *tallest = tallest.max(height));
        }
    }
    let fills = canvas.charset.pick(glyphs::RISING, [' ', '_', '_', '=', '=', '=', '#', '#', '#']);
    for (column, height) in tallest.into_iter().enumerate().filter(|(_, height)| *height > 0.0) {
        let eighths = ((8.0 * y.position(height).min(y.view.high)).round() as usize).max(1);
        for place in 0..eighths.div_ceil(8).min(canvas.height) {
            let glyph = Glyph { symbol: fills[(eighths - 8 * place).min(8)], ink, depth: Depth::Crowd };
            canvas.put(column, canvas.window.row(place), glyph);
        }
    }
}

/// A horizontal bar, with its length written after it, or else in its end.
fn horizontal_bar(canvas: &mut Canvas, row: usize, length: f64, ink: Ink) {
    let x = canvas.window.x;
    let charset = canvas.charset;
    let width = canvas.width;
    let bar = glyphs::bar(x.position(length).min(x.view.high) / width as f64, width, charset);
    let bar = if length > 0.0 { bar } else { String::new() };
    canvas.write(0, row, &bar, ink, Depth::Crowd);
    let format = if length.fract() == 0.0 { Format::Exact } else { Format::Decimals(2) };
    let label = format!(" {} ", charset.spell(&numbers::number(length, format)));
    let end = bar.chars().count();
    let start = if end + label.len() <= width + 1 { Some(end) } else { end.checked_sub(label.len() + 2) };
    start.into_iter().for_each(|start| canvas.write(start, row, &label, Ink::Label, Depth::Name));
}

/// An outlined box where each has three rows, and else a shaded one.
fn whiskered_box(canvas: &mut Canvas, row: usize, figures: &[f64; 5], ink: Ink) {
    let x = canvas.window.x;
    let y = canvas.window.y;
    let charset = canvas.charset;
    if figures.iter().any(|figure| !figure.is_finite()) {
        return;
    }
    // Each line holds a whisker, the filling of the box, and then what stands at each of the five figures.
    let lines: &[(isize, &str)] = match y.position(1.0) - y.position(0.0) >= 3.0 {
        true => charset.pick(
            &[(-1, " ─ ┌┰┐ "), (0, "─ ├┤┃├┤"), (1, " ─ └┸┘ ")],
            &[(-1, " - +++ "), (0, "- ||#||"), (1, " - +++ ")],
        ),
        false => charset.pick(&[(0, "─▒├▒█▒┤")], &[(0, "-=|[#]|")]),
    };
    let span = |from: f64, to: f64| {
        let is_in_view = x.position(to) >= x.view.low && x.position(from) <= x.view.high;
        (x.nearest_place(from)..=x.nearest_place(to)).filter(move |_| is_in_view)
    };
    for &(down, line) in lines {
        let (Some(row), symbols) = (row.checked_add_signed(down), line.chars().collect::<Vec<_>>()) else { continue };
        let mut put = |column, symbol| canvas.put(column, row, Glyph { symbol, ink, depth: Depth::Stem });
        span(figures[0], figures[4]).filter(|_| down == 0).for_each(|column| put(column, symbols[0]));
        span(figures[1], figures[3]).for_each(|column| put(column, symbols[1]));
        // The median comes last, to win a shared cell.
        for index in [0, 4, 1, 3, 2].into_iter().filter(|index| symbols[2 + index] != ' ') {
            x.place(figures[index]).into_iter().for_each(|column| put(column, symbols[2 + index]));
        }
    }
}
