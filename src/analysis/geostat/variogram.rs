//! The sample variogram as a value, its report, and models fitted to it.

use std::sync::Arc;

use super::{Located, map, tiles};
use crate::analysis::overview::long_table;
use crate::data::Groups;
use crate::error::Result;
use crate::geo::{
    self, Bin, Binning, Cells, Direction, FreeParameters, Geometry, Observations, Shape, Site, Structure, Vgm,
};
use crate::lang::rounded_text;
use crate::model::{Coordinates, Model};
use crate::num::summary::assign_folds;
use crate::num::summary::{order, range, spaced};
use crate::progress::Progress;
use crate::report::plot::{Figure, Mark, Plot, Points, Role};
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

/// gstat's defaults.
const CUTOFF_SHARE: f64 = 0.33333;
const USUAL_BINS: f64 = 15.0;
const MOST_BINS: f64 = 10_000.0;
const MOST_MAP_BINS: f64 = 100.0;
/// A bin of fewer pairs is drawn apart, as not to be trusted (Journel and Huijbregts 1978).
const FEW_PAIRS: f64 = 30.0;

#[derive(Default)]
pub struct Request {
    pub cutoff: Option<f64>,
    pub width: Option<f64>,
    pub directions: Vec<f64>,
    pub tolerance: Option<f64>,
    pub is_robust: bool,
    /// Groups of the rows of the model's data, within which pairs are taken.
    pub groups: Option<Groups>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    WeightedLeastSquares,
    CrossValidation,
    /// The model is only drawn and judged.
    Fixed,
}

pub struct Variogram {
    pub located: Located,
    /// Positions in `located`, by group.
    groups: Vec<Vec<usize>>,
    binning: Binning,
    directions: Vec<f64>,
    pub bins: Vec<Bin>,
    /// The fitted covariance of a spatial fit. The bins are then of the fit's raw residuals.
    pub fitted: Option<Vgm>,
    /// The variogram of a spatial fit's decorrelated residuals, which is flat if the covariance is right.
    decorrelated: Option<Box<Variogram>>,
    /// The model that the residuals are of, kept for cross-validation.
    pub model: Option<Arc<Model>>,
}

impl Variogram {
    pub fn new(model: &Model, located: Located, request: &Request, progress: &Progress) -> Result<Variogram> {
        let Some(raw) = model.raw_residuals() else { return Variogram::of_values(model, located, request, progress) };
        let response = &model.sample.response.label;
        let label = match model.is_generalized() {
            true => format!("the raw residuals of {response}, on the link scale"),
            false => format!("the raw residuals of {response}"),
        };
        let mut variogram = Variogram::of_values(model, located.with_values(&raw.values, label), request, progress)?;
        // On other coordinates than the fit's own, its ranges mean nothing.
        let is_own =
            |own: &Coordinates| (&own.axes, own.geometry) == (&located.coordinates.axes, located.coordinates.geometry);
        if model.spec.parts.coordinates().is_some_and(is_own) {
            variogram.fitted = raw.model;
            variogram.located.notes.extend(raw.note);
        }
        if model.decorrelated().is_some() {
            variogram.decorrelated = Some(Box::new(Variogram::of_values(model, located, request, progress)?));
        }
        Ok(variogram)
    }

    fn of_values(model: &Model, located: Located, request: &Request, progress: &Progress) -> Result<Variogram> {
        let geometry = located.coordinates.geometry;
        let cutoff = request.cutoff.unwrap_or(CUTOFF_SHARE * geometry.diagonal(&located.sites));
        let width = request.width.unwrap_or(cutoff / USUAL_BINS);
        if !(0.0..=MOST_BINS).contains(&(cutoff / width)) {
            return Err(error!(
                "a width of {width:e} up to {} makes more than {MOST_BINS} bins",
                rounded_text(cutoff, 4)
            )
            .hint("widen them"));
        }
        let mut groups = vec![Vec::new(); request.groups.as_ref().map_or(1, Groups::len)];
        for (site, row) in located.rows.iter().enumerate() {
            groups[request.groups.as_ref().map_or(0, |groups| groups.of_row[model.sample.rows.get(row)] as usize)]
                .push(site);
        }
        groups.retain(|sites| sites.len() > 1);
        let binning = Binning { cutoff, width, is_robust: request.is_robust, geometry };
        let mut variogram = Variogram {
            located,
            groups,
            binning,
            directions: request.directions.clone(),
            bins: Vec::new(),
            fitted: None,
            decorrelated: None,
            model: None,
        };
        let tolerance = request.tolerance.unwrap_or(90.0 / request.directions.len() as f64);
        let directions: Vec<Direction> =
            request.directions.iter().map(|&angle| Direction { angle, tolerance }).collect();
        variogram.bins = geo::sample_variogram(&variogram.samples(), &binning, &directions, progress)?;
        if variogram.bins.is_empty() {
            return Err(error!("no two rows lie within the cutoff, {}", rounded_text(cutoff, 4)).hint("raise `cutoff`"));
        }
        Ok(variogram)
    }

    fn samples(&self) -> Vec<(Vec<Site>, Vec<f64>)> {
        self.groups
            .iter()
            .map(|sites| sites.iter().map(|&i| (self.located.sites[i], self.located.residuals[i])).unzip())
            .collect()
    }

    /// The points under a spatial fit's own covariance, if there is one, and then its decorrelated residuals.
    pub fn figure(&self, facet: bool) -> Figure {
        let mut figure = self.figure_with(self.fitted.as_ref(), facet);
        figure.plots.extend(self.decorrelated_plots());
        figure
    }

    pub fn decorrelated_plots(&self) -> Vec<Plot> {
        self.decorrelated.as_ref().map_or(Vec::new(), |decorrelated| decorrelated.figure_with(None, false).plots)
    }

    /// The directions together in one plot, or each in its own.
    pub fn figure_with(&self, model: Option<&Vgm>, facet: bool) -> Figure {
        // A curve may rise above the points, but not so far as to flatten them.
        const MOST_HEADROOM: f64 = 1.5;
        let highest = range(&self.bins.iter().map(|bin| bin.gamma).collect::<Vec<_>>()).1;
        let top = model.map_or(highest, |model| model.semivariances(&[self.binning.cutoff], None)[0]);
        let top = top.max(highest).min(MOST_HEADROOM * highest);
        let frame = |title: String| {
            let mut plot = Plot::new(title, distance_label(self.binning.geometry), "semivariance");
            (plot.x.limits, plot.y.limits) =
                (Some((0.0, self.binning.cutoff)), (top > 0.0).then_some((0.0, 1.08 * top)));
            plot
        };
        let draw = |mut plot: Plot, role: Role, bins: &[Bin]| {
            let x = spaced(self.binning.cutoff / 1e4, self.binning.cutoff, 120);
            if let Some(model) = model {
                plot = plot.layer(
                    if role == Role::Data { Role::Fit } else { role },
                    Mark::Line { y: model.semivariances(&x, bins[0].direction), x },
                );
                if role == Role::Data && self.fitted.as_ref() == Some(model) {
                    plot = plot.legend("fitted covariance");
                }
            }
            let points = |is_wanted: &dyn Fn(&Bin) -> bool| {
                let (x, y, pairs): (Vec<f64>, Vec<f64>, Vec<u32>) = bins
                    .iter()
                    .filter(|bin| is_wanted(bin))
                    .map(|bin| (bin.distance, bin.gamma, bin.pairs as u32))
                    .collect();
                // Alone in a plot, the points carry their counts of pairs.
                let extremes = (0..x.len()).collect();
                let named = if self.directions.len() < 2 && top > 0.0 && x.len() <= 30 { x.len() } else { 0 };
                Points { x: x.into(), y: y.into(), rows: pairs.into(), extremes, named, are_counts: true }
            };
            let few = points(&|bin| bin.pairs < FEW_PAIRS);
            let is_mixed = role == Role::Data && bins.iter().any(|bin| bin.pairs >= FEW_PAIRS);
            if is_mixed && !few.x.is_empty() {
                plot = plot.layer(Role::Guide, Mark::Points(few)).legend(format!("under {FEW_PAIRS} pairs"));
            }
            let points = points(&|bin| !is_mixed || bin.pairs >= FEW_PAIRS);
            let has_counts = points.named > 0;
            let plot = plot.layer(role, Mark::Points(points));
            if has_counts { plot.legend("with its pairs") } else { plot }
        };
        let title = format!("Variogram of {}", self.located.label);
        let parts = self.bins.chunk_by(|a, b| a.direction == b.direction);
        let name = |bins: &[Bin]| bins[0].direction.map_or(title.clone(), |angle| format!("{angle}°"));
        if facet || self.directions.len() < 2 {
            return Figure { plots: parts.map(|bins| draw(frame(name(bins)), Role::Data, bins)).collect() };
        }
        parts
            .enumerate()
            .fold(frame(title.clone()), |plot, (index, bins)| draw(plot, Role::Series(index), bins).legend(name(bins)))
            .into()
    }

    pub fn report(&self) -> Report {
        let column = |of: fn(&Bin) -> f64| self.bins.iter().map(of);
        let direction =
            Field::numbers("direction", column(|bin| bin.direction.unwrap_or(f64::NAN))).format(Format::Exact);
        let mut fields = vec![
            if self.directions.is_empty() { direction.hidden() } else { direction },
            Field::numbers("np", column(|bin| bin.pairs)).label("pairs").format(Format::Exact),
            Field::numbers("dist", column(|bin| bin.distance)).label(distance_label(self.binning.geometry)),
            Field::numbers("gamma", column(|bin| bin.gamma)).label("semivariance"),
        ];
        if let Some(model) = &self.fitted {
            let fitted = self.bins.iter().map(|bin| model.semivariances(&[bin.distance], bin.direction)[0]);
            fields.push(Field::numbers("gamma_fitted", fitted).label("fitted"));
        }
        if let Some(decorrelated) = &self.decorrelated {
            let gamma = decorrelated.bins.iter().map(|bin| bin.gamma);
            fields.push(Field::numbers("gamma_decorrelated", gamma).label("decorrelated"));
        }
        let (table, excerpt) = long_table("variogram", fields);
        Report::new(format!(
            "{} of {}",
            if self.binning.is_robust { "Robust variogram" } else { "Variogram" },
            self.located.label
        ))
        .table(table)
        .stats([
            Stat::count("n", "n", self.located.sites.len()),
            Stat::new("cutoff", "cutoff", self.binning.cutoff),
            Stat::new("width", "width", self.binning.width),
        ])
        .notes(self.located.notes.clone())
        .notes(excerpt)
    }

    /// The semivariance by the east and north parts of the lag: anisotropy shows as an ellipse.
    pub fn lag_map(&self, progress: &Progress) -> Result<(Table, Plot)> {
        if self.binning.cutoff / self.binning.width > MOST_MAP_BINS {
            bail!("a variogram map can have at most {MOST_MAP_BINS} bins to the cutoff");
        }
        let (lags, pairs, gamma): (Vec<Site>, Vec<f64>, Vec<f64>) =
            geo::lag_map(&self.samples(), &self.binning, progress)?.into_iter().collect();
        let tiles = tiles(&lags, gamma.clone(), Some(Cells::even([self.binning.width; 2])));
        let fields = [
            Field::numbers("east", tiles.x.to_vec()),
            Field::numbers("north", tiles.y.to_vec()),
            Field::numbers("np", pairs),
            Field::numbers("gamma", gamma),
        ];
        let mut plot = map("Semivariance by lag", &self.located.coordinates, tiles);
        (plot.x.label, plot.y.label) = match self.binning.geometry {
            Geometry::Plane => (format!("lag in {}", plot.x.label), format!("lag in {}", plot.y.label)),
            Geometry::Earth => ("km east".into(), "km north".into()),
        };
        plot.aspect = None;
        Ok((Table::new("map", fields).hidden(), plot))
    }

    /// Each group's sites in random order, since on many sites only the first are predicted.
    fn observations(&self, progress: &Progress) -> Result<Vec<Observations>> {
        let Some(model) = &self.model else { bail!("cross-validation needs the observations") };
        let shuffled = |sites: &Vec<usize>| {
            let places: Vec<f64> =
                assign_folds(sites.len(), sites.len(), 1).into_iter().map(|place| place as f64).collect();
            self.located.observations(
                model,
                &order(&places).into_iter().map(|place| sites[place]).collect::<Vec<_>>(),
                progress,
            )
        };
        self.groups.iter().map(shuffled).collect()
    }

    /// A starting model of one structure, for a shape given by name.
    pub fn starting_model(&self, shape: Shape) -> Vgm {
        let structure = Structure {
            angle: self.directions.first().copied().unwrap_or(0.0),
            ..Structure::isotropic(shape, 1.0, self.binning.cutoff / 3.0)
        };
        Vgm::new(0.0, vec![structure])
    }

    /// Fits each of `templates` and takes the best. Two directions identify an anisotropy ratio, and three an angle
    /// too.
    pub fn fit(
        &self,
        templates: &[Vgm],
        method: Method,
        frees_kappa: bool,
        anisotropy: Option<bool>,
        progress: &Progress,
    ) -> Result<(Vgm, Report)> {
        let by_data = method == Method::CrossValidation;
        let is_anisotropic = anisotropy.unwrap_or(self.directions.len() > 1);
        if is_anisotropic && self.directions.len() < 2 && method == Method::WeightedLeastSquares {
            return Err(error!("anisotropy shows only in a variogram of several directions")
                .hint("use directions = c(0, 45, 90, 135)"));
        }
        let identified = FreeParameters {
            kappa: frees_kappa,
            ratio: is_anisotropic && self.directions.len() > 1,
            angle: is_anisotropic && self.directions.len() > 2,
        };
        if method != Method::Fixed && self.bins.iter().filter(|bin| bin.distance > 0.0 && bin.gamma > 0.0).count() < 3 {
            return Err(
                error!("a fit needs three bins in which the values differ").hint("raise `cutoff`, or lower `width`")
            );
        }
        let observations = if by_data { Some(self.observations(progress)?) } else { self.observations(progress).ok() };
        let rmse = |model: &Vgm| {
            let squares = observations
                .iter()
                .flatten()
                .map(|group| Ok(group.sites.len() as f64 * group.loo_rmse_and_msdr(model, progress)?.0.powi(2)));
            let count: usize = observations.iter().flatten().map(|group| group.sites.len()).sum();
            squares.sum::<Result<f64>>().map_or(f64::NAN, |squares| (squares / count as f64).sqrt())
        };
        let mut fits = Vec::new();
        for template in templates {
            let mut model = if method == Method::Fixed {
                measured_on(template, &self.located.coordinates)?
            } else {
                geo::fit_weighted(&self.bins, &template.structures, identified, progress)?
                    .estimated_on(self.located.coordinates.settled_geometry())
            };
            if let (true, Some(observations)) = (by_data, &observations) {
                let free = FreeParameters { kappa: false, ratio: is_anisotropic, angle: is_anisotropic };
                model = geo::fit_by_cross_validation(observations, &self.bins, &model, free, progress)?;
            }
            fits.push((if by_data { rmse(&model) } else { geo::weighted_sse(&model, &self.bins) }, model));
        }
        let Some((_, model)) = fits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            bail!("there is no model to fit")
        };
        let no_sill = Note::warning(
            "at_bound",
            "the variogram does not level off, so only the sill over the range means anything; a trend may be left in the data",
        );
        let all_nugget =
            Note::warning("singular", "the variogram is flat: there is no spatial correlation at these distances");
        let kappa_bound = geo::kappa_at_bound(&model).filter(|_| frees_kappa && method != Method::Fixed).map(|kappa| {
            let meaning =
                if kappa > 1.0 { "the curve is as good as Gaussian" } else { "it trades off against the nugget" };
            Note::warning("at_bound", format!("kappa sits on its bound, {kappa}, so it is not an estimate: {meaning}"))
        });
        let too_smooth = Note::warning(
            "ill_conditioned",
            "so smooth a model with no nugget can make kriging ill-conditioned; add a nugget, or use an exponential or spherical model",
        );
        let rmse = rmse(&model);
        let report = vgm_report(&model)
            .with_result(LeaveOneOutRmse(rmse))
            .notes(self.located.notes.iter().filter(|note| matches!(note.code, "lonlat" | "nugget_includes")).cloned())
            .notes(kappa_bound)
            .notes(model.risks_ill_conditioning().then_some(too_smooth))
            .stats([
                Stat::new("sse", "weighted SSE", geo::weighted_sse(&model, &self.bins)),
                Stat::new("rmse", "cross-validation RMSE", rmse),
            ])
            .notes((method != Method::Fixed && geo::lacks_sill(&model, &self.bins)).then_some(no_sill))
            .notes((model.nugget >= model.sill() && method != Method::Fixed).then_some(all_nugget));
        progress.check().map(|()| (model, report))
    }
}

/// The root mean squared error of kriging each observation from the others, under a fitted variogram model.
pub struct LeaveOneOutRmse(pub f64);

pub fn distance_label(geometry: Geometry) -> &'static str {
    if geometry == Geometry::Earth { "distance, km" } else { "distance" }
}

/// The model for use on `coordinates`. Fails if its ranges are known to be in other units than their distances.
pub fn measured_on(model: &Vgm, coordinates: &Coordinates) -> Result<Vgm> {
    let cause = match (model.geometry, coordinates.geometry) {
        (Some(Geometry::Earth), Geometry::Plane) => {
            "are in km, but the coordinates are not taken as longitude and latitude"
        }
        (Some(Geometry::Plane), Geometry::Earth) => "were fitted with lonlat = FALSE, but distances here are in km",
        (None, Geometry::Earth) if model.is_estimated => "were fitted in a plane, but distances here are in km",
        _ => return Ok(model.clone().on(coordinates.settled_geometry())),
    };
    Err(error!("the ranges of the variogram model {cause}")
        .hint("give both the same `lonlat`, or write the model with vgm()"))
}

/// The report of a variogram model. The stats describe the first structure; the table has them all.
pub fn vgm_report(model: &Vgm) -> Report {
    let column = |name: &str, of: fn(&Structure) -> f64| Field::numbers(name, model.structures.iter().map(of));
    let kappa = |structure: &Structure| if let Shape::Matern(kappa) = structure.shape { kappa } else { f64::NAN };
    let fields = [
        column("psill", |s| s.psill),
        column("range", |s| s.range),
        column("kappa", kappa),
        column("angle", |s| s.angle),
        column("ratio", |s| s.ratio),
    ];
    let first = ["psill", "range", "kappa", "angle", "ratio"]
        .into_iter()
        .zip(&fields)
        .map(|(name, field)| Stat::unlabelled(name, field.cells.get(0)));
    let shapes = Field::texts("model", model.structures.iter().map(|structure| structure.shape.name()));
    Report::new(model.to_expr(4).to_string())
        .stats([Stat::unlabelled("model", shapes.cells.get(0)), Stat::unlabelled("nugget", model.nugget)])
        .stats(first)
        .table(Table::new("structures", std::iter::once(shapes).chain(fields.clone())).hidden())
}
