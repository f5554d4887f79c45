//! Draws the layers of a plot, with a function for each mark.

use super::frame::Panel;
use super::pen::{Colour, Label, Outline, Pen, Stroke};
use super::{points, tiles};
use crate::render::number;
use crate::render::plot::scale::Extent;
use crate::report::Format;
use crate::report::plot::{Layer, Mark, Points, Role};

pub const BAND_OPACITY: f64 = 0.16;
/// The share of a category's room that its box or bar takes.
const THICKNESS: f64 = 0.62;

pub fn draw(pen: &mut Pen, panel: &Panel, layers: &[Layer]) {
    let crowd = points::count(layers);
    let mut from_back: Vec<&Layer> = layers.iter().collect();
    from_back.sort_by_key(|layer| depth(layer));
    for Layer { mark, role, .. } in from_back {
        let role = *role;
        let area = panel.area;
        match mark {
            Mark::Points(points) => points::draw(pen, panel, points, role, crowd),
            Mark::Stems(points) => stems(pen, panel, points, role),
            Mark::Line { x, y } => curve(pen, panel, x, y, role),
            Mark::Band { x, low, high } => band(pen, panel, x, low, high, role),
            Mark::Intervals { x, y, low, high } => intervals(pen, panel, [x, y, low, high], role),
            Mark::Bars { breaks, heights } => bars(pen, panel, breaks, heights, role),
            Mark::HorizontalBars(lengths) => horizontal_bars(pen, panel, lengths, role),
            Mark::Boxes(figures) => boxes(pen, panel, figures, role),
            Mark::Tiles(tiles) => tiles::draw(pen, panel, tiles),
            Mark::Horizontal(y) | Mark::Vertical(y) if !y.is_finite() => {}
            Mark::Horizontal(y) => pen.line((0.0, panel.y(*y)), (area.width, panel.y(*y)), Stroke::of(role)),
            Mark::Vertical(x) => pen.line((panel.x(*x), 0.0), (panel.x(*x), area.height), Stroke::of(role)),
        }
    }
    points::name_extremes(pen, panel, layers);
}

/// Areas lie at the back, and lines in front, where no crowd of points can hide them.
fn depth(layer: &Layer) -> u8 {
    match layer.mark {
        Mark::Band { .. } | Mark::Bars { .. } | Mark::HorizontalBars(_) | Mark::Boxes(_) | Mark::Tiles(_) => 0,
        Mark::Points(_) | Mark::Stems(_) => 1,
        _ => 2,
    }
}

fn curve(pen: &mut Pen, panel: &Panel, x: &[f64], y: &[f64], role: Role) {
    let places: Vec<_> = x.iter().zip(y).map(|(&x, &y)| panel.point(x, y)).collect();
    let parts = places.split(Option::is_none).map(|part| part.iter().flatten().copied());
    pen.stroke(&parts.fold(Outline::default(), Outline::through), Stroke::of(role));
}

fn band(pen: &mut Pen, panel: &Panel, x: &[f64], low: &[f64], high: &[f64], role: Role) {
    let edges = x.iter().zip(low).zip(high);
    let edges: Vec<_> = edges.map(|((&x, &low), &high)| panel.point(x, low).zip(panel.point(x, high))).collect();
    for part in edges.split(Option::is_none) {
        let (lower, upper) = (part.iter().flatten().map(|edge| edge.0), part.iter().flatten().map(|edge| edge.1));
        pen.fill(&Outline::polygon(lower.chain(upper.rev())), Colour::of(role), BAND_OPACITY);
    }
}

/// Where stems share a pixel, the longest up and the longest down stand for the rest.
fn stems(pen: &mut Pen, panel: &Panel, points: &Points, role: Role) {
    const ROOM_FOR_A_HEAD: f64 = 5.0;
    let mut reaches = vec![(0.0, Extent::EMPTY); panel.area.width as usize + 1];
    for (&x, &y) in points.x.iter().zip(points.y.iter()).filter(|(_, y)| y.is_finite()) {
        let across = panel.x(x);
        if let Some((place, reach)) = reaches.get_mut(across as usize).filter(|_| across >= 0.0) {
            *place = across;
            reach.cover(&[0.0, y]);
        }
    }
    let used = reaches.iter().filter(|(_, reach)| reach.low <= reach.high);
    let lines = used.map(|&(x, reach)| [(x, panel.y(reach.low)), (x, panel.y(reach.high))]);
    pen.stroke(&lines.fold(Outline::default(), Outline::through), Stroke::solid(Colour::of(role), 1.2));
    if points.x.len() as f64 * ROOM_FOR_A_HEAD < panel.area.width {
        points::draw(pen, panel, points, role, points.x.len());
    }
}

fn intervals(pen: &mut Pen, panel: &Panel, [x, y, low, high]: [&Vec<f64>; 4], role: Role) {
    let cap = (panel.area.width / x.len() as f64 / 4.0).min(4.0);
    for ((&x, &y), (&low, &high)) in x.iter().zip(y).zip(low.iter().zip(high)).filter(|((x, _), _)| x.is_finite()) {
        if low <= high {
            let x = panel.x(x);
            let low = panel.y(low);
            let high = panel.y(high);
            let lines = [[(x, low), (x, high)], [(x - cap, low), (x + cap, low)], [(x - cap, high), (x + cap, high)]];
            pen.stroke(
                &lines.into_iter().fold(Outline::default(), Outline::through),
                Stroke::solid(Colour::of(role), 1.4),
            );
        }
        panel.point(x, y).into_iter().for_each(|place| points::estimate(pen, place, role));
    }
}

/// A pale shape with a strong edge.
fn solid(pen: &mut Pen, outline: &Outline, role: Role) {
    let colour = Colour::of(role);
    pen.path(
        outline,
        &format!("fill=\"{}\" stroke=\"{colour}\" stroke-width=\"0.9\"", colour.toward(Colour::WHITE, 0.68)),
    );
}

fn bars(pen: &mut Pen, panel: &Panel, breaks: &[f64], heights: &[f64], role: Role) {
    for (ends, &height) in breaks.windows(2).zip(heights).filter(|(_, height)| **height != 0.0) {
        if let Some((foot, head)) = panel.point(ends[0], 0.0).zip(panel.point(ends[1], height)) {
            solid(pen, &Outline::rectangle(foot, head), role);
        }
    }
}

/// The pixels that a horizontal box or bar reaches above and below its middle.
fn half_thickness(panel: &Panel) -> f64 {
    THICKNESS * (panel.y(0.0) - panel.y(1.0)) / 2.0
}

fn horizontal_bars(pen: &mut Pen, panel: &Panel, lengths: &[f64], role: Role) {
    let half = half_thickness(panel);
    for (index, &length) in lengths.iter().enumerate() {
        let Some((end, y)) = panel.point(length, index as f64) else { continue };
        solid(pen, &Outline::rectangle((panel.x(0.0), y - half), (end, y + half)), role);
        let format = if length.fract() == 0.0 { Format::Exact } else { Format::Decimals(2) };
        pen.text(end + 5.0, y, &number(length, format), Label::SMALL);
    }
}

fn boxes(pen: &mut Pen, panel: &Panel, boxes: &[[f64; 5]], role: Role) {
    let half = half_thickness(panel);
    let colour = Colour::of(role);
    for (index, figures) in boxes.iter().enumerate().filter(|(_, figures)| figures.iter().all(|x| x.is_finite())) {
        let y = panel.y(index as f64);
        let [first, lower, median, upper, last] = figures.map(|x| panel.x(x));
        let upright = |x: f64, reach: f64| [(x, y - reach), (x, y + reach)];
        let whiskers = [[(first, y), (last, y)], upright(first, half / 2.0), upright(last, half / 2.0)];
        pen.stroke(&whiskers.into_iter().fold(Outline::default(), Outline::through), Stroke::solid(colour, 1.1));
        solid(pen, &Outline::rectangle((lower, y - half), (upper, y + half)), role);
        pen.line((median, y - half), (median, y + half), Stroke::solid(Colour::INK, 2.0));
    }
}
