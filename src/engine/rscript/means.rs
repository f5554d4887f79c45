//! `means` and `means_table` in R, with emmeans; and `heritability`, from the matrices of lme4.

use std::sync::Arc;

use super::expr::literal;
use super::fits::{in_r, subset, with_levels};
use super::literals::{numbers, print, texts};
use super::questions::terms;
use super::{Asked, Script};
use crate::analysis::anova::SumOfSquares;
use crate::analysis::means::{self, Adjustment, Request};
use crate::engine::verbs::means_request;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, quote_text};
use crate::model::{Link, Model};

pub fn means(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = args.model()?.model;
    emmeans(script, &model, &means_request(args, Some(model.data()))?)
}

/// A member that had no answer in yhat is not asked in R.
pub fn means_table(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let (name, item) = args.fit()?;
    let request = means_request(args, item.object.fitted_data())?;
    for member in item.object.models_of(&name) {
        if let Err(error) = means::means(&member.model, &request, &script.progress.quiet()) {
            script.comment(&format!("No answer for {}: {error}", member.name));
            continue;
        }
        script.comment(&member.name);
        emmeans(script, &member.model, &request)?;
        let tests = match &request.by[..] {
            [] => terms(script, &member, SumOfSquares::Hierarchical)?,
            _ => "emmeans::test(pairs(.means), joint = TRUE)".into(),
        };
        script.print(&tests);
    }
    Ok(())
}

pub fn heritability(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let parts = &model.spec.parts;
    if parts.covariance.is_some() || parts.has_structured_errors() {
        return Err(error!("this script finds a heritability only for a fit by lme4"));
    }
    let given = args.get("term").map(|term| term.as_text().map_or_else(|| term.to_string(), String::from));
    let term = model.blups(given.as_deref(), &script.progress.quiet())?.term;
    let fit = script.model(model)?;
    script.print(&format!("cullis_heritability({fit}, {})", quote_text(&term)));
    Ok(())
}

fn emmeans(script: &mut Script, model: &Arc<Model>, request: &Request) -> Result<()> {
    if model.spec.formula.any(&|part| part.as_call("cut").is_some()) {
        return Err(error!("emmeans does not weigh the classes of cut() equally").hint("cut it with mutate()"));
    }
    if model.spec.parts.has_absorbed {
        return Err(error!("emmeans does not average over absorbed effects as yhat does"));
    }
    if model.family().is_ordinal() && model.terms_of_latent_scale().is_some() {
        return Err(error!("emmeans rescales the latent means of a fit whose scale has terms"));
    }
    let columns = |given: &[&Expr]| {
        given.iter().map(|factor| column_of(model, request, factor)).collect::<Result<Vec<_>>>().map(texts)
    };
    let factors = columns(&request.factors)?;
    let fit = script.predictor(model)?;
    let frame = script.frame(model.data())?;
    let is_chosen = subset(model).is_some();
    let rows = match model.family().latent() {
        Some(_) => script.sample_rows(model, &fit)?,
        None => format!("{}[names(residuals({fit})), ]", print(&with_levels(model.data(), &frame))),
    };
    let at = request.at.iter().map(|given| {
        let name = model.data().find_loaded(&given.name).map_or(&given.name, |column| &column.name);
        Ok(Arg::named(name, literal(&given.values)?))
    });
    let at: Vec<Arg> = at.collect::<Result<_>>()?;
    let offsets = &model.design()?.offsets;
    let is_in_offset = |arg: &Arg| offsets.iter().flat_map(Expr::names).any(|name| arg.name.as_deref() == Some(name));
    let offset = || {
        let offset = means::means(model, request, &script.progress.quiet())?.offset();
        offset.ok_or_else(|| error!("emmeans takes one offset for all its means"))
    };
    // Some versions of emmeans hold an offset at its mean, whatever `at` says.
    let offset = at.iter().any(is_in_offset).then(offset).transpose()?;
    let options = [
        offset.map(|offset| format!("offset = {offset}")),
        // emmeans loses track of the rows where a subset meets missing values.
        is_chosen.then(|| format!("data = {rows}")),
        (!request.by.is_empty()).then(|| columns(&request.by)).transpose()?.map(|by| format!("by = {by}")),
        (!at.is_empty()).then(|| format!("at = {}", print(&Expr::call("list", at)))),
        script.covariance(model, &fit)?.map(|covariance| format!("vcov. = {covariance}")),
        (in_r(model)?.means)(model),
        Some(format!("level = {}", request.level.unwrap_or(model.spec.level))),
    ];
    let options = options.into_iter().flatten().collect::<Vec<_>>().join(", ");
    // Every number is held at its mean, also one of two values.
    script.wrap(&format!(".means <- emmeans::emmeans({fit}, {factors}, {options}, cov.keep = character())"));
    script.print(".means");
    let response = model.spec.formula.as_formula().and_then(|(left, _)| left);
    let is_undone =
        |response: &Expr| ["log", "log2", "log10", "sqrt"].iter().any(|known| response.as_call(known).is_some());
    // emmeans would take the latent scale back to neither a mean rating nor a Weibull median.
    let is_by_link = model.family().latent().is_none() || !model.has_own_mean();
    if (model.link() != Link::Identity && is_by_link) || response.is_some_and(is_undone) {
        script.print("summary(.means, type = \"response\")");
    }
    let adjust = match request.adjustment {
        Adjustment::Tukey => "tukey",
        Adjustment::Dunnett => "mvt",
        Adjustment::None => "none",
        Adjustment::Bonferroni => "bonferroni",
        Adjustment::Holm => "holm",
        Adjustment::Sidak => "sidak",
    };
    let level = request.level.unwrap_or(model.spec.level);
    let with_limits = |contrasts: &str, adjust: &str| {
        format!("summary({contrasts}, adjust = \"{adjust}\", infer = TRUE, level = {level})")
    };
    if request.adjustment == Adjustment::Dunnett {
        script.comment("These p-values come from a random integration, and are good to about 0.001.");
    }
    let pairs = request.control.as_ref().map_or("pairs(.means)".into(), |control| {
        let position = format!("match({}, do.call(paste, as.data.frame(.means)[{factors}]))", quote_text(control));
        format!("emmeans::contrast(.means, \"trt.vs.ctrl\", ref = {position})")
    });
    script.print(&with_limits(&pairs, adjust));
    if request.contrasts.is_some() {
        let contrasts = means::means(model, request, &script.progress.quiet())?.contrast_weights();
        let list = Expr::call("list", contrasts.into_iter().map(|(name, weights)| Arg::named(&name, numbers(weights))));
        script.print(&with_limits(&format!("emmeans::contrast(.means, {})", print(&list)), "none"));
    }
    Ok(())
}

/// emmeans knows a factor by the column that it is made from.
fn column_of<'a>(model: &'a Model, request: &Request, factor: &Expr) -> Result<&'a str> {
    let column = match (&factor.node, &factor.names()[..]) {
        (Node::Text(column), _) => model.data().find_loaded(column),
        (_, [column]) => model.data().find_loaded(column),
        _ => None,
    };
    let has_values = |name: &str| request.at.iter().any(|given| given.name.eq_ignore_ascii_case(name));
    let column = column.filter(|column| model.treats_as_factor(column) || has_values(&column.name));
    let column = column.map(|column| column.name.as_str());
    column.ok_or_else(|| error!("emmeans needs {factor} as a column of labels").hint("make one with mutate()"))
}
