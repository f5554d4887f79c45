//! Zero inflation: a row is an extra zero with some probability, and else a count from its family (Lambert 1992,
//! Technometrics 34, 1-14). The odds of an extra zero are one more parameter, after the family's own.

use super::beta_binomial::{BETA_BINOMIAL, BetaBinomial, PHI};
use super::exponential::{BINOMIAL, NEGBIN, POISSON, THETA};
use super::{Distribution, Exponential, Family, FamilyKind, Mean, Observation, Parameter, ParameterTable};
use crate::num::Jet;
use crate::num::distributions::Tails;

const ODDS: Parameter = Parameter {
    table: Some(ParameterTable {
        name: "zero",
        title: "Log odds of an extra zero",
        power: 1.0,
        limits: [Some("have no more zeros than the counts explain"), Some("are all extra zeros")],
    }),
    moves_mean: true,
    ..Parameter::new("zero", "odds of an extra zero")
};

const INFLATED: [&FamilyKind; 4] = [
    &inflated(POISSON, &[ODDS], &Inflated(&Exponential::Poisson, 0)),
    &inflated(BINOMIAL, &[ODDS], &Inflated(&Exponential::Binomial, 0)),
    &inflated(NEGBIN, &[THETA, ODDS], &Inflated(&Exponential::NegativeBinomial, 1)),
    &inflated(BETA_BINOMIAL, &[PHI, ODDS], &Inflated(&BetaBinomial, 1)),
];

const fn inflated(counts: FamilyKind, parameters: &'static [Parameter], distribution: &'static Inflated) -> FamilyKind {
    FamilyKind { parameters, distribution, exponential: None, ..counts }
}

impl Family {
    /// The family with extra zeros, if it can have them.
    pub fn with_zeros(self) -> Option<Family> {
        let kind = INFLATED.into_iter().find(|kind| kind.name == self.with_random_effects().name())?;
        Family { kind, ..self }.with_terms("zero")
    }

    pub fn is_zero_inflated(self) -> bool {
        self.parameter_with_table("zero").is_some()
    }
}

/// The distribution of the counts, and how many parameters that has.
struct Inflated(&'static dyn Distribution, usize);

impl Inflated {
    /// The log probability that one row's count is zero.
    fn log_of_zero(&self, trials: f64, mean: (Jet, Jet), logs: &[Jet]) -> Jet {
        self.0.log_kernel(Observation { y: 0.0, weight: trials, trials, ends: None }, mean, logs)
    }

    /// The log probability that a row is not an extra zero.
    fn log_of_count(&self, logs: &[Jet]) -> Jet {
        -logs[self.1].ln_add_exp(Jet::default())
    }
}

impl Distribution for Inflated {
    fn log_kernel(&self, row: Observation, mean: (Jet, Jet), logs: &[Jet]) -> Jet {
        if row.y > 0.0 {
            return self.0.log_kernel(row, mean, logs);
        }
        let either = logs[self.1].ln_add_exp(self.log_of_zero(row.trials, mean, logs));
        (either + self.log_of_count(logs)) * (row.weight / row.trials)
    }

    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet {
        if row.y == 0.0 {
            return Jet::default();
        }
        self.0.saturated(row, logs) + self.log_of_count(logs) * (row.weight / row.trials)
    }

    /// A zero informs about the mean only so far as it is a count.
    fn variance(&self, mean: Mean, trials: f64, parameters: &[f64]) -> f64 {
        let odds = parameters[self.1];
        let zero = self.log_of_zero(trials, mean.jets(), &[parameters[0].ln().into()]);
        let chance = zero.value.exp();
        let lost = chance * zero.a * zero.a / trials * odds / (odds + chance);
        (1.0 + odds) / (self.0.variance(mean, trials, parameters).recip() - lost)
    }

    fn cdf(&self, row: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        let odds = parameters[self.1];
        let own = self.0.cdf(row, mean, parameters);
        if row.y < 0.0 {
            own
        } else {
            Tails { lower: (odds + own.lower) / (1.0 + odds), upper: own.upper / (1.0 + odds) }
        }
    }

    fn expectation(&self, (mu, _): (Jet, Jet), logs: &[Jet]) -> Jet {
        mu * self.log_of_count(logs).exp()
    }

    /// The likelihood may have a maximum at which most zeros are extra, and another at which few are.
    fn starts(&self, y: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        let zeros = (y.iter().filter(|&&y| y == 0.0).count() as f64).max(0.5) / y.len() as f64;
        let own = self.0.starts(y, residuals, mean_deviance).swap_remove(0);
        let start = |(share, shape): (f64, f64)| {
            own.iter().map(|value| value * shape).chain([share * zeros / (1.0 - share * zeros)]).collect()
        };
        [(0.5, 1.0), (0.95, 10.0), (0.05, 0.3)].map(start).into()
    }
}
