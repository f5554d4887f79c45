//! What a family is made of: its record, its parameters and its distribution.

use super::{Exponential, Latent, Link, Mean};
use crate::num::Jet;
use crate::num::distributions::Tails;

/// One line of [`FAMILIES`](super::FAMILIES).
pub struct FamilyKind {
    pub name: &'static str,
    /// The family's key in the model menu.
    pub key: char,
    pub about: &'static str,
    /// The links that the family takes, with the default first.
    pub links: &'static [Link],
    pub support: Support,
    /// The parameters beside the mean. The first is the dispersion, if there is one.
    pub parameters: &'static [Parameter],
    pub distribution: &'static dyn Distribution,
    /// Which exponential family it is, if any. Their coefficients are found by iteratively reweighted least squares.
    pub exponential: Option<Exponential>,
    /// Whether only the mean and the variance are modelled, so that there is no likelihood.
    pub is_quasi: bool,
    /// Whether tests use an estimated dispersion, although the likelihood has none.
    pub has_extra_dispersion: bool,
    /// The function that is this family in R's glmmTMB.
    pub in_glmmtmb: Option<&'static str>,
}

/// The values that a response may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Real,
    Positive,
    Counts,
    /// Shares of a number of trials.
    Proportions,
    /// Measurements from 0 to 1.
    UnitInterval,
    /// Ordered classes.
    Ratings,
}

/// A positive parameter, which is estimated on the log scale.
pub struct Parameter {
    /// The name of the parameter's statistic, for programs; `label` is for people.
    pub name: &'static str,
    pub label: &'static str,
    /// The statistic, from the value of the parameter.
    pub stat: fn(f64) -> f64,
    /// The argument that holds the parameter at a value, as `df` does in `student(df = 4)`.
    pub argument: Option<&'static str>,
    /// What an infinite estimate means, for a parameter whose limit is a distribution too.
    pub at_infinity: Option<&'static str>,
    /// How the parameter is reported where it has a linear predictor, if it may have one.
    pub table: Option<ParameterTable>,
    /// Whether the mean of the response depends on the parameter, and so is not the inverse link of the predictor.
    pub moves_mean: bool,
}

/// The table of the coefficients of a parameter's linear predictor.
#[derive(Clone, Copy)]
pub struct ParameterTable {
    /// The name of the table, and of the argument that gives the terms.
    pub name: &'static str,
    pub title: &'static str,
    /// The coefficients are of the log of this power of the parameter.
    pub power: f64,
    /// What it means that the log is minus infinity in some rows, and plus infinity, if it can be.
    pub limits: [Option<&'static str>; 2],
}

impl Parameter {
    pub const fn new(name: &'static str, label: &'static str) -> Parameter {
        let stat = std::convert::identity;
        Parameter { name, label, stat, argument: None, at_infinity: None, table: None, moves_mean: false }
    }

    /// The parameter as the one that `dispersion =` models, by the log of this power of it.
    pub const fn dispersion(self, title: &'static str, power: f64, at_infinity: Option<&'static str>) -> Parameter {
        let table = ParameterTable { name: "dispersion", title, power, limits: [None, at_infinity] };
        Parameter { table: Some(table), ..self }
    }
}

/// One row of the response.
#[derive(Clone, Copy)]
pub struct Observation {
    pub y: f64,
    /// The prior weight, times the trials.
    pub weight: f64,
    /// The binomial's number of trials; 1 for any other response.
    pub trials: f64,
    /// The interval of a censored response, within which `y` only stands for it.
    pub ends: Option<[f64; 2]>,
}

/// A log density in two parts. Neither is large where the other is, so their sum keeps its digits on counts of any size.
pub trait Distribution: Sync {
    /// The part of the log density that depends on the mean: for an exponential family, minus half the scaled deviance.
    /// It is not finite for a mean outside the support, and zero for a row that an infinite predictor fits exactly.
    /// `mean` holds the mean and one less the mean, and `logs` the logs of the parameters.
    fn log_kernel(&self, row: Observation, mean: (Jet, Jet), logs: &[Jet]) -> Jet;

    /// The rest of the log density: for an exponential family, its value at a mean equal to the response.
    fn saturated(&self, row: Observation, logs: &[Jet]) -> Jet;

    /// The inverse of the expected information about the mean, for each unit of a row's weight.
    fn variance(&self, mean: Mean, trials: f64, parameters: &[f64]) -> f64;

    /// The probability of at most `row.y`, which for the binomial is here a count of the trials.
    fn cdf(&self, row: Observation, mean: Mean, parameters: &[f64]) -> Tails;

    /// The probability of exactly `y`, where a continuous distribution has one.
    fn point_mass(&self, _y: f64, _mean: Mean, _parameters: &[f64]) -> f64 {
        0.0
    }

    /// The latent variable, if the rows are intervals of one.
    fn latent(&self) -> Option<&Latent> {
        None
    }

    /// The mean of the response.
    fn expectation(&self, (mu, _): (Jet, Jet), _logs: &[Jet]) -> Jet {
        mu
    }

    /// Starting values of the parameters, from the response, the residuals of a rough fit and its mean deviance. On few
    /// rows each set of values is tried, and else only the first.
    fn starts(&self, y: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>>;
}
