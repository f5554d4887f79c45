//! Lines that stop the script in R if its data or a fit is not yhat's.

use super::Script;
use super::literals::{numbers, print, texts};
use crate::data::{Dataset, Rows, Values};
use crate::lang::{Expr, number_text, quote_text};
use crate::model::Model;

/// How far a log-likelihood or a deviance may lie from yhat's where R converges fully. Under separation R stops this
/// close to the limit.
const TIGHT: f64 = 1e-4;
/// How far a log-likelihood may lie from yhat's where R's search over variances stops early, on a likelihood that is nearly flat.
const LOOSE: f64 = 0.02;

impl Script<'_> {
    pub(super) fn check_data(&mut self, frame: &str, data: &Dataset) {
        let values = || data.columns.iter().map(|column| &column.values);
        let types = texts(values().map(Values::type_name));
        let missing = print(&numbers(values().map(|values| values.count_missing() as f64)));
        let sums = print(&numbers(values().map(sum)));
        self.wrap(&format!(
            "check_data({frame}, rows = {}, types = {types}, missing = {missing}, sums = {sums})",
            data.rows()
        ));
    }

    /// Compares the log-likelihood, or what stands for it in a fit that has none.
    pub(super) fn check_fit(&mut self, fit: &str, model: &Model) {
        let searches_variances = model.has_dependent_rows();
        let has_shape = model.family().has_known_scale() && !model.family().has_fixed_variance();
        let tolerance = if searches_variances || has_shape { LOOSE } else { TIGHT };
        let (figure, code, value) = match model.fit.likelihood().filter(|own| own.is_maximum && own.log.is_finite()) {
            _ if model.is_exact() => {
                return self.comment("The fit is exact, so its likelihood is only rounding error.");
            }
            Some(own) if searches_variances && !is_exact_in_r(model) => ("log-likelihood", "laplace_loglik", own.log),
            Some(own) => ("log-likelihood", "logLik", own.log),
            None if model.is_generalized() => ("deviance", "deviance", model.fit.deviance()),
            None => {
                let sizes = model.estimates.coefficients().into_iter().map(f64::abs);
                ("log of the coefficients' total size", "log_size", sizes.sum::<f64>().ln())
            }
        };
        let figure = quote_text(figure);
        let value = number_text(value);
        self.wrap(&format!("check_fit({fit}, {figure}, {code}, {value}, within = {})", Expr::number(tolerance)));
    }
}

/// Whether the likelihood of the fit in R is Laplace's. glmmTMB's is, but lme4 takes the expected curvature, which is the
/// observed one only under a canonical link with no further parameter.
fn is_exact_in_r(model: &Model) -> bool {
    let family = model.family();
    family.is_linear() || (family.is_canonical() && family.has_fixed_variance()) || family.kind.in_glmmtmb.is_some()
}

/// The sum of the finite numbers, or of the code points of the texts, as `check_data` in R works it out.
fn sum(values: &Values) -> f64 {
    /// Sums of sums keep the rounding error of a long column small.
    const BLOCK: usize = 1024;
    match values {
        Values::Number(numbers) | Values::Logical(numbers) | Values::Date(numbers) => {
            numbers.chunks(BLOCK).map(|block| block.iter().filter(|value| value.is_finite()).sum::<f64>()).sum()
        }
        Values::Text(labels) | Values::Factor(labels) => {
            let points = |text: &str| text.chars().map(|c| f64::from(u32::from(c))).sum::<f64>();
            let counts = labels.counts(&Rows::All(labels.codes.len()));
            labels.levels.iter().zip(counts).map(|(level, count)| points(level) * count as f64).sum()
        }
    }
}
