//! Checks of single rows, and of their order.

use faer::Mat;

use super::{ALPHA, Finding, Subject};
use crate::analysis::geostat::{Located, NEIGHBOURS, moran};
use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::{Errors, Kind};
use crate::num::distributions::{beta, two_sided};
use crate::num::summary::{greatest, order};
use crate::num::vector::dot;

/// More outliers than this are a matter of the distribution, not of rows.
const MOST_OUTLIERS: usize = 10;
const GROSS_RESIDUAL: f64 = 6.0;
/// The estimates then move to about the edge of their 50% confidence region.
const LARGEST_COOKS_D: f64 = 1.0;
const LEAST_MORAN: f64 = 0.05;
const LEAST_AUTOCORRELATION: f64 = 0.15;

pub(super) fn separation(subject: &Subject) -> Result<Option<Finding>> {
    let Kind::Glm { family, firth } = subject.model.spec.kind else { return Ok(None) };
    let finding =
        Finding::ok(f64::NAN, f64::NAN, if firth { "handled by Firth's fit" } else { "every estimate is finite" });
    let limits = &subject.model.estimates.limits;
    if limits.is_empty() {
        return Ok(family.is_discrete().then_some(finding));
    }
    let names = crate::error::listing(limits.iter().map(|limit| &subject.model.estimates.names[limit.0]), 3);
    let firth = subject.with_kind("use Firth's fit", Kind::Glm { family, firth: true });
    Ok(Some(finding.problem(
        format!("some rows are predicted perfectly, so there is no finite estimate of {names}"),
        [Some(firth)],
    )))
}

/// What a known scale must be widened by, so that overdispersion does not pass for outliers.
fn excess_spread(subject: &Subject) -> f64 {
    let is_known = subject.model.family().is_some_and(|family| !family.has_further_parameter());
    if is_known && !subject.model.is_binary() { subject.dispersion().max(1.0) } else { 1.0 }
}

/// Bonferroni's p-value for a studentized residual.
fn outlier_p(subject: &Subject, index: usize) -> f64 {
    let model = subject.model;
    let df = if model.family().is_some_and(|family| family.has_known_scale()) {
        f64::INFINITY
    } else {
        model.df_residual() as f64 - 1.0
    };
    (model.sample.len() as f64
        * two_sided(subject.influence.student_residual[index] / excess_spread(subject).sqrt(), df))
    .min(1.0)
}

fn most_extreme(subject: &Subject, count: usize) -> Vec<usize> {
    greatest(subject.influence.student_residual.iter().map(|residual| residual.abs()), count)
}

pub(super) fn gross_outliers(subject: &Subject) -> Vec<usize> {
    // Among very many rows, one that is merely improbable changes nothing.
    let least = (subject.pearson.len() as f64 / 1_000.0).sqrt().min(GROSS_RESIDUAL);
    let is_gross =
        |&index: &usize| outlier_p(subject, index) < ALPHA && subject.influence.student_residual[index].abs() > least;
    most_extreme(subject, MOST_OUTLIERS).into_iter().take_while(is_gross).collect()
}

pub(super) fn outliers(subject: &Subject) -> Result<Option<Finding>> {
    let Some(worst) = most_extreme(subject, 1).pop() else { return Ok(None) };
    let size = subject.influence.student_residual[worst];
    let finding = Finding::ok(
        size,
        outlier_p(subject, worst),
        format!("none; the largest residual is in row {}", subject.row_number(worst)),
    );
    let (rows, size) = (subject.rows_text(&subject.outliers), rounded_text(size.abs(), 2));
    let advice = match subject.outliers.len() {
        0 => return Ok(Some(finding)),
        1 => format!("{rows} lies {size} standard deviations from the fit"),
        _ => format!("{rows} lie up to {size} standard deviations from the fit"),
    };
    Ok(Some(finding.problem(advice, [subject.without(&subject.outliers)])))
}

pub(super) fn influence(subject: &Subject) -> Result<Option<Finding>> {
    let Some(worst) = greatest(subject.influence.cooks_d.iter().copied(), 1).pop() else { return Ok(None) };
    let distance = subject.influence.cooks_d[worst];
    let finding = Finding::ok(distance, f64::NAN, "no row steers the fit (largest Cook's distance)");
    let advice =
        format!("row {} steers the fit (Cook's distance {})", subject.row_number(worst), rounded_text(distance, 2));
    Ok(Some(if distance / excess_spread(subject) > LARGEST_COOKS_D {
        finding.problem(advice, [subject.without(&[worst])])
    } else {
        finding
    }))
}

/// Durbin and Watson's d, with their beta approximation to its distribution (1971, Biometrika 58, 1-19).
pub(super) fn autocorrelation(subject: &Subject) -> Result<Option<Finding>> {
    // Residuals about a random part are not independent, so their order tells nothing unless it is a real one.
    if subject.model.is_binary() || (subject.model.correlated().is_some() && subject.order.is_none()) {
        return Ok(None);
    }
    let (residuals, n) = (&subject.pearson, subject.pearson.len());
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
    let (finding, lag) =
        (Finding::passing(d, p_value, "neighbouring residuals are unrelated (Durbin-Watson)"), (mean - d) / 2.0);
    Ok(Some(match subject.order {
        _ if p_value >= ALPHA || p_value.is_nan() || lag.abs() < LEAST_AUTOCORRELATION => finding,
        None => Finding { advice: "neighbours are related, which sorting can fake; order = tests a real order".into(), ..finding },
        _ if matches!(subject.model.spec.kind, Kind::Lm { errors: Errors::Clustered(_) }) => Finding { advice: "handled, within clusters".into(), ..finding },
        _ => finding.problem(format!("neighbouring residuals are correlated ({lag:.2}), so the errors mislead; model the trend, or use cluster ="), []),
    }))
}

/// The mean and variance of d, from the differences of the orthonormal columns. On many rows they no longer matter.
fn durbin_watson_moments(subject: &Subject, sequence: &[usize]) -> Result<(f64, f64)> {
    const MOST_ENTRIES: usize = 1_000_000;
    let (model, n) = (subject.model, sequence.len());
    let (triangle, size) = (&model.estimates.triangle, n as f64);
    if n * triangle.rank() > MOST_ENTRIES || model.correlated().is_some() {
        return Ok((2.0, 4.0 / size));
    }
    let rows = model.orthonormal_rows(model.fit.gradient(), subject.progress)?;
    let entry = |place: usize, j: usize| {
        rows[(j, sequence[place])] * model.working_weights().map_or(1.0, |weights| weights[sequence[place]].sqrt())
    };
    let steps = Mat::from_fn(n - 1, triangle.rank(), |i, j| entry(i + 1, j) - entry(i, j));
    let step = |i: Option<usize>, j: usize| i.filter(|&i| i < n - 1).map_or(0.0, |i| steps[(i, j)]);
    let turns = Mat::from_fn(n, triangle.rank(), |i, j| step(i.checked_sub(1), j) - step(Some(i), j));
    let first = 2.0 * (size - 1.0) - steps.squared_norm_l2();
    let second =
        2.0 * (3.0 * size - 4.0) - 2.0 * turns.squared_norm_l2() + (steps.transpose() * &steps).squared_norm_l2();
    let df = size - triangle.rank() as f64;
    Ok((first / df, 2.0 * (second - first * first / df) / (df * (df + 2.0))))
}

pub(super) fn spatial_correlation(subject: &Subject) -> Result<Option<Finding>> {
    let (model, Some(coordinates)) = (subject.model, subject.coordinates) else { return Ok(None) };
    let located = Located::new(model, coordinates, subject.progress)?;
    let test = moran(model, &located, NEIGHBOURS.min(located.sites.len() / 3), subject.progress)?;
    let finding = Finding::passing(test.statistic, test.p_value, "neighbours in space are unrelated (Moran's I)");
    if model.spec.kind.coordinates().is_some() {
        return Ok(Some(Finding { advice: "handled by the spatial covariance".into(), ..finding }));
    }
    if test.p_value >= ALPHA || test.statistic - test.expected < LEAST_MORAN || test.p_value.is_nan() {
        return Ok(Some(finding));
    }
    Ok(Some(finding.problem(
        format!("neighbours in space have similar residuals (Moran's I {:.2}), so the errors mislead", test.statistic),
        [subject.spatial(coordinates)],
    )))
}
