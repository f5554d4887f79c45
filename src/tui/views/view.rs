//! What a view is: a statement, and a body that shows its result and answers keys.

use super::page::Page;
use super::pane::Pane;
use super::picture::Picture;
use crate::config::Action;
use crate::lang::Expr;
use crate::tui::desk::Desk;
use crate::tui::room::Room;
use crate::tui::worker::Job;

pub struct View {
    pub name: &'static str,
    /// The statement whose report it shows, and that is exported when it is written; none while it has nothing to show.
    pub statement: fn(&Desk, Room) -> Option<Expr>,
    pub body: fn() -> Box<dyn Body>,
    /// For the hint line, with the most useful first.
    pub hints: &'static [(Action, &'static str)],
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

/// The name of the model on show, as an argument.
pub fn shown_model(desk: &Desk) -> Option<Expr> {
    desk.session.shown().model().map(|named| desk.session.shown().naming(&named.name))
}

/// The current dataset has no name to export it by, but it has a verb of its own, which lacks only the path.
pub fn whole_dataset(desk: &Desk, _: Room) -> Option<Expr> {
    desk.data().map(|_| Expr::call("write", None::<Expr>))
}
