//! Functions that choose, for each row, among several values.

use std::sync::Arc;

use super::conversions::note_lost;
use super::factors::note_unknown_levels;
use super::functions::{Function, function};
use super::math::combine;
use super::operators::{apply, operate};
use super::{Call, Scope, common_length, is_undefined, missing_at};
use crate::data::passes::{self, tabulate};
use crate::data::{Labels, Numbers, Values};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::report::Note;

pub const FUNCTIONS: &[Function] = &[
    function("ifelse", "test, yes, no", "yes where the test holds, and no where it does not", ifelse),
    function("if_else", "condition, true, false, missing", "As ifelse, for values of one type", if_else),
    function("case_when", "..., .default", "The value of the first condition ~ value that holds", cases),
    function("case_match", ".x, ..., .default", "The value of the first c(old, ...) ~ new that lists .x", cases),
    function("recode", ".x, ..., .default, .missing", "Replaces values, each given as old = \"new\"", recode),
    function("coalesce", "...", "The first of the values that is not missing", coalesce),
    function("replace_na", "data, replace", "Puts a value in the place of the missing ones", replace_na),
    function("na_if", "x, y", "Missing where x equals y", na_if),
    function("is.na", "x", "Whether the value is missing", |scope, call| {
        let values = scope.argument(call, "x")?;
        Ok(Values::Logical(Arc::new(tabulate(values.len(), scope.progress, |row| values.is_missing(row).into())?)))
    }),
    function("between", "x, left, right", "Whether x is at least left and at most right", between),
];

/// The value at `row`, where a single one serves every row.
fn at<T: Copy>(values: &[T], row: usize) -> T {
    values[row.min(values.len() - 1)]
}

/// For each of `length` rows, its value in `options[pick(row)]`, which is missing if there is no such option.
pub fn choose(
    scope: &Scope,
    options: &[Values],
    length: usize,
    pick: impl Fn(usize) -> usize + Sync,
) -> Result<Values> {
    let length = common_length(options.iter().map(Values::len).chain([length]))?;
    if let Some(numbers) = options.iter().map(|option| Some(&option.as_numbers()?[..])).collect::<Option<Vec<_>>>() {
        let value = |row| numbers.get(pick(row)).map_or(f64::NAN, |option| at(option, row));
        let chosen = Arc::new(tabulate(length, scope.progress, value)?);
        let all = |test: fn(&Values) -> bool| options.iter().filter(|option| is_typed(option)).all(test);
        return Ok(match () {
            _ if all(|option| matches!(option, Values::Logical(_))) => Values::Logical(chosen),
            _ if all(|option| matches!(option, Values::Date(_))) => Values::Date(chosen),
            _ => Values::Number(chosen),
        });
    }
    let place = |end: &mut usize, option: &Values| Some((std::mem::replace(end, *end + option.len()), option.len()));
    let places: Vec<(usize, usize)> = options.iter().scan(0, place).collect();
    let source = |row: usize| places.get(pick(row)).map_or(usize::MAX, |(start, count)| start + row.min(count - 1));
    Values::try_concatenate(options, scope.progress)?.gather(length, scope.progress, source)
}

/// A plain `NA` fits any type.
fn is_typed(values: &Values) -> bool {
    !matches!(values, Values::Logical(_)) || !values.is_all_missing()
}

/// The values of `exprs`, which must be of one type. Text beside a date is a date.
pub fn of_one_type(scope: &Scope, exprs: &[&Expr]) -> Result<Vec<Values>> {
    let mut options = exprs.iter().map(|expr| scope.eval(expr)).collect::<Result<Vec<_>>>()?;
    if options.iter().any(|option| matches!(option, Values::Date(_))) {
        for (option, expr) in options.iter_mut().zip(exprs) {
            *option = option.clone().text_as_dates().map_err(|error| error.at(expr.span))?;
        }
    }
    let kind = |values: &Values| (values.as_labels().is_some(), matches!(values, Values::Date(_)));
    let mut typed = options.iter().zip(exprs).filter(|(option, _)| !option.is_all_missing());
    if let Some((first, first_expr)) = typed.next()
        && let Some((other, expr)) = typed.find(|(other, _)| kind(other) != kind(first))
    {
        let error = error!("`{first_expr}` is {}, but `{expr}` is {}", first.type_phrase(), other.type_phrase());
        return Err(error.hint("give them one type, as with as.numeric() or as.character()").at(expr.span));
    }
    Ok(options)
}

fn truth(scope: &Scope, condition: &Expr) -> Result<Numbers> {
    match scope.eval(condition)? {
        Values::Logical(truth) => Ok(truth),
        _ => Err(error!("`{condition}` is not a condition").hint("compare it, as in `x > 0`").at(condition.span)),
    }
}

/// The first option where the test holds, the second where it does not, and any third where it is missing.
fn by_truth(scope: &Scope, condition: &Expr, test: &[f64], options: &[Values]) -> Result<Values> {
    scope.require_defined(condition, test)?;
    choose(scope, options, test.len(), |row| {
        2 * usize::from(at(test, row).is_nan()) + usize::from(at(test, row) == 0.0)
    })
}

fn ifelse(scope: &Scope, call: &Call) -> Result<Values> {
    let condition = call.required("test")?;
    let test = scope.numbers(condition)?;
    by_truth(scope, condition, &test, &[scope.argument(call, "yes")?, scope.argument(call, "no")?])
}

fn if_else(scope: &Scope, call: &Call) -> Result<Values> {
    let condition = call.required("condition")?;
    let options: Vec<_> =
        [call.required("true")?, call.required("false")?].into_iter().chain(call.get("missing")).collect();
    by_truth(scope, condition, &truth(scope, condition)?, &of_one_type(scope, &options)?)
}

fn cases(scope: &Scope, call: &Call) -> Result<Values> {
    let subject = (call.name == "case_match").then(|| call.required(".x")).transpose()?;
    let subject = subject.map(|x| scope.eval(x).map(|values| (x, values))).transpose()?;
    let mut conditions = Vec::new();
    let mut options = Vec::new();
    for case in call.unnamed(&[".default"])? {
        let Some((Some(left), value)) = case.as_formula() else {
            return Err(error!("`{case}` is not a case").hint("write it as in x < 5 ~ \"low\"").at(case.span));
        };
        conditions.push((
            left,
            match &subject {
                Some((x, values)) => logicals(operate(scope, Op::In, [x, left], [values.clone(), scope.eval(left)?])?),
                None => truth(scope, left)?,
            },
        ));
        options.push(value);
    }
    if options.is_empty() {
        return Err(error!("`{}` needs a case", call.name).hint("write it as in x < 5 ~ \"low\""));
    }
    options.extend(call.get(".default"));
    let length = common_length(conditions.iter().map(|(_, truth)| truth.len()))?;
    let truths: Vec<&[f64]> = conditions.iter().map(|(_, truth)| truth.as_slice()).collect();
    // From the last case to the first, with no branch to mispredict.
    let first_true = |row: usize| {
        let earlier = |later, (case, truth): (usize, &&[f64])| if at(truth, row) == 1.0 { case } else { later };
        truths.iter().enumerate().rfold(truths.len(), earlier)
    };
    // A condition may be undefined in the rows that an earlier one has taken.
    for (case, (condition, truth)) in conditions.iter().enumerate() {
        if passes::count(truth, is_undefined) > 0 {
            let reached = |row| if first_true(row) < case { 0.0 } else { at(truth, row) };
            scope.require_defined(condition, &tabulate(length, scope.progress, reached)?)?;
        }
    }
    choose(scope, &of_one_type(scope, &options)?, length, first_true)
}

fn logicals(values: Values) -> Numbers {
    values.as_numbers().cloned().unwrap_or_default()
}

/// A value that is not listed stays, if it is of the replacements' type.
fn recode(scope: &Scope, call: &Call) -> Result<Values> {
    let x = scope.labelled(call.required(".x")?)?;
    let labels = x.try_to_labels(scope.progress)?;
    let mut olds = Vec::new();
    for arg in &call.rest {
        let unnamed =
            || error!("`{}` has no value to replace", arg.value).hint("write old = \"new\"").at(arg.value.span);
        olds.push(arg.name.as_deref().ok_or_else(unnamed)?);
    }
    note_unknown_levels(scope, call, &labels, olds.iter().copied());
    let missing = Expr::number(f64::NAN);
    let others = [".default", ".missing"].map(|param| call.get(param).unwrap_or(&missing));
    let mut options = of_one_type(scope, &call.rest.iter().map(|arg| &arg.value).chain(others).collect::<Vec<_>>())?;
    let is_text = options.iter().any(|option| option.as_labels().is_some());
    let is_kept = call.get(".default").is_none() && is_text == x.as_labels().is_some();
    if is_kept {
        options[olds.len()] = x.clone();
    }
    let option_of = |level: &String| olds.iter().position(|old| old == level).unwrap_or(olds.len());
    let picks: Vec<usize> = labels.levels.iter().map(option_of).collect();
    let pick = |row: usize| picks.get(at(&labels.codes, row) as usize).copied().unwrap_or(olds.len() + 1);
    let recoded = choose(scope, &options, x.len(), pick)?;
    if !is_kept && call.get(".default").is_none() {
        note_lost(scope, call, &x, &recoded, "has no replacement, and there is no .default");
    }
    Ok(match (&x, recoded) {
        (Values::Factor(_), Values::Text(new) | Values::Factor(new)) => {
            let firsts = new.take(&labels.first_rows());
            let in_order = (0..firsts.codes.len()).map(|level| firsts.get(level));
            let levels =
                Labels::from_iter(in_order.chain([options[olds.len() + 1].as_labels().and_then(|it| it.get(0))]));
            Values::Factor(new.recode(levels.levels).with_order(labels.is_ordered))
        }
        (_, recoded) => recoded,
    })
}

/// Where conversions of one column are tried in turn, only a value that none of them reads is lost.
fn coalesce(scope: &Scope, call: &Call) -> Result<Values> {
    let exprs = call.unnamed(&[])?;
    let earlier = scope.take_notes();
    let options = of_one_type(scope, &exprs);
    let mut notes = scope.take_notes();
    let is_loss = |note: &Note| note.code == "made_missing";
    let source = match call.expr.names()[..] {
        [only] if notes.iter().filter(|note| is_loss(note)).count() > 1 => Some(Expr::name(only)),
        _ => None,
    };
    notes.retain(|note| source.is_none() || !is_loss(note));
    earlier.into_iter().chain(notes).for_each(|note| scope.note(note));
    let values = first_present(scope, &options?)?;
    if let Some(source) = source {
        note_lost(scope, call, &scope.eval(&source)?, &values, "is read by none of its conversions");
    }
    Ok(values)
}

fn first_present(scope: &Scope, options: &[Values]) -> Result<Values> {
    let is_present = |option: &Values, row: usize| !missing_at(option, row.min(option.len() - 1));
    choose(scope, options, 1, |row| options.iter().position(|option| is_present(option, row)).unwrap_or(usize::MAX))
}

/// A factor gains the value as its last level.
fn replace_na(scope: &Scope, call: &Call) -> Result<Values> {
    let options = of_one_type(scope, &[call.required("data")?, call.required("replace")?])?;
    Ok(match (&options[0], first_present(scope, &options)?) {
        (Values::Factor(old), Values::Text(new)) => Values::Factor(new.with_order(old.is_ordered)),
        (_, filled) => filled,
    })
}

fn na_if(scope: &Scope, call: &Call) -> Result<Values> {
    let (x, y) = (call.required("x")?, call.required("y")?);
    let values = scope.eval(x)?;
    let equal = logicals(operate(scope, Op::Equal, [x, y], [values.clone(), scope.eval(y)?])?);
    let source = |row: usize| if equal[row] == 1.0 { usize::MAX } else { row.min(values.len() - 1) };
    values.gather(equal.len(), scope.progress, source)
}

fn between(scope: &Scope, call: &Call) -> Result<Values> {
    let x = call.required("x")?;
    let values = scope.eval(x)?;
    let (left, right) = (call.required("left")?, call.required("right")?);
    let (low, high) = (scope.eval(left)?, scope.eval(right)?);
    if let (Values::Number(x), Values::Number(low), Values::Number(high)) = (&values, &low, &high) {
        let within = |[x, low, high]: [f64; 3]| apply(Op::And, apply(Op::AtLeast, x, low), apply(Op::AtMost, x, high));
        return combine(scope, [x, low, high], within).map(Values::Logical);
    }
    let compared = |op, given, bound| operate(scope, op, [x, given], [values.clone(), bound]).map(logicals);
    let sides = [compared(Op::AtLeast, left, low)?, compared(Op::AtMost, right, high)?];
    combine(scope, [&sides[0], &sides[1]], |[above, below]| apply(Op::And, above, below)).map(Values::Logical)
}
