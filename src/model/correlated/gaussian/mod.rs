//! Linear models with random terms, errors that are correlated in time, and a dispersion, in any combination, by REML or
//! ML. The rows have the covariance `σ² V`, with `V = ZΛΛ'Z' + R`.

mod autoregression;
mod derivatives;
mod equations;
mod errors;
mod fitted;
mod independent;
mod kenward_roger;
mod likelihood;
mod report;
mod series;
mod times;
mod unstructured;

use std::sync::Arc;

use rayon::prelude::*;

use super::gls::GlsProblem;
use super::grouping::Grouping;
use super::laplace::Latent;
use super::mixed::{self, MOST_ROWS_TO_RESTART, describe, require_own_effects, simpler, snap_to_zero};
use super::satterthwaite::Satterthwaite;
use super::{Correlated, column};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::{ErrorKind, Result};
use crate::model::frame::Frame;
use crate::model::{Model, Spec};
use crate::num::descent::lowest;
use crate::num::sparse::Approximation;
use crate::num::vector::add_scaled;
use errors::ErrorModel;
use fitted::Fitted;
use likelihood::{Likelihood, Solution, Summit};
use series::Structure;

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let parts = &spec.parts;
    let is_exact = parts.is_exact || parts.is_kenward_roger || parts.correlation.is_some();
    mixed::quickest(is_exact, scope.progress, |approximation| fit_allowing(approximation, spec, data, scope))
}

fn fit_allowing(
    approximation: Option<&Arc<Approximation>>,
    spec: &Spec,
    data: &Arc<Dataset>,
    scope: &Scope,
) -> Result<Model> {
    let mut frame = Frame::new(spec, scope)?;
    let spec = frame.spec.clone();
    let parts = &spec.parts;
    let terms = mixed::terms(&frame, scope)?;
    let dispersion = frame.dispersion.take();
    let gls = GlsProblem::new(frame, parts.is_restricted, data, scope)?;
    let error_model = ErrorModel::new(parts.correlation.as_ref(), dispersion, &gls, scope)?;
    let pairs = &error_model.series.pairs;
    let grouping = Arc::new(Grouping::allowing(approximation, terms, gls.sample.len(), pairs, scope.progress)?);
    require_distinct_parts(&spec, &grouping, &error_model)?;
    scope.progress.stage("fitting", 0);
    let likelihood = Likelihood::new(&gls, &grouping, &error_model, scope.progress)?;
    require_own_effects(&grouping, &likelihood.independent.sums, &gls.weights())?;

    let point = maximum(&likelihood)?;
    let Some(Summit { solution, steps, tangent }) = likelihood.summit(&point)? else {
        let error = error!("the groups explain {} exactly, so no residual variance is left", gls.sample.response.label);
        return Err(error.hint("if it is constant within a group, keep one row of each"));
    };
    let mut estimates = gls.estimates(&solution.profile);
    let scale = gls.scale(&solution.profile);
    // As in nlme's gls, a fit by ML with no random terms still divides by n - p for its standard errors.
    if parts.has_random_terms {
        estimates.scale = scale;
    }
    let profile_at = |point: &[f64]| match &tangent {
        Some(tangent) => Ok(tangent.profile(&gls, point)),
        None => likelihood.profile(point),
    };
    let mut satterthwaite = Satterthwaite::new(&gls, &profile_at, &point, &solution.profile, &steps)?;
    let of_errors = report::describe(&spec, &likelihood, &solution, (&steps, &satterthwaite.variance_slopes))?;
    if parts.is_kenward_roger {
        satterthwaite = kenward_roger::adjust(&likelihood, &solution, &mut estimates)?;
    }
    drop(likelihood);

    let Solution { errors, effects, profile, .. } = solution;
    let residuals = column(&gls.residuals_from(&gls.predictor(&estimates.solution, scope.progress)?));
    let (mut tables, singular) =
        if parts.has_random_terms { describe(&effects, &residuals, scale, true) } else { (Vec::new(), None) };
    tables.extend(of_errors.tables);
    let random = effects.smooth(&residuals);
    let normalized =
        parts.has_structured_errors().then(|| error_model.whiten(&errors, (&residuals - &random).col_as_slice(0)));
    let time = parts.correlation.as_ref().map(|correlation| scope.freeze(&correlation.time)).transpose()?;
    let structure =
        Fitted { effects, error_model, parameters: errors.parameters, time: time.map(|time| time.detached()) };
    let mut fit = Correlated {
        lead: of_errors.lead,
        stats: of_errors.stats,
        tables,
        ..gls.conclude(&profile, &estimates.solution, Box::new(structure), point.len(), scope.progress)?
    };
    if !parts.has_random_terms && !parts.has_smooths {
        // As in nlme, a restricted likelihood is of the residuals' contrasts, and BIC counts those.
        fit.likelihood.iter_mut().for_each(|likelihood| likelihood.n = gls.df() as usize);
    }
    let optimistic = (!parts.has_random_terms).then(|| report::optimistic_df(&estimates, &satterthwaite)).flatten();
    fit.random.satterthwaite = Some(satterthwaite);
    fit.random.decorrelated = normalized;
    let mut fitted = random.col_as_slice(0).to_vec();
    add_scaled(&mut fitted, 1.0, &fit.random.fixed);
    let notes = estimates.aliased_note().into_iter().chain(singular).chain(of_errors.notes).chain(optimistic).collect();
    Ok(Model { spec, sample: gls.sample, estimates, fitted: fitted.into(), fit: Box::new(fit), notes })
}

/// On few rows the likelihood may have several maxima, so the search has several starts.
fn maximum(likelihood: &Likelihood) -> Result<Vec<f64>> {
    let Likelihood { gls, grouping, error_model, .. } = likelihood;
    let rows = gls.sample.len();
    let mut of_random = mixed::starts(grouping, rows, false);
    if likelihood.spares_factors() {
        of_random[0] = likelihood.moment_start();
    }
    let large: Vec<f64> = of_random[0].iter().map(|coordinate| 4.0 * coordinate).collect();
    let mut starts: Vec<_> = of_random.iter().map(|random| (random, &error_model.starts[0])).collect();
    if rows <= MOST_ROWS_TO_RESTART && !error_model.bounds.is_empty() {
        starts.extend(error_model.starts[1..].iter().map(|errors| (&of_random[0], errors)));
        starts.extend(error_model.starts.iter().filter(|_| !large.is_empty()).map(|errors| (&large, errors)));
    }
    let bounds = [mixed::bounds(grouping), error_model.bounds.clone()].concat();
    let search =
        |(random, errors): (&Vec<f64>, &Vec<f64>)| likelihood.minimize(&[&random[..], errors].concat(), &bounds);
    // A lone search stays off the pool, so that its factors may use every thread.
    let reached: Vec<_> = match starts[..] {
        [only] => vec![search(only)],
        _ => starts.into_par_iter().map(search).collect(),
    };
    let hint = |error: error::Error| match error_model.bounds.is_empty() {
        true => simpler(error),
        false => error.or_hint("try a simpler correlation or dispersion, or fewer random effects"),
    };
    let best = lowest(reached, |reached| reached.1).map_err(hint)?;
    let (mut point, _) = mixed::settle(
        grouping,
        best,
        |best| likelihood.reduction(&best.0),
        |best| likelihood.minimize(&best.0, &bounds),
    )?;
    let count = likelihood.random_count();
    if mixed::may_be_singular(&point[..count], rows) {
        let deviance = likelihood.deviance(&point)?;
        snap_to_zero(&mut point, count, deviance, &|point| likelihood.deviance(point))?;
    }
    Ok(point)
}

/// An unstructured covariance holds any variance by visit, and any effect of the subjects themselves.
fn require_distinct_parts(spec: &Spec, grouping: &Grouping, error_model: &ErrorModel) -> Result<()> {
    let series = &error_model.series;
    let (Structure::Unstructured(_), Some(correlation)) = (&series.structure, &spec.parts.correlation) else {
        return Ok(());
    };
    let written = correlation.to_expr();
    if let Some(term) =
        grouping.terms.iter().find(|term| series.subjects.as_ref().is_some_and(|own| term.has_groups(own)))
    {
        let error = error!(
            "{written} holds the variance among `{}` already, so a random term for it cannot be estimated",
            term.name
        );
        return Err(error.kind(ErrorKind::RedundantTerm(term.position)).hint("leave out that term, or use ar1()"));
    }
    let times = correlation.time.names();
    if spec.parts.dispersion.as_ref().is_some_and(|terms| terms.names().iter().any(|name| times.contains(name))) {
        let error = error!("{written} has a variance for each `{}` already", correlation.time);
        return Err(error.hint("leave it out of `dispersion`"));
    }
    Ok(())
}
