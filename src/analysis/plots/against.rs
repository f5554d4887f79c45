//! A model's residuals against any values of its rows: groups, a number or a time.

use std::sync::Arc;

use super::Subject;
use super::residuals::{binned_plot, plain_residuals, with_smooth};
use crate::analysis::experiment::is_named_as_time;
use crate::analysis::explore::pictures::{MOST_SERIES, boxplot_by, ticks_for};
use crate::bail;
use crate::data::{Column, Groups, Rows, Values};
use crate::error::Result;
use crate::model::Model;
use crate::model::numeric_codes::{coded_levels, is_measure, words};
use crate::num::summary::{five_numbers, mean, order, range, variance};
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

/// So many groups keep the order of their levels, and have room for a box each.
const FEW_GROUPS: usize = 8;
/// A number with no more values than this, which repeat, is drawn as groups in their order.
const FEW_VALUES: usize = 12;
/// Of more groups, so many are drawn, at even steps from the lowest mean to the highest.
const MOST_GROUPS: usize = 60;
/// Of more groups than have a symbol each, so many get a line.
const SAMPLED_LINES: usize = 5;
/// Groups of more rows than this, on average, are drawn by their quartiles.
const SMALL_GROUP: usize = 20;

/// The plot against one column or the product of several, with a line for each group of `by`. All are on the rows of the
/// model's sample.
pub fn against(model: &Model, keys: &[Column], by: Option<&Groups>, progress: &Progress) -> Result<Plot> {
    let subject = Subject::new(model, progress);
    let groups = Groups::new(keys, model.sample.len(), progress)?;
    let name = groups.name();
    if (0..groups.len()).all(|group| groups.has_missing_key(group)) {
        bail!("there is nothing to draw: no row of the fit has a value of `{name}`");
    }
    let number = match keys {
        [only] if !is_code(model, only, &groups) => only.values.as_numbers().map(|values| (only, values)),
        _ => None,
    };
    let (label, residuals) =
        if model.is_binary() { ("residual", model.residuals()) } else { plain_residuals(&subject) };
    let mut plot =
        Plot::new(format!("Residuals against {name}"), &name, label).layer(Role::Guide, Mark::Horizontal(0.0));
    let has_few_values = groups.len() <= FEW_VALUES && 3 * groups.len() <= residuals.len();
    let Some((column, x)) = number.filter(|_| by.is_some() || !has_few_values) else {
        let Some(by) = by else { return Ok(by_group(&subject, plot, &groups, &residuals, number.is_some())) };
        plot.x.ticks = names(&groups, 0..groups.len());
        let places = Vec::from_iter(groups.of_row.iter().copied().map(f64::from));
        return Ok(lines_by(&subject, plot, by, &places, &residuals, joined));
    };
    let mut plot = match by {
        Some(by) => lines_by(&subject, plot, by, x, &residuals, if is_time(column) { joined } else { straight }),
        None if model.is_binary() => binned_plot(&subject, &name, x),
        None if is_time(column) => plot
            .layer(Role::Fit, joined(x, &residuals))
            .layer(Role::Data, Mark::Points(subject.points(x.clone(), residuals.clone(), &residuals))),
        None => with_smooth(plot, subject.points(x.clone(), residuals.clone(), &residuals)),
    };
    plot.x.ticks = ticks_for(&column.values);
    Ok(plot)
}

fn is_time(column: &Column) -> bool {
    matches!(column.values, Values::Date(_)) || is_named_as_time(&column.name)
}

/// Whether a column's numbers are labels: by their name, or as whole numbers that repeat and are no predictor.
fn is_code(model: &Model, column: &Column, groups: &Groups) -> bool {
    let Values::Number(values) = &column.values else { return !matches!(column.values, Values::Date(_)) };
    let is_quantity = is_time(column)
        || words(&column.name).iter().any(|word| is_measure(word))
        || model.predictors().iter().any(|predictor| predictor.name == column.name)
        || model.data().find(&column.name).is_none()
        || values.iter().any(|value| value.fract().abs() > 0.0);
    (!is_quantity && 3 * groups.len() <= values.len())
        || coded_levels(&column.name, &column.values, &Rows::All(values.len())).is_some()
}

fn names(groups: &Groups, shown: impl Iterator<Item = usize>) -> Ticks {
    Ticks::Named(shown.map(|group| groups.label(group)).collect())
}

/// At most `most` of the items, at even steps from the first to the last.
fn thinned(items: Vec<usize>, most: usize) -> Vec<usize> {
    if items.len() <= most {
        items
    } else {
        (0..most).map(|step| items[step * (items.len() - 1) / (most - 1)]).collect()
    }
}

/// The points of some rows of the sample.
fn points_of(subject: &Subject, rows: &[usize], x: Vec<f64>, residuals: &[f64]) -> Points {
    let y = Vec::from_iter(rows.iter().map(|&row| residuals[row]));
    let numbers = Arc::new(rows.iter().map(|&row| subject.rows[row]).collect());
    Points { rows: numbers, named: 0, ..subject.points(x, y.clone(), &y) }
}

/// The residuals of each group. Sorted means rise even if the groups do not differ, so limits show how far chance
/// would take them.
fn by_group(subject: &Subject, mut plot: Plot, groups: &Groups, residuals: &[f64], keeps_order: bool) -> Plot {
    let is_binary = subject.model.is_binary();
    let are_large = residuals.len() > SMALL_GROUP * groups.len();
    if are_large && groups.len() <= FEW_GROUPS && !is_binary {
        let boxes = boxplot_by(&plot.y.label, residuals, &subject.rows, groups);
        return Plot { title: plot.title, ..boxes }.layer(Role::Guide, Mark::Vertical(0.0));
    }
    let means = Vec::from_iter((0..groups.len()).map(|group| mean(&groups.present(group, residuals))));
    let is_sorted = groups.len() > FEW_GROUPS && !keeps_order;
    let shown = thinned(if is_sorted { order(&means) } else { (0..groups.len()).collect() }, MOST_GROUPS);
    if shown.len() < groups.len() {
        plot.x.label += &format!(", {} of {} groups", shown.len(), groups.len());
    }
    plot.x.label += if is_sorted { ", in order of mean" } else { "" };
    plot.x.ticks = names(groups, shown.iter().copied());

    let x = Vec::from_iter((0..shown.len()).map(|place| place as f64));
    let y = Vec::from_iter(shown.iter().map(|&group| means[group]));
    let spread = variance(residuals);
    let high = Vec::from_iter(shown.iter().map(|&group| 2.0 * (spread / groups.rows_of(group).len() as f64).sqrt()));
    let low = Vec::from_iter(high.iter().map(|limit| -limit));
    if is_binary {
        plot.y.label = "mean residual".into();
        let [low, high] = [low, high].map(|limits| y.iter().zip(limits).map(|(mean, limit)| mean + limit).collect());
        return plot.layer(Role::Data, Mark::Intervals { x, y, low, high }).legend("±2 std. errors");
    }
    if are_large {
        let figures = Vec::from_iter(shown.iter().map(|&group| five_numbers(&mut groups.present(group, residuals))));
        let [low, y, high] = [1, 2, 3].map(|index| figures.iter().map(|own| own[index]).collect());
        return plot.layer(Role::Data, Mark::Intervals { x, y, low, high }).legend("median and quartiles");
    }
    if is_sorted {
        let [below, above] = [low, high].map(|y| Mark::Line { x: x.clone(), y });
        plot = plot.layer(Role::Guide, below).layer(Role::Guide, above).legend("±2 std. errors of a mean");
    }
    let placed = shown.iter().zip(&x).flat_map(|(&group, &place)| groups.members(group).map(move |row| (row, place)));
    let (rows, places): (Vec<usize>, Vec<f64>) = placed.unzip();
    plot.layer(Role::Fit, Mark::Line { x, y })
        .legend("mean")
        .layer(Role::Data, Mark::Points(points_of(subject, &rows, places, residuals)))
}

/// A line for each group, or for a sample of many, over its points.
fn lines_by(
    subject: &Subject,
    mut plot: Plot,
    by: &Groups,
    x: &[f64],
    residuals: &[f64],
    line: fn(&[f64], &[f64]) -> Mark,
) -> Plot {
    let shown = thinned((0..by.len()).collect(), if by.len() > MOST_SERIES { SAMPLED_LINES } else { MOST_SERIES });
    plot.title += &format!(", by {}", by.name());
    if shown.len() < by.len() {
        plot.title += &format!(" ({} of {})", shown.len(), by.len());
    }
    for (series, group) in shown.into_iter().enumerate() {
        let rows = Vec::from_iter(by.members(group).filter(|&row| x[row].is_finite() && residuals[row].is_finite()));
        let points = points_of(subject, &rows, rows.iter().map(|&row| x[row]).collect(), residuals);
        plot = plot.layer(Role::Series(series), line(&points.x, &points.y));
        if !subject.model.is_binary() {
            plot = plot.layer(Role::Series(series), Mark::Points(points));
        }
        plot = plot.legend(by.label(group));
    }
    plot
}

/// The line through the mean of `y` at each `x`, in order.
fn joined(x: &[f64], y: &[f64]) -> Mark {
    let mut sequence = order(x);
    sequence.retain(|&row| x[row].is_finite());
    let at = |tied: &[usize]| (x[tied[0]], tied.iter().map(|&row| y[row]).sum::<f64>() / tied.len() as f64);
    let (x, y) = sequence.chunk_by(|&a, &b| x[a] == x[b]).map(at).unzip();
    Mark::Line { x, y }
}

/// The least-squares line, over the range of `x`.
fn straight(x: &[f64], y: &[f64]) -> Mark {
    let (centre, level) = (mean(x), mean(y));
    let centred = Vec::from_iter(x.iter().map(|x| x - centre));
    let slope = dot(&centred, y) / dot(&centred, &centred);
    let ends = <[f64; 2]>::from(range(x));
    Mark::Line { x: ends.into(), y: ends.map(|end| level + slope * (end - centre)).into() }
}
