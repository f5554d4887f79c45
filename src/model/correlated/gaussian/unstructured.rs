//! A variance for each visit and a correlation for each pair. The parameters are the regressions of each visit on the
//! earlier ones, and the logs of their residual standard deviations, so any values give a valid covariance.

use faer::Mat;
use indexmap::IndexSet;

use super::times::Times;
use crate::error;
use crate::error::Result;
use crate::model::Correlation;
use crate::num::dense::{Cholesky, invert_lower};
use crate::num::summary::sorted;

/// These have 210 parameters.
const MOST_VISITS: usize = 20;
/// The bound on a coefficient and on the log of a ratio of standard deviations.
const LARGEST: f64 = 12.0;

pub struct Unstructured {
    pub visits: Vec<String>,
    /// The distinct lists of a subject's visits up to and including one of its rows.
    pub histories: Vec<Vec<usize>>,
    /// The root mean square of each visit's ordinary residuals.
    units: Vec<f64>,
}

impl Unstructured {
    /// `subjects` are the rows of each, in order of time. Also gives the history of each of those rows.
    pub fn new(
        correlation: &Correlation,
        times: &Times,
        subjects: &[Vec<u32>],
        residuals: &[f64],
    ) -> Result<(Unstructured, Vec<u32>)> {
        let time = &correlation.time;
        let instead = format!("ar1({time} | {}) needs one parameter", correlation.subjects().unwrap_or(time.clone()));
        let mut distinct = sorted(times.values.clone());
        distinct.dedup();
        let count = distinct.len();
        if count > MOST_VISITS {
            let error =
                error!("`{time}` has {count} values, and an unstructured covariance takes {MOST_VISITS} at most");
            return Err(error.hint(instead).at(time.span));
        }
        let mut visits = vec![String::new(); count];
        let mut squares = vec![0.0; count];
        let mut together = Mat::<f64>::zeros(count, count);
        let mut histories: IndexSet<Vec<usize>> = IndexSet::new();
        let mut of_rows = Vec::new();
        for rows in subjects {
            let mut history = Vec::new();
            for row in rows.iter().map(|&row| row as usize) {
                let visit = distinct.partition_point(|&time| time < times.values[row]);
                if together[(visit, visit)] == 0.0 {
                    visits[visit] = times.text(row);
                }
                squares[visit] += residuals[row].powi(2);
                history.push(visit);
                history.iter().for_each(|&earlier| together[(visit, earlier)] += 1.0);
                let known = histories.get_index_of(&history);
                of_rows.push(known.unwrap_or_else(|| histories.insert_full(history.clone()).0) as u32);
            }
        }
        for later in 0..count {
            let seen = together[(later, later)];
            let cause = match (0..later).find(|&earlier| together[(later, earlier)] == 0.0) {
                Some(earlier) => format!("no subject has both `{time}` = {} and {}", visits[earlier], visits[later]),
                None if seen <= (later + 1) as f64 => format!("only {seen} subjects have `{time}` = {}", visits[later]),
                None if squares[later] <= 1e-20 * squares.iter().sum::<f64>() => {
                    format!("the terms fit every row with `{time}` = {} exactly", visits[later])
                }
                None => continue,
            };
            return Err(error!("{cause}, so an unstructured covariance cannot be estimated")
                .hint(instead)
                .at(time.span));
        }
        let units = (0..count).map(|visit| (squares[visit] / together[(visit, visit)]).sqrt()).collect();
        Ok((Unstructured { visits, histories: histories.into_iter().collect(), units }, of_rows))
    }

    pub fn search(&self) -> (Vec<Vec<f64>>, Vec<(f64, f64)>) {
        let of_visit = |visit: usize| (0..=visit).map(move |other| if other + 1 == visit { 0.5 } else { 0.0 });
        let start: Vec<f64> = (1..self.visits.len()).flat_map(of_visit).collect();
        let bounds = vec![(-LARGEST, LARGEST); start.len()];
        (vec![start], bounds)
    }

    /// The covariance of the visits, scaled so that their variances have a geometric mean of 1.
    pub fn covariance(&self, parameters: &[f64]) -> Mat<f64> {
        let count = self.visits.len();
        // The first visit's variance is left to the scale, so its row has no parameters.
        let parameter = |i: usize, j: usize| if i == 0 { 0.0 } else { parameters[i * (i + 1) / 2 + j - 1] };
        let entry = |i: usize, j: usize| {
            let regression = if j < i { -parameter(i, j) } else { f64::from(i == j) };
            regression * (-parameter(i, i)).exp() / self.units[j]
        };
        let root = invert_lower(Mat::from_fn(count, count, entry).as_ref());
        let covariance = &root * root.transpose();
        let mean_log = (0..count).map(|i| covariance[(i, i)].ln()).sum::<f64>() / count as f64;
        covariance * (-mean_log).exp()
    }

    /// For each history, the last row of the inverse Cholesky factor of its visits' covariance.
    pub fn coefficients(&self, parameters: &[f64]) -> Option<Vec<f64>> {
        let covariance = self.covariance(parameters);
        let mut coefficients = Vec::new();
        for history in &self.histories {
            let size = history.len();
            let root = Cholesky::new(Mat::from_fn(size, size, |i, j| covariance[(history[i], history[j])]))?;
            let mut last = Mat::from_fn(size, 1, |i, _| f64::from(i + 1 == size));
            root.unwhiten(last.as_mut());
            coefficients.extend_from_slice(last.col_as_slice(0));
        }
        Some(coefficients)
    }
}
