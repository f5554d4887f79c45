//! Fits and selections in R. A fit is written from what the model was asked for in the end, so that `update`, `exclude`
//! and the members of `growth` need no code of their own.

use std::sync::Arc;

use super::Script;
use super::expr::{Translator, name, print, texts};
use crate::analysis::Named;
use crate::data::eval::{Call, Scope};
use crate::data::{Dataset, Values, reshape};
use crate::engine::args::Args;
use crate::engine::verbs::with_new_columns;
use crate::engine::{Group, Object};
use crate::error::Result;
use crate::geo::Shape;
use crate::lang::{Arg, Expr, Node, Op, quote_text};
use crate::model::{Errors, Kind, Link, Model, nls};
use crate::{bail, error};

/// R's function, and its arguments beyond the formula, the data, the subset and the weights.
type RCall = (&'static str, Vec<Arg>);

/// How R fits one kind of model.
struct InR {
    verb: &'static str,
    call: fn(&Model) -> Result<RCall>,
    /// What to print of the fit in this variable.
    show: fn(&Model, &str, &Translator) -> Result<Vec<String>>,
    /// Whether R's `fitted` names its values by their rows.
    names_rows: bool,
}

const KINDS: &[InR] = &[
    InR { verb: "lm", call: |_| Ok(("lm", Vec::new())), show: show_lm, names_rows: true },
    InR { verb: "glm", call: glm, show: summary, names_rows: true },
    InR { verb: "ridge", call: ridge, show: |_, fit, _| Ok(vec![format!("coef({fit})")]), names_rows: false },
    InR { verb: "nls", call: curve, show: summary, names_rows: false },
    InR { verb: "lmer", call: mixed, show: summary, names_rows: true },
    InR { verb: "glmer", call: mixed, show: summary, names_rows: true },
    InR { verb: "spatial", call: spatial, show: summary, names_rows: true },
];

/// Given the verb's arguments, its result, and the name that this is kept under.
type Select = fn(&mut Script, &Args, &Object, Option<&str>) -> Result<()>;

const SELECTIONS: &[(&str, Select)] = &[("step", step), ("drop1", single_terms), ("add1", single_terms)];

const BOUNDS: [&str; 2] = ["lower", "upper"];

pub fn selection(args: &Args) -> Option<Select> {
    SELECTIONS.iter().find(|selection| selection.0 == args.verb.name).map(|selection| selection.1)
}

fn kind_of(model: &Model) -> Result<&'static InR> {
    let verb = model.spec.kind.verb();
    KINDS.iter().find(|kind| kind.verb == verb).ok_or_else(|| error!("R has no counterpart of {verb}"))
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
        self.models.remove(target);
        match object {
            Object::Group(group) => self.members(target, group),
            Object::Model(model) => {
                self.assign(&name(target), model)?;
                self.keep(target, model)
            }
            _ => Ok(()),
        }
    }

    fn keep(&mut self, target: &str, model: &Model) -> Result<()> {
        self.models.extend(kind_of(model)?.names_rows.then(|| target.into()));
        Ok(())
    }

    /// A list of fits, each on the rows of its group if there are groups.
    fn members(&mut self, target: &str, group: &Group) -> Result<()> {
        let (Node::Call(_, options), [first, ..]) = (&group.call.node, &group.members[..]) else { return Ok(()) };
        let (frame, scope) = (self.frame(&group.data)?, first.model.scope(&group.data, self.progress));
        let by = options.iter().find(|option| option.name.as_deref() == Some("by")).map(|by| &by.value);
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
        Ok(())
    }

    fn assign(&mut self, variable: &str, model: &Model) -> Result<()> {
        let frame = self.frame(model.data())?;
        self.wrap(&format!("{variable} <- {}", print(&self.call(model, model.data(), &frame)?)));
        self.show(variable, model, &frame)
    }

    fn show(&mut self, variable: &str, model: &Model, frame: &str) -> Result<()> {
        let scope = model.scope(model.data(), self.progress);
        let shown = (kind_of(model)?.show)(model, variable, &self.in_fit(&scope, frame))?;
        shown.iter().for_each(|code| self.wrap(&format!("print({code})")));
        Ok(())
    }

    fn call(&self, model: &Model, data: &Dataset, frame: &str) -> Result<Expr> {
        let (spec, scope) = (&model.spec, model.scope(data, self.progress));
        let translator = self.in_fit(&scope, frame);
        let option = |param: &str, expr: Option<Expr>| {
            expr.map(|expr| translator.translate(&scope.respell(&expr)).map(|value| Arg::named(param, value)))
                .transpose()
        };
        let (function, own) = (kind_of(model)?.call)(model)?;
        let has_text = data.columns.iter().any(|column| matches!(column.values, Values::Text(_)));
        let data = if has_text { Expr::call("as_levels", [Expr::name(frame)]) } else { Expr::name(frame) };
        let shared = [translator.translate(&spec.formula)?.into(), Arg::named("data", data)];
        let rows = [option("subset", subset(model))?, option("weights", spec.weights.clone())?];
        Ok(Expr::call(function, shared.into_iter().chain(rows.into_iter().flatten()).chain(own)))
    }

    /// The arguments of a selection from `model`, and the variable with the rows that have every term.
    fn search(&mut self, args: &Args, model: &Model) -> Result<(String, String)> {
        let terms = args.get("scope");
        let data = with_new_columns(args, model.data().clone(), terms.into_iter());
        let (mut frame, call) = (self.frame(&data)?, model.spec.call());
        let used = call.names().into_iter().chain(terms.into_iter().flat_map(Expr::names));
        let gappy = used.filter_map(|name| data.find(name)).filter(|column| column.values.count_missing() > 0);
        let gappy: indexmap::IndexSet<&str> = gappy.map(|column| column.name.as_str()).collect();
        if !gappy.is_empty() {
            let (complete, columns) = (self.fresh(&format!("{frame}_complete")), texts(gappy));
            self.wrap(&format!("{complete} <- {frame}[complete.cases({frame}[{columns}]), , drop = FALSE]"));
            frame = complete;
        }
        let mut start = self.call(model, &data, &frame)?;
        // R would use the same starting values with other terms.
        if let Node::Call(_, options) = &mut start.node {
            options.retain(|option| option.name.as_deref() != Some("start"));
        }
        self.wrap(&format!(".start <- {}", print(&start)));

        let (scope, mut arguments) = (Scope::new(Some(&data), args.workspace, self.progress), ".start".to_owned());
        if let Some(terms) = terms {
            let mut terms = self.in_fit(&scope, &frame).translate(&scope.respell(terms))?;
            // R wants the bounds by name.
            if terms.as_call("list").is_some() {
                let bounds = Call::new(&terms, &BOUNDS)?;
                let bounds = BOUNDS.iter().filter_map(|bound| Some(Arg::named(bound, bounds.get(bound)?.clone())));
                terms = Expr::call("list", bounds);
            }
            arguments += &format!(", scope = {}", print(&terms));
        }
        match (args.read("k", |scope, k| scope.number(k))?, args.choice("criterion")?) {
            (Some(k), _) => arguments += &format!(", k = {}", Expr::number(k)),
            (_, Some("bic")) => arguments += ", k = log(nobs(.start))",
            (_, None | Some("aic")) => {}
            (_, Some(other)) => bail!("R does not select by {other}"),
        }
        Ok((arguments, frame))
    }
}

/// All the conditions on rows that R would not apply by itself.
fn subset(model: &Model) -> Option<Expr> {
    let (spec, not) =
        (&model.spec, |expr| Expr::from(Node::Unary(Op::Not, Box::new(Node::Brackets(Box::new(expr)).into()))));
    let excluded = (!spec.excluded.is_empty()).then(|| {
        let rows = Expr::vector(spec.excluded.iter().map(|&row| Expr::number(row as f64)));
        not(Expr::binary(Op::In, Expr::call("row", Vec::<Arg>::new()), rows))
    });
    let has_zeros = model.notes.iter().any(|note| note.code == "zero_weights");
    let weighed = spec.weights.clone().filter(|_| has_zeros).map(|w| Expr::binary(Op::Greater, w, Expr::number(0.0)));
    let cluster = if let Kind::Lm { errors: Errors::Clustered(cluster) } = &spec.kind { Some(cluster) } else { None };
    let needed = spec.complete.iter().chain(cluster).filter(|_| model.sample.dropped > 0);
    let present = needed.map(|expr| not(Expr::call("is.na", [expr.clone()])));
    spec.subset
        .clone()
        .into_iter()
        .chain(weighed)
        .chain(present)
        .chain(excluded)
        .reduce(|a, b| Expr::binary(Op::And, a, b))
}

fn summary(_: &Model, fit: &str, _: &Translator) -> Result<Vec<String>> {
    Ok(vec![format!("summary({fit})")])
}

fn show_lm(model: &Model, fit: &str, translator: &Translator) -> Result<Vec<String>> {
    let covariance = match &model.spec.kind {
        Kind::Lm { errors: Errors::Robust(kind) } => format!("sandwich::vcovHC({fit}, type = \"{kind}\")"),
        Kind::Lm { errors: Errors::Clustered(cluster) } => {
            let cluster = print(&translator.translate(&translator.scope.respell(cluster))?);
            let rows = format!("{}[names(residuals({fit})), , drop = FALSE]", translator.frame);
            format!(
                "sandwich::vcovCL({fit}, cluster = factor(with({rows}, {cluster})), type = \"HC1\"), df = {}",
                model.estimates.df
            )
        }
        _ => return summary(model, fit, translator),
    };
    Ok(vec![format!("summary({fit})"), format!("lmtest::coeftest({fit}, vcov. = {covariance})")])
}

fn glm(model: &Model) -> Result<RCall> {
    let Kind::Glm { family, firth } = model.spec.kind else { bail!("this is not a glm") };
    let is_usual = family.link == family.distribution.links()[0];
    let link = (!is_usual).then(|| Arg::named("link", Expr::text(family.link.name())));
    // R's own start can lie outside the range of these links.
    let estimates = model.estimates.coefficients();
    let needs_start = !is_usual && matches!(family.link, Link::Identity | Link::Log | Link::Sqrt | Link::Inverse);
    let start = (needs_start && estimates.iter().all(|value| value.is_finite()))
        .then(|| Arg::named("start", Expr::vector(estimates.into_iter().map(Expr::number))));
    if family.name == "negbin" {
        return Ok(("glm.nb", link.into_iter().chain(start).collect()));
    }
    let method =
        firth.then(|| [Arg::named("method", Expr::text("brglmFit")), Arg::named("type", Expr::text("AS_mean"))]);
    let family = Arg::named("family", Expr::call(family.name, link));
    Ok(("glm", [family].into_iter().chain(start).chain(method.into_iter().flatten()).collect()))
}

fn mixed(model: &Model) -> Result<RCall> {
    let Kind::Mixed { family, is_restricted } = model.spec.kind else { bail!("this is not a mixed model") };
    Ok(match family {
        None => ("lmer", vec![Arg::named("REML", Node::Logical(is_restricted).into())]),
        Some(family) if family.name == "negbin" => ("glmer.nb", Vec::new()),
        Some(family) => ("glmer", vec![Arg::named("family", family.to_expr())]),
    })
}

/// R starts from yhat's estimates, since it would stop at the nearest peak.
fn spatial(model: &Model) -> Result<RCall> {
    let Kind::Spatial(options) = &model.spec.kind else { bail!("this is not a spatial model") };
    let is_plain = options.family.is_none() && !options.is_anisotropic && model.spec.weights.is_none();
    let structure = match options.shape {
        Shape::Exponential if is_plain => "corExp",
        Shape::Gaussian if is_plain => "corGaus",
        Shape::Spherical if is_plain => "corSpher",
        _ => bail!("R's gls has no counterpart of this covariance"),
    };
    let share = (model.stat("nugget") / model.stat("sigma").powi(2)).clamp(1e-8, 1.0 - 1e-8);
    let start =
        [Some(model.stat("range")), options.has_nugget.then_some(share)].into_iter().flatten().map(Expr::number);
    let places = options.coordinates.0.iter().cloned().reduce(|a, b| Expr::binary(Op::Add, a, b));
    let groups = options
        .by
        .as_ref()
        .and_then(|by| by.items().into_iter().cloned().reduce(|a, b| Expr::binary(Op::Divide, a, b)));
    let form = places.into_iter().chain(groups).reduce(|a, b| Expr::binary(Op::Or, a, b));
    let form = form.map(|form| Arg::named("form", Node::Unary(Op::Tilde, form.into()).into()));
    let nugget = Arg::named("nugget", Node::Logical(options.has_nugget).into());
    let correlation =
        Expr::call(structure, [Some(Expr::vector(start).into()), form, Some(nugget)].into_iter().flatten());
    let method = Arg::named("method", Expr::text(if options.is_restricted { "REML" } else { "ML" }));
    Ok(("gls", vec![Arg::named("correlation", correlation), method, Arg::named("na.action", Expr::name("na.omit"))]))
}

fn ridge(model: &Model) -> Result<RCall> {
    if model.spec.weights.is_some() {
        bail!("R's lm.ridge takes no weights");
    }
    Ok(("lm.ridge", vec![Arg::named("lambda", Expr::number(model.stat("lambda")))]))
}

/// R starts from yhat's estimates, and moves on if they are not a minimum.
fn curve(model: &Model) -> Result<RCall> {
    let (Kind::Nls(limits), names) = (&model.spec.kind, &model.estimates.names) else { bail!("this is not a curve") };
    let start = names.iter().zip(&model.estimates.solution).map(|(name, &value)| Arg::named(name, Expr::number(value)));
    let mut options = vec![Arg::named("start", Expr::call("list", start))];
    if !limits.lower.is_empty() || !limits.upper.is_empty() {
        let bounds = |given: &nls::Named, none: f64| {
            let bound = |name| given.iter().find(|(bounded, _)| bounded == name).map_or(none, |bound| bound.1);
            Expr::vector(names.iter().map(|name| Expr::number(bound(name))))
        };
        options.extend([
            Arg::named("algorithm", Expr::text("port")),
            Arg::named("lower", bounds(&limits.lower, f64::NEG_INFINITY)),
            Arg::named("upper", bounds(&limits.upper, f64::INFINITY)),
        ]);
    }
    // R can fail to see that it has converged when it starts at the minimum, or when no residual is left.
    let control = [Arg::named("warnOnly", Node::Logical(true).into())];
    options.push(Arg::named("control", Expr::call("list", control)));
    Ok(("nls", options))
}

fn step(script: &mut Script, args: &Args, object: &Object, target: Option<&str>) -> Result<()> {
    let (Object::Model(chosen), Some(target)) = (object, target) else { return Ok(()) };
    if args.choice("criterion")? == Some("aicc") {
        script.lines.push("# R does not select by AICc, so this is the model that yhat chose.".into());
        return script.fit(target, object, None);
    }
    let (arguments, frame) = script.search(args, &args.model()?.model)?;
    let direction = args.choice("direction")?.map(|way| format!(", direction = \"{way}\"")).unwrap_or_default();
    script.wrap(&format!("{} <- step({arguments}{direction})", name(target)));
    script.show(&name(target), chosen, &frame)?;
    script.keep(target, chosen)
}

/// `drop1` or `add1`.
fn single_terms(script: &mut Script, args: &Args, _: &Object, _: Option<&str>) -> Result<()> {
    let model = args.model()?.model;
    let (arguments, _) = script.search(args, &model)?;
    let test = if model.is_tested_by_likelihood() { "Chisq" } else { "F" };
    script.wrap(&format!("print({}({arguments}, test = \"{test}\"))", args.verb.name));
    Ok(())
}
