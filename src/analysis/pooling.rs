//! The test of one fit to all rows against a fit to each group of them (Chow 1960, Econometrica 28, 591-605).

use super::Named;
use super::nested::ModelTest;
use crate::data::{Column, Groups};
use crate::error::{Error, Result};
use crate::model::{Covariance, Model};
use crate::num::regress;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};
use crate::{bail, error};

/// The sums over the fits of one side.
struct Totals {
    rank: usize,
    df_residual: usize,
    deviance: f64,
    parameters: f64,
    log_likelihood: f64,
}

impl Totals {
    fn of(models: &[std::sync::Arc<Model>]) -> Totals {
        let likelihoods = || models.iter().map(|model| model.fit.likelihood());
        Totals {
            rank: models.iter().map(|model| model.rank()).sum(),
            df_residual: models.iter().map(|model| model.df_residual()).sum(),
            deviance: models.iter().map(|model| model.fit.deviance()).sum(),
            parameters: likelihoods().flatten().map(|likelihood| likelihood.parameters).sum(),
            log_likelihood: likelihoods().map(|own| own.map_or(f64::NAN, |likelihood| likelihood.log)).sum(),
        }
    }
}

/// Tests `pooled` against the `members` of the set called `name`, which differ by `heading`.
pub fn against_groups(
    pooled: &Named,
    name: &str,
    heading: &str,
    members: &[Named],
    progress: &Progress,
) -> Result<Report> {
    require_special_case(pooled, name, members, progress)?;
    let is_correlated = pooled.model.has_dependent_rows();
    let each = || std::iter::once(pooled).chain(members);
    let is_restricted = |named: &Named| named.model.fit.likelihood().is_some_and(|likelihood| likelihood.is_restricted);
    let refit = |named: &Named| match is_restricted(named) {
        true => named.model.unrestricted(progress).map_err(|error| error.within(&named.name)),
        false => Ok(named.model.clone()),
    };
    let models = each().map(refit).collect::<Result<Vec<_>>>()?;
    let [one, apart] = [&models[..1], &models[1..]].map(Totals::of);
    let by_likelihood = is_correlated || pooled.model.is_tested_by_likelihood();
    let gain = 2.0 * (apart.log_likelihood - one.log_likelihood);
    let df = apart.rank as f64 - one.rank as f64;
    let test = match by_likelihood {
        true if gain.is_finite() => ModelTest::new(apart.parameters - one.parameters, gain, 1.0, f64::INFINITY),
        true if is_correlated => bail!("{} has no likelihood, so no test between models applies", pooled.name),
        true => ModelTest::new(df, one.deviance - apart.deviance, 1.0, f64::INFINITY),
        false => {
            let with_df = || models[1..].iter().filter(|model| model.dispersion_df() > 0.0);
            let scale_df: f64 = with_df().map(|model| model.dispersion_df()).sum();
            let squares: f64 = with_df().map(|model| model.estimates.scale * model.dispersion_df()).sum();
            ModelTest::new(df, one.deviance - apart.deviance, squares / scale_df, scale_df)
        }
    };

    let is_rss = !by_likelihood && !pooled.model.is_generalized();
    let deviance = |totals: &Totals| if is_correlated { -2.0 * totals.log_likelihood } else { totals.deviance };
    let change = Field::numbers("change", [f64::NAN, test.change]).label(if is_rss { "sum sq" } else { "change" });
    let fields = [
        Field::texts("model", [pooled.name.as_str(), name]),
        Field::counts("df_residual", [one.df_residual, apart.df_residual]).label("res. df"),
        Field::numbers("deviance", [&one, &apart].map(deviance)).label(if is_rss { "RSS" } else { "deviance" }),
        Field::numbers("df", [f64::NAN, test.df]).format(Format::Decimals(0)),
        if by_likelihood { change.hidden() } else { change.optional() },
        Field::numbers("statistic", [f64::NAN, test.statistic])
            .label(if by_likelihood { "χ²" } else { "F" })
            .format(Format::Decimals(2)),
        Field::p_values("p_value", [f64::NAN, test.p_value]),
    ];
    let assumption = match (by_likelihood, test.df > df) {
        (false, _) => Some("F takes the residual variance to be the same in every group.".to_owned()),
        (true, true) => Some("The groups may differ in their variances too, and the test counts those.".to_owned()),
        (true, false) => None,
    };
    let refitted = "fitted again by maximum likelihood, since REML compares only fits of the same fixed effects";
    let caveats = each().flat_map(|named| named.model.caveats().map(|note| (named.name.clone(), note)));
    Ok(Report::new(format!("One fit against a fit for each {heading}"))
        .lead([format!("{}: {}", pooled.name, pooled.model.spec.formula)])
        .lead(members.first().map(|first| format!("{name}: {}, by {heading}", first.model.spec.formula)))
        .lead(assumption)
        .table(Table::new("anova", fields))
        .notes(each().any(is_restricted).then(|| Note::info("refitted_ml", refitted)))
        .notes(super::groups::by_message(caveats)))
}

/// Fails unless the members share out the pooled fit's rows, and could together give that very fit.
fn require_special_case(pooled: &Named, name: &str, members: &[Named], progress: &Progress) -> Result<()> {
    /// A vector lies among a model's columns if they leave at most this share of its sum of squares: rounding error.
    const TOLERANCE: f64 = 1e-12;
    let whole = &pooled.model;
    let refusal = |reason: String| Error::new(format!("{} cannot be tested against {name}: {reason}", pooled.name));
    let instead = "test the interactions with the group in one model";
    for Named { model, .. } in std::iter::once(pooled).chain(members) {
        let parts = &model.spec.parts;
        if parts.penalty.is_some() || parts.has_smooths || matches!(model.estimates.covariance, Covariance::None) {
            return Err(refusal("a penalized fit has no such test".into()).hint("cv() compares predictions"));
        }
        if parts.has_absorbed {
            return Err(refusal("the test does not allow for absorbed factors".into()).hint(instead));
        }
        if parts.has_robust_errors() || parts.covariance.is_some() {
            return Err(
                refusal("the test does not allow for robust errors or a spatial covariance".into()).hint(instead)
            );
        }
        if model.family().name() != whole.family().name()
            || model.link() != whole.link()
            || model.has_dependent_rows() != whole.has_dependent_rows()
        {
            return Err(refusal("they differ in their family, link or random terms".into()));
        }
    }
    let rows: usize = members.iter().map(|member| member.model.sample.len()).sum();
    let other_rows = || {
        let reason = format!("the groups must share out its {} rows, and have {rows}", whole.sample.len());
        refusal(reason).hint("fit both to the same rows and response, the second with by =")
    };
    let mut unused: std::collections::HashMap<usize, usize> = whole.sample.row_numbers().zip(0..).collect();
    if rows != whole.sample.len() {
        return Err(other_rows());
    }
    // One arbitrary combination of the pooled fit's orthonormal columns stands for them all.
    let mixture: Vec<f64> = (1..=whole.estimates.r_factor.rank()).map(|i| 2.0 + (i as f64).sin()).collect();
    let probe = whole.fit.gradient().times(&whole.estimates.r_factor.solve(&mixture), progress)?;
    for Named { model, .. } in members {
        let places: Vec<usize> =
            model.sample.row_numbers().map(|row| unused.remove(&row)).collect::<Option<_>>().ok_or_else(other_rows)?;
        let is_same = |(own, &place): (usize, &usize)| {
            model.sample.response.values[own] == whole.sample.response.values[place]
                && model.sample.weight(own) == whole.sample.weight(place)
        };
        if !places.iter().enumerate().all(is_same) {
            return Err(refusal("they differ in their response or weights".into()));
        }
        let part: Vec<f64> = places.iter().map(|&place| probe[place]).collect();
        let is_within = match (whole.design(), model.design()) {
            (Ok(inner), Ok(outer)) => {
                inner.offsets == outer.offsets
                    && inner.formula.random == outer.formula.random
                    && regress(model.fit.gradient(), Some(&part), None, progress)?.rss <= TOLERANCE * dot(&part, &part)
            }
            _ => whole.spec.formula == model.spec.formula,
        };
        if !is_within {
            return Err(
                refusal("it is not a special case of the groups' fits".into()).hint("give both the same formula")
            );
        }
    }
    let counts = members.iter().map(|member| random_levels(&member.model, progress));
    if random_levels(whole, progress)? < counts.sum::<Result<usize>>()? {
        let error =
            error!("the random effects of {} are shared between the groups of {name}, so no test applies", pooled.name);
        return Err(error.hint("nest them in the groups, as in (1 | site:block), in both fits"));
    }
    Ok(())
}

/// The number of levels of all the random terms.
fn random_levels(model: &Model, progress: &Progress) -> Result<usize> {
    let Ok(design) = model.design() else { return Ok(0) };
    let scope = model.scope(model.data(), progress);
    let mut count = 0;
    for term in design.formula.random_terms(&scope)? {
        let keys = term
            .keys
            .iter()
            .map(|key| Column::new(key.to_string(), scope.column(key)?).try_take(&model.sample.rows, progress));
        count += Groups::new(&keys.collect::<Result<Vec<_>>>()?, model.sample.len(), progress)?.len();
    }
    Ok(count)
}
