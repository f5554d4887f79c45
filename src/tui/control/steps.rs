//! The keys of the step browser.

use crate::config::Action;
use crate::lang::Expr;
use crate::tui::cursor::Cursor;
use crate::tui::views::{Pane, STEPS_TAB};
use crate::tui::workbench::Workbench;

impl Workbench {
    pub fn refresh_browser(&mut self) {
        let is_open = self.tabs[Pane::Model as usize] == STEPS_TAB;
        if self.state.follow_search() && is_open && !self.state.session.has_statements() {
            self.state.preview_selection();
            self.state.session.advance();
        }
        // A draft that is made by marking columns needs its summary.
        let is_drafted = self.state.session.draft().is_some() && !self.state.shows_selection();
        if is_open && is_drafted && self.focus == Pane::Dataset && !self.state.session.has_statements() {
            self.tabs[Pane::Model as usize] = 0;
        }
        self.state.browser.is_alone = self.panes().iter().all(|(pane, _)| *pane != Pane::Diagnostics);
    }

    /// Answers a key that has a meaning of its own in Steps. Returns whether it was one.
    pub fn browse(&mut self, action: Action) -> bool {
        let is_showing = self.is_showing(Pane::Model, STEPS_TAB);
        let state = &mut self.state;
        let Some(search) = state.browser.search.as_ref().filter(|_| is_showing) else { return false };
        match (action, state.browser.candidate) {
            (Action::Right, None) if search.is_stepwise() => state.browser.candidate = Some(Cursor::default()),
            (Action::Left, Some(_)) => state.browser.candidate = None,
            (Action::Keep, _) if state.session.draft().is_none() => {
                match state.shows_selection() {
                    true => state.advise("That model is kept already; {up} goes to an earlier one"),
                    false => {
                        state.preview_selection();
                        self.keep();
                    }
                }
                return true;
            }
            (Action::Branch, _) => {
                let start = state.selected_result().map(Expr::name).or_else(|| state.selected_fit());
                match start.and_then(|start| search.branch(start)) {
                    Some(statement) => self.start_search(statement),
                    None => state.advise("Only steps have branches; {stepwise} starts a search from this model"),
                }
                return true;
            }
            _ => return false,
        }
        state.preview_selection();
        true
    }
}
