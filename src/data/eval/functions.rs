//! Finds a function by its name; holds those that choose among, join or convert values.

use std::sync::Arc;

use super::call::REST;
use super::math::{self, DISTRIBUTIONS, MATH, combine};
use super::{Call, Scope, WORKING_COPIES, aggregates, common_length, factors, is_undefined, missing_at};
use crate::data::passes::{tabulate, tabulate_serial};
use crate::data::read::parse_number;
use crate::data::{Labels, LabelsBuilder, Rows, Values};
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::num::memory;
use crate::report::Note;
use crate::{bail, error};

type Function = (&'static str, &'static [&'static str], fn(&Scope, &Call) -> Result<Values>);

const FUNCTIONS: &[Function] = &[
    ("c", &[REST], concatenate),
    ("I", &["x"], |scope, call| scope.eval(call.required("x")?)),
    ("ifelse", &["test", "yes", "no"], ifelse),
    ("is.na", &["x"], is_na),
    ("pmin", &[REST], |scope, call| extreme(scope, call, f64::min)),
    ("pmax", &[REST], |scope, call| extreme(scope, call, f64::max)),
    ("paste", &[REST, "sep"], |scope, call| paste(scope, call, " ")),
    ("paste0", &[REST], |scope, call| paste(scope, call, "")),
    ("as.numeric", &["x"], as_numeric),
    ("as.character", &["x"], |scope, call| {
        Ok(Values::Text(factors::labelled(scope, call)?.try_to_labels(scope.progress)?))
    }),
    ("factor", &["x", "levels", "labels"], factors::factor),
    ("as.factor", &["x"], factors::factor),
    ("relevel", &["x", "ref"], factors::relevel),
    ("cut", factors::CUT_PARAMS, factors::cut),
    ("scale", &["x", "center", "scale"], |scope, call| scope.eval(&aggregates::spell_out_scale(scope, call)?)),
    ("row", &[], row),
];

pub fn function_names() -> impl Iterator<Item = &'static str> {
    let own = FUNCTIONS.iter().map(|function| function.0);
    MATH.iter().map(|function| function.name).chain(DISTRIBUTIONS).chain(aggregates::names()).chain(own)
}

pub fn call(scope: &Scope, name: &str, expr: &Expr) -> Result<Values> {
    if let Some(function) = MATH.iter().find(|function| function.name == name) {
        math::call(scope, function, expr)
    } else if let Some((_, params, run)) = FUNCTIONS.iter().find(|function| function.0 == name) {
        run(scope, &Call::new(expr, params)?)
    } else if DISTRIBUTIONS.contains(&name) {
        math::distribution(scope, name, expr)
    } else {
        aggregates::call(scope, name, expr)
    }
}

fn each(scope: &Scope, call: &Call) -> Result<Vec<Values>> {
    call.rest.iter().map(|arg| scope.eval(&arg.value)).collect()
}

fn concatenate(scope: &Scope, call: &Call) -> Result<Values> {
    let parts = each(scope, call)?;
    memory::require_values(parts.iter().map(Values::len).sum(), WORKING_COPIES)?;
    Values::try_concatenate(&parts, scope.progress)
}

fn row(scope: &Scope, _: &Call) -> Result<Values> {
    let Some(data) = scope.data else { bail!("row() needs a dataset") };
    Ok(Values::Number(Arc::new(tabulate(data.rows(), scope.progress, |position| data.row_number(position) as f64)?)))
}

fn is_na(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.eval(call.required("x")?)?;
    Ok(Values::Logical(Arc::new(tabulate(values.len(), scope.progress, |row| values.is_missing(row).into())?)))
}

fn ifelse(scope: &Scope, call: &Call) -> Result<Values> {
    let condition = call.required("test")?;
    let test = scope.numbers(condition)?;
    scope.require_defined(condition, &test)?;
    let (yes, no) = (scope.eval(call.required("yes")?)?, scope.eval(call.required("no")?)?);
    let length = common_length([test.len(), yes.len(), no.len()])?;
    let (yeses, noes) = (yes.len(), no.len());
    let choice = |row: usize| match test[row.min(test.len() - 1)] {
        truth if truth.is_nan() => yeses + noes,
        0.0 => yeses + row.min(noes - 1),
        _ => row.min(yeses - 1),
    };
    Values::try_concatenate(&[yes, no], scope.progress)?.gather(length, scope.progress, choice)
}

fn extreme(scope: &Scope, call: &Call, pick: fn(f64, f64) -> f64) -> Result<Values> {
    let mut operands = call.unnamed(&[])?.into_iter().map(|operand| scope.numbers(operand));
    let first = operands.next().ok_or_else(|| error!("`{}` needs values to compare", call.name))??;
    let both = |[a, b]: [f64; 2]| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
    operands.try_fold(first, |so_far, next| combine(scope, [&so_far, &next?], both)).map(Values::Number)
}

fn paste(scope: &Scope, call: &Call, separator: &str) -> Result<Values> {
    let separator = call.optional("sep", |sep| scope.texts(sep))?.map_or(separator.into(), |texts| texts.concat());
    call.unnamed(&["sep"])?;
    let parts = each(scope, call)?;
    call.rest.iter().zip(&parts).try_for_each(|(arg, part)| scope.require_distinct_codes(&arg.value, part))?;
    let length = common_length(parts.iter().map(Values::len))?;
    // Each number becomes a text of its own, with an entry in the index of levels.
    const NUMBERS_PER_TEXT: usize = 12;
    let spelled = parts.iter().filter(|part| part.as_numbers().is_some()).map(Values::len).sum();
    memory::require_values(spelled, NUMBERS_PER_TEXT)?;
    let parts = parts.iter().map(|part| part.try_to_labels(scope.progress)).collect::<Result<Vec<_>>>()?;
    let mut builder = LabelsBuilder::default();
    let mut joined = String::new();
    let codes = tabulate_serial(length, scope.progress, |row| {
        joined.clear();
        for (index, part) in parts.iter().enumerate() {
            joined.push_str(if index == 0 { "" } else { &separator });
            joined.push_str(part.get(row.min(part.codes.len() - 1)).unwrap_or("NA"));
        }
        builder.code(&joined)
    })?;
    Ok(Values::Text(builder.finish(codes)))
}

/// A factor of numbers gives those numbers, not its codes as in R.
fn as_numeric(scope: &Scope, call: &Call) -> Result<Values> {
    let x = call.required("x")?;
    let values = scope.eval(x)?;
    let Some(labels) = values.as_labels() else { return scope.require_numbers(x, &values).map(Values::Number) };
    let count = labels.levels.len();
    if matches!(values, Values::Factor(_)) && gives_codes(labels) {
        return Ok(Values::Number(labels.spread(&(1..=count).map(|code| code as f64).collect::<Vec<_>>())));
    }
    let parsed = tabulate(count, scope.progress, |level| parse_number(&labels.levels[level]).unwrap_or(f64::NAN))?;
    let numbers = Values::Number(labels.spread(&parsed));
    note_lost(scope, call, &values, &numbers, "is not a number");
    Ok(numbers)
}

/// Whether `as.numeric` gives the positions of a factor's levels, since none of them is a number.
pub fn gives_codes(factor: &Labels) -> bool {
    factor.levels.iter().all(|level| parse_number(level).is_none_or(f64::is_nan))
}

/// Adds a note when a conversion turns present values into missing ones.
pub fn note_lost(scope: &Scope, call: &Call, before: &Values, after: &Values, reason: &str) {
    let undefined = |row: usize| before.as_numbers().is_some_and(|numbers| is_undefined(numbers[row]));
    let lost = Rows::keeping(before.len(), |row| after.is_missing(row) && !missing_at(before, row) && !undefined(row));
    if let Some(first) = lost.iter().next() {
        let count = counted(lost.len(), "value");
        let text = before.text(first).unwrap_or_default();
        scope.note(Note::warning("made_missing", format!("{} made {count} missing: \"{text}\" {reason}", call.name)));
    }
}
