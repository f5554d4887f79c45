//! The arguments of a fit: those that kinds share, and how a kind reads them.

use crate::data::eval::Call;
use crate::design::Contrast;
use crate::error;
use crate::error::Result;
use crate::geo::Shape;
use crate::lang::{Arg, Expr, Node, Op, Param, Takes};
use crate::model::family::FAMILY_NAMES;
use crate::model::{Coordinates, Correlation, Family, Parts};

pub const FORMULA: Param =
    Param::new("formula", Takes::Columns, "response ~ terms; c(a, b) ~ terms fits each response");
pub const DATA: Param = Param::new("data", Takes::Data, "a dataset; left out, the current one");
pub const BY: Param = Param::new("by", Takes::Columns, "the column, or c(a, b), whose values make groups");
pub const SAMPLE: &[Param] = &[
    DATA,
    Param::new("subset", Takes::Columns, "a condition that picks the rows"),
    Param::new("weights", Takes::Columns, "the precision of each row; zero leaves it out"),
    Param::new("exclude", Takes::Value, "numbers of rows to leave out"),
    Param::new(
        "complete",
        Takes::Columns,
        "further columns that a row must have, to share its rows with a larger model",
    ),
    Param::new("level", Takes::Value, "of the confidence intervals; 0.95 if left out"),
];
pub const SEARCH: Param =
    Param::new("search", Takes::Model, "the model of step or subsets from whose search these terms were picked");
pub const CONTRASTS: Param = Param::new(
    "contrasts",
    Takes::Columns,
    "as list(a = contr.sum); also contr.helmert, contr.poly, contr.SAS, and the usual contr.treatment",
);
pub const OFFSET: Param = Param::new("offset", Takes::Columns, "the same as the term offset() in the formula");
pub const FAMILY: Param =
    Param::new("family", Takes::Choice(&FAMILY_NAMES), "also with a link, as in binomial(link = \"probit\")");
pub const METHOD: Param = Param::new("method", Takes::Choice(&["REML", "ML"]), "the likelihood to maximize");
pub const EXACT: Param = Param::new("exact", Takes::Flag, "TRUE allows no approximation, however large the problem");
pub const ERRORS: &[Param] = &[
    Param::new("correlation", Takes::Columns, "of the errors in time: ar1(time | id) or unstructured(visit | id)"),
    Param::new("dispersion", Takes::Columns, "terms on which the residual standard deviation depends: ~ site"),
];
pub const PARAMETER_TERMS: &[Param] = &[
    Param::new("dispersion", Takes::Columns, "terms on which the family's dispersion depends: ~ site"),
    Param::new("zero", Takes::Columns, "extra zeros among counts, with the terms of their log odds: ~ 1 or ~ x"),
];
pub const COORDS: Param = Param::new("coords", Takes::Columns, "east and north, as ~ x + y");
pub const LONLAT: Param = Param::new(
    "lonlat",
    Takes::Flag,
    "the coordinates are degrees, and distances km; left out, if they are so named and are no lattice of plots",
);
pub const KAPPA: Param = Param::new("kappa", Takes::Value, "the smoothness of the Matern");

/// A statement's arguments. Each method gives `None` for one that was left out.
pub trait Arguments {
    /// The argument as it was written.
    fn given(&self, param: &str) -> Option<&Expr>;

    /// The argument as it was written, or an error if it was left out.
    fn required(&self, param: &str) -> Result<&Expr>;

    fn choice(&self, param: &str) -> Result<Option<&'static str>>;

    fn flag(&self, param: &str) -> Result<Option<bool>>;

    /// A number that must pass `test`; `wanted` completes "must be".
    fn number(&self, param: &str, wanted: &str, test: &dyn Fn(f64) -> bool) -> Result<Option<f64>>;

    /// A whole number of at least `least`.
    fn count(&self, param: &str, least: usize) -> Result<Option<usize>>;

    /// The value of a part of an argument, which may use the data, as `max(x)` does.
    fn evaluate(&self, expr: &Expr) -> Result<f64>;

    /// The values of a part of an argument, of which there is at least one.
    fn evaluate_all(&self, expr: &Expr) -> Result<Vec<f64>>;

    /// The text of a string or of a bare word.
    fn word(&self, expr: &Expr) -> Result<String>;

    /// The arguments `coords` and `lonlat`.
    fn coordinates(&self) -> Result<Coordinates>;
}

pub fn family(args: &dyn Arguments) -> Result<Option<Family>> {
    args.given("family").map(|expr| read_family(args, expr).map_err(|error| error.at(expr.span))).transpose()
}

fn read_family(args: &dyn Arguments, expr: &Expr) -> Result<Family> {
    let call =
        if let Node::Call(..) = expr.node { expr.clone() } else { Expr::call(&args.word(expr)?, [] as [Expr; 0]) };
    let Node::Call(name, options) = &call.node else { return Err(error!("`{expr}` is not a family")) };
    // R takes `log` and `1/mu^2` without quotes.
    let word = |value: &Expr| args.word(value).unwrap_or_else(|_| value.to_string()).replace(' ', "");
    match name.as_str() {
        "quasi" => {
            let call = Call::new(&call, &["link", "variance"])?;
            let family = Family::quasi(&call.get("variance").map_or("constant".into(), word))?;
            family.with_link(&call.get("link").map_or("identity".into(), word))
        }
        "negative.binomial" => {
            let call = Call::new(&call, &["theta", "link"])?;
            let family = Family::negative_binomial(args.evaluate(call.required("theta")?)?)?;
            call.get("link").map_or(Ok(family), |link| family.with_link(&word(link)))
        }
        _ => options.iter().enumerate().try_fold(Family::new(name, None)?, |family, (place, option)| {
            match option.name.as_deref() {
                None if place > 0 => Err(error!("{name} takes its other arguments by name")),
                None | Some("link") => family.with_link(&word(&option.value)),
                Some(argument) => family.fixing(argument, args.evaluate(&option.value)?),
            }
        }),
    }
}

/// The argument `contrasts`. As in R, each may be a function, its name in quotes, or its call with a number of levels.
pub fn contrasts(args: &dyn Arguments) -> Result<Vec<(String, Contrast)>> {
    let Some(list) = args.given("contrasts") else { return Ok(Vec::new()) };
    let not_named = || error!("`contrasts` takes them by factor, as in list(a = contr.sum)").at(list.span);
    let read = |item: &Arg| {
        let name = match &item.value.node {
            Node::Name(name) | Node::Text(name) => name.clone(),
            Node::Call(name, given) if given.len() == 1 => name.clone(),
            _ => item.value.to_string(),
        };
        let contrast = Contrast::named(&name).map_err(|error| error.at(item.value.span))?;
        Ok((item.name.clone().ok_or_else(not_named)?, contrast))
    };
    list.as_call("list").or(list.as_call("c")).ok_or_else(not_named)?.iter().map(read).collect()
}

fn one_sided(terms: &Expr) -> Expr {
    match terms.as_formula() {
        Some(_) => terms.clone(),
        None => Expr::unary(Op::Tilde, terms.clone()),
    }
}

/// These parts with the arguments [`PARAMETER_TERMS`].
pub fn with_parameter_terms(args: &dyn Arguments, parts: Parts) -> Parts {
    Parts { dispersion: args.given("dispersion").map(one_sided), zero: args.given("zero").map(one_sided), ..parts }
}

/// The arguments [`PARAMETER_TERMS`], as they are written back.
pub fn parameter_terms(parts: &Parts) -> Vec<(&'static str, Option<Expr>)> {
    vec![("dispersion", parts.dispersion.clone()), ("zero", parts.zero.clone())]
}

/// These parts with the arguments [`ERRORS`].
pub fn with_errors(args: &dyn Arguments, parts: Parts) -> Result<Parts> {
    let correlation = args.given("correlation").map(Correlation::new).transpose()?;
    Ok(Parts { correlation, dispersion: args.given("dispersion").map(one_sided), ..parts })
}

/// The arguments [`ERRORS`], as they are written back.
pub fn errors(parts: &Parts) -> [(&'static str, Option<Expr>); 2] {
    [("correlation", parts.correlation.as_ref().map(Correlation::to_expr)), ("dispersion", parts.dispersion.clone())]
}

/// The errors' structure and any extra zeros in a word or two, to follow a kind's name.
pub fn errors_label(parts: &Parts) -> String {
    let correlation = parts.correlation.as_ref().map(|own| format!(" {}", own.structure.name()));
    let others = [parts.dispersion.as_ref().map(|_| " dispersion".into()), parts.zero.as_ref().map(|_| " zero".into())];
    correlation.into_iter().chain(others.into_iter().flatten()).collect()
}

pub fn kappa(args: &dyn Arguments) -> Result<Option<f64>> {
    let wanted = format!("from 0.05 to {}", Shape::LARGEST_KAPPA);
    args.number("kappa", &wanted, &|kappa| (0.05..=Shape::LARGEST_KAPPA).contains(&kappa))
}

/// The argument `by`, with any names in quotes as columns.
pub fn groups(args: &dyn Arguments) -> Option<Expr> {
    let unquoted = |part: &Expr| if let Node::Text(name) = &part.node { Expr::name(name) } else { part.clone() };
    args.given("by").map(|by| Expr::vector(by.items().into_iter().map(unquoted)))
}

pub fn logical(value: bool) -> Expr {
    Node::Logical(value).into()
}

/// Reads `exact =`.
pub fn is_exact(args: &dyn Arguments) -> Result<bool> {
    Ok(args.flag("exact")? == Some(true))
}

/// Writes `exact =`.
pub fn exact(parts: &Parts) -> (&'static str, Option<Expr>) {
    ("exact", parts.is_exact.then(|| logical(true)))
}
