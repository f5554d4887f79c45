//! What is being asked of the model on show: the choices that its views share, and the keys that make them.

use std::sync::Arc;

use super::findings::Findings;
use super::form::Form;
use super::nudging::Nudging;
use crate::lang::{Expr, Node, Statement, parse_expr};
use crate::report::Note;
use crate::tui::session::fits::{Fit, Identity};
use crate::tui::session::{Request, Source};
use crate::tui::views::{ANOVA_TAB, CHECKS_TAB, MEANS_TAB, PREDICT_TAB, Pane, Pick, ROWS_TAB, Slice, slices};
use crate::tui::workbench::Workbench;
use crate::tui::worker::Job;

#[derive(Default)]
pub struct Inquiry {
    /// The type of the ANOVA, less one.
    pub adjustment: usize,
    /// Whose means are shown.
    pub slice: Option<Slice>,
    /// The plot that was chosen for the tab that takes those without one.
    pub plot: Option<&'static str>,
    /// The row that the plot cursor is on.
    pub point: Option<(Identity, usize)>,
    pub findings: Findings,
    pub form: Form,
    pub nudging: Nudging,
}

impl Inquiry {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        [self.findings.job(), self.form.job()].into_iter().flatten()
    }
}

impl Workbench {
    pub fn is_showing(&self, pane: Pane, tab: usize) -> bool {
        self.focus == pane && self.tabs[pane as usize] == tab
    }

    pub fn show_tab(&mut self, pane: Pane, tab: usize) {
        (self.focus, self.tabs[pane as usize]) = (pane, tab);
    }

    /// Whether the focused pane shows a draft.
    pub fn is_drafted(&self) -> bool {
        self.focus.shows_draft() && self.desk.session.draft().is_some()
    }

    /// Whether keys are typed into the fields of Predict.
    pub fn is_filling(&self) -> bool {
        self.desk.inquiry.form.is_open && self.ask.is_none() && self.popup.is_none()
    }

    /// Goes to the next type of ANOVA, or to the next factor's means.
    pub fn vary(&mut self) {
        if self.is_showing(Pane::Model, ANOVA_TAB) {
            self.desk.inquiry.adjustment = (self.desk.inquiry.adjustment + 1) % 3;
        } else if self.is_showing(Pane::Model, MEANS_TAB) {
            self.desk.inquiry.slice = slices(&self.desk).into_iter().nth(1);
        } else {
            self.desk.advise("{vary} changes the type in ANOVA and the factor in Means");
        }
    }

    /// Lets Means follow the cursor, when that comes to a factor.
    pub fn follow_term(&mut self) {
        if let Some(Pick::Term(term)) = self.pick().filter(|_| self.focus == Pane::Model)
            && let Some(slice) = slices(&self.desk).into_iter().find(|(factor, by)| *factor == term && by.is_none())
        {
            self.desk.inquiry.slice = Some(slice);
        }
    }

    pub fn open_form(&mut self) {
        self.show_tab(Pane::Model, PREDICT_TAB);
        self.desk.inquiry.form.is_open = true;
    }

    /// That of the focused view. Dataset has none of its own, and takes the first that is in sight beside it.
    pub fn offered_remedy(&self) -> Option<String> {
        match self.focus {
            Pane::Dataset => self.panes_in_sight().filter(|pane| pane.shows_draft()).find_map(|it| self.remedy_in(it)),
            pane => self.remedy_in(pane),
        }
    }

    /// Under a plot, it is that of the first finding. The refit on the rows in use goes first only in Model.
    pub fn remedy_in(&self, pane: Pane) -> Option<String> {
        let own = self.body(pane).picture().and_then(|(picture, _)| {
            if pane != Pane::Diagnostics || self.tabs[pane as usize] == CHECKS_TAB {
                return picture.remedy.clone();
            }
            self.desk.inquiry.findings.of_shown(&self.desk.session)?.as_ref().ok()?.notes.first()?.remedy.clone()
        });
        let refit = self.other_rows_in(pane).and_then(|note| note.remedy.clone());
        if pane == Pane::Model { refit.or(own) } else { own.or(refit) }
    }

    /// The warning that the current fit is not of the rows in use, if the pane shows that fit.
    pub fn other_rows_in(&self, pane: Pane) -> Option<&Note> {
        self.desk.session.other_rows().filter(|_| match pane {
            Pane::Dataset => false,
            Pane::Model | Pane::Diagnostics => self.desk.session.draft().is_none(),
            Pane::Comparison => self.desk.comparing.rows().is_none(),
        })
    }

    pub fn apply_remedy(&mut self) {
        match self.offered_remedy().and_then(|remedy| parse_expr(&remedy).ok()) {
            Some(remedy) if self.focus != Pane::Comparison => self.refit(None, remedy),
            Some(remedy) => self.run(remedy),
            None => self.desk.advise("No note here offers a remedy"),
        }
    }

    /// Runs a statement about the model on show. A draft is kept first, so that the two can be compared.
    pub fn refit(&mut self, name: Option<String>, mut expr: Expr) {
        let (session, is_draft) = (&self.desk.session, self.desk.session.draft().is_some());
        if let (Some(twin), Some(draft)) = (session.twin_of_draft(), Fit::current(session.shown())) {
            rename_subject(&mut expr, draft.name, twin);
        }
        if is_draft {
            self.keep();
        }
        self.desk.session.run(Request::new(Statement { name, expr }, Source::Key).following(is_draft));
    }

    /// The row that the cursor of the focused plot is on.
    pub fn pointed_row(&self) -> Option<usize> {
        let walk = self.body(self.focus).picture()?.0.walk.as_ref()?;
        walk.place(&self.desk).map(|place| walk.row(place))
    }

    pub fn walk(&mut self, forwards: bool) {
        match self.body(self.focus).picture().and_then(|(picture, _)| picture.walk.as_ref()) {
            Some(walk) => self.desk.inquiry.point = Some(walk.next(&self.desk, forwards)),
            None => self.desk.advise("Nothing here stands for one row; the points of Leverage do"),
        }
    }

    /// Shows the row of the plot cursor in the grid. With no cursor, the key keeps the draft as it does elsewhere.
    pub fn go_to_point(&mut self) {
        let (Some(row), Some(named)) = (self.pointed_row(), self.desk.session.shown().model()) else {
            return self.keep();
        };
        if self.desk.data().is_none_or(|data| data.origin != named.model.data().origin) {
            return self.desk.advise("That row is of other data than the data in use");
        }
        self.show_tab(Pane::Dataset, ROWS_TAB);
        self.with_body(Pane::Dataset, |body, desk| body.go_to_row(row, desk));
    }

    pub fn exclude_point(&mut self) {
        match (self.pointed_row(), self.desk.session.shown().model()) {
            (Some(row), Some(named)) => self.refit(
                None,
                Expr::call("exclude", [self.desk.session.shown().naming(&named.name), Expr::number(row as f64)]),
            ),
            _ => self.desk.advise("No point is selected; {next_point} goes to the most extreme"),
        }
    }

    /// Makes the selected member of a group the current model. Returns whether one was selected.
    pub fn open_member(&mut self) -> bool {
        let (Some(Pick::Member(group, label)), workspace) = (self.pick(), self.desk.workspace()) else { return false };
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

/// The subject of a call is its first argument, or else that argument's own subject.
fn rename_subject(expr: &mut Expr, old: &str, new: String) {
    match &mut expr.node {
        Node::Name(name) if name == old => *name = new,
        Node::Call(_, args) if !args.is_empty() => rename_subject(&mut args[0].value, old, new),
        _ => {}
    }
}
