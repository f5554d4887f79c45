//! The registry of kinds of model. A kind's verb, its help, its lines in the model menu, its draft and its counterpart
//! in R are all made from its one record.

mod arguments;
mod dose;
mod field;
mod generalized;
mod in_r;
mod lasso;
mod linear;
mod mixed;
mod nonlinear;
mod ridge;
mod spatial;
mod standard_errors;

pub use arguments::{Arguments, BY, COORDS, DATA, KAPPA, LONLAT, SAMPLE, contrasts, kappa};
pub use field::FIELD;
pub use generalized::GLM;
pub use in_r::{InR, RCall, RCode, RPrediction};
pub use lasso::LASSO;
pub use linear::LM;
pub use mixed::{GLMER, LMER};
pub use nonlinear::{CURVE, NLS, start_and_bounds};
pub use spatial::SPATIAL;

use super::{Family, Parts};
use crate::error::Result;
use crate::lang::{Example, Expr, Param};

/// Every kind, in the order of the reference and of the model menu.
pub static KINDS: &[&ModelKind] =
    &[&LM, &GLM, &ridge::RIDGE, &LASSO, &NLS, &dose::DOSE_RESPONSE, &LMER, &GLMER, &SPATIAL, &FIELD];

pub fn find(verb: &str) -> Option<&'static ModelKind> {
    KINDS.iter().copied().find(|kind| kind.verb == verb)
}

/// The kind that a call fits.
pub fn of_call(call: &Expr) -> Option<&'static ModelKind> {
    KINDS.iter().copied().find(|kind| call.as_call(kind.verb).is_some())
}

pub struct ModelKind {
    pub verb: &'static str,
    pub about: &'static str,
    pub params: &'static [&'static [Param]],
    pub example: Example,
    /// Reads the model's parts from the arguments of its statement.
    pub parse: fn(&dyn Arguments) -> Result<Parts>,
    /// Writes the model's parts back as arguments. An argument at its default has no value.
    pub options: fn(&Parts) -> Options,
    /// Describes the model in a word or two, for tables of models.
    pub label: fn(&Parts) -> String,
    /// The verbs of the same model with a family, and with none.
    pub with_family: Option<&'static str>,
    pub without_family: &'static str,
    pub menu: fn() -> Vec<MenuEntry>,
    pub roles: Roles,
    /// The counterpart in R, if there is one.
    pub in_r: Option<InR>,
}

pub type Options = Vec<(&'static str, Option<Expr>)>;

/// One line of the model menu.
pub struct MenuEntry {
    pub key: char,
    pub name: &'static str,
    pub family: Option<Family>,
    pub about: &'static str,
}

/// What the columns that the user marks mean to a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roles {
    pub predictors: Predictors,
    pub groups: Grouping,
    pub needs_coordinates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predictors {
    Terms,
    /// The columns of a curve in parameters.
    Curve,
    /// One column of doses.
    Dose,
    /// A trial's entries, and then any further terms.
    Entries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Each group gets a fit of its own.
    Separate,
    /// Each group gets a random intercept.
    Random,
    /// One fit, in which the groups are independent.
    Independent,
}

impl ModelKind {
    /// Whether the right side is a curve in parameters, which needs starting values.
    pub fn fits_curve(&self) -> bool {
        self.roles.predictors == Predictors::Curve
    }

    /// Whether the kind is a linear predictor and a family, with no random, spatial or penalized part.
    pub fn is_glm(&self) -> bool {
        self.roles == Roles::USUAL && self.with_family.is_some() && !self.is_penalized()
    }

    /// Whether the kind fits a sum of terms whose coefficients are shrunk.
    pub fn is_penalized(&self) -> bool {
        self.roles.predictors == Predictors::Terms
            && self.params.iter().copied().flatten().any(|param| param.name == "lambda")
    }

    /// Whether the kind is the linear model: a GLM that takes no family.
    pub fn is_linear(&self) -> bool {
        self.is_glm() && self.without_family == self.verb
    }
}

impl Roles {
    const USUAL: Roles = Roles { predictors: Predictors::Terms, groups: Grouping::Separate, needs_coordinates: false };
}

impl MenuEntry {
    fn new(key: char, name: &'static str, about: &'static str) -> MenuEntry {
        MenuEntry { key, name, family: None, about }
    }
}

impl PartialEq for ModelKind {
    fn eq(&self, other: &ModelKind) -> bool {
        self.verb == other.verb
    }
}

impl std::fmt::Debug for ModelKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.verb)
    }
}
