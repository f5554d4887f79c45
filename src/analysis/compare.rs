//! The comparison table: several models side by side, with their likelihoods on one scale.

use std::collections::BTreeSet;

use super::Named;
use super::comparable::fit_alike;
use super::nested::df_field;
use super::side_by_side::{CommonScale, comparable_stats, distinct_options, statistic_of_each};
use crate::error::{Result, listing};
use crate::lang::Expr;
use crate::model::{Likelihood, Model, Parts};
use crate::num::normality::{SHAPIRO_MOST, Test, shapiro_wilk};
use crate::num::summary::{present, range, sum};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

/// Models side by side. Each vector has an entry for each model.
pub struct Comparison {
    /// The models as they are compared, which may be after a refit by maximum likelihood.
    common: CommonScale,
    /// The arguments in which a model differs from others.
    options: Vec<Option<String>>,
    is_ranked: Vec<bool>,
    /// NaN for a model that is not ranked.
    delta_aic: Vec<f64>,
    /// Akaike weights; NaN for a model that is not ranked, or that repeats another.
    weights: Vec<f64>,
    /// The earlier model that one repeats.
    same_as: Vec<Option<usize>>,
    rmse: Vec<f64>,
    normality: Vec<Test>,
}

fn criterion(likelihoods: &[Option<Likelihood>], of: fn(Likelihood) -> f64) -> Vec<f64> {
    likelihoods.iter().map(|likelihood| likelihood.map_or(f64::NAN, of)).collect()
}

pub fn compare(models: &[Named], progress: &Progress) -> Result<Comparison> {
    let options = distinct_options(models);
    let common = CommonScale::new(models, progress)?;
    let models = &common.models[..];
    let each = || models.iter().map(|named| &*named.model);
    // The likelihood of an exact fit is only as large as rounding lets it be.
    let has_maximum = |model: &Model| model.fit.likelihood().is_some_and(|own| own.is_maximum) && !model.is_exact();
    let is_ranked: Vec<bool> = each().map(|model| common.are_comparable && has_maximum(model)).collect();
    let aic = criterion(&common.likelihoods, Likelihood::aic);
    let ranking: Vec<f64> =
        aic.iter().zip(&is_ranked).map(|(&aic, &is_ranked)| if is_ranked { aic } else { f64::NAN }).collect();
    let delta_aic: Vec<f64> = ranking.iter().map(|aic| aic - range(&ranking).0).collect();
    let repeats = |index: usize, earlier: usize| {
        let [a, b] = [index, earlier].map(|place| &*models[place].model);
        have_one_likelihood(a, b) && covariance_structure(a) == covariance_structure(b) && fit_alike(a, b)
    };
    let same_as: Vec<Option<usize>> =
        (0..models.len()).map(|index| (0..index).find(|&earlier| repeats(index, earlier))).collect();
    // A model that is listed twice counts once in the Akaike weights.
    let support =
        |(delta, same_as): (&f64, &Option<usize>)| if same_as.is_none() { (-delta / 2.0).exp() } else { f64::NAN };
    let support: Vec<f64> = delta_aic.iter().zip(&same_as).map(support).collect();
    let total = sum(&present(&support));
    let weights = support.iter().map(|support| support / total).collect();
    let rmse = each().map(|model| rmse(model, common.scale.as_deref())).collect();
    let normality = each().map(residual_normality).collect();
    Ok(Comparison { common, options, is_ranked, delta_aic, weights, same_as, rmse, normality })
}

impl Comparison {
    pub fn report(self) -> Report {
        let Comparison { common, options, is_ranked, delta_aic, weights, same_as, rmse, normality } = self;
        let CommonScale { models, likelihoods, are_comparable, scale, notes } = common;
        let each = || models.iter().map(|named| &*named.model);
        let own: Vec<Option<Likelihood>> = each().map(|model| model.fit.likelihood()).collect();
        let unranked = models.iter().zip(is_ranked).filter(|(_, is_ranked)| are_comparable && !is_ranked);
        let unranked = listing(unranked.map(|(named, _)| &named.name), 6);
        let unranked = (!unranked.is_empty()).then(|| {
            Note::info(
                "not_ranked",
                format!("{unranked}: no maximized likelihood to rank by; cv() compares predictions"),
            )
        });
        let stats: Vec<_> = each().map(comparable_stats).collect();
        let stat = |name: &'static str| Field::numbers(name, statistic_of_each(&stats, name));
        let r_squared =
            statistic_of_each(&stats, "r_squared").into_iter().zip(statistic_of_each(&stats, "pseudo_r_squared"));
        let unless_empty = |field: Field| {
            if (0..models.len()).all(|row| field.cells.is_missing(row)) { field.hidden() } else { field }
        };
        let same_as = same_as.iter().map(|earlier| earlier.map(|earlier| models[earlier].name.clone()));
        let decimals = |name, label, values| Field::numbers(name, values).label(label).format(Format::Decimals(2));
        let own_aic = decimals("aic_fitted_scale", "own AIC", criterion(&own, Likelihood::aic));
        let kinds = Field::texts("kind", each().map(|model| model.spec.parts.label()));
        let fields = [
            Field::texts("model", models.iter().map(|named| &named.name)),
            Field::texts("formula", each().map(|model| model.spec.formula.to_string())),
            if each().any(|model| model.spec.parts != Parts::linear()) { kinds } else { kinds.hidden() },
            unless_empty(Field::optional_texts("options", options)),
            Field::counts("n", each().map(|model| model.sample.len())).optional(),
            df_field(
                "rank",
                each().map(
                    |model| if model.has_smooths() { model.effective_df() } else { model.coefficient_count() as f64 },
                ),
            )
            .label("k"),
            stat("df_residual").format(Format::Exact).hidden(),
            decimals("loglik", "log L", criterion(&likelihoods, |likelihood| likelihood.log)).hidden(),
            decimals("aic", "AIC", criterion(&likelihoods, Likelihood::aic)),
            decimals("aicc", "AICc", criterion(&likelihoods, Likelihood::aicc)).hidden(),
            decimals("delta_aic", "ΔAIC", delta_aic),
            Field::numbers("weight", weights).format(Format::Share),
            unless_empty(Field::optional_texts("same_as", same_as).label("same as")),
            decimals("bic", "BIC", criterion(&likelihoods, Likelihood::bic)).optional(),
            if scale.is_some() { own_aic.optional() } else { own_aic.hidden() },
            Field::numbers("rmse", rmse).label("RMSE").optional(),
            Field::numbers("r_squared", r_squared.map(|(plain, pseudo)| plain.max(pseudo)))
                .label("R²")
                .format(Format::Decimals(3))
                .optional(),
            stat("adj_r_squared").label("adj. R²").format(Format::Decimals(3)).optional(),
            stat("f_statistic").hidden(),
            stat("f_p_value").format(Format::PValue).hidden(),
            Field::numbers("shapiro_w", normality.iter().map(|test| test.statistic)).hidden(),
            Field::p_values("shapiro_p", normality.iter().map(|test| test.p_value)).label("Shapiro p").optional(),
        ];
        Report::new("Comparison of models")
            .table(Table::new("comparison", fields))
            .notes(notes)
            .notes(unranked)
            .notes(spatial_note(&models))
    }
}

/// Whether the likelihoods are equal and count the same parameters. Fits that have none must be of one kind.
fn have_one_likelihood(a: &Model, b: &Model) -> bool {
    /// Two searches for one maximum end about this close, as a share of the log likelihood.
    const TOLERANCE: f64 = 1e-7;
    match [a.fit.likelihood(), b.fit.likelihood()] {
        [Some(a), Some(b)] => a.parameters == b.parameters && (a.log - b.log).abs() <= TOLERANCE * (1.0 + a.log.abs()),
        [None, None] => a.spec.parts == b.spec.parts && a.rank() == b.rank() && a.spec.weights == b.spec.weights,
        _ => false,
    }
}

/// The kind and the groups of a correlated fit. Two whose variances both end at zero fit alike, but are two models.
fn covariance_structure(model: &Model) -> Option<(&Parts, BTreeSet<&str>)> {
    let random = &model.design().ok().filter(|_| model.has_dependent_rows())?.formula.random;
    Some((&model.spec.parts, random.iter().flat_map(Expr::names).collect()))
}

fn spatial_note(models: &[Named]) -> Option<Note> {
    let spatial = models.iter().filter(|named| named.model.spec.parts.spatial().is_some());
    let names = listing(spatial.map(|named| &named.name), 6);
    let message = format!(
        "{names}: RMSE counts the spatial surface as fitted, and is blank where that passes through every row; \
         cv() compares predictions"
    );
    (!names.is_empty()).then(|| Note::info("spatial_rmse", message))
}

fn residual_normality(model: &Model) -> Test {
    let testable = model.sample.len() <= SHAPIRO_MOST && model.effective_df_residual() > 0.0 && !model.is_generalized();
    (testable && model.estimates.has_factor())
        .then(|| shapiro_wilk(&model.pearson_residuals()))
        .flatten()
        .unwrap_or(Test::NONE)
}

/// The in-sample RMSE, with any random or spatial part counted as fitted: on the scale of the column `scale` if the
/// models share one, else on the model's own original scale.
fn rmse(model: &Model, scale: Option<&str>) -> f64 {
    if model.interpolates() {
        return f64::NAN;
    }
    let response = &model.sample.response;
    let steps = match scale {
        Some(name) => {
            response.transforms().iter().rposition(|transform| transform.name == name).map_or(0, |last| last + 1)
        }
        None => response.transforms().len().min(1),
    };
    let mut observed = &response.values;
    let mut fitted = model.conditional_fitted();
    for transform in &response.transforms()[..steps] {
        (observed, fitted) = (&transform.values, transform.invert(&fitted));
    }
    (observed.iter().zip(&fitted).map(|(y, fit)| (y - fit).powi(2)).sum::<f64>() / fitted.len() as f64).sqrt()
}
