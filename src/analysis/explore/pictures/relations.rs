//! Variables against each other: a scatter plot, and a matrix of them.

use std::sync::Arc;

use super::shapes::{bars, bins};
use super::{MOST_FACETS, MOST_SERIES, Measure, Picture, Subgroup, counts_report, subgroups};
use crate::analysis::explore::correlations;
use crate::bail;
use crate::data::{Groups, Rows};
use crate::error::{Result, counted, listing};
use crate::num::distributions::critical_t;
use crate::num::smooth::smooth;
use crate::num::summary::{complete_pairs, mean, range, spaced, sum_of_squares};
use crate::progress::Progress;
use crate::report::plot::{Axis, Figure, Mark, Plot, Points, Role};
use crate::report::{Field, Note, Report, Table};

pub const MOST_PAIRED: usize = 10;
const CURVE_POINTS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Smooth {
    /// The least-squares line, with its 95% confidence band.
    Line,
    Local,
}

/// A smooth at some values of x: x, the fit, and the ends of its confidence interval, which may be missing.
type Trend = Vec<[f64; 4]>;

impl Smooth {
    /// The smooth of `y` on `x`. `None` where the points are too few, or have too few distinct values of `x`.
    fn through(self, x: &[f64], y: &[f64]) -> Option<Trend> {
        let (x, y) = complete_pairs(x, y);
        if self == Smooth::Local {
            let (x, y) = smooth(&x, &y)?;
            return Some(x.into_iter().zip(y).map(|(x, y)| [x, y, f64::NAN, f64::NAN]).collect());
        }
        let n = x.len() as f64;
        let (low, high) = range(&x);
        let x_mean = mean(&x);
        let y_mean = mean(&y);
        let centred = x.iter().zip(&y).map(|(x, y)| (x - x_mean, y - y_mean));
        let sxx = sum_of_squares(&x);
        let slope = centred.clone().map(|(x, y)| x * y).sum::<f64>() / sxx;
        let variance = centred.map(|(x, y)| (y - slope * x).powi(2)).sum::<f64>() / (n - 2.0);
        let t = if n > 2.0 { critical_t(0.95, n - 2.0) } else { f64::NAN };
        let at = |x: f64| {
            let fit = y_mean + slope * (x - x_mean);
            let margin = t * (variance * (1.0 / n + (x - x_mean).powi(2) / sxx)).sqrt();
            [x, fit, fit - margin, fit + margin]
        };
        (low < high).then(|| spaced(low, high, CURVE_POINTS).into_iter().map(at).collect())
    }
}

pub struct Scatter<'a> {
    pub x: &'a Measure,
    pub y: &'a Measure,
    pub rows: Arc<Vec<u32>>,
    /// Groups that differ in symbol.
    pub by: Option<&'a Groups>,
    /// Groups that get a plot each, all on the same axes.
    pub facet: Option<&'a Groups>,
    pub smooth: Option<Smooth>,
}

impl Scatter<'_> {
    pub fn draw(&self, progress: &Progress) -> Result<Picture> {
        let report = counts_report(&[self.x, self.y])?;
        let series = subgroups(self.by, self.rows.len(), MOST_SERIES, "facet = gives each group a plot of its own")?;
        let facets = subgroups(self.facet, self.rows.len(), MOST_FACETS, "filter() the rows first")?;
        let mut plots = Vec::new();
        let mut trends = Vec::new();
        let mut without = 0;
        for facet in &facets {
            let mut plot = self.frame(facet);
            for (index, part) in series.iter().enumerate() {
                progress.check()?;
                let is_member = |row: &usize| self.by.is_none_or(|by| by.of_row[*row] as usize == index);
                let rows = if self.facet.is_some() {
                    facet.rows.iter().filter(is_member).collect()
                } else {
                    part.rows.clone()
                };
                if rows.is_empty() {
                    continue;
                }
                let points = self.points(&rows);
                let roles = if self.by.is_some() { [Role::Series(index); 2] } else { [Role::Data, Role::Fit] };
                match self.smooth.map(|smooth| self.trend(smooth, &points)) {
                    Some(Some(trend)) => {
                        let [x, y, low, high] = [0, 1, 2, 3].map(|at| trend.iter().map(|place| place[at]).collect());
                        plot = plot.layer(roles[1], Mark::Band { x: Vec::clone(&x), low, high });
                        plot = plot.layer(roles[1], Mark::Line { x, y });
                        trends.extend(trend.into_iter().map(|place| (facet, part, place)));
                    }
                    Some(None) => without += 1,
                    None => {}
                }
                plot = part.name.iter().fold(plot.layer(roles[0], Mark::Points(points)), Plot::legend);
            }
            plots.push(plot);
        }
        if self.facet.is_some() {
            let (low, high) = self.y.ends();
            let y_values = trends.iter().flat_map(|(_, _, place)| &place[1..]).copied().chain([low, high]);
            let limits = (Some(self.x.ends()), Some(range(&y_values.collect::<Vec<_>>())));
            plots.iter_mut().for_each(|plot| (plot.x.limits, plot.y.limits) = limits);
        }
        let which =
            if series.len() * facets.len() > 1 { format!(" in {}", counted(without, "group")) } else { "".into() };
        let message = format!("too few distinct values of {} for a smooth{which}", self.x.name);
        let report = report.notes((without > 0).then(|| Note::info("no_smooth", message)));
        Ok((self.smooth.iter().fold(report, |report, _| report.table(trend_table(&trends))), Figure { plots }))
    }

    /// The smooth of the points as they stand on the axes, in the units of the data.
    fn trend(&self, smooth: Smooth, points: &Points) -> Option<Trend> {
        let places = |of: &Measure, values: &[f64]| Vec::from_iter(values.iter().map(|&value| of.place(value)));
        let trend = smooth.through(&places(self.x, &points.x), &places(self.y, &points.y))?;
        let values = |[x, fit, low, high]: [f64; 4]| {
            [self.x.value_at(x), self.y.value_at(fit), self.y.value_at(low), self.y.value_at(high)]
        };
        Some(trend.into_iter().map(values).collect())
    }

    fn frame(&self, facet: &Subgroup) -> Plot {
        let mut title = format!("{} against {}", self.y.name, self.x.name);
        title.extend(self.by.map(|by| format!(", by {}", by.name())));
        if let (Some(groups), Some(level)) = (self.facet, &facet.name) {
            title = format!("{} = {level}", groups.name());
        }
        Plot { title, x: self.x.axis(), y: self.y.axis(), ..Plot::default() }
    }

    fn points(&self, rows: &Rows) -> Points {
        let (x, y) = (rows.pick(&self.x.values), rows.pick(&self.y.values));
        Points { x, y, rows: rows.pick(&self.rows), ..Points::default() }
    }
}

fn trend_table(places: &[(&Subgroup, &Subgroup, [f64; 4])]) -> Table {
    let groups = [
        Field::optional_texts("facet", places.iter().map(|place| place.0.name.clone())),
        Field::optional_texts("group", places.iter().map(|place| place.1.name.clone())),
    ];
    let figures = ["x", "fit", "lower", "upper"].into_iter().enumerate();
    let figures = figures.map(|(at, name)| Field::numbers(name, places.iter().map(|place| place.2[at])));
    Table::new("smooth", groups.into_iter().chain(figures)).hidden()
}

/// Scatter plots below the diagonal, names and histograms on it, and correlations above it. With `is_log`, each
/// column that is positive throughout has log axes.
pub fn pairs(measures: &[Measure], is_log: bool, progress: &Progress) -> Result<Picture> {
    if measures.len() < 2 {
        bail!("a scatter plot matrix needs two number columns");
    }
    let excerpt = (measures.len() > MOST_PAIRED)
        .then(|| format!("the first {MOST_PAIRED} of {} columns are drawn; name the ones to see", measures.len()));
    let scaled = |of: &Measure| of.clone().log_if(is_log && range(&of.values).0 > 0.0);
    let measures: Vec<Measure> = measures.iter().take(MOST_PAIRED).map(scaled).collect();
    let variables: Vec<_> = measures.iter().map(|measure| (measure.scale_name(), measure.places())).collect();
    let correlations = correlations(&variables, false, progress)?;
    let axes: Vec<Axis> = measures.iter().map(|of| Axis { limits: Some(range(&of.values)), ..of.axis() }).collect();

    let mut plots = Vec::new();
    let mut coefficients = correlations.each.iter().map(|pair| pair.r);
    for (row, y) in measures.iter().enumerate() {
        for (column, x) in measures.iter().enumerate() {
            let cell = Plot { x: axes[column].clone(), y: axes[row].clone(), in_matrix: true, ..Plot::default() };
            plots.push(if column < row {
                cell.layer(
                    Role::Data,
                    Mark::Points(Points { x: x.values.clone(), y: y.values.clone(), ..Points::default() }),
                )
            } else if column == row {
                let places = x.places();
                let bars =
                    bins(&x.name, &places, None).map(|bins| bars(x.values_at(&bins.breaks()), &bins.counts(&places)));
                // The bars are of counts, whatever the axis of their row is.
                let cell = Plot { title: x.name.clone(), y: Axis { is_log: false, ..cell.y }, ..cell };
                bars.into_iter().fold(cell, |cell, bars| cell.layer(Role::Fit, bars))
            } else {
                let r = coefficients.next().filter(|r| !r.is_nan());
                Plot {
                    title: r.map_or("r = NA".into(), |r| format!("r = {:.2}", (100.0 * r).round() / 100.0 + 0.0)),
                    ..cell
                }
            });
        }
        progress.check()?;
    }
    let skipped = correlations.each.iter().map(|pair| measures[0].values.len() - pair.n).max().unwrap_or(0);
    let skipped = (skipped > 0).then(|| format!("each pair skips its own incomplete rows: at most {skipped}"));
    let linear: Vec<&str> = measures.iter().filter(|of| is_log && !of.is_log).map(|of| of.name.as_str()).collect();
    let are_logs = measures.iter().any(|of| of.is_log);
    let linear = (!linear.is_empty())
        .then(|| format!("{}: not all positive numbers, so drawn on linear axes", listing(linear, 5)));
    let report = Report::default()
        .notes(are_logs.then(|| Note::info("log_scale", "on a log axis, r is that of the logarithms")))
        .notes(linear.map(|message| Note::info("linear_axis", message)))
        .notes(excerpt.map(|message| Note::info("excerpt", message)))
        .notes(skipped.map(|message| Note::info("missing_skipped", message)));
    Ok((report.table(correlations.report().tables.remove(0).hidden()), Figure { plots }))
}
