//! Verbs that fit mixed and spatial models, and adjust a field trial.

use std::sync::Arc;

use super::fit::{FAMILY, FORMULA, SAMPLE, SEARCH, family, spec};
use super::geostat::{COORDS, LONLAT, required_coordinates};
use super::variogram::{KAPPA, kappa};
use crate::engine::args::Args;
use crate::engine::verb::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::geo::{SHAPE_NAMES, Shape};
use crate::lang::{Expr, Node};
use crate::model::{Adjustment, Distribution, Family, Iteration, Kind, Link, SpatialOptions, TrialOptions};

const METHOD: Param = Param::new("method", Takes::Choice(&["REML", "ML"]), "the likelihood to maximize");
const ITERATION: [&str; 6] = ["lambda", "folds", "tol", "max_iter", "burn_in", "seed"];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "lmer",
        about: "Fit a linear mixed model, with random terms such as (1 + x | group)",
        topic: Topic::Fitting,
        params: &[&[FORMULA, METHOD], SAMPLE, &[Param::new("REML", Takes::Flag, "FALSE is method = \"ML\""), SEARCH]],
        example: Example { data: "wheat2", statements: &["lmer(yield ~ latitude + (1 | variety) + (1 | Block))"] },
        run: |args| {
            let is_restricted = args.choice("method")? != Some("ML") && args.flag("REML")? != Some(false);
            fit(args, Kind::Mixed { family: None, is_restricted })
        },
    },
    Verb {
        name: "glmer",
        about: "Fit a generalized linear mixed model",
        topic: Topic::Fitting,
        params: &[&[FORMULA, FAMILY], SAMPLE, &[SEARCH]],
        example: Example { data: "mtcars", statements: &["glmer(carb ~ wt + (1 | gear), family = poisson)"] },
        run: |args| {
            args.expr("family")?;
            fit(args, Kind::Mixed { family: linked_family(args)?, is_restricted: false })
        },
    },
    Verb {
        name: "spatial",
        about: "Fit a regression whose errors are correlated over space",
        topic: Topic::Fitting,
        params: &[
            &[
                FORMULA,
                COORDS,
                Param::new(
                    "model",
                    Takes::Choice(&SHAPE_NAMES),
                    "the shape of the covariance; exponential if left out",
                ),
                Param::new("nugget", Takes::Flag, "FALSE allows no error apart from the spatial one"),
                Param::new("anisotropy", Takes::Flag, "let the range differ by direction"),
                Param::new("by", Takes::Columns, "groups that are independent, and share the parameters"),
                METHOD,
                FAMILY,
                KAPPA,
            ],
            SAMPLE,
            &[LONLAT, SEARCH],
        ],
        example: Example { data: "meuse", statements: &["spatial(log(zinc) ~ sqrt(dist), coords = ~ x + y)"] },
        run: spatial,
    },
    Verb {
        name: "field",
        about: "Adjust a field trial for where its plots lie, and rank its entries",
        topic: Topic::Fitting,
        params: &[
            &[
                Param::new("formula", Takes::Columns, "trait ~ entry, and any further terms"),
                Param::new("coords", Takes::Columns, "where each plot lies, as ~ row + column"),
                Param::new("by", Takes::Columns, "the field, or c(site, field)"),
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
                Param::new(
                    "tol",
                    Takes::Value,
                    "for iterate, the last move of an entry, in standard deviations: 0.0001",
                ),
                Param::new("max_iter", Takes::Value, "for iterate: 2000"),
                Param::new("burn_in", Takes::Value, "for iterate, the iterations before the spread is measured: 10"),
                Param::new("seed", Takes::Value, "for iterate, of the folds: 1"),
            ],
            SAMPLE,
            &[LONLAT],
        ],
        example: Example { data: "wheat2", statements: &["field(yield ~ variety, coords = ~ latitude + longitude)"] },
        run: field,
    },
];

fn fit(args: &Args, kind: Kind) -> Result<Output> {
    Ok(Arc::new(spec(args, kind)?.fit(&args.data()?, args.progress)?).into())
}

/// The family, unless it is that of a linear model.
fn linked_family(args: &Args) -> Result<Option<Family>> {
    Ok(family(args)?.filter(|family| (family.distribution, family.link) != (Distribution::Gaussian, Link::Identity)))
}

/// `by`, with any names in quotes as columns.
fn groups(args: &Args) -> Option<Expr> {
    let unquoted = |part: &Expr| if let Node::Text(name) = &part.node { Expr::name(name) } else { part.clone() };
    args.get("by").map(|by| Expr::vector(by.items().into_iter().map(unquoted)))
}

fn spatial(args: &Args) -> Result<Output> {
    let (usual, method) =
        (SpatialOptions::usual(required_coordinates(args)?, linked_family(args)?), args.choice("method")?);
    if let (Some(family), Some("REML")) = (usual.family, method) {
        return Err(error!("a {} fit has no restricted likelihood", family.name).hint("leave out `method`"));
    }
    let options = SpatialOptions {
        shape: Shape::named(args.choice("model")?.unwrap_or(usual.shape.name()), kappa(args)?.unwrap_or(0.5)),
        has_nugget: args.flag("nugget")? != Some(false),
        is_anisotropic: args.flag("anisotropy")? == Some(true),
        by: groups(args),
        is_restricted: usual.is_restricted && method != Some("ML"),
        ..usual
    };
    fit(args, Kind::Spatial(options))
}

fn field(args: &Args) -> Result<Output> {
    let (usual, method) = (Iteration::USUAL, args.choice("method")?);
    if let Some(weights) = args.get("weights") {
        return Err(error!("the plots of a trial have equal weights").hint("spatial() takes weights").at(weights.span));
    }
    let adjustment = match (method, ITERATION.iter().find_map(|name| Some((name, args.get(name)?)))) {
        (Some("iterate"), _) => Adjustment::Iterate(Iteration {
            lambda: args
                .number_that("lambda", "above 0 and at most 1", |x| x > 0.0 && x <= 1.0)?
                .unwrap_or(usual.lambda),
            folds: args.count("folds", 2)?,
            tolerance: args
                .number_that("tol", "from 1e-12 to 1", |x| (1e-12..=1.0).contains(&x))?
                .unwrap_or(usual.tolerance),
            most_iterations: args.count("max_iter", 1)?.unwrap_or(usual.most_iterations).min(1_000_000),
            burn_in: args.count("burn_in", 0)?.unwrap_or(usual.burn_in),
            seed: args.seed()?,
        }),
        (_, Some((name, given))) => return Err(error!("`{name}` is for method = \"iterate\"").at(given.span)),
        _ => Adjustment::Likelihood { is_restricted: method != Some("ml") },
    };
    let outliers = match args.get("outliers").map(|given| &given.node) {
        Some(Node::Logical(false)) => f64::INFINITY,
        Some(Node::Logical(true)) | None => TrialOptions::OUTLIERS,
        _ => args.number_that("outliers", "2 or more, or FALSE", |limit| limit >= 2.0)?.unwrap_or(f64::INFINITY),
    };
    let options = TrialOptions {
        coordinates: required_coordinates(args)?,
        by: groups(args),
        adjustment,
        outliers,
        is_high_best: args.choice("best")? != Some("low"),
        structures: args
            .number_that("structures", "1 or 2", |count| count == 1.0 || count == 2.0)?
            .map_or(1, |count| count as usize),
    };
    fit(args, Kind::Field(options))
}
