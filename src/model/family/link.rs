//! Link functions: between a mean and the linear predictor.

use std::f64::consts::PI;

use crate::num::Jet;
use crate::num::distributions::{logit, normal_cdf, normal_density, normal_quantile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Identity,
    Log,
    Inverse,
    InverseSquare,
    Sqrt,
    Logit,
    Probit,
    Cloglog,
    Cauchit,
}

/// The mean at some value of the predictor.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub mu: f64,
    /// `1 - mu`, computed directly so that it keeps its digits near 1.
    pub rest: f64,
    /// Its derivative by the predictor.
    pub slope: f64,
}

impl Link {
    pub fn name(self) -> &'static str {
        match self {
            Link::Identity => "identity",
            Link::Log => "log",
            Link::Inverse => "inverse",
            Link::InverseSquare => "1/mu^2",
            Link::Sqrt => "sqrt",
            Link::Logit => "logit",
            Link::Probit => "probit",
            Link::Cloglog => "cloglog",
            Link::Cauchit => "cauchit",
        }
    }

    pub fn predictor(self, mu: f64) -> f64 {
        match self {
            Link::Identity => mu,
            Link::Log => mu.ln(),
            Link::Inverse => 1.0 / mu,
            Link::InverseSquare => mu.powi(-2),
            Link::Sqrt => mu.sqrt(),
            Link::Logit => logit(mu),
            Link::Probit => normal_quantile(mu),
            Link::Cloglog => (-(-mu).ln_1p()).ln(),
            Link::Cauchit => (PI * (mu - 0.5)).tan(),
        }
    }

    /// NaN outside the link's domain.
    #[inline(always)]
    pub fn mean(self, eta: f64) -> Mean {
        let plain = |mu: f64, slope: f64| Mean { mu, rest: 1.0 - mu, slope };
        // For a distribution that is symmetric about zero, from its smaller tail.
        let symmetric = |tail: f64, slope: f64| {
            let (sides, side) = ([1.0 - tail, tail], usize::from(eta < 0.0));
            Mean { mu: sides[side], rest: sides[1 - side], slope }
        };
        match self {
            Link::Identity => plain(eta, 1.0),
            Link::Log => plain(eta.exp(), eta.exp()),
            Link::Inverse => plain(1.0 / eta, -1.0 / (eta * eta)),
            Link::InverseSquare => plain(1.0 / eta.sqrt(), -0.5 / (eta * eta.sqrt())),
            Link::Sqrt => plain(if eta < 0.0 { f64::NAN } else { eta * eta }, 2.0 * eta),
            Link::Logit => {
                let odds = (-eta.abs()).exp();
                let tail = odds / (1.0 + odds);
                symmetric(tail, tail * (1.0 - tail))
            }
            Link::Probit => symmetric(normal_cdf(-eta.abs()), normal_density(eta)),
            Link::Cauchit => symmetric((1.0 / eta.abs()).atan() / PI, 1.0 / (PI * (1.0 + eta * eta))),
            Link::Cloglog => {
                let hazard = eta.exp().min(f64::MAX);
                Mean { mu: -(-hazard).exp_m1(), rest: (-hazard).exp(), slope: hazard * (-hazard).exp() }
            }
        }
    }

    /// The mean's second derivative over its first, and the derivative of that ratio.
    #[inline]
    pub fn curvature(self, eta: f64, mean: Mean) -> (f64, f64) {
        let power = |ratio: f64| (ratio / eta, -ratio / (eta * eta));
        match self {
            Link::Identity => (0.0, 0.0),
            Link::Log => (1.0, 0.0),
            Link::Inverse => power(-2.0),
            Link::InverseSquare => power(-1.5),
            Link::Sqrt => power(1.0),
            Link::Logit => (mean.rest - mean.mu, -2.0 * mean.slope),
            Link::Probit => (-eta, -1.0),
            Link::Cloglog => (1.0 - eta.exp(), -eta.exp()),
            Link::Cauchit => (-2.0 * eta / (1.0 + eta * eta), 2.0 * (eta * eta - 1.0) / (1.0 + eta * eta).powi(2)),
        }
    }

    /// The mean and one less the mean, with their derivatives.
    #[inline]
    pub fn mean_jets(self, eta: Jet) -> (Jet, Jet) {
        let mean = self.mean(eta.value);
        let (ratio, ratio_slope) = self.curvature(eta.value, mean);
        let mu = eta.chain([mean.mu, mean.slope, mean.slope * ratio, mean.slope * (ratio * ratio + ratio_slope)]);
        (mu, Jet { value: mean.rest, ..-mu })
    }

    pub fn falls(self) -> bool {
        matches!(self, Link::Inverse | Link::InverseSquare)
    }

    /// The means that the predictor reaches only at infinity, with the sign of that infinity.
    pub fn edge(self, mu: f64) -> Option<f64> {
        match (self, mu) {
            (Link::Identity | Link::Inverse | Link::InverseSquare | Link::Sqrt, _) | (Link::Log, 1.0) => None,
            (_, 0.0) => Some(-1.0),
            (_, 1.0) => Some(1.0),
            _ => None,
        }
    }
}
