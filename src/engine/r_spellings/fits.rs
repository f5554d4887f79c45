//! R's ways to fit a model.

use super::fit_arguments::{FitArguments, word};
use super::random_terms::error_strata;
use super::rewrite::{Pasted, Rewrite};
use crate::data::eval::Call;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::family::FAMILY_NAMES;
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["lm"], rewrite: |call| in_rs_order(call, FitArguments::new(call, LM)?) },
    Rewrite { names: &["glm"], rewrite: glm },
    Rewrite { names: &["lmer", "glmer"], rewrite: mixed },
    Rewrite { names: &["nls", "nlsLM"], rewrite: nls },
    Rewrite { names: &["aov"], rewrite: aov },
    Rewrite { names: &["glm.nb", "glmer.nb"], rewrite: negative_binomial },
    Rewrite { names: &["update"], rewrite: update },
];

// R's parameters, in its order, as far as anyone gives them by position or by the start of their names.
const LM: &str = "formula data subset weights na.action method model x y qr singular.ok contrasts offset";
const AOV: &str = "formula data projections qr contrasts subset weights na.action";
const GLM: &str = "formula family data weights subset na.action start etastart mustart offset control contrasts";
const GLM_NB: &str = "formula data weights subset na.action start etastart mustart control contrasts";
const NLS: &str = "formula data start control algorithm trace subset weights na.action model lower upper";
const LMER: &str = "formula data REML control start verbose subset weights na.action offset contrasts";
const GLMER: &str = "formula data family control start verbose nAGQ subset weights na.action offset contrasts";

/// The call of the verb of the same name, unless yhat reads the line in that way already.
fn in_rs_order(call: &Pasted, mut args: FitArguments) -> Result<Option<Expr>> {
    let name = if call.name == "nlsLM" { "nls" } else { call.name };
    let (Some(formula), Some(verb)) = (args.take("formula"), call.workspace.verbs.find(name)) else { return Ok(None) };
    let new = args.into_call(name, vec![formula])?;
    let params: Vec<&str> = verb.params().map(|param| param.name).collect();
    let is_same = match (Call::new(call.expr, &params), Call::new(&new, &params)) {
        (Ok(typed), Ok(new)) => typed.name == new.name && params.iter().all(|param| typed.get(param) == new.get(param)),
        _ => false,
    };
    Ok((!is_same).then_some(new))
}

/// The argument at this place among those without names.
fn by_position<'a>(call: &Pasted<'a>, place: usize) -> Option<&'a Expr> {
    call.args.iter().filter(|arg| arg.name.is_none()).nth(place).map(|arg| &arg.value)
}

fn is_named(call: &Pasted, param: &str) -> bool {
    call.args.iter().any(|arg| arg.name.as_deref() == Some(param))
}

fn glm(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, GLM)?;
    // Where R has the weights, yhat has the subset.
    if !is_named(call, "weights") && args.get("weights").is_some_and(is_condition) {
        return Ok(None);
    }
    args.take("start");
    in_rs_order(call, args)
}

/// Whether an expression is plainly a condition.
fn is_condition(expr: &Expr) -> bool {
    use Op::*;
    match &expr.bare().node {
        Node::Unary(op, _) => *op == Not,
        Node::Binary(op, ..) => {
            matches!(op, Or | DoubleOr | And | Equal | Unequal | Less | AtMost | Greater | AtLeast | In)
        }
        _ => false,
    }
}

/// Where R has the data, yhat has the method or the family.
fn mixed(call: &Pasted) -> Result<Option<Expr>> {
    let is_lmer = call.name == "lmer";
    let is_yhats_order = by_position(call, 1).is_some_and(|second| match &second.node {
        Node::Text(_) => true,
        Node::Name(name) if is_lmer => call.workspace.get(name).is_none() && matches!(&**name, "ML" | "REML"),
        Node::Name(name) | Node::Call(name, _) => {
            let is_last = by_position(call, 2).is_none();
            !is_lmer && !is_named(call, "family") && (is_last || FAMILY_NAMES.contains(&&**name))
        }
        _ => false,
    });
    let params = match (is_lmer, is_yhats_order) {
        (true, true) => "formula method data subset weights",
        (false, true) => "formula family data subset weights",
        (true, false) => LMER,
        (false, false) => GLMER,
    };
    let mut args = FitArguments::new(call, params)?;
    args.take("start");
    in_rs_order(call, args)
}

fn nls(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, NLS)?;
    // Where R has the start, yhat has the subset.
    if !is_named(call, "start") && args.get("start").is_some_and(|start| items(start).is_none()) {
        return Ok(None);
    }
    let mut start = args.get("start").and_then(items).unwrap_or_default().to_vec();
    // R's bounds are in the order of `start`, and one bound serves all.
    for side in ["lower", "upper"] {
        let Some(given) = args.get(side).filter(|_| !start.is_empty()) else { continue };
        let bounds = items(given).map_or_else(|| vec![given.clone().into()], <[Arg]>::to_vec);
        if bounds.iter().all(|bound| bound.name.is_none()) && [1, start.len()].contains(&bounds.len()) {
            let named = |(parameter, bound): (&Arg, &Arg)| Arg { name: parameter.name.clone(), ..bound.clone() };
            args.set(side, Expr::call("list", start.iter().zip(bounds.iter().cycle()).map(named)));
        }
    }
    if args.get("algorithm").is_some_and(|algorithm| word(algorithm) == "plinear")
        && let Some((Some(left), right)) = args.get("formula").and_then(Expr::as_formula)
    {
        let (curve, linear) = partially_linear(right);
        args.set("formula", Expr::binary(Op::Tilde, left.clone(), curve));
        args.take("algorithm");
        if !start.is_empty() {
            start.extend(linear.iter().map(|name| Arg::named(name, Expr::number(1.0))));
            args.set("start", Expr::call("list", start));
        }
    }
    in_rs_order(call, args)
}

fn items(list: &Expr) -> Option<&[Arg]> {
    list.as_call("list").or(list.as_call("c"))
}

/// The curve that `algorithm = "plinear"` fits, in which each column of the right side has a coefficient; and R's names
/// for those.
fn partially_linear(right: &Expr) -> (Expr, Vec<String>) {
    let columns = right.as_call("cbind").map_or_else(|| vec![right.clone().into()], <[Arg]>::to_vec);
    let name = |(index, column): (usize, &Arg)| match column.name.as_deref() {
        Some(name) => format!(".lin.{name}"),
        None if columns.len() == 1 => ".lin".into(),
        None => format!(".lin{}", index + 1),
    };
    let names: Vec<String> = columns.iter().enumerate().map(name).collect();
    let product = |(name, column): (&String, &Arg)| Expr::binary(Op::Multiply, Expr::name(name), column.value.clone());
    let sum = names.iter().zip(&columns).map(product).reduce(|sum, next| Expr::binary(Op::Add, sum, next));
    (sum.unwrap_or_else(|| right.clone()), names)
}

fn aov(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, AOV)?;
    let formula = args.required("formula")?;
    let (formula, has_strata) = match formula.any(&|part| part.as_call("Error").is_some()) {
        true => args.on_data(|scope| error_strata(&formula, scope))?,
        false => (formula, false),
    };
    if has_strata {
        let message = "the strata of Error() are random terms; with balanced data, and no variance at zero, the tests \
            are those of aov";
        call.note(Note::info("error_strata", message));
    }
    if call.is_whole {
        call.note(Note::info("aov", "anova() gives the table of tests, and means() compares the levels"));
    }
    args.into_call(if has_strata { "lmer" } else { "lm" }, vec![formula]).map(Some)
}

fn negative_binomial(call: &Pasted) -> Result<Option<Expr>> {
    let is_mixed = call.name == "glmer.nb";
    let mut args = FitArguments::new(call, if is_mixed { "formula data" } else { GLM_NB })?;
    args.refuse("family", "leave it out: the family is the negative binomial")?;
    args.take("start");
    args.take("tol");
    let family = match args.take("link").map(|link| word(&link)).filter(|link| link != "log") {
        Some(link) => Expr::call("negbin", [Arg::named("link", Expr::text(link))]),
        None => Expr::name("negbin"),
    };
    args.args.insert(0, Arg::named("family", family));
    let formula = args.required("formula")?;
    args.into_call(if is_mixed { "glmer" } else { "glm" }, vec![formula]).map(Some)
}

/// The changes that `update` makes are arguments of a fit.
fn update(call: &Pasted) -> Result<Option<Expr>> {
    let (leading, changes): (Vec<Arg>, Vec<Arg>) = call.args.iter().cloned().partition(|arg| arg.name.is_none());
    let args = FitArguments::of(call, changes.clone());
    let new = args.into_call("update", leading.iter().map(|arg| arg.value.clone()).collect())?;
    Ok(Some(new).filter(|new| new.as_call("update") != Some(&[leading, changes].concat())))
}
