//! The tables `dispersion` and `zero`, with the coefficients that are infinite marked as such.

use faer::Mat;

use super::parameters::{FreeParameter, ParameterEstimates, ParameterTerms};
use super::{Generalized, Problem, Separation};
use crate::error::{Result, counted, listing};
use crate::model::family::ParameterTable;
use crate::model::{Estimate, Estimates, Family, Sample, wald_fields};
use crate::num::vector::{dot, norm};
use crate::progress::Progress;
use crate::report::{Note, Table};

/// A log of this size may be on its way to infinity.
const FAR: f64 = 7.0;
/// A combination is undetermined if more than this share of its length lies where the likelihood is flat.
const FLAT_SHARE: f64 = 0.01;

/// Each coefficient that is not finite, with its limit.
type Limits = Vec<(usize, f64)>;

impl Generalized {
    /// The table of each parameter that has terms, and a note on each table that has estimates at infinity.
    pub fn parameter_tables(
        &self,
        estimates: &Estimates,
        sample: &Sample,
        level: f64,
        progress: &Progress,
    ) -> Result<(Vec<Table>, Vec<Note>)> {
        let (mut tables, mut notes) = (Vec::new(), Vec::new());
        tables.extend(self.thresholds().map(|own| own.table(estimates, level, progress)).transpose()?);
        let Some(all) = self.estimates.as_ref().filter(|_| !self.terms.is_empty()) else { return Ok((tables, notes)) };
        let covariance = all.covariance(estimates);
        for parameter in &self.layout().free {
            let Some((terms, table)) = parameter.terms.zip(parameter.about.table) else { continue };
            let own = Own { parameter, terms, table, all };
            let (limits, note) = own.limits(sample, progress)?;
            let estimate = |column: usize| match limits.iter().find(|limit| limit.0 == column) {
                Some(&(_, limit)) => Estimate { value: limit * table.power, std_error: f64::NAN, df: f64::INFINITY },
                None => own.coefficient(column, &covariance),
            };
            // The scale of ratings has no intercept.
            let first = usize::from(self.ratings.is_some());
            let names = &terms.matrix.design.names[first..];
            let rows: Vec<Estimate> = (first..first + names.len()).map(estimate).collect();
            let blank = names.iter().zip(&rows).filter(|(_, row)| row.value.is_nan()).map(|(name, _)| name);
            let blank = listing(blank, 6);
            let message = format!("in `{} =`, the data do not determine {blank}", table.name);
            notes.extend(note.into_iter().chain((!blank.is_empty()).then(|| Note::warning("not_estimable", message))));
            tables.push(Table::new(table.name, wald_fields(names.to_vec(), &rows, level)).title(table.title));
        }
        Ok((tables, notes))
    }
}

/// One parameter that has terms.
struct Own<'a> {
    parameter: &'a FreeParameter<'a>,
    terms: &'a ParameterTerms,
    table: ParameterTable,
    all: &'a ParameterEstimates,
}

impl Own<'_> {
    fn value(&self, weights: &[f64]) -> f64 {
        dot(weights, &self.all.coordinates[self.parameter.coordinates.clone()])
    }

    fn is_undetermined(&self, weights: &[f64]) -> bool {
        let flat = &self.all.flat;
        let along = |k: usize| dot(weights, &flat.col_as_slice(k)[self.parameter.coordinates.clone()]).powi(2);
        (0..flat.ncols()).map(along).sum::<f64>().sqrt() > FLAT_SHARE * norm(weights)
    }

    fn coefficient(&self, column: usize, covariance: &Mat<f64>) -> Estimate {
        let weights = self.terms.map.col_as_slice(column);
        if !self.terms.base.kept.contains(&column) || self.is_undetermined(weights) {
            return Estimate { value: f64::NAN, std_error: f64::NAN, df: f64::INFINITY };
        }
        let own = &self.parameter.coordinates;
        let with_each = own.clone().map(|k| dot(&covariance.col_as_slice(k)[own.clone()], weights));
        let std_error = dot(&with_each.collect::<Vec<_>>(), weights).sqrt() * self.table.power.abs();
        Estimate { value: self.value(weights) * self.table.power, std_error, df: f64::INFINITY }
    }

    /// The coefficients that are not finite. A row is at a limit if its log is far out where the likelihood is flat. What
    /// such rows do to the coefficients is the question of separation in a logistic regression on the same terms.
    fn limits(&self, sample: &Sample, progress: &Progress) -> Result<(Limits, Option<Note>)> {
        let outcome = |row: usize| {
            let weights = self.parameter.row(row);
            let log = self.value(weights);
            let side = usize::from(log > 0.0);
            let is_at_limit = log.abs() > FAR && self.table.limits[side].is_some() && self.is_undetermined(weights);
            if is_at_limit { side as f64 } else { 0.5 }
        };
        let y: Vec<f64> = (0..sample.len()).map(outcome).collect();
        let logits: Vec<f64> = y.iter().map(|y| 100.0 * (y - 0.5)).collect();
        let binomial = Family::new("binomial", None)?;
        let problem =
            Problem { y: &y, weights: None, ..Problem::new(sample, &self.terms.matrix, None, binomial, progress) };
        let Some(separation) = Separation::find(&problem, &self.terms.base.kept, &logits)? else {
            return Ok((Vec::new(), None));
        };
        let of_side = |side: usize| {
            let count = (0..y.len()).filter(|&row| separation.separated[row] && y[row] == side as f64).count();
            let rows = if count == y.len() { "the rows".into() } else { counted(count, "row") };
            Some(format!("{rows} {}", self.table.limits[side].filter(|_| count > 0)?))
        };
        let why = [0, 1].into_iter().filter_map(of_side).collect::<Vec<_>>().join(", and ");
        let message = format!("`{} =` has infinite estimates, since {why}", self.table.name);
        Ok((separation.coefficient_limits(progress)?, Some(Note::info("at_bound", message))))
    }
}
