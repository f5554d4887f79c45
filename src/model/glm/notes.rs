//! What the report of any fit with a family must say.

use super::{Distribution, Family};
use crate::error::{counted, listing};
use crate::lang::rounded_text;
use crate::model::{Kind, Model, Spec};
use crate::num::distributions::chi_square;
use crate::num::vector::dot;
use crate::report::Note;

/// With less, standard errors are too small by under 15%.
const DISPERSION_THAT_MATTERS: f64 = 1.3;
const OVERDISPERSION_LEVEL: f64 = 0.01;
/// A fitted mean this close to the end of its range is at the end.
const AT_EDGE: f64 = 1e-7;

pub fn family_notes(model: &Model) -> Vec<Note> {
    let Some(family) = model.family() else { return Vec::new() };
    let own = [separation(model), overdispersion(model, family).map(Note::persisting), edge(family, &model.fitted)];
    model.estimates.aliased_note().into_iter().chain(own.into_iter().flatten()).collect()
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
    let rows = estimates.separation.as_ref()?.separated.iter().filter(|&&separated| separated).count();
    let message = format!(
        "separation: the model predicts {} perfectly, so {}",
        counted(rows, "row"),
        listing(estimates.limits.iter().map(describe), 12)
    );
    Some(match model.spec.kind {
        Kind::Glm { family, .. } if !family.has_further_parameter() => {
            let firth = Spec { kind: Kind::Glm { family, firth: true }, ..model.spec.clone() };
            Note::warning("separation", message + "; firth = TRUE gives finite estimates")
                .remedy(firth.call().to_string())
        }
        _ => Note::warning("separation", message + "; anova() and means() test them by likelihood ratio"),
    })
}

/// Pearson's chi-square, where the family fixes the variance. Single trials cannot show more spread than it allows.
fn overdispersion(model: &Model, family: Family) -> Option<Note> {
    if family.has_further_parameter() || model.is_binary() {
        return None;
    }
    let residuals = model.pearson_residuals();
    let (statistic, df) = (dot(&residuals, &residuals), model.df_residual() as f64);
    let dispersion = statistic / df;
    if !(df > 0.0 && dispersion > DISPERSION_THAT_MATTERS && chi_square(statistic, df).upper < OVERDISPERSION_LEVEL) {
        return None;
    }
    let is_plain = matches!(model.spec.kind, Kind::Glm { .. });
    let wider = match family.distribution {
        Distribution::Poisson => Some("negbin"),
        _ => is_plain.then_some("quasibinomial"),
    };
    let message = format!(
        "overdispersion: the counts vary {} times as much as a {} fit allows, so its p-values are too small and its \
         intervals too narrow; {} allows for that",
        rounded_text(dispersion, 2),
        family.name,
        wider.map_or("a random effect for each row".into(), |wider| format!("family = {wider}")),
    );
    let wider = wider.and_then(|wider| Family::new(wider, Some(family.link.name())).ok());
    let refit = |wider| Spec { kind: model.spec.kind.with_family(wider), ..model.spec.clone() }.call().to_string();
    Some(Note { remedy: wider.map(refit), ..Note::warning("overdispersion", message) })
}

/// A maximum on the boundary of what the family or the link allows.
fn edge(family: Family, fitted: &[f64]) -> Option<Note> {
    if family.distribution == Distribution::NegativeBinomial && family.theta.is_infinite() {
        let message = "theta is infinite: the counts vary no more than a Poisson's, so this is the Poisson fit";
        return Some(Note::info("at_bound", message));
    }
    let ends: &[f64] = if family.distribution == Distribution::Binomial { &[0.0, 1.0] } else { &[0.0] };
    let touches = |&&end: &&f64| {
        family.is_discrete() && family.link.edge(end).is_none() && fitted.iter().any(|mu| (mu - end).abs() < AT_EDGE)
    };
    let message = |end| {
        format!(
            "a fitted mean sits at {end}, the end of what the {} link allows, so the standard errors do not hold",
            family.link.name()
        )
    };
    ends.iter().find(touches).map(|end| Note::warning("at_bound", message(end)).persisting())
}
