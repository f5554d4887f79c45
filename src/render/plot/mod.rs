//! The one rasteriser: it turns plots into lines of characters, for the workbench and for print. `svg` and `png` draw
//! the same plots as graphics.

mod bars;
mod calendar;
mod canvas;
mod curves;
mod frame;
pub mod log_axes;
mod matrix;
pub mod png;
mod points;
mod powers;
mod proportions;
mod scale;
pub mod svg;
mod symbols;
mod tiles;

use super::{Charset, Ink, Line};
use crate::error::counted;
use crate::report::plot::{Figure, Mark, Plot, Ticks};
use canvas::{Canvas, Window};
use frame::Frame;
pub use matrix::capacity as matrix_capacity;

/// A size beyond any screen, and well within the 16 bits that textplots counts cells in.
const LARGEST_SIDE: usize = 2000;
/// A plot looks best about this many times as wide, in cells, as it is high.
const ASPECT: usize = 4;
const GRID_GAP: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Raster {
    /// As many lines as the height asked for.
    pub lines: Vec<Line>,
    areas: Vec<DataArea>,
}

/// The part of a plot that shows data.
#[derive(Clone, Debug)]
struct DataArea {
    window: Window,
    ticks: [Ticks; 2],
    /// The column and row of its top left corner.
    left: usize,
    top: usize,
}

impl Raster {
    /// The column and row of `lines` that show a point of one of the plots, if it is in view.
    pub fn locate(&self, plot: usize, x: f64, y: f64) -> Option<(usize, usize)> {
        let DataArea { window, ticks: [across, up], left, top } = self.areas.get(plot)?;
        window.cell(across.place(x), up.place(y)).map(|(column, row)| (left + column, top + row))
    }
}

pub fn draw(plot: &Plot, width: usize, height: usize, charset: Charset) -> Raster {
    let mut raster = Raster::default();
    if width > 0 && height > 0 {
        let plot = &*log_axes::placed(plot);
        let frame = Frame::new(plot, width.min(LARGEST_SIDE), height.min(LARGEST_SIDE), charset);
        let mut canvas = Canvas::new(frame.window(), charset);
        plot.tiles().into_iter().for_each(|own| tiles::draw(&mut canvas, own));
        bars::draw(&mut canvas, &plot.layers);
        curves::draw(&mut canvas, &plot.layers);
        points::draw(&mut canvas, &plot.layers);
        curves::tag(&mut canvas, &plot.layers);
        let (left, top) = frame.corner();
        let area = DataArea { window: frame.window(), ticks: [plot.x.ticks.clone(), plot.y.ticks.clone()], left, top };
        raster = Raster { areas: vec![area], lines: frame.around(canvas.lines()) };
    }
    raster.lines.resize(height, Line::default());
    raster
}

pub fn draw_figure(figure: &Figure, width: usize, height: usize, charset: Charset) -> Vec<Line> {
    draw_grid(figure, width, height, charset).lines
}

/// The plots in a grid. Where they would be too small to read, the last ones are left out, and a line says so.
pub fn draw_grid(figure: &Figure, width: usize, height: usize, charset: Charset) -> Raster {
    const SMALLEST: (usize, usize) = (20, 6);
    if let Some(side) = figure.matrix_side() {
        return Raster { lines: matrix::draw(&figure.plots, side, width, height, charset), areas: Vec::new() };
    }
    let most_columns = ((width + GRID_GAP) / (SMALLEST.0 + GRID_GAP)).max(1);
    let most_rows = |height: usize| ((height + 1) / (SMALLEST.1 + 1)).max(1);
    let plots = figure.plots.as_slice();
    if plots.len() <= most_columns * most_rows(height) || height == 0 {
        return grid(plots, most_columns, width, height, charset);
    }
    let (shown, rest) = plots.split_at(most_columns * most_rows(height - 1));
    let mut raster = grid(shown, most_columns, width, height - 1, charset);
    raster
        .lines
        .push(Line::new(format!("no room for {}", counted(rest.len(), "more plot")), Ink::Faint).clip(width, charset));
    raster
}

/// The height at which a figure looks best when only its width is bounded.
pub fn natural_height(figure: &Figure, width: usize) -> usize {
    const NARROWEST_PLOT: usize = 36;
    if let Some(side) = figure.matrix_side() {
        return matrix::natural_height(side, width);
    }
    if let [only] = &figure.plots[..]
        && let Some(height) = height_of_list(only)
    {
        return height;
    }
    let count = figure.plots.len();
    let columns = (width / NARROWEST_PLOT).min((count as f64).sqrt().ceil() as usize).max(1);
    let are_lists = figure.plots.iter().all(|plot| height_of_list(plot).is_some());
    let each = if are_lists { 0 } else { (width / columns / ASPECT + 1).clamp(16, 22) };
    let own = |plot: &Plot| height_of_list(plot).or_else(|| proportions::natural_height(plot, width / columns));
    let each = figure.plots.iter().filter_map(own).fold(each, usize::max);
    (count.div_ceil(columns) * (each + 1)).saturating_sub(1)
}

/// The height of a plot with categories down its side, which each take a few rows.
fn height_of_list(plot: &Plot) -> Option<usize> {
    const FRAME: usize = 5;
    const MOST_SPREAD_OUT: usize = 8;
    let Ticks::Named(names) = &plot.y.ticks else { return None };
    let has_boxes = plot.layers.iter().any(|layer| matches!(layer.mark, Mark::Boxes(_)));
    let each = if names.len() > MOST_SPREAD_OUT { 1 } else { 2 + usize::from(has_boxes) };
    Some(names.len() * each + FRAME)
}

fn grid(plots: &[Plot], most_columns: usize, width: usize, height: usize, charset: Charset) -> Raster {
    let size = |columns: usize| {
        let rows = plots.len().div_ceil(columns).max(1);
        (((width + GRID_GAP) / columns).saturating_sub(GRID_GAP), ((height + 1) / rows).saturating_sub(1))
    };
    // Axes take the same few cells from a plot of any size, and rows are the scarcer kind.
    let shape = plots.iter().find(|plot| plot.is_map).map(proportions::shape);
    let merit = |&columns: &usize| match (size(columns), shape) {
        (size, Some(shape)) => proportions::breadth(shape, size),
        ((width, height), None) => width.min(height.saturating_sub(3) * ASPECT),
    };
    let columns = (1..=most_columns.min(plots.len())).rev().max_by_key(merit).unwrap_or(1);
    let (each_width, each_height) = size(columns);
    let mut lines = Vec::new();
    let mut areas = Vec::new();
    for row in plots.chunks(columns) {
        let mut band = vec![Line::default(); each_height + 1];
        for (column, plot) in row.iter().enumerate() {
            let Raster { lines: parts, areas: own } = draw(plot, each_width, each_height, charset);
            let across = column * (each_width + GRID_GAP);
            let down = lines.len();
            areas.extend(own.into_iter().map(|area| DataArea {
                left: across + area.left,
                top: down + area.top,
                ..area
            }));
            band.iter_mut().zip(parts).for_each(|(line, part)| line.append(part.pad(each_width + GRID_GAP)));
        }
        lines.extend(band.into_iter().map(Line::trim_end));
    }
    lines.resize(height, Line::default());
    Raster { lines, areas }
}
