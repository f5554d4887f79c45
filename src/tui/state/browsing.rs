//! How the step browser follows a search, and makes the selected model the draft.

use std::sync::Arc;

use super::search::{Search, Stage};
use super::shared::State;
use crate::lang::Expr;
use crate::tui::fits::DatasetId;

impl State {
    /// The step that is selected, and the row of the selected candidate if that is not on the path.
    fn place(&self) -> Option<(&Search, usize, Option<usize>)> {
        let search = self.browser.search.as_ref()?;
        let step = self.browser.step.at;
        let row = self.browser.candidate.and_then(|cursor| search.ranked(step).get(cursor.at).copied());
        Some(row.and_then(|row| search.step_of(step, row)).map_or((search, step, row), |step| (search, step, None)))
    }

    pub fn selected_fit(&self) -> Option<Expr> {
        let (search, step, candidate) = self.place()?;
        let fit = search.statement(step, candidate, self.workspace(), self.summaries())?;
        // The start of a stepwise search, and its neighbours, owe nothing to the search.
        let is_start = step == 0 && search.is_stepwise();
        Some(if is_start || search.penalties().is_some() { fit } else { search.credited(fit) })
    }

    /// The name of the selected model, if it is the one that the search ended in.
    pub fn selected_result(&self) -> Option<&str> {
        self.place().and_then(|(search, step, row)| search.name().filter(|_| step == search.home() && row.is_none()))
    }

    /// Whether the model on show is the selected one, or is about to be.
    pub fn shows_selection(&self) -> bool {
        match (self.session.draft(), self.workspace().model()) {
            (None, Some(current)) => {
                let path = self.browser.search.as_ref().and_then(Search::penalties);
                let lambda = path.and_then(|path| path.lambdas.get(self.browser.step.at).copied());
                let is_selected = |fit: Expr| fit.children().contains(&&current.model.spec.formula);
                self.selected_result() == Some(current.name.as_str())
                    || (lambda.is_none_or(|own| current.model.fit.penalty() == Some(own))
                        && self.selected_fit().is_some_and(is_selected))
            }
            (draft, _) => draft.is_some() && draft == self.browser.proposal.as_deref(),
        }
    }

    /// Makes the selected model the one on show.
    pub fn preview_selection(&mut self) {
        let statement = match self.selected_result() {
            Some(name) if self.workspace().fit().is_some_and(|(current, _)| current == name) => None,
            Some(name) => Some(Expr::call("use", [Expr::name(name)])),
            None => self.selected_fit(),
        };
        self.browser.proposal = statement.map(|statement| statement.to_string());
        self.session.propose(self.browser.proposal.clone());
    }

    /// Follows the search that is running, or else the last that gave a current model. Returns whether one has just stopped.
    pub fn follow_search(&mut self) -> bool {
        let session = &self.session;
        let browser = &mut self.browser;
        let workspace = session.workspace();
        let report = workspace.fit().map(|(_, item)| Arc::downgrade(&item.report)).unwrap_or_default();
        let (old_report, old_data) =
            std::mem::replace(&mut browser.seen, (report, workspace.data().map(DatasetId::of)));
        browser.is_awaited &= session.has_statements();
        browser.search.take_if(|search| match search.name() {
            Some(name) => workspace.get(name).is_none_or(|item| !Arc::ptr_eq(&item.report, &search.report)),
            None => old_data != browser.seen.1,
        });
        let is_due = !old_report.ptr_eq(&browser.seen.0) || !browser.has_view();
        let running = session.work().and_then(|(text, job)| Search::running(text, job.progress.partial()?, workspace));
        if let Some(search) = running.or_else(|| is_due.then(|| Search::of_current(workspace)).flatten()) {
            browser.show(search);
            return false;
        }
        let broken_off = browser.search.as_mut().filter(|search| search.stage == Stage::Running);
        broken_off.map(|search| search.stage = Stage::Stopped).is_some()
    }
}
