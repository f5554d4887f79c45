//! `ridge`: least squares with the coefficients shrunk toward zero.

use super::arguments::{BY, CONTRASTS, FORMULA, SAMPLE, SEARCH};
use super::{InR, MenuEntry, ModelKind, RCall, RPrediction, Roles};
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::{Model, Parts, Penalty};
use crate::{bail, error};

pub static RIDGE: ModelKind = ModelKind {
    verb: "ridge",
    about: "Fit a linear model whose coefficients are shrunk toward zero",
    params: &[
        &[
            FORMULA,
            Param::new("lambda", Takes::Value, "the penalty; left out, the one of least generalized cross-validation"),
        ],
        SAMPLE,
        &[SEARCH, CONTRASTS, BY],
    ],
    example: Example { data: "mtcars", statements: &["ridge(mpg ~ wt + disp + hp + cyl)"] },
    parse: |args| {
        let lambda = args.number("lambda", "zero or more", &|lambda| lambda >= 0.0 && lambda.is_finite())?;
        Ok(Parts { penalty: Some(Penalty::Ridge { lambda }), ..Parts::of(&RIDGE) })
    },
    options: |parts| vec![("lambda", parts.penalty.and_then(Penalty::lambda).map(Expr::number))],
    label: |_| "ridge".into(),
    with_family: None,
    without_family: "ridge",
    menu: || vec![MenuEntry::new('r', "ridge", "linear, shrunk against collinearity")],
    roles: Roles::USUAL,
    in_r: Some(InR {
        call,
        summary: "coef",
        names_rows: false,
        anova: |_, _, _| Err(error!("R's lm.ridge has no tests")),
        prediction: RPrediction::None("R's lm.ridge does not predict"),
        means: |_| None,
    }),
};

fn call(model: &Model) -> Result<RCall> {
    if model.spec.weights.is_some() {
        bail!("R's lm.ridge takes no weights");
    }
    Ok(("lm.ridge", Vec::from_iter(model.fit.penalty().map(|lambda| Arg::named("lambda", Expr::number(lambda))))))
}
