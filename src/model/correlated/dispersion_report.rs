//! The tables of a dispersion: its coefficients, and the standard deviation of each group.

use std::iter::once;

use super::dispersion::Dispersion;
use super::gls::GlsProblem;
use super::group_rows;
use crate::data::eval::Scope;
use crate::error::{Result, listing};
use crate::lang::Expr;
use crate::model::{Estimate, Spec, wald_fields};
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::{Field, Note, Table};

/// A standard deviation this far below the typical one has gone to zero.
const VANISHED: f64 = 1e-3;

/// The principal steps of the parameters, of which the dispersion's come last, and the derivative of `log σ²` along each.
pub type Uncertainty<'a> = (&'a [Vec<f64>], &'a [f64]);

impl Dispersion {
    /// The tables at these parameters and this typical standard deviation, and a note if a variance has vanished.
    pub fn describe(
        &self,
        spec: &Spec,
        gls: &GlsProblem,
        (parameters, sigma): (&[f64], f64),
        uncertainty: Uncertainty,
        progress: &Progress,
    ) -> Result<(Vec<Table>, Option<Note>)> {
        let logs = self.predictor(parameters, progress)?;
        let groups = group_deviations(spec, gls, self, &logs, sigma, progress)?;
        let table = coefficients(spec, gls, self, (parameters, sigma), uncertainty);
        let tables = once(if groups.is_some() { table.hidden() } else { table }).chain(groups).collect();
        let vanished = gls.sample.row_numbers().zip(&logs).filter(|(_, log)| **log < VANISHED.ln());
        let rows = listing(vanished.map(|(row, _)| row), 6);
        let message = format!("the residual variance goes to zero in rows {rows}; pool them with another group");
        Ok((tables, (!rows.is_empty()).then(|| Note::warning("singular", message).persisting())))
    }
}

/// The coefficients of `log σ`. Beyond what follows the other parameters, `log σ` has the variance `1 / (2 df)`.
fn coefficients(
    spec: &Spec,
    gls: &GlsProblem,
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
    let of_scale = with_scale(&vec![0.0; parameters.len()], 0.5 / gls.df().sqrt());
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
    gls: &GlsProblem,
    dispersion: &Dispersion,
    logs: &[f64],
    sigma: f64,
    progress: &Progress,
) -> Result<Option<Table>> {
    let variables = &dispersion.matrix.design.variables;
    if variables.is_empty() || variables.iter().any(|variable| variable.levels().is_none()) {
        return Ok(None);
    }
    let sample = &gls.sample;
    let scope = Scope::new(Some(&sample.data), &*spec.environment, progress);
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
