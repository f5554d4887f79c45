//! What surrounds the marks: a plot's title and its axes with their grid, and the figure's legend.

use indexmap::IndexMap;

use super::pen::{Colour, Label, Outline, Pen, Point, Stroke};
use super::{marks, points, tiles};
use crate::render::plot::powers::BREAK;
use crate::render::plot::scale::{Bars, Extent, Scale, Spacing};
use crate::report::plot::{Axis, Layer, Mark, Plot, Role, Ticks};

/// Scales count in whole places, so a pixel has several.
const PLACES_A_PIXEL: f64 = 10.0;
const LINE_HEIGHT: f64 = 19.0;
const TICK_LENGTH: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

/// An axis of some length in pixels.
struct PixelAxis {
    scale: Scale,
    /// How far along each tick is, and its label.
    ticks: Vec<(f64, String)>,
    is_named: bool,
}

impl PixelAxis {
    /// `least` gives the places between ticks whose labels have a given length.
    fn new(axis: &Axis, data: Extent, length: f64, is_grounded: bool, least: fn(usize) -> usize) -> PixelAxis {
        /// The share of its span that is added at each end, so that no point is cut by the frame.
        const SPARE: f64 = 0.045;
        let places = (length * PLACES_A_PIXEL) as usize;
        let spacing = Spacing { ideal: 3.6 * length.sqrt() * PLACES_A_PIXEL, least, bars: Bars::None };
        let mut extent = Extent::EMPTY;
        axis.limits.into_iter().for_each(|(a, b)| extent.cover(&[a, b]));
        let Extent { low, high } = if extent.low < extent.high { extent } else { data };
        let spare = SPARE * (high - low);
        let extent = Extent { low: if is_grounded && low == 0.0 { low } else { low - spare }, high: high + spare };
        let is_named = matches!(axis.ticks, Ticks::Named(_));
        let (scale, ticks) = match is_named {
            true => Scale::fit(&Axis { limits: None, ..axis.clone() }, extent, places, spacing),
            false => Scale::filled(&axis.ticks, extent, places, spacing),
        };
        let label = |text: String| if is_named || !text.starts_with('-') { text } else { text.replacen('-', "−", 1) };
        let ticks = ticks.into_iter().map(|tick| (tick.place as f64 / PLACES_A_PIXEL, label(tick.label))).collect();
        PixelAxis { scale, ticks, is_named }
    }

    fn across(plot: &Plot, data: Extent, length: f64) -> PixelAxis {
        let is_grounded = plot.layers.iter().any(|layer| matches!(layer.mark, Mark::HorizontalBars(_)));
        PixelAxis::new(&plot.x, data, length, is_grounded, |letters| (7 * letters + 14) * PLACES_A_PIXEL as usize)
    }

    fn up(plot: &Plot, data: Extent, length: f64) -> PixelAxis {
        PixelAxis::new(&plot.y, data, length, Bars::of(plot).1 == Bars::Along, |_| 20 * PLACES_A_PIXEL as usize)
    }

    /// The pixels to a unit of the data.
    fn unit(&self) -> f64 {
        (self.scale.position(1.0) - self.scale.position(0.0)) / PLACES_A_PIXEL
    }

    /// Whatever lies further out is brought in to where renderers still have the precision to clip it.
    fn pixel(&self, value: f64) -> f64 {
        const FURTHEST: f64 = 1e5;
        (self.scale.position(value) / PLACES_A_PIXEL).clamp(-FURTHEST, FURTHEST)
    }

    /// The labelled ticks: of names that crowd each other, only some.
    fn spaced_ticks(&self, least: f64) -> impl Iterator<Item = &(f64, String)> {
        let apart = if let [first, second, ..] = &self.ticks[..] { second.0 - first.0 } else { least };
        self.ticks.iter().step_by(if self.is_named { (least / apart.max(0.01)).ceil().max(1.0) as usize } else { 1 })
    }
}

/// The part of a plot that shows data. Its pixels count from its own top left corner.
pub struct Panel {
    pub area: Area,
    x: PixelAxis,
    y: PixelAxis,
}

impl Panel {
    pub fn x(&self, value: f64) -> f64 {
        self.x.pixel(value)
    }

    pub fn y(&self, value: f64) -> f64 {
        self.area.height - self.y.pixel(value)
    }

    /// `None` if a coordinate is missing or infinite.
    pub fn point(&self, x: f64, y: f64) -> Option<Point> {
        (x.is_finite() && y.is_finite()).then(|| (self.x(x), self.y(y)))
    }

    pub fn contains(&self, (x, y): Point) -> bool {
        (0.0..=self.area.width).contains(&x) && (0.0..=self.area.height).contains(&y)
    }

    fn draw(&self, pen: &mut Pen, layers: &[Layer], has_grid: bool) {
        let Area { left, top, width, height } = self.area;
        // An inner `svg` clips what it holds, and needs no identifier for that.
        pen.raw(&format!("<svg x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\">\n"));
        let uprights = self
            .x
            .ticks
            .iter()
            .filter(|(_, text)| !self.x.is_named && text != BREAK)
            .map(|&(x, _)| [(x, 0.0), (x, height)]);
        let levels = self.y.ticks.iter().filter(|_| !self.y.is_named);
        let lines = uprights.chain(levels.map(|(y, _)| [(0.0, height - y), (width, height - y)]));
        pen.stroke(
            &lines.filter(|_| has_grid).fold(Outline::default(), Outline::through),
            Stroke::solid(Colour::GRID, 0.8),
        );
        marks::draw(pen, self, layers);
        pen.raw("</svg>\n");
        pen.stroke(&Outline::rectangle((left, top), (left + width, top + height)), Stroke::solid(Colour::FRAME, 0.8));
    }

    fn draw_x_ticks(&self, pen: &mut Pen) {
        const ROOM_FOR_A_NAME: f64 = 44.0;
        let Area { left, top, width, height } = self.area;
        let ticks: Vec<_> = self.x.spaced_ticks(ROOM_FOR_A_NAME).collect();
        for (x, text) in &ticks {
            let (x, y) = (left + x, top + height);
            if !self.x.is_named && text == BREAK {
                pen.line((x - 2.0, y), (x + 2.0, y), Stroke::solid(Colour::WHITE, 2.0));
                for x in [x - 2.5, x + 2.5] {
                    pen.line((x - 2.0, y + TICK_LENGTH), (x + 2.0, y - TICK_LENGTH), Stroke::solid(Colour::FRAME, 1.0));
                }
                continue;
            }
            let room = if self.x.is_named { width / ticks.len() as f64 - 4.0 } else { f64::INFINITY };
            pen.line((x, y), (x, y + TICK_LENGTH), Stroke::solid(Colour::FRAME, 0.8));
            pen.text(x, y + TICK_LENGTH + 8.0, &Label::SMALL.shorten(text, room), Label::SMALL.centred());
        }
    }

    fn draw_y_ticks(&self, pen: &mut Pen, room: f64) {
        let Area { left, top, height, .. } = self.area;
        for (y, text) in self.y.spaced_ticks(Label::SMALL.size).filter(|(_, text)| !text.is_empty()) {
            let y = top + height - y;
            pen.line((left - TICK_LENGTH, y), (left, y), Stroke::solid(Colour::FRAME, 0.8));
            pen.text(left - TICK_LENGTH - 3.0, y, &Label::SMALL.shorten(text, room), Label::SMALL.flush_right());
        }
    }
}

pub fn draw(pen: &mut Pen, plot: &Plot, area: Area) {
    const RIGHT_MARGIN: f64 = 12.0;
    const NARROWEST: f64 = 40.0;
    /// The least width for the y ticks' labels, so that plots above one another line up, unless their ticks are long.
    const LEAST_TICK_ROOM: f64 = 28.0;
    let line = |text: &str| if text.is_empty() { 0.0 } else { LINE_HEIGHT };
    let (across, up) = Extent::of(plot);
    let tiles = plot.tiles().filter(|tiles| tiles.labels.is_empty());
    let top = area.top + line(&plot.title) + 4.0;
    let height = area.top + area.height - top - LINE_HEIGHT - line(&plot.x.label) - 6.0;
    let y = PixelAxis::up(plot, up, height);
    let tick_room = y.ticks.iter().map(|(_, text)| Label::SMALL.width(text)).fold(LEAST_TICK_ROOM, f64::max);
    let tick_room = tick_room.min(area.width / 3.0);
    let left = area.left + line(&plot.y.label) + tick_room + 2.0 * TICK_LENGTH;
    let room = area.left + area.width - left;
    let width = room - tiles.map_or(RIGHT_MARGIN, |_| tiles::KEY_WIDTH);
    // A map is narrowed or lowered until its units are alike, unless that would leave only a sliver.
    let stretch = if plot.is_map {
        PixelAxis::across(plot, across, width).unit() / y.unit() / plot.aspect.unwrap_or(1.0)
    } else {
        1.0
    };
    let width = (width / stretch.max(1.0)).max(NARROWEST);
    let height = (height * stretch.min(1.0)).max(NARROWEST);
    let (x, y) = (PixelAxis::across(plot, across, width), PixelAxis::up(plot, up, height));
    let panel = Panel { area: Area { left, top, width, height }, x, y };

    panel.draw(pen, &plot.layers, true);
    panel.draw_x_ticks(pen);
    panel.draw_y_ticks(pen, tick_room);
    tiles.into_iter().for_each(|tiles| tiles::draw_key(pen, tiles, panel.area));
    // A long title is set smaller before it is cut.
    let share = room / Label::TITLE.width(&plot.title).max(1.0);
    let mut title = Label::TITLE;
    title.size = (title.size * share.clamp(0.75, 1.0) * 2.0).floor() / 2.0;
    pen.text(left, area.top + 9.0, &title.shorten(&plot.title, room), title);
    let x_label = Label::AXIS.shorten(&plot.x.label, width);
    let y_label = Label::AXIS.shorten(&plot.y.label, area.height);
    pen.text(left + width / 2.0, top + height + LINE_HEIGHT + 12.0, &x_label, Label::AXIS.centred());
    let upright = format!("transform=\"translate({:.1} {:.1}) rotate(-90)\"", area.left + 7.0, top + height / 2.0);
    pen.group(&upright, |pen| pen.text(0.0, 0.0, &y_label, Label::AXIS.centred()));
}

/// A cell of a matrix. One with a title and marks is a histogram, which has a y scale of its own and room for the title.
pub fn draw_cell(pen: &mut Pen, plot: &Plot, area: Area, has_x_ticks: bool, has_y_ticks: bool) {
    const HEADROOM: f64 = 1.3;
    let (across, up) = Extent::of(plot);
    let y = match plot.title.is_empty() {
        true => PixelAxis::up(plot, up, area.height),
        false => PixelAxis::new(&Axis::default(), Extent { high: HEADROOM * up.high, ..up }, area.height, true, |_| 1),
    };
    let panel = Panel { area, x: PixelAxis::across(plot, across, area.width), y };
    panel.draw(pen, &plot.layers, plot.title.is_empty());
    if has_x_ticks {
        panel.draw_x_ticks(pen);
    }
    if has_y_ticks {
        panel.draw_y_ticks(pen, area.left);
    }
}

/// Names, each after a sample of its layers, set in lines.
pub struct Legend<'a> {
    entries: Vec<(Point, String, Vec<&'a Layer>)>,
    pub width: f64,
    pub height: f64,
}

impl<'a> Legend<'a> {
    const SAMPLE_WIDTH: f64 = 28.0;
    const TEXT_START: f64 = Self::SAMPLE_WIDTH + 5.0;

    pub fn new(plots: &'a [Plot], room: f64) -> Self {
        const GAP: f64 = 14.0;
        let mut named: IndexMap<&str, Vec<&Layer>> = IndexMap::new();
        for plot in plots {
            for layer in &plot.layers {
                // The sample of a series shows its points and its curve, though only one of them bears the name.
                let is_kin = |other: &&Layer| {
                    let is_series = matches!(layer.role, Role::Series(_));
                    std::ptr::eq(*other, layer) || is_series && other.role == layer.role && other.legend.is_none()
                };
                if let Some(name) = &layer.legend {
                    named.entry(name).or_insert_with(|| plot.layers.iter().filter(is_kin).collect());
                }
            }
        }
        let mut legend = Legend { entries: Vec::new(), width: 0.0, height: 0.0 };
        let mut x = f64::INFINITY;
        for (name, layers) in named {
            let name = Label::SMALL.shorten(name, room - Self::TEXT_START);
            let width = Self::TEXT_START + Label::SMALL.width(&name);
            if x + width > room {
                (x, legend.height) = (0.0, legend.height + LINE_HEIGHT);
            }
            legend.entries.push(((x, legend.height - LINE_HEIGHT / 2.0), name, layers));
            (legend.width, x) = (legend.width.max(x + width), x + width + GAP);
        }
        legend
    }

    pub fn draw(&self, pen: &mut Pen, left: f64, top: f64) {
        for ((x, y), name, layers) in &self.entries {
            let (x, y) = (left + x, top + y);
            let end = x + Self::SAMPLE_WIDTH;
            let middle = (x + Self::SAMPLE_WIDTH / 2.0, y);
            for Layer { mark, role, .. } in layers {
                match mark {
                    Mark::Points(points) if points.x.is_empty() => {}
                    Mark::Points(_) | Mark::Stems(_) | Mark::Intervals { .. } => points::estimate(pen, middle, *role),
                    Mark::Line { .. } | Mark::Horizontal(_) | Mark::Vertical(_) => {
                        pen.line((x, y), (end, y), Stroke::of(*role))
                    }
                    _ => pen.fill(
                        &Outline::rectangle((x, y - 5.0), (end, y + 5.0)),
                        Colour::of(*role),
                        marks::BAND_OPACITY,
                    ),
                }
            }
            pen.text(x + Self::TEXT_START, y, name, Label::SMALL);
        }
    }
}
