//! Field trials: each plot's trait is split into the type that grows there, its location, and a residual.

mod adjust;
mod entries;
mod headline;
mod iterate;
mod outliers;
mod parameters;
mod plots;
mod report;
mod trial;

use std::sync::Arc;

pub use trial::FieldTrial;

use super::spatial_errors::SpatialFit;
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::geo::CovarianceModel;
use crate::lang::Expr;
use crate::model::{Coordinates, Model, Spec};
use adjust::{Kept, Solver};
use plots::Plots;
use trial::Outcome;

/// While outliers are still being found, the covariance need only be roughly right.
const ROUGH_TOLERANCE: f64 = 0.05;
/// In a trial of more plots than this, the deviance may then be further from its least value, by so much a plot.
const MANY_PLOTS: usize = 2_000;
const ROUGH_TOLERANCE_A_PLOT: f64 = 1e-3;
const CONVERGED: f64 = 1e-4;
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct TrialOptions {
    pub coordinates: Coordinates,
    pub by: Option<Expr>,
    pub adjustment: Adjustment,
    /// Whether the correlation is a separable autoregression on a lattice, and not exponential in distance.
    pub is_autoregressive: bool,
    pub has_random_entries: bool,
    /// The entries that the others are set against.
    pub checks: Vec<String>,
    /// The size of a standardized deletion residual past which a plot leaves the fit; infinite to keep all.
    pub outliers: f64,
    pub is_high_best: bool,
    /// How many anisotropic structures the covariance has.
    pub structures: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adjustment {
    Likelihood,
    Iterate(Iteration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Iteration {
    /// The share of each step that is taken.
    pub lambda: f64,
    /// The number of folds of the kriging's cross-validation; with none, one plot is left out at a time.
    pub folds: Option<usize>,
    /// The largest move of an entry at the end, in standard deviations of the trait.
    pub tolerance: f64,
    pub most_iterations: usize,
    pub burn_in: usize,
    pub seed: u64,
}

impl TrialOptions {
    pub const OUTLIERS: f64 = 4.0;
}

impl Iteration {
    pub const USUAL: Iteration =
        Iteration { lambda: 0.7, folds: None, tolerance: 1e-4, most_iterations: 2_000, burn_in: 10, seed: 1 };
}

/// The result of either method of adjustment, on the plots that are kept.
#[derive(Default)]
struct Adjusted {
    /// The dense covariance: one model that the fields share, or one for each.
    models: Vec<CovarianceModel>,
    /// The coefficients, where they are not those of generalized least squares.
    solution: Option<Vec<f64>>,
    deletion_residuals: Vec<f64>,
    /// The spatial part of each plot.
    location: Vec<f64>,
    /// The covariance parameters from which the next round starts: one set for all fields, or one for each.
    points: Vec<Vec<f64>>,
    /// The sum of squared residuals at each step, and the deviance if there is one.
    trace: Vec<(f64, f64)>,
    /// The standard deviations of the entries' effects and of the locations, over the iterations after the burn-in.
    spread: Option<[f64; 2]>,
}

/// One step of the whole adjustment, over all its rounds.
struct TraceStep {
    /// How many plots were left out by then.
    outliers: usize,
    sse: f64,
    loglik: f64,
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let options = spec.parts.trial().ok_or_else(|| error!("a trial needs coordinates"))?;
    let plots = Plots::new(spec, options, data, scope)?;
    let progress = scope.progress;
    let mut left_out: Vec<(usize, f64)> = Vec::new();
    let mut before: Option<Adjusted> = None;
    let mut trace = Vec::new();
    let mut round = 0;
    let rough = ROUGH_TOLERANCE + ROUGH_TOLERANCE_A_PLOT * plots.row_numbers.len().saturating_sub(MANY_PLOTS) as f64;
    loop {
        progress.stage("adjusting", 0);
        let kept = Kept::new(&plots, &left_out, options, data, progress)?;
        let mut solver = Solver::new(&plots, &kept, progress)?;
        let mut adjust = |before: Option<Adjusted>, tolerance: f64| -> Result<Adjusted> {
            let adjusted = solver.adjust(&plots, options, before, tolerance, progress)?;
            let step =
                |&(sse, deviance): &(f64, f64)| TraceStep { outliers: left_out.len(), sse, loglik: -deviance / 2.0 };
            trace.extend(adjusted.trace.iter().map(step));
            Ok(adjusted)
        };
        let mut adjusted = adjust(before.take(), rough)?;
        let search = |adjusted: &Adjusted| match round < MOST_ROUNDS {
            true => outliers::find(&kept, adjusted, &plots, options.outliers),
            false => Vec::new(),
        };
        let mut found = search(&adjusted);
        if found.is_empty() && matches!(options.adjustment, Adjustment::Likelihood) {
            adjusted = adjust(Some(adjusted), CONVERGED)?;
            found = search(&adjusted);
        }
        if found.is_empty() {
            let solved = solver.finish(&adjusted)?;
            return conclude(solved, Outcome { plots: &plots, kept: &kept, adjusted, left_out, trace }, options, scope);
        }
        left_out.extend(found);
        left_out.sort_by_key(|outlier| outlier.0);
        (before, round) = (Some(adjusted), round + 1);
    }
}

fn conclude(solved: SpatialFit, outcome: Outcome, options: &TrialOptions, scope: &Scope) -> Result<Model> {
    let gls = &outcome.kept.gls;
    let mut estimates = gls.estimates(&solved.profile);
    outcome.adjusted.solution.iter().for_each(|own| estimates.solution.clone_from(own));
    let (trial, stats) = FieldTrial::new(&outcome, &solved, &estimates, options, scope.progress)?;
    let own_notes = trial.outlier_note(options.outliers).into_iter().chain(trial.bound_note(options));
    let (mut fit, singular) = solved.conclude(gls, &estimates, outcome.adjusted.points[0].len(), scope.progress)?;
    let notes = estimates.aliased_note().into_iter().chain(own_notes).chain(singular).collect();
    (fit.stats, fit.random.trial) = (stats, Some(trial));
    if let Adjustment::Iterate(_) = options.adjustment {
        fit.likelihood = None;
    }
    let spec = outcome.plots.shown.clone();
    Ok(Model {
        spec,
        sample: gls.sample.clone(),
        estimates,
        fitted: fit.random.fixed.clone(),
        fit: Box::new(fit),
        notes,
    })
}
