//! Whether the work that a key waits for is still under way.
//!
//! Keys typed ahead act as if each had waited: one whose meaning hangs on work under way is held back, with all that
//! follow it, until that work ends. Any other is answered at once. Each [`Action`] declares what it waits for.

use crate::config::{Action, Wait};
use crate::model::kinds::KINDS;
use crate::tui::event::Input;
use crate::tui::fits::GROWTH;
use crate::tui::state::model_view::ModelView;
use crate::tui::views::{CHECKS_TAB, PREDICT_TAB, Pane, STEPS_TAB};
use crate::tui::workbench::Workbench;
use crate::tui::worker::Job;

/// The verbs whose results bring views of their own, as any curve does too.
static VERBS_WITH_VIEWS: [&str; 4] = ["step", "subsets", "dose_response", GROWTH];

impl Workbench {
    /// Whether a new key goes before all that are held back, which needs the user to have seen the wait.
    pub(super) fn overtakes(&self, action: Action) -> bool {
        let is_seen = self.jobs().any(Job::is_slow);
        match action {
            Action::Cancel => self.held.is_empty() || is_seen,
            Action::Quit => self.held.is_empty() && is_seen && self.popup.is_none() && !self.state.session.may_write(),
            _ => false,
        }
    }

    pub(super) fn must_wait(&self, input: &Input) -> bool {
        let session = &self.state.session;
        let Input::Key(key) = input else { return session.may_interrupt() };
        let action = self.action(*key);
        let leaves = matches!(action, Some(Action::Cancel | Action::Quit));
        let lacks_form = self.is_filling() && (!session.is_settled() || self.state.model_view.form.job().is_some());
        // An editor has keys of its own, which mean nothing until it is there.
        let lacks_editor = self.popup.as_ref().is_some_and(|popup| {
            popup.is_loading() || (self.ask.is_none() && popup.as_editor().is_some() && popup.job().is_some())
        });
        if session.may_interrupt() || lacks_form || (!leaves && (lacks_editor || self.may_lose_focus())) {
            return true;
        }
        action.is_some_and(|action| match &self.popup {
            _ if self.body(self.focus).holds(action) => true,
            Some(popup) if self.ask.is_none() => !leaves && popup.job().is_some(),
            _ => action.waits_for().any(|wait| self.is_pending(wait)),
        })
    }

    fn is_pending(&self, wait: Wait) -> bool {
        let session = &self.state.session;
        let ModelView { findings, form, .. } = &self.state.model_view;
        match wait {
            Wait::Statements => session.has_statements(),
            Wait::Fit => !session.is_settled(),
            Wait::Data => session.may_change_data(),
            Wait::Columns => self.focus == Pane::Dataset && session.may_change_data(),
            Wait::ColumnSummaries => self.state.summarizing().is_some(),
            Wait::Roles => session.may_change_roles(),
            Wait::Family => session.awaits_suggestion(),
            Wait::Draft => {
                // With no draft, the key opens the selected member of a group.
                let lacks_row = self.focus == Pane::Model && !self.is_drafted() && !self.is_drawn();
                session.may_change_keeping() || self.may_get_tuner() || lacks_row
            }
            Wait::View => !self.is_drawn(),
            Wait::Text => self.focus != Pane::Dataset && !self.is_drawn(),
            Wait::List => {
                let has_list =
                    self.is_showing(Pane::Diagnostics, CHECKS_TAB) || self.is_showing(Pane::Model, PREDICT_TAB);
                has_list && (!session.is_settled() || findings.job().is_some() || form.job().is_some())
            }
            Wait::Tabs => {
                let is_spatial = self.focus == Pane::Diagnostics && session.roles().method.takes("coords");
                let brings_views = self.is_curve_due() || VERBS_WITH_VIEWS.iter().any(|verb| session.is_due(verb));
                (is_spatial && !session.is_settled()) || (self.focus.shows_draft() && brings_views)
            }
            Wait::Remedies => match self.focus {
                Pane::Diagnostics => findings.job().is_some(),
                Pane::Dataset => {
                    findings.job().is_some() || self.panes_in_sight().any(|pane| self.body(pane).job().is_some())
                }
                Pane::Model | Pane::Comparison => false,
            },
            Wait::SearchStart if self.focus == Pane::Dataset => {
                session.may_change_roles() || session.awaits_suggestion()
            }
            Wait::SearchStart => !session.is_settled(),
            Wait::Steps => {
                self.is_showing(Pane::Model, STEPS_TAB)
                    && (session.has_statements() || self.state.summarizing().is_some())
            }
            Wait::Tuner => self.focus == Pane::Model && self.may_get_tuner(),
            // Nudges add up without waiting for their curves.
            Wait::VariogramModel if session.is_settled() && self.state.nudged().is_some() => false,
            Wait::VariogramModel => !self.is_drawn(),
        }
    }

    fn is_curve_due(&self) -> bool {
        KINDS.iter().any(|kind| kind.fits_curve() && self.state.session.is_due(kind.verb))
    }

    fn may_get_tuner(&self) -> bool {
        self.is_curve_due() || (self.state.failure().is_some() && self.state.summarizing().is_some())
    }

    /// A typed curve that finds no fit takes the focus, which changes the meaning of most keys.
    fn may_lose_focus(&self) -> bool {
        self.popup.is_none() && self.ask.is_none() && self.is_curve_due() && self.state.session.may_change_roles()
    }

    fn is_drawn(&self) -> bool {
        self.state.session.is_settled() && self.body(self.focus).job().is_none()
    }
}
