//! The predictors that another's effect depends on, and the values of theirs at which to look at it.

use std::sync::Arc;

use super::held::like;
use crate::data::{Column, Labels, Rows};
use crate::design::{Design, Term};
use crate::model::Model;
use crate::num::summary::{present, quantile, range, rounded};

/// A number that takes no more values than this is looked at in each of them.
const MOST_VALUES: usize = 4;
/// The quantiles that stand for a low, a middling and a high value.
const LOW_TO_HIGH: [f64; 3] = [0.15, 0.5, 0.85];

/// The names in a term, among which are its columns of the data.
pub fn names_in<'a>(design: &'a Design, term: &Term) -> Vec<&'a str> {
    term.0.iter().flat_map(|&variable| design.variables[variable].source.names()).collect()
}

/// The predictors that share a term with the column `name`, factors first. In a curve, that is all the others.
pub fn interacting<'a>(model: &'a Model, name: &str) -> Vec<&'a Column> {
    let mut others = model.predictors();
    others.retain(|column| column.name != name);
    if let Ok(design) = model.design() {
        let terms = design.formula.terms.iter().map(|term| names_in(design, term));
        let shared: Vec<&str> = terms.filter(|names| names.contains(&name)).flatten().collect();
        others.retain(|column| shared.contains(&column.name.as_str()));
    }
    others.sort_by_key(|column| !model.treats_as_factor(column));
    others
}

/// A factor's levels, or a few round values of a number.
pub struct Levels {
    /// A row for each level.
    pub column: Column,
    /// For each row of the sample, its level, or the nearest one.
    pub codes: Arc<Vec<u32>>,
    /// Whether each row has exactly the value of its level.
    pub are_exact: bool,
}

impl Levels {
    pub fn new(model: &Model, column: &Column) -> Levels {
        let seen = column.values.take(&model.sample.rows);
        let Some(numbers) = seen.as_numbers().filter(|_| !model.treats_as_factor(column)) else {
            let labels = seen.to_factor().used_in(&Rows::All(seen.len()));
            let column = Column::new(&column.name, seen.take(&labels.first_rows()));
            return Levels { column, codes: labels.codes, are_exact: true };
        };
        let few = few_values(numbers);
        let are_exact = few.is_some();
        let values = few.unwrap_or_else(|| round_quantiles(numbers, &LOW_TO_HIGH));
        let nearest = |&number: &f64| match number.is_nan() {
            true => Labels::MISSING,
            false => values.windows(2).filter(|pair| number > pair[0].midpoint(pair[1])).count() as u32,
        };
        let codes = Arc::new(numbers.iter().map(nearest).collect());
        Levels { column: Column::new(&column.name, like(&seen, values)), codes, are_exact }
    }

    pub fn count(&self) -> usize {
        self.column.values.len()
    }

    /// One of the levels, as a column of one row.
    pub fn level(&self, level: usize) -> Column {
        self.column.take(&Rows::from_iter([level]))
    }
}

/// The distinct values in order, unless there are more than a few.
fn few_values(numbers: &[f64]) -> Option<Vec<f64>> {
    let mut values = Vec::new();
    for number in numbers.iter().filter(|number| !number.is_nan()) {
        if !values.contains(number) {
            values.push(*number);
        }
        if values.len() > MOST_VALUES {
            return None;
        }
    }
    values.sort_by(f64::total_cmp);
    Some(values)
}

/// The greatest power of ten that is no more than `size`.
pub fn power_of_ten(size: f64) -> f64 {
    10_f64.powi(size.log10().floor() as i32)
}

/// The multiple of `step` that is nearest to `value`, without the noise of binary fractions.
pub fn to_multiple(value: f64, step: f64) -> f64 {
    if step > 0.0 && step.is_finite() { rounded((value / step).round() * step, 14) + 0.0 } else { value }
}

/// Distinct round values near these quantiles, within the range of the data. Where the quantiles coincide, the least
/// and the greatest value.
pub fn round_quantiles(numbers: &[f64], shares: &[f64]) -> Vec<f64> {
    let mut numbers = present(numbers);
    let (least, greatest) = range(&numbers);
    let quantiles: Vec<f64> = shares.iter().map(|&share| quantile(&mut numbers, share)).collect();
    let (low, high) = range(&quantiles);
    let finest = if numbers.iter().all(|number| number.fract() == 0.0) { 1.0 } else { 0.0 };
    let step = power_of_ten((high - low) / 2.0).max(finest);
    let mut values: Vec<f64> = quantiles.iter().map(|&own| to_multiple(own, step).max(least).min(greatest)).collect();
    values.dedup();
    if values.len() > 1 { values } else { vec![least, greatest] }
}
