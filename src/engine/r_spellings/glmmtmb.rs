//! R's `glmmTMB`, which is `glm`, `glmer`, `lm` or `lmer` by its family and its random terms.

use super::fit_arguments::{FitArguments, word};
use super::rewrite::{Pasted, Rewrite};
use crate::design::is_smooth;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};

pub const REWRITES: &[Rewrite] = &[Rewrite { names: &["glmmTMB"], rewrite: glmmtmb }];

const PARAMS: &str = "formula data family ziformula dispformula weights offset contrasts na.action se verbose doFit \
    control REML start map sparseX";

/// glmmTMB's families, with yhat's names for them.
const FAMILIES: [(&str, &str); 9] = [
    ("gaussian", "gaussian"),
    ("poisson", "poisson"),
    ("binomial", "binomial"),
    ("Gamma", "Gamma"),
    ("nbinom2", "negbin"),
    ("beta_family", "beta"),
    ("ordbeta", "beta"),
    ("betabinomial", "betabinomial"),
    ("t_family", "student"),
];

/// glmmTMB's covariance structures, each of which is written as a function of a random term.
const STRUCTURES: [&str; 12] =
    ["us", "diag", "homdiag", "ar1", "hetar1", "ou", "cs", "toep", "exp", "gau", "mat", "rr"];

fn is_random(part: &Expr) -> bool {
    matches!(part.node, Node::Binary(Op::Or | Op::DoubleOr, ..))
}

/// Whether a one-sided formula is only this number.
fn is_only(formula: &Expr, number: &str) -> bool {
    formula.as_formula().is_some_and(|(_, right)| right.to_string() == number)
}

fn glmmtmb(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, PARAMS)?;
    let formula = args.required("formula")?;
    let is_structure = |part: &Expr| {
        STRUCTURES
            .iter()
            .any(|name| part.as_call(name).is_some_and(|given| given.iter().any(|arg| is_random(&arg.value))))
    };
    if formula.any(&is_structure) {
        let error =
            error!("yhat has none of glmmTMB's covariance structures, such as ar1() or diag() of a random term");
        return Err(error.hint("use (x | g) or (x || g); lmer() takes correlation = ar1(time | id)").at(formula.span));
    }
    if formula.any(&is_smooth) {
        let error = error!("glmmTMB's smooths are fitted by maximum likelihood, and yhat's by REML");
        return Err(error.hint("write s(x) in lm(), glm(), lmer() or glmer(), which is close to it").at(formula.span));
    }
    let has_random_terms = formula.any(&|part| matches!(&part.node, Node::Brackets(inner) if is_random(inner)));
    let family = args.take("family").map(|given| family(&given)).transpose()?;
    let family = family.filter(|family| family.as_name() != Some("gaussian"));
    for ignored in ["start", "se", "sparseX"] {
        args.take(ignored);
    }
    args.refuse("map", "leave it out; student(df = 4) and negbin(theta = 2) hold those parameters")?;
    args.refuse("doFit", "leave it out")?;
    if args.get("REML").is_some_and(|flag| word(flag) == "FALSE") {
        args.take("REML");
    }
    if family.is_some() {
        args.refuse("REML", "leave it out: a fit with a family is by maximum likelihood")?;
    } else {
        args.refuse("weights", "glmmTMB counts a weight as copies of its row; lm() and lmer() take it as a precision")?;
    }
    let is_restricted = args.take("REML").is_some();
    for (theirs, ours, default) in [("ziformula", "zero", "0"), ("dispformula", "dispersion", "1")] {
        if args.get(theirs).is_some_and(|terms| is_only(terms, ".")) {
            args.refuse(theirs, "write its terms out")?;
        }
        if let Some(terms) = args.take(theirs).filter(|terms| !is_only(terms, default)) {
            args.set(ours, terms);
        }
    }
    let verb = match (family, has_random_terms) {
        (Some(family), _) => {
            args.args.insert(0, Arg::named("family", family));
            if has_random_terms { "glmer" } else { "glm" }
        }
        (None, _) => {
            args.refuse("zero", "extra zeros are for poisson, nbinom2, binomial and betabinomial")?;
            args.set("method", Expr::text(if is_restricted { "REML" } else { "ML" }));
            if has_random_terms { "lmer" } else { "lm" }
        }
    };
    args.into_call(verb, vec![formula]).map(Some)
}

fn family(given: &Expr) -> Result<Expr> {
    let (name, options) = match &given.node {
        Node::Call(name, options) => (name.rsplit("::").next().unwrap_or(name).to_string(), &options[..]),
        _ => (word(given), &[][..]),
    };
    let Some(&(_, own)) = FAMILIES.iter().find(|(known, _)| *known == name) else {
        let error = error!("yhat has no counterpart of glmmTMB's family `{name}`");
        return Err(error.hint(format!("it has {}", FAMILIES.map(|(known, _)| known).join(", "))).at(given.span));
    };
    let is_default = own == "gaussian" && options.iter().all(|option| word(&option.value) == "identity");
    Ok(if options.is_empty() || is_default { Expr::name(own) } else { Expr::call(own, options.to_vec()) })
}
