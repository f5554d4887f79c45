//! Draws points: a symbol for each, or in a crowd a dot for each occupied spot, shaded by how many are there.

use std::f64::consts::TAU;

use super::frame::Panel;
use super::pen::{Colour, Label, Outline, Pen, Point};
use crate::report::plot::{Layer, Mark, Points, Role};

/// A plot has a symbol for each point while there are this many square pixels to each.
const ROOM_FOR_A_SYMBOL: f64 = 100.0;
/// The side of a spot in pixels, which bounds the size of the file, whatever the number of points.
const SPOT: f64 = 2.5;
const SHADES: usize = 8;

/// How many points these layers hold.
pub fn count(layers: &[Layer]) -> usize {
    layers.iter().map(|layer| if let Mark::Points(points) = &layer.mark { points.x.len() } else { 0 }).sum()
}

/// `crowd` counts the points of the whole plot, so that its layers look alike.
pub fn draw(pen: &mut Pen, panel: &Panel, points: &Points, role: Role, crowd: usize) {
    let places = points.x.iter().zip(points.y.iter()).filter_map(|(&x, &y)| panel.point(x, y));
    let places = places.filter(|&place| panel.contains(place));
    let room = panel.area.width * panel.area.height / crowd as f64;
    if room < ROOM_FOR_A_SYMBOL {
        return shade(pen, panel, places, role);
    }
    let radius = (room.powf(0.25) / 2.0).clamp(1.8, 3.2);
    let look = format!("fill=\"{0}\" fill-opacity=\"0.55\" stroke=\"{0}\" stroke-width=\"0.7\"", Colour::of(role));
    pen.group(&look, |pen| places.for_each(|place| symbol(pen, place, radius, role, "")));
}

/// A strong symbol, as in the middle of an interval.
pub fn estimate(pen: &mut Pen, place: Point, role: Role) {
    symbol(pen, place, 3.4, role, &format!("fill=\"{}\"", Colour::of(role)));
}

fn symbol(pen: &mut Pen, (x, y): Point, radius: f64, role: Role, attributes: &str) {
    /// The symbols besides the circle: the corners, the rotation, and a radius that gives about the circle's area.
    const POLYGONS: [(u8, f64, f64); 5] =
        [(3, 0.0, 1.45), (4, 0.125, 1.25), (4, 0.0, 1.3), (3, 0.5, 1.45), (3, 0.75, 1.45)];
    let shape = if let Role::Series(index) = role { index % (POLYGONS.len() + 1) } else { 0 };
    let Some((corners, turn, reach)) = shape.checked_sub(1).map(|polygon| POLYGONS[polygon]) else {
        return pen.raw(&format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" {attributes}/>\n"));
    };
    let corner = |index: u8| {
        let (sine, cosine) = (TAU * (turn + f64::from(index) / f64::from(corners))).sin_cos();
        (x + reach * radius * sine, y - reach * radius * cosine)
    };
    pen.path(&Outline::polygon((0..corners).map(corner)), attributes);
}

/// Each spot is drawn where its first point is, so a point that stands alone is exactly in its place.
fn shade(pen: &mut Pen, panel: &Panel, places: impl Iterator<Item = Point>, role: Role) {
    let [columns, rows] = [panel.area.width, panel.area.height].map(|length| (length / SPOT) as usize + 1);
    let mut spots = vec![(0_u32, (0.0, 0.0)); columns * rows];
    for (x, y) in places {
        let spot = &mut spots[(y / SPOT) as usize * columns + (x / SPOT) as usize];
        *spot = (spot.0 + 1, if spot.0 == 0 { (x, y) } else { spot.1 });
    }
    // Counts in a cloud span orders of magnitude, so shades follow their logarithm.
    let most = f64::from(spots.iter().map(|spot| spot.0).fold(SHADES as u32, u32::max)).ln();
    let mut outlines: [Outline; SHADES] = Default::default();
    for &(count, place) in spots.iter().filter(|spot| spot.0 > 0) {
        outlines[((SHADES - 1) as f64 * f64::from(count).ln() / most).round() as usize].dot(place);
    }
    let colour = Colour::of(role);
    let (palest, darkest) = (colour.toward(Colour::WHITE, 0.4), colour.toward(Colour([0; 3]), 0.65));
    let opacity = if matches!(role, Role::Series(_)) { 0.6 } else { 1.0 };
    pen.group(&format!("fill=\"none\" stroke-linecap=\"round\" opacity=\"{opacity}\""), |pen| {
        for (level, outline) in outlines.iter().enumerate() {
            // Dots grow with their counts, until they close up.
            let width = SPOT * (1.2 + 0.25 * level as f64).min(2.2);
            let shade = palest.toward(darkest, level as f64 / (SHADES - 1) as f64);
            pen.path(outline, &format!("stroke=\"{shade}\" stroke-width=\"{width:.1}\""));
        }
    });
}

/// Marks each named point, and writes its row beside it, where it stays in the panel and clear of the other names.
pub fn name_extremes(pen: &mut Pen, panel: &Panel, layers: &[Layer]) {
    const GAP: f64 = 5.0;
    let label = Label::SMALL;
    let mut taken = Vec::<(Point, f64)>::new();
    for layer in layers {
        let (Mark::Points(points) | Mark::Stems(points)) = &layer.mark else { continue };
        let named = points.extremes.iter().take(points.named).filter_map(|&index| {
            let place = panel.point(*points.x.get(index)?, *points.y.get(index)?)?;
            panel.contains(place).then_some((place, points.rows.get(index)?.to_string()))
        });
        let named: Vec<(Point, String)> = named.collect();
        taken.extend(named.iter().map(|&(place, _)| (place, GAP / 2.0)));
        for ((x, y), name) in named {
            symbol(pen, (x, y), 2.4, layer.role, &format!("fill=\"{}\"", Colour::of(layer.role)));
            let half = label.width(&name) / 2.0;
            let rise = label.size;
            let is_free = |&(x, y): &Point| {
                let is_clear = |&(other, reach): &(Point, f64)| {
                    (x - other.0).abs() > half + reach || (y - other.1).abs() >= rise - 1.0
                };
                panel.contains((x - half, y - rise / 2.0))
                    && panel.contains((x + half, y + rise / 2.0))
                    && taken.iter().all(is_clear)
            };
            let spots = [(x + GAP + half, y), (x - GAP - half, y), (x, y - rise), (x, y + rise)];
            if let Some(spot) = spots.into_iter().find(is_free) {
                pen.text(spot.0, spot.1, &name, label.centred());
                taken.push((spot, half));
            }
        }
    }
}
