//! What the report of any fit with a family must say.

use crate::error::{counted, listing};
use crate::lang::rounded_text;
use crate::model::family::Parameter;
use crate::model::{Family, Model, Parts, Penalty, Spec};
use crate::num::distributions::chi_square;
use crate::num::vector::dot;
use crate::report::Note;

/// With a smaller dispersion, standard errors are too small by under 15%.
const DISPERSION_THAT_MATTERS: f64 = 1.3;
const OVERDISPERSION_LEVEL: f64 = 0.01;
/// A fitted mean this close to the end of its range is on the boundary.
const AT_BOUNDARY: f64 = 1e-7;

pub fn family_notes(model: &Model) -> Vec<Note> {
    let family = model.family();
    let own = [separation(model), overdispersion(model, family).map(Note::persisting), boundary(family, &model.fitted)];
    model
        .estimates
        .aliased_note()
        .into_iter()
        .chain(own.into_iter().flatten())
        .chain(near_separation(model))
        .chain(ordered_beta(model))
        .chain(infinite_parameters(family))
        .chain(frequency_weights(model))
        .collect()
}

/// A penalty keeps a smooth finite where it parts the outcomes, but its standard errors are then huge.
fn near_separation(model: &Model) -> Option<Note> {
    const SHARE_THAT_MATTERS: f64 = 0.2;
    if !model.has_smooths() || model.estimates.separation.is_some() {
        return None;
    }
    let family = model.family();
    let rows = model.sample.response.values.iter().zip(model.predictor().iter());
    let count = rows.filter(|&(&y, &eta)| super::is_near_boundary(family, y, eta)).count();
    let message = format!(
        "the fit predicts {} all but perfectly, so the smooths' p-values and bands may be far too large; drop1() tests \
         them by likelihood ratio",
        counted(count, "row")
    );
    let matters = count as f64 > SHARE_THAT_MATTERS * model.sample.len() as f64;
    matters.then(|| Note::warning("near_separation", message).persisting())
}

fn ordered_beta(model: &Model) -> Option<Note> {
    let of_end = |end: f64| {
        let count = model.sample.response.values.iter().filter(|&&y| y == end).count();
        (count > 0).then(|| format!("{end} in {}", counted(count, "row")))
    };
    model.family().is_ordered_beta().then(|| {
        let message = format!(
            "the response is exactly {}, so this is the ordered beta, whose predictor also gives the chances of the ends",
            [0.0, 1.0].into_iter().filter_map(of_end).collect::<Vec<_>>().join(" and ")
        );
        Note::info("ordered_beta", message)
    })
}

fn separation(model: &Model) -> Option<Note> {
    let estimates = &model.estimates;
    let describe = |&(column, limit): &(usize, f64)| {
        let limit = match limit {
            f64::INFINITY => "Inf",
            f64::NEG_INFINITY => "-Inf",
            _ => "undetermined",
        };
        format!("{} is {limit}", estimates.names[column])
    };
    let rows = counted(estimates.separation.as_ref()?.count(), "row");
    let limits = estimates.limits.iter().filter(|limit| limit.0 >= model.first_reported());
    let cause = match model.family() {
        family if family.is_ordinal() => "the terms rule some classes out for some rows".into(),
        family if family.is_for_censoring() => format!("{rows} of some group are all censored on one side"),
        _ => format!("the model predicts {rows} perfectly"),
    };
    let message = format!("separation: {cause}, so {}", listing(limits.map(describe), 12));
    let parts = &model.spec.parts;
    if parts.has_robust_errors() {
        return Some(Note::warning("separation", message));
    }
    Some(match parts.is_plain() && model.family().has_fixed_variance() {
        true => {
            let firth = Spec { parts: Parts { penalty: Some(Penalty::Firth), ..parts.clone() }, ..model.spec.clone() };
            Note::warning("separation", message + "; firth = TRUE gives finite estimates")
                .remedy(firth.call().to_string())
        }
        false if parts.has_smooths => {
            let verb = if parts.has_dependent_rows() { "drop1" } else { "anova" };
            Note::warning("separation", format!("{message}; {verb}() tests them by likelihood ratio"))
        }
        false => Note::warning("separation", message + "; anova() and means() test them by likelihood ratio"),
    })
}

/// Tests for overdispersion by Pearson's chi-square, where the family fixes the variance. Single trials cannot show
/// any.
fn overdispersion(model: &Model, family: Family) -> Option<Note> {
    let is_fixed = family.has_fixed_variance() || (family.is_zero_inflated() && family.parameters().len() == 1);
    if !is_fixed || model.is_binary() || model.spec.parts.has_robust_errors() {
        return None;
    }
    let residuals = model.pearson_residuals();
    let statistic = dot(&residuals, &residuals);
    let df = model.dispersion_df();
    let dispersion = statistic / df;
    // With extra zeros Pearson's statistic varies more than a chi-square, so the quantile residuals decide.
    let quantile = family.is_zero_inflated().then(|| model.quantile_residuals()).flatten();
    let statistic = quantile.map_or(statistic, |residuals| dot(&residuals, &residuals));
    if !(df > 0.0 && dispersion > DISPERSION_THAT_MATTERS && chi_square(statistic, df).upper < OVERDISPERSION_LEVEL) {
        return None;
    }
    let wider = match family.is_binomial() {
        true if family.is_zero_inflated() => Some("betabinomial"),
        true => (!model.has_dependent_rows()).then_some("quasibinomial"),
        false => Some("negbin"),
    };
    let message = format!(
        "overdispersion: the counts vary {} times as much as a {} fit allows, so its p-values are too small and its \
         intervals too narrow; {} allows for that",
        rounded_text(dispersion, 2),
        family.name(),
        wider.map_or("a random effect for each row".into(), |wider| format!("family = {wider}")),
    );
    let wider = wider.and_then(|wider| Family::new(wider, Some(family.link.name())).ok());
    let refit = |wider| Spec { parts: model.spec.parts.with_family(wider), ..model.spec.clone() }.call().to_string();
    Some(Note { remedy: wider.map(refit), ..Note::warning("overdispersion", message) })
}

/// Where the likelihood estimates the dispersion, any weight but a Gaussian one multiplies the row's log density, so the
/// scale of the weights matters.
fn frequency_weights(model: &Model) -> Option<Note> {
    let family = model.family();
    let is_by_likelihood = family.exponential().is_none() || model.has_dependent_rows();
    let counts_copies = is_by_likelihood && !family.is_discrete() && !family.is_normal();
    let total: f64 =
        model.sample.weights.as_ref().filter(|_| counts_copies && !model.spec.parts.has_robust_errors())?.iter().sum();
    let message = format!(
        "this {} fit counts a weight as so many copies of its row, not as a precision: the standard errors are those \
         of {} rows",
        family.name(),
        rounded_text(total, 6)
    );
    // Ratings often come as a table of counts.
    Some(Note { warns: !family.is_ordinal(), ..Note::warning("frequency_weights", message) })
}

fn infinite_parameters(family: Family) -> Vec<Note> {
    let infinite = family.kind.parameters.iter().zip(family.parameters()).filter(|(_, value)| value.is_infinite());
    let note = |parameter: &Parameter| {
        Some(Note::info("at_bound", format!("{} is infinite: {}", parameter.name, parameter.at_infinity?)))
    };
    infinite.filter_map(|(parameter, _)| note(parameter)).collect()
}

/// Warns of a maximum on the boundary of what the link allows.
fn boundary(family: Family, fitted: &[f64]) -> Option<Note> {
    let ends: &[f64] = if family.is_binomial() { &[0.0, 1.0] } else { &[0.0] };
    let touches = |&&end: &&f64| {
        family.is_discrete()
            && family.link.infinite_side(end).is_none()
            && fitted.iter().any(|mu| (mu - end).abs() < AT_BOUNDARY)
    };
    let message = |end| {
        format!(
            "a fitted mean sits at {end}, the end of what the {} link allows, so the standard errors do not hold",
            family.link.name()
        )
    };
    ends.iter().find(touches).map(|end| Note::warning("at_bound", message(end)).persisting())
}
