//! Responses that tell only in which interval a latent variable fell. That variable is the linear predictor plus an
//! error, so a row's likelihood is `F(upper) - F(lower)` at the interval's standardized ends, or a density where the
//! ends meet. It is worked out from the logs of the nearer tail, which keep their digits however far out a row lies.

use std::f64::consts::{LN_2, TAU};

use super::{Distribution, Family, Link, Mean, Observation};
use crate::num::Jet;
use crate::num::distributions::{Tails, normal_cdf, normal_density};

/// The distribution of the latent variable's error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorLaw {
    Normal,
    Logistic,
    /// Gumbel's distribution of a minimum, which the log of a Weibull variable has.
    ExtremeValue,
}

impl ErrorLaw {
    /// The link whose inverse is the distribution function.
    pub fn link(self) -> Link {
        match self {
            ErrorLaw::Normal => Link::Probit,
            ErrorLaw::Logistic => Link::Logit,
            ErrorLaw::ExtremeValue => Link::Cloglog,
        }
    }

    pub fn median(self) -> f64 {
        if self == ErrorLaw::ExtremeValue { LN_2.ln() } else { 0.0 }
    }

    pub fn tails(self, z: f64) -> Tails {
        let mean = self.link().mean(z);
        Tails { lower: mean.mu, upper: mean.complement }
    }

    pub fn density(self, z: f64) -> f64 {
        self.link().mean(z).slope
    }

    /// The probability between two values.
    pub fn between(self, lower: f64, upper: f64) -> f64 {
        let (below, through) = (self.tails(lower), self.tails(upper));
        if below.lower > 0.5 { below.upper - through.upper } else { through.lower - below.lower }
    }

    fn log_density(self, z: Jet) -> Jet {
        match self {
            ErrorLaw::Normal => z * z * -0.5 - TAU.ln() / 2.0,
            ErrorLaw::Logistic => self.log_above(z) * 2.0 + z,
            ErrorLaw::ExtremeValue => z - z.exp(),
        }
    }

    fn log_above(self, z: Jet) -> Jet {
        let x = z.value;
        match self {
            ErrorLaw::Normal => {
                let (log, hazard, excess) = normal_tail(x);
                z.chain([log, -hazard, -hazard * excess, hazard * (1.0 - excess * (hazard + excess))])
            }
            ErrorLaw::Logistic => {
                let Mean { mu, complement, slope } = Link::Logit.mean(x);
                z.chain([-x.max(0.0) + (-mu.min(complement)).ln_1p(), -mu, -slope, slope * (mu - complement)])
            }
            ErrorLaw::ExtremeValue => -z.exp(),
        }
    }

    fn log_below(self, z: Jet) -> Jet {
        /// Below this the extreme value's distribution function is `exp(z)` to all digits.
        const FAR: f64 = -37.0;
        match self {
            ErrorLaw::ExtremeValue if z.value < FAR => z,
            ErrorLaw::ExtremeValue => log_complement(self.log_above(z)),
            _ => self.log_above(-z),
        }
    }

    /// The log of [`ErrorLaw::between`]. It is NaN if the ends are out of order.
    fn log_between(self, lower: Jet, upper: Jet) -> Jet {
        let less = |whole: Jet, part: Jet| whole + log_complement(part - whole);
        match (lower.value == f64::NEG_INFINITY, upper.value == f64::INFINITY) {
            (true, true) => Jet::default(),
            (true, false) => self.log_below(upper),
            (false, true) => self.log_above(lower),
            _ if lower.value + upper.value > 0.0 => less(self.log_above(lower), self.log_above(upper)),
            _ => less(self.log_below(upper), self.log_below(lower)),
        }
    }
}

/// `ln(1 - p)`, from `ln p`.
fn log_complement(log: Jet) -> Jet {
    /// The square of a smaller probability underflows.
    const NEGLIGIBLE: f64 = -300.0;
    if log.value < NEGLIGIBLE {
        return Jet::default();
    }
    let odds = (-log.value).exp_m1().recip();
    let second = -odds * (1.0 + odds);
    log.chain([if odds > 0.0 { -odds.ln_1p() } else { f64::NAN }, -odds, second, second * (1.0 + 2.0 * odds)])
}

/// The log of the normal's upper tail, its hazard, and the hazard less `z`. Far out they come from Laplace's continued
/// fraction (Abramowitz and Stegun 26.2.14).
fn normal_tail(z: f64) -> (f64, f64, f64) {
    const FRACTION_FROM: f64 = 12.0;
    if z > FRACTION_FROM {
        let excess = (1..=16).rev().fold(0.0, |rest, k| f64::from(k) / (z + rest));
        return (-0.5 * (z * z + TAU.ln()) - (z + excess).ln(), z + excess, excess);
    }
    let smaller = normal_cdf(-z.abs());
    let (tail, log) = if z > 0.0 { (smaller, smaller.ln()) } else { (1.0 - smaller, (-smaller).ln_1p()) };
    let hazard = normal_density(z) / tail;
    (log, hazard, hazard - z)
}

/// How a row gives the interval of its latent variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ends {
    /// The parameters are the two thresholds about the row's class, and the scale.
    Thresholds,
    /// The row has its own ends, and the one parameter is the scale.
    Observed,
    /// The same, for a latent variable that is the log of the response.
    Logs,
}

/// A distribution on the scale of the link: the mean that its methods take is the linear predictor itself.
pub struct Latent {
    pub law: ErrorLaw,
    pub ends: Ends,
}

impl Latent {
    /// A value of the response on the latent scale, where it is not a class.
    pub fn scaled(&self, y: f64) -> f64 {
        if self.ends == Ends::Logs { y.max(0.0).ln() } else { y }
    }

    /// The ends of a row's interval, as values of the error.
    pub fn standardized(&self, row: Observation, eta: Jet, logs: &[Jet]) -> [Jet; 2] {
        let open_or = |end: f64, finite: &dyn Fn() -> Jet| if end.is_infinite() { end.into() } else { finite() };
        if self.ends == Ends::Thresholds {
            let precision = (-logs[2]).exp();
            return [logs[0], logs[1]].map(|end| open_or(end.value, &|| (end - eta) * precision));
        }
        let precision = (-logs[0]).exp();
        let ends = row.ends.unwrap_or([row.y; 2]).map(|end| self.scaled(end));
        ends.map(|end| open_or(end, &|| (-eta + end) * precision))
    }

    fn is_exact(&self, row: Observation) -> bool {
        self.ends != Ends::Thresholds && row.ends.is_none_or(|[low, high]| low == high)
    }
}

impl Distribution for Latent {
    fn latent(&self) -> Option<&Latent> {
        Some(self)
    }

    fn log_kernel(&self, row: Observation, (eta, _): (Jet, Jet), logs: &[Jet]) -> Jet {
        let [lower, upper] = self.standardized(row, eta, logs);
        (if self.is_exact(row) { self.law.log_density(lower) } else { self.law.log_between(lower, upper) }) * row.weight
    }

    /// The Jacobian that takes a density from the error to the response.
    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet {
        let of_log = if self.ends == Ends::Logs { row.y.ln() } else { 0.0 };
        if self.is_exact(row) { (logs[0] + of_log) * -row.weight } else { Jet::default() }
    }

    /// That of a latent variable which is seen exactly.
    fn variance(&self, _: Mean, _: f64, parameters: &[f64]) -> f64 {
        let scale = parameters[if self.ends == Ends::Thresholds { 2 } else { 0 }];
        scale * scale * if self.law == ErrorLaw::Logistic { 3.0 } else { 1.0 }
    }

    fn cdf(&self, row: Observation, eta: Mean, parameters: &[f64]) -> Tails {
        let logs: Vec<Jet> = parameters.iter().map(|value| value.ln().into()).collect();
        self.law.tails(self.standardized(Observation { ends: None, ..row }, eta.mu.into(), &logs)[1].value)
    }

    /// The median, from the inverse link of the predictor.
    fn expectation(&self, (mu, _): (Jet, Jet), logs: &[Jet]) -> Jet {
        if self.ends == Ends::Logs { mu * (logs[0].exp() * self.law.median()).exp() } else { mu }
    }

    /// A scale under which no residual is so far out that the extreme value's density underflows.
    fn starts(&self, _: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        let largest = residuals.iter().fold(0.0, |most, residual| residual.abs().max(most));
        vec![vec![Some(mean_deviance.sqrt().max(largest / 10.0)).filter(|scale| *scale > 1e-12).unwrap_or(1.0)]]
    }
}

impl Family {
    /// The latent variable, in a family for ratings or for censored values.
    #[inline]
    pub fn latent(self) -> Option<&'static Latent> {
        self.kind.distribution.latent()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are R's `pnorm(40, lower.tail = FALSE, log.p = TRUE)`, and closed forms.
    #[test]
    fn an_interval_far_in_a_tail_keeps_its_log_probability() {
        let log = |law: ErrorLaw, lower: f64, upper: f64| law.log_between(lower.into(), upper.into()).value;
        let of_unit = (1.0 - (-1.0_f64).exp()).ln();
        for (got, expected) in [
            (log(ErrorLaw::Normal, 40.0, 41.0), -804.6084420137538),
            (log(ErrorLaw::Normal, -41.0, -40.0), -804.6084420137538),
            (log(ErrorLaw::Logistic, 900.0, 901.0), of_unit - 900.0),
            (log(ErrorLaw::ExtremeValue, -901.0, -900.0), of_unit - 900.0),
        ] {
            assert!((got - expected).abs() < 1e-9, "{got}, not {expected}");
        }
    }
}
