//! What a view is: a statement, and a body that shows its result and answers keys.

use super::page::Page;
use super::pane::Pane;
use super::picture::Picture;
use crate::config::Action;
use crate::lang::Expr;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::worker::Job;

pub struct View {
    pub name: &'static str,
    /// The statement whose report is shown, and is exported when the view is written; `None` while it is empty.
    pub statement: fn(&State, Room) -> Option<Expr>,
    pub body: fn() -> Box<dyn Body>,
    /// The keys for the hint line, the most useful first.
    pub hints: &'static [(Action, &'static str)],
}

/// What a view remembers, and how it answers keys. Nothing here may take time that grows with the rows of the data.
pub trait Body {
    /// Starts and collects the work of the view. Called after every event, with no room if the view is out of sight.
    fn refresh(&mut self, _pane: Pane, _view: &View, _state: &mut State, _room: Option<Room>) {}

    /// The work that the view is waiting for.
    fn job(&self) -> Option<&Job> {
        None
    }

    /// Whether what this action means depends on the view's job, so that its key must wait.
    fn holds(&self, _action: Action) -> bool {
        false
    }

    /// Abandons the view's job.
    fn stop(&mut self) {}

    fn page(&mut self, state: &State, room: Room) -> Page;

    /// Answers a key for lists.
    fn step(&mut self, action: Action, state: &mut State);

    /// Selects a row, which was clicked so many cells from the left.
    fn select(&mut self, row: usize, cell: usize, state: &mut State);

    /// Goes to the next match. Returns false if it is sure that there is none.
    fn find(&mut self, text: &str, state: &mut State) -> bool;

    /// Goes to the row of the data that has this number.
    fn go_to_row(&mut self, _number: usize, _state: &mut State) {}

    /// All that the view could show, with the position of its cursor.
    fn picture(&self) -> Option<(&Picture, usize)> {
        None
    }
}

/// The name of the model on show, as an argument.
pub fn shown_model(state: &State) -> Option<Expr> {
    state.session.shown().model().map(|named| state.session.shown().naming(&named.name))
}

/// The name of the model or the set of models on show, as an argument.
pub fn shown_fit(state: &State) -> Option<Expr> {
    state.session.shown().fit().map(|(name, _)| state.session.shown().naming(name))
}

/// The current dataset has no name to export it by, but it has a verb of its own, which lacks only the path.
pub fn whole_dataset(state: &State, _: Room) -> Option<Expr> {
    state.data().map(|_| Expr::call("write", None::<Expr>))
}
