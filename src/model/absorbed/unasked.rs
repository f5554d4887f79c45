//! Absorbs factors that were written as terms, where they have too many levels for a dense fit.

use std::sync::Arc;

use crate::data::eval::Scope;
use crate::data::{Dataset, Rows};
use crate::design::{Formula, MOST_COLUMNS, Term};
use crate::error::{Result, listing};
use crate::model::{Model, Spec};
use crate::progress::Progress;
use crate::report::Note;

/// A factor of no more levels keeps its coefficients, which someone may want to read.
pub const MANY_LEVELS: usize = 100;

/// The fit with its large factors absorbed, if those are why `spec` cannot be fitted.
pub fn fit(spec: &Spec, data: &Arc<Dataset>, progress: &Progress) -> Option<Result<Model>> {
    super::require_other_parts(&spec.parts).ok().filter(|_| spec.matrix.is_none() && !progress.is_cancelled())?;
    let scope = Scope::new(Some(data), &*spec.environment, progress);
    let mut formula = Formula::new(&spec.formula, &scope).ok()?;
    let levels_of = |variable: usize| {
        let values = scope.column(&formula.variables[variable]).ok()?;
        Some(values.as_labels()?.used_in(&Rows::All(data.rows())).levels.len())
    };
    let levels = |term: &Term| if let [only] = term.0[..] { levels_of(only).unwrap_or(0) } else { 0 };
    let is_alone = |term: &Term| formula.terms.iter().filter(|other| other.contains(term)).count() == 1;
    // A column that all but identifies the rows is in the formula by mistake.
    let is_large = |term: &&Term| (MANY_LEVELS + 1..=data.rows() * 9 / 10).contains(&levels(term)) && is_alone(term);
    let large: Vec<Term> = formula.terms.iter().filter(is_large).cloned().collect();
    if large.is_empty() || formula.terms.iter().map(|term| levels(term).max(1)).sum::<usize>() < MOST_COLUMNS {
        return None;
    }
    let factors: Vec<_> = large.iter().map(|term| formula.term_expr(term)).collect();
    let message = format!(
        "a coefficient for each level of {} would be too many, so the levels are absorbed; the other coefficients are \
         the same",
        listing(&factors, 6)
    );
    formula.terms.retain(|term| !large.contains(term));
    formula.absorbed.extend(factors);
    Some(Spec { formula: formula.to_expr(), ..spec.clone() }.fit(data, progress).map(|mut model| {
        model.notes.push(Note::info("absorbed", message));
        model
    }))
}
