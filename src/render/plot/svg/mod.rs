//! A figure as SVG. The markup has no identifiers, styles or scripts, so any number of figures can stand in one page.

mod frame;
mod marks;
mod pen;
mod points;
mod tiles;

use rayon::prelude::*;

use super::log_axes;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::plot::{Figure, Plot, Ticks};
use frame::{Area, Legend};
use pen::{Label, Pen};

/// The width and height of a plot on its own, and of one in a grid.
const ALONE: (f64, f64) = (640.0, 420.0);
const IN_GRID: (f64, f64) = (400.0, 300.0);
const MARGIN: f64 = 8.0;

pub fn draw(figure: &Figure, progress: &Progress) -> Result<String> {
    let figure = &Figure { plots: figure.plots.iter().map(|plot| log_axes::placed(plot).into_owned()).collect() };
    let (mut pen, width, height) = match figure.matrix_side() {
        Some(side) => matrix(&figure.plots, side, progress)?,
        None => grid(&figure.plots, progress)?,
    };
    // Groups and models look the same in every plot of a figure, and so share one legend.
    let legend = Legend::new(&figure.plots, width - 2.0 * MARGIN);
    legend.draw(&mut pen, (width - legend.width) / 2.0, height);
    let width = width.ceil();
    let height = (height + legend.height + MARGIN).ceil();
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Helvetica, Arial, 'DejaVu Sans', sans-serif\" stroke-linejoin=\"round\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
        pen.finish()
    ))
}

/// The drawing, with its width and height.
type Drawing = (Pen, f64, f64);

fn grid(plots: &[Plot], progress: &Progress) -> Result<Drawing> {
    const MOST_COLUMNS: usize = 5;
    let columns = (plots.len() as f64).sqrt().ceil().clamp(1.0, MOST_COLUMNS as f64) as usize;
    let (width, usual) = if plots.len() > 1 { IN_GRID } else { ALONE };
    let usual = if plots.iter().all(|plot| plot.is_map) { ALONE.1 } else { usual };
    let height = plots.iter().map(|plot| height_of_list(plot).unwrap_or(usual)).reduce(f64::max).unwrap_or(usual);
    let pen = each(plots, progress, |pen, index, plot| {
        let left = (index % columns) as f64 * width;
        let top = (index / columns) as f64 * height;
        frame::draw(
            pen,
            plot,
            Area { left: left + MARGIN, top: top + MARGIN, width: width - MARGIN, height: height - MARGIN },
        );
    })?;
    Ok((pen, columns as f64 * width + MARGIN, plots.len().div_ceil(columns) as f64 * height))
}

/// The height of a plot with categories down its side.
fn height_of_list(plot: &Plot) -> Option<f64> {
    const FRAME: f64 = 90.0;
    const SPREAD_OVER: f64 = 330.0;
    let Ticks::Named(names) = &plot.y.ticks else { return None };
    let count = names.len().max(1) as f64;
    Some(FRAME + count * (SPREAD_OVER / count).clamp(16.0, 64.0))
}

fn matrix(plots: &[Plot], side: usize, progress: &Progress) -> Result<Drawing> {
    const GAP: f64 = 7.0;
    const ROOM_FOR_TICKS: (f64, f64) = (56.0, 18.0);
    let pitch = (ALONE.0 / side as f64).clamp(110.0, 220.0);
    let pen = each(plots, progress, |pen, index, plot| {
        let row = index / side;
        let column = index % side;
        let (left, top) = (ROOM_FOR_TICKS.0 + column as f64 * pitch, MARGIN + row as f64 * pitch);
        let area = Area { left, top, width: pitch - GAP, height: pitch - GAP };
        frame::draw_cell(pen, plot, area, row + 1 == side, column == 0 && row > 0);
        if !plot.title.is_empty() {
            let (label, down) =
                if plot.layers.is_empty() { (Label::AXIS, area.height / 2.0) } else { (Label::TITLE, 13.0) };
            pen.text(left + area.width / 2.0, top + down, &label.shorten(&plot.title, area.width), label.centred());
        }
    })?;
    let length = side as f64 * pitch + MARGIN;
    Ok((pen, ROOM_FOR_TICKS.0 + length, length + ROOM_FOR_TICKS.1))
}

fn each(plots: &[Plot], progress: &Progress, draw: impl Fn(&mut Pen, usize, &Plot) + Sync) -> Result<Pen> {
    let part = |(index, plot)| {
        let mut pen = Pen::default();
        progress.check().map(|()| draw(&mut pen, index, plot))?;
        Ok(pen.finish())
    };
    let mut pen = Pen::default();
    plots.par_iter().enumerate().map(part).collect::<Result<Vec<_>>>()?.iter().for_each(|part| pen.raw(part));
    Ok(pen)
}
