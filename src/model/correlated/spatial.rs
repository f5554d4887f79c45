//! Regression with errors that are correlated over space.

use std::sync::Arc;

use super::dispersion::Dispersion;
use super::effects::GroupEffects;
use super::gls::GlsProblem;
use super::grouping::Grouping;
use super::laplace::{self, Description, Laplace};
use super::places::Places;
use super::reml::{ModelAt, Reml};
use super::spatial_effects::SpatialEffects;
use super::spatial_errors::SpatialCovariance;
use super::spatial_parameters::{NEGLIGIBLE, Parameters};
use super::spatial_search::CLOSE;
use super::{Satterthwaite, mixed, spatial_search};
use crate::data::eval::Scope;
use crate::data::{Dataset, Rows};
use crate::error;
use crate::error::Result;
use crate::geo::{Conditioning, CovarianceModel, Shape, Vgm};
use crate::lang::Expr;
use crate::model::frame::Frame;
use crate::model::{Coordinates, Model, Spec, repeated_sites};
use crate::num::descent::principal_steps;
use crate::num::memory;
use crate::num::summary::mean;
use crate::report::Note;

#[derive(Clone, Debug, PartialEq)]
pub struct SpatialOptions {
    pub coordinates: Coordinates,
    pub shape: Shape,
    pub has_nugget: bool,
    pub is_anisotropic: bool,
    pub by: Option<Expr>,
}

impl SpatialOptions {
    pub fn usual(coordinates: Coordinates) -> SpatialOptions {
        SpatialOptions { coordinates, shape: Shape::Exponential, has_nugget: true, is_anisotropic: false, by: None }
    }
}

/// The marginal residuals of a spatial fit, with the variogram that the fit gives them.
pub struct RawResiduals {
    /// The response less the fixed part and any random terms: weighted, or under a link, on its scale.
    pub values: Vec<f64>,
    /// The variogram of the values, if the fit is right. A separable autoregression has none of this form.
    pub model: Option<Vgm>,
    /// Says what the nugget of `model` holds beyond the fit's own.
    pub note: Option<Note>,
}

impl Model {
    /// Whether the fit has a spatial surface with no nugget, which passes through every row.
    pub fn interpolates(&self) -> bool {
        let has_no_nugget = |CovarianceModel { vgm, .. }| vgm.nugget < NEGLIGIBLE.exp() * vgm.structures[0].psill;
        self.spec.parts.spatial().is_some()
            && !self.is_generalized()
            && self.covariance_model().is_some_and(has_no_nugget)
    }

    /// The marginal residuals and their variogram model. `None` unless the fit has a covariance over space.
    pub fn raw_residuals(&self) -> Option<RawResiduals> {
        let fit = self.fit.random_part()?;
        let CovarianceModel { mut vgm, autoregression, row_column_variances, .. } = fit.covariance_model()?;
        let mut values = fit.structure.spatial_errors(&fit.marginal_residuals);
        let (noise, source) = match self.fit.generalized() {
            Some(generalized) => {
                // The mean of the working variances would be far larger wherever a fitted probability nears 0 or 1.
                let pearson = self.pearson_residuals();
                let squares = pearson
                    .iter()
                    .zip(generalized.working_weights.iter())
                    .map(|(residual, weight)| residual * residual / weight);
                (mean(&squares.collect::<Vec<_>>()), "the mean square of the working residuals")
            }
            None => {
                values.iter_mut().enumerate().for_each(|(row, value)| *value *= self.sample.weight(row).sqrt());
                values.iter_mut().zip(fit.log_deviations.iter().flatten()).for_each(|(value, log)| *value /= log.exp());
                (row_column_variances[0] + row_column_variances[1], "the variance of rows and columns")
            }
        };
        vgm.nugget += noise;
        let note = (autoregression.is_none() && noise > 1e-3 * vgm.sill()).then(|| {
            Note::info("nugget_includes", format!("the nugget of the fitted covariance here includes {source}"))
        });
        Some(RawResiduals { values, model: autoregression.is_none().then_some(vgm), note })
    }
}

/// Checks that the rows spread out, and says where some share a place.
fn check_sites(places: &Places, has_nugget: bool, rows: &Rows, scope: &Scope) -> Result<Vec<Note>> {
    let all: Vec<_> = places.blocks.iter().flat_map(|block| block.sites.clone()).collect();
    let spread = places.coordinates.require_spread(&all)?;
    let mut repeated = None;
    for block in &places.blocks {
        repeated =
            repeated.or(repeated_sites(&block.sites, has_nugget, |site| scope.row_number(rows.get(block.rows[site])))?);
    }
    Ok(spread.into_iter().chain(repeated).collect())
}

/// Refuses a fit that is too large, with `columns` coefficients and random effects.
fn require_memory(places: &Places, columns: usize, is_approximate: bool, has_family: bool) -> Result<()> {
    let rows = places.rows();
    if is_approximate {
        let numbers = rows as f64 * (3 * CLOSE.neighbours + 2 * CLOSE.knots + 6 * columns) as f64
            + 4.0 * (columns as f64).powi(2);
        let what = || format!("a spatial fit of {rows} rows with {columns} coefficients and random effects");
        return memory::require(numbers, what, "use fewer terms or levels, or a sample of the rows");
    }
    let instead = match has_family {
        true => "a fit with a family is always exact: split the rows with by =, or fit a transform with no family",
        false => "leave out exact = TRUE, or split the rows into independent groups with by =",
    };
    places.require_memory(columns, instead)
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let options = spec.parts.spatial().ok_or_else(|| error!("a spatial fit needs coordinates"))?;
    let family = spec.parts.named_family();
    let mut frame = Frame::new(spec, scope)?;
    let places = Places::new(&options.coordinates, options.by.as_ref(), &frame.selection.rows, scope)?;
    let is_approximate = family.is_none() && !spec.parts.is_exact && spatial_search::is_too_large_for_exact(&places);
    let width = frame.matrix.design.names.len();
    require_memory(&places, width, is_approximate, family.is_some())?;
    // Counts have sampling variance of their own, and a single trial cannot show more.
    let has_nugget =
        options.has_nugget && !family.is_some_and(|family| !family.is_discrete() || frame.is_binary(family));
    let site_notes = check_sites(&places, has_nugget || family.is_some(), &frame.selection.rows, scope)?;
    let parameters = Parameters::new(options.shape, has_nugget, family.is_some(), &places, scope.progress)?;
    let progress = scope.progress;
    let model_at = move |point: &[f64]| parameters.covariance_model(point);
    let grouping = Arc::new(Grouping::new(mixed::terms(&frame, scope)?, places.rows(), &[], progress)?);
    require_memory(&places, width + grouping.size(), is_approximate, family.is_some())?;

    if let Some(family) = family {
        let places = Arc::new(places);
        let count = parameters.isotropic_count() + 2 * usize::from(options.is_anisotropic);
        let effects = || SpatialEffects {
            places: places.clone(),
            model_at,
            groups: GroupEffects { grouping: grouping.clone(), unit: 1.0 },
        };
        let of_groups = mixed::starts(&grouping, places.rows(), true).remove(0);
        let padded = |point: &[f64]| {
            point.iter().copied().chain([0.0; 2]).take(count).chain(of_groups.clone()).collect::<Vec<_>>()
        };
        progress.stage("fitting", 0);
        let observed = laplace::observe(&frame, family, data, scope)?;
        let random = effects();
        let problem = observed.problem(&frame.matrix, frame.offset.as_deref(), progress);
        let typical = padded(
            &parameters.point((parameters.log_range_bounds.0 + parameters.log_range_bounds.1) / 2.0 - 1.0, -1.0),
        );
        let laplace = Laplace::new(problem, &random, &typical)?;
        let starts =
            parameters.scan_range(&places, &|point| laplace.deviance(&laplace.first_point(&padded(point)), None))?;
        let mut point = parameters.best_minimum(starts, options.is_anisotropic, |start, bounds| {
            let bounds: Vec<_> =
                bounds.iter().copied().chain([(0.0, 0.0); 2]).take(count).chain(mixed::bounds(&grouping)).collect();
            laplace.maximize(&[padded(start)], &bounds).map(|maximum| (maximum.point, maximum.deviance))
        })?;
        let (mut stats, notes) = parameters.describe(&point[..count], laplace.link_scale.powi(2));
        stats.retain(|stat| stat.name != "sigma");
        let bounds = [parameters.bounds(count), mixed::bounds(&grouping)].concat();
        let refit = laplace::refit(effects(), vec![point[..bounds.len()].to_vec(), typical], bounds);
        let mut maximum = laplace.at(point.clone())?;
        let (before, rest) = point.split_at_mut(count);
        let before = &*before;
        let deviance = |rest: &[f64]| laplace.deviance(&[before, rest].concat(), Some(&maximum));
        mixed::snap_to_zero(rest, of_groups.len(), maximum.deviance, &deviance)?;
        maximum.point = point;
        return laplace.conclude(maximum, (&frame, &observed), refit, |factor, residuals| {
            let (effects, residuals) = factor.of_groups(residuals);
            let described = (grouping.size() > 0).then(|| mixed::describe(effects, &residuals, 1.0, false));
            let (tables, singular) = described.unwrap_or_default();
            Description { stats, tables, notes: site_notes.into_iter().chain(notes).chain(singular).collect() }
        });
    }

    let spec = frame.spec.clone();
    let dispersion = frame.dispersion.take();
    let gls = GlsProblem::new(frame, spec.parts.is_restricted, data, scope)?;
    let dispersion = dispersion.map(|matrix| Dispersion::new(matrix, &gls, scope)).transpose()?;
    let places = Arc::new(places);
    let mut reml = Reml::new(&gls, &places, &grouping, progress)?;
    reml.dispersion = dispersion.as_ref();
    if is_approximate {
        reml = reml.approximated(CLOSE)?;
    }
    let point = spatial_search::maximize(&reml, parameters, options.is_anisotropic, progress)?;
    let (spatial, random) = reml.split(&point);
    let satterthwaite = (!random.is_empty()).then(|| satterthwaite(&reml, &model_at, &point)).transpose()?;
    let solved = reml.solve_normalized(vec![model_at(spatial)], random)?;
    let vgm = &solved.covariance.model_of(0).vgm;
    let conditioning = (solved.covariance.factors.iter())
        .try_fold(Conditioning::SOUND, |worst, factor| factor.conditioning(vgm).map(|own| own.worse(worst)))?
        .note(vgm);
    let mut solved = reml.fit(solved);
    let of_dispersion = reml.of_dispersion(random);
    solved.errors.dispersion = dispersion.clone().map(|own| (own, of_dispersion.to_vec()));
    let estimates = gls.estimates(&solved.profile);
    let (mut fit, singular) = solved.conclude(&gls, &estimates, point.len(), progress)?;
    let mut notes;
    (fit.stats, notes) = parameters
        .describe(spatial, fit.random.covariance_model().map_or(f64::NAN, |model| model.vgm.structures[0].psill));
    if let (Some(dispersion), Some((satterthwaite, steps))) = (&dispersion, &satterthwaite) {
        // A row's variance is the scale times the sill, which moves with the nugget.
        const STEP: f64 = 1e-6;
        let log_sill = |point: &[f64]| model_at(&point[..spatial.len()]).vgm.sill().ln();
        let slope = |(step, of_scale): (&Vec<f64>, &f64)| {
            let ahead: Vec<f64> = point.iter().zip(step).map(|(x, step)| x + STEP * step).collect();
            of_scale + (log_sill(&ahead) - log_sill(&point)) / STEP
        };
        let slopes: Vec<f64> = steps.iter().zip(&satterthwaite.variance_slopes).map(slope).collect();
        let sigma = fit.random.covariance_model().map_or(f64::NAN, |model| model.vgm.sill().sqrt());
        let (tables, note) = dispersion.describe(&spec, &gls, (of_dispersion, sigma), (steps, &slopes), progress)?;
        fit.tables.extend(tables);
        notes.extend(note);
        fit.random.log_deviations = Some(dispersion.predictor(of_dispersion, progress)?);
    }
    fit.random.satterthwaite = satterthwaite.map(|(satterthwaite, _)| satterthwaite);
    let notes = estimates.aliased_note().into_iter().chain(site_notes).chain(notes).chain(conditioning).chain(singular);
    let notes = notes.chain(is_approximate.then(|| spatial_search::approximate_note(&places))).collect();
    Ok(Model { spec, sample: gls.sample, estimates, fitted: fit.random.fixed.clone(), fit: Box::new(fit), notes })
}

/// A treatment that was given to whole groups has few degrees of freedom, so with random terms they are not `n - p`.
/// Also gives the principal steps of the parameters.
fn satterthwaite(reml: &Reml, model_at: ModelAt, point: &[f64]) -> Result<(Satterthwaite, Vec<Vec<f64>>)> {
    let profile_at = |point: &[f64]| {
        let (spatial, random) = reml.split(point);
        reml.profile(model_at(spatial), random)
    };
    let best = profile_at(point)?.ok_or_else(|| error!("the covariance is singular"))?;
    let deviance = |point: &[f64]| Ok(profile_at(point)?.map_or(f64::INFINITY, |profile| profile.deviance));
    let steps = principal_steps(&deviance, point, best.deviance, point.len())?;
    Ok((Satterthwaite::new(reml.gls, &profile_at, point, &best, &steps)?, steps))
}
