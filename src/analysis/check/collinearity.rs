//! The check of collinearity, by variance inflation factors.

use std::collections::HashSet;

use super::{Finding, Subject, Verdict};
use crate::analysis::collinearity::{Inflation, inflations};
use crate::design::{Coding, Design};
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::num::summary::correlation;

const LARGEST_VIF: f64 = 10.0;
/// Powers are looked for among this many columns, on this many rows.
const MOST_COLUMNS: usize = 50;
const MOST_ROWS: usize = 1_000;

/// Collinearity among the main effects of distinct numeric predictors, within the levels of the factors. A correlation
/// of `x` with its own square, with `x:z` or with the blocks that it is adjusted for harms no prediction or test. There
/// is no remedy: leaving out a term or shrinking it would answer another question.
pub(super) fn collinearity(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let Ok(design) = model.design() else { return Ok(None) };
    let (factors, mut covariates) = main_effects(design);
    if !model.estimates.limits.is_empty() || factors.len() + covariates.len() < 2 {
        return Ok(None);
    }
    // Without a constant, which the levels of a factor add up to, variance inflation has no meaning.
    if covariates.is_empty() || (!design.formula.intercept && factors.is_empty()) {
        return Ok(None);
    }
    let is_inflated = |inflation: &&Inflation| inflation.partial_per_df() > LARGEST_VIF;
    let mut found = inflations(model, &factors, &covariates)?;
    if found.iter().any(|inflation| is_inflated(&inflation)) {
        let powers = powers(subject, design, &covariates)?;
        if !powers.is_empty() {
            covariates.retain(|term| !powers.contains(term));
            found = inflations(model, &factors, &covariates)?;
        }
    }
    let Some(largest) = found.iter().map(Inflation::partial_per_df).reduce(f64::max) else { return Ok(None) };

    let labels = |terms: &[usize]| {
        let labels = Vec::from_iter(terms.iter().map(|&term| design.formula.label(&design.formula.terms[term])));
        if labels.len() == 2 { labels.join(" and ") } else { listing(labels, 4) }
    };
    let inflated = Vec::from_iter(found.iter().filter(is_inflated).map(|inflation| inflation.term));
    let confounded = found.iter().filter(|inflation| !factors.is_empty() && inflation.per_df() > LARGEST_VIF);
    let confounded = Vec::from_iter(confounded.map(|inflation| inflation.term));
    let vif = rounded_text(largest, 2);
    let (verdict, advice) = match (&inflated[..], &confounded[..]) {
        ([], []) => (Verdict::Ok, "no sign of collinear predictors (largest VIF)".into()),
        ([], _) => {
            let covariates = labels(&confounded);
            let factors = labels(&factors);
            (
                Verdict::Ok,
                format!(
                    "adjusting for {factors} leaves little variation in {covariates}; handled by the standard errors"
                ),
            )
        }
        ([_], _) => {
            let term = labels(&inflated);
            (
                Verdict::Problem,
                format!("the estimate of {term} is imprecise: it is collinear with the other predictors (VIF {vif})"),
            )
        }
        _ => {
            let terms = labels(&inflated);
            (Verdict::Problem, format!("{terms} are collinear (VIF {vif}), so their separate estimates are imprecise"))
        }
    };
    let ridge = model.spec.parts.is_ridge().then_some("the ridge");
    Ok(Some(Finding::by_rule(largest, verdict, advice).shown_by("coefficients").handled_by(ridge)))
}

/// The main effects of factors, and those of covariates. Of several covariates made from one column, the first stands
/// for all.
fn main_effects(design: &Design) -> (Vec<usize>, Vec<usize>) {
    let mut seen = HashSet::new();
    let mut factors = Vec::new();
    let mut covariates = Vec::new();
    for (index, term) in design.formula.terms.iter().enumerate() {
        let [only] = term.0[..] else { continue };
        let variable = &design.variables[only];
        if variable.levels().is_some() {
            factors.push(index);
        } else if variable.source.names().into_iter().all(|name| seen.insert(name)) {
            covariates.push(index);
        }
    }
    (factors, covariates)
}

/// The terms whose values are a power or the logarithm of another's, as those of a column `age_squared` are.
fn powers(subject: &Subject, design: &Design, terms: &[usize]) -> Result<Vec<usize>> {
    const FUNCTIONS: [fn(f64) -> f64; 4] = [|x| x.powi(2), |x| x.powi(3), |x| x.powi(4), f64::ln];
    /// The share of a straight line's residual variance that a power may leave, to allow for values rounded in a file.
    const ROUNDING: f64 = 1e-3;
    let sample = &subject.model.sample;
    let scope = subject.model.scope(&sample.data, subject.progress);
    let mut columns: Vec<(usize, Vec<f64>)> = Vec::new();
    for &term in terms.iter().take(MOST_COLUMNS) {
        let variable = &design.variables[design.formula.terms[term].0[0]];
        if matches!(variable.coding, Coding::Number) {
            let values = scope.number_column(&variable.source)?;
            let rows = sample.rows.iter().step_by(sample.len().div_ceil(MOST_ROWS));
            columns.push((term, rows.map(|row| values[row]).collect()));
        }
    }
    let unexplained = |x: &[f64], y: &[f64]| 1.0 - correlation(x, y).powi(2);
    let is_function_of = |y: &[f64], x: &[f64]| {
        let by_line = unexplained(x, y);
        let by = |function: &fn(f64) -> f64| unexplained(&Vec::from_iter(x.iter().map(|&x| function(x))), y);
        by_line > 1e-12 && FUNCTIONS.iter().any(|function| by(function) < ROUNDING * by_line)
    };
    let is_power = |(_, y): &&(usize, Vec<f64>)| columns.iter().any(|(_, x)| is_function_of(y, x));
    Ok(columns.iter().filter(is_power).map(|(term, _)| *term).collect())
}
