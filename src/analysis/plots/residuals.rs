//! Plots of residuals and of influence.

use super::Subject;
use crate::error::Result;
use crate::num::distributions::{normal_density, normal_quantile};
use crate::num::smooth::smooth;
use crate::num::summary::{order, range, spaced};
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

const CURVE_POINTS: usize = 80;

fn with_smooth(plot: Plot, points: Points) -> Plot {
    let plot =
        smooth(&points.x, &points.y).into_iter().fold(plot, |plot, (x, y)| plot.layer(Role::Fit, Mark::Line { x, y }));
    plot.layer(Role::Data, Mark::Points(points))
}

pub fn against_fitted(subject: &Subject) -> Result<Plot> {
    let (model, residuals) = (subject.model, subject.model.pearson_residuals());
    let label = if model.sample.weights.is_some() { "weighted residual" } else { "residual" };
    let plot = Plot::new("Residuals against fitted", format!("fitted {}", model.sample.response.label), label);
    let points = subject.points(model.fitted.clone(), residuals.clone(), &residuals);
    Ok(with_smooth(plot.layer(Role::Guide, Mark::Horizontal(0.0)), points))
}

pub fn normal_quantiles(subject: &Subject) -> Result<Plot> {
    let residuals = &subject.influence()?.std_residual;
    let plot = Plot::new("Normal Q-Q", "normal quantile", "standardized residual");
    let (plot, expected) = quantile_frame(plot, residuals);
    Ok(plot.layer(Role::Data, Mark::Points(subject.points(expected, residuals.clone(), residuals))))
}

/// Adds the line through the quartiles and its pointwise 95% envelope (Fox 2016, Applied Regression Analysis, 3.1.3),
/// and gives the normal quantile that belongs to each value.
pub fn quantile_frame(plot: Plot, values: &[f64]) -> (Plot, Vec<f64>) {
    let mut ranked = order(values);
    ranked.retain(|&position| !values[position].is_nan());
    let (n, mut expected) = (ranked.len() as f64, vec![f64::NAN; values.len()]);
    if ranked.is_empty() {
        return (plot, expected);
    }
    let offset = if n <= 10.0 { 0.375 } else { 0.5 };
    for (rank, &position) in ranked.iter().enumerate() {
        expected[position] = normal_quantile((rank as f64 + 1.0 - offset) / (n + 1.0 - 2.0 * offset));
    }
    let [low, high] = [0.25, 0.75].map(|p| {
        let place = p * (n - 1.0);
        values[ranked[place as usize]] * (1.0 - place.fract()) + values[ranked[place.ceil() as usize]] * place.fract()
    });
    let (centre, slope) = ((low + high) / 2.0, (high - low) / (2.0 * normal_quantile(0.75)));
    let x = spaced(expected[ranked[0]], expected[ranked[ranked.len() - 1]], CURVE_POINTS);
    let limit = |reach: f64| {
        let error = |z: f64| {
            let p = crate::num::distributions::normal_cdf(z);
            (p * (1.0 - p) / n).sqrt() / normal_density(z)
        };
        x.iter().map(|&z| centre + slope * (z + reach * error(z))).collect()
    };
    let reach = normal_quantile(0.975);
    let band = Mark::Band { x: x.clone(), low: limit(-reach), high: limit(reach) };
    (plot.layer(Role::Guide, band).layer(Role::Fit, Mark::Line { y: limit(0.0), x }), expected)
}

pub fn scale_location(subject: &Subject) -> Result<Plot> {
    let (model, residuals) = (subject.model, &subject.influence()?.std_residual);
    let roots: Vec<f64> = residuals.iter().map(|residual| residual.abs().sqrt()).collect();
    let plot =
        Plot::new("Scale and location", format!("fitted {}", model.sample.response.label), "√|standardized residual|");
    Ok(with_smooth(plot, subject.points(model.fitted.clone(), roots, residuals)))
}

pub fn cooks_by_row(subject: &Subject) -> Result<Plot> {
    let distances = &subject.influence()?.cooks_d;
    let rows: Vec<f64> = subject.rows.iter().copied().map(f64::from).collect();
    let mut plot = Plot::new("Cook's distance", "row", "Cook's distance");
    plot.x.ticks = Ticks::Whole;
    Ok(plot
        .layer(Role::Guide, Mark::Horizontal(0.5))
        .layer(Role::Data, Mark::Stems(subject.points(rows, distances.clone(), distances))))
}

pub fn against_leverage(subject: &Subject) -> Result<Plot> {
    let influence = subject.influence()?;
    let mut plot = Plot::new("Residuals against leverage", "leverage", "standardized residual")
        .layer(Role::Guide, Mark::Horizontal(0.0));
    let (least, most) = range(&influence.leverage);
    let x = spaced(least.max(most / 100.0), most, CURVE_POINTS);
    let contour: Vec<f64> = x.iter().map(|h| (0.5 * subject.model.rank() as f64 * (1.0 - h) / h).sqrt()).collect();
    let (low, high) = range(&influence.std_residual);
    if range(&contour).0 < high.max(-low) {
        let mirrored = Mark::Line { x: x.clone(), y: contour.iter().map(|y| -y).collect() };
        plot = plot
            .layer(Role::Guide, mirrored)
            .layer(Role::Guide, Mark::Line { x, y: contour })
            .legend("Cook's distance 0.5");
    }
    let points = subject.points(influence.leverage.clone(), influence.std_residual.clone(), &influence.cooks_d);
    Ok(plot.layer(Role::Data, Mark::Points(points)))
}

pub fn cooks_against_leverage(subject: &Subject) -> Result<Plot> {
    let influence = subject.influence()?;
    let points = subject.points(influence.leverage.clone(), influence.cooks_d.clone(), &influence.cooks_d);
    Ok(Plot::new("Cook's distance against leverage", "leverage", "Cook's distance")
        .layer(Role::Data, Mark::Points(points)))
}
