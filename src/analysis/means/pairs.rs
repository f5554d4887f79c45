//! The differences between means, with p-values and confidence intervals adjusted for multiplicity.

use std::collections::HashMap;

use rayon::prelude::*;

use super::sums::Sums;
use crate::error::Result;
use crate::model::{Estimate, Model};
use crate::num::distributions::two_sided;
use crate::num::multiplicity::{Family, critical_ts, holm};
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adjustment {
    Tukey,
    Dunnett,
    None,
    Bonferroni,
    Holm,
    Sidak,
}

/// The test of a difference or of a contrast.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub estimate: Estimate,
    /// Wald's t or z. For an estimate that is not finite, the signed root of the likelihood ratio statistic.
    pub statistic: f64,
    pub p_value: f64,
    /// Half the width of the confidence interval.
    pub margin: f64,
}

pub struct Pair {
    pub levels: (usize, usize),
    pub test: Comparison,
}

/// Compares the means of one group after another.
pub struct Comparer {
    adjustment: Adjustment,
    level: f64,
    /// How many more infinite differences may be tested, at one fit each.
    refits_left: usize,
    /// The studentized range of each number of means so far.
    ranges: HashMap<usize, Family>,
}

impl Comparer {
    pub fn new(model: &Model, adjustment: Adjustment, level: f64) -> Comparer {
        /// A few seconds of fitting, in rows times squared coefficients.
        const WORK: usize = 300_000_000;
        let refits_left = (WORK / (model.sample.len() * model.rank().pow(2)).max(1)).clamp(12, 2_000);
        Comparer { adjustment, level, refits_left, ranges: HashMap::new() }
    }

    /// All pairs, or each level against the control.
    pub fn compare(
        &mut self,
        sums: &Sums,
        means: &[Estimate],
        control: Option<usize>,
        progress: &Progress,
    ) -> Result<Vec<Pair>> {
        let count = means.len();
        let levels: Vec<(usize, usize)> = match control {
            None => (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b))).collect(),
            Some(control) => (0..count).filter(|&level| level != control).map(|level| (level, control)).collect(),
        };
        let pair = |levels: (usize, usize)| {
            let estimate = sums.estimate(&difference(levels), progress)?;
            let test = Comparison { estimate, statistic: estimate.statistic(), p_value: f64::NAN, margin: f64::NAN };
            progress.check().map(|()| Pair { levels, test })
        };
        let mut pairs: Vec<Pair> = levels.into_iter().map(pair).collect::<Result<_>>()?;

        let is_finite = |pair: &Pair| pair.test.estimate.value.is_finite();
        let is_separated = |pair: &Pair| {
            let is_undetermined = pair.test.estimate.value.is_nan()
                && (means[pair.levels.0].value.is_nan() || means[pair.levels.1].value.is_nan());
            !is_finite(pair) && !is_undetermined && sums.contrasts.is_estimable(&difference(pair.levels))
        };
        // Testing only some would leave letters that depend on the order of the levels.
        let infinite = pairs.iter().filter(|pair| pair.test.estimate.value.is_infinite()).count();
        if let Some(left) = self.refits_left.checked_sub(infinite) {
            self.refits_left = left;
            for Pair { levels, test } in pairs.iter_mut().filter(|pair| is_separated(pair)) {
                test.statistic = sums.signed_root(&difference(*levels), test.estimate.value, progress)?;
            }
        }
        let mut tested: Vec<&mut Pair> =
            pairs.iter_mut().filter(|pair| is_finite(pair) || is_separated(pair)).collect();
        self.adjust(sums, &mut tested);
        // The finite differences are a family of their own, as they are in a fit without the separated levels.
        let has_separated = tested.iter().any(|pair| !is_finite(pair));
        if has_separated && matches!(self.adjustment, Adjustment::Tukey | Adjustment::Dunnett) {
            tested.retain(|pair| is_finite(pair));
            self.adjust(sums, &mut tested);
        }
        progress.check().map(|()| pairs)
    }

    /// Gives a family of comparisons their p-values and margins. Holm's method has no intervals, and takes Bonferroni's.
    fn adjust(&mut self, sums: &Sums, pairs: &mut [&mut Pair]) {
        let level = self.level;
        let count = pairs.len() as f64;
        let tests: Vec<(f64, f64)> = pairs.iter().map(|pair| (pair.test.statistic, pair.test.estimate.df)).collect();
        let dfs = || tests.iter().map(|test| test.1);
        let of_largest =
            |family: &mut Family| (family.p_values(tests.iter().copied()), family.critical_values(level, dfs()));
        let each = |adjust: &(dyn Fn(f64) -> f64 + Sync)| -> Vec<f64> {
            tests.par_iter().map(|&(t, df)| adjust(two_sided(t, df))).collect()
        };
        let bonferroni = || critical_ts(1.0 - (1.0 - level) / count, dfs());
        let (p_values, critical) = match self.adjustment {
            _ if pairs.is_empty() => return,
            Adjustment::Tukey => {
                let means = count_means(pairs);
                of_largest(self.ranges.entry(means).or_insert_with(|| Family::tukey(means)))
            }
            Adjustment::Dunnett => of_largest(&mut dunnett(sums, pairs)),
            Adjustment::None => (each(&|p| p), critical_ts(level, dfs())),
            Adjustment::Bonferroni => (each(&|p| (count * p).clamp(0.0, 1.0)), bonferroni()),
            Adjustment::Holm => (holm(&each(&|p| p)), bonferroni()),
            Adjustment::Sidak => {
                (each(&|p| -(count * (-p).ln_1p()).exp_m1()), critical_ts(level.powf(1.0 / count), dfs()))
            }
        };
        for ((pair, p_value), critical) in pairs.iter_mut().zip(p_values).zip(critical) {
            pair.test.p_value = p_value;
            pair.test.margin = critical * pair.test.estimate.std_error;
        }
    }
}

fn difference((a, b): (usize, usize)) -> [(usize, f64); 2] {
    [(a, 1.0), (b, -1.0)]
}

/// How many means are in any of these pairs.
fn count_means(pairs: &[&mut Pair]) -> usize {
    let mut is_compared = Vec::new();
    for (a, b) in pairs.iter().map(|pair| pair.levels) {
        is_compared.resize(is_compared.len().max(b + 1), false);
        is_compared[a] = true;
        is_compared[b] = true;
    }
    is_compared.iter().filter(|&&is_compared| is_compared).count()
}

fn dunnett(sums: &Sums, pairs: &[&mut Pair]) -> Family {
    let correlation = |i: usize, j: usize| {
        let covariance = sums.contrasts.covariance(&difference(pairs[i].levels), &difference(pairs[j].levels));
        // Differences with no standard error are taken to correlate as those of equally replicated levels do.
        Some(covariance / (pairs[i].test.estimate.std_error * pairs[j].test.estimate.std_error))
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
