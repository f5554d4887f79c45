//! Verbs that draw models.

use super::MODEL;
use super::ask::crossed;
use super::look::{LOOK, are_log, drawn};
use super::places::coordinates;
use crate::analysis::plots::{self, CurveOptions, Draw, PLOT_NAMES, PLOTS};
use crate::data::{Column, Groups};
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::Model;
use crate::model::kinds::{COORDS, LONLAT};
use crate::report::Report;
use crate::report::plot::Plot;

pub const VERBS: &[Verb] = &[
    Verb {
        name: "plot",
        about: "Draw a model's diagnostics",
        topic: Topic::Plotting,
        params: &[
            &[
                MODEL,
                Param::new("which", Takes::Choice(&PLOT_NAMES), "one or several, by name or as R's 1 to 6"),
                COORDS,
            ],
            LOOK,
            &[
                LONLAT,
                Param::new(
                    "against",
                    Takes::Columns,
                    "a column, expression or product a:b to draw the residuals against",
                ),
                Param::new("by", Takes::Columns, "with against, columns whose groups get a line each"),
            ],
        ],
        example: Example { data: "cars", statements: &["m = lm(dist ~ speed)", "plot(m, which = c(\"fit\", \"qq\"))"] },
        run: |args| {
            let model = args.model()?.model;
            let which = args.call.optional("which", |which| chosen_plots(args, which))?;
            let against = residuals_against(args, &model)?;
            let which = which.unwrap_or_else(|| if against.is_some() { Vec::new() } else { plots::usual(&model) });
            let coordinates = coordinates(args, &model)?;
            let mut figure = plots::figure(&model, &which, coordinates.as_ref(), are_log(args)?[0], args.progress)?;
            figure.plots.extend(against);
            drawn(args, Report::new(model.spec.call().to_string()), figure)
        },
    },
    Verb {
        name: "curves",
        about: "Draw fits over their data",
        topic: Topic::Comparing,
        params: &[
            &[
                Param::new("...", Takes::Model, "models; left out, all of them"),
                Param::new("x", Takes::Columns, "the predictor to draw along; the others are held at typical values"),
                Param::new("facet", Takes::Flag, "a plot for each model"),
                Param::new("scale", Takes::Choice(&["original", "fitted"]), "of a transformed response"),
                Param::new(
                    "by",
                    Takes::Columns,
                    "columns whose levels get a line each; left out, those that interact with x",
                ),
            ],
            LOOK,
        ],
        example: Example {
            data: "cars",
            statements: &["a = lm(dist ~ speed)", "b = lm(log(dist) ~ log(speed))", "curves(a, b)"],
        },
        run: |args| {
            let options = CurveOptions {
                x: args.get("x").map(|x| column_name(args, x)).transpose()?,
                by: args
                    .get("by")
                    .map(|by| crossed(by).into_iter().map(|own| column_name(args, own)).collect())
                    .transpose()?,
                facet: args.flag("facet")?.unwrap_or(false),
                fitted_scale: args.choice("scale")? == Some("fitted"),
                is_log_x: are_log(args)?[0],
            };
            let curves = plots::curves(&args.models_or_all()?, &options, args.progress)?;
            drawn(args, curves.report(), curves.figure)
        },
    },
];

/// The plot that `against` and `by` ask for.
fn residuals_against(args: &Args, model: &Model) -> Result<Option<Plot>> {
    let Some(against) = args.get("against") else {
        let error = error!("`by` needs `against`").hint("write plot(m, against = x, by = group)");
        return args.get("by").map_or(Ok(None), |by| Err(error.at(by.span)));
    };
    let rows = &model.sample.rows;
    let columns = |exprs: Vec<&Expr>| -> Result<Vec<Column>> {
        exprs.into_iter().map(|expr| Ok(args.column(model.data(), expr)?.take(rows))).collect()
    };
    let by = args.get("by").map(|by| Groups::new(&columns(crossed(by))?, rows.len(), args.progress)).transpose()?;
    plots::against(model, &columns(factors(against))?, by.as_ref(), args.progress).map(Some)
}

/// The factors of `a:b` or `~ a:b`. A sum or a product by `*` is arithmetic.
fn factors(expr: &Expr) -> Vec<&Expr> {
    match &expr.node {
        Node::Unary(Op::Tilde, _) | Node::Binary(Op::Colon, ..) => {
            expr.children().into_iter().flat_map(factors).collect()
        }
        _ => vec![expr],
    }
}

/// The column that an argument names, bare, in quotes or as in `factor(cyl)`.
fn column_name(args: &Args, expr: &Expr) -> Result<String> {
    let is_column = |name: &str| args.workspace.data().is_some_and(|data| data.find(name).is_some());
    match expr.names()[..] {
        [name] if is_column(name) && (expr.as_name().is_some() || expr.as_call("factor").is_some()) => Ok(name.into()),
        _ => args.word(expr),
    }
}

fn chosen_plots(args: &Args, which: &Expr) -> Result<Vec<Draw>> {
    let mut chosen = Vec::new();
    for item in which.items() {
        match args.on(None, |scope| scope.numbers(item)) {
            Ok(numbers) if numbers.iter().all(|number| (1..=6).any(|known| f64::from(known) == *number)) => {
                chosen.extend(numbers.iter().map(|&number| PLOTS[number as usize - 1].1));
            }
            Ok(_) => return Err(error!("plots are numbered from 1 to 6").at(item.span)),
            Err(_) => {
                let name = args.choose("which", item)?;
                chosen.extend(PLOTS.iter().filter(|plot| plot.0 == name).map(|plot| plot.1));
            }
        }
    }
    Ok(chosen)
}
