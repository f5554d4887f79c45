//! Draws a square matrix of small plots in one ruled grid, with the ticks along its left and lower edges.

use rayon::prelude::*;

use super::canvas::{Canvas, Window};
use super::scale::{Bars, Extent, Scale, Spacing, Tick};
use super::{ASPECT, LARGEST_SIDE, bars, curves, log_axes, points};
use crate::error::counted;
use crate::render::{Charset, Ink, Line};
use crate::report::plot::{Axis, Layer, Mark, Plot};

/// The columns and rows of the smallest cell that still shows a shape.
const SMALLEST: (usize, usize) = (11, 3);
/// The columns kept for the labels of the y ticks while the cells are sized.
const MARGIN: usize = 5;
/// In a lower cell, points are braille dots, unless they are sparse, or so many that they need shading.
const ROWS_FOR_SYMBOLS: usize = 8;

pub fn natural_height(side: usize, width: usize) -> usize {
    let side = side.min(most_across(width)).max(1);
    side * ((width / side / (ASPECT - 1)).clamp(SMALLEST.1 + 1, 11) + 1) + 3
}

fn most_across(width: usize) -> usize {
    width.saturating_sub(MARGIN + 1) / (SMALLEST.0 + 1)
}

/// The side of the largest matrix that is drawn whole.
pub fn capacity(width: usize, height: usize) -> usize {
    most_across(width).min(height.saturating_sub(2) / (SMALLEST.1 + 1))
}

/// Where the cells would be too small to read, the last rows and columns are left out, and a line says so.
pub fn draw(plots: &[Plot], side: usize, width: usize, height: usize, charset: Charset) -> Vec<Line> {
    let (across, down) = (width.min(LARGEST_SIDE), height.min(LARGEST_SIDE));
    let fitting = |height: usize| side.min(capacity(across, height));
    let down = if fitting(down) == side { down } else { down.saturating_sub(1) };
    let shown = fitting(down);
    let plots: Vec<Plot> = plots.iter().map(|plot| log_axes::placed(plot).into_owned()).collect();
    let rows: Vec<&[Plot]> = plots.chunks(side).take(shown).map(|row| &row[..shown]).collect();
    let mut lines = if shown > 0 { grid(&rows, across, down, charset) } else { Vec::new() };
    if shown < side {
        let message = format!("no room for {}", counted(side - shown, "more column"));
        lines.push(Line::new(message, Ink::Faint).clip(width, charset));
    }
    lines.resize(height, Line::default());
    lines
}

fn grid(plots: &[&[Plot]], width: usize, height: usize, charset: Charset) -> Vec<Line> {
    let side = plots.len();
    let fit = |axis: &Axis, places: usize, least| {
        let spacing = Spacing { ideal: places as f64 / 2.5, least, bars: Bars::None };
        let mut extent = Extent::EMPTY;
        axis.limits.into_iter().for_each(|(low, high)| extent.cover(&[low, high]));
        Scale::filled(&axis.ticks, extent, places, spacing)
    };
    let rows = (height - 2) / side - 1;
    let mut ups: Vec<_> = plots.iter().map(|row| fit(&row[0].y, rows, |_| 1)).collect();
    // The first row holds no points to read against its ticks.
    ups[0].1.clear();
    let room = width - 1 - side * (SMALLEST.0 + 1);
    ups.iter_mut().for_each(|(_, ticks)| ticks.retain(|tick| Line::new(&tick.label, Ink::Label).width() < room));
    let margin = ups.iter().flat_map(|(_, ticks)| ticks).map(|tick| tick.label.len() + 1).max().unwrap_or(0).min(room);
    let columns = (width - margin - 1) / side - 1;
    let acrosses: Vec<_> = plots[side - 1].iter().map(|plot| fit(&plot.x, columns, |length| length + 2)).collect();

    let rule = |ends: &str, ticked: bool| {
        let ends: Vec<char> = charset.pick(ends, "+++").chars().collect();
        let stretch = |(_, ticks): &(Scale, Vec<Tick>)| -> String {
            let has_tick = |place| ticked && ticks.iter().any(|tick| tick.place == place);
            (0..columns).map(|at| if has_tick(at) { charset.pick('┬', '+') } else { charset.pick('─', '-') }).collect()
        };
        let middle = acrosses.iter().map(stretch).collect::<Vec<_>>().join(&ends[1].to_string());
        Line::blank(margin).with(format!("{}{middle}{}", ends[0], ends[2]), Ink::Faint)
    };
    let wall = charset.pick("│", "|");
    let mut lines = Vec::new();
    for (index, (plots, (y, ticks))) in plots.iter().zip(&ups).enumerate() {
        lines.push(rule(if index == 0 { "┌┬┐" } else { "├┼┤" }, false));
        let cells = plots.par_iter().zip(&acrosses).map(|(plot, (x, _))| cell(plot, Window { x: *x, y: *y }, charset));
        let cells: Vec<Vec<Line>> = cells.collect();
        for row in 0..rows {
            let edge = match ticks.iter().find(|tick| tick.place == rows - 1 - row) {
                Some(tick) => Line::new(&tick.label, Ink::Label)
                    .clip(margin - 1, charset)
                    .with(charset.pick(" ┤", " +"), Ink::Faint),
                None => Line::new(wall, Ink::Faint),
            };
            let add = |line: Line, cell: &Vec<Line>| line.then(cell[row].clone().pad(columns)).with(wall, Ink::Faint);
            lines.push(cells.iter().fold(edge.align_right(margin + 1), add));
        }
    }
    lines.push(rule("└┴┘", true));
    let mut labels = Line::default();
    for (index, (_, ticks)) in acrosses.iter().enumerate() {
        for tick in ticks {
            // A label stays under its own cell.
            let label = Line::new(&tick.label, Ink::Label).spell(charset);
            let Some(last_start) = columns.checked_sub(label.width()) else { continue };
            let within = tick.place.saturating_sub(label.width().saturating_sub(1) / 2).min(last_start);
            let start = margin + 1 + index * (columns + 1) + within;
            if start > labels.width() {
                labels = labels.pad(start).then(label);
            }
        }
    }
    lines.push(labels);
    lines
}

/// A title stands in the middle of an empty cell, and above marks, which then have a y scale of their own.
fn cell(plot: &Plot, mut window: Window, charset: Charset) -> Vec<Line> {
    let (width, height) = (window.x.places, window.y.places);
    let ink = if plot.layers.is_empty() { Ink::Plain } else { Ink::Title };
    let title = Line::new(&plot.title, ink).clip(width, charset);
    let mut lines = Vec::new();
    if !title.is_empty() {
        lines.resize(if plot.layers.is_empty() { (height - 1) / 2 } else { 0 }, Line::default());
        lines.push(Line::blank((width - title.width()) / 2).then(title));
        window.y = Scale::stretched(Extent::of(plot).1, height - 1);
    }
    let mut canvas = Canvas::new(window, charset);
    bars::draw(&mut canvas, &plot.layers);
    curves::draw(&mut canvas, &plot.layers);
    let cells = width * height;
    let suits_dots =
        |count| charset == Charset::Unicode && height < ROWS_FOR_SYMBOLS && (cells / 2..=8 * cells).contains(&count);
    match &plot.layers[..] {
        [Layer { mark: Mark::Points(points), role, .. }] if suits_dots(points.x.len()) => {
            curves::dot(&mut canvas, points, *role);
        }
        layers => points::draw(&mut canvas, layers),
    }
    lines.extend(canvas.lines());
    lines.truncate(height);
    lines
}
