//! The response of a generalized linear model, in each of the forms that it can be given.

use std::sync::Arc;

use super::{Distribution, Family, Generalized};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::model::frame::Frame;
use crate::model::{Response, Sample};
use crate::num::summary::sum;
use crate::num::{NoColumns, RowBlocks};
use crate::progress::Progress;
use crate::report::Note;

pub struct Observed {
    pub sample: Sample,
    /// Of a `cbind` response. The sample's weights include them.
    pub trials: Option<Numbers>,
    /// What a binomial model gives the probability of.
    pub event: Option<String>,
    /// Whether a binomial response is of proportions, with nothing to say of how many.
    pub lacks_trials: bool,
    are_whole: bool,
}

impl Observed {
    pub fn new(frame: &Frame, family: Family, data: &Arc<Dataset>, scope: &Scope) -> Result<Observed> {
        let (expr, rows, is_binomial) =
            (&frame.response.written, &frame.selection.rows, family.distribution == Distribution::Binomial);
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
            values.iter().enumerate().find_map(|(index, &y)| Some((index, family.objection(y)?)))
        {
            let (row, y) = (scope.row_number(rows.get(index)), values[index]);
            let error =
                error!("a {} response must be {needed}, but `{expr}` is {y} in row {row}", family.name).at(expr.span);
            return Err(if is_binomial {
                error.hint("for counts write cbind(successes, failures); divide a percentage by 100")
            } else {
                error
            });
        }
        let response = if family.is_discrete() {
            Response::plain(expr, values)
        } else {
            Response::new(expr, values, rows, scope)?
        };
        let mut observed = Observed {
            lacks_trials: false,
            are_whole: true,
            sample: frame.selection.sample(data, response),
            trials: frame.trials.as_ref().map(|trials| rows.pick(trials)),
            event,
        };
        observed.are_whole = !family.has_known_scale() || observed.has_whole_counts(family);
        observed.lacks_trials = !observed.are_whole && is_binomial && observed.sample.weights.is_none();
        if !observed.are_whole && !observed.lacks_trials {
            let quasi = if is_binomial { "quasibinomial" } else { "quasipoisson" };
            let message = format!(
                "`{expr}` does not give whole counts, as a {} likelihood needs; family = {quasi} needs none",
                family.name
            );
            scope.note(Note::warning("fractional_counts", message).persisting());
        }
        Ok(observed)
    }

    pub fn has_likelihood(&self, family: Family) -> bool {
        !family.is_quasi()
            && (self.are_whole
                || !matches!(family.distribution, Distribution::Poisson | Distribution::NegativeBinomial))
    }

    pub fn log_likelihood(&self, family: Family, predictor: &[f64], deviance: f64, progress: &Progress) -> Result<f64> {
        let weights = self.sample.weights.as_ref().filter(|_| family.distribution != Distribution::Gaussian);
        let dispersion = deviance / weights.map_or(predictor.len() as f64, |weights| sum(weights));
        let (sample, y) = (&self.sample, &self.sample.response.values);
        let term = |row: usize| {
            family.log_density(
                y[row],
                family.link.mean(predictor[row]),
                sample.weight(row),
                self.trials(row),
                dispersion,
            )
        };
        let rows: &dyn RowBlocks = &NoColumns::new(y.len());
        Ok(sum(&rows.flat_map(progress, |block| vec![block.rows.clone().map(term).sum()])?))
    }

    pub fn generalized(
        &self,
        family: Family,
        offset: Option<Vec<f64>>,
        predictor: Vec<f64>,
        working_weights: Vec<f64>,
    ) -> Generalized {
        let trials = self.trials.as_ref().or(self.sample.weights.as_ref());
        Generalized {
            family,
            offset,
            predictor: predictor.into(),
            working_weights: working_weights.into(),
            trials: trials.filter(|_| family.distribution == Distribution::Binomial).cloned(),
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
            if family.distribution == Distribution::Binomial { y * self.trials(row) } else { *y }
        };
        self.sample.response.values.iter().enumerate().map(count).all(|count| (count - count.round()).abs() < SLACK)
    }
}
