//! The functions that make factors.

use std::sync::Arc;

use super::functions::note_lost;
use super::{Call, Scope};
use crate::data::passes::tabulate;
use crate::data::{Labels, Values};
use crate::error::{Error, Result};
use crate::lang::number_text;
use crate::num::summary::{range, sorted, spaced};
use crate::{bail, error};

pub const CUT_PARAMS: &[&str] = &["x", "breaks", "labels", "right", "include.lowest"];
const MOST_INTERVALS: f64 = 10_000.0;

/// The argument `x`, whose undefined values must not pass for missing ones once they are labels.
fn defined(scope: &Scope, call: &Call) -> Result<Values> {
    let x = call.required("x")?;
    let values = scope.eval(x)?;
    values.as_numbers().map_or(Ok(()), |numbers| scope.require_defined(x, numbers))?;
    Ok(values)
}

/// The argument `x`, each of whose values is to become a label.
pub fn labelled(scope: &Scope, call: &Call) -> Result<Values> {
    let values = defined(scope, call)?;
    scope.require_distinct_codes(call.required("x")?, &values)?;
    Ok(values)
}

pub fn factor(scope: &Scope, call: &Call) -> Result<Values> {
    let values = labelled(scope, call)?;
    let Some(levels) = call.optional("levels", |levels| scope.texts(levels))? else {
        return relabel(scope, call, values.try_to_factor(scope.progress)?);
    };
    if let Some(repeated) = first_repeat(&levels) {
        bail!("the level \"{repeated}\" is listed twice");
    }
    let factor = relabel(scope, call, values.try_to_labels(scope.progress)?.recode(Arc::new(levels)))?;
    note_lost(scope, call, &values, &factor, "is not among the levels");
    Ok(factor)
}

fn first_repeat(texts: &[String]) -> Option<&String> {
    let mut seen = std::collections::HashSet::new();
    texts.iter().find(|text| !seen.insert(*text))
}

/// Levels given the same label merge.
fn relabel(scope: &Scope, call: &Call, factor: Labels) -> Result<Values> {
    let Some(labels) = call.optional("labels", |labels| scope.texts(labels))? else {
        return Ok(Values::Factor(factor));
    };
    if labels.len() != factor.levels.len() {
        bail!("there are {} labels for {} levels", labels.len(), factor.levels.len());
    }
    Ok(Values::Factor(Labels::from_iter(labels.iter().map(Some)).at(&factor.codes)))
}

pub fn relevel(scope: &Scope, call: &Call) -> Result<Values> {
    let factor = labelled(scope, call)?.try_to_factor(scope.progress)?;
    let reference = call.required("ref")?;
    let mut levels = factor.levels.to_vec();
    let wanted = scope.texts(reference)?.concat();
    let unknown = || Error::unknown("level", &wanted, factor.levels.iter().map(String::as_str)).at(reference.span);
    let position = levels.iter().position(|level| *level == wanted).ok_or_else(unknown)?;
    levels[..=position].rotate_right(1);
    Ok(Values::Factor(factor.recode(Arc::new(levels))))
}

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
    let values = defined(scope, call)?;
    let x = scope.require_numbers(call.required("x")?, &values)?;
    let edges = breaks(scope, call)?;
    let flag = |param| call.optional(param, |flag| scope.flag(flag));
    let right = flag("right")?.unwrap_or(true);
    let closed_end = flag("include.lowest")?.unwrap_or(false);
    let last = edges.len() - 2;
    let code = |x: f64| match edges.partition_point(|&edge| if right { edge < x } else { edge <= x }) {
        above @ 1.. if above <= last + 1 => above as u32 - 1,
        _ if closed_end && x == edges[0] => 0,
        _ if closed_end && x == edges[last + 1] => last as u32,
        _ => Labels::MISSING,
    };
    let texts_to = |digits| edges.iter().map(|&edge| edge_text(edge, digits)).collect::<Vec<_>>();
    let texts = (3..17).map(texts_to).find(|texts| first_repeat(texts).is_none()).unwrap_or_else(|| texts_to(17));
    let level = |i: usize| {
        let open = if !right || (closed_end && i == 0) { '[' } else { '(' };
        let close = if right || (closed_end && i == last) { ']' } else { ')' };
        format!("{open}{},{}{close}", texts[i], texts[i + 1])
    };
    let codes = tabulate(x.len(), scope.progress, |row| code(x[row]))?;
    let factor = relabel(scope, call, Labels::new(codes, (0..=last).map(level).collect()))?;
    note_lost(scope, call, &values, &factor, "is outside the breaks");
    Ok(factor)
}

/// C's `%g`, as R labels intervals.
fn edge_text(edge: f64, digits: usize) -> String {
    let scientific = format!("{edge:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return number_text(edge) };
    let rounded = scientific.parse().unwrap_or(edge);
    let mantissa = mantissa.parse().unwrap_or(edge);
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent if (-4..digits as i32).contains(&exponent) => (rounded + 0.0_f64).to_string(),
        exponent => format!("{mantissa}e{exponent:+03}"),
    }
}
