//! Picking values by their positions, and finding the positions.

use super::functions::{Function, Reach, function};
use super::{Call, Scope};
use crate::data::Values;
use crate::error;
use crate::error::{Result, counted};
use crate::lang::{Expr, INDEX};

pub const FUNCTIONS: &[Function] = &[
    function(INDEX, "x, i", "x[2], x[-1] or x[y > 0]: the values at some positions, at the others, or where", index)
        .reach(Reach::Vector),
    function("which", "x", "The positions at which the condition holds", |scope, call| {
        let given = call.required("x")?;
        let Values::Logical(truth) = scope.defined(given)? else {
            return Err(error!("`{given}` is not a condition").at(given.span));
        };
        Ok(Values::numbers((0..truth.len()).filter(|&at| truth[at] == 1.0).map(|at| (at + 1) as f64)))
    })
    .reach(Reach::Vector),
    function("which.max", "x", "The position of the first greatest value", |s, c| extreme(s, c, 1.0))
        .reach(Reach::Vector),
    function("which.min", "x", "The position of the first least value", |s, c| extreme(s, c, -1.0))
        .reach(Reach::Vector),
];

/// Missing if every value is, so that `y[which.max(x)]` is missing too.
fn extreme(scope: &Scope, call: &Call, sign: f64) -> Result<Values> {
    let given = call.required("x")?;
    let x = scope.require_numbers(given, &scope.defined(given)?)?;
    let better = |best: usize, at: usize| if sign * x[at] > sign * x[best] { at } else { best };
    Ok((0..x.len()).filter(|&at| !x[at].is_nan()).reduce(better).map_or(f64::NAN, |at| (at + 1) as f64).into())
}

/// As in R, a missing index and a position past the end give a missing value.
fn index(scope: &Scope, call: &Call) -> Result<Values> {
    let (whole, given) = (call.required("x")?, call.required("i")?);
    let values = scope.eval(whole)?;
    let length = values.len();
    let sources: Vec<usize> = match scope.defined(given)? {
        Values::Logical(truth) if truth.len() == length || truth.len() == 1 => {
            let holds = |at: usize| truth[at % truth.len()];
            (0..length).filter(|&at| holds(at) != 0.0).map(|at| if holds(at) == 1.0 { at } else { length }).collect()
        }
        Values::Logical(truth) => {
            let (conditions, values) = (counted(truth.len(), "condition"), counted(length, "value"));
            return Err(error!("`{given}` gives {conditions} for {values}").at(given.span));
        }
        Values::Number(_) if is_by_model_row(whole) && values.count_missing() > 0 && !is_by_model_row(given) => {
            let error = error!("the fit left rows out, so a position in `{whole}` is not that of R");
            return Err(error.hint(format!("{whole}[row() == 5] takes a row by its number")).at(given.span));
        }
        Values::Number(positions) if positions.iter().any(|&position| position < 0.0) => {
            if !positions.iter().all(|&position| position <= 0.0) {
                return Err(error!("`{given}` mixes positions to keep and to leave out").at(given.span));
            }
            let mut is_kept = vec![true; length + 1];
            positions
                .iter()
                .map(|&position| -position as usize)
                .filter(|&at| at <= length)
                .for_each(|at| is_kept[at] = false);
            (0..length).filter(|&at| is_kept[at + 1]).collect()
        }
        Values::Number(positions) => {
            let source =
                |&position: &f64| if position.is_nan() { Some(length) } else { (position as usize).checked_sub(1) };
            positions.iter().filter_map(source).collect()
        }
        other => {
            let error = error!("`{given}` is {}, where positions or a condition are needed", other.type_phrase());
            return Err(error.hint("values have no names here; recode() looks one up by a label").at(given.span));
        }
    };
    values.gather(sources.len(), scope.progress, |at| sources[at])
}

fn is_by_model_row(expr: &Expr) -> bool {
    expr.any(&|part| part.as_call("fitted").or(part.as_call("residuals")).is_some())
}
