//! fixest's `feols`, `feglm` and `fepois`, which are `lm` and `glm` with absorbed factors.

use super::fit_arguments::{FitArguments, word};
use super::rewrite::{Pasted, Rewrite};
use crate::design::split_absorbed;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[Rewrite { names: &["feols", "feglm", "fepois"], rewrite: fit }];

/// Arguments that only say how to compute.
const WITHOUT_EFFECT: &str = "fixef.tol fixef.iter fixef.algo glm.iter glm.tol nthreads lean notes warn mem.clean";

/// Arguments that change the model or its errors in ways of their own.
const OF_FIXEST: &str = "ssc panel.id fixef fsplit split.keep split.drop collin.tol";

/// fixest's functions within a formula: several fits at once, indicators, and lags within a panel.
const OWN_TERMS: [&str; 9] = ["sw", "sw0", "csw", "csw0", "mvsw", "i", "l", "f", "sunab"];

/// The columns that an argument names: as a one-sided formula, as texts, or as it stands.
fn columns(value: &Expr) -> Vec<Expr> {
    match value.as_formula() {
        Some((None, right)) => right.summands().into_iter().cloned().collect(),
        _ => value.items().into_iter().map(|item| item.as_text().map_or(item.clone(), Expr::name)).collect(),
    }
}

/// `a^b` is the combination of two keys.
fn cluster_key(key: Expr) -> Expr {
    match &key.node {
        Node::Binary(Op::Power, a, b) => Expr::call("paste", [cluster_key((**a).clone()), cluster_key((**b).clone())]),
        _ => key,
    }
}

/// yhat's argument for fixest's `vcov`, which may name the first absorbed factors as the clusters.
fn standard_errors(vcov: &Expr, factors: &[&Expr]) -> Result<Option<Arg>> {
    let clustered = |keys: Vec<Expr>| Some(Arg::named("cluster", Expr::vector(keys.into_iter().map(cluster_key))));
    let first = |count: usize| factors[..count].iter().map(|&factor| factor.clone()).collect();
    Ok(match (vcov.as_formula(), word(vcov).to_lowercase().as_str()) {
        (Some((left, right)), _) if left.is_none_or(|kind| word(kind) == "cluster") => {
            clustered(right.summands().into_iter().cloned().collect())
        }
        (_, "iid" | "standard" | "normal") => None,
        (_, "hetero" | "white" | "hc1") => Some(Arg::named("vcov", Expr::text("HC1"))),
        (_, "cluster") if !factors.is_empty() => clustered(first(1)),
        (_, "twoway") if factors.len() > 1 => clustered(first(2)),
        _ => {
            let error = error!("yhat has no counterpart of fixest's standard errors `{vcov}`");
            return Err(error.hint("write cluster = ~ firm, or vcov = \"hetero\"").at(vcov.span));
        }
    })
}

fn fit(call: &Pasted) -> Result<Option<Expr>> {
    let params = match call.name {
        "feols" => "fml data vcov weights offset subset split",
        "feglm" => "fml data family vcov offset weights subset split",
        _ => "fml data vcov offset weights subset split",
    };
    let mut args = FitArguments::new(call, params)?;
    let formula = args.required("fml")?;
    let is_own = |part: &Expr| OWN_TERMS.iter().any(|name| part.as_call(name).is_some());
    let sides = formula.as_formula().filter(|(left, _)| left.is_some_and(|left| left.as_formula().is_none()));
    let Some((_, right)) = sides.filter(|_| !formula.any(&is_own)) else {
        let error = error!("yhat has no instruments, nor fixest's own terms such as i(), l() and sw()");
        return Err(error.hint("write y ~ x + factor(g) | firm + year").at(formula.span));
    };
    let factors = split_absorbed(right).1.map_or(Vec::new(), Expr::summands);
    WITHOUT_EFFECT.split(' ').for_each(|name| _ = args.take(name));
    OF_FIXEST.split(' ').try_for_each(|name| args.refuse(name, "leave it out"))?;
    if args.get("fixef.rm").is_some_and(|rule| word(rule) == "infinite_coef") {
        args.take("fixef.rm");
    }
    args.refuse("fixef.rm", "leave it out: only the groups that a glm predicts perfectly leave the fit")?;
    for name in ["weights", "offset", "subset"] {
        if let Some((None, value)) = args.get(name).cloned().as_ref().and_then(Expr::as_formula) {
            args.set(name, value.clone());
        }
    }
    let by = args.take("split").map(|split| Arg::named("by", Expr::vector(columns(&split))));
    let errors = match (args.take("cluster"), args.take("vcov").or(args.take("se"))) {
        (Some(cluster), _) => Some(Arg::named("cluster", Expr::vector(columns(&cluster).into_iter().map(cluster_key)))),
        (None, Some(vcov)) => standard_errors(&vcov, &factors)?,
        (None, None) => {
            if let Some(first) = factors.first() {
                let message = format!(
                    "the standard errors are classical, as in fixest since 0.13; its earlier versions took cluster = {first}"
                );
                call.note(Note::info("fixest_errors", message));
            }
            None
        }
    };
    args.args.extend(errors.into_iter().chain(by));
    if call.name == "fepois" {
        args.set("family", Expr::name("poisson"));
    }
    if let Some(link) = args.get("family").map(word).filter(|name| name == "logit" || name == "probit") {
        args.set("family", Expr::call("binomial", [Arg::named("link", Expr::text(link))]));
    }
    args.into_call(if call.name == "feols" { "lm" } else { "glm" }, vec![formula]).map(Some)
}
