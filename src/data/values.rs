//! The values of a column or of an expression.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::{Labels, LabelsBuilder, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::{number_text, rounded_text};
use crate::report::{Cell, Cells};

pub const MILLISECONDS_A_DAY: f64 = 86_400_000.0;

/// NaN is missing.
pub type Numbers = Arc<Vec<f64>>;

/// Clones share their storage.
#[derive(Clone, Debug)]
pub enum Values {
    Number(Numbers),
    /// 0 and 1.
    Logical(Numbers),
    /// Days since 1970-01-01; a fraction is the time of day.
    Date(Numbers),
    /// The order of the levels means nothing.
    Text(Labels),
    /// The first level is the reference.
    Factor(Labels),
}

impl Values {
    pub fn numbers(values: impl IntoIterator<Item = f64>) -> Values {
        Values::Number(Arc::new(values.into_iter().collect()))
    }

    pub fn logicals(values: impl IntoIterator<Item = bool>) -> Values {
        Values::Logical(Arc::new(values.into_iter().map(f64::from).collect()))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Values::Number(_) => "number",
            Values::Logical(_) => "logical",
            Values::Date(_) => "date",
            Values::Text(_) => "text",
            Values::Factor(_) => "factor",
        }
    }

    /// The type, as it reads after "is".
    pub fn type_phrase(&self) -> &'static str {
        match self {
            Values::Number(_) => "a number",
            Values::Date(_) => "a date",
            Values::Factor(_) => "a factor",
            _ => self.type_name(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => values.len(),
            Values::Text(labels) | Values::Factor(labels) => labels.codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The numbers behind a number, logical or date column.
    pub fn as_numbers(&self) -> Option<&Numbers> {
        match self {
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => Some(values),
            Values::Text(_) | Values::Factor(_) => None,
        }
    }

    pub fn as_labels(&self) -> Option<&Labels> {
        match self {
            Values::Text(labels) | Values::Factor(labels) => Some(labels),
            _ => None,
        }
    }

    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => values[row].is_nan(),
            Values::Text(labels) | Values::Factor(labels) => labels.codes[row] == Labels::MISSING,
        }
    }

    pub fn count_missing(&self) -> usize {
        match self {
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => {
                values.iter().filter(|value| value.is_nan()).count()
            }
            Values::Text(labels) | Values::Factor(labels) => {
                labels.codes.iter().filter(|&&code| code == Labels::MISSING).count()
            }
        }
    }

    /// One value as text, the way it names a level.
    pub fn text(&self, row: usize) -> Option<String> {
        match self {
            _ if self.is_missing(row) => None,
            Values::Number(values) => Some(level_text(values[row])),
            Values::Logical(values) => Some(if values[row] == 0.0 { "FALSE" } else { "TRUE" }.into()),
            Values::Date(values) => Some(date_text(values[row])),
            Values::Text(labels) | Values::Factor(labels) => labels.get(row).map(String::from),
        }
    }

    pub fn cell(&self, row: usize) -> Cell {
        match self {
            Values::Date(_) => self.text(row).map_or(Cell::Missing, Cell::Text),
            _ => self.cells().get(row),
        }
    }

    pub fn cells(&self) -> Cells {
        match self {
            Values::Number(values) => Cells::Numbers(values.clone()),
            Values::Logical(values) => Cells::Logicals(values.clone()),
            Values::Date(_) => Values::Text(self.to_factor()).cells(),
            Values::Text(labels) | Values::Factor(labels) => Cells::Texts(labels.codes.clone(), labels.levels.clone()),
        }
    }

    pub fn take(&self, rows: &Rows) -> Values {
        match self {
            Values::Number(values) => Values::Number(rows.pick(values)),
            Values::Logical(values) => Values::Logical(rows.pick(values)),
            Values::Date(values) => Values::Date(rows.pick(values)),
            Values::Text(labels) => Values::Text(labels.take(rows)),
            Values::Factor(labels) => Values::Factor(labels.take(rows)),
        }
    }

    /// The same values and then a missing one.
    pub fn with_missing_row(&self) -> Values {
        let numbers = |values: &Numbers| Arc::new([values, &[f64::NAN][..]].concat());
        let labels =
            |own: &Labels| Labels { codes: Arc::new([&own.codes, &[Labels::MISSING][..]].concat()), ..own.clone() };
        match self {
            Values::Number(values) => Values::Number(numbers(values)),
            Values::Logical(values) => Values::Logical(numbers(values)),
            Values::Date(values) => Values::Date(numbers(values)),
            Values::Text(own) => Values::Text(labels(own)),
            Values::Factor(own) => Values::Factor(labels(own)),
        }
    }

    /// The values as text, where the order of the levels does not matter.
    pub fn to_labels(&self) -> Labels {
        self.as_labels().cloned().unwrap_or_else(|| self.to_factor())
    }

    /// Reads text such as "2024-06-30" or "2024-06-30 14:00:00" as dates, and leaves other types alone.
    pub fn text_as_dates(self) -> Result<Values> {
        let Values::Text(labels) = &self else { return Ok(self) };
        let day = |text: &String| {
            let midnight = |_| text.parse::<NaiveDate>().map(NaiveDateTime::from);
            let moment = text.replacen(' ', "T", 1).parse::<NaiveDateTime>().or_else(midnight);
            let moment = moment.map_err(|_| error!("\"{text}\" is not a date").hint("write it as \"2024-06-30\""))?;
            Ok(moment.and_utc().timestamp_millis() as f64 / MILLISECONDS_A_DAY)
        };
        Ok(Values::Date(labels.spread(&labels.levels.iter().map(day).collect::<Result<Vec<_>>>()?)))
    }

    /// One after the other, in the type that holds them all. Missing values fit any type.
    pub fn concatenate(parts: &[Values]) -> Values {
        let typed: Vec<&Values> = parts.iter().filter(|part| part.count_missing() < part.len()).collect();
        let all = |test: fn(&Values) -> bool| typed.iter().all(|part| test(part));
        if all(|part| part.as_numbers().is_some()) {
            let numbers = |part: &Values| part.as_numbers().map_or_else(|| vec![f64::NAN; part.len()], |n| n.to_vec());
            let numbers = Arc::new(parts.iter().flat_map(numbers).collect());
            return match typed.first() {
                Some(Values::Date(_)) if all(|part| matches!(part, Values::Date(_))) => Values::Date(numbers),
                _ if all(|part| matches!(part, Values::Logical(_))) => Values::Logical(numbers),
                _ => Values::Number(numbers),
            };
        }
        let (mut builder, mut codes) = (LabelsBuilder::default(), Vec::new());
        for labels in parts.iter().map(Values::to_labels) {
            let new_codes: Vec<u32> = labels.levels.iter().map(|level| builder.code(level)).collect();
            codes.extend(labels.codes.iter().map(|&code| new_codes.get(code as usize).unwrap_or(&Labels::MISSING)));
        }
        let labels = builder.finish(codes);
        if all(|part| matches!(part, Values::Factor(_))) { Values::Factor(labels) } else { Values::Text(labels) }
    }

    /// The values as levels: a factor's in its own order, text alphabetically, the others by value.
    pub fn to_factor(&self) -> Labels {
        let values = match self {
            Values::Factor(labels) => return labels.clone(),
            Values::Text(labels) => return labels.sorted(),
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => values,
        };
        let key = |value: f64| (value + 0.0).to_bits();
        let present = values.iter().enumerate().filter(|(_, value)| !value.is_nan());
        let rows: HashMap<u64, usize> = present.map(|(row, &value)| (key(value), row)).collect();
        let mut rows: Vec<usize> = rows.into_values().collect();
        rows.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut builder = LabelsBuilder::default();
        let coded = rows.into_iter().map(|row| (key(values[row]), builder.code(&self.text(row).unwrap_or_default())));
        let code_of: HashMap<u64, u32> = coded.collect();
        let codes = values.iter().map(|&value| code_of.get(&key(value)).copied().unwrap_or(Labels::MISSING));
        builder.finish(codes.collect())
    }
}

impl From<f64> for Values {
    fn from(value: f64) -> Values {
        Values::numbers([value])
    }
}

impl From<&str> for Values {
    fn from(text: &str) -> Values {
        Values::Text([Some(text)].into_iter().collect())
    }
}

impl From<&Cells> for Values {
    fn from(cells: &Cells) -> Values {
        match cells {
            Cells::Numbers(values) => Values::Number(values.clone()),
            Cells::Logicals(values) => Values::Logical(values.clone()),
            Cells::Texts(codes, texts) => Values::Text(codes.iter().map(|&code| texts.get(code as usize)).collect()),
        }
    }
}

/// Whole numbers keep every digit, since they may be identifiers. Others get 15, so that 0.1 + 0.2 is the level 0.3.
fn level_text(value: f64) -> String {
    const LARGEST_EXACT_WHOLE: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if value.fract() == 0.0 && value.abs() <= LARGEST_EXACT_WHOLE {
        return (value + 0.0).to_string();
    }
    rounded_text(value, 15)
}

pub fn date_text(days: f64) -> String {
    match DateTime::from_timestamp_millis((days * MILLISECONDS_A_DAY).round() as i64).map(|moment| moment.naive_utc()) {
        Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
        Some(moment) => moment.to_string(),
        None => number_text(days),
    }
}
