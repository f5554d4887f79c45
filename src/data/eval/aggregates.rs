//! Functions over a column, or over each group of its rows. Each skips missing values, and says how many.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Call, Scope, UNDEFINED, is_missing, is_undefined};
use crate::data::{Numbers, Values, passes};
use crate::error::{Result, counted};
use crate::lang::{Expr, Op};
use crate::num::summary;
use crate::report::{Fact, Note};

type Summary = (&'static str, fn(&mut [f64]) -> f64);

const SUMMARIES: &[Summary] = &[
    ("mean", |x| summary::mean(x)),
    ("sd", |x| summary::variance(x).sqrt()),
    ("var", |x| summary::variance(x)),
    ("median", summary::median),
    ("min", |x| summary::range(x).0),
    ("max", |x| summary::range(x).1),
    ("sum", |x| summary::sum(x)),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SUMMARIES.iter().map(|summary| summary.0).chain(["quantile", "n", "audpc"])
}

/// Whether `expr` is a call that gives one value for a column or a group.
pub fn is_summary(expr: &Expr) -> bool {
    names().any(|name| expr.as_call(name).is_some())
}

pub fn call(scope: &Scope, name: &str, expr: &Expr) -> Result<Values> {
    if let Some((_, summarize)) = SUMMARIES.iter().find(|summary| summary.0 == name) {
        // R users write `na.rm = TRUE` by habit; it is what happens anyway.
        let x = Call::new(expr, &["x", "na.rm"])?.required("x")?;
        let values = scope.eval(x)?;
        let results = over_present(scope, expr, [scope.require_numbers(x, &values)?], |[x]| summarize(x))?;
        let stays_date = matches!(values, Values::Date(_)) && matches!(name, "mean" | "median" | "min" | "max");
        return Ok(if stays_date { Values::Date(results) } else { Values::Number(results) });
    }
    Ok(Values::Number(match name {
        "quantile" => {
            let call = Call::new(expr, &["x", "probs", "na.rm"])?;
            let p = scope.number(call.required("probs")?)?;
            over_present(scope, expr, [scope.numbers(call.required("x")?)?], |[x]| summary::quantile(x, p))?
        }
        "audpc" => audpc(scope, expr)?,
        _ => {
            let values = Call::new(expr, &["x"])?.optional("x", |x| scope.eval(x))?;
            let length = values.as_ref().map_or(scope.rows(), Values::len);
            over_groups(scope, length, |rows| match &values {
                Some(values) => rows.iter().filter(|&row| !values.is_missing(row)).count() as f64,
                None => rows.len() as f64,
            })?
        }
    }))
}

/// Areas over different spans cannot be compared, so a group without the data's first or last time gets none.
fn audpc(scope: &Scope, expr: &Expr) -> Result<Numbers> {
    let call = Call::new(expr, &["y", "t"])?;
    let time = call.required("t")?;
    let y = scope.number_column(call.required("y")?)?;
    let t = scope.number_column(time)?;
    let (first, last) = summary::span(&t);
    let short = AtomicUsize::new(0);
    let areas = over_present(scope, expr, [y, t], |[y, t]| {
        if summary::span(t) == (first, last) {
            return summary::area_under(t, y);
        }
        short.fetch_add(1, Relaxed);
        f64::NAN
    })?;
    if let short @ 1.. = short.into_inner() {
        let whose = if scope.groups.is_some() { format!(" for {}", counted(short, "group")) } else { String::new() };
        scope.note(audpc_span_note(&format!("{expr} is missing{whose}"), time, (first, last), scope));
    }
    Ok(areas)
}

/// Says why an area is missing. `span` has the first and the last value of `time`.
pub fn audpc_span_note(what: &str, time: &Expr, span: (f64, f64), scope: &Scope) -> Note {
    let is_date = matches!(scope.eval(time), Ok(Values::Date(_)));
    let ends = Arc::new(vec![span.0, span.1]);
    let ends = if is_date { Values::Date(ends) } else { Values::Number(ends) };
    let [first, last] = [0, 1].map(|end| ends.text(end).unwrap_or_default());
    let message = format!(
        "{what}: there is no value at the first or the last {time} ({first}, {last}), and a shorter span would have \
         less area; filter to the times that all share"
    );
    Fact::AudpcSpan.warning(message)
}

/// The rows of a group, or the first n rows.
#[derive(Clone, Copy)]
enum Members<'a> {
    Listed(&'a [u32]),
    All(usize),
}

impl Members<'_> {
    fn len(self) -> usize {
        match self {
            Members::Listed(rows) => rows.len(),
            Members::All(count) => count,
        }
    }

    fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(move |index| if let Members::Listed(rows) = self { rows[index] as usize } else { index })
    }
}

/// One result, or with groups the result of each row's group.
fn over_groups(scope: &Scope, length: usize, f: impl Fn(Members) -> f64 + Sync) -> Result<Numbers> {
    let Some(groups) = scope.groups.filter(|groups| groups.of_row.len() == length) else {
        return Ok(Arc::new(vec![f(Members::All(length))]));
    };
    let result = |group: usize| match scope.progress.is_cancelled() {
        true => f64::NAN,
        false => f(Members::Listed(groups.rows_of(group))),
    };
    let results: Vec<f64> = match length < passes::PARALLEL_LENGTH {
        true => (0..groups.len()).map(result).collect(),
        false => (0..groups.len()).into_par_iter().map(result).collect(),
    };
    scope.progress.check()?;
    Ok(Arc::new(passes::map(&groups.of_row, |group| results[group as usize])))
}

fn over_present<const N: usize>(
    scope: &Scope,
    expr: &Expr,
    inputs: [Numbers; N],
    f: impl Fn([&mut [f64]; N]) -> f64 + Sync,
) -> Result<Numbers> {
    let skipped = AtomicUsize::new(0);
    let has_gaps = inputs.iter().any(|input| passes::count(input, f64::is_nan) > 0);
    let results = over_groups(scope, inputs[0].len(), |rows| {
        let is_present = |row: &usize| !has_gaps || !inputs.iter().any(|input| is_missing(input[*row]));
        let mut kept = inputs.each_ref().map(|input| {
            let mut kept = passes::with_capacity(rows.len());
            rows.iter().filter(is_present).for_each(|row| kept.push(input[row]));
            kept
        });
        if kept[0].len() < rows.len() {
            skipped.fetch_add(rows.len() - kept[0].len(), Relaxed);
        }
        match &mut kept {
            kept if kept[0].is_empty() => f64::NAN,
            kept if has_gaps && kept.iter().flatten().copied().any(is_undefined) => UNDEFINED,
            kept => f(kept.each_mut().map(Vec::as_mut_slice)),
        }
    })?;
    if let skipped @ 1.. = skipped.into_inner() {
        scope.note(Note::info("missing_skipped", format!("{expr} skipped {}", counted(skipped, "missing value"))));
    }
    Ok(results)
}

/// `scale(x)` in terms of `mean` and `sd`. As in R, without a centre the divisor is the root mean square.
pub fn spell_out_scale(scope: &Scope, call: &Call) -> Result<Expr> {
    let mut x = call.required("x")?.clone();
    let of = |function, x: &Expr| Expr::call(function, [x.clone()]);
    let spread = |x: &Expr| {
        let squares = of("sum", &Expr::binary(Op::Power, x.clone(), Expr::number(2.0)));
        of("sqrt", &Expr::binary(Op::Divide, squares, Expr::binary(Op::Subtract, of("n", x), Expr::number(1.0))))
    };
    for (param, op) in [("center", Op::Subtract), ("scale", Op::Divide)] {
        let by = match call.get(param).map(|given| (given, scope.flag(given))) {
            Some((_, Ok(false))) => continue,
            Some((given, Err(_))) => given.clone(),
            _ if op == Op::Subtract => of("mean", &x),
            _ => spread(&x),
        };
        x = Expr::binary(op, x, by);
    }
    Ok(x)
}
