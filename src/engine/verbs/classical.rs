//! The classical tests, and the table of characteristics that opens a paper.

use super::compared::Compared;
use super::{BY, DATA, SEED};
use crate::analysis::classical::{self, Alternative, Hypothesis, WilcoxonOptions};
use crate::analysis::explore;
use crate::data::{Column, Dataset, Groups, reshape};
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::Spec;
use crate::num::summary::sum;

const ALTERNATIVE: Param = Param::new(
    "alternative",
    Takes::Choice(&["two.sided", "less", "greater"]),
    "which way the first differs from the second",
);
const CONF_LEVEL: Param = Param::new("conf.level", Takes::Value, "of the confidence interval; 0.95 if left out");
const ROWS: &[Param] = &[DATA, Param::new("subset", Takes::Columns, "a condition that picks the rows")];
const SAMPLES: &[Param] = &[
    Param::new("x", Takes::Columns, "y ~ g with two groups, or a sample"),
    Param::new("y", Takes::Columns, "a second sample"),
    ALTERNATIVE,
    Param::new("mu", Takes::Value, "the centre, or the difference, under the null hypothesis; 0 if left out"),
    Param::new("paired", Takes::Flag, "test the differences within pairs"),
];
const ID: Param = Param::new("id", Takes::Columns, "for y ~ g, the column that tells the pairs");
const TABLE: &[Param] = &[
    Param::new("x", Takes::Columns, "a column, table(a, b), n ~ a + b for counts, or a matrix()"),
    Param::new("y", Takes::Columns, "a second column"),
];
const SIMULATION: &[Param] = &[
    Param::new("simulate.p.value", Takes::Flag, "take p from random tables with the same margins"),
    Param::new("B", Takes::Value, "how many random tables; 2000 if left out"),
    SEED,
];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "table1",
        about: "Summarize columns within groups, as the first table of a paper does",
        topic: Topic::Exploring,
        params: &[&[
            Param::new("...", Takes::Columns, "columns, expressions, a:c or -b; left out, all columns"),
            BY,
            DATA,
        ]],
        example: Example { data: "mtcars", statements: &["table1(mpg, wt, gears = factor(gear), by = am)"] },
        run: table1,
    },
    Verb {
        name: "t.test",
        about: "Test a mean, the difference of two means, or paired differences",
        topic: Topic::Exploring,
        params: &[
            SAMPLES,
            &[
                Param::new("var.equal", Takes::Flag, "pool the variances; left out, the test is Welch's"),
                CONF_LEVEL,
                ID,
            ],
            ROWS,
        ],
        example: Example { data: "mtcars", statements: &["t.test(mpg ~ am)"] },
        run: |args| {
            let pools_variance = args.flag("var.equal")? == Some(true);
            Ok(classical::t_test(&Compared::new(args, "y")?.samples()?, of_location(args)?, pools_variance)?.into())
        },
    },
    Verb {
        name: "wilcox.test",
        about: "Compare two samples by their ranks (Mann-Whitney), or test signed ranks",
        topic: Topic::Exploring,
        params: &[
            SAMPLES,
            &[
                Param::new("exact", Takes::Flag, "an exact p, where there are no ties; left out, under 50 values"),
                Param::new("correct", Takes::Flag, "correct the normal approximation for continuity; TRUE if left out"),
                Param::new("conf.int", Takes::Flag, "add Hodges and Lehmann's estimate, with its interval"),
                CONF_LEVEL,
                ID,
            ],
            ROWS,
        ],
        example: Example { data: "mtcars", statements: &["wilcox.test(mpg ~ am, conf.int = TRUE)"] },
        run: |args| {
            let options = WilcoxonOptions {
                is_exact: args.flag("exact")?,
                corrects_continuity: args.flag("correct")? != Some(false),
                has_interval: args.flag("conf.int")? == Some(true),
            };
            let samples = Compared::new(args, "y")?.samples()?;
            Ok(classical::wilcoxon(&samples, of_location(args)?, &options, args.progress)?.into())
        },
    },
    Verb {
        name: "kruskal.test",
        about: "Compare groups by their ranks, with Dunn's pairs and letters",
        topic: Topic::Exploring,
        params: &[
            &[Param::new("x", Takes::Columns, "y ~ g, or the values"), Param::new("g", Takes::Columns, "their groups")],
            ROWS,
        ],
        example: Example { data: "mtcars", statements: &["kruskal.test(mpg ~ cyl)"] },
        run: |args| {
            Ok(Compared::new(args, "g")?.grouped(|groups| classical::kruskal_wallis(groups, args.progress))?.into())
        },
    },
    Verb {
        name: "chisq.test",
        about: "Test whether two columns are independent, or whether counts fit given shares",
        topic: Topic::Exploring,
        params: &[
            TABLE,
            &[
                Param::new("correct", Takes::Flag, "Yates' correction of a 2 by 2 table; TRUE if left out"),
                Param::new("p", Takes::Value, "for one column, the expected share of each level; left out, equal ones"),
                Param::new("rescale.p", Takes::Flag, "take p as a ratio"),
            ],
            SIMULATION,
            ROWS,
        ],
        example: Example { data: "mtcars", statements: &["chisq.test(am, vs)"] },
        run: chi_square,
    },
    Verb {
        name: "fisher.test",
        about: "Test exactly whether two columns are independent, with the odds ratio of a 2 by 2 table",
        topic: Topic::Exploring,
        params: &[
            TABLE,
            &[
                Param::new("or", Takes::Value, "the odds ratio under the null hypothesis; 1 if left out"),
                ALTERNATIVE,
                CONF_LEVEL,
            ],
            SIMULATION,
            ROWS,
        ],
        example: Example { data: "mtcars", statements: &["fisher.test(cyl, gear)"] },
        run: |args| {
            let table = Compared::new(args, "y")?.contingency()?;
            let hypothesis = hypothesis(args, args.positive("or")?.unwrap_or(1.0))?;
            Ok(classical::fisher_test(&table, hypothesis, simulation(args)?, args.progress)?.into())
        },
    },
];

fn hypothesis(args: &Args, null: f64) -> Result<Hypothesis> {
    let alternative = match args.choice("alternative")? {
        Some("less") => Alternative::Less,
        Some("greater") => Alternative::Greater,
        _ => Alternative::TwoSided,
    };
    let level = args.number_that("conf.level", "between 0 and 1, as 0.95 is", |level| 0.0 < level && level < 1.0)?;
    Ok(Hypothesis { null, alternative, level: level.unwrap_or(Spec::DEFAULT_LEVEL) })
}

fn of_location(args: &Args) -> Result<Hypothesis> {
    hypothesis(args, args.number_that("mu", "a finite number", f64::is_finite)?.unwrap_or(0.0))
}

/// The number of random tables and their seed, if they are asked for.
fn simulation(args: &Args) -> Result<Option<(usize, u64)>> {
    let simulation = (args.count_between("B", 1, 100_000_000)?.unwrap_or(2_000), args.seed()?);
    Ok((args.flag("simulate.p.value")? == Some(true)).then_some(simulation))
}

fn chi_square(args: &Args) -> Result<Output> {
    let table = Compared::new(args, "y")?.contingency()?;
    let misplaced = |param: &str, what: &str| match args.get(param) {
        Some(given) => Err(error!("`{param}` is for a table of {what}").at(given.span)),
        None => Ok(()),
    };
    if table.across.is_some() {
        misplaced("p", "one column")?;
        let corrects = args.flag("correct")? != Some(false);
        return Ok(classical::independence(&table, corrects, simulation(args)?, args.progress)?.into());
    }
    simulation(args)?.map_or(Ok(()), |_| misplaced("simulate.p.value", "two columns"))?;
    let is_ratio = args.flag("rescale.p")? == Some(true);
    let shares: Option<Vec<f64>> = args.read("p", |scope, p| scope.numbers(p))?.map(|shares| {
        let total = if is_ratio { sum(&shares) } else { 1.0 };
        shares.iter().map(|share| share / total).collect()
    });
    Ok(classical::goodness_of_fit(&table, shares.as_deref())?.into())
}

/// What `table1` summarizes, each under its heading, and the keys of its groups.
type Characteristics<'a> = (Vec<(String, Expr)>, Vec<&'a Expr>);

/// R's `~ a + b | g` is taken too.
pub fn characteristics<'a>(args: &Args<'a>, data: &Dataset) -> Result<Characteristics<'a>> {
    let mut keys = args.get("by").map_or(Vec::new(), Expr::items);
    let mut given: Vec<(Option<&String>, &Expr)> = Vec::new();
    for arg in &args.call.rest {
        let parts = match arg.value.as_formula().map(|(left, right)| (left, right, &right.node)) {
            Some((None, _, Node::Binary(Op::Or, columns, by))) => {
                keys.push(by);
                columns.summands()
            }
            Some((None, columns, _)) => columns.summands(),
            _ => arg.value.items(),
        };
        given.extend(parts.into_iter().map(|part| (arg.name.as_ref(), part)));
    }
    let exprs: Vec<&Expr> = given.iter().map(|(_, expr)| *expr).collect();
    let is_choice = |expr: &&Expr| matches!(expr.node, Node::Binary(Op::Colon, ..) | Node::Unary(Op::Subtract, _));
    let heading = |name: Option<&String>, expr: &Expr| {
        name.cloned().or(expr.as_name().map(String::from)).unwrap_or(expr.to_string())
    };
    let positions = match reshape::positions(data, &exprs) {
        _ if exprs.is_empty() => (0..data.columns.len()).collect(),
        Ok(positions) if exprs.iter().any(is_choice) => positions,
        _ => return Ok((given.into_iter().map(|(name, expr)| (heading(name, expr), expr.clone())).collect(), keys)),
    };
    let names = positions.into_iter().map(|position| data.columns[position].name());
    let names = names.filter(|name| keys.iter().all(|key| key.as_name().or(key.as_text()) != Some(name)));
    Ok((names.map(|name| (name.into(), Expr::name(name))).collect(), keys))
}

fn table1(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let (variables, keys) = characteristics(args, &data)?;
    let column = |(name, expr): (String, Expr)| Ok(Column { name, ..args.column(&data, &expr)? });
    let columns = variables.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    let by = (!keys.is_empty()).then(|| Expr::vector(keys.into_iter().cloned()));
    let groups: Option<Groups> = by.map(|by| args.on(Some(&data), |scope| reshape::groups(&by, scope))).transpose()?;
    Ok(explore::table1(&columns, !args.call.rest.is_empty(), groups.as_ref(), data.rows(), args.progress)?.into())
}
