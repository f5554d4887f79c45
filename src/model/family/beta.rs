//! The beta distribution with a mean and a precision `phi` (Ferrari and Cribari-Neto 2004, J. Applied Statistics 31,
//! 799-815), and the ordered beta, in which the same predictor also gives the chances of an exact 0 and an exact 1
//! (Kubinec 2023, Political Analysis 31, 519-536).

use super::{Distribution, Family, FamilyKind, Link, Mean, Observation, Parameter, Support};
use crate::error;
use crate::error::Result;
use crate::num::Jet;
use crate::num::distributions::{Tails, beta, trigamma};

const PHI: Parameter =
    Parameter::new("phi", "φ").dispersion("Log of φ, which is larger where the spread is less", 1.0, None);

pub const BETA: FamilyKind = FamilyKind {
    name: "beta",
    key: 'E',
    about: "measured shares from 0 to 1, such as severity",
    links: &[Link::Logit, Link::Probit, Link::Cloglog, Link::Cauchit],
    support: Support::UnitInterval,
    parameters: &[PHI],
    distribution: &Beta,
    exponential: None,
    is_quasi: false,
    has_extra_dispersion: false,
    in_glmmtmb: Some("beta_family"),
};

/// Beside `phi`, the parameters are the odds of a 0 and the odds of a 1 where the predictor is zero.
const ORDERED_BETA: FamilyKind = FamilyKind {
    parameters: &[
        PHI,
        Parameter { stat: f64::ln, moves_mean: true, ..Parameter::new("cut_low", "lower cut") },
        Parameter { stat: |odds| -odds.ln(), moves_mean: true, ..Parameter::new("cut_high", "upper cut") },
    ],
    distribution: &OrderedBeta,
    in_glmmtmb: Some("ordbeta"),
    ..BETA
};

impl Family {
    /// The family for these values: the ordered beta in the place of the beta, if some are exactly 0 or 1.
    pub fn for_values(mut self, y: &[f64]) -> Result<Family> {
        if self.kind.support != Support::UnitInterval || y.iter().all(|&y| is_inside(y)) {
            return Ok(self);
        }
        if !y.iter().any(|&y| is_inside(y)) {
            return Err(error!("a beta response needs values between 0 and 1, and this has only the ends")
                .hint("use family = binomial"));
        }
        if !self.has_default_link() {
            return Err(error!("with an exact 0 or 1 the fit is the ordered beta, which has only the logit link"));
        }
        self.kind = &ORDERED_BETA;
        for (index, end) in [(1, 0.0), (2, 1.0)] {
            if !y.contains(&end) {
                (self.values[index], self.is_fixed[index]) = (0.0, true);
            }
        }
        Ok(self)
    }

    /// Whether the likelihood is of probabilities at 0 and 1, and of a density between them.
    pub fn is_ordered_beta(self) -> bool {
        self.kind.support == Support::UnitInterval && self.has_own_mean()
    }
}

fn is_inside(y: f64) -> bool {
    y > 0.0 && y < 1.0
}

struct Beta;

impl Distribution for Beta {
    #[inline]
    fn log_kernel(
        &self,
        Observation { y, weight, .. }: Observation,
        (mu, complement): (Jet, Jet),
        logs: &[Jet],
    ) -> Jet {
        let phi = logs[0].exp();
        let a = mu * phi;
        (a * (y / (1.0 - y)).ln() - a.ln_gamma() - (complement * phi).ln_gamma()) * weight
    }

    fn saturated(&self, Observation { y, weight, .. }: Observation, logs: &[Jet]) -> Jet {
        let phi = logs[0].exp();
        (phi.ln_gamma() + (phi - 1.0) * (1.0 - y).ln() - y.ln()) * weight
    }

    fn variance(&self, mean: Mean, _: f64, parameters: &[f64]) -> f64 {
        let phi = parameters[0];
        (phi * phi * (trigamma(mean.mu * phi) + trigamma(mean.complement * phi))).recip()
    }

    fn cdf(&self, Observation { y, .. }: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        beta(y / (1.0 - y), mean.mu * parameters[0], mean.complement * parameters[0])
    }

    /// The binomial's mean deviance is about `1 / (1 + phi)`.
    fn starts(&self, _: &[f64], _: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        vec![vec![(mean_deviance.recip() - 1.0).clamp(1.0, 1e9)]]
    }
}

struct OrderedBeta;

/// The probabilities of 0, of a value between the ends, and of 1.
fn chances((mu, complement): (Jet, Jet), odds_of_zero: Jet, odds_of_one: Jet) -> [Jet; 3] {
    // The probability of an end, and of any other value.
    let split = |odds: Jet, toward: Jet, away: Jet| {
        if odds.value == 0.0 {
            return (Jet::default(), Jet::from(1.0));
        }
        let scale = (odds * toward + away).recip();
        (odds * toward * scale, away * scale)
    };
    let (zero, above_zero) = split(odds_of_zero, complement, mu);
    let (one, below_one) = split(odds_of_one, mu, complement);
    [zero, above_zero * below_one * (-(odds_of_zero * odds_of_one) + 1.0), one]
}

fn chances_at(mean: Mean, parameters: &[f64]) -> [f64; 3] {
    chances((mean.mu.into(), mean.complement.into()), parameters[1].into(), parameters[2].into()).map(|own| own.value)
}

impl Distribution for OrderedBeta {
    fn log_kernel(&self, row: Observation, mean: (Jet, Jet), logs: &[Jet]) -> Jet {
        let [zero, inside, one] = chances(mean, logs[1].exp(), logs[2].exp());
        match row.y {
            0.0 => zero.ln() * row.weight,
            1.0 => one.ln() * row.weight,
            _ => inside.ln() * row.weight + Beta.log_kernel(row, mean, logs),
        }
    }

    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet {
        if is_inside(row.y) { Beta.saturated(row, logs) } else { Jet::default() }
    }

    fn variance(&self, mean: Mean, trials: f64, parameters: &[f64]) -> f64 {
        let [zero, inside, one] = chances_at(mean, parameters);
        let of_logit = zero * (1.0 - zero).powi(2) + inside * (zero - one).powi(2) + one * (1.0 - one).powi(2);
        (of_logit / (mean.mu * mean.complement).powi(2) + inside / Beta.variance(mean, trials, parameters)).recip()
    }

    fn cdf(&self, row: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        let [zero, inside, one] = chances_at(mean, parameters);
        match row.y {
            0.0 => Tails { lower: zero, upper: inside + one },
            1.0 => Tails::from_upper(0.0),
            _ => {
                let own = Beta.cdf(row, mean, parameters);
                Tails { lower: zero + inside * own.lower, upper: one + inside * own.upper }
            }
        }
    }

    fn point_mass(&self, y: f64, mean: Mean, parameters: &[f64]) -> f64 {
        if is_inside(y) { 0.0 } else { chances_at(mean, parameters)[2 * y as usize] }
    }

    fn expectation(&self, mean: (Jet, Jet), logs: &[Jet]) -> Jet {
        let [_, inside, one] = chances(mean, logs[1].exp(), logs[2].exp());
        inside * mean.0 + one
    }

    fn starts(&self, y: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        let odds_of = |total: f64| total / (y.len() as f64 - total);
        let odds_of_end = |end: f64| odds_of(y.iter().filter(|&&y| y == end).count() as f64);
        let odds = odds_of(y.iter().sum());
        let phi = Beta.starts(y, residuals, mean_deviance)[0][0];
        [2.0, 50.0].map(|times| vec![times * phi, odds_of_end(0.0) * odds, odds_of_end(1.0) / odds]).into()
    }
}
