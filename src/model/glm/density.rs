//! Each family's log density with its exact derivatives, in two parts: the part that depends on the linear predictor,
//! which is zero at a perfect fit, and the saturated log density. Neither part is large where the other is, so their
//! sum keeps its digits on counts of any size.
//!
//! `parameter` is the log of the dispersion, or of the negative binomial's theta.

use std::f64::consts::TAU;

use super::{Distribution, Family, Link};
use crate::num::Jet;

/// `y ln(mu / y)`, which is zero at `y = 0`.
#[inline]
fn log_ratio(y: f64, mu: Jet) -> Jet {
    if y == 0.0 { Jet::default() } else { (mu / y).ln() * y }
}

impl Family {
    /// Minus half a row's scaled deviance. Not finite for a mean outside the family's range.
    #[inline]
    pub fn log_kernel(self, y: f64, weight: f64, predictor: Jet, parameter: Jet) -> Jet {
        let (mu, rest) = self.link.mean_jets(predictor);
        let precision = || (-parameter).exp();
        let unit = match self.distribution {
            Distribution::Gaussian => (mu - y) * (mu - y) * precision() * -0.5,
            _ if mu.value < 0.0 => f64::NAN.into(),
            Distribution::Binomial if rest.value < 0.0 => f64::NAN.into(),
            Distribution::Binomial => log_ratio(y, mu) + log_ratio(1.0 - y, rest),
            Distribution::NegativeBinomial if parameter.value.is_finite() => {
                let theta = parameter.exp();
                let relative = (mu - y) / (theta + y);
                // A mean far below the count rounds `relative` to -1.
                let log = if relative.value > -0.5 { relative.ln_1p() } else { ((mu + theta) / (theta + y)).ln() };
                log_ratio(y, mu) - (theta + y) * log
            }
            Distribution::Poisson | Distribution::NegativeBinomial => log_ratio(y, mu) - (mu - y),
            Distribution::Gamma => ((mu - y) / mu - (mu / y).ln()) * precision(),
            Distribution::InverseGaussian => {
                let relative = (mu - y) / mu;
                relative * relative * precision() * (-0.5 / y)
            }
        };
        unit * weight
    }

    /// A row's log density at a mean equal to `y`. `weight` includes the binomial's `trials`.
    pub fn saturated_log_density(self, y: f64, weight: f64, trials: f64, parameter: Jet) -> Jet {
        let without_theta = Family { theta: f64::INFINITY, ..self };
        let of_count = || without_theta.log_density(y, Link::Identity.mean(y), weight, trials, 1.0);
        match self.distribution {
            Distribution::Gaussian => (parameter + (TAU / weight).ln()) * -0.5,
            Distribution::NegativeBinomial if parameter.value.is_finite() && y > 0.0 => {
                let theta = parameter.exp();
                let remainders = (theta + y).stirling_remainder() - theta.stirling_remainder();
                (remainders - (theta.recip() * y).ln_1p() * 0.5) * weight + of_count()
            }
            Distribution::Binomial | Distribution::Poisson | Distribution::NegativeBinomial => of_count().into(),
            Distribution::Gamma => {
                ((parameter + TAU.ln()) * 0.5 + (-parameter).exp().stirling_remainder() + y.ln()) * -weight
            }
            Distribution::InverseGaussian => (parameter + (TAU * y.powi(3)).ln()) * (-0.5 * weight),
        }
    }
}
