//! The parameters of a spatial covariance, and where their search starts. The likelihood can have several maxima
//! (Warnes and Ripley 1987, Biometrika 74, 640-642), so the range is scanned for the best of them.

use rayon::prelude::*;

use super::places::Places;
use crate::error;
use crate::error::Result;
use crate::geo::{CovarianceModel, Geometry, Shape, Structure, Tree, Vgm};
use crate::num::summary::{median, order, spaced};
use crate::progress::Progress;
use crate::report::{Format, Note, Stat};

/// The bounds of the log of a variance over the sill. At the lower bound the variance counts as zero.
pub const VARIANCE_BOUNDS: (f64, f64) = (-14.0, 10.0);
/// A log variance ratio below this changes no digit that is shown.
pub const NEGLIGIBLE: f64 = -11.0;
/// The budget of the scan over ranges, where one evaluation of the likelihood costs the cube of the rows.
const SCAN_WORK: f64 = 6e9;
/// A local minimum of the scan whose deviance is this far above the least is not used as a start.
const DEVIANCE_MARGIN: f64 = 3.0;
const MOST_STARTS: usize = 4;

/// The meaning of a point, which holds the log of the range; the log of the nugget, if there is one; the log of the
/// sill, under a link; and the log of the anisotropy's elongation, times the cosine and the sine of twice its angle,
/// which is smooth at isotropy.
#[derive(Clone, Copy)]
pub struct Parameters {
    pub shape: Shape,
    has_nugget: bool,
    has_sill: bool,
    geometry: Option<Geometry>,
    /// The bounds of the log of the range: a tenth of the median gap between neighbours, and a hundred times the
    /// diameter.
    pub log_range_bounds: (f64, f64),
}

impl Parameters {
    pub fn new(
        shape: Shape,
        has_nugget: bool,
        has_sill: bool,
        places: &Places,
        progress: &Progress,
    ) -> Result<Parameters> {
        let mut gaps = Vec::new();
        let mut diameter = 0.0_f64;
        for sites in places.blocks.iter().map(|block| &block.sites) {
            let tree = Tree::new(sites, places.coordinates.geometry, 16, progress)?;
            let nearest = sites.iter().flat_map(|&site| tree.nearest(site, 1, |other| sites[other] != site));
            gaps.extend(nearest.map(|found| found.0.sqrt()));
            diameter = diameter.max(places.coordinates.geometry.diagonal(sites));
        }
        if gaps.is_empty() {
            return Err(error!("no group has rows in two places, so there is no correlation to estimate")
                .hint("leave out `by`"));
        }
        let log_range_bounds = ((median(&mut gaps) / 10.0).ln(), (100.0 * diameter).ln());
        let geometry = places.coordinates.settled_geometry();
        Ok(Parameters { shape, has_nugget, has_sill, geometry, log_range_bounds })
    }

    pub fn isotropic_count(self) -> usize {
        1 + usize::from(self.has_nugget) + usize::from(self.has_sill)
    }

    pub fn point(self, range: f64, nugget: f64) -> Vec<f64> {
        [Some(range), self.has_nugget.then_some(nugget), self.has_sill.then_some(-1.0)].into_iter().flatten().collect()
    }

    pub fn bounds(self, count: usize) -> Vec<(f64, f64)> {
        let bound = |axis: usize| if axis < self.isotropic_count() { VARIANCE_BOUNDS } else { (-5.0, 5.0) };
        std::iter::once(self.log_range_bounds).chain((1..count).map(bound)).collect()
    }

    pub fn covariance_model(self, point: &[f64]) -> CovarianceModel {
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
    pub fn scan_range(
        self,
        places: &Places,
        deviance: &(dyn Fn(&[f64]) -> Result<f64> + Sync),
    ) -> Result<Vec<Vec<f64>>> {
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
    pub fn best_minimum(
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
    pub fn describe(self, point: &[f64], unit: f64) -> (Vec<Stat>, Vec<Note>) {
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
