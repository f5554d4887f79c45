//! nlme's `gls` and `lme`, with their classes of correlation and of variance.

use super::arguments::Matched;
use super::fit_arguments::FitArguments;
use super::random_terms::lme_terms;
use super::rewrite::{Pasted, Rewrite};
use crate::data::eval::Scope;
use crate::data::{Column, Groups, Type, Values};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Op};

pub const REWRITES: &[Rewrite] =
    &[Rewrite { names: &["gls"], rewrite: gls }, Rewrite { names: &["lme"], rewrite: lme }];

const GLS: &str = "model data correlation weights subset method na.action control verbose";
const LME: &str = "fixed data random correlation weights subset method na.action control contrasts keep.data";

/// nlme's spatial classes, and yhat's names for their shapes.
const SHAPES: [(&str, &str); 3] = [("corExp", "exponential"), ("corGaus", "gaussian"), ("corSpher", "spherical")];

fn gls(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, GLS)?;
    let formula = args.required("model")?;
    let is_plain = ["correlation", "method"].iter().all(|name| args.get(name).is_none());
    let fit = with_errors(call, args, formula, None)?;
    // Without a covariance to estimate, yhat's default would be the likelihood of `lm`.
    Ok(Some(match fit.as_call("lm") {
        Some(args) if is_plain && args.iter().all(|arg| arg.name.as_deref() != Some("dispersion")) => {
            Expr::call("lm", args.iter().cloned().chain([Arg::named("method", Expr::text("REML"))]))
        }
        _ => fit,
    }))
}

fn lme(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, LME)?;
    let fixed = args.required("fixed")?;
    let Some((Some(left), right)) = fixed.as_formula() else {
        return Err(error!("`{fixed}` is not a formula with a response").hint("write it as y ~ x").at(fixed.span));
    };
    // Left out, every fixed effect is random too.
    let random = args.take("random").unwrap_or_else(|| Expr::unary(Op::Tilde, right.clone()));
    let terms = lme_terms(&random, &args)?;
    let innermost = terms.last().and_then(|term| term.bare().children().last().copied().cloned());
    let right = terms.into_iter().fold(right.clone(), |sum, term| Expr::binary(Op::Add, sum, term));
    let formula = Expr { span: fixed.span, ..Expr::binary(Op::Tilde, left.clone(), right) };
    with_errors(call, args, formula, innermost).map(Some)
}

/// The fit, with `correlation` and `weights` in yhat's terms. `groups` are the innermost of any random terms.
fn with_errors(call: &Pasted, mut args: FitArguments, formula: Expr, groups: Option<Expr>) -> Result<Expr> {
    let mut verb = if groups.is_some() { "lmer" } else { "lm" };
    let mut variances = Variances::default();
    args.take("weights").map_or(Ok(()), |given| variances.add(&given, &args))?;
    let correlation = args.take("correlation");
    if let Some(given) = &correlation {
        let Node::Call(class, _) = &given.node else { return Err(unknown(given)) };
        let shape = SHAPES.iter().find(|(name, _)| name == class).filter(|_| groups.is_none());
        let params = if shape.is_some() { &["value", "form", "nugget"][..] } else { &["value", "form"] };
        if shape.is_none() && !["corAR1", "corCAR1", "corSymm"].contains(&class.as_str()) {
            return Err(unknown(given));
        }
        let matched = Matched::new(given, params)?.only(params)?;
        let (time, own) = covariate_and_groups(matched.get("form"))?;
        let subjects = own.or(groups);
        let within =
            |time: Expr| subjects.clone().map_or(time.clone(), |subjects| Expr::binary(Op::Or, time, subjects));
        match shape {
            Some((_, shape)) => {
                verb = "spatial";
                args.set("coords", Expr::unary(Op::Tilde, time));
                args.set("model", Expr::text(*shape));
                args.set("nugget", Expr::logical(matched.flag("nugget")?.unwrap_or(false)));
                args.set("lonlat", Expr::logical(false));
                subjects.into_iter().for_each(|subjects| args.set("by", subjects));
            }
            None if class == "corSymm" => {
                let visit = variances.take_visits(&time, subjects.as_ref(), &args)?.ok_or_else(|| {
                    let error =
                        error!("yhat has no counterpart of corSymm unless varIdent gives each visit a variance");
                    error.hint("correlation = unstructured(visit | id) has both").at(given.span)
                })?;
                args.set("correlation", Expr::call("unstructured", [within(visit)]));
            }
            None => args.set("correlation", Expr::call("ar1", [within(time)])),
        }
    }
    let combined = |parts: Vec<Expr>, op: Op| parts.into_iter().reduce(|all, next| Expr::binary(op, all, next));
    combined(variances.terms, Op::Add).into_iter().for_each(|sum| args.set("dispersion", Expr::unary(Op::Tilde, sum)));
    if let Some(known) = combined(variances.known, Op::Multiply) {
        args.set("weights", Expr::binary(Op::Divide, Expr::number(1.0), known));
    }
    let fit = args.into_call(verb, vec![formula])?;
    if let Some(given) = correlation.filter(|given| given.as_call("corCAR1").is_some())
        && call.item(&fit)?.object.models().iter().any(|named| named.model.stat("phi") < 0.0)
    {
        let error = error!("corCAR1 keeps phi above 0, but these errors correlate negatively");
        return Err(error.hint("corAR1 allows that").at(given.span));
    }
    Ok(fit)
}

fn unknown(class: &Expr) -> Error {
    let hint = "yhat has correlation = ar1() and unstructured(), dispersion = ~ terms, random terms and spatial()";
    error!("yhat has no counterpart of `{class}`").hint(hint).at(class.span)
}

/// The two sides of `~ x | g`. Left out, the formula is `~ 1`.
fn covariate_and_groups(form: Option<&Expr>) -> Result<(Expr, Option<Expr>)> {
    let Some(form) = form else { return Ok((Expr::number(1.0), None)) };
    let Some((None, right)) = form.as_formula() else {
        return Err(error!("`{form}` is not a one-sided formula").hint("write it as ~ time | id").at(form.span));
    };
    Ok(match &right.node {
        Node::Binary(Op::Or, covariate, groups) => (Expr::clone(covariate), Some(Expr::clone(groups))),
        _ => (right.clone(), None),
    })
}

/// A variance function, as the terms of `dispersion` and the known factors of the variance.
#[derive(Default)]
struct Variances {
    terms: Vec<Expr>,
    known: Vec<Expr>,
}

impl Variances {
    fn add(&mut self, given: &Expr, args: &FitArguments) -> Result<()> {
        let class = match &given.node {
            Node::Call(class, parts) if class == "varComb" => {
                return parts.iter().try_for_each(|part| self.add(&part.value, args));
            }
            Node::Call(class, _) => class.as_str(),
            _ => "varFixed",
        };
        let form = match class {
            _ if given.as_formula().is_some() => Some(given),
            "varFixed" if given.as_call(class).is_some() => Matched::new(given, &["value"])?.get("value"),
            "varIdent" | "varExp" | "varPower" => {
                Matched::new(given, &["value", "form"])?.only(&["value", "form"])?.get("form")
            }
            _ => None,
        };
        // With no formula, the variance follows the fitted values.
        let form = form.filter(|form| form.find_name(".").is_none()).ok_or_else(|| unknown(given))?;
        let (covariate, groups) = covariate_and_groups(Some(form))?;
        let size = Expr::call("abs", [covariate.clone()]);
        let by_group = |slope: Expr| match &groups {
            Some(groups) => Ok(Expr::binary(Op::Colon, slope, cells(groups, Op::Colon, args)?)),
            None => Ok::<_, Error>(slope),
        };
        match (class, &groups) {
            ("varFixed", None) => self.known.push(size),
            ("varIdent", Some(groups)) => self.terms.push(cells(groups, Op::Multiply, args)?),
            ("varExp", _) if covariate.as_name().is_some() => self.terms.push(by_group(covariate)?),
            ("varExp", _) => self.terms.push(by_group(Expr::call("I", [covariate]))?),
            ("varPower", _) => self.terms.push(by_group(Expr::call("log", [size]))?),
            _ => return Err(unknown(given)),
        }
        Ok(())
    }

    /// Takes out the term that gives a variance to each of corSymm's visits, if there is one. Where the `time` is the
    /// row's position in its group, any column with one value for each position will do.
    fn take_visits(&mut self, time: &Expr, subjects: Option<&Expr>, args: &FitArguments) -> Result<Option<Expr>> {
        for position in 0..self.terms.len() {
            let term = &self.terms[position];
            let column = term.as_call("factor").map_or(term, |inner| &inner[0].value).clone();
            if column.as_name().is_some() && args.on_data(|scope| are_same_visits(&column, time, subjects, scope))? {
                self.terms.remove(position);
                return Ok(Some(column));
            }
        }
        Ok(None)
    }
}

/// Whether a column and corSymm's `time` split the rows alike.
fn are_same_visits(column: &Expr, time: &Expr, subjects: Option<&Expr>, scope: &Scope) -> Result<bool> {
    let groups = |keys: &[Column]| Groups::new(keys, scope.rows(), scope.progress);
    let named = |expr: &Expr| scope.column(expr).map(|values| Column::new("", values));
    let visits = if time.names().is_empty() {
        let keys = subjects.map_or(Vec::new(), Expr::names).into_iter().map(|name| named(&Expr::name(name)));
        Column::new("", Values::numbers(groups(&keys.collect::<Result<Vec<_>>>()?)?.positions()))
    } else {
        named(time)?
    };
    let both = [named(column)?, visits];
    let count = groups(&both)?.len();
    Ok(groups(&both[..1])?.len() == count && groups(&both[1..])?.len() == count)
}

/// The factors of `g * h` or `g / h`, joined by `op`. nlme takes numbers there for labels.
fn cells(groups: &Expr, op: Op, args: &FitArguments) -> Result<Expr> {
    if let Node::Binary(Op::Multiply | Op::Divide, outer, inner) = &groups.bare().node {
        return Ok(Expr::binary(op, cells(outer, op, args)?, cells(inner, op, args)?));
    }
    let is_number = args.on_data(|scope| Ok(matches!(scope.column(groups)?.kind(), Type::Number | Type::Date)))?;
    Ok(if is_number { Expr::call("factor", [groups.clone()]) } else { groups.clone() })
}
