//! `lmer` and `glmer`: random terms, without a family and with one.

use super::arguments::{
    BY, CONTRASTS, ERRORS, EXACT, FAMILY, FORMULA, METHOD, OFFSET, PARAMETER_TERMS, SAMPLE, SEARCH, errors,
    errors_label, exact, family, is_exact, logical, parameter_terms, with_errors, with_parameter_terms,
};
use super::in_r::{CHI_SQUARE_FOR_F, given_df, glmmtmb, usual_anova};
use super::{Arguments, Grouping, InR, MenuEntry, ModelKind, RCall, RCode, RPrediction, Roles};
use crate::error::Result;
use crate::lang::{Arg, Example, Expr, Param, Takes};
use crate::model::{Exponential, Family, Model, Parts};

const KENWARD_ROGER: &str = "kenward-roger";

pub static LMER: ModelKind = ModelKind {
    verb: "lmer",
    about: "Fit a linear mixed model, with random terms such as (1 + x | group)",
    params: &[
        &[FORMULA, METHOD],
        SAMPLE,
        &[Param::new("REML", Takes::Flag, "FALSE is method = \"ML\""), SEARCH, OFFSET, CONTRASTS, BY],
        ERRORS,
        &[Param::new(
            "df",
            Takes::Choice(&["satterthwaite", KENWARD_ROGER]),
            "the second also inflates the standard errors, for small samples",
        )],
        &[EXACT],
    ],
    example: Example { data: "wheat2", statements: &["lmer(yield ~ latitude + (1 | variety) + (1 | Block))"] },
    parse: |args| {
        let is_restricted = args.choice("method")? != Some("ML") && args.flag("REML")? != Some(false);
        let is_kenward_roger = args.choice("df")? == Some(KENWARD_ROGER);
        if is_kenward_roger && !is_restricted {
            return Err(crate::error!("Kenward and Roger's method needs a fit by REML").hint("leave out `df`, or ML"));
        }
        let is_exact = is_exact(args)?;
        with_errors(
            args,
            Parts { has_random_terms: true, is_restricted, is_kenward_roger, is_exact, ..Parts::of(&LMER) },
        )
    },
    options: |parts| {
        let method = ("method", (!parts.is_restricted).then(|| Expr::text("ML")));
        let df = ("df", parts.is_kenward_roger.then(|| Expr::text(KENWARD_ROGER)));
        errors(parts).into_iter().chain([method, df, exact(parts)]).collect()
    },
    label: |parts| format!("lmer{}", errors_label(parts)),
    with_family: Some("glmer"),
    without_family: "lmer",
    menu: || vec![MenuEntry::new('m', "mixed", "linear, with a random intercept for each group")],
    roles: Roles { groups: Grouping::Random, ..Roles::USUAL },
    in_r: Some(InR {
        call: |model| Ok(("lmer", vec![Arg::named("REML", logical(model.spec.parts.is_restricted))])),
        summary: "summary",
        names_rows: true,
        anova: |_, fit, kind| {
            Ok(match kind {
                1 => format!("anova({fit}, ddf = \"lme4\")").into(),
                2 => RCode { code: usual_anova(fit, kind, ""), comment: Some(CHI_SQUARE_FOR_F) },
                _ => format!("anova({fit}, type = 3)").into(),
            })
        },
        prediction: RPrediction::EstimatesOnly,
        means: |_| Some("lmer.df = \"satterthwaite\", lmerTest.limit = Inf".into()),
    }),
};

pub static GLMER: ModelKind = ModelKind {
    verb: "glmer",
    about: "Fit a generalized linear mixed model",
    params: &[&[FORMULA, FAMILY], SAMPLE, &[SEARCH, OFFSET, CONTRASTS, BY], PARAMETER_TERMS, &[EXACT]],
    example: Example { data: "mtcars", statements: &["glmer(carb ~ wt + (1 | gear), family = poisson)"] },
    parse,
    options: |parts| {
        [vec![("family", Some(parts.family.to_expr()))], parameter_terms(parts), vec![exact(parts)]].concat()
    },
    label: |parts| format!("glmer {}{}", parts.family.name(), errors_label(parts)),
    with_family: Some("glmer"),
    without_family: "lmer",
    menu: || {
        let entry = |key, name, family, about| MenuEntry {
            family: Family::new(family, None).ok(),
            ..MenuEntry::new(key, name, about)
        };
        vec![
            entry('y', "mixed binomial", "binomial", "the same, for yes or no"),
            entry('C', "mixed poisson", "poisson", "the same, for counts"),
            entry('U', "mixed beta", "beta", "the same, for measured shares"),
            entry('Y', "mixed betabinomial", "betabinomial", "the same, for successes in clumps"),
            entry('X', "mixed ordinal", "ordinal", "the same, for ratings"),
            entry('6', "mixed weibull", "weibull", "the same, for times that may be cut short"),
            entry('7', "mixed lognormal", "lognormal", "the same, for values below a limit"),
            entry('8', "mixed loglogistic", "loglogistic", "the same, for times with a long tail"),
        ]
    },
    roles: Roles { groups: Grouping::Random, ..Roles::USUAL },
    in_r: Some(InR {
        call,
        summary: "summary",
        names_rows: true,
        anova,
        prediction: RPrediction::EstimatesOnly,
        means: given_df,
    }),
};

/// Reads the arguments of `glmer`. With the family of a linear model the fit is `lmer`, by maximum likelihood.
fn parse(args: &dyn Arguments) -> Result<Parts> {
    args.required("family")?;
    let family = family(args)?.map_or(Family::GAUSSIAN, Family::with_random_effects);
    let kind = if family.is_linear() { &LMER } else { &GLMER };
    Ok(with_parameter_terms(
        args,
        Parts { family, has_random_terms: true, is_exact: is_exact(args)?, ..Parts::of(kind) },
    ))
}

fn call(model: &Model) -> Result<RCall> {
    let family = model.family();
    Ok(match family.exponential() {
        None => glmmtmb(model)?,
        Some(_) if family.is(Exponential::NegativeBinomial) && family.free_count() == 0 => {
            let given = Family::negative_binomial(family.parameters()[0])?.with_link(family.link.name())?;
            ("glmer", vec![Arg::named("family", given.to_call())])
        }
        Some(_) if family.is(Exponential::NegativeBinomial) => {
            if !family.has_default_link() {
                crate::bail!("R's glmer.nb has only the log link");
            }
            ("glmer.nb", Vec::new())
        }
        Some(_) => ("glmer", vec![Arg::named("family", family.to_expr())]),
    })
}

fn anova(model: &Model, fit: &str, kind: u8) -> Result<RCode> {
    if model.estimates.separation.is_some() {
        let comment = Some("Some estimates are infinite, so the tests are by likelihood ratio; these are of type 2.");
        return Ok(RCode { code: format!("drop1({fit}, test = \"Chisq\")"), comment });
    }
    if kind == 1 && model.family().in_glmmtmb().is_some() {
        crate::bail!("glmmTMB has no sequential tests, but car has those of type 2 and 3");
    }
    Ok(RCode { code: usual_anova(fit, kind, ""), comment: (kind == 1).then_some(CHI_SQUARE_FOR_F) })
}
