//! R's ways to compare the means of a factor's levels: emmeans and `TukeyHSD`.

use indexmap::IndexSet;

use super::fit_arguments::word;
use super::questions::model_of;
use super::rewrite::{MEMBER, Pasted, Rewrite};
use crate::design::Term;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::Model;
use crate::num::summary::range;
use crate::progress::Progress;

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["emmeans", "lsmeans"], rewrite: emmeans },
    Rewrite { names: &["pairs", "contrast", "cld"], rewrite: of_means },
    Rewrite { names: &["TukeyHSD"], rewrite: tukey },
    Rewrite { names: &[MEMBER], rewrite: part_of_means },
];

fn emmeans(call: &Pasted) -> Result<Option<Expr>> {
    let args = call.matched(&["object", "specs", "by", "..."])?;
    let given = args.required("object")?;
    let specs = args.required("specs")?;
    let specs = if let Some([only]) = specs.as_call("list") { &only.value } else { specs };
    let (method, right) = specs.as_formula().unwrap_or((None, specs));
    if let Some(method) = method.filter(|method| !matches!(method.as_name(), Some("pairwise" | "tukey"))) {
        let error = error!("yhat has no counterpart of `{method}` in `{}`", call.name).at(method.span);
        return Err(error.hint("means() compares all pairs, or each level with a `control`"));
    }
    let (factors, by) = match &right.node {
        Node::Binary(Op::Or, factors, by) => (&**factors, Some(&**by)),
        _ => (right, args.get("by")),
    };
    let mut new = vec![given.clone().into(), as_factors(factors).into()];
    new.extend(by.map(|by| Arg::named("by", as_factors(by))));
    let mut at = Vec::new();
    for arg in &args.rest {
        match (arg.name.as_deref().unwrap_or_default(), word(&arg.value).to_lowercase().as_str()) {
            // The report has the means on both scales.
            ("type", "response" | "link" | "lp") | ("weights", "equal") => {}
            ("lmer.df" | "mode", "satterthwaite") | ("adjust", "tukey") => {}
            ("adjust", _) if method.is_some() => new.push(Arg::clone(arg)),
            ("level", _) => new.push(Arg::clone(arg)),
            ("at", _) if let Some(items) = arg.value.as_call("list") => at.extend_from_slice(items),
            ("weights", _) => {
                let error = args.refusal(Some("weights"), &arg.value);
                return Err(error.hint("means() weighs the levels of the other factors equally"));
            }
            _ => return Err(args.refusal(arg.name.as_deref(), &arg.value)),
        }
    }
    let asked: Vec<Expr> = [Some(factors), by].into_iter().flatten().map(as_factors).collect();
    let asked: Vec<&str> = asked.iter().flat_map(Expr::names).collect();
    at.extend(two_valued(&*model_of(call, given)?, &asked, &at, call.line.progress)?);
    new.extend((!at.is_empty()).then(|| Arg::named("at", Expr::call("list", at))));
    Ok(Some(Expr::call("means", new)))
}

/// `a`, or `c(a, b)`, from `"a"`, `c("a", "b")` or `a * b`.
fn as_factors(specs: &Expr) -> Expr {
    fn each(specs: &Expr) -> Vec<Expr> {
        match &specs.node {
            Node::Text(name) => vec![Expr { span: specs.span, ..Expr::name(name) }],
            Node::Binary(Op::Multiply | Op::Colon | Op::Add, ..) | Node::Brackets(_) => {
                specs.children().into_iter().flat_map(each).collect()
            }
            Node::Call(name, _) if name == "c" => specs.children().into_iter().flat_map(each).collect(),
            _ => vec![specs.clone()],
        }
    }
    Expr::vector(each(specs))
}

/// Where to set each number that has only two values, which emmeans treats as a factor's levels: at both if it is
/// `asked` about, and else midway.
fn two_valued(model: &Model, asked: &[&str], given: &[Arg], progress: &Progress) -> Result<Vec<Arg>> {
    let scope = model.scope(model.data(), progress);
    let variables = &model.design()?.variables;
    let numbers = || variables.iter().filter(|variable| variable.levels().is_none()).map(|variable| &variable.source);
    let mut names: IndexSet<&str> = numbers().flat_map(Expr::names).collect();
    names.retain(|name| given.iter().all(|arg| arg.name.as_deref() != Some(name)));
    let mut at = Vec::new();
    for name in names {
        let Ok(all) = scope.number_column(&Expr::name(name)) else { continue };
        let values = model.sample.rows.pick(&all);
        let (low, high) = range(&values);
        if low == high || values.iter().any(|&value| value != low && value != high) {
            continue;
        }
        let is_transformed = numbers().any(|source| source.as_name().is_none() && source.find_name(name).is_some());
        let value = match asked.contains(&name) {
            true => Expr::vector([low, high].map(Expr::number)),
            false if !is_transformed => Expr::number(low.midpoint(high)),
            false => {
                let error = error!("emmeans weighs the two values of `{name}` equally, and means() holds it at one");
                return Err(error.hint(format!("fit factor({name}) for R's means")));
            }
        };
        at.push(Arg::named(name, value));
    }
    Ok(at)
}

/// Whether an expression makes or names a report of means.
fn is_means(call: &Pasted, expr: &Expr) -> bool {
    match &expr.node {
        Node::Call(name, args) if matches!(name.as_str(), "pairs" | "contrast") => {
            args.first().is_some_and(|first| is_means(call, &first.value))
        }
        Node::Call(name, _) => matches!(name.as_str(), "emmeans" | "lsmeans"),
        Node::Name(name) => call.workspace.get(name).is_some_and(|item| item.report.table_named("means").is_some()),
        _ => false,
    }
}

/// `pairs(e)`, `contrast(e, "pairwise")` and `cld(e)`: a report of means has its pairs and its letters already.
fn of_means(call: &Pasted) -> Result<Option<Expr>> {
    if !call.args.first().is_some_and(|first| is_means(call, &first.value)) {
        return Ok(None);
    }
    let args = call.matched(&["object", "method", "..."])?;
    let method = args.get("method").map_or(if call.name == "contrast" { "eff" } else { "pairwise" }.into(), word);
    if !matches!(method.as_str(), "pairwise" | "tukey") {
        let error = error!("yhat has no counterpart of the contrasts {method} in `{}`", call.name);
        return Err(error.hint("means() compares all pairs, or each level with a `control`"));
    }
    let mut means = call.rewritten(args.required("object")?)?;
    for arg in &args.rest {
        match (arg.name.as_deref().unwrap_or_default(), word(&arg.value).as_str(), &mut means.node) {
            ("Letters" | "infer", ..) | ("type", "response", _) => {}
            ("adjust", _, Node::Call(_, own)) => {
                own.retain(|earlier| earlier.name != arg.name);
                own.push(Arg::clone(arg));
            }
            _ => return Err(args.refusal(arg.name.as_deref(), &arg.value).hint("help(means) lists what it takes")),
        }
    }
    Ok(Some(means))
}

/// `e$emmeans` and `e$contrasts`, as whole statements.
fn part_of_means(call: &Pasted) -> Result<Option<Expr>> {
    let Node::Member(whole, name) = &call.expr.node else { return Ok(None) };
    let is_part = matches!(name.as_str(), "emmeans" | "lsmeans" | "contrasts") && is_means(call, whole);
    let stored = whole.as_name().and_then(|name| call.workspace.get(name));
    let has_it = stored.is_some_and(|item| item.report.table_named(name).is_some());
    Ok((is_part && !has_it).then(|| Expr::clone(whole)))
}

fn tukey(call: &Pasted) -> Result<Option<Expr>> {
    let args = call.matched(&["x", "which", "ordered", "conf.level"])?;
    let given = args.required("x")?;
    let design = model_of(call, given)?.design()?.clone();
    let is_of_factors = |term: &&Term| term.0.iter().all(|&variable| design.variables[variable].levels().is_some());
    let terms: Vec<&Term> = design.formula.terms.iter().filter(is_of_factors).collect();
    let labels: Vec<String> = terms.iter().map(|term| design.formula.label(term)).collect();
    let position = match args.get("which") {
        Some(which) => labels.iter().position(|label| *label == word(which)).ok_or_else(|| {
            Error::unknown("term of factors", &word(which), labels.iter().map(String::as_str)).at(which.span)
        })?,
        None if labels.len() == 1 => 0,
        None if labels.is_empty() => return Err(error!("`{given}` has no factor whose levels could be compared")),
        None => {
            let error = error!("means are compared for one term at a time, and there are {}", listing(&labels, 8));
            return Err(error.hint(format!("write TukeyHSD({given}, \"{}\")", labels[0])));
        }
    };
    let factors = as_factors(&design.formula.term_expr(terms[position]).detached());
    let level = args.passed("conf.level", "level");
    Ok(Some(Expr::call("means", [given.clone().into(), factors.into()].into_iter().chain(level))))
}
