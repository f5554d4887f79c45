//! `lasso`: coefficients shrunk toward zero, some of them all the way.

use super::arguments::{BY, CONTRASTS, FORMULA, OFFSET, SAMPLE, SEARCH, family};
use super::{InR, MenuEntry, ModelKind, RCall, RPrediction, Roles};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::{Family, Model, Parts, Penalty};

const FAMILIES: [&str; 7] =
    ["gaussian", "binomial", "quasibinomial", "poisson", "quasipoisson", "Gamma", "inverse.gaussian"];

pub static LASSO: ModelKind = ModelKind {
    verb: "lasso",
    about: "Fit a model whose coefficients are shrunk, some of them to zero, also with more columns than rows",
    params: &[
        &[
            FORMULA,
            Param::new("family", Takes::Choice(&FAMILIES), "also with a link, as in Gamma(link = \"log\")"),
            Param::new(
                "alpha",
                Takes::Value,
                "the lasso's share of the penalty, the rest being ridge's; 1 if left out",
            ),
            Param::new("lambda", Takes::Value, "the penalty; left out, the one of least error in 10 folds"),
            Param::new("seed", Takes::Value, "of the random folds; 1 if left out"),
        ],
        SAMPLE,
        &[OFFSET, SEARCH, CONTRASTS, BY],
    ],
    example: Example { data: "mtcars", statements: &["lasso(mpg ~ .)"] },
    parse: |args| {
        let penalty = Penalty::Lasso {
            alpha: args.number("alpha", "from 0 to 1", &|alpha| (0.0..=1.0).contains(&alpha))?.unwrap_or(1.0),
            lambda: args.number("lambda", "zero or more", &|lambda| lambda >= 0.0 && lambda.is_finite())?,
            seed: args.count("seed", 0)?.unwrap_or(1) as u64,
        };
        Ok(Parts { family: family(args)?.unwrap_or(Family::GAUSSIAN), penalty: Some(penalty), ..Parts::of(&LASSO) })
    },
    options: |parts| {
        let Some(Penalty::Lasso { alpha, lambda, seed }) = parts.penalty else { return Vec::new() };
        vec![
            ("family", parts.named_family().map(Family::to_expr)),
            ("alpha", (alpha != 1.0).then(|| Expr::number(alpha))),
            ("lambda", lambda.map(Expr::number)),
            ("seed", (seed != 1 && lambda.is_none()).then(|| Expr::number(seed as f64))),
        ]
    },
    label: |parts| {
        let name = if alpha(parts) == 1.0 { "lasso" } else { "elastic net" };
        parts.named_family().map_or(name.into(), |family| format!("{} {name}", family.name()))
    },
    with_family: Some("lasso"),
    without_family: "lasso",
    menu: || vec![MenuEntry::new('Z', "lasso", "shrunk, keeping only the terms that predict")],
    roles: Roles::USUAL,
    in_r: Some(InR {
        call,
        summary: "coef",
        names_rows: true,
        anova: |_, _, _| Err(error!("R's glmnet has no tests")),
        prediction: RPrediction::EstimatesOnly,
        means: |_| None,
    }),
};

fn alpha(parts: &Parts) -> f64 {
    if let Some(Penalty::Lasso { alpha, .. }) = parts.penalty { alpha } else { 1.0 }
}

fn call(model: &Model) -> Result<RCall> {
    let options =
        [Arg::named("family", model.family().to_call()), Arg::named("alpha", Expr::number(alpha(&model.spec.parts)))];
    let lambda = model.fit.penalty().map(|lambda| Arg::named("lambda", Expr::number(lambda)));
    Ok(("by_glmnet", options.into_iter().chain(lambda).collect()))
}
