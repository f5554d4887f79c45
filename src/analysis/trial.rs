//! The plots of a field trial's results, and the layout of the next.

use std::sync::Arc;

use super::geostat::{map, tiles};
use crate::data::{Column, Dataset, Values};
use crate::error;
use crate::error::{Result, counted};
use crate::geo::{Cells, CovarianceModel, Geometry, Site, best_layout};
use crate::model::{Coordinates, FieldTrial, Model};
use crate::num::distributions::critical_t;
use crate::num::shape::Density;
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks, Tiles};
use crate::report::{Field, Format, Note, Report, Stat, Table};

const MOST_RANKED: usize = 20;
/// A pass over all swaps takes the square of the plots times the entries: about a minute here.
const MOST_PLOTS: usize = 3_000;

fn trial(model: &Model) -> Result<(&FieldTrial, &Coordinates)> {
    let trial = model.trial().zip(model.spec.parts.coordinates());
    trial.ok_or_else(|| error!("this plot is of a field trial").hint("fit one with field()"))
}

/// Maps of the trait, its location effect and its residual. Several fields lie side by side, in their order.
pub fn field_maps(model: &Model) -> Result<Vec<Plot>> {
    let (trial, coordinates) = trial(model)?;
    let label = &model.sample.response.label;
    let axes = if coordinates.row_axis() == 0 { [1, 0] } else { [0, 1] };
    let boxes: Vec<[Site; 2]> = trial.fields.iter().map(|field| crate::geo::bounding_box(&field.sites)).collect();
    let cell = axes.map(|axis| {
        boxes.iter().map(|[low, high]| high[axis] - low[axis]).fold(0.0, f64::max) + 2.0 * trial.spacing[axis]
    });
    let across = ((boxes.len() as f64 * cell[1] / cell[0]).sqrt().ceil() as usize).clamp(1, boxes.len());
    let mut sites = vec![[0.0; 2]; trial.rows.len()];
    for (index, field) in trial.fields.iter().enumerate() {
        let corner = [(index % across) as f64 * cell[0], (index / across) as f64 * cell[1]];
        for (&plot, site) in field.plots.iter().zip(&field.sites) {
            sites[plot] = [0, 1].map(|k| site[axes[k]] - boxes[index][0][axes[k]] + boxes[0][0][axes[k]] + corner[k]);
        }
    }
    let names = Coordinates {
        axes: axes.iter().filter_map(|&axis| coordinates.axes.get(axis).cloned()).collect(),
        ..*coordinates
    };
    let rows: Arc<Vec<u32>> = Arc::new(trial.rows.iter().map(|&row| row as u32).collect());
    let draw = |title: &str, values: Vec<f64>, is_signed: bool| {
        let cells = Cells::even(axes.map(|axis| trial.spacing[axis]));
        map(title, &names, Tiles { rows: rows.clone(), is_signed, ..tiles(&sites, values, Some(cells)) })
    };
    Ok(vec![
        draw(&format!("Observed {label}"), trial.observed.to_vec(), false),
        draw("Location", trial.location.clone(), true),
        draw("Residual", trial.residual.clone(), true),
    ])
}

/// The best entries from the top down, with their intervals and raw means. Each name says how many ranks it moved.
pub fn ranking(model: &Model) -> Result<Vec<Plot>> {
    let entries = &trial(model)?.0.entries;
    let critical = critical_t(model.spec.level, model.estimates.df);
    let best: Vec<_> = entries.iter().take(MOST_RANKED).rev().collect();
    let places: Arc<Vec<f64>> = Arc::new((0..best.len()).map(|place| place as f64).collect());
    let points = |x: Vec<f64>| Mark::Points(Points { x: x.into(), y: places.clone(), ..Points::default() });
    let ends = best
        .iter()
        .flat_map(|entry| [-critical, critical, f64::NAN].map(|side| entry.adjusted + side * entry.std_error));
    let intervals = Mark::Line { x: ends.collect(), y: places.iter().flat_map(|&place| [place; 3]).collect() };
    let mut plot = Plot::new("The best entries, and ranks gained", &model.sample.response.label, "")
        .layer(Role::Fit, intervals)
        .layer(Role::Fit, points(best.iter().map(|entry| entry.raw_mean).collect()))
        .legend("raw mean")
        .layer(Role::Data, points(best.iter().map(|entry| entry.adjusted).collect()))
        .legend("adjusted");
    let names = best.iter().map(|entry| format!("{} {:+3}", entry.name, entry.raw_rank as i64 - entry.rank as i64));
    plot.y.ticks = Ticks::Named(names.collect());
    Ok(vec![plot])
}

/// The density of the trait, before and after its location effect is taken off.
pub fn adjustment(model: &Model) -> Result<Vec<Plot>> {
    let (trial, _) = trial(model)?;
    let after = trial.observed.iter().zip(&trial.location).map(|(y, location)| y - location).collect();
    let mut plot = Plot::new("Before and after adjustment", &model.sample.response.label, "density");
    for (index, (name, values)) in [("before", trial.observed.to_vec()), ("after", after)].into_iter().enumerate() {
        if let Some(Density { x, y, .. }) = Density::new(values) {
            plot = plot.layer(Role::Series(index), Mark::Line { x, y }).legend(name);
        }
    }
    Ok(vec![plot])
}

pub fn trace(model: &Model) -> Result<Vec<Plot>> {
    let (label, y) = trial(model)?.0.trace.clone();
    let x = (0..y.len()).map(|step| step as f64).collect();
    let mut plot = Plot::new("Trace of the adjustment", "iteration", label).layer(Role::Fit, Mark::Line { x, y });
    plot.x.ticks = Ticks::Whole;
    Ok(vec![plot])
}

/// The field of the next trial: its size, and the covariance of its plots.
pub struct FieldPlan {
    pub covariance: CovarianceModel,
    /// Which of the covariance model's coordinates runs from row to row.
    pub row_axis: usize,
    /// The distance from row to row and from column to column, in the units of the ranges. Ranges in kilometres have no
    /// default spacing.
    pub spacing: Option<[f64; 2]>,
    pub rows: usize,
    pub columns: usize,
}

impl FieldPlan {
    /// A plan of one plot, with east along its row.
    pub fn new(mut covariance: CovarianceModel) -> FieldPlan {
        // A plan is flat, whatever its model was fitted on.
        let spacing = (covariance.vgm.geometry.take() != Some(Geometry::Earth)).then_some([1.0; 2]);
        FieldPlan { covariance, row_axis: 1, spacing, rows: 1, columns: 1 }
    }

    /// The plan of a field like that of a fit which has estimated a covariance over space.
    pub fn of(model: &Model, progress: &Progress) -> Result<Option<FieldPlan>> {
        let Some(coordinates) = model.spec.parts.coordinates() else { return Ok(None) };
        let sites = coordinates.sites(&model.sample.rows, &model.scope(model.data(), progress))?;
        let steps = model.trial().map(|trial| trial.spacing).or(crate::geo::grid_spacing(&sites));
        let row_axis = coordinates.row_axis();
        let is_in_steps = model.spec.parts.trial().is_some_and(|options| options.is_autoregressive);
        let unit_lengths = if is_in_steps { [1.0; 2] } else { coordinates.geometry.unit_lengths(&sites) };
        let spacing = steps.map(|steps| [row_axis, 1 - row_axis].map(|axis| steps[axis] * unit_lengths[axis]));
        let plan = model
            .covariance_model()
            .map(|covariance| FieldPlan::new(CovarianceModel { random_trend: None, ..covariance }));
        Ok(plan.map(|plan| FieldPlan { row_axis, spacing: spacing.or(plan.spacing), ..plan }))
    }
}

pub fn layout(plan: &FieldPlan, names: Values, seed: u64, progress: &Progress) -> Result<(Dataset, Report)> {
    let plots = plan.rows.saturating_mul(plan.columns);
    let count = names.len();
    if plots > MOST_PLOTS {
        return Err(error!("a layout has at most {MOST_PLOTS} plots").hint("plan each field apart"));
    }
    if plots < count {
        return Err(error!("{} cannot hold {count} entries", counted(plots, "plot")).hint("add rows or columns"));
    }
    let Some(spacing) = plan.spacing else {
        return Err(error!("the model's ranges are in km, so a layout needs the distance between plots")
            .hint("give spacing = in km: 0.005 for 5 m"));
    };
    let places: Vec<[usize; 2]> = (0..plots).map(|plot| [plot / plan.columns, plot % plan.columns]).collect();
    let site = |place: &[usize; 2]| [0, 1].map(|axis| (axis + plan.row_axis) % 2).map(|k| place[k] as f64 * spacing[k]);
    let found =
        best_layout(plan.covariance.matrix(&places.iter().map(site).collect::<Vec<_>>()), count, seed, progress)?;

    let entries = names.to_factor().take(&found.entries.iter().copied().collect());
    let line = |k: usize| places.iter().map(move |place| place[k] + 1);
    let numbered = |name: &str, k: usize| Column::new(name, Values::numbers(line(k).map(|place| place as f64)));
    let entry = Column::new("entry", Values::Factor(entries));
    let label = |plot: usize| entry.values.text(plot).unwrap_or_default();
    let grid = (0..plan.columns)
        .map(|j| Field::texts((j + 1).to_string(), (0..plan.rows).map(|i| label(i * plan.columns + j))));
    let long =
        [Field::counts("row", line(0)), Field::counts("column", line(1)), Field::texts("entry", (0..plots).map(label))];
    let sites: Vec<Site> = places.iter().map(|place| [place[1] as f64 + 1.0, place[0] as f64 + 1.0]).collect();
    let values: Vec<f64> = found.entries.iter().map(|&entry| entry as f64).collect();
    let cells = Tiles { labels: (0..plots).map(label).collect(), ..tiles(&sites, values, Some(Cells::even([1.0; 2]))) };
    let plot = Plot { is_map: true, ..Plot::new("Entries", "column", "row") }.layer(Role::Data, Mark::Tiles(cells));

    let uneven = format!("the plots do not share evenly: the first {} entries have one more", plots % count);
    let reduction = 100.0 * (1.0 - found.variance / found.variance_random);
    let report = Report::new(format!("Layout of {count} entries on {} rows by {} columns", plan.rows, plan.columns))
        .lead([format!("A difference between two entries has {reduction:.0}% less variance than in a random layout.")])
        .table(Table::new("layout", long).hidden())
        .table(Table::new("plan", std::iter::once(Field::counts("row", 1..=plan.rows)).chain(grid)))
        .stats([
            Stat::new("variance", "variance of a difference", found.variance),
            Stat::new("variance_random", "at random", found.variance_random),
            Stat::new("seed", "seed", seed as f64).format(Format::Exact),
        ])
        .notes((!plots.is_multiple_of(count)).then(|| Note::info("uneven", uneven)))
        .figure(move |_| Ok(plot.clone().into()));
    Ok((Dataset::new("layout", vec![numbered("row", 0), numbered("column", 1), entry]), report))
}
