//! The lines of a view that are in sight, and ways to put lines together.

use std::ops::Range;

use crate::render::{Ink, Line};
use crate::tui::room::Room;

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
    /// The position to show in the border, in place of the range of rows.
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
