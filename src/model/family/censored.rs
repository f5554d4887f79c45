//! Families for values that may be known only to lie in an interval: the response, or its log, is the predictor plus a
//! scale times an error (Kalbfleisch and Prentice 2002, The Statistical Analysis of Failure Time Data, chapters 2 and 3).

use super::latent::{Ends, ErrorLaw, Latent};
use super::{Family, FamilyKind, Link, Parameter, Support};

const SCALE: Parameter = Parameter::new("scale", "scale").dispersion("Log of the scale", 1.0, None);

pub const LOGNORMAL: FamilyKind = FamilyKind {
    name: "lognormal",
    key: 'G',
    about: "concentrations or times, also below a limit",
    links: &[Link::Log],
    support: Support::Positive,
    parameters: &[SCALE],
    distribution: &Latent { law: ErrorLaw::Normal, ends: Ends::Logs },
    exponential: None,
    is_quasi: false,
    has_extra_dispersion: false,
    in_glmmtmb: None,
};

pub const LOGLOGISTIC: FamilyKind = FamilyKind {
    name: "loglogistic",
    key: 'J',
    about: "times with a long tail, such as to germination",
    distribution: &Latent { law: ErrorLaw::Logistic, ends: Ends::Logs },
    ..LOGNORMAL
};

pub const WEIBULL: FamilyKind = FamilyKind {
    name: "weibull",
    key: 'I',
    about: "times to death or failure, also if cut short",
    // The error's median is not zero.
    parameters: &[Parameter { moves_mean: true, ..SCALE }],
    distribution: &Latent { law: ErrorLaw::ExtremeValue, ends: Ends::Logs },
    ..LOGNORMAL
};

/// Tobit regression, which `gaussian` stands for beside a censored response.
const GAUSSIAN: FamilyKind = FamilyKind {
    name: "gaussian",
    links: &[Link::Identity],
    support: Support::Real,
    distribution: &Latent { law: ErrorLaw::Normal, ends: Ends::Observed },
    ..LOGNORMAL
};

impl Family {
    pub const CENSORED_GAUSSIAN: Family = Family::of(&GAUSSIAN);

    /// Whether the family is one for censored values. Its predictions are then medians.
    pub fn is_for_censoring(self) -> bool {
        self.latent().is_some() && !self.is_ordinal()
    }
}
