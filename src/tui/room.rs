//! The space that a view or a popup is laid out for.

use ratatui::layout::Size;

use crate::render::{Charset, Line};

/// The space that something is laid out for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub width: usize,
    pub height: usize,
    pub charset: Charset,
}

impl Room {
    pub fn new(size: Size, charset: Charset) -> Room {
        Room { width: size.width.into(), height: size.height.into(), charset }
    }

    pub fn wrap(self, line: Line) -> Vec<Line> {
        line.spell(self.charset).wrap(self.width)
    }
}
