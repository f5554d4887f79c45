//! `nls`: a curve in parameters, by least squares.

use super::arguments::{BY, SAMPLE, logical};
use super::in_r::numbers;
use super::{Arguments, InR, MenuEntry, ModelKind, Options, Predictors, RCall, RPrediction, Roles};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::nls::{Named, StartAndBounds};
use crate::model::{Model, Parts};

pub const CURVE: Param = Param::new(
    "formula",
    Takes::Columns,
    "response ~ curve, in which names that are not columns are parameters; k[g] has one for each level of g",
);

pub static NLS: ModelKind = ModelKind {
    verb: "nls",
    about: "Fit a nonlinear curve by least squares; R's self-starting curves, such as SSlogis and SSmicmen, are known",
    params: &[
        &[CURVE],
        SAMPLE,
        &[
            Param::new("start", Takes::Value, "list(a = 1, k = c(2, 3)); left out, starting values are searched for"),
            Param::new("lower", Takes::Value, "lower bounds, as list(b = 0)"),
            Param::new("upper", Takes::Value, "upper bounds"),
            BY,
        ],
    ],
    example: Example { data: "pressure", statements: &["nls(pressure ~ exp(a - b / (temperature + 273.15)))"] },
    parse: |args| Ok(Parts::nonlinear(start_and_bounds(args)?)),
    options,
    label: |_| "nls".into(),
    with_family: None,
    without_family: "nls",
    menu: || vec![MenuEntry::new('N', "nonlinear…", "a curve from the gallery, or your own")],
    roles: Roles { predictors: Predictors::Curve, ..Roles::USUAL },
    in_r: Some(InR {
        call,
        summary: "summary",
        names_rows: false,
        anova: |_, _, _| Err(error!("a curve has no terms to test")),
        prediction: RPrediction::EstimatesOnly,
        means: |_| None,
    }),
};

/// The arguments `start`, `lower` and `upper`.
pub fn start_and_bounds(args: &dyn Arguments) -> Result<StartAndBounds> {
    let values = |param: &str| -> Result<Named> {
        let Some(list) = args.given(param) else { return Ok(Vec::new()) };
        let not_named = || error!("`{param}` takes values by name, as in list(a = 1, b = 0.1)").at(list.span);
        let items = list.as_call("list").or(list.as_call("c")).ok_or_else(not_named)?;
        let value = |(index, item): (usize, &Arg)| match &item.name {
            Some(name) if items[..index].iter().any(|other| other.name == item.name) => {
                Err(error!("`{name}` is given twice").at(item.value.span))
            }
            Some(name) => {
                Ok(Vec::from_iter(args.evaluate_all(&item.value)?.into_iter().map(|own| (name.clone(), own))))
            }
            None => Err(not_named()),
        };
        Ok(items.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?.concat())
    };
    Ok(StartAndBounds { start: values("start")?, lower: values("lower")?, upper: values("upper")? })
}

fn options(parts: &Parts) -> Options {
    let Some(StartAndBounds { start, lower, upper }) = &parts.curve else { return Vec::new() };
    let list = |values: &Named| {
        let items =
            values.chunk_by(|a, b| a.0 == b.0).map(|own| Arg::named(&own[0].0, numbers(own.iter().map(|own| own.1))));
        (!values.is_empty()).then(|| Expr::call("list", items))
    };
    vec![("start", list(start)), ("lower", list(lower)), ("upper", list(upper))]
}

/// R's `nls` starts from yhat's estimates, and moves on if they are not a minimum.
fn call(model: &Model) -> Result<RCall> {
    let names = &model.estimates.names;
    let start = names.iter().zip(&model.estimates.solution).map(|(name, &value)| Arg::named(name, Expr::number(value)));
    let mut options = vec![Arg::named("start", Expr::call("list", start))];
    let bounds = model.fit.bounds();
    if bounds.iter().any(|(low, high)| low.is_finite() || high.is_finite()) {
        options.extend([
            Arg::named("algorithm", Expr::text("port")),
            Arg::named("lower", numbers(bounds.iter().map(|own| own.0))),
            Arg::named("upper", numbers(bounds.iter().map(|own| own.1))),
        ]);
    }
    // R can fail to see that it has converged when it starts at the minimum, or when no residual is left.
    options.push(Arg::named("control", Expr::call("list", [Arg::named("warnOnly", logical(true))])));
    Ok(("nls", options))
}
