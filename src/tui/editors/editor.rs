//! What an editor is, and the frame that all of them share.

use crate::config::{Action, Context};
use crate::lang::{Arg, Expr};
use crate::render::{Ink, Line};
use crate::tui::draft::Roles;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::views::{Page, shorten};
use crate::tui::worker::{Job, Waker};

/// An editor reads no better in a wider popup.
const WIDEST: usize = 96;

pub trait Editor: Send {
    /// Follows the statement that is being typed below it.
    fn refresh(&mut self, _typed: &str, _waker: &Waker) {}

    fn job(&self) -> Option<&Job> {
        None
    }

    /// The table of keys that comes first.
    fn context(&self) -> Context {
        Context::Popups
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        &[]
    }

    /// As many lines whatever is selected, so that the popup stands still.
    fn page(&mut self, state: &State, room: Room) -> Page;

    fn act(&mut self, _action: Action) -> Reply {
        Reply::Nothing
    }

    /// Whether a character means something here, whatever its key does elsewhere.
    fn take_character(&mut self, _character: char) -> bool {
        false
    }

    /// Takes the answer to [`Reply::AskName`].
    fn name(&mut self, _name: &str) {}

    fn select(&mut self, _row: usize) {}

    fn find(&mut self, _text: &str) -> bool {
        false
    }
}

/// What an editor needs of the workbench after a key.
pub enum Reply {
    Nothing,
    Advise(&'static str),
    /// A question with this label, which starts from this name.
    AskName(&'static str, String),
    Run(Expr),
    /// Closes the editor, and makes a draft of these roles.
    Draft(Box<Roles>),
    /// Closes the editor, and says why nothing runs.
    Close(&'static str),
}

/// The page of an editor, at its full width.
pub fn framed(editor: &mut dyn Editor, state: &State, room: Room) -> Page {
    let room = Room { width: room.width.min(WIDEST), ..room };
    let mut page = editor.page(state, room);
    page.lines.truncate(room.height);
    page.lines = page.lines.into_iter().map(|line| line.clip(room.width, room.charset).pad(room.width)).collect();
    page
}

pub fn mutation(column: &str, change: Expr) -> Expr {
    Expr::call("mutate", [Arg::named(column, change)])
}

/// The statement that accepting would run, in at most `height` lines.
pub fn offer(statement: &Expr, state: &State, room: Room, height: usize) -> Vec<Line> {
    let text = Line::new(statement.to_string(), Ink::Plain).clip((height + 1) * room.width, room.charset);
    let lead = state.phrase("{choose} runs ", Ink::Label);
    let inner = Room { width: room.width.saturating_sub(lead.width()), ..room };
    let mut lines = inner.wrap(text);
    shorten(&mut lines, height, inner);
    let margins = [lead.clone()].into_iter().chain(std::iter::repeat(Line::blank(lead.width())));
    margins.zip(lines).map(|(margin, line)| margin.then(line)).collect()
}

/// Exactly `height` lines.
pub fn filled(mut lines: Vec<Line>, height: usize) -> Vec<Line> {
    lines.resize(height, Line::default());
    lines
}
