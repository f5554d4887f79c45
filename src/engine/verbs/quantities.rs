//! Verbs that answer in the user's units: effects on the response, functions of the coefficients, and resampling.

use super::ask::crossed;
use super::look::{LOOK, restyled};
use super::means::held_values;
use super::{MODEL, SEED};
use crate::analysis::bootstrap::{BootstrapRequest, bootstrap};
use crate::analysis::calibrate::{CalibrationRequest, calibrate};
use crate::analysis::estimate::{CoefficientFunction, estimate};
use crate::analysis::margins::{MarginsRequest, margins};
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::{Interval, Model};

const LEVEL: Param = Param::new("level", Takes::Value, "of the limits; the model's if left out");
const USUAL_RESAMPLES: usize = 1_000;
const MOST_RESAMPLES: usize = 1_000_000;
const FUNCTIONS: Param =
    Param::new("...", Takes::Columns, "name = function; a coefficient such as `I(x^2)` may go in backticks");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "margins",
        about: "Average marginal effects: how much each predictor changes the response, on its own scale",
        topic: Topic::Asking,
        params: &[
            &[
                MODEL,
                Param::new("x", Takes::Columns, "a predictor, or c(a, b); left out, all of them"),
                Param::new("by", Takes::Columns, "columns within whose groups to average"),
                Param::new("at", Takes::Value, "values to set in every row: list(dose = c(1, 2))"),
                Param::new(
                    "scale",
                    Takes::Choice(&["fitted", "original"]),
                    "of a transformed response: as the formula has it, or taken back to its column",
                ),
                Param::new("weighted", Takes::Flag, "count each row by its weight or its trials, and not once"),
                LEVEL,
            ],
            LOOK,
        ],
        example: Example { data: "mtcars", statements: &["m = glm(vs ~ mpg + am, family = binomial)", "margins(m)"] },
        run: |args| {
            let model = args.model()?.model;
            let found = margins(&model, &margins_request(args, &model)?, args.progress)?;
            restyled(args, found.report(args.level()?.unwrap_or(model.spec.level)))
        },
    },
    Verb {
        name: "estimate",
        about: "Functions of the coefficients, such as an optimum or a ratio, by the delta method",
        topic: Topic::Asking,
        params: &[&[MODEL, FUNCTIONS, LEVEL]],
        example: Example {
            data: "mtcars",
            statements: &["m = lm(mpg ~ hp + I(hp^2))", "estimate(m, lowest_at = -hp / (2 * `I(hp^2)`))"],
        },
        run: |args| {
            let model = args.model()?.model;
            let functions = coefficient_functions(args, &model)?;
            if functions.is_empty() {
                return Err(error!("there is no function to estimate").hint("write one, as in ratio = a / b"));
            }
            let level = args.level()?.unwrap_or(model.spec.level);
            Ok(args.on(None, |scope| estimate(&model, &functions, level, scope))?.report().into())
        },
    },
    Verb {
        name: "calibrate",
        about: "Read a fit backwards: the value of a predictor that gives a response, such as a concentration or an LD50",
        topic: Topic::Asking,
        params: &[
            &[
                MODEL,
                Param::new("y", Takes::Value, "the readings, on the original scale of the response"),
                Param::new("x", Takes::Columns, "the predictor to solve for, if the model has several numbers"),
                Param::new(
                    "at",
                    Takes::Value,
                    "the other predictors' values: list(strain = c(\"a\", \"b\")); else typical",
                ),
                Param::new(
                    "interval",
                    Takes::Choice(&["prediction", "confidence"]),
                    "the band of a new reading, as is usual for a Gaussian fit, or of the mean",
                ),
                LEVEL,
            ],
            LOOK,
        ],
        example: Example { data: "cars", statements: &["m = lm(log(dist) ~ log(speed))", "calibrate(m, y = 30)"] },
        run: |args| {
            let model = args.model()?.model;
            let found = calibrate(&model, &calibration_request(args, &model)?, args.progress)?;
            restyled(args, found.report(args.progress)?)
        },
    },
    Verb {
        name: "bootstrap",
        about: "Standard errors and percentile intervals from fits to resamples of the rows, or of clusters",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("resamples", Takes::Value, "how many; 1000 if left out"),
            Param::new("cluster", Takes::Columns, "groups to resample whole; left out, the fit's own, or else rows"),
            SEED,
            FUNCTIONS,
            LEVEL,
        ]],
        example: Example {
            data: "cars",
            statements: &["m = lm(dist ~ speed)", "bootstrap(m, zero_at = -`(Intercept)` / speed)"],
        },
        run: |args| {
            let model = args.model()?.model;
            Ok(bootstrap(&model, &bootstrap_request(args, &model)?, args.progress)?.report().into())
        },
    },
];

pub fn calibration_request(args: &Args, model: &Model) -> Result<CalibrationRequest> {
    let y = args.expr("y")?;
    let readings = args.read("y", |scope, expr| scope.numbers(expr))?.unwrap_or_default();
    if readings.iter().all(|reading| reading.is_nan()) {
        return Err(error!("`y` holds no reading").at(y.span));
    }
    let interval = |choice| if choice == "prediction" { Interval::Prediction } else { Interval::Confidence };
    Ok(CalibrationRequest {
        y: readings.to_vec(),
        x: args.call.optional("x", column_name)?,
        at: held_values(args, Some(model.data()))?,
        interval: args.choice("interval")?.map(interval),
        level: args.level()?.unwrap_or(model.spec.level),
    })
}

pub fn bootstrap_request(args: &Args, model: &Model) -> Result<BootstrapRequest> {
    let keys = args.get("cluster").map_or(Vec::new(), crossed);
    Ok(BootstrapRequest {
        resamples: args.count_between("resamples", 2, MOST_RESAMPLES)?.unwrap_or(USUAL_RESAMPLES),
        cluster: keys.into_iter().map(unquoted).collect(),
        seed: args.seed()?,
        functions: coefficient_functions(args, model)?,
        level: args.level()?.unwrap_or(model.spec.level),
    })
}

pub fn margins_request(args: &Args, model: &Model) -> Result<MarginsRequest> {
    let listed = |param: &str| args.get(param).map_or(Vec::new(), crossed);
    Ok(MarginsRequest {
        predictors: listed("x").into_iter().map(column_name).collect::<Result<_>>()?,
        by: listed("by").into_iter().map(|key| args.column(model.data(), &unquoted(key))).collect::<Result<_>>()?,
        at: held_values(args, Some(model.data()))?,
        on_original_scale: args.choice("scale")? == Some("original"),
        is_weighted: args.flag("weighted")?.unwrap_or(false),
        between: None,
    })
}

/// The gathered functions of the coefficients, each under its name, or else as it is written.
pub fn coefficient_functions(args: &Args, model: &Model) -> Result<Vec<(String, CoefficientFunction)>> {
    let function = |arg: &&Arg| {
        let name = arg.name.clone().unwrap_or_else(|| arg.value.to_string());
        Ok((name, args.on(None, |scope| CoefficientFunction::new(model, &arg.value, scope))?))
    };
    args.call.rest.iter().map(function).collect()
}

/// The column that is named bare, in quotes, or within `factor()`.
fn column_name(expr: &Expr) -> Result<String> {
    match (expr.as_text().or(expr.as_name()), &expr.names()[..]) {
        (Some(name), _) => Ok(name.into()),
        (None, [name]) if expr.as_call("factor").is_some() => Ok((*name).into()),
        (None, names) => {
            let hint = names.first().map_or("name one".into(), |name| format!("write {name}: its terms follow it"));
            Err(error!("`{expr}` is not a column").hint(hint).at(expr.span))
        }
    }
}

/// Text stands for the column of that name.
fn unquoted(expr: &Expr) -> Expr {
    expr.as_text().map_or_else(|| expr.clone(), |name| Expr { span: expr.span, ..Expr::name(name) })
}
