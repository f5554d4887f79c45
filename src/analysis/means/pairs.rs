//! The differences between means, with p-values adjusted for multiplicity.

use crate::error::Result;
use crate::model::{Contrasts, Estimate, Model};
use crate::num::multiplicity::Family;
use crate::progress::Progress;

pub struct Pair {
    pub levels: (usize, usize),
    pub estimate: Estimate,
    /// Wald's t or z. For a difference that is not finite, the signed root of the likelihood ratio statistic.
    pub statistic: f64,
    pub p_value: f64,
}

/// The budget of refits: how many more infinite differences may be tested, at one fit each.
pub struct RefitBudget<'a> {
    model: &'a Model,
    left: usize,
}

impl<'a> RefitBudget<'a> {
    pub fn new(model: &'a Model) -> Self {
        /// A few seconds of fitting, in rows times squared coefficients.
        const WORK: usize = 300_000_000;
        RefitBudget { model, left: (WORK / (model.sample.len() * model.rank().pow(2)).max(1)).clamp(12, 2_000) }
    }
}

/// All pairs by Tukey's method, or each level against the control by Dunnett's.
pub fn compare(
    contrasts: &Contrasts,
    means: &[Estimate],
    control: Option<usize>,
    refits: &mut RefitBudget,
    progress: &Progress,
) -> Result<Vec<Pair>> {
    let count = means.len();
    let levels: Vec<(usize, usize)> = match control {
        None => (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b))).collect(),
        Some(control) => (0..count).filter(|&level| level != control).map(|level| (level, control)).collect(),
    };
    let pair = |levels: (usize, usize)| {
        let estimate = contrasts.estimate(&difference(levels), progress)?;
        progress.check().map(|()| Pair { levels, estimate, statistic: estimate.statistic(), p_value: f64::NAN })
    };
    let mut pairs: Vec<Pair> = levels.into_iter().map(pair).collect::<Result<_>>()?;

    let is_finite = |pair: &Pair| pair.estimate.value.is_finite();
    let mut finite = family(contrasts, pairs.iter().filter(|pair| is_finite(pair)), control.is_some());
    let is_separated = |pair: &Pair| {
        let is_undetermined = pair.estimate.value.is_nan()
            && (means[pair.levels.0].value.is_nan() || means[pair.levels.1].value.is_nan());
        !is_finite(pair) && !is_undetermined && contrasts.is_estimable(&difference(pair.levels))
    };
    let tested = pairs.iter().filter(|pair| is_finite(pair) || is_separated(pair));
    let mut with_separated = family(contrasts, tested, control.is_some());
    // Testing only some would leave letters that depend on the order of the levels.
    let infinite = pairs.iter().filter(|pair| pair.estimate.value.is_infinite()).count();
    let may_refit = refits.left.checked_sub(infinite).map(|left| refits.left = left).is_some();
    for pair in &mut pairs {
        progress.check()?;
        if is_finite(pair) {
            pair.p_value = finite.p_value(pair.statistic, pair.estimate.df);
        } else if is_separated(pair) && may_refit {
            let model = refits.model;
            let value = pair.estimate.value;
            // A difference that may go to either infinity can be zero at no cost in likelihood.
            let weights = [contrasts.weights(&difference(pair.levels))];
            let rise =
                if value.is_nan() { 0.0 } else { model.deviance_increase(&weights, &[0.0], &progress.quiet())? };
            pair.statistic = (rise / model.estimates.scale).sqrt() * if value < 0.0 { -1.0 } else { 1.0 };
            pair.p_value = with_separated.p_value(pair.statistic, pair.estimate.df);
        }
    }
    Ok(pairs)
}

fn difference((a, b): (usize, usize)) -> [(usize, f64); 2] {
    [(a, 1.0), (b, -1.0)]
}

/// The family of comparisons that p-values are adjusted for. Tukey's counts the means that are in any of these pairs.
fn family<'a>(contrasts: &Contrasts, pairs: impl Iterator<Item = &'a Pair>, has_control: bool) -> Family {
    if !has_control {
        let mut is_compared = Vec::new();
        for &Pair { levels: (a, b), .. } in pairs {
            is_compared.resize(is_compared.len().max(b + 1), false);
            (is_compared[a], is_compared[b]) = (true, true);
        }
        return Family::tukey(is_compared.iter().filter(|&&is_compared| is_compared).count());
    }
    let pairs: Vec<&Pair> = pairs.collect();
    let correlation = |i: usize, j: usize| {
        let covariance = contrasts.covariance(&difference(pairs[i].levels), &difference(pairs[j].levels));
        // Differences with no standard error are taken to correlate as those of equally replicated levels do.
        Some(covariance / (pairs[i].estimate.std_error * pairs[j].estimate.std_error))
            .filter(|r| !r.is_nan())
            .unwrap_or(0.5)
    };
    Family::dunnett(loadings(pairs.len(), correlation))
}

/// Loadings whose products fit the correlations: exactly in a one-way or balanced design, and closely otherwise
/// (Hsu 1992, JCGS 1, 151-168).
fn loadings(count: usize, correlation: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let logs: Vec<f64> = (0..count)
        .map(|i| (0..count).filter(|&j| j != i).map(|j| correlation(i, j).clamp(1e-6, 1.0).ln()).sum())
        .collect();
    let m = count as f64;
    let total = logs.iter().sum::<f64>() / 2.0;
    logs.iter()
        .map(|own| if count > 2 { (own - total / (m - 1.0)) / (m - 2.0) } else { own / 2.0 }.exp().min(0.999))
        .collect()
}
