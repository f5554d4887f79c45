//! Contrasts among means that were planned: by their weights, or as orthogonal polynomials.

use super::cells::Cells;
use super::pairs::Comparison;
use super::sums::Sums;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::rounded_text;
use crate::num::distributions::{critical_t, two_sided};
use crate::num::summary::{mean, order, sorted};
use crate::num::vector::{add_scaled, dot, norm};
use crate::progress::Progress;
use crate::report::Note;

const DEGREES: [&str; 4] = ["linear", "quadratic", "cubic", "quartic"];
/// The relative error allowed in typed numbers that should be equally spaced, or should sum to 0 or 1.
const ROUNDING: f64 = 1e-8;

pub enum Planned {
    Polynomial,
    /// Each contrast's name, and a weight for each level.
    Weights(Vec<(String, Vec<f64>)>),
}

pub struct Contrast {
    pub name: String,
    /// Whether the contrast is one weighted average of means less another, so that its exponential is their ratio.
    pub is_difference: bool,
    /// Whether the formula fixes the contrast's value, so that there is nothing to estimate.
    pub is_fixed: bool,
    pub test: Comparison,
}

impl Planned {
    pub(super) fn require_suits(&self, levels: &Cells) -> Result<()> {
        let Planned::Weights(contrasts) = self else {
            let error = || error!("polynomial contrasts follow one factor").hint("put the others in by =");
            return (levels.axes.len() == 1).then_some(()).ok_or_else(error);
        };
        for (name, weights) in contrasts {
            if weights.len() != levels.labels.len() {
                let has = counted(weights.len(), "weight");
                let error =
                    error!("`{name}` has {has}, and {} has {}", levels.name(), counted(levels.labels.len(), "level"));
                return Err(error.hint(format!("give one for each, in this order: {}", listing(&levels.labels, 100))));
            }
            if weights.iter().any(|weight| !weight.is_finite()) || weights.iter().all(|&weight| weight == 0.0) {
                return Err(error!("the weights of `{name}` must be finite numbers, not all zero"));
            }
        }
        Ok(())
    }

    /// Each contrast's weights within a group that has the `present` levels; none for one that needs another level.
    pub(super) fn weights(&self, levels: &Cells, present: &[usize]) -> Vec<(String, Option<Vec<f64>>)> {
        match self {
            Planned::Polynomial => {
                let scores =
                    scores(levels).unwrap_or_else(|| (0..levels.labels.len()).map(|rank| rank as f64).collect());
                let own: Vec<f64> = present.iter().map(|&level| scores[level]).collect();
                DEGREES.iter().zip(polynomials(&own)).map(|(name, weights)| (name.to_string(), Some(weights))).collect()
            }
            Planned::Weights(contrasts) => {
                let within = |weights: &[f64]| {
                    let is_whole =
                        (0..weights.len()).all(|own| weights[own] == 0.0 || present.binary_search(&own).is_ok());
                    is_whole.then(|| present.iter().map(|&level| weights[level]).collect())
                };
                contrasts.iter().map(|(name, weights)| (name.clone(), within(weights))).collect()
            }
        }
    }

    pub(super) fn test(
        &self,
        sums: &Sums,
        levels: &Cells,
        present: &[usize],
        level: f64,
        progress: &Progress,
    ) -> Result<Vec<Contrast>> {
        let test = |(name, weights): (String, Option<Vec<f64>>)| {
            let sum: Vec<(usize, f64)> =
                weights.iter().flatten().copied().enumerate().filter(|own| own.1 != 0.0).collect();
            let mut estimate = sums.estimate(&sum, progress)?;
            let is_fixed = estimate.value.is_finite() && sums.is_fixed(&sum);
            if weights.is_none() || is_fixed {
                (estimate.value, estimate.std_error) = (f64::NAN, f64::NAN);
            }
            let statistic = match estimate.value.is_infinite() {
                true => sums.signed_root(&sum, estimate.value, progress)?,
                false => estimate.statistic(),
            };
            let margin = critical_t(level, estimate.df) * estimate.std_error;
            let side = |sign: f64| sum.iter().map(|(_, weight)| (sign * weight).max(0.0)).sum::<f64>();
            let is_difference =
                weights.is_none() || [1.0, -1.0].iter().all(|&sign| (side(sign) - 1.0).abs() < ROUNDING);
            let test = Comparison { estimate, statistic, p_value: two_sided(statistic, estimate.df), margin };
            Ok(Contrast { name, is_difference, is_fixed, test })
        };
        self.weights(levels, present).into_iter().map(test).collect()
    }

    /// Says which level has which weight, since the order of the levels is easy to mistake.
    pub(super) fn notes(&self, levels: &Cells) -> Vec<Note> {
        let Planned::Weights(contrasts) = self else {
            let message = format!(
                "the polynomials take the levels as equally spaced in this order: {}; factor(levels =) sets another",
                listing(&levels.labels, 12)
            );
            let note = if levels.labels.is_sorted() { Note::warning } else { Note::info };
            return Vec::from_iter(scores(levels).is_none().then(|| note("level_order", message)));
        };
        let spell = |(name, weights): &(String, Vec<f64>)| {
            let terms = weights.iter().zip(&levels.labels).filter(|(weight, _)| **weight != 0.0);
            let terms = listing(terms.map(|(weight, label)| format!("{label}: {}", rounded_text(*weight, 3))), 12);
            let total: f64 = weights.iter().sum();
            match total.abs() > ROUNDING * norm(weights) {
                true => {
                    let total = rounded_text(total, 3);
                    Note::warning("not_a_contrast", format!("{name} weighs {terms}, which sum to {total} and not to 0"))
                }
                false => Note::info("contrast_weights", format!("{name} weighs {terms}")),
            }
        };
        contrasts.iter().map(spell).collect()
    }
}

/// The levels as numbers, if they are distinct numbers.
fn scores(levels: &Cells) -> Option<Vec<f64>> {
    let number = |label: &String| label.parse().ok().filter(|value: &f64| value.is_finite());
    let scores: Vec<f64> = levels.labels.iter().map(number).collect::<Option<_>>()?;
    sorted(scores.clone()).windows(2).all(|pair| pair[0] < pair[1]).then_some(scores)
}

/// Orthogonal polynomials in `scores`, from the linear up: the least integers for equal spacing, else of unit length.
fn polynomials(scores: &[f64]) -> Vec<Vec<f64>> {
    let degrees = 1..scores.len().min(DEGREES.len() + 1);
    let ranked = order(scores);
    let gaps: Vec<f64> = ranked.windows(2).map(|pair| scores[pair[1]] - scores[pair[0]]).collect();
    if gaps.iter().all(|gap| (gap / gaps[0] - 1.0).abs() < ROUNDING) {
        let by_level = |degree: usize| {
            let mut weights = vec![0.0; scores.len()];
            ranked
                .iter()
                .zip(discrete_chebyshev(scores.len(), degree))
                .for_each(|(&level, weight)| weights[level] = weight);
            weights
        };
        return degrees.map(by_level).collect();
    }
    let centre = mean(scores);
    let mut basis = vec![vec![(scores.len() as f64).sqrt().recip(); scores.len()]];
    for degree in degrees {
        let mut next: Vec<f64> = basis[degree - 1].iter().zip(scores).map(|(below, x)| below * (x - centre)).collect();
        // Gram-Schmidt twice over, since doses may span many orders of magnitude.
        for unit in basis.iter().chain(&basis) {
            let along = dot(unit, &next);
            add_scaled(&mut next, -along, unit);
        }
        let length = norm(&next);
        basis.push(next.iter().map(|entry| entry / length).collect());
    }
    basis.split_off(1)
}

/// The orthogonal polynomial on `count` equally spaced points, in the least integers, as Fisher and Yates tabulate it.
fn discrete_chebyshev(count: usize, degree: usize) -> Vec<f64> {
    let n = count as i64;
    let at = |x: i64| match degree {
        1 => x,
        2 => 3 * x * x - (n * n - 1),
        3 => 5 * x.pow(3) - (3 * n * n - 7) * x,
        _ => 35 * x.pow(4) - 10 * (3 * n * n - 13) * x * x + 3 * (n * n - 1) * (n * n - 9),
    };
    fn gcd(a: i64, b: i64) -> i64 {
        if b == 0 { a.abs() } else { gcd(b, a % b) }
    }
    let values: Vec<i64> = (0..n).map(|rank| at(2 * rank - (n - 1))).collect();
    let divisor = values.iter().copied().fold(0, gcd);
    values.iter().map(|value| (value / divisor) as f64).collect()
}
