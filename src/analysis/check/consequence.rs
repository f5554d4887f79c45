//! What a remedy would do to the answer, in words.

use std::collections::HashMap;

use crate::analysis::experiment::is_named_as_block;
use crate::lang::rounded_text;
use crate::model::Model;

/// A standard error that changes by less than this share is as good as unchanged.
const LEAST_CHANGE: f64 = 0.1;
/// A standard error that grows by this ratio is the greater news, whatever else moves.
const LARGE_RATIO: f64 = 1.5;

/// One coefficient, before the remedy and after it.
struct Change<'a> {
    name: &'a str,
    estimates: [f64; 2],
    std_errors: [f64; 2],
}

impl Change<'_> {
    /// How far the estimate moves, in the larger of its standard errors.
    fn shift(&self) -> f64 {
        (self.estimates[1] - self.estimates[0]).abs() / self.std_errors[0].max(self.std_errors[1])
    }

    fn ratio(&self) -> f64 {
        self.std_errors[1] / self.std_errors[0]
    }
}

/// The greatest change in a coefficient that both fits have, to follow "which would". Fits to a sample of the rows have
/// other estimates than the user's, and then `names_estimates` is false.
pub fn consequence(before: &Model, after: &Model, names_estimates: bool) -> Option<String> {
    if before.sample.response.label != after.sample.response.label || before.link() != after.link() {
        return None;
    }
    let later: HashMap<&str, usize> =
        after.reported_columns().map(|j| (after.estimates.names[j].as_str(), j)).collect();
    let change = |column: usize| {
        let name = before.estimates.names[column].as_str();
        let sides = [(before, column), (after, *later.get(name)?)];
        let estimates = sides.map(|(model, column)| model.estimates.coefficient(column));
        let std_errors = sides.map(|(model, column)| model.estimates.std_error(column));
        let is_effect = name != "(Intercept)" || before.estimates.names.len() == 1;
        Some(Change { name, estimates, std_errors }).filter(|own| is_effect && (own.shift() + own.ratio()).is_finite())
    };
    let mut changes: Vec<Change> = before.reported_columns().filter_map(change).collect();
    let has_all = changes.len() + 1 >= before.reported_columns().len();
    // Nobody asks about the effects of blocks.
    if !changes.iter().all(|own| is_named_as_block(own.name)) {
        changes.retain(|own| !is_named_as_block(own.name));
    }
    let most = |size: fn(&Change) -> f64| changes.iter().rev().max_by(|a, b| size(a).total_cmp(&size(b)));
    let [moved, widened, narrowed] = [most(|own| own.shift())?, most(|own| own.ratio())?, most(|own| -own.ratio())?];
    let percent = |own: &Change| rounded_text(100.0 * (own.ratio() - 1.0).abs(), 2);
    Some(match () {
        _ if names_estimates && moved.shift() >= 1.0 && widened.ratio() < LARGE_RATIO => {
            let [from, to] = moved.estimates.map(|estimate| rounded_text(estimate, 3));
            format!("move the estimate of {} from {from} to {to}", moved.name)
        }
        _ if widened.ratio() >= 2.0 => {
            format!("make the standard error of {} {} times as large", widened.name, rounded_text(widened.ratio(), 2))
        }
        _ if widened.ratio() >= 1.0 + LEAST_CHANGE => {
            format!("raise the standard error of {} by {}%", widened.name, percent(widened))
        }
        _ if narrowed.ratio() <= 0.2 => {
            format!("divide the standard error of {} by {}", narrowed.name, rounded_text(narrowed.ratio().recip(), 2))
        }
        _ if narrowed.ratio() <= 1.0 - LEAST_CHANGE => {
            format!("lower the standard error of {} by {}%", narrowed.name, percent(narrowed))
        }
        _ if !has_all => return None,
        _ => "hardly change the standard errors".into(),
    })
}
