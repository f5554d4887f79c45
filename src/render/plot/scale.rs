//! From the units of the data to places along an axis, with round ticks. A place is a cell, or a pixel.

use super::{calendar, powers};
use crate::render::numbers::{decompose, fixed};
use crate::report::plot::{Axis, Mark, Plot, Role, Ticks, Tiles};

/// Values that agree to this share of their size differ by rounding, and are drawn as one.
const CONSTANT_TOLERANCE: f64 = 1e-12;
/// Values and spans stay within this size and its reciprocal, so that arithmetic on them cannot overflow.
const LARGEST: f64 = 1e300;

/// The least and the greatest of some values.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Extent = Extent { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub fn include(&mut self, value: f64) {
        if value < self.low {
            self.low = value;
        }
        if value > self.high {
            self.high = value;
        }
    }

    pub fn cover<'a>(&mut self, values: impl IntoIterator<Item = &'a f64>) {
        values.into_iter().filter(|value| value.is_finite()).for_each(|&value| self.include(value));
    }

    /// What the x and y axes must show.
    pub fn of(plot: &Plot) -> (Extent, Extent) {
        let (mut across, mut up) = (Extent::EMPTY, Extent::EMPTY);
        for layer in plot.layers.iter().filter(|layer| layer.role != Role::Guide) {
            let (x, heights): (&[f64], Vec<&[f64]>) = match &layer.mark {
                Mark::Points(points) | Mark::Stems(points) => (&points.x, vec![&points.y]),
                Mark::Line { x, y } => (x, vec![y]),
                Mark::Tiles(tiles) => (&tiles.x, vec![&tiles.y]),
                Mark::Band { x, low, high } => (x, vec![low, high]),
                Mark::Intervals { x, y, low, high } => (x, vec![y, low, high]),
                _ => (&[], Vec::new()),
            };
            for y in heights {
                for (&x, &y) in x.iter().zip(y).filter(|(x, y)| x.is_finite() && y.is_finite()) {
                    across.include(x);
                    up.include(y);
                }
            }
            match &layer.mark {
                Mark::Stems(_) => up.include(0.0),
                Mark::Bars { breaks, heights } => {
                    across.cover(breaks);
                    up.cover(heights.iter().chain(&[0.0]));
                }
                Mark::HorizontalBars(lengths) => {
                    // The longest needs room for its label.
                    lengths.iter().for_each(|length| across.cover(&[0.0, 1.1 * length]));
                }
                Mark::Tiles(Tiles { size: Some([width, height]), .. }) => {
                    across.cover(&[across.low - width / 2.0, across.high + width / 2.0]);
                    up.cover(&[up.low - height / 2.0, up.high + height / 2.0]);
                }
                Mark::Boxes(boxes) => across.cover(boxes.as_flattened()),
                Mark::Horizontal(y) => up.cover([y]),
                Mark::Vertical(x) => across.cover([x]),
                _ => {}
            }
        }
        (across, up)
    }

    /// What a map shows: its limits, or else its layers.
    pub fn of_map(plot: &Plot) -> [Extent; 2] {
        let (across, up) = Extent::of(plot);
        [(&plot.x, across), (&plot.y, up)]
            .map(|(axis, data)| axis.limits.map_or(data, |(low, high)| Extent { low, high }).opened(false))
    }

    pub fn length(self) -> f64 {
        self.high - self.low
    }

    /// An extent with some length to it.
    pub fn opened(self, whole: bool) -> Extent {
        if self.low > self.high {
            return Extent { low: 0.0, high: 1.0 };
        }
        let (low, high) = (self.low.clamp(-LARGEST, LARGEST), self.high.clamp(-LARGEST, LARGEST));
        if high - low > (low.abs() * CONSTANT_TOLERANCE).max(1.0 / LARGEST) {
            return Extent { low, high };
        }
        let margin = if whole || low.abs() < 1.0 / LARGEST { (low.abs() * 1e-6).max(1.0) } else { low.abs() / 10.0 };
        Extent { low: low - margin, high: high + margin }
    }
}

/// Place `i` reaches from position `i` to `i + 1`.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub places: usize,
    per_unit: f64,
    /// The position of zero.
    origin: f64,
    /// The positions that may be drawn on: all of them, unless the axis has limits.
    pub view: Extent,
}

#[derive(Clone, Debug)]
pub struct Tick {
    pub place: usize,
    pub label: String,
}

/// How far apart ticks should be, in places.
#[derive(Clone, Copy)]
pub struct Spacing {
    pub ideal: f64,
    /// The least distance between ticks whose labels have a given length.
    pub least: fn(usize) -> usize,
    pub bars: Bars,
}

/// What bars ask of an axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Bars {
    None,
    /// The bars stand side by side with this width, which should be a whole number of places so that all look alike.
    Across(f64),
    /// The bars grow along the axis from zero, which lies on the line of the other axis, just before the first place.
    Along,
}

impl Bars {
    /// What a plot's bars ask of its x and y axes.
    pub fn of(plot: &Plot) -> (Bars, Bars) {
        let asks = plot.layers.iter().find_map(|layer| match &layer.mark {
            Mark::Bars { breaks, .. } if let [left, right, ..] = breaks[..] => {
                Some((Bars::Across(right - left), Bars::Along))
            }
            _ => None,
        });
        asks.unwrap_or((Bars::None, Bars::None))
    }
}

impl Scale {
    /// A scale whose ticks fall in the very middle of their places, and so are evenly spaced and exact.
    pub fn fit(axis: &Axis, data: Extent, places: usize, spacing: Spacing) -> (Scale, Vec<Tick>) {
        let limits = axis.limits.filter(|(a, b)| a.is_finite() && b.is_finite());
        let limits = limits.map(|(a, b)| Extent { low: a.min(b), high: a.max(b) });
        let whole = matches!(axis.ticks, Ticks::Whole);
        let extent = limits.unwrap_or(data).opened(whole);
        if let Ticks::Named(names) = &axis.ticks {
            return Scale::named(names, places);
        }
        // Bars of an awkward width may fit no round step well.
        const WORTH_OF_EVEN_BARS: f64 = 0.3;
        let free = if let Bars::Across(_) = spacing.bars { Spacing { bars: Bars::None, ..spacing } } else { spacing };
        let candidates = [(spacing, WORTH_OF_EVEN_BARS), (free, 0.0)].into_iter().flat_map(|(spacing, bonus)| {
            let fits = TickInterval::spanning(extent, whole).filter_map(move |step| step.fit(extent, places, spacing));
            fits.map(move |(merit, scale, ticks)| (merit + bonus, scale, ticks))
        });
        let (mut scale, ticks) = match candidates.max_by(|a, b| a.0.total_cmp(&b.0)) {
            _ if let Ticks::Dates | Ticks::Powers(_) = axis.ticks => {
                Scale::filled(&axis.ticks, extent, places, spacing)
            }
            Some((_, scale, ticks)) => (scale, ticks),
            None => (Scale::stretched(extent, places), Vec::new()),
        };
        if limits.is_some() {
            let (low, high) = (scale.position(extent.low), scale.position(extent.high));
            scale.view = Extent { low: low.max(scale.view.low), high: high.min(scale.view.high) };
        }
        (scale, ticks)
    }

    /// A scale that wastes no place. Its ticks are the finest that have room, wherever in their places they fall.
    pub fn filled(ticks: &Ticks, data: Extent, places: usize, spacing: Spacing) -> (Scale, Vec<Tick>) {
        let extent = data.opened(matches!(ticks, Ticks::Whole));
        Scale::stretched(extent, places).ticked(ticks, extent, spacing)
    }

    /// A scale of `per_unit` places to the unit, which starts at `low`.
    pub fn exact(ticks: &Ticks, low: f64, per_unit: f64, places: usize, spacing: Spacing) -> (Scale, Vec<Tick>) {
        let extent = Extent { low, high: low + places as f64 / per_unit }.opened(false);
        Scale::new(places, per_unit, -low * per_unit).ticked(ticks, extent, spacing)
    }

    fn ticked(self, ticks: &Ticks, extent: Extent, spacing: Spacing) -> (Scale, Vec<Tick>) {
        let scale = self;
        let whole = matches!(ticks, Ticks::Whole);
        if let Ticks::Dates = ticks {
            return (scale, calendar::ticks(&scale, extent, spacing));
        }
        if let Ticks::Powers(log) = ticks {
            return (scale, powers::ticks(&scale, *log, extent, spacing));
        }
        let fitting = |step: TickInterval| {
            let apart = step.times(1) * scale.per_unit;
            let ticks = (apart >= 0.6 * spacing.ideal.max(1.0)).then(|| step.ticks(&scale, apart))?;
            (apart >= (spacing.least)(ticks.iter().map(|tick| tick.label.len()).max()?) as f64).then_some(ticks)
        };
        let ticks = TickInterval::spanning(extent, whole).filter(|step| step.multiple != 25).find_map(fitting);
        (scale, ticks.unwrap_or_default())
    }

    pub fn position(&self, value: f64) -> f64 {
        value * self.per_unit + self.origin
    }

    pub fn value(&self, position: f64) -> f64 {
        (position - self.origin) / self.per_unit
    }

    pub fn place(&self, value: f64) -> Option<usize> {
        let position = self.position(value);
        (position >= self.view.low && position <= self.view.high).then_some(position as u32 as usize)
    }

    /// The place of a value, or the end of the axis that it lies beyond.
    pub fn nearest_place(&self, value: f64) -> usize {
        self.position(value).max(self.view.low).min(self.view.high) as usize
    }

    fn new(places: usize, per_unit: f64, origin: f64) -> Scale {
        Scale { places, per_unit, origin, view: Extent { low: 0.0, high: (places as f64).next_down() } }
    }

    /// For categories down an axis that cannot hold them all: the top ones, and then how many more there are.
    pub fn shortlist(names: &[String], places: usize) -> (Scale, Vec<Tick>) {
        let hidden = names.len() + 1 - places;
        let mut scale = Scale::new(places, 1.0, 1.5 - hidden as f64);
        scale.view.low = 1.0;
        let labels = std::iter::once(format!("{hidden} more")).chain(names[hidden..].iter().cloned());
        (scale, labels.enumerate().map(|(place, label)| Tick { place, label }).collect())
    }

    /// Fills the axis, with no regard for ticks.
    pub fn stretched(extent: Extent, places: usize) -> Scale {
        let per_unit = (places as f64 - 0.5) / (extent.high - extent.low);
        Scale::new(places, per_unit, 0.25 - extent.low * per_unit)
    }

    /// Every category gets an equal share of the axis.
    fn named(names: &[String], places: usize) -> (Scale, Vec<Tick>) {
        let count = names.len().max(1) as f64;
        let share = places as f64 / count;
        let scale = match share.floor() {
            0.0 => Scale::new(places, share, share / 2.0),
            each => Scale::new(places, each, ((places as f64 - each * (count - 1.0)) / 2.0).floor() + 0.5),
        };
        let tick = |(at, name): (usize, &String)| Some(Tick { place: scale.place(at as f64)?, label: name.clone() });
        (scale, names.iter().enumerate().filter_map(tick).collect())
    }
}

/// Bars of a whole number of places are equally wide; those narrower than one cannot be helped.
fn suits_bars(places: f64) -> bool {
    const ROUNDING: f64 = 1e-4;
    places < 1.0 || (places - places.round()).abs() < ROUNDING
}

/// A round distance between ticks: `multiple` times ten to the power of `exponent`.
#[derive(Clone, Copy)]
struct TickInterval {
    multiple: i64,
    exponent: i32,
}

impl TickInterval {
    /// The steps that cut an extent into anything from a hundred parts to less than one.
    fn spanning(extent: Extent, whole: bool) -> impl Iterator<Item = TickInterval> {
        let magnitude = (extent.high - extent.low).log10().floor() as i32;
        (magnitude - 2..=magnitude + 1)
            .flat_map(|power| [(1, power), (2, power), (25, power - 1), (5, power)])
            .map(|(multiple, exponent)| TickInterval { multiple, exponent })
            .filter(move |step| !whole || step.exponent >= 0)
    }

    fn times(self, count: i64) -> f64 {
        // Parsing gives the double nearest to the round number, which multiplying would not.
        format!("{}e{}", count * self.multiple, self.exponent).parse().unwrap_or_default()
    }

    /// The largest scale with a whole number of places to this step, and its merit. As in Talbot, Lin and Hanrahan
    /// (2010, IEEE TVCG 16, 1036-1043), that weighs coverage, density and simplicity.
    fn fit(self, extent: Extent, places: usize, spacing: Spacing) -> Option<(f64, Scale, Vec<Tick>)> {
        let steps = (extent.high - extent.low) / self.times(1);
        let is_grounded = spacing.bars == Bars::Along && extent.low == 0.0;
        let widest = (((places + usize::from(is_grounded)) as f64 / steps) as usize).min(places);
        let (apart, scale) = (1..=widest).rev().find_map(|apart| {
            let per_unit = apart as f64 / self.times(1);
            if let Bars::Across(width) = spacing.bars
                && !suits_bars(width * per_unit)
            {
                return None;
            }
            if is_grounded {
                let scale = Scale::new(places, per_unit, -0.5);
                return scale.place(extent.high).map(|_| (apart, scale));
            }
            let [first, last] = [extent.low, extent.high].map(|value| (value * per_unit + 0.5).floor());
            let spare = places as f64 - (last - first + 1.0);
            // Data that starts at zero stands on the axis.
            let before = if extent.low == 0.0 { 0.0 } else { (spare / 2.0).floor() };
            let scale = Scale::new(places, per_unit, 0.5 + before - first);
            scale.place(extent.low).and(scale.place(extent.high)).map(|_| (apart, scale))
        })?;
        let ticks = self.ticks(&scale, apart as f64);
        if apart < (spacing.least)(ticks.iter().map(|tick| tick.label.len()).max()?) {
            return None;
        }
        let coverage = steps * apart as f64 / places as f64;
        let density = (apart as f64 / spacing.ideal).ln().powi(2);
        let awkwardness = if self.multiple == 25 { 0.12 } else { 0.0 };
        let scarcity = [1.0, 1.0, 0.1].get(ticks.len()).unwrap_or(&0.0);
        Some((coverage - 0.2 * density - awkwardness - scarcity, scale, ticks))
    }

    /// The ticks at the interval's multiples that are in view. `apart` is their distance in places.
    fn ticks(self, scale: &Scale, apart: f64) -> Vec<Tick> {
        let first = (-scale.origin / apart).ceil() as i64;
        let values = (first..=first + (scale.places as f64 / apart) as i64).map(|count| self.times(count));
        let (values, at): (Vec<f64>, Vec<usize>) =
            values.filter_map(|value| Some((value, scale.place(value)?))).unzip();
        at.into_iter().zip(self.labels(&values)).map(|(place, label)| Tick { place, label }).collect()
    }

    /// Plain numbers, unless exponents are much shorter.
    fn labels(self, values: &[f64]) -> Vec<String> {
        const WORTHWHILE_SAVING: usize = 3;
        let with_exponent = |&value: &f64| match decompose(value, f64::DIGITS as usize) {
            _ if value == 0.0 => "0".into(),
            (mantissa, exponent) => format!("{mantissa}e{exponent}"),
        };
        let plain: Vec<_> = values.iter().map(|&value| fixed(value, (-self.exponent).max(0) as usize)).collect();
        let short: Vec<_> = values.iter().map(with_exponent).collect();
        let longest = |labels: &[String]| labels.iter().map(String::len).max().unwrap_or(0);
        if longest(&plain) > 6 && longest(&short) + WORTHWHILE_SAVING <= longest(&plain) { short } else { plain }
    }
}
