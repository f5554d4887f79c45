//! The panes, and the views that each can show.
//!
//! A view is a statement and a body. Most bodies are [`Reported`]: the statement is run on a worker, and a function
//! lays its report out. To add one, write that function and put a [`View`] in its pane's table.

mod checks;
mod columns;
mod comparison;
mod curve;
mod diagnostics;
mod groups;
mod means;
mod model;
mod moved;
mod page;
mod predict;
mod profile;
mod reported;
mod rows;
mod sorting;
mod spatial;
mod steps;
mod variances;
mod walk;

use ratatui::layout::Size;

pub use diagnostics::{CHECKS_TAB, VARIOGRAM_TAB, menu as plot_menu};
pub use means::{Slice, slices};
pub use model::{ANOVA_TAB, MEANS_TAB, PREDICT_TAB, START_TAB, STEPS_TAB};
pub use moved::moves;
pub use page::{Page, Pick, Picture};
use reported::Reported;

use crate::config::{Action, Context};
use crate::lang::Expr;
use crate::render::{Charset, Ink, Line};
use crate::tui::desk::Desk;
use crate::tui::worker::Job;

/// The position of Rows among the views of Dataset.
pub const ROWS_TAB: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Dataset,
    Model,
    Diagnostics,
    Comparison,
}

pub struct View {
    pub name: &'static str,
    /// The statement whose report it shows, and that is exported when it is written; none while it has nothing to show.
    pub statement: fn(&Desk, Room) -> Option<Expr>,
    pub body: fn() -> Box<dyn Body>,
    /// For the hint line, with the most useful first.
    pub hints: &'static [(Action, &'static str)],
}

/// The space that something is laid out for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub width: usize,
    pub height: usize,
    pub charset: Charset,
}

/// What a view remembers, and how it answers keys. Nothing here may take time that grows with the rows of the data.
pub trait Body {
    /// Starts and collects its work. It is called after every event, with no room if the view is out of sight.
    fn refresh(&mut self, _pane: Pane, _view: &View, _desk: &mut Desk, _room: Option<Room>) {}

    /// The work that it is waiting for.
    fn job(&self) -> Option<&Job> {
        None
    }

    /// Whether what this action means hangs on that work, so that its key must wait.
    fn holds(&self, _action: Action) -> bool {
        false
    }

    /// Abandons that work.
    fn stop(&mut self) {}

    fn page(&mut self, desk: &Desk, room: Room) -> Page;

    /// Answers a key for lists.
    fn step(&mut self, action: Action, desk: &mut Desk);

    /// Selects a row, which was clicked so many cells from the left.
    fn select(&mut self, row: usize, cell: usize, desk: &mut Desk);

    /// Goes to the next match. Returns false if it is sure that there is none.
    fn find(&mut self, text: &str, desk: &mut Desk) -> bool;

    /// Goes to the row of the data that has this number.
    fn go_to_row(&mut self, _number: usize, _desk: &mut Desk) {}

    /// All that it could show, with the position of its cursor.
    fn picture(&self) -> Option<(&Picture, usize)> {
        None
    }
}

impl Room {
    pub fn new(size: Size, charset: Charset) -> Room {
        Room { width: size.width.into(), height: size.height.into(), charset }
    }

    pub fn wrap(self, line: Line) -> Vec<Line> {
        line.spell(self.charset).wrap(self.width)
    }
}

impl Pane {
    pub const ALL: [Pane; 4] = [Pane::Dataset, Pane::Model, Pane::Diagnostics, Pane::Comparison];

    pub fn views(self) -> &'static [View] {
        match self {
            Pane::Dataset => &[columns::VIEW, rows::VIEW, profile::PROFILE, profile::PAIRS],
            Pane::Model => model::VIEWS,
            Pane::Diagnostics => diagnostics::VIEWS,
            Pane::Comparison => comparison::VIEWS,
        }
    }

    pub fn name(self) -> &'static str {
        ["Dataset", "Model", "Diagnostics", "Comparison"][self as usize]
    }

    /// The positions of the views that suit what is on show. There is always one.
    pub fn tabs(self, desk: &Desk) -> Vec<usize> {
        match self {
            Pane::Model => model::tabs(desk),
            Pane::Diagnostics => diagnostics::tabs(desk),
            _ => (0..self.views().len()).collect(),
        }
    }

    /// What one of its views is called, which may hang on the model and on what was chosen.
    pub fn tab_name(self, tab: usize, desk: &Desk) -> &'static str {
        match (self, tab) {
            (Pane::Model, ANOVA_TAB) => ["ANOVA", "ANOVA 2", "ANOVA 3"][desk.inquiry.adjustment],
            (Pane::Diagnostics, _) => diagnostics::tab_name(tab, desk),
            _ => self.views()[tab].name,
        }
    }

    /// The action that focuses it.
    pub fn action(self) -> Action {
        [Action::Dataset, Action::Model, Action::Diagnostics, Action::Comparison][self as usize]
    }

    /// The pane that an action focuses.
    pub fn of(action: Action) -> Option<Pane> {
        Pane::ALL.into_iter().find(|pane| pane.action() == action)
    }

    pub fn context(self) -> Context {
        [Context::Dataset, Context::Model, Context::Diagnostics, Context::Comparison][self as usize]
    }

    /// Whether it is about one model, so that a draft takes it over.
    pub fn shows_draft(self) -> bool {
        matches!(self, Pane::Model | Pane::Diagnostics)
    }

    /// What to press, while it has nothing to show.
    pub fn invitation(self, desk: &Desk) -> Vec<Line> {
        let phrases: &[&'static str] = match self {
            Pane::Dataset if desk.session.has_statements() => &[],
            Pane::Dataset => &["No data yet", "", "{open}  opens a file or an example"],
            _ if desk.data().is_none() => &[],
            Pane::Model | Pane::Diagnostics if desk.session.shown().fit().is_some() => {
                &["This holds several fits", "", "{keep}  on the row of one in Summary opens it"]
            }
            Pane::Model => &[
                "Pick columns in Dataset",
                "",
                "{response}  marks the response",
                "{predictor}  adds a predictor",
                "{interaction}  crosses it with the others",
                "{transform}  transforms it, or makes it a factor",
                "{coordinate}  marks a coordinate, for a field trial",
                "{stepwise}  searches for the best predictors",
                "{prompt}  takes a formula: y ~ x",
            ],
            Pane::Diagnostics => &["Residuals appear here", "", "{response}  on a column starts a draft"],
            Pane::Comparison => &["Models are ranked here", "", "{keep}  keeps the draft as a model"],
        };
        let ink = |index| if index == 0 { Ink::Title } else { Ink::Plain };
        phrases.iter().enumerate().map(|(index, phrase)| desk.phrase(phrase, ink(index))).collect()
    }
}

/// The name of the model on show, as an argument.
fn shown_model(desk: &Desk) -> Option<Expr> {
    desk.session.shown().model().map(|named| desk.session.shown().naming(&named.name))
}

/// The current dataset has no name to export it by, but it has a verb of its own, which lacks only the path.
fn whole_dataset(desk: &Desk, _: Room) -> Option<Expr> {
    desk.data().map(|_| Expr::call("write", None::<Expr>))
}
