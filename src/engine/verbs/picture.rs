//! Verbs that draw the data.

use super::explore::NUMBER_COLUMNS;
use super::look::{LOOK, are_log, drawn};
use super::{BY, DATA};
use crate::analysis::explore::pictures::{self, Measure, Picture, Scatter, Smooth, row_numbers, ticks_for};
use crate::data::{Dataset, Groups, Rows, Values, reshape};
use crate::design::Formula;
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::report::plot::Ticks;

const X: Param = Param::new("x", Takes::Columns, "a number column, or an expression");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "hist",
        about: "Draw a histogram, or one for each group",
        topic: Topic::Plotting,
        params: &[
            &[X, Param::new("binwidth", Takes::Value, "left out, a round width by Sturges' rule"), BY, DATA],
            LOOK,
        ],
        example: Example { data: "wheat2", statements: &["hist(yield, binwidth = 2.5)"] },
        run: |args| {
            let data = args.data()?;
            let width = args.positive("binwidth")?;
            let x = measure(args, &data, args.expr("x")?)?.log_if(are_log(args)?[0]);
            shown(args, pictures::hist(&x, width, args.groups(&data)?.as_ref())?)
        },
    },
    Verb {
        name: "density",
        about: "Draw a kernel density, or one for each group",
        topic: Topic::Plotting,
        params: &[&[X, BY, DATA], LOOK],
        example: Example { data: "mtcars", statements: &["density(mpg, by = cyl)"] },
        run: |args| {
            let data = args.data()?;
            let x = measure(args, &data, args.expr("x")?)?.log_if(are_log(args)?[0]);
            shown(args, pictures::density(&x, args.groups(&data)?.as_ref())?)
        },
    },
    Verb {
        name: "boxplot",
        about: "Draw a box for each group, and name the farthest outliers by row",
        topic: Topic::Plotting,
        params: &[&[Param::new("y", Takes::Columns, "a number column, or y ~ g"), BY, DATA], LOOK],
        example: Example { data: "wheat2", statements: &["boxplot(yield ~ Block)"] },
        run: boxplot,
    },
    Verb {
        name: "bar",
        about: "Draw how often each level occurs",
        topic: Topic::Plotting,
        params: &[&[Param::new("g", Takes::Columns, "a column"), DATA], LOOK],
        example: Example { data: "meuse", statements: &["bar(landuse)"] },
        run: |args| shown(args, pictures::bar(&args.column(&*args.data()?, args.expr("g")?)?)?),
    },
    Verb {
        name: "qq",
        about: "Draw a column against normal quantiles, with a 95% envelope",
        topic: Topic::Plotting,
        params: &[&[X, DATA], LOOK],
        example: Example { data: "cars", statements: &["qq(dist)"] },
        run: |args| {
            let data = args.data()?;
            let x = measure(args, &data, args.expr("x")?)?.log_if(are_log(args)?[1]);
            shown(args, pictures::qq(&x, row_numbers(&data))?)
        },
    },
    Verb {
        name: "scatter",
        about: "Draw one column against another",
        topic: Topic::Plotting,
        params: &[
            &[
                Param::new("formula", Takes::Columns, "y ~ x"),
                BY,
                Param::new("facet", Takes::Columns, "groups that get a plot each, on the same axes"),
                Param::new(
                    "smooth",
                    Takes::Choice(&["lm", "loess"]),
                    "a line with its 95% band, or a local-line curve",
                ),
                DATA,
            ],
            LOOK,
        ],
        example: Example { data: "mtcars", statements: &["scatter(mpg ~ wt, by = am, smooth = \"lm\")"] },
        run: scatter,
    },
    Verb {
        name: "pairs",
        about: "Draw every two columns against each other, with their correlations",
        topic: Topic::Plotting,
        params: &[&[
            NUMBER_COLUMNS,
            DATA,
            LOOK[0],
            Param::new("log", Takes::Value, "\"xy\" gives log axes to every column of positive numbers"),
        ]],
        example: Example { data: "mtcars", statements: &["pairs(mpg, wt, hp)"] },
        run: |args| {
            let data = args.data()?;
            let measure = |(name, values): (String, _)| {
                let ticks = data.find_loaded(&name).map_or(Ticks::Round, |of| ticks_for(&of.values));
                Measure::new(name, values, ticks)
            };
            let measures: Vec<Measure> = args.variables(&data)?.into_iter().map(measure).collect();
            shown(args, pictures::pairs(&measures, are_log(args)?.contains(&true), args.progress)?)
        },
    },
    Verb {
        name: "inspect",
        about: "Sum up and draw a column of any type, alone and against another",
        topic: Topic::Exploring,
        params: &[&[
            Param::new("x", Takes::Columns, "a column"),
            Param::new("against", Takes::Columns, "a second one, such as the response"),
            DATA,
            Param::new(
                "log",
                Takes::Value,
                "a log axis for the column (\"x\"), for against (\"y\"), or for both (\"xy\")",
            ),
        ]],
        example: Example { data: "mtcars", statements: &["inspect(wt, against = mpg)"] },
        run: |args| {
            let data = args.data()?;
            let x = args.expr("x")?;
            let against = args.call.optional("against", |y| args.column(&data, y))?;
            let (report, figure) =
                pictures::inspect(&data, &args.column(&data, x)?, against.as_ref(), are_log(args)?, args.progress)?;
            Ok(report.figure(move |_| Ok(figure.clone())).into())
        },
    },
];

fn shown(args: &Args, (report, figure): Picture) -> Result<Output> {
    drawn(args, report, figure)
}

fn measure(args: &Args, data: &Dataset, expr: &Expr) -> Result<Measure> {
    let column = args.column(data, expr)?;
    args.on(Some(data), |scope| {
        scope.refuse_stray_cell(expr, &column.values)?;
        let (Values::Number(values) | Values::Logical(values) | Values::Date(values)) = &column.values else {
            let cause = error!("`{expr}` is {}, not a number", column.values.type_phrase()).at(expr.span);
            return Err(cause.hint(format!("bar({expr}) counts its levels, and boxplot(y ~ {expr}) compares them")));
        };
        scope.require_finite(expr, values, &Rows::All(values.len()))?;
        Ok(Measure::new(column.name.clone(), values.clone(), ticks_for(&column.values)))
    })
}

fn boxplot(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let written = args.expr("y")?;
    let mut y = written.clone();
    let mut by = args.groups(&data)?;
    if written.as_formula().is_some() {
        let formula = args.on(Some(&data), |scope| Formula::new(written, scope))?;
        y = formula.response.ok_or_else(|| error!("the formula needs a response, as in y ~ g").at(written.span))?;
        let keys = formula.variables.iter().chain(args.get("by").into_iter().flat_map(Expr::items));
        let keys = keys.map(|key| args.column(&data, key)).collect::<Result<Vec<_>>>()?;
        by = (!keys.is_empty()).then(|| Groups::new(&keys, data.rows(), args.progress)).transpose()?;
    }
    shown(args, pictures::boxplot(&measure(args, &data, &y)?, by.as_ref(), &row_numbers(&data))?)
}

fn scatter(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let written = args.expr("formula")?;
    let wanted = || error!("a scatter plot takes one column against another, as in y ~ x").at(written.span);
    written.as_formula().ok_or_else(wanted)?;
    let formula = args.on(Some(&data), |scope| Formula::new(written, scope))?;
    let (Some(y), [x]) = (&formula.response, &formula.variables[..]) else {
        return Err(wanted().hint("by = tells groups apart, and pairs() draws several columns"));
    };
    let facet = args.call.optional("facet", |facet| args.on(Some(&data), |scope| reshape::groups(facet, scope)))?;
    let by = args.groups(&data)?;
    let [is_log_x, is_log_y] = are_log(args)?;
    let scatter = Scatter {
        x: &measure(args, &data, x)?.log_if(is_log_x),
        y: &measure(args, &data, y)?.log_if(is_log_y),
        rows: row_numbers(&data),
        by: by.as_ref(),
        facet: facet.as_ref(),
        smooth: args.choice("smooth")?.map(|name| if name == "lm" { Smooth::Line } else { Smooth::Local }),
    };
    shown(args, scatter.draw(args.progress)?)
}
