//! The one check of whether models can be set against each other: their rows, their response and its scale.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Named;
use crate::bail;
use crate::data::{Numbers, Rows};
use crate::design::Component;
use crate::error::{Result, listing};
use crate::model::Model;
use crate::num::summary::{order, range, sorted, sum};
use crate::progress::Progress;
use crate::report::Note;

pub enum Comparability {
    SameScale,
    /// The column that all responses are transforms of, and the log Jacobian that takes each log likelihood to its
    /// scale.
    Transformed(String, Vec<f64>),
    /// The models cannot be compared, for the reason in the note.
    None(Note),
}

pub fn comparability(models: &[Named]) -> Comparability {
    let [first, others @ ..] = models else { return Comparability::SameScale };
    let scales: Vec<Scales> = models.iter().map(|named| Scales::new(&named.model)).collect();
    if scales.iter().any(|other| other.rows != scales[0].rows) {
        let is_unrelated = |other: &&Named| {
            let [a, b] = [first, other].map(|named| named.model.data());
            a.origin != b.origin && a.name != b.name
        };
        // The row numbers of unrelated datasets do not correspond, so there are no common rows to offer.
        if let Some(other) = others.iter().find(is_unrelated) {
            let [a, b] = [first, other].map(|named| format!("{} on {}", named.name, named.model.data().name));
            let message = format!("the models were fitted on different data ({a}, {b}), so they cannot be compared");
            return Comparability::None(Note::warning("not_comparable", message));
        }
        let sizes = listing(models.iter().map(|named| format!("{} {}", named.name, named.model.sample.len())), 8);
        let names = models.iter().map(|named| named.name.as_str()).collect::<Vec<_>>().join(", ");
        let message =
            format!("the models were fitted on different rows ({sizes}), so their likelihoods cannot be compared");
        let note = Note::warning("different_rows", message);
        let is_common = |row: &usize| scales.iter().all(|own| own.rows.binary_search(row).is_ok());
        return Comparability::None(match scales[0].rows.iter().any(is_common) {
            true => note.remedy(format!("compare({names}, common_rows = TRUE)")),
            false => note,
        });
    }
    let refuse = |message: String| Comparability::None(Note::warning("not_comparable", message));
    let is_discrete = |named: &&Named| named.model.family().is_discrete() || named.model.family().is_ordinal();
    let with_likelihood = || models.iter().filter(|named| named.model.fit.likelihood().is_some());
    if let (Some(counts), Some(measures)) =
        (with_likelihood().find(is_discrete), with_likelihood().find(|named| !is_discrete(named)))
    {
        return refuse(format!(
            "{} gives a probability and {} a density, and the two cannot be compared; cv() compares their predictions",
            counts.name, measures.name
        ));
    }
    let intervals: Vec<_> = models.iter().zip(&scales).map(|(named, own)| own.intervals(&named.model)).collect();
    if let Some(other) = intervals.iter().position(|own| *own != intervals[0]) {
        return refuse(format!(
            "{} and {} differ in which rows are censored, or where: a censored row has a probability and an exact one a \
             density, and the two cannot be compared",
            first.name, models[other].name
        ));
    }
    let has_ends = |named: &&Named| named.model.family().is_ordered_beta();
    if let (Some(ordered), Some(other)) =
        (with_likelihood().find(has_ends), with_likelihood().find(|named| !has_ends(named)))
    {
        return refuse(format!(
            "{} gives a probability to an exact 0 or 1 and {} a density, and the two cannot be compared; cv() compares \
             their predictions",
            ordered.name, other.name
        ));
    }
    let trials = |named: &Named| {
        named.model.sample.weights.as_ref().map_or(named.model.sample.len() as f64, |weights| sum(weights))
    };
    if let Some(other) = others
        .iter()
        .find(|other| is_discrete(other) && is_discrete(&first) && (trials(other) / trials(first) - 1.0).abs() > 1e-12)
    {
        return refuse(format!(
            "{} and {} differ in their weights or numbers of trials, so their likelihoods cannot be compared",
            first.name, other.name
        ));
    }
    if scales.iter().all(|other| other.steps[0].values == scales[0].steps[0].values || other.is_complement(&scales[0]))
    {
        return Comparability::SameScale;
    }
    let log_jacobians_to = |target: &ResponseScale| {
        scales.iter().map(|scales| scales.log_jacobian_to(target)).collect::<Option<Vec<f64>>>()
    };
    let Some((target, log_jacobians)) =
        scales[0].steps.iter().find_map(|target| Some((target, log_jacobians_to(target)?)))
    else {
        let is_apart =
            |index: &usize| scales[0].steps.iter().all(|target| scales[index + 1].log_jacobian_to(target).is_none());
        let other = &others[(0..others.len()).find(is_apart).unwrap_or(0)];
        let [a, b] = [first, other].map(|named| format!("{} is of {}", named.name, named.model.sample.response.label));
        return refuse(format!(
            "the models describe different values ({a}, {b}), so their likelihoods cannot be compared"
        ));
    };
    match models.iter().zip(&log_jacobians).find(|(_, log_jacobian)| !log_jacobian.is_finite()) {
        Some((named, _)) => refuse(format!(
            "{} has a zero or infinite derivative at a value of {}, as a root has at zero, so {} has no likelihood on that scale; shift the values first",
            named.model.sample.response.label, target.name, named.name
        )),
        None => Comparability::Transformed(target.name.into(), log_jacobians),
    }
}

/// A response on its own scale and on each that it was transformed from, with its rows in the order of their numbers.
struct Scales<'a> {
    rows: Vec<usize>,
    /// Where each of those rows is in the sample.
    order: Rows,
    /// Whether the response has two outcomes, either of which could be the event.
    has_two_outcomes: bool,
    steps: Vec<ResponseScale<'a>>,
}

struct ResponseScale<'a> {
    name: &'a str,
    values: Numbers,
    log_jacobian: f64,
}

impl<'a> Scales<'a> {
    fn new(model: &'a Model) -> Self {
        let response = &model.sample.response;
        let mut rows = model.sample.row_numbers().collect::<Vec<_>>();
        let mut sorted = Rows::All(rows.len());
        if !rows.is_sorted() {
            sorted = order(&rows.iter().map(|&row| row as f64).collect::<Vec<_>>()).into_iter().collect();
            rows.sort_unstable();
        }
        let mut steps =
            vec![ResponseScale { name: &response.label, values: sorted.pick(&response.values), log_jacobian: 0.0 }];
        for transform in response.transforms() {
            let log_jacobian = steps[steps.len() - 1].log_jacobian + transform.log_jacobian;
            steps.push(ResponseScale { name: &transform.name, values: sorted.pick(&transform.values), log_jacobian });
        }
        let is_zero_or_one = || model.family().is_linear() && response.values.iter().all(|&y| y == 0.0 || y == 1.0);
        Scales { rows, order: sorted, has_two_outcomes: model.is_binomial() || is_zero_or_one(), steps }
    }

    /// The position and the ends of each censored row.
    fn intervals(&self, model: &Model) -> Vec<(usize, [f64; 2])> {
        let Some(all) = &model.sample.response.intervals else { return Vec::new() };
        self.order.iter().map(|row| all[row]).enumerate().filter(|(_, [low, high])| low < high).collect()
    }

    /// Whether both are of one outcome on the same rows, and the event of one is the other's failure.
    fn is_complement(&self, other: &Scales) -> bool {
        const ROUNDING: f64 = 1e-12;
        let mut pairs = self.steps[0].values.iter().zip(other.steps[0].values.iter());
        self.has_two_outcomes
            && other.has_two_outcomes
            && self.rows == other.rows
            && self.steps[0].values != other.steps[0].values
            && pairs.all(|(a, b)| (a + b - 1.0).abs() < ROUNDING)
    }

    fn log_jacobian_to(&self, target: &ResponseScale) -> Option<f64> {
        self.steps.iter().find(|step| step.values == target.values).map(|step| step.log_jacobian)
    }
}

/// Whether two models are of one binary outcome, and take opposite values of it for the event.
pub fn have_opposite_events(a: &Model, b: &Model) -> bool {
    Scales::new(a).is_complement(&Scales::new(b))
}

/// Whether two models have the same response and the same fitted values on the same rows.
pub fn fit_alike(a: &Model, b: &Model) -> bool {
    /// The tolerance as a share of the range of the response; iterative fits agree no better.
    const TOLERANCE: f64 = 1e-6;
    let [first, second] = [a, b].map(Scales::new);
    let is_flipped = first.is_complement(&second);
    let (low, high) = range(&a.sample.response.values);
    let agree = |(i, j): (usize, usize)| {
        let other = if is_flipped { 1.0 - b.fitted[j] } else { b.fitted[j] };
        (a.fitted[i] - other).abs() <= TOLERANCE * (high - low)
    };
    first.rows == second.rows
        && (is_flipped || first.steps[0].values == second.steps[0].values)
        && first.order.iter().zip(second.order.iter()).all(agree)
}

/// The models refitted on only the rows that all of them used.
pub fn on_common_rows(models: &[Named], progress: &Progress) -> Result<Vec<Named>> {
    let mut uses = vec![0; models.iter().map(|named| named.model.data().rows_read).max().unwrap_or(0) + 1];
    models.iter().flat_map(|named| named.model.sample.row_numbers()).for_each(|row| uses[row] += 1);
    let common = uses.iter().filter(|&&count| count == models.len()).count();
    if common == 0 {
        bail!("the models have no row in common");
    }
    let refit = |named: &Named| {
        let Named { name, model } = named;
        if model.sample.len() == common {
            return Ok(named.clone());
        }
        let rows = model.sample.rows.iter().filter(|&position| uses[model.data().row_number(position)] == models.len());
        let model = model.refit_on(&rows.collect(), progress).map_err(|error| error.within(name))?;
        Ok(Named { name: name.clone(), model: Arc::new(model) })
    };
    models.iter().map(refit).collect()
}

/// What each coefficient multiplies, in the order of its name.
pub fn components(model: &Model) -> Vec<Vec<Component>> {
    match model.design() {
        Ok(design) => design.components.clone(),
        Err(_) => model.estimates.names.iter().map(|name| vec![Component::plain(name)]).collect(),
    }
}

/// What each coefficient measures, which is the same for `a:b` and `b:a`.
pub fn quantities(model: &Model) -> Vec<BTreeSet<Component>> {
    components(model).into_iter().map(BTreeSet::from_iter).collect()
}

fn is_restricted(model: &Model) -> bool {
    model.fit.likelihood().is_some_and(|likelihood| likelihood.is_restricted)
}

/// Restricted likelihoods can only be set against others of the same fixed effects and response.
fn needs_refitting(models: &[Named], progress: &Progress) -> bool {
    let fixed = |model: &Model| {
        let all = quantities(model);
        let names: BTreeSet<_> = model.estimates.estimated.iter().map(|&column| all[column].clone()).collect();
        // A name can stand for other values after `mutate`; a sum over each column tells.
        let sums = model.fit.gradient().transposed_times(|row| (row as f64).sin(), progress).map(sorted);
        (names, sums.ok(), model.design().ok().map(|design| design.offsets.clone()))
    };
    let rivals: Vec<&Model> =
        models.iter().map(|named| &*named.model).filter(|model| model.fit.likelihood().is_some()).collect();
    let is_alike = |pair: &[&Model]| {
        pair.iter().all(|model| is_restricted(model))
            && pair[0].sample.response.values == pair[1].sample.response.values
            && fixed(pair[0]) == fixed(pair[1])
    };
    rivals.iter().any(|model| is_restricted(model)) && !rivals.windows(2).all(is_alike)
}

/// The models, fitted again by maximum likelihood where that lets them be compared.
pub fn on_one_likelihood(models: &[Named], progress: &Progress) -> Result<(Vec<Named>, Option<Note>)> {
    if !needs_refitting(models, progress) || matches!(comparability(models), Comparability::None(_)) {
        return Ok((models.to_vec(), None));
    }
    let refit = |named: &Named| {
        let Named { name, model } = named;
        if !is_restricted(model) {
            return Ok(named.clone());
        }
        Ok(Named { name: name.clone(), model: model.unrestricted(progress).map_err(|error| error.within(name))? })
    };
    let names = listing(models.iter().filter(|named| is_restricted(&named.model)).map(|named| &named.name), 6);
    let message = format!(
        "{names}: fitted again by maximum likelihood, since REML compares only fits of the same fixed effects and response"
    );
    Ok((models.iter().map(refit).collect::<Result<_>>()?, Some(Note::info("refitted_ml", message))))
}
