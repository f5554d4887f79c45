//! Functions of numbers, applied value by value.

use std::f64::consts::{LN_2, LN_10};
use std::sync::Arc;

use super::aggregates::spell_out_scale;
use super::functions::{Function, Reach, function};
use super::{Call, Scope, UNDEFINED, common_length, is_missing};
use crate::data::passes::tabulate;
use crate::data::{Numbers, Values};
use crate::error;
use crate::error::Result;
use crate::num::distributions::{self, Tails, logistic, logit, normal_cdf, normal_density, normal_quantile};

pub const FUNCTIONS: &[Function] = &[
    function("log", "x, base", "The natural logarithm, or that to a base", elementary),
    function("round", "x, digits", "x rounded to so many decimals; a half goes to the even digit", elementary),
    function("log2", "x", "The logarithm to base 2", elementary),
    function("log10", "x", "The logarithm to base 10", elementary),
    function("log1p", "x", "log(1 + x), exact for small x", elementary),
    function("exp", "x", "e to the power x", elementary),
    function("expm1", "x", "exp(x) - 1, exact for small x", elementary),
    function("sqrt", "x", "The square root", elementary),
    function("abs", "x", "The absolute value", elementary),
    function("sign", "x", "-1, 0 or 1", elementary),
    function("floor", "x", "The whole number at or below x", elementary),
    function("ceiling", "x", "The whole number at or above x", elementary),
    function("trunc", "x", "x without its fraction", elementary),
    function("sin", "x", "The sine of x in radians", elementary),
    function("cos", "x", "The cosine of x in radians", elementary),
    function("tan", "x", "The tangent of x in radians", elementary),
    function("asin", "x", "The arcsine, in radians", elementary),
    function("acos", "x", "The arccosine, in radians", elementary),
    function("atan", "x", "The arctangent, in radians", elementary),
    function("tanh", "x", "The hyperbolic tangent", elementary),
    function("qlogis", "x", "The logit of a proportion", elementary),
    function("plogis", "x", "The inverse of the logit", elementary),
    function("qnorm", "x", "The standard normal quantile", elementary),
    function("pnorm", "x", "The standard normal probability below x", elementary),
    function("pmin", "..., na.rm", "The least of the values in each row", |scope, call| extreme(scope, call, f64::min)),
    function("pmax", "..., na.rm", "The greatest of the values in each row", |s, c| extreme(s, c, f64::max)),
    function("pt", "q, df, lower.tail", "The probability of Student's t below q", distribution),
    function("qt", "p, df, lower.tail", "The quantile of Student's t", distribution),
    function("pchisq", "q, df, lower.tail", "The probability of chi-squared below q", distribution),
    function("qchisq", "p, df, lower.tail", "The quantile of chi-squared", distribution),
    function("pf", "q, df1, df2, lower.tail", "The probability of F below q", distribution),
    function("qf", "p, df1, df2, lower.tail", "The quantile of F", distribution),
    function("scale", "x, center, scale", "x less its mean, over its standard deviation", |scope, call| {
        scope.eval(&spell_out_scale(scope, call)?)
    })
    .reach(Reach::Learned),
];

/// A function of one number, with the derivative that a nonlinear fit needs.
pub struct Math {
    pub name: &'static str,
    pub value: fn(f64) -> f64,
    /// The derivative, from the argument and the value.
    pub derivative: fn(f64, f64) -> f64,
}

const fn math(name: &'static str, value: fn(f64) -> f64, derivative: fn(f64, f64) -> f64) -> Math {
    Math { name, value, derivative }
}

pub const MATH: &[Math] = &[
    math("log", f64::ln, |x, _| 1.0 / x),
    math("log2", f64::log2, |x, _| 1.0 / (x * LN_2)),
    math("log10", f64::log10, |x, _| 1.0 / (x * LN_10)),
    math("log1p", f64::ln_1p, |x, _| 1.0 / (1.0 + x)),
    math("exp", f64::exp, |_, y| y),
    math("expm1", f64::exp_m1, |x, _| x.exp()),
    math("sqrt", f64::sqrt, |_, y| 0.5 / y),
    math("abs", f64::abs, |x, _| x.signum()),
    math("sin", f64::sin, |x, _| x.cos()),
    math("cos", f64::cos, |x, _| -x.sin()),
    math("tan", f64::tan, |_, y| 1.0 + y * y),
    math("asin", f64::asin, |x, _| 1.0 / (1.0 - x * x).sqrt()),
    math("acos", f64::acos, |x, _| -1.0 / (1.0 - x * x).sqrt()),
    math("atan", f64::atan, |x, _| 1.0 / (1.0 + x * x)),
    math("tanh", f64::tanh, |x, _| x.cosh().powi(-2)),
    math("qlogis", logit, |x, _| 1.0 / (x * (1.0 - x))),
    math("plogis", logistic, |x, y| y * logistic(-x)),
    math("qnorm", normal_quantile, |_, y| 1.0 / normal_density(y)),
    math("pnorm", normal_cdf, |x, _| normal_density(x)),
    math("round", f64::round_ties_even, |_, _| 0.0),
    math("floor", f64::floor, |_, _| 0.0),
    math("ceiling", f64::ceil, |_, _| 0.0),
    math("trunc", f64::trunc, |_, _| 0.0),
    math("sign", |x| if x == 0.0 { 0.0 } else { x.signum() }, |_, _| 0.0),
];

/// Applies `f` across operands of one length, or of length 1. A NaN result is missing if an operand is, else undefined.
pub fn combine<const N: usize>(
    scope: &Scope,
    operands: [&[f64]; N],
    f: impl Fn([f64; N]) -> f64 + Sync,
) -> Result<Numbers> {
    let length = common_length(operands.map(<[f64]>::len))?;
    let strides = operands.map(|operand| usize::from(operand.len() != 1));
    let at = |row: usize| {
        let inputs = std::array::from_fn(|i| operands[i][row * strides[i]]);
        match f(inputs) {
            value if !value.is_nan() => value,
            _ if inputs.into_iter().any(is_missing) => f64::NAN,
            _ => UNDEFINED,
        }
    };
    tabulate(length, scope.progress, at).map(Arc::new)
}

fn extreme(scope: &Scope, call: &Call, pick: fn(f64, f64) -> f64) -> Result<Values> {
    let skips = scope.flag_or(call, "na.rm", false)?;
    let both = |[a, b]: [f64; 2]| if !skips && (a.is_nan() || b.is_nan()) { f64::NAN } else { pick(a, b) };
    let mut extremes: Option<Numbers> = None;
    let mut are_dates = true;
    for operand in call.unnamed(&["na.rm"])? {
        let values = scope.eval(operand)?;
        let next = scope.require_numbers(operand, &values)?;
        are_dates &= matches!(values, Values::Date(_));
        extremes = Some(extremes.map_or(Ok(next.clone()), |so_far| combine(scope, [&so_far, &next], both))?);
    }
    let extremes = extremes.ok_or_else(|| error!("`{}` needs values to compare", call.name))?;
    Ok(if are_dates { Values::Date(extremes) } else { Values::Number(extremes) })
}

fn elementary(scope: &Scope, call: &Call) -> Result<Values> {
    let function = MATH.iter().find(|math| math.name == call.name).expect("the two tables have the same names");
    let x = scope.numbers(call.required("x")?)?;
    match (call.get("base"), call.get("digits")) {
        (Some(base), _) => combine(scope, [&x, &scope.numbers(base)?], |[x, base]| logarithm(x, base)),
        (_, Some(digits)) => combine(scope, [&x, &scope.numbers(digits)?], |[x, digits]| round(x, digits)),
        _ => combine(scope, [&x], |[x]| (function.value)(x)),
    }
    .map(Values::Number)
}

/// Exact at the powers of 2 and of 10, so that it can be rounded down.
fn logarithm(x: f64, base: f64) -> f64 {
    if base == 2.0 { x.log2() } else { x.log10() / base.log10() }
}

/// Rounds the stored value without scaling it first, so that 0.15, which is stored as a little less, gives 0.1.
fn round(x: f64, digits: f64) -> f64 {
    let scale = 10_f64.powf(digits.round().abs());
    match digits {
        ..0.0 if scale.is_infinite() => 0.0,
        ..0.0 => (x / scale).round_ties_even() * scale,
        _ if digits.is_nan() => digits,
        _ if !(x * scale).is_finite() => x,
        _ => {
            let down = (x * scale).floor();
            let up = (x * scale).ceil();
            let below = x - down / scale;
            let above = up / scale - x;
            (if below < above || (below == above && down % 2.0 == 0.0) { down } else { up }) / scale
        }
    }
}

fn distribution(scope: &Scope, call: &Call) -> Result<Values> {
    let name = call.name;
    let (direction, family) = name.split_at(1);
    let first = if direction == "p" { "q" } else { "p" };
    let dfs: &[&str] = if family == "f" { &["df1", "df2"] } else { &["df"] };
    let lower = scope.flag_or(call, "lower.tail", true)?;
    let numbers = |param: &str| scope.numbers(call.required(param)?);
    let side = |tails: Tails| if lower { tails } else { tails.flipped() };
    let f = |[x, df1, df2]: [f64; 3]| match name {
        _ if scope.progress.is_cancelled() => f64::NAN,
        "pt" => side(distributions::student(x, df1)).lower,
        "pchisq" => side(distributions::chi_square(x, df1)).lower,
        "pf" => side(distributions::fisher(x, df1, df2)).lower,
        "qt" => distributions::student_quantile(side(Tails::from_lower(x)), df1),
        "qchisq" => distributions::chi_square_quantile(side(Tails::from_lower(x)), df1),
        _ => distributions::fisher_quantile(side(Tails::from_lower(x)), df1, df2),
    };
    let values = combine(scope, [&numbers(first)?, &numbers(dfs[0])?, &numbers(dfs[dfs.len() - 1])?], f)?;
    scope.progress.check().map(|()| Values::Number(values))
}
