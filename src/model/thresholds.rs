//! What a fit of ratings gives beyond its coefficients: the thresholds, and the probability of each class.

use faer::Mat;

use super::family::ErrorLaw;
use super::glm::ParameterEstimates;
use super::{Estimate, Estimates, Generalized, Interval, Link, Model, Prediction, Ratings, wald_fields};
use crate::data::Dataset;
use crate::error::Result;
use crate::num::distributions::critical_t;
use crate::num::memory;
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::{Field, Table};

/// Under separation, a probability this close to 0 or 1 is at its limit.
const AT_LIMIT: f64 = 1e-6;

/// The fitted thresholds, on the scale of the linear predictor with its intercept.
pub struct Thresholds<'a> {
    pub ratings: &'a Ratings,
    law: ErrorLaw,
    estimates: &'a ParameterEstimates,
    /// See [`Ratings::ends`].
    ends: Vec<f64>,
}

impl Generalized {
    pub fn thresholds(&self) -> Option<Thresholds<'_>> {
        let (ratings, estimates) = (self.ratings.as_deref()?, self.estimates.as_ref()?);
        let ends = ratings.ends(&estimates.coordinates);
        Some(Thresholds { ratings, law: self.family.latent()?.law, estimates, ends })
    }
}

impl Thresholds<'_> {
    /// The probability of each class at a value of the predictor.
    pub fn probabilities(&self, eta: f64) -> impl Iterator<Item = f64> {
        self.ends.windows(2).map(move |ends| self.law.between(ends[0] - eta, ends[1] - eta))
    }

    /// The step from the score below each threshold to that above it, with the threshold's position among the ends.
    fn steps(&self) -> impl Iterator<Item = (f64, usize)> {
        self.ratings.scores.windows(2).map(|pair| pair[1] - pair[0]).zip(1..)
    }

    /// The mean score at a value of the predictor.
    pub fn mean(&self, eta: f64) -> f64 {
        let above = self.steps().map(|(step, end)| step * self.law.tails(self.ends[end] - eta).upper);
        self.ratings.scores[0] + above.sum::<f64>()
    }

    /// The derivative of the mean score by the predictor. Those by the coordinates are added to `by_coordinate`.
    pub fn mean_slope(&self, eta: f64, by_coordinate: &mut [f64]) -> f64 {
        let of_threshold = |(step, end): (f64, usize)| {
            let slope = step * self.law.density(self.ends[end] - eta);
            add_scaled(by_coordinate, -slope, self.ratings.map.col_as_slice(end));
            slope
        };
        self.steps().map(of_threshold).sum()
    }

    /// The table of the thresholds, as they are beside a predictor with no intercept.
    pub(super) fn table(&self, estimates: &Estimates, level: f64, progress: &Progress) -> Result<Table> {
        let intercept: Vec<f64> = (0..estimates.names.len()).map(|column| -f64::from(column == 0)).collect();
        let estimate = |end: usize| -> Result<Estimate> {
            let by_coordinate = self.ratings.map.col_as_slice(end);
            let limit = estimates.separation.as_ref().map(|own| own.limit_with(&intercept, by_coordinate, progress));
            let (value, std_error) = match limit.transpose()?.flatten() {
                Some(limit) => (limit, f64::NAN),
                None => (
                    self.ends[end] - estimates.solution[0],
                    self.estimates.variance(estimates, &intercept, by_coordinate).sqrt(),
                ),
            };
            Ok(Estimate { value, std_error, df: f64::INFINITY })
        };
        let ends = 1..self.ratings.labels.len();
        let rows: Vec<Estimate> = ends.clone().map(estimate).collect::<Result<_>>()?;
        let fields = wald_fields(ends.map(|end| self.ratings.threshold_name(end)).collect(), &rows, level);
        // Whether a threshold is zero is no question that anyone asks.
        let shown =
            |field: Field| if ["statistic", "p_value"].contains(&&*field.name) { field.hidden() } else { field };
        Ok(Table::new("thresholds", fields.into_iter().map(shown)).title("Thresholds"))
    }
}

impl Model {
    pub fn thresholds(&self) -> Option<Thresholds<'_>> {
        self.fit.generalized()?.thresholds()
    }

    /// The first coefficient that reports show. Thresholds stand in for the intercept.
    pub fn first_reported(&self) -> usize {
        usize::from(self.family().is_ordinal())
    }

    /// Fields with a row for each coefficient, cut to those that reports show.
    pub fn reported(&self, fields: impl IntoIterator<Item = Field>) -> Vec<Field> {
        let rows: Vec<usize> = self.reported_columns().collect();
        fields.into_iter().map(|field| if self.first_reported() > 0 { field.take(&rows) } else { field }).collect()
    }

    /// The probability of each class within each row of `data`, or else of the model's own rows. Standard errors are
    /// the delta method's, and intervals are symmetric on the logit scale.
    pub fn predict_classes(
        &self,
        thresholds: &Thresholds,
        data: Option<&Dataset>,
        (interval, level): (Interval, f64),
        progress: &Progress,
    ) -> Result<Prediction> {
        let Thresholds { ratings, law, estimates, ends } = thresholds;
        let on_link = self.predict_link(data, interval, level, progress)?;
        let (rows, classes) = (on_link.fit.len(), ratings.labels.len());
        let what = || format!("{rows} rows by {classes} classes");
        memory::require(
            12.0 * (rows * classes) as f64,
            what,
            "predict for fewer rows; fitted() gives the mean rating",
        )?;
        let with_predictor = self.covariances_with_predictor(estimates, data, self.fit.random_part(), progress)?;
        let with_predictor: Mat<f64> = ratings.map.transpose() * with_predictor;
        let among: Mat<f64> = ratings.map.transpose() * estimates.covariance(&self.estimates) * &ratings.map;
        let critical = critical_t(level, f64::INFINITY);
        let mut all = Prediction { fit: vec![], se_fit: vec![], lower: vec![], upper: vec![], notes: on_link.notes };
        for (row, (&eta, se)) in on_link.fit.iter().zip(&on_link.se_fit).enumerate() {
            if row % 4096 == 0 {
                progress.check()?;
            }
            // Of two ends, each less the predictor.
            let covariance = |a, b| among[(a, b)] - with_predictor[(a, row)] - with_predictor[(b, row)] + se * se;
            for (below, p) in thresholds.probabilities(eta).enumerate() {
                let [f, g] = [below, below + 1].map(|end| law.density(ends[end] - eta));
                let variance = f * f * covariance(below, below) + g * g * covariance(below + 1, below + 1)
                    - 2.0 * f * g * covariance(below, below + 1);
                let is_at_limit = self.estimates.separation.is_some() && p.min(1.0 - p) < AT_LIMIT;
                let (p, std_error) = if is_at_limit { (p.round(), f64::NAN) } else { (p, variance.abs().sqrt()) };
                let half_width = critical * std_error / (p * (1.0 - p));
                let end = |sign: f64| Link::Logit.mean(Link::Logit.predictor(p) + sign * half_width).mu;
                all.fit.push(p);
                all.se_fit.push(std_error);
                all.lower.push(end(-1.0));
                all.upper.push(end(1.0));
            }
        }
        Ok(all)
    }
}
