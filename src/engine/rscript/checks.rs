//! Lines that stop the script in R if its data or a fit is not yhat's.

use super::Script;
use super::expr::{numbers, print, texts};
use crate::data::{Dataset, Rows, Values};
use crate::lang::{Arg, Expr, number_text, quote_text};
use crate::model::{Distribution, Link, Model};
use crate::num::summary::rounded;
use crate::num::vector::norm;

/// How far a log-likelihood or a deviance may lie from yhat's where R converges fully. Under separation R stops this
/// close to the limit.
const TIGHT: f64 = 1e-4;
/// The same where R's search over variances stops early, on a likelihood that is nearly flat.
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
        let searches_variances = model.correlated().is_some();
        let has_theta = model.family().is_some_and(|family| family.distribution == Distribution::NegativeBinomial);
        let tolerance = if searches_variances || has_theta { LOOSE } else { TIGHT };
        let (figure, code, value) = match model.fit.likelihood().filter(|own| own.is_maximum && own.log.is_finite()) {
            _ if model.is_exact() => {
                return self.comment("The fit is exact, so its likelihood is only rounding error.");
            }
            Some(own) if searches_variances && !is_lme4_exact(model) => ("log-likelihood", "laplace_loglik", own.log),
            Some(own) => ("log-likelihood", "logLik", own.log),
            None if model.family().is_some() => ("deviance", "deviance", model.fit.deviance()),
            None => {
                let sizes = model.estimates.coefficients().into_iter().map(f64::abs);
                ("log of the coefficients' total size", "log_size", sizes.sum::<f64>().ln())
            }
        };
        let (figure, value) = (quote_text(figure), number_text(value));
        self.wrap(&format!("check_fit({fit}, {figure}, {code}, {value}, within = {})", Expr::number(tolerance)));
    }
}

/// The argument with which R's `lm` keeps a nearly collinear column, as yhat does, if the model has one.
pub fn rank_tolerance(model: &Model) -> Option<Arg> {
    /// Ten times the share of a column's length below which R drops it.
    const RISKY: f64 = 1e-6;
    /// The relative rounding error of a decomposition, with a wide margin.
    const ROUNDING: f64 = 1e-13;
    let factor = &model.estimates.triangle;
    let shares = factor.kept.iter().enumerate().map(|(row, &column)| {
        let column = factor.column(column);
        column[row].abs() / norm(column)
    });
    let least = shares.fold(1.0, f64::min);
    // An aliased column must still be dropped, so the tolerance has to exceed the rounding error that is left of it.
    let is_dropped = |aliased: usize| {
        let parts = factor.null_vector(aliased).into_iter().enumerate();
        let size: f64 = parts.map(|(column, weight)| weight.abs() * norm(factor.column(column))).sum();
        ROUNDING * size <= least * norm(factor.column(aliased))
    };
    (least < RISKY && factor.aliased().all(is_dropped))
        .then(|| Arg::named("tol", Expr::number(rounded(least / 10.0, 1))))
}

/// Whether lme4's likelihood is Laplace's: it takes the expected curvature, which is the observed one only under a
/// canonical link with no further parameter.
fn is_lme4_exact(model: &Model) -> bool {
    model.family().is_none_or(|family| {
        matches!(
            (family.distribution, family.link),
            (Distribution::Binomial, Link::Logit) | (Distribution::Poisson, Link::Log)
        )
    })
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
