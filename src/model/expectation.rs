//! The mean of the response where it is not the inverse link of the predictor: with extra zeros, with the ends of the
//! ordered beta, or of ratings. The Weibull's median stands for its mean.

use std::borrow::Cow;

use faer::{Mat, MatRef};

use super::glm::{ParameterEstimates, ParameterTerms, mapped_rows};
use super::{Estimate, Link, Model, Prediction, RandomPart};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::num::distributions::critical_t;
use crate::num::vector::{add_scaled, dot};
use crate::num::{Jet, RowBlocks};
use crate::progress::Progress;
use crate::report::Note;

/// The mean of each of some rows, with its derivatives.
struct Expected {
    values: Vec<f64>,
    by_predictor: Vec<f64>,
    /// A column for each row: the derivatives by the coordinates of the family's parameters.
    by_coordinate: Mat<f64>,
    /// Why some means are missing.
    note: Option<Note>,
}

/// An adjusted mean of a latent variable, in the response's own terms.
pub struct LatentMean {
    /// The mean rating or the Weibull's median, and its limits.
    pub with_limits: [f64; 3],
    /// The probability of each class of ratings.
    pub probabilities: Vec<f64>,
}

impl Model {
    /// See [`Family::has_own_mean`](super::Family::has_own_mean).
    pub fn has_own_mean(&self) -> bool {
        self.family().has_own_mean()
    }

    /// What the linear predictor is of, where that is only a part of the response.
    pub fn part_on_link(&self) -> Option<&'static str> {
        let part = if self.family().is_ordered_beta() {
            "the values between 0 and 1"
        } else {
            "the counts without the extra zeros"
        };
        (self.has_own_mean() && self.family().latent().is_none()).then_some(part)
    }

    /// The length of the gradient of [`Model::total_expectation`].
    pub fn gradient_length(&self) -> usize {
        let own = self.fit.generalized().filter(|_| self.has_own_mean());
        self.estimates.names.len() + own.map_or(0, |generalized| generalized.layout().count())
    }

    /// The means at these values of the predictor, on the rows of `data` or else on the model's own.
    fn expected(&self, predictor: &[f64], data: Option<&Dataset>, progress: &Progress) -> Result<Expected> {
        let generalized = self.fit.generalized().ok_or_else(|| error!("the fit has no family"))?;
        let family = generalized.family;
        let coordinates = generalized.estimates.as_ref().map_or(&[][..], |estimates| &estimates.coordinates);
        let layout = generalized.layout();
        let mut expected = Expected {
            values: vec![0.0; predictor.len()],
            by_predictor: vec![0.0; predictor.len()],
            by_coordinate: Mat::zeros(layout.count(), predictor.len()),
            note: None,
        };
        if let Some(thresholds) = generalized.thresholds() {
            let rows = self.latent_rows(&thresholds, data, progress)?;
            expected.note = rows.note();
            for (row, &eta) in predictor.iter().enumerate() {
                let own = rows.at(&thresholds, row, eta);
                expected.values[row] = thresholds.mean(own);
                expected.by_predictor[row] = thresholds.mean_slope(own, expected.by_coordinate.col_as_slice_mut(row));
            }
            return progress.check().map(|()| expected);
        }
        let mut moving = Vec::new();
        for own in layout.free.iter().filter(|own| own.about.moves_mean) {
            let basis = match (own.terms, data) {
                (None, _) => Cow::Owned(Mat::<f64>::ones(1, predictor.len())),
                (Some(terms), None) => Cow::Borrowed(&terms.basis),
                (Some(terms), Some(data)) => Cow::Owned(terms.basis_on(&self.scope(data, progress))?),
            };
            moving.push((own, basis, family.log_jets(None, Some(own.place))));
        }
        for (row, &eta) in predictor.iter().enumerate() {
            for (own, basis, logs) in &moving {
                let mut logs = *logs;
                for (other, basis, _) in &moving {
                    logs[other.index].value = dot(basis.col_as_slice(row), &coordinates[other.coordinates.clone()]);
                }
                let mean = family.expectation(Jet::variable(eta, 1.0, 0.0), &logs);
                // At an infinite predictor the mean has stopped moving with it.
                (expected.values[row], expected.by_predictor[row]) =
                    (mean.value, if eta.is_infinite() { 0.0 } else { mean.a });
                let gradient = &mut expected.by_coordinate.col_as_slice_mut(row)[own.coordinates.clone()];
                add_scaled(gradient, mean.b, basis.col_as_slice(row));
            }
        }
        progress.check().map(|()| expected)
    }

    /// The mean of the response in each row of `data`, at these values of the predictor.
    pub fn means_at(&self, predictor: &[f64], data: &Dataset, progress: &Progress) -> Result<Vec<f64>> {
        if self.has_own_mean() {
            return Ok(self.expected(predictor, Some(data), progress)?.values);
        }
        let link = self.link();
        Ok(predictor.iter().map(|&eta| link.mean(eta).mu).collect())
    }

    /// The sum over the rows of `data` of their means times `factors`, without any random part. Its gradient is by the
    /// coefficients and then by the coordinates of the family's parameters, as [`Model::delta_method`] takes it.
    pub fn total_expectation(&self, data: &Dataset, factors: &[f64], progress: &Progress) -> Result<(f64, Vec<f64>)> {
        let rows = self.linearize(data, progress)?;
        let expected = self.expected(&rows.predictor, Some(data), progress)?;
        let mut gradient = rows.gradient.transposed_times(|row| factors[row] * expected.by_predictor[row], progress)?;
        let by_coordinate = &expected.by_coordinate * MatRef::from_column_major_slice(factors, factors.len(), 1);
        gradient.extend(by_coordinate.col_as_slice(0));
        Ok((dot(&expected.values, factors), gradient))
    }

    /// Takes a prediction from the scale of the link to the mean of the response. Its standard error is the delta
    /// method's, and its interval is symmetric on the scale of the link. `random` is the random part, if the prediction
    /// includes that.
    pub fn take_to_expectation(
        &self,
        mut prediction: Prediction,
        data: Option<&Dataset>,
        random: Option<&RandomPart>,
        level: f64,
        progress: &Progress,
    ) -> Result<Prediction> {
        let expected = self.expected(&prediction.fit, data, progress)?;
        let own = self.fit.generalized().and_then(|generalized| generalized.estimates.as_ref());
        let own = own.ok_or_else(|| error!("the fit has no estimates of its family's parameters"))?;
        let estimates = &self.estimates;
        let with_predictor = self.covariances_with_predictor(own, data, random, progress)?;
        let with_mean = own.covariance(estimates) * &expected.by_coordinate;
        let critical = critical_t(level, estimates.df);
        for (row, &mean) in expected.values.iter().enumerate() {
            let slope = expected.by_predictor[row];
            let gradient = expected.by_coordinate.col_as_slice(row);
            let variance = (slope * prediction.se_fit[row]).powi(2)
                + 2.0 * slope * dot(gradient, with_predictor.col_as_slice(row))
                + dot(gradient, with_mean.col_as_slice(row));
            (prediction.fit[row], prediction.se_fit[row]) = (mean, variance.sqrt());
            [prediction.lower[row], prediction.upper[row]] = self.limits_about(mean, critical * variance.sqrt());
        }
        prediction.notes.extend(expected.note);
        Ok(prediction)
    }

    /// An interval about a mean that is symmetric on the scale of the link. `margin` is its half width to first order.
    fn limits_about(&self, mean: f64, margin: f64) -> [f64; 2] {
        let (link, least, span) = match self.sample.response.ratings.as_ref().map(|own| &own.scores[..]) {
            Some(&[least, .., greatest]) => (Link::Logit, least, greatest - least),
            _ => (self.link(), 0.0, 1.0),
        };
        let eta = link.predictor((mean - least) / span);
        let half_width = margin / span / link.mean(eta).slope;
        [eta - half_width, eta + half_width].map(|end| least + span * link.mean(end).mu)
    }

    /// The terms of `dispersion =`, where the mean rating or the Weibull's median depends on them.
    pub fn terms_of_latent_scale(&self) -> Option<&ParameterTerms> {
        self.fit.generalized().filter(|own| own.family.latent().is_some() && self.has_own_mean())?.terms.first()
    }

    /// The response where the predictor has these `weights` of the coefficients and is `eta` at the finite estimates.
    /// `of_scale` is a row of [`Model::terms_of_latent_scale`]. `None` for a fit whose inverse link gives the response.
    pub fn latent_mean(
        &self,
        (weights, eta): (&[f64], f64),
        of_scale: &[f64],
        on_link: Estimate,
        level: f64,
        progress: &Progress,
    ) -> Result<Option<LatentMean>> {
        let generalized = self.fit.generalized().filter(|own| own.family.latent().is_some() && self.has_own_mean());
        let Some((generalized, own)) = generalized.and_then(|fit| Some((fit, fit.estimates.as_ref()?))) else {
            return Ok(None);
        };
        let basis = generalized.terms.first().map(|terms| terms.basis_at(of_scale));
        let mut by_coordinate = vec![0.0; own.coordinates.len()];
        let (mean, slope, probabilities) = match generalized.thresholds() {
            Some(thresholds) => {
                let limits = self.estimates.separation.as_ref().map(|separation| {
                    let free_part = separation.free() * MatRef::from_column_major_slice(weights, weights.len(), 1);
                    separation.limits_of_ends(thresholds.ratings, free_part.col_as_slice(0), progress)
                });
                let (basis, limits) = (basis.unwrap_or_default(), limits.transpose()?.unwrap_or_default());
                let row = thresholds.row(if on_link.value.is_nan() { f64::NAN } else { eta }, &basis, &limits);
                (thresholds.mean(row), thresholds.mean_slope(row, &mut by_coordinate), thresholds.probabilities(row))
            }
            None => {
                let basis = basis.unwrap_or(vec![1.0]);
                let log = Jet::variable(dot(&basis, &own.coordinates), 0.0, 1.0);
                let median = generalized.family.expectation(Jet::variable(on_link.value, 1.0, 0.0), &[log]);
                add_scaled(&mut by_coordinate, median.b, &basis);
                (median.value, median.a, Vec::new())
            }
        };
        let by_coefficient: Vec<f64> = weights.iter().map(|weight| weight * slope).collect();
        let variance = own.variance(&self.estimates, &by_coefficient, &by_coordinate);
        let std_error = if on_link.value.is_finite() { variance.sqrt() } else { f64::NAN };
        let [lower, upper] = self.limits_about(mean, critical_t(level, self.estimates.df) * std_error);
        Ok(Some(LatentMean { with_limits: [mean, lower, upper], probabilities }))
    }

    /// For each row, as a column: the covariance of its predictor with each coordinate of the family's parameters.
    pub(super) fn covariances_with_predictor(
        &self,
        own: &ParameterEstimates,
        data: Option<&Dataset>,
        random: Option<&RandomPart>,
        progress: &Progress,
    ) -> Result<Mat<f64>> {
        let estimates = &self.estimates;
        let with_each: Vec<_> = own.whitened(estimates).iter().map(|own| estimates.covariance_times(own)).collect();
        let with_each = Mat::from_fn(with_each.len(), estimates.r_factor.rank(), |k, j| with_each[k][j]);
        self.mapped_errors(data, random, &with_each, progress)
    }

    /// For each row, as a column: `map` times the whitened contrast through which the coefficients' errors reach its
    /// predictor. A predicted random effect takes up a part of them.
    fn mapped_errors(
        &self,
        data: Option<&Dataset>,
        random: Option<&RandomPart>,
        map: &Mat<f64>,
        progress: &Progress,
    ) -> Result<Mat<f64>> {
        let new = data.map(|data| self.fit.linearize(self, &self.scope(data, progress))).transpose()?;
        let rows: &dyn RowBlocks = new.as_ref().map_or(self.fit.gradient(), |new| &*new.gradient);
        if let Some(random) = random {
            let own = data.is_none().then(|| self.data().take(&self.sample.rows));
            let scope = Scope::new(data.or(own.as_ref()), &*self.spec.environment, progress);
            if let Some(unmatched) = random.conditional(self, rows, &scope)?.unmatched {
                return Ok(map * unmatched.transpose());
            }
        }
        mapped_rows(rows, &(map * &self.estimates.r_factor.whitener), progress)
    }
}
