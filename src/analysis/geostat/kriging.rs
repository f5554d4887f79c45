//! The reports of kriging and of its cross-validation.

use super::{Located, map, tiles};
use crate::analysis::overview::long_table;
use crate::data::{Column, Dataset, Rows, Values};
use crate::error;
use crate::error::{Result, counted};
use crate::geo::{Cells, Conditioning, Geometry, Kriged, Observations, Site, Tree, Vgm, bounding_box, is_on_earth};
use crate::model::{Model, repeated_sites};
use crate::num::summary::assign_folds;
use crate::num::summary::{mean, present, quantile};
use crate::progress::Progress;
use crate::report::plot::{Figure, Mark, Plot, Points, Role, Tiles};
use crate::report::{Field, Note, Report, Stat};

/// About as many cells as a large terminal shows.
const GRID_CELLS: f64 = 8_000.0;

/// Universal kriging of the residuals of a linear model, `trend`. The trend is estimated again, by generalized least
/// squares, from those residuals.
pub struct Kriging<'a> {
    pub trend: &'a Model,
    pub located: Located,
    pub model: &'a Vgm,
    pub nmax: Option<usize>,
}

impl Kriging<'_> {
    fn prepare(&self, title: &str, progress: &Progress) -> Result<(Observations, Report)> {
        self.trend.require_no_absorbed("kriging")?;
        let located = &self.located;
        let rows = self.located.row_numbers(self.trend);
        let repeated = repeated_sites(&located.sites, self.model.nugget > 0.0, |site| rows[site] as usize)?;
        let from = self.nmax.map_or(String::new(), |nmax| format!(", from the nearest {nmax}"));
        let report = Report::new(format!("{title} of {}", self.trend.spec.formula))
            .lead([format!("By {}{from}.", self.model.to_expr(4))])
            .notes(self.trend.notes.iter().chain(&located.notes).cloned().chain(repeated));
        Ok((located.observations(self.trend, &(0..located.sites.len()).collect::<Vec<_>>(), progress)?, report))
    }

    /// The cells of a square grid that lie among the observations, and their size in the coordinates.
    pub fn grid(&self, progress: &Progress) -> Result<(Dataset, Site)> {
        let names = self.located.coordinates.names();
        let sites = &self.located.sites;
        if let Some(column) = self.trend.predictors().into_iter().find(|column| !names.contains(&column.name)) {
            return Err(error!("a map needs {} everywhere, not only at the observations", column.name)
                .hint("give newdata = a grid that has it"));
        }
        if self.located.coordinates.axes.iter().any(|coordinate| coordinate.as_name().is_none()) {
            return Err(error!("a map needs coordinates that are columns").hint("make them with mutate()"));
        }
        let [low, high] = bounding_box(sites);
        let geometry = self.located.coordinates.geometry;
        let unit_lengths = geometry.unit_lengths(sites);
        let [across, up] = [0, 1].map(|axis| (high[axis] - low[axis]) * unit_lengths[axis]);
        let side = (across * up / GRID_CELLS).sqrt().max(across.max(up) / 400.0);
        let size = unit_lengths.map(|unit| side / unit);
        let tree = Tree::new(sites, geometry, 16, progress)?;
        let gap = |site: &Site| tree.nearest(*site, 4, |_| true).last().map_or(0.0, |found| found.0.sqrt());
        let radius = quantile(&mut sites.iter().step_by(sites.len().div_ceil(2_000)).map(gap).collect::<Vec<_>>(), 0.9)
            .max(side);
        let places = |axis: usize| {
            (0..=((high[axis] - low[axis]) / size[axis]).ceil() as usize)
                .map(move |step| low[axis] + step as f64 * size[axis])
        };
        let cells = places(1).flat_map(|north| places(0).map(move |east| [east, north]));
        let cells = cells.filter(|&cell| geometry == Geometry::Plane || is_on_earth(cell));
        let cells: Vec<Site> = cells.filter(|cell| tree.nearest(*cell, 1, |_| true)[0].0 <= radius * radius).collect();
        let column = |axis: usize| Column::new(&names[axis], Values::numbers(cells.iter().map(|cell| cell[axis])));
        Ok((Dataset::new("grid", (0..self.located.coordinates.axes.len()).map(column).collect()), size))
    }

    fn conditioning_note(&self, kriged: &[Kriged]) -> Option<Note> {
        kriged.iter().map(|kriged| kriged.conditioning).reduce(Conditioning::worse)?.note(self.model)
    }

    fn location_fields(&self, sites: &[Site]) -> Vec<Field> {
        let names = self.located.coordinates.names().into_iter().take(self.located.coordinates.axes.len()).enumerate();
        let free = names.filter(|(_, name)| !["row", "observed", "fit", "variance"].contains(&name.as_str()));
        free.map(|(axis, name)| {
            crate::analysis::overview::field(&name, &Values::numbers(sites.iter().map(|site| site[axis]))).optional()
        })
        .collect()
    }
}

pub fn krige(kriging: &Kriging, newdata: Option<&Dataset>, progress: &Progress) -> Result<Report> {
    let Kriging { trend, located, model, nmax } = kriging;
    let (observations, report) = kriging.prepare("Kriging", progress)?;
    let grid = newdata.is_none().then(|| kriging.grid(progress)).transpose()?;
    let Some(data) = newdata.or(grid.as_ref().map(|grid| &grid.0)) else { return Ok(report) };
    let scope = trend.scope(data, progress);
    let frozen = located.coordinates.frozen(&trend.scope(trend.data(), progress))?;
    let sites = frozen.sites(&Rows::All(data.rows()), &scope)?;
    let new = trend.fit.linearize(trend, &scope)?;
    let known: Vec<usize> =
        (0..sites.len()).filter(|&row| (sites[row][0] + sites[row][1] + new.predictor[row]).is_finite()).collect();
    let terms = trend.orthonormal_rows(&*new.gradient, progress)?;
    let terms = faer::Mat::from_fn(terms.nrows(), known.len(), |term, i| terms[(term, known[i])]);
    let kriged =
        observations.krige(model, &known.iter().map(|&row| sites[row]).collect::<Vec<_>>(), &terms, *nmax, progress)?;
    let mut report = report.notes(kriging.conditioning_note(&kriged));
    let mut fit = vec![f64::NAN; sites.len()];
    let mut variance = vec![f64::NAN; sites.len()];
    for (&row, kriged) in known.iter().zip(kriged) {
        (fit[row], variance[row]) = (new.predictor[row] + kriged.fit, kriged.variance);
    }

    let response = &trend.sample.response;
    let mut fields = kriging.location_fields(&sites);
    fields.extend([Field::numbers("fit", fit.clone()), Field::numbers("variance", variance.clone())]);
    if let Some(transform) = response.transforms().first() {
        let name = &transform.name;
        fields.push(Field::numbers("fit_original", transform.invert(&fit)).label(format!("median {name}")));
        report.lead.push(format!("Taken back to the scale of {name}, a kriged value is a median, not a mean."));
    }
    let blank = fit.iter().filter(|fit| fit.is_nan()).count();
    let blank = (blank > 0).then(|| {
        Note::warning(
            "not_predicted",
            format!(
                "{} not predicted: a value is missing there, or the neighbours cannot fix the trend",
                counted(blank, "row")
            ),
        )
    });
    let (table, excerpt) = long_table("predictions", fields);
    let report =
        if newdata.is_some() { report.table(table).notes(excerpt) } else { report.table(table.hidden()) }.notes(blank);
    if sites.len() < 20 {
        return Ok(report);
    }
    let coordinates = located.coordinates.clone();
    let label = response.label.clone();
    let size = grid.map(|grid| grid.1);
    Ok(report.figure(move |_| {
        let draw = |title: &str, values: Vec<f64>| {
            let cells = size.map_or_else(|| Cells::of_surface(&sites), |size| Some(Cells::even(size)));
            map(title, &coordinates, tiles(&sites, values, cells))
        };
        Ok(Figure {
            plots: vec![
                draw(&format!("Kriged {label}"), fit.clone()),
                draw("Standard error", variance.iter().map(|variance| variance.sqrt()).collect()),
            ],
        })
    }))
}

pub fn krige_cv(kriging: &Kriging, folds: Option<usize>, seed: u64, progress: &Progress) -> Result<Report> {
    let Kriging { trend, located, model, nmax } = kriging;
    let (observations, report) = kriging.prepare("Cross-validated kriging", progress)?;
    let count = located.sites.len();
    let fold_of = folds.map_or((0..count).collect(), |folds| assign_folds(count, folds, seed));
    let kriged = observations.cross_validate(model, &fold_of, *nmax, count, progress)?;
    let observed = located.rows.pick(&trend.sample.response.values);
    let rows = located.row_numbers(trend);
    let errors: Vec<f64> =
        located.residuals.iter().zip(&kriged).map(|(residual, kriged)| residual - kriged.fit).collect();
    let fit: Vec<f64> = observed.iter().zip(&errors).map(|(observed, error)| observed - error).collect();
    let average = |f: fn(f64, &Kriged) -> f64| {
        mean(&present(&errors.iter().zip(&kriged).map(|(&error, kriged)| f(error, kriged)).collect::<Vec<_>>()))
    };
    let fields = [
        Field::counts("row", rows.iter().map(|&row| row as usize)),
        Field::numbers("observed", observed.to_vec()),
        Field::numbers("fit", fit.clone()),
        Field::numbers("variance", kriged.iter().map(|kriged| kriged.variance)),
    ];
    let blank = count - present(&errors).len();
    let report = report
        .table(crate::report::Table::new("predictions", fields).hidden())
        .stats([
            Stat::count("n", "n", count - blank),
            Stat::new("rmse", "RMSE", average(|error, _| error * error).sqrt()),
            Stat::new("mean_error", "mean error", average(|error, _| error)),
            Stat::new("msdr", "error² over variance", average(|error, kriged| error * error / kriged.variance)),
        ])
        .notes(kriging.conditioning_note(&kriged))
        .notes((blank > 0).then(|| {
            Note::warning(
                "not_predicted",
                format!("{} cannot be predicted: the others do not fix the trend", counted(blank, "row")),
            )
        }));
    let located = located.clone();
    let label = trend.sample.response.label.clone();
    Ok(report.figure(move |_| {
        let ends = crate::num::summary::range(&fit);
        let extremes = crate::num::summary::greatest(errors.iter().map(|error| error.abs()), 3);
        let points = Points {
            x: fit.clone().into(),
            y: observed.clone(),
            rows: rows.clone(),
            named: extremes.len(),
            extremes,
            ..Points::default()
        };
        let equal = Mark::Line { x: vec![ends.0, ends.1], y: vec![ends.0, ends.1] };
        let against = Plot::new("Observed against kriged", "kriged", &label)
            .layer(Role::Fit, equal)
            .layer(Role::Data, Mark::Points(points));
        let errors = Tiles {
            rows: rows.clone(),
            is_signed: true,
            ..tiles(&located.sites, errors.clone(), Cells::of_plots(&located.sites))
        };
        Ok(Figure { plots: vec![against, map("Errors", &located.coordinates, errors)] })
    }))
}
