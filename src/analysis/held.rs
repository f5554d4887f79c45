//! The values at which `at =` holds columns of a model's data.

use crate::data::{Column, Dataset, Rows, Values};
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::range;
use crate::progress::Progress;
use crate::report::Note;

/// More combinations than anyone reads, each of which takes a pass over the rows.
const MOST_COMBINATIONS: usize = 1_000;

/// One value for each of some columns.
#[derive(Clone, Default)]
pub struct Held {
    /// Each column has one row, and the type that it has in the model's data.
    pub columns: Vec<Column>,
    /// What lies outside the model's rows, as `hp = 500 (52 to 335)`.
    pub outside: Vec<String>,
}

impl Held {
    /// Every combination of the `given` values, the first column changing slowest. `allowed` names the columns that
    /// may be held.
    pub fn combinations(model: &Model, given: &[Column], allowed: &[&str], progress: &Progress) -> Result<Vec<Held>> {
        let mut all = vec![Held::default()];
        for column in given {
            let own = model.data().find(&column.name).filter(|own| allowed.contains(&own.name()));
            let own = own.ok_or_else(|| Error::unknown("predictor", &column.name, allowed.iter().copied()))?;
            let own = own.load(progress)?;
            if all[0].holds(&own.name) {
                return Err(error!("`at` gives `{}` twice", own.name));
            }
            if all.len().saturating_mul(column.values.len()) > MOST_COMBINATIONS {
                return Err(error!("`at` has more than {MOST_COMBINATIONS} combinations of values"));
            }
            let values = Held::each_value(model, own, &column.values)?;
            let joined = |first: &Held, second: &Held| Held {
                columns: [&first.columns[..], &second.columns].concat(),
                outside: [&first.outside[..], &second.outside].concat(),
            };
            all = all.iter().flat_map(|first| values.iter().map(move |second| joined(first, second))).collect();
        }
        Ok(all)
    }

    fn each_value(model: &Model, own: &Column, given: &Values) -> Result<Vec<Held>> {
        let name = &own.name;
        if given.len() == 0 || given.count_missing() > 0 {
            return Err(error!("`at` needs a value for `{name}`"));
        }
        let seen = own.values.take(&model.sample.rows);
        let held = |values: Values, outside| Held { columns: vec![Column::new(name, values)], outside };
        if model.treats_as_factor(own) {
            let labels = seen.to_factor().used_in(&Rows::All(seen.len()));
            let firsts = labels.first_rows();
            let level = |text: String| {
                let known = labels.levels.iter().map(String::as_str);
                let place = known.clone().position(|level| level == text);
                let place = place.ok_or_else(|| Error::unknown(&format!("level of {name}"), &text, known))?;
                Ok(held(seen.take(&Rows::from_iter([firsts.get(place)])), Vec::new()))
            };
            return (0..given.len()).filter_map(|row| given.text(row)).map(level).collect();
        }
        let is_date = matches!(seen, Values::Date(_));
        let given = if is_date { given.clone().text_as_dates()? } else { given.clone() };
        let numbers = given.as_numbers().filter(|numbers| numbers.iter().all(|number| number.is_finite()));
        let numbers = numbers.ok_or_else(|| error!("`at` needs a finite number for `{name}`"))?;
        let (low, high) = seen.as_numbers().map_or((f64::NAN, f64::NAN), |seen| range(seen));
        // An exposure in an offset may have any size.
        let is_bounded = !model.is_only_in_offsets(name);
        let number = |&value: &f64| {
            let [text, from, to] = [value, low, high].map(|value| value_text(&like(&seen, vec![value])));
            let is_outside = is_bounded && (value < low || value > high);
            let outside = is_outside.then(|| format!("{name} = {text} (the data span {from} to {to})"));
            held(like(&seen, vec![value]), Vec::from_iter(outside))
        };
        Ok(numbers.iter().map(number).collect())
    }

    pub fn holds(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    /// Gives every row of `data` the held values.
    pub fn set_in(&self, data: &mut Dataset) {
        for column in &self.columns {
            data.set(column.take(&std::iter::repeat_n(0, data.rows()).collect()));
        }
    }

    /// The values as text, such as `hp = 100, cyl = 6`.
    pub fn label(&self) -> String {
        let each = self.columns.iter().map(|column| format!("{} = {}", column.name, value_text(&column.values)));
        each.collect::<Vec<_>>().join(", ")
    }

    /// The warning for values outside the data.
    pub fn extrapolation_note(all: &[Held]) -> Option<Note> {
        let outside: indexmap::IndexSet<&String> = all.iter().flat_map(|held| &held.outside).collect();
        let message = format!("nothing vouches for the fit at {}", listing(&outside, 4));
        (!outside.is_empty()).then(|| Note::warning("extrapolation", message))
    }
}

/// Numbers as values of the same type as `example`: dates, or else plain numbers.
pub fn like(example: &Values, numbers: Vec<f64>) -> Values {
    if matches!(example, Values::Date(_)) { Values::Date(numbers.into()) } else { Values::Number(numbers.into()) }
}

/// The value in the first row, as text.
pub fn value_text(value: &Values) -> String {
    match value {
        Values::Number(number) => rounded_text(number[0], 6),
        other => other.text(0).unwrap_or_default(),
    }
}
