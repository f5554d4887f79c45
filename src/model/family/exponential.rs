//! The exponential families (McCullagh and Nelder 1989, Generalized Linear Models). The one parameter of a continuous
//! family is its dispersion, and that of the negative binomial is its shape, theta.

use std::f64::consts::TAU;

use statrs::function::factorial::ln_factorial;

use super::Link::*;
use super::{Distribution, FamilyKind, Link, Mean, Observation, Parameter, Support};
use crate::num::Jet;
use crate::num::distributions::{Tails, beta, chi_square, normal_cdf, normal_density};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exponential {
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    InverseGaussian,
    NegativeBinomial,
}

const DISPERSION: Parameter = Parameter::new("dispersion", "dispersion");

pub(super) const THETA: Parameter = Parameter {
    argument: Some("theta"),
    at_infinity: Some("the counts vary no more than a Poisson's, so this is the Poisson fit"),
    ..Parameter::new("theta", "θ")
}
.dispersion("Log of θ, which is larger where the spread is less", 1.0, Some("vary no more than a Poisson's"));

pub const GAUSSIAN: FamilyKind = FamilyKind {
    name: "gaussian",
    key: 's',
    about: "a constant spread, through a link",
    links: &[Identity, Log, Inverse],
    support: Support::Real,
    parameters: &[DISPERSION.dispersion("Log of the residual standard deviation", 0.5, None)],
    distribution: &Exponential::Gaussian,
    exponential: Some(Exponential::Gaussian),
    is_quasi: false,
    has_extra_dispersion: false,
    in_glmmtmb: Some("gaussian"),
};

pub const GAMMA: FamilyKind = FamilyKind {
    name: "Gamma",
    key: 'g',
    about: "positive, with a spread that follows the mean",
    links: &[Inverse, Identity, Log],
    support: Support::Positive,
    parameters: &[DISPERSION.dispersion("Log of the shape φ, which is 1 / dispersion", -1.0, None)],
    in_glmmtmb: Some("Gamma"),
    distribution: &Exponential::Gamma,
    exponential: Some(Exponential::Gamma),
    ..GAUSSIAN
};

pub const INVERSE_GAUSSIAN: FamilyKind = FamilyKind {
    name: "inverse.gaussian",
    key: 'i',
    about: "positive and very skewed",
    links: &[InverseSquare, Inverse, Identity, Log],
    distribution: &Exponential::InverseGaussian,
    exponential: Some(Exponential::InverseGaussian),
    in_glmmtmb: None,
    ..GAMMA
};

pub const BINOMIAL: FamilyKind = FamilyKind {
    name: "binomial",
    key: 'b',
    about: "yes or no, or successes out of trials",
    links: &[Logit, Probit, Cloglog, Cauchit, Log, Identity],
    support: Support::Proportions,
    parameters: &[],
    distribution: &Exponential::Binomial,
    exponential: Some(Exponential::Binomial),
    in_glmmtmb: Some("binomial"),
    ..GAUSSIAN
};

pub const QUASIBINOMIAL: FamilyKind = FamilyKind {
    name: "quasibinomial",
    key: 'B',
    about: "proportions that vary more than binomial",
    is_quasi: true,
    ..BINOMIAL
};

pub const POISSON: FamilyKind = FamilyKind {
    name: "poisson",
    key: 'p',
    about: "counts",
    links: &[Log, Identity, Sqrt],
    support: Support::Counts,
    distribution: &Exponential::Poisson,
    exponential: Some(Exponential::Poisson),
    in_glmmtmb: Some("poisson"),
    ..BINOMIAL
};

pub const QUASIPOISSON: FamilyKind = FamilyKind {
    name: "quasipoisson",
    key: 'P',
    about: "counts that vary more than Poisson",
    is_quasi: true,
    ..POISSON
};

pub const NEGBIN: FamilyKind = FamilyKind {
    name: "negbin",
    key: 'n',
    about: "the same, with a likelihood",
    parameters: &[THETA],
    distribution: &Exponential::NegativeBinomial,
    exponential: Some(Exponential::NegativeBinomial),
    in_glmmtmb: Some("nbinom2"),
    ..POISSON
};

/// The negative binomial at a given theta, beside which R's `glm` estimates a dispersion.
pub const NEGATIVE_BINOMIAL: FamilyKind =
    FamilyKind { name: "negative.binomial", has_extra_dispersion: true, ..NEGBIN };

/// R's `quasi`, for each of its variance functions (Wedderburn 1974, Biometrika 61, 439-447).
pub const QUASI: [(&str, &FamilyKind); 5] = [
    ("constant", &quasi(GAUSSIAN, &[Identity, Log, Inverse, Sqrt])),
    ("mu(1-mu)", &quasi(BINOMIAL, BINOMIAL.links)),
    ("mu", &quasi(POISSON, &[Log, Identity, Inverse, Sqrt])),
    ("mu^2", &quasi(GAMMA, &[Inverse, Identity, Log, Sqrt, InverseSquare])),
    ("mu^3", &quasi(INVERSE_GAUSSIAN, &[InverseSquare, Identity, Log, Inverse, Sqrt])),
];

/// The first of the `links` is the canonical one.
const fn quasi(with_that_variance: FamilyKind, links: &'static [Link]) -> FamilyKind {
    FamilyKind { name: "quasi", is_quasi: true, links, ..with_that_variance }
}

fn times_log(x: f64, of: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * of.ln() }
}

/// `y ln(mu / y)`, which is zero at `y = 0`.
#[inline]
fn log_ratio(y: f64, mu: Jet) -> Jet {
    if y == 0.0 { Jet::default() } else { (mu / y).ln() * y }
}

/// The log kernel of a response of 0 or 1 under the logit link: the commonest large fit, whose derivatives are simple.
#[inline]
pub(super) fn logistic_trial(Observation { y, weight, .. }: Observation, predictor: Jet) -> Jet {
    let sign = 2.0 * y - 1.0;
    let Mean { mu: seen, complement: unseen, slope } = Logit.mean(sign * predictor.value);
    predictor.chain([seen.ln(), sign * unseen, -slope, sign * slope * (seen - unseen)].map(|own| own * weight))
}

impl Exponential {
    /// `y - mu`, in a form that keeps its digits where a probability is near 1.
    #[inline(always)]
    pub fn residual(self, y: f64, Mean { mu, complement, .. }: Mean) -> f64 {
        if self == Exponential::Binomial { y * complement - (1.0 - y) * mu } else { y - mu }
    }

    #[inline(always)]
    pub fn variance_function(self, Mean { mu, complement, .. }: Mean, theta: f64) -> f64 {
        match self {
            Exponential::Gaussian => 1.0,
            Exponential::Binomial => mu * complement,
            Exponential::Poisson => mu,
            Exponential::NegativeBinomial => mu + mu * mu / theta,
            Exponential::Gamma => mu * mu,
            Exponential::InverseGaussian => mu * mu * mu,
        }
    }

    /// Minus twice the log kernel at a dispersion of 1, without the derivatives that reweighted least squares does not
    /// need.
    #[inline(always)]
    pub fn deviance(self, y: f64, Mean { mu, complement, .. }: Mean, theta: f64) -> f64 {
        match self {
            Exponential::Gaussian => (y - mu).powi(2),
            _ if mu < 0.0 => f64::NAN,
            Exponential::Binomial if complement < 0.0 => f64::NAN,
            // This form has no branch on the outcome, which a processor cannot foresee.
            Exponential::Binomial if y * (1.0 - y) == 0.0 => -2.0 * (y * mu + (1.0 - y) * complement).ln(),
            Exponential::Binomial => 2.0 * (times_log(y, y / mu) + times_log(1.0 - y, (1.0 - y) / complement)),
            Exponential::NegativeBinomial if theta.is_finite() => {
                2.0 * (times_log(y, y / mu) - (y + theta) * ((y - mu) / (mu + theta)).ln_1p())
            }
            Exponential::Poisson | Exponential::NegativeBinomial => 2.0 * (times_log(y, y / mu) - (y - mu)),
            Exponential::Gamma => 2.0 * ((y - mu) / mu - (y / mu).ln()),
            Exponential::InverseGaussian => (y - mu).powi(2) / (y * mu * mu),
        }
    }
}

impl Distribution for Exponential {
    fn log_kernel(
        &self,
        Observation { y, weight, .. }: Observation,
        (mu, complement): (Jet, Jet),
        logs: &[Jet],
    ) -> Jet {
        let precision = || (-logs[0]).exp();
        let unit = match self {
            Exponential::Gaussian => (mu - y) * (mu - y) * precision() * -0.5,
            _ if mu.value < 0.0 => f64::NAN.into(),
            Exponential::Binomial if complement.value < 0.0 => f64::NAN.into(),
            Exponential::Binomial => log_ratio(y, mu) + log_ratio(1.0 - y, complement),
            Exponential::NegativeBinomial if logs[0].value.is_finite() => {
                let theta = logs[0].exp();
                let relative = (mu - y) / (theta + y);
                // A mean far below the count rounds `relative` to -1.
                let log = if relative.value > -0.5 { relative.ln_1p() } else { ((mu + theta) / (theta + y)).ln() };
                log_ratio(y, mu) - (theta + y) * log
            }
            Exponential::Poisson | Exponential::NegativeBinomial => log_ratio(y, mu) - (mu - y),
            Exponential::Gamma => ((mu - y) / mu - (mu / y).ln()) * precision(),
            Exponential::InverseGaussian => {
                let relative = (mu - y) / mu;
                relative * relative * precision() * (-0.5 / y)
            }
        };
        unit * weight
    }

    /// As in R's `logLik`, a Gaussian weight divides the variance, and any other multiplies the log density.
    fn saturated(&self, Observation { y, weight, trials, .. }: Observation, logs: &[Jet]) -> Jet {
        let factorial = |count: f64| ln_factorial(count as u64);
        let poisson = || weight * (times_log(y, y) - y - factorial(y));
        match self {
            Exponential::Gaussian => (logs[0] + (TAU / weight).ln()) * -0.5,
            Exponential::Binomial if y * (1.0 - y) == 0.0 => Jet::default(),
            Exponential::Binomial => {
                let n = trials.round_ties_even();
                let k = (trials * y).round_ties_even();
                let ways = factorial(n) - factorial(k) - factorial(n - k);
                (weight * (ways / trials + times_log(y, y) + times_log(1.0 - y, 1.0 - y))).into()
            }
            Exponential::NegativeBinomial if logs[0].value.is_finite() && y > 0.0 => {
                let theta = logs[0].exp();
                let remainders = (theta + y).stirling_remainder() - theta.stirling_remainder();
                (remainders - (theta.recip() * y).ln_1p() * 0.5) * weight + poisson()
            }
            Exponential::Poisson | Exponential::NegativeBinomial => poisson().into(),
            Exponential::Gamma => {
                ((logs[0] + TAU.ln()) * 0.5 + (-logs[0]).exp().stirling_remainder() + y.ln()) * -weight
            }
            Exponential::InverseGaussian => (logs[0] + (TAU * y.powi(3)).ln()) * (-0.5 * weight),
        }
    }

    fn variance(&self, mean: Mean, _: f64, parameters: &[f64]) -> f64 {
        match self {
            Exponential::Binomial | Exponential::Poisson => self.variance_function(mean, f64::INFINITY),
            Exponential::NegativeBinomial => self.variance_function(mean, parameters[0]),
            _ => self.variance_function(mean, f64::INFINITY) * parameters[0],
        }
    }

    fn cdf(&self, Observation { y, weight, trials, .. }: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        let normal = |z: f64| Tails { lower: normal_cdf(z), upper: normal_cdf(-z) };
        match self {
            Exponential::Gaussian => normal((y - mean.mu) * (weight / parameters[0]).sqrt()),
            _ if y < 0.0 => Tails::from_lower(0.0),
            Exponential::Gamma => chi_square(2.0 * y / (mean.mu * parameters[0]), 2.0 / parameters[0]),
            Exponential::InverseGaussian => {
                let [near, far] = [-1.0, 1.0].map(|side| (y / mean.mu + side) / (y * parameters[0]).sqrt());
                // Mills' ratio, by its series where the normal's tail underflows.
                let ratio =
                    if far < 30.0 { normal_cdf(-far) / normal_density(far) } else { (far + far.recip()).recip() };
                let shift = normal_density(near) * ratio;
                Tails { lower: normal_cdf(near) + shift, upper: (normal_cdf(-near) - shift).max(0.0) }
            }
            Exponential::Binomial if y >= trials => Tails::from_upper(0.0),
            Exponential::Binomial if trials == 1.0 => Tails { lower: mean.complement, upper: mean.mu },
            Exponential::Binomial => beta(mean.complement / mean.mu, trials - y, y + 1.0),
            Exponential::NegativeBinomial if parameters[0].is_finite() => {
                beta(parameters[0] / mean.mu, parameters[0], y + 1.0)
            }
            Exponential::Poisson | Exponential::NegativeBinomial => {
                chi_square(2.0 * mean.mu, 2.0 * (y + 1.0)).flipped()
            }
        }
    }

    /// Starting values that leave the random effects their share of the spread about the rough fit.
    fn starts(&self, _: &[f64], _: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        vec![match self {
            Exponential::Binomial | Exponential::Poisson => Vec::new(),
            Exponential::NegativeBinomial => vec![1.5],
            _ => vec![mean_deviance / 2.0],
        }]
    }
}
