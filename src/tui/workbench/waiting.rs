//! Which keys wait for which work.
//!
//! Keys typed ahead act as if each had waited: one whose meaning hangs on work under way is held back, with all that
//! follow it, until that work ends. Any other is answered at once.

use super::Workbench;
use crate::config::{Action, Context};
use crate::tui::Input;
use crate::tui::desk::inquiry::Inquiry;
use crate::tui::popups::Popup;
use crate::tui::views::{CHECKS_TAB, PREDICT_TAB, Pane, STEPS_TAB};
use crate::tui::worker::Job;

impl Workbench {
    /// Whether a key that has just come goes before all that waits. It does only if the user can have seen the wait.
    pub(super) fn overtakes(&self, action: Action) -> bool {
        let is_seen = self.jobs().any(Job::is_slow);
        match action {
            Action::Cancel => self.held.is_empty() || is_seen,
            Action::Quit => self.held.is_empty() && is_seen && self.popup.is_none() && !self.desk.session.may_write(),
            _ => false,
        }
    }

    pub(super) fn must_wait(&self, input: &Input) -> bool {
        let (session, Input::Key(key)) = (&self.desk.session, input) else { return self.desk.session.may_interrupt() };
        let (action, is_free) = (self.action(*key), self.popup.is_none() && self.ask.is_none());
        if self.awaits_inquiry(action) || (is_free && (self.awaits_search(action) || self.awaits_curve(action))) {
            return true;
        }
        let Some(action) = action else { return session.may_interrupt() };
        match (action, action.words().context) {
            // These verbs bring views of their own.
            (Action::NextView | Action::PreviousView | Action::Left | Action::Right, _)
                if self.focus.shows_draft()
                    && ["step", "subsets", "nls", "growth"].iter().any(|verb| session.is_due(verb)) =>
            {
                true
            }
            _ if session.may_interrupt() || self.body(self.focus).holds(action) => true,
            (Action::Cancel | Action::Quit, _) => false,
            (Action::Complete | Action::CompleteBack, _) => session.may_change_data(),
            (_, Context::Typing) => false,
            _ if self.popup.is_some() => self.popup.as_ref().and_then(Popup::job).is_some(),
            (Action::Undo | Action::Redo, _) => session.has_statements(),
            (Action::Keep, _) => session.may_change_keeping(),
            (Action::Open, _) => session.may_change_roles(),
            (Action::Transform, _) if self.desk.glancing().is_some() => true,
            (_, Context::Dataset) => session.may_change_roles(),
            (Action::Write | Action::Edit, _) => !session.is_settled(),
            (_, Context::Lists) if self.focus == Pane::Dataset => session.may_change_data(),
            (Action::Copy | Action::Remedy | Action::Search | Action::SearchAgain, _) => !self.is_drawn(),
            (_, Context::Model | Context::Comparison) => !self.is_drawn(),
            _ => false,
        }
    }

    /// Whether a key's meaning hangs on the form, on the findings or on the row that is selected, and that is not there yet.
    fn awaits_inquiry(&self, action: Option<Action>) -> bool {
        let (session, Inquiry { findings, form, .. }) = (&self.desk.session, &self.desk.inquiry);
        let has_list = self.is_showing(Pane::Diagnostics, CHECKS_TAB) || self.is_showing(Pane::Model, PREDICT_TAB);
        let is_listed = session.is_settled() && findings.job().is_none() && form.job().is_none();
        match action.map(|action| (action, action.words().context)) {
            _ if self.is_filling() => !session.is_settled() || form.job().is_some(),
            _ if self.popup.is_some() || self.ask.is_some() => false,
            Some((Action::Kind, _)) => {
                session.may_change_roles() || session.is_judging() || self.desk.glancing().is_some()
            }
            Some((Action::Remedy, _)) if self.focus == Pane::Diagnostics => findings.job().is_some(),
            Some((Action::Remedy, _)) if self.focus == Pane::Dataset => {
                findings.job().is_some() || self.panes_in_sight().any(|pane| self.body(pane).job().is_some())
            }
            Some((Action::Keep, _)) if self.focus == Pane::Model => !self.is_drafted() && !self.is_drawn(),
            // The model decides which views there are.
            Some((Action::NextView | Action::PreviousView | Action::Left | Action::Right, _)) => {
                self.focus == Pane::Diagnostics && session.roles().method.takes("coords") && !session.is_settled()
            }
            Some((Action::Write | Action::Copy, _) | (_, Context::Lists)) => has_list && !is_listed,
            // Nudges add up without waiting for their curves.
            Some((Action::NextKnob | Action::PreviousKnob | Action::Directions | Action::FitBins, _)) => false,
            Some((Action::Raise | Action::Lower, _)) if session.is_settled() && self.desk.nudged().is_some() => false,
            Some((_, Context::Diagnostics | Context::Variogram)) => !self.is_drawn(),
            _ => false,
        }
    }

    /// Whether a key's meaning hangs on a search, or on the columns that one would be among.
    fn awaits_search(&self, action: Option<Action>) -> bool {
        let Some(action) = action else { return false };
        let (session, is_glancing) = (&self.desk.session, self.desk.glancing().is_some());
        match (action, action.words().context) {
            (Action::Stepwise, _) if self.focus == Pane::Dataset => session.may_change_roles() || session.is_judging(),
            (Action::Stepwise, _) => !session.is_settled(),
            (Action::Keep, _) | (_, Context::Lists) if self.is_showing(Pane::Model, STEPS_TAB) => {
                session.has_statements() || is_glancing
            }
            _ => false,
        }
    }

    /// Whether a key's meaning hangs on whether a curve will find a fit.
    fn awaits_curve(&self, action: Option<Action>) -> bool {
        let (session, context) = (&self.desk.session, action.map(|action| action.words().context));
        let is_open = session.is_due("nls") || (self.desk.failure().is_some() && self.desk.glancing().is_some());
        let is_for_tuner = matches!(context, Some(Context::Model | Context::Lists)) && self.focus == Pane::Model;
        // A typed curve that fails takes the focus.
        let may_take_focus = session.is_due("nls")
            && session.may_change_roles()
            && !matches!(action, Some(Action::Cancel | Action::Quit));
        may_take_focus || (is_open && (action == Some(Action::Keep) || is_for_tuner))
    }

    fn is_drawn(&self) -> bool {
        self.desk.session.is_settled() && self.body(self.focus).job().is_none()
    }
}
