//! Families: how a response varies about its linear predictor. A family is a log density and a distribution function.
//! The drivers take exact derivatives of the density, so a new family is one file and one line of [`FAMILIES`].

mod beta;
mod beta_binomial;
mod censored;
mod exponential;
mod kind;
mod latent;
mod link;
mod ordinal;
mod student;
mod zero_inflated;

pub use exponential::Exponential;
pub use kind::{Distribution, FamilyKind, Observation, Parameter, ParameterTable, Support};
pub use latent::{ErrorLaw, Latent};
pub use link::{Link, Mean};

use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr};
use crate::num::Jet;
use crate::report::Stat;

/// Every family, in the order of the model menu.
pub const FAMILIES: &[&FamilyKind] = &[
    &exponential::BINOMIAL,
    &exponential::QUASIBINOMIAL,
    &exponential::POISSON,
    &exponential::QUASIPOISSON,
    &exponential::NEGBIN,
    &exponential::GAMMA,
    &exponential::INVERSE_GAUSSIAN,
    &exponential::GAUSSIAN,
    &student::STUDENT,
    &beta::BETA,
    &beta_binomial::BETA_BINOMIAL,
    &ordinal::ORDINAL,
    &censored::WEIBULL,
    &censored::LOGNORMAL,
    &censored::LOGLOGISTIC,
];

pub const FAMILY_NAMES: [&str; FAMILIES.len()] = {
    let mut names = [""; FAMILIES.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = FAMILIES[index].name;
        index += 1;
    }
    names
};

/// No family has more parameters beside its mean.
pub const MOST_PARAMETERS: usize = 3;

/// A family with its link, and with its parameters where they are given or estimated.
#[derive(Clone, Copy)]
pub struct Family {
    pub kind: &'static FamilyKind,
    pub link: Link,
    /// The parameters, which are infinite until they are estimated. The negative binomial is then the Poisson.
    values: [f64; MOST_PARAMETERS],
    is_fixed: [bool; MOST_PARAMETERS],
    /// Which parameters have a linear predictor, and so a value for each row.
    has_terms: [bool; MOST_PARAMETERS],
    /// The binomial's number of trials, in the distribution of one row.
    trials: f64,
}

/// Estimates of the parameters do not make another family.
impl PartialEq for Family {
    fn eq(&self, other: &Family) -> bool {
        self.to_expr() == other.to_expr()
    }
}

impl std::fmt::Debug for Family {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.to_expr())
    }
}

impl Family {
    pub const GAUSSIAN: Family = Family::of(&exponential::GAUSSIAN);

    /// A family with its default link.
    pub const fn of(kind: &'static FamilyKind) -> Family {
        Family {
            kind,
            link: kind.links[0],
            values: [f64::INFINITY; MOST_PARAMETERS],
            is_fixed: [false; MOST_PARAMETERS],
            has_terms: [false; MOST_PARAMETERS],
            trials: 1.0,
        }
    }

    pub fn new(name: &str, link: Option<&str>) -> Result<Family> {
        let kind = FAMILIES.iter().find(|kind| kind.name.eq_ignore_ascii_case(name));
        let family = Family::of(kind.ok_or_else(|| Error::unknown("family", name, FAMILY_NAMES))?);
        link.map_or(Ok(family), |link| family.with_link(link))
    }

    /// R's `quasi`, with this variance function and its canonical link.
    pub fn quasi(variance: &str) -> Result<Family> {
        let found = exponential::QUASI.iter().find(|(name, _)| *name == variance);
        let unknown = || Error::unknown("variance function", variance, exponential::QUASI.map(|(name, _)| name));
        Ok(Family::of(found.ok_or_else(unknown)?.1))
    }

    /// R's `negative.binomial(theta)`.
    pub fn negative_binomial(theta: f64) -> Result<Family> {
        Family::of(&exponential::NEGATIVE_BINOMIAL).fixing("theta", theta)
    }

    /// The family in a fit with random effects, which rests on the likelihood alone.
    pub fn with_random_effects(self) -> Family {
        if self.kind.has_extra_dispersion { Family { kind: &exponential::NEGBIN, ..self } } else { self }
    }

    pub fn with_link(self, name: &str) -> Result<Family> {
        let links = self.kind.links;
        let unknown = || Error::unknown(&format!("{} link", self.name()), name, links.iter().map(|link| link.name()));
        Ok(Family { link: *links.iter().find(|link| link.name() == name).ok_or_else(unknown)?, ..self })
    }

    /// The exponential family through this family's link whose fit is a start for this family's.
    pub fn nearest_exponential(self) -> Family {
        let kind = match self.kind.support {
            _ if self.exponential().is_some() => return self,
            _ if self.kind.exponential.is_some() => self.kind,
            Support::Counts => &exponential::POISSON,
            Support::Proportions | Support::UnitInterval => &exponential::BINOMIAL,
            Support::Real | Support::Positive | Support::Ratings => &exponential::GAUSSIAN,
        };
        Family { link: self.link, ..Family::of(kind) }
    }

    /// The position of the estimated parameter whose terms the argument of this name would give.
    pub fn parameter_with_table(self, name: &str) -> Option<usize> {
        let has_table = |&index: &usize| self.kind.parameters[index].table.is_some_and(|table| table.name == name);
        self.free().find(has_table).filter(|_| !self.is_quasi())
    }

    /// The family with a linear predictor for the parameter of this argument, if it has one.
    pub fn with_terms(mut self, name: &str) -> Option<Family> {
        self.has_terms[self.parameter_with_table(name)?] = true;
        Some(self)
    }

    /// Holds the parameter of this argument at a value.
    pub fn fixing(mut self, argument: &str, value: f64) -> Result<Family> {
        let index = self.kind.parameters.iter().position(|parameter| parameter.argument == Some(argument));
        let index = index.ok_or_else(|| error!("{} has no argument `{argument}`", self.name()))?;
        if !(value > 0.0 && value.is_finite()) {
            return Err(error!("`{argument}` must be positive"));
        }
        (self.values[index], self.is_fixed[index]) = (value, true);
        Ok(self)
    }

    pub fn name(self) -> &'static str {
        self.kind.name
    }

    pub fn has_default_link(self) -> bool {
        self.link == self.kind.links[0]
    }

    /// The family as it is typed in a statement.
    pub fn to_expr(self) -> Expr {
        let call = self.to_call();
        if call.children().is_empty() { Expr::name(self.name()) } else { call }
    }

    /// The family as a call, with the arguments that differ from their defaults.
    pub fn to_call(self) -> Expr {
        let is_own = |kind: &FamilyKind| kind.name == self.name() && kind.exponential == self.kind.exponential;
        let variance = exponential::QUASI.iter().find(|(_, kind)| is_own(kind));
        let variance = variance.map(|(name, _)| Arg::named("variance", Expr::text(*name)));
        let link =
            (!self.has_default_link() || variance.is_some()).then(|| Arg::named("link", Expr::text(self.link.name())));
        let fixed = self.kind.parameters.iter().enumerate().filter(|(index, _)| self.is_fixed[*index]);
        let fixed = fixed
            .filter_map(|(index, parameter)| Some(Arg::named(parameter.argument?, Expr::number(self.values[index]))));
        Expr::call(self.name(), link.into_iter().chain(variance).chain(fixed))
    }

    /// Which exponential family this is, if its coefficients can be found apart from its parameters.
    #[inline(always)]
    pub fn exponential(&self) -> Option<Exponential> {
        self.kind.exponential.filter(|_| !self.has_terms[0])
    }

    /// The function that is this family in R's glmmTMB, where R's `glm` cannot fit it.
    pub fn in_glmmtmb(self) -> Option<&'static str> {
        self.kind.in_glmmtmb.filter(|_| self.exponential().is_none())
    }

    /// Whether the mean of the response depends on a parameter, and so is not the inverse link of the predictor.
    pub fn has_own_mean(self) -> bool {
        self.kind.parameters.iter().any(|parameter| parameter.moves_mean)
    }

    pub fn is(self, exponential: Exponential) -> bool {
        self.kind.exponential == Some(exponential)
    }

    pub fn is_binomial(self) -> bool {
        self.kind.support == Support::Proportions
    }

    pub fn is_normal(self) -> bool {
        self.is(Exponential::Gaussian)
    }

    /// Whether this is the family of a linear model: Gaussian, with the identity link.
    pub fn is_linear(self) -> bool {
        self.is_normal() && self.link == Link::Identity
    }

    pub fn is_quasi(self) -> bool {
        self.kind.is_quasi
    }

    pub fn is_discrete(self) -> bool {
        matches!(self.kind.support, Support::Counts | Support::Proportions)
    }

    /// Whether the link is canonical, so that the observed information equals the expected.
    pub fn is_canonical(self) -> bool {
        self.exponential().is_some() && self.has_default_link() && !self.is(Exponential::NegativeBinomial)
    }

    /// Whether a `glm` has z and chi-square tests. Otherwise Pearson's statistic estimates its scale, for t and F.
    pub fn has_known_scale(self) -> bool {
        !self.is_quasi() && !self.kind.has_extra_dispersion && (self.is_discrete() || self.exponential().is_none())
    }

    /// Whether the mean fixes the variance, as only in the binomial and the Poisson.
    pub fn has_fixed_variance(self) -> bool {
        !self.is_quasi() && self.kind.parameters.is_empty()
    }

    pub fn parameters(&self) -> &[f64] {
        &self.values[..self.kind.parameters.len()]
    }

    /// The dispersion, which multiplies the variance function, once it is estimated by maximum likelihood.
    pub fn dispersion(self) -> f64 {
        if self.has_known_scale() || self.kind.has_extra_dispersion { 1.0 } else { self.values[0] }
    }

    /// The positions of the parameters that are estimated.
    pub fn free(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.kind.parameters.len()).filter(move |&index| !self.is_fixed[index])
    }

    pub fn free_count(self) -> usize {
        self.free().count()
    }

    /// The family with its estimated parameters set to the exponentials of `logs`.
    pub fn at(mut self, logs: &[f64]) -> Family {
        self.free().zip(logs).for_each(|(index, log)| self.values[index] = log.exp());
        self
    }

    /// The logs of the estimated parameters at each of [`Distribution::starts`].
    pub fn starts(self, y: &[f64], residuals: &[f64], mean_deviance: f64) -> Vec<Vec<f64>> {
        let starts = self.kind.distribution.starts(y, residuals, mean_deviance);
        starts.iter().map(|start| self.free().map(|index| start[index].ln()).collect()).collect()
    }

    pub fn with_value(mut self, index: usize, value: f64) -> Family {
        self.values[index] = value;
        self
    }

    pub fn with_trials(self, trials: f64) -> Family {
        Family { trials, ..self }
    }

    /// The logs of all parameters, as jets. `a` and `b` say which of the free ones moves along each direction.
    pub fn log_jets(self, a: Option<usize>, b: Option<usize>) -> [Jet; MOST_PARAMETERS] {
        let mut jets = self.values.map(|value| Jet::from(value.ln()));
        for (place, index) in self.free().enumerate() {
            jets[index] = Jet::variable(jets[index].value, f64::from(a == Some(place)), f64::from(b == Some(place)));
        }
        jets
    }

    #[inline]
    pub fn log_kernel(self, row: Observation, predictor: Jet, logs: &[Jet]) -> Jet {
        if self.link == Link::Logit && self.is(Exponential::Binomial) && row.y * (1.0 - row.y) == 0.0 {
            return exponential::logistic_trial(row, predictor);
        }
        let mean = if self.latent().is_some() { (predictor, Jet::default()) } else { self.link.mean_jets(predictor) };
        self.kind.distribution.log_kernel(row, mean, logs)
    }

    /// The mean of the response.
    pub fn expectation(self, predictor: Jet, logs: &[Jet]) -> Jet {
        self.kind.distribution.expectation(self.link.mean_jets(predictor), logs)
    }

    /// The constant parameters. One that is held at zero stands for a part that the model lacks.
    pub fn stats(self) -> impl Iterator<Item = Stat> {
        let is_shown = move |(index, _): &(usize, &Parameter)| !self.has_terms[*index] && self.values[*index] != 0.0;
        let stat =
            move |(index, own): (usize, &Parameter)| Stat::new(own.name, own.label, (own.stat)(self.values[index]));
        self.kind.parameters.iter().enumerate().filter(is_shown).map(stat)
    }

    /// What a response must be, if `y` is not.
    pub fn unmet_requirement(self, y: f64) -> Option<&'static str> {
        match self.kind.support {
            Support::Real | Support::Ratings => None,
            Support::Proportions | Support::UnitInterval => (!(0.0..=1.0).contains(&y)).then_some("from 0 to 1"),
            Support::Counts => (y < 0.0).then_some("counts, which are not negative"),
            Support::Positive => (y <= 0.0).then_some("positive"),
        }
    }

    /// The sign of the infinite predictor that fits the response `y` exactly, if there is one.
    pub fn infinite_side(self, y: f64) -> Option<f64> {
        self.link.infinite_side(y).filter(|_| self.is_discrete() || self.kind.support == Support::UnitInterval)
    }

    /// A mean near `y` that is inside the family's range.
    pub fn initial_mean(self, y: f64, weight: f64) -> f64 {
        match self.kind.support {
            Support::Proportions | Support::UnitInterval => (weight * y + 0.5) / (weight + 1.0),
            Support::Counts => y + 0.1,
            Support::Real | Support::Positive | Support::Ratings => y,
        }
    }

    /// See [`Distribution::variance`]. Like `residual` and `deviance`, it is inlined for the exponential families,
    /// whose fits spend their time here.
    #[inline(always)]
    pub fn variance(&self, mean: Mean) -> f64 {
        match self.exponential() {
            Some(exponential) => exponential.variance_function(mean, self.values[0]),
            None => self.kind.distribution.variance(mean, self.trials, self.parameters()),
        }
    }

    /// The score for the mean, times [`Family::variance`]. For an exponential family, `y - mu`.
    #[inline(always)]
    pub fn residual(&self, y: f64, mean: Mean) -> f64 {
        match self.exponential() {
            Some(exponential) => exponential.residual(y, mean),
            None => self.unit_kernel(y, mean).a * self.variance(mean),
        }
    }

    /// The deviance of a row of weight 1; not finite for a mean outside the family's range.
    #[inline(always)]
    pub fn deviance(&self, y: f64, mean: Mean) -> f64 {
        match self.exponential() {
            Some(exponential) => exponential.deviance(y, mean, self.values[0]),
            None => -2.0 * self.unit_kernel(y, mean).value,
        }
    }

    #[inline(never)]
    fn unit_kernel(&self, y: f64, mean: Mean) -> Jet {
        let row = Observation { y, weight: self.trials, trials: self.trials, ends: None };
        self.kind.distribution.log_kernel(row, mean.jets(), &self.log_jets(None, None)) / self.trials
    }
}
