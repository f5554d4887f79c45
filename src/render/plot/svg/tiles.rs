//! Draws values in their places as colours, and the key to those.

use super::frame::{Area, Panel};
use super::pen::{Colour, Label, Outline, Pen, Stroke};
use crate::render::plot::scale::{Bars, Extent, Scale, Spacing};
use crate::report::plot::{Mark, Plot, Ticks, Tiles};

/// The room that the key takes beside a plot.
pub const KEY_WIDTH: f64 = 62.0;
/// Tiles of one shade share a path, which keeps the file small.
const SHADES: usize = 64;
/// Points along viridis (Smith and van der Walt 2015), whose lightness rises evenly.
const RISING: [[u8; 3]; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
/// From blue through a pale middle to red.
const SIGNED: [[u8; 3]; 5] = [[33, 102, 172], [146, 197, 222], [242, 242, 242], [244, 165, 130], [178, 24, 43]];

pub fn of(plot: &Plot) -> Option<&Tiles> {
    plot.layers.iter().find_map(|layer| if let Mark::Tiles(tiles) = &layer.mark { Some(tiles) } else { None })
}

/// The values that the colours span.
fn span(tiles: &Tiles) -> Extent {
    let mut extent = Extent::EMPTY;
    extent.cover(tiles.values.iter());
    let reach = extent.high.max(-extent.low);
    if tiles.is_signed { Extent { low: -reach, high: reach } } else { extent }
}

fn colour(tiles: &Tiles, shade: usize) -> Colour {
    let stops = if tiles.is_signed { SIGNED } else { RISING };
    let along = (shade as f64 + 0.5) / SHADES as f64 * (stops.len() - 1) as f64;
    Colour(stops[along as usize]).toward(Colour(stops[along as usize + 1]), along.fract())
}

/// Of tiles that fall on one spot, the last stands for the rest.
pub fn draw(pen: &mut Pen, panel: &Panel, tiles: &Tiles) {
    const SPOT: f64 = 2.0;
    let (Extent { low, high }, Area { width, height, .. }) = (span(tiles), panel.area);
    let columns = (width / SPOT) as usize + 1;
    let mut spots = vec![None; columns * ((height / SPOT) as usize + 1)];
    for ((&x, &y), &value) in tiles.x.iter().zip(tiles.y.iter()).zip(tiles.values.iter()) {
        if let Some(place) = panel.point(x, y).filter(|&place| panel.contains(place) && value.is_finite()) {
            let share = if low < high { (value - low) / (high - low) } else { 0.5 };
            let shade = ((share * SHADES as f64) as usize).min(SHADES - 1);
            spots[(place.1 / SPOT) as usize * columns + (place.0 / SPOT) as usize] = Some((x, y, shade));
        }
    }
    let mut outlines: Vec<Outline> = (0..SHADES).map(|_| Outline::default()).collect();
    for (x, y, shade) in spots.into_iter().flatten() {
        let Some([across, up]) = tiles.size else {
            outlines[shade].dot((panel.x(x), panel.y(y)));
            continue;
        };
        let corner = |side: f64| (panel.x(x + side * across), panel.y(y + side * up));
        outlines[shade].block(corner(-0.5), corner(0.5));
    }
    // The edges of cells overlap a little, so that no seam shows between them.
    let dot = ((width * height / tiles.x.len() as f64).sqrt() / 2.5).clamp(1.5 * SPOT, 10.0);
    let edge = if tiles.size.is_some() { 0.8 } else { dot };
    for (shade, outline) in outlines.iter().enumerate() {
        let colour = colour(tiles, shade);
        pen.path(
            outline,
            &format!("fill=\"{colour}\" stroke=\"{colour}\" stroke-width=\"{edge:.1}\" stroke-linecap=\"round\""),
        );
    }
}

/// A bar of the colours to the right of an area, with round values beside it.
pub fn draw_key(pen: &mut Pen, tiles: &Tiles, area: Area) {
    let (left, height) = (area.left + area.width + 10.0, area.height.min(180.0));
    let (right, bottom) = (left + 11.0, area.top + height);
    for shade in 0..SHADES {
        let foot = bottom - height * shade as f64 / SHADES as f64;
        pen.fill(&Outline::rectangle((left, foot), (right, area.top)), colour(tiles, shade), 1.0);
    }
    let spacing = Spacing { ideal: 40.0, least: |_| 14, bars: Bars::None };
    for tick in Scale::filled(&Ticks::Round, span(tiles), height as usize, spacing).1 {
        let y = bottom - tick.place as f64 - 0.5;
        pen.line((right, y), (right + 3.0, y), Stroke::solid(Colour::FRAME, 0.8));
        pen.text(right + 5.0, y, &tick.label, Label::SMALL);
    }
}
