//! A place in a list, and the window that follows it.

use std::ops::Range;

use crate::config::Action;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    /// How many rows were last in view.
    page: usize,
}

impl Cursor {
    /// Moves among `count` rows, as a key for lists asks.
    pub fn step(&mut self, action: Action, count: usize) {
        let page = self.page.max(1);
        let half = self.page.div_ceil(2).max(1);
        let at = match action {
            Action::Down => self.at + 1,
            Action::Up => self.at.saturating_sub(1),
            Action::PageDown => self.at + page,
            Action::PageUp => self.at.saturating_sub(page),
            Action::HalfPageDown => self.at + half,
            Action::HalfPageUp => self.at.saturating_sub(half),
            Action::First => 0,
            Action::Last => count,
            _ => self.at,
        };
        self.at = at.min(count.saturating_sub(1));
    }

    /// The rows in view, which have scrolled no further than the cursor needs.
    pub fn window(&mut self, count: usize, height: usize) -> Range<usize> {
        self.at = self.at.min(count.saturating_sub(1));
        self.top = self.top.max((self.at + 1).saturating_sub(height)).min(self.at).min(count.saturating_sub(height));
        self.page = height;
        self.top..count.min(self.top + height)
    }

    /// Scrolls so that `row` is in view too, as far as the selected row allows.
    pub fn reveal(&mut self, row: usize, count: usize) {
        let row = row.min(count.saturating_sub(1));
        self.top = self.top.max((row + 1).saturating_sub(self.page.max(1))).min(row);
    }

    /// The rows in view of a text that has no selected row, where the cursor is the top line.
    pub fn scroll(&mut self, count: usize, height: usize) -> Range<usize> {
        (self.at, self.page) = (self.at.min(count.saturating_sub(height)), height);
        self.at..count.min(self.at + height)
    }

    /// Goes to the next row whose text holds `wanted`, in any case, and round the end. Returns whether there is one.
    pub fn find(&mut self, wanted: &str, count: usize, text: impl Fn(usize) -> String) -> bool {
        let wanted = wanted.to_lowercase();
        let mut rows = (1..=count).map(|ahead| (self.at + ahead) % count);
        rows.find(|&row| text(row).to_lowercase().contains(&wanted)).map(|row| self.at = row).is_some()
    }
}

/// The place after `at` among `count`, or the one before, going round the ends.
pub fn turn(at: usize, forwards: bool, count: usize) -> usize {
    (at + if forwards { 1 } else { count - 1 }) % count
}
