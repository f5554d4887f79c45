//! Draws values in their places as colours, and the key to those.

use super::frame::{Area, Panel};
use super::pen::{Colour, Label, Outline, Pen, Stroke};
use crate::render::plot::scale::{Bars, Scale, Spacing};
use crate::render::plot::tiles::{Ramp, TileBin, present};
use crate::report::plot::{Ticks, Tiles};

/// The room that the key takes beside a plot.
pub const KEY_WIDTH: f64 = 62.0;
/// Tiles of one shade share a path, which keeps the file small.
const SHADES: usize = 64;
/// Points along viridis (Smith and van der Walt 2015), whose lightness rises evenly.
const RISING: [[u8; 3]; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
/// From blue through a pale middle to red.
const SIGNED: [[u8; 3]; 5] = [[33, 102, 172], [146, 197, 222], [242, 242, 242], [244, 165, 130], [178, 24, 43]];

fn colour(tiles: &Tiles, shade: usize) -> Colour {
    let stops = if tiles.is_signed { SIGNED } else { RISING };
    let along = (shade as f64 + 0.5) / SHADES as f64 * (stops.len() - 1) as f64;
    Colour(stops[along as usize]).toward(Colour(stops[along as usize + 1]), along.fract())
}

/// Tiles that fall on one spot are drawn as their mean, over the area of them all.
pub fn draw(pen: &mut Pen, panel: &Panel, tiles: &Tiles) {
    const SPOT: f64 = 2.0;
    const SMALLEST_LABEL: f64 = 5.0;
    let ramp = Ramp::of(tiles);
    let Area { width, height, .. } = panel.area;
    let shade = |value: f64| usize::from(ramp.tone(value).level) * SHADES / 256;
    let columns = (width / SPOT) as usize + 1;
    let mut spots =
        vec![([[f64::INFINITY, f64::NEG_INFINITY]; 2], TileBin::default()); columns * ((height / SPOT) as usize + 1)];
    for (_, [x, y], value) in present(tiles) {
        if let Some(place) = panel.point(x, y).filter(|&place| panel.contains(place)) {
            let spot = &mut spots[(place.1 / SPOT) as usize * columns + (place.0 / SPOT) as usize];
            for (union, [start, end]) in spot.0.iter_mut().zip(tiles.bounds([x, y])) {
                *union = [union[0].min(start), union[1].max(end)];
            }
            spot.1.add(value);
        }
    }
    let mut outlines: Vec<Outline> = (0..SHADES).map(|_| Outline::default()).collect();
    for ([x, y], shade) in spots.into_iter().filter_map(|(bounds, bin)| Some((bounds, shade(bin.mean()?)))) {
        let corner = |side: usize| (panel.x(x[side]), panel.y(y[side]));
        match tiles.size {
            Some(_) => outlines[shade].block(corner(0), corner(1)),
            None => outlines[shade].dot(corner(0)),
        }
    }
    let dot = ((width * height / tiles.x.len() as f64).sqrt() / 2.5).clamp(1.5 * SPOT, 10.0);
    // The edges of cells overlap, so that no seam shows between them.
    let edge = if tiles.size.is_some() { 0.8 } else { dot };
    for (shade, outline) in outlines.iter().enumerate() {
        let colour = colour(tiles, shade);
        pen.path(
            outline,
            &format!("fill=\"{colour}\" stroke=\"{colour}\" stroke-width=\"{edge:.1}\" stroke-linecap=\"round\""),
        );
    }
    let [across, up] = tiles.size.unwrap_or_default();
    let room = panel.x(across) - panel.x(0.0);
    let mut label = Label::SMALL.centred();
    let widest = tiles.labels.iter().map(|text| label.width(text)).fold(1.0, f64::max);
    label.size = (label.size * (0.9 * room / widest).min(1.0)).min(panel.y(0.0) - panel.y(up)).floor();
    for (index, [x, y], value) in present(tiles).filter(|_| label.size >= SMALLEST_LABEL) {
        let Some(text) = tiles.labels.get(index) else { return };
        label.colour = if !tiles.is_signed && shade(value) < SHADES / 2 { Colour::WHITE } else { Colour::INK };
        pen.text(panel.x(x), panel.y(y), text, label);
    }
}

/// A bar of the colours to the right of an area, with round values beside it.
pub fn draw_key(pen: &mut Pen, tiles: &Tiles, area: Area) {
    let left = area.left + area.width + 10.0;
    let height = area.height.min(180.0);
    let right = left + 11.0;
    let bottom = area.top + height;
    for shade in 0..SHADES {
        let foot = bottom - height * shade as f64 / SHADES as f64;
        pen.fill(&Outline::rectangle((left, foot), (right, area.top)), colour(tiles, shade), 1.0);
    }
    let spacing = Spacing { ideal: 40.0, least: |_| 14, bars: Bars::None };
    for tick in Scale::filled(&Ticks::Round, Ramp::of(tiles).extent, height as usize, spacing).1 {
        let y = bottom - tick.place as f64 - 0.5;
        pen.line((right, y), (right + 3.0, y), Stroke::solid(Colour::FRAME, 0.8));
        pen.text(right + 5.0, y, &tick.label, Label::SMALL);
    }
}
