//! Functions that make vectors of a length of their own.

use std::sync::Arc;

use chrono::Months;

use super::calendar::{self, SECONDS_A_DAY};
use super::dates::Period;
use super::distinct::combinations;
use super::functions::{Function, Reach, function};
use super::math::combine;
use super::windows::positions;
use super::{Call, Scope, WORKING_COPIES};
use crate::data::passes::tabulate;
use crate::data::ranks::ordering;
use crate::data::{Labels, Rows, Values};
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::num::memory;
use crate::{bail, error};

/// 800 MB of numbers.
const LONGEST: f64 = 1e8;
/// A sequence reaches an end that it misses by this share of a step, as in R.
const FUZZ: f64 = 1e-10;

pub const FUNCTIONS: &[Function] = &[
    function("c", "...", "The values, one after the other", concatenate),
    function("seq", "from, to, by, length.out", "Evenly spaced numbers, or dates by \"week\" or \"month\"", seq),
    function("seq_len", "length.out", "The numbers from 1 to length.out", |scope, call| {
        colon(scope, &Expr::number(1.0), call.required("length.out")?)
    }),
    function("seq_along", "along.with", "The position of each value in its group", |scope, call| {
        positions(scope, scope.argument(call, "along.with")?.len()).map(Values::Number)
    })
    .reach(Reach::Window),
    function("rep", "x, times, each, length.out", "The values, repeated as a whole or each in turn", rep),
    function("unique", "x", "The distinct values, in the order in which they come", unique).reach(Reach::Vector),
    function("sort", "x, decreasing", "The values in order, without the missing ones", sort).reach(Reach::Vector),
    function("diff", "x, lag", "The change from each value to the next", diff).reach(Reach::Vector),
    function("range", "x, na.rm", "The least and the greatest value", range).reach(Reach::Vector),
    function("levels", "x", "The levels of a factor", |scope, call| {
        let levels = super::factors::as_factor(scope, call.required("x")?)?.levels;
        Ok(Values::Text(Labels::new((0..levels.len() as u32).collect(), levels.to_vec())))
    })
    .reach(Reach::Vector),
];

fn concatenate(scope: &Scope, call: &Call) -> Result<Values> {
    let parts = call.rest.iter().map(|arg| scope.eval(&arg.value)).collect::<Result<Vec<_>>>()?;
    memory::require_values(parts.iter().map(Values::len).sum(), WORKING_COPIES)?;
    Values::try_concatenate(&parts, scope.progress)
}

fn require_length(length: f64) -> Result<usize> {
    if length.is_nan() || length > LONGEST {
        bail!("a sequence can have at most {LONGEST} values");
    }
    memory::require_values(length as usize, WORKING_COPIES).map(|()| length as usize)
}

/// Whether `expr` is `n()` under `by =`, where each group has a vector of its own.
fn is_group_size(scope: &Scope, expr: &Expr) -> bool {
    scope.groups.is_some() && expr.bare().as_call("n").is_some_and(<[_]>::is_empty)
}

/// `from:to`.
pub fn colon(scope: &Scope, from: &Expr, to: &Expr) -> Result<Values> {
    let from = scope.number(from)?;
    if from == 1.0 && is_group_size(scope, to) {
        return positions(scope, scope.rows()).map(Values::Number);
    }
    let span = scope.number(to)? - from;
    let length = require_length((span.abs() + FUZZ).floor() + 1.0)?;
    Ok(Values::Number(Arc::new(tabulate(length, scope.progress, |step| from + (step as f64).copysign(span))?)))
}

/// What lies between two values of a sequence.
#[derive(Clone, Copy)]
enum Step {
    Size(f64),
    Months(u32),
}

impl Step {
    fn read(scope: &Scope, by: &Expr, are_dates: bool) -> Result<Step> {
        if !are_dates || scope.eval(by)?.as_labels().is_none() {
            return scope.number(by).map(Step::Size);
        }
        Ok(match Period::read(scope, by)? {
            Period::Seconds(count) => Step::Size(f64::from(count) / SECONDS_A_DAY),
            Period::Minutes(count) => Step::Size(f64::from(count) / 1440.0),
            Period::Hours(count) => Step::Size(f64::from(count) / 24.0),
            Period::Days(count) => Step::Size(count.into()),
            Period::Weeks(count) => Step::Size(7.0 * f64::from(count)),
            Period::Months(count) => Step::Months(count),
            Period::Years(count) => Step::Months(12 * count),
        })
    }

    /// The value `count` steps from `start`. A month that lacks the day of `start` gives its last day.
    fn after(self, start: f64, count: f64) -> f64 {
        let months = match self {
            Step::Size(size) => return start + count * size,
            Step::Months(months) => Months::new((count.abs() * f64::from(months)) as u32),
        };
        let moved = calendar::moment(start)
            .and_then(|it| if count < 0.0 { it.checked_sub_months(months) } else { it.checked_add_months(months) });
        moved.map_or(f64::NAN, |it| calendar::days(it.date(), calendar::seconds(it.time())))
    }

    /// How many whole steps lead from `from` towards `to`; negative if they lead away.
    fn count(self, from: f64, to: f64) -> f64 {
        match self {
            _ if from == to => 0.0,
            Step::Size(size) => ((to - from) / size + FUZZ).floor(),
            Step::Months(_) if to < from => -1.0,
            Step::Months(_) => (1_u32..).take_while(|&count| self.after(from, count.into()) <= to).count() as f64,
        }
    }
}

fn seq(scope: &Scope, call: &Call) -> Result<Values> {
    let given =
        |param| call.optional(param, |end| scope.eval(end)?.text_as_dates().map_err(|error| error.at(end.span)));
    let ends = [given("from")?, given("to")?];
    let are_dates = ends.iter().any(|end| matches!(end, Some(Values::Date(_))));
    let number = |end: &Option<Values>, param: &str| {
        call.optional(param, |expr| match end.as_ref().and_then(Values::as_numbers).map(|end| end.as_slice()) {
            Some(&[end]) if end.is_finite() => Ok(end),
            _ => Err(error!("`{expr}` should be a single number or date").at(expr.span)),
        })
    };
    let (from, to) = (number(&ends[0], "from")?, number(&ends[1], "to")?);
    let by = call.optional("by", |by| Step::read(scope, by, are_dates))?;
    let length = call.optional("length.out", |length| require_length(scope.whole_number(length)? as f64))?;
    let last = length.map_or(0.0, |length| length as f64 - 1.0);
    let (from, to, step, length) = match (from, to, by, length) {
        (Some(_), Some(_), Some(_), Some(_)) => bail!("`seq` takes three of from, to, by and length.out, not all four"),
        (Some(from), Some(to), None, Some(length)) => (from, Some(to), Step::Size((to - from) / last.max(1.0)), length),
        (from, to, by, Some(length)) => {
            let step = by.unwrap_or(Step::Size(1.0));
            (from.or(to.map(|to| step.after(to, -last))).unwrap_or(1.0), to, step, length)
        }
        (None, None, ..) | (_, None, Some(_), _) => bail!("`seq` needs `to` or `length.out`"),
        (from, to, by, None) => {
            // A number alone is the end.
            let (from, to) = to.map_or((1.0, from.unwrap_or(1.0)), |to| (from.unwrap_or(1.0), to));
            let step = by.unwrap_or(Step::Size(1.0_f64.copysign(to - from)));
            let steps = step.count(from, to);
            if steps < 0.0 || steps.is_infinite() {
                let place = call.get("by").unwrap_or(call.expr).span;
                return Err(error!("steps of this size never lead from the start to the end").at(place));
            }
            (from, Some(to), step, require_length(steps + 1.0)?)
        }
    };
    let value = |index: usize| match (step.after(from, index as f64), to, step) {
        (value, Some(to), Step::Size(size)) if (value - to).abs() <= FUZZ * size.abs() => to,
        (value, ..) => value,
    };
    let values = Arc::new(tabulate(length, scope.progress, value)?);
    Ok(if are_dates { Values::Date(values) } else { Values::Number(values) })
}

fn rep(scope: &Scope, call: &Call) -> Result<Values> {
    let x = scope.argument(call, "x")?;
    let each = call.optional("each", |each| scope.whole_number(each))?.unwrap_or(1);
    let once = require_length(x.len() as f64 * each as f64)?;
    let cycled = |index: usize| index.checked_rem(once).map_or(usize::MAX, |index| index / each);
    if let Some(length) = call.get("length.out") {
        if is_group_size(scope, length) {
            let positions = positions(scope, scope.rows())?;
            return x.gather(positions.len(), scope.progress, |row| cycled(positions[row] as usize - 1));
        }
        return x.gather(require_length(scope.whole_number(length)? as f64)?, scope.progress, cycled);
    }
    let Some(given) = call.get("times") else { return x.gather(once, scope.progress, cycled) };
    let times = scope.numbers(given)?;
    if !times.iter().all(|&count| count >= 0.0 && count.fract() == 0.0) {
        return Err(error!("`{given}` should be whole numbers, 0 or more").at(given.span));
    }
    if let [times] = times[..] {
        return x.gather(require_length(once as f64 * times)?, scope.progress, cycled);
    }
    if times.len() != once {
        let error = error!("`times` has {}, but there are {once} to repeat", counted(times.len(), "value"));
        return Err(error.at(given.span));
    }
    require_length(times.iter().sum())?;
    let sources = (0..once).flat_map(|index| std::iter::repeat_n(cycled(index), times[index] as usize));
    x.try_take(&sources.collect(), scope.progress)
}

/// Each value less the one `lag` places before it.
fn diff(scope: &Scope, call: &Call) -> Result<Values> {
    let x = scope.numbers(call.required("x")?)?;
    let lag = call.optional("lag", |lag| scope.whole_number(lag))?.unwrap_or(1).min(x.len());
    combine(scope, [&x[lag..], &x[..x.len() - lag]], |[later, earlier]| later - earlier).map(Values::Number)
}

fn range(scope: &Scope, call: &Call) -> Result<Values> {
    let args = call.expr.as_call(call.name).unwrap_or_default();
    let end = |function: &str| scope.eval(&Expr { span: call.expr.span, ..Expr::call(function, args.to_vec()) });
    Values::try_concatenate(&[end("min")?, end("max")?], scope.progress)
}

fn unique(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.defined(call.required("x")?)?;
    let ranks = combinations([&values].into_iter(), values.len(), scope.progress)?;
    let mut is_new = vec![true; ranks.count];
    let firsts = (0..values.len()).filter(|&row| std::mem::take(&mut is_new[ranks.of_row[row] as usize]));
    values.try_take(&firsts.collect(), scope.progress)
}

fn sort(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.defined(call.required("x")?)?;
    let order = ordering(&values, scope.flag_or(call, "decreasing", false)?, scope.progress)?;
    values.try_take(&order.take(&Rows::All(values.len() - values.count_missing())), scope.progress)
}
