//! Average marginal effects: how much the mean response changes with a predictor, averaged over the model's rows, with
//! standard errors by the delta method. The definitions are those of R's `marginaleffects::avg_slopes`.

mod average;
mod focus;
mod report;
mod shifts;

use super::held::Held;
use crate::data::{Column, Groups, Rows};
use crate::error;
use crate::error::{Error, Result};
use crate::model::{Estimate, Model};
use crate::progress::Progress;
use average::{Average, Averager};
use focus::{Focus, Variation};

/// More rows than anyone reads, each of which holds a gradient.
const MOST_EFFECTS: usize = 100_000;

/// What `margins` is asked. The default is every predictor, over all the model's rows as they are.
#[derive(Default)]
pub struct MarginsRequest {
    /// The names of the predictors; with none, all of them.
    pub predictors: Vec<String>,
    /// The columns, on every row of the model's data, within whose groups to average.
    pub by: Vec<Column>,
    /// Columns to set in every row, each with one value or several.
    pub at: Vec<Column>,
    /// Whether to take the fit back through a transform of the response.
    pub on_original_scale: bool,
    /// Whether each row counts by its prior weight or its number of trials.
    pub is_weighted: bool,
    /// Two values of a number, whose difference in the response is wanted in place of the slope.
    pub between: Option<[f64; 2]>,
}

pub struct Effect {
    /// The column of the data, or the term that sorts it into classes.
    pub term: String,
    /// A level and the reference that it is set against. `None` for a slope.
    pub levels: Option<[String; 2]>,
    pub group: Option<String>,
    /// The position of the held values in [`Margins::held`].
    pub held: usize,
    pub estimate: Estimate,
    /// Why the estimate, or its standard error, is missing.
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    /// The effect needs a combination of values that the data do not estimate.
    NotEstimable,
    /// A term has no finite value or slope in some row.
    Undefined,
    /// The predictor is flat between jumps.
    NoSlope,
    /// The effect rests on an infinite estimate.
    Separation,
}

/// The result of `margins`.
pub struct Margins<'a> {
    model: &'a Model,
    pub effects: Vec<Effect>,
    pub held: Vec<Held>,
    /// What the effects are changes of, such as `log(yield)`, `median yield` or `P(low = 1)`.
    pub response: String,
    /// The name of the groups.
    by: Option<String>,
    /// The numbers along which the fit also jumps.
    jumping: Vec<String>,
    is_on_original_scale: bool,
    is_weighted: bool,
}

impl Effect {
    /// `slope`, or `b - a`.
    pub fn contrast(&self) -> String {
        self.levels.as_ref().map_or("slope".into(), |[level, reference]| format!("{level} - {reference}"))
    }
}

pub fn margins<'a>(model: &'a Model, request: &MarginsRequest, progress: &Progress) -> Result<Margins<'a>> {
    model.require_rowwise_terms(progress)?;
    let foci = chosen(model, &request.predictors)?
        .into_iter()
        .map(|column| Focus::new(model, column, request.between, progress));
    let foci: Vec<Focus> = foci.collect::<Result<_>>()?;
    let names: Vec<&str> = model.predictors().into_iter().map(|column| column.name.as_str()).collect();
    let held = Held::combinations(model, &request.at, &names, progress)?;
    let keys = request.by.iter().map(|key| key.try_take(&model.sample.rows, progress)).collect::<Result<Vec<_>>>()?;
    let groups = (!keys.is_empty()).then(|| Groups::new(&keys, model.sample.len(), progress)).transpose()?;
    let group_count = groups.as_ref().map_or(1, Groups::len);
    if foci.iter().map(Focus::settings).sum::<usize>() * held.len() * group_count > MOST_EFFECTS {
        return Err(
            error!("that would be more than {MOST_EFFECTS} effects").hint("name one predictor, or fewer groups")
        );
    }

    let response = &model.sample.response;
    let transform = response.transforms().first().filter(|_| request.on_original_scale);
    let averager = Averager { model, foci: &foci, transform, is_weighted: request.is_weighted, progress };
    progress.stage("averaging effects", held.len() * model.sample.len());
    let mut effects: Vec<Vec<Effect>> = foci.iter().map(|_| Vec::new()).collect();
    for (place, values) in held.iter().enumerate() {
        require_defined(model, values, &names, progress)?;
        for group in 0..group_count {
            let members = groups.as_ref().map_or(Rows::All(model.sample.len()), |all| all.members(group).collect());
            for ((focus, averages), effects) in foci.iter().zip(averager.over(&members, values)?).zip(&mut effects) {
                let label = groups.as_ref().map(|groups| groups.label(group));
                let own = effects_of(model, focus, averages, progress)?;
                effects.extend(own.into_iter().map(|effect| Effect { group: label.clone(), held: place, ..effect }));
            }
        }
    }
    let event = model.fit.generalized().and_then(|generalized| generalized.event.as_ref());
    Ok(Margins {
        model,
        effects: effects.into_iter().flatten().collect(),
        held,
        response: transform
            .map_or_else(|| event.unwrap_or(&response.label).clone(), |transform| format!("median {}", transform.name)),
        by: groups.as_ref().map(Groups::name),
        jumping: foci.iter().filter(|own| own.has_jumps && own.has_slope()).map(|own| own.term.clone()).collect(),
        is_on_original_scale: transform.is_some(),
        is_weighted: request.is_weighted,
    })
}

/// The predictors with these names. With none, all but the exposures in offsets.
fn chosen<'a>(model: &'a Model, names: &[String]) -> Result<Vec<&'a Column>> {
    names.iter().try_for_each(|name| model.require_not_absorbed(name))?;
    let mut predictors = model.predictors();
    if names.is_empty() {
        predictors.retain(|column| model.require_not_absorbed(&column.name).is_ok());
        predictors.retain(|column| !model.is_only_in_offsets(&column.name));
        return match predictors.is_empty() {
            true => Err(error!("the model has no predictor, so there is no effect to average")),
            false => Ok(predictors),
        };
    }
    let find = |name: &String| {
        let column = model.data().find_loaded(name).filter(|own| predictors.iter().any(|known| known.name == own.name));
        column.ok_or_else(|| Error::unknown("predictor", name, predictors.iter().map(|column| column.name.as_str())))
    };
    names.iter().map(find).collect()
}

/// Fails where the model cannot be worked out at the held values, as `log(x)` cannot at 0.
fn require_defined(model: &Model, held: &Held, names: &[&str], progress: &Progress) -> Result<()> {
    let quiet = progress.quiet();
    let mut row = model.data().only(names.to_vec()).try_take(&model.sample.rows.take(&Rows::All(1)), &quiet)?;
    held.set_in(&mut row);
    let failed = |_| error!("the model's terms are not finite at {}", held.label());
    let outcome = model.linearize(&row, &quiet).map(drop).map_err(failed);
    progress.check().and(outcome)
}

fn effects_of(model: &Model, focus: &Focus, mut averages: Vec<Average>, progress: &Progress) -> Result<Vec<Effect>> {
    let labels = if let Variation::Levels(labels, _) = &focus.variation { Some(labels) } else { None };
    if labels.is_some() {
        let reference = averages.remove(0);
        averages = averages.into_iter().map(|average| average.less(&reference)).collect();
    }
    let functions = averages.iter_mut().map(|average| (average.value, std::mem::take(&mut average.gradient)));
    let estimates = model.delta_method(functions.collect(), progress)?;
    let is_separated = model.estimates.separation.is_some();
    let effect = |(index, (average, mut estimate)): (usize, (&Average, Estimate))| {
        // Where every row is at its limit, nothing is left to vary.
        let is_saturated = is_separated && (estimate.std_error == 0.0 || estimate.value.is_infinite());
        let gap = match estimate.value.is_nan() {
            _ if labels.is_none() && !focus.has_slope() => Some(Gap::NoSlope),
            _ if average.is_undefined => Some(Gap::Undefined),
            _ if is_saturated || average.at_limits != [0; 2] => Some(Gap::Separation),
            true if model.rank() < model.estimates.names.len() => Some(Gap::NotEstimable),
            true => Some(if is_separated { Gap::Separation } else { Gap::Undefined }),
            false => None,
        };
        if gap.is_some() {
            let has_limit = gap == Some(Gap::Separation) && labels.is_some();
            estimate.value = if has_limit { average.value } else { f64::NAN };
            estimate.std_error = f64::NAN;
        }
        let levels = labels.map(|labels| [labels[index + 1].clone(), labels[0].clone()]);
        Effect { term: focus.term.clone(), levels, group: None, held: 0, estimate, gap }
    };
    Ok(averages.iter().zip(estimates).enumerate().map(effect).collect())
}
