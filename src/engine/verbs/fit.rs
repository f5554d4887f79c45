//! Verbs that fit models.

use std::sync::Arc;

use super::{BY, DATA};
use crate::analysis::{Named, groups, plots};
use crate::engine::args::Args;
use crate::engine::verb::Output;
use crate::engine::{Example, Group, Object, Param, Takes, Topic, Verb, fits};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op, number_text};
use crate::model::glm::FAMILIES;
use crate::model::{Errors, Family, HC_TYPES, Kind, Model, SearchPath, Spec};

pub const FORMULA: Param = Param::new("formula", Takes::Columns, "response ~ terms");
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
const OFFSET: Param = Param::new("offset", Takes::Columns, "the same as the term offset() in the formula");
pub const FAMILY: Param =
    Param::new("family", Takes::Choice(&FAMILIES), "also with a link, as in binomial(link = \"probit\")");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "lm",
        about: "Fit a linear model",
        topic: Topic::Fitting,
        params: &[
            &[FORMULA],
            SAMPLE,
            &[
                BY,
                Param::new("vcov", Takes::Choice(&HC_TYPES), "standard errors that allow an uneven spread"),
                Param::new("cluster", Takes::Columns, "standard errors that allow correlation within these groups"),
                OFFSET,
                SEARCH,
            ],
        ],
        example: Example { data: "mtcars", statements: &["lm(log(mpg) ~ wt * factor(am))"] },
        run: |args| {
            // sandwich takes it as `~ g`.
            let cluster = args.get("cluster").map(|given| given.as_formula().map_or(given, |(_, right)| right));
            let errors = match (args.choice("vcov")?, cluster) {
                (None | Some("HC1"), Some(cluster)) => Errors::Clustered(cluster.clone()),
                (Some(_), Some(cluster)) => {
                    return Err(error!("clustered errors are always HC1").hint("leave out `vcov`").at(cluster.span));
                }
                (Some(kind), None) => Errors::Robust(kind),
                (None, None) => Errors::Classical,
            };
            fit(args, Kind::Lm { errors })
        },
    },
    Verb {
        name: "glm",
        about: "Fit a generalized linear model",
        topic: Topic::Fitting,
        params: &[
            &[FORMULA, FAMILY],
            SAMPLE,
            &[
                BY,
                Param::new("firth", Takes::Flag, "reduce the bias, which also keeps estimates finite"),
                OFFSET,
                SEARCH,
            ],
        ],
        example: Example { data: "prevalence", statements: &["glm(prevalence ~ month1 + month2, family = binomial)"] },
        run: |args| {
            let family = family(args)?.map_or_else(|| Family::new("gaussian", None), Ok)?;
            fit(args, Kind::Glm { family, firth: args.flag("firth")? == Some(true) })
        },
    },
    Verb {
        name: "ridge",
        about: "Fit a linear model whose coefficients are shrunk toward zero",
        topic: Topic::Fitting,
        params: &[
            &[
                FORMULA,
                Param::new(
                    "lambda",
                    Takes::Value,
                    "the penalty; left out, the one of least generalized cross-validation",
                ),
            ],
            SAMPLE,
            &[SEARCH],
        ],
        example: Example { data: "mtcars", statements: &["ridge(mpg ~ wt + disp + hp + cyl)"] },
        run: |args| fit(args, Kind::Ridge { lambda: args.not_negative("lambda")? }),
    },
];

impl From<Arc<Model>> for Output {
    fn from(model: Arc<Model>) -> Output {
        let (mut report, subject) = (model.summary(), model.clone());
        if report.figure.is_none() {
            report = report.figure(move |progress| plots::first_look(&subject, progress));
        }
        Output::new(Object::Model(model), report)
    }
}

pub fn family(args: &Args) -> Result<Option<Family>> {
    args.call.optional("family", |expr| {
        match &expr.node {
            Node::Call(name, _) => {
                let link = crate::data::eval::Call::new(expr, &["link"])?.get("link");
                Family::new(name, link.map(|link| args.word(link).unwrap_or_else(|_| link.to_string())).as_deref())
            }
            _ => Family::new(&args.word(expr)?, None),
        }
        .map_err(|error| error.at(expr.span))
    })
}

/// Numbers of rows of the source, in rising order.
pub fn row_numbers(args: &Args, expr: &Expr, rows_read: usize) -> Result<Vec<usize>> {
    let numbers = args.on(None, |scope| scope.numbers(expr))?;
    if let Some(row) = numbers.iter().find(|row| row.fract() != 0.0 || !(1.0..=rows_read as f64).contains(*row)) {
        return Err(error!("there is no row {}: the data was read with {rows_read}", number_text(*row)).at(expr.span));
    }
    Ok(numbers.iter().map(|&row| row as usize).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

/// With any argument `offset` as its last term.
fn formula(args: &Args) -> Result<Expr> {
    let formula = args.expr("formula")?;
    let (Some((Some(left), right)), Some(offset)) = (formula.as_formula(), args.get("offset")) else {
        return Ok(formula.clone());
    };
    let right = Expr::binary(Op::Add, right.clone(), Expr::call("offset", [offset.clone()]));
    Ok(Expr { span: formula.span, ..Expr::binary(Op::Tilde, left.clone(), right) })
}

fn search_of(args: &Args, chosen: &Expr) -> Result<Arc<SearchPath>> {
    let search = fits::model(args.workspace, Some(chosen), args.progress)?.model.spec.search.clone();
    search.ok_or_else(|| error!("`{chosen}` did not come from step() or subsets()").at(chosen.span))
}

pub fn spec(args: &Args, kind: Kind) -> Result<Spec> {
    Ok(Spec {
        kind,
        formula: formula(args)?,
        weights: args.get("weights").cloned(),
        subset: args.get("subset").cloned(),
        excluded: args
            .call
            .optional("exclude", |rows| row_numbers(args, rows, args.data()?.rows_read))?
            .unwrap_or_default(),
        complete: args.get("complete").into_iter().flat_map(Expr::items).cloned().collect(),
        search: args.call.optional("search", |chosen| search_of(args, chosen))?,
        level: args.level()?.unwrap_or(Spec::DEFAULT_LEVEL),
        environment: args.environment(),
    })
}

pub fn fit(args: &Args, kind: Kind) -> Result<Output> {
    let (spec, data) = (spec(args, kind)?, args.data()?);
    let (Some(groups), Some(by)) = (args.groups(&data)?, args.get("by")) else {
        return Ok(Arc::new(spec.fit(&data, args.progress)?).into());
    };
    // A key is constant within its group, so `.` does not stand for it.
    let without_keys = |dot: &Expr| {
        groups
            .keys
            .iter()
            .filter(|key| data.find(&key.name).is_some())
            .fold(dot.clone(), |rest, key| Expr::binary(Op::Subtract, rest, Expr::name(&key.name)))
    };
    let within = Spec {
        formula: spec.formula.replace(&|part| (part.as_name() == Some(".")).then(|| without_keys(part))),
        ..spec.clone()
    };
    let (fits, notes) =
        groups::for_each_group(&data, &groups, args.progress, |part, progress| within.fit(part, progress))?;
    let members: Vec<Named> = fits.into_iter().map(|(name, model)| Named { name, model: Arc::new(model) }).collect();
    let shown = Spec { formula: members[0].model.spec.formula.clone(), ..spec };
    let call = Expr::call(
        shown.kind.verb(),
        [shown.formula.clone().into()].into_iter().chain(shown.options()).chain([Arg::named("by", by.detached())]),
    );
    let report = groups::report(call.to_string(), &groups.name(), &members).notes(notes);
    Ok(Output::new(Object::Group(Arc::new(Group { members, call, data, are_rivals: false })), report))
}
