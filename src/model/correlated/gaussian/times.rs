//! The time of each row of a series.

use crate::data::eval::Scope;
use crate::data::read::parse_number;
use crate::data::{Groups, Rows, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::model::{Correlation, CorrelationStructure};
use crate::report::Note;

pub struct Times {
    /// Numbers as they are, and dates in days. Levels stand at the numbers that they spell, or else one apart.
    pub values: Vec<f64>,
    written: Values,
}

impl Times {
    pub fn new(correlation: &Correlation, rows: &Rows, subjects: &Groups, scope: &Scope) -> Result<Times> {
        let time = &correlation.time;
        if correlation.is_by_position() {
            let message = "the time is each row's position in its series, so a row that is absent leaves no gap";
            scope.note(Note::info("equal_spacing", message));
            let values = subjects.positions();
            return Ok(Times { written: Values::numbers(values.iter().copied()), values });
        }
        let written = scope.column(time)?.try_take(rows, scope.progress)?;
        if let Some(numbers) = written.as_numbers() {
            return Ok(Times { values: numbers.to_vec(), written });
        }
        let labels = written.try_to_factor(scope.progress)?;
        let spelled: Option<Vec<f64>> = labels.levels.iter().map(|level| parse_number(level)).collect();
        if spelled.is_none() && correlation.structure == CorrelationStructure::Ar1 {
            if matches!(written, Values::Text(_)) {
                let hint = format!("use parse_number({time}), or give their order: factor({time}, levels = c(...))");
                return Err(error!("`{time}` is text, so its times have no order").hint(hint).at(time.span));
            }
            let message =
                format!("the levels of `{time}` are taken as equally spaced: {}", listing(&*labels.levels, 8));
            scope.note(Note::info("equal_spacing", message));
        }
        let at = |code: &u32| spelled.as_ref().map_or(f64::from(*code), |numbers| numbers[*code as usize]);
        Ok(Times { values: labels.codes.iter().map(at).collect(), written })
    }

    pub fn text(&self, row: usize) -> String {
        self.written.text(row).unwrap_or_default()
    }
}
