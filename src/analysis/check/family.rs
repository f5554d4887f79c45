//! Checks of the family: a bounded response under a normal one, overdispersion, and extra zeros.

use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::error::Result;
use crate::lang::{Expr, Op, rounded_text};
use crate::model::numeric_codes::{is_among, words};
use crate::model::{Parts, Spec};
use crate::num::by_row;
use crate::num::distributions::{chi_square, normal_cdf};
use crate::num::summary::{range, sum};
use crate::num::vector::dot;

/// At this dispersion, standard errors are too small by a seventh.
pub(super) const LEAST_DISPERSION: f64 = 1.3;
/// The least share of a normal fit's probability on impossible values, or of the rows in extra zeros, that matters.
const LEAST_SHARE: f64 = 0.02;
const MOST_RATING: f64 = 12.0;
const RATINGS: &str = "rating score grade scale class severity sev rank note";
const PERCENTAGES: &str = "pct perc percent percentage severity sev incidence cover germination mortality";

/// What the values of a response look like.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Binary,
    Proportions,
    Percentages,
    Ratings,
    Counts,
}

impl Measure {
    fn of(name: &str, y: &[f64]) -> Option<Measure> {
        let (low, high) = range(y);
        let says = |list: &str| words(name).iter().any(|word| is_among(word, list));
        let is_whole = y.iter().all(|y| y.fract() == 0.0);
        let median_is_at_most = |limit: f64| 2 * y.iter().filter(|&&y| y <= limit).count() >= y.len();
        // Prices and weights are often whole too, but far from zero.
        let is_counted = || median_is_at_most(if low == 0.0 || says("count n number") { 100.0 } else { 10.0 });
        Some(match () {
            _ if low < 0.0 => return None,
            _ if high <= 1.0 && is_whole => Measure::Binary,
            _ if high <= 1.0 => Measure::Proportions,
            _ if is_whole && high <= MOST_RATING && (says(RATINGS) || (low == 1.0 && high <= 10.0)) => Measure::Ratings,
            _ if high <= 100.0 && (says(PERCENTAGES) || name.contains('%') || (low, high) == (0.0, 100.0)) => {
                Measure::Percentages
            }
            _ if is_whole && is_counted() => Measure::Counts,
            _ => return None,
        })
    }

    /// The noun, the least and greatest values that round to a possible one, and words for the others.
    fn limits(self, y: &[f64]) -> (&'static str, f64, f64, &'static str) {
        let (low, high) = range(y);
        match self {
            Measure::Binary => ("only 0 and 1", 0.0, 1.0, "outside them"),
            Measure::Proportions => ("proportions", 0.0, 1.0, "outside 0 to 1"),
            Measure::Percentages => ("percentages", 0.0, 100.0, "outside 0 to 100"),
            Measure::Ratings => ("ratings", low - 0.5, high + 0.5, "off their scale"),
            Measure::Counts => ("counts", -0.5, f64::INFINITY, "below zero"),
        }
    }
}

/// The share of a normal fit's probability that lies on impossible values. The p-value is the chance, under that fit,
/// that no row would have one.
pub(super) fn family(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let response = &model.sample.response;
    let applies = subject.has_plain_response() && model.spec.parts.dispersion.is_none();
    let Some(measure) = applies.then(|| Measure::of(&response.label, &response.values)).flatten() else {
        return Ok(None);
    };
    let (noun, low, high, beyond) = measure.limits(&response.values);
    let residuals = model.residuals();
    let squares = residuals.iter().enumerate().map(|(row, residual)| model.sample.weight(row) * residual * residual);
    let variance = squares.sum::<f64>() / subject.residual_df();
    let outside: Vec<f64> = by_row(residuals.len(), |row| {
        let deviation = (variance / model.sample.weight(row)).sqrt();
        normal_cdf((low - model.fitted[row]) / deviation) + normal_cdf((model.fitted[row] - high) / deviation)
    });
    let share = sum(&outside) / outside.len() as f64;
    let p_value = outside.iter().map(|chance| (-chance.min(1.0)).ln_1p()).sum::<f64>().exp();
    let test = Test { statistic: share, p_value, effect: share, matters: share >= LEAST_SHARE };
    let name = &response.label;
    let fault =
        format!("{name} holds {noun}, and a normal fit puts {}% of them {beyond}", rounded_text(100.0 * share, 2));
    let remedies = || match measure {
        Measure::Binary => vec![subject.with_family("binomial")],
        Measure::Proportions if model.sample.weights.is_some() => {
            vec![subject.with_family("binomial"), subject.with_family("betabinomial"), subject.with_family("beta")]
        }
        Measure::Proportions => vec![subject.with_family("beta")],
        Measure::Percentages => vec![subject.with_family("beta").and_then(as_proportions)],
        Measure::Ratings => vec![subject.with_family("ordinal")],
        Measure::Counts => {
            let is_poisson = dot(&residuals, &residuals) < LEAST_DISPERSION * sum(&response.values);
            vec![subject.with_family("poisson").filter(|_| is_poisson), subject.with_family("negbin")]
        }
    };
    // A linear probability model is a considered choice.
    let provision = subject.robust_standard_errors().filter(|_| measure == Measure::Binary);
    let finding = test.finding(&format!("no sign that a normal fit misleads for these {noun}"), fault);
    Ok(finding.map(|finding| finding.shown_by("observed").handled_by(provision).remedied_by(remedies)))
}

fn as_proportions(remedy: Remedy) -> Option<Remedy> {
    let (Some(y), right) = remedy.spec.formula.as_formula()? else { return None };
    let share = Expr::binary(Op::Divide, y.clone(), Expr::number(100.0));
    let words = format!("{} for {share}", remedy.words);
    let formula = Expr::binary(Op::Tilde, share, right.clone());
    Some(Remedy { words, spec: Spec { formula, ..remedy.spec.clone() }, ..remedy })
}

/// Whether the response is counted, with more than one trial, whose variance would follow from its mean.
fn is_of_counts(subject: &Subject) -> bool {
    subject.model.family().is_discrete() && !subject.model.family().is_ordinal() && !subject.model.is_binary()
}

pub(super) fn overdispersion(subject: &Subject) -> Result<Option<Finding>> {
    if !is_of_counts(subject) {
        return Ok(None);
    }
    let family = subject.model.family();
    let df = subject.residual_df();
    let dispersion = dot(&subject.pearson, &subject.pearson) / df;
    let p_value = chi_square(dispersion * df, df).upper;
    let test =
        Test { statistic: dispersion, p_value, effect: dispersion - 1.0, matters: dispersion >= LEAST_DISPERSION };
    let assumed = family.name().trim_start_matches("quasi");
    let fault = format!("the counts vary {} times as much as the {assumed} family allows", rounded_text(dispersion, 2));
    let Some(finding) = test.finding("no sign of overdispersion (Pearson's chi-square)", fault) else {
        return Ok(None);
    };
    let finding = finding.shown_by("qq");
    if family.kind.parameters.iter().any(|parameter| parameter.at_infinity.is_some()) {
        // Under the long tail of a family that has its own dispersion, Pearson's statistic varies more than a chi-square does.
        return Ok(Some(finding.at_most_doubtful()));
    }
    let own_dispersion = family.is_quasi().then(|| format!("the {} family", family.name()));
    let [wider, quasi] =
        if family.is_binomial() { ["betabinomial", "quasibinomial"] } else { ["negbin", "quasipoisson"] };
    let remedies = || [subject.with_family(wider), subject.with_family(quasi).map(Remedy::last_resort)];
    Ok(Some(finding.handled_by(own_dispersion.as_deref().or(subject.robust_standard_errors())).remedied_by(remedies)))
}

/// The number of zeros against the number that the fit implies. Estimating the fit draws the two together, so the test
/// errs towards finding nothing.
pub(super) fn zeros(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let generalized = model.fit.generalized().filter(|own| is_of_counts(subject) && !own.family.is_quasi());
    let Some(generalized) = generalized else { return Ok(None) };
    let observed = model.sample.response.values.iter().filter(|&&y| y == 0.0).count() as f64;
    let chances: Vec<f64> = by_row(model.sample.len(), |row| model.cdf(generalized, row, 0.0).lower);
    let expected = sum(&chances);
    let variance = (expected - dot(&chances, &chances)).max(f64::MIN_POSITIVE);
    // With few zeros expected, their number is nearer to a Poisson than to a normal variable.
    let poisson = if observed > 0.0 { chi_square(2.0 * expected, 2.0 * observed).lower } else { 1.0 };
    let normal = normal_cdf((expected - observed + 0.5) / variance.sqrt());
    let p_value = if expected < 10.0 { poisson } else { normal };
    let excess = (observed - expected) / chances.len() as f64;
    let statistic = if observed == 0.0 { 0.0 } else { observed / expected };
    let test = Test { statistic, p_value, effect: excess, matters: excess >= LEAST_SHARE };
    let fault = format!("{observed} counts are zero, where the fit expects {}", rounded_text(expected, 2));
    let inflated = |parts: &Parts| Parts { zero: Some(Expr::unary(Op::Tilde, Expr::number(1.0))), ..parts.clone() };
    let remedies = || {
        let by_terms = model.design().ok().map(|design| {
            let terms = design.formula.terms.iter().filter(|term| design.formula.smooth_in(term).is_none());
            let terms = terms.map(|term| design.formula.term_expr(term)).reduce(|a, b| Expr::binary(Op::Add, a, b));
            Parts { zero: terms.map(|terms| Expr::unary(Op::Tilde, terms)), ..model.spec.parts.clone() }
        });
        if model.spec.parts.zero.is_some() {
            let by_terms = by_terms.filter(|parts| parts.zero.is_some() && model.spec.parts == inflated(parts));
            return vec![by_terms.map(|parts| subject.with_parts("let the extra zeros depend on the terms", parts))];
        }
        let is_narrow = model.family().has_fixed_variance();
        let wider = subject.with_family(if model.is_binomial() { "betabinomial" } else { "negbin" });
        let both = wider
            .filter(|_| is_narrow)
            .map(|wider| subject.with_parts(&format!("{} with extra zeros", wider.words), inflated(&wider.spec.parts)));
        vec![Some(subject.with_parts("allow for extra zeros", inflated(&model.spec.parts))), both]
    };
    let finding = test.finding("no sign of more zeros than the fit implies", fault);
    Ok(finding.map(|finding| {
        finding.shown_by("rootogram").handled_by(subject.robust_standard_errors()).remedied_by(remedies)
    }))
}
