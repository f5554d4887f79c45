//! Logarithmic axes. Before a plot is drawn, its marks move to their logarithms, so no renderer needs to know of them.

use std::borrow::Cow;
use std::sync::Arc;

use super::scale::Extent;
use crate::error::counted;
use crate::report::plot::{Axis, Layer, LogScale, Mark, Plot, Points, Role, Ticks};

/// A straight line bends on a log axis, so it is drawn in pieces no longer than this share of the axis.
const LONGEST_PIECE: f64 = 0.01;
/// The share of the axis between the place of zero and the least positive value.
const ZERO_GAP: f64 = 0.17;
/// The share of the axis beyond the least positive value at which a line that falls to zero or below is cut.
const OVERRUN: f64 = 0.03;

const X: usize = 0;
const Y: usize = 1;

fn axes(plot: &Plot) -> [&Axis; 2] {
    [&plot.x, &plot.y]
}

/// `the x axis, dose,`.
fn axis_name(plot: &Plot, axis: usize) -> String {
    match axes(plot)[axis].label.as_str() {
        "" => format!("the {} axis", ["x", "y"][axis]),
        label => format!("the {} axis, {label},", ["x", "y"][axis]),
    }
}

/// A mark's coordinates along one axis.
fn coordinates(mark: &Mark, axis: usize) -> Vec<&[f64]> {
    match (mark, axis) {
        (Mark::Points(points) | Mark::Stems(points), _) => vec![[&points.x, &points.y][axis].as_slice()],
        (Mark::Line { x, y }, _) => vec![[x, y][axis].as_slice()],
        (Mark::Band { x, .. } | Mark::Intervals { x, .. } | Mark::Bars { breaks: x, .. }, X) => vec![x],
        (Mark::Band { low, high, .. }, _) => vec![low, high],
        (Mark::Intervals { y, low, high, .. }, _) => vec![y, low, high],
        (Mark::Bars { heights, .. }, _) => vec![heights],
        (Mark::Boxes(boxes), X) => vec![boxes.as_flattened()],
        (Mark::Vertical(value), X) | (Mark::Horizontal(value), Y) => vec![std::slice::from_ref(value)],
        _ => Vec::new(),
    }
}

fn values(plot: &Plot, axis: usize) -> impl Iterator<Item = &f64> {
    let layers = plot.layers.iter().filter(|layer| layer.role != Role::Guide);
    layers.flat_map(move |layer| coordinates(&layer.mark, axis)).flatten()
}

/// Why an axis (0 for x, 1 for y) cannot be logarithmic.
pub fn refusal(plot: &Plot, axis: usize) -> Option<String> {
    let has_zero_line =
        plot.layers.iter().any(|layer| layer.role == Role::Guide && coordinates(&layer.mark, axis) == [[0.0]]);
    let why = match axes(plot)[axis].ticks {
        _ if plot.is_map || plot.tiles().is_some() => "is a side of a map",
        Ticks::Named(_) => "holds categories",
        Ticks::Dates => "holds dates",
        _ if plot.layers.iter().any(|layer| matches!(layer.mark, Mark::HorizontalBars(_))) => "measures bars from 0",
        _ if !values(plot, axis).any(|&value| value > 0.0) => "has no positive value",
        _ if has_zero_line && values(plot, axis).any(|&value| value < 0.0) => "runs to both sides of 0",
        _ => return None,
    };
    Some(format!("{} {why}, so it cannot be logarithmic", axis_name(plot, axis)))
}

/// For each log axis that leaves something out, a sentence on what and why.
pub fn unplaced(plot: &Plot) -> Vec<String> {
    let of_axis = |axis: usize| {
        let own = axes(plot)[axis];
        let is_lost = |value: &&f64| **value < 0.0 || (**value == 0.0 && !own.places_zero);
        let mut points = 0;
        let mut noun = "point";
        let mut is_cut = false;
        for layer in plot.layers.iter().filter(|layer| layer.role != Role::Guide) {
            let lost = |values: &[f64]| values.iter().filter(is_lost).count();
            let counts: Vec<usize> = coordinates(&layer.mark, axis).into_iter().map(lost).collect();
            let of_points = match layer.mark {
                Mark::Points(_) | Mark::Stems(_) | Mark::Intervals { .. } => counts[0],
                // An empty bar is not drawn on any axis.
                Mark::Bars { .. } if axis == Y => continue,
                Mark::Bars { .. } => {
                    noun = "bar";
                    counts[0]
                }
                _ => 0,
            };
            points += of_points;
            is_cut |= counts.iter().sum::<usize>() > of_points;
        }
        let name = if own.label.is_empty() { ["x", "y"][axis] } else { &own.label };
        let why = format!("{name} is {}", if own.places_zero { "negative" } else { "0 or less" });
        match points {
            0 => is_cut.then(|| format!("cut off where {why}")),
            _ => Some(format!("{} not placed: {why}", counted(points, noun))),
        }
    };
    [X, Y].into_iter().filter(|&axis| axes(plot)[axis].is_log).filter_map(of_axis).collect()
}

/// The move of one axis's values to their places.
#[derive(Clone, Copy)]
struct Placing {
    /// `None` leaves the values as they are.
    scale: Option<LogScale>,
    /// The value at which lines are cut.
    floor: f64,
    decades: f64,
}

impl Placing {
    fn new(plot: &Plot, axis: usize) -> Placing {
        let own = axes(plot)[axis];
        if !own.is_log {
            return Placing { scale: None, floor: f64::NEG_INFINITY, decades: f64::INFINITY };
        }
        let mut positive = Extent::EMPTY;
        positive.cover(values(plot, axis).filter(|&&value| value > 0.0));
        let logs = Extent { low: positive.low.log10(), high: positive.high.max(0.0).log10() }.opened(false);
        let decades = logs.length();
        let stands = |layer: &Layer| axis == Y && matches!(layer.mark, Mark::Bars { .. } | Mark::Stems(_));
        // Bars and stems rise from the place 0, which is put at half of the shortest.
        let origin = if plot.layers.iter().any(stands) { logs.low - 2_f64.log10() } else { 0.0 };
        let has_zero = own.places_zero && values(plot, axis).any(|&value| value == 0.0);
        let zero = has_zero.then_some([logs.low - ZERO_GAP * decades, logs.low]);
        Placing { scale: Some(LogScale { origin, zero }), floor: 10_f64.powf(logs.low - OVERRUN * decades), decades }
    }

    fn place(self, value: f64) -> f64 {
        self.scale.map_or(value, |scale| scale.place(value))
    }

    /// The place of an end of a band, an interval or a box, which is drawn as far as the axis goes.
    fn end(self, value: f64) -> f64 {
        self.place(if value < self.floor { self.floor } else { value })
    }

    /// The ends of the short level line that stands for a curve's value at zero.
    fn stub(self, value: f64) -> Option<[f64; 2]> {
        let [zero, first] = self.scale?.zero.filter(|_| value == 0.0)?;
        Some([zero, zero + (first - zero) / 3.0])
    }

    fn axis(self, axis: &Axis) -> Axis {
        let Some(scale) = self.scale else { return axis.clone() };
        let limits = axis.limits.map(|(low, high)| (scale.place(low), scale.place(high)));
        let limits = limits.filter(|(low, high)| low < high);
        Axis { label: axis.label.clone(), limits, ticks: Ticks::Powers(scale), ..Axis::default() }
    }
}

/// The plot with its marks at their places along its log axes, and a remark on what has none.
pub fn placed(plot: &Plot) -> Cow<'_, Plot> {
    if !plot.x.is_log && !plot.y.is_log {
        return Cow::Borrowed(plot);
    }
    let [x, y] = [X, Y].map(|axis| Placing::new(plot, axis));
    let layers = plot.layers.iter().map(|layer| Layer {
        mark: moved(&layer.mark, x, y),
        role: layer.role,
        legend: layer.legend.clone(),
    });
    let moved = Plot {
        title: plot.title.clone(),
        x: x.axis(&plot.x),
        y: y.axis(&plot.y),
        layers: layers.collect(),
        in_matrix: plot.in_matrix,
        ..Plot::default()
    };
    let remark = |plot: Plot, remark: String| plot.layer(Role::Data, Mark::Points(Points::default())).legend(remark);
    Cow::Owned(unplaced(plot).into_iter().fold(moved, remark))
}

fn moved(mark: &Mark, across: Placing, up: Placing) -> Mark {
    let places = |values: &[f64], axis: Placing| Vec::from_iter(values.iter().map(|&value| axis.place(value)));
    let ends = |values: &[f64], axis: Placing| Vec::from_iter(values.iter().map(|&value| axis.end(value)));
    let points =
        |own: &Points| Points { x: Arc::new(places(&own.x, across)), y: Arc::new(places(&own.y, up)), ..own.clone() };
    match mark {
        Mark::Points(own) => Mark::Points(points(own)),
        Mark::Stems(own) => Mark::Stems(points(own)),
        Mark::Line { x, y } => line(x, y, across, up),
        Mark::Band { x, low, high } => {
            let columns = |(row, &x): (usize, &f64)| match across.stub(x) {
                Some([from, to]) => vec![(row, from), (row, to), (row, f64::NAN)],
                None => vec![(row, across.place(x))],
            };
            let (rows, x): (Vec<usize>, Vec<f64>) = x.iter().enumerate().flat_map(columns).unzip();
            let edge =
                |values: &[f64]| rows.iter().map(|&row| values.get(row).map_or(f64::NAN, |&own| up.end(own))).collect();
            Mark::Band { x, low: edge(low), high: edge(high) }
        }
        Mark::Intervals { x, y, low, high } => {
            Mark::Intervals { x: places(x, across), y: places(y, up), low: ends(low, up), high: ends(high, up) }
        }
        Mark::Bars { breaks, heights } => {
            let mut breaks = places(breaks, across);
            let heights = places(heights, up).into_iter().map(|height| if height.is_nan() { 0.0 } else { height });
            let unplaced = breaks.iter().take_while(|place| place.is_nan()).count();
            Mark::Bars { breaks: breaks.split_off(unplaced), heights: heights.skip(unplaced).collect() }
        }
        Mark::Boxes(boxes) => Mark::Boxes(boxes.iter().map(|figures| figures.map(|value| across.end(value))).collect()),
        Mark::Horizontal(y) => Mark::Horizontal(up.place(*y)),
        Mark::Vertical(x) => Mark::Vertical(across.place(*x)),
        Mark::HorizontalBars(_) | Mark::Tiles(_) => mark.clone(),
    }
}

/// A curve in short pieces, cut where it falls below an axis.
fn line(x: &[f64], y: &[f64], across: Placing, up: Placing) -> Mark {
    const GAP: [f64; 2] = [f64::NAN; 2];
    let axes = [across, up];
    let vertices = x.iter().zip(y).map(|(&x, &y)| [x, y]);
    let mut path: Vec<[f64; 2]> = Vec::new();
    for (from, to) in vertices.clone().zip(vertices.skip(1)) {
        if let Some(stub) = across.stub(from[X]) {
            path.push(GAP);
            path.extend(stub.map(|place| [place, up.place(from[Y])]));
            continue;
        }
        let Some([from, to]) = above_floors([from, to], axes) else { continue };
        let place = |point: [f64; 2]| [X, Y].map(|axis| axes[axis].place(point[axis]));
        if path.last() != Some(&place(from)) {
            path.extend([GAP, place(from)]);
        }
        // The pieces are of equal length along the log axis that the segment runs furthest on.
        let length = |axis: usize| (place(to)[axis] - place(from)[axis]).abs() / axes[axis].decades;
        let along = if length(X) > length(Y) { X } else { Y };
        let count = (length(along).min(1.0) / LONGEST_PIECE).ceil() as usize;
        let ratio = to[along] / from[along];
        let shares = (1..count).map(|piece| (ratio.powf(piece as f64 / count as f64) - 1.0) / (ratio - 1.0));
        path.extend(shares.map(|share| place(between(from, to, share))).chain([place(to)]));
    }
    let (x, y) = path.into_iter().map(|[x, y]| (x, y)).unzip();
    Mark::Line { x, y }
}

fn between(from: [f64; 2], to: [f64; 2], share: f64) -> [f64; 2] {
    [X, Y].map(|axis| from[axis] + share * (to[axis] - from[axis]))
}

/// The part of a segment that lies above the floors of both axes.
fn above_floors(mut ends: [[f64; 2]; 2], axes: [Placing; 2]) -> Option<[[f64; 2]; 2]> {
    for (axis, Placing { floor, .. }) in axes.into_iter().enumerate() {
        let [from, to] = ends.map(|end| end[axis]);
        if !(to - from).is_finite() || from.max(to) < floor {
            return None;
        }
        if from.min(to) < floor {
            let mut crossing = between(ends[0], ends[1], (floor - from) / (to - from));
            crossing[axis] = floor;
            ends[usize::from(to < from)] = crossing;
        }
    }
    Some(ends)
}
