//! The scale of an epidemic's response, and from it the asymptote that its curves approach.

use super::epidemic::Epidemic;
use crate::error;
use crate::error::Result;
use crate::num::summary::range;
use crate::report::Note;

/// Multiples of the top of a scale: noise may take a value up to `NOISE`; one past `OFF_SCALE` is off the scale.
const NOISE: f64 = 1.1;
const OFF_SCALE: f64 = 1.5;
/// One row in so many may be mistyped.
const ROWS_PER_TYPO: usize = 20;

/// The maximum of the curves that the user asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Maximum {
    /// 1, or 100 for a response in percent.
    Whole,
    Fixed(f64),
    Fitted,
}

#[derive(Clone, Copy)]
pub enum Asymptote {
    Known(f64),
    /// Fitted, between 0 and the top of the response's scale.
    AtMost(f64),
}

impl Asymptote {
    pub fn known(self) -> Option<f64> {
        if let Asymptote::Known(max) = self { Some(max) } else { None }
    }

    pub fn new(epidemic: &Epidemic, max: Maximum) -> Result<(Asymptote, Vec<Note>)> {
        let name = &epidemic.response;
        let highest = range(&epidemic.y).1;
        let row = epidemic.row_numbers[epidemic.y.iter().position(|&y| y == highest).unwrap_or(0)];
        let above = |top: f64| epidemic.y.iter().filter(|&&y| y > NOISE * top).count();
        let is_mostly_within = |top: f64| above(top) <= (epidemic.y.len() / ROWS_PER_TYPO).max(1);
        let top = match max {
            Maximum::Fixed(max) => max,
            _ if is_mostly_within(1.0) && highest > OFF_SCALE => {
                let hint =
                    format!("correct that row, or leave it out with exclude = {row}; for percentages, fit {name}/100");
                return Err(error!("{name} looks like proportions, but row {row} holds {highest}").hint(hint));
            }
            _ if is_mostly_within(1.0) => 1.0,
            Maximum::Whole if highest <= OFF_SCALE => 1.0,
            Maximum::Fitted if highest > NOISE * 100.0 => f64::INFINITY,
            _ => 100.0,
        };
        if highest > if max == Maximum::Whole && top == 100.0 { NOISE } else { OFF_SCALE } * top {
            return Err(error!("{name} is {highest} in row {row}, far above {top}, the maximum of the curves")
                .hint("correct that row, or give max =, or max = \"fit\""));
        }
        let percent = (max == Maximum::Whole && top == 100.0).then(|| {
            Note::warning(
                "percent",
                format!("{name} reaches {highest}, so it is taken as a percentage, with max = 100"),
            )
        });
        let excess = (above(top) > 0).then(|| {
            Note::warning(
                "above_max",
                format!("{name} is {highest} in row {row}, above {top}, which no curve but the exponential can pass"),
            )
        });
        let asymptote = if max == Maximum::Fitted { Asymptote::AtMost(top) } else { Asymptote::Known(top) };
        Ok((asymptote, percent.into_iter().chain(excess).collect()))
    }
}
