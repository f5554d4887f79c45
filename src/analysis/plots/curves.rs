//! Fits drawn along one predictor: a line and band for each group, over the data or its partial residuals.

use super::Subject;
use super::conditional::{Conditional, CurveOptions, GroupFit, MOST_CURVES, is_smoothed, x_variable};
use crate::analysis::Named;
use crate::analysis::explore::pictures::ticks_for;
use crate::analysis::interactions::interacting;
use crate::bail;
use crate::data::Column;
use crate::error::{Result, listing};
use crate::model::Model;
use crate::model::nls::Sketch;
use crate::num::summary::range;
use crate::progress::Progress;
use crate::report::plot::{Figure, Mark, Plot, Points, Role, Ticks};
use crate::report::{Field, Report, Table};

/// The most plots over which the groups of one model are spread.
const MOST_PLOTS: usize = 6;
/// How many of the held values a title names.
const MOST_HELD_NAMED: usize = 3;
/// The share of a category's room over which its groups stand side by side.
const DODGE: f64 = 0.5;
const MOST_SPACED_CATEGORIES: usize = 12;
/// More points than this are drawn, but not listed.
const MOST_POINTS_LISTED: usize = 100_000;

/// The result of `curves`.
pub struct Curves {
    pub figure: Figure,
    fits: Vec<(String, Conditional)>,
}

pub fn fit(subject: &Subject) -> Result<Vec<Plot>> {
    // A term such as `lag(x)` has no value along a predictor, but the fitted values can still be set against the data.
    if subject.model.require_rowwise_terms(subject.progress).is_err() {
        return super::effects::observed(subject);
    }
    let options = CurveOptions { is_log_x: subject.is_log_x, ..CurveOptions::default() };
    Ok(plots_of(&Conditional::new(subject, &options, 1)?, "Fit"))
}

/// The fit along each column that has a smooth, with its band.
pub fn smooths(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    if !model.has_smooths() {
        return Err(model.spec.parts.refusal("has no smooth to draw", "write s(x) in the formula"));
    }
    model.require_rowwise_terms(subject.progress)?;
    let plot = |column: &Column| {
        let options = CurveOptions { x: Some(column.name.clone()), ..CurveOptions::default() };
        Ok(plots_of(&Conditional::new(subject, &options, 1)?, &format!("Smooth of {}", column.name)))
    };
    let columns = model.predictors().into_iter().filter(|column| is_smoothed(model, column));
    Ok(columns.take(MOST_PLOTS).map(plot).collect::<Result<Vec<_>>>()?.concat())
}

/// Whether the plot of the fit has every predictor on its axis or in its legend.
pub fn shows_every_predictor(model: &Model) -> bool {
    let count = model.predictors().len();
    count <= 2 && x_variable(model).is_ok_and(|x| 1 + interacting(model, &x.name).len() == count)
}

pub fn curves(models: &[Named], options: &CurveOptions, progress: &Progress) -> Result<Curves> {
    let Some(first) = models.first() else { bail!("there are no models to draw") };
    let x = match &options.x {
        Some(x) => x.clone(),
        None => {
            let found = models.iter().find_map(|named| x_variable(&named.model).ok());
            found.map_or_else(|| x_variable(&first.model), Ok)?.name.clone()
        }
    };
    let options = CurveOptions { x: Some(x), ..options.clone() };
    let conditional = |named: &Named| {
        named.model.require_rowwise_terms(progress)?;
        Conditional::new(&Subject::new(&named.model, progress), &options, MOST_PLOTS)
    };
    let fits = models.iter().map(|named| conditional(named).map_err(|error| error.within(&named.name)));
    let fits: Vec<Conditional> = fits.collect::<Result<_>>()?;
    let shares_rows =
        models.iter().all(|named| named.model.sample.row_numbers().next() == first.model.sample.row_numbers().next());
    // Each model has partial residuals of its own, so one set of points can only serve them all if it is the data.
    let can_overlay =
        |own: &Conditional| own.y_label == fits[0].y_label && own.by.is_empty() && !(shares_rows && own.is_adjusted);
    let plots = match !options.facet && fits.len() > 1 && fits.iter().all(can_overlay) {
        true => vec![overlay(models, &fits, shares_rows)],
        false => models.iter().zip(&fits).flat_map(|(named, own)| plots_of(own, &title(named, own))).collect(),
    };
    Ok(Curves { figure: Figure { plots }, fits: models.iter().map(|named| named.name.clone()).zip(fits).collect() })
}

impl Curves {
    /// The report without its figure: what is held, and the lines and the points as tables for programs.
    pub fn report(&self) -> Report {
        let held = self.fits.iter().filter(|(_, own)| !own.held.is_empty());
        let held =
            held.map(|(name, own)| format!("{name} is drawn at {}, over partial residuals.", own.held.join(", ")));
        let groups = || self.fits.iter().flat_map(|(name, own)| own.groups.iter().map(move |group| (name, group)));
        let keys = |count: fn(&GroupFit) -> usize| {
            let each = || groups().flat_map(move |own| std::iter::repeat_n(own, count(own.1)));
            [
                Field::texts("model", each().map(|(name, _)| name)),
                Field::optional_texts("group", each().map(|(_, group)| group.label.clone())),
            ]
        };
        let numbers = |name: &str, of: fn(&GroupFit) -> &[f64]| {
            Field::numbers(name, groups().flat_map(|(_, group)| of(group).iter().copied()))
        };
        let lines = [
            numbers("x", |group| &group.x),
            numbers("fit", |group| &group.fit),
            numbers("lower", |group| &group.lower),
            numbers("upper", |group| &group.upper),
        ];
        let mut report = Report::default().lead(held);
        report = report.table(Table::new("curves", keys(|group| group.x.len()).into_iter().chain(lines)).hidden());
        if groups().map(|(_, group)| group.points.x.len()).sum::<usize>() <= MOST_POINTS_LISTED {
            let points = [numbers("x", |group| &group.points.x), numbers("y", |group| &group.points.y)];
            let fields = keys(|group| group.points.x.len()).into_iter().chain(points);
            report = report.table(Table::new("points", fields).hidden());
        }
        report
    }
}

/// R² gives way to the held values and to the count of groups.
fn title(named: &Named, fit: &Conditional) -> String {
    if fit.held.is_empty() && fit.group_count <= MOST_CURVES { with_fit(named) } else { named.name.clone() }
}

fn at_held(name: &str, fit: &Conditional) -> String {
    if fit.held.is_empty() { name.into() } else { format!("{name}, at {}", listing(&fit.held, MOST_HELD_NAMED)) }
}

fn frame(fit: &Conditional, title: String) -> Plot {
    let mut plot = Plot::new(title, &fit.x.name, &fit.y_label);
    plot.x.ticks = fit.categories.clone().map_or_else(|| ticks_for(&fit.x.values), Ticks::Named);
    plot.x.is_log = fit.is_dose;
    plot.x.places_zero = fit.is_dose;
    plot
}

/// The line of a group, or for a factor its intervals, moved sideways by `shift`.
fn line(fit: &Conditional, group: &GroupFit, shift: f64) -> Mark {
    let x = group.x.iter().map(|x| x + shift).collect();
    match fit.categories {
        Some(_) => Mark::Intervals { x, y: group.fit.clone(), low: group.lower.clone(), high: group.upper.clone() },
        None => Mark::Line { x, y: group.fit.clone() },
    }
}

fn points(group: &GroupFit, shift: f64) -> Mark {
    let own = &group.points;
    let x = if shift == 0.0 { own.x.clone() } else { own.x.iter().map(|x| x + shift).collect::<Vec<_>>().into() };
    Mark::Points(Points { x, ..own.clone() })
}

/// How far one of `count` series stands from the middle of each category.
fn dodge(fit: &Conditional, index: usize, count: usize) -> f64 {
    if fit.categories.is_some() { DODGE * ((index as f64 + 0.5) / count as f64 - 0.5) } else { 0.0 }
}

/// Says in the legend that the points are not the data as they were observed.
fn name_points(plot: Plot, fit: &Conditional) -> Plot {
    let name = if fit.is_binned { "points: binned partial residuals" } else { "points: partial residuals" };
    if fit.is_adjusted { plot.layer(Role::Data, Mark::Points(Points::default())).legend(name) } else { plot }
}

/// The plots of one model: one, unless it has more groups than a plot can tell apart.
fn plots_of(fit: &Conditional, name: &str) -> Vec<Plot> {
    let plot = |groups: &[GroupFit]| {
        let name = match fit.group_count > MOST_CURVES {
            true => format!("{name}, {} of {} groups", groups.len(), fit.group_count),
            false => name.into(),
        };
        let mut plot = frame(fit, at_held(&name, fit));
        // Points stand beside their intervals, where there is room, so that neither hides the other.
        let has_room = fit.categories.as_ref().is_some_and(|all| all.len() <= MOST_SPACED_CATEGORIES);
        let aside = if has_room { DODGE / (3 * groups.len() + 1) as f64 } else { 0.0 };
        for (index, group) in groups.iter().enumerate() {
            let [of_fit, of_data] = if fit.by.is_empty() { [Role::Fit, Role::Data] } else { [Role::Series(index); 2] };
            let shift = dodge(fit, index, groups.len());
            if fit.categories.is_none() {
                let band = Mark::Band { x: group.x.clone(), low: group.lower.clone(), high: group.upper.clone() };
                plot = plot.layer(of_fit, band);
            }
            plot = plot.layer(of_fit, line(fit, group, shift)).layer(of_data, points(group, shift + aside));
            plot = group.label.iter().fold(plot, Plot::legend);
        }
        keep_data_in_view(&mut plot);
        name_points(plot, fit)
    };
    fit.groups.chunks(fit.groups_per_plot()).map(plot).collect()
}

/// Several models, each of one line, in one plot.
fn overlay(models: &[Named], fits: &[Conditional], shares_rows: bool) -> Plot {
    let mut plot = frame(&fits[0], "Fitted curves".into());
    if shares_rows {
        plot = plot.layer(Role::Data, points(&fits[0].groups[0], 0.0));
    }
    for (index, (named, fit)) in models.iter().zip(fits).enumerate() {
        let shift = dodge(fit, index, fits.len());
        if !shares_rows {
            plot = plot.layer(Role::Series(index), points(&fit.groups[0], shift));
        }
        plot = plot.layer(Role::Series(index), line(fit, &fit.groups[0], shift)).legend(at_held(&named.name, fit));
    }
    keep_data_in_view(&mut plot);
    fits.iter().find(|fit| fit.is_adjusted).into_iter().fold(plot, name_points)
}

/// A curve that runs far off must not squash the data into a few rows.
fn keep_data_in_view(plot: &mut Plot) {
    let y_range = |of_data: bool| {
        let ends = plot.layers.iter().filter_map(|layer| match &layer.mark {
            Mark::Points(points) if of_data == (layer.role != Role::Fit) => Some(range(&points.y)),
            Mark::Intervals { y, low, high, .. } => Some(range(&[&y[..], low, high].concat())),
            Mark::Line { y, .. } if !of_data => Some(range(y)),
            Mark::Band { low, high, .. } if !of_data => Some((range(low).0, range(high).1)),
            _ => None,
        });
        range(&ends.flat_map(|(low, high)| [low, high]).collect::<Vec<_>>())
    };
    let ((low, high), (least, most)) = (y_range(true), y_range(false));
    let floor = low - (high - low) / 3.0;
    let ceiling = high + (high - low) / 3.0;
    if high > low && (least < floor || most > ceiling) {
        plot.y.limits = Some((least.clamp(floor, low), most.clamp(high, ceiling)));
    }
}

/// A model's name, with its R² where it has one.
fn with_fit(named: &Named) -> String {
    let share = ["pseudo_r_squared", "r_squared"]
        .into_iter()
        .map(|name| named.model.stat(name))
        .find(|share| share.is_finite());
    share
        .filter(|_| named.model.sample.response.transforms().is_empty() && named.model.trial().is_none())
        .map_or(named.name.clone(), |share| format!("{}, R² {share:.3}", named.name))
}

/// A curve at its starting values, over the data.
pub fn sketch(sketch: Sketch) -> Plot {
    let response = &sketch.sample.response;
    let x = sketch.along.values.as_numbers().cloned().unwrap_or_default();
    let mark = match sketch.is_line {
        true => Mark::Line { x: sketch.x.to_vec(), y: sketch.fitted },
        false => Mark::Points(Points { x: sketch.x, y: sketch.fitted.into(), ..Points::default() }),
    };
    let data = Mark::Points(Points { x, y: response.values.clone(), ..Points::default() });
    let mut plot =
        Plot::new("Starting curve", &sketch.along.name, &response.label).layer(Role::Fit, mark).layer(Role::Data, data);
    keep_data_in_view(&mut plot);
    plot
}
