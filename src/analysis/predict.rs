//! The table of predictions.

use indexmap::IndexSet;

use super::overview::{field, long_table};
use crate::data::Dataset;
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::model::{Interval, Link, Model, percent};
use crate::num::summary::range;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Note, Report};

/// No screen has room for more predictors than this beside the predictions.
const MOST_SHOWN_INPUTS: usize = 100;

#[derive(Clone, Copy)]
pub struct PredictOptions {
    /// No interval, one, or the confidence interval and then the prediction interval.
    pub intervals: &'static [Interval],
    pub level: f64,
    pub on_link: bool,
}

pub fn predict(model: &Model, data: Option<&Dataset>, wanted: PredictOptions, progress: &Progress) -> Result<Report> {
    let PredictOptions { intervals, level, on_link } = wanted;
    let classes = model.thresholds().filter(|_| !on_link);
    let with_interval = |interval| match on_link {
        true => model.predict_link(data, interval, level, progress),
        false if let Some(thresholds) = &classes => {
            model.predict_classes(thresholds, data, (interval, level), progress)
        }
        false => model.predict(data, interval, level, progress),
    };
    let interval = intervals.first().copied();
    let prediction = with_interval(interval.unwrap_or(Interval::Confidence))?;
    let single = intervals.get(1).copied().map(with_interval).transpose()?;
    let response = &model.sample.response;
    // With classes, each row of the data has a row of the table for each.
    let labels = classes.as_ref().map(|thresholds| &thresholds.ratings.labels);
    let repeats: Option<Vec<usize>> = labels.map(|own| (0..prediction.fit.len()).map(|at| at / own.len()).collect());
    let repeated = |field: Field| if let Some(rows) = &repeats { field.take(rows) } else { field };
    let se_fit = Field::numbers("se_fit", prediction.se_fit.clone()).label("std.err");
    let se_fit = if model.require_standard_errors().is_ok() { se_fit.optional() } else { se_fit.hidden() };
    let mut results = vec![Field::numbers("fit", prediction.fit.clone()), se_fit];
    let mut lead = Vec::new();
    if let Some(labels) = labels {
        let each: Vec<usize> = (0..prediction.fit.len()).map(|at| at % labels.len()).collect();
        results.insert(0, Field::texts("level", labels).take(&each));
        lead.push("Each fit is the probability of that level.".to_owned());
    }
    let is_median = model.family().is_for_censoring() && !on_link;
    lead.extend(is_median.then(|| "Each fit is a median.".to_owned()));
    if let Some(interval) = interval {
        results.extend([
            Field::numbers("lower", prediction.lower.clone()),
            Field::numbers("upper", prediction.upper.clone()),
        ]);
        let subject = match interval {
            Interval::Prediction => "one new observation",
            _ if labels.is_some() => "the probability",
            _ if is_median => "the median",
            _ => "the mean",
        };
        lead.push(format!("The {} intervals are for {subject}.", percent(level)));
    }
    let prediction_interval = |scale: &str, lower, upper, [low, high]: [&str; 2]| {
        [
            Field::numbers(format!("lower_prediction{scale}"), lower).label(low),
            Field::numbers(format!("upper_prediction{scale}"), upper).label(high),
        ]
    };
    if let Some(single) = &single {
        results.extend(prediction_interval("", single.lower.clone(), single.upper.clone(), ["new lower", "new upper"]));
        lead.push("Those marked new are for one new observation.".into());
    }
    if let Some(transform) = response.transforms().first().filter(|_| !on_link || model.link() == Link::Identity) {
        let names = [("fit_original", transform.name.as_str()), ("lower_original", "from"), ("upper_original", "to")];
        let original =
            names.into_iter().zip(model.back_transform(&prediction)).take(if interval.is_some() { 3 } else { 1 });
        let mut original = original.map(|((name, label), values)| Field::numbers(name, values).label(label));
        results.extend(original.next().map(Field::of_column).into_iter().chain(original));
        if let Some([_, lower, upper]) = single.as_ref().map(|single| model.back_transform(single)) {
            results.extend(prediction_interval("_original", lower, upper, ["new from", "new to"]));
        }
        lead.push(format!("Taken back to the scale of {}, the fit is a median, not a mean.", transform.name));
    }
    let outside = data.map(|data| extrapolations(model, data, progress)).transpose()?;
    let count = outside.iter().flatten().filter(|&&outside| outside).count();
    results.extend(
        outside
            .map(|outside| repeated(Field::logicals("extrapolation", outside)))
            .map(|field| if count > 0 { field } else { field.hidden() }),
    );
    let message = format!(
        "{} outside the data that the model was fitted on, where nothing vouches for it",
        counted(count, "row") + if count == 1 { " lies" } else { " lie" }
    );
    let inputs: Vec<Field> = match data {
        None => vec![Field::counts("row", model.sample.row_numbers())],
        Some(data) => {
            // Groups and coordinates are not predictors, but they tell the rows apart as well.
            let kind = &model.spec.parts;
            let right = model.spec.formula.as_formula().map(|(_, right)| right);
            let places = kind.coordinates().into_iter().flat_map(|coordinates| &coordinates.axes);
            let others = right.into_iter().chain(places).chain(kind.independent_by()).flat_map(Expr::names);
            let others = others.filter(|name| model.data().find(name).is_some_and(|own| own.name() == *name));
            let names: IndexSet<&str> = model.predictors().iter().map(|column| &*column.name).chain(others).collect();
            let columns = names.into_iter().filter_map(|name| data.find_loaded(name));
            let is_free = |name: &str| results.iter().all(|result| result.name != name);
            columns
                .filter(|column| is_free(&column.name))
                .map(|column| field(&column.name, &column.values))
                .enumerate()
                .map(|(index, field)| if index < MOST_SHOWN_INPUTS { field.optional() } else { field.hidden() })
                .collect()
        }
    };
    let subject = model.fit.generalized().and_then(|generalized| generalized.event.as_ref()).unwrap_or(&response.label);
    lead.extend((on_link && model.link() != Link::Identity).then(|| format!("On the {} scale.", model.link().name())));
    let origin = response.ratings.as_ref().filter(|_| on_link).map(|ratings| ratings.origin());
    lead.extend(origin.map(|origin| format!("Its zero is {origin}.")));
    lead.extend(model.part_on_link().filter(|_| on_link).map(|part| format!("These are for {part}.")));
    let (table, excerpt) = long_table("predictions", inputs.into_iter().map(repeated).chain(results).collect());
    Ok(Report::new(format!("Predictions of {subject}"))
        .lead(lead)
        .table(table)
        .notes(single.unwrap_or(prediction).notes)
        .notes((count > 0).then(|| Note::warning("extrapolation", message)))
        .notes(model.caveats().filter(|note| interval.is_some() || note.code == "alphabetical_order"))
        .notes(model.notes.iter().filter(|note| labels.is_some() && note.code == "separation").cloned())
        .notes(excerpt))
}

/// Whether each row lies outside the range of a predictor, or has a greater leverage `x'(X'X)^-1 x` than any row of the
/// data (Cook 1979, JASA 74, 169-174). Leverage finds combinations that never occurred, though each value did.
fn extrapolations(model: &Model, data: &Dataset, progress: &Progress) -> Result<Vec<bool>> {
    const ROUNDING: f64 = 1e-8;
    let mut outside = vec![false; data.rows()];
    let is_factor = model.factor_test();
    let numbers: Vec<_> = model.predictors().into_iter().filter(|column| !is_factor(column)).collect();
    if numbers.len() > 1 && model.fit.matrix().is_some() && model.estimates.has_factor() {
        let whitener = &model.estimates.r_factor.whitener;
        let new = model.fit.linearize(model, &model.scope(data, progress))?;
        let furthest = range(&model.fit.gradient().measure_rows(whitener, progress, |z| dot(z, z))?).1;
        outside = new.gradient.measure_rows(whitener, progress, |z| dot(z, z) > furthest * (1.0 + ROUNDING))?;
    }
    // An exposure in an offset may have any size.
    let in_terms: Result<IndexSet<&str>> =
        model.design().map(|design| design.variables.iter().flat_map(|own| own.source.names()).collect());
    let is_in_terms = |name: &str| {
        in_terms.as_ref().map_or(true, |names| names.contains(name))
            || model
                .spec
                .parts
                .zero
                .iter()
                .chain(&model.spec.parts.dispersion)
                .any(|terms| terms.names().contains(&name))
    };
    for column in numbers.into_iter().filter(|column| is_in_terms(&column.name)) {
        if let (Some(own), Some(new)) =
            (column.values.as_numbers(), data.find_loaded(&column.name).and_then(|new| new.values.as_numbers()))
        {
            let (low, high) = range(&model.sample.rows.pick(own));
            outside.iter_mut().zip(new.iter()).for_each(|(outside, &value)| *outside |= value < low || value > high);
        }
    }
    Ok(outside)
}
