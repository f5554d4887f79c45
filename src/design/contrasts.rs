//! Contrasts: how the levels of a factor become one column fewer (Chambers and Hastie 1992, Statistical Models in S,
//! section 2.3.2). They change what the coefficients mean, and never the fitted values.

use super::Component;
use super::basis::Recurrence;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    /// Each level against the first.
    Treatment,
    /// Each level against the last.
    Sas,
    /// Each level but the last against the mean of all levels.
    Sum,
    /// Each level against the mean of those before it.
    Helmert,
    /// Orthogonal polynomials over equally spaced levels.
    Polynomial,
}

impl Contrast {
    const ALL: [Contrast; 5] =
        [Contrast::Treatment, Contrast::Sas, Contrast::Sum, Contrast::Helmert, Contrast::Polynomial];

    /// Beyond this many levels, the polynomials of the highest degrees lose their digits.
    pub(super) const MOST_POLYNOMIAL_LEVELS: usize = 30;

    pub fn named(name: &str) -> Result<Contrast> {
        let found = Contrast::ALL.into_iter().find(|contrast| contrast.name() == name);
        found.ok_or_else(|| Error::unknown("contrast", name, Contrast::ALL.map(Contrast::name)))
    }

    /// R's name.
    pub fn name(self) -> &'static str {
        match self {
            Contrast::Treatment => "contr.treatment",
            Contrast::Sas => "contr.SAS",
            Contrast::Sum => "contr.sum",
            Contrast::Helmert => "contr.helmert",
            Contrast::Polynomial => "contr.poly",
        }
    }

    /// For each column, its value at each of `count` levels.
    pub(super) fn columns(self, count: usize) -> Vec<Vec<f64>> {
        let table = |score: &dyn Fn(usize, usize) -> f64| {
            (0..count - 1).map(|column| (0..count).map(|level| score(level, column)).collect()).collect()
        };
        match self {
            Contrast::Treatment => table(&|level, column| f64::from(level == column + 1)),
            Contrast::Sas => table(&|level, column| f64::from(level == column)),
            Contrast::Sum => table(&|level, column| f64::from(level == column) - f64::from(level == count - 1)),
            Contrast::Helmert => {
                table(&|level, column| if level == column + 1 { level as f64 } else { -f64::from(level <= column) })
            }
            Contrast::Polynomial => {
                let scores: Vec<f64> = (1..=count).map(|level| level as f64).collect();
                Recurrence::learn(&scores, count - 1).columns(&scores)
            }
        }
    }

    /// The level that the others are measured from, if there is one.
    pub(super) fn reference(self, levels: &[String]) -> Option<&String> {
        match self {
            Contrast::Treatment => levels.first(),
            Contrast::Sas => levels.last(),
            Contrast::Sum | Contrast::Helmert | Contrast::Polynomial => None,
        }
    }

    /// What a column stands for, under R's name for it.
    pub(super) fn component(self, variable: &str, levels: &[String], column: usize) -> Component {
        let number = (column + 1).to_string();
        let (suffix, reference) = match self {
            Contrast::Treatment => (levels[column + 1].clone(), self.reference(levels).cloned()),
            Contrast::Sas => (levels[column].clone(), self.reference(levels).cloned()),
            Contrast::Sum => (number, Some("the mean".into())),
            Contrast::Helmert => (number, Some("the levels before".into())),
            Contrast::Polynomial => {
                ([".L", ".Q", ".C"].get(column).map_or(format!("^{number}"), |&it| it.into()), None)
            }
        };
        Component { suffix, is_level: true, reference, ..Component::plain(variable) }
    }
}
