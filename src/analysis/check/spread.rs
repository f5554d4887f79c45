//! Checks of the residuals' distribution: normality, constant variance and overdispersion.

use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::Family;
use crate::num::distributions::chi_square;
use crate::num::summary::{correlation, mean, sum_of_squares};
use crate::num::{Extended, normality as tests, regress};

/// A variance that moves by a fifth of itself, root mean square, changes standard errors by a few percent at most.
const LEAST_VARIATION: f64 = 0.2;
/// At this dispersion, standard errors are too small by a seventh.
pub(super) const LEAST_DISPERSION: f64 = 1.3;
const LEAST_SKEW: f64 = 0.6;
const LEAST_KURTOSIS: f64 = 1.5;
/// No distribution with a single peak has an excess kurtosis much below the uniform's -1.2.
const BIMODAL_KURTOSIS: f64 = -1.4;

pub(super) fn normality(subject: &Subject) -> Result<Option<Finding>> {
    let is_normal_model = subject.model.family().is_normal();
    let Some((method, test)) = is_normal_model.then(|| tests::normality(&subject.pearson)).flatten() else {
        return Ok(None);
    };
    let residuals = &subject.pearson;
    let centre = mean(&subject.pearson);
    let moment = |power: i32| {
        residuals.iter().map(|residual| (residual - centre).powi(power)).sum::<f64>() / residuals.len() as f64
    };
    let skew = moment(3) / moment(2).powf(1.5);
    let kurtosis = moment(4) / moment(2).powi(2) - 3.0;
    let effect = (skew.abs() / LEAST_SKEW).max(kurtosis / LEAST_KURTOSIS).max(kurtosis / BIMODAL_KURTOSIS);
    let shape = match (skew, kurtosis) {
        (LEAST_SKEW.., _) => "are skewed upwards",
        _ if skew <= -LEAST_SKEW => "are skewed downwards",
        (_, LEAST_KURTOSIS..) => "have heavy tails",
        (_, ..=BIMODAL_KURTOSIS) => "fall into clumps",
        _ => "depart from a normal distribution",
    };
    let test = Test { statistic: test.statistic, p_value: test.p_value, effect, matters: effect >= 1.0 };
    let finding = test.finding(&format!("no sign of skew or heavy tails ({method})"), format!("the residuals {shape}"));
    let remedies = || {
        let link = subject.with_log_link().filter(|_| subject.has_only_factors());
        [link, subject.transformed("log"), subject.transformed("sqrt")]
            .map(|remedy| remedy.filter(|_| skew >= LEAST_SKEW))
    };
    Ok(finding.map(|finding| finding.handled_by(subject.robust_standard_errors()).remedied_by(remedies)))
}

/// Koenker's (1981, J. Econometrics 17, 107-112) form of Breusch and Pagan's test: squared residuals on the regressors.
pub(super) fn constant_variance(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    if model.family().is_discrete() {
        return Ok(None);
    }
    let squares: Vec<f64> = subject.pearson.iter().map(|residual| residual * residual).collect();
    let regressors =
        Extended::new(model.fit.gradient(), usize::from(!model.fit.gradient().layout().intercept), |_, _, ones| {
            ones.fill(1.0)
        });
    let r_factor = regress(&regressors, Some(&squares), None, subject.progress)?;
    let n = squares.len() as f64;
    let df = r_factor.rank() as f64 - 1.0;
    let total = sum_of_squares(&squares);
    if df < 1.0 {
        return Ok(None);
    }
    let statistic = n * (1.0 - r_factor.rss / total).max(0.0);
    let variation = ((statistic - df).max(0.0) * total).sqrt() / n / mean(&squares);
    let p_value = chi_square(statistic, df).upper;
    let test = Test { statistic, p_value, effect: variation, matters: variation >= LEAST_VARIATION };
    let grows = correlation(&squares, &model.fitted) > 0.5 * (statistic / n).sqrt();
    let fault = if grows { "the spread grows with the fit" } else { "the spread is uneven" };
    let remedies = || {
        let if_growing = |remedy: Option<Remedy>| remedy.filter(|_| grows);
        let [log, root] = ["log", "sqrt"].map(|function| if_growing(subject.transformed(function)));
        let robust = subject.with_robust_standard_errors();
        let link = if_growing(subject.with_log_link());
        if subject.has_only_factors() { [robust, link, log, root] } else { [log, root, robust, link] }
    };
    let finding = test.finding("no sign of an uneven spread (Breusch-Pagan)", fault.into());
    Ok(finding.map(|finding| finding.handled_by(subject.robust_standard_errors()).remedied_by(remedies)))
}

pub(super) fn overdispersion(subject: &Subject) -> Result<Option<Finding>> {
    // One trial's variance follows from its mean.
    let Some(family) = Some(subject.model.family()).filter(|family| family.is_discrete() && !subject.model.is_binary())
    else {
        return Ok(None);
    };
    let dispersion = subject.dispersion();
    let df = subject.model.dispersion_df();
    let p_value = chi_square(dispersion * df, df).upper;
    let test =
        Test { statistic: dispersion, p_value, effect: dispersion - 1.0, matters: dispersion >= LEAST_DISPERSION };
    let assumed = family.name().trim_start_matches("quasi");
    let fault = format!("the counts vary {} times as much as the {assumed} family allows", rounded_text(dispersion, 2));
    let own_dispersion = family.is_quasi().then(|| format!("the {} family", family.name()));
    let refit = |name: &&str| {
        let family = Family::new(name, Some(family.link.name())).ok()?;
        // Random effects and spatial covariances need a likelihood, which a quasi family lacks.
        let allows = !family.is_quasi() || !subject.model.has_dependent_rows();
        allows.then(|| {
            subject.with_parts(&format!("use the {name} family"), subject.model.spec.parts.with_family(family))
        })
    };
    let families: &[&str] = match (family.is_binomial(), family.is_zero_inflated()) {
        (true, true) => &["betabinomial"],
        (true, false) => &["quasibinomial"],
        (false, true) => &["negbin"],
        (false, false) => &["negbin", "quasipoisson"],
    };
    let finding = test.finding("no sign of overdispersion (Pearson's chi-square)", fault);
    if family.kind.parameters.iter().any(|parameter| parameter.at_infinity.is_some()) {
        // Under the long tail of a family that has its own dispersion, Pearson's statistic varies more than a chi-square does.
        return Ok(finding.map(Finding::at_most_doubtful));
    }
    Ok(finding.map(|finding| {
        finding
            .handled_by(own_dispersion.as_deref().or(subject.robust_standard_errors()))
            .adding(", so the standard errors are too small")
            .remedied_by(|| families.iter().map(refit))
    }))
}
