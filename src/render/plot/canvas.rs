//! The grid of cells that marks are drawn on, where the more important mark wins a cell.

use super::scale::Scale;
use crate::render::{Charset, Ink, Line};

/// Both scales of a plot. Rows count from the top.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub x: Scale,
    pub y: Scale,
}

impl Window {
    pub fn cell(&self, x: f64, y: f64) -> Option<(usize, usize)> {
        Some((self.x.place(x)?, self.row(self.y.place(y)?)))
    }

    pub fn row(&self, place: usize) -> usize {
        self.y.places - 1 - place
    }
}

/// What a cell holds, from the back to the front.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Empty,
    Band,
    Guide,
    /// Points so many that a curve may cover them.
    Crowd,
    Curve,
    Stem,
    Point,
    Name,
}

#[derive(Clone, Copy)]
pub struct Glyph {
    pub symbol: char,
    pub ink: Ink,
    pub depth: Depth,
}

pub struct Canvas {
    pub window: Window,
    pub charset: Charset,
    pub width: usize,
    pub height: usize,
    cells: Vec<Glyph>,
}

impl Canvas {
    pub fn new(window: Window, charset: Charset) -> Canvas {
        let (width, height) = (window.x.places, window.y.places);
        let empty = Glyph { symbol: ' ', ink: Ink::Plain, depth: Depth::Empty };
        Canvas { window, charset, width, height, cells: vec![empty; width * height] }
    }

    pub fn get(&self, column: usize, row: usize) -> Option<Glyph> {
        (column < self.width && row < self.height).then(|| self.cells[row * self.width + column])
    }

    pub fn put(&mut self, column: usize, row: usize, glyph: Glyph) {
        if self.get(column, row).is_some_and(|there| there.depth <= glyph.depth) {
            self.cells[row * self.width + column] = glyph;
        }
    }

    /// `text` has a character to a cell.
    pub fn write(&mut self, column: usize, row: usize, text: &str, ink: Ink, depth: Depth) {
        (column..).zip(text.chars()).for_each(|(column, symbol)| self.put(column, row, Glyph { symbol, ink, depth }));
    }

    pub fn lines(&self) -> Vec<Line> {
        let add =
            |line: Line, run: &[Glyph]| line.with(run.iter().map(|glyph| glyph.symbol).collect::<String>(), run[0].ink);
        self.cells
            .chunks(self.width)
            .map(|row| row.chunk_by(|a, b| a.ink == b.ink).fold(Line::default(), add))
            .collect()
    }
}
