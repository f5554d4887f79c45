//! Cross-validation: how well a model predicts rows that it was not fitted on.

use std::collections::HashSet;

use rayon::prelude::*;

use super::roc::Roc;
use super::selection::{searched_data, select_again};
use crate::data::{Column, Dataset, Groups, Labels, Rows, Values};
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::{Expr, Op};
use crate::model::censoring::Censoring;
use crate::model::{Exponential, FULL_LEVERAGE, Interval, Model, NearbyFits, Spec, StandardErrors, is_labels_in};
use crate::num::summary::{assign_folds, mean, sum};
use crate::progress::Progress;
use crate::report::{Format, Note, Report, Stat};

/// The most folds, since each takes a fit.
const MOST_FOLDS: usize = 5_000;

/// Predictions of rows that the fit had not seen, beside what was observed, on the original scale of the response.
pub struct CrossValidation<'a> {
    model: &'a Model,
    held_out: HeldOut,
    observed: Vec<f64>,
    predicted: Vec<f64>,
    /// How many trials each row stands for, in a binary fit.
    trials: Vec<f64>,
    notes: Vec<Note>,
}

enum HeldOut {
    Rows { folds: usize },
    Groups { folds: usize, count: usize, name: String },
    TestSet,
}

/// K-fold cross-validation; with no `folds`, leave-one-out. Each of the `groups`, which split the rows of the sample,
/// stays within one fold.
pub fn cross_validate<'a>(
    model: &'a Model,
    folds: Option<usize>,
    groups: Option<&Groups>,
    seed: u64,
    progress: &Progress,
) -> Result<CrossValidation<'a>> {
    let n = model.sample.len();
    let response = &model.sample.response;
    let units = groups.map_or(n, Groups::len);
    let folds = folds.unwrap_or(units).min(units);
    if let Some(groups) = groups.filter(|_| units < 2) {
        return Err(error!("`{}` makes one group, so nothing is left to fit without it", groups.name()));
    }
    // A spline's knots, and anything else that is learned and changes the span of the columns, move with the rows.
    let learns = model.spec.formula.any(&|part| {
        ["ns", "cut", "fct_lump_n", "fct_lump_min"].iter().any(|name| part.as_call(name).is_some())
            || crate::data::eval::is_summary(part)
    });
    let is_fixed = groups.is_none() && model.spec.search.is_none() && (!learns || n > MOST_FOLDS);
    let predictions = if folds == n && model.spec.parts.is_least_squares() && is_fixed {
        let rows = response.values.iter().zip(model.residuals()).zip(model.leverage(progress)?);
        rows.map(|((y, residual), h)| if h > FULL_LEVERAGE { f64::NAN } else { y - residual / (1.0 - h) }).collect()
    } else if folds > MOST_FOLDS {
        return Err(
            error!("{folds} folds would take as many fits, and the limit is {MOST_FOLDS}").hint("use folds = 10")
        );
    } else {
        let fold_of = assign_folds(units, folds, seed);
        let by_group = groups.map(|groups| groups.of_row.iter().map(|&group| fold_of[group as usize]).collect());
        // Leaving out a row changes an estimated theta, which the nearby fits keep.
        let is_near = folds == n
            && is_fixed
            && !model.spec.parts.has_absorbed
            && !model.family().is(Exponential::NegativeBinomial);
        let nearby = if is_near { model.nearby_fits(progress)? } else { None };
        refitting(model, &by_group.unwrap_or(fold_of), folds, nearby.as_ref(), progress)?
    };
    let held_out =
        groups.map_or(HeldOut::Rows { folds }, |groups| HeldOut::Groups { folds, count: units, name: groups.name() });
    let trials: Vec<f64> = (0..n).map(|row| model.sample.weight(row)).collect();
    let observed = response.intervals.as_ref().map(|intervals| nearest_within(intervals, &predictions));
    let observed = observed.as_deref().unwrap_or(&response.original().1[..]);
    let mut result = CrossValidation::new(model, held_out, observed, &predictions, &trials);
    if result.observed.is_empty() {
        let error = error!("no row can be predicted from the others");
        let hint = |groups: &Groups| {
            format!(
                "a fit cannot predict a new level of a fixed term, so leave `{}` out of it or make it random",
                groups.name()
            )
        };
        return Err(Error { hint: groups.map(hint), ..error });
    }
    let lost = n - result.observed.len();
    let message = format!(
        "{} cannot be predicted from the others, as where a level occurs only there, and count in no figure",
        counted(lost, "row")
    );
    result.notes.extend((lost > 0).then(|| Note::warning("not_predicted", message)));
    result.notes.extend(groups.filter(|groups| (0..units).any(|group| groups.has_missing_key(group))).map(|groups| {
        Note::warning("missing_group", format!("the rows where {} is missing are held out together", groups.name()))
    }));
    Ok(result)
}

/// Scores the fit as it is on other rows.
pub fn on_test_set<'a>(model: &'a Model, data: &Dataset, progress: &Progress) -> Result<CrossValidation<'a>> {
    let mut known = data.clone();
    let (unseen, unseen_notes) = replace_unseen_levels(model, &mut known, progress)?;
    let mut prediction = model.predict(Some(&known), Interval::Confidence, model.spec.level, progress)?;
    unseen.into_iter().for_each(|row| prediction.fit[row] = f64::NAN);
    prediction.notes.extend(unseen_notes);
    let (observed, trials) =
        observed_in(model, data, &prediction.fit, progress).map_err(|error| error.within("newdata"))?;
    let mut result = CrossValidation::new(model, HeldOut::TestSet, &observed, &prediction.fit, &trials);
    if result.observed.is_empty() {
        return Err(error!("no row of newdata has both a response and a prediction"));
    }
    let lost = data.rows() - result.observed.len();
    let message = format!("{} of newdata left out, for want of a response or a prediction", counted(lost, "row"));
    result
        .notes
        .extend(prediction.notes.into_iter().chain((lost > 0).then(|| Note::warning("not_predicted", message))));
    Ok(result)
}

/// Gives the rows of a level that the fit has not seen the level of another row, so that the rest can be predicted in
/// their places. Returns those rows, and a warning for each factor. A factor with no known level is left to be refused.
fn replace_unseen_levels(model: &Model, data: &mut Dataset, progress: &Progress) -> Result<(Vec<usize>, Vec<Note>)> {
    let given = data.clone();
    let mut all = Vec::new();
    let mut notes = Vec::new();
    for variable in model.fit.matrix().iter().flat_map(|matrix| &matrix.design.variables) {
        let Some(levels) = variable.levels() else { continue };
        let labels = model.scope(&given, progress).column(&variable.source)?.to_labels();
        let known = labels.recode(levels.clone());
        let is_unseen = |row: usize| known.get(row).is_none() && labels.get(row).is_some();
        let unseen = Rows::keeping(given.rows(), is_unseen);
        let first_seen = (0..given.rows()).find(|&row| known.get(row).is_some());
        let Some(seen) = first_seen.filter(|_| !unseen.is_empty()) else { continue };
        let replaced: Rows = (0..given.rows()).map(|row| if is_unseen(row) { seen } else { row }).collect();
        for name in variable.source.names() {
            if let Some(column) = data.find(name).map(|column| column.take(&replaced)) {
                data.set(column);
            }
        }
        let new = listing(labels.used_in(&unseen).levels.iter(), 4);
        let message = format!("the fit has not seen {} = {new}, so it is scored on the other rows", variable.label);
        notes.push(Note::warning("unseen_level", message));
        all.extend(unseen.iter());
    }
    Ok((all, notes))
}

/// The response of each row of a test set, coded as in the fit and on its original scale, and its number of trials.
fn observed_in(model: &Model, data: &Dataset, predicted: &[f64], progress: &Progress) -> Result<(Vec<f64>, Vec<f64>)> {
    let response = &model.sample.response;
    let own = model.scope(model.data(), progress);
    let new = model.scope(data, progress);
    let written = model.spec.formula.as_formula().and_then(|(left, _)| left);
    let written = written.ok_or_else(|| error!("the formula has no response"))?;
    let numbers = |expr: &Expr| new.number_column(&own.freeze(expr)?);
    let weights = model.spec.weights.as_ref().filter(|_| model.is_binary()).and_then(|weights| numbers(weights).ok());
    let mut trials = weights.map_or(vec![1.0; data.rows()], |weights| weights.to_vec());
    let original = response.original().0;
    let observed: Vec<f64> = if let Some([successes, failures]) = written.as_call("cbind") {
        let successes = numbers(&successes.value)?;
        let totals: Vec<f64> = successes.iter().zip(numbers(&failures.value)?.iter()).map(|(a, b)| a + b).collect();
        trials.iter_mut().zip(&totals).for_each(|(trials, total)| *trials *= total);
        successes.iter().zip(totals).map(|(successes, total)| successes / total).collect()
    } else if let Some(censoring) = Censoring::new(written, false, &new)? {
        nearest_within(&censoring.checked(&Rows::All(data.rows()), None, &new)?, predicted)
    } else if let labels @ (Values::Text(_) | Values::Factor(_)) = own.column(written)? {
        let outcomes = labels.to_factor().used_in(&model.sample.rows).levels;
        let given = new.labels(written)?.used_in(&Rows::All(data.rows()));
        let unknown =
            |level: &String| error!("`{written}` is {level}, and the fit knows {}", listing(outcomes.iter(), 12));
        let code = |level: &String| {
            let score = |at: usize| response.ratings.as_ref().map_or(at as f64, |ratings| ratings.scores[at]);
            outcomes.iter().position(|own| own == level).map(score).ok_or_else(|| unknown(level))
        };
        given.spread(&given.levels.iter().map(code).collect::<Result<Vec<_>>>()?).to_vec()
    } else if !response.transforms().is_empty() && data.find(original).is_some() {
        new.number_column(&Expr::name(original))?.to_vec()
    } else {
        response.back_transform(&numbers(written)?)
    };
    let is_impossible = |y: f64| y.is_infinite() || (model.is_binomial() && !y.is_nan() && !(0.0..=1.0).contains(&y));
    match observed.iter().position(|&y| is_impossible(y)) {
        Some(row) => Err(error!("`{written}` cannot be {}, as it is in row {}", observed[row], data.row_number(row))),
        None => Ok((observed, trials)),
    }
}

/// The value in each interval that is nearest to its prediction, which is wrong only by as much as it lies outside.
fn nearest_within(intervals: &[[f64; 2]], predictions: &[f64]) -> Vec<f64> {
    let nearest = |(&[low, high], fit): (&[f64; 2], &f64)| if low <= high { fit.clamp(low, high) } else { f64::NAN };
    intervals.iter().zip(predictions).map(nearest).collect()
}

impl<'a> CrossValidation<'a> {
    /// Keeps the rows that have both values. The `predictions` are on the scale of the fit.
    fn new(model: &'a Model, held_out: HeldOut, observed: &[f64], predictions: &[f64], trials: &[f64]) -> Self {
        let predicted = model.sample.response.back_transform(predictions);
        let kept = Rows::keeping(observed.len(), |row| !(observed[row] - predicted[row]).is_nan() && trials[row] > 0.0);
        let [observed, predicted, trials] =
            [observed, &predicted, trials].map(|values| kept.iter().map(|row| values[row]).collect());
        CrossValidation { model, held_out, observed, predicted, trials, notes: Vec::new() }
    }

    /// The mean over the trials of minus the log of the probability that was given to the outcome.
    fn log_loss(&self) -> f64 {
        let loss = |share: f64, probability: f64| if share > 0.0 { -share * probability.ln() } else { 0.0 };
        let rows = self.observed.iter().zip(&self.predicted).zip(&self.trials);
        let losses: Vec<f64> = rows.map(|((&y, &p), trials)| trials * (loss(y, p) + loss(1.0 - y, 1.0 - p))).collect();
        sum(&losses) / sum(&self.trials)
    }

    pub fn report(self) -> Report {
        let CrossValidation { model, observed, predicted, .. } = &self;
        let errors = || observed.iter().zip(predicted).map(|(y, fit)| y - fit);
        let average = |f: fn(f64) -> f64| mean(&errors().map(f).collect::<Vec<_>>());
        let (title, folds) = match &self.held_out {
            &HeldOut::Rows { folds } if folds == model.sample.len() => {
                ("Leave-one-out cross-validation".into(), Some(folds))
            }
            &HeldOut::Rows { folds } => (format!("Cross-validation in {folds} folds"), Some(folds)),
            HeldOut::Groups { folds, count, name } => {
                (format!("Cross-validation in {folds} folds of the {count} groups of {name}"), Some(*folds))
            }
            HeldOut::TestSet => ("Test-set validation".into(), None),
        };
        let log_loss = model.is_binary().then(|| self.log_loss());
        let classification = log_loss.map(|log_loss| {
            let auc = Roc::of(observed, predicted, |row| self.trials[row]).map_or(f64::NAN, |roc| roc.auc);
            [Stat::new("log_loss", "log loss", log_loss), Stat::new("auc", "AUC", auc).format(Format::Decimals(4))]
        });
        let censored =
            "Each prediction is a median. A censored row counts only as far as that lies outside its interval.";
        let certain = "the log loss is infinite: a fit was certain of an outcome, as under separation, and was wrong";
        let repeated = [
            model.spec.search.as_ref().map(|_| "The search for the terms is repeated within each fold.".into()),
            model.spec.parts.has_tuned_penalty().then(|| "λ is chosen again within each fold.".into()),
        ];
        Report::new(title)
            .lead([format!("Errors of prediction on the scale of {}.", model.sample.response.original().0)])
            .lead(
                model
                    .sample
                    .response
                    .ratings
                    .as_ref()
                    .map(|own| format!("Each prediction is the {}.", own.mean_name())),
            )
            .lead(model.sample.response.intervals.as_ref().map(|_| censored.into()))
            .lead(repeated.into_iter().flatten().filter(|_| folds.is_some()))
            .stats([
                Stat::new("rmse", "RMSE", average(|error| error * error).sqrt()),
                Stat::new("mae", "MAE", average(f64::abs)),
            ])
            .stats(classification.into_iter().flatten())
            .stats([Stat::count("n", "n", observed.len())])
            .stats(folds.map(|folds| Stat::unlabelled("folds", folds as f64).format(Format::Exact)))
            .notes(self.notes.clone())
            .notes(log_loss.filter(|loss| loss.is_infinite()).map(|_| Note::warning("infinite_loss", certain)))
    }
}

fn refitting(
    model: &Model,
    fold_of: &[usize],
    folds: usize,
    nearby: Option<&NearbyFits>,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let rows = &model.sample.rows;
    let data = searched_data(model);
    let spec = with_frozen_response(model, progress)?;
    let factors = fixed_factors(model);
    let predict_fold = |fold: usize| -> Result<Vec<(usize, f64)>> {
        progress.check()?;
        if let Some(nearby) = nearby
            && let Some(index) = fold_of.iter().position(|&own| own == fold)
            && let Some(mean) = nearby.without_row(index)
        {
            return progress.advance(1).map(|()| vec![(index, model.sample.response.back_transform(&[mean])[0])]);
        }
        let quiet = progress.quiet();
        let in_fold = |error: Error| error.within(format_args!("fold {}", fold + 1));
        let training = rows.take(&Rows::keeping(rows.len(), |index| fold_of[index] != fold));
        let training_data = data.try_take(&training, progress)?.shared();
        let mut spec = select_again(&spec, &training_data, &quiet).map_err(in_fold)?;
        // Only the predictions are wanted, and a fold may have too few clusters for standard errors.
        spec.parts.standard_errors = StandardErrors::Classical;
        // A row cannot be predicted if it has a level that no training row has.
        let right = spec.formula.as_formula().map_or(&spec.formula, |(_, right)| right);
        let factors = factors.iter().filter(|(name, _)| right.find_name(name).or(right.find_name(".")).is_some());
        let counted: Vec<_> = factors.map(|(_, factor)| (factor, factor.counts(&training))).collect();
        let is_seen =
            |row: usize| counted.iter().all(|(factor, counts)| counts.get(factor.codes[row] as usize) != Some(&0));
        let absorbed = model.fit.absorbed().map(|absorbed| absorbed.has_levels_of(|index| fold_of[index] != fold));
        let is_held_out = |index: usize| fold_of[index] == fold && absorbed.as_ref().is_none_or(|seen| seen[index]);
        let held_out = Rows::keeping(rows.len(), |index| is_held_out(index) && is_seen(rows.get(index)));
        if held_out.is_empty() {
            return Ok(Vec::new());
        }
        let fit = spec.fit(&training_data, &quiet).map_err(in_fold)?;
        let predicted =
            fit.predict(Some(&data.take(&rows.take(&held_out))), Interval::Confidence, model.spec.level, &quiet)?.fit;
        progress.advance(1).map(|()| held_out.iter().zip(predicted).collect())
    };
    progress.stage("cross-validating", folds);
    // Large fits use the cores themselves, and each holds a copy of its rows.
    let together = if rows.len() > 100_000 { folds } else { 1 };
    let parts: Vec<_> = (0..folds).into_par_iter().with_min_len(together).map(predict_fold).collect::<Result<_>>()?;
    let mut predictions = vec![f64::NAN; rows.len()];
    parts.into_iter().flatten().for_each(|(index, prediction)| predictions[index] = prediction);
    Ok(predictions)
}

/// A response such as `scale(y)` must mean in every fold what it means to the whole fit, which takes it back.
fn with_frozen_response(model: &Model, progress: &Progress) -> Result<Spec> {
    let mut spec = model.spec.clone();
    if let Some((Some(response), right)) = model.spec.formula.as_formula()
        && !model.sample.response.transforms().is_empty()
    {
        spec.formula = Expr::binary(Op::Tilde, model.scope(model.data(), progress).freeze(response)?, right.clone());
    }
    Ok(spec)
}

/// The columns that are labels to the model, or to any model that its search could choose.
fn fixed_factors(model: &Model) -> Vec<(&str, Labels)> {
    let searched: Vec<&Expr> = model.spec.search.iter().flat_map(|path| &path.scope.variables).collect();
    let predictors: HashSet<&str> = model.predictors().into_iter().map(|column| &*column.name).collect();
    let treats_as_factor = model.factor_test();
    let is_factor = |column: &&Column| {
        let is_predictor = predictors.contains(&*column.name);
        let is_searched =
            |variable: &&Expr| variable.find_name(&column.name).is_some() && is_labels_in(variable, column);
        (is_predictor && treats_as_factor(column)) || searched.iter().any(is_searched)
    };
    model.data().loaded().filter(is_factor).map(|column| (&*column.name, column.values.to_labels())).collect()
}
