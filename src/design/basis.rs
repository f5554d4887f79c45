//! Bases that turn one number into several columns: `poly`, `ns` and `bs`.

use std::sync::Arc;

use super::spline::{BSplines, NaturalSpline};
use crate::data::Numbers;
use crate::data::eval::{Call, Scope};
use crate::error::Result;
use crate::lang::Expr;
use crate::num::summary::{mean, quantile, range, sorted};
use crate::num::vector::{dot, norm};
use crate::{bail, error};

const MOST_DEGREE: f64 = 100.0;

#[derive(Clone, Debug)]
pub enum Basis {
    Powers(usize),
    Orthogonal(Recurrence),
    Spline(NaturalSpline),
    /// B-splines, with the first left out unless they are to hold the intercept.
    BSplines(BSplines, bool),
}

impl Basis {
    /// The argument that a call of `poly`, `ns`, `bs` or `s` expands, if `expr` is one.
    pub fn call(expr: &Expr) -> Option<Result<Call<'_>>> {
        let known: [(&str, &[&str]); 4] = [
            ("s", super::smooth::PARAMS),
            ("poly", &["x", "degree", "raw"]),
            ("ns", &["x", "df", "knots", "Boundary.knots"]),
            ("bs", &["x", "df", "knots", "degree", "intercept", "Boundary.knots"]),
        ];
        known.iter().find(|(name, _)| expr.as_call(name).is_some()).map(|(_, params)| Call::new(expr, params))
    }

    /// Learns the basis from every finite value, also of rows that the fit will leave out, as R does.
    pub fn learn(call: &Call, x: &[f64], scope: &Scope) -> Result<Basis> {
        let x: Vec<f64> = x.iter().copied().filter(|value| value.is_finite()).collect();
        let read_size = |expr: &Expr| match scope.number(expr)? {
            size if (1.0..=MOST_DEGREE).contains(&size) && size.fract() == 0.0 => Ok(size as usize),
            _ => Err(error!("the size of a basis must be a whole number from 1 to {MOST_DEGREE}").at(expr.span)),
        };
        let size = call.optional(if call.name == "poly" { "degree" } else { "df" }, read_size)?.unwrap_or(1);
        if call.optional("raw", |flag| scope.flag(flag))? == Some(true) {
            return Ok(Basis::Powers(size));
        }
        let distinct = count_distinct(&x, size + 1);
        if distinct <= size {
            bail!("`{}` needs {} distinct values, and there are {distinct}", call.expr, size + 1);
        }
        if call.name == "poly" {
            return Ok(Basis::Orthogonal(Recurrence::learn(&x, size)));
        }
        if call.name == "ns" {
            let (low, inner, high) = knots(call, x, size - 1, scope)?;
            return Ok(Basis::Spline(NaturalSpline::new(low, &inner, high)));
        }
        let degree = call.optional("degree", read_size)?.unwrap_or(3);
        let has_intercept = call.optional("intercept", |flag| scope.flag(flag))? == Some(true);
        let (low, inner, high) = knots(call, x, size.saturating_sub(degree + usize::from(has_intercept)), scope)?;
        Ok(Basis::BSplines(BSplines::new(low, &inner, high, degree), has_intercept))
    }

    pub fn width(&self) -> usize {
        match self {
            Basis::Powers(degree) => *degree,
            Basis::Orthogonal(recurrence) => recurrence.steps.len(),
            Basis::Spline(spline) => spline.width(),
            Basis::BSplines(splines, has_intercept) => splines.count() - usize::from(!has_intercept),
        }
    }

    pub fn columns(&self, x: &[f64]) -> Vec<Numbers> {
        let columns = match self {
            Basis::Powers(degree) => (1..=*degree).map(|d| x.iter().map(|x| x.powf(d as f64)).collect()).collect(),
            Basis::Orthogonal(recurrence) => recurrence.columns(x),
            Basis::Spline(spline) => spline.columns(x),
            Basis::BSplines(splines, has_intercept) => splines.columns(x).split_off(usize::from(!has_intercept)),
        };
        columns.into_iter().map(Arc::new).collect()
    }
}

/// A spline's lower boundary, inner knots and upper boundary. Unless they are given, `count` knots lie at quantiles.
fn knots(call: &Call, mut x: Vec<f64>, count: usize, scope: &Scope) -> Result<(f64, Vec<f64>, f64)> {
    let read_ends = |ends: &Expr| match sorted(scope.numbers(ends)?.to_vec())[..] {
        [low, high] if low < high && (high - low).is_finite() => Ok((low, high)),
        _ => Err(error!("`Boundary.knots` must be two different numbers").at(ends.span)),
    };
    let (low, high) = call.optional("Boundary.knots", read_ends)?.unwrap_or_else(|| range(&x));
    x.retain(|value| (low..=high).contains(value));
    let inner = match call.get("knots") {
        Some(knots) => sorted(scope.numbers(knots)?.to_vec()),
        None if x.is_empty() => bail!("`{}` has no value between its boundary knots", call.expr),
        None => (1..=count).map(|knot| quantile(&mut x, knot as f64 / (count + 1) as f64)).collect(),
    };
    if inner.len() > MOST_DEGREE as usize || !inner.iter().all(|&knot| low < knot && knot < high) {
        return Err(error!("`{}` has a knot at or past an end of the data", call.expr).hint("use fewer knots"));
    }
    Ok((low, inner, high))
}

/// Counts the distinct values, but no further than `enough`.
fn count_distinct(values: &[f64], enough: usize) -> usize {
    let mut seen = Vec::new();
    for value in values {
        if seen.len() < enough && !seen.contains(value) {
            seen.push(*value);
        }
    }
    seen.len()
}

/// Polynomials that are orthonormal over the data, by Stieltjes' three-term recurrence (Forsythe 1957, J. SIAM 5, 74-88):
/// `length[k] p[k+1] = (x - centre[k]) p[k] - length[k-1] p[k-1]`.
#[derive(Clone, Debug)]
pub struct Recurrence {
    origin: f64,
    constant: f64,
    /// Each degree's centre and length.
    steps: Vec<(f64, f64)>,
}

impl Recurrence {
    pub(super) fn learn(x: &[f64], degree: usize) -> Recurrence {
        let origin = mean(x);
        let constant = (x.len() as f64).sqrt().recip();
        let mut recurrence = Recurrence { origin, constant, steps: Vec::new() };
        let mut before = vec![0.0; x.len()];
        let mut last = vec![constant; x.len()];
        for k in 0..degree {
            let moments: Vec<f64> = x.iter().zip(&last).map(|(x, p)| (x - origin) * p).collect();
            recurrence.steps.push((dot(&moments, &last), 1.0));
            let mut next = recurrence.next(k, x, &last, &before);
            let length = norm(&next);
            next.iter_mut().for_each(|value| *value /= length);
            recurrence.steps[k].1 = length;
            before = std::mem::replace(&mut last, next);
        }
        recurrence
    }

    fn next(&self, k: usize, x: &[f64], last: &[f64], before: &[f64]) -> Vec<f64> {
        let (centre, length) = self.steps[k];
        let earlier = k.checked_sub(1).map_or(0.0, |k| self.steps[k].1);
        (0..x.len()).map(|i| ((x[i] - self.origin - centre) * last[i] - earlier * before[i]) / length).collect()
    }

    pub(super) fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![vec![0.0; x.len()], vec![self.constant; x.len()]];
        for k in 0..self.steps.len() {
            columns.push(self.next(k, x, &columns[k + 1], &columns[k]));
        }
        columns.split_off(2)
    }
}
