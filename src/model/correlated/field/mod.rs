//! Field trials: each plot's trait is split into the type that grows there, its location, and a residual.

mod iterate;
mod outliers;
mod parameters;
mod plots;
mod report;
mod trial;

use std::sync::Arc;

pub use trial::FieldTrial;

use super::blocks::Places;
use super::gls::GlsProblem;
use super::reml::{Reml, RemlObjective, Solved};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::frame::Frame;
use crate::model::{Coordinates, Estimates, Model, Spec};
use crate::num::descent::descend;
use crate::report::Note;
use parameters::Parameters;
use plots::Plots;

/// While outliers are still being found, the covariance need only be roughly right.
const ROUGH_TOLERANCE: f64 = 0.05;
const CONVERGED: f64 = 1e-4;
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct TrialOptions {
    pub coordinates: Coordinates,
    pub by: Option<Expr>,
    pub adjustment: Adjustment,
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
struct Adjusted {
    solved: Solved,
    estimates: Estimates,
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
    loop {
        progress.stage("adjusting", 0);
        let mut kept = plots.spec.clone();
        kept.excluded.extend(left_out.iter().map(|&(plot, _)| plots.row_numbers[plot]));
        kept.excluded.sort_unstable();
        // A separate scope drops the notes, which have been given already on all the plots.
        let aside = Scope::new(Some(data), &*spec.environment, progress);
        let frame = Frame::new(&kept, &aside)?;
        let places = Places::new(&options.coordinates, options.by.as_ref(), &frame.selection.rows, &aside)?;
        let reml = Reml::new(GlsProblem::new(frame, spec.parts.is_restricted, data, &aside)?, places, progress)?;
        let mut adjust = |before: Option<Adjusted>, tolerance: f64| -> Result<Adjusted> {
            let start = before.map(|before| (before.points, before.estimates.solution));
            let adjusted = match options.adjustment {
                Adjustment::Likelihood => by_likelihood(&reml, options, start.map(|start| start.0), tolerance, scope)?,
                Adjustment::Iterate(how) => iterate::adjust(&reml, &plots, options.structures, how, start, progress)?,
            };
            let step =
                |&(sse, deviance): &(f64, f64)| TraceStep { outliers: left_out.len(), sse, loglik: -deviance / 2.0 };
            trace.extend(adjusted.trace.iter().map(step));
            Ok(adjusted)
        };
        let mut adjusted = adjust(before.take(), ROUGH_TOLERANCE)?;
        let search = |adjusted: &Adjusted| match round < MOST_ROUNDS {
            true => outliers::find(&reml, adjusted, &plots, &left_out, options.outliers),
            false => Vec::new(),
        };
        let mut found = search(&adjusted);
        if found.is_empty() && matches!(options.adjustment, Adjustment::Likelihood) {
            adjusted = adjust(Some(adjusted), CONVERGED)?;
            found = search(&adjusted);
        }
        if found.is_empty() {
            return conclude(reml, adjusted, plots, &left_out, &trace, options, scope);
        }
        left_out.extend(found);
        left_out.sort_by_key(|outlier| outlier.0);
        (before, round) = (Some(adjusted), round + 1);
    }
}

fn by_likelihood(
    reml: &Reml,
    options: &TrialOptions,
    start: Option<Vec<Vec<f64>>>,
    tolerance: f64,
    scope: &Scope,
) -> Result<Adjusted> {
    let parameters = Parameters::new(&reml.places.blocks, &options.coordinates, options.structures, true);
    let model_at = |point: &[f64]| parameters.covariance_model(point);
    let mut objective = RemlObjective::new(reml, &model_at);
    let start = start.map_or_else(|| parameters.start(), |mut points| points.remove(0));
    let (point, _) = descend(&mut objective, &start, &parameters.bounds(), tolerance)
        .map_err(|error| error.or_hint("try method = \"iterate\""))?;
    let solved = reml.solve_normalized(vec![model_at(&point)])?;
    let estimates = reml.gls.estimates(&solved.profile);
    let residuals = reml.gls.residuals_from(&reml.gls.predictor(&estimates.solution, scope.progress)?);
    let location = solved.covariance.signal(&residuals);
    let trace = objective.trace.iter().map(|&(deviance, sse)| (sse, deviance)).collect();
    Ok(Adjusted { solved, estimates, location, points: vec![point], trace, spread: None })
}

fn conclude(
    reml: Reml,
    adjusted: Adjusted,
    plots: Plots,
    left_out: &[(usize, f64)],
    trace: &[TraceStep],
    options: &TrialOptions,
    scope: &Scope,
) -> Result<Model> {
    let (trial, stats) = FieldTrial::new(&reml, &adjusted, &plots, left_out, trace, options, scope)?;
    let spec = plots.shown;
    let own_notes = trial.outlier_note(options.outliers);
    let Adjusted { solved, estimates, points, .. } = adjusted;
    let mut fit = reml.conclude(solved, &estimates, points[0].len())?;
    (fit.stats, fit.random.trial) = (stats, Some(trial));
    if let Adjustment::Iterate(_) = options.adjustment {
        fit.likelihood = None;
    }
    let notes: Vec<Note> = estimates.aliased_note().into_iter().chain(own_notes).collect();
    Ok(Model { spec, sample: reml.gls.sample, estimates, fitted: fit.random.fixed.clone(), fit: Box::new(fit), notes })
}
