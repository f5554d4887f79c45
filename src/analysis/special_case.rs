//! Whether one model is a special case of another, as a test between them requires.

use std::collections::BTreeSet;

use super::comparable::have_opposite_events;
use crate::data::{Column, Groups};
use crate::design::RandomTerm;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::{Absorbed, Correlation, CorrelationStructure, Family, Link, Model};
use crate::num::regress;
use crate::num::vector::dot;
use crate::progress::Progress;

/// A vector lies among a model's columns if they leave at most this share of its sum of squares: rounding error.
const TOLERANCE: f64 = 1e-12;

/// Both models have the same rows. Two curves cannot be judged, and pass.
pub fn is_special_case(inner: &Model, outer: &Model, progress: &Progress) -> Result<bool> {
    if inner.fit.matrix().and(outer.fit.matrix()).is_none()
        || !inner.sample.row_numbers().eq(outer.sample.row_numbers())
    {
        return Ok(true);
    }
    // Only under a symmetric link is the model of the other outcome the same model.
    let is_symmetric = !matches!(inner.link(), Link::Cloglog | Link::Log);
    Ok(inner.link() == outer.link()
        && (is_symmetric || !have_opposite_events(inner, outer))
        && has_family_of(outer.family(), inner.family())
        && has_predictor_of(outer, inner, progress)?
        && has_covariance_of(outer, inner)
        && has_errors_of(outer, inner)
        && has_random_terms_of(outer, inner, progress)?)
}

/// The Poisson is a limit of the negative binomial, and the normal of Student's t.
fn has_family_of(outer: Family, inner: Family) -> bool {
    let has_limit = outer.kind.parameters.iter().any(|parameter| parameter.at_infinity.is_some());
    let count = |family: Family| family.free_count() - usize::from(family.is_zero_inflated());
    outer == inner || (has_limit && count(outer) > count(inner) && outer.kind.support == inner.kind.support)
}

/// Compares columns and offsets, not terms: `x` lies within `poly(x, 2)`, and within `factor(x)`.
fn has_predictor_of(outer: &Model, inner: &Model, progress: &Progress) -> Result<bool> {
    let spans = |values: &[f64], size: f64| -> Result<bool> {
        let mut values = values.to_vec();
        outer.sweep(&mut values, progress)?;
        Ok(regress(outer.fit.gradient(), Some(&values), None, progress)?.rss <= TOLERANCE * size)
    };
    // One arbitrary combination of the smaller model's orthonormal columns stands for them all.
    let mixture: Vec<f64> = (1..=inner.estimates.r_factor.rank()).map(|i| 2.0 + (i as f64).sin()).collect();
    let mut probe = inner.fit.gradient().times(&inner.estimates.r_factor.solve(&mixture), progress)?;
    let size = (dot(&probe, &probe) / probe.len() as f64).sqrt();
    for (index, (_, levels, _)) in inner.fit.absorbed().into_iter().flat_map(Absorbed::levels).enumerate() {
        let effect = |level: u32| size * (f64::from(level).powi(2) + index as f64).sin();
        probe.iter_mut().zip(levels).for_each(|(value, &level)| *value += effect(level));
    }
    let offset = |model: &Model| -> Result<Vec<f64>> {
        let offset = model.design()?.offset(&model.sample.rows, &model.scope(model.data(), progress))?;
        Ok(offset.unwrap_or_else(|| vec![0.0; model.sample.len()]))
    };
    let (own, other) = (offset(inner)?, offset(outer)?);
    // The predictor of the other outcome has the other sign.
    let sign = if have_opposite_events(inner, outer) { -1.0 } else { 1.0 };
    let shift: Vec<f64> = own.iter().zip(&other).map(|(own, other)| sign * own - other).collect();
    let has_same_offset = shift.iter().all(|&shift| shift == 0.0);
    Ok(spans(&probe, dot(&probe, &probe))?
        && (has_same_offset || spans(&shift, dot(&own, &own) + dot(&other, &other))?))
}

fn has_covariance_of(outer: &Model, inner: &Model) -> bool {
    let (outer, inner) = (&outer.spec.parts, &inner.spec.parts);
    if let Some((outer, inner)) = outer.trial().zip(inner.trial()) {
        return outer.is_autoregressive == inner.is_autoregressive
            && outer.has_random_entries == inner.has_random_entries
            && outer.structures >= inner.structures;
    }
    match (outer.spatial(), inner.spatial()) {
        (Some(outer), Some(inner)) => {
            outer.shape == inner.shape
                && (outer.has_nugget || !inner.has_nugget)
                && (outer.is_anisotropic || !inner.is_anisotropic)
        }
        _ => outer.covariance.is_some() || inner.covariance.is_none(),
    }
}

/// An unstructured covariance holds an autoregression over the same times, and a variance for each time.
fn has_errors_of(outer: &Model, inner: &Model) -> bool {
    let (outer, inner) = (&outer.spec.parts, &inner.spec.parts);
    let unstructured = outer.correlation.as_ref().filter(|own| own.structure == CorrelationStructure::Unstructured);
    let has_correlation = inner.correlation.as_ref().is_none_or(|own| {
        let is_alike = |other: &Correlation| other.time.names() == own.time.names() && other.subject == own.subject;
        outer.correlation.as_ref() == Some(own) || unstructured.is_some_and(is_alike)
    });
    let known = outer.dispersion.iter().chain(unstructured.map(|own| &own.time)).flat_map(Expr::names);
    let known: Vec<&str> = known.collect();
    let has_zeros = inner.zero.as_ref().is_none_or(|own| {
        outer.zero.as_ref().is_some_and(|other| own.names().iter().all(|name| other.names().contains(name)))
    });
    has_correlation && has_zeros && inner.dispersion.iter().flat_map(Expr::names).all(|name| known.contains(&name))
}

/// Compares groups, not their names: `plot` and `block:plot` are the same groups if no two blocks share a plot's label.
fn has_random_terms_of(outer: &Model, inner: &Model, progress: &Progress) -> Result<bool> {
    // A field trial has random rows and columns of its own.
    if !inner.spec.parts.has_random_terms || outer.spec.parts.trial().is_some() {
        return Ok(true);
    }
    let terms = |model: &Model| model.design()?.formula.random_terms(&model.scope(model.data(), progress));
    let columns = |model: &Model, keys: &[Expr]| -> Result<Vec<Column>> {
        let scope = model.scope(model.data(), progress);
        keys.iter()
            .map(|key| Column::new(key.to_string(), scope.column(key)?).try_take(&model.sample.rows, progress))
            .collect()
    };
    // Whether each group of `fine` lies within one group of `coarse`.
    let refines = |fine: &[Column], coarse: &[Column]| -> Result<bool> {
        let count = |keys: &[Column]| Groups::new(keys, inner.sample.len(), progress).map(|groups| groups.len());
        Ok(count(fine)? == count(&[fine, coarse].concat())?)
    };
    let contains = |large: &RandomTerm, small: &RandomTerm| -> Result<bool> {
        // `(1 | g:f)` is a special case of `(f | g)`.
        let factors = large.effects.variables.iter().filter(|variable| small.keys.contains(variable));
        let cells: Vec<Expr> = large.keys.iter().chain(factors).cloned().collect();
        let groups = columns(inner, &small.keys)?;
        Ok(effect_names(small).is_subset(&effect_names(large))
            && refines(&groups, &columns(outer, &large.keys)?)?
            && refines(&columns(outer, &cells)?, &groups)?)
    };
    let larger = terms(outer)?;
    for small in terms(inner)? {
        let found: Vec<bool> = larger.iter().map(|large| contains(large, &small)).collect::<Result<_>>()?;
        if !found.contains(&true) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn effect_names(term: &RandomTerm) -> BTreeSet<&str> {
    term.effects.variables.iter().flat_map(Expr::names).collect()
}
