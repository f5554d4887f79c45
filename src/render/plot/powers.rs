//! Ticks for a log axis: at 1, 2 and 5 times the powers of ten, or at fewer or more where the room asks for that.

use super::scale::{Extent, Scale, Spacing, Tick};
use crate::report::plot::LogScale;

/// The label of the tick that marks the break between zero and the rest of the axis.
pub const BREAK: &str = "//";

/// From the finest to the coarsest: the multiples within a decade, and how many decades apart they recur.
const STEPS: [(&[i64], i64); 9] =
    [(&[1, 2, 5], 1), (&[1, 3], 1), (&[1], 1), (&[1], 2), (&[1], 3), (&[1], 5), (&[1], 10), (&[1], 50), (&[1], 100)];
/// An axis of fewer decades than this holds too few of those ticks, and gets evenly stepped ones.
const FEW_DECADES: f64 = 1.0;

/// A round number, as a multiple and a power of ten.
type Round = (i64, i64);

/// The finest ticks that have room for their labels.
pub fn ticks(scale: &Scale, log: LogScale, extent: Extent, spacing: Spacing) -> Vec<Tick> {
    let start = log.zero.map_or(extent.low, |[zero, first]| extent.low.max(first - (first - zero) / 5.0));
    let [low, high] = [start, extent.high].map(|place| (place + log.origin).clamp(-300.0, 300.0));
    let by_decade = STEPS.iter().map(|&(multiples, apart)| {
        let powers = (low.floor() as i64..=high.ceil() as i64).filter(|power| power % apart == 0);
        Vec::from_iter(powers.flat_map(|power| multiples.iter().map(move |&multiple| (multiple, power))))
    });
    let fitting = |rounds: Vec<Round>| {
        let tick = |round: Round| {
            let text = format!("{}e{}", round.0, round.1);
            let value: f64 = text.parse().ok()?;
            let place = scale.place(log.place(value)).filter(|_| log.zero.is_none() || value.log10() >= low)?;
            Some(Tick {
                place,
                label: if (1e-4..1e6).contains(&value) { value.to_string() } else { format!("{value:e}") },
            })
        };
        let ticks: Vec<Tick> = rounds.into_iter().filter_map(tick).collect();
        let has_room = |pair: &[Tick]| {
            pair[1].place - pair[0].place >= (spacing.least)((pair[0].label.len() + pair[1].label.len()).div_ceil(2))
        };
        let is_sparse = ticks.len() as f64 * 0.5 * spacing.ideal <= scale.places as f64;
        (!ticks.is_empty() && is_sparse && ticks.windows(2).all(has_room)).then_some(ticks)
    };
    let even = (high - low < FEW_DECADES).then(|| evenly(low, high)).into_iter().flatten();
    let ticks = even.filter_map(fitting).find(|ticks| ticks.len() > 1).or_else(|| by_decade.filter_map(fitting).next());
    let before = log.zero.into_iter().flat_map(|[zero, first]| [(zero, "0"), (zero.midpoint(first), BREAK)]);
    let before = before.filter_map(|(place, label)| Some(Tick { place: scale.place(place)?, label: label.into() }));
    before.chain(ticks.unwrap_or_default()).collect()
}

/// The multiples of each round step, from the finest, between two logarithms.
fn evenly(low: f64, high: f64) -> impl Iterator<Item = Vec<Round>> {
    let [low, high] = [low, high].map(|log| 10_f64.powf(log));
    let magnitude = (high - low).max(high * 1e-12).log10().floor() as i64;
    (magnitude - 1..=magnitude).flat_map(|power| [(1, power), (2, power), (5, power)]).map(move |(multiple, power)| {
        let step = multiple as f64 * 10_f64.powi(power as i32);
        ((low / step).floor() as i64..=(high / step).ceil() as i64).map(|count| (count * multiple, power)).collect()
    })
}
