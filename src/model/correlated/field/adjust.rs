//! One round of a trial's adjustment, on the plots that are kept: by a dense covariance, or on a lattice.

use std::sync::Arc;

use super::parameters::Parameters;
use super::plots::{INSTEAD_OF_DENSE, Plots};
use super::{Adjusted, Adjustment, TrialOptions, iterate};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::model::correlated::gls::GlsProblem;
use crate::model::correlated::grouping::Grouping;
use crate::model::correlated::lattice::LatticeLikelihood;
use crate::model::correlated::places::Places;
use crate::model::correlated::reml::Reml;
use crate::model::correlated::spatial_errors::SpatialFit;
use crate::model::correlated::{RandomStructure, mixed};
use crate::model::frame::Frame;
use crate::progress::Progress;

/// The plots that are in the fit.
pub struct Kept {
    /// Their positions among all plots.
    pub plots: Vec<usize>,
    pub gls: GlsProblem,
    pub places: Arc<Places>,
    /// The random entries, or no term.
    pub grouping: Arc<Grouping>,
}

impl Kept {
    pub fn new(
        all: &Plots,
        left_out: &[(usize, f64)],
        options: &TrialOptions,
        data: &Arc<Dataset>,
        progress: &Progress,
    ) -> Result<Kept> {
        let mut spec = all.spec.clone();
        spec.excluded.extend(left_out.iter().map(|&(plot, _)| all.row_numbers[plot]));
        spec.excluded.sort_unstable();
        // A separate scope drops the notes, which have been given already on all the plots.
        let aside = Scope::new(Some(data), &*all.spec.environment, progress);
        let frame = Frame::new(&spec, &aside)?;
        let places = Places::new(&options.coordinates, options.by.as_ref(), &frame.selection.rows, &aside)?;
        let grouping = Grouping::new(mixed::terms(&frame, &aside)?, places.rows(), &[], progress)?;
        let is_kept = |plot: &usize| left_out.binary_search_by_key(plot, |outlier| outlier.0).is_err();
        Ok(Kept {
            plots: (0..all.row_numbers.len()).filter(is_kept).collect(),
            gls: match left_out {
                [] => all.all.clone(),
                _ => GlsProblem::new(frame, spec.parts.is_restricted, data, &aside)?,
            },
            places: Arc::new(places),
            grouping: Arc::new(grouping),
        })
    }
}

pub enum Solver<'a> {
    Dense(Reml<'a>),
    Lattice(Box<LatticeLikelihood<'a>>),
}

impl<'a> Solver<'a> {
    pub fn new(plots: &Plots, Kept { gls, places, grouping, .. }: &'a Kept, progress: &'a Progress) -> Result<Self> {
        Ok(match &plots.lattice {
            Some(lattice) => {
                Solver::Lattice(Box::new(LatticeLikelihood::new(gls, places, lattice, grouping, progress)?))
            }
            None => {
                places.require_memory(grouping.size() + gls.rank(), INSTEAD_OF_DENSE)?;
                Solver::Dense(Reml::new(gls, places, grouping, progress)?)
            }
        })
    }

    /// Goes on from the adjustment `before`, if there was one.
    pub(super) fn adjust(
        &mut self,
        plots: &Plots,
        options: &TrialOptions,
        before: Option<Adjusted>,
        tolerance: f64,
        progress: &Progress,
    ) -> Result<Adjusted> {
        match (self, options.adjustment) {
            (Solver::Lattice(likelihood), _) => {
                let reached = likelihood
                    .maximize(before.map(|mut before| before.points.remove(0)), tolerance)
                    .map_err(|error| error.or_hint("try model = \"exponential\""))?;
                Ok(Adjusted {
                    location: reached.location,
                    deletion_residuals: reached.deletion_residuals,
                    points: vec![reached.point],
                    trace: reached.trace,
                    ..Adjusted::default()
                })
            }
            (Solver::Dense(reml), Adjustment::Likelihood) => {
                by_likelihood(reml, options, before.map(|mut before| before.points.remove(0)), tolerance, progress)
            }
            (Solver::Dense(reml), Adjustment::Iterate(how)) => {
                let start = before.and_then(|before| Some((before.points, before.solution?)));
                let adjusted = iterate::adjust(reml, plots, options.structures, how, start, progress)?;
                let deletion_residuals = reml.deletion_residuals(&reml.solve_regular(adjusted.models.clone(), &[])?);
                Ok(Adjusted { deletion_residuals, ..adjusted })
            }
        }
    }

    /// Generalized least squares under the covariance that an adjustment ended with.
    pub(super) fn finish(self, adjusted: &Adjusted) -> Result<SpatialFit> {
        let point = &adjusted.points[0];
        match self {
            Solver::Lattice(likelihood) => likelihood.fit(point),
            Solver::Dense(reml) => Ok(reml.fit(reml.solve_normalized(adjusted.models.clone(), reml.split(point).1)?)),
        }
    }
}

fn by_likelihood(
    reml: &Reml,
    options: &TrialOptions,
    start: Option<Vec<f64>>,
    tolerance: f64,
    progress: &Progress,
) -> Result<Adjusted> {
    let parameters = Parameters::new(&reml.places.blocks, &options.coordinates, options.structures, true);
    let model_at = |point: &[f64]| parameters.covariance_model(point);
    let start = start.unwrap_or_else(|| parameters.start());
    let minimum = reml
        .minimize(&model_at, &start, &parameters.bounds(), tolerance)
        .map_err(|error| error.or_hint("try model = \"ar1\", or method = \"iterate\""))?;
    let (spatial, random) = reml.split(&minimum.point);
    let models = vec![model_at(spatial)];
    let solved = minimum.solved.map_or_else(|| reml.solve_regular(models.clone(), random), Ok)?;
    let deletion_residuals = if options.outliers.is_finite() { reml.deletion_residuals(&solved) } else { Vec::new() };
    let SpatialFit { errors, profile } = reml.fit(solved);
    let residuals = reml.gls.residuals_from(&reml.gls.predictor(&reml.gls.estimates(&profile).solution, progress)?);
    let location = errors.covariance.signal(&errors.spatial_errors(&residuals));
    Ok(Adjusted {
        models,
        location,
        deletion_residuals,
        points: vec![minimum.point],
        trace: minimum.trace,
        ..Adjusted::default()
    })
}
