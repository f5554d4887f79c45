//! Days since 1970 as moments of the calendar, and the ways that text spells them.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Month, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use crate::data::MILLISECONDS_A_DAY;
use crate::data::read::time_of_day;
use crate::error;
use crate::error::Result;

pub const SECONDS_A_DAY: f64 = 86_400.0;
/// R takes a year of two digits to lie in the hundred years from this one.
const FIRST_SHORT_YEAR: i32 = 1969;

/// A date as a whole number of milliseconds, which is rid of the rounding errors in a fraction of a day.
pub fn milliseconds(days: f64) -> f64 {
    (days * MILLISECONDS_A_DAY + 0.5).floor()
}

pub fn moment(days: f64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_millis(days.is_finite().then(|| milliseconds(days) as i64)?).map(|it| it.naive_utc())
}

/// The sum that the readers make too, so that equal moments are equal numbers.
pub fn days(date: NaiveDate, seconds: f64) -> f64 {
    f64::from(date.to_epoch_days()) + seconds / SECONDS_A_DAY
}

pub fn seconds(time: NaiveTime) -> f64 {
    f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9
}

fn full_year(short: i32) -> i32 {
    FIRST_SHORT_YEAR + (short - FIRST_SHORT_YEAR).rem_euclid(100)
}

/// A format in R's codes, such as `%d/%m/%Y`.
pub struct Format(Vec<Item<'static>>);

impl Format {
    pub fn for_writing(format: &str) -> Result<Format> {
        Format::new(&codes(format)?, |code| match code {
            "%OS" => "%S",
            "%OS3" => "%S%.3f",
            other => other,
        })
    }

    pub fn for_reading(format: &str) -> Result<Format> {
        let codes = codes(format)?;
        let has = |letters: &str| {
            codes.iter().any(|code| code.starts_with('%') && code.ends_with(|c: char| letters.contains(c)))
        };
        let lacks = |part: &str, hint: &str| Err(error!("the format has no {part}").hint(hint));
        match () {
            _ if !has("YyGFDs") => lacks("year", "%Y is 2024 and %y is 24; paste(x, 2024) adds one to the text"),
            _ if !has("mbBhjUWVFDs") => lacks("month", "%m is 06 and %b is Jun, whereas %M is the minute"),
            _ if !has("dejuwaAFDs") => lacks("day", "%d is the day; paste(x, 1) adds one to the text"),
            // R reads short and full names by either code.
            _ => Format::new(&codes, |code| match code {
                "%b" | "%h" => "%B",
                "%a" => "%A",
                "%z" => "%#z",
                "%OS" | "%OS3" => "%S%.f",
                other => other,
            }),
        }
    }

    fn new(codes: &[&str], respell: fn(&str) -> &str) -> Result<Format> {
        let format: String = codes.iter().map(|code| respell(code)).collect();
        StrftimeItems::new(&format).parse_to_owned().map(Format).map_err(|_| error!("the format cannot be read"))
    }

    pub fn write(&self, days: f64) -> Option<String> {
        let mut text = String::new();
        moment(days)?.and_utc().format_with_items(self.0.iter()).write_to(&mut text).ok().map(|()| text)
    }

    pub fn read(&self, text: &str) -> Option<f64> {
        // Loggers write midnight as 24:00 of the day before.
        let midnight = || self.read_plain(&text.contains("24:00").then(|| text.replacen("24:00", "00:00", 1))?);
        self.read_plain(text).or_else(|| midnight().filter(|days| days.fract() == 0.0).map(|days| days + 1.0))
    }

    /// As in R, text may follow the date. But R also reads 2019 by `%y` as 2020, and 19 by `%Y` as the year 19.
    fn read_plain(&self, text: &str) -> Option<f64> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, self.0.iter()).ok()?;
        if rest.starts_with(|c: char| c.is_ascii_digit()) || parsed.year().is_some_and(|year| year < 1000) {
            return None;
        }
        if let Some(timestamp) = parsed.timestamp() {
            return Some(timestamp as f64 / SECONDS_A_DAY);
        }
        if let (Some(short), None, None) = (parsed.year_mod_100(), parsed.year(), parsed.year_div_100()) {
            parsed.set_year(full_year(short).into()).ok()?;
        }
        let hour = 12 * parsed.hour_div_12().unwrap_or(0) + parsed.hour_mod_12().unwrap_or(0);
        let clock = 3600 * hour + 60 * parsed.minute().unwrap_or(0) + parsed.second().unwrap_or(0);
        let seconds = f64::from(clock) + f64::from(parsed.nanosecond().unwrap_or(0)) / 1e9;
        Some(days(parsed.to_naive_date().ok()?, seconds - f64::from(parsed.offset().unwrap_or(0))))
    }
}

/// The format's codes, and the text between them.
fn codes(format: &str) -> Result<Vec<&str>> {
    const LETTERS: &str = "aAbBCdDeFgGhHIjklmMnprRsStTuUVwWyYzZ%";
    let mut codes = Vec::new();
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('%') {
        let is_known = |letter: &str| letter.starts_with(|c| LETTERS.contains(c));
        let length = match after.strip_prefix('-') {
            Some(unpadded) if is_known(unpadded) => 2,
            _ if after.starts_with("OS3") => 3,
            _ if after.starts_with("OS") => 2,
            _ if is_known(after) => 1,
            _ => {
                let code: String = after.chars().take(1).collect();
                return Err(error!("`%{code}` is not a code of a date format")
                    .hint("the usual ones are %Y %y %m %b %d %j for the date, and %H %I %p %M %S %z for the time"));
            }
        };
        codes.extend([text, &rest[text.len()..=text.len() + length]]);
        rest = &after[length..];
    }
    codes.push(rest);
    Ok(codes)
}

/// A date whose parts come in `order`, such as `dmy`, whatever stands between them. A time may follow if `has_time`.
pub fn read_in_order(text: &str, order: &str, has_time: bool) -> Option<f64> {
    let (parts, rest) = packed_parts(text, order).or_else(|| separate_parts(text))?;
    let part = |letter: char| order.find(letter).map(|position| parts[position]);
    let year = match (part('y')?.len(), part('y')?.parse().ok()?) {
        (4, year) => year,
        (2, short) => full_year(short),
        _ => return None,
    };
    let month = part('m')?.parse().ok().or_else(|| month_named(part('m')?))?;
    let date = NaiveDate::from_ymd_opt(year, month, part('d')?.parse().ok()?)?;
    match rest.trim_start_matches([' ', ',', 'T', '_']) {
        "" => Some(days(date, 0.0)),
        time => time_of_day(time).filter(|_| has_time).map(|(seconds, offset)| days(date, seconds - offset)),
    }
}

fn month_named(name: &str) -> Option<u32> {
    let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
    name.parse::<Month>().ok().map(|month| month.number_from_month())
}

/// The parts of a date like 20240131 or 310124, and what follows.
fn packed_parts<'a>(text: &'a str, order: &str) -> Option<([&'a str; 3], &'a str)> {
    let digits = Some(text.bytes().take_while(u8::is_ascii_digit).count()).filter(|count| matches!(count, 6 | 8))?;
    let mut rest = text;
    let parts = std::array::from_fn(|position| {
        let (part, after) = rest.split_at(if order.find('y') == Some(position) { digits - 4 } else { 2 });
        rest = after;
        part
    });
    Some((parts, rest))
}

/// The first three runs of digits or of letters, but for a weekday and the end of "3rd", and what follows.
fn separate_parts(text: &str) -> Option<([&str; 3], &str)> {
    let mut parts = [""; 3];
    let mut found = 0;
    let mut rest = text;
    while found < 3 {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_word = rest.chars().next()?.is_alphabetic();
        let ends = |c: char| if is_word { !c.is_alphabetic() } else { !c.is_numeric() };
        let (part, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        rest = after;
        if !is_word || !(["st", "nd", "rd", "th", "of"].contains(&part) || part.parse::<Weekday>().is_ok()) {
            parts[found] = part;
            found += 1;
        }
    }
    Some((parts, rest))
}
