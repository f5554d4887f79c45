//! Coefficients and their uncertainty.

use super::Spec;
use crate::error::{Error, Result, listing};
use crate::num::Triangle;
use crate::num::distributions::{critical_t, two_sided};
use crate::num::vector::dot;
use crate::report::{Field, Format, Note};

pub struct Estimates {
    pub names: Vec<String>,
    /// Zero for an aliased column, which makes them usable in products.
    pub solution: Vec<f64>,
    /// The factor of the weighted model matrix.
    pub triangle: Triangle,
    /// The covariance of the estimates is this times `(X'WX)^-1`.
    pub scale: f64,
    /// Of t statistics; infinite where the scale is known.
    pub df: f64,
}

impl Estimates {
    /// The estimate as it is reported: NaN if aliased.
    pub fn coefficient(&self, column: usize) -> f64 {
        if self.triangle.kept.binary_search(&column).is_ok() { self.solution[column] } else { f64::NAN }
    }

    pub fn position(&self, term: &str) -> Result<usize> {
        let bare = |name: &str| name.replace([' ', '`'], "");
        let exact = self.names.iter().position(|name| name == term);
        let position = exact.or_else(|| self.names.iter().position(|name| bare(name) == bare(term)));
        position.ok_or_else(|| Error::unknown("coefficient", term, self.names.iter().map(String::as_str)))
    }

    /// The variance of a combination of the coefficients, from its image under the triangle's whitener.
    pub fn variance(&self, image: &[f64]) -> f64 {
        self.scale * dot(image, image)
    }

    pub fn std_error(&self, column: usize) -> f64 {
        if self.coefficient(column).is_finite() {
            self.variance(self.triangle.whitener.col_as_slice(column)).sqrt()
        } else {
            f64::NAN
        }
    }

    pub fn aliased_note(&self) -> Option<Note> {
        let aliased: Vec<&String> = self.triangle.aliased().map(|column| &self.names[column]).collect();
        let (what, verb) = (listing(&aliased, 6), if aliased.len() == 1 { "it is" } else { "each is" });
        let message = format!("{what} cannot be estimated: {verb} a combination of earlier columns, or all zero");
        (!aliased.is_empty()).then(|| Note::warning("aliased", message))
    }

    /// The fields of the table `coefficients`.
    pub fn fields(&self, spec: &Spec) -> Vec<Field> {
        let estimates: Vec<f64> = (0..self.names.len()).map(|column| self.coefficient(column)).collect();
        let errors: Vec<f64> = (0..self.names.len()).map(|column| self.std_error(column)).collect();
        wald_fields(self.names.clone(), &estimates, &errors, self.df, spec.level)
    }
}

/// Estimates with their errors, tests against zero and Wald intervals.
pub fn wald_fields(names: Vec<String>, estimates: &[f64], errors: &[f64], df: f64, level: f64) -> Vec<Field> {
    let pairs = || estimates.iter().zip(errors);
    let reach = critical_t(level, df);
    let percent = |share: f64| format!("{}%", (share * 1e5).round() / 1e3);
    vec![
        Field::texts("term", names),
        Field::numbers("estimate", estimates.to_vec()),
        Field::numbers("std_error", errors.to_vec()).label("std.err"),
        Field::numbers("statistic", pairs().map(|(b, se)| b / se))
            .label(if df.is_finite() { "t" } else { "z" })
            .format(Format::Decimals(2))
            .optional(),
        Field::p_values("p_value", pairs().map(|(b, se)| two_sided(b / se, df))),
        Field::numbers("conf_low", pairs().map(|(b, se)| b - reach * se)).label(percent(0.5 - level / 2.0)).optional(),
        Field::numbers("conf_high", pairs().map(|(b, se)| b + reach * se)).label(percent(0.5 + level / 2.0)).optional(),
    ]
}
