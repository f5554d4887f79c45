//! Functions that make dates, take them apart and round them. A date is days since 1970, on a clock with no time zone.

use std::sync::Arc;

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, Timelike};

use super::calendar::{self, Format, SECONDS_A_DAY, milliseconds, moment};
use super::conversions::{from_text, note_missing};
use super::distinct::Distinct;
use super::functions::{Function, function};
use super::math::combine;
use super::{Call, Scope, common_length};
use crate::data::passes::{self, tabulate};
use crate::data::{Labels, MILLISECONDS_A_DAY, Numbers, Values};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Expr, number_text};
use crate::report::Note;

pub const FUNCTIONS: &[Function] = &[
    function("as.Date", "x, format, origin, tz", "Text as dates, by a format such as \"%d/%m/%Y\"", as_date),
    function("as.POSIXct", "x, tz, format, origin", "Text as times, by a format such as \"%d/%m/%Y %H:%M\"", as_time),
    function("ymd", "x", "Text as dates: year, month, day", in_order),
    function("dmy", "x", "Text as dates: day, month, year", in_order),
    function("mdy", "x", "Text as dates: month, day, year", in_order),
    function("ymd_hms", "x, tz", "Text as times: year, month, day and the time of day", in_order),
    function("dmy_hms", "x, tz", "Text as times: day, month, year and the time of day", in_order),
    function("mdy_hms", "x, tz", "Text as times: month, day, year and the time of day", in_order),
    function("ymd_hm", "x, tz", "As ymd_hms", in_order),
    function("dmy_hm", "x, tz", "As dmy_hms", in_order),
    function("mdy_hm", "x, tz", "As mdy_hms", in_order),
    function("make_date", "year, month, day", "A date from its parts", make_date),
    function("make_datetime", "year, month, day, hour, min, sec", "A time from its parts", make_date),
    function("year", "x", "The year of a date", |scope, call| part(scope, call, |x| x.year().into())),
    function("quarter", "x", "The quarter of the year, 1 to 4", |s, c| part(s, c, |x| (x.month0() / 3 + 1).into())),
    function("month", "x, label, abbr", "The month, 1 to 12, or with label = TRUE its name", month),
    function("day", "x", "The day of the month", |scope, call| part(scope, call, |x| x.day().into())),
    function("yday", "x", "The day of the year, from 1", |scope, call| part(scope, call, |x| x.ordinal().into())),
    function("wday", "x, label, abbr, week_start", "The day of the week, from Sunday; week_start = 1 is Monday", wday),
    function("week", "x", "The week, counted from 1 January", |s, c| part(s, c, |x| (x.ordinal0() / 7 + 1).into())),
    function("isoweek", "x", "The week of ISO 8601", |scope, call| part(scope, call, |x| x.iso_week().week().into())),
    function("isoyear", "x", "The year of the ISO week", |s, c| part(s, c, |x| x.iso_week().year().into())),
    function("hour", "x", "The hour, 0 to 23", |scope, call| part(scope, call, |x| x.hour().into())),
    function("minute", "x", "The minute, 0 to 59", |scope, call| part(scope, call, |x| x.minute().into())),
    function("second", "x", "The second, with its fraction", |scope, call| {
        part(scope, call, |x| f64::from(x.second()) + f64::from(x.nanosecond()) / 1e9)
    }),
    function(
        "floor_date",
        "x, unit, week_start",
        "The start of the \"week\", \"month\", \"15 minutes\"...",
        floor_date,
    ),
    function("difftime", "time1, time2, units", "The first date less the second, in days or other units", difftime),
    function("format", "x, format", "A date as text, by a format such as \"%b %Y\"", format_dates),
];

/// The values of `expr` as dates. Text may spell them as "2024-06-30".
pub fn dates(scope: &Scope, expr: &Expr) -> Result<Numbers> {
    let convert = || format!("convert it first, as in as.Date({expr}, format = \"%d/%m/%Y\")");
    match scope.eval(expr)?.text_as_dates().map_err(|error| error.hint(convert()).at(expr.span))? {
        Values::Date(days) => Ok(days),
        Values::Logical(gaps) if gaps.iter().all(|gap| gap.is_nan()) => Ok(gaps),
        other => {
            Err(error!("`{expr}` is {}, where dates are needed", other.type_phrase()).hint(convert()).at(expr.span))
        }
    }
}

/// `f` of each date, which is missing where `f` has no answer.
fn each(scope: &Scope, days: &[f64], f: impl Fn(NaiveDateTime) -> Option<f64> + Sync) -> Result<Numbers> {
    tabulate(days.len(), scope.progress, |row| moment(days[row]).and_then(&f).unwrap_or(f64::NAN)).map(Arc::new)
}

fn part(scope: &Scope, call: &Call, f: impl Fn(NaiveDateTime) -> f64 + Sync) -> Result<Values> {
    each(scope, &dates(scope, call.required("x")?)?, |moment| Some(f(moment))).map(Values::Number)
}

fn whole_days(scope: &Scope, days: &[f64]) -> Result<Values> {
    combine(scope, [days], |[days]| (milliseconds(days) / MILLISECONDS_A_DAY).floor()).map(Values::Date)
}

fn as_date(scope: &Scope, call: &Call) -> Result<Values> {
    match scope.argument(call, "x")? {
        Values::Number(count) if call.get("format").is_none() => since_origin(scope, call, &count, 1.0),
        values => whole_days(scope, &read(scope, call, values, false)?),
    }
}

fn as_time(scope: &Scope, call: &Call) -> Result<Values> {
    match scope.argument(call, "x")? {
        Values::Number(count) if call.get("format").is_none() => since_origin(scope, call, &count, SECONDS_A_DAY),
        values => read(scope, call, values, true).map(Values::Date),
    }
}

fn since_origin(scope: &Scope, call: &Call, count: &[f64], a_day: f64) -> Result<Values> {
    let origin = call.optional("origin", |origin| dates(scope, origin))?.unwrap_or_else(|| Arc::new(vec![0.0]));
    let days = combine(scope, [count, &origin], |[count, origin]| origin + count / a_day)?;
    let is_remote = |&row: &usize| !days[row].is_nan() && moment(days[row]).is_none_or(|it| it.year().abs() > 9999);
    let Some(row) = (0..days.len()).find(is_remote) else { return Ok(Values::Date(days)) };
    let count = number_text(count[row.min(count.len() - 1)]);
    Err(error!("{count} is too far from the origin to be a date").hint("for digits like 20240630, write ymd(x)"))
}

fn note_time_zone(scope: &Scope, call: &Call) -> Result<()> {
    let zone = call.optional("tz", |zone| scope.single_text(zone))?;
    if let Some(zone) = zone.filter(|zone| !["", "UTC", "GMT"].contains(&zone.as_str())) {
        let message = format!("times have no zone, so \"{zone}\" is not used: a change to summer time adds an hour");
        scope.note(Note::warning("time_zone", message));
    }
    Ok(())
}

/// Dates that a reader has recognized already stay as they are, whatever the format.
fn read(scope: &Scope, call: &Call, values: Values, has_time: bool) -> Result<Numbers> {
    note_time_zone(scope, call)?;
    let format = call.optional("format", |given| {
        let text = scope.single_text(given)?;
        Ok((Format::for_reading(&text).map_err(|error| error.at(given.span))?, text))
    })?;
    if let Values::Date(days) = values {
        return Ok(days);
    }
    if let Some((format, text)) = format {
        return from_text(scope, call, &values, &format!("is not a date in the format {text}"), |x| format.read(x));
    }
    let plain = [Format::for_reading("%Y-%m-%d")?, Format::for_reading("%Y/%m/%d")?];
    let days = from_text(scope, call, &values, "is not a date like 2024-06-30", |text| {
        let day = plain.iter().find_map(|format| format.read(text))?;
        if has_time { calendar::read_in_order(text, "ymd", true) } else { Some(day) }
    })?;
    match (0..values.len()).find_map(|row| values.text(row)) {
        Some(first) if days.iter().all(|day| day.is_nan()) => Err(error!("\"{first}\" is not a date like 2024-06-30")
            .hint("give its format, as in format = \"%d/%m/%Y\", or use dmy() or mdy()")),
        _ => Ok(days),
    }
}

fn in_order(scope: &Scope, call: &Call) -> Result<Values> {
    note_time_zone(scope, call)?;
    let (order, time) = call.name.split_at(3);
    let has_time = !time.is_empty();
    let names = order.chars().filter_map(|letter| ["year", "month", "day"].into_iter().find(|n| n.starts_with(letter)));
    let reason = format!("is not a date in the order {}", names.collect::<Vec<_>>().join(", "));
    match scope.argument(call, "x")? {
        Values::Date(days) if has_time => Ok(Values::Date(days)),
        Values::Date(days) => whole_days(scope, &days),
        values => {
            // Read as a number, 01062024 has lost its first digit.
            let is_cut = |text: &str| matches!(values, Values::Number(_)) && text.len() % 2 == 1;
            let read = |text: &str| calendar::read_in_order(text, order, has_time);
            let padded = |text: &str| if is_cut(text) { read(&format!("0{text}")) } else { read(text) };
            from_text(scope, call, &values, &reason, padded).map(Values::Date)
        }
    }
}

fn make_date(scope: &Scope, call: &Call) -> Result<Values> {
    const PARTS: [(&str, f64); 6] =
        [("year", 1970.0), ("month", 1.0), ("day", 1.0), ("hour", 0.0), ("min", 0.0), ("sec", 0.0)];
    let given = |&(param, default): &(&str, f64)| {
        call.get(param).map_or_else(|| Ok(Arc::new(vec![default])), |part| scope.numbers(part))
    };
    let parts = PARTS.iter().map(given).collect::<Result<Vec<_>>>()?;
    let length = common_length(parts.iter().map(|part| part.len()))?;
    let parts: [&[f64]; 6] = std::array::from_fn(|part| parts[part].as_slice());
    let at = |row: usize| parts.map(|part| part[row.min(part.len() - 1)]);
    let date = |[year, month, day, hour, minute, second]: [f64; 6]| {
        let whole = |part: f64| Some(part as i32).filter(|&whole| f64::from(whole) == part);
        let date = NaiveDate::from_ymd_opt(whole(year)?, whole(month)? as u32, whole(day)? as u32)?;
        let is_time = (0.0..=24.0).contains(&hour) && (0.0..60.0).contains(&minute) && (0.0..61.0).contains(&second);
        is_time.then(|| calendar::days(date, 3600.0 * hour + 60.0 * minute + second))
    };
    let days = tabulate(length, scope.progress, |row| date(at(row)).unwrap_or(f64::NAN))?;
    let mut lost = (0..length).filter(|&row| days[row].is_nan() && !at(row).iter().any(|part| part.is_nan()));
    if let Some(first) = lost.next() {
        let given = PARTS.iter().zip(at(first)).filter(|((param, _), _)| call.get(param).is_some());
        let given: Vec<String> = given.map(|((param, _), part)| format!("{param} {}", number_text(part))).collect();
        let why = format!("{} is not a date", given.join(", "));
        note_missing(scope, call, 1 + lost.count(), &why, (length == scope.rows()).then_some(first));
    }
    Ok(Values::Date(Arc::new(days)))
}

/// Numbers from 1, or with `label = TRUE` an ordered factor of their `names`.
fn named(scope: &Scope, call: &Call, numbers: Values, names: impl Iterator<Item = &'static str>) -> Result<Values> {
    let (true, Values::Number(positions)) = (scope.flag_or(call, "label", false)?, &numbers) else {
        return Ok(numbers);
    };
    let is_short = scope.flag_or(call, "abbr", true)?;
    let levels = names.map(|name| if is_short { name[..3].into() } else { name.into() }).collect();
    let codes = passes::map(positions, |position| (position as u32).wrapping_sub(1));
    Ok(Values::Factor(Labels::new(codes, levels).with_order(true)))
}

fn month(scope: &Scope, call: &Call) -> Result<Values> {
    let names = (1..=12_u8).filter_map(|month| Month::try_from(month).ok()).map(|month| month.name());
    named(scope, call, part(scope, call, |x| x.month().into())?, names)
}

/// The first day of the week, from 1 for Monday to 7 for Sunday.
fn week_start(scope: &Scope, call: &Call) -> Result<u32> {
    let Some(given) = call.get("week_start") else { return Ok(7) };
    match scope.whole_number(given)? {
        day @ 1..=7 => Ok(day as u32),
        _ => Err(error!("`week_start` must be from 1, for Monday, to 7, for Sunday").at(given.span)),
    }
}

fn days_into_week(date: NaiveDate, start: u32) -> u32 {
    (date.weekday().number_from_monday() + 7 - start) % 7
}

fn wday(scope: &Scope, call: &Call) -> Result<Values> {
    const NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    let start = week_start(scope, call)?;
    let numbers = part(scope, call, |x| (days_into_week(x.date(), start) + 1).into())?;
    named(scope, call, numbers, NAMES.into_iter().cycle().skip(start as usize - 1).take(7))
}

/// A stretch of the calendar.
#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Seconds(u32),
    Minutes(u32),
    Hours(u32),
    Days(u32),
    Weeks(u32),
    Months(u32),
    Years(u32),
}

impl Period {
    /// From a text such as "month" or "15 mins".
    pub fn read(scope: &Scope, expr: &Expr) -> Result<Period> {
        const UNITS: [&str; 9] = ["second", "minute", "hour", "day", "week", "month", "quarter", "halfyear", "year"];
        let text = scope.single_text(expr)?;
        let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let count =
            Some(count.parse::<u16>().map_or(u32::from(count.is_empty()), u32::from)).filter(|&count| count > 0);
        Ok(match (unit.trim().trim_end_matches('s'), count) {
            ("second" | "sec", Some(count)) => Period::Seconds(count),
            ("minute" | "min", Some(count)) => Period::Minutes(count),
            ("hour", Some(count)) => Period::Hours(count),
            ("day", Some(count)) => Period::Days(count),
            ("week", Some(count)) => Period::Weeks(count),
            ("month", Some(count)) => Period::Months(count),
            ("quarter", Some(count)) => Period::Months(3 * count),
            ("halfyear", Some(count)) => Period::Months(6 * count),
            ("year", Some(count)) => Period::Years(count),
            _ => return Err(Error::unknown("unit", &text, UNITS).at(expr.span)),
        })
    }
}

/// As in lubridate, a multiple of a unit is counted from the start of the next larger unit.
fn floor_date(scope: &Scope, call: &Call) -> Result<Values> {
    let unit = call.required("unit")?;
    let period = Period::read(scope, unit)?;
    if matches!(period, Period::Weeks(2..) | Period::Seconds(61..) | Period::Minutes(61..) | Period::Hours(25..)) {
        return Err(error!("a date cannot be rounded to {unit}").hint("use a larger unit, or days").at(unit.span));
    }
    let start = week_start(scope, call)?;
    let floor = |x: NaiveDateTime| {
        let date = x.date();
        let within = |unit: u32, larger: u32| {
            let seconds = x.num_seconds_from_midnight();
            calendar::days(date, (seconds - seconds % larger % unit).into())
        };
        let first_of = |year: i32, month: u32| Some(calendar::days(NaiveDate::from_ymd_opt(year, month, 1)?, 0.0));
        Some(match period {
            Period::Seconds(count) => within(count, 60),
            Period::Minutes(count) => within(60 * count, 3600),
            Period::Hours(count) => within(3600 * count, 86_400),
            Period::Days(count) => calendar::days(date, 0.0) - f64::from(date.day0() % count),
            Period::Weeks(_) => calendar::days(date, 0.0) - f64::from(days_into_week(date, start)),
            Period::Months(count) => first_of(date.year(), date.month() - date.month0() % count)?,
            Period::Years(count) => first_of(date.year() - date.year().rem_euclid(count as i32), 1)?,
        })
    };
    each(scope, &dates(scope, call.required("x")?)?, floor).map(Values::Date)
}

fn difftime(scope: &Scope, call: &Call) -> Result<Values> {
    let seconds = match scope.choice(call, "units", &["days", "secs", "mins", "hours", "weeks"])? {
        "secs" => 1.0,
        "mins" => 60.0,
        "hours" => 3600.0,
        "weeks" => 7.0 * SECONDS_A_DAY,
        _ => SECONDS_A_DAY,
    };
    let later = dates(scope, call.required("time1")?)?;
    let earlier = dates(scope, call.required("time2")?)?;
    let between = |[a, b]: [f64; 2]| (milliseconds(a) - milliseconds(b)) / (1000.0 * seconds);
    combine(scope, [&later, &earlier], between).map(Values::Number)
}

fn format_dates(scope: &Scope, call: &Call) -> Result<Values> {
    let days = Values::Date(dates(scope, call.required("x")?)?);
    let Some(given) = call.get("format") else { return days.try_to_labels(scope.progress).map(Values::Text) };
    let format = Format::for_writing(&scope.single_text(given)?).map_err(|error| error.at(given.span))?;
    Distinct::new(scope, vec![days])?.texts(|x| format.write(x.number(0)?)).map(Values::Text)
}
