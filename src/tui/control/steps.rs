//! The keys of the step browser.

use crate::config::Action;
use crate::lang::Expr;
use crate::tui::cursor::Cursor;
use crate::tui::views::{Pane, STEPS_TAB};
use crate::tui::workbench::Workbench;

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

    /// Answers a key that has a meaning of its own in Steps. Returns whether it was one.
    pub fn browse(&mut self, action: Action) -> bool {
        let (is_showing, desk) = (self.is_showing(Pane::Model, STEPS_TAB), &mut self.desk);
        let Some(search) = desk.browser.search.as_ref().filter(|_| is_showing) else { return false };
        match (action, desk.browser.candidate) {
            (Action::Right, None) if search.is_stepwise() => desk.browser.candidate = Some(Cursor::default()),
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
