//! `anova`, `predict` and `means` in R, with car, lmtest and emmeans.

use super::expr::{print, texts};
use super::fits::{sandwich, subset, with_levels};
use super::{Asked, Script};
use crate::analysis::Named;
use crate::analysis::anova::Adjusted;
use crate::analysis::comparable::on_one_likelihood;
use crate::analysis::predict::Wanted;
use crate::data::Dataset;
use crate::engine::verbs::{adjustment, crossed, on_rows_asked, wanted};
use crate::error::Result;
use crate::lang::{Expr, Node, Op, number_text, quote_text};
use crate::model::{Errors, Interval, Kind, Link, Model};
use crate::{bail, error};

pub fn anova(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let code = match &on_rows_asked(args, args.single_models()?)?[..] {
        [] => terms(script, &args.model()?, adjustment(args)?),
        [only] => terms(script, only, adjustment(args)?),
        models => between(script, &on_one_likelihood(models, args.progress)?.0),
    }?;
    script.print(&code);
    Ok(())
}

fn terms(script: &mut Script, Named { model, .. }: &Named, adjusted: Adjusted) -> Result<String> {
    let (mut fit, is_sequential) = (script.model(model)?, adjusted == Adjusted::ForEarlier);
    if adjusted == Adjusted::ForAll {
        script.wrap(&format!(".summed <- with_sum_contrasts({fit})"));
        fit = ".summed".into();
    }
    let car = |options: &str| {
        format!("car::Anova({fit}, type = {}{options})", if adjusted == Adjusted::ForAll { 3 } else { 2 })
    };
    let by_likelihood = model.is_tested_by_likelihood();
    Ok(match (&model.spec.kind, script.covariance(model, &fit)?) {
        (Kind::Mixed { .. } | Kind::Spatial(_), _) if model.estimates.separation.is_some() => {
            script.comment("Some estimates are infinite, so the tests are by likelihood ratio; these are of type 2.");
            format!("drop1({fit}, test = \"Chisq\")")
        }
        (_, Some(_)) | (Kind::Glm { firth: true, .. }, _) if is_sequential => {
            bail!("R has no sequential Wald tests of this fit, but it has those of type 2 and 3")
        }
        (_, Some(covariance)) => {
            if matches!(model.spec.kind, Kind::Lm { errors: Errors::Clustered(_) }) {
                script.comment(&format!(
                    "yhat refers each F to {} degrees of freedom: the clusters less one.",
                    model.estimates.df
                ));
            }
            car(&format!(", vcov. = {covariance}"))
        }
        (Kind::Glm { firth: true, .. }, _) => car(", test.statistic = \"Wald\""),
        (Kind::Glm { .. }, _) if is_sequential => format!("anova({fit}, test = \"{}\")", test(model)),
        (Kind::Glm { .. }, _) => car(if by_likelihood { "" } else { ", test.statistic = \"F\"" }),
        (Kind::Mixed { family: None, .. }, _) if is_sequential => format!("anova({fit}, ddf = \"lme4\")"),
        (Kind::Mixed { family: None, .. }, _) if adjusted == Adjusted::ForAll => format!("anova({fit}, type = 3)"),
        (Kind::Spatial(_), _) if adjusted == Adjusted::ForAll => format!("anova({fit}, type = \"marginal\")"),
        _ => {
            // Of these fits, R gives F where yhat gives chi-square, or the reverse.
            if model.correlated().is_some() && is_sequential == by_likelihood {
                script.comment("Each chi-square is F times its degrees of freedom.");
            }
            if is_sequential { format!("anova({fit})") } else { car("") }
        }
    })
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
        script.comment(&format!("yhat refers F to {} denominator degrees of freedom.", larger.estimates.df));
        return Ok(format!("lmtest::waldtest({fits}, vcov = {covariance})"));
    }
    Ok(match first.spec.kind {
        _ if each().any(|model| model.correlated().is_some())
            || each().all(|model| model.is_tested_by_likelihood()) =>
        {
            format!("lmtest::lrtest({fits})")
        }
        _ if each().any(|model| model.spec.kind.verb() != first.spec.kind.verb()) => {
            bail!("R's anova takes models of one kind")
        }
        Kind::Glm { .. } => format!("anova({fits}, test = \"F\")"),
        _ => format!("anova({fits})"),
    })
}

pub fn predict(script: &mut Script, &Asked { args, item, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let Wanted { intervals, level, on_link } = wanted(args, model)?;
    let new = script.new_rows(args, model)?;
    let subject = match &new {
        Some((_, frame)) => format!("{}, {frame}", script.predictor(model)?),
        None => script.model(model)?,
    };
    let scale = if on_link { "link" } else { "response" };
    match &model.spec.kind {
        Kind::Ridge { .. } => bail!("R's lm.ridge does not predict"),
        Kind::Spatial(_) => bail!("R's gls predicts the trend alone, where yhat kriges"),
        Kind::Lm { errors: Errors::Classical } | Kind::Glm { .. } => {
            script.print(&format!(
                "data.frame(predict({subject}, type = \"{}\", se.fit = TRUE)[1:2])",
                if model.link() == Link::Identity { "response" } else { scale }
            ));
        }
        kind => {
            let random = if let Kind::Mixed { .. } = kind {
                mixed_options(model, new.as_ref().map(|new| &*new.0), scale)?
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
            Interval::Confidence if model.family().is_some() => {
                let inverse =
                    if on_link { "identity".into() } else { format!("make.link(\"{}\")$linkinv", model.link().name()) };
                format!(
                    "link_limits(predict({subject}, se.fit = TRUE), {level}, {}, {inverse})",
                    number_text(model.estimates.df)
                )
            }
            Interval::Confidence => format!("predict({subject}, interval = \"confidence\", level = {level})"),
            Interval::Prediction => {
                let is_unknown = item.report.notes.iter().any(|note| note.code == "unknown_weights");
                let response =
                    model.spec.formula.as_formula().and_then(|(left, _)| left).map_or(Vec::new(), Expr::names);
                let weights = match (&model.spec.weights, &new) {
                    (Some(_), _) if is_unknown => bail!("the weights of the new rows are unknown"),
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

pub fn means(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    if model.spec.formula.any(&|part| part.as_call("cut").is_some()) {
        return Err(error!("emmeans does not weigh the classes of cut() equally").hint("cut it with mutate()"));
    }
    let columns = |given: &Expr| {
        crossed(given).into_iter().map(|factor| column_of(model, factor)).collect::<Result<Vec<_>>>().map(texts)
    };
    let (factors, fit) = (columns(args.expr("factor")?)?, script.predictor(model)?);
    let (frame, is_chosen) = (script.frame(model.data())?, subset(model).is_some());
    let rows = format!("{}[names(residuals({fit})), ]", print(&with_levels(model.data(), &frame)));
    let options = [
        // emmeans loses track of the rows where a subset meets missing values.
        is_chosen.then(|| format!("data = {rows}")),
        args.call.optional("by", columns)?.map(|by| format!("by = {by}")),
        script.covariance(model, &fit)?.map(|covariance| format!("vcov. = {covariance}")),
        match &model.spec.kind {
            Kind::Mixed { family: None, .. } => Some("lmer.df = \"satterthwaite\", lmerTest.limit = Inf".into()),
            Kind::Spatial(_) => Some(format!("mode = \"asymptotic\", df = {}", model.estimates.df)),
            Kind::Lm { errors: Errors::Classical } => None,
            _ => Some(format!("df = {}", number_text(model.estimates.df))),
        },
        Some(format!("level = {}", args.level()?.unwrap_or(model.spec.level))),
    ];
    let options = options.into_iter().flatten().collect::<Vec<_>>().join(", ");
    // Every number is held at its mean, also one of two values.
    script.wrap(&format!(".means <- emmeans::emmeans({fit}, {factors}, {options}, cov.keep = character())"));
    script.print(".means");
    let response = model.spec.formula.as_formula().and_then(|(left, _)| left);
    let is_undone =
        |response: &Expr| ["log", "log2", "log10", "sqrt"].iter().any(|known| response.as_call(known).is_some());
    if model.link() != Link::Identity || response.is_some_and(is_undone) {
        script.print("summary(.means, type = \"response\")");
    }
    match args.text("control")? {
        Some(control) => {
            let position = format!("match({}, do.call(paste, as.data.frame(.means)[{factors}]))", quote_text(&control));
            script.comment("These p-values come from a random integration, and are good to about 0.001.");
            script.print(&format!("emmeans::contrast(.means, \"trt.vs.ctrl\", ref = {position}, adjust = \"mvt\")"));
        }
        None => script.print("pairs(.means)"),
    }
    Ok(())
}

/// emmeans knows a factor by the column that it is made from.
fn column_of<'a>(model: &'a Model, factor: &Expr) -> Result<&'a str> {
    let column = match (&factor.node, &factor.names()[..]) {
        (Node::Text(column), _) => model.data().find(column),
        (_, [column]) => model.data().find(column),
        _ => None,
    };
    let column = column.filter(|column| model.treats_as_factor(column)).map(|column| column.name.as_str());
    column.ok_or_else(|| error!("emmeans needs {factor} as a column of labels").hint("make one with mutate()"))
}

impl Script<'_> {
    /// The code for a model's robust covariance, if it has one.
    fn covariance(&mut self, model: &Model, fit: &str) -> Result<Option<String>> {
        let (frame, scope) = (self.frame(model.data())?, model.scope(model.data(), self.progress));
        sandwich(model, fit, &self.in_fit(&scope, &frame))
    }
}
