//! The comparison table: several models side by side, with their likelihoods on one scale.

use super::Named;
use super::comparable::{Comparability, comparability, on_one_likelihood};
use crate::error::{Result, listing};
use crate::model::{FieldTrial, Kind, Likelihood, Model};
use crate::num::normality::{SHAPIRO_MOST, Test, shapiro_wilk};
use crate::num::summary::range;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};

pub fn compare(models: &[Named], progress: &Progress) -> Result<Report> {
    let (models, refitted) = on_one_likelihood(models, progress)?;
    let models = &models[..];
    let own: Vec<Option<Likelihood>> = models.iter().map(|named| named.model.fit.likelihood()).collect();
    let (mut likelihoods, mut ranked, mut note, mut scale) = (own.clone(), true, None, None);
    match comparability(models) {
        Comparability::SameScale => {}
        Comparability::None(reason) => (ranked, note) = (false, Some(reason)),
        Comparability::Transformed(name, gains) => {
            likelihoods
                .iter_mut()
                .zip(gains)
                .for_each(|(own, gain)| *own = own.map(|own| Likelihood { log: own.log + gain, ..own }));
            let message = format!(
                "the responses differ in scale, so the likelihoods include each transform's Jacobian and all describe {name}; \
                 the AICs on each model's own scale, which R prints, cannot be compared"
            );
            (note, scale) = (Some(Note::info("response_scales", message)), Some(name));
        }
    }
    let criterion = |likelihoods: &[Option<Likelihood>], of: fn(Likelihood) -> f64| -> Vec<f64> {
        likelihoods.iter().map(|likelihood| likelihood.map_or(f64::NAN, of)).collect()
    };
    let aic = criterion(&likelihoods, Likelihood::aic);
    let is_ranked: Vec<bool> =
        // The likelihood of an exact fit is only as large as rounding lets it be.
        own.iter().zip(models).map(|(own, named)| ranked && own.is_some_and(|likelihood| likelihood.is_maximum) && !named.model.is_exact()).collect();
    let ranking: Vec<f64> =
        aic.iter().zip(&is_ranked).map(|(&aic, &is_ranked)| if is_ranked { aic } else { f64::NAN }).collect();
    let delta: Vec<f64> = ranking.iter().map(|aic| aic - range(&ranking).0).collect();
    // Fits that differ only in their standard errors are one model, and share its weight with nobody.
    let is_repeat = |index: &usize| {
        (0..*index).any(|earlier| {
            aic[earlier] == aic[*index] && differ_only_in_errors(&models[earlier].model, &models[*index].model)
        })
    };
    let unranked =
        listing((0..models.len()).filter(|&index| ranked && !is_ranked[index]).map(|index| &models[index].name), 6);
    let unranked = (!unranked.is_empty()).then(|| {
        Note::info("not_ranked", format!("{unranked}: no maximized likelihood to rank by; cv() compares predictions"))
    });
    let support = |delta: &f64| (-delta / 2.0).exp();
    let total: f64 = (0..models.len())
        .filter(|index| !is_repeat(index))
        .map(|index| support(&delta[index]))
        .filter(|support| !support.is_nan())
        .sum();

    let each = || models.iter().map(|named| &*named.model);
    let stat = |name: &'static str| Field::numbers(name, each().map(|model| model.stat(name)));
    let decimals = |name, label, values| Field::numbers(name, values).label(label).format(Format::Decimals(2));
    let normality: Vec<Test> = each().map(residual_normality).collect();
    let own_aic = decimals("aic_fitted_scale", "own AIC", criterion(&own, Likelihood::aic));
    let kinds = Field::texts("kind", each().map(|model| model.spec.kind.label()));
    let fields = [
        Field::texts("model", models.iter().map(|named| &named.name)),
        Field::texts("formula", each().map(|model| model.spec.formula.to_string())),
        if each().any(|model| model.spec.kind != Kind::LM) { kinds } else { kinds.hidden() },
        Field::counts("n", each().map(|model| model.sample.len())).optional(),
        Field::counts("rank", each().map(Model::rank)).label("k"),
        Field::counts("df_residual", each().map(Model::df_residual)).hidden(),
        decimals("loglik", "log L", criterion(&likelihoods, |likelihood| likelihood.log)).hidden(),
        decimals("aic", "AIC", aic.clone()),
        decimals("aicc", "AICc", criterion(&likelihoods, Likelihood::aicc)).hidden(),
        decimals("delta_aic", "ΔAIC", delta.clone()),
        Field::numbers("weight", delta.iter().map(|delta| support(delta) / total)).format(Format::Share),
        decimals("bic", "BIC", criterion(&likelihoods, Likelihood::bic)).optional(),
        if scale.is_some() { own_aic.optional() } else { own_aic.hidden() },
        Field::numbers("rmse", each().map(|model| rmse(model, scale.as_deref()))).label("RMSE").optional(),
        Field::numbers("r_squared", each().map(|model| model.stat("r_squared").max(model.stat("pseudo_r_squared"))))
            .label("R²")
            .format(Format::Decimals(3))
            .optional(),
        stat("adj_r_squared").label("adj. R²").format(Format::Decimals(3)).optional(),
        stat("f_statistic").hidden(),
        stat("f_p_value").format(Format::PValue).hidden(),
        Field::numbers("shapiro_w", normality.iter().map(|test| test.statistic)).hidden(),
        Field::p_values("shapiro_p", normality.iter().map(|test| test.p_value)).label("Shapiro p").optional(),
    ];
    Ok(Report::new("Comparison of models")
        .table(Table::new("comparison", fields))
        .notes(refitted)
        .notes(note)
        .notes(unranked))
}

fn differ_only_in_errors(a: &Model, b: &Model) -> bool {
    matches!((&a.spec.kind, &b.spec.kind), (Kind::Lm { errors: x }, Kind::Lm { errors: y }) if x != y)
        && a.spec.formula == b.spec.formula
}

fn residual_normality(model: &Model) -> Test {
    let testable = model.sample.len() <= SHAPIRO_MOST && model.df_residual() > 0 && model.family().is_none();
    testable.then(|| shapiro_wilk(&model.pearson_residuals())).flatten().unwrap_or(Test::NONE)
}

/// In sample, on the scale of the column `scale` if the models share one, else on the model's own original scale.
fn rmse(model: &Model, scale: Option<&str>) -> f64 {
    let response = &model.sample.response;
    let steps = match scale {
        Some(name) => {
            response.transforms().iter().rposition(|transform| transform.name == name).map_or(0, |last| last + 1)
        }
        None => response.transforms().len().min(1),
    };
    let (mut observed, mut fitted) = (
        &response.values,
        model.correlated().and_then(|fit| fit.trial.as_ref()).map_or_else(|| model.fitted.to_vec(), FieldTrial::fitted),
    );
    for transform in &response.transforms()[..steps] {
        (observed, fitted) = (&transform.values, transform.invert(&fitted));
    }
    (observed.iter().zip(&fitted).map(|(y, fit)| (y - fit).powi(2)).sum::<f64>() / fitted.len() as f64).sqrt()
}
