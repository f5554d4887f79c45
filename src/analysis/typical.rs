//! Typical values of a model's predictors, at which those that are not being looked at are held.

use crate::data::{Column, Dataset, Rows, Values};
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::{greatest, mean, present};

/// A number's mean over the sample, or a factor's commonest level.
pub fn typical(model: &Model, column: &Column) -> Column {
    let values = column.values.take(&model.sample.rows);
    let value = match (&values, model.treats_as_factor(column)) {
        (Values::Number(numbers), false) => mean(&present(numbers)).into(),
        (Values::Date(days), false) => Values::Date(vec![mean(&present(days))].into()),
        _ => {
            let labels = values.to_labels();
            let commonest = greatest(labels.counts(&Rows::All(values.len())).into_iter().map(|count| count as f64), 1);
            let row = labels.codes.iter().position(|&code| commonest.contains(&(code as usize)));
            values.take(&[row.unwrap_or(0)].into_iter().collect())
        }
    };
    Column::new(&column.name, value)
}

/// One row, with every predictor typical.
pub fn typical_row(model: &Model) -> Dataset {
    Dataset::new("typical values", model.predictors().into_iter().map(|column| typical(model, column)).collect())
}

/// `wt = 3.22`.
pub fn held_text(column: &Column) -> String {
    let value = match &column.values {
        Values::Number(number) => rounded_text(number[0], 3),
        level => level.text(0).unwrap_or_default(),
    };
    format!("{} = {value}", column.name)
}
