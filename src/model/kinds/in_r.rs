//! How R fits and questions a kind of model, for `export_r`.

use crate::error::Result;
use crate::lang::{Arg, Expr, number_text};
use crate::model::{Exponential, Family, Link, Model, Parts};

/// R's function, and its arguments beyond the formula, the data, the subset and the weights.
pub type RCall = (&'static str, Vec<Arg>);

pub struct InR {
    pub call: fn(&Model) -> Result<RCall>,
    /// The function that prints the fit.
    pub summary: &'static str,
    /// Whether R's `fitted` names its values by their rows.
    pub names_rows: bool,
    /// The tests of the terms of the fit in this variable, of type 1, 2 or 3.
    pub anova: fn(&Model, &str, u8) -> Result<RCode>,
    pub prediction: RPrediction,
    /// What emmeans needs to give yhat's degrees of freedom.
    pub means: fn(&Model) -> Option<String>,
}

impl InR {
    /// The counterpart of a model with these parts: its kind's, unless an option needs another package.
    pub fn of(parts: &Parts) -> Option<&'static InR> {
        match (InR::is_by_nlme(parts), parts.has_random_terms) {
            _ if parts.has_absorbed => Some(&FIXEST),
            _ if parts.has_smooths => Some(if parts.has_random_terms { &MIXED_GAM } else { &GAM }),
            _ if parts.family.is_ordinal() && parts.covariance.is_none() => Some(&CLM),
            _ if parts.family.is_for_censoring() && parts.covariance.is_none() => Some(&SURVREG),
            (true, true) => Some(&LME),
            (true, false) => Some(&GLS),
            _ if parts.is_kenward_roger => Some(&KENWARD_ROGER),
            _ => parts.kind.in_r.as_ref(),
        }
    }

    pub fn is_by_nlme(parts: &Parts) -> bool {
        let is_bare_reml = parts.is_restricted && !parts.has_random_terms;
        parts.covariance.is_none() && parts.family.is_linear() && (parts.has_structured_errors() || is_bare_reml)
    }
}

const FIXEST: InR = InR {
    call: |model| match model.spec.parts.named_family() {
        None => Ok(("feols", Vec::new())),
        Some(family) if family.is(Exponential::NegativeBinomial) => {
            crate::bail!("R's fenegbin takes no weights, and its standard errors allow for theta")
        }
        Some(family) => Ok(("feglm", vec![Arg::named("family", family.to_call())])),
    },
    summary: "summary",
    names_rows: false,
    anova: |_, _, _| crate::bail!("R's fixest has no table of tests; its wald() tests coefficients by name"),
    prediction: RPrediction::EstimatesOnly,
    means: given_df,
};

const GLS: InR = InR {
    call: |model| Ok(("gls", nlme_options(model, "glsControl"))),
    summary: "summary",
    names_rows: true,
    anova: |_, fit, kind| {
        Ok(RCode { code: usual_anova(fit, kind, ""), comment: (kind > 1).then_some(CHI_SQUARE_FOR_F) })
    },
    prediction: RPrediction::EstimatesOnly,
    means: |_| None,
};

const LME: InR = InR {
    call: |model| Ok(("lme", nlme_options(model, "lmeControl"))),
    anova: |_, fit, kind| {
        let comment =
            Some("nlme takes its degrees of freedom from the levels of nesting, and not by Satterthwaite's method.");
        Ok(RCode { code: usual_anova(fit, kind, ""), comment })
    },
    prediction: RPrediction::None("nlme predicts for one level of nesting at a time"),
    ..GLS
};

const KENWARD_ROGER: InR = InR {
    call: |_| Ok(("lmer", Vec::new())),
    summary: "summary_by_kenward_roger",
    anova: |_, fit, kind| Ok(format!("anova({fit}, type = {kind}, ddf = \"Kenward-Roger\")").into()),
    means: |_| Some("lmer.df = \"kenward-roger\", pbkrtest.limit = Inf".into()),
    ..GLS
};

const CLM: InR = InR {
    call: |model| {
        if model.spec.parts.has_random_terms && model.link() == Link::Cloglog {
            crate::bail!("some versions of R's clmm fit the loglog link when asked for cloglog");
        }
        if model.spec.parts.has_random_terms && model.terms_of_latent_scale().is_some() {
            crate::bail!("R's clmm has no terms for the scale");
        }
        let link = Arg::named("link", Expr::text(model.link().name()));
        Ok((if model.spec.parts.has_random_terms { "clmm" } else { "clm" }, vec![link]))
    },
    summary: "summary",
    names_rows: false,
    anova: |_, fit, _| {
        let comment = Some("These tests are by likelihood ratio, of each term that no other contains, after the rest.");
        Ok(RCode { code: format!("drop1({fit}, test = \"Chisq\")"), comment })
    },
    prediction: RPrediction::EstimatesOnly,
    means: |_| None,
};

const SURVREG: InR = InR {
    call: |model| {
        if model.spec.parts.has_random_terms {
            crate::bail!("R's survreg has no random terms by Laplace's approximation");
        }
        let control = Expr::call("survreg.control", [Arg::named("maxiter", Expr::number(200.0))]);
        Ok(("survreg", vec![Arg::named("dist", Expr::text(model.family().name())), Arg::named("control", control)]))
    },
    anova: |_, fit, kind| Ok(usual_anova(fit, kind, "").into()),
    means: given_df,
    ..CLM
};

const GAM: InR = InR {
    call: gam,
    summary: "summary",
    names_rows: false,
    anova: |_, fit, _| {
        Ok(RCode { code: format!("anova({fit})"), comment: Some("mgcv tests each term after all others.") })
    },
    prediction: RPrediction::WithStandardErrors,
    means: given_df,
};

const MIXED_GAM: InR = InR { prediction: RPrediction::None("mgcv predicts only for a named group"), ..GAM };

fn gam(model: &Model) -> Result<RCall> {
    let (parts, family) = (&model.spec.parts, model.family());
    if parts.has_structured_errors() || parts.has_parameter_terms() {
        crate::bail!("R's gam has no `correlation`, `dispersion` or `zero`");
    }
    let with_link = |name: &str| Expr::call(name, [Arg::named("link", Expr::text(family.link.name()))]);
    let has_free_shape = family.free_count() == family.parameters().len();
    let family = match family.name() {
        "negbin" if has_free_shape => with_link("nb"),
        "student" if has_free_shape => with_link("scat"),
        "beta" if !family.is_ordered_beta() => with_link("betar"),
        _ if family.exponential().is_some() && !family.is(Exponential::NegativeBinomial) => family.to_call(),
        name => crate::bail!("R's gam has no such fit of the {name} family"),
    };
    Ok(("gam", vec![Arg::named("family", family), Arg::named("method", Expr::text("REML"))]))
}

pub const CHI_SQUARE_FOR_F: &str = "Each chi-square is F times its degrees of freedom.";

fn nlme_options(model: &Model, control: &str) -> Vec<Arg> {
    vec![
        Arg::named("method", Expr::text(if model.spec.parts.is_restricted { "REML" } else { "ML" })),
        Arg::named("na.action", Expr::name("na.omit")),
        Arg::named("control", Expr::call(control, [Arg::named("msMaxIter", Expr::number(500.0))])),
    ]
}

pub struct RCode {
    pub code: String,
    /// A remark for where R's output differs in form from yhat's.
    pub comment: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RPrediction {
    WithStandardErrors,
    EstimatesOnly,
    /// R cannot predict, for this reason.
    None(&'static str),
}

impl From<String> for RCode {
    fn from(code: String) -> RCode {
        RCode { code, comment: None }
    }
}

/// R's own `anova` for type 1, and car's for the others, with its further `options`.
pub fn usual_anova(fit: &str, kind: u8, options: &str) -> String {
    if kind == 1 { format!("anova({fit})") } else { format!("car::Anova({fit}, type = {kind}{options})") }
}

pub fn given_df(model: &Model) -> Option<String> {
    Some(format!("df = {}", number_text(model.estimates.df)))
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> Expr {
    Expr::vector(values.into_iter().map(Expr::number))
}

/// The fit by glmmTMB of a family that R's `glm` lacks. R starts from yhat's estimates, and holds what yhat held.
pub fn glmmtmb(model: &Model) -> Result<RCall> {
    /// The log that stands for an infinite one, which glmmTMB cannot hold.
    const FAR: f64 = 40.0;
    let family: Family = model.family();
    let function =
        family.in_glmmtmb().ok_or_else(|| crate::error!("R has no such fit of the {} family", family.name()))?;
    let link = Arg::named("link", Expr::text(family.link.name()));
    let estimates = model.estimates.estimated.iter().map(|&column| model.estimates.solution[column]);
    let mut start = vec![Arg::named("beta", numbers(estimates))];
    let mut held = Vec::new();
    let is_free = |index: usize| family.free().any(|own| own == index) && family.parameters()[index].is_finite();
    // glmmTMB calls the parameters beyond the dispersion and the extra zeros `psi`.
    let shapes = || (0..family.parameters().len()).filter(|&index| family.kind.parameters[index].table.is_none());
    let on_its_scale = |index: usize| match family.parameters()[index] {
        odds if family.is_ordered_beta() => (family.kind.parameters[index].stat)(odds).clamp(-FAR, FAR),
        shape => shape.min(1e6).ln(),
    };
    if shapes().next().is_some() {
        start.push(Arg::named("psi", numbers(shapes().map(on_its_scale))));
    }
    if !shapes().all(is_free) {
        let code =
            |index: usize| if is_free(index) { Expr::number(index as f64) } else { crate::lang::Node::Missing.into() };
        held.push(Arg::named("psi", Expr::call("factor", [Expr::vector(shapes().map(code))])));
    }
    if family.kind.parameters[0].argument.is_some() && family.free().all(|index| index > 0) {
        crate::bail!("glmmTMB estimates theta, and cannot be given it");
    }
    let options = [Arg::named("family", Expr::call(function, [link])), Arg::named("start", Expr::call("list", start))];
    let held = (!held.is_empty()).then(|| Arg::named("map", Expr::call("list", held)));
    Ok(("glmmTMB", options.into_iter().chain(held).collect()))
}
