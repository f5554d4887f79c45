//! All that a view has to show, and the part of it that is in sight.

use std::ops::Range;

use super::Room;
use super::walk::Walk;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::desk::nudging::Judged;

/// Rows that scroll between a head and a foot that stay.
#[derive(Default)]
pub struct Picture {
    pub head: Vec<Line>,
    pub rows: Vec<Line>,
    /// What each row stands for. Without any, the rows scroll with no cursor.
    pub picks: Vec<Pick>,
    /// For each row, or for none: lines to go below the rows while it is selected.
    pub details: Vec<Vec<Line>>,
    /// With the most important lines first.
    pub foot: Vec<Line>,
    /// The row that the cursor goes to when this becomes another one.
    pub home: Option<usize>,
    /// A statement that a note offers.
    pub remedy: Option<String>,
    /// Of plots whose points are rows.
    pub walk: Option<Walk>,
    /// If there are any, one of them takes its place, and the keys for lists go from one to the next.
    pub turns: Vec<Picture>,
    /// The variogram model that is drawn.
    pub variogram: Option<Judged>,
}

#[derive(Clone, PartialEq)]
pub enum Pick {
    Nothing,
    Term(Expr),
    Model(String),
    /// The name of a group of fits, and the label of one of them.
    Member(String, String),
}

#[derive(Clone, Default)]
pub struct Page {
    pub lines: Vec<Line>,
    /// The line of the first row in sight, the rows in sight, and how many rows there are.
    pub first_line: usize,
    pub rows: Range<usize>,
    pub count: usize,
    /// The selected line, and the cells of it to light up.
    pub selection: Option<(usize, Range<usize>)>,
    /// How far from the left the list that holds the selection begins.
    pub indent: usize,
    /// Where it stands, if not among rows.
    pub place: Option<Line>,
}

impl Page {
    /// Lines in the middle of the room, flush left with each other.
    pub fn centred(lines: Vec<Line>, room: Room) -> Page {
        let wrapped = |line: Line| if line.is_empty() { vec![line] } else { room.wrap(line) };
        let lines: Vec<Line> = lines.into_iter().flat_map(wrapped).collect();
        let margin = room.width.saturating_sub(lines.iter().map(Line::width).max().unwrap_or(0)) / 2;
        let above = vec![Line::default(); room.height.saturating_sub(lines.len()) / 2];
        let lines = lines.into_iter().map(|line| Line::blank(margin).then(line));
        Page { lines: above.into_iter().chain(lines).collect(), ..Page::default() }
    }

    /// Where the rows in sight stand among all, if some are out of sight.
    pub fn position(&self) -> Line {
        match self.rows.len() {
            _ if let Some(place) = &self.place => place.clone(),
            0 => Line::default(),
            shown if shown == self.count => Line::default(),
            _ => Line::new(format!("{}–{} of {}", self.rows.start + 1, self.rows.end, self.count), Ink::Faint),
        }
    }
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
    let (cell, indent) = (text.trim_start(), text.len() - text.trim_start().len());
    indent..indent + Line::new(cell.split("  ").next().unwrap_or_default(), Ink::Plain).width()
}

/// Joins the parts that hold anything, each after a blank line.
pub fn sections(parts: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    parts.into_iter().filter(|part| !part.is_empty()).flat_map(|part| [vec![Line::default()], part].concat()).collect()
}

/// Sets `right` beside `left`, from the cell `start` on.
pub fn beside(mut left: Vec<Line>, start: usize, right: Vec<Line>) -> Vec<Line> {
    left.resize(left.len().max(right.len()), Line::default());
    left.iter_mut().zip(right).for_each(|(line, more)| *line = std::mem::take(line).pad(start).then(more).trim_end());
    left
}

/// Keeps at most `most` lines, and ends the last with an ellipsis if others followed it.
pub fn shorten(lines: &mut Vec<Line>, most: usize, room: Room) {
    if lines.len() > most {
        lines.truncate(most);
        // Whole words make room for it, so that no number loses digits.
        let more = Line::new(" …", Ink::Faint).spell(room.charset);
        let words = lines.pop().map(|last| last.wrap(room.width.saturating_sub(more.width()).max(1)));
        lines.extend(words.map(|words| words.into_iter().next().unwrap_or_default().then(more)));
    }
}
