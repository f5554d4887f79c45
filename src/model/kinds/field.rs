//! `field`: the entries of a trial, adjusted for where their plots lie.

use super::arguments::{LONLAT, SAMPLE, groups, logical};
use super::{Arguments, Grouping, MenuEntry, ModelKind, Options, Predictors, Roles};
use crate::error;
use crate::error::Result;
use crate::lang::{Example, Expr, Node, Param, Takes, number_text};
use crate::model::{Adjustment, Iteration, Parts, ResidualCovariance, TrialOptions};

const FOR_ITERATE: [&str; 6] = ["lambda", "folds", "tol", "max_iter", "burn_in", "seed"];

pub static FIELD: ModelKind = ModelKind {
    verb: "field",
    about: "Adjust a field trial for where its plots lie, and rank its entries",
    params: &[
        &[
            Param::new("formula", Takes::Columns, "trait ~ entry, and any further terms"),
            Param::new("coords", Takes::Columns, "where each plot lies, as ~ row + column"),
            Param::new("by", Takes::Columns, "the field, or c(site, field)"),
            Param::new(
                "model",
                Takes::Choice(&["exponential", "ar1"]),
                "of the correlation; ar1 is separable along rows and columns, and quick on large fields",
            ),
            Param::new("random", Takes::Flag, "take the entries as random, and rank their BLUPs"),
            Param::new("checks", Takes::Value, "the entries that the others are set against, as c(\"A\", \"B\")"),
            Param::new(
                "method",
                Takes::Choice(&["reml", "iterate", "ml"]),
                "iterate alternates entry means with kriging",
            ),
            Param::new(
                "outliers",
                Takes::Value,
                "standard deviations past which a plot is left out: 4; FALSE keeps all",
            ),
            Param::new("best", Takes::Choice(&["high", "low"]), "which end of the trait ranks first"),
            Param::new("structures", Takes::Value, "2 gives the covariance a second ellipse"),
            Param::new("lambda", Takes::Value, "for iterate, the share of each step that is taken: 0.7"),
            Param::new("folds", Takes::Value, "for iterate, of the kriging; left out, one plot at a time"),
            Param::new("tol", Takes::Value, "for iterate, the last move of an entry, in standard deviations: 0.0001"),
            Param::new("max_iter", Takes::Value, "for iterate: 2000"),
            Param::new("burn_in", Takes::Value, "for iterate, the iterations before the spread is measured: 10"),
            Param::new("seed", Takes::Value, "for iterate, of the folds: 1"),
        ],
        SAMPLE,
        &[LONLAT],
    ],
    example: Example { data: "wheat2", statements: &["field(yield ~ variety, coords = ~ latitude + longitude)"] },
    parse,
    options,
    label,
    with_family: None,
    without_family: "field",
    menu: || vec![MenuEntry::new('F', "field trial", "entries ranked, adjusted for where their plots lie")],
    roles: Roles { predictors: Predictors::Entries, groups: Grouping::Independent, needs_coordinates: true },
    in_r: None,
};

fn iteration(parts: &Parts) -> Option<Iteration> {
    if let Adjustment::Iterate(iteration) = parts.trial()?.adjustment { Some(iteration) } else { None }
}

fn label(parts: &Parts) -> String {
    let Some(options) = parts.trial() else { return "field".into() };
    let marks = [
        (iteration(parts).is_some(), " iterate"),
        (options.is_autoregressive, " ar1"),
        (options.has_random_entries, " random"),
    ];
    ["field"].into_iter().chain(marks.into_iter().filter_map(|(has, mark)| has.then_some(mark))).collect()
}

fn checks(args: &dyn Arguments) -> Result<Vec<String>> {
    let name =
        |item: &Expr| if let Node::Number(number) = item.node { Ok(number_text(number)) } else { args.word(item) };
    args.given("checks").into_iter().flat_map(Expr::items).map(name).collect()
}

fn parse(args: &dyn Arguments) -> Result<Parts> {
    let usual = Iteration::USUAL;
    let method = args.choice("method")?;
    if let Some(weights) = args.given("weights") {
        return Err(error!("the plots of a trial have equal weights").hint("spatial() takes weights").at(weights.span));
    }
    let adjustment = match (method, FOR_ITERATE.iter().find_map(|name| Some((name, args.given(name)?)))) {
        (Some("iterate"), _) => Adjustment::Iterate(Iteration {
            lambda: args.number("lambda", "above 0 and at most 1", &|x| x > 0.0 && x <= 1.0)?.unwrap_or(usual.lambda),
            folds: args.count("folds", 2)?,
            tolerance: args
                .number("tol", "from 1e-12 to 1", &|x| (1e-12..=1.0).contains(&x))?
                .unwrap_or(usual.tolerance),
            most_iterations: args.count("max_iter", 1)?.unwrap_or(usual.most_iterations).min(1_000_000),
            burn_in: args.count("burn_in", 0)?.unwrap_or(usual.burn_in),
            seed: args.count("seed", 0)?.map_or(usual.seed, |seed| seed as u64),
        }),
        (_, Some((name, given))) => return Err(error!("`{name}` is for method = \"iterate\"").at(given.span)),
        _ => Adjustment::Likelihood,
    };
    let outliers = match args.given("outliers").map(|given| &given.node) {
        Some(Node::Logical(false)) => f64::INFINITY,
        Some(Node::Logical(true)) | None => TrialOptions::OUTLIERS,
        _ => args.number("outliers", "2 or more, or FALSE", &|limit| limit >= 2.0)?.unwrap_or(f64::INFINITY),
    };
    let options = TrialOptions {
        coordinates: args.coordinates()?,
        by: groups(args),
        adjustment,
        is_autoregressive: args.choice("model")? == Some("ar1"),
        has_random_entries: args.flag("random")? == Some(true),
        checks: checks(args)?,
        outliers,
        is_high_best: args.choice("best")? != Some("low"),
        structures: args
            .number("structures", "1 or 2", &|count| count == 1.0 || count == 2.0)?
            .map_or(1, |count| count as usize),
    };
    let ar1 = options.is_autoregressive.then_some("model = \"ar1\"");
    let by_likelihood = ar1.or(options.has_random_entries.then_some("random = TRUE"));
    if let (Some(part), Some("iterate")) = (by_likelihood, method) {
        return Err(error!("no fit combines {part} with method = \"iterate\"").hint("leave out `method`"));
    }
    if let (Some(part), 2) = (ar1, options.structures) {
        return Err(error!("no fit combines {part} with structures = 2").hint("leave out one of them"));
    }
    let covariance = Some(ResidualCovariance::FieldTrial(options));
    Ok(Parts { covariance, is_restricted: method != Some("ml"), ..Parts::of(&FIELD) })
}

fn options(parts: &Parts) -> Options {
    let Some(options) = parts.trial() else { return Vec::new() };
    let unusual = |value: f64, usual: f64| (value != usual).then(|| Expr::number(value));
    let usual = Iteration::USUAL;
    let how = iteration(parts).unwrap_or(usual);
    let method = iteration(parts).map(|_| "iterate").or((!parts.is_restricted).then_some("ml"));
    let keeps_all = options.outliers.is_infinite().then(|| logical(false));
    vec![
        ("coords", Some(options.coordinates.to_expr())),
        ("lonlat", options.coordinates.lonlat.map(logical)),
        ("by", options.by.clone()),
        ("model", options.is_autoregressive.then(|| Expr::text("ar1"))),
        ("random", options.has_random_entries.then(|| logical(true))),
        ("checks", (!options.checks.is_empty()).then(|| Expr::vector(options.checks.iter().map(Expr::text)))),
        ("method", method.map(Expr::text)),
        ("outliers", keeps_all.or(unusual(options.outliers, TrialOptions::OUTLIERS))),
        ("best", (!options.is_high_best).then(|| Expr::text("low"))),
        ("structures", unusual(options.structures as f64, 1.0)),
        ("lambda", unusual(how.lambda, usual.lambda)),
        ("folds", how.folds.map(|folds| Expr::number(folds as f64))),
        ("tol", unusual(how.tolerance, usual.tolerance)),
        ("max_iter", unusual(how.most_iterations as f64, usual.most_iterations as f64)),
        ("burn_in", unusual(how.burn_in as f64, usual.burn_in as f64)),
        ("seed", unusual(how.seed as f64, usual.seed as f64)),
    ]
}
