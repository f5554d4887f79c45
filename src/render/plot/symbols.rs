//! The symbol and the ink of each role, so that marks and their legend agree.

use crate::render::{Charset, Ink};
use crate::report::plot::{Layer, Mark, Role};

pub fn ink(role: Role) -> Ink {
    match role {
        Role::Data => Ink::Data,
        Role::Fit => Ink::Fit,
        Role::Guide => Ink::Faint,
        Role::Series(index) => Ink::Series(index),
    }
}

/// The band of a series is faint, since a curve is lost in a stipple of its own colour.
pub fn band_ink(role: Role) -> Ink {
    if let Role::Series(_) = role { Ink::Faint } else { Ink::Band }
}

/// The symbol for `count` points in one cell: one for a single point, and another for several.
pub fn point(role: Role, count: u32, charset: Charset) -> char {
    const SHAPES: [[char; 2]; 7] = [['○', '●'], ['△', '▲'], ['□', '■'], ['◇', '◆'], ['▽', '▼'], ['☆', '★'], ['◁', '◀']];
    const LETTERS: [[char; 2]; 7] =
        [['o', 'O'], ['x', 'X'], ['+', '#'], ['v', 'V'], ['s', 'S'], ['z', 'Z'], ['w', 'W']];
    let weights = match role {
        Role::Data => charset.pick(['●', '◉'], ['o', '@']),
        Role::Fit | Role::Guide => charset.pick(['×', '×'], ['x', 'X']),
        Role::Series(index) => charset.pick(SHAPES, LETTERS)[index % SHAPES.len()],
    };
    weights[usize::from(count > 1)]
}

/// The symbol in the middle of an interval.
pub fn estimate(role: Role, charset: Charset) -> char {
    if let Role::Series(_) = role { point(role, 2, charset) } else { charset.pick('■', 'O') }
}

/// The symbols for a horizontal and a vertical straight line.
pub fn rules(role: Role, charset: Charset) -> (char, char) {
    if role == Role::Guide {
        charset.pick(('┈', '┊'), ('-', ':'))
    } else {
        charset.pick(('─', '│'), ('-', '|'))
    }
}

/// The letter that is written on a layer's curve, if there are others that it must be told from.
pub fn tag(layer: &Layer, layers: &[Layer]) -> Option<char> {
    let series = |layer: &Layer| match (&layer.mark, layer.role) {
        (Mark::Line { .. }, Role::Series(index)) => Some(index),
        _ => None,
    };
    let index = series(layer)?;
    layers.iter().filter_map(series).any(|other| other != index).then(|| char::from(b'A' + (index % 26) as u8))
}
