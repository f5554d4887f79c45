//! Predictions, with their standard errors and intervals.

use std::sync::Arc;

use super::{Link, Model};
use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Rows, Values};
use crate::design::Design;
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::num::RowBlocks;
use crate::num::distributions::critical_t;
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::Note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    /// An interval for the mean.
    Confidence,
    /// An interval for one new observation.
    Prediction,
}

#[derive(Clone)]
pub struct Prediction {
    pub fit: Vec<f64>,
    pub se_fit: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub notes: Vec<Note>,
}

/// The predictor on some rows, and its derivatives by the coefficients.
pub struct Linearized {
    pub predictor: Vec<f64>,
    pub gradient: Box<dyn RowBlocks>,
}

pub(super) fn linear_predictor(design: &Arc<Design>, solution: &[f64], scope: &Scope) -> Result<Linearized> {
    let gradient: Box<dyn RowBlocks> = Box::new(design.matrix(scope)?);
    let mut predictor = gradient.times(solution, scope.progress)?;
    if let Some(offset) = design.offset(&Rows::All(scope.rows()), scope)? {
        add_scaled(&mut predictor, 1.0, &offset);
    }
    Ok(Linearized { predictor, gradient })
}

impl Linearized {
    /// The linear predictor of a design with these coefficients, on the scope's dataset.
    pub fn of_design(design: &Arc<Design>, solution: &[f64], scope: &Scope) -> Result<Linearized> {
        linear_predictor(design, solution, scope)
    }
}

impl Prediction {
    /// Maps a prediction through the inverse link, with standard errors by the delta method. An end of an interval that
    /// is outside the link's domain goes to the end of the range.
    pub fn inverse_link(mut self, link: Link) -> Prediction {
        if link == Link::Identity {
            return self;
        }
        for row in 0..self.fit.len() {
            let eta = self.fit[row];
            let mean = link.mean(self.fit[row]);
            for limit in [&mut self.lower[row], &mut self.upper[row]] {
                let crosses_zero = (link.is_decreasing() || link == Link::Sqrt) && *limit * eta < 0.0;
                *limit = link.mean(if crosses_zero { 0.0_f64.copysign(eta) } else { *limit }).mu;
            }
            (self.fit[row], self.se_fit[row]) = (mean.mu, self.se_fit[row] * mean.slope.abs());
        }
        if link.is_decreasing() {
            std::mem::swap(&mut self.lower, &mut self.upper);
        }
        self
    }
}

impl Model {
    /// Predicts the response on the rows of `data`, or else on the model's own.
    pub fn predict(
        &self,
        data: Option<&Dataset>,
        interval: Interval,
        level: f64,
        progress: &Progress,
    ) -> Result<Prediction> {
        let on_link = self.predict_link(data, interval, level, progress)?;
        if self.has_own_mean() {
            return self.take_to_expectation(on_link, data, self.fit.random_part(), level, progress);
        }
        Ok(on_link.inverse_link(self.link()))
    }

    /// The predictor on the rows of `data` without any random part, and its derivatives. It is NaN where it is not
    /// estimable, and at its limit under separation.
    pub fn linearize(&self, data: &Dataset, progress: &Progress) -> Result<Linearized> {
        let mut rows = self.fit.linearize(self, &self.scope(data, progress))?;
        self.blank_inestimable(&mut rows.predictor, &*rows.gradient, progress)?;
        self.take_limits(&mut rows.predictor, &*rows.gradient, progress)?;
        Ok(rows)
    }

    /// False where aliased columns or separation may leave a new row without a finite predictor.
    pub fn has_only_finite_predictions(&self) -> bool {
        self.rank() == self.estimates.names.len() && self.estimates.separation.is_none()
    }

    /// Fails if a row's terms depend on more than its own values, as `lag(x)` or a stored vector does. Some of the
    /// model's rows, taken out of their order, must give the predictor that they were fitted with.
    pub fn require_rowwise_terms(&self, progress: &Progress) -> Result<()> {
        const TRIED_ROWS: usize = 32;
        const ROUNDING: f64 = 1e-6;
        let count = self.sample.len();
        let tried: Rows = (1..count).step_by(count.div_ceil(TRIED_ROWS)).rev().chain([count - 1]).collect();
        let mut rows = self.data().only(self.row_columns()).try_take(&self.sample.rows.take(&tried), progress)?;
        rows.source_rows = Rows::All(tried.len());
        let fitted = tried.pick(self.fixed_predictor());
        let size = fitted.iter().filter(|eta| eta.is_finite()).fold(1.0, |size, eta| eta.abs().max(size));
        let agrees = |(new, old): (&f64, &f64)| !old.is_finite() || (new - old).abs() <= ROUNDING * size;
        let again = self.fit.linearize(self, &self.scope(&rows, &progress.quiet()));
        progress.check()?;
        if again.is_ok_and(|again| again.predictor.iter().zip(fitted.iter()).all(agrees)) {
            return Ok(());
        }
        let why = "has a term that cannot be worked out from one row alone";
        Err(self.spec.parts.refusal(why, "make that term a column with mutate(), and fit again"))
    }

    /// Whether there is an interval for one new observation, as there always is for the mean.
    pub fn has_prediction_interval(&self) -> bool {
        self.family().is_linear()
    }

    /// Predicts on the scale of the link, on the rows of `data` or else on the model's own.
    pub fn predict_link(
        &self,
        data: Option<&Dataset>,
        interval: Interval,
        level: f64,
        progress: &Progress,
    ) -> Result<Prediction> {
        if interval == Interval::Prediction && !self.has_prediction_interval() {
            return Err(self
                .spec
                .parts
                .refusal("has no interval for a new observation", "use interval = \"confidence\""));
        }
        progress.stage("predicting", data.map_or(self.sample.len(), |data| 2 * data.rows()));
        let estimates = &self.estimates;
        let mut notes = Vec::new();
        let new_scope = data.map(|data| self.scope(data, progress));
        let new = new_scope.as_ref().map(|scope| self.fit.linearize(self, scope)).transpose()?;
        notes.extend(new_scope.iter().flat_map(Scope::take_notes));
        let (mut fit, gradient) = match &new {
            Some(new) => (new.predictor.clone(), &*new.gradient),
            None => (self.predictor().to_vec(), self.fit.gradient()),
        };
        if new.is_some() {
            notes.extend(self.blank_inestimable(&mut fit, gradient, progress)?);
            notes.extend(self.take_limits(&mut fit, gradient, progress)?);
        }
        let mut se_fit =
            gradient.measure_rows(&estimates.r_factor.whitener, progress, |z| estimates.variance(z).sqrt())?;
        if let Some(absorbed) = self.fit.absorbed() {
            notes.extend(absorbed.widen(self, new_scope.as_ref(), &mut se_fit, progress)?);
        }
        let mut noise = None;
        let mut unobserved_variances = None;
        let mut dfs = None;
        if let Some(correlated) = self.fit.random_part() {
            let own = data.is_none().then(|| self.data().take(&self.sample.rows));
            let scope = Scope::new(data.or(own.as_ref()), &*self.spec.environment, progress);
            let random = correlated.conditional(self, gradient, &scope)?;
            if data.is_none() {
                fit.clone_from(&correlated.fixed);
            }
            add_scaled(&mut fit, 1.0, &random.effects);
            match random.variances {
                Some(variances) => se_fit = variances.iter().map(|variance| variance.sqrt()).collect(),
                None if interval == Interval::Confidence => {
                    dfs = Some(gradient.measure_rows(&estimates.r_factor.whitener, progress, |z| self.df_of(z))?)
                }
                None => {}
            }
            let variances = (interval == Interval::Prediction).then(|| correlated.error_variances(&scope));
            noise = variances.transpose().map_err(|error| error.within("the variance of a new row"))?;
            unobserved_variances = Some(random.unobserved_variances);
            notes.extend(random.note);
        }
        se_fit.iter_mut().zip(&fit).filter(|(_, fit)| !fit.is_finite()).for_each(|(se, _)| *se = f64::NAN);

        let weights = match self.spec.weights.as_ref().filter(|_| interval == Interval::Prediction) {
            None => None,
            Some(weights) => {
                let (weights, note) = self.weights_of_new_rows(weights, data, &fit, progress)?;
                notes.extend(note);
                Some(weights)
            }
        };
        let critical = critical_t(level, estimates.df);
        let half_width = |row: usize| match interval {
            Interval::Confidence => match dfs.as_ref().map(|dfs| dfs[row]).filter(|&df| df < estimates.df) {
                Some(df) => critical_t(level, df) * se_fit[row],
                None => critical * se_fit[row],
            },
            Interval::Prediction => {
                let own = noise.as_ref().map_or(estimates.scale, |noise| noise[row])
                    / weights.as_ref().map_or(1.0, |w| w[row])
                    + unobserved_variances.as_ref().map_or(0.0, |v| v[row]);
                critical * (se_fit[row].powi(2) + own).sqrt()
            }
        };
        let (lower, upper) =
            fit.iter().enumerate().map(|(row, fit)| (fit - half_width(row), fit + half_width(row))).unzip();
        Ok(Prediction { fit, se_fit, lower, upper, notes })
    }

    /// Makes each prediction that is not estimable NaN. R prints a number there that depends on the order of the terms.
    fn blank_inestimable(
        &self,
        fit: &mut [f64],
        gradient: &dyn RowBlocks,
        progress: &Progress,
    ) -> Result<Option<Note>> {
        if self.fit.matrix().is_none() || self.rank() == self.estimates.names.len() {
            return Ok(None);
        }
        let is_inestimable = |null_part: &[f64]| null_part.iter().any(|entry| entry.abs() > 1.0);
        let unknown = gradient.measure_rows(self.estimates.estimability(), progress, is_inestimable)?;
        let count = fit
            .iter_mut()
            .zip(unknown)
            .filter(|(fit, unknown)| *unknown && fit.is_finite())
            .map(|(fit, _)| *fit = f64::NAN)
            .count();
        let message =
            format!("{} cannot be predicted: the data never had such a combination of values", counted(count, "row"));
        Ok((count > 0).then(|| Note::warning("not_estimable", message)))
    }

    /// Under separation, sends each predictor that is not finite to its limit.
    fn take_limits(&self, fit: &mut [f64], gradient: &dyn RowBlocks, progress: &Progress) -> Result<Option<Note>> {
        let Some(separation) = &self.estimates.separation else { return Ok(None) };
        let count = |fit: &[f64], test: fn(&&f64) -> bool| fit.iter().filter(test).count();
        let blank = count(fit, |eta| eta.is_nan());
        separation.take_limits(gradient, fit, progress)?;
        let parts = [
            (count(fit, |eta| eta.is_infinite()), "at the limit, with no standard error"),
            (count(fit, |eta| eta.is_nan()) - blank, "blank, since the data do not tell which limit applies"),
        ];
        let said =
            parts.iter().filter(|part| part.0 > 0).map(|(count, what)| format!("{} {what}", counted(*count, "row")));
        let said = said.collect::<Vec<_>>().join("; ");
        Ok((!said.is_empty()).then(|| Note::warning("separation", format!("separation leaves {said}"))))
    }

    /// The weight of a new observation in each row, or NaN with a note that says why it is unknown. The response is not
    /// known yet, so where the weights depend on it, it is taken at its fitted value.
    fn weights_of_new_rows(
        &self,
        weights: &Expr,
        data: Option<&Dataset>,
        fit: &[f64],
        progress: &Progress,
    ) -> Result<(Vec<f64>, Option<Note>)> {
        let response = &self.sample.response;
        let written = self.spec.formula.as_formula().and_then(|(left, _)| left).map_or(Vec::new(), Expr::names);
        let predictors = self.predictors();
        let is_response = |name: &str| written.contains(&name) && predictors.iter().all(|column| column.name != name);
        let mut at_fit = vec![Column::new(&response.label, Values::numbers(fit.iter().copied()))];
        let mut values = fit.to_vec();
        for transform in response.transforms() {
            values = transform.invert(&values);
            at_fit.push(Column::new(&transform.name, Values::numbers(values.iter().copied())));
        }
        let own = self.scope(self.data(), progress);
        let named = own.respell(weights);
        let needs_fit = at_fit.iter().any(|column| named.names().contains(&column.name.as_str()));
        let mut rows = match (data, &self.sample.weights) {
            (None, Some(weights)) if !needs_fit => return Ok((weights.to_vec(), None)),
            (None, _) => self.data().only(named.names()).try_take(&self.sample.rows, progress)?,
            (Some(data), _) => data.clone(),
        };
        rows.columns.retain(|column| !is_response(column.name()));
        at_fit.into_iter().for_each(|column| rows.set(column));

        let known = own.freeze(weights).and_then(|weights| self.scope(&rows, progress).number_column(&weights));
        progress.check()?;
        let usable = |weight: f64| if weight > 0.0 && weight.is_finite() { weight } else { f64::NAN };
        let known: Vec<f64> =
            known.map_or(vec![f64::NAN; fit.len()], |known| known.iter().copied().map(usable).collect());
        let count = known.iter().zip(fit).filter(|(weight, fit)| weight.is_nan() && !fit.is_nan()).count();
        let lacking: Vec<&str> = named
            .names()
            .into_iter()
            .filter(|name| self.data().find(name).is_some() && rows.find(name).is_none())
            .collect();
        let why = match &lacking[..] {
            [] => format!("{weights} is not a positive number there"),
            names => format!("newdata needs {}", listing(names, 6)),
        };
        let message = format!("no prediction interval for {}, whose weight is unknown: {why}", counted(count, "row"));
        Ok((known, (count > 0).then(|| Note::warning("unknown_weights", message))))
    }

    /// The fit and the ends of its interval on the scale of the original response. A decreasing transform swaps the
    /// ends.
    pub fn back_transform(&self, prediction: &Prediction) -> [Vec<f64>; 3] {
        let response = &self.sample.response;
        let [fit, lower, upper] =
            [&prediction.fit, &prediction.lower, &prediction.upper].map(|v| response.back_transform(v));
        let is_decreasing = response.transforms().first().is_some_and(|transform| transform.direction < 0.0);
        if is_decreasing { [fit, upper, lower] } else { [fit, lower, upper] }
    }
}
