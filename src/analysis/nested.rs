//! Tests between models, each a special case of the next.

use faer::Mat;

use super::Named;
use super::comparable::{Comparability, comparability, on_one_likelihood};
use super::special_case::is_special_case;
use crate::error::{Error, Result, listing};
use crate::model::{Covariance, Model};
use crate::num::distributions::fisher;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Table};
use crate::{bail, error};

/// The test of one model against another.
#[derive(Clone, Copy)]
pub struct ModelTest {
    pub df: f64,
    pub change: f64,
    /// F, or chi-square where the scale is known.
    pub statistic: f64,
    pub p_value: f64,
}

impl ModelTest {
    pub const NONE: ModelTest = ModelTest { df: f64::NAN, change: f64::NAN, statistic: f64::NAN, p_value: f64::NAN };

    /// The test of a `change` in deviance: `F = change / df / scale`. `scale_df` is infinite for a known scale.
    pub fn new(df: f64, change: f64, scale: f64, scale_df: f64) -> ModelTest {
        let f = if df == 0.0 || change / df < -1e-9 * scale { f64::NAN } else { (change / df / scale).abs() };
        ModelTest {
            df,
            change,
            statistic: if scale_df.is_finite() { f } else { f * df.abs() },
            p_value: fisher(f, df.abs(), scale_df).upper,
        }
    }
}

/// A field of degrees of freedom, which are whole unless there are smooths.
pub fn df_field(name: &str, values: impl Iterator<Item = f64>) -> Field {
    let values: Vec<f64> = values.collect();
    let has_fractions = values.iter().any(|df| df.fract().abs() > 0.0);
    Field::numbers(name, values).format(Format::Decimals(if has_fractions { 2 } else { 0 }))
}

/// The parameters that `after` has beyond those of `before`, in which a smooth counts as its reference degrees of freedom.
/// A smooth that is all but straight adds next to none, on which any change would seem large, so a test has at least one.
fn added_df(before: &Model, after: &Model, counted: f64) -> f64 {
    if !before.has_smooths() && !after.has_smooths() {
        return counted;
    }
    let further = |model: &Model| model.estimates.reference_df() - model.effective_df();
    let df = counted + further(after) - further(before);
    let direction = if after.rank() == before.rank() { df } else { after.rank() as f64 - before.rank() as f64 };
    (df * direction.signum()).max(1.0).copysign(direction)
}

/// Tests each model against the one before it, with the scale of the largest.
pub fn between(models: &[Named], progress: &Progress) -> Result<Report> {
    let (models, refitted) = on_one_likelihood(models, progress)?;
    let models = &models[..];
    match comparability(models) {
        Comparability::SameScale => {}
        Comparability::Transformed(..) => {
            return Err(
                error!("the responses differ in scale, so no F test applies").hint("compare() puts them on one scale")
            );
        }
        Comparability::None(note) => return Err(Error { hint: note.remedy, ..Error::new(note.message) }),
    }
    let each = || models.iter().map(|named| &*named.model);
    let Some(largest) = each().min_by_key(|model| model.df_residual()) else { bail!("there are no models to test") };
    let is_correlated = each().any(|model| model.has_dependent_rows() || model.spec.parts.has_parameter_terms());
    let by_likelihood = is_correlated || each().all(|model| model.is_tested_by_likelihood());
    if let Some(named) = models.iter().find(|named| is_correlated && named.model.fit.likelihood().is_none()) {
        return Err(error!("{} has no likelihood, so no test between models applies", named.name)
            .hint("cv() compares predictions"));
    }
    let deviance = |model: &Model| {
        model
            .fit
            .likelihood()
            .filter(|_| is_correlated)
            .map_or(model.fit.deviance(), |likelihood| -2.0 * likelihood.log)
    };
    for named in models {
        let model = &named.model;
        let is_same_family = model.family().name() == largest.family().name();
        if model.fit.likelihood().is_some_and(|likelihood| !likelihood.is_maximum)
            || matches!(model.estimates.covariance, Covariance::None)
        {
            return Err(error!("{} is a penalized fit, so no test between models applies", named.name)
                .hint("cv() compares predictions"));
        }
        // `comparability` has compared the weights of counts, which are their trials.
        let has_same_weights =
            (by_likelihood && model.family().is_discrete()) || model.sample.weights == largest.sample.weights;
        if !has_same_weights || !(by_likelihood || is_same_family) {
            return Err(
                error!("the models differ in their family or weights, so no test applies").hint("compare() ranks them")
            );
        }
    }
    let warnings =
        models.windows(2).map(|pair| not_nested(&pair[0], &pair[1], progress)).collect::<Result<Vec<_>>>()?;
    let is_robust = |model: &Model| model.spec.parts.has_robust_errors();
    let test = |pair: &[Named]| -> Result<ModelTest> {
        let (before, after) = (&pair[0].model, &pair[1].model);
        let larger = if after.coefficient_count() > before.coefficient_count() { after } else { before };
        Ok(match (before.fit.likelihood(), after.fit.likelihood()) {
            _ if is_robust(larger) && !is_correlated => wald(before, after, progress)?,
            (Some(a), Some(b)) if by_likelihood && a.log.is_finite() => ModelTest::new(
                added_df(before, after, b.parameters - a.parameters),
                2.0 * (b.log - a.log),
                1.0,
                f64::INFINITY,
            ),
            _ => {
                let scale_df = if by_likelihood { f64::INFINITY } else { largest.dispersion_df() };
                ModelTest::new(
                    added_df(before, after, after.effective_df() - before.effective_df()),
                    before.fit.deviance() - after.fit.deviance(),
                    largest.estimates.scale,
                    scale_df,
                )
            }
        })
    };
    let mut steps = vec![ModelTest::NONE];
    for (pair, warning) in models.windows(2).zip(&warnings) {
        let step = test(pair)?;
        steps.push(if warning.is_some() { ModelTest { statistic: f64::NAN, p_value: f64::NAN, ..step } } else { step });
    }
    let column = |of: fn(&ModelTest) -> f64| steps.iter().map(of);
    let is_rss = !by_likelihood && !largest.is_generalized();
    let change = Field::numbers("change", column(|step| step.change)).label(if is_rss { "sum sq" } else { "change" });
    let fields = [
        Field::texts("model", models.iter().map(|named| &named.name)),
        df_field("df_residual", each().map(Model::effective_df_residual)).label("res. df"),
        Field::numbers("deviance", each().map(deviance)).label(if is_rss { "RSS" } else { "deviance" }),
        df_field("df", column(|step| step.df)),
        if by_likelihood { change.hidden() } else { change.optional() },
        Field::numbers("statistic", column(|step| step.statistic))
            .label(if by_likelihood { "χ²" } else { "F" })
            .format(Format::Decimals(2)),
        Field::p_values("p_value", column(|step| step.p_value)),
    ];
    let by_wald = models.windows(2).flat_map(|pair| pair.iter().max_by_key(|named| named.model.coefficient_count()));
    let by_wald = by_wald.filter(|larger| is_robust(&larger.model) && !is_correlated).map(|larger| &larger.name);
    let by_wald = Some(listing(by_wald, 6)).filter(|names| !names.is_empty());
    let letter = if by_likelihood { "χ²" } else { "F" };
    // Models of one formula differ in their other arguments.
    let written = |named: &Named| {
        let spec = &named.model.spec;
        let is_shared = each().filter(|other| other.spec.formula.to_string() == spec.formula.to_string()).count() > 1;
        if is_shared { spec.call().to_string() } else { spec.formula.to_string() }
    };
    let lead = models.iter().map(|named| (&named.name, written(named))).filter(|(name, written)| *name != written);
    Ok(Report::new("Tests between models")
        .lead(lead.map(|(name, written)| format!("{name}: {written}")))
        .lead(by_wald.map(|names| format!("{letter} is Wald's test, with the robust standard errors of {names}.")))
        .lead(each().any(Model::has_smooths).then(|| "With smooths, the df and the p-values are approximate.".into()))
        .table(Table::new("anova", fields))
        .notes(refitted)
        .notes(warnings.into_iter().flatten().take(1))
        .notes(largest.caveats()))
}

/// Wald's test that the larger fit needs nothing beyond the columns of the smaller, under its own covariance.
pub(super) fn wald(before: &Model, after: &Model, progress: &Progress) -> Result<ModelTest> {
    if before.absorbed_df() != after.absorbed_df() {
        let error = error!("absorbed factors have no robust standard errors, so no Wald test of them applies");
        return Err(error.hint("absorb the same factors in both fits, and write the one to test as a term"));
    }
    let (small, large) = if after.rank() > before.rank() { (before, after) } else { (after, before) };
    let df = after.rank() as f64 - before.rank() as f64;
    let change = before.fit.deviance() - after.fit.deviance();
    if df == 0.0
        || large.estimates.separation.is_some()
        || small.estimates.separation.is_some()
        || !small.sample.row_numbers().eq(large.sample.row_numbers())
    {
        return Ok(ModelTest { df, change, ..ModelTest::NONE });
    }
    if large.has_smooths() {
        let tested = large.test_beyond(small).map(|own| (own.df.copysign(df), own.statistic, own.p_value));
        let (df, statistic, p_value) = tested.unwrap_or((f64::NAN, f64::NAN, f64::NAN));
        return Ok(ModelTest { df, change, statistic, p_value });
    }
    // `Q'v` for a vector `v` over the rows, where `Q` holds the larger fit's orthonormal columns.
    let weight = |row: usize| large.working_weights().map_or(1.0, |weights| weights[row]);
    let project = |values: &[f64]| -> Result<Vec<f64>> {
        let products = large.fit.gradient().transposed_times(|row| weight(row) * values[row], progress)?;
        Ok(large.estimates.r_factor.whiten(&products))
    };
    let column = |index: usize| {
        let unit: Vec<f64> = (0..small.rank()).map(|other| f64::from(other == index)).collect();
        project(&small.fit.gradient().times(&small.estimates.r_factor.solve(&unit), progress)?)
    };
    let shared: Vec<Vec<f64>> = (0..small.rank()).map(column).collect::<Result<_>>()?;
    let basis = Mat::from_fn(large.rank(), small.rank(), |i, j| shared[j][i]).qr().compute_Q();
    let beyond: Vec<Vec<f64>> = (small.rank()..large.rank()).map(|j| basis.col_as_slice(j).to_vec()).collect();
    let gap = project(&large.predictor().iter().zip(small.predictor().iter()).map(|(a, b)| a - b).collect::<Vec<_>>())?;
    let values: Vec<f64> = beyond.iter().map(|direction| dot(direction, &gap)).collect();
    let chi_square = large.estimates.wald(&beyond, &values);
    let f = chi_square / df.abs();
    let statistic = if large.is_tested_by_likelihood() { chi_square } else { f };
    Ok(ModelTest { df, change, statistic, p_value: fisher(f, df.abs(), large.estimates.df).upper })
}

/// A warning if neither model is a special case of the other.
fn not_nested(a: &Named, b: &Named, progress: &Progress) -> Result<Option<Note>> {
    let (small, large) = if a.model.coefficient_count() <= b.model.coefficient_count() { (a, b) } else { (b, a) };
    if is_special_case(&small.model, &large.model, progress)? || is_special_case(&large.model, &small.model, progress)?
    {
        return Ok(None);
    }
    let message = format!("{} is not a special case of {}, so no test between them applies", small.name, large.name);
    Ok(Some(Note::warning("not_nested", message).remedy(format!("compare({}, {})", a.name, b.name))))
}
