//! R's fits of ratings and of censored values: `polr`, `clm`, `clmm` and `survreg`.

use super::fit_arguments::{FitArguments, word};
use super::rewrite::{Pasted, Rewrite};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr};

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["polr"], rewrite: polr },
    Rewrite { names: &["clm", "clmm"], rewrite: clm },
    Rewrite { names: &["survreg"], rewrite: survreg },
];

/// yhat's call, with the family as its first option. R's `start` and `Hess` cannot change the answer.
fn with_family(mut args: FitArguments, verb: &str, formula: Expr, family: Expr) -> Result<Option<Expr>> {
    for ignored in ["start", "init", "Hess", "score"] {
        args.take(ignored);
    }
    args.args.insert(0, Arg::named("family", family));
    args.into_call(verb, vec![formula]).map(Some)
}

/// The ordinal family, with the link that this argument names.
fn ordinal(args: &mut FitArguments, param: &str) -> Result<Expr> {
    let link = args.get(param).map_or("logit".into(), word);
    if !["logit", "logistic", "probit", "cloglog"].contains(&&*link) {
        args.refuse(param, "it has the logit, the probit and cloglog")?;
    }
    args.take(param);
    let option = Arg::named("link", Expr::text(&link));
    Ok(if link.starts_with("logi") { Expr::name("ordinal") } else { Expr::call("ordinal", [option]) })
}

fn polr(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, "formula data weights start subset na.action contrasts Hess model method")?;
    let formula = args.required("formula")?;
    let family = ordinal(&mut args, "method")?;
    with_family(args, "glm", formula, family)
}

fn clm(call: &Pasted) -> Result<Option<Expr>> {
    let (verb, params) = match call.name {
        "clm" => (
            "glm",
            "formula scale nominal data weights start subset doFit na.action contrasts model control link threshold",
        ),
        _ => (
            "glmer",
            "formula data weights start subset na.action contrasts Hess model link doFit control nAGQ threshold",
        ),
    };
    let mut args = FitArguments::new(call, params)?;
    let formula = args.required("formula")?;
    if args.get("threshold").is_some_and(|kind| word(kind) == "flexible") {
        args.take("threshold");
    }
    args.refuse("threshold", "leave it out: each threshold is free")?;
    args.refuse("nominal", "the terms have one effect at every threshold; plot(which = \"shares\") checks that")?;
    if let Some(terms) = args.take("scale") {
        args.set("dispersion", terms);
    }
    args.refuse("doFit", "leave it out")?;
    if call.name == "clmm" && args.get("link").is_some_and(|link| word(link) == "cloglog") {
        args.refuse("link", "clmm's cloglog can be clm's loglog; glmer(family = ordinal(\"cloglog\")) has clm's")?;
    }
    let family = ordinal(&mut args, "link")?;
    with_family(args, verb, formula, family)
}

fn survreg(call: &Pasted) -> Result<Option<Expr>> {
    let params = "formula data weights subset na.action dist init scale control parms model x y robust cluster score";
    let mut args = FitArguments::new(call, params)?;
    let formula = args.required("formula")?;
    let specials = [
        ("strata", "for a scale in each stratum, write dispersion = ~ g in glm()"),
        ("cluster", "write cluster = g in glm()"),
        ("frailty", "write (1 | g) in glmer()"),
    ];
    if let Some((name, hint)) = specials.iter().find(|(name, _)| formula.any(&|part| part.as_call(name).is_some())) {
        return Err(error!("yhat has no {name}() in a formula").hint(*hint).at(formula.span));
    }
    let family = match args.get("dist").map(word).as_deref() {
        None => "weibull".to_owned(),
        Some("loggaussian") => "lognormal".to_owned(),
        Some(known @ ("weibull" | "lognormal" | "loglogistic" | "gaussian")) => known.to_owned(),
        Some(_) => return args.refuse("dist", "it has weibull, lognormal, loglogistic and gaussian").map(|()| None),
    };
    args.take("dist");
    for (name, usual) in [("scale", "0"), ("robust", "FALSE")] {
        if args.get(name).is_some_and(|value| word(value) == usual) {
            args.take(name);
        }
    }
    args.refuse("scale", "leave it out: the scale is estimated")?;
    args.refuse("parms", "leave it out")?;
    args.refuse("robust", "write vcov = \"HC0\" in glm()")?;
    args.refuse("cluster", "write cluster = in glm(), whose errors have a small-sample factor")?;
    with_family(args, "glm", formula, Expr::name(family))
}
