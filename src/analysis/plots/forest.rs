//! A forest plot: estimates one below the other, each on the line of its interval.

use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

/// More estimates than this are easier to read as a table.
const MOST_ROWS: usize = 30;

/// Plots each row's label, estimate and interval. `None` where there are too many to read, or none to compare.
pub fn forest(title: String, axis: String, rows: Vec<(String, f64, (f64, f64))>) -> Option<Plot> {
    let is_telling = rows.len() <= MOST_ROWS && rows.iter().filter(|row| row.1.is_finite()).count() >= 2;
    is_telling.then(|| forest_of_all(title, axis, rows))
}

/// The forest plot of any number of rows.
pub fn forest_of_all(title: String, axis: String, mut rows: Vec<(String, f64, (f64, f64))>) -> Plot {
    // The axis runs upwards, and the first row belongs at the top.
    rows.reverse();
    let places = || (0..rows.len()).map(|place| place as f64);
    let intervals = Mark::Line {
        x: rows.iter().flat_map(|&(_, _, (low, high))| [low, high, f64::NAN]).collect(),
        y: places().flat_map(|place| [place, place, f64::NAN]).collect(),
    };
    let x: Vec<f64> = rows.iter().map(|row| row.1).collect();
    let estimates = Points { x: x.into(), y: places().collect::<Vec<_>>().into(), ..Points::default() };
    let mut plot = Plot::new(title, axis, "")
        .layer(Role::Guide, Mark::Vertical(0.0))
        .layer(Role::Fit, intervals)
        .layer(Role::Data, Mark::Points(estimates));
    // Zero is what each interval is read against, so it stays in view.
    let ends = rows.iter().flat_map(|&(_, value, (low, high))| [value, low, high]).filter(|end| end.is_finite());
    let (low, high) = ends.fold((0.0_f64, 0.0_f64), |(low, high), end| (low.min(end), high.max(end)));
    let margin = (high - low) / 20.0;
    plot.x.limits = (high > low).then_some((low - margin, high + margin));
    plot.y.ticks = Ticks::Named(rows.into_iter().map(|row| row.0).collect());
    plot
}
