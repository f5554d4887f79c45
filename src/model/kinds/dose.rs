//! `dose_response`: a curve against the logarithm of a dose, and its effective dose.

use super::arguments::{BY, SAMPLE, logical};
use super::{Arguments, InR, MenuEntry, ModelKind, Options, Predictors, RCall, RPrediction, Roles};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::dose::{DoseOptions, Shape};
use crate::model::{Family, Model, Parts};

pub static DOSE_RESPONSE: ModelKind = ModelKind {
    verb: "dose_response",
    about: "Fit a dose-response curve to each group, and rank the groups by their effective doses (EC50, LD50)",
    params: &[
        &[
            Param::new("formula", Takes::Columns, "response ~ dose, or cbind(dead, alive) ~ dose"),
            BY,
            Param::new("model", Takes::Choice(&["loglogistic", "weibull"]), "the shape of the curve"),
            Param::new("lower", Takes::Value, "the lower asymptote; left out, it is estimated, or 0 for counts"),
            Param::new("upper", Takes::Value, "the upper asymptote; left out, it is estimated, or 1 for counts"),
            Param::new("control", Takes::Value, "the group that the others' effective doses are divided by"),
            Param::new("ed", Takes::Value, "the percentage of the full effect to find the dose of; 50 if left out"),
        ],
        SAMPLE,
    ],
    example: Example {
        data: "isolates",
        statements: &["dose_response(growth ~ dose, by = isolate, lower = 0, control = \"baseline\")"],
    },
    parse,
    options,
    label: |parts| {
        if parts.dose.as_ref().is_some_and(|own| own.shape == Shape::Weibull) { "weibull" } else { "loglogistic" }
            .into()
    },
    with_family: None,
    without_family: "dose_response",
    menu: || vec![MenuEntry::new('5', "dose-response", "the EC50 or LD50 of each group in an assay")],
    roles: Roles { predictors: Predictors::Dose, ..Roles::USUAL },
    in_r: Some(InR {
        call,
        summary: "summary_with_ed",
        names_rows: false,
        anova: |_, _, _| Err(error!("a curve has no terms to test")),
        prediction: RPrediction::EstimatesOnly,
        means: |_| None,
    }),
};

fn parse(args: &dyn Arguments) -> Result<Parts> {
    let response = args.required("formula")?.as_formula().and_then(|(left, _)| left);
    let is_binomial = response.is_some_and(|left| left.as_call("cbind").is_some());
    let asymptote = |param: &str| match is_binomial {
        true => args.number(param, "a proportion between 0 and 1", &|value| (0.0..=1.0).contains(&value)),
        false => args.number(param, "a number", &f64::is_finite),
    };
    let asymptotes = [asymptote("lower")?, asymptote("upper")?];
    if let [Some(lower), Some(upper)] = asymptotes
        && lower >= upper
    {
        return Err(error!("`lower` must be less than `upper`, whether the curve rises or falls"));
    }
    let control = args
        .given("control")
        .map(|group| args.word(group).or_else(|_| args.evaluate(group).map(|own| own.to_string())));
    let percent =
        args.number("ed", "a percentage from 1 up to less than 100, as 90 is", &|ed| (1.0..100.0).contains(&ed))?;
    let options = DoseOptions {
        shape: if args.choice("model")? == Some("weibull") { Shape::Weibull } else { Shape::LogLogistic },
        asymptotes,
        percent: percent.unwrap_or(50.0),
        control: control.transpose()?,
    };
    if options.control.is_some() && args.given("by").is_none() {
        return Err(error!("`control` names one of several groups").hint("add by ="));
    }
    let family = if is_binomial { Family::new("binomial", None)? } else { Family::GAUSSIAN };
    Ok(Parts { family, curve: Some(Default::default()), dose: Some(options), ..Parts::of(&DOSE_RESPONSE) })
}

/// `control` belongs to the statement of a set, and not to that of one curve.
fn options(parts: &Parts) -> Options {
    let Some(DoseOptions { shape, asymptotes: [lower, upper], percent, .. }) = parts.dose else { return Vec::new() };
    vec![
        ("model", (shape == Shape::Weibull).then(|| Expr::text("weibull"))),
        ("lower", lower.map(Expr::number)),
        ("upper", upper.map(Expr::number)),
        ("ed", (percent != 50.0).then(|| Expr::number(percent))),
    ]
}

/// R starts from yhat's estimates, and moves on if they are not the best.
fn call(model: &Model) -> Result<RCall> {
    let values = model.estimates.names.iter().zip(&model.estimates.solution);
    let start =
        Arg::named("start", Expr::call("list", values.map(|(name, &value)| Arg::named(name, Expr::number(value)))));
    let control = Arg::named("control", Expr::call("list", [Arg::named("warnOnly", logical(true))]));
    Ok(if model.is_binomial() { ("binomial_curve", vec![start]) } else { ("nls", vec![start, control]) })
}
