//! The keys of the Model and Diagnostics panes.

use std::sync::Arc;

use crate::config::Action;
use crate::lang::{Expr, Node, parse_expr};
use crate::tui::fits::Fit;
use crate::tui::views::{
    ANOVA_TAB, CHECKS_TAB, MEANS_TAB, PREDICT_TAB, Pane, Pick, ROWS_TAB, SUMMARY_TAB, means_choices,
};
use crate::tui::workbench::Workbench;

impl Workbench {
    /// Goes to the next type of ANOVA, or to the next factor's means.
    pub fn vary(&mut self) {
        if self.is_showing(Pane::Model, ANOVA_TAB) {
            self.state.model_view.anova_type = (self.state.model_view.anova_type + 1) % 3;
        } else if self.is_showing(Pane::Model, MEANS_TAB) {
            self.state.model_view.means_by = means_choices(&self.state).into_iter().nth(1);
        } else {
            self.state.advise("{vary} changes the type in ANOVA and the factor in Means");
        }
    }

    /// Lets Means follow the cursor, when that comes to a factor.
    pub fn follow_term(&mut self) {
        if let Some(Pick::Term(term)) = self.pick().filter(|_| self.focus == Pane::Model)
            && let Some(means_by) =
                means_choices(&self.state).into_iter().find(|(factor, by)| *factor == term && by.is_none())
        {
            self.state.model_view.means_by = Some(means_by);
        }
    }

    pub fn open_form(&mut self) {
        self.show_tab(Pane::Model, PREDICT_TAB);
        self.state.model_view.form.is_open = true;
    }

    pub fn apply_remedy(&mut self) {
        match self.offered_remedy().and_then(|remedy| parse_expr(&remedy).ok()) {
            Some(remedy) if self.focus != Pane::Comparison => {
                if self.focus == Pane::Diagnostics && remedy.as_call("update").is_some() {
                    self.show_summary();
                }
                self.refit(None, remedy);
            }
            Some(remedy) => self.run(remedy),
            None => self.state.advise("No note here offers a remedy"),
        }
    }

    /// Brings Summary into sight, which takes the focus only where its pane is not on the screen.
    fn show_summary(&mut self) {
        self.tabs[Pane::Model as usize] = SUMMARY_TAB;
        if self.panes_in_sight().all(|pane| pane != Pane::Model) {
            self.focus = Pane::Model;
        }
    }

    /// Goes from a plot to the first finding's, and in Checks between the list and the selected check's plot.
    pub fn open_finding(&mut self) {
        if self.is_showing(Pane::Diagnostics, CHECKS_TAB) {
            self.state.model_view.is_check_open ^= true;
        } else if self.has_finding() {
            self.show_tab(Pane::Diagnostics, CHECKS_TAB);
            self.with_body(Pane::Diagnostics, |body, state| body.step(Action::First, state));
            self.state.model_view.is_check_open = true;
        } else {
            self.state.advise("There is no finding to show");
        }
    }

    pub fn move_point_cursor(&mut self, forwards: bool) {
        match self.body(self.focus).picture().and_then(|(picture, _)| picture.point_cursor.as_ref()) {
            Some(point_cursor) => self.state.model_view.point = Some(point_cursor.next(&self.state, forwards)),
            None => self.state.advise("Nothing here stands for one row; the points of Leverage do"),
        }
    }

    /// Shows the row of the plot cursor in the grid. With no cursor, the key keeps the draft as it does elsewhere.
    pub fn go_to_point(&mut self) {
        let (Some(row), Some(named)) = (self.pointed_row(), self.state.session.shown().model()) else {
            return self.keep();
        };
        if self.state.data().is_none_or(|data| data.origin != named.model.data().origin) {
            return self.state.advise("That row is of other data than the data in use");
        }
        self.show_tab(Pane::Dataset, ROWS_TAB);
        self.with_body(Pane::Dataset, |body, state| body.go_to_row(row, state));
    }

    pub fn exclude_point(&mut self) {
        match (self.pointed_row(), self.state.session.shown().model()) {
            (Some(row), Some(named)) => self.refit(
                None,
                Expr::call("exclude", [self.state.session.shown().naming(&named.name), Expr::number(row as f64)]),
            ),
            _ => self.state.advise("No point is selected; {next_point} goes to the most extreme"),
        }
    }

    /// Makes the selected member of a group the current model. Returns whether one was selected.
    pub fn open_member(&mut self) -> bool {
        let (Some(Pick::Member(group, label)), workspace) = (self.pick(), self.state.workspace()) else { return false };
        let members = Fit::all(workspace).filter(|fit| fit.name == group).filter_map(|fit| fit.group);
        let member = members.flat_map(|group| &group.members).find(|member| member.name == label);
        let is_member =
            |fit: &Fit| fit.group.is_none() && member.is_some_and(|member| Arc::ptr_eq(&member.model, fit.model));
        let statement = match Fit::all(workspace).find(is_member) {
            Some(named) => Expr::call("use", [Expr::name(named.name)]),
            None => Node::Member(Expr::name(group).into(), label).into(),
        };
        self.run(statement);
        true
    }
}
