//! Verbs that set models side by side.

use std::sync::Arc;

use crate::analysis::Named;
use crate::analysis::coef_table::{self, coef_table};
use crate::analysis::comparable::on_common_rows;
use crate::analysis::compare::compare;
use crate::analysis::focus::{Focus, only_coefficient};
use crate::data::reshape::ordering;
use crate::engine::args::Args;
use crate::engine::{Example, Group, Item, Object, Param, Takes, Topic, Verb};
use crate::error::{Error, Result};
use crate::lang::Expr;
use crate::report::{Note, Table};

pub const COMMON_ROWS: Param = Param::new("common_rows", Takes::Flag, "fit them again on the rows that they share");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "compare",
        about: "Rank models by AIC, with their likelihoods on one scale",
        topic: Topic::Comparing,
        params: &[&[
            Param::new("...", Takes::Model, "models; left out, all of them"),
            COMMON_ROWS,
            Param::new("sort", Takes::Value, "a column of the table to sort by: aic, or desc(r_squared)"),
            Param::new(
                "focus",
                Takes::Columns,
                "a term or a coefficient, whose estimate in each model is added and drawn",
            ),
        ]],
        example: Example {
            data: "cars",
            statements: &["a = lm(dist ~ speed)", "b = lm(sqrt(dist) ~ speed)", "compare(a, b)"],
        },
        run: |args| {
            let models = on_rows_asked(args, args.models_or_all()?)?;
            let focus = args.get("focus").map(|term| focus_on(term, &models)).transpose()?;
            let mut report = compare(&models, args.progress)?.report();
            if let Some(focus) = focus {
                report = focus.add_to(report);
            }
            if let Some(key) = args.get("sort") {
                sort(&mut report.tables[0], key)?;
            }
            Ok(report.into())
        },
    },
    Verb {
        name: "coef_table",
        about: "Set the estimates of models side by side, as papers print them",
        topic: Topic::Comparing,
        params: &[&[
            Param::new("...", Takes::Model, "models, which `Full = m2` gives headings; left out, all of them"),
            COMMON_ROWS,
        ]],
        example: Example {
            data: "mtcars",
            statements: &["a = lm(mpg ~ wt)", "b = lm(mpg ~ wt + hp)", "coef_table(Weight = a, Both = b)"],
        },
        run: |args| {
            let models = on_rows_asked(args, args.models_or_all()?)?;
            let report = match only_set(args)? {
                Some(set) => {
                    let labelled =
                        set.members.iter().zip(models).map(|(own, named)| Named { name: own.name.clone(), ..named });
                    coef_table::of_set(&labelled.collect::<Vec<_>>(), &set.failures, &set.call, args.progress)
                }
                None => coef_table(&models, args.progress),
            };
            Ok(report?.into())
        },
    },
];

fn focus_on(term: &Expr, models: &[Named]) -> Result<Focus> {
    let name = term.as_text().or(term.as_name()).map_or_else(|| term.to_string(), String::from);
    let coefficient = only_coefficient(models, &name).map_err(|error| error.at(term.span))?;
    Ok(Focus::new(models, &coefficient))
}

/// The fits by group or by response, if the call is about them alone.
fn only_set(args: &Args) -> Result<Option<Arc<Group>>> {
    let fits =
        if args.call.rest.is_empty() && args.workspace.models().is_empty() { vec![args.fit()?] } else { args.fits()? };
    Ok(match &fits[..] {
        [(_, Item { object: Object::Group(set), .. })] if !set.are_rivals => Some(set.clone()),
        _ => None,
    })
}

pub fn on_rows_asked(args: &Args, models: Vec<Named>) -> Result<Vec<Named>> {
    if args.flag("common_rows")? != Some(true) || models.is_empty() {
        return Ok(models);
    }
    let models = on_common_rows(&models, args.progress)?;
    args.rests_on(&models);
    let rows = models[0].model.sample.len();
    args.note([Note::info("common_rows", format!("all models are fitted on the {rows} rows that they share"))]);
    Ok(models)
}

fn sort(table: &mut Table, key: &Expr) -> Result<()> {
    let descending = key.as_call("desc").and_then(|args| if let [only] = args { Some(&only.value) } else { None });
    let column = descending.unwrap_or(key);
    let name = column.to_string();
    let known = table.fields.iter().map(|field| field.name.as_str());
    let field =
        table.field(name.trim_matches('"')).ok_or_else(|| Error::unknown("column", &name, known).at(column.span))?;
    let rows: Vec<usize> =
        ordering(&(&field.cells).into(), descending.is_some(), &Default::default())?.iter().collect();
    table.fields = table.fields.iter().map(|field| field.take(&rows)).collect();
    Ok(())
}
