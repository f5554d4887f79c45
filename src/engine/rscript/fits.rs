//! Fits in R. A fit is written from what the model was asked for in the end, so that `update`, `exclude`
//! and the members of `growth` need no code of their own.

use std::sync::Arc;

use super::Script;
use super::expr::{Translator, name, numbers, print};
use crate::analysis::Named;
use crate::data::eval::is_summary;
use crate::data::{Dataset, Values, reshape};
use crate::engine::args::Args;
use crate::engine::{Group, Object};
use crate::error::Result;
use crate::geo::Shape;
use crate::lang::{Arg, Expr, Node, Op, quote_text};
use crate::model::{Errors, Kind, Link, Model, nls};
use crate::progress::Progress;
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
    InR {
        verb: "lm",
        call: |model| Ok(("lm", Vec::from_iter(super::checks::rank_tolerance(model)))),
        show: show_lm,
        names_rows: true,
    },
    InR { verb: "glm", call: glm, show: summary, names_rows: true },
    InR { verb: "ridge", call: ridge, show: |_, fit, _| Ok(vec![format!("coef({fit})")]), names_rows: false },
    InR { verb: "nls", call: curve, show: summary, names_rows: false },
    InR { verb: "lmer", call: mixed, show: summary, names_rows: true },
    InR { verb: "glmer", call: mixed, show: summary, names_rows: true },
    InR { verb: "spatial", call: spatial, show: summary, names_rows: true },
];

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
        let (frame, variable) = (self.frame(model.data())?, self.fresh("model"));
        self.wrap(&format!("{variable} <- {}", print(&self.call(model, formula, model.data(), &frame)?)));
        self.check_fit(&variable, model);
        Ok(variable)
    }

    /// Whether R has a model of this name whose `fitted` names its values by their rows.
    pub(super) fn names_rows(&self, model: &str) -> bool {
        let held = self.held.iter().rfind(|(_, variable)| *variable == name(model));
        matches!(held, Some((Object::Model(model), _)) if kind_of(model).is_ok_and(|kind| kind.names_rows))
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

    fn assign(&mut self, variable: &str, model: &Arc<Model>) -> Result<()> {
        let frame = self.frame(model.data())?;
        self.wrap(&format!("{variable} <- {}", print(&self.call(model, &model.spec.formula, model.data(), &frame)?)));
        self.held.push((Object::Model(model.clone()), variable.into()));
        self.show(variable, model, &frame)
    }

    pub(super) fn show(&mut self, variable: &str, model: &Model, frame: &str) -> Result<()> {
        let scope = model.scope(model.data(), self.progress);
        self.check_fit(variable, model);
        let shown = (kind_of(model)?.show)(model, variable, &self.in_fit(&scope, frame))?;
        shown.iter().for_each(|code| self.print(code));
        Ok(())
    }

    pub(super) fn call(&self, model: &Model, formula: &Expr, data: &Dataset, frame: &str) -> Result<Expr> {
        let (spec, scope) = (&model.spec, model.scope(data, self.progress));
        let translator = self.in_fit(&scope, frame);
        let option = |param: &str, expr: Option<Expr>| {
            expr.map(|expr| translator.translate(&scope.respell(&expr)).map(|value| Arg::named(param, value)))
                .transpose()
        };
        let (function, own) = (kind_of(model)?.call)(model)?;
        let shared = [translator.translate(formula)?.into(), Arg::named("data", with_levels(data, frame))];
        let rows = [option("subset", subset(model))?, option("weights", spec.weights.clone())?];
        Ok(Expr::call(function, shared.into_iter().chain(rows.into_iter().flatten()).chain(own)))
    }
}

/// The `frame` that holds `data`, with its text as factors.
pub fn with_levels(data: &Dataset, frame: &str) -> Expr {
    let has_text = data.columns.iter().any(|column| matches!(column.values, Values::Text(_)));
    if has_text { Expr::call("as_levels", [Expr::name(frame)]) } else { Expr::name(frame) }
}

/// The formula, with values in the place of all that its right side has learned from the data or from stored values.
pub fn frozen(model: &Model, progress: &Progress) -> Expr {
    let (formula, scope) = (&model.spec.formula, model.scope(model.data(), progress));
    let Some((Some(left), right)) = formula.as_formula() else { return formula.clone() };
    let is_stored = |name: &str| {
        scope.column_named(name).is_none()
            && model.estimates.position(name).is_err()
            && scope.environment.stored(name).is_some()
    };
    let right = right.replace(&|part| {
        let learns = |function: &str| matches!(function, "cut" | "factor" | "relevel" | "as.numeric");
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
    let (spec, not) =
        (&model.spec, |expr| Expr::from(Node::Unary(Op::Not, Box::new(Node::Brackets(Box::new(expr)).into()))));
    let excluded = (!spec.excluded.is_empty()).then(|| {
        let rows = numbers(spec.excluded.iter().map(|&row| row as f64));
        not(Expr::binary(Op::In, Expr::call("row", Vec::<Arg>::new()), rows))
    });
    let has_zeros = model.notes.iter().any(|note| note.code == "zero_weights");
    let weighed = spec.weights.clone().filter(|_| has_zeros).map(|w| Expr::binary(Op::Greater, w, Expr::number(0.0)));
    let cluster = if let Kind::Lm { errors: Errors::Clustered(cluster) } = &spec.kind { Some(cluster) } else { None };
    let is_whole = |expr: &Expr| {
        expr.as_name().and_then(|name| model.data().find(name)).is_some_and(|column| column.values.count_missing() == 0)
    };
    let needed = spec.complete.iter().chain(cluster).filter(|expr| model.sample.dropped > 0 && !is_whole(expr));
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
    let tests = sandwich(model, fit, translator)?
        .map(|covariance| format!("lmtest::coeftest({fit}, vcov. = {covariance}, df = {})", model.estimates.df));
    Ok(summary(model, fit, translator)?.into_iter().chain(tests).collect())
}

/// The covariance of the estimates of a linear model with robust errors.
pub fn sandwich(model: &Model, fit: &str, translator: &Translator) -> Result<Option<String>> {
    Ok(match &model.spec.kind {
        Kind::Lm { errors: Errors::Robust(kind) } => Some(format!("sandwich::vcovHC({fit}, type = \"{kind}\")")),
        Kind::Lm { errors: Errors::Clustered(cluster) } => {
            let cluster = print(&translator.translate(&translator.scope.respell(cluster))?);
            let rows = format!("{}[names(residuals({fit})), , drop = FALSE]", translator.frame);
            Some(format!("sandwich::vcovCL({fit}, cluster = factor(with({rows}, {cluster})), type = \"HC1\")"))
        }
        _ => None,
    })
}

fn glm(model: &Model) -> Result<RCall> {
    let Kind::Glm { family, firth } = model.spec.kind else { bail!("this is not a glm") };
    let is_usual = family.link == family.distribution.links()[0];
    let link = (!is_usual).then(|| Arg::named("link", Expr::text(family.link.name())));
    // R's own start can lie outside the range of these links.
    let estimates = model.estimates.coefficients();
    let needs_start = !is_usual && matches!(family.link, Link::Identity | Link::Log | Link::Sqrt | Link::Inverse);
    let start = (needs_start && estimates.iter().all(|value| value.is_finite()))
        .then(|| Arg::named("start", numbers(estimates)));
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
    if options.coordinates.geometry == crate::geo::Geometry::Earth {
        bail!("R's gls has no distances on the earth");
    }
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
    let places = options.coordinates.axes.iter().cloned().reduce(|a, b| Expr::binary(Op::Add, a, b));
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
            numbers(names.iter().map(bound))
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
