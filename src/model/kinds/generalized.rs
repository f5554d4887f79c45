//! `glm`: any family, with terms for its parameters, with Firth's penalty or with robust standard errors.

use super::arguments::{
    BY, CONTRASTS, FAMILY, FORMULA, OFFSET, PARAMETER_TERMS, SAMPLE, SEARCH, errors_label, family, logical,
    parameter_terms, with_parameter_terms,
};
use super::in_r::{given_df, glmmtmb, numbers, usual_anova};
use super::{InR, LM, MenuEntry, ModelKind, RCall, RCode, RPrediction, Roles, standard_errors};
use crate::bail;
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::family::{FAMILIES, FamilyKind};
use crate::model::{Exponential, Family, Link, Model, Parts, Penalty};

pub static GLM: ModelKind = ModelKind {
    verb: "glm",
    about: "Fit a generalized linear model",
    params: &[
        &[FORMULA, FAMILY],
        SAMPLE,
        &[BY, Param::new("firth", Takes::Flag, "reduce the bias, which also keeps estimates finite")],
        standard_errors::PARAMS,
        &[OFFSET, SEARCH, CONTRASTS],
        PARAMETER_TERMS,
    ],
    example: Example { data: "prevalence", statements: &["glm(prevalence ~ month1 + month2, family = binomial)"] },
    parse: |args| {
        let penalty = (args.flag("firth")? == Some(true)).then_some(Penalty::Firth);
        let standard_errors = standard_errors::parse(args)?;
        let family = family(args)?.unwrap_or(Family::GAUSSIAN);
        // A dispersion beside the family of a linear model is `lm`'s, by maximum likelihood.
        let kind = if family.is_linear() && args.given("dispersion").is_some() { &LM } else { &GLM };
        Ok(with_parameter_terms(args, Parts { family, penalty, standard_errors, ..Parts::of(kind) }))
    },
    options: |parts| {
        let own = vec![("family", Some(parts.family.to_expr())), ("firth", parts.penalty.map(|_| logical(true)))];
        [own, parameter_terms(parts), standard_errors::options(&parts.standard_errors)].concat()
    },
    label: |parts| {
        let Parts { family, penalty, standard_errors, .. } = parts;
        let link = (!family.has_default_link()).then(|| family.link.name());
        let words = [Some(family.name()), link, penalty.map(|_| "Firth"), standard_errors::label(standard_errors)];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ") + &errors_label(parts)
    },
    with_family: Some("glm"),
    without_family: "lm",
    menu: || {
        let entry = |&kind: &&'static FamilyKind| MenuEntry {
            family: Some(Family::of(kind)),
            ..MenuEntry::new(kind.key, kind.name, kind.about)
        };
        FAMILIES.iter().map(entry).collect()
    },
    roles: Roles::USUAL,
    in_r: Some(InR {
        call,
        summary: "summary",
        names_rows: true,
        anova,
        prediction: RPrediction::WithStandardErrors,
        means: given_df,
    }),
};

fn call(model: &Model) -> Result<RCall> {
    let family = model.family();
    if family.exponential().is_none() {
        return glmmtmb(model);
    }
    let link = (!family.has_default_link()).then(|| Arg::named("link", Expr::text(family.link.name())));
    // R's own start can lie outside the range of these links.
    let estimates = model.estimates.coefficients();
    let needs_start = link.is_some() && matches!(family.link, Link::Identity | Link::Log | Link::Sqrt | Link::Inverse);
    let start = (needs_start && estimates.iter().all(|value| value.is_finite()))
        .then(|| Arg::named("start", numbers(estimates)));
    if family.is(Exponential::NegativeBinomial) && family.has_known_scale() {
        if family.free_count() == 0 {
            bail!("beside a given theta, R's glm estimates a dispersion, as negative.binomial(theta) does here");
        }
        return Ok(("glm.nb", link.into_iter().chain(start).collect()));
    }
    let firth = [Arg::named("method", Expr::text("brglmFit")), Arg::named("type", Expr::text("AS_mean"))];
    let method = model.spec.parts.penalty.map(|_| firth);
    let family = Arg::named("family", family.to_call());
    Ok(("glm", [family].into_iter().chain(start).chain(method.into_iter().flatten()).collect()))
}

fn anova(model: &Model, fit: &str, kind: u8) -> Result<RCode> {
    let has_known_scale = model.family().has_known_scale();
    Ok(match (model.spec.parts.penalty, kind) {
        _ if model.family().in_glmmtmb().is_some() => {
            let comment = Some("R's tests here are Wald's and not sequential, where yhat's are by likelihood ratio.");
            RCode { code: usual_anova(fit, kind.max(2), ""), comment }
        }
        (Some(_), 1) => bail!("R has no sequential Wald tests of this fit, but it has those of type 2 and 3"),
        (Some(_), _) => usual_anova(fit, kind, ", test.statistic = \"Wald\"").into(),
        (None, 1) => format!("anova({fit}, test = \"{}\")", if has_known_scale { "Chisq" } else { "F" }).into(),
        (None, _) => usual_anova(fit, kind, if has_known_scale { "" } else { ", test.statistic = \"F\"" }).into(),
    })
}
