//! Verbs that ask whether a model can be trusted.

use super::look::{LOOK, restyled};
use super::places::coordinates;
use super::{MODEL, SEED};
use crate::analysis::roc::Roc;
use crate::analysis::validation::cross_validate;
use crate::analysis::{check, collinearity, influence};
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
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
                missing.map_or(Ok(values.clone()), |(row, _)| {
                    Err(error!("`{order}` is missing in row {row}").at(order.span))
                })
            })?;
            Ok(check::check(
                &named,
                order.as_ref().map(|order| &order[..]),
                coordinates(args, &named.model)?.as_ref(),
                args.progress,
            )?
            .into())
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
        about: "Cross-validate: predict each row from a fit without it",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("folds", Takes::Value, "how many, or \"loo\" for one row at a time; 10 if left out"),
            SEED,
        ]],
        example: Example { data: "cars", statements: &["m = lm(log(dist) ~ log(speed))", "cv(m, folds = \"loo\")"] },
        run: |args| {
            Ok(cross_validate(&args.model()?.model, args.folds(Some(10))?, args.seed()?, args.progress)?
                .report()
                .into())
        },
    },
];
