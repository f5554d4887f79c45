//! R's ways to ask a model for a figure, a table or a test.

use std::sync::Arc;

use super::fit_arguments::word;
use super::rewrite::{MEMBER, Pasted, Rewrite};
use crate::engine::declaration::Topic;
use crate::engine::object::Object;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, ELEMENT, Expr, INDEX, Node, Op};
use crate::model::Model;

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["AIC", "BIC"], rewrite: criterion },
    Rewrite { names: &["logLik"], rewrite: |call| part(call, "loglik") },
    Rewrite { names: &["nobs"], rewrite: |call| part(call, "n") },
    Rewrite { names: &["df.residual"], rewrite: |call| part(call, "df_residual") },
    Rewrite { names: &["deviance"], rewrite: |call| deviance(call, subject(call)?).map(Some) },
    Rewrite { names: &["sigma"], rewrite: sigma },
    Rewrite { names: &["fixef"], rewrite: fixed_effects },
    Rewrite { names: &["fixed.effects", "coefficients"], rewrite: |call| renamed(call, "coef") },
    Rewrite { names: &["resid"], rewrite: |call| renamed(call, "residuals") },
    Rewrite { names: &["fitted.values"], rewrite: |call| renamed(call, "fitted") },
    Rewrite { names: &["ranef", "random.effects"], rewrite: |call| table(call, "effects") },
    Rewrite { names: &["VarCorr"], rewrite: |call| table(call, "variances") },
    Rewrite { names: &["coef"], rewrite: coefficient_table },
    Rewrite { names: &["cbind"], rewrite: estimates_with_limits },
    Rewrite { names: &["summary", "summary.aov", "summary.lm"], rewrite: summary },
    Rewrite { names: &["Anova"], rewrite: car_anova },
    Rewrite { names: &["anova", "drop1", "add1"], rewrite: named_test },
    Rewrite { names: &[MEMBER], rewrite: member },
    Rewrite { names: &[INDEX, ELEMENT], rewrite: one_coefficient },
];

/// R's names for the parts of a fit and of its summary, and yhat's.
const PARTS: [(&str, &str); 9] = [
    ("r.squared", "r_squared"),
    ("adj.r.squared", "adj_r_squared"),
    ("df.residual", "df_residual"),
    ("df.null", "df_null"),
    ("null.deviance", "null_deviance"),
    ("logLik", "loglik"),
    ("AIC", "aic"),
    ("BIC", "bic"),
    ("coef", "coefficients"),
];

/// R's names for the columns of an analysis of variance, and yhat's.
const ANOVA_COLUMNS: [(&str, &str); 7] = [
    ("Df", "df"),
    ("Sum Sq", "sum_sq"),
    ("Mean Sq", "mean_sq"),
    ("F value", "statistic"),
    ("Pr(>F)", "p_value"),
    ("Pr(>Chi)", "p_value"),
    ("Pr(>Chisq)", "p_value"),
];

/// The model of a call that takes nothing else.
fn subject<'a>(call: &Pasted<'a>) -> Result<&'a Expr> {
    call.matched(&["object", "..."])?.only(&["object"])?.required("object")
}

/// The model that `given` names or makes; of a set, the first.
pub(super) fn model_of(call: &Pasted, given: &Expr) -> Result<Arc<Model>> {
    let first = call.item(given)?.object.models().into_iter().next();
    first.map(|named| named.model).ok_or_else(|| error!("`{given}` is not a model").at(given.span))
}

fn part(call: &Pasted, name: &str) -> Result<Option<Expr>> {
    Ok(Some(Expr::member(subject(call)?.clone(), name)))
}

fn renamed(call: &Pasted, function: &str) -> Result<Option<Expr>> {
    Ok(Some(Expr::call(function, [subject(call)?.clone()])))
}

/// lme4's `fixef` gives the coefficients, and fixest's the absorbed effects.
fn fixed_effects(call: &Pasted) -> Result<Option<Expr>> {
    let models = call.item(subject(call)?)?.object.models();
    let has_absorbed = models.iter().any(|named| named.model.spec.parts.has_absorbed);
    if !has_absorbed {
        return renamed(call, "coef");
    }
    Ok(Some(Expr::call("summary", [subject(call)?.clone(), Expr::text("absorbed")])))
}

fn table(call: &Pasted, name: &str) -> Result<Option<Expr>> {
    let model = call.matched(&["object", "..."])?;
    let is_shown = |arg: &&Arg| arg.name.as_deref() == Some("condVar");
    if let Some(arg) = model.rest.iter().find(|arg| !is_shown(arg)) {
        return Err(model.refusal(arg.name.as_deref(), &arg.value));
    }
    let given = model.required("object")?;
    let fit = model_of(call, given)?;
    if !fit.has_dependent_rows() {
        return Err(fit.spec.parts.refusal("has no random effects", "lmer() and glmer() fit them"));
    }
    Ok(Some(Expr::call("summary", [given.clone(), Expr::text(name)])))
}

/// One model's criterion is a figure of its report, and several models are compared.
fn criterion(call: &Pasted) -> Result<Option<Expr>> {
    let name = call.name.to_lowercase();
    if call.args.len() < 2 || call.args.iter().any(|arg| arg.name.is_some()) {
        return part(call, &name);
    }
    let sort = (name != "aic").then(|| Arg::named("sort", Expr::name(name)));
    Ok(Some(Expr::call("compare", call.args.iter().cloned().chain(sort))))
}

fn deviance(call: &Pasted, given: &Expr) -> Result<Expr> {
    let model = model_of(call, given)?;
    let parts = &model.spec.parts;
    let figure = |name: &str| Expr::member(given.clone(), name);
    match (parts.has_dependent_rows(), model.is_generalized()) {
        (false, false) => Ok(figure("rss")),
        (false, true) => Ok(figure("deviance")),
        (true, false) if !parts.is_restricted => Ok(Expr::binary(Op::Multiply, Expr::number(-2.0), figure("loglik"))),
        (true, _) => Err(parts.refusal("reports no deviance", &format!("write -2 * {}", figure("loglik")))),
    }
}

/// Of a generalized linear model, R gives the root of the mean deviance.
fn sigma(call: &Pasted) -> Result<Option<Expr>> {
    let given = subject(call)?;
    let model = model_of(call, given)?;
    if !model.is_generalized() || model.has_dependent_rows() {
        return part(call, "sigma");
    }
    let [deviance, df] = ["deviance", "df_residual"].map(|name| Expr::member(given.clone(), name));
    Ok(Some(Expr::call("sqrt", [Expr::binary(Op::Divide, deviance, df)])))
}

/// The model in `summary(m)`.
fn summarized(expr: &Expr) -> Option<&Expr> {
    if let Some([model]) = expr.as_call("summary") { Some(&model.value) } else { None }
}

/// `coef(summary(m))`.
fn coefficient_table(call: &Pasted) -> Result<Option<Expr>> {
    let model = if let [only] = call.args { summarized(&only.value) } else { None };
    Ok(model.map(|model| table_of_coefficients(call, model)))
}

/// As a whole statement the table is only shown; within one it is a dataset.
fn table_of_coefficients(call: &Pasted, model: &Expr) -> Expr {
    match call.is_whole && call.line.name.borrow().is_none() {
        true => Expr::call("summary", [model.clone(), Expr::text("coefficients")]),
        false => Expr::member(model.clone(), "coefficients"),
    }
}

/// `cbind(coef(m), confint(m))`: yhat's intervals come with their estimates.
fn estimates_with_limits(call: &Pasted) -> Result<Option<Expr>> {
    let [estimates, limits] = call.args else { return Ok(None) };
    let is_of_one_model = match (estimates.value.as_call("coef"), limits.value.as_call("confint")) {
        (Some([model]), Some([same, ..])) => model == same,
        _ => false,
    };
    Ok(is_of_one_model.then(|| limits.value.clone()))
}

/// The summary of an analysis of variance is its table of tests, and that of a report is the report.
fn summary(call: &Pasted) -> Result<Option<Expr>> {
    let [Arg { value: given, .. }] = call.args else { return Ok(None) };
    let stored = given.as_name().and_then(|name| call.workspace.get(name));
    let is_report = stored.is_some_and(|item| matches!(item.object, Object::Report))
        || ["emmeans", "pairs", "TukeyHSD", "Anova"].iter().any(|function| given.as_call(function).is_some());
    Ok(match call.name {
        "summary.lm" => Some(Expr::call("summary", [call.rewritten(given)?])),
        name if name == "summary.aov" || given.as_call("aov").is_some() => Some(Expr::call("anova", [given.clone()])),
        _ => is_report.then(|| given.clone()),
    })
}

/// car's `Anova`, whose tests are of type 2 unless it is told otherwise.
fn car_anova(call: &Pasted) -> Result<Option<Expr>> {
    let params = ["mod", "...", "type", "test.statistic", "test", "singular.ok"];
    let args = call.matched(&params)?.only(&["mod", "type", "test.statistic", "test", "singular.ok"])?;
    let given = args.required("mod")?;
    if let Some(test) = args.get("test.statistic").or(args.get("test")) {
        let model = model_of(call, given)?;
        let own = match (model.has_dependent_rows(), model.is_generalized(), model.is_tested_by_likelihood()) {
            (true, true, _) => "Chisq",
            // R's F for a mixed model is Kenward and Roger's.
            (true, false, _) => "",
            (false, _, true) => "LR",
            (false, _, false) => "F",
        };
        if word(test) != own {
            return Err(args.refusal(Some("test.statistic"), test).hint("leave it out for the usual test of this fit"));
        }
    }
    let kind = args.get("type").map_or(Expr::number(2.0), |kind| in_figures(kind).unwrap_or_else(|| kind.clone()));
    Ok(Some(Expr::call("anova", [given.clone().into(), Arg::named("type", kind)])))
}

/// A type of test that is written in Roman numerals.
fn in_figures(kind: &Expr) -> Option<Expr> {
    let position = ["I", "II", "III"].iter().position(|numeral| kind.as_text() == Some(numeral))?;
    Some(Expr::number(position as f64 + 1.0))
}

/// Drops `test =` and `ddf =` where they ask for the test that yhat makes.
fn named_test(call: &Pasted) -> Result<Option<Expr>> {
    let fits: Vec<&Arg> = call.args.iter().filter(|arg| arg.name.is_none()).collect();
    let mut args = Vec::new();
    for arg in call.args {
        match (arg.name.as_deref(), arg.value.as_text()) {
            (Some("ddf"), Some("Satterthwaite")) => {}
            (Some("type"), _) if let Some(kind) = in_figures(&arg.value) => args.push(Arg::named("type", kind)),
            (Some("test"), Some(test)) if let Some(first) = fits.first() => {
                let model = model_of(call, &first.value)?;
                let compares_fits = call.name != "anova" || fits.len() > 1;
                let is_chi_square = model.is_tested_by_likelihood() || (model.has_dependent_rows() && compares_fits);
                let own: &[&str] = if is_chi_square { &["Chisq", "Chi", "LRT"] } else { &["F"] };
                if !own.contains(&test) {
                    let error = error!("yhat has no counterpart of `{arg}` for this fit").at(arg.value.span);
                    return Err(error.hint(format!("leave it out: the test that suits the fit is \"{}\"", own[0])));
                }
            }
            _ => args.push(arg.clone()),
        }
    }
    Ok((args != call.args).then(|| Expr::call(call.name, args)))
}

/// Whether an expression names a model, or plainly makes one.
fn is_model(call: &Pasted, expr: &Expr) -> Result<bool> {
    Ok(match &expr.node {
        Node::Name(name) => call.workspace.get(name).is_some_and(|item| matches!(item.object, Object::Model(_))),
        Node::Call(..) => call.workspace.verbs.topic_of(&call.rewritten(expr)?) == Some(Topic::Fitting),
        _ => false,
    })
}

/// `summary(m)$r.squared`, `m$df.residual` and ``anova(m)$`Pr(>F)` ``.
fn member(call: &Pasted) -> Result<Option<Expr>> {
    let Node::Member(whole, name) = &call.expr.node else { return Ok(None) };
    let renamed = |names: &[(&str, &'static str)]| names.iter().find(|(own, _)| own == name).map(|(_, new)| *new);
    if matches!(whole.as_call("anova").or(whole.as_call("Anova")), Some([_] | [_, Arg { name: Some(_), .. }])) {
        return Ok(renamed(&ANOVA_COLUMNS).map(|column| Expr::member(Expr::clone(whole), column)));
    }
    let model = summarized(whole).unwrap_or(whole);
    let is_summary = summarized(whole).is_some();
    let is_rs = is_summary || renamed(&PARTS).is_some() || matches!(name.as_str(), "fitted.values" | "deviance");
    if !is_rs || !is_model(call, model)? {
        return Ok(None);
    }
    let figure = |name: &str| Expr::member(model.clone(), name);
    Ok(match name.as_str() {
        "fitted.values" => Some(Expr::call("fitted", [model.clone()])),
        "coef" if !is_summary => Some(Expr::call("coef", [model.clone()])),
        "coef" | "coefficients" | "tTable" => Some(table_of_coefficients(call, model)),
        "varcor" => Some(Expr::call("summary", [model.clone(), Expr::text("variances")])),
        "fstatistic" => Some(Expr::call("c", ["f_statistic", "f_df1", "f_df2"].map(figure))),
        "deviance" => Some(deviance(call, model)?).filter(|new| new != call.expr),
        _ => renamed(&PARTS).map(figure),
    })
}

/// `coef(m)["x"]` and `coef(m)[2]`. R's tables of results have other columns than yhat's, so no position is taken there.
fn one_coefficient(call: &Pasted) -> Result<Option<Expr>> {
    let Some((whole, indices)) = call.args.split_first() else { return Ok(None) };
    let model = match &whole.value.node {
        Node::Call(name, args) if matches!(name.as_str(), "coef" | "fixef" | "coefficients") && args.len() == 1 => {
            &args[0].value
        }
        Node::Member(fit, name) if matches!(name.as_str(), "coef" | "coefficients") => fit,
        _ => return Ok(None),
    };
    if let Some(model) = summarized(model) {
        let error = error!("the table of coefficients has other columns than R's, so it takes no index");
        let hint = format!("write {model}$coefficients$p_value for a column, or coef({model}, \"x\") for an estimate");
        return Err(error.hint(hint));
    }
    let term = match indices {
        [index] if index.value.as_text().is_some() => index.value.clone(),
        [Arg { value: Expr { node: Node::Number(position), span }, .. }] => {
            let names = &model_of(call, model)?.estimates.names;
            let name = (*position as usize).checked_sub(1).and_then(|position| names.get(position));
            Expr::text(name.ok_or_else(|| error!("`{model}` has {} coefficients", names.len()).at(*span))?)
        }
        _ => return Ok(None),
    };
    Ok(Some(Expr::call("coef", [model.clone(), term])))
}
