//! The response of a generalized linear model, in each of the forms that it can be given.

use std::sync::Arc;

use super::newton::RoughFit;
use super::{Generalized, ParameterEstimates, ParameterTerms, Parameters, Problem};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::model::family::Observation;
use crate::model::frame::Frame;
use crate::model::smooth::ridge;
use crate::model::{Family, Ratings, Response, Sample, Support};
use crate::num::summary::sum;
use crate::num::{NoColumns, RowBlocks};
use crate::progress::Progress;
use crate::report::Note;

pub struct Observed {
    pub sample: Sample,
    /// The family as it is fitted: with its extra zeros, its parameters that have terms, or its exact ends.
    pub family: Family,
    terms: Arc<[ParameterTerms]>,
    /// The numbers of trials of a `cbind` response. The sample's weights include them.
    pub trials: Option<Numbers>,
    /// What a binomial model gives the probability of.
    pub event: Option<String>,
    /// Whether a binomial response is of proportions, with nothing to say of how many.
    pub lacks_trials: bool,
    are_whole: bool,
    /// The fit of ratings that showed their thresholds to be finite, where a search can start from it.
    pub(super) rough: Option<RoughFit>,
}

impl Observed {
    pub fn new(frame: &Frame, family: Family, data: &Arc<Dataset>, scope: &Scope) -> Result<Observed> {
        if family.is_ordinal() {
            return Observed::of_ratings(frame, family, data, scope);
        }
        let expr = &frame.response.written;
        let rows = &frame.selection.rows;
        let is_binomial = family.is_binomial();
        let (values, event) = match (&frame.response.values, &expr.children()[..]) {
            _ if !is_binomial => (frame.numbers(scope)?, None),
            (Values::Number(shares), [successes, _]) if frame.trials.is_some() => {
                (rows.pick(shares), Some(format!("the share of {successes}")))
            }
            (Values::Logical(truth), []) => (rows.pick(truth), Some(format!("P({expr} = TRUE)"))),
            (Values::Logical(truth), _) => {
                (rows.pick(truth), Some(format!("P({})", expr.as_call("I").map_or(expr, |args| &args[0].value))))
            }
            (Values::Text(_) | Values::Factor(_), _) => {
                let factor = frame.response.values.to_factor().used_in(rows);
                let [_, event] = &factor.levels[..] else {
                    let error = error!(
                        "a binomial response has two levels, and `{expr}` has {}",
                        listing(factor.levels.iter(), 6)
                    );
                    return Err(error
                        .hint(format!("name the event: I({expr} == \"{}\")", factor.levels[0]))
                        .at(expr.span));
                };
                (rows.pick(&factor.spread(&[0.0, 1.0])), Some(format!("P({expr} = {event})")))
            }
            _ => {
                let values = frame.numbers(scope)?;
                let is_binary = values.iter().all(|&y| y == 0.0 || y == 1.0);
                (values, Some(if is_binary { format!("P({expr} = 1)") } else { format!("the proportion {expr}") }))
            }
        };
        if let Some((index, needed)) =
            values.iter().enumerate().find_map(|(index, &y)| Some((index, family.unmet_requirement(y)?)))
        {
            let row = scope.row_number(rows.get(index));
            let y = values[index];
            let error =
                error!("a {} response must be {needed}, but `{expr}` is {y} in row {row}", family.name()).at(expr.span);
            return Err(if is_binomial {
                error.hint("for counts write cbind(successes, failures); divide a percentage by 100")
            } else if family.kind.support == Support::UnitInterval && values.iter().all(|y| (0.0..=100.0).contains(y)) {
                error.hint(format!("if these are percentages, divide by 100: I({expr} / 100)"))
            } else {
                error
            });
        }
        let family =
            frame.spec.parts.with_parameter_terms(family)?.for_values(&values).map_err(|error| error.at(expr.span))?;
        let mut terms = Vec::new();
        for (name, matrix) in [("dispersion", &frame.dispersion), ("zero", &frame.zero)] {
            if let Some((matrix, index)) = matrix.as_ref().zip(family.parameter_with_table(name)) {
                terms.push(ParameterTerms::new(name, index, matrix, scope.progress)?);
            }
        }
        let response = if family.is_discrete() || frame.intervals.is_some() {
            let mut response = Response::plain(expr, values);
            response.intervals.clone_from(&frame.intervals);
            response
        } else {
            Response::new(expr, values, rows, scope)?
        };
        let mut observed = Observed {
            family,
            terms: terms.into(),
            lacks_trials: false,
            are_whole: true,
            rough: None,
            sample: frame.selection.sample(data, response),
            trials: frame.trials.as_ref().map(|trials| rows.pick(trials)),
            event,
        };
        observed.are_whole = !family.is_discrete() || family.is_quasi() || observed.has_whole_counts(family);
        observed.lacks_trials = !observed.are_whole && is_binomial && observed.sample.weights.is_none();
        if is_binomial && family.exponential().is_none() {
            observed.require_several_trials().map_err(|error| error.at(expr.span))?;
        }
        if !observed.are_whole && !observed.lacks_trials {
            let quasi = if is_binomial { "quasibinomial" } else { "quasipoisson" };
            let message = format!(
                "`{expr}` does not give whole counts, as a {} likelihood needs; family = {quasi} needs none",
                family.name()
            );
            scope.note(Note::warning("fractional_counts", message).persisting());
        }
        Ok(observed)
    }

    fn of_ratings(frame: &Frame, family: Family, data: &Arc<Dataset>, scope: &Scope) -> Result<Observed> {
        if !frame.matrix.design.formula.intercept {
            let error = error!("the thresholds of an ordinal fit are its intercepts, so the formula cannot drop them");
            return Err(error.hint("leave out the 0 or the - 1").at(frame.spec.formula.span));
        }
        let mut terms = None;
        if let Some((matrix, index)) = frame.dispersion.as_ref().zip(family.parameter_with_table("dispersion")) {
            if !matrix.design.formula.intercept {
                let error = error!("the scale of an ordinal fit is 1 at the reference, so `dispersion =` needs one");
                return Err(error.hint("leave out the 0 or the - 1"));
            }
            terms =
                ParameterTerms::new("dispersion", index, matrix, scope.progress)?.without_intercept(scope.progress)?;
        }
        let family = family.with_thresholds(terms.is_some());
        let terms: Arc<[ParameterTerms]> = terms.into_iter().collect();
        let selection = &frame.selection;
        let observed = |ratings: Ratings| {
            let mut response = Response::plain(&frame.response.written, ratings.values());
            response.ratings = Some(Arc::new(ratings));
            let sample = selection.sample(data, response);
            Observed {
                sample,
                family,
                terms: terms.clone(),
                trials: None,
                event: None,
                lacks_trials: false,
                are_whole: true,
                rough: None,
            }
        };
        let ratings = Ratings::new(&frame.response, &selection.rows, selection.weights.as_ref(), scope)?;
        let centred = observed(ratings.clone());
        let problem = centred.problem(&frame.matrix, frame.offset.as_deref(), scope.progress);
        let smooths = frame.matrix.design.smooths();
        let (ridge, columns) = if smooths.is_empty() {
            (Vec::new(), problem.base()?.kept)
        } else {
            let (logs, columns) = problem.first_penalties(&smooths)?;
            (ridge(&smooths, &logs, frame.matrix.design.names.len()), columns)
        };
        let rough = Problem { ridge: &ridge, ..problem }.rough_fit(&columns)?;
        Ok(if rough.separation.as_ref().is_some_and(|own| own.moves_thresholds()) {
            observed(ratings.zero_at_middle())
        } else {
            Observed { rough: smooths.is_empty().then_some(rough), ..centred }
        })
    }

    /// The number of observations, for BIC. The weights of ratings are counts of them.
    pub fn count(&self) -> usize {
        let weights = self.sample.weights.as_ref().filter(|_| self.family.is_ordinal());
        weights.map_or(self.sample.len(), |weights| sum(weights).round().max(1.0) as usize)
    }

    /// One trial cannot vary more than a binomial's, nor can its failure be told from an extra zero.
    fn require_several_trials(&self) -> Result<()> {
        if self.are_whole && (0..self.sample.len()).any(|row| self.trials(row) > 1.0) {
            return Ok(());
        }
        let part = if self.family.is_zero_inflated() { "`zero =`" } else { "the betabinomial family" };
        let error = error!(
            "{part} needs whole counts out of several trials, which `{}` does not give",
            self.sample.response.label
        );
        Err(error.hint("write cbind(successes, failures); for measured proportions, use family = beta"))
    }

    pub fn problem<'a>(
        &'a self,
        matrix: &'a dyn RowBlocks,
        offset: Option<&'a [f64]>,
        progress: &'a Progress,
    ) -> Problem<'a> {
        let plain = Problem::new(&self.sample, matrix, offset, self.family, progress);
        Problem { trials: self.trials.as_deref().map(Vec::as_slice), terms: &self.terms, ..plain }
    }

    pub fn has_likelihood(&self, family: Family) -> bool {
        !family.is_quasi() && (self.are_whole || family.kind.support != Support::Counts)
    }

    /// The log likelihood as R's `logLik` has it: a dispersion is the deviance over the sum of the weights, and
    /// binomial counts are rounded.
    pub fn log_likelihood(&self, family: Family, predictor: &[f64], deviance: f64, progress: &Progress) -> Result<f64> {
        if family.exponential().is_none() {
            return Ok(-deviance / 2.0);
        }
        let weights = self.sample.weights.as_ref().filter(|_| !family.is_normal());
        let dispersion = deviance / weights.map_or(predictor.len() as f64, |weights| sum(weights));
        let family = if family.has_known_scale() { family } else { family.at(&[dispersion.ln()]) };
        let logs = family.log_jets(None, None);
        let term = |row: usize| {
            let mut own = Observation {
                y: self.sample.response.values[row],
                weight: self.sample.weight(row),
                trials: self.trials(row),
                ends: None,
            };
            if family.is_binomial() && own.trials != 1.0 {
                let trials = own.trials.round_ties_even();
                let y = (own.trials * own.y).round_ties_even() / trials.max(1.0);
                own = Observation { y, weight: own.weight / own.trials * trials, trials, ends: None };
            }
            let deviance = own.weight * family.deviance(own.y, family.link.mean(predictor[row])) / family.dispersion();
            if own.weight > 0.0 { family.kind.distribution.saturated(own, &logs).value - deviance / 2.0 } else { 0.0 }
        };
        let rows: &dyn RowBlocks = &NoColumns::new(predictor.len());
        Ok(sum(&rows.flat_map(progress, |block| vec![block.rows.clone().map(term).sum()])?))
    }

    pub fn generalized(
        &self,
        (parameters, estimates): (Parameters, Option<ParameterEstimates>),
        offset: Option<Vec<f64>>,
        predictor: Vec<f64>,
        working_weights: Vec<f64>,
    ) -> Generalized {
        let trials = self.trials.as_ref().or(self.sample.weights.as_ref());
        let family = parameters.family;
        Generalized {
            family,
            terms: self.terms.clone(),
            ratings: self.sample.response.ratings.clone(),
            parameters,
            estimates,
            offset,
            predictor: predictor.into(),
            working_weights: working_weights.into(),
            trials: trials.filter(|_| family.is_binomial()).cloned(),
            event: self.event.clone(),
        }
    }

    /// The binomial's number of trials in a row: those of `cbind`, else the weight.
    pub fn trials(&self, row: usize) -> f64 {
        self.trials.as_ref().map_or_else(|| self.sample.weight(row), |trials| trials[row])
    }

    fn has_whole_counts(&self, family: Family) -> bool {
        // Proportions are often typed to a few decimals.
        const SLACK: f64 = 1e-3;
        let count = |(row, y): (usize, &f64)| {
            if family.is_binomial() { y * self.trials(row) } else { *y }
        };
        self.sample.response.values.iter().enumerate().map(count).all(|count| (count - count.round()).abs() < SLACK)
    }
}
