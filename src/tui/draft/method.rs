//! How the draft is fitted: its verb and options, as they were chosen or as its response suggests.

use crate::data::eval::Scope;
use crate::data::{Rows, Values};
use crate::engine::{Workspace, find_verb};
use crate::lang::{Arg, Expr, Node};
use crate::model::{Family, Kind, Model};
use crate::progress::Progress;

/// Options that follow those of the kind, in the order in which a model writes its own call.
const LAST: [&str; 4] = ["weights", "subset", "exclude", "level"];

#[derive(Clone, Default)]
pub struct Method {
    /// With none, the response decides.
    verb: Option<(&'static str, Option<Family>)>,
    /// Whether the verb came with a model and is one that a response could have suggested, so that a new one decides anew.
    is_inherited: bool,
    /// Those that the verb does not take lie idle.
    options: Vec<Arg>,
    /// What [`is_binomial`] said of the response.
    pub suits_binomial: bool,
    /// The right side for `nls`, and its column if it uses just one.
    pub shape: Option<(Expr, Option<String>)>,
}

impl Method {
    pub fn of(model: &Model) -> Method {
        let (verb, family) = (model.spec.kind.verb(), model.family());
        let is_inherited = matches!(model.spec.kind, Kind::Lm { .. }) || verb == "glm" && family == binomial();
        let is_role = |option: &Arg| matches!(option.name.as_deref(), Some("family" | "coords" | "by"));
        let options = model.spec.options().into_iter().filter(|option| !is_role(option));
        Method { verb: Some((verb, family)), is_inherited, options: options.collect(), ..Method::default() }
    }

    pub fn curve(&self) -> Option<&Expr> {
        self.shape.as_ref().filter(|_| self.verb() == "nls").map(|(curve, _)| curve)
    }

    pub fn fits_curves(&self) -> bool {
        matches!(self.verb(), "nls" | "growth")
    }

    pub fn is_mixed(&self) -> bool {
        matches!(self.verb(), "lmer" | "glmer")
    }

    pub fn is_automatic(&self) -> bool {
        self.verb.is_none()
    }

    pub fn choose(&mut self, verb: Option<(&'static str, Option<Family>)>) {
        let old = self.verb();
        (self.verb, self.is_inherited) = (verb, false);
        // These mean something else to each verb that takes them.
        if self.verb() != old {
            ["method", "lambda"].into_iter().for_each(|name| self.set(name, None));
        }
    }

    pub fn meet_new_response(&mut self) {
        self.verb.take_if(|_| self.is_inherited);
    }

    pub fn verb(&self) -> &'static str {
        self.verb.map_or(if self.suits_binomial { "glm" } else { "lm" }, |(verb, _)| verb)
    }

    pub fn family(&self) -> Option<Family> {
        self.verb.map_or(binomial().filter(|_| self.suits_binomial), |(_, family)| family)
    }

    /// Whether the verb has this argument.
    pub fn takes(&self, name: &str) -> bool {
        find_verb(self.verb()).is_some_and(|verb| verb.params().any(|param| param.name == name))
    }

    pub fn option(&self, name: &str) -> Option<&Expr> {
        self.options.iter().find(|option| option.name.as_deref() == Some(name)).map(|option| &option.value)
    }

    pub fn set(&mut self, name: &str, value: Option<Expr>) {
        self.options.retain(|option| option.name.as_deref() != Some(name));
        self.options.extend(value.map(|value| Arg::named(name, value)));
        self.options.sort_by_key(|option| LAST.iter().position(|last| option.name.as_deref() == Some(last)));
    }

    /// Whether the family is one that Firth's method is for.
    pub fn allows_firth(&self) -> bool {
        self.verb() == "glm" && self.family().is_some_and(|family| matches!(family.name, "binomial" | "poisson"))
    }

    /// The arguments that follow the formula.
    pub fn args(&self) -> impl Iterator<Item = Arg> {
        let applies = |name: &str| {
            self.takes(name)
                && (name != "weights" || self.verb() != "field")
                && (name != "firth" || self.allows_firth())
        };
        let options = self.options.iter().filter(move |option| option.name.as_deref().is_some_and(applies));
        self.family().map(|family| Arg::named("family", family.to_expr())).into_iter().chain(options.cloned())
    }
}

pub fn binomial() -> Option<Family> {
    Family::new("binomial", None).ok()
}

/// Whether a response has two outcomes, or counts them. It reads whole columns, so it is for a worker.
pub fn is_binomial(response: &Expr, workspace: &Workspace, progress: &Progress) -> bool {
    if matches!(&response.node, Node::Call(name, _) if name == "cbind") {
        return true;
    }
    match Scope::new(workspace.data().map(|data| &**data), workspace, progress).column(response) {
        Ok(Values::Logical(_)) => true,
        Ok(Values::Number(y)) => {
            y.iter().all(|&y| y == 0.0 || y == 1.0 || y.is_nan()) && y.contains(&0.0) && y.contains(&1.0)
        }
        Ok(Values::Text(labels) | Values::Factor(labels)) => {
            labels.counts(&Rows::All(labels.codes.len())).iter().filter(|&&count| count > 0).count() == 2
        }
        _ => false,
    }
}
