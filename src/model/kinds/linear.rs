//! `lm`: least squares, with classical, robust or clustered standard errors.

use super::arguments::{
    BY, CONTRASTS, ERRORS, FORMULA, METHOD, OFFSET, SAMPLE, SEARCH, errors, errors_label, with_errors,
};
use super::in_r::{given_df, usual_anova};
use super::{InR, MenuEntry, ModelKind, RPrediction, Roles, standard_errors};
use crate::lang::{Arg, Example, Expr};
use crate::model::{Model, Parts};
use crate::num::summary::rounded;
use crate::num::vector::norm;

pub static LM: ModelKind = ModelKind {
    verb: "lm",
    about: "Fit a linear model",
    params: &[&[FORMULA], SAMPLE, &[BY], standard_errors::PARAMS, &[OFFSET, SEARCH, CONTRASTS], ERRORS, &[METHOD]],
    example: Example { data: "mtcars", statements: &["lm(log(mpg) ~ wt * factor(am))"] },
    parse: |args| {
        let parts = with_errors(args, Parts { standard_errors: standard_errors::parse(args)?, ..Parts::of(&LM) })?;
        let is_restricted = args.choice("method")?.map_or(parts.has_structured_errors(), |method| method == "REML");
        Ok(Parts { is_restricted, ..parts })
    },
    options: |parts| {
        // REML is the default where the errors have parameters.
        let name = if parts.is_restricted { "REML" } else { "ML" };
        let method = ("method", (parts.is_restricted != parts.has_structured_errors()).then(|| Expr::text(name)));
        standard_errors::options(&parts.standard_errors).into_iter().chain(errors(parts)).chain([method]).collect()
    },
    label: |parts| {
        let robust = standard_errors::label(&parts.standard_errors).map(|label| format!(" {label}"));
        format!("lm{}", robust.unwrap_or_else(|| errors_label(parts)))
    },
    with_family: Some("glm"),
    without_family: "lm",
    menu: || vec![MenuEntry::new('l', "linear", "least squares")],
    roles: Roles::USUAL,
    in_r: Some(InR {
        call: |model| Ok(("lm", Vec::from_iter(rank_tolerance(model)))),
        summary: "summary",
        names_rows: true,
        anova: |_, fit, kind| Ok(usual_anova(fit, kind, "").into()),
        prediction: RPrediction::WithStandardErrors,
        means: |model| given_df(model).filter(|_| model.spec.parts.has_robust_errors()),
    }),
};

/// The argument with which R's `lm` keeps a nearly collinear column, as yhat does, if the model has one.
fn rank_tolerance(model: &Model) -> Option<Arg> {
    /// Ten times the share of a column's length below which R drops it.
    const NEAR_ALIASING: f64 = 1e-6;
    /// The relative rounding error of a decomposition, with a wide margin.
    const ROUNDING: f64 = 1e-13;
    let factor = &model.estimates.r_factor;
    let shares = factor.kept.iter().enumerate().map(|(row, &column)| {
        let column = factor.column(column);
        column[row].abs() / norm(column)
    });
    let least = shares.fold(1.0, f64::min);
    // An aliased column must still be dropped, so the tolerance has to exceed the rounding error that is left of it.
    let is_dropped = |aliased: usize| {
        let parts = factor.null_vector(aliased).into_iter().enumerate();
        let size: f64 = parts.map(|(column, weight)| weight.abs() * norm(factor.column(column))).sum();
        ROUNDING * size <= least * norm(factor.column(aliased))
    };
    (least < NEAR_ALIASING && factor.aliased().all(is_dropped))
        .then(|| Arg::named("tol", Expr::number(rounded(least / 10.0, 1))))
}
