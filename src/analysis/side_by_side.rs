//! What tables of several models share: statistics that mean the same for all, and what tells the models apart.

use indexmap::IndexSet;

use super::Named;
use super::basis::source;
use super::comparable::{Comparability, comparability, on_one_likelihood};
use crate::error::Result;
use crate::model::{Likelihood, Model};
use crate::progress::Progress;
use crate::report::{Note, Stat};

/// The likelihoods of several models, on one scale if they have one.
pub struct CommonScale {
    /// The models, refitted by maximum likelihood where REML cannot compare them.
    pub models: Vec<Named>,
    pub likelihoods: Vec<Option<Likelihood>>,
    pub are_comparable: bool,
    /// The column that the responses are transforms of, if they differ.
    pub scale: Option<String>,
    pub notes: Vec<Note>,
}

impl CommonScale {
    pub fn new(models: &[Named], progress: &Progress) -> Result<CommonScale> {
        let (models, refitted) = on_one_likelihood(models, progress)?;
        let likelihoods = models.iter().map(|named| named.model.fit.likelihood()).collect();
        let mut common =
            CommonScale { models, likelihoods, are_comparable: true, scale: None, notes: Vec::from_iter(refitted) };
        match comparability(&common.models) {
            Comparability::SameScale => {}
            Comparability::None(reason) => {
                common.are_comparable = false;
                common.notes.push(reason);
            }
            Comparability::Transformed(name, log_jacobians) => {
                for (likelihood, log_jacobian) in common.likelihoods.iter_mut().zip(log_jacobians) {
                    likelihood.iter_mut().for_each(|likelihood| likelihood.log += log_jacobian);
                }
                let message = format!(
                    "the responses differ in scale, so the likelihoods include each transform's Jacobian and all describe {name}; \
                     R², and the AIC that R prints, are on each model's own scale and cannot be compared"
                );
                common.notes.push(Note::info("response_scales", message));
                common.scale = Some(name);
            }
        }
        Ok(common)
    }
}

/// A model's statistics, with R² about the mean of the response. A fit's own R² is about zero if it has no intercept,
/// and about its offset if it has one, so that one model coded in two ways would show two values.
pub fn comparable_stats(model: &Model) -> Vec<Stat> {
    let mut stats = model.stats();
    let is_penalized = model.spec.parts.is_shrunk() || (model.has_smooths() && !model.has_dependent_rows());
    let is_least_squares = model.spec.parts.is_least_squares() || (is_penalized && !model.is_generalized());
    let Some(formula) = model.design().ok().map(|design| &design.formula).filter(|_| is_least_squares) else {
        return stats;
    };
    if formula.intercept && formula.offsets.is_empty() {
        return stats;
    }
    let unexplained = model.fit.deviance() / model.sample.squares_about_mean(&model.sample.response.values);
    let df = model.effective_df_residual();
    let inflation = if df > 0.0 { (model.sample.len() as f64 - 1.0) / df } else { f64::NAN };
    for stat in &mut stats {
        match stat.name {
            "r_squared" => stat.value = (1.0 - unexplained).into(),
            "adj_r_squared" => stat.value = (1.0 - unexplained * inflation).into(),
            // With no intercept, F tests the mean against zero too.
            "f_statistic" | "f_p_value" if !formula.intercept => stat.value = f64::NAN.into(),
            _ => {}
        }
    }
    stats
}

/// The statistic of this name for each model; NaN where one lacks it.
pub fn statistic_of_each(stats: &[Vec<Stat>], name: &str) -> Vec<f64> {
    let of = |stats: &Vec<Stat>| stats.iter().find(|stat| stat.name == name).map(|stat| stat.value.number());
    stats.iter().map(|stats| of(stats).unwrap_or(f64::NAN)).collect()
}

/// Each model's data with its filters, unless all have the same.
fn distinct_sources(models: &[Named]) -> Vec<Option<String>> {
    let sources: Vec<String> = models.iter().map(|named| source(named.model.data())).collect();
    let differ = sources.iter().collect::<IndexSet<_>>().len() > 1;
    sources.into_iter().map(|source| differ.then_some(source)).collect()
}

/// The statement that fits each model, and its data where the models differ in that.
pub fn statements(models: &[Named]) -> Vec<String> {
    let statement = |(named, source): (&Named, Option<String>)| match source {
        Some(source) => format!("{} on {source}", named.model.spec.call()),
        None => named.model.spec.call().to_string(),
    };
    models.iter().zip(distinct_sources(models)).map(statement).collect()
}

/// For each model, the arguments of its statement that not all the models have, beyond what its formula and the label
/// of its kind say.
pub fn distinct_options(models: &[Named]) -> Vec<Option<String>> {
    /// Arguments that do not change the fit.
    const IMMATERIAL: [&str; 2] = ["start", "level"];
    let options: Vec<_> = models.iter().map(|named| named.model.spec.options()).collect();
    let distinct = |(index, source): (usize, Option<String>)| {
        let kind = models[index].model.spec.parts.label();
        let own = options[index].iter().filter(|option| {
            let name = option.name.as_deref().unwrap_or_default();
            let value = option.value.to_string();
            let is_in_kind = ["family", "vcov", "model", "method"].contains(&name)
                && kind.split(' ').any(|word| word == value.trim_matches('"'));
            !IMMATERIAL.contains(&name) && !is_in_kind && !options.iter().all(|other| other.contains(option))
        });
        let parts: Vec<String> = own.map(ToString::to_string).chain(source.map(|data| format!("on {data}"))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    };
    distinct_sources(models).into_iter().enumerate().map(distinct).collect()
}
