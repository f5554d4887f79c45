//! The distribution of one variable: histograms, densities and Q-Q plots.

use std::sync::Arc;

use super::{EXTREMES, MOST_FACETS, MOST_SERIES, Measure, NAMED, Picture, counts_report, group_field, subgroups};
use crate::analysis::plots::quantile_frame;
use crate::data::Groups;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::rounded_text;
use crate::num::shape::{Bins, Density};
use crate::num::summary::{greatest, median, present, range};
use crate::report::plot::{Figure, Mark, Plot, Points, Role, Ticks};
use crate::report::{Cells, Field, Note, Stat, Table};

/// More than any screen or page can tell apart.
const MOST_BINS: usize = 2_000;

pub(super) fn bins(name: &str, values: &[f64], width: Option<f64>) -> Result<Bins> {
    let ends = range(values);
    let n = values.iter().filter(|value| !value.is_nan()).count();
    let round = Bins::round_width(ends, n);
    match (Bins::covering(ends, width.unwrap_or(round), MOST_BINS), width) {
        (Some(bins), _) => Ok(bins),
        (None, Some(_)) => Err(error!("that `binwidth` would cut `{name}` into more than {MOST_BINS} bins")
            .hint(format!("left out, it is {}", rounded_text(round, 3)))),
        (None, None) => Err(does_not_vary(name)),
    }
}

pub(super) fn bars(breaks: Vec<f64>, counts: &[usize]) -> Mark {
    Mark::Bars { breaks, heights: counts.iter().map(|&count| count as f64).collect() }
}

fn does_not_vary(name: &str) -> Error {
    error!("`{name}` does not vary, so it has no shape to draw")
}

/// Writes in a plot what a note says was left out, so that an exported picture says it too.
fn remarked(plot: Plot, note: Option<&Note>) -> Plot {
    note.iter().fold(plot, |plot, note| plot.layer(Role::Data, Mark::Points(Points::default())).legend(&note.message))
}

fn histogram_plot(name: &str, breaks: Vec<f64>, counts: &[usize]) -> Plot {
    let mut plot = Plot::new(format!("Histogram of {name}"), name, "count").layer(Role::Data, bars(breaks, counts));
    plot.y.ticks = Ticks::Whole;
    plot
}

/// A histogram of the values that are present.
pub fn histogram_of(name: &str, values: &[f64]) -> Result<Plot> {
    let bins = bins(name, values, None)?;
    Ok(histogram_plot(name, bins.breaks(), &bins.counts(values)))
}

/// A histogram. Groups get a plot each, on the same bins and axes.
pub fn hist(x: &Measure, width: Option<f64>, by: Option<&Groups>) -> Result<Picture> {
    let report = counts_report(&[x])?;
    let places = x.places();
    let unplaced = x.unplaced();
    let bins = bins(&x.name, &places, width)?;
    let breaks = x.values_at(&bins.breaks());
    let parts = subgroups(by, x.values.len(), MOST_FACETS, "boxplot() shows more")?;
    let counts: Vec<Vec<usize>> = parts.iter().map(|part| bins.counts(&part.rows.pick(&places))).collect();
    let tallest = counts.iter().flatten().fold(0, |tallest, &count| count.max(tallest));
    let plots = parts.iter().zip(&counts).map(|(part, counts)| {
        let mut plot = remarked(histogram_plot(&x.name, breaks.clone(), counts), unplaced.as_ref());
        plot.x = x.axis();
        if let (Some(by), Some(level)) = (by, &part.name) {
            (plot.title, plot.y.limits) = (format!("{} = {level}", by.name()), Some((0.0, tallest as f64)));
        }
        plot
    });
    let (low, high) = range(&x.values);
    let fields = [
        group_field(parts.iter().map(|part| (part, bins.count))),
        Field::numbers("lower", breaks[..bins.count].repeat(parts.len())),
        Field::numbers("upper", breaks[1..].repeat(parts.len())),
        Field::counts("n", counts.concat()),
    ];
    let constant = (low == high).then(|| Note::info("constant", format!("every value of {} is the same", x.name)));
    let report = report.stats([Stat::unlabelled("binwidth", bins.width)]).notes(constant).notes(unplaced.clone());
    Ok((report.table(Table::new("bins", fields).hidden()), Figure { plots: plots.collect() }))
}

fn density_frame(name: &str) -> Plot {
    Plot::new(format!("Density of {name}"), name, "density")
}

fn curve(density: &Density) -> Mark {
    Mark::Line { x: density.x.clone(), y: density.y.clone() }
}

fn filled(plot: Plot, density: &Density) -> Plot {
    let area = Mark::Band { x: density.x.clone(), low: vec![0.0; density.x.len()], high: density.y.clone() };
    plot.layer(Role::Data, area).layer(Role::Data, curve(density))
}

/// A density plot of the values that are present.
pub fn density_of(name: &str, values: &[f64]) -> Result<Plot> {
    Ok(filled(density_frame(name), &Density::new(present(values)).ok_or_else(|| does_not_vary(name))?))
}

/// A density plot. Each group has a curve, with a bandwidth of its own.
pub fn density(x: &Measure, by: Option<&Groups>) -> Result<Picture> {
    let report = counts_report(&[x])?;
    let places = x.places();
    let unplaced = x.unplaced();
    let mut drawn = Vec::new();
    let mut invariant = Vec::new();
    for part in subgroups(by, x.values.len(), MOST_SERIES, "boxplot() shows more")? {
        match Density::new(present(&part.rows.pick(&places))) {
            Some(mut density) => {
                density.x = x.values_at(&density.x);
                drawn.push((part, density));
            }
            None => invariant.extend(part.name),
        }
    }
    if drawn.is_empty() {
        return Err(by.map_or(does_not_vary(&x.name), |_| error!("`{}` does not vary within any group", x.name)));
    }
    let mut plot = density_frame(&x.scale_name());
    plot.title.extend(by.map(|by| format!(" by {}", by.name())));
    plot.x = x.axis();
    let plot = drawn.iter().enumerate().fold(plot, |plot, (index, (part, density))| match &part.name {
        Some(name) => plot.layer(Role::Series(index), curve(density)).legend(name),
        None => filled(plot, density),
    });
    let curves = [
        group_field(drawn.iter().map(|(part, density)| (part, density.x.len()))),
        Field::numbers("x", drawn.iter().flat_map(|(_, density)| density.x.clone())),
        Field::numbers("density", drawn.iter().flat_map(|(_, density)| density.y.clone())),
    ];
    let bandwidths = [
        group_field(drawn.iter().map(|(part, _)| (part, 1))),
        Field::numbers("bandwidth", drawn.iter().map(|(_, density)| density.bandwidth)),
    ];
    let invariant = (!invariant.is_empty())
        .then(|| format!("no curve for {}, where {} does not vary", listing(invariant, 5), x.name));
    let blurred = drawn.iter().any(|(_, density)| density.is_blurred);
    let blurred = blurred.then_some("far values stretch the axis, so the curve is smoother than its bandwidth");
    let report = report
        .table(Table::new("density", curves).hidden())
        .table(Table::new("bandwidths", bandwidths).hidden())
        .notes(invariant.map(|message| Note::info("constant", message)))
        .notes(blurred.map(|message| Note::info("blurred", message)));
    let plot = remarked(plot, unplaced.as_ref());
    Ok((report.notes(unplaced), plot.into()))
}

pub fn qq(x: &Measure, rows: Arc<Vec<u32>>) -> Result<Picture> {
    let report = counts_report(&[x])?;
    let places = x.places();
    let (low, high) = range(&places);
    if low == high {
        return Err(does_not_vary(&x.name));
    }
    let mut plot = Plot::new(format!("Normal Q-Q of {}", x.scale_name()), "normal quantile", "");
    plot.y = x.axis();
    let (mut plot, expected) = quantile_frame(plot, &places);
    for layer in &mut plot.layers {
        match &mut layer.mark {
            Mark::Line { y, .. } => *y = x.values_at(y),
            Mark::Band { low, high, .. } => (*low, *high) = (x.values_at(low), x.values_at(high)),
            _ => {}
        }
    }
    let expected = Arc::new(expected);
    let centre = median(&mut present(&places));
    let extremes = greatest(places.iter().map(|value| (value - centre).abs()), EXTREMES);
    let fields = [
        Field::counts("row", rows.iter().map(|&row| row as usize)),
        Field::new("quantile", Cells::Numbers(expected.clone())),
        Field::new("value", Cells::Numbers(x.values.clone())),
    ];
    let named = if extremes.len() > 4 * NAMED { NAMED } else { 1 };
    let points = Points { x: expected, y: x.values.clone(), rows, extremes, named, are_counts: false };
    Ok((report.table(Table::new("quantiles", fields).hidden()), plot.layer(Role::Data, Mark::Points(points)).into()))
}
