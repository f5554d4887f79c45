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
            are_whole: true,
            sample: frame.selection.sample(data, response),
            trials: frame.trials.as_ref().map(|trials| rows.pick(trials)),
            event,
        };
        observed.are_whole = !family.has_known_scale() || observed.has_whole_counts(family);
        if !observed.are_whole {
            let quasi = if is_binomial { "quasibinomial" } else { "quasipoisson" };
            scope.note(match observed.sample.weights {
                None if is_binomial => Note::warning(
                    "unknown_trials",
                    format!("the number of trials behind each proportion is unknown, so the errors take it as 1; give it as weights =, or use family = {quasi}"),
                ),
                _ => Note::warning("fractional_counts", format!("`{expr}` does not give whole counts, as a {} likelihood needs; family = {quasi} needs none", family.name)),
            });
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
        self.log_likelihood_at(family, predictor, dispersion, progress)
    }

    pub fn log_likelihood_at(
        &self,
        family: Family,
        predictor: &[f64],
        dispersion: f64,
        progress: &Progress,
    ) -> Result<f64> {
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

    pub fn conclude(self, family: Family, predictor: Vec<f64>, working_weights: Vec<f64>) -> (Sample, Generalized) {
        let Observed { sample, trials, event, .. } = self;
        let trials = trials.or(sample.weights.clone()).filter(|_| family.distribution == Distribution::Binomial);
        (
            sample,
            Generalized { family, predictor: predictor.into(), working_weights: working_weights.into(), trials, event },
        )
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
