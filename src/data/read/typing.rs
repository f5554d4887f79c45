//! The type of a column, from every one of its cells.

use std::sync::Arc;

use polars::prelude::PlIndexSet;
use unicode_normalization::is_nfc;

use super::cells::{Texts, is_marker, shown};
use super::dates::{self, Moment, Order};
use super::decimal::Decimal;
use super::numbers::{Mark, is_too_long, plain, written};
use super::options::Settings;
use super::{levels, spellings};
use crate::data::{Labels, Spellings, Values, passes};
use crate::error::listing;
use crate::lang::{number_text, quote_name};
use crate::report::{Fact, Note};

/// A column with its type.
pub struct Typed {
    pub values: Values,
    /// Notes whose messages do not name the column; the caller does.
    pub notes: Vec<Note>,
    pub spellings: Vec<Spellings>,
    /// The decimal mark that was assumed, if the other one would give other numbers and nothing rules it out.
    pub assumed_mark: Option<Mark>,
}

impl Typed {
    pub fn new(values: Values, notes: Vec<Note>) -> Typed {
        Typed { values, notes, spellings: Vec::new(), assumed_mark: None }
    }
}

/// The cells of the column `name`, in the type that fits them all.
pub fn typed(name: &str, cells: &Texts, decimal: Decimal, settings: &Settings) -> Typed {
    let mut column = Typing { name, cells, decimal, settings, notes: Vec::new(), assumed_mark: None };
    let values = if column.cells().all(|cell| settings.is_missing(cell)) {
        Some(Values::numbers(cells.iter().map(|_| f64::NAN)))
    } else if column.present().next().is_some() {
        column.numbers().or_else(|| column.logicals()).or_else(|| column.dates()).or_else(|| column.quantities())
    } else {
        None
    };
    if let Some(values) = values {
        column.note_markers();
        let spellings = match &values {
            Values::Number(numbers) => spellings::find(name, column.cells(), numbers),
            _ => Vec::new(),
        };
        return Typed { values, notes: column.notes, spellings, assumed_mark: column.assumed_mark };
    }
    let labels = labels(cells, settings);
    if column.notes.is_empty() {
        column.notes.extend(levels::remark(name, &labels, &settings.progress));
    }
    Typed::new(Values::Text(labels), column.notes)
}

/// The cells as they are spelled.
pub fn labels(cells: &Texts, settings: &Settings) -> Labels {
    let mut distinct = PlIndexSet::default();
    let code = |cell| if settings.is_missing(cell) { Labels::MISSING } else { distinct.insert_full(cell).0 as u32 };
    let mut codes = passes::with_capacity(cells.iter().len());
    codes.extend(settings.watch(cells.iter()).map(code));
    let levels = || settings.watch(distinct.iter().copied());
    match levels().all(|level| level.is_ascii() || is_nfc(level)) {
        true => Labels::new(codes, levels().map(String::from).collect()),
        false => Labels::from_iter(levels().map(Some)).at(&codes),
    }
}

/// Whether `cell` lists single digits in rising order, as `1,3` does.
fn is_list_of_choices(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'1'..=b'9'])
        || matches!(*cell.as_bytes(), [a @ b'1'..=b'9', b',', b @ b'1'..=b'9'] if a < b)
}

struct Typing<'a> {
    name: &'a str,
    cells: &'a Texts,
    decimal: Decimal,
    settings: &'a Settings,
    notes: Vec<Note>,
    assumed_mark: Option<Mark>,
}

impl<'a> Typing<'a> {
    fn cells(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.settings.watch(self.cells.iter())
    }

    fn is_absent(&self, cell: &str) -> bool {
        self.settings.is_missing(cell) || is_marker(cell)
    }

    fn present(&self) -> impl Iterator<Item = &'a str> + Clone {
        self.cells().filter(|cell| !self.is_absent(cell))
    }

    /// Every cell parsed, or nothing.
    fn parse_all(&self, mut parse: impl FnMut(&str) -> Option<f64>) -> Option<Vec<f64>> {
        self.cells().map(|cell| if self.is_absent(cell) { Some(f64::NAN) } else { parse(cell) }).collect()
    }

    fn numbers(&mut self) -> Option<Values> {
        let numbers = self.numbers_in(|cell| Some(cell))?;
        if let Some((cell, _)) = self.cells().zip(&numbers).find(|(cell, value)| is_too_long(cell, **value)) {
            let message = format!("read as text, since {} has more digits than a number holds", shown(cell));
            let name = quote_name(self.name);
            self.notes.push(Fact::LongNumbers.warning(message).remedy(format!("mutate({name} = as.numeric({name}))")));
            return None;
        }
        Some(Values::Number(Arc::new(numbers)))
    }

    /// The numbers in the part of each cell that `bare` picks, under the decimal mark that fits them all.
    fn numbers_in(&mut self, bare: impl Fn(&str) -> Option<&str>) -> Option<Vec<f64>> {
        let read = |mark| self.parse_all(|cell| written(bare(cell)?, mark));
        let decimal = self.decimal;
        let has = |mark: Mark| {
            self.cells.joined().contains(mark.symbol()) && self.present().any(|cell| cell.contains(mark.symbol()))
        };
        let expects_comma = decimal.has_semicolons() && !has(Mark::Point);
        // Beside 883, 1.545 is more likely to have a point between thousands than three decimals.
        let is_hundreds = |cell: &str| cell.len() == 3 && cell.bytes().all(|byte| byte.is_ascii_digit());
        let has_thousands = || decimal.has_semicolons() && self.present().any(is_hundreds);
        let first = decimal.known().unwrap_or(if expects_comma || has_thousands() { Mark::Comma } else { Mark::Point });
        let (mark, numbers) = match read(first) {
            Some(numbers) => (first, numbers),
            None if self.settings.decimal.is_some() => return None,
            None => (first.other(), read(first.other())?),
        };
        let is_doubtful = match decimal.known() {
            Some(_) => false,
            None if expects_comma => decimal.usual() != Mark::Comma,
            None => decimal.has_semicolons() || decimal.has_commas || has(Mark::Comma),
        };
        let rivals = is_doubtful.then(|| read(mark.other())).flatten().unwrap_or_default();
        let mut readings = self.cells().zip(&numbers).zip(rivals);
        if let Some(((cell, &value), rival)) = readings.find(|((_, value), rival)| value.total_cmp(rival).is_ne()) {
            let is_point_thousands = mark == Mark::Comma && cell.contains('.');
            let cell = shown(cell);
            let value = number_text(value);
            let rival = number_text(rival);
            let message = format!(
                "{cell} is read as {value}; if it means {rival}, read with decimal = \"{}\"",
                mark.other().symbol()
            );
            self.notes.push(Fact::AmbiguousNumbers { is_point_thousands }.warning(message));
            self.assumed_mark = Some(mark);
            return Some(numbers);
        }
        let is_grouped = |cell: &str| bare(cell).is_some_and(|cell| plain(cell, Some(mark)).is_none());
        if self.cells().zip(&numbers).any(|(cell, value)| value.abs() >= 1000.0 && is_grouped(cell)) {
            self.notes.push(Fact::Thousands.info("read without the separators between thousands"));
        }
        let may_be_choices = decimal.is_comma_separated() && decimal.known().is_none() && mark == Mark::Comma;
        let doubt = if may_be_choices && self.present().all(is_list_of_choices) {
            Some("but may be a list of choices")
        } else {
            (mark != decimal.usual()).then_some("although other columns have another decimal mark")
        };
        let marked = || self.cells().zip(&numbers).find(|(cell, x)| !x.is_nan() && cell.contains(mark.symbol()));
        if let Some(doubt) = doubt
            && let Some((cell, &value)) = marked()
        {
            let message = format!(
                "{} is read as {}, {doubt}; if it is no number, read with text = c({})",
                shown(cell),
                number_text(value),
                quote_name(self.name)
            );
            self.notes.push(Fact::OtherDecimalMark.warning(message));
        }
        Some(numbers)
    }

    /// Numbers that all carry one sign or unit: `$12`, `12%`, `12 kg`.
    fn quantities(&mut self) -> Option<Values> {
        const SIGNS: [char; 7] = ['%', '$', '€', '£', '¥', '₹', '‰'];
        const LONGEST_UNIT: usize = 8;
        /// Up to this many distinct amounts, such as `10 mg` and `20 mg`, are more likely the names of treatments.
        const MOST_TREATMENTS: usize = 10;
        let first = self.present().next()?;
        let unit = match first.matches(SIGNS).next() {
            Some(sign) => sign,
            None => first.rsplit_once(' ').map(|(_, unit)| unit).filter(|unit| {
                let mut distinct = PlIndexSet::default();
                unit.len() <= LONGEST_UNIT
                    && unit.starts_with(|c: char| c.is_alphabetic() || c == '°')
                    && self.present().any(|cell| distinct.insert(cell) && distinct.len() > MOST_TREATMENTS)
            })?,
        };
        // In `-$12` the sign stands apart from its digits.
        let is_debt = |cell: &str| cell.strip_prefix('-').is_some_and(|rest| rest.starts_with(unit));
        let mut numbers = self.numbers_in(|cell| {
            let cell = if is_debt(cell) { &cell[1..] } else { cell };
            cell.strip_suffix(unit).or(cell.strip_prefix(unit)).map(str::trim)
        })?;
        self.cells().zip(&mut numbers).filter(|(cell, _)| is_debt(cell)).for_each(|(_, value)| *value = -*value);
        self.notes.push(Fact::UnitsInCells.info(format!("read as numbers, without the {}", shown(unit))));
        Some(Values::Number(Arc::new(numbers)))
    }

    fn logicals(&self) -> Option<Values> {
        let truths = self.parse_all(|cell| match cell {
            "TRUE" | "True" | "true" | "T" => Some(1.0),
            "FALSE" | "False" | "false" | "F" => Some(0.0),
            _ => None,
        })?;
        // A column of nothing but F may well be the sex of its rows.
        let is_clear = self.present().any(|cell| cell.len() > 1) || (truths.contains(&0.0) && truths.contains(&1.0));
        is_clear.then(|| Values::Logical(Arc::new(truths)))
    }

    fn dates(&mut self) -> Option<Values> {
        // The days, and the flags that any cell raises.
        let read = |order| {
            let mut any = Moment { days: 0.0, shifted: false, short_year: false, short: false, by_order: false };
            let days = self.parse_all(|cell| {
                let moment = dates::parse(cell, order)?;
                any.shifted |= moment.shifted;
                any.short_year |= moment.short_year;
                any.short |= moment.short;
                any.by_order |= moment.by_order;
                Some(moment.days)
            });
            days.map(|days| (order, days, any))
        };
        let fits = |order| self.present().all(|cell| dates::parse(cell, order).is_some());
        let reading =
            self.settings.dates.map_or_else(|| read(Order::DayFirst).or_else(|| read(Order::MonthFirst)), read);
        let Some((order, days, Moment { shifted, short_year, short, by_order, .. })) = reading else {
            let order = self.settings.dates?;
            let misfit =
                self.present().find(|cell| dates::parse(cell, order).is_none()).filter(|cell| dates::is_date(cell));
            let message = format!("read as text, since {} is not in the order that `dates =` gives", shown(misfit?));
            self.notes.push(Fact::AmbiguousDates.warning(message));
            return None;
        };
        if self.settings.dates.is_none() {
            let two_ways = |cell: &&str| dates::parse(cell, Order::DayFirst) != dates::parse(cell, Order::MonthFirst);
            let example = by_order.then(|| self.present().find(two_ways)).flatten();
            if short || (example.is_some() && order == Order::DayFirst && fits(Order::MonthFirst)) {
                let cell = shown(example.or(self.present().next())?);
                let message = format!(
                    r#"read as text, since the order of {cell} is unclear; read with dates = "dmy" or dates = "mdy""#
                );
                self.notes.push(Fact::AmbiguousDates.warning(message));
                return None;
            }
            if example.is_some() {
                let first = if order == Order::DayFirst { "day" } else { "month" };
                self.notes.push(Note::info("date_order", format!("read as dates with the {first} first")));
            }
        }
        if short_year {
            self.notes.push(Fact::TwoDigitYears.info("years of two digits are read as 1930 to 2029"));
        }
        if shifted {
            self.notes.push(Note::info("time_zone", "times are converted to UTC"));
        }
        Some(Values::Date(Arc::new(days)))
    }

    fn note_markers(&mut self) {
        const MOST_LISTED: usize = 5;
        let markers = self.cells().filter(|cell| is_marker(cell) && !self.settings.is_missing(cell));
        let markers: PlIndexSet<&str> = markers.collect();
        if !markers.is_empty() {
            let message = format!("{} read as missing", listing(markers.into_iter().map(shown), MOST_LISTED));
            self.notes.push(Fact::MissingMarkers.info(message));
        }
    }
}
