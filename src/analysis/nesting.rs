//! Whether one model is a special case of another, as a test between them assumes.

use super::Named;
use crate::num::least_squares;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::Note;

/// What is left of a nested model's fit, as a share of it, is rounding error.
const NESTING_TOLERANCE: f64 = 1e-12;

/// A warning if the smaller model cannot be written in the larger one's columns. Comparing terms would not do:
/// `x` lies within `poly(x, 2)`, and within `factor(x)`.
pub fn not_nested(a: &Named, b: &Named) -> Option<Note> {
    let (small, large) = if a.model.rank() <= b.model.rank() { (a, b) } else { (b, a) };
    let (inner, outer, progress) = (&small.model, &large.model, Progress::default());
    inner.fit.matrix().and(outer.fit.matrix())?;
    if !inner.sample.row_numbers().eq(outer.sample.row_numbers()) {
        return None;
    }
    // One arbitrary combination of the smaller model's orthonormal columns stands for them all.
    let mixture: Vec<f64> = (1..=inner.rank()).map(|i| 2.0 + (i as f64).sin()).collect();
    let probe = inner.fit.gradient().times(&inner.estimates.triangle.solve(&mixture), &progress).ok()?;
    let (triangle, _) = least_squares(outer.fit.gradient(), &progress, |block| {
        let rows = block.rows.clone();
        block.response_mut().copy_from_slice(&probe[rows]);
        (None, 0.0)
    })
    .ok()?;
    let message =
        format!("{} is not a special case of {}, so the test between them does not hold", small.name, large.name);
    let note = Note::warning("not_nested", message).remedy(format!("compare({}, {})", a.name, b.name));
    (triangle.rss > NESTING_TOLERANCE * dot(&probe, &probe)).then_some(note)
}
