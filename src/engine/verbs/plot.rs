//! Verbs that draw models.

use super::MODEL;
use super::ask::crossed;
use super::look::{LOOK, are_log, drawn};
use super::places::coordinates;
use crate::analysis::plots::{self, CurveOptions, Draw, PLOT_NAMES, PLOTS};
use crate::engine::args::Args;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::kinds::{COORDS, LONLAT};
use crate::report::Report;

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
            &[LONLAT],
        ],
        example: Example { data: "cars", statements: &["m = lm(dist ~ speed)", "plot(m, which = c(\"fit\", \"qq\"))"] },
        run: |args| {
            let model = args.model()?.model;
            let which = args.call.optional("which", |which| chosen_plots(args, which))?;
            let which = which.unwrap_or_else(|| plots::usual(&model));
            drawn(
                args,
                Report::new(model.spec.call().to_string()),
                plots::figure(&model, &which, coordinates(args, &model)?.as_ref(), are_log(args)?[0], args.progress)?,
            )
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
