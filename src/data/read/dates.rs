//! Dates and times of day, as days since 1970-01-01.

use chrono::{Month, NaiveDate};

pub const SECONDS_A_DAY: f64 = 86_400.0;

/// What comes first in a date like 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    pub days: f64,
    /// Whether an offset was taken off, which makes it UTC.
    pub shifted: bool,
    /// Whether the year had two digits.
    pub short_year: bool,
    /// Whether the year had two digits and the month no name, so that the year could as well be the first part.
    pub short: bool,
    /// Whether the order of day and month had to be told.
    pub by_order: bool,
}

pub fn is_date(cell: &str) -> bool {
    [Order::DayFirst, Order::MonthFirst].iter().any(|&order| parse(cell, order).is_some())
}

/// `2024-01-31`, `31/01/2024`, `31 Jan 2024`, `Jan 31, 2024` and their like, each with or without a time.
pub fn parse(cell: &str, order: Order) -> Option<Moment> {
    let (first, rest) = part(cell)?;
    let (gap, rest) = separator(rest);
    let (second, rest) = part(rest)?;
    let (second_gap, rest) = separator(rest);
    let (third, rest) = part(rest)?;
    let is_name = |part: &str| part.starts_with(|c: char| c.is_ascii_alphabetic());
    let named = is_name(first) || is_name(second);
    if !named && (gap != second_gap || !matches!(gap, "-" | "/" | ".")) {
        return None;
    }
    let (year, month, day) = match order {
        _ if first.len() == 4 && !is_name(first) => (first, second, third),
        _ if is_name(first) => (third, first, second),
        Order::MonthFirst if !named => (third, first, second),
        _ => (third, second, first),
    };
    let month = if named { month.parse::<Month>().ok()?.number_from_month() } else { two_digits(month)? };
    let date = NaiveDate::from_ymd_opt(full_year(year)?, month, two_digits(day)?)?;
    let (seconds, offset) = if rest.is_empty() { (0.0, 0.0) } else { time_of_day(rest.strip_prefix([' ', 'T'])?)? };
    let days = f64::from(date.to_epoch_days()) + (seconds - offset) / SECONDS_A_DAY;
    Some(Moment {
        days,
        shifted: offset != 0.0,
        short_year: year.len() == 2,
        short: !named && year.len() == 2,
        by_order: !named && first.len() != 4,
    })
}

/// Splits off a run of digits or a run of letters.
fn part(text: &str) -> Option<(&str, &str)> {
    let alike = if text.as_bytes().first()?.is_ascii_digit() { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
    let length = text.bytes().take_while(alike).count();
    (length > 0).then(|| text.split_at(length))
}

fn separator(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take(2).take_while(|byte| b"-/., ".contains(byte)).count())
}

fn two_digits(text: &str) -> Option<u32> {
    (text.len() <= 2).then(|| text.parse().ok())?
}

/// Two digits mean 1930 to 2029, as in Excel.
fn full_year(text: &str) -> Option<i32> {
    match (text.len(), text.parse().ok()?) {
        (4, year) => Some(year),
        (2, year @ 30..) => Some(1900 + year),
        (2, year) => Some(2000 + year),
        _ => None,
    }
}

/// The seconds since midnight and the offset from UTC in `14:30`, `2:30:15 PM` or `14:30:15.25+01:00`.
pub fn time_of_day(text: &str) -> Option<(f64, f64)> {
    let text = text.trim_start();
    let (clock, rest) =
        text.split_at(text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count());
    let mut parts = clock.splitn(3, ':');
    let (hours, minutes) = (two_digits(parts.next()?)?, two_digits(parts.next()?)?);
    let seconds: f64 = parts.next().map_or(Some(0.0), |seconds| seconds.parse().ok())?;
    let (hours, offset) = match rest.trim_start() {
        "" | "Z" | "UTC" | "GMT" => (hours, 0.0),
        "AM" | "am" if hours <= 12 => (hours % 12, 0.0),
        "PM" | "pm" if hours <= 12 => (hours % 12 + 12, 0.0),
        zone => (hours, offset(zone)?),
    };
    (hours <= 24 && minutes < 60 && seconds < 61.0).then(|| (f64::from(hours * 3600 + minutes * 60) + seconds, offset))
}

/// The seconds in `+01`, `+0100` or `+01:00`.
fn offset(zone: &str) -> Option<f64> {
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { two_digits(minutes.trim_start_matches(':'))? };
    let seconds = f64::from(two_digits(hours)? * 3600 + minutes * 60);
    Some(if zone.starts_with('-') { -seconds } else { seconds })
}
