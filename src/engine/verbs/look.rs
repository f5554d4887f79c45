//! The arguments that every plot takes.

use crate::engine::args::Args;
use crate::engine::output::Output;
use crate::engine::{Param, Takes};
use crate::error;
use crate::error::Result;
use crate::report::Report;
use crate::report::plot::{Figure, Ticks};

pub const LOOK: &[Param] = &[
    Param::new("title", Takes::Value, "the plot's title"),
    Param::new("xlab", Takes::Value, "the label of the x axis"),
    Param::new("ylab", Takes::Value, "the label of the y axis"),
    Param::new("xlim", Takes::Value, "the ends of the x axis: c(0, 10)"),
    Param::new("ylim", Takes::Value, "the ends of the y axis"),
];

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
    match (args.text("title")?, &mut figure.plots[..]) {
        (Some(title), [only]) => only.title = title,
        (Some(title), _) => report.title = title,
        (None, _) => {}
    }
    Ok(report.figure(move |_| Ok(figure.clone())).into())
}
