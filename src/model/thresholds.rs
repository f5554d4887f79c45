//! What a fit of ratings gives beyond its coefficients: the thresholds, and the probability of each class.

use std::borrow::Cow;
use std::collections::HashMap;

use faer::Mat;

use super::family::ErrorLaw;
use super::glm::{ParameterEstimates, ParameterTerms};
use super::{Estimate, Estimates, Generalized, Interval, Link, Model, Prediction, Ratings, wald_fields};
use crate::data::{Dataset, uninterrupted};
use crate::error::{Result, counted};
use crate::num::distributions::critical_t;
use crate::num::memory;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::{Field, Note, Table};

/// Under separation, a probability this close to 0 or 1 is at its limit.
const AT_LIMIT: f64 = 1e-6;

/// The fitted thresholds, on the scale of the linear predictor with its intercept.
pub struct Thresholds<'a> {
    pub ratings: &'a Ratings,
    law: ErrorLaw,
    estimates: &'a ParameterEstimates,
    /// See [`Ratings::ends`].
    ends: Vec<f64>,
    /// The terms of `dispersion =`.
    of_scale: Option<&'a ParameterTerms>,
}

/// The latent variable of one row.
#[derive(Clone, Copy)]
pub struct LatentRow<'a> {
    eta: f64,
    scale: f64,
    /// The derivatives of the log of the scale by its coordinates.
    basis: &'a [f64],
    /// Under separation, the limit of each end of a class less the predictor, where that is not finite.
    limits: &'a [Option<f64>],
}

/// What the classes of some rows depend on, beside their predictors.
pub(super) struct LatentRows<'a> {
    /// A column for each row: see [`LatentRow::basis`].
    basis: Cow<'a, Mat<f64>>,
    /// For each row, [`LatentRow::limits`]. It is empty where the finite estimates give every limit.
    limits: Vec<Vec<Option<f64>>>,
}

impl LatentRows<'_> {
    pub fn at(&self, thresholds: &Thresholds, row: usize, eta: f64) -> LatentRow<'_> {
        thresholds.row(eta, self.basis.col_as_slice(row), self.limits.get(row).map_or(&[], Vec::as_slice))
    }

    /// Says why some rows have no prediction.
    pub fn note(&self) -> Option<Note> {
        let count = self.limits.iter().filter(|own| own.iter().flatten().any(|limit| limit.is_nan())).count();
        let rows = counted(count, "row");
        let message = format!("separation leaves {rows} blank, since the data do not tell which limit applies");
        (count > 0).then(|| Note::warning("separation", message))
    }
}

impl Generalized {
    pub fn thresholds(&self) -> Option<Thresholds<'_>> {
        let (ratings, estimates) = (self.ratings.as_deref()?, self.estimates.as_ref()?);
        let ends = ratings.ends(&estimates.coordinates);
        Some(Thresholds { ratings, law: self.family.latent()?.law, estimates, ends, of_scale: self.terms.first() })
    }
}

impl Thresholds<'_> {
    /// A row from its predictor, and from its [`LatentRow::basis`] and [`LatentRow::limits`].
    pub(super) fn row<'a>(&self, eta: f64, basis: &'a [f64], limits: &'a [Option<f64>]) -> LatentRow<'a> {
        let scale = dot(basis, &self.estimates.coordinates[self.ratings.map.nrows()..]).exp();
        LatentRow { eta, scale, basis, limits }
    }

    /// One of the model's own rows, at this value of the predictor.
    pub fn in_row(&self, row: usize, eta: f64) -> LatentRow<'_> {
        self.row(eta, self.of_scale.map_or(&[], |terms| terms.basis.col_as_slice(row)), &[])
    }

    /// An end of a class, as a value of the row's error.
    fn standardized(&self, row: LatentRow, end: usize) -> f64 {
        let limit = row.limits.get(end).copied().flatten().filter(|_| !row.eta.is_nan());
        limit.unwrap_or(self.ends[end] - row.eta) / row.scale
    }

    /// How fast the probability above an end of a class rises with the predictor, and with the log of the scale.
    fn slopes(&self, row: LatentRow, end: usize) -> [f64; 2] {
        let z = self.standardized(row, end);
        if z.is_infinite() { [0.0; 2] } else { [row.scale.recip(), z].map(|factor| factor * self.law.density(z)) }
    }

    /// The probability of each class in a row.
    pub fn probabilities(&self, row: LatentRow) -> Vec<f64> {
        let of_class =
            |class: usize| self.law.between(self.standardized(row, class), self.standardized(row, class + 1));
        (0..self.ratings.labels.len()).map(of_class).collect()
    }

    /// The step from the score below each threshold to that above it, with the threshold's position among the ends.
    fn steps(&self) -> impl Iterator<Item = (f64, usize)> {
        self.ratings.scores.windows(2).map(|pair| pair[1] - pair[0]).zip(1..)
    }

    /// The mean score of a row.
    pub fn mean(&self, row: LatentRow) -> f64 {
        let above = self.steps().map(|(step, end)| step * self.law.tails(self.standardized(row, end)).upper);
        self.ratings.scores[0] + above.sum::<f64>()
    }

    /// The derivative of the mean score by the predictor. Those by the coordinates are added to `by_coordinate`.
    pub fn mean_slope(&self, row: LatentRow, by_coordinate: &mut [f64]) -> f64 {
        let (by_threshold, by_scale) = by_coordinate.split_at_mut(self.ratings.map.nrows());
        let of_threshold = |(step, end): (f64, usize)| {
            let [slope, of_scale] = self.slopes(row, end).map(|slope| step * slope);
            add_scaled(by_threshold, -slope, self.ratings.map.col_as_slice(end));
            add_scaled(by_scale, of_scale, row.basis);
            slope
        };
        self.steps().map(of_threshold).sum()
    }

    /// Each threshold with its name, as it is beside a predictor with no intercept.
    fn named(&self, estimates: &Estimates, progress: &Progress) -> Result<Vec<(String, Estimate)>> {
        let intercept: Vec<f64> = (0..estimates.names.len()).map(|column| -f64::from(column == 0)).collect();
        let estimate = |end: usize| -> Result<Estimate> {
            let mut by_coordinate = self.ratings.map.col_as_slice(end).to_vec();
            by_coordinate.resize(self.estimates.coordinates.len(), 0.0);
            let limit = estimates.separation.as_ref().map(|own| own.limit_with(&intercept, &by_coordinate, progress));
            let (value, std_error) = match limit.transpose()?.flatten() {
                Some(limit) => (limit, f64::NAN),
                None => (
                    self.ends[end] - estimates.solution[0],
                    self.estimates.variance(estimates, &intercept, &by_coordinate).sqrt(),
                ),
            };
            Ok(Estimate { value, std_error, df: f64::INFINITY })
        };
        (1..self.ratings.labels.len()).map(|end| Ok((self.ratings.threshold_name(end), estimate(end)?))).collect()
    }

    pub(super) fn table(&self, estimates: &Estimates, level: f64, progress: &Progress) -> Result<Table> {
        let (names, rows): (Vec<String>, Vec<Estimate>) = self.named(estimates, progress)?.into_iter().unzip();
        let fields = wald_fields(names, &rows, level);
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

    /// Each threshold with its name. Only a fit of ratings has any.
    pub fn threshold_estimates(&self) -> Vec<(String, Estimate)> {
        self.thresholds().map_or(Vec::new(), |own| uninterrupted(|progress| own.named(&self.estimates, progress)))
    }

    pub fn threshold_table(&self) -> Option<Table> {
        let thresholds = self.thresholds()?;
        Some(uninterrupted(|progress| thresholds.table(&self.estimates, self.spec.level, progress)))
    }

    /// The rows of `data`, or else the model's own.
    pub(super) fn latent_rows<'a>(
        &self,
        thresholds: &Thresholds<'a>,
        data: Option<&Dataset>,
        progress: &Progress,
    ) -> Result<LatentRows<'a>> {
        let basis = match (thresholds.of_scale, data) {
            (None, _) => Cow::Owned(Mat::zeros(0, data.map_or(self.sample.len(), Dataset::rows))),
            (Some(terms), None) => Cow::Borrowed(&terms.basis),
            (Some(terms), Some(data)) => Cow::Owned(terms.basis_on(&self.scope(data, progress))?),
        };
        let mut limits = Vec::new();
        if let Some((separation, data)) = self.estimates.separation.as_ref().zip(data) {
            let rows = self.fit.linearize(self, &self.scope(data, progress))?.gradient;
            let mut known: HashMap<Vec<u64>, Vec<Option<f64>>> = HashMap::new();
            for free_part in rows.measure_rows(separation.free(), progress, |own| own.to_vec())? {
                let key: Vec<u64> = free_part.iter().map(|entry| entry.to_bits()).collect();
                let find = || separation.limits_of_ends(thresholds.ratings, &free_part, progress);
                let own = known.get(&key).cloned().map_or_else(find, Ok)?;
                known.insert(key, own.clone());
                limits.push(own);
            }
        }
        Ok(LatentRows { basis, limits })
    }

    /// The first coefficient that reports show. Thresholds stand in for the intercept.
    pub fn first_reported(&self) -> usize {
        usize::from(self.family().is_ordinal() || self.spec.parts.has_absorbed)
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
        let Thresholds { ratings, estimates, .. } = thresholds;
        let on_link = self.predict_link(data, interval, level, progress)?;
        let (rows, classes) = (on_link.fit.len(), ratings.labels.len());
        let what = || format!("{rows} rows by {classes} classes");
        memory::require(
            12.0 * (rows * classes) as f64,
            what,
            "predict for fewer rows; fitted() gives the mean rating",
        )?;
        let with_predictor = self.covariances_with_predictor(estimates, data, self.fit.random_part(), progress)?;
        let latent = self.latent_rows(thresholds, data, progress)?;
        let count = ratings.map.nrows();
        let of_coordinates = estimates.covariance(&self.estimates);
        let (of_thresholds, shared, _, of_scale) = of_coordinates.as_ref().split_at(count, count);
        let among: Mat<f64> = ratings.map.transpose() * of_thresholds * &ratings.map;
        let ends_with_predictor: Mat<f64> = ratings.map.transpose() * with_predictor.get(..count, ..);
        let ends_with_scale: Mat<f64> = ratings.map.transpose() * shared * &*latent.basis;
        let with_scale: Mat<f64> = of_scale * &*latent.basis;
        let critical = critical_t(level, f64::INFINITY);
        let mut all = Prediction { fit: vec![], se_fit: vec![], lower: vec![], upper: vec![], notes: on_link.notes };
        for (row, (&eta, se)) in on_link.fit.iter().zip(&on_link.se_fit).enumerate() {
            if row % 4096 == 0 {
                progress.check()?;
            }
            let own = latent.at(thresholds, row, eta);
            let scale_variance = dot(own.basis, with_scale.col_as_slice(row));
            let scale_with_predictor = dot(own.basis, &with_predictor.col_as_slice(row)[count..]);
            // Of two ends, each less the predictor, and of one such with the log of the scale.
            let covariance =
                |a, b| among[(a, b)] - ends_with_predictor[(a, row)] - ends_with_predictor[(b, row)] + se * se;
            let with_log = |end: usize| ends_with_scale[(end, row)] - scale_with_predictor;
            for (below, p) in thresholds.probabilities(own).into_iter().enumerate() {
                let [[f, of_lower], [g, of_upper]] = [below, below + 1].map(|end| thresholds.slopes(own, end));
                let h = of_lower - of_upper;
                let variance = f * f * covariance(below, below) + g * g * covariance(below + 1, below + 1)
                    - 2.0 * f * g * covariance(below, below + 1)
                    + 2.0 * h * (g * with_log(below + 1) - f * with_log(below))
                    + h * h * scale_variance;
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
        all.notes.extend(latent.note());
        Ok(all)
    }
}
