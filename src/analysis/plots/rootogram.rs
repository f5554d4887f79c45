//! How often each count occurs, against how often the fit expects it (Kleiber and Zeileis 2016, American Statistician
//! 70, 296-303). On the scale of the square root, a gap of a given size means about as much at every count.

use super::Subject;
use crate::error::Result;
use crate::model::Model;
use crate::num::by_row;
use crate::num::summary::order;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

const MOST_BARS: f64 = 40.0;
/// The expected frequencies are summed over no more rows than this, evenly spread over the fitted values.
const MOST_ROWS: usize = 4_000;
/// The bars end at this quantile of the counts, so that one far count does not squeeze the rest.
const LAST_QUANTILE: f64 = 0.99;

/// Whether the model gives each count a probability.
pub fn has_rootogram(model: &Model) -> bool {
    model.family().is_discrete() && model.family().has_known_scale()
}

pub fn rootogram(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let refusal = || model.spec.parts.refusal("gives no probabilities of counts for a rootogram", "use which = \"qq\"");
    let generalized = model.fit.generalized().filter(|_| has_rootogram(model)).ok_or_else(refusal)?;
    let rows = (0..model.sample.len()).map(|row| generalized.observation(&model.sample, row));
    let (counts, copies): (Vec<f64>, Vec<f64>) =
        rows.map(|row| ((row.y * row.trials).round(), row.weight / row.trials)).unzip();
    let last = counts[order(&counts)[((counts.len() - 1) as f64 * LAST_QUANTILE).ceil() as usize]].max(1.0);
    // The first bar is of the zeros alone, and each other of `width` counts.
    let width = (last / MOST_BARS).ceil();
    let bars = (last / width).ceil() as usize + 1;
    let mut observed = vec![0.0; bars];
    for (count, copies) in counts.iter().zip(&copies) {
        if let Some(bar) = observed.get_mut((count / width).ceil() as usize) {
            *bar += copies;
        }
    }
    let stride = counts.len().div_ceil(MOST_ROWS);
    let used: Vec<usize> = order(&model.fitted).into_iter().skip(stride / 2).step_by(stride).collect();
    let scale = copies.iter().sum::<f64>() / used.iter().map(|&row| copies[row]).sum::<f64>();
    let up_to =
        |bar: usize| used.iter().map(|&row| copies[row] * model.cdf(generalized, row, bar as f64 * width).lower).sum();
    let totals: Vec<f64> = by_row(bars, up_to);
    subject.progress.check()?;
    let expected = (0..bars).map(|bar| totals[bar] - if bar == 0 { 0.0 } else { totals[bar - 1] });
    let y: Vec<f64> = expected.map(|frequency| (scale * frequency).max(0.0).sqrt()).collect();
    let breaks: Vec<f64> = (0..=bars).map(|bar| (bar as f64 - 1.0) * width + 0.5).collect();
    let x: Vec<f64> = breaks.windows(2).map(|ends| (ends[0] + ends[1]) / 2.0).collect();
    let count = if model.is_binomial() { "successes" } else { &model.sample.response.label };
    let label = if width > 1.0 { format!("{count}: zeros, then in steps of {width}") } else { count.into() };
    let mut plot = Plot::new("Rootogram: observed bars, expected line", label, "√frequency");
    plot.x.ticks = Ticks::Whole;
    let points = Points { x: x.clone().into(), y: y.clone().into(), ..Points::default() };
    let heights = observed.iter().map(|frequency: &f64| frequency.sqrt()).collect();
    let plot = plot.layer(Role::Data, Mark::Bars { breaks, heights });
    Ok(vec![plot.layer(Role::Fit, Mark::Line { x, y }).layer(Role::Fit, Mark::Points(points))])
}
