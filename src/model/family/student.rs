//! Student's t about the mean, with a scale `sigma` and `nu` degrees of freedom (Lange, Little and Taylor 1989, JASA 84,
//! 881-896). Its heavy tails give outliers little weight, so that they need not be deleted.

use std::f64::consts::TAU;

use super::{Distribution, FamilyKind, Link, Mean, Observation, Parameter, Support};
use crate::num::Jet;
use crate::num::distributions::{Tails, student};
use crate::num::summary::median;

pub const STUDENT: FamilyKind = FamilyKind {
    name: "student",
    key: 'T',
    about: "heavy tails, so that outliers need not be deleted",
    links: &[Link::Identity, Link::Log, Link::Inverse],
    support: Support::Real,
    parameters: &[
        Parameter::new("sigma", "σ").dispersion("Log of the scale σ", 1.0, None),
        Parameter {
            argument: Some("df"),
            at_infinity: Some("the tails are no heavier than a normal's, so this is the normal fit"),
            ..Parameter::new("nu", "ν")
        },
    ],
    distribution: &Student,
    exponential: None,
    is_quasi: false,
    has_extra_dispersion: false,
    in_glmmtmb: Some("t_family"),
};

struct Student;

impl Distribution for Student {
    fn log_kernel(&self, row: Observation, (mu, _): (Jet, Jet), logs: &[Jet]) -> Jet {
        let z = (mu - row.y) * (-logs[0]).exp();
        let deviance = if logs[1].value.is_finite() {
            let nu = logs[1].exp();
            (nu + 1.0) * (z * z / nu).ln_1p()
        } else {
            z * z
        };
        deviance * (-0.5 * row.weight)
    }

    /// The normal's saturated log density, plus `ln Γ((nu + 1) / 2) - ln Γ(nu / 2) - ln(nu / 2) / 2` by Stirling's
    /// remainders.
    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet {
        let mut log = -logs[0] - TAU.ln() / 2.0;
        if logs[1].value.is_finite() {
            let half = logs[1].exp() * 0.5;
            log = log + half * (half.recip() * 0.5).ln_1p() - 0.5 + (half + 0.5).stirling_remainder()
                - half.stirling_remainder();
        }
        log * row.weight
    }

    fn variance(&self, _: Mean, _: f64, parameters: &[f64]) -> f64 {
        parameters[0].powi(2) * (1.0 + 2.0 / (parameters[1] + 1.0))
    }

    fn cdf(&self, row: Observation, mean: Mean, parameters: &[f64]) -> Tails {
        student((row.y - mean.mu) / parameters[0], parameters[1])
    }

    /// The scale comes from the median absolute residual, which outliers do not move.
    fn starts(&self, _: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        const UPPER_QUARTILE_OF_T4: f64 = 0.7407;
        let typical = median(&mut residuals.iter().map(|residual| residual.abs()).collect::<Vec<_>>());
        vec![vec![(typical / UPPER_QUARTILE_OF_T4).max(1e-3 * mean_deviance.sqrt()), 4.0]]
    }
}
