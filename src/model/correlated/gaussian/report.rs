//! What a fit reports about its errors: their correlation, and their standard deviations.

use std::iter::once;

use super::dispersion::Dispersion;
use super::likelihood::{Likelihood, Solution};
use super::series::Structure;
use super::unstructured::Unstructured;
use crate::data::eval::Scope;
use crate::error::{Result, listing};
use crate::lang::{Expr, rounded_text};
use crate::model::correlated::group_rows;
use crate::model::correlated::satterthwaite::Satterthwaite;
use crate::model::{Correlation, Estimate, Estimates, Spec, wald_fields};
use crate::num::distributions::critical_t;
use crate::num::vector::add_scaled;
use crate::report::{Field, Format, Note, Stat, Table};

/// A standard deviation this far below the typical one has gone to zero.
const VANISHED: f64 = 1e-3;

#[derive(Default)]
pub struct Description {
    pub lead: Vec<String>,
    pub stats: Vec<Stat>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
}

/// The principal steps of the parameters, and the derivative of `log σ²` along each.
pub type Uncertainty<'a> = (&'a [Vec<f64>], &'a [f64]);

pub fn describe(
    spec: &Spec,
    likelihood: &Likelihood,
    solution: &Solution,
    uncertainty: Uncertainty,
) -> Result<Description> {
    let error_model = likelihood.error_model;
    let sigma = likelihood.gls.scale(&solution.profile).sqrt();
    let (of_correlation, of_dispersion) = error_model.split(&solution.errors.parameters);
    let varies = !of_dispersion.is_empty() || matches!(error_model.series.structure, Structure::Unstructured(_));
    let stats = vec![Stat::new("sigma", if varies { "σ (geometric mean)" } else { "σ" }, sigma)];
    let mut description = Description { stats, ..Description::default() };
    match (&error_model.series.structure, &spec.parts.correlation) {
        (Structure::Autoregression(own), Some(correlation)) => {
            let parameter = of_correlation[0];
            description.stats.push(Stat::new("phi", "φ", own.correlation(parameter, 1.0)));
            let gap = own.usual_gap();
            description.lead.push(format!(
                "Errors {} apart in {}{} have a correlation of {}.",
                rounded_text(gap, 3),
                if correlation.is_by_position() { "position".into() } else { correlation.time.to_string() },
                within(correlation),
                rounded_text(own.correlation(parameter, gap), 3),
            ));
            if own.correlation(parameter, gap).abs() > 0.9999 {
                let message =
                    "the errors' correlation goes to 1, as in a random walk: changes are estimated, but levels are not";
                description.notes.push(Note::warning("at_bound", message).persisting());
            }
        }
        (Structure::Unstructured(own), Some(correlation)) => {
            description.tables.push(visits(own, correlation, of_correlation, sigma));
        }
        _ => {}
    }
    if let Some(dispersion) = &error_model.dispersion {
        let logs = dispersion.predictor(of_dispersion, likelihood.progress)?;
        let groups = group_deviations(spec, likelihood, dispersion, &logs, sigma)?;
        let table = coefficients(spec, likelihood, dispersion, (of_dispersion, sigma), uncertainty);
        description.tables.push(if groups.is_some() { table.hidden() } else { table });
        description.tables.extend(groups);
        let vanished = likelihood.gls.sample.row_numbers().zip(&logs).filter(|(_, log)| **log < VANISHED.ln());
        let rows = listing(vanished.map(|(row, _)| row), 6);
        let message = format!("the residual variance goes to zero in rows {rows}; pool them with another group");
        description.notes.extend((!rows.is_empty()).then(|| Note::warning("singular", message).persisting()));
    }
    Ok(description)
}

/// Tests on `n - p` degrees of freedom count every row, but a difference between subjects rests on the subjects.
pub fn optimistic_df(estimates: &Estimates, satterthwaite: &Satterthwaite) -> Option<Note> {
    /// Intervals that should be wider by less than this share are close enough.
    const SLIGHT: f64 = 0.03;
    let tested = (0..estimates.names.len()).filter(|&column| estimates.names[column] != "(Intercept)");
    let each = tested.filter_map(|column| Some((column, satterthwaite.of(estimates.whitened_contrast(column)?))));
    let (column, df) = each.filter(|(_, df)| *df >= 1.0).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let message = format!(
        "coefficients and terms are tested on {} df, as in gls, but {} rests on about {df:.0}, so its p-value is too \
        small; the comparisons of means() allow for that",
        estimates.df, estimates.names[column]
    );
    (critical_t(0.95, df) > (1.0 + SLIGHT) * critical_t(0.95, estimates.df))
        .then(|| Note::info("optimistic_df", message).persisting())
}

fn within(correlation: &Correlation) -> String {
    correlation.subjects().map_or(String::new(), |subjects| format!(", within {subjects},"))
}

/// Each visit's standard deviation, and its correlations with the earlier ones.
fn visits(own: &Unstructured, correlation: &Correlation, parameters: &[f64], sigma: f64) -> Table {
    let covariance = own.covariance(parameters);
    let count = own.visits.len();
    let deviation = |visit: usize| covariance[(visit, visit)].sqrt();
    let with_earlier = |j: usize| {
        let r = (0..count).map(|i| if i > j { covariance[(i, j)] / (deviation(i) * deviation(j)) } else { f64::NAN });
        Field::numbers(format!("r_{}", j + 1), r).label(&own.visits[j]).format(Format::Decimals(2)).optional()
    };
    let fields = [
        Field::texts("level", &own.visits).label(correlation.time.to_string()),
        Field::numbers("std_dev", (0..count).map(|visit| sigma * deviation(visit))).label("std.dev"),
    ];
    Table::new("covariance", fields.into_iter().chain((0..count - 1).map(with_earlier)))
        .title("Errors, and their correlations")
}

/// The coefficients of `log σ`. Beyond what follows the other parameters, `log σ` has the variance `1 / (2 df)`.
fn coefficients(
    spec: &Spec,
    likelihood: &Likelihood,
    dispersion: &Dispersion,
    (parameters, sigma): (&[f64], f64),
    (steps, variance_slopes): Uncertainty,
) -> Table {
    let with_scale = |parameters: &[f64], log_sigma: f64| {
        let mut coefficients = dispersion.coefficients(parameters);
        add_scaled(&mut coefficients, log_sigma, &dispersion.constant);
        coefficients
    };
    let values = with_scale(parameters, sigma.ln());
    let along = |(step, slope): (&Vec<f64>, &f64)| with_scale(&step[step.len() - parameters.len()..], slope / 2.0);
    let of_scale = with_scale(&vec![0.0; parameters.len()], 0.5 / likelihood.gls.df().sqrt());
    let changes: Vec<Vec<f64>> = steps.iter().zip(variance_slopes).map(along).chain(once(of_scale)).collect();
    let estimate = |j: usize| {
        // The covariance is twice the inverse of the deviance's Hessian.
        let std_error = (2.0 * changes.iter().map(|change| change[j].powi(2)).sum::<f64>()).sqrt();
        let [value, std_error] = if dispersion.kept.contains(&j) { [values[j], std_error] } else { [f64::NAN; 2] };
        Estimate { value, std_error, df: f64::INFINITY }
    };
    let estimates: Vec<Estimate> = (0..values.len()).map(estimate).collect();
    let fields = wald_fields(dispersion.matrix.design.names.clone(), &estimates, spec.level);
    Table::new("dispersion", fields).title("Log of the residual standard deviation")
}

/// Where the terms are all factors, people want the standard deviation of each group.
fn group_deviations(
    spec: &Spec,
    likelihood: &Likelihood,
    dispersion: &Dispersion,
    logs: &[f64],
    sigma: f64,
) -> Result<Option<Table>> {
    let variables = &dispersion.matrix.design.variables;
    if variables.is_empty() || variables.iter().any(|variable| variable.levels().is_none()) {
        return Ok(None);
    }
    let sample = &likelihood.gls.sample;
    let scope = Scope::new(Some(&sample.data), &*spec.environment, likelihood.progress);
    let keys: Vec<Expr> = dispersion.matrix.design.formula.variables.clone();
    let groups = group_rows(&keys, &sample.rows, &scope)?;
    let fields = [
        Field::texts("level", (0..groups.len()).map(|group| groups.label(group))).label(groups.name()),
        Field::counts("n", (0..groups.len()).map(|group| groups.rows_of(group).len())),
        Field::numbers("std_dev", groups.first_rows().iter().map(|row| sigma * logs[row].exp())).label("std.dev"),
    ];
    let table = Table::new("deviations", fields).title("Residual standard deviations");
    Ok((groups.len() <= 2 * dispersion.kept.len()).then_some(table))
}
