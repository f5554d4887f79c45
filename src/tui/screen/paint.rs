//! Puts lines, pages and borders on the screen, in the theme and the charset.

use ratatui::backend::FromCrossterm;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::symbols::border;
use ratatui::widgets::{Block, Clear, Widget};

use super::layout::inside;
use crate::config::{Element, Theme};
use crate::render::{Charset, Ink, Line};
use crate::tui::views::Page;

pub struct Painter<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub charset: Charset,
}

impl Painter<'_> {
    fn style(&self, part: Element) -> Style {
        Style::from_crossterm(self.theme.style(part))
    }

    /// Wipes out the styles of an area, but not its text.
    fn restyle(&mut self, area: Rect, part: Element) {
        self.buffer.set_style(area, Style::reset().patch(self.style(Element::Screen)).patch(self.style(part)));
    }

    /// Sets an area back, behind a popup.
    pub fn dim(&mut self, area: Rect) {
        self.restyle(area, Element::Ink(Ink::Faint));
    }

    pub fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.restyle(area, Element::Screen);
    }

    /// Writes on the first row of `area`, and returns the cells that it took.
    pub fn line(&mut self, area: Rect, line: Line) -> Rect {
        let mut x = area.x;
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return Rect::ZERO;
        }
        for run in line.clip(area.width.into(), self.charset).runs {
            let (text, style) = self.theme.dress(&run);
            let style = Style::reset().patch(self.style(Element::Screen)).patch(Style::from_crossterm(style));
            x = self.buffer.set_stringn(x, area.y, text, area.right().saturating_sub(x).into(), style).0;
        }
        Rect { width: x - area.x, height: 1, ..area }
    }

    pub fn line_right(&mut self, area: Rect, line: Line) -> Rect {
        let line = line.clip(area.width.into(), self.charset);
        self.line(after(area, area.width.saturating_sub(line.width() as u16)), line)
    }

    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        for (row, line) in area.rows().zip(lines) {
            self.line(row, line);
        }
    }

    /// Draws a border if there is room for one, and returns the parts of its top and bottom that can hold words.
    pub fn border(&mut self, area: Rect, is_focused: bool) -> [Rect; 2] {
        let inner = inside(area);
        if inner == area {
            return [Rect::ZERO; 2];
        }
        let edge = if is_focused { "=" } else { "-" };
        let ascii = border::Set {
            top_left: "+",
            top_right: "+",
            bottom_left: "+",
            bottom_right: "+",
            vertical_left: "|",
            vertical_right: "|",
            horizontal_top: edge,
            horizontal_bottom: edge,
        };
        let set = self.charset.pick(if is_focused { border::THICK } else { border::ROUNDED }, ascii);
        let style = self.style(if is_focused { Element::Focus } else { Element::Border });
        Block::bordered().border_set(set).border_style(style).render(area, self.buffer);
        [area.y, area.bottom() - 1].map(|y| Rect::new(inner.x - 1, y, inner.width + 2, 1))
    }

    /// Fills the inside of `area`. The selection is always pointed at, and is lit up where the keys go.
    pub fn page(&mut self, area: Rect, page: &Page, is_focused: bool) {
        let inner = inside(area);
        self.lines(inner, page.lines.iter().cloned());
        if let Some((line, cells)) = page.selection.clone().filter(|(line, _)| *line < inner.height.into()) {
            let row = Rect { y: inner.y + line as u16, height: 1, ..inner };
            let ink = if is_focused { Ink::Accent } else { Ink::Faint };
            self.line(
                Rect { x: (row.x + page.indent as u16).saturating_sub(1), width: u16::from(inner != area), ..row },
                Line::new("▸", ink),
            );
            if is_focused {
                let cells = Rect { width: cells.len() as u16, ..after(row, cells.start as u16) };
                self.restyle(cells.intersection(row), Element::Cursor);
            }
        }
    }
}

/// The area without its first `cells` columns.
pub fn after(area: Rect, cells: u16) -> Rect {
    let cells = cells.min(area.width);
    Rect { x: area.x + cells, width: area.width - cells, ..area }
}

/// Words for a border, with a space on each side.
pub fn padded(line: Line) -> Line {
    if line.is_empty() { line } else { Line::blank(1).then(line).then(Line::blank(1)) }
}
