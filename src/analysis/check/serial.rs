//! The check of autocorrelation: along the rows, along a time column, and in the times of each subject.

use faer::Mat;

use super::columns::{Grouping, Time, partition};
use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::analysis::partition::Partition;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::numeric_codes::{is_among, words};
use crate::model::{Correlation, CorrelationStructure, Parts, StandardErrors};
use crate::num::distributions::{beta, normal_cdf, two_sided};
use crate::num::summary::{mean, order};
use crate::num::vector::dot;

const LEAST_AUTOCORRELATION: f64 = 0.15;
/// Shorter series, on average, cannot tell an autocorrelation from the subject's own level.
const LEAST_TIMES: f64 = 4.0;
/// A sample of the rows keeps runs of so many successive ones.
const RUN: usize = 500;

const NO_CORRELATION: &str = "no sign of serial correlation (Durbin-Watson)";

/// Rows in the order of a time that no subject has twice.
struct Series<'a> {
    time: &'a Time,
    /// With none, all the rows are one series.
    subjects: Option<&'a Grouping>,
    /// The rows by subject, and then by time.
    sequence: Vec<usize>,
}

pub(super) fn autocorrelation(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let given = subject.order.as_ref();
    // Residuals about a random part are not independent, so their order tells nothing unless it is a real one.
    let usual = match given {
        _ if model.is_binary() => None,
        Some(time) => along(subject, &Series { time, subjects: None, sequence: order(&time.values) }, 1)?,
        None if model.has_dependent_rows() || model.spec.parts.has_absorbed => None,
        None => along_rows(subject)?,
    };
    let times = given.map_or(&subject.columns.times[..], std::slice::from_ref);
    let all = Vec::from_iter(times.iter().filter_map(|time| series(subject, time)));
    let mut findings = Vec::new();
    for series in &all {
        findings.extend(along(subject, series, all.len())?);
    }
    findings.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    // A time column says more than the order of the rows, and has a remedy.
    let usual = usual
        .filter(|own| given.is_some() || findings.iter().all(|other| !other.is_fault() || other.verdict < own.verdict));
    Ok(Finding::worst(usual.into_iter().chain(findings)))
}

/// The series of a time: all the rows, or else the model's own groups, or the fewest others, in which it does not repeat.
fn series<'a>(subject: &'a Subject, time: &'a Time) -> Option<Series<'a>> {
    let by_time = order(&time.values);
    let repeats = |groups: &Partition| {
        let mut last = vec![f64::NAN; groups.classes()];
        by_time.iter().any(|&row| std::mem::replace(&mut last[groups.class(row)], time.values[row]) == time.values[row])
    };
    // Ages are times within a subject, but different subjects do not follow each other by age.
    let is_age = words(&time.column.to_string()).iter().any(|word| is_among(word, "age"));
    if !is_age && !repeats(&Partition::whole(by_time.len())) {
        return Some(Series { time, subjects: None, sequence: by_time });
    }
    let mut groupings = Vec::from_iter(subject.columns.groupings.iter().filter(|own| own.mean_size() >= LEAST_TIMES));
    groupings.sort_by_key(|own| (!own.is_random(), own.groups.classes()));
    let subjects = groupings.into_iter().find(|own| !repeats(&own.groups))?;
    let mut sequence = by_time;
    sequence.sort_by_key(|&row| subjects.groups.class(row));
    Some(Series { time, subjects: Some(subjects), sequence })
}

fn along_rows(subject: &Subject) -> Result<Option<Finding>> {
    let (test, rho) = durbin_watson(subject, &Vec::from_iter(0..subject.pearson.len()))?;
    let finding = test.finding(NO_CORRELATION, format!("the residuals of adjacent rows are correlated ({rho:.2})"));
    let allowed_by = match subject.model.spec.parts.standard_errors {
        StandardErrors::Clustered(_) => Some("the clustered standard errors, within clusters"),
        StandardErrors::NeweyWest { .. } => Some("the HAC standard errors"),
        _ => None,
    };
    // Sorting a file by its response is enough to bring this about.
    let finding = finding.map(|finding| finding.shown_by("index").handled_by(allowed_by).at_most_doubtful());
    Ok(finding.map(|finding| finding.adding(", which matters if the rows run in time or in groups")))
}

/// The finding for one of so many series that were `tried`.
fn along(subject: &Subject, series: &Series, tried: usize) -> Result<Option<Finding>> {
    let Series { time, subjects, sequence } = series;
    let parts = &subject.model.spec.parts;
    let (mut test, rho) = match subjects {
        Some(subjects) => within_subjects(&subject.pearson, sequence, &subjects.groups),
        None => durbin_watson(subject, sequence)?,
    };
    test.p_value = (tried as f64 * test.p_value).clamp(0.0, 1.0);
    // Fitting a random effect to neighbours leaves their residuals with a negative correlation.
    test.matters &= rho > 0.0 || !parts.has_random_terms;
    let column = &time.column;
    let key = subjects.map(Grouping::key);
    let place = key.as_ref().map_or(String::new(), |key| format!(" within each {key}"));
    let beyond = if parts.correlation.is_some() { ", beyond what the fitted correlation explains" } else { "" };
    let fault = format!("successive residuals along {column} are correlated ({rho:.2}){place}{beyond}");
    let clear =
        if subjects.is_some() { format!("no sign of serial correlation{place}") } else { NO_CORRELATION.into() };
    let Some(finding) = test.finding(&clear, fault) else { return Ok(None) };
    let allowed_by = match (&parts.standard_errors, subjects) {
        (StandardErrors::NeweyWest { .. }, _) => Some("the HAC standard errors"),
        (StandardErrors::Clustered(keys), Some(subjects)) => {
            let clusters = partition(subject.model, &[keys.items()[0].clone()], subject.progress)?;
            subjects.groups.is_within(&clusters).then_some("the clustered standard errors")
        }
        _ => None,
    };
    let mut runs = vec![0; sequence.len()];
    sequence.iter().enumerate().for_each(|(place, &row)| runs[row] = (place / RUN) as u32);
    let plot =
        [Arg::named("against", column.clone())].into_iter().chain(key.map(|key| Arg::named("by", key))).collect();
    let finding = Finding { plot, units: Some(Partition::new(runs.into_iter())), ..finding };
    Ok(Some(finding.handled_by(allowed_by).remedied_by(|| remedies(subject, column, *subjects))))
}

fn remedies(subject: &Subject, time: &Expr, subjects: Option<&Grouping>) -> [Option<Remedy>; 2] {
    let parts = &subject.model.spec.parts;
    let keys = subjects.map_or(Vec::new(), |subjects| subjects.keys.clone());
    let correlation = Some(Correlation { structure: CorrelationStructure::Ar1, time: time.clone(), subject: keys });
    let is_restricted = parts.is_restricted || !parts.has_dependent_rows();
    let autoregressive = (parts.correlation.is_none() && parts.named_family().is_none()).then(|| {
        subject
            .with_parts("let the errors follow an AR(1) process", Parts { correlation, is_restricted, ..parts.clone() })
    });
    let robust = match subjects {
        Some(subjects) => subject.clustered_by(subjects),
        None => subject.with_standard_errors(
            "use HAC standard errors",
            StandardErrors::NeweyWest { order: Some(time.clone()), lag: None },
        ),
    };
    [autoregressive, robust.map(Remedy::last_resort)]
}

/// The lag-1 correlation of the residuals about their subjects' means, against its moments when each subject's are
/// shuffled (Wald and Wolfowitz 1943, Ann. Math. Statist. 14, 378-388). Only a positive one is looked for.
fn within_subjects(residuals: &[f64], sequence: &[usize], subjects: &Partition) -> (Test, f64) {
    let [mut excess, mut variance, mut scale] = [0.0; 3];
    for rows in sequence.chunk_by(|&a, &b| subjects.class(a) == subjects.class(b)).filter(|rows| rows.len() > 2) {
        let mut own = Vec::from_iter(rows.iter().map(|&row| residuals[row]));
        let centre = mean(&own);
        own.iter_mut().for_each(|residual| *residual -= centre);
        let size = own.len() as f64;
        let squares = dot(&own, &own);
        excess += dot(&own[1..], &own[..own.len() - 1]) + squares / size;
        variance += (squares * (size - 2.0) / size).powi(2) / (size - 1.0);
        scale += squares * (size - 2.0) / size;
    }
    let rho = (excess / scale).min(0.99);
    let p_value = normal_cdf(-excess / variance.sqrt());
    (Test { statistic: rho, p_value, effect: rho, matters: rho >= LEAST_AUTOCORRELATION }, rho)
}

/// Durbin and Watson's d, with their beta approximation to its distribution (1971, Biometrika 58, 1-19); and the
/// correlation that it implies.
fn durbin_watson(subject: &Subject, sequence: &[usize]) -> Result<(Test, f64)> {
    let residuals = &subject.pearson;
    let d = sequence.windows(2).map(|pair| (residuals[pair[1]] - residuals[pair[0]]).powi(2)).sum::<f64>()
        / dot(residuals, residuals);
    let (mean, variance) = durbin_watson_moments(subject, sequence)?;
    let size = mean * (4.0 - mean) / variance - 1.0;
    let p_value = if sequence.len() > 5_000 {
        two_sided((d - mean) / variance.sqrt(), f64::INFINITY)
    } else {
        let tails = beta(d / (4.0 - d), size * mean / 4.0, size * (1.0 - mean / 4.0));
        2.0 * tails.lower.min(tails.upper)
    };
    let rho = (mean - d) / 2.0;
    Ok((Test { statistic: d, p_value, effect: rho.abs(), matters: rho.abs() >= LEAST_AUTOCORRELATION }, rho))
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
