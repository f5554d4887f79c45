//! A choice among a few statements, with what the selected one would do below them.

use super::editor::{Editor, Reply, filled, offer};
use super::excerpt::{Excerpt, MOST_ROWS};
use crate::config::Action;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::views::{Page, beside};

const GAP: usize = 3;
const MOST_STATEMENT_LINES: usize = 3;

pub struct Proposal {
    pub name: String,
    /// What it would keep or lose, in a few words.
    pub outcome: Line,
    /// `None` if it would change nothing.
    pub statement: Option<Expr>,
    /// Shown side by side.
    pub excerpts: Vec<Excerpt>,
}

pub struct Proposals {
    list: Vec<Proposal>,
    /// Why the data cannot decide among the first. None is selected while this is on show.
    doubt: Option<Excerpt>,
    cursor: Cursor,
}

impl Proposals {
    /// The best comes first in `list`, which must not be empty.
    pub fn new(list: Vec<Proposal>, doubt: Option<Excerpt>) -> Proposals {
        Proposals { list, doubt, cursor: Cursor::default() }
    }
}

fn side_by_side(excerpts: &[Excerpt], room: Room) -> Vec<Line> {
    let each = (room.width + GAP) / excerpts.len().max(1);
    let room = Room { width: each.saturating_sub(GAP), ..room };
    excerpts
        .iter()
        .zip(0..)
        .fold(Vec::new(), |lines, (excerpt, index)| beside(lines, index * each, excerpt.lines(room)))
}

impl Editor for Proposals {
    fn hints(&self) -> &'static [(Action, &'static str)] {
        &[(Action::Down, "down"), (Action::Up, "up"), (Action::Choose, "accept")]
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let count = self.list.len();
        let rows = self.cursor.window(count, room.height);
        let name = |proposal: &Proposal| Line::new(&proposal.name, Ink::Plain).clip(room.width / 3 * 2, room.charset);
        let width = self.list.iter().map(|proposal| name(proposal).width()).max().unwrap_or(0);
        let row = |proposal: &Proposal| name(proposal).pad(width + GAP).then(proposal.outcome.clone());
        let list: Vec<Line> = self.list[rows.clone()].iter().map(row).collect();

        let foot = |proposal: &Proposal| {
            proposal.statement.as_ref().map_or(Vec::new(), |own| offer(own, state, room, MOST_STATEMENT_LINES))
        };
        let foot_height = self.list.iter().map(|proposal| foot(proposal).len()).max().unwrap_or(0);
        let middle = Room { height: room.height.saturating_sub(list.len() + foot_height + 2).min(MOST_ROWS), ..room };
        let all = self.list.iter().map(|proposal| &proposal.excerpts[..]).chain([self.doubt.as_slice()]);
        let height = all.map(|excerpts| side_by_side(excerpts, middle).len()).max().unwrap_or(0);

        let selected = &self.list[self.cursor.at];
        let (excerpts, foot) = match self.doubt {
            Some(_) => (self.doubt.as_slice(), vec![state.phrase("Say which is right: {down} selects", Ink::Plain)]),
            None => (&selected.excerpts[..], foot(selected)),
        };
        let gap = vec![Line::default()];
        let lines = [list, gap.clone(), filled(side_by_side(excerpts, middle), height), gap, filled(foot, foot_height)];
        let is_selected = self.doubt.is_none() && rows.contains(&self.cursor.at);
        let selection = is_selected.then(|| (self.cursor.at - rows.start, 0..width));
        Page { lines: lines.concat(), rows, count, selection, ..Page::default() }
    }

    fn act(&mut self, action: Action) -> Reply {
        match action {
            Action::Choose if self.doubt.is_some() => return Reply::Advise("Select one first, with {down}"),
            Action::Choose => {
                let statement = self.list[self.cursor.at].statement.clone();
                return statement.map_or(Reply::Close("Nothing was changed"), Reply::Run);
            }
            Action::Down | Action::Up if self.doubt.is_some() => self.doubt = None,
            _ if self.doubt.is_some() => {}
            _ => self.cursor.step(action, self.list.len()),
        }
        Reply::Nothing
    }

    fn select(&mut self, row: usize) {
        (self.cursor.at, self.doubt) = (row.min(self.list.len() - 1), None);
    }
}
