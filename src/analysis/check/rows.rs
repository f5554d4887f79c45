//! Checks of single rows: separation, outliers and influence.

use super::family::LEAST_DISPERSION;
use super::finding::PROBLEM_LEVEL;
use super::remedies::rows_text;
use super::{Finding, Subject, Test, Verdict};
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::model::{Parts, Penalty};
use crate::num::distributions::two_sided;
use crate::num::summary::greatest;
use crate::num::vector::dot;

/// More outliers than this are a matter of the distribution, not of rows.
const MOST_OUTLIERS: usize = 10;
/// A studentized residual of this size matters among any number of rows.
const LARGE_RESIDUAL: f64 = 6.0;
/// A row this many standard deviations from the fit without it may be a gross error, such as a slipped decimal point.
const GROSS_RESIDUAL: f64 = 8.0;
/// At this Cook's distance, deleting the row moves the estimates to about the edge of their 50% confidence region.
const LARGEST_COOKS_D: f64 = 1.0;

pub(super) fn separation(subject: &Subject) -> Result<Option<Finding>> {
    let estimates = &subject.model.estimates;
    let parts = &subject.model.spec.parts;
    let is_glm = parts.family.is_discrete() && !parts.has_dependent_rows();
    if estimates.separation.is_none() {
        return Ok(is_glm.then(|| {
            let advice = if parts.penalty.is_some() { "handled by Firth's fit" } else { "every estimate is finite" };
            Finding::by_rule(f64::NAN, Verdict::Ok, advice)
        }));
    }
    let names = listing(estimates.limits.iter().map(|limit| &estimates.names[limit.0]), 3);
    let advice = format!("some rows are predicted perfectly, so there is no finite estimate of {names}");
    let firth = Parts { penalty: Some(Penalty::Firth), ..parts.clone() };
    let firth = (is_glm && subject.model.family().exponential().is_some())
        .then(|| subject.with_parts("use Firth's fit", firth));
    Ok(Some(Finding::by_rule(f64::NAN, Verdict::Problem, advice).shown_by("observed").remedied_by(|| [firth])))
}

/// What a known scale must be multiplied by, so that overdispersion does not pass for outliers: the dispersion of the
/// rows other than `index`, if that is large enough to matter.
fn overdispersion_without(subject: &Subject, index: usize) -> f64 {
    let Subject { model, pearson, .. } = subject;
    if !model.family().has_fixed_variance() || model.is_binary() {
        return 1.0;
    }
    let own = pearson[index].powi(2) / (1.0 - subject.influence.leverage[index]);
    let dispersion = (dot(pearson, pearson) - own) / (model.dispersion_df() - 1.0);
    if dispersion >= LEAST_DISPERSION { dispersion } else { 1.0 }
}

/// The studentized residual of a row, with Bonferroni's p-value.
fn outlier_test(subject: &Subject, index: usize) -> Test {
    let model = subject.model;
    let is_known = model.family().has_known_scale();
    let df = if is_known { f64::INFINITY } else { model.effective_df_residual() - 1.0 };
    let rows = model.sample.len() as f64;
    let statistic = subject.influence.student_residual[index] / overdispersion_without(subject, index).sqrt();
    // Among very many rows, one that is merely improbable changes nothing.
    let least = (rows / 1_000.0).sqrt().min(LARGE_RESIDUAL);
    let p_value = (rows * two_sided(statistic, df)).clamp(0.0, 1.0);
    Test { statistic, p_value, effect: statistic.abs(), matters: statistic.abs() > least }
}

fn most_extreme(subject: &Subject, count: usize) -> Vec<usize> {
    greatest(subject.influence.student_residual.iter().map(|residual| residual.abs()), count)
}

/// The outliers that are a problem, worst first, as indices into the sample.
pub(super) fn outlying(subject: &Subject) -> Vec<usize> {
    let is_problem = |&index: &usize| outlier_test(subject, index).verdict() == Verdict::Problem;
    most_extreme(subject, MOST_OUTLIERS).into_iter().take_while(is_problem).collect()
}

/// The numbers of the rows that lie far enough from the fit to be gross errors.
pub(super) fn distant_rows(subject: &Subject) -> Vec<usize> {
    let is_distant = |&index: &usize| {
        let test = outlier_test(subject, index);
        test.effect > GROSS_RESIDUAL && test.p_value < PROBLEM_LEVEL
    };
    let indices = most_extreme(subject, MOST_OUTLIERS).into_iter().take_while(is_distant);
    indices.map(|index| subject.row_number(index)).collect()
}

pub(super) fn outliers(subject: &Subject) -> Result<Option<Finding>> {
    let Some(worst) = most_extreme(subject, 1).pop() else { return Ok(None) };
    let test = outlier_test(subject, worst);
    let row = subject.row_number(worst);
    let size = rounded_text(test.effect, 2);
    let rows = if test.verdict() == Verdict::Problem { outlying(subject) } else { Vec::new() };
    let fault = match Vec::from_iter(rows.into_iter().map(|index| subject.row_number(index))) {
        rows if rows.len() > 1 => format!("{} lie up to {size} standard deviations from the fit", rows_text(&rows)),
        _ if test.effect.is_infinite() => format!("row {row} is the only one off the fit"),
        _ => format!("row {row} lies {size} standard deviations from the fit"),
    };
    let finding = test.finding(&format!("no sign of an outlier; row {row} is the furthest"), fault);
    // A log or a root draws in only an upper tail, and one doubtful row is no reason to rescale all the others.
    let is_long_tail = test.statistic > 0.0 && test.verdict() == Verdict::Problem;
    let remedies = || {
        let transforms = [subject.transformed("log"), subject.power_law(None), subject.transformed("sqrt")];
        let for_tails = subject.with_heavy_tails().filter(|_| test.verdict() == Verdict::Problem);
        transforms.into_iter().filter(move |_| is_long_tail).chain([for_tails])
    };
    Ok(finding.map(|finding| finding.shown_by("qq").remedied_by(remedies)))
}

/// The largest Cook's distance. A row may be influential and quite right, and there is no test, so this is never more
/// than a doubt.
pub(super) fn influence(subject: &Subject) -> Result<Option<Finding>> {
    let Some(worst) = greatest(subject.influence.cooks_d.iter().copied(), 1).pop() else { return Ok(None) };
    let distance = subject.influence.cooks_d[worst] / overdispersion_without(subject, worst);
    Ok(Some(if distance > LARGEST_COOKS_D {
        let row = subject.row_number(worst);
        let advice = format!("row {row} steers the fit (Cook's distance {})", rounded_text(distance, 2));
        Finding::by_rule(distance, Verdict::Doubtful, advice).shown_by("leverage")
    } else {
        Finding::by_rule(distance, Verdict::Ok, "no sign that one row steers the fit (Cook)")
    }))
}
