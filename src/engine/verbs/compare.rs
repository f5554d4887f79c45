//! Verbs that set models side by side.

use crate::analysis::coef_table::coef_table;
use crate::analysis::comparable::on_common_rows;
use crate::analysis::compare::compare;
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::report::Note;

pub const VERBS: &[Verb] = &[
    Verb {
        name: "compare",
        about: "Rank models by AIC, with their likelihoods on one scale",
        topic: Topic::Comparing,
        params: &[&[
            Param::new("...", Takes::Model, "models; left out, all of them"),
            Param::new("common_rows", Takes::Flag, "fit them again on the rows that they share"),
        ]],
        example: Example {
            data: "cars",
            statements: &["a = lm(dist ~ speed)", "b = lm(sqrt(dist) ~ speed)", "compare(a, b)"],
        },
        run: |args| {
            let mut models = args.models_or_all()?;
            if args.flag("common_rows")? == Some(true) {
                models = on_common_rows(&models, args.progress)?;
                args.rests_on(&models);
                let rows = models[0].model.sample.len();
                args.note([Note::info(
                    "common_rows",
                    format!("all models are fitted on the {rows} rows that they share"),
                )]);
            }
            Ok(compare(&models).into())
        },
    },
    Verb {
        name: "coef_table",
        about: "Set the estimates of models side by side, as papers print them",
        topic: Topic::Comparing,
        params: &[&[Param::new(
            "...",
            Takes::Model,
            "models, which `Full = m2` gives headings; left out, all of them",
        )]],
        example: Example {
            data: "mtcars",
            statements: &["a = lm(mpg ~ wt)", "b = lm(mpg ~ wt + hp)", "coef_table(Weight = a, Both = b)"],
        },
        run: |args| Ok(coef_table(&args.models_or_all()?).into()),
    },
];
