//! mgcv's `gam` and `bam`, which are `lm`, `glm`, `lmer` or `glmer` by their family and their random effects.

use super::fit_arguments::{FitArguments, word};
use super::rewrite::{Pasted, Rewrite};
use crate::design::is_smooth;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[Rewrite { names: &["gam", "bam"], rewrite: gam }];

const PARAMS: &str = "formula family data weights subset na.action offset method";

/// Arguments that only say how to compute.
const WITHOUT_EFFECT: [&str; 5] = ["optimizer", "discrete", "nthreads", "chunk.size", "gc.level"];

/// Arguments that change the penalties or the knots.
const OF_PENALTIES: [&str; 9] = ["select", "sp", "min.sp", "gamma", "knots", "scale", "paraPen", "H", "rho"];

/// The families whose parameters mgcv estimates by REML and yhat by maximum likelihood, with yhat's names for them.
const OTHER_FAMILIES: [(&str, &str); 3] = [("nb", "negbin"), ("betar", "beta"), ("scat", "student")];

/// The name of a smooth's basis. mgcv's default is the thin plate spline.
fn basis(smooth: &[Arg]) -> String {
    smooth.iter().find(|arg| arg.name.as_deref() == Some("bs")).map_or("tp".into(), |arg| word(&arg.value))
}

/// The grouping of `s(g, bs = "re")`.
fn random_group(part: &Expr) -> Option<&Expr> {
    let smooth = part.as_call("s").filter(|smooth| smooth.len() == 2 && basis(smooth) == "re")?;
    smooth.iter().find(|arg| arg.name.is_none()).map(|arg| &arg.value)
}

fn in_yhat(part: &Expr) -> Option<Expr> {
    if let Some(group) = random_group(part) {
        return Some(Node::Brackets(Expr::binary(Op::Or, Expr::number(1.0), group.clone()).into()).into());
    }
    let is_default = |arg: &&Arg| arg.name.as_deref() == Some("bs") || arg.to_string() == "k = -1";
    Some(Expr::call("s", part.as_call("s")?.iter().filter(|arg| !is_default(arg)).cloned()))
}

/// Fails for a term that has no counterpart, whatever its basis and method.
fn require_known_term(term: &Expr, args: &FitArguments) -> Result<()> {
    if ["te", "ti", "t2"].iter().any(|name| term.as_call(name).is_some()) {
        let error = error!("yhat has no smooths of several numbers, such as `{term}`");
        return Err(error.hint("write s(x) + s(z), or fit a surface by spatial()").at(term.span));
    }
    let is_factor = |group: &Expr| args.on_data(|scope| Ok(scope.column(group)?.as_labels().is_some()));
    if term.as_call("s").is_some_and(|smooth| basis(smooth) == "re")
        && !random_group(term).map_or(Ok(false), is_factor)?
    {
        let error = error!("`{term}` is not the random intercept of a factor");
        return Err(error.hint("write the random term in lmer() or glmer(), as (1 | g) or (0 + x | g)").at(term.span));
    }
    Ok(())
}

fn gam(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, PARAMS)?;
    let formula = args.required("formula")?;
    let terms = formula.as_formula().map_or(Vec::new(), |(_, right)| right.summands());
    terms.iter().try_for_each(|term| require_known_term(term, &args))?;
    for ignored in WITHOUT_EFFECT {
        args.take(ignored);
    }
    if args.get("select").is_some_and(|flag| word(flag) == "FALSE") {
        args.take("select");
    }
    OF_PENALTIES.iter().try_for_each(|name| args.refuse(name, "leave it out: REML chooses each penalty"))?;

    let mut differences = Vec::new();
    let other_basis = |term: &&Expr| term.as_call("s").map(basis).filter(|name| name != "cr" && name != "re");
    differences.extend(terms.iter().find_map(other_basis).map(|name| format!("the basis \"{name}\", and not \"cr\"")));
    let method =
        args.take("method").map_or(if call.name == "bam" { "fREML" } else { "GCV.Cp" }.into(), |own| word(&own));
    if formula.any(&is_smooth) && method != "REML" && method != "fREML" {
        differences.push(format!("the method \"{method}\", and not \"REML\""));
    }
    let mut family = args.take("family");
    let name =
        family.as_ref().map(|given| if let Node::Call(name, _) = &given.node { name.clone() } else { word(given) });
    if let Some((theirs, ours)) = OTHER_FAMILIES.iter().find(|(known, _)| Some(*known) == name.as_deref()) {
        differences.push(format!("REML for the parameters of {theirs}(), and not maximum likelihood"));
        family = Some(Expr::name(*ours));
    }
    let family = family.filter(|family| !matches!(word(family).as_str(), "gaussian" | "gaussian()"));
    let has_random_terms = formula.any(&|part| random_group(part).is_some());
    let verb = [["lm", "lmer"], ["glm", "glmer"]][usize::from(family.is_some())][usize::from(has_random_terms)];
    args.args.splice(0..0, family.map(|family| Arg::named("family", family)));
    let fit = args.into_call(verb, vec![formula.replace(&in_yhat)])?;
    if !differences.is_empty() {
        let error = error!("yhat has no such fit: this `{}` uses {}", call.name, differences.join("; and "));
        return Err(error.hint(format!("{fit} is close to it")).at(call.expr.span));
    }
    if has_random_terms {
        let message = "s(bs = \"re\") is a random term, over which the log likelihood is averaged, where mgcv's is not";
        call.note(Note::info("random_smooth", message));
    }
    Ok(Some(fit))
}
