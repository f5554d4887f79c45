//! Which remedy the screen offers, of all that the notes in sight have.

use crate::analysis::check::{CheckResult, Verdict};
use crate::report::Note;
use crate::tui::views::{CHECKS_TAB, Pane};
use crate::tui::workbench::Workbench;

impl Workbench {
    /// The remedy of the focused view. Dataset has none of its own, and takes the first that is in sight beside it.
    pub fn offered_remedy(&self) -> Option<String> {
        match self.focus {
            Pane::Dataset => self.panes_in_sight().filter(|pane| pane.shows_draft()).find_map(|it| self.remedy_in(it)),
            pane => self.remedy_in(pane),
        }
    }

    /// The remedy that a pane offers, which under a plot is the first finding's.
    /// The refit on the rows in use goes first only in Model.
    pub fn remedy_in(&self, pane: Pane) -> Option<String> {
        let own = self.body(pane).picture().and_then(|(picture, _)| {
            if pane != Pane::Diagnostics || self.tabs[pane as usize] == CHECKS_TAB {
                return picture.remedy.clone();
            }
            self.state.model_view.findings.of_shown(&self.state.session)?.as_ref().ok()?.notes.first()?.remedy.clone()
        });
        let refit = self.other_rows_in(pane).and_then(|note| note.remedy.clone());
        if pane == Pane::Model { refit.or(own) } else { own.or(refit) }
    }

    /// Whether the checks of the model on show have found a fault.
    pub fn has_finding(&self) -> bool {
        let report = self.state.model_view.findings.of_shown(&self.state.session).and_then(|own| own.as_ref().ok());
        let checks = report.and_then(|report| report.result::<Vec<CheckResult>>());
        checks.is_some_and(|checks| checks.iter().any(|check| check.verdict != Verdict::Ok))
    }

    /// The warning that the current fit is not of the rows in use, if the pane shows that fit.
    pub fn other_rows_in(&self, pane: Pane) -> Option<&Note> {
        self.state.session.other_rows().filter(|_| match pane {
            Pane::Dataset => false,
            Pane::Model | Pane::Diagnostics => self.state.session.draft().is_none(),
            Pane::Comparison => self.state.comparing.rows().is_none(),
        })
    }
}
