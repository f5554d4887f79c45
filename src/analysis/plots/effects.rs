//! Plots of what a model estimates: its coefficients, each term's effect, and its fit against the observations.

use super::Subject;
use crate::analysis::roc::Roc;
use crate::error::Result;
use crate::model::wald_intervals;
use crate::num::smooth::smooth;
use crate::num::summary::{mean, order, range};
use crate::report::plot::{Mark, Plot, Role, Ticks};
use crate::{bail, error};

const MOST_PARTIALS: usize = 12;

pub fn observed(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let response = &subject.model.sample.response;
    let (low, high) = range(&model.fitted);
    let equal = Mark::Line { x: vec![low, high], y: vec![low, high] };
    let plot = Plot::new("Observed against fitted", subject.fitted_label(), &response.label).layer(Role::Fit, equal);
    Ok(vec![if model.is_binary() {
        Plot { title: "Calibration".into(), ..plot }.layer(
            Role::Data,
            Mark::Points(super::residuals::binned(subject, &subject.model.fitted, &response.values).0),
        )
    } else {
        plot.layer(
            Role::Data,
            Mark::Points(subject.points(model.fitted.clone(), response.values.clone(), &model.pearson_residuals())),
        )
    }])
}

pub fn coefficients(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let names = model.parametric_names();
    let first = usize::from(model.design().is_ok_and(|design| design.formula.intercept && names.len() > 1));
    let first = first.max(model.first_reported());
    let estimates = &model.coefficients()[first..names.len()];
    let (low, high) = wald_intervals(estimates, model.spec.level).unzip();
    let (x, y) = estimates.iter().enumerate().map(|(place, estimate)| (place as f64, estimate.value)).unzip();
    let intervals = format!(", with {} intervals", crate::model::percent(model.spec.level));
    let intervals = model.require_standard_errors().map_or("", |()| &intervals);
    let mut plot = Plot::new(format!("Coefficients{intervals}"), "", "estimate");
    plot.x.ticks = Ticks::Named(names[first..].to_vec());
    Ok(vec![plot.layer(Role::Guide, Mark::Horizontal(0.0)).layer(Role::Fit, Mark::Intervals { x, y, low, high })])
}

/// Component-plus-residual plots (Larsen and McCleary 1972, Technometrics 14, 781-790), one for each number column
/// that is in no interaction: its fitted effect, and the residuals about that.
pub fn partial(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let design = subject.model.design()?;
    let residuals = subject.model.working_residuals();
    if !model.estimates.limits.is_empty() {
        bail!("some estimates are infinite, so the terms have no effects to draw");
    }
    let mut plots = Vec::new();
    let sizes = model.pearson_residuals();
    for column in model.predictors().into_iter().filter(|column| !model.treats_as_factor(column)) {
        let names = |term: usize| {
            design.formula.terms[term].0.iter().flat_map(|&variable| design.variables[variable].source.names())
        };
        let terms: Vec<usize> =
            (0..design.columns.len()).filter(|&term| names(term).any(|name| name == column.name)).collect();
        let is_alone = !terms.is_empty() && terms.iter().all(|&term| names(term).all(|name| name == column.name));
        let Some(x) = column.values.as_numbers().filter(|_| is_alone && plots.len() < MOST_PARTIALS) else { continue };
        let mut own = vec![0.0; design.names.len()];
        terms.iter().flat_map(|&term| design.columns[term].clone()).for_each(|j| own[j] = model.estimates.solution[j]);
        let x = model.sample.rows.pick(x);
        let columns = model.fit.matrix().map_or(model.fit.gradient(), |matrix| matrix);
        let mut effect = columns.times(&own, subject.progress)?;
        let centre = mean(&effect);
        effect.iter_mut().for_each(|effect| *effect -= centre);
        let y: Vec<f64> = effect.iter().zip(&residuals).map(|(effect, residual)| effect + residual).collect();

        let some: Vec<usize> = (0..x.len()).step_by(x.len().div_ceil(2_000)).collect();
        let along = order(&some.iter().map(|&row| x[row]).collect::<Vec<_>>())
            .into_iter()
            .map(|place| (x[some[place]], effect[some[place]]));
        let (line_x, line_y) = along.unzip();
        let plot = Plot::new(format!("Effect of {}", column.name), &column.name, "partial residual")
            .layer(Role::Fit, Mark::Line { x: line_x, y: line_y });
        let plot = smooth(&x, &y).into_iter().fold(plot, |plot, (x, y)| plot.layer(Role::Guide, Mark::Line { x, y }));
        plots.push(plot.layer(Role::Data, Mark::Points(subject.points(x, y, &sizes))));
    }
    if plots.is_empty() {
        return Err(
            error!("no number stands in the model outside an interaction").hint("means() shows the effects of factors")
        );
    }
    Ok(plots)
}

pub fn roc(subject: &Subject) -> Result<Vec<Plot>> {
    Ok(vec![Roc::new(subject.model)?.plot()])
}
