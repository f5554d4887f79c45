//! Verbs that describe the data.

use super::look::{LOOK, restyled};
use super::{BY, DATA, fit};
use crate::analysis::explore::{self, DISTRIBUTIONS};
use crate::analysis::overview;
use crate::data::{Groups, Type};
use crate::design::Formula;
use crate::engine::args::Args;
use crate::engine::fits::{could_be_model, model};
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::{Result, counted};
use crate::model::Parts;
use crate::num::summary::present;
use crate::report::{Note, Report};

pub(super) const NUMBER_COLUMNS: Param =
    Param::new("...", Takes::Columns, "columns, expressions, a:c or -b; left out, all number columns");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "head",
        about: "Show the first rows",
        topic: Topic::Exploring,
        params: &[&[DATA, Param::new("n", Takes::Value, "how many; 6 if left out")]],
        example: Example { data: "mtcars", statements: &["head(3)"] },
        run: |args| Ok(overview::head(&*args.data()?, args.count("n", 0)?.unwrap_or(6), args.progress)?.into()),
    },
    Verb {
        name: "describe",
        about: "Means, spreads, quartiles and shapes of number columns, and the values of the others",
        topic: Topic::Exploring,
        params: &[&[NUMBER_COLUMNS, BY, DATA]],
        example: Example { data: "mtcars", statements: &["describe(mpg, wt, by = cyl)"] },
        run: |args| {
            let data = args.data()?;
            let groups = args.groups(&data)?;
            let is_whole = args.call.rest.is_empty() && groups.is_none();
            let others = if is_whole { explore::other_columns(&data, args.progress)? } else { None };
            let report = match data.columns.iter().any(|column| column.kind() == Type::Number) || others.is_none() {
                true => explore::describe(&args.variables(&data)?, groups.as_ref(), args.progress)?,
                false => Report::new("Description"),
            };
            Ok(others.into_iter().fold(report, Report::table).into())
        },
    },
    Verb {
        name: "count",
        about: "Count the levels of a column, or cross two columns",
        topic: Topic::Exploring,
        params: &[&[
            Param::new("a", Takes::Columns, "a column"),
            Param::new("b", Takes::Columns, "a second one"),
            DATA,
        ]],
        example: Example { data: "mtcars", statements: &["count(cyl, gear)"] },
        run: |args| {
            let data = args.data()?;
            let second = args.call.optional("b", |b| args.column(&data, b))?;
            Ok(explore::count(&args.column(&data, args.expr("a")?)?, second.as_ref(), args.progress)?.into())
        },
    },
    Verb {
        name: "cor",
        about: "Correlate every two columns, on the rows where both are present",
        topic: Topic::Exploring,
        params: &[&[
            NUMBER_COLUMNS,
            Param::new("method", Takes::Choice(&["pearson", "spearman"]), "of values, or of ranks"),
            DATA,
        ]],
        example: Example { data: "severity", statements: &["cor(disease, temperature, rel.humidity)"] },
        run: |args| {
            let by_rank = args.choice("method")? == Some("spearman");
            let correlations = explore::correlations(&args.variables(&*args.data()?)?, by_rank, args.progress)?;
            let object =
                if let [only] = &correlations.each[..] { Object::Values(only.r.into()) } else { Object::Report };
            Ok(Output::new(object, correlations.report()))
        },
    },
    Verb {
        name: "shapiro",
        about: "Test a column, or a model's residuals, for normality",
        topic: Topic::Exploring,
        params: &[&[Param::new("x", Takes::Columns, "a column or a model; left out, the current model"), DATA]],
        example: Example { data: "cars", statements: &["shapiro(sqrt(dist))"] },
        run: shapiro,
    },
    Verb {
        name: "variance_test",
        about: "Test whether groups have equal variances: Bartlett, Levene and Fligner",
        topic: Topic::Exploring,
        params: &[&[Param::new("formula", Takes::Columns, "y ~ g; several factors are crossed"), DATA]],
        example: Example { data: "wheat2", statements: &["variance_test(yield ~ Block)"] },
        run: |args| {
            let data = args.data()?;
            let written = args.expr("formula")?;
            let formula = args.on(Some(&data), |scope| Formula::new(written, scope))?;
            let (Some(y), [_, ..]) = (&formula.response, &formula.variables[..]) else {
                return Err(error!("the formula needs a response and a grouping, as in y ~ g").at(written.span));
            };
            let keys = formula.variables.iter().map(|key| args.column(&data, key)).collect::<Result<Vec<_>>>()?;
            let groups = Groups::new(&keys, data.rows(), args.progress)?;
            Ok(explore::equal_variances(&args.variable(&data, y)?, &groups, args.progress)?.into())
        },
    },
    Verb {
        name: "boxcox",
        about: "Find the power of the response that suits a linear model",
        topic: Topic::Exploring,
        params: &[
            &[
                Param::new("formula", Takes::Columns, "response ~ terms, or a linear model; left out, the current one"),
                Param::new("by", Takes::Columns, "groups within which the ladder tests normality"),
                DATA,
            ],
            LOOK,
        ],
        example: Example { data: "cars", statements: &["boxcox(dist ~ speed)"] },
        run: |args| {
            let model = match args.get("formula") {
                Some(formula) if formula.as_formula().is_some() => {
                    fit::spec(args, Parts::linear())?.fit(&args.data()?, args.progress)?.into()
                }
                other => model(args.workspace, other, args.progress)?.model,
            };
            restyled(args, explore::boxcox(&model, args.groups(model.data())?.as_ref(), args.progress)?)
        },
    },
    Verb {
        name: "mle",
        about: "Fit a distribution to a column by maximum likelihood",
        topic: Topic::Exploring,
        params: &[
            &[
                Param::new("x", Takes::Columns, "a column"),
                Param::new("distribution", Takes::Choice(&DISTRIBUTIONS), "normal if left out"),
                DATA,
            ],
            LOOK,
        ],
        example: Example { data: "prevalence", statements: &["mle(prevalence, \"binomial\")"] },
        run: |args| {
            let data = args.data()?;
            let (name, values) = args.variable(&data, args.expr("x")?)?;
            let rows = (0..data.rows()).map(|i| data.row_number(i));
            restyled(args, explore::mle(&name, &values, rows, args.choice("distribution")?.unwrap_or("normal"))?)
        },
    },
];

fn shapiro(args: &Args) -> Result<Output> {
    let is_unknown = |x: &&crate::lang::Expr| x.as_name().is_some_and(|name| args.workspace.get(name).is_none());
    let Some(x) = args.get("x").filter(|x| is_unknown(x) || !could_be_model(args.workspace, x)) else {
        let named = model(args.workspace, args.get("x"), args.progress)?;
        return Ok(
            explore::shapiro(&format!("the residuals of {}", named.name), &named.model.normal_residuals())?.into()
        );
    };
    let (name, values) = args.variable(&*args.data()?, x)?;
    let present = present(&values);
    let skipped = values.len() - present.len();
    args.note(
        (skipped > 0).then(|| Note::info("missing_skipped", format!("{} skipped", counted(skipped, "missing value")))),
    );
    Ok(explore::shapiro(&name, &present)?.into())
}
