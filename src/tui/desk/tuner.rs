//! The starting values of a curve that found no fit, and the keys that change them before it is tried again.

use super::Desk;
use crate::config::Action;
use crate::engine::Object;
use crate::error;
use crate::error::{Error, ErrorKind};
use crate::lang::{Arg, Expr, Statement, parse_statement, rounded_text};
use crate::num::summary::rounded;
use crate::tui::cursor::Cursor;
use crate::tui::draft::Roles;
use crate::tui::popups::{Ask, Expects};
use crate::tui::session::Preview;
use crate::tui::views::Pane;
use crate::tui::workbench::Workbench;

/// What a nudge multiplies or divides a value by.
const COARSE: f64 = 1.2;
const FINE: f64 = 1.01;
pub const DIGITS: usize = 5;

pub struct Tuner {
    formula: Expr,
    /// The `start` that failed, if there was one.
    given: Option<Expr>,
    pub values: Vec<(String, f64)>,
    pub cursor: Cursor,
}

impl Tuner {
    fn new(formula: Expr, given: Option<Expr>, desk: &Desk) -> Option<Tuner> {
        let (data, (response, curve)) = (desk.data()?, formula.as_formula()?);
        let is_column = |name: &&str| data.names().any(|known| known == *name);
        let is_stored =
            |name: &str| desk.workspace().get(name).is_some_and(|item| matches!(item.object, Object::Values(_)));
        let range = |expr: &Expr| {
            let column = expr.names().into_iter().find(is_column).and_then(|name| data.position(name));
            column.and_then(|column| desk.glances().get(column)).map_or((0.0, 1.0), |glance| glance.range)
        };
        let (x, y) = (range(curve), range(response?));
        let start = given.as_ref().and_then(|start| start.as_call("list").or(start.as_call("c"))).unwrap_or_default();
        let stated = |name: &str| start.iter().find(|arg| arg.name.as_deref() == Some(name));
        let is_parameter =
            |name: &&str| stated(name).is_some() || !(is_column(name) || *name == "pi" || is_stored(name));
        let value = |name: &str| {
            let guessed = Some(rounded(guess(name, x, y), 2)).filter(|guess| guess.is_finite());
            (name.into(), stated(name).and_then(|arg| arg.value.to_string().parse().ok()).or(guessed).unwrap_or(1.0))
        };
        let values = curve.names().into_iter().filter(is_parameter).map(value).collect();
        Some(Tuner { formula, given, values, cursor: Cursor::default() })
    }

    pub fn start(&self) -> Expr {
        Expr::call("list", self.values.iter().map(|(name, value)| Arg::named(name, Expr::number(*value))))
    }

    /// By a share of its size, so that any scale is a few keys away.
    fn nudge(&mut self, upwards: bool, factor: f64) {
        let Some((_, value)) = self.values.get_mut(self.cursor.at) else { return };
        let next = match *value {
            0.0 => (factor - 1.0).copysign(if upwards { 1.0 } else { -1.0 }),
            old if upwards == (old > 0.0) => old * factor,
            old => old / factor,
        };
        *value = Some(rounded(next, DIGITS)).filter(|next| next.is_finite()).unwrap_or(*value);
    }
}

/// A value that puts a curve of the gallery in sight of the data, going by the parameter's name.
fn guess(name: &str, (left, right): (f64, f64), (low, high): (f64, f64)) -> f64 {
    let (across, up) = (right - left, high - low);
    match name.trim_end_matches('_') {
        "Asym" | "B" | "Vm" | "top" => high,
        "A" | "R0" => low,
        "a" => low.midpoint(high),
        "Drop" => up,
        "xmid" | "K" | "join" => left.midpoint(right),
        "scal" => across / 6.0,
        "rate" => 1.0 / across,
        "lrc" => (2.0 / across).ln(),
        "slope" => 2.0 * up / across,
        "bend" => 4.0 * up / across.powi(2),
        "b2" => 4.0,
        "b3" => (-4.0 / across).exp(),
        _ => 1.0,
    }
}

impl Desk {
    /// Why the draft has no fit.
    pub fn failure(&self) -> Option<&Error> {
        if let Some(Preview::Failed(error)) = self.session.preview() { Some(error) } else { None }
    }

    /// There is a tuner from when the draft's curve fails until it has a fit or is another curve.
    pub fn refresh_tuner(&mut self) {
        if !self.session.is_settled() || self.glancing().is_some() {
            return;
        }
        let (roles, old) = (self.session.roles(), self.tuner.take());
        let (Some(error), Some(formula)) = (self.failure(), roles.method.curve().and(roles.formula())) else { return };
        let given = roles.method.option("start").cloned();
        self.tuner = match old.filter(|old| old.formula == formula) {
            Some(old) if given == old.given || given == Some(old.start()) => Some(Tuner { given, ..old }),
            _ if error.kind == ErrorKind::NoFit => Tuner::new(formula, given, self),
            _ => None,
        };
    }
}

impl Workbench {
    /// Makes a draft of a typed `nls` that found no fit, so that its start can be tuned. Returns whether it was one.
    pub fn take_up_curve(&mut self, statement: &str, error: &Error) -> bool {
        let Ok(Statement { name, expr }) = parse_statement(statement) else { return false };
        let call = Some(expr.detached()).filter(|call| error.kind == ErrorKind::NoFit && call.as_call("nls").is_some());
        let Some(roles) = call.zip(self.desk.data()).and_then(|(call, data)| Roles::of_curve(&call, data)) else {
            return false;
        };
        self.desk.session.change_roles(|old| {
            *old = roles;
            old.name = name;
        });
        self.focus = Pane::Model;
        true
    }

    /// Answers a key that has a meaning of its own while there is a tuner. Returns whether it was one.
    pub fn tune(&mut self, action: Action) -> bool {
        let Some(tuner) = &mut self.desk.tuner else { return false };
        match (action, self.focus) {
            (Action::Left | Action::Right, Pane::Model) => tuner.nudge(action == Action::Right, COARSE),
            (Action::Less | Action::More, _) => tuner.nudge(action == Action::More, FINE),
            (Action::Set, _) => {
                let ask = tuner.values.get(tuner.cursor.at).map(|(name, value)| question(name, *value));
                ask.into_iter().for_each(|ask| self.ask(ask));
            }
            (Action::Keep, Pane::Model) => {
                let start = tuner.start();
                self.desk.session.change_roles(|roles| roles.method.set("start", Some(start)));
                self.keep();
            }
            (Action::Keep | Action::Row, _) => self.focus = Pane::Model,
            _ => return false,
        }
        true
    }
}

fn question(name: &str, value: f64) -> Ask {
    let about = format!("a number in the place of {}", rounded_text(value, DIGITS));
    let ask = Ask::new("start", about, Expects::Words, |workbench, ask| {
        let tuner = workbench.desk.tuner.as_mut().and_then(|tuner| tuner.values.get_mut(tuner.cursor.at));
        match (ask.typed().trim().parse().ok().filter(|value: &f64| value.is_finite()), tuner) {
            (Some(typed), Some((_, value))) => *value = typed,
            _ if ask.typed().trim().is_empty() => {}
            _ => workbench.ask(ask.failed("", error!("that is not a number").hint("write it as 0.25 or -1e-4"))),
        }
    });
    ask.between(format!("{name} = "), "")
}
