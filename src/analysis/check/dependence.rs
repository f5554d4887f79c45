//! Checks of whether rows that are neighbours, in time or in space, have similar residuals.

use faer::Mat;

use super::{Finding, Subject, Test};
use crate::analysis::geostat::{Located, NEIGHBOURS, moran};
use crate::error::Result;
use crate::model::StandardErrors;
use crate::num::distributions::{beta, two_sided};
use crate::num::summary::order;
use crate::num::vector::dot;

const LEAST_MORAN: f64 = 0.05;
const LEAST_AUTOCORRELATION: f64 = 0.15;

/// Durbin and Watson's d, with their beta approximation to its distribution (1971, Biometrika 58, 1-19).
pub(super) fn autocorrelation(subject: &Subject) -> Result<Option<Finding>> {
    // Residuals about a random part are not independent, so their order tells nothing unless it is a real one.
    if subject.model.is_binary() || (subject.model.has_dependent_rows() && subject.order.is_none()) {
        return Ok(None);
    }
    let residuals = &subject.pearson;
    let n = subject.pearson.len();
    let sequence = subject.order.map_or_else(|| (0..n).collect(), order);
    let d = sequence.windows(2).map(|pair| (residuals[pair[1]] - residuals[pair[0]]).powi(2)).sum::<f64>()
        / dot(residuals, residuals);
    let (mean, variance) = durbin_watson_moments(subject, &sequence)?;
    let size = mean * (4.0 - mean) / variance - 1.0;
    let p_value = if n > 5_000 {
        two_sided((d - mean) / variance.sqrt(), f64::INFINITY)
    } else {
        let tails = beta(d / (4.0 - d), size * mean / 4.0, size * (1.0 - mean / 4.0));
        2.0 * tails.lower.min(tails.upper)
    };
    let rho = (mean - d) / 2.0;
    let test = Test { statistic: d, p_value, effect: rho.abs(), matters: rho.abs() >= LEAST_AUTOCORRELATION };
    let neighbours = if subject.order.is_some() { "successive residuals" } else { "the residuals of adjacent rows" };
    let clear = "no sign of serial correlation (Durbin-Watson)";
    let allowed_by = match subject.model.spec.parts.standard_errors {
        StandardErrors::Clustered(_) => Some("the clustered standard errors, within clusters"),
        StandardErrors::NeweyWest { .. } => Some("the HAC standard errors"),
        _ => None,
    };
    Ok(test.finding(clear, format!("{neighbours} are correlated ({rho:.2})")).map(|finding| {
        let finding = finding.handled_by(allowed_by);
        match subject.order {
            Some(_) => finding.adding(", so the standard errors mislead; model the trend, or use vcov = \"HAC\""),
            // Sorting a file by its response is enough to bring this about.
            None => finding.at_most_doubtful().adding(", which matters if the rows run in time or in groups"),
        }
    }))
}

/// The null mean and variance of d, from the first and second differences of the rows of `Q`. On many rows they are 2
/// and `4 / n`.
fn durbin_watson_moments(subject: &Subject, sequence: &[usize]) -> Result<(f64, f64)> {
    const MOST_ENTRIES: usize = 1_000_000;
    let model = subject.model;
    let n = sequence.len();
    let r_factor = &model.estimates.r_factor;
    let size = n as f64;
    if n * r_factor.rank() > MOST_ENTRIES || model.has_dependent_rows() {
        return Ok((2.0, 4.0 / size));
    }
    let rows = model.orthonormal_rows(model.fit.gradient(), subject.progress)?;
    let entry = |place: usize, j: usize| {
        rows[(j, sequence[place])] * model.working_weights().map_or(1.0, |weights| weights[sequence[place]].sqrt())
    };
    let differences = Mat::from_fn(n - 1, r_factor.rank(), |i, j| entry(i + 1, j) - entry(i, j));
    let difference = |i: Option<usize>, j: usize| i.filter(|&i| i < n - 1).map_or(0.0, |i| differences[(i, j)]);
    let second_differences =
        Mat::from_fn(n, r_factor.rank(), |i, j| difference(i.checked_sub(1), j) - difference(Some(i), j));
    let first = 2.0 * (size - 1.0) - differences.squared_norm_l2();
    let second = 2.0 * (3.0 * size - 4.0) - 2.0 * second_differences.squared_norm_l2()
        + (differences.transpose() * &differences).squared_norm_l2();
    let df = size - r_factor.rank() as f64;
    Ok((first / df, 2.0 * (second - first * first / df) / (df * (df + 2.0))))
}

pub(super) fn spatial_correlation(subject: &Subject) -> Result<Option<Finding>> {
    let (model, Some(coordinates)) = (subject.model, subject.coordinates) else { return Ok(None) };
    let located = Located::new(model, coordinates, subject.progress)?;
    let test = moran(model, &located, NEIGHBOURS.min(located.sites.len() / 3), subject.progress)?;
    let excess = test.statistic - test.expected;
    let test =
        Test { statistic: test.statistic, p_value: test.p_value, effect: excess, matters: excess >= LEAST_MORAN };
    let fault = format!("neighbours in space have similar residuals (Moran's I {:.2})", test.statistic);
    // The residuals of a spatial fit are decorrelated, so any correlation in them is some that it has missed.
    let consequence = match model.spec.parts.coordinates() {
        Some(_) => " beyond what the fitted covariance explains",
        None => ", so the standard errors mislead",
    };
    let finding = test.finding("no sign of spatial correlation (Moran's I)", fault);
    Ok(finding.map(|finding| finding.adding(consequence).remedied_by(|| [subject.spatial(coordinates)])))
}
