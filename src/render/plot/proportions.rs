//! The scales of a map, on which a unit is as long across as it is up.

use super::scale::{Bars, Extent, Scale, Spacing, Tick};
use crate::render::{Ink, Line};
use crate::report::plot::Plot;

/// A cell of a terminal is about this many times as high as it is wide.
const CELL_SHAPE: f64 = 2.0;
/// The columns and rows that the axes, the captions and the legend usually take.
const FRAME: (usize, usize) = (15, 3);
/// A strip is given this much room, so that its axes and its legend can be read.
const LEAST: [usize; 2] = [10, 5];
/// An axis may be this much out of proportion, if that makes all tiles of a grid the same number of cells.
const MOST_DISTORTION: f64 = 0.2;
/// A tile that is at least this share of a cell is given a whole one, lest it be averaged with its neighbour.
const LEAST_OWN_CELL: f64 = 0.6;

/// The columns that a unit across takes, where a unit up takes a row.
fn unit_shape(plot: &Plot) -> f64 {
    CELL_SHAPE * plot.aspect.unwrap_or(1.0)
}

/// The columns that a map takes for each of its rows.
pub fn shape(plot: &Plot) -> f64 {
    let [across, up] = Extent::of_map(plot);
    unit_shape(plot) * across.length() / up.length()
}

/// The columns that the data of a map fill, in a plot of this size.
pub fn breadth(shape: f64, (width, height): (usize, usize)) -> usize {
    width.saturating_sub(FRAME.0).min((height.saturating_sub(FRAME.1) as f64 * shape) as usize)
}

/// The height at which a map fills `width`, within what a screen shows at once.
pub fn natural_height(plot: &Plot, width: usize) -> Option<usize> {
    const MOST_ROWS: usize = 30;
    let rows = plot.is_map.then(|| (width.saturating_sub(FRAME.0) as f64 / shape(plot)).ceil() as usize)?;
    let labelled = plot.tiles().filter(|tiles| !tiles.labels.is_empty()).and_then(|tiles| tiles.size);
    let least = labelled.map_or(0, |[_, height]| (Extent::of_map(plot)[1].length() / height).round() as usize);
    Some(rows.min(MOST_ROWS).max(least.min(super::LARGEST_SIDE)) + FRAME.1 + 2)
}

/// The x and y scales, with their ticks, within so many columns and rows.
pub fn scales(plot: &Plot, extents: [Extent; 2], (columns, rows): (usize, usize)) -> [(Scale, Vec<Tick>); 2] {
    let room = [columns, rows];
    let size = plot.tiles().and_then(|tiles| tiles.size);
    // Scattered points at the very edge need half a cell beyond them.
    let spare = if size.is_some() { 0.0 } else { 0.5 };
    let fullest = [0, 1].map(|axis| (room[axis] as f64 - spare) / extents[axis].length());
    let per_row = fullest[1].min(fullest[0] / unit_shape(plot));
    let label = |label: &String| Line::new(label, Ink::Plain).width() + 1;
    let longest_label = plot.tiles().and_then(|tiles| tiles.labels.iter().map(label).max());

    [0, 1].map(|axis| {
        let mut per_unit = per_row * [unit_shape(plot), 1.0][axis];
        if let Some(side) = size.map(|size| size[axis]) {
            let cells = per_unit * side;
            let most = (fullest[axis] * side + 1e-6).floor();
            let whole = cells.round().min(most);
            // A plan is there to be read, which matters more than its shape.
            match longest_label.map(|longest| whole.max([longest as f64, 1.0][axis])) {
                Some(wanted) if wanted <= most => per_unit = wanted / side,
                _ if (whole / cells - 1.0).abs() <= MOST_DISTORTION
                    || (LEAST_OWN_CELL..=whole.min(1.0)).contains(&cells) =>
                {
                    per_unit = whole / side
                }
                _ => {}
            }
        }
        let filled = extents[axis].length() * per_unit;
        let places = ((filled + spare - 1e-6).ceil() as usize).max(LEAST[axis]).min(room[axis]);
        let before = (places as f64 - filled) / 2.0;
        let low = extents[axis].low - if size.is_some() { (before + 1e-6).floor() } else { before } / per_unit;
        let least: [fn(usize) -> usize; 2] = [|length| length + 1, |_| 2];
        let spacing =
            Spacing { ideal: [1.4, 1.0][axis] * (places as f64).sqrt(), least: least[axis], bars: Bars::None };
        Scale::exact(&[&plot.x, &plot.y][axis].ticks, low, per_unit, places, spacing)
    })
}
