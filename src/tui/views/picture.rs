//! All that a view has to show, of which a page is the part in sight.

use std::ops::Range;

use super::page::{Page, shorten};
use super::point_cursor::PointCursor;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::variogram_editor::CrossValidatedVgm;

/// Rows that scroll between a head and a foot that stay.
#[derive(Default)]
pub struct Picture {
    pub head: Vec<Line>,
    pub rows: Vec<Line>,
    /// What each row stands for. Without any, the rows scroll with no cursor.
    pub picks: Vec<Pick>,
    /// The term or the coefficient that each row names, in a table of those.
    pub terms: Vec<Option<String>>,
    /// The lines to go below the rows while each row is selected; empty if no row has any.
    pub details: Vec<Vec<Line>>,
    /// The lines below the rows, the most important first.
    pub foot: Vec<Line>,
    /// The row that the cursor starts at. The cursor goes there again when that row stands for something new.
    pub home: Option<usize>,
    /// A statement that a note offers.
    pub remedy: Option<String>,
    /// The stops of the plot cursor, if the points of a plot are rows.
    pub point_cursor: Option<PointCursor>,
    /// Pictures that are shown one at a time in place of this one. The keys for lists go from one to the next.
    pub turns: Vec<Picture>,
    /// The variogram model that is drawn.
    pub variogram: Option<CrossValidatedVgm>,
}

#[derive(Clone, PartialEq)]
pub enum Pick {
    Nothing,
    Term(Expr),
    Model(String),
    /// The name of a group of fits, and the label of one of them.
    Member(String, String),
}

impl Picture {
    pub fn of_lines(rows: Vec<Line>) -> Picture {
        Picture { rows, ..Picture::default() }
    }

    pub fn page(&self, cursor: &mut Cursor, room: Room) -> Page {
        let count = self.rows.len();
        let head = &self.head[self.head.len().saturating_sub(room.height.saturating_sub(1))..];
        let free = room.height - head.len();
        let tallest_detail = self.details.iter().map(Vec::len).max().unwrap_or(0);
        // The rows leave the foot a third of the room, if it needs that much.
        let height = count.min(free - (self.foot.len() + tallest_detail).min(free / 3));
        let rows = if self.picks.is_empty() { cursor.scroll(count, height) } else { cursor.window(count, height) };
        let selection = (!self.picks.is_empty() && rows.contains(&cursor.at))
            .then(|| (head.len() + cursor.at - rows.start, first_cell(&self.rows[cursor.at])));

        let mut below = [self.details.get(cursor.at).map_or(&[][..], Vec::as_slice), &self.foot].concat();
        let space = free - height;
        if below.len() > space {
            below.retain(|line| !line.is_empty());
        }
        shorten(&mut below, space, room);
        let lines = [head, &self.rows[rows.clone()], &below].concat();
        Page { lines, first_line: head.len(), rows, count, selection, ..Page::default() }
    }

    pub fn text(&self) -> String {
        self.head.iter().chain(&self.rows).chain(&self.foot).map(|line| format!("{line}\n")).collect()
    }

    pub fn find(&self, cursor: &mut Cursor, text: &str) -> bool {
        cursor.find(text, self.rows.len(), |row| self.rows[row].to_string())
    }
}

/// The cells of a table's row up to the first gap between its columns.
fn first_cell(row: &Line) -> Range<usize> {
    let text = row.to_string();
    let cell = text.trim_start();
    let indent = text.len() - text.trim_start().len();
    indent..indent + Line::new(cell.split("  ").next().unwrap_or_default(), Ink::Plain).width()
}
