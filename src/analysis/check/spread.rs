//! Checks of how the response varies about the fit.

use super::{ALPHA, Finding, Subject};
use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::{Covariance, Distribution, Errors, Family, Kind};
use crate::num::distributions::chi_square;
use crate::num::summary::{correlation, mean, sum_of_squares};
use crate::num::{Extended, normality as tests, regress};

/// A variance that moves by a fifth of itself, root mean square, changes standard errors by a few percent at most.
const LEAST_VARIATION: f64 = 0.2;
/// Standard errors are then too small by a seventh.
const LEAST_DISPERSION: f64 = 1.3;
const LEAST_SKEW: f64 = 0.6;
const LEAST_KURTOSIS: f64 = 1.5;

pub(super) fn normality(subject: &Subject) -> Result<Option<Finding>> {
    let is_normal_model = subject.model.family().is_none_or(|family| family.distribution == Distribution::Gaussian);
    let Some((method, test)) = is_normal_model.then(|| tests::normality(&subject.pearson)).flatten() else {
        return Ok(None);
    };
    let (residuals, centre) = (&subject.pearson, mean(&subject.pearson));
    let moment = |power: i32| {
        residuals.iter().map(|residual| (residual - centre).powi(power)).sum::<f64>() / residuals.len() as f64
    };
    let (skew, kurtosis) = (moment(3) / moment(2).powf(1.5), moment(4) / moment(2).powi(2) - 3.0);
    let finding = Finding::passing(test.statistic, test.p_value, &format!("the residuals look normal ({method})"));
    let shape = match (skew, kurtosis) {
        _ if test.p_value >= ALPHA => return Ok(Some(finding)),
        (LEAST_SKEW.., _) => "are skewed upwards",
        _ if skew < -LEAST_SKEW => "are skewed downwards",
        (_, LEAST_KURTOSIS..) => "have heavy tails",
        _ => return Ok(Some(finding)),
    };
    if matches!(subject.model.estimates.covariance, Covariance::Sandwich(_)) {
        return Ok(Some(Finding {
            advice: format!("the residuals {shape}; handled: the robust errors do not assume normality"),
            ..finding
        }));
    }
    let remedies =
        [subject.transformed("log"), subject.transformed("sqrt"), subject.without(&subject.outliers), robust(subject)];
    Ok(Some(finding.problem(format!("the residuals {shape}"), remedies)))
}

fn robust(subject: &Subject) -> Option<super::Remedy> {
    let has_full_leverage = subject.influence.std_residual.iter().any(|residual| residual.is_nan());
    let errors = Errors::Robust(if has_full_leverage { "HC1" } else { "HC3" });
    (subject.model.spec.kind == Kind::LM).then(|| subject.with_kind("use robust standard errors", Kind::Lm { errors }))
}

/// Koenker's (1981, J. Econometrics 17, 107-112) form of Breusch and Pagan's test: squared residuals on the regressors.
pub(super) fn constant_variance(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    if !subject.has_continuous_response() {
        return Ok(None);
    }
    let squares: Vec<f64> = subject.pearson.iter().map(|residual| residual * residual).collect();
    let regressors =
        Extended::new(model.fit.gradient(), usize::from(!model.fit.gradient().layout().intercept), |_, _, ones| {
            ones.fill(1.0)
        });
    let triangle = regress(&regressors, Some(&squares), None, subject.progress)?;
    let (n, df, total) = (squares.len() as f64, triangle.rank() as f64 - 1.0, sum_of_squares(&squares));
    if df < 1.0 {
        return Ok(None);
    }
    let statistic = n * (1.0 - triangle.rss / total).max(0.0);
    let finding = Finding::passing(statistic, chi_square(statistic, df).upper, "the spread is even (Breusch-Pagan)");
    let variation = ((statistic - df).max(0.0) * total).sqrt() / n / mean(&squares);
    if finding.p_value >= ALPHA || variation < LEAST_VARIATION || finding.p_value.is_nan() {
        return Ok(Some(finding));
    }
    if matches!(model.estimates.covariance, Covariance::Sandwich(_)) {
        return Ok(Some(Finding { advice: "the spread is uneven; handled by the robust errors".into(), ..finding }));
    }
    let grows = correlation(&squares, &model.fitted) > 0.5 * (statistic / n).sqrt();
    let if_growing = |function| subject.transformed(function).filter(|_| grows);
    let remedies = [if_growing("log"), if_growing("sqrt"), subject.without(&subject.outliers), robust(subject)];
    Ok(Some(
        finding.problem(if grows { "the spread grows with the fit" } else { "the spread is uneven" }.into(), remedies),
    ))
}

pub(super) fn overdispersion(subject: &Subject) -> Result<Option<Finding>> {
    // One trial's variance follows from its mean.
    let Some(family) = subject.model.family().filter(|family| family.is_discrete() && !subject.model.is_binary())
    else {
        return Ok(None);
    };
    let (dispersion, df) = (subject.dispersion(), subject.model.df_residual() as f64);
    let finding = Finding::passing(
        dispersion,
        chi_square(dispersion * df, df).upper,
        "the counts vary no more than the family allows",
    );
    if family.is_quasi() || family.distribution == Distribution::NegativeBinomial {
        return Ok(Some(Finding { advice: format!("handled by the {} family", family.name), ..finding }));
    }
    if finding.p_value >= ALPHA || dispersion < LEAST_DISPERSION {
        return Ok(Some(finding));
    }
    let refit = |name: &str| {
        let family = Family::new(name, Some(family.link.name())).ok()?;
        Some(subject.with_kind(&format!("use the {name} family"), subject.model.spec.kind.with_family(family)))
    };
    let advice = format!(
        "the counts vary {} times as much as a {} allows, so the errors are too small",
        rounded_text(dispersion, 2),
        family.name
    );
    Ok(Some(finding.problem(
        advice,
        if subject.model.is_binomial() {
            [refit("quasibinomial"), None]
        } else {
            [refit("negbin"), refit("quasipoisson")]
        },
    )))
}
