//! `cut`, which sorts numbers into intervals.

use super::conversions::{self, note_lost};
use super::factors::{first_repeat, relabel};
use super::{Call, Scope};
use crate::data::passes::tabulate;
use crate::data::{Labels, Values};
use crate::error;
use crate::error::Result;
use crate::lang::number_text;
use crate::num::summary::{range, sorted, spaced};

const MOST_INTERVALS: f64 = 10_000.0;

/// The edges of `cut`'s intervals. A count gives equal ones, whose outer edges lie a thousandth of the range outside.
pub fn breaks(scope: &Scope, call: &Call) -> Result<Vec<f64>> {
    let given = call.required("breaks")?;
    let edges = match scope.numbers(given)?[..] {
        [count] if (2.0..=MOST_INTERVALS).contains(&count) => {
            let (low, high) = range(&scope.numbers(call.required("x")?)?);
            let mut edges = spaced(low, high, count as usize + 1);
            let margin = (high - low) / 1000.0;
            edges[0] -= margin;
            edges[count as usize] += margin;
            edges
        }
        ref edges => sorted(edges.to_vec()),
    };
    if !(2..=MOST_INTERVALS as usize + 1).contains(&edges.len()) || !edges.is_sorted_by(|a, b| a < b) {
        return Err(error!("`breaks` must be distinct edges, or a count from 2 to {MOST_INTERVALS}").at(given.span));
    }
    Ok(edges)
}

pub fn cut(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.defined(call.required("x")?)?;
    let x = scope.require_numbers(call.required("x")?, &values)?;
    let edges = breaks(scope, call)?;
    let right = scope.flag_or(call, "right", true)?;
    let closed_end = scope.flag_or(call, "include.lowest", false)?;
    let last = edges.len() - 2;
    let code = |x: f64| match edges.partition_point(|&edge| if right { edge < x } else { edge <= x }) {
        above @ 1.. if above <= last + 1 => above as u32 - 1,
        _ if closed_end && x == edges[0] => 0,
        _ if closed_end && x == edges[last + 1] => last as u32,
        _ => Labels::MISSING,
    };
    let texts_to = |digits| edges.iter().map(|&edge| general_text(edge, digits)).collect::<Vec<_>>();
    let texts = (3..17).map(texts_to).find(|texts| first_repeat(texts).is_none()).unwrap_or_else(|| texts_to(17));
    let level = |i: usize| {
        let open = if !right || (closed_end && i == 0) { '[' } else { '(' };
        let close = if right || (closed_end && i == last) { ']' } else { ')' };
        format!("{open}{},{}{close}", texts[i], texts[i + 1])
    };
    let codes = tabulate(x.len(), scope.progress, |row| code(x[row]))?;
    let intervals = Labels::new(codes, (0..=last).map(level).collect());
    let factor = match call.get("labels").map(|labels| scope.flag(labels)) {
        Some(Ok(false)) => Values::Number(conversions::codes(&intervals)),
        _ => relabel(scope, call, intervals.with_order(scope.flag_or(call, "ordered_result", false)?))?,
    };
    note_lost(scope, call, &values, &factor, "is outside the breaks");
    Ok(factor)
}

/// C's `%g`, as R labels intervals.
pub fn general_text(number: f64, digits: usize) -> String {
    let scientific = format!("{number:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return number_text(number) };
    let rounded = scientific.parse().unwrap_or(number);
    let mantissa = mantissa.parse().unwrap_or(number);
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent if (-4..digits as i32).contains(&exponent) => (rounded + 0.0_f64).to_string(),
        exponent => format!("{mantissa}e{exponent:+03}"),
    }
}
