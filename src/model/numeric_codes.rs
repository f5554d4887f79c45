//! Notices a number column that is most likely labels: block 1 to 4, entry 1 to 56.

use super::{Model, Spec};
use crate::design::Coding;
use crate::lang::{Expr, Op};
use crate::num::summary::range;
use crate::report::Note;

const MOST_LEVELS: f64 = 5_000.0;
/// Words for what is numbered, and for what is measured in small whole numbers.
const LABELS: &[&str] = &[
    "block", "blk", "rep", "entry", "treat", "trt", "variety", "genotype", "geno", "cultivar", "line", "site", "loc",
    "plot", "group", "subject", "batch", "field", "farm", "id", "isolate", "env", "code",
];
const MEASURES: &[&str] =
    &["day", "dai", "week", "month", "year", "time", "hour", "age", "dose", "rate", "count", "row", "col", "score"];

impl Model {
    /// The column runs 1, 2, 3, ... without a gap, each value is repeated, and either its name says that it labels
    /// or the values are as balanced as only a design makes them.
    pub(super) fn numeric_codes(&self) -> Option<Note> {
        let design = self.design().ok()?;
        let plain = design
            .variables
            .iter()
            .zip(&design.formula.variables)
            .filter(|(variable, _)| matches!(variable.coding, Coding::Number));
        let (name, levels) = plain.filter_map(|(_, written)| written.as_name()).find_map(|name| {
            let values = self.data().find(name)?.values.as_numbers()?;
            let is_code = |row: usize| values[row].fract() == 0.0 && (1.0..=MOST_LEVELS).contains(&values[row]);
            let (low, high) = self.sample.rows.iter().all(is_code).then(|| range(values))?;
            let mut counts = vec![0.0; high.min(MOST_LEVELS) as usize];
            self.sample.rows.iter().for_each(|row| counts[values[row] as usize - 1] += 1.0);
            let ((fewest, most), lower) = (range(&counts), name.to_lowercase());
            let says = |words: &[&str]| {
                lower.split(|c: char| !c.is_alphabetic()).any(|part| words.iter().any(|word| part.starts_with(word)))
            };
            let is_designed = fewest >= 2.0 && most <= 1.25 * fewest && !says(MEASURES) && name.len() > 1;
            (low == 1.0 && high >= 3.0 && fewest >= 1.0 && most >= 2.0 && (says(LABELS) || is_designed))
                .then_some((name, high))
        })?;
        let (left, right) = self.spec.formula.as_formula()?;
        let as_factor = |part: &Expr| match part.as_name() {
            Some(found) if found == name => Some(Expr::call("factor", [part.clone()])),
            _ => matches!(part.node, crate::lang::Node::Call(..)).then(|| part.clone()),
        };
        let refit =
            Spec { formula: Expr::binary(Op::Tilde, left?.clone(), right.replace(&as_factor)), ..self.spec.clone() };
        let message = format!(
            "{name} runs from 1 to {levels} and is fitted as a quantity; if those are labels, use factor({name})"
        );
        Some(Note::warning("numeric_codes", message).remedy(refit.call().to_string()))
    }
}
