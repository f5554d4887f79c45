//! The step browser: the search that it shows, the place in it, and its keys. The model at that place is the draft.

use std::sync::{Arc, Weak};

use super::search::{Search, Stage};
use super::{Desk, Which};
use crate::config::Action;
use crate::lang::Expr;
use crate::report::Report;
use crate::tui::cursor::Cursor;
use crate::tui::views::{Pane, STEPS_TAB};
use crate::tui::workbench::Workbench;

#[derive(Default)]
pub struct Browser {
    pub search: Option<Search>,
    pub step: Cursor,
    /// Set while the keys go to the step's candidates.
    pub candidate: Option<Cursor>,
    /// Whether a key has started a search that has shown nothing yet.
    pub is_awaited: bool,
    /// Whether Diagnostics is out of sight, so that it must draw the residuals itself.
    pub is_alone: bool,
    /// The draft that it made last.
    proposal: Option<String>,
    /// The report of the current model and the current data, when it last looked.
    seen: (Weak<Report>, Option<Which>),
}

impl Browser {
    pub fn has_view(&self) -> bool {
        self.search.is_some() || self.is_awaited
    }

    fn show(&mut self, search: Search) {
        if self.search.as_ref().is_none_or(|old| !Arc::ptr_eq(&old.report, &search.report)) {
            (self.step.at, self.candidate, self.is_awaited) = (search.home(), None, false);
            self.search = Some(search);
        }
    }
}

impl Desk {
    /// The step that is selected, and the row of the selected candidate if that is not on the path.
    fn place(&self) -> Option<(&Search, usize, Option<usize>)> {
        let (search, step) = (self.browser.search.as_ref()?, self.browser.step.at);
        let row = self.browser.candidate.and_then(|cursor| search.ranked(step).get(cursor.at).copied());
        Some(row.and_then(|row| search.step_of(step, row)).map_or((search, step, row), |step| (search, step, None)))
    }

    fn selected_fit(&self) -> Option<Expr> {
        let (search, step, candidate) = self.place()?;
        let fit = search.statement(step, candidate, self)?;
        // The start of a stepwise search, and its neighbours, owe nothing to the search.
        Some(if step == 0 && search.candidates().is_some() { fit } else { search.credited(fit) })
    }

    /// The name of the selected model, if it is the one that the search ended in.
    fn selected_result(&self) -> Option<&str> {
        self.place().and_then(|(search, step, row)| search.name().filter(|_| step == search.home() && row.is_none()))
    }

    /// Whether the model on show is the selected one, or is about to be.
    pub fn shows_selection(&self) -> bool {
        match (self.session.draft(), self.workspace().model()) {
            (None, Some(current)) => {
                self.selected_result() == Some(current.name.as_str())
                    || self.selected_fit().is_some_and(|fit| fit.children().contains(&&current.model.spec.formula))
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
    fn follow_search(&mut self) -> bool {
        let (session, browser) = (&self.session, &mut self.browser);
        let workspace = session.workspace();
        let report = workspace.fit().map(|(_, item)| Arc::downgrade(&item.report)).unwrap_or_default();
        let (old_report, old_data) = std::mem::replace(&mut browser.seen, (report, workspace.data().map(Which::of)));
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

impl Workbench {
    pub fn refresh_browser(&mut self) {
        let is_open = self.tabs[Pane::Model as usize] == STEPS_TAB;
        if self.desk.follow_search() && is_open && !self.desk.session.has_statements() {
            self.desk.preview_selection();
            self.desk.session.advance();
        }
        // A draft that is made by marking columns needs its summary.
        let is_drafted = self.desk.session.draft().is_some() && !self.desk.shows_selection();
        if is_open && is_drafted && self.focus == Pane::Dataset && !self.desk.session.has_statements() {
            self.tabs[Pane::Model as usize] = 0;
        }
        self.desk.browser.is_alone = self.panes().iter().all(|(pane, _)| *pane != Pane::Diagnostics);
    }

    pub fn start_search(&mut self, statement: Expr) {
        (self.desk.browser.search, self.desk.browser.is_awaited) = (None, true);
        self.show_tab(Pane::Model, STEPS_TAB);
        self.run(statement);
    }

    /// Answers a key that has a meaning of its own in Steps. Returns whether it was one.
    pub fn browse(&mut self, action: Action) -> bool {
        let (is_showing, desk) = (self.is_showing(Pane::Model, STEPS_TAB), &mut self.desk);
        let Some(search) = desk.browser.search.as_ref().filter(|_| is_showing) else { return false };
        match (action, desk.browser.candidate) {
            (Action::Right, None) if search.candidates().is_some() => desk.browser.candidate = Some(Cursor::default()),
            (Action::Left, Some(_)) => desk.browser.candidate = None,
            (Action::Keep, _) if desk.session.draft().is_none() => {
                match desk.shows_selection() {
                    true => desk.advise("That model is kept already; {up} goes to an earlier one"),
                    false => {
                        desk.preview_selection();
                        self.keep();
                    }
                }
                return true;
            }
            (Action::Branch, _) => {
                let start = desk.selected_result().map(Expr::name).or_else(|| desk.selected_fit());
                match start.and_then(|start| search.branch(start)) {
                    Some(statement) => self.start_search(statement),
                    None => desk.advise("Only steps have branches; {stepwise} starts a search from this model"),
                }
                return true;
            }
            _ => return false,
        }
        desk.preview_selection();
        true
    }
}
