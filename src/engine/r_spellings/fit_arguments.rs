//! The arguments of R's fits: each is carried over, or dropped because it cannot change the answer, or refused by name.

use super::rewrite::Pasted;
use crate::data::eval::{REST, Scope};
use crate::engine::object::Object;
use crate::error;
use crate::error::{Result, counted};
use crate::lang::{Arg, Expr, Node};

/// Arguments that say what to print or to keep, or how to iterate.
const WITHOUT_EFFECT: &str = "trace verbose x y model qr projections keep.data etastart mustart init.theta epsilon \
    maxit nb.control initCtrl interval";

/// Arguments that have no effect at these values.
const USUAL_VALUES: [(&str, &[&str]); 6] = [
    ("na.action", &["na.omit", "na.exclude"]),
    ("method", &["qr", "glm.fit"]),
    ("algorithm", &["default", "port", "LM"]),
    ("nAGQ", &["1"]),
    ("singular.ok", &["TRUE"]),
    ("devFunOnly", &["FALSE"]),
];

/// The settings of R's optimizers, which only decide when they stop and what they print.
const OPTIMIZER_SETTINGS: &str = "epsilon maxit trace maxiter tol minFactor printEval warnOnly scaleOffset nDcentral \
    ftol ptol gtol maxfev nprint optimizer optCtrl calc.derivs use.last.params restart_edge boundary.tol tolPwrss \
    nAGQ0initStep check.conv.grad check.conv.hess check.conv.singular check.nobs.vs.nlev check.nobs.vs.nRE \
    check.nobs.vs.rankZ check.nlev.gtr.1 check.nlev.gtreq.5 maxIter msMaxIter msMaxEval msTol msVerbose niterEM \
    tolerance opt optimMethod returnObject apVar optArgs profile collect parallel";

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

/// A name, a text or a constant, without quotes or a package.
pub fn word(value: &Expr) -> String {
    let text = value.as_text().or(value.as_name()).map_or_else(|| value.to_string(), String::from);
    text.split_once("::").filter(|_| value.as_name().is_some()).map_or(text.clone(), |(_, name)| name.into())
}

/// The arguments of a fit, all by name.
pub struct FitArguments<'a> {
    call: &'a Pasted<'a>,
    pub args: Vec<Arg>,
}

impl<'a> FitArguments<'a> {
    /// `params` are R's own, a space apart. Any other name is taken for one of yhat's.
    pub fn new(call: &'a Pasted<'a>, params: &'static str) -> Result<Self> {
        let params: Vec<&'static str> = params.split_whitespace().chain([REST]).collect();
        let matched = call.matched(&params)?;
        if let Some(arg) = matched.rest.iter().find(|arg| arg.name.is_none()) {
            return Err(error!("`{}` has no place for `{arg}`", call.name).at(arg.value.span));
        }
        let own = params.iter().filter_map(|param| matched.passed(param, param));
        let others = matched.rest.iter().filter(|arg| arg.value.as_name() != Some("NULL")).map(|&arg| arg.clone());
        let without_package = |part: &Expr| {
            part.as_name()
                .filter(|name| name.contains("::"))
                .map(|_| Expr { span: part.span, ..Expr::name(word(part)) })
        };
        let args = own.chain(others).map(|arg| Arg { value: arg.value.replace(&without_package), ..arg }).collect();
        Ok(FitArguments::of(call, args))
    }

    pub fn of(call: &'a Pasted<'a>, args: Vec<Arg>) -> Self {
        FitArguments { call, args }
    }

    pub fn get(&self, name: &str) -> Option<&Expr> {
        self.args.iter().find(|arg| arg.name.as_deref() == Some(name)).map(|arg| &arg.value)
    }

    pub fn take(&mut self, name: &str) -> Option<Expr> {
        let position = self.args.iter().position(|arg| arg.name.as_deref() == Some(name))?;
        Some(self.args.remove(position).value)
    }

    pub fn required(&mut self, name: &str) -> Result<Expr> {
        self.take(name).ok_or_else(|| error!("`{}` needs its argument `{name}`", self.call.name))
    }

    pub fn set(&mut self, name: &str, value: Expr) {
        match self.args.iter_mut().find(|arg| arg.name.as_deref() == Some(name)) {
            Some(arg) => arg.value = value,
            None => self.args.push(Arg::named(name, value)),
        }
    }

    /// Fails if the argument is given.
    pub fn refuse(&self, name: &str, instead: &str) -> Result<()> {
        let Some(value) = self.get(name) else { return Ok(()) };
        Err(error!("yhat has no counterpart of `{name} = {value}` in `{}`", self.call.name)
            .hint(instead)
            .at(value.span))
    }

    /// Does something with the rows that the fit is given.
    pub fn on_data<T>(&self, work: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        let data = match self.get("data") {
            None => self.call.workspace.data().cloned(),
            Some(given) => match self.call.item(given)?.object {
                Object::Data(data) => Some(data),
                _ => return Err(error!("`{given}` is not a dataset").at(given.span)),
            },
        };
        work(&Scope::new(data.as_deref(), self.call.workspace, self.call.line.progress))
    }

    /// yhat's call, with these `leading` arguments by position.
    pub fn into_call(mut self, verb: &str, leading: Vec<Expr>) -> Result<Expr> {
        self.args.retain(|arg| {
            let name = arg.name.as_deref().unwrap_or_default();
            let is_usual = |(known, values): &(&str, &[&str])| *known == name && values.contains(&&*word(&arg.value));
            !is_among(name, WITHOUT_EFFECT) && !USUAL_VALUES.iter().any(is_usual)
        });
        self.take("control").map_or(Ok(()), |control| require_optimizer_settings(&control))?;
        self.refuse("nAGQ", "leave it out for Laplace's approximation, which is nAGQ = 1")?;
        self.refuse("singular.ok", "leave it out: the report names any coefficient that cannot be estimated")?;
        let must_be_complete = self.get("na.action").filter(|action| word(action) == "na.fail").cloned();
        if must_be_complete.is_some() {
            self.take("na.action");
        }
        self.refuse("na.action", "leave it out: a fit drops the rows with missing values, and says how many")?;
        let fit = Expr::call(verb, leading.into_iter().map(Arg::from).chain(self.args));
        if let Some(action) = must_be_complete {
            let models = self.call.item(&fit)?.object.models();
            let dropped: usize = models.iter().map(|named| named.model.sample.dropped).sum();
            if dropped > 0 {
                let error = error!("na.fail stops at missing values, which are in {}", counted(dropped, "row"));
                return Err(error.hint("leave out `na.action` to fit the complete rows").at(action.span));
            }
        }
        Ok(fit)
    }
}

fn require_optimizer_settings(control: &Expr) -> Result<()> {
    let hint = "only the settings of an optimizer can be ignored";
    let is_list = |name: &str| matches!(name, "list" | "c") || name.ends_with("Control") || name.ends_with(".control");
    let settings = match &control.node {
        Node::Call(name, settings) if is_list(name) => settings,
        _ => return Err(error!("yhat has no counterpart of `control = {control}`").hint(hint).at(control.span)),
    };
    let has_effect = |arg: &&Arg| arg.name.as_deref().is_some_and(|name| !is_among(name, OPTIMIZER_SETTINGS));
    match settings.iter().find(has_effect) {
        Some(arg) => Err(error!("yhat has no counterpart of `{arg}` in `control`").hint(hint).at(arg.value.span)),
        None => Ok(()),
    }
}
