//! Arithmetic, comparison and logic, with R's treatment of missing values.

use std::cmp::Ordering;
use std::sync::Arc;

use polars::prelude::PlHashSet;

use super::calendar::milliseconds;
use super::conversions::codes;
use super::math::combine;
use super::{Scope, common_length, vectors};
use crate::data::passes::{for_each_chunk, tabulate};
use crate::data::ranks::key;
use crate::data::{Labels, Numbers, Values, collate};
use crate::error::{Error, Result};
use crate::lang::{Expr, Op};
use crate::progress::Progress;
use crate::{bail, error};

/// Compiles `$body` once for each common operator, so that its loops use vector instructions.
macro_rules! specialized {
    ($op:ident => $body:expr) => {
        specialized!($op => $body; Add Subtract Multiply Divide)
    };
    ($op:ident => $body:expr; $($common:ident)*) => {
        match $op {
            $(Op::$common => {
                let $op = Op::$common;
                $body
            })*
            _ => $body,
        }
    };
}
pub(super) use specialized;

pub fn unary(scope: &Scope, op: Op, inner: &Expr) -> Result<Values> {
    if op == Op::Tilde {
        bail!("a formula cannot be used as a value");
    }
    let x = scope.numbers(inner)?;
    Ok(match op {
        Op::Not => Values::Logical(combine(scope, [&x], |[x]| apply(Op::Equal, x, 0.0))?),
        Op::Subtract => Values::Number(combine(scope, [&x], |[x]| -x)?),
        _ => Values::Number(x),
    })
}

/// An operator on two numbers; truth is 1 or 0.
#[inline(always)]
pub fn apply(op: Op, a: f64, b: f64) -> f64 {
    // No branch hangs on a comparison, since the processor cannot foresee how data will fall.
    let are_present = !a.is_nan() & !b.is_nan();
    let truth = |is_true: bool, is_known: bool| if is_known { f64::from(u8::from(is_true)) } else { f64::NAN };
    match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        Op::Power if b == 2.0 => a * a,
        Op::Power => a.powf(b),
        Op::Modulo => modulo(a, b),
        Op::Quotient if b == 0.0 => a / b,
        Op::Quotient => ((a - modulo(a, b)) / b).round(),
        // One side can settle the answer although the other is missing.
        Op::And => truth((a != 0.0) & (b != 0.0), (a == 0.0) | (b == 0.0) | are_present),
        Op::Or | Op::DoubleOr => truth((a != 0.0) | (b != 0.0), (a.abs() > 0.0) | (b.abs() > 0.0) | are_present),
        Op::Equal => truth(a == b, are_present),
        Op::Unequal => truth(a != b, are_present),
        Op::Less => truth(a < b, are_present),
        Op::AtMost => truth(a <= b, are_present),
        Op::Greater => truth(a > b, are_present),
        Op::AtLeast => truth(a >= b, are_present),
        _ => truth(false, are_present),
    }
}

/// The remainder takes the sign of the divisor.
fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest * b < 0.0 { rest + b } else { rest }
}

fn holds(op: Op, order: Ordering) -> bool {
    match op {
        Op::Equal => order.is_eq(),
        Op::Unequal => order.is_ne(),
        Op::Less => order.is_lt(),
        Op::AtMost => order.is_le(),
        Op::Greater => order.is_gt(),
        _ => order.is_ge(),
    }
}

pub fn binary(scope: &Scope, op: Op, left: &Expr, right: &Expr) -> Result<Values> {
    match op {
        Op::Tilde => bail!("a formula cannot be used as a value"),
        Op::Colon => vectors::colon(scope, left, right),
        _ => operate(scope, op, [left, right], [scope.eval(left)?, scope.eval(right)?]),
    }
}

/// An operator on `a` and `b`, the values of `left` and `right`.
pub fn operate(scope: &Scope, op: Op, [left, right]: [&Expr; 2], [a, b]: [Values; 2]) -> Result<Values> {
    let a = read_dates(a, &b)?;
    let b = read_dates(b, &a)?;
    let is_ordering = matches!(op, Op::Less | Op::AtMost | Op::Greater | Op::AtLeast);
    let [a, b] = match [a, b] {
        [Values::Date(a), Values::Date(b)] if is_ordering || matches!(op, Op::Equal | Op::Unequal) => {
            let compared = |[a, b]: [f64; 2]| apply(op, milliseconds(a), milliseconds(b));
            return combine(scope, [&a, &b], compared).map(Values::Logical);
        }
        [Values::Factor(factor), other] if is_ordering => on_scale(scope, [left, right], &factor, &other)?,
        [other, Values::Factor(factor)] if is_ordering => {
            let [b, a] = on_scale(scope, [right, left], &factor, &other)?;
            [a, b]
        }
        both => both,
    };
    let has_labels = a.as_labels().is_some() || b.as_labels().is_some();
    if has_labels && matches!(op, Op::In | Op::Equal | Op::Unequal) {
        scope.require_distinct_codes(left, &a)?;
        scope.require_distinct_codes(right, &b)?;
    }
    let numbers = || {
        let (a, b) = (scope.require_numbers(left, &a)?, scope.require_numbers(right, &b)?);
        specialized!(op => combine(scope, [&a, &b], |[a, b]| apply(op, a, b));
            Add Subtract Multiply Divide Equal Unequal Less AtMost Greater AtLeast And Or)
    };
    let is_date = |values: &Values| matches!(values, Values::Date(_));
    Ok(match op {
        Op::In => Values::Logical(membership(&a, &b, scope.progress)?),
        Op::Equal | Op::Unequal if has_labels => Values::Logical(compare_texts(op, &a, &b, scope.progress)?),
        _ if is_ordering && matches!((&a, &b), (Values::Text(_), Values::Text(_))) => {
            Values::Logical(compare_texts(op, &a, &b, scope.progress)?)
        }
        Op::Add | Op::Subtract if is_date(&a) != is_date(&b) => Values::Date(numbers()?),
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Power | Op::Modulo | Op::Quotient => {
            Values::Number(numbers()?)
        }
        _ => Values::Logical(numbers()?),
    })
}

/// An ordered factor and what it is compared with, as positions among its levels.
fn on_scale(scope: &Scope, [own, expr]: [&Expr; 2], factor: &Labels, other: &Values) -> Result<[Values; 2]> {
    if !factor.is_ordered {
        let error = error!("`{own}` is a factor whose levels have no order, where numbers are needed");
        return Err(error.hint(format!("ordered({own}, levels = c(...)) gives them one")).at(own.span));
    }
    if matches!(other, Values::Factor(other) if other.is_ordered && other.levels != factor.levels) {
        bail!("`{own}` and `{expr}` are ordered factors with different levels");
    }
    let given = other.try_to_labels(scope.progress)?;
    let placed = given.recode(factor.levels.clone());
    let unplaced = (0..other.len()).filter(|&row| placed.codes[row] == Labels::MISSING).find_map(|row| given.get(row));
    match unplaced {
        Some(level) => Err(Error::unknown("level", level, factor.levels.iter().map(String::as_str)).at(expr.span)),
        None => Ok([factor, &placed].map(|labels| Values::Number(codes(labels)))),
    }
}

/// Text beside a date is a date.
fn read_dates(values: Values, other: &Values) -> Result<Values> {
    if matches!(other, Values::Date(_)) { values.text_as_dates() } else { Ok(values) }
}

fn compare_texts(op: Op, a: &Values, b: &Values, progress: &Progress) -> Result<Numbers> {
    let length = common_length([a.len(), b.len()])?;
    let (a, b) = (a.try_to_labels(progress)?, b.try_to_labels(progress)?);
    let truth = |a: &str, b: &str| {
        f64::from(holds(op, if matches!(op, Op::Equal | Op::Unequal) { a.cmp(b) } else { collate(a, b) }))
    };
    if b.codes.len() == 1
        && let Some(single) = b.get(0)
    {
        return Ok(a.spread(&tabulate(a.levels.len(), progress, |level| truth(&a.levels[level], single))?));
    }
    fn at(labels: &Labels, row: usize) -> Option<&str> {
        labels.get(row.min(labels.codes.len() - 1))
    }
    tabulate(length, progress, |row| at(&a, row).zip(at(&b, row)).map_or(f64::NAN, |(a, b)| truth(a, b))).map(Arc::new)
}

/// As in R, the answer is never missing: a missing value is in a set that holds one.
fn membership(values: &Values, set: &Values, progress: &Progress) -> Result<Numbers> {
    if let (Some(values), Some(set)) = (values.as_numbers(), set.as_numbers()) {
        let mut keys = PlHashSet::default();
        for_each_chunk(set.len(), progress, |rows| keys.extend(rows.map(|row| key(set[row]))))?;
        return tabulate(values.len(), progress, |row| f64::from(keys.contains(&key(values[row])))).map(Arc::new);
    }
    let values = values.try_to_labels(progress)?;
    let set = set.try_to_labels(progress)?;
    let mut texts = PlHashSet::default();
    for_each_chunk(set.codes.len(), progress, |rows| texts.extend(rows.map(|row| set.get(row))))?;
    // The answer for each level, and then for a missing value.
    let levels = &values.levels;
    let codes = &values.codes;
    let found = tabulate(levels.len() + 1, progress, |level| texts.contains(&levels.get(level).map(String::as_str)))?;
    tabulate(codes.len(), progress, |row| f64::from(found[levels.len().min(codes[row] as usize)])).map(Arc::new)
}
