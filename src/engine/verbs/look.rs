//! The arguments that every plot takes.

use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Param, Takes};
use crate::error;
use crate::error::{Error, Result};
use crate::render::plot::log_axes;
use crate::report::plot::{Figure, Mark, Ticks};
use crate::report::{Note, Report};

pub const LOOK: &[Param] = &[
    Param::new("title", Takes::Value, "the plot's title"),
    Param::new("xlab", Takes::Value, "the label of the x axis"),
    Param::new("ylab", Takes::Value, "the label of the y axis"),
    Param::new("xlim", Takes::Value, "the ends of the x axis: c(0, 10)"),
    Param::new("ylim", Takes::Value, "the ends of the y axis"),
    Param::new("log", Takes::Value, "which axes are logarithmic: \"x\", \"y\", \"xy\", or \"\" for neither"),
];

/// Whether the x and the y axis were asked to be logarithmic.
pub fn are_log(args: &Args) -> Result<[bool; 2]> {
    let Some(given) = args.get("log") else { return Ok([false; 2]) };
    let log = args.word(given)?;
    if !["", "x", "y", "xy", "yx"].contains(&log.as_str()) {
        return Err(error!("`log` must be \"x\", \"y\" or \"xy\", not {log}").at(given.span));
    }
    Ok(['x', 'y'].map(|axis| log.contains(axis)))
}

/// Adds a figure to a report, with the look that was asked for.
pub fn drawn(args: &Args, report: Report, figure: Figure) -> Result<Output> {
    restyled(args, report.figure(move |_| Ok(figure.clone())))
}

/// Gives a report's figure the look that was asked for. If none was, the figure is not worked out yet.
pub fn restyled(args: &Args, mut report: Report) -> Result<Output> {
    let is_asked = LOOK.iter().any(|param| args.get(param.name).is_some());
    let Some(figure) = report.figure.as_ref().filter(|_| is_asked) else { return Ok(report.into()) };
    let mut figure = figure.get(args.progress)?.clone();
    let limits = |param: &str| {
        args.read(param, |scope, expr| match scope.numbers(expr)?[..] {
            [low, high] if low < high && (high - low).is_finite() => Ok((low, high)),
            _ => Err(error!("`{param}` must be two numbers, the smaller first").at(expr.span)),
        })
    };
    let axes = [(args.text("xlab")?, limits("xlim")?), (args.text("ylab")?, limits("ylim")?)];
    for plot in &mut figure.plots {
        for (axis, (label, limits)) in [&mut plot.x, &mut plot.y].into_iter().zip(axes.clone()) {
            axis.label = label.unwrap_or(axis.label.clone());
            axis.limits = limits.or(axis.limits);
        }
        // Boxes and bars lie on their sides, so their values run across; R's users will still say `ylim`.
        if matches!(plot.y.ticks, Ticks::Named(_)) {
            plot.x.limits = plot.x.limits.or(axes[1].1);
        }
    }
    // The cells of a matrix share their axes, which were chosen column by column.
    if let Some(log) = args.get("log").filter(|_| figure.matrix_side().is_none()) {
        let has_limits = axes.each_ref().map(|(_, limits)| limits.is_some());
        let notes = set_log_axes(&mut figure, are_log(args)?, has_limits).map_err(|error| error.at(log.span))?;
        report = report.notes(notes);
    }
    match (args.text("title")?, &mut figure.plots[..]) {
        (Some(title), [only]) => only.title = title,
        (Some(title), _) => report.title = title,
        (None, _) => {}
    }
    Ok(report.figure(move |_| Ok(figure.clone())).into())
}

/// Makes the axes that were asked for logarithmic, and the others linear. Of several plots, those whose axis cannot be
/// keep it as it is.
fn set_log_axes(figure: &mut Figure, are_log: [bool; 2], has_limits: [bool; 2]) -> Result<Vec<Note>> {
    let mut notes: Vec<Note> = Vec::new();
    let mut refusals = [Vec::new(), Vec::new()];
    let is_one_of_several = figure.plots.len() > 1;
    for plot in &mut figure.plots {
        // Boxes lie on their sides, where R's stand upright.
        let has_boxes = plot.layers.iter().any(|layer| matches!(layer.mark, Mark::Boxes(_)));
        let asked = if has_boxes && are_log == [false, true] { [true, false] } else { are_log };
        for (index, is_asked) in asked.into_iter().enumerate() {
            let refusal = is_asked.then(|| log_axes::refusal(plot, index)).flatten();
            let axis = if index == 0 { &mut plot.x } else { &mut plot.y };
            axis.is_log = is_asked && refusal.is_none();
            let least = axis.limits.filter(|_| axis.is_log && (has_limits[index] || (has_boxes && has_limits[1])));
            if let Some((low, _)) = least.filter(|(low, _)| *low < 0.0 || (*low == 0.0 && !axis.places_zero)) {
                return Err(error!("a log axis cannot start at {low}").hint("give limits that are positive"));
            }
            refusals[index].extend(refusal);
        }
        let title =
            if is_one_of_several && !plot.title.is_empty() { format!("{}: ", plot.title) } else { String::new() };
        notes.extend(
            log_axes::unplaced(plot).into_iter().map(|what| Note::warning("not_placed", format!("{title}{what}"))),
        );
    }
    if let Some(all) = refusals.iter().find(|own| !own.is_empty() && own.len() == figure.plots.len()) {
        return Err(Error::new(&all[0]));
    }
    notes.extend(refusals.concat().into_iter().map(|why| Note::info("linear_axis", why)));
    notes.dedup();
    Ok(notes)
}
