//! Ticks for an axis of dates, at the starts of years, months, days or hours.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::scale::{Extent, Scale, Spacing, Tick};

const DAY: i64 = 86_400;
const SECONDS_A_MONTH: f64 = 30.44 * DAY as f64;

#[derive(Clone, Copy)]
enum Unit {
    Seconds(i64),
    Months(i64),
}

/// From the finest to the coarsest: a unit, its round multiples, and how a tick is written.
const STEPS: [(Unit, &[i64], &str); 6] = [
    (Unit::Seconds(1), &[1, 2, 5, 15, 30], "%H:%M:%S"),
    (Unit::Seconds(60), &[1, 2, 5, 15, 30], "%H:%M"),
    (Unit::Seconds(3_600), &[1, 3, 6, 12], "%b %-d %H:%M"),
    (Unit::Seconds(DAY), &[1, 2, 7, 14], "%Y-%m-%d"),
    (Unit::Months(1), &[1, 2, 3, 6], "%b %Y"),
    (Unit::Months(12), &[1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000], "%Y"),
];

/// The finest ticks that have room for their labels.
pub fn ticks(scale: &Scale, extent: Extent, spacing: Spacing) -> Vec<Tick> {
    let per_second =
        (scale.position(extent.high) - scale.position(extent.low)) / (extent.high - extent.low) / DAY as f64;
    let steps = STEPS.iter().flat_map(|&(unit, counts, format)| counts.iter().map(move |&count| (unit, count, format)));
    let fitting = |(unit, count, format): (Unit, i64, &str)| {
        let apart = unit.seconds() * count as f64 * per_second;
        if apart < 0.6 * spacing.ideal {
            return None;
        }
        let (first, last) = (unit.index(extent.low)? / count, unit.index(extent.high)? / count);
        let tick = |index: i64| {
            let moment = unit.start(index * count)?;
            let place = scale.place(moment.and_utc().timestamp() as f64 / DAY as f64)?;
            Some(Tick { place, label: moment.format(format).to_string() })
        };
        let ticks: Vec<Tick> = (first..=last + 1).filter_map(tick).collect();
        (apart >= (spacing.least)(ticks.iter().map(|tick| tick.label.len()).max()?) as f64).then_some(ticks)
    };
    steps.filter_map(fitting).next().unwrap_or_default()
}

impl Unit {
    fn seconds(self) -> f64 {
        match self {
            Unit::Seconds(length) => length as f64,
            Unit::Months(length) => length as f64 * SECONDS_A_MONTH,
        }
    }

    /// The number of the unit that holds a date.
    fn index(self, days: f64) -> Option<i64> {
        let moment = DateTime::from_timestamp((days * DAY as f64) as i64, 0)?;
        Some(match self {
            Unit::Seconds(length) => moment.timestamp().div_euclid(length),
            Unit::Months(length) => (12 * i64::from(moment.year()) + i64::from(moment.month0())).div_euclid(length),
        })
    }

    fn start(self, index: i64) -> Option<NaiveDateTime> {
        match self {
            Unit::Seconds(length) => Some(DateTime::from_timestamp(index * length, 0)?.naive_utc()),
            Unit::Months(length) => {
                let year = (index * length).div_euclid(12);
                let month = (index * length).rem_euclid(12);
                NaiveDate::from_ymd_opt(year as i32, month as u32 + 1, 1).map(NaiveDateTime::from)
            }
        }
    }
}
