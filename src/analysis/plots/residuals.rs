//! Plots of residuals and of influence.

use super::Subject;
use crate::analysis::explore::pictures::{boxplot_of, density_of, histogram_of};
use crate::error::Result;
use crate::model::Link;
use crate::num::distributions::{normal_density, normal_quantile};
use crate::num::smooth::smooth;
use crate::num::summary::{order, range, spaced};
use crate::report::plot::{Mark, Plot, Points, Role, Series, Ticks};

const CURVE_POINTS: usize = 80;

pub fn with_smooth(plot: Plot, points: Points) -> Plot {
    let plot =
        smooth(&points.x, &points.y).into_iter().fold(plot, |plot, (x, y)| plot.layer(Role::Fit, Mark::Line { x, y }));
    plot.layer(Role::Data, Mark::Points(points))
}

/// The horizontal axis of residual plots: the fitted values, on the scale of the link if there is one.
fn fitted_axis(subject: &Subject) -> (String, Series) {
    let model = subject.model;
    if let Some(ratings) = &model.sample.response.ratings {
        return (format!("fitted {}", ratings.mean_name()), model.fitted.clone());
    }
    match model.link() {
        Link::Identity => (subject.fitted_label(), model.fitted.clone()),
        link => (format!("{}, {} scale", subject.fitted_label(), link.name()), model.predictor().clone()),
    }
}

/// Residuals that should be normal with one variance, and what they are called.
fn normal_residuals(subject: &Subject) -> (&'static str, Vec<f64>) {
    let model = subject.model;
    match (model.quantile_residuals(), model.is_generalized(), &model.sample.weights) {
        (Some(residuals), ..) => ("quantile residual", residuals),
        (_, true, _) => ("deviance residual", model.deviance_residuals()),
        (.., weights) => (if weights.is_some() { "weighted residual" } else { "residual" }, model.pearson_residuals()),
    }
}

/// The residuals that are drawn against the fitted values or a column, and what they are called.
pub fn plain_residuals(subject: &Subject) -> (&'static str, Vec<f64>) {
    let model = subject.model;
    if model.has_deviance_residuals() {
        ("Pearson residual", model.pearson_residuals())
    } else {
        normal_residuals(subject)
    }
}

/// A binary fit's mean residuals in bins of `along`.
pub fn binned_plot(subject: &Subject, label: &str, along: &[f64]) -> Plot {
    let (points, std_errors) = binned(subject, along, &subject.model.residuals());
    let limit = |multiple: f64| std_errors.iter().map(|std_error| multiple * std_error).collect();
    let band = Mark::Band { x: points.x.to_vec(), low: limit(-2.0), high: limit(2.0) };
    Plot::new("Binned residuals, ±2 std. errors", label, "mean residual")
        .layer(Role::Guide, Mark::Horizontal(0.0))
        .layer(Role::Fit, band)
        .layer(Role::Data, Mark::Points(points))
}

pub fn against_fitted(subject: &Subject) -> Result<Vec<Plot>> {
    if subject.model.is_binary() {
        return Ok(vec![binned_plot(subject, &subject.fitted_label(), &subject.model.fitted)]);
    }
    let (x_label, x) = fitted_axis(subject);
    let (label, residuals) = plain_residuals(subject);
    let plot = Plot::new("Residuals against fitted", x_label, label).layer(Role::Guide, Mark::Horizontal(0.0));
    Ok(vec![with_smooth(plot, subject.points(x, residuals.clone(), &residuals))])
}

/// The means of `values` in bins of `along`, and their standard errors in a binary fit (Gelman and Hill 2007, Data
/// Analysis Using Regression, 5.6). Row by row, such residuals are only two bands.
pub fn binned(subject: &Subject, along: &[f64], values: &[f64]) -> (Points, Vec<f64>) {
    const MOST_BINS: usize = 60;
    let model = subject.model;
    let n = values.len();
    let size = n.div_ceil(n.isqrt().min(MOST_BINS));
    let mut bins = Vec::<[f64; 4]>::new();
    let mut rows = size;
    let mut sequence = order(along);
    sequence.retain(|&row| along[row].is_finite());
    // Equal values stay together, or the order of the file would show as a pattern.
    for tied in sequence.chunk_by(|&a, &b| along[a] == along[b]) {
        if rows >= size {
            (rows, _) = (0, bins.push([0.0; 4]));
        }
        rows += tied.len();
        for &row in tied {
            let weight = model.sample.weight(row);
            let p = model.fitted[row];
            let last = bins.len() - 1;
            bins[last]
                .iter_mut()
                .zip([1.0, along[row], values[row], p * (1.0 - p)])
                .for_each(|(sum, value)| *sum += weight * value);
        }
    }
    let means = |index: usize| Series::new(bins.iter().map(|bin| bin[index] / bin[0]).collect());
    (Points { x: means(1), y: means(2), ..Points::default() }, bins.iter().map(|bin| bin[3].sqrt() / bin[0]).collect())
}

pub fn by_row(subject: &Subject) -> Result<Vec<Plot>> {
    let (label, residuals) = normal_residuals(subject);
    let rows = subject.rows.iter().copied().map(f64::from).collect::<Vec<_>>();
    let mut plot = Plot::new("Residuals by row", "row", label).layer(Role::Guide, Mark::Horizontal(0.0));
    plot.x.ticks = Ticks::Whole;
    Ok(vec![with_smooth(plot, subject.points(rows, residuals.clone(), &residuals))])
}

pub fn histogram(subject: &Subject) -> Result<Vec<Plot>> {
    let (label, residuals) = normal_residuals(subject);
    Ok(vec![histogram_of(label, &residuals)?])
}

pub fn density(subject: &Subject) -> Result<Vec<Plot>> {
    let (label, residuals) = normal_residuals(subject);
    Ok(vec![density_of(label, &residuals)?])
}

pub fn boxplot(subject: &Subject) -> Result<Vec<Plot>> {
    let (label, residuals) = normal_residuals(subject);
    Ok(vec![boxplot_of(label, &residuals, &subject.rows)])
}

pub fn normal_quantiles(subject: &Subject) -> Result<Vec<Plot>> {
    let (label, residuals) = match subject.model.quantile_residuals() {
        Some(residuals) => ("quantile residual", residuals),
        None => ("standardized residual", subject.influence()?.std_residual.clone()),
    };
    let (plot, expected) = quantile_frame(Plot::new("Normal Q-Q", "normal quantile", label), &residuals);
    Ok(vec![plot.layer(Role::Data, Mark::Points(subject.points(expected, residuals.clone(), &residuals)))])
}

/// Adds the line through the quartiles and its pointwise 95% envelope (Fox 2016, Applied Regression Analysis, 3.1.3),
/// and gives the normal quantile that belongs to each value.
pub fn quantile_frame(plot: Plot, values: &[f64]) -> (Plot, Vec<f64>) {
    let mut ranked = order(values);
    ranked.retain(|&position| !values[position].is_nan());
    let n = ranked.len() as f64;
    let mut expected = vec![f64::NAN; values.len()];
    if ranked.is_empty() {
        return (plot, expected);
    }
    let offset = if n <= 10.0 { 0.375 } else { 0.5 };
    let quantile = |rank: usize| normal_quantile((rank as f64 + 1.0 - offset) / (n + 1.0 - 2.0 * offset));
    let quantiles: Vec<f64> = crate::num::by_row(ranked.len(), quantile);
    ranked.iter().zip(quantiles).for_each(|(&position, quantile)| expected[position] = quantile);
    let [low, high] = [0.25, 0.75].map(|p| {
        let place = p * (n - 1.0);
        values[ranked[place as usize]] * (1.0 - place.fract()) + values[ranked[place.ceil() as usize]] * place.fract()
    });
    let centre = (low + high) / 2.0;
    let slope = (high - low) / (2.0 * normal_quantile(0.75));
    let x = spaced(expected[ranked[0]], expected[ranked[ranked.len() - 1]], CURVE_POINTS);
    let limit = |multiple: f64| {
        let std_error = |z: f64| {
            let p = crate::num::distributions::normal_cdf(z);
            (p * (1.0 - p) / n).sqrt() / normal_density(z)
        };
        x.iter().map(|&z| centre + slope * (z + multiple * std_error(z))).collect()
    };
    let multiple = normal_quantile(0.975);
    let band = Mark::Band { x: x.clone(), low: limit(-multiple), high: limit(multiple) };
    (plot.layer(Role::Guide, band).layer(Role::Fit, Mark::Line { y: limit(0.0), x }), expected)
}

pub fn scale_location(subject: &Subject) -> Result<Vec<Plot>> {
    let residuals = subject
        .model
        .quantile_residuals()
        .map_or_else(|| subject.influence().map(|influence| influence.std_residual.clone()), Ok)?;
    let roots: Vec<f64> = residuals.iter().map(|residual| residual.abs().sqrt()).collect();
    let (x_label, x) = fitted_axis(subject);
    let plot = Plot::new("Scale and location", x_label, "√|standardized residual|");
    Ok(vec![with_smooth(plot, subject.points(x, roots, &residuals))])
}

pub fn cooks_by_row(subject: &Subject) -> Result<Vec<Plot>> {
    let distances = &subject.influence()?.cooks_d;
    let rows: Vec<f64> = subject.rows.iter().copied().map(f64::from).collect();
    let mut plot = Plot::new("Cook's distance", "row", "Cook's distance");
    plot.x.ticks = Ticks::Whole;
    Ok(vec![
        plot.layer(Role::Guide, Mark::Horizontal(0.5))
            .layer(Role::Data, Mark::Stems(subject.points(rows, distances.clone(), distances))),
    ])
}

pub fn against_leverage(subject: &Subject) -> Result<Vec<Plot>> {
    let influence = subject.influence()?;
    let (least, most) = range(&influence.leverage);
    // In a balanced design the leverages differ by rounding alone, and all the points would stand on one line.
    if most - least <= most * f64::EPSILON.sqrt() {
        let mut plot = Plot::new("All rows have the same leverage", "row", "standardized residual");
        plot.x.ticks = Ticks::Whole;
        let rows: Vec<f64> = subject.rows.iter().copied().map(f64::from).collect();
        let points = subject.points(rows, influence.std_residual.clone(), &influence.cooks_d);
        return Ok(vec![plot.layer(Role::Guide, Mark::Horizontal(0.0)).layer(Role::Data, Mark::Points(points))]);
    }
    let mut plot = Plot::new("Residuals against leverage", "leverage", "standardized residual")
        .layer(Role::Guide, Mark::Horizontal(0.0));
    let x = spaced(least.max(most / 100.0), most, CURVE_POINTS);
    let contour: Vec<f64> = x.iter().map(|h| (0.5 * subject.model.rank() as f64 * (1.0 - h) / h).sqrt()).collect();
    let (low, high) = range(&influence.std_residual);
    // Leverage on a fitted random part does not move the coefficients, so there the contours would not hold.
    let has_random_part = subject.model.spec.parts.has_random_terms
        || (subject.model.has_dependent_rows() && subject.model.decorrelated().is_none());
    if !has_random_part && range(&contour).0 < high.max(-low) {
        let mirrored = Mark::Line { x: x.clone(), y: contour.iter().map(|y| -y).collect() };
        plot = plot
            .layer(Role::Guide, mirrored)
            .layer(Role::Guide, Mark::Line { x, y: contour })
            .legend("Cook's distance 0.5");
    }
    let points = subject.points(influence.leverage.clone(), influence.std_residual.clone(), &influence.cooks_d);
    Ok(vec![plot.layer(Role::Data, Mark::Points(points))])
}

pub fn cooks_against_leverage(subject: &Subject) -> Result<Vec<Plot>> {
    let influence = subject.influence()?;
    let points = subject.points(influence.leverage.clone(), influence.cooks_d.clone(), &influence.cooks_d);
    Ok(vec![
        Plot::new("Cook's distance against leverage", "leverage", "Cook's distance")
            .layer(Role::Data, Mark::Points(points)),
    ])
}
