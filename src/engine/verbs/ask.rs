//! Verbs that put questions to a model.

use std::sync::Arc;

use super::MODEL;
use super::compare::{COMMON_ROWS, on_rows_asked};
use crate::analysis::anova::{Anova, SumOfSquares, anova};
use crate::analysis::predict::{self, PredictOptions};
use crate::analysis::{Named, inference, nested, pooling};
use crate::bail;
use crate::engine::args::Args;
use crate::engine::{Example, Group, Item, Object, Param, Takes, Topic, Verb};
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::{Interval, Model};

pub const LEVEL: Param = Param::new("level", Takes::Value, "of the limits; the model's if left out");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "anova",
        about: "Test the terms of one model, each of several models against the one before, or a fit against one by groups",
        topic: Topic::Asking,
        params: &[&[
            Param::new("...", Takes::Model, "models; left out, the current one"),
            Param::new(
                "type",
                Takes::Choice(&["1", "2", "3"]),
                "each term after those before it, after those that do not contain it, or after all",
            ),
            COMMON_ROWS,
        ]],
        example: Example {
            data: "pressure",
            statements: &["a = lm(pressure ~ temperature)", "b = lm(pressure ~ poly(temperature, 3))", "anova(a, b)"],
        },
        run: |args| {
            let adjusted = adjustment(args)?;
            if let Some((pooled, name, set)) = pooled_and_set(args)? {
                if let Some(failure) = set.failures.first() {
                    bail!("the test needs every group, and {} in {name} was {}", failure.label, failure.reason);
                }
                args.rests_on(std::slice::from_ref(&pooled));
                return Ok(pooling::against_groups(&pooled, &name, &set.heading, &set.members, args.progress)?.into());
            }
            match &on_rows_asked(args, args.single_models()?)?[..] {
                [] => anova(&args.model()?.model, adjusted, args.progress).map(Anova::report),
                [only] => anova(&only.model, adjusted, args.progress).map(Anova::report),
                models => nested::between(models, args.progress),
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
                Takes::Choice(&["confidence", "prediction", "both", "none"]),
                "limits for the mean, or for one new observation",
            ),
            Param::new("type", Takes::Choice(&["response", "link"]), "the scale of a glm's predictions"),
            LEVEL,
        ]],
        example: Example {
            data: "cars",
            statements: &[
                "m = lm(log(dist) ~ log(speed))",
                "predict(m, data.frame(speed = c(10, 20)), interval = \"prediction\")",
            ],
        },
        run: |args| {
            let model = args.model()?.model;
            let data = args.dataset("newdata")?;
            Ok(predict::predict(&model, data.as_deref(), wanted(args, &model)?, args.progress)?.into())
        },
    },
    Verb {
        name: "confint",
        about: "Confidence intervals of the coefficients; by profile likelihood for glm and nls",
        topic: Topic::Asking,
        params: &[&[MODEL, LEVEL]],
        example: Example { data: "mtcars", statements: &["m = glm(am ~ wt, family = binomial)", "confint(m)"] },
        run: |args| {
            let model = args.model()?.model;
            Ok(inference::confint(&model, args.level()?.unwrap_or(model.spec.level), args.progress)?.into())
        },
    },
    Verb {
        name: "vcov",
        about: "The covariances of the coefficients",
        topic: Topic::Asking,
        params: &[&[MODEL]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ .)", "vcov(m)"] },
        run: |args| Ok(inference::vcov(&args.model()?.model)?.into()),
    },
    Verb {
        name: "test",
        about: "Test equations among the coefficients, all at once",
        topic: Topic::Asking,
        params: &[&[
            MODEL,
            Param::new("...", Takes::Columns, "equations; a coefficient such as `factor(cyl)6` goes in backticks"),
        ]],
        example: Example {
            data: "severity",
            statements: &["m = lm(disease ~ .)", "test(m, temperature == rel.humidity, rainfall == 0)"],
        },
        run: |args| {
            let model = args.model()?.model;
            let equation = |arg: &&crate::lang::Arg| match &arg.name {
                Some(name) => {
                    Expr { span: arg.value.span, ..Expr::binary(Op::Equal, Expr::name(name), arg.value.clone()) }
                }
                None => arg.value.clone(),
            };
            let equations: Vec<Expr> = args.call.rest.iter().map(equation).collect();
            Ok(args.on(None, |scope| inference::test(&model, &equations.iter().collect::<Vec<_>>(), scope))?.into())
        },
    },
];

/// What `anova` is to test each term after.
pub fn adjustment(args: &Args) -> Result<SumOfSquares> {
    Ok(match args.choice("type")? {
        Some("2") => SumOfSquares::Hierarchical,
        Some("3") => SumOfSquares::Marginal,
        _ => SumOfSquares::Sequential,
    })
}

/// What `predict` is asked for.
pub fn wanted(args: &Args, model: &Model) -> Result<PredictOptions> {
    let intervals: &[Interval] = match args.choice("interval")? {
        Some("confidence") => &[Interval::Confidence],
        Some("prediction") => &[Interval::Prediction],
        Some("both") => &[Interval::Confidence, Interval::Prediction],
        _ => &[],
    };
    if !intervals.is_empty() && model.spec.parts.is_lasso() {
        let instead = "leave out `interval`; cv() tells how far its predictions are off";
        return Err(model.spec.parts.refusal("has no intervals", instead));
    }
    let level = args.level()?.unwrap_or(model.spec.level);
    let on_link = args.choice("type")? == Some("link");
    Ok(PredictOptions { intervals, level, on_link })
}

/// For `anova(pooled, set)`, in either order: the single fit, and the set with its name.
pub fn pooled_and_set(args: &Args) -> Result<Option<(Named, String, Arc<Group>)>> {
    if args.call.rest.len() != 2 {
        return Ok(None);
    }
    let mut fits = args.fits()?;
    fits.sort_by_key(|(_, item)| matches!(item.object, Object::Group(_)));
    Ok(match &fits[..] {
        [(name, Item { object: Object::Model(model), .. }), (whole, Item { object: Object::Group(set), .. })]
            if !set.are_rivals =>
        {
            Some((Named { name: name.clone(), model: model.clone() }, whole.clone(), set.clone()))
        }
        _ => None,
    })
}

/// The factors of `c(a, b)`, `a:b` or `~ a * b`.
pub fn crossed(expr: &Expr) -> Vec<&Expr> {
    match &expr.node {
        Node::Unary(Op::Tilde, _) | Node::Binary(Op::Colon | Op::Multiply | Op::Add, ..) => {
            expr.children().into_iter().flat_map(crossed).collect()
        }
        _ => expr.items(),
    }
}
