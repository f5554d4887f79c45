//! Which rows of which data a model uses, and its response on them.

use std::sync::{Arc, OnceLock};

use super::censoring::Intervals;
use super::{Ratings, Transform};
use crate::data::eval::Scope;
use crate::data::reshape::derivation;
use crate::data::{Dataset, Derivation, Numbers, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

#[derive(Clone)]
pub struct Sample {
    pub data: Arc<Dataset>,
    /// The positions of the rows in `data`.
    pub rows: Rows,
    pub response: Response,
    /// The prior weights, all positive: a row of weight zero is not in the sample.
    pub weights: Option<Numbers>,
    /// How many rows were left out for missing values.
    pub dropped: usize,
}

#[derive(Clone)]
pub struct Response {
    pub label: String,
    pub values: Numbers,
    /// The intervals of a censored response, for which `values` only stand.
    pub intervals: Option<Intervals>,
    /// The classes of an ordinal response, whose scores are the `values`.
    pub ratings: Option<Arc<Ratings>>,
    derivation: Vec<Derivation>,
    transforms: Arc<OnceLock<Vec<Transform>>>,
}

impl Response {
    pub fn new(expr: &Expr, values: Numbers, rows: &Rows, scope: &Scope) -> Result<Response> {
        let on_rows = |step: Derivation| Derivation { values: rows.pick(&step.values), ..step };
        let derivation = derivation(expr, scope)?.into_iter().map(on_rows).collect();
        Ok(Response { derivation, ..Response::plain(expr, values) })
    }

    /// A response that is never treated as a transform of another column, such as a count.
    pub fn plain(expr: &Expr, values: Numbers) -> Response {
        let label = expr.as_name().map_or_else(|| expr.to_string(), String::from);
        Response { label, values, intervals: None, ratings: None, derivation: Vec::new(), transforms: Arc::default() }
    }

    /// The transform that gave the response, then the one that gave its argument, and so on while they are monotone.
    pub fn transforms(&self) -> &[Transform] {
        self.transforms.get_or_init(|| self.derivation.iter().map_while(Transform::new).collect())
    }

    /// The name and the values of the response before its last transform, if it has one.
    pub fn original(&self) -> (&str, &Numbers) {
        self.transforms().first().map_or((&self.label, &self.values), |transform| (&transform.name, &transform.values))
    }

    /// Takes values back to the scale of [`Response::original`].
    pub fn back_transform(&self, values: &[f64]) -> Vec<f64> {
        self.transforms().first().map_or_else(|| values.to_vec(), |transform| transform.invert(values))
    }
}

impl Sample {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The 1-based row of the source that each row of the sample is.
    pub fn row_numbers(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.rows.iter().map(|position| self.data.row_number(position))
    }

    pub fn weight(&self, index: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The sum of the logarithms of the weights.
    pub fn log_weights(&self) -> f64 {
        self.weights.iter().flat_map(|weights| weights.iter()).map(|weight| weight.ln()).sum()
    }

    /// The weighted sum of squares about the weighted mean, of a value for each row.
    pub fn squares_about_mean(&self, values: &[f64]) -> f64 {
        let total = |f: &dyn Fn(f64) -> f64| {
            values.iter().enumerate().map(|(row, &value)| self.weight(row) * f(value)).sum::<f64>()
        };
        let mean = total(&|value| value) / total(&|_| 1.0);
        total(&|value| (value - mean).powi(2))
    }

    /// The sample's values set beside the rows of `data`, which must come from the same source.
    pub fn align(&self, values: &[f64], data: &Dataset) -> Result<Vec<f64>> {
        if data.origin != self.data.origin {
            return Err(error!(
                "the model was fitted on other data, {}, so its rows cannot be matched",
                self.data.name
            ));
        }
        let positions = self.data.source_rows.take(&self.rows).positions_of(&data.source_rows, data.rows_read);
        Ok(positions.map(|at| at.and_then(|at| values.get(at)).copied().unwrap_or(f64::NAN)).collect())
    }
}
