//! Typical values of a model's predictors, at which those that are not being looked at are held.

use crate::data::{Column, Dataset, Rows, Values};
use crate::design::{Setting, Variable};
use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::Model;
use crate::num::summary::{greatest, mean, present};
use crate::progress::Progress;

/// A number's mean over the sample, or a factor's commonest level.
pub fn typical(model: &Model, column: &Column) -> Column {
    let values = column.values.take(&model.sample.rows);
    let value = match (&values, model.treats_as_factor(column)) {
        (Values::Number(numbers), false) => mean(&present(numbers)).into(),
        (Values::Date(days), false) => Values::Date(vec![mean(&present(days))].into()),
        _ => return commonest(model, column),
    };
    Column::new(&column.name, value)
}

/// The value that a column has most often in the sample.
pub fn commonest(model: &Model, column: &Column) -> Column {
    let values = column.values.take(&model.sample.rows);
    let labels = values.to_labels();
    let codes = greatest(labels.counts(&Rows::All(values.len())).into_iter().map(|count| count as f64), 1);
    let row = labels.codes.iter().position(|&code| codes.contains(&(code as usize)));
    Column::new(&column.name, values.take(&[row.unwrap_or(0)].into_iter().collect()))
}

/// The values of a number that has only two in the sample, and so stands for two groups.
pub fn two_values(model: &Model, column: &Column) -> Option<[f64; 2]> {
    let (Values::Number(numbers), false) = (&column.values, model.treats_as_factor(column)) else { return None };
    let mut values = model.sample.rows.iter().map(|row| numbers[row]);
    let first = values.next()?;
    let second = values.find(|&value| value != first)?;
    values.all(|value| value == first || value == second).then_some([first, second])
}

/// Rows to average over, in which every predictor is typical. As in emmeans, a number of two values takes both equally
/// often, and any two such numbers take all four pairs.
pub fn typical_rows(model: &Model) -> Dataset {
    let ends: Vec<_> = model.predictors().into_iter().map(|column| (column, two_values(model, column))).collect();
    let rows = (ends.iter().filter(|end| end.1.is_some()).count() + 1).next_power_of_two();
    let mut hadamard_column = 0;
    let typical_column = |(column, ends): (&Column, Option<[f64; 2]>)| {
        let Some(ends) = ends else { return typical(model, column).take(&std::iter::repeat_n(0, rows).collect()) };
        // The next column of a Hadamard matrix.
        hadamard_column += 1;
        Column::new(
            &column.name,
            Values::numbers((0..rows).map(|row| ends[(row & hadamard_column).count_ones() as usize % 2])),
        )
    };
    Dataset::new("typical values", ends.into_iter().map(typical_column).collect())
}

/// Each variable of the design at its mean over [`typical_rows`]. A number that is made from labels, such as a score
/// for each stage, is at its mean over the sample, as it would be if it were a column.
pub fn typical_settings(model: &Model, progress: &Progress) -> Result<Vec<Setting>> {
    let typical = typical_rows(model);
    let is_labels = |name: &&str| model.data().find_loaded(name).is_some_and(|column| model.treats_as_factor(column));
    let setting = |variable: &Variable| {
        let names = variable.source.names();
        if variable.levels().is_none() && !names.is_empty() && names.iter().all(is_labels) {
            let sample = model.data().only(names).try_take(&model.sample.rows, progress)?;
            return Setting::mean(variable, &model.scope(&sample, progress));
        }
        Setting::mean(variable, &model.scope(&typical, progress))
    };
    model.design()?.variables.iter().map(setting).collect()
}

/// A held value as text, such as `wt = 3.22`.
pub fn held_text(column: &Column) -> String {
    let value = match &column.values {
        Values::Number(number) => rounded_text(number[0], 3),
        level => level.text(0).unwrap_or_default(),
    };
    format!("{} = {value}", column.name)
}
