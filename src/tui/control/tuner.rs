//! The keys that change the starting values of a curve that found no fit.

use crate::config::Action;
use crate::error;
use crate::error::{Error, ErrorKind};
use crate::lang::{Statement, parse_statement, rounded_text};
use crate::model::kinds::{self, ModelKind};
use crate::tui::draft::Roles;
use crate::tui::popups::Expects;
use crate::tui::state::tuner::DIGITS;
use crate::tui::views::Pane;
use crate::tui::workbench::{Ask, Workbench};

/// What a nudge multiplies or divides a value by.
const COARSE: f64 = 1.2;
const FINE: f64 = 1.01;

impl Workbench {
    /// Makes a draft of a typed curve that found no fit, so that its start can be tuned. Returns whether it was one.
    pub fn take_up_curve(&mut self, statement: &str, error: &Error) -> bool {
        let Ok(Statement { name, expr }) = parse_statement(statement) else { return false };
        let is_curve = kinds::of_call(&expr).is_some_and(ModelKind::fits_curve);
        let call = (is_curve && error.kind == ErrorKind::NoFit).then(|| expr.detached());
        let Some(roles) = call.zip(self.state.data()).and_then(|(call, data)| Roles::of_curve(&call, data)) else {
            return false;
        };
        self.state.session.change_roles(|old| {
            *old = roles;
            old.name = name;
        });
        self.focus = Pane::Model;
        true
    }

    /// Answers a key that has a meaning of its own while there is a tuner. Returns whether it was one.
    pub fn tune(&mut self, action: Action) -> bool {
        let Some(tuner) = &mut self.state.tuner else { return false };
        match (action, self.focus) {
            (Action::Left | Action::Right, Pane::Model) => tuner.nudge(action == Action::Right, COARSE),
            (Action::Less | Action::More, _) => tuner.nudge(action == Action::More, FINE),
            (Action::Set, _) => {
                let ask = tuner.values.get(tuner.cursor.at).map(|(name, value)| question(name, *value));
                ask.into_iter().for_each(|ask| self.ask(ask));
            }
            (Action::Keep, Pane::Model) => {
                let start = tuner.start();
                self.state.session.change_roles(|roles| roles.method.set("start", Some(start)));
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
        let tuner = workbench.state.tuner.as_mut().and_then(|tuner| tuner.values.get_mut(tuner.cursor.at));
        match (ask.typed().trim().parse().ok().filter(|value: &f64| value.is_finite()), tuner) {
            (Some(typed), Some((_, value))) => *value = typed,
            _ if ask.typed().trim().is_empty() => {}
            _ => workbench.ask(ask.failed("", error!("that is not a number").hint("write it as 0.25 or -1e-4"))),
        }
    });
    ask.between(format!("{name} = "), "")
}
