//! Functions over a column, or over each group of its rows. Each skips missing values, and says how many.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::conversions::codes;
use super::distinct::combinations;
use super::functions::{Function, Reach, function};
use super::windows::{order_by, visit_groups};
use super::{Call, Scope, UNDEFINED, broadcast, common_length, is_missing, is_undefined, missing_at};
use crate::data::{Labels, Numbers, Values, passes};
use crate::error;
use crate::error::{Result, counted};
use crate::lang::{Expr, Op};
use crate::num::summary;
use crate::report::{Fact, Note};

const fn summary(function: Function) -> Function {
    function.reach(Reach::Summary)
}

const X: &str = "x, na.rm";

pub const FUNCTIONS: &[Function] = &[
    summary(function("mean", X, "The mean", |scope, call| typical(scope, call, |x| summary::mean(x)))),
    summary(function("median", X, "The median", |scope, call| typical(scope, call, summary::median))),
    summary(function("min", X, "The least value", |scope, call| typical(scope, call, |x| summary::range(x).0))),
    summary(function("max", X, "The greatest value", |scope, call| typical(scope, call, |x| summary::range(x).1))),
    summary(function("sum", X, "The sum", |scope, call| plain(scope, call, |x| summary::sum(x)))),
    summary(function("sd", X, "The standard deviation", |s, c| plain(s, c, |x| summary::variance(x).sqrt()))),
    summary(function("var", X, "The variance", |scope, call| plain(scope, call, |x| summary::variance(x)))),
    summary(function("IQR", X, "The third quartile less the first", |s, c| plain(s, c, interquartile_range))),
    summary(function("quantile", "x, probs, na.rm", "The quantile at each probability, by R's type 7", quantile)),
    summary(function("weighted.mean", "x, w, na.rm", "The mean of x with the weights w", weighted_mean)),
    summary(function("any", X, "Whether the condition holds in some row", |scope, call| settled(scope, call, true))),
    summary(function("all", X, "Whether the condition holds in every row", |s, c| settled(s, c, false))),
    summary(function("first", "x, order_by, na_rm", "The first value that is present", |s, c| end(s, c, true))),
    summary(function("last", "x, order_by, na_rm", "The last value that is present", |s, c| end(s, c, false))),
    summary(function("n", "x", "The number of rows, or of the values of x that are present", count)),
    summary(function("length", "x", "The number of values, present or missing", |scope, call| {
        over_groups(scope, scope.argument(call, "x")?.len(), |rows| rows.len() as f64).map(Values::Number)
    })),
    summary(function("n_distinct", "..., na.rm", "The number of distinct values, or combinations", n_distinct)),
    summary(function("audpc", "y, t", "The area under the disease progress curve", |scope, call| {
        area(scope, call, summary::area_under)
    })),
    summary(function("audps", "y, t", "The area under the disease progress stairs", |s, c| area(s, c, stairs))),
];

fn numbers(scope: &Scope, call: &Call, param: &str) -> Result<Numbers> {
    scope.numbers(call.required(param)?)
}

fn plain(scope: &Scope, call: &Call, f: fn(&mut [f64]) -> f64) -> Result<Values> {
    over_present(scope, call, [numbers(scope, call, "x")?], |[x]| f(x)).map(Values::Number)
}

/// A summary that is a date for dates. The least and the greatest of an ordered factor are levels.
fn typical(scope: &Scope, call: &Call, f: fn(&mut [f64]) -> f64) -> Result<Values> {
    let x = call.required("x")?;
    let values = scope.eval(x)?;
    if let (Values::Factor(factor @ Labels { is_ordered: true, .. }), "min" | "max") = (&values, call.name) {
        let positions = over_present(scope, call, [codes(factor)], |[x]| f(x))?;
        let codes = passes::map(&positions, |position| (position as u32).wrapping_sub(1));
        return Ok(Values::Factor(Labels { codes: Arc::new(codes), ..factor.clone() }));
    }
    let results = over_present(scope, call, [scope.require_numbers(x, &values)?], |[x]| f(x))?;
    Ok(if matches!(values, Values::Date(_)) { Values::Date(results) } else { Values::Number(results) })
}

fn interquartile_range(x: &mut [f64]) -> f64 {
    summary::quantile(x, 0.75) - summary::quantile(x, 0.25)
}

fn quantile(scope: &Scope, call: &Call) -> Result<Values> {
    /// For more probabilities than this, sorting once is quicker than selecting for each.
    const MOST_SELECTED: usize = 8;
    let place = call.get("probs").unwrap_or(call.expr).span;
    let probs = call.optional("probs", |p| scope.numbers(p))?.unwrap_or_else(|| summary::spaced(0.0, 1.0, 5).into());
    if !probs.iter().all(|p| (0.0..=1.0).contains(p)) {
        return Err(error!("a probability must be from 0 to 1").at(place));
    }
    let x = numbers(scope, call, "x")?;
    if let [p] = probs[..] {
        return over_present(scope, call, [x], |[x]| summary::quantile(x, p)).map(Values::Number);
    }
    if scope.groups_of(x.len()).is_some() {
        let error = error!("a group can have one quantile in a column, not {}", probs.len());
        return Err(error.hint("make a column for each, as in low = quantile(x, 0.1)").at(place));
    }
    // The size of the sample is missing or undefined just where its quantiles are.
    let size = over_present(scope, call, [x.clone()], |[x]| x.len() as f64)?[0];
    let mut present = summary::present(&x);
    Ok(match size {
        _ if size.is_nan() => Values::numbers(probs.iter().map(|_| size)),
        _ if probs.len() <= MOST_SELECTED => Values::numbers(probs.iter().map(|&p| summary::quantile(&mut present, p))),
        _ => {
            let sorted = summary::sorted(present);
            let between = |place: f64| {
                let mut around = [place.floor(), place.ceil()].map(|place| sorted[place as usize]);
                summary::quantile(&mut around, place.fract())
            };
            Values::numbers(probs.iter().map(|p| between(p * (size - 1.0))))
        }
    })
}

fn weighted_mean(scope: &Scope, call: &Call) -> Result<Values> {
    let inputs = [numbers(scope, call, "x")?, numbers(scope, call, "w")?];
    let length = common_length(inputs.iter().map(|input| input.len()))?;
    let inputs = inputs.map(|input| if input.len() == length { input } else { Arc::new(vec![input[0]; length]) });
    let means = over_present(scope, call, inputs, |[x, w]| {
        x.iter_mut().zip(w.iter()).for_each(|(x, &w)| *x = if w == 0.0 { 0.0 } else { *x * w });
        summary::sum(x) / summary::sum(w)
    });
    means.map(Values::Number)
}

/// `any` and `all`: one value that is `decisive` settles the answer.
fn settled(scope: &Scope, call: &Call, decisive: bool) -> Result<Values> {
    let given = call.required("x")?;
    let x = scope.require_numbers(given, &scope.defined(given)?)?;
    let na_rm = call.optional("na.rm", |flag| scope.flag(flag))?;
    let answers = over_groups(scope, x.len(), |rows| {
        let is_gap = |row: usize| x[row].is_nan();
        match na_rm {
            _ if rows.iter().any(|row| !is_gap(row) && (x[row] != 0.0) == decisive) => decisive.into(),
            Some(false) if rows.iter().any(is_gap) => f64::NAN,
            None if rows.len() > 0 && rows.iter().all(is_gap) => f64::NAN,
            _ => f64::from(!decisive),
        }
    })?;
    note_skipped(scope, call, if na_rm == Some(false) { 0 } else { passes::count(&x, f64::is_nan) });
    Ok(Values::Logical(answers))
}

fn end(scope: &Scope, call: &Call, is_first: bool) -> Result<Values> {
    let values = scope.argument(call, "x")?;
    let skips = scope.flag_or(call, "na_rm", true)?;
    let mut sources = Vec::new();
    let mut skipped = 0;
    visit_groups(scope, values.len(), order_by(scope, call, values.len())?.as_ref(), |rows| {
        let at = |place: usize| rows[if is_first { place } else { rows.len() - 1 - place }] as usize;
        let found = (0..rows.len()).find(|&place| !skips || !missing_at(&values, at(place)));
        skipped += found.unwrap_or(rows.len());
        sources.push(found.map_or(usize::MAX, at));
    })?;
    note_skipped(scope, call, skipped);
    let results = values.gather(sources.len(), scope.progress, |group| sources[group])?;
    by_row(scope, values.len(), results)
}

/// The result of each group as that of each of its rows, which number `length` in all.
fn by_row(scope: &Scope, length: usize, results: Values) -> Result<Values> {
    match scope.groups_of(length) {
        Some(groups) => results.gather(length, scope.progress, |row| groups.of_row[row] as usize),
        None => Ok(results),
    }
}

fn count(scope: &Scope, call: &Call) -> Result<Values> {
    let values = call.optional("x", |x| scope.eval(x))?;
    let counts = over_groups(scope, values.as_ref().map_or(scope.rows(), Values::len), |rows| match &values {
        Some(values) => rows.iter().filter(|&row| !values.is_missing(row)).count() as f64,
        None => rows.len() as f64,
    });
    counts.map(Values::Number)
}

fn n_distinct(scope: &Scope, call: &Call) -> Result<Values> {
    let parts = call.unnamed(&["na.rm"])?.into_iter().map(|x| scope.labelled(x)).collect::<Result<Vec<_>>>()?;
    if parts.is_empty() {
        return Err(error!("`n_distinct` needs values to count"));
    }
    let length = common_length(parts.iter().map(Values::len))?;
    let parts = parts.into_iter().map(|part| broadcast(part, length)).collect::<Result<Vec<_>>>()?;
    let ranks = combinations(parts.iter(), length, scope.progress)?;
    let skips = scope.flag_or(call, "na.rm", true)?;
    let gappy: Vec<&Values> = parts.iter().filter(|part| skips && part.count_missing() > 0).collect();
    let mut last_group = vec![u32::MAX; ranks.count];
    let mut counts = Vec::new();
    let mut skipped = 0;
    visit_groups(scope, length, None, |rows| {
        let group = counts.len() as u32;
        let mut count = 0_u32;
        for row in rows.iter().map(|&row| row as usize) {
            if gappy.iter().any(|part| part.is_missing(row)) {
                skipped += 1;
            } else {
                count += u32::from(std::mem::replace(&mut last_group[ranks.of_row[row] as usize], group) != group);
            }
        }
        counts.push(f64::from(count));
    })?;
    note_skipped(scope, call, skipped);
    by_row(scope, length, Values::Number(Arc::new(counts)))
}

/// The trapezoids' area, and half a mean interval more at each end (Simko and Piepho 2012, Phytopathology 102, 381-389).
fn stairs(t: &[f64], y: &[f64]) -> f64 {
    let (first, last) = summary::span(t);
    let times = summary::sorted(t.to_vec()).chunk_by(|a, b| a == b).count();
    let mean_at = |time: f64| {
        let there = t.iter().zip(y).filter(|(t, _)| **t == time);
        there.clone().map(|(_, y)| y).sum::<f64>() / there.count() as f64
    };
    summary::area_under(t, y) + (mean_at(first) + mean_at(last)) / 2.0 * (last - first) / (times - 1) as f64
}

/// Areas over different spans cannot be compared, so a group without the data's first or last time gets none.
fn area(scope: &Scope, call: &Call, area_under: fn(&[f64], &[f64]) -> f64) -> Result<Values> {
    let time = call.required("t")?;
    let y = scope.number_column(call.required("y")?)?;
    let t = scope.number_column(time)?;
    let (first, last) = summary::span(&t);
    let short = AtomicUsize::new(0);
    let areas = over_present(scope, call, [y, t], |[y, t]| {
        if summary::span(t) == (first, last) {
            return area_under(t, y);
        }
        short.fetch_add(1, Relaxed);
        f64::NAN
    })?;
    if let short @ 1.. = short.into_inner() {
        let whose = if scope.groups.is_some() { format!(" for {}", counted(short, "group")) } else { String::new() };
        scope.note(audpc_span_note(&format!("{} is missing{whose}", call.expr), time, (first, last), scope));
    }
    Ok(Values::Number(areas))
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
    let Some(groups) = scope.groups_of(length) else {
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
    call: &Call,
    inputs: [Numbers; N],
    f: impl Fn([&mut [f64]; N]) -> f64 + Sync,
) -> Result<Numbers> {
    let skips = scope.flag_or(call, "na.rm", true)?;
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
            if !skips {
                return f64::NAN;
            }
            skipped.fetch_add(rows.len() - kept[0].len(), Relaxed);
        }
        match &mut kept {
            _ if rows.len() == 0 && call.name == "sum" => 0.0,
            kept if kept[0].is_empty() => f64::NAN,
            kept if has_gaps && kept.iter().flatten().copied().any(is_undefined) => UNDEFINED,
            kept => f(kept.each_mut().map(Vec::as_mut_slice)),
        }
    })?;
    note_skipped(scope, call, skipped.into_inner());
    Ok(results)
}

fn note_skipped(scope: &Scope, call: &Call, count: usize) {
    if count > 0 {
        scope.note(Note::info("missing_skipped", format!("{} skipped {}", call.expr, counted(count, "missing value"))));
    }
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
