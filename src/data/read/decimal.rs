//! What a table as a whole says about its decimal mark.
//!
//! Cells such as `1,2` may be answers to a question of multiple choice, so they never set another column's mark.

use super::cells::{Cell, Raw, is_absent};
use super::numbers::{Mark, written};
use super::options::{Separator, Settings};

#[derive(Clone, Copy, Default)]
pub struct Decimal {
    given: Option<Mark>,
    /// The byte between the cells of a text file.
    separator: Option<u8>,
    /// Some column has numbers only with a decimal point, as `2.5` is.
    proves_point: bool,
    /// Some column has points between thousands, as `1.234,5` does.
    proves_comma: bool,
    /// Some column has numbers only with a decimal comma, and no points.
    pub has_commas: bool,
    /// Some column has points that can be read either way, as in `1.500`.
    has_points: bool,
}

impl Decimal {
    pub fn new(settings: &Settings, separator: Option<&Separator>) -> Decimal {
        let separator = if let Some(Separator::Byte(byte)) = separator { Some(*byte) } else { None };
        Decimal { given: settings.decimal, separator, ..Decimal::default() }
    }

    /// Takes in some or all cells of a column, and gives whether their numbers depend on the mark that is chosen.
    pub fn add<'a>(&mut self, cells: impl Iterator<Item = &'a str> + Clone) -> bool {
        let cells = cells.filter(|cell| !is_absent(cell));
        let has = |mark: Mark| cells.clone().any(|cell| cell.contains(mark.symbol()));
        match Mark::BOTH.map(|mark| cells.clone().all(|cell| written(cell, mark).is_some())) {
            [true, false] => self.proves_point = true,
            [false, true] if has(Mark::Point) => self.proves_comma = true,
            [false, true] => self.has_commas = true,
            [true, true] if has(Mark::Point) => {
                self.has_points = true;
                return true;
            }
            [true, true] => return has(Mark::Comma),
            [false, false] => {}
        }
        false
    }

    /// Takes in the cells of a column that are still text.
    pub fn add_column(&mut self, raw: &Raw, settings: &Settings) {
        match raw {
            Raw::Texts(texts) => self.add(settings.watch(texts.iter())),
            Raw::Mixed(cells) => self.add(settings.watch(cells.iter().filter_map(Cell::as_text))),
            _ => false,
        };
    }

    /// The mark of the cells that can be read either way, if it is given or proven.
    pub fn known(&self) -> Option<Mark> {
        self.given.or(match (self.proves_point, self.proves_comma) {
            (true, false) if !self.has_commas => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            _ => None,
        })
    }

    /// The mark that most columns seem to have. A column with the other one is worth a warning.
    pub fn usual(&self) -> Mark {
        let has_points = self.proves_point || (self.has_points && !self.has_semicolons());
        self.known().unwrap_or(if self.has_commas && !has_points { Mark::Comma } else { Mark::Point })
    }

    /// Semicolons separate the cells in countries of decimal commas.
    pub fn has_semicolons(&self) -> bool {
        self.separator == Some(b';')
    }

    pub fn is_comma_separated(&self) -> bool {
        self.separator == Some(b',')
    }
}
