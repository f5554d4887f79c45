//! The nonparametric bootstrap of a model's coefficients, and of functions of them, with percentile intervals (Efron and
//! Tibshirani 1993, An Introduction to the Bootstrap, chapters 9 and 13).

mod refit;
mod report;
mod units;

use rayon::prelude::*;

pub use units::Units;

use super::estimate::CoefficientFunction;
use crate::error::{Error, Result};
use crate::lang::Expr;
use crate::model::{Model, Reweighting};
use crate::num::memory;
use crate::num::summary::{mean, sorted, variance};
use crate::progress::Progress;
use refit::Refit;

/// Resamples that share each pass over the model matrix.
const BATCH: usize = 16;
/// A batch holds no more counts of rows than this, unless one resample does.
const MOST_COUNTS: usize = 4_000_000;

pub struct BootstrapRequest {
    pub resamples: usize,
    /// The keys of the groups to resample; with none, the units that the model takes as independent.
    pub cluster: Vec<Expr>,
    pub seed: u64,
    pub functions: Vec<(String, CoefficientFunction)>,
    pub level: f64,
}

/// The bootstrap distribution of one quantity.
pub struct Distribution {
    pub name: String,
    /// The value in the model's own fit.
    pub estimate: f64,
    /// The values in the resamples that determine it, in rising order. Separation makes some infinite.
    pub draws: Vec<f64>,
}

/// The resamples in which a coefficient of the model had no finite estimate, by cause.
#[derive(Default)]
struct Failures {
    /// The resamples with any of the faults below.
    count: usize,
    not_fitted: usize,
    first_error: Option<Error>,
    undetermined: usize,
    separated: usize,
}

/// The result of `bootstrap`.
pub struct Bootstrap<'a> {
    model: &'a Model,
    pub coefficients: Vec<Distribution>,
    pub functions: Vec<Distribution>,
    units: Units,
    resamples: usize,
    failures: Failures,
    level: f64,
}

impl Distribution {
    /// A quantity that the fit itself has no finite estimate of keeps no draws: all would be at the same limit.
    fn new(name: &str, estimate: f64, is_regular: bool, draws: impl Iterator<Item = f64>) -> Distribution {
        let draws = draws.filter(|draw| !draw.is_nan() && is_regular);
        Distribution { name: name.into(), estimate, draws: sorted(draws.collect()) }
    }

    fn finite(&self) -> &[f64] {
        let start = self.draws.partition_point(|&draw| draw == f64::NEG_INFINITY);
        &self.draws[start..self.draws.partition_point(|&draw| draw < f64::INFINITY)]
    }

    /// The standard deviation of the finite draws.
    pub fn std_error(&self) -> f64 {
        if self.finite().len() > 1 { variance(self.finite()).sqrt() } else { f64::NAN }
    }

    pub fn bias(&self) -> f64 {
        if self.std_error().is_nan() { f64::NAN } else { mean(self.finite()) - self.estimate }
    }

    /// The percentile interval. Infinite draws keep their place in the tails: leaving them out would narrow it.
    pub fn interval(&self, level: f64) -> (f64, f64) {
        let quantile = |share: f64| {
            let place = share * (self.draws.len() - 1) as f64;
            let [below, above] = [place.floor(), place.ceil()].map(|index| self.draws[index as usize]);
            if below == above { below } else { (1.0 - place.fract()) * below + place.fract() * above }
        };
        if self.draws.len() < 2 {
            (f64::NAN, f64::NAN)
        } else {
            (quantile(0.5 - level / 2.0), quantile(0.5 + level / 2.0))
        }
    }
}

pub fn bootstrap<'a>(model: &'a Model, request: &BootstrapRequest, progress: &Progress) -> Result<Bootstrap<'a>> {
    // Resampling fails for a coefficient that is truly zero (Chatterjee and Lahiri 2010, Proc. AMS 138, 4497-4509).
    if model.spec.parts.is_lasso() {
        let why = "has no standard errors or intervals, and resampling gives wrong ones for terms near zero";
        return Err(model.spec.parts.refusal(why, "cv() judges it"));
    }
    let units = Units::new(model, &request.cluster, progress)?;
    let own = model.estimates.coefficients();
    let size = 2.0 * request.resamples as f64 * (own.len() + 8) as f64;
    memory::require(size, || format!("{} resamples", request.resamples), "use fewer")?;
    let fits = resample(model, &units, request, progress)?;

    let mut failures = Failures::default();
    for fit in &fits {
        let has = |test: fn(f64) -> bool| {
            fit.as_ref().is_ok_and(|fit| fit.iter().zip(&own).any(|(&new, old)| old.is_finite() && test(new)))
        };
        failures.count += usize::from(fit.is_err() || has(|new| !new.is_finite()));
        failures.separated += usize::from(has(f64::is_infinite));
        failures.undetermined += usize::from(has(f64::is_nan) && !has(f64::is_infinite));
        if let Err(error) = fit {
            failures.not_fitted += 1;
            failures.first_error.get_or_insert_with(|| error.clone());
        }
    }
    if let Some(error) = failures.first_error.as_ref().filter(|_| failures.not_fitted == fits.len()) {
        return Err(Error::new(&error.cause).within("no resample could be fitted"));
    }
    let draws = || fits.iter().flatten();
    let coefficient =
        |(j, name): (usize, &String)| Distribution::new(name, own[j], own[j].is_finite(), draws().map(|fit| fit[j]));
    let function = |(name, function): &(String, CoefficientFunction)| {
        let estimate = function.estimate(model, progress)?;
        let is_regular = estimate.value.is_finite() && function.columns.iter().all(|&j| own[j].is_finite());
        Ok(Distribution::new(name, estimate.value, is_regular, draws().map(|fit| function.at(fit).0)))
    };
    Ok(Bootstrap {
        model,
        coefficients: model.parametric_names().iter().enumerate().map(coefficient).collect(),
        functions: request.functions.iter().map(function).collect::<Result<_>>()?,
        units,
        resamples: request.resamples,
        failures,
        level: request.level,
    })
}

/// The coefficients of each resample, or why it could not be fitted.
fn resample(
    model: &Model,
    units: &Units,
    request: &BootstrapRequest,
    progress: &Progress,
) -> Result<Vec<Result<Vec<f64>>>> {
    let reweighting = Reweighting::new(model, &units.of_row, progress)?;
    let refit = Refit::new(model, units, progress)?;
    let batch = if reweighting.is_some() { (MOST_COUNTS / model.sample.len()).clamp(1, BATCH) } else { 1 };
    let drawn = |resample: usize| units.draw(request.seed, resample);
    let fit_batch = |index: usize| {
        let quiet = progress.quiet();
        let resamples = index * batch..request.resamples.min((index + 1) * batch);
        let solved = match &reweighting {
            Some(own) => {
                own.solve(&resamples.clone().map(|each| units.counts(drawn(each))).collect::<Vec<_>>(), &quiet)?
            }
            None => vec![None; resamples.len()],
        };
        let finish = |(resample, solved): (usize, Option<Vec<f64>>)| {
            let fit = solved.map_or_else(|| refit.coefficients(&units.rows(drawn(resample)), &quiet), Ok);
            progress.advance(1).map(|()| fit)
        };
        resamples.zip(solved).map(finish).collect::<Result<Vec<_>>>()
    };
    progress.stage("resampling", request.resamples);
    let batches = request.resamples.div_ceil(batch);
    // Large whole fits use the cores themselves, and each holds a copy of its rows.
    let together = if reweighting.is_none() && model.sample.len() > 100_000 { batches } else { 1 };
    let fits: Vec<_> = (0..batches).into_par_iter().with_min_len(together).map(fit_batch).collect::<Result<_>>()?;
    Ok(fits.into_iter().flatten().collect())
}
