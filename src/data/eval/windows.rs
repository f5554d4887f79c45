//! Functions of the rows in their order, within each group.

use std::sync::Arc;

use super::conversions::codes;
use super::functions::{Function, Reach, function};
use super::math::combine;
use super::recoding::{choose, of_one_type};
use super::{Call, Environment, Scope, UNDEFINED, broadcast, is_missing};
use crate::data::passes::{self, tabulate, tabulate_serial};
use crate::data::ranks::{Ranks, ordering};
use crate::data::{Dataset, Numbers, Rows, Values};
use crate::error::Result;
use crate::lang::Expr;
use crate::{bail, error};

const fn window(function: Function) -> Function {
    function.reach(Reach::Window)
}

pub const FUNCTIONS: &[Function] = &[
    window(function("lag", "x, n, default, order_by", "The value one row before, or n", |s, c| shift(s, c, -1))),
    window(function("lead", "x, n, default, order_by", "The value one row after, or n", |s, c| shift(s, c, 1))),
    window(function("cumsum", "x", "The sum so far; missing from the first gap on", cumsum)),
    window(function("cumprod", "x", "The product so far", |scope, call| running(scope, call, 1.0, |a, b| a * b))),
    window(function("cummax", "x", "The greatest value so far", |s, c| running(s, c, f64::NEG_INFINITY, f64::max))),
    window(function("cummin", "x", "The least value so far", |s, c| running(s, c, f64::INFINITY, f64::min))),
    window(function("rank", "x, na.last, ties.method", "The rank, from 1; ties share their mean rank", rank)),
    window(function("min_rank", "x", "The rank; ties share their least rank", |s, c| ranked(s, c, "min"))),
    window(function("dense_rank", "x", "The rank among the distinct values", |s, c| ranked(s, c, "dense"))),
    window(function("ntile", "x, n", "Which of n classes of equal size the value is in", ntile)),
    window(function("row_number", "x", "The position in the group, or in the order of x", row_number)),
    window(function("rev", "x", "The values from last to first", rev)),
    function("desc", "x", "Numbers in the opposite order to x, for ranking and sorting", |scope, call| {
        combine(scope, [&sort_keys(scope, &scope.argument(call, "x")?)?], |[x]| -x).map(Values::Number)
    }),
    function("row", "", "The row's number in the data as it was read", |scope, _| {
        let Some(data) = scope.data else { bail!("row() needs a dataset") };
        Ok(Values::Number(Arc::new(tabulate(data.rows(), scope.progress, |row| data.row_number(row) as f64)?)))
    }),
];

/// The environment of a model whose terms use rows in order, with the data that the model was first fitted to.
pub struct InSeries(pub Arc<dyn Environment>, pub Arc<Dataset>);

impl Environment for InSeries {
    fn stored(&self, name: &str) -> Option<Values> {
        self.0.stored(name)
    }

    fn result(&self, expr: &Expr, scope: &Scope) -> Result<Values> {
        self.0.result(expr, scope)
    }

    fn series(&self) -> Option<&Dataset> {
        Some(&self.1)
    }
}

impl Scope<'_> {
    /// In a model's term, the rows that the model was fitted to keep the values they had there, even when they are
    /// taken apart, as in cross-validation. Other rows have no neighbours, and so no value.
    pub(super) fn window(&self, function: &Function, expr: &Expr) -> Result<Values> {
        let both = self.data.zip(self.environment.series().or(self.fitted_to));
        let Some((data, fitted)) = both.filter(|&(data, fitted)| !std::ptr::eq(data, fitted)) else {
            return function.run(self, expr);
        };
        let is_unchanged = |rows: &Rows, name: &str| match (data.find(name), fitted.find(name)) {
            (Some(here), Some(there)) => match (here.load(self.progress), there.load(self.progress)) {
                (Ok(here), Ok(there)) => are_same(&here.values, &there.values.take(rows)),
                _ => false,
            },
            (here, there) => here.is_none() && there.is_none(),
        };
        let rows = (data.origin == fitted.origin).then(|| fitted.positions_of(data)).flatten();
        let Some(rows) = rows.filter(|rows| expr.names().into_iter().all(|name| is_unchanged(rows, name))) else {
            let error = error!("`{expr}` depends on the other rows, so it has no value at new ones");
            return Err(error.hint(format!("make it a column before the fit, as in mutate(z = {expr})")));
        };
        Scope::new(Some(fitted), self.environment, self.progress).column(expr)?.try_take(&rows, self.progress)
    }
}

fn are_same(a: &Values, b: &Values) -> bool {
    match (a.as_numbers(), b.as_numbers()) {
        (Some(a), Some(b)) => a.iter().map(|x| x.to_bits()).eq(b.iter().map(|x| x.to_bits())),
        _ => a.as_labels() == b.as_labels(),
    }
}

/// Calls `visit` on the rows of each group in turn, which are in the order of any `key`, with its gaps last.
pub fn visit_groups(scope: &Scope, length: usize, key: Option<&Values>, mut visit: impl FnMut(&[u32])) -> Result<()> {
    let groups = scope.groups_of(length);
    if let (Some(groups), None) = (groups, key) {
        (0..groups.len()).for_each(|group| visit(groups.rows_of(group)));
        return scope.progress.check();
    }
    let order = match key.map(|key| ordering(key, false, scope.progress)).transpose()? {
        Some(Rows::Listed(order)) => order,
        _ => Arc::new((0..length as u32).collect()),
    };
    let Some(groups) = groups else {
        visit(&order);
        return scope.progress.check();
    };
    let group_at = Ranks { of_row: passes::map(&order, |row| groups.of_row[row as usize]), count: groups.len() };
    let (places, ends) = group_at.sorted(scope.progress)?;
    let rows = passes::map(&places, |place| order[place as usize]);
    let starts = std::iter::once(&0).chain(&ends);
    starts.zip(&ends).for_each(|(&start, &end)| visit(&rows[start as usize..end as usize]));
    scope.progress.check()
}

/// The argument `order_by`, with `length` values.
pub fn order_by(scope: &Scope, call: &Call, length: usize) -> Result<Option<Values>> {
    call.optional("order_by", |key| broadcast(scope.eval(key)?, length).map_err(|error| error.at(key.span)))
}

/// Each row's position in its group, from 1.
pub fn positions(scope: &Scope, length: usize) -> Result<Numbers> {
    accumulate(scope, length, 0.0, |count, _| {
        *count += 1.0;
        *count
    })
}

/// One pass down the rows, in which each group has a state of its own.
fn accumulate<S: Clone>(
    scope: &Scope,
    length: usize,
    start: S,
    step: impl Fn(&mut S, usize) -> f64,
) -> Result<Numbers> {
    let Some(groups) = scope.groups_of(length) else {
        let mut state = start;
        return tabulate_serial(length, scope.progress, |row| step(&mut state, row)).map(Arc::new);
    };
    let mut states = vec![start; groups.len()];
    tabulate_serial(length, scope.progress, |row| step(&mut states[groups.of_row[row] as usize], row)).map(Arc::new)
}

fn shift(scope: &Scope, call: &Call, direction: isize) -> Result<Values> {
    let exprs: Vec<&Expr> = std::iter::once(call.required("x")?).chain(call.get("default")).collect();
    let mut options = of_one_type(scope, &exprs)?;
    let length = options[0].len();
    let offset = direction * call.optional("n", |n| scope.whole_number(n))?.unwrap_or(1).min(length) as isize;
    let key = order_by(scope, call, length)?;
    let mut sources = Vec::new();
    if key.is_some() || scope.groups_of(length).is_some() {
        sources = vec![u32::MAX; length];
        visit_groups(scope, length, key.as_ref(), |rows| {
            for (place, &row) in rows.iter().enumerate() {
                sources[row as usize] = rows.get(place.wrapping_add_signed(offset)).copied().unwrap_or(u32::MAX);
            }
        })?;
    }
    let source = |row: usize| sources.get(row).map_or(row.wrapping_add_signed(offset), |&source| source as usize);
    options[0] = options[0].gather(length, scope.progress, source)?;
    match &options[..] {
        [shifted] => Ok(shifted.clone()),
        _ => choose(scope, &options, length, |row| usize::from(source(row) >= length)),
    }
}

fn rev(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.argument(call, "x")?;
    let mut sources = vec![0; values.len()];
    visit_groups(scope, values.len(), None, |rows| {
        rows.iter().zip(rows.iter().rev()).for_each(|(&row, &source)| sources[row as usize] = source);
    })?;
    values.gather(values.len(), scope.progress, |row| sources[row] as usize)
}

/// `f` of the result so far and the next value. The first missing or undefined result stays to the end.
fn carry(so_far: f64, next: f64, f: impl Fn(f64, f64) -> f64) -> f64 {
    match f(so_far, next) {
        _ if so_far.is_nan() => so_far,
        _ if is_missing(next) => f64::NAN,
        result if result.is_nan() || next.is_nan() => UNDEFINED,
        result => result,
    }
}

fn running(scope: &Scope, call: &Call, start: f64, f: impl Fn(f64, f64) -> f64) -> Result<Values> {
    let given = call.required("x")?;
    let values = scope.eval(given)?;
    let x = scope.require_numbers(given, &values)?;
    let results = accumulate(scope, x.len(), start, |so_far, row| {
        *so_far = carry(*so_far, x[row], &f);
        *so_far
    })?;
    Ok(if matches!(values, Values::Date(_)) { Values::Date(results) } else { Values::Number(results) })
}

/// The rounding errors are summed too (Knuth's two-sum), so that ten times 0.1 reaches 1, as it does in R.
fn cumsum(scope: &Scope, call: &Call) -> Result<Values> {
    let x = scope.numbers(call.required("x")?)?;
    let sums = accumulate(scope, x.len(), (0.0, 0.0), |(sum, error): &mut (f64, f64), row| {
        let before = std::mem::replace(sum, carry(*sum, x[row], |a, b| a + b));
        if !sum.is_finite() {
            return *sum;
        }
        let added = *sum - before;
        *error += (before - (*sum - added)) + (x[row] - added);
        *sum + *error
    });
    sums.map(Values::Number)
}

/// Numbers that are in the order of `values`.
fn sort_keys(scope: &Scope, values: &Values) -> Result<Numbers> {
    values.as_numbers().cloned().map_or_else(|| Ok(codes(&values.try_to_factor(scope.progress)?)), Ok)
}

/// Where a value stands among those of its group. Places count from 0.
struct Standing {
    /// Its own place, with ties in the order of the rows.
    place: usize,
    /// The places of the values that are tied with it.
    ties: std::ops::Range<usize>,
    /// How many distinct values are less.
    distinct: usize,
    /// How many of the group's values are present, and how many are missing.
    present: usize,
    missing: usize,
}

fn by_standing(scope: &Scope, call: &Call, f: impl Fn(Standing) -> f64) -> Result<Values> {
    let keys = sort_keys(scope, &scope.defined(call.required("x")?)?)?;
    let mut results = vec![0.0; keys.len()];
    let mut sorted = Vec::new();
    visit_groups(scope, keys.len(), Some(&Values::Number(keys.clone())), |rows| {
        sorted.clear();
        sorted.extend(rows.iter().map(|&row| keys[row as usize]));
        let present = sorted.partition_point(|key| !key.is_nan());
        let missing = rows.len() - present;
        let mut start = 0;
        for (distinct, tied) in sorted.chunk_by(|a, b| a == b).enumerate() {
            let ties = start..start + tied.len();
            for place in ties.clone() {
                results[rows[place] as usize] = f(Standing { place, ties: ties.clone(), distinct, present, missing });
            }
            start = ties.end;
        }
    })?;
    Ok(Values::Number(Arc::new(results)))
}

fn rank_by(method: &str) -> fn(&Standing) -> f64 {
    match method {
        "first" => |it| (it.place + 1) as f64,
        "last" => |it| (it.ties.end - (it.place - it.ties.start)) as f64,
        "min" => |it| (it.ties.start + 1) as f64,
        "max" => |it| it.ties.end as f64,
        "dense" => |it| (it.distinct + 1) as f64,
        _ => |it| (it.ties.start + it.ties.end + 1) as f64 / 2.0,
    }
}

fn ranked(scope: &Scope, call: &Call, method: &str) -> Result<Values> {
    let rank = rank_by(method);
    by_standing(scope, call, |it| if it.place < it.present { rank(&it) } else { f64::NAN })
}

/// A missing value has no rank, unless `na.last` is TRUE or FALSE.
fn rank(scope: &Scope, call: &Call) -> Result<Values> {
    let method = scope.choice(call, "ties.method", &["average", "first", "last", "max", "min"])?;
    let Some(given) = call.get("na.last").filter(|given| **given != Expr::text("keep")) else {
        return ranked(scope, call, method);
    };
    let are_last = scope.flag(given).map_err(|error| error.hint("\"keep\" leaves missing values without a rank"))?;
    let rank = rank_by(method);
    by_standing(scope, call, |it| match (are_last, it.place < it.present) {
        (true, _) => rank(&it),
        (false, true) => rank(&it) + it.missing as f64,
        (false, false) => (it.place - it.present + 1) as f64,
    })
}

/// As in dplyr, the classes that have one value more come first.
fn ntile(scope: &Scope, call: &Call) -> Result<Values> {
    let given = call.required("n")?;
    let classes = scope.whole_number(given)?;
    if classes == 0 {
        return Err(error!("`n` must be at least 1").at(given.span));
    }
    by_standing(scope, call, |it| {
        let size = it.present / classes;
        let larger = it.present % classes;
        match it.place.checked_sub(larger * (size + 1)) {
            _ if it.place >= it.present => f64::NAN,
            None => (it.place / (size + 1) + 1) as f64,
            Some(beyond) => (larger + beyond / size + 1) as f64,
        }
    })
}

fn row_number(scope: &Scope, call: &Call) -> Result<Values> {
    match call.get("x") {
        Some(_) => ranked(scope, call, "first"),
        None => positions(scope, scope.rows()).map(Values::Number),
    }
}
