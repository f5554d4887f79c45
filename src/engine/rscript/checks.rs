//! Lines that stop the script in R if its data or a fit is not yhat's.

use super::Script;
use super::literals::{numbers, print, texts};
use crate::data::{Dataset, Values};
use crate::error::Result;
use crate::lang::{Expr, number_text, quote_text};
use crate::model::Model;

/// How far a log-likelihood or a deviance may lie from yhat's where R converges fully. Under separation R stops this
/// close to the limit.
const TIGHT: f64 = 1e-4;
/// How far a log-likelihood may lie from yhat's where R's search over variances stops early, on a likelihood that is nearly flat.
const LOOSE: f64 = 0.02;

impl Script<'_> {
    pub(super) fn check_data(&mut self, frame: &str, data: &Dataset) -> Result<()> {
        let columns = data.load(self.progress)?;
        let values = || columns.iter().map(|column| &column.values);
        let types = texts(values().map(Values::type_name));
        let missing = print(&numbers(values().map(|values| values.count_missing() as f64)));
        let checksums = print(&numbers(values().map(checksum)));
        self.wrap(&format!(
            "check_data({frame}, rows = {}, types = {types}, missing = {missing}, checksums = {checksums})",
            data.rows()
        ));
        Ok(())
    }

    /// Compares the log-likelihood, or what stands for it in a fit that has none.
    pub(super) fn check_fit(&mut self, fit: &str, model: &Model) {
        if model.has_smooths() {
            return self.check_smooth_fit(fit, model);
        }
        let searches_variances = model.has_dependent_rows();
        let has_shape = model.family().has_known_scale() && !model.family().has_fixed_variance();
        let tolerance = if searches_variances || has_shape { LOOSE } else { TIGHT };
        let (figure, code, value) = match model.fit.likelihood().filter(|own| own.is_maximum && own.log.is_finite()) {
            _ if model.is_exact() => {
                return self.comment("The fit is exact, so its likelihood is only rounding error.");
            }
            // fixest's likelihood leaves out the weights' part.
            _ if model.spec.parts.has_absorbed => ("deviance", "deviance", model.fit.deviance()),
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
        let is_lm_or_glm = matches!(model.spec.parts.kind.verb, "lm" | "glm") && model.family().in_glmmtmb().is_none();
        if is_lm_or_glm && !searches_variances && !has_shape && !model.spec.parts.has_absorbed {
            self.check_coefficients(fit, model);
        }
    }

    fn check_smooth_fit(&mut self, fit: &str, model: &Model) {
        /// The likelihood is not at a maximum, so it moves with where the search for the penalties stops.
        const WITHIN: f64 = 0.1;
        let family = model.family();
        let is_alike = !model.has_dependent_rows()
            && (family.is_linear() || (family.is_canonical() && family.has_fixed_variance()));
        match model.fit.likelihood().filter(|_| is_alike && !model.is_exact() && model.estimates.separation.is_none()) {
            Some(own) => self.wrap(&format!(
                "check_fit({fit}, \"log-likelihood\", logLik, {}, within = {WITHIN})",
                number_text(own.log)
            )),
            None => self.comment(
                "mgcv's likelihood for this model is not quite yhat's, so the fits are close, and not checked.",
            ),
        }
    }

    /// Compares the sum of the coefficients, which shows a change of coding that keeps the likelihood. The sum says
    /// nothing where a coefficient is aliased or infinite.
    fn check_coefficients(&mut self, fit: &str, model: &Model) {
        let coefficients = model.estimates.coefficients();
        let slack = |(column, value): (usize, &f64)| 0.1 * model.estimates.std_error(column) + 1e-4 * value.abs();
        let within: f64 = coefficients.iter().enumerate().map(slack).sum();
        if within.is_normal() && model.estimates.separation.is_none() {
            let sum = number_text(coefficients.iter().sum());
            self.wrap(&format!("check_coefficients({fit}, {sum}, within = {within:.1e})"));
        }
    }
}

/// Whether the likelihood of the fit in R is Laplace's. glmmTMB's and clmm's are, but lme4 takes the expected curvature, which is the
/// observed one only under a canonical link with no further parameter.
fn is_exact_in_r(model: &Model) -> bool {
    let family = model.family();
    family.is_linear() || (family.is_canonical() && family.has_fixed_variance()) || family.exponential().is_none()
}

/// The checksum of a column, as `check_data` in R works it out. A text counts as the checksum of its code points.
fn checksum(values: &Values) -> f64 {
    match values {
        Values::Number(numbers) | Values::Logical(numbers) | Values::Date(numbers) => sum_by_position(numbers),
        Values::Text(labels) | Values::Factor(labels) => {
            let of_text = |text: &String| sum_by_position(&Vec::from_iter(text.chars().map(|c| u32::from(c).into())));
            sum_by_position(&labels.spread(&Vec::from_iter(labels.levels.iter().map(of_text))))
        }
    }
}

/// The sum of the finite values, each weighted by its position. Weights that rose evenly would miss two labels swapped in
/// a Latin square.
fn sum_by_position(values: &[f64]) -> f64 {
    /// Sums of sums keep the rounding error of a long column small.
    const BLOCK: usize = 1024;
    let of_block = |(block, first): (&[f64], usize)| {
        let finite = block.iter().zip(first..).filter(|(value, _)| value.is_finite());
        finite.map(|(value, position)| value * (2.0 + (position as f64).sin())).sum::<f64>()
    };
    values.chunks(BLOCK).zip((1..).step_by(BLOCK)).map(of_block).sum()
}
