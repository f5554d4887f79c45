//! Regression with errors that are correlated over space. The likelihood can have several maxima (Warnes and Ripley
//! 1987, Biometrika 74, 640-642), so the range is scanned and the optimizer starts from the best local maxima.

use std::sync::Arc;

use rayon::prelude::*;

use super::dispersion::Dispersion;
use super::effects::GroupEffects;
use super::gls::GlsProblem;
use super::grouping::Grouping;
use super::laplace::{self, Description, Laplace};
use super::places::Places;
use super::reml::{ModelAt, Reml};
use super::spatial_effects::SpatialEffects;
use super::spatial_errors::SpatialCovariance;
use super::{Satterthwaite, mixed};
use crate::data::eval::Scope;
use crate::data::{Dataset, Rows};
use crate::error;
use crate::error::Result;
use crate::geo::{Conditioning, CovarianceModel, Geometry, Shape, Structure, Tree, Vgm};
use crate::lang::Expr;
use crate::model::frame::Frame;
use crate::model::{Coordinates, Model, Spec, repeated_sites};
use crate::num::descent::principal_steps;
use crate::num::summary::{mean, median, order, spaced};
use crate::progress::Progress;
use crate::report::{Format, Note, Stat};

const CONVERGED: f64 = 1e-6;
/// The bounds of the log of a variance over the sill. At the lower bound the variance counts as zero.
pub const VARIANCE_BOUNDS: (f64, f64) = (-14.0, 10.0);
/// A log variance ratio below this changes no digit that is shown.
pub const NEGLIGIBLE: f64 = -11.0;
/// The budget of the scan over ranges, where one evaluation of the likelihood costs the cube of the rows.
const SCAN_WORK: f64 = 6e9;
/// A local minimum of the scan whose deviance is this far above the least is not used as a start.
const DEVIANCE_MARGIN: f64 = 3.0;
const MOST_STARTS: usize = 4;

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

/// The meaning of a point, which holds the log of the range; the log of the nugget, if there is one; the log of the
/// sill, under a link; and the log of the anisotropy's elongation, times the cosine and the sine of twice its angle,
/// which is smooth at isotropy.
#[derive(Clone, Copy)]
struct Parameters {
    shape: Shape,
    has_nugget: bool,
    has_sill: bool,
    geometry: Option<Geometry>,
    /// The bounds of the log of the range: a tenth of the median gap between neighbours, and a hundred times the
    /// diameter.
    log_range_bounds: (f64, f64),
}

impl Parameters {
    fn new(
        options: &SpatialOptions,
        has_nugget: bool,
        has_sill: bool,
        places: &Places,
        progress: &Progress,
    ) -> Result<Parameters> {
        let mut gaps = Vec::new();
        let mut diameter = 0.0_f64;
        for sites in places.blocks.iter().map(|block| &block.sites) {
            let tree = Tree::new(sites, options.coordinates.geometry, 16, progress)?;
            let nearest = sites.iter().flat_map(|&site| tree.nearest(site, 1, |other| sites[other] != site));
            gaps.extend(nearest.map(|found| found.0.sqrt()));
            diameter = diameter.max(options.coordinates.geometry.diagonal(sites));
        }
        if gaps.is_empty() {
            return Err(error!("no group has rows in two places, so there is no correlation to estimate")
                .hint("leave out `by`"));
        }
        let log_range_bounds = ((median(&mut gaps) / 10.0).ln(), (100.0 * diameter).ln());
        let geometry = options.coordinates.settled_geometry();
        Ok(Parameters { shape: options.shape, has_nugget, has_sill, geometry, log_range_bounds })
    }

    fn isotropic_count(self) -> usize {
        1 + usize::from(self.has_nugget) + usize::from(self.has_sill)
    }

    fn point(self, range: f64, nugget: f64) -> Vec<f64> {
        [Some(range), self.has_nugget.then_some(nugget), self.has_sill.then_some(-1.0)].into_iter().flatten().collect()
    }

    fn bounds(self, count: usize) -> Vec<(f64, f64)> {
        let bound = |axis: usize| if axis < self.isotropic_count() { VARIANCE_BOUNDS } else { (-5.0, 5.0) };
        std::iter::once(self.log_range_bounds).chain((1..count).map(bound)).collect()
    }

    fn covariance_model(self, point: &[f64]) -> CovarianceModel {
        let (isotropic, ellipse) = point.split_at(self.isotropic_count());
        let [cos, sin] = ellipse.try_into().unwrap_or([0.0; 2]);
        let log_elongation = cos.hypot(sin);
        let psill = if self.has_sill { isotropic[isotropic.len() - 1].exp() } else { 1.0 };
        let range = (isotropic[0] + log_elongation / 2.0).exp();
        let angle = sin.atan2(cos).to_degrees() / 2.0;
        let ratio = (-log_elongation).exp();
        let structures = vec![Structure { shape: self.shape, psill, range, angle, ratio }.normalized()];
        Vgm::new(if self.has_nugget { isotropic[1].exp() } else { 0.0 }, structures).estimated_on(self.geometry).into()
    }

    /// Starting points: the best local minima of the deviance on a grid of ranges. The nugget follows its best value
    /// from range to range.
    fn scan_range(self, places: &Places, deviance: &(dyn Fn(&[f64]) -> Result<f64> + Sync)) -> Result<Vec<Vec<f64>>> {
        let (least, most) = if self.shape == Shape::Spherical { (30, 200) } else { (6, 24) };
        let affordable = if self.has_sill { least } else { (SCAN_WORK / places.work(3)) as usize };
        let mut nugget = -1.0;
        let mut scan = Vec::new();
        for range in spaced(self.log_range_bounds.0 + 1.6, self.log_range_bounds.1 - 3.9, affordable.clamp(least, most))
        {
            let moves: &[f64] = if self.has_nugget && !self.has_sill { &[-1.0, 0.0, 1.0] } else { &[0.0] };
            let deviances =
                moves.par_iter().map(|by| deviance(&self.point(range, nugget + by))).collect::<Result<Vec<_>>>()?;
            let mut lowest = deviances.iter().copied().fold(f64::INFINITY, f64::min);
            if let [below, at, above] = deviances[..] {
                let slope = (above - below) / 2.0;
                let curvature = above + below - 2.0 * at;
                let step = if curvature > slope.abs() { -slope / curvature } else { 1.0_f64.copysign(-slope) };
                if (slope + curvature).is_finite() {
                    lowest = lowest.min(at + step * (slope + curvature * step / 2.0));
                    nugget = (nugget + step).clamp(-6.0, 2.0);
                }
            }
            scan.push((lowest, self.point(range, nugget)));
        }
        let deviances: Vec<f64> = scan.iter().map(|trial| trial.0).collect();
        let is_local_minimum = |&i: &usize| {
            deviances[i.saturating_sub(1)..deviances.len().min(i + 2)].iter().all(|&near| near >= deviances[i])
        };
        let ranked = order(&deviances);
        let candidates = ranked
            .iter()
            .copied()
            .filter(is_local_minimum)
            .take_while(|&i| deviances[i] <= deviances[ranked[0]] + DEVIANCE_MARGIN);
        Ok(candidates.take(MOST_STARTS).map(|i| scan[i].1.clone()).collect())
    }

    /// The lowest minimum that `minimize` reaches from `starts`, and under anisotropy from there with the ellipse
    /// turned each way.
    fn best_minimum(
        self,
        starts: Vec<Vec<f64>>,
        is_anisotropic: bool,
        mut minimize: impl FnMut(&[f64], &[(f64, f64)]) -> Result<(Vec<f64>, f64)>,
    ) -> Result<Vec<f64>> {
        let mut best = |starts: Vec<Vec<f64>>| {
            let reached = starts.iter().map(|start| minimize(start, &self.bounds(start.len())));
            let deviance =
                |reached: &Result<(Vec<f64>, f64)>| reached.as_ref().map_or(f64::INFINITY, |minimum| minimum.1);
            let best = reached.min_by(|a, b| deviance(a).total_cmp(&deviance(b)));
            best.unwrap_or_else(|| Err(error!("the covariance is singular at every range")))
                .map_err(|error| error.or_hint("try model = \"exponential\", with a nugget"))
        };
        let isotropic = best(starts)?.0;
        if !is_anisotropic {
            return Ok(isotropic);
        }
        // A variance that has vanished would not come back.
        let inside = isotropic[..self.isotropic_count()]
            .iter()
            .enumerate()
            .map(|(axis, x)| if axis == 0 { x.min(self.log_range_bounds.1 - 3.0) } else { x.max(-4.0) });
        let ellipses = [[0.0, 0.0], [0.8, 0.0], [0.0, 0.8], [-0.8, 0.0], [0.0, -0.8]];
        Ok(best(ellipses.iter().map(|ellipse| inside.clone().chain(*ellipse).collect()).collect())?.0)
    }

    /// The statistics and the notes of the covariance at a point. `unit` is the variance that the model is in units of.
    fn describe(self, point: &[f64], unit: f64) -> (Vec<Stat>, Vec<Note>) {
        let Vgm { nugget, structures, .. } = self.covariance_model(point).vgm.scaled(unit);
        let Structure { psill, range, angle, ratio, .. } = structures[0];
        let lacks_nugget = self.has_nugget && point[1] < NEGLIGIBLE;
        let shown = |stat: Stat, is_shown: bool| if is_shown { stat } else { Stat { label: None, ..stat } };
        let has_ellipse = point.len() > self.isotropic_count();
        let stats = vec![
            shown(Stat::new("nugget", "nugget", if lacks_nugget { 0.0 } else { nugget }), self.has_nugget),
            Stat::new("psill", "partial sill", psill),
            Stat::new("range", if self.geometry == Some(Geometry::Earth) { "range, km" } else { "range" }, range),
            shown(Stat::new("angle", "angle", angle).format(Format::Decimals(0)), has_ellipse),
            shown(Stat::new("ratio", "ratio", ratio).format(Format::Decimals(2)), has_ellipse),
            Stat::unlabelled("sigma", (nugget + psill).sqrt()),
        ];
        let mut at_neighbour = [10.0 * (self.log_range_bounds.0 - point[0]).exp()];
        self.shape.correlate(&mut at_neighbour);
        let note = if psill * at_neighbour[0] < 1e-3 * (psill + nugget).max(f64::from(self.has_sill)) {
            Some(Note::warning(
                "singular",
                "neighbours show no correlation, so the range and sill mean little; a fit without it does as well",
            ))
        } else if range.ln() > self.log_range_bounds.1 - std::f64::consts::LN_10 {
            let message = "the range is far beyond the data, where the variogram never levels off: the estimates stand, \
                but only the sill over the range is determined, and the intercept is not; a trend in the formula may help";
            Some(Note::warning("at_bound", message))
        } else {
            None
        };
        (stats, note.into_iter().chain(lacks_nugget.then(|| Note::info("at_bound", "the nugget is zero"))).collect())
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

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let options = spec.parts.spatial().ok_or_else(|| error!("a spatial fit needs coordinates"))?;
    let family = spec.parts.named_family();
    let mut frame = Frame::new(spec, scope)?;
    let places = Places::new(&options.coordinates, options.by.as_ref(), &frame.selection.rows, scope)?;
    places.require_memory(frame.matrix.design.names.len())?;
    // Counts have sampling variance of their own, and a single trial cannot show more.
    let has_nugget =
        options.has_nugget && !family.is_some_and(|family| !family.is_discrete() || frame.is_binary(family));
    let site_notes = check_sites(&places, has_nugget || family.is_some(), &frame.selection.rows, scope)?;
    let parameters = Parameters::new(options, has_nugget, family.is_some(), &places, scope.progress)?;
    let progress = scope.progress;
    let model_at = move |point: &[f64]| parameters.covariance_model(point);
    let grouping = Arc::new(Grouping::new(mixed::terms(&frame, scope)?, places.rows(), &[], progress)?);
    places.require_memory(grouping.size())?;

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
    progress.stage("scanning the range", 0);
    // The scan takes equal variances. At an endless range a dispersion would act as a trend, a maximum of no meaning.
    let mut typical = reml.random_start()?;
    typical[grouping.parameters().count()..].fill(0.0);
    let starts = parameters.scan_range(&places, &|point| reml.deviance(model_at(point), &typical))?;
    progress.stage("fitting", 0);
    let minimize = |start: &[f64], bounds: &[(f64, f64)]| {
        reml.minimize(&model_at, start, bounds, CONVERGED).map(|minimum| (minimum.point, minimum.deviance))
    };
    let point = parameters.best_minimum(starts, options.is_anisotropic, minimize)?;
    let (spatial, random) = reml.split(&point);
    let satterthwaite = (!random.is_empty()).then(|| satterthwaite(&reml, &model_at, &point)).transpose()?;
    let solved = reml.solve_normalized(vec![model_at(spatial)], random)?;
    let vgm = &solved.covariance.model_of(0).vgm;
    let conditioning = (solved.covariance.factors.iter())
        .try_fold(Conditioning::SOUND, |worst, factor| Conditioning::new(vgm, factor).map(|own| own.worse(worst)))?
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
    let notes = notes.collect();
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
