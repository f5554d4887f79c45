//! Verbs that put questions to a model.

use super::MODEL;
use crate::analysis::{anova, predict};
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::model::Interval;

pub const VERBS: &[Verb] = &[
    Verb {
        name: "anova",
        about: "Test the terms of one model, or each of several models against the one before",
        topic: Topic::Asking,
        params: &[&[
            Param::new("...", Takes::Model, "models; left out, the current one"),
            Param::new("type", Takes::Choice(&["1"]), "1 tests each term after those before it"),
        ]],
        example: Example {
            data: "pressure",
            statements: &["a = lm(pressure ~ temperature)", "b = lm(pressure ~ poly(temperature, 3))", "anova(a, b)"],
        },
        run: |args| {
            args.choice("type")?;
            match &args.models()?[..] {
                [] => anova::sequential(&args.model()?.model),
                [only] => anova::sequential(&only.model),
                models => anova::between(models),
            }
            .map(Into::into)
        },
    },
    Verb {
        name: "predict",
        about: "Predict new rows, or the model's own",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("newdata", Takes::Data, "the rows to predict"),
            Param::new(
                "interval",
                Takes::Choice(&["confidence", "prediction", "none"]),
                "limits for the mean, or for one new observation",
            ),
            Param::new("level", Takes::Value, "of the limits; the model's if left out"),
        ]],
        example: Example {
            data: "cars",
            statements: &[
                "m = lm(log(dist) ~ log(speed))",
                "predict(m, data.frame(speed = c(10, 20)), interval = \"prediction\")",
            ],
        },
        run: |args| {
            let (model, data) = (args.model()?.model, args.dataset("newdata")?);
            let interval = match args.choice("interval")? {
                Some("confidence") => Some(Interval::Confidence),
                Some("prediction") => Some(Interval::Prediction),
                _ => None,
            };
            let level = args.level()?.unwrap_or(model.spec.level);
            Ok(predict::predict(&model, data.as_deref(), interval, level, args.progress)?.into())
        },
    },
];
