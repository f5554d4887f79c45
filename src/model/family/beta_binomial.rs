//! Successes in trials whose probability varies from row to row as a beta with precision `phi` (Morris 1997, American
//! Naturalist 150, 299-327). An infinite `phi` gives the binomial.

use super::Exponential::Binomial;
use super::beta::BETA;
use super::{Distribution, FamilyKind, Mean, Observation, Parameter, Support};
use crate::num::Jet;
use crate::num::distributions::{Tails, beta};

pub(super) const PHI: Parameter = Parameter {
    at_infinity: Some("the counts vary no more than a binomial's, so this is the binomial fit"),
    ..Parameter::new("phi", "φ")
}
.dispersion("Log of φ, which is larger where the spread is less", 1.0, Some("vary no more than a binomial's"));

pub const BETA_BINOMIAL: FamilyKind = FamilyKind {
    name: "betabinomial",
    key: 'H',
    about: "successes out of trials that come in clumps",
    support: Support::Proportions,
    parameters: &[PHI],
    distribution: &BetaBinomial,
    in_glmmtmb: Some("betabinomial"),
    ..BETA
};

/// With more trials, the share of successes is taken for a beta of the same mean and variance.
const MOST_TRIALS_SUMMED: f64 = 5_000.0;

pub(super) struct BetaBinomial;

/// `ln Γ(x + k) - ln Γ(x) - k ln x`, which vanishes as `x` grows.
fn excess(x: Jet, k: f64) -> Jet {
    if k == 0.0 {
        return Jet::default();
    }
    (x + (k - 0.5)) * (x.recip() * k).ln_1p() - k + (x + k).stirling_remainder() - x.stirling_remainder()
}

impl Distribution for BetaBinomial {
    fn log_kernel(&self, row: Observation, (mu, complement): (Jet, Jet), logs: &[Jet]) -> Jet {
        let binomial = Binomial.log_kernel(row, (mu, complement), logs);
        if logs[0].value.is_infinite() {
            return binomial;
        }
        let phi = logs[0].exp();
        let Observation { y, weight, trials, .. } = row;
        let own = excess(mu * phi, y * trials) + excess(complement * phi, (1.0 - y) * trials) - excess(phi, trials);
        binomial + own * (weight / trials)
    }

    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet {
        Binomial.saturated(row, logs)
    }

    /// The variance itself, which is close to the inverse information and needs no sum over the trials.
    fn variance(&self, mean: Mean, trials: f64, parameters: &[f64]) -> f64 {
        mean.mu * mean.complement * (1.0 + (trials - 1.0) / (parameters[0] + 1.0))
    }

    fn cdf(&self, row: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        let Observation { y: count, trials, .. } = row;
        let [a, b] = [mean.mu, mean.complement].map(|share| share * parameters[0]);
        if !(a * b).is_normal() || !(0.0..trials).contains(&count) {
            return Binomial.cdf(row, mean, parameters);
        }
        if trials > MOST_TRIALS_SUMMED {
            let phi = trials * mean.mu * mean.complement / self.variance(mean, trials, parameters) - 1.0;
            return beta((count + 0.5) / (trials - count - 0.5), mean.mu * phi, mean.complement * phi);
        }
        // Each probability follows from the one before, up to a factor that the total gives.
        let mut sums = [0.0; 2];
        let mut term = 1.0;
        for k in (0..=trials as u32).map(f64::from) {
            sums[usize::from(k > count)] += term;
            term *= (trials - k) * (a + k) / ((k + 1.0) * (b + (trials - k - 1.0)));
            if term > 1e100 && k < trials {
                (sums, term) = (sums.map(|sum| sum / term), 1.0);
            }
        }
        Tails { lower: sums[0] / (sums[0] + sums[1]), upper: sums[1] / (sums[0] + sums[1]) }
    }

    fn starts(&self, _: &[f64], _: &[f64], _: f64) -> Vec<Vec<f64>> {
        vec![vec![5.0]]
    }
}
