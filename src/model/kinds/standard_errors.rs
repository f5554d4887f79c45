//! The arguments with which `lm` and `glm` choose their standard errors.

use super::Arguments;
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Param, Takes};
use crate::model::{StandardErrors, VCOV_TYPES};

pub const PARAMS: &[Param] = &[
    Param::new(
        "vcov",
        Takes::Choice(&VCOV_TYPES),
        "standard errors that allow an uneven spread, and with HAC correlation over time",
    ),
    Param::new("cluster", Takes::Columns, "standard errors that allow correlation within these groups, or c(a, b)"),
    Param::new("order", Takes::Columns, "for HAC, the time of each row; left out, the order of the rows"),
    Param::new("lag", Takes::Value, "for HAC, how many times apart rows may be correlated"),
];

pub fn parse(args: &dyn Arguments) -> Result<StandardErrors> {
    // `NULL` lets `update` take an argument away.
    let given = |param: &str| args.given(param).filter(|given| given.as_name() != Some("NULL"));
    let vcov = given("vcov").map_or(Ok(None), |_| args.choice("vcov"))?;
    let stray = ["order", "lag"].into_iter().find_map(|param| Some((param, given(param)?)));
    if let Some((param, given)) = stray.filter(|_| vcov != Some("HAC")) {
        return Err(error!("`{param}` is only for vcov = \"HAC\"").at(given.span));
    }
    match (vcov, given("cluster")) {
        (None | Some("HC1"), Some(cluster)) => match &keys(cluster)[..] {
            [only] => Ok(StandardErrors::Clustered(only.clone())),
            both @ [_, _] => Ok(StandardErrors::Clustered(Expr::vector(both.to_vec()))),
            _ => Err(error!("`cluster` takes one column, or two as c(a, b)").at(cluster.span)),
        },
        (Some(_), Some(cluster)) => {
            Err(error!("clustered standard errors are always HC1").hint("leave out `vcov`").at(cluster.span))
        }
        (Some("HAC"), None) => {
            let order = given("order").map(|order| match &keys(order)[..] {
                [only] => Ok(only.clone()),
                _ => Err(error!("`order` takes one column").at(order.span)),
            });
            let lag = given("lag").map_or(Ok(None), |_| args.count("lag", 0))?;
            Ok(StandardErrors::NeweyWest { order: order.transpose()?, lag })
        }
        (Some(kind), None) => Ok(StandardErrors::Robust(kind)),
        (None, None) => Ok(StandardErrors::Classical),
    }
}

/// The columns of `c(a, b)`, or of `~ a + b` as R's sandwich package takes them. Their names may be in quotes.
fn keys(given: &Expr) -> Vec<Expr> {
    let unquoted = |key: &Expr| key.as_text().map_or(key.clone(), |name| Expr { span: key.span, ..Expr::name(name) });
    given.as_formula().map_or(given.items(), |(_, right)| right.summands()).into_iter().map(unquoted).collect()
}

pub fn options(standard_errors: &StandardErrors) -> Vec<(&'static str, Option<Expr>)> {
    match standard_errors {
        StandardErrors::Classical => Vec::new(),
        StandardErrors::Robust(kind) => vec![("vcov", Some(Expr::text(*kind)))],
        StandardErrors::Clustered(cluster) => vec![("cluster", Some(cluster.clone()))],
        StandardErrors::NeweyWest { order, lag } => vec![
            ("vcov", Some(Expr::text("HAC"))),
            ("order", order.clone()),
            ("lag", lag.map(|lag| Expr::number(lag as f64))),
        ],
    }
}

pub fn label(standard_errors: &StandardErrors) -> Option<&'static str> {
    match standard_errors {
        StandardErrors::Classical => None,
        StandardErrors::Robust(kind) => Some(kind),
        StandardErrors::Clustered(_) => Some("clustered"),
        StandardErrors::NeweyWest { .. } => Some("HAC"),
    }
}
