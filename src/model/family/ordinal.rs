//! Ordered classes by a cumulative link, `P(y <= j) = F((threshold_j - eta) / scale)` (McCullagh 1980, JRSS B 42,
//! 109-142). The scale is 1 unless `dispersion =` gives it terms.

use super::latent::{Ends, ErrorLaw, Latent};
use super::{Family, FamilyKind, Link, Parameter, Support};

const fn threshold(name: &'static str) -> Parameter {
    Parameter { moves_mean: true, ..Parameter::new(name, name) }
}

const SCALE: Parameter =
    Parameter { moves_mean: true, ..Parameter::new("scale", "scale").dispersion("Log of the latent scale", 1.0, None) };

pub const ORDINAL: FamilyKind = FamilyKind {
    name: "ordinal",
    key: 'Q',
    about: "ratings or ordered classes, such as 1 to 9",
    links: &[Link::Logit, Link::Probit, Link::Cloglog],
    support: Support::Ratings,
    // Each row has the thresholds about its own class.
    parameters: &[threshold("lower threshold"), threshold("upper threshold"), SCALE],
    distribution: &Latent { law: ErrorLaw::Logistic, ends: Ends::Thresholds },
    exponential: None,
    is_quasi: false,
    has_extra_dispersion: false,
    in_glmmtmb: None,
};

const PROBIT: FamilyKind =
    FamilyKind { distribution: &Latent { law: ErrorLaw::Normal, ends: Ends::Thresholds }, ..ORDINAL };
const CLOGLOG: FamilyKind =
    FamilyKind { distribution: &Latent { law: ErrorLaw::ExtremeValue, ends: Ends::Thresholds }, ..ORDINAL };

impl Family {
    pub fn is_ordinal(self) -> bool {
        self.kind.support == Support::Ratings
    }

    /// The ordinal family as it is fitted: with the error that its link stands for, and thresholds that vary by row.
    pub fn with_thresholds(self, has_scale: bool) -> Family {
        let kind = match self.link {
            Link::Probit => &PROBIT,
            Link::Cloglog => &CLOGLOG,
            _ => &ORDINAL,
        };
        Family { kind, has_terms: [true; 3], is_fixed: [false, false, !has_scale], ..self.with_value(2, 1.0) }
    }
}
