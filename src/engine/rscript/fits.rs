//! Fits in R. A fit is written from what the model was asked for in the end, so that `update`, `exclude`
//! and the members of `growth` need no code of their own.

use std::sync::Arc;

use super::expr::Translator;
use super::literals::{name, numbers, print};
use super::{Script, fixest, latent, mgcv, nlme};
use crate::analysis::Named;
use crate::data::eval::{is_summary, makes_factor};
use crate::data::{Dataset, Type, reshape};
use crate::engine::args::Args;
use crate::engine::{Group, Object};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op, number_text, quote_text};
use crate::model::kinds::InR;
use crate::model::{Model, StandardErrors};
use crate::progress::Progress;

pub fn in_r(model: &Model) -> Result<&'static InR> {
    let parts = &model.spec.parts;
    InR::of(parts).ok_or_else(|| error!("R has no counterpart of {}", parts.verb()))
}

impl Script<'_> {
    pub(super) fn fit(&mut self, target: &str, object: &Object, args: Option<&Args>) -> Result<()> {
        // Data that was made inside the statement is made again, and stands for the fit's own.
        if let Some(args) = args.filter(|args| args.get("data").is_some_and(|data| data.as_name().is_none())) {
            let (_, frame) = self.input(args, "data")?;
            let own = if let Object::Group(group) = object { Some(group.data.clone()) } else { None };
            self.frames
                .extend(own.or(object.models().first().map(|only| only.model.data().clone())).map(|own| (own, frame)));
        }
        match object {
            Object::Group(group) => self.members(target, group),
            Object::Model(model) => self.assign(&name(target), model),
            _ => Ok(()),
        }
    }

    /// The variable in which R has a model. One that was made inside a statement is fitted first.
    pub(super) fn model(&mut self, model: &Arc<Model>) -> Result<String> {
        match self.holding(&Object::Model(model.clone())) {
            Some(variable) => Ok(variable),
            None => {
                let variable = self.fit_aside(model, &model.spec.formula)?;
                self.held.push((Object::Model(model.clone()), variable.clone()));
                Ok(variable)
            }
        }
    }

    /// The variable with a fit from which R predicts other rows as yhat does.
    pub(super) fn predictor(&mut self, model: &Arc<Model>) -> Result<String> {
        match frozen(model, self.progress) {
            formula if formula == model.spec.formula => self.model(model),
            formula => {
                self.comment("The same fit with its constants written in, which R would work out anew on other rows.");
                self.fit_aside(model, &formula)
            }
        }
    }

    fn fit_aside(&mut self, model: &Model, formula: &Expr) -> Result<String> {
        let frame = self.frame(model.data())?;
        let variable = self.fresh("model");
        self.wrap(&format!("{variable} <- {}", print(&self.call(model, formula, model.data(), &frame)?)));
        self.check_fit(&variable, model);
        Ok(variable)
    }

    /// Whether R has a model of this name whose `fitted` names its values by their rows.
    pub(super) fn names_rows(&self, model: &str) -> bool {
        let held = self.held.iter().rfind(|(_, variable)| *variable == name(model));
        matches!(held, Some((Object::Model(model), _)) if in_r(model).is_ok_and(|kind| kind.names_rows))
    }

    /// A list of fits, each on the rows of its group if there are groups.
    fn members(&mut self, target: &str, group: &Group) -> Result<()> {
        let (Node::Call(_, options), [first, ..]) = (&group.call.node, &group.members[..]) else { return Ok(()) };
        let frame = self.frame(&group.data)?;
        let scope = first.model.scope(&group.data, self.progress);
        let by = options.iter().find(|option| option.name.as_deref() == Some("by")).map(|by| &by.value);
        let by = by.filter(|_| first.model.spec.parts.independent_by().is_none());
        let groups =
            by.map(|by| self.group(by, &scope, &frame).and_then(|()| reshape::groups(by, &scope))).transpose()?;
        let mut latest = None;
        self.lines.push(format!("{} <- list()", name(target)));
        for Named { name: member, model } in &group.members {
            self.progress.check()?;
            if let Some(groups) = &groups
                && let Some(rows) = group.data.positions_of(model.data())
                && let index = groups.of_row[rows.get(0)] as usize
                && latest.replace(index) != Some(index)
            {
                let part = self.fresh(&format!("{frame}_{}", groups.label(index)));
                self.lines.push(format!("{part} <- {frame}[.groups[[{}]], , drop = FALSE]", index + 1));
                self.frames.push((Arc::new(group.data.take(&rows)), part));
            }
            self.assign(&format!("{}[[{}]]", name(target), quote_text(member)), model)?;
        }
        let control = first.model.spec.parts.dose.as_ref().and_then(|dose| dose.control.as_ref());
        if let Some(control) = control.filter(|control| group.members.iter().any(|member| member.name == **control)) {
            self.print(&format!(
                "ed_ratios({}, {}, level = {})",
                name(target),
                quote_text(control),
                first.model.spec.level
            ));
        }
        Ok(())
    }

    fn assign(&mut self, variable: &str, model: &Arc<Model>) -> Result<()> {
        let frame = self.frame(model.data())?;
        self.wrap(&format!("{variable} <- {}", print(&self.call(model, &model.spec.formula, model.data(), &frame)?)));
        self.held.push((Object::Model(model.clone()), variable.into()));
        self.show(variable, model, &frame)
    }

    pub(super) fn show(&mut self, variable: &str, model: &Model, frame: &str) -> Result<()> {
        let scope = model.scope(model.data(), self.progress);
        self.check_fit(variable, model);
        self.print(&format!("{}({variable})", in_r(model)?.summary));
        match sandwich(model, variable, &self.in_fit(&scope, frame)) {
            Ok(Some(covariance)) => {
                let df = number_text(model.estimates.df);
                self.print(&format!("lmtest::coeftest({variable}, vcov. = {covariance}, df = {df})"));
            }
            Ok(None) => {}
            Err(error) => self.comment(&format!("The standard errors above are not the robust ones: {error}")),
        }
        Ok(())
    }

    pub(super) fn call(&self, model: &Model, formula: &Expr, data: &Dataset, frame: &str) -> Result<Expr> {
        let spec = &model.spec;
        // R's `.` would stand for other columns.
        let spelled = model.design().ok().filter(|_| formula.find_name(".").is_some()).map(|own| own.formula.to_expr());
        let formula = spelled.as_ref().unwrap_or(formula);
        let scope = model.scope(data, self.progress);
        let translator = self.in_fit(&scope, frame);
        let option = |param: &str, expr: Option<Expr>| {
            expr.map(|expr| translator.translate(&scope.respell(&expr)).map(|value| Arg::named(param, value)))
                .transpose()
        };
        let (function, own) = (in_r(model)?.call)(model)?;
        let data = with_levels(data, frame);
        let weights = option("weights", spec.weights.clone())?;
        let (formula, mut of_errors) = match InR::is_by_nlme(&spec.parts) {
            true => nlme::arguments(model, formula, data, &translator)?,
            false if model.has_smooths() => {
                let (formula, data) = mgcv::arguments(model, formula, data)?;
                (formula, [Arg::named("data", data)].into_iter().chain(weights).collect())
            }
            false => (formula.clone(), [Arg::named("data", data)].into_iter().chain(weights).collect()),
        };
        let dispersion = spec.parts.dispersion.as_ref().map(|terms| translator.translate(&scope.respell(terms)));
        let formula = translator.translate(&model.fit.explicit_formula(&formula))?;
        let formula = latent::formula(model, formula, dispersion.transpose()?.as_ref())?;
        let shared = [formula.into(), of_errors.remove(0)];
        let terms = match function {
            "glmmTMB" => vec![("dispformula", &spec.parts.dispersion), ("ziformula", &spec.parts.zero)],
            "clm" => vec![("scale", &spec.parts.dispersion)],
            _ => Vec::new(),
        };
        let terms = terms.into_iter().map(|(param, terms)| option(param, terms.clone())).collect::<Result<Vec<_>>>()?;
        let rows = option("subset", subset(model))?.into_iter().chain(of_errors).chain(terms.into_iter().flatten());
        let contrasts = spec.options().into_iter().find(|option| option.name.as_deref() == Some("contrasts"));
        if contrasts.is_some() && function == "gls" {
            return Err(error!("R's gls takes no `contrasts`"));
        }
        let args: Vec<Arg> = shared.into_iter().chain(rows).chain(contrasts).chain(own).collect();
        if !spec.parts.has_absorbed {
            return Ok(Expr::call(function, args));
        }
        let keys = spec.parts.standard_error_keys().into_iter().map(|key| translator.translate(&scope.respell(key)));
        Ok(Expr::call(function, fixest::arguments(model, args, keys.collect::<Result<_>>()?)?))
    }
}

/// The `frame` that holds `data`, with its text as factors.
pub fn with_levels(data: &Dataset, frame: &str) -> Expr {
    let has_text = data.columns.iter().any(|column| column.kind() == Type::Text);
    if has_text { Expr::call("as_levels", [Expr::name(frame)]) } else { Expr::name(frame) }
}

/// The formula, with values in the place of all that its right side has learned from the data or from stored values.
pub fn frozen(model: &Model, progress: &Progress) -> Expr {
    let formula = &model.spec.formula;
    let scope = model.scope(model.data(), progress);
    let Some((Some(left), right)) = formula.as_formula() else { return formula.clone() };
    let is_stored = |name: &str| {
        scope.column_named(name).is_none()
            && model.estimates.position(name).is_err()
            && scope.environment.stored(name).is_some()
    };
    let right = right.replace(&|part| {
        let learns = |function: &str| matches!(function, "as.numeric" | "as.integer") || makes_factor(part);
        match &part.node {
            Node::Call(function, _) if function == "scale" => {
                scope.freeze(part).ok().map(|inner| Expr::call("I", [inner]))
            }
            Node::Call(function, _) if learns(function) || is_summary(part) => scope.freeze(part).ok(),
            Node::Name(name) if is_stored(name) => scope.freeze(part).ok(),
            _ => None,
        }
    });
    Expr::binary(Op::Tilde, left.clone(), right)
}

/// All the conditions on rows that R would not apply by itself.
pub fn subset(model: &Model) -> Option<Expr> {
    let spec = &model.spec;
    let not = |expr| Expr::from(Node::Unary(Op::Not, Box::new(Node::Brackets(Box::new(expr)).into())));
    let excluded = (!spec.excluded.is_empty()).then(|| {
        let rows = numbers(spec.excluded.iter().map(|&row| row as f64));
        not(Expr::binary(Op::In, Expr::call("row", Vec::<Arg>::new()), rows))
    });
    let progress = Progress::default();
    let has_zeros =
        |weights: &Expr| model.scope(model.data(), &progress).numbers(weights).is_ok_and(|all| all.contains(&0.0));
    let positive_weight =
        spec.weights.clone().filter(has_zeros).map(|w| Expr::binary(Op::Greater, w, Expr::number(0.0)));
    let is_whole = |expr: &Expr| {
        expr.as_name()
            .and_then(|name| model.data().find_loaded(name))
            .is_some_and(|column| column.values.count_missing() == 0)
    };
    let needed = spec
        .complete
        .iter()
        .chain(spec.parts.standard_error_keys())
        .filter(|expr| model.sample.dropped > 0 && !is_whole(expr));
    let present = needed.map(|expr| not(Expr::call("is.na", [expr.clone()])));
    spec.subset
        .clone()
        .into_iter()
        .chain(positive_weight)
        .chain(present)
        .chain(excluded)
        .reduce(|a, b| Expr::binary(Op::And, a, b))
}

/// The covariance of the estimates of a model with robust standard errors.
pub fn sandwich(model: &Model, fit: &str, translator: &Translator) -> Result<Option<String>> {
    let parts = &model.spec.parts;
    if parts.has_absorbed {
        return Ok(parts.has_robust_errors().then(|| format!("vcov({fit})")));
    }
    if parts.has_robust_errors() && parts.family.exponential().is_none() {
        return Err(error!("R has no such standard errors for the {} family", parts.family.name()));
    }
    if parts.has_robust_errors() && model.has_smooths() {
        let is_hc1 = matches!(&parts.standard_errors, StandardErrors::Robust(kind) if *kind == "HC1");
        return match is_hc1 && model.sample.weights.is_none() {
            true => Ok(Some(format!("vcov({fit}, sandwich = TRUE)"))),
            false => Err(error!("beside a smooth, R's mgcv has only HC1 standard errors, without weights")),
        };
    }
    let on_rows = |key: &Expr| -> Result<String> {
        let key = print(&translator.translate(&translator.scope.respell(key))?);
        Ok(format!("with({}[names(residuals({fit})), , drop = FALSE], {key})", translator.frame))
    };
    let keys = parts.standard_error_keys().into_iter().map(on_rows).collect::<Result<Vec<_>>>()?;
    Ok(match &parts.standard_errors {
        StandardErrors::Robust(kind) => Some(format!("sandwich::vcovHC({fit}, type = \"{kind}\")")),
        StandardErrors::Clustered(_) => {
            let cluster = match &keys[..] {
                [first, second] => format!("data.frame(a = factor({first}), b = factor({second}))"),
                _ => format!("factor({})", keys.concat()),
            };
            Some(format!("sandwich::vcovCL({fit}, cluster = {cluster}, type = \"HC1\")"))
        }
        StandardErrors::NeweyWest { lag, .. } => {
            let arguments = [fit.into()].into_iter().chain(keys).chain(lag.map(|lag| format!("lag = {lag}")));
            Some(format!("newey_west({})", arguments.collect::<Vec<_>>().join(", ")))
        }
        StandardErrors::Classical => None,
    })
}
