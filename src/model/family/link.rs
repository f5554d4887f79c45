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
    pub complement: f64,
    /// The derivative of the mean by the predictor, `dmu/deta`.
    pub slope: f64,
}

impl Mean {
    /// `mu` and `1 - mu`, with their derivatives by `mu` along the first direction.
    pub fn jets(self) -> (Jet, Jet) {
        (Jet::variable(self.mu, 1.0, 0.0), Jet::variable(self.complement, -1.0, 0.0))
    }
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

    /// The inverse link, with its derivative. NaN outside the link's domain.
    #[inline(always)]
    pub fn mean(self, eta: f64) -> Mean {
        let plain = |mu: f64, slope: f64| Mean { mu, complement: 1.0 - mu, slope };
        // For a distribution that is symmetric about zero, from its smaller tail.
        let symmetric = |tail: f64, slope: f64| {
            let sides = [1.0 - tail, tail];
            let side = usize::from(eta < 0.0);
            Mean { mu: sides[side], complement: sides[1 - side], slope }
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
                // Unlike `min`, `clamp` keeps a NaN.
                let hazard = eta.exp().clamp(0.0, f64::MAX);
                Mean { mu: -(-hazard).exp_m1(), complement: (-hazard).exp(), slope: hazard * (-hazard).exp() }
            }
        }
    }

    /// `mu'' / mu'`, and the derivative of that ratio by the predictor.
    #[inline]
    pub fn curvature(self, eta: f64, mean: Mean) -> (f64, f64) {
        let power = |ratio: f64| (ratio / eta, -ratio / (eta * eta));
        match self {
            Link::Identity => (0.0, 0.0),
            Link::Log => (1.0, 0.0),
            Link::Inverse => power(-2.0),
            Link::InverseSquare => power(-1.5),
            Link::Sqrt => power(1.0),
            Link::Logit => (mean.complement - mean.mu, -2.0 * mean.slope),
            Link::Probit => (-eta, -1.0),
            Link::Cloglog => (1.0 - eta.exp(), -eta.exp()),
            Link::Cauchit => (-2.0 * eta / (1.0 + eta * eta), 2.0 * (eta * eta - 1.0) / (1.0 + eta * eta).powi(2)),
        }
    }

    /// `mu` and `1 - mu`, with their derivatives.
    #[inline]
    pub fn mean_jets(self, eta: Jet) -> (Jet, Jet) {
        let mean = self.mean(eta.value);
        let (ratio, ratio_slope) = self.curvature(eta.value, mean);
        let mu = eta.chain([mean.mu, mean.slope, mean.slope * ratio, mean.slope * (ratio * ratio + ratio_slope)]);
        (mu, Jet { value: mean.complement, ..-mu })
    }

    pub fn is_decreasing(self) -> bool {
        matches!(self, Link::Inverse | Link::InverseSquare)
    }

    /// The sign of the infinite predictor that gives a mean `mu` of 0 or 1, under the log link or a link for
    /// probabilities.
    pub fn infinite_side(self, mu: f64) -> Option<f64> {
        match (self, mu) {
            (Link::Identity | Link::Inverse | Link::InverseSquare | Link::Sqrt, _) | (Link::Log, 1.0) => None,
            (_, 0.0) => Some(-1.0),
            (_, 1.0) => Some(1.0),
            _ => None,
        }
    }
}
