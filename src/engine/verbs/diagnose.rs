//! Verbs that ask whether a model can be trusted.

use super::look::{LOOK, restyled};
use super::places::coordinates;
use super::refit::with_new_columns;
use super::{MODEL, SEED};
use crate::analysis::roc::Roc;
use crate::analysis::validation::{cross_validate, on_test_set};
use crate::analysis::{check, collinearity, influence};
use crate::data::Groups;
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::model::kinds::{COORDS, LONLAT};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "check",
        about: "Check a model's assumptions: a verdict on each, and remedies that keep the question",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("order", Takes::Columns, "a column that puts the rows in the order of time"),
            COORDS,
            LONLAT,
        ]],
        example: Example { data: "pressure", statements: &["m = lm(pressure ~ temperature)", "check(m)"] },
        run: |args| {
            let named = args.model()?;
            let order = args.call.optional("order", |order| {
                let values = named.model.sample.rows.pick(&args.variable(named.model.data(), order)?.1);
                let missing = named.model.sample.row_numbers().zip(values.iter()).find(|(_, value)| value.is_nan());
                missing.map_or(Ok(check::Time { column: order.detached(), values: values.clone() }), |(row, _)| {
                    Err(error!("`{order}` is missing in row {row}").at(order.span))
                })
            })?;
            Ok(check::check(&named, order, coordinates(args, &named.model)?.as_ref(), args.progress)?.into())
        },
    },
    Verb {
        name: "vif",
        about: "How much collinearity inflates the variance of each term",
        topic: Topic::Asking,
        params: &[&[MODEL]],
        example: Example { data: "severity", statements: &["vif(lm(disease ~ .))"] },
        run: |args| Ok(collinearity::vif(&args.model()?.model)?.into()),
    },
    Verb {
        name: "influence",
        about: "How much each row pulls on the fit",
        topic: Topic::Asking,
        params: &[&[MODEL]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "influence(m)"] },
        run: |args| Ok(influence::influence(&args.model()?.model, args.progress)?.into()),
    },
    Verb {
        name: "augment",
        about: "The model's data with its fitted values, residuals, leverage and Cook's distance",
        topic: Topic::Data,
        params: &[&[MODEL]],
        example: Example { data: "cars", statements: &["m = lm(dist ~ speed)", "augment(m)"] },
        run: |args| {
            let (data, note) = influence::augment(&args.model()?.model, args.progress)?;
            args.note(note);
            Ok(data.into())
        },
    },
    Verb {
        name: "roc",
        about: "The ROC curve of a binomial fit, and the area under it",
        topic: Topic::Asking,
        params: &[&[MODEL], LOOK],
        example: Example {
            data: "prevalence",
            statements: &["m = glm(prevalence ~ month1 + month2, family = binomial)", "roc(m)"],
        },
        run: |args| restyled(args, Roc::new(&args.model()?.model)?.report()),
    },
    Verb {
        name: "cv",
        about: "Cross-validate: predict each row from a fit without it, or score a test set",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("folds", Takes::Value, "how many, or \"loo\" for one row at a time; 10 if left out"),
            SEED,
            Param::new("by", Takes::Columns, "groups, each of which stays within one fold"),
            Param::new("newdata", Takes::Data, "a test set to score, in the place of folds"),
        ]],
        example: Example { data: "cars", statements: &["m = lm(log(dist) ~ log(speed))", "cv(m, folds = \"loo\")"] },
        run: cv,
    },
];

fn cv(args: &Args) -> Result<Output> {
    let model = &args.model()?.model;
    if let Some(test_set) = args.dataset("newdata")? {
        if let Some(given) = args.get("by").or(args.get("folds")) {
            return Err(error!("a test set is scored whole, so `newdata` takes no `by` or `folds`").at(given.span));
        }
        return Ok(on_test_set(model, &test_set, args.progress)?.report().into());
    }
    let data = with_new_columns(args, model.data().clone(), args.get("by").into_iter());
    let in_sample = |all: Groups| {
        let of_rows = model.sample.rows.iter().map(|row| all.of_row[row] as usize).collect();
        let keys: Vec<_> = all.keys.iter().map(|key| key.take(&of_rows)).collect();
        Groups::new(&keys, model.sample.len(), args.progress)
    };
    let groups = args.groups(&data)?.map(in_sample).transpose()?;
    Ok(cross_validate(model, args.folds(Some(10))?, groups.as_ref(), args.seed()?, args.progress)?.report().into())
}
