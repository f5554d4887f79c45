//! Families: how a response varies about its mean (McCullagh and Nelder 1989, Generalized Linear Models).

use std::f64::consts::TAU;

use statrs::function::factorial::ln_factorial;
use statrs::function::gamma::ln_gamma;

use super::link::{Link, Mean};
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr};
use crate::num::distributions::{Tails, beta, chi_square};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    InverseGaussian,
    NegativeBinomial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Family {
    pub name: &'static str,
    pub distribution: Distribution,
    pub link: Link,
    /// The negative binomial's shape. Infinite, it is the Poisson.
    pub theta: f64,
}

pub const FAMILIES: [&str; 8] =
    ["gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial", "quasipoisson", "negbin"];

impl Distribution {
    /// The default comes first.
    pub fn links(self) -> &'static [Link] {
        use Link::*;
        match self {
            Distribution::Gaussian => &[Identity, Log, Inverse],
            Distribution::Binomial => &[Logit, Probit, Cloglog, Cauchit, Log, Identity],
            Distribution::Poisson | Distribution::NegativeBinomial => &[Log, Identity, Sqrt],
            Distribution::Gamma => &[Inverse, Identity, Log],
            Distribution::InverseGaussian => &[InverseSquare, Inverse, Identity, Log],
        }
    }
}

fn times_log(x: f64, of: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * of.ln() }
}

impl Family {
    pub fn new(name: &str, link: Option<&str>) -> Result<Family> {
        use Distribution::*;
        let index = FAMILIES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let index = index.ok_or_else(|| Error::unknown("family", name, FAMILIES))?;
        let distribution =
            [Gaussian, Binomial, Poisson, Gamma, InverseGaussian, Binomial, Poisson, NegativeBinomial][index];
        let (links, name) = (distribution.links(), FAMILIES[index]);
        let unknown =
            || Error::unknown(&format!("{name} link"), link.unwrap_or_default(), links.iter().map(|link| link.name()));
        let link = *links.iter().find(|known| link.is_none_or(|link| link == known.name())).ok_or_else(unknown)?;
        Ok(Family { name, distribution, link, theta: f64::INFINITY })
    }

    /// As it is typed.
    pub fn to_expr(self) -> Expr {
        if self.link == self.distribution.links()[0] {
            return Expr::name(self.name);
        }
        Expr::call(self.name, [Arg::named("link", Expr::text(self.link.name()))])
    }

    pub fn is_quasi(self) -> bool {
        self.name.starts_with("quasi")
    }

    /// Whether the observed information equals the expected.
    pub fn is_canonical(self) -> bool {
        self.link == self.distribution.links()[0] && self.theta.is_infinite()
    }

    pub fn is_discrete(self) -> bool {
        matches!(self.distribution, Distribution::Binomial | Distribution::Poisson | Distribution::NegativeBinomial)
    }

    pub fn has_known_scale(self) -> bool {
        self.is_discrete() && !self.is_quasi()
    }

    /// Whether a dispersion or a theta is estimated beside the coefficients: all but the binomial and the Poisson.
    pub fn has_further_parameter(self) -> bool {
        !self.has_known_scale() || self.distribution == Distribution::NegativeBinomial
    }

    /// What a response must be, if `y` is not.
    pub fn objection(self, y: f64) -> Option<&'static str> {
        match self.distribution {
            Distribution::Gaussian => None,
            Distribution::Binomial => (!(0.0..=1.0).contains(&y)).then_some("from 0 to 1"),
            Distribution::Poisson | Distribution::NegativeBinomial => {
                (y < 0.0).then_some("counts, which are not negative")
            }
            Distribution::Gamma | Distribution::InverseGaussian => (y <= 0.0).then_some("positive"),
        }
    }

    /// The side at which a row can be fitted exactly by an infinite predictor, if there is one.
    pub fn edge(self, y: f64) -> Option<f64> {
        self.link.edge(y).filter(|_| self.is_discrete())
    }

    /// A mean near `y` that is inside the family's range.
    pub fn first_guess(self, y: f64, weight: f64) -> f64 {
        match self.distribution {
            Distribution::Binomial => (weight * y + 0.5) / (weight + 1.0),
            Distribution::Poisson | Distribution::NegativeBinomial => y + 0.1,
            _ => y,
        }
    }

    #[inline]
    pub fn variance(self, Mean { mu, rest, .. }: Mean) -> f64 {
        match self.distribution {
            Distribution::Gaussian => 1.0,
            Distribution::Binomial => mu * rest,
            Distribution::Poisson | Distribution::NegativeBinomial => mu + mu * mu / self.theta,
            Distribution::Gamma => mu * mu,
            Distribution::InverseGaussian => mu * mu * mu,
        }
    }

    /// `y - mu`.
    #[inline]
    pub fn residual(self, y: f64, Mean { mu, rest, .. }: Mean) -> f64 {
        if self.distribution == Distribution::Binomial { y * rest - (1.0 - y) * mu } else { y - mu }
    }

    /// The deviance of a row of weight 1; not finite for a mean outside the family's range.
    #[inline]
    pub fn deviance(self, y: f64, Mean { mu, rest, .. }: Mean) -> f64 {
        match self.distribution {
            Distribution::Gaussian => (y - mu).powi(2),
            _ if mu < 0.0 => f64::NAN,
            Distribution::Binomial if rest < 0.0 => f64::NAN,
            // With no branch on the outcome, which a processor cannot foresee.
            Distribution::Binomial if y * (1.0 - y) == 0.0 => -2.0 * (y * mu + (1.0 - y) * rest).ln(),
            Distribution::Binomial => 2.0 * (times_log(y, y / mu) + times_log(1.0 - y, (1.0 - y) / rest)),
            Distribution::NegativeBinomial if self.theta.is_finite() => {
                2.0 * (times_log(y, y / mu) - (y + self.theta) * ((y - mu) / (mu + self.theta)).ln_1p())
            }
            Distribution::Poisson | Distribution::NegativeBinomial => 2.0 * (times_log(y, y / mu) - (y - mu)),
            Distribution::Gamma => 2.0 * ((y - mu) / mu - (y / mu).ln()),
            Distribution::InverseGaussian => (y - mu).powi(2) / (y * mu * mu),
        }
    }

    /// A row's term of the log likelihood, as R's `logLik` has it: `weight` includes the binomial's `trials`, and
    /// `dispersion` is the deviance over the sum of the weights.
    pub fn log_density(self, y: f64, mean: Mean, weight: f64, trials: f64, dispersion: f64) -> f64 {
        let factorial = |count: f64| ln_factorial(count as u64);
        let (mu, theta) = (mean.mu, self.theta);
        match self.distribution {
            Distribution::Gaussian => {
                -0.5 * ((TAU * dispersion / weight).ln() + weight * (y - mu).powi(2) / dispersion)
            }
            Distribution::Binomial => {
                let (n, k) = (trials.round_ties_even(), (trials * y).round_ties_even());
                let ways = if n > 1.0 { factorial(n) - factorial(k) - factorial(n - k) } else { 0.0 };
                weight / trials * (ways + times_log(k, mu) + times_log(n - k, mean.rest))
            }
            Distribution::NegativeBinomial if theta.is_finite() => {
                let ways = ln_gamma(theta + y) - ln_gamma(theta) - factorial(y);
                weight * (ways + times_log(y, mu / (mu + theta)) - theta * (mu / theta).ln_1p())
            }
            Distribution::Poisson | Distribution::NegativeBinomial => weight * (times_log(y, mu) - mu - factorial(y)),
            Distribution::Gamma => {
                let (shape, scaled) = (1.0 / dispersion, y / (mu * dispersion));
                weight * (shape * scaled.ln() - scaled - y.ln() - ln_gamma(shape))
            }
            Distribution::InverseGaussian => {
                -0.5 * weight * ((TAU * dispersion * y.powi(3)).ln() + self.deviance(y, mean) / dispersion)
            }
        }
    }

    /// The chance of at most `count`, for a discrete family.
    pub fn at_most(self, count: f64, mean: Mean, trials: f64) -> Tails {
        match self.distribution {
            _ if count < 0.0 => Tails::from_lower(0.0),
            Distribution::Binomial if count >= trials => Tails::from_upper(0.0),
            Distribution::Binomial if trials == 1.0 => Tails { lower: mean.rest, upper: mean.mu },
            Distribution::Binomial => beta(mean.rest / mean.mu, trials - count, count + 1.0),
            Distribution::NegativeBinomial if self.theta.is_finite() => {
                beta(self.theta / mean.mu, self.theta, count + 1.0)
            }
            _ => chi_square(2.0 * mean.mu, 2.0 * (count + 1.0)).flipped(),
        }
    }
}
