//! The search for the covariance of normal errors over space. Cheap approximations of the likelihood find the maximum,
//! so that the likelihood of the fit itself takes only the last steps.

use super::places::Places;
use super::reml::{ModelAt, Reml};
use super::spatial_parameters::Parameters;
use crate::error::{Result, counted};
use crate::geo::{Detail, Shape};
use crate::progress::Progress;
use crate::report::Note;

/// The approximation that scans the range and starts the search, and the one that ends it.
const ROUGH: Detail = Detail { knots: 0, neighbours: 32 };
pub const CLOSE: Detail = Detail { knots: 192, neighbours: 96 };
/// The exact likelihood is quick up to the work of one block of this many rows.
pub const MOST_EXACT_ROWS: usize = 3_000;
/// Up to this many rows in a block, an approximation saves nothing.
const FEW_ROWS: usize = 400;
/// Past this many, a closer approximation costs less than the exact step that it saves.
const MANY_ROWS: usize = 1_500;
/// The reductions in deviance at which a search ends: an exact one; an approximate one, whose estimates are then
/// within a fiftieth of a standard error; and one that only gives the next its start.
const CONVERGED: f64 = 1e-6;
const NEARLY_CONVERGED: f64 = 4e-4;
const STARTED: f64 = 1e-2;

pub fn is_too_large_for_exact(places: &Places) -> bool {
    places.work(3) > (MOST_EXACT_ROWS as f64).powi(3) && places.largest() > 2 * FEW_ROWS
}

pub fn approximate_note(places: &Places) -> Note {
    let rows = counted(places.rows(), "row");
    let message =
        format!("with {rows}, the covariance is approximated, by Vecchia's method; exact = TRUE forbids that");
    Note::info("approximate", message)
}

/// The point at which the likelihood of `reml` is greatest.
pub fn maximize(reml: &Reml, parameters: Parameters, is_anisotropic: bool, progress: &Progress) -> Result<Vec<f64>> {
    let search = |stages: &[&Reml]| search(stages, parameters, is_anisotropic, progress);
    if reml.is_approximate() {
        return search(&[&reml.approximated(ROUGH)?, reml]);
    }
    // A spherical model's likelihood has many maxima of about one height, which an approximation ranks differently.
    if reml.places.largest() <= FEW_ROWS || parameters.shape == Shape::Spherical {
        return search(&[reml]);
    }
    let rough = reml.approximated(ROUGH)?;
    let close = (reml.places.largest() > MANY_ROWS).then(|| reml.approximated(CLOSE)).transpose()?;
    let stages: Vec<&Reml> = [&rough].into_iter().chain(&close).chain([reml]).collect();
    // The exact covariance can be singular where its approximation is not.
    search(&stages).or_else(|_| search(&[reml]))
}

/// Scans the first likelihood, and follows each of its maxima through the others.
fn search(stages: &[&Reml], parameters: Parameters, is_anisotropic: bool, progress: &Progress) -> Result<Vec<f64>> {
    let model_at: ModelAt = &|point| parameters.covariance_model(point);
    let first = stages[0];
    progress.stage("scanning the range", 0);
    let typical = first.equal_variances()?;
    let starts = parameters.scan_range(first.places, &|point| first.deviance(model_at(point), &typical))?;
    progress.stage("fitting", 0);
    let tolerance = |stage: usize| match stages[stage].is_approximate() {
        true if stage + 1 < stages.len() => STARTED,
        true => NEARLY_CONVERGED,
        false => CONVERGED,
    };
    // Several starts often lead to one maximum, which is known by its deviance, and followed only once.
    let mut followed: Vec<(f64, (Vec<f64>, f64))> = Vec::new();
    parameters.best_minimum(starts, is_anisotropic, |start, bounds| {
        let mut minimum = first.minimize(model_at, start, bounds, tolerance(0))?;
        let mark = minimum.deviance;
        let is_same = |(other, (point, _)): &&(f64, (Vec<f64>, f64))| {
            point.len() == minimum.point.len() && (other - mark).abs() < 2.0 * STARTED && stages.len() > 1
        };
        if let Some((_, reached)) = followed.iter().find(is_same) {
            return Ok(reached.clone());
        }
        for (stage, reml) in stages.iter().enumerate().skip(1) {
            minimum.solved = None; // Frees the factor before the next is made.
            minimum = reml.minimize(model_at, &minimum.point, bounds, tolerance(stage))?;
        }
        followed.push((mark, (minimum.point.clone(), minimum.deviance)));
        Ok((minimum.point, minimum.deviance))
    })
}
