//! `anova` and `predict` in R, with car and lmtest.

use super::fits::{in_r, sandwich};
use super::{Asked, Script};
use crate::analysis::Named;
use crate::analysis::anova::SumOfSquares;
use crate::analysis::comparable::on_one_likelihood;
use crate::analysis::predict::PredictOptions;
use crate::bail;
use crate::data::Dataset;
use crate::engine::verbs::{adjustment, on_rows_asked, pooled_and_set, wanted};
use crate::error::Result;
use crate::lang::{Expr, Node, Op, number_text, quote_text};
use crate::model::kinds::{RCode, RPrediction};
use crate::model::{Interval, Link, Model};
use crate::progress::Progress;

pub fn anova(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    if let Some((pooled, _, set)) = pooled_and_set(args)? {
        let one = script.model(&pooled.model)?;
        let apart =
            set.members.iter().map(|member| script.model(&member.model)).collect::<Result<Vec<_>>>()?.join(", ");
        let by_likelihood = pooled.model.has_dependent_rows() || pooled.model.is_tested_by_likelihood();
        script.print(&format!(
            "{}({one}, list({apart}))",
            if by_likelihood { "ratio_against_groups" } else { "f_against_groups" }
        ));
        return Ok(());
    }
    let code = match &on_rows_asked(args, args.single_models()?)?[..] {
        [] => terms(script, &args.model()?, adjustment(args)?),
        [only] => terms(script, only, adjustment(args)?),
        models => between(script, &on_one_likelihood(models, args.progress)?.0),
    }?;
    script.print(&code);
    Ok(())
}

pub fn terms(script: &mut Script, Named { model, .. }: &Named, adjusted: SumOfSquares) -> Result<String> {
    let mut fit = script.model(model)?;
    if adjusted == SumOfSquares::Marginal && !model.has_smooths() {
        script.wrap(&format!(".summed <- with_sum_contrasts({fit})"));
        fit = ".summed".into();
    }
    let kind = adjusted as u8;
    let Some(covariance) = script.covariance(model, &fit)? else {
        let RCode { code, comment } = (in_r(model)?.anova)(model, &fit, kind)?;
        comment.into_iter().for_each(|comment| script.comment(comment));
        return Ok(code);
    };
    if adjusted == SumOfSquares::Sequential {
        bail!("R has no sequential Wald tests of this fit, but it has those of type 2 and 3");
    }
    if model.is_generalized() {
        return Ok(format!("car::Anova({fit}, type = {kind}, vcov. = {covariance}, test.statistic = \"Wald\")"));
    }
    if model.spec.parts.cluster().is_some() {
        script.comment(&format!(
            "yhat refers each F to {} degrees of freedom: the clusters less one.",
            model.estimates.df
        ));
    }
    Ok(format!("car::Anova({fit}, type = {kind}, vcov. = {covariance})"))
}

/// R's name for the test between this model and a smaller one.
pub fn test(model: &Model) -> &'static str {
    if model.is_tested_by_likelihood() { "Chisq" } else { "F" }
}

fn between(script: &mut Script, models: &[Named]) -> Result<String> {
    let each = || models.iter().map(|named| &named.model);
    let fits = each().map(|model| script.model(model)).collect::<Result<Vec<_>>>()?.join(", ");
    let first = &models[0].model;
    let larger = each().max_by_key(|model| model.rank()).unwrap_or(first);
    let name = script.model(larger)?;
    if let Some(covariance) = script.covariance(larger, &name)? {
        if models.len() > 2 {
            bail!("R's waldtest takes one covariance, where yhat uses that of each larger fit");
        }
        if larger.is_generalized() {
            return Ok(format!("lmtest::waldtest({fits}, vcov = {covariance}, test = \"Chisq\")"));
        }
        script.comment(&format!("yhat refers F to {} denominator degrees of freedom.", larger.estimates.df));
        return Ok(format!("lmtest::waldtest({fits}, vcov = {covariance})"));
    }
    if each().any(|model| model.has_dependent_rows()) || each().all(|model| model.is_tested_by_likelihood()) {
        return Ok(format!("lmtest::lrtest({fits})"));
    }
    if each().any(|model| model.spec.parts.kind != first.spec.parts.kind) {
        bail!("R's anova takes models of one kind");
    }
    Ok(format!("anova({fits}{})", if first.is_generalized() { ", test = \"F\"" } else { "" }))
}

pub fn predict(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let PredictOptions { intervals, level, on_link } = wanted(args, model)?;
    let new = script.new_rows(args, model)?;
    if let Some((absorbed, (data, _))) = model.fit.absorbed().zip(new.as_ref())
        && absorbed.columns().any(|name| data.find(name).is_none())
    {
        bail!("fixest predicts only at given levels of the absorbed factors");
    }
    if model.family().latent().is_some() {
        let frame = new.map_or_else(|| script.frame(model.data()), |(_, frame)| Ok(frame))?;
        let fit = script.predictor(model)?;
        script.print(&super::latent::prediction(model, &fit, &frame, on_link)?);
        return Ok(());
    }
    let subject = match &new {
        // R's nls insists on a factor where it was fitted with one.
        Some((data, frame)) if model.spec.parts.curve.is_some() => {
            format!("{}, {}", script.predictor(model)?, super::fits::with_levels(data, frame))
        }
        Some((_, frame)) => format!("{}, {frame}", script.predictor(model)?),
        None => script.model(model)?,
    };
    let scale = if on_link { "link" } else { "response" };
    match in_r(model)?.prediction {
        RPrediction::None(reason) => bail!("{reason}"),
        RPrediction::WithStandardErrors if !model.spec.parts.has_robust_errors() => {
            script.print(&format!(
                "data.frame(predict({subject}, type = \"{}\", se.fit = TRUE)[1:2])",
                if model.link() == Link::Identity { "response" } else { scale }
            ));
        }
        _ => {
            let random = if model.spec.parts.has_random_terms {
                mixed_options(model, new.as_ref().map(|new| &*new.0), scale)?
            } else if model.is_generalized() && (model.spec.parts.has_robust_errors() || model.spec.parts.is_lasso()) {
                format!(", type = \"{scale}\"")
            } else {
                String::new()
            };
            script.comment("R's predict has no standard errors or limits like yhat's for this fit.");
            script.print(&format!("data.frame(fit = predict({subject}{random}))"));
            return Ok(());
        }
    }
    for interval in intervals {
        let limits = match interval {
            Interval::Confidence if model.is_generalized() => {
                let inverse =
                    if on_link { "identity".into() } else { format!("make.link(\"{}\")$linkinv", model.link().name()) };
                format!(
                    "link_limits(predict({subject}, se.fit = TRUE), {level}, {}, {inverse})",
                    number_text(model.estimates.df)
                )
            }
            Interval::Confidence => format!("predict({subject}, interval = \"confidence\", level = {level})"),
            Interval::Prediction => {
                let response =
                    model.spec.formula.as_formula().and_then(|(left, _)| left).map_or(Vec::new(), Expr::names);
                let weights = match (&model.spec.weights, &new) {
                    (Some(_), _) if lacks_limits(model, new.as_ref().map(|new| &*new.0), args.progress)? => {
                        bail!("the weights of the new rows are unknown")
                    }
                    (Some(weights), _) if weights.names().iter().any(|name| response.contains(name)) => {
                        let [name] = response[..] else {
                            bail!("the weights depend on several columns of the response")
                        };
                        if !model.sample.response.transforms().is_empty() {
                            bail!("the weights depend on a response that R does not back-transform");
                        }
                        let scope = model.scope(model.data(), args.progress);
                        let frame = match &new {
                            Some((_, frame)) => frame.clone(),
                            None => format!("{}[names(fitted({subject})), ]", script.frame(model.data())?),
                        };
                        let at_fit = format!("replace({frame}, {}, predict({subject}))", quote_text(name));
                        format!(", weights = with({at_fit}, {})", script.code(&scope.freeze(weights)?, &scope, &frame)?)
                    }
                    (Some(weights), Some((_, frame))) => {
                        let scope = model.scope(model.data(), args.progress);
                        format!(", weights = with({frame}, {})", script.code(&scope.freeze(weights)?, &scope, frame)?)
                    }
                    _ => String::new(),
                };
                format!("predict.lm({subject}, interval = \"prediction\", level = {level}{weights})")
            }
        };
        script.print(&limits);
    }
    Ok(())
}

/// Whether some row has a prediction but no prediction interval, as where its weight is unknown.
fn lacks_limits(model: &Model, new: Option<&Dataset>, progress: &Progress) -> Result<bool> {
    let predicted = model.predict(new, Interval::Prediction, model.spec.level, &progress.quiet())?;
    Ok(predicted.fit.iter().zip(&predicted.lower).any(|(fit, lower)| !fit.is_nan() && lower.is_nan()))
}

/// A group that is new, or is not given, has an effect of zero.
fn mixed_options(model: &Model, new: Option<&Dataset>, scale: &str) -> Result<String> {
    let groups = |is_given: bool| {
        model.spec.formula.any(&|part| match (&part.node, new) {
            (Node::Binary(Op::Or | Op::DoubleOr, _, group), Some(new)) => {
                group.names().iter().any(|name| new.find(name).is_some() == is_given)
            }
            _ => false,
        })
    };
    let effects = match (groups(true), groups(false)) {
        (true, true) => bail!("R wants all of the model's groups in the new rows, or none"),
        (true, false) => ", allow.new.levels = TRUE",
        (false, true) => ", re.form = NA",
        (false, false) => "",
    };
    Ok(format!(", type = \"{scale}\"{effects}"))
}

impl Script<'_> {
    /// The code for a model's robust covariance, if it has one.
    pub(super) fn covariance(&mut self, model: &Model, fit: &str) -> Result<Option<String>> {
        let frame = self.frame(model.data())?;
        let scope = model.scope(model.data(), self.progress);
        sandwich(model, fit, &self.in_fit(&scope, &frame))
    }
}
