//! Verbs that choose a model's terms.

use std::sync::Arc;

use super::refit::with_new_columns;
use super::{MODEL, SEED};
use crate::analysis::selection;
use crate::data::Dataset;
use crate::data::eval::Call;
use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::{Criterion, Model, SearchMethod, Stepwise, TermSearch};

const CRITERION: &[Param] = &[
    Param::new("criterion", Takes::Choice(&["aic", "bic", "aicc"]), "what is minimized"),
    Param::new("k", Takes::Value, "the penalty for each coefficient, in the place of AIC's 2"),
];

pub const VERBS: &[Verb] = &[
    Verb {
        name: "step",
        about: "Add and drop terms one at a time, while the criterion improves",
        topic: Topic::Fitting,
        params: &[
            &[
                MODEL,
                Param::new(
                    "scope",
                    Takes::Columns,
                    "the largest model, ~ a * b, or list(lower = ~ a, upper = ~ a * b)",
                ),
                Param::new(
                    "direction",
                    Takes::Choice(&["both", "backward", "forward"]),
                    "left out, both with a scope, else backward",
                ),
            ],
            CRITERION,
        ],
        example: Example { data: "mtcars", statements: &["step(lm(mpg ~ 1), scope = ~ (wt + hp + qsec)^2)"] },
        run: |args| {
            let direction =
                args.choice("direction")?.unwrap_or(if args.get("scope").is_some() { "both" } else { "backward" });
            if direction == "forward" && args.get("scope").is_none() {
                return Err(error!("there is no term to add").hint("name some, as in scope = ~ a + b"));
            }
            let rule = rule(args, direction != "backward", direction != "forward")?;
            let (_, search, data) = search(args, SearchMethod::Stepwise(rule))?;
            let (model, report) = selection::step(&search, rule, &data, args.progress)?;
            Ok(Output::new(Object::Model(Arc::new(model)), report))
        },
    },
    Verb {
        name: "subsets",
        about: "Find the best linear model of each size, and fit the one of least BIC",
        topic: Topic::Fitting,
        params: &[&[
            MODEL,
            Param::new("max_terms", Takes::Value, "the largest size; left out, all of the model's terms"),
        ]],
        example: Example { data: "mtcars", statements: &["subsets(lm(mpg ~ .), max_terms = 5)"] },
        run: |args| {
            let most_terms = args.count("max_terms", 1)?.unwrap_or(usize::MAX);
            let (model, search, _) = search(args, SearchMethod::Subsets { most_terms })?;
            let (model, report) = selection::subsets(&model, &search, most_terms, args.progress)?;
            Ok(Output::new(Object::Model(Arc::new(model)), report))
        },
    },
    Verb {
        name: "drop1",
        about: "Test each term that can be dropped",
        topic: Topic::Asking,
        params: &[&[MODEL], CRITERION],
        example: Example { data: "severity", statements: &["drop1(lm(disease ~ .))"] },
        run: |args| single_terms(args, rule(args, false, true)?),
    },
    Verb {
        name: "add1",
        about: "Test each term that can be added",
        topic: Topic::Asking,
        params: &[&[MODEL, Param::new("scope", Takes::Columns, "the terms to try, as in ~ . + x or ~ .^2")], CRITERION],
        example: Example {
            data: "severity",
            statements: &["m = lm(disease ~ temperature)", "add1(m, ~ . + rel.humidity + rainfall)"],
        },
        run: |args| {
            args.expr("scope")?;
            single_terms(args, rule(args, true, false)?)
        },
    },
    Verb {
        name: "stability",
        about: "Repeat the stepwise search that gave a model on bootstrap samples",
        topic: Topic::Asking,
        params: &[&[MODEL, Param::new("resamples", Takes::Value, "how many; 200 if left out"), SEED]],
        example: Example { data: "mtcars", statements: &["m = step(lm(mpg ~ .))", "stability(m)"] },
        run: |args| {
            let resamples = args.count_between("resamples", 1, 100_000)?.unwrap_or(200);
            Ok(selection::stability(&args.model()?.model, resamples, args.seed()?, args.progress)?.into())
        },
    },
];

fn single_terms(args: &Args, rule: Stepwise) -> Result<Output> {
    let (model, search, data) = search(args, SearchMethod::Stepwise(rule))?;
    Ok(selection::single_terms(&model, &search, rule, &data, args.progress)?.into())
}

/// The model, what to search from it, and its data with any newer columns that the scope names.
fn search(args: &Args, method: SearchMethod) -> Result<(Arc<Model>, TermSearch, Arc<Dataset>)> {
    let model = args.model()?.model;
    model.design()?;
    let (lower, upper) = match args.get("scope") {
        Some(scope) if scope.as_call("list").is_some() => {
            Call::new(scope, &["lower", "upper"]).map(|call| (call.get("lower"), call.get("upper")))?
        }
        upper => (None, upper),
    };
    let one_sided = |right: Expr| Expr::from(Node::Unary(Op::Tilde, right.into()));
    let lower = lower.cloned().unwrap_or_else(|| one_sided(Expr::number(1.0)));
    let upper = upper.cloned().unwrap_or_else(|| one_sided(Expr::name(".")));
    let data = with_new_columns(args, model.data().clone(), [&upper].into_iter());
    let mut start = model.spec.clone();
    if let Some(scope) = args.get("scope") {
        start.environment = args.workspace.extending(start.environment, scope);
    }
    let search = TermSearch { start, lower, upper, method };
    Ok((model, search, data))
}

fn rule(args: &Args, adds: bool, drops: bool) -> Result<Stepwise> {
    let criterion = match (args.choice("criterion")?, args.not_negative("k")?) {
        (None | Some("aic"), k) => Criterion::Aic(k.unwrap_or(2.0)),
        (_, Some(_)) => return Err(error!("`k` is the penalty of the AIC").hint("give either `criterion` or `k`")),
        (Some("bic"), _) => Criterion::Bic,
        _ => Criterion::Aicc,
    };
    Ok(Stepwise { adds, drops, criterion })
}
