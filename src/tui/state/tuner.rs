//! The starting values of a curve that found no fit, to be changed before it is tried again.

use super::summaries::Summaries;
use crate::engine::{Object, Workspace};
use crate::lang::{Arg, Expr};
use crate::num::summary::rounded;
use crate::tui::cursor::Cursor;

pub const DIGITS: usize = 5;

pub struct Tuner {
    pub(super) formula: Expr,
    /// The `start` that failed, if there was one.
    pub(super) given: Option<Expr>,
    pub values: Vec<(String, f64)>,
    pub cursor: Cursor,
}

impl Tuner {
    pub(super) fn new(
        formula: Expr,
        given: Option<Expr>,
        workspace: &Workspace,
        summaries: &Summaries,
    ) -> Option<Tuner> {
        let data = workspace.data()?;
        let (response, curve) = formula.as_formula()?;
        let is_column = |name: &&str| data.names().any(|known| known == *name);
        let is_stored = |name: &str| workspace.get(name).is_some_and(|item| matches!(item.object, Object::Values(_)));
        let range = |expr: &Expr| {
            let column = expr.names().into_iter().find(is_column).and_then(|name| data.position(name));
            column.and_then(|column| summaries.get(column)).map_or((0.0, 1.0), |summary| summary.range)
        };
        let (x, y) = (range(curve), range(response?));
        let start = given.as_ref().and_then(|start| start.as_call("list").or(start.as_call("c"))).unwrap_or_default();
        let stated = |name: &str| start.iter().find(|arg| arg.name.as_deref() == Some(name));
        let is_parameter =
            |name: &&str| stated(name).is_some() || !(is_column(name) || *name == "pi" || is_stored(name));
        let value = |name: &str| {
            let guessed = Some(rounded(guess(name, x, y), 2)).filter(|guess| guess.is_finite());
            (name.into(), stated(name).and_then(|arg| arg.value.to_string().parse().ok()).or(guessed).unwrap_or(1.0))
        };
        let values = curve.names().into_iter().filter(is_parameter).map(value).collect();
        Some(Tuner { formula, given, values, cursor: Cursor::default() })
    }

    pub fn start(&self) -> Expr {
        Expr::call("list", self.values.iter().map(|(name, value)| Arg::named(name, Expr::number(*value))))
    }

    /// Changes the selected value by a share of its size, so that any scale is a few keys away.
    pub fn nudge(&mut self, upwards: bool, factor: f64) {
        let Some((_, value)) = self.values.get_mut(self.cursor.at) else { return };
        let next = match *value {
            0.0 => (factor - 1.0).copysign(if upwards { 1.0 } else { -1.0 }),
            old if upwards == (old > 0.0) => old * factor,
            old => old / factor,
        };
        *value = Some(rounded(next, DIGITS)).filter(|next| next.is_finite()).unwrap_or(*value);
    }
}

/// A value that puts a curve of the gallery in sight of the data, going by the parameter's name.
fn guess(name: &str, (left, right): (f64, f64), (low, high): (f64, f64)) -> f64 {
    let (across, up) = (right - left, high - low);
    match name.trim_end_matches('_') {
        "Asym" | "B" | "Vm" | "top" => high,
        "A" | "R0" => low,
        "a" => low.midpoint(high),
        "Drop" => up,
        "xmid" | "K" | "join" => left.midpoint(right),
        "scal" => across / 6.0,
        "rate" => 1.0 / across,
        "lrc" => (2.0 / across).ln(),
        "slope" => 2.0 * up / across,
        "bend" => 4.0 * up / across.powi(2),
        "b2" => 4.0,
        "b3" => (-4.0 / across).exp(),
        _ => 1.0,
    }
}
