//! Cross-validation: how well a model predicts rows that it was not fitted on.

use rayon::prelude::*;

use super::selection::{searched_data, select_again};
use crate::data::{Column, Labels, Rows};
use crate::error::{Result, counted};
use crate::lang::{Expr, Op};
use crate::model::{FULL_LEVERAGE, Interval, Model, Spec, is_labels_in};
use crate::num::summary::{assign_folds, mean, present};
use crate::progress::Progress;
use crate::report::{Format, Note, Report, Stat};
use crate::{bail, error};

/// The most folds, since each takes a fit.
const MOST_FOLDS: usize = 5_000;

/// The errors of predicting each row from the folds that it is not in.
pub struct CrossValidation<'a> {
    model: &'a Model,
    folds: usize,
    /// The prediction errors on the original scale of the response, for the rows that can be predicted.
    errors: Vec<f64>,
}

/// K-fold cross-validation; with no `folds`, leave-one-out.
pub fn cross_validate<'a>(
    model: &'a Model,
    folds: Option<usize>,
    seed: u64,
    progress: &Progress,
) -> Result<CrossValidation<'a>> {
    let n = model.sample.len();
    let response = &model.sample.response;
    let folds = folds.unwrap_or(n).min(n);
    // A spline's knots, and anything else that is learned and changes the span of the columns, move with the rows.
    let learns = model.spec.formula.any(&|part| {
        ["ns", "cut", "fct_lump_n", "fct_lump_min"].iter().any(|name| part.as_call(name).is_some())
            || crate::data::eval::is_summary(part)
    });
    let is_fixed = model.spec.search.is_none() && (!learns || n > MOST_FOLDS);
    let predictions = if folds == n && model.spec.parts.is_least_squares() && is_fixed {
        let rows = response.values.iter().zip(model.residuals()).zip(model.leverage(progress)?);
        rows.map(|((y, residual), h)| if h > FULL_LEVERAGE { f64::NAN } else { y - residual / (1.0 - h) }).collect()
    } else if folds > MOST_FOLDS {
        return Err(
            error!("{folds} folds would take as many fits, and the limit is {MOST_FOLDS}").hint("use folds = 10")
        );
    } else {
        refitting(model, folds, seed, progress)?
    };
    let predictions = response.back_transform(&predictions);
    let observed = response.original().1;
    let errors = present(&observed.iter().zip(&predictions).map(|(y, fit)| y - fit).collect::<Vec<_>>());
    if errors.is_empty() {
        bail!("no row can be predicted from the others");
    }
    Ok(CrossValidation { model, folds, errors })
}

impl CrossValidation<'_> {
    pub fn report(self) -> Report {
        let CrossValidation { model, folds, errors } = self;
        let n = model.sample.len();
        let name = model.sample.response.original().0;
        let average = |f: fn(f64) -> f64| mean(&errors.iter().map(|&error| f(error)).collect::<Vec<_>>());
        let message = format!(
            "{} cannot be predicted from the others, as where a level occurs only there, and count in neither figure",
            counted(n - errors.len(), "row")
        );
        Report::new(if folds == n {
            "Leave-one-out cross-validation".into()
        } else {
            format!("Cross-validation in {folds} folds")
        })
        .lead([format!("Errors of prediction on the scale of {name}.")])
        .lead(model.spec.search.as_ref().map(|_| "The search for the terms is repeated within each fold.".into()))
        .lead(model.spec.parts.has_tuned_penalty().then(|| "λ is chosen again within each fold.".into()))
        .stats([
            Stat::new("rmse", "RMSE", average(|error| error * error).sqrt()),
            Stat::new("mae", "MAE", average(f64::abs)),
            Stat::count("n", "n", errors.len()),
            Stat::unlabelled("folds", folds as f64).format(Format::Exact),
        ])
        .notes((errors.len() < n).then(|| Note::warning("not_predicted", message)))
    }
}

fn refitting(model: &Model, folds: usize, seed: u64, progress: &Progress) -> Result<Vec<f64>> {
    let rows = &model.sample.rows;
    let fold_of = assign_folds(model.sample.len(), folds, seed);
    let data = searched_data(model);
    let spec = with_frozen_response(model, progress)?;
    let factors = fixed_factors(model);
    let predict_fold = |fold: usize| -> Result<Vec<(usize, f64)>> {
        progress.check()?;
        let quiet = progress.quiet();
        let in_fold = |error: error::Error| error.within(format_args!("fold {}", fold + 1));
        let training = rows.take(&Rows::keeping(rows.len(), |index| fold_of[index] != fold));
        let training_data = data.try_take(&training, progress)?.shared();
        let spec = select_again(&spec, &training_data, &quiet).map_err(in_fold)?;
        // A row cannot be predicted if it has a level that no training row has.
        let right = spec.formula.as_formula().map_or(&spec.formula, |(_, right)| right);
        let factors = factors.iter().filter(|(name, _)| right.find_name(name).is_some());
        let counted: Vec<_> = factors.map(|(_, factor)| (factor, factor.counts(&training))).collect();
        let is_seen =
            |row: usize| counted.iter().all(|(factor, counts)| counts.get(factor.codes[row] as usize) != Some(&0));
        let held_out = Rows::keeping(rows.len(), |index| fold_of[index] == fold && is_seen(rows.get(index)));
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
    let predictors = model.predictors();
    let is_factor = |column: &&Column| {
        let is_predictor = predictors.iter().any(|predictor| predictor.name == column.name);
        let is_searched =
            |variable: &&Expr| variable.find_name(&column.name).is_some() && is_labels_in(variable, column);
        (is_predictor && model.treats_as_factor(column)) || searched.iter().any(is_searched)
    };
    model.data().loaded().filter(is_factor).map(|column| (&*column.name, column.values.to_labels())).collect()
}
