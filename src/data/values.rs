//! The values of a column or of an expression.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::passes::{self, for_each_chunk, tabulate, tabulate_serial, uninterrupted};
use super::ranks::Ranks;
use super::{Labels, LabelsBuilder, Rows, Type};
use crate::error;
use crate::error::Result;
use crate::lang::number_text;
use crate::num::summary::rounded;
use crate::progress::Progress;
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

    pub fn kind(&self) -> Type {
        match self {
            Values::Number(_) => Type::Number,
            Values::Logical(_) => Type::Logical,
            Values::Date(_) => Type::Date,
            Values::Text(_) => Type::Text,
            Values::Factor(_) => Type::Factor,
        }
    }

    pub fn type_name(&self) -> &'static str {
        self.kind().name()
    }

    pub fn type_phrase(&self) -> &'static str {
        self.kind().phrase()
    }

    pub fn len(&self) -> usize {
        match self {
            Values::Number(values) | Values::Logical(values) | Values::Date(values) => values.len(),
            Values::Text(labels) | Values::Factor(labels) => labels.codes.len(),
        }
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
                passes::count(values, f64::is_nan)
            }
            Values::Text(labels) | Values::Factor(labels) => {
                passes::count(&labels.codes, |code| code == Labels::MISSING)
            }
        }
    }

    pub fn is_all_missing(&self) -> bool {
        (0..self.len()).all(|row| self.is_missing(row))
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

    /// Values of the same type, from what `numbers` or `codes` makes of those that are stored.
    pub(super) fn rebuilt(
        &self,
        numbers: impl FnOnce(&Numbers) -> Result<Numbers>,
        codes: impl FnOnce(&Arc<Vec<u32>>) -> Result<Arc<Vec<u32>>>,
    ) -> Result<Values> {
        let labels = |own: &Labels| codes(&own.codes).map(|codes| Labels { codes, ..own.clone() });
        match self {
            Values::Number(values) => numbers(values).map(Values::Number),
            Values::Logical(values) => numbers(values).map(Values::Logical),
            Values::Date(values) => numbers(values).map(Values::Date),
            Values::Text(own) => labels(own).map(Values::Text),
            Values::Factor(own) => labels(own).map(Values::Factor),
        }
    }

    pub fn take(&self, rows: &Rows) -> Values {
        uninterrupted(|progress| self.try_take(rows, progress))
    }

    pub fn try_take(&self, rows: &Rows, progress: &Progress) -> Result<Values> {
        self.rebuilt(|numbers| rows.try_pick(numbers, progress), |codes| rows.try_pick(codes, progress))
    }

    /// For each of `length` rows the value at `source(row)`, which is missing if that lies past the end.
    pub fn gather(&self, length: usize, progress: &Progress, source: impl Fn(usize) -> usize + Sync) -> Result<Values> {
        self.rebuilt(
            |numbers| tabulate(length, progress, |row| *numbers.get(source(row)).unwrap_or(&f64::NAN)).map(Arc::new),
            |codes| tabulate(length, progress, |row| *codes.get(source(row)).unwrap_or(&Labels::MISSING)).map(Arc::new),
        )
    }

    /// The values as text, where the order of the levels does not matter.
    pub fn to_labels(&self) -> Labels {
        uninterrupted(|progress| self.try_to_labels(progress))
    }

    pub fn try_to_labels(&self, progress: &Progress) -> Result<Labels> {
        self.as_labels().cloned().map_or_else(|| self.try_to_factor(progress), Ok)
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

    /// The `parts` one after the other, in the type that holds them all. Missing values fit any type.
    pub fn concatenate(parts: &[Values]) -> Values {
        uninterrupted(|progress| Values::try_concatenate(parts, progress))
    }

    pub fn try_concatenate(parts: &[Values], progress: &Progress) -> Result<Values> {
        let typed: Vec<&Values> = parts.iter().filter(|part| !part.is_all_missing()).collect();
        let all = |test: fn(&Values) -> bool| typed.iter().copied().all(test);
        let length = parts.iter().map(Values::len);
        if all(|part| part.as_numbers().is_some()) {
            let mut numbers = passes::with_capacity(length.sum());
            for part in parts {
                for_each_chunk(part.len(), progress, |rows| match part.as_numbers() {
                    Some(own) => numbers.extend_from_slice(&own[rows]),
                    None => numbers.extend(rows.map(|_| f64::NAN)),
                })?;
            }
            return Ok(match typed.first() {
                Some(Values::Date(_)) if all(|part| matches!(part, Values::Date(_))) => Values::Date,
                _ if all(|part| matches!(part, Values::Logical(_))) => Values::Logical,
                _ => Values::Number,
            }(Arc::new(numbers)));
        }
        let mut builder = LabelsBuilder::default();
        let mut codes = passes::with_capacity(length.sum());
        for part in parts {
            let own = part.try_to_labels(progress)?;
            let new_codes = tabulate_serial(own.levels.len(), progress, |level| builder.code(&own.levels[level]))?;
            codes.extend_from_slice(&Labels::new(new_codes, Vec::new()).at(&own.codes).codes);
        }
        let labels = builder.finish(codes);
        let has_its_order =
            |part: &&Values| part.as_labels().is_some_and(|own| own.is_ordered && own.levels == labels.levels);
        let is_ordered = typed.iter().all(has_its_order);
        Ok(if all(|part| matches!(part, Values::Factor(_))) {
            Values::Factor(labels.with_order(is_ordered))
        } else {
            Values::Text(labels)
        })
    }

    /// The values as levels: a factor's in its own order, text alphabetically, the others by value.
    pub fn to_factor(&self) -> Labels {
        uninterrupted(|progress| self.try_to_factor(progress))
    }

    pub fn try_to_factor(&self, progress: &Progress) -> Result<Labels> {
        let ranks = match self {
            Values::Factor(labels) => return Ok(labels.clone()),
            Values::Text(labels) => return labels.try_sorted(progress),
            _ => Ranks::new(self, progress)?,
        };
        let mut examples = vec![None; ranks.count];
        let mut builder = LabelsBuilder::default();
        tabulate_serial(self.len(), progress, |row| examples[ranks.of_row[row] as usize] = Some(row as u32))?;
        let texts = tabulate(ranks.count, progress, |rank| self.text(examples[rank]? as usize))?;
        let mut texts = texts.into_iter();
        let code = |_| texts.next().flatten().map_or(Labels::MISSING, |text| builder.code(&text));
        let codes = tabulate_serial(ranks.count, progress, code)?;
        Ok(builder.finish(codes).at(&ranks.of_row))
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
    let is_whole = |value: f64| value.fract() == 0.0 && value.abs() <= LARGEST_EXACT_WHOLE;
    let value = if is_whole(value) { value } else { rounded(value, 15) };
    if is_whole(value) { (value as i64).to_string() } else { number_text(value) }
}

pub fn date_text(days: f64) -> String {
    match DateTime::from_timestamp_millis((days * MILLISECONDS_A_DAY).round() as i64).map(|moment| moment.naive_utc()) {
        Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
        Some(moment) => moment.to_string(),
        None => number_text(days),
    }
}
