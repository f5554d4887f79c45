//! Inverse prediction: the value of a predictor at which the fit reaches a given response, with the values at which its
//! band does as limits (Fieller 1954, JRSS B 16, 175-185; the inversion interval of R's `investr::invest`).

mod curve;
mod report;

use indexmap::IndexMap;

use super::held::Held;
use super::typical::{commonest, two_values, typical};
use crate::data::Column;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::Expr;
use crate::model::{CorrelationStructure, Interval, Model, is_labels_in};
use crate::progress::Progress;
use crate::report::Note;
use curve::{Bracket, Curve};

pub struct CalibrationRequest {
    /// The readings, on the original scale of the response.
    pub y: Vec<f64>,
    /// The name of the predictor to solve for; left out, the only number of over two values that `at` does not hold.
    pub x: Option<String>,
    /// The values of other columns, each with one value or several.
    pub at: Vec<Column>,
    /// Left out, a new reading's band where the model has one, else the mean's.
    pub interval: Option<Interval>,
    pub level: f64,
}

/// One place where the fit reaches a reading. A reading that it never reaches has one, of NaN.
pub struct Crossing {
    pub y: f64,
    /// The position of the held values in [`Calibration::held`].
    pub held: usize,
    pub estimate: f64,
    /// NaN on a side where the band never leaves the reading.
    pub limits: [f64; 2],
    /// Whether the estimate lies outside the range of the predictor.
    pub is_outside: bool,
}

/// The result of `calibrate`.
pub struct Calibration<'a> {
    model: &'a Model,
    pub x: &'a Column,
    pub crossings: Vec<Crossing>,
    pub held: Vec<Held>,
    /// The other predictors, at their typical values.
    pub typical: Held,
    pub interval: Interval,
    level: f64,
    /// The fit along `x` under each of `held`.
    curves: Vec<Curve<'a>>,
    notes: Vec<Note>,
}

pub fn calibrate<'a>(model: &'a Model, request: &CalibrationRequest, progress: &Progress) -> Result<Calibration<'a>> {
    if let Some(part) = model.part_on_link() {
        let why = format!("has a predictor only for {part}, which a reading cannot be taken back to");
        return Err(model.spec.parts.refusal(&why, "predict() gives the mean along a predictor"));
    }
    if model.has_own_mean() {
        let why = "has a predictor only for a latent variable, which a reading cannot be taken back to";
        return Err(model.spec.parts.refusal(why, "curves() draws the fit along a predictor"));
    }
    model.require_rowwise_terms(progress)?;
    let x = unknown_predictor(model, request)?;
    // Weights, groups and coordinates may be held too, though a prediction can do without them.
    let call = model.spec.call();
    let response = model.spec.formula.as_formula().and_then(|(left, _)| left).map_or(Vec::new(), Expr::names);
    let mut allowed = call.names();
    allowed.retain(|name| *name != x.name && !response.contains(name) && model.data().find(name).is_some());
    if request.at.iter().any(|column| column.name == x.name) {
        return Err(error!("`{}` is what is solved for, so `at` cannot hold it", x.name));
    }
    let held = Held::combinations(model, &request.at, &allowed, progress)?;
    let usual = if model.has_prediction_interval() { Interval::Prediction } else { Interval::Confidence };
    let interval = request.interval.unwrap_or(usual);
    let mut others = typical_values(model, interval);
    others.retain(|own| own.name != x.name && !held[0].holds(&own.name));
    let typical = Held { columns: others, ..Held::default() };
    let targets = request.y.iter().map(|&y| on_link_scale(model, y)).collect::<Result<Vec<f64>>>()?;

    progress.stage("calibrating", held.len());
    let quiet = progress.quiet();
    let mut crossings = Vec::new();
    let mut curves = Vec::new();
    let mut notes = Vec::new();
    for (place, values) in held.iter().enumerate() {
        let all = Held { columns: [&values.columns[..], &typical.columns].concat(), ..Held::default() };
        let curve = Curve::new(model, x, all, (interval, request.level), &quiet)?;
        let found = solve(&curve, &targets, &quiet)?;
        let estimates: Vec<f64> = found.iter().map(|own| own.1).filter(|estimate| estimate.is_finite()).collect();
        let there = (!estimates.is_empty()).then(|| curve.predict(&estimates, &quiet)).transpose()?;
        notes.extend(there.into_iter().flat_map(|prediction| prediction.notes));
        crossings.extend(found.into_iter().map(|(reading, estimate, limits)| Crossing {
            y: request.y[reading],
            held: place,
            estimate,
            limits,
            is_outside: estimate < curve.span.0 || estimate > curve.span.1,
        }));
        curves.push(curve);
        progress.advance(1)?;
    }
    for note in notes.iter_mut().filter(|note| note.code == "unknown_weights") {
        note.message = "no limits where the weight of a new reading is unknown: give its columns in at =, or use \
            interval = \"confidence\""
            .into();
    }
    for note in notes.iter_mut().filter(|note| note.code == "average_group") {
        note.message = "the fit is that of an average group; at = names one".into();
    }
    notes.dedup();
    Ok(Calibration { model, x, crossings, held, typical, interval, level: request.level, curves, notes })
}

/// A typical value of each predictor, and of each column on which the variance of a new reading depends.
fn typical_values(model: &Model, interval: Interval) -> Vec<Column> {
    let parts = &model.spec.parts;
    let unstructured = parts.correlation.iter().filter(|own| own.structure == CorrelationStructure::Unstructured);
    let visits: Vec<&str> = unstructured.flat_map(|own| own.time.names()).collect();
    let of_variance = parts.dispersion.iter().flat_map(Expr::names).chain(visits.iter().copied());
    let of_variance = of_variance.filter(|_| interval == Interval::Prediction);
    let columns = model.predictors().into_iter().chain(of_variance.filter_map(|name| model.data().find_loaded(name)));
    let columns: IndexMap<&str, &Column> = columns.map(|column| (column.name.as_str(), column)).collect();
    let value = |column: &Column| {
        let has_own_variances = visits.contains(&column.name.as_str())
            || parts.dispersion.as_ref().is_some_and(|terms| is_labels_in(terms, column));
        if has_own_variances { commonest(model, column) } else { typical(model, column) }
    };
    columns.into_values().map(value).collect()
}

/// The numbers among a model's predictors, any of which can be solved for.
pub fn solvable(model: &Model) -> Vec<&Column> {
    let is_solvable = |column: &&Column| !model.treats_as_factor(column) && !model.is_only_in_offsets(&column.name);
    model.predictors().into_iter().filter(is_solvable).collect()
}

fn unknown_predictor<'a>(model: &'a Model, request: &CalibrationRequest) -> Result<&'a Column> {
    let numbers = solvable(model);
    if numbers.is_empty() {
        let why = "has no number among its predictors to solve for";
        return Err(model.spec.parts.refusal(why, "means() gives the response at each level"));
    }
    let names = || numbers.iter().map(|column| column.name.as_str());
    if let Some(name) = &request.x {
        let column = model.data().find_loaded(name).filter(|column| names().any(|own| own == column.name));
        return column.ok_or_else(|| Error::unknown("numeric predictor", name, names()));
    }
    let is_free = |column: &&&Column| {
        request.at.iter().all(|held| held.name != column.name) && two_values(model, column).is_none()
    };
    match (&numbers[..], &numbers.iter().filter(is_free).collect::<Vec<_>>()[..]) {
        (&[only], _) | (_, &[&only]) => Ok(only),
        _ => Err(error!("the model has several numbers to solve for: {}", listing(names(), 8))
            .hint(format!("choose one, as in x = {}", numbers[0].name))),
    }
}

/// The value of the predictor at which the fit is the reading `y`.
pub fn on_link_scale(model: &Model, y: f64) -> Result<f64> {
    let response = &model.sample.response;
    let mean = response.transforms().first().map_or(y, |transform| transform.apply(y));
    let eta = model.link().predictor(mean);
    if y.is_nan() || (eta.is_finite() && model.family().unmet_requirement(mean).is_none()) {
        return Ok(eta);
    }
    let error = error!("no fit of `{}` can be {y}", response.original().0);
    Err(if model.is_binomial() { error.hint("give a proportion between 0 and 1, such as 0.5") } else { error })
}

/// For each crossing: the position of its target, the estimate and the limits.
fn solve(curve: &Curve, targets: &[f64], progress: &Progress) -> Result<Vec<(usize, f64, [f64; 2])>> {
    let mut owners = Vec::new();
    let mut brackets = Vec::new();
    for (reading, &target) in targets.iter().enumerate() {
        progress.check()?;
        brackets.extend(curve.fit_brackets(target));
        owners.resize(brackets.len(), reading);
    }
    let roots = curve.roots(&brackets, |[fit, ..], target| fit - target, progress)?;
    let found = owners.into_iter().zip(roots).filter(|(_, root)| root.is_finite());
    let mut found: Vec<(usize, f64, [f64; 2])> = found.map(|(own, root)| (own, root, [f64::NAN; 2])).collect();
    for side in 0..2 {
        let sides = found.iter().enumerate().filter_map(|(index, &(reading, root, _))| {
            Some((index, curve.band_bracket(root, targets[reading], side == 1)?))
        });
        let (indices, brackets): (Vec<usize>, Vec<Bracket>) = sides.unzip();
        let limits = curve.roots(&brackets, curve::distance_from_band, progress)?;
        indices.into_iter().zip(limits).for_each(|(index, limit)| found[index].2[side] = limit);
    }
    let mut is_reached = vec![false; targets.len()];
    found.iter().for_each(|own| is_reached[own.0] = true);
    found.extend((0..targets.len()).filter(|&own| !is_reached[own]).map(|own| (own, f64::NAN, [f64::NAN; 2])));
    found.sort_by_key(|own| own.0);
    Ok(found)
}
