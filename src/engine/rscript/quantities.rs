//! `margins`, `estimate`, `calibrate` and `bootstrap` in R, with marginaleffects, boot and this script's helpers.

use std::sync::Arc;

use super::expr::literal;
use super::fits::{in_r, with_levels};
use super::literals::{name, numbers, print, texts};
use super::{Asked, Script};
use crate::analysis::bootstrap::Units;
use crate::analysis::calibrate;
use crate::analysis::estimate::CoefficientFunction;
use crate::bail;
use crate::data::Column;
use crate::data::eval::Scope;
use crate::design::Coding;
use crate::engine::args::Args;
use crate::engine::verbs::{bootstrap_request, calibration_request, coefficient_functions, margins_request};
use crate::error::Result;
use crate::lang::{Expr, number_text};
use crate::model::kinds::RPrediction;
use crate::model::{Interval, Model};

pub fn margins(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let request = margins_request(args, model)?;
    if model.require_standard_errors().is_err() || model.spec.parts.covariance.is_some() {
        bail!("marginaleffects does not take this fit");
    }
    if model.family().latent().is_some() && model.has_own_mean() {
        bail!("marginaleffects has no effects on a mean rating or a Weibull median");
    }
    if request.on_original_scale || request.is_weighted || request.at.iter().any(|column| column.values.len() > 1) {
        bail!("this script has no code for `scale`, `weighted`, or several values in `at`");
    }
    let has_poly = model.spec.formula.any(&|part| part.as_call("poly").is_some());
    if has_poly && model.sample.len() < model.data().rows() {
        bail!("marginaleffects is not reliable for poly() in a fit that leaves rows out");
    }
    if request.by.iter().any(|key| model.data().find(&key.name).is_none()) {
        bail!("marginaleffects needs each of `by` as a column");
    }
    let fit = script.predictor(model)?;
    let rows = script.sample_rows(model, &fit)?;
    let all = model.predictors().into_iter().map(|column| &column.name).filter(|name| !model.is_only_in_offsets(name));
    let predictors: Vec<&String> =
        if request.predictors.is_empty() { all.collect() } else { request.predictors.iter().collect() };
    let held = assignments(&request.at)?;
    let options = [
        Some(format!("variables = {}", texts(predictors.into_iter().map(String::as_str)))),
        Some(format!("newdata = {}", if held.is_empty() { rows } else { format!("transform({rows}, {held})") })),
        (!request.by.is_empty()).then(|| format!("by = {}", texts(request.by.iter().map(|key| key.name.as_str())))),
        script.covariance(model, &fit)?.map(|covariance| format!("vcov = {covariance}")),
        model.spec.parts.has_random_terms.then(|| "re.form = NA".into()),
        Some(format!("type = \"response\", df = {}", number_text(model.estimates.df))),
        Some(format!("conf_level = {}", args.level()?.unwrap_or(model.spec.level))),
    ];
    script.mention_satterthwaite(model);
    script.print(&format!(
        "marginaleffects::avg_slopes({fit}, {})",
        options.into_iter().flatten().collect::<Vec<_>>().join(", ")
    ));
    Ok(())
}

pub fn estimate(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    if model.require_standard_errors().is_err() {
        bail!("the fit has no covariance for the delta method");
    }
    let fit = script.model(model)?;
    let functions = script.functions(args, model, &coefficient_functions(args, model)?)?;
    let covariance = script.covariance(model, &fit)?.map_or(String::new(), |own| format!(", {own}"));
    let level = args.level()?.unwrap_or(model.spec.level);
    script.mention_satterthwaite(model);
    script.print(&format!(
        "delta_method({fit}, function(.b) c({functions}), {}, {level}{covariance})",
        number_text(model.estimates.df)
    ));
    Ok(())
}

pub fn calibrate(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let request = calibration_request(args, model)?;
    let found = calibrate::calibrate(model, &request, &args.progress.quiet())?;
    let is_new_reading = found.interval == Interval::Prediction;
    let has_band = in_r(model)?.prediction == RPrediction::WithStandardErrors && !model.spec.parts.has_robust_errors();
    if !(has_band || model.spec.parts.curve.is_some()) || (is_new_reading && model.spec.weights.is_some()) {
        bail!("R's predict has no band like yhat's for this fit");
    }
    let fit = script.predictor(model)?;
    script.comment("Each reading is on the scale of the linear predictor, and each search starts from yhat's answer.");
    let noise = if is_new_reading { format!("sigma({fit})") } else { "0".into() };
    for crossing in found.crossings.iter().filter(|crossing| crossing.estimate.is_finite()) {
        let columns = [&found.held[crossing.held].columns[..], &found.typical.columns].concat();
        let held = assignments(&columns)?;
        let row = format!(
            "data.frame({} = .x, {held}{}check.names = FALSE)",
            name(&found.x.name),
            if held.is_empty() { "" } else { ", " }
        );
        script.print(&format!(
            "inverse_prediction({fit}, function(.x) {row}, {}, {}, {noise}, {}, {})",
            number_text(calibrate::on_link_scale(model, crossing.y)?),
            print(&numbers([crossing.estimate, crossing.limits[0], crossing.limits[1]])),
            number_text(model.estimates.df),
            request.level,
        ));
    }
    Ok(())
}

pub fn bootstrap(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = &args.model()?.model;
    let request = bootstrap_request(args, model)?;
    if model.spec.parts.has_absorbed {
        bail!("this script has no code that resamples a fit by fixest");
    }
    let design = model.design().ok();
    if design.is_some_and(|design| {
        design.variables.iter().any(|own| matches!(own.coding, Coding::Basis(_) | Coding::Smooth(_)))
    }) {
        bail!(
            "R would choose the basis of poly(), ns() or s() anew in each resample, and so change what a coefficient is"
        );
    }
    let units = Units::new(model, &request.cluster, args.progress)?;
    let fit = script.predictor(model)?;
    let rows = script.sample_rows(model, &fit)?;
    let scope = model.scope(model.data(), args.progress);
    let keys = units.keys.iter().map(|key| script.code(key, &scope, &rows)).collect::<Result<Vec<_>>>()?;
    let functions = script.functions(args, model, &request.functions)?;
    let random = design.map_or(Ok(Vec::new()), |design| design.formula.random_terms(&scope))?;
    let subjects = model.spec.parts.correlation.iter().flat_map(|own| &own.subject);
    let mut nested: Vec<&Expr> = match request.cluster.is_empty() {
        true => random.iter().flat_map(|term| &term.keys).collect(),
        false => request.cluster.iter().filter(|_| !random.is_empty()).collect(),
    };
    nested.extend(subjects);
    let options = [
        (!keys.is_empty()).then(|| format!(", unit = with({rows}, paste({}))", keys.join(", "))),
        (!nested.is_empty()).then(|| format!(", groups = {}", texts(nested.iter().flat_map(|key| key.names())))),
        (!functions.is_empty()).then(|| format!(", functions = function(.b) c({functions})")),
    ];
    script.comment("R draws other resamples than yhat, so the figures agree only within Monte Carlo error.");
    script.wrap(&format!("set.seed({})", request.seed % i32::MAX as u64));
    script.print(&format!(
        "percentile_bootstrap({fit}, {rows}, {}, {}{})",
        request.resamples,
        request.level,
        options.into_iter().flatten().collect::<String>()
    ));
    Ok(())
}

/// `a = 1, b = "x"`.
fn assignments(columns: &[Column]) -> Result<String> {
    let each =
        columns.iter().map(|column| Ok(format!("{} = {}", name(&column.name), print(&literal(&column.values)?))));
    Ok(each.collect::<Result<Vec<_>>>()?.join(", "))
}

impl Script<'_> {
    /// R's code for the rows that the model in the variable `fit` was fitted on.
    pub(super) fn sample_rows(&mut self, model: &Arc<Model>, fit: &str) -> Result<String> {
        let frame = print(&with_levels(model.data(), &self.frame(model.data())?));
        Ok(match in_r(model)?.names_rows {
            _ if model.sample.len() == model.data().rows() => frame,
            true => format!("{frame}[names(fitted({fit})), ]"),
            false => {
                let rows = numbers(model.sample.row_numbers().map(|row| row as f64));
                format!("{frame}[as.character(as.integer({})), ]", print(&rows))
            }
        })
    }

    /// The functions as named elements, in which the coefficients are those of the vector `.b`.
    fn functions(&self, args: &Args, model: &Model, functions: &[(String, CoefficientFunction)]) -> Result<String> {
        let names = &model.estimates.names;
        let placeholders = names.iter().enumerate().map(|(j, _)| Column::new(format!(".b{j}_"), 0.0.into()));
        let placeholders = crate::data::Dataset::new("coefficients", placeholders.collect());
        let scope = Scope::new(Some(&placeholders), args.workspace, self.progress);
        let element = |(label, function): &(String, CoefficientFunction)| {
            let position = |part: &Expr| names.iter().position(|name| part.as_name() == Some(name));
            let expr = function.expr.replace(&|part| position(part).map(|j| Expr::name(format!(".b{j}_"))));
            let indexed = |code: String, j: &usize| code.replace(&format!(".b{j}_"), &format!(".b[[{}]]", j + 1));
            Ok(format!("{} = {}", name(label), function.columns.iter().fold(self.code(&expr, &scope, "")?, indexed)))
        };
        Ok(functions.iter().map(element).collect::<Result<Vec<_>>>()?.join(", "))
    }

    fn mention_satterthwaite(&mut self, model: &Model) {
        if model.spec.parts.has_random_terms && model.estimates.df.is_finite() {
            self.comment("yhat gives each estimate Satterthwaite's degrees of freedom, so its limits may be wider.");
        }
    }
}
