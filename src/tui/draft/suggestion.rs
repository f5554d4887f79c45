//! What the data suggests for the draft: a family for the response, and which number columns are labels.

use std::collections::{HashMap, HashSet};

use super::places::LineCounts;
use crate::data::eval::Scope;
use crate::data::{Dataset, Labels, Rows, Type, Values};
use crate::engine::Workspace;
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::censoring::Censoring;
use crate::model::numeric_codes::{coded_levels, is_among, is_measure, words};
use crate::model::{Family, Support};
use crate::num::distributions::chi_square;
use crate::num::summary::{mean, present, range, sum_of_squares};
use crate::progress::Progress;

/// Fewer values than this have no shape to go by.
const LEAST_ROWS: usize = 8;
/// Counts that are mostly larger than this are taken for counts only by their name.
const SMALL_COUNT: f64 = 10.0;
/// Counts thin out towards their largest value. A scale of ratings or percentages ends with more than this share.
const MOST_AT_TOP: f64 = 0.15;
/// Counts are taken for Poisson only if the test of their dispersion is far from significant.
const DISPERSION_LEVEL: f64 = 0.1;
/// Whole numbers whose variance is significantly below their mean, at this level, are taken for ratings.
const RATING_LEVEL: f64 = 0.001;

/// A column of a large dataset that nothing has needed yet is judged by so many rows.
const FIRST_ROWS: usize = 100_000;

/// The ordinal family is offered for a response with no more values than this.
const MOST_CLASSES: usize = 30;

/// Words for what is counted.
const COUNTS: &str = "accident aphid beetle break case claim colonies conidia count death egg event freq frequency \
    incident insect larvae lesion mite moth n nematode num number pustule spore tally tick weed";
/// Names for the number of trials that a count is out of.
const TRIALS: &str = "n total trials tested examined";
/// Names for the count of those to which an event did not happen.
const SURVIVORS: &str = "alive failure healthy survived survivor";
/// Words for the one of two outcomes that is the event, and words for the one that is not.
const EVENTS: &str = "affected case dead died diseased event germinated ill infected pos positive sick success";
const NON_EVENTS: &str = "absent control false healthy neg negative no none normal";

#[derive(Clone, Default)]
pub struct Suggestion {
    pub outcome: Outcome,
    /// The number columns that hold labels, and how many levels each has.
    pub coded: HashMap<String, usize>,
    pub lines: LineCounts,
}

/// What kind of values a response has.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The family that suits the response; `None` for the linear model.
    pub family: Option<Family>,
    /// The response, and how a binomial model must write it: with its event, or with its trials.
    pub rewriting: Option<(Expr, Expr)>,
    /// The least and the greatest value, unless the response is one of two outcomes or a `cbind` of them.
    range: Option<(f64, f64)>,
    is_whole: bool,
    /// Whether the response has more than two values, and few enough for ordered classes.
    has_classes: bool,
    pub is_censored: bool,
}

impl Suggestion {
    /// For a worker: it reads whole columns.
    pub fn new(response: &Expr, workspace: &Workspace, progress: &Progress) -> Result<Suggestion> {
        let Some(data) = workspace.data() else { return Ok(Suggestion::default()) };
        let mut coded = HashMap::new();
        let is_large = data.is_large();
        for stored in data.columns.iter().filter(|column| !is_large || column.kind() == Type::Number) {
            progress.check()?;
            let column = match is_large && stored.loaded().is_none() {
                true => stored.excerpt(&Rows::All(FIRST_ROWS.min(data.rows())), progress)?,
                false => stored.load(progress)?.clone(),
            };
            let levels = coded_levels(&column.name, &column.values, &Rows::All(column.values.len()));
            coded.extend(levels.map(|levels| (column.name, levels)));
        }
        let each = response
            .items()
            .into_iter()
            .map(|own| Outcome::of(own, data, &Scope::new(Some(data), workspace, progress)));
        let outcome = each.collect::<Result<Vec<_>>>()?.into_iter().reduce(Outcome::shared).unwrap_or_default();
        Ok(Suggestion { outcome, coded, lines: LineCounts::new(data) })
    }
}

impl Outcome {
    /// A response with the trials that the data suggest for it, or else as it is.
    pub fn as_counts<'a>(&'a self, response: &'a Expr) -> &'a Expr {
        let counts =
            self.rewriting.as_ref().filter(|(own, written)| own == response && written.as_call("cbind").is_some());
        counts.map_or(response, |(_, written)| written)
    }

    fn of(response: &Expr, data: &Dataset, scope: &Scope) -> Result<Outcome> {
        if let Ok(Some(censoring)) = Censoring::new(response, false, scope) {
            let ends = censoring.ends.iter().flatten().copied().filter(|end| end.is_finite());
            let (low, high) = range(&ends.collect::<Vec<_>>());
            // A lower end of 0 is open under the families of positive values.
            let range = Some((if low == 0.0 { f64::MIN_POSITIVE } else { low }, high));
            let family = family(if response.as_call("Surv").is_some() { "weibull" } else { "lognormal" });
            return Ok(Outcome {
                family: family.filter(|_| low >= 0.0),
                range,
                is_censored: true,
                ..Outcome::default()
            });
        }
        Ok(match scope.column(response) {
            _ if response.as_call("cbind").is_some() => Outcome::binomial(response, None),
            Ok(Values::Logical(_)) => Outcome::binomial(response, None),
            Ok(Values::Number(values)) => Outcome::of_numbers(response, &values, data),
            Ok(labels @ (Values::Text(_) | Values::Factor(_))) => {
                Outcome::of_labels(response, &labels.try_to_factor(scope.progress)?)
            }
            // The fit will say what is wrong.
            Ok(Values::Date(_)) | Err(_) => Outcome::default(),
        })
    }

    /// What suits two responses that are fitted alike: their family if they have the same one, as they are written.
    fn shared(self, other: Outcome) -> Outcome {
        let is_as_written = self.rewriting.is_none() && other.rewriting.is_none();
        Outcome {
            family: self.family.filter(|_| is_as_written && self.family == other.family),
            rewriting: None,
            range: self.range.zip(other.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))),
            is_whole: self.is_whole && other.is_whole,
            is_censored: self.is_censored || other.is_censored,
            has_classes: self.has_classes && other.has_classes,
        }
    }

    /// Whether a family that was chosen for another response can stay. No family is the linear model.
    pub fn suits(&self, family: Option<Family>) -> bool {
        if self.is_censored && family.is_some_and(|own| !own.is_linear() && !own.is_for_censoring()) {
            return false;
        }
        let is_binomial = self.family.is_some_and(|own| own.is_binomial());
        match (family.unwrap_or(Family::GAUSSIAN).kind.support, self.range) {
            (Support::Proportions, range) => is_binomial || range.is_some_and(|(low, high)| low >= 0.0 && high <= 1.0),
            (Support::Ratings, _) => self.has_classes,
            (_, None) => false,
            (Support::UnitInterval, Some((low, high))) => !self.is_whole && low >= 0.0 && high <= 1.0,
            (Support::Real, _) => true,
            (Support::Counts, Some((low, _))) => self.is_whole && low >= 0.0,
            (Support::Positive, Some((low, _))) => low > 0.0,
        }
    }

    fn binomial(response: &Expr, written: Option<Expr>) -> Outcome {
        let rewriting = written.map(|written| (response.clone(), written));
        Outcome { family: family("binomial"), rewriting, ..Outcome::default() }
    }

    fn with_event(response: &Expr, event: Expr) -> Outcome {
        Outcome::binomial(response, Some(Expr::call("I", [Expr::binary(Op::Equal, response.clone(), event)])))
    }

    /// The event is the second level, as in R, unless the words say otherwise. It is written out unless it is plain.
    fn of_labels(response: &Expr, labels: &Labels) -> Outcome {
        let used = labels.used_in(&Rows::All(labels.codes.len()));
        let [first, second] = &used.levels[..] else {
            let has_classes = (3..=MOST_CLASSES).contains(&used.levels.len());
            // Only an order that was set makes the choice. Levels such as varieties have none.
            let family = family("ordinal").filter(|_| has_classes && labels.is_ordered);
            return Outcome { family, has_classes, ..Outcome::default() };
        };
        let says = |level: &str, list: &str| is_among(&level.to_lowercase(), list);
        if response.as_name().is_none() || says(second, "yes y true present 1") {
            return Outcome::binomial(response, None);
        }
        let is_reversed =
            (says(first, EVENTS) && !says(second, EVENTS)) || (says(second, NON_EVENTS) && !says(first, NON_EVENTS));
        Outcome::with_event(response, Expr::text(if is_reversed { first } else { second }))
    }

    fn of_numbers(response: &Expr, all: &[f64], data: &Dataset) -> Outcome {
        let values = present(all);
        let (low, high) = range(&values);
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        if is_whole && low < high && values.iter().all(|&value| value == low || value == high) {
            if (low, high) == (0.0, 1.0) {
                return Outcome::binomial(response, None);
            }
            // In a handful of rows, a quantity too can have just two values.
            if values.len() >= LEAST_ROWS || ((low, high) == (1.0, 2.0) && values.len() > 2) {
                return Outcome::with_event(response, Expr::number(high));
            }
        }
        let mut distinct = HashSet::new();
        let is_few = values.iter().all(|value| !distinct.insert(value.to_bits()) || distinct.len() <= MOST_CLASSES);
        let has_classes = is_few && distinct.len() > 2 && 2 * distinct.len() <= values.len();
        let measured = Outcome { range: Some((low, high)), is_whole, has_classes, ..Outcome::default() };
        let Some(name) = response.as_name().filter(|_| is_whole && 0.0 <= low && low < high) else { return measured };
        let words = words(name);
        let is_named = words.iter().any(|word| is_among(word, COUNTS));
        let is_measured = name.contains('%') || words.iter().any(|word| word != "per" && is_measure(word));
        if is_measured && !words.iter().any(|word| is_among(word, "count")) {
            return measured;
        }
        if let Some(failures) = failures_of(name, all, data).filter(|_| values.len() >= LEAST_ROWS) {
            let rewriting = Some((response.clone(), Expr::call("cbind", [response.clone(), failures])));
            return Outcome { family: family("binomial"), rewriting, ..measured };
        }
        let dispersion = chi_square(sum_of_squares(&values) / mean(&values), values.len() as f64 - 1.0);
        // A lone N is nitrogen as often as a number, and ratings vary less than counts of the same size do.
        let are_counts =
            (is_named && name != "N") || (look_like_counts(&values, high) && dispersion.lower > RATING_LEVEL);
        if !are_counts {
            return measured;
        }
        // A Poisson fit of clumped counts has standard errors that are far too small. The negative binomial is right
        // either way, for it becomes the Poisson if the predictors explain the excess.
        Outcome { family: family(if dispersion.upper < DISPERSION_LEVEL { "negbin" } else { "poisson" }), ..measured }
    }
}

pub fn family(name: &str) -> Option<Family> {
    Family::new(name, None).ok()
}

/// Whether whole numbers start at 0 and 1, are mostly small, and trail off upwards.
fn look_like_counts(values: &[f64], high: f64) -> bool {
    let share =
        |test: &dyn Fn(f64) -> bool| values.iter().filter(|&&value| test(value)).count() as f64 / values.len() as f64;
    values.len() >= LEAST_ROWS
        && values.contains(&0.0)
        && (values.contains(&1.0) || values.contains(&2.0))
        && share(&|value| value <= SMALL_COUNT) >= 0.5
        && share(&|value| value == high) <= MOST_AT_TOP
        && mean(values) < high / 2.0
}

/// The failures that go with counts of successes: a column of survivors, or a column of trials less the counts.
fn failures_of(response: &str, counts: &[f64], data: &Dataset) -> Option<Expr> {
    data.loaded().filter(|column| column.name != response).find_map(|column| {
        let Values::Number(others) = &column.values else { return None };
        let name = column.name.to_lowercase();
        let pairs = || counts.iter().zip(others.iter()).filter(|(count, _)| !count.is_nan());
        if is_among(&name, SURVIVORS) && is_among(&response.to_lowercase(), EVENTS) {
            return pairs().all(|(_, other)| *other >= 0.0 && other.fract() == 0.0).then(|| Expr::name(&column.name));
        }
        // Counts that never reach either end may have nothing to do with the column.
        let are_trials = TRIALS.split(' ').any(|known| known == name)
            && pairs().all(|(count, trials)| count <= trials && *trials >= 1.0 && trials.fract() == 0.0)
            && pairs().any(|(count, trials)| *count == 0.0 || count == trials);
        are_trials.then(|| Expr::binary(Op::Subtract, Expr::name(&column.name), Expr::name(response)))
    })
}
