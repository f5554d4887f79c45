//! The check of linearity: whether the model's terms miss a curve.

use std::ops::Range;

use super::columns::Covariate;
use super::{Finding, Subject, Test, Verdict};
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::num::distributions::fisher;
use crate::num::summary::{greatest, mean, range, sorted};
use crate::num::vector::{add_scaled, dot, norm};
use crate::num::{Extended, RFactor, regress};

/// Curvature matters if it explains this share of the residual variance.
const LEAST_CURVATURE: f64 = 0.01;
/// Curvature also matters if it lowers AIC by this much and explains `LEAST_SHARE_OF_MODEL` of what the model does.
const LEAST_AIC_DROP: f64 = 10.0;
const LEAST_SHARE_OF_MODEL: f64 = 0.1;
/// A broken line has at most so many knots, with so many residual degrees of freedom for each.
const MOST_KNOTS: usize = 6;
const DF_FOR_EACH_KNOT: usize = 10;
/// Broken lines are tested in so many covariates: those whose binned residuals differ the most.
const MOST_BROKEN_LINES: usize = 3;
/// Products are tested among no more covariates than this.
const MOST_CROSSED: usize = 5;

const NO_CURVATURE: &str = "no sign of a missed curve (RESET)";

/// A column that is added to the model's. The numbers are of covariates.
#[derive(Clone, Copy)]
enum Regressor {
    PowerOfFit(i32),
    Product(usize, usize),
    /// The distance beyond a knot.
    Hinge(usize, f64),
}

/// What a set of added columns would show.
#[derive(Clone, Copy, PartialEq)]
enum Alternative {
    Fit,
    Curve(usize),
    Interaction(usize, usize),
}

/// Ramsey's RESET (1969, JRSS B 31, 350-371). Beside it are each covariate's square and a broken line in it, since a
/// curve in one that has little slope hardly shows in the fit, and the products of covariates. For a glm these are score
/// tests.
pub(super) fn linearity(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let design = model.design().ok();
    let has_numbers = design.is_none_or(|design| design.variables.iter().any(|variable| variable.levels().is_none()));
    // A fitted random part rises with the residuals by construction, so it stays out of the test.
    let eta = model.fixed_predictor();
    let (low, high) = range(eta);
    if !has_numbers || !(high - low).is_normal() {
        return Ok(None);
    }
    let is_shiftable = design.is_some_and(|design| design.formula.intercept && design.offsets.is_empty());
    let centre = if is_shiftable { mean(eta) } else { 0.0 };
    let residuals = match model.decorrelated() {
        Some(residuals) => residuals.iter().enumerate().map(|(row, e)| e / model.sample.weight(row).sqrt()).collect(),
        None => model.working_residuals(),
    };
    let alternatives = alternatives(subject);
    let regressors = Vec::from_iter(alternatives.iter().flat_map(|(_, regressors)| regressors));
    let covariates = &subject.columns.covariates;
    let write = |index: usize, rows: Range<usize>, out: &mut [f64]| {
        let out = out.iter_mut().zip(rows);
        match *regressors[index] {
            Regressor::PowerOfFit(power) => {
                out.for_each(|(out, row)| *out = ((eta[row] - centre) / (high - low)).powi(power))
            }
            Regressor::Product(a, b) => {
                let [a, b] = [&covariates[a], &covariates[b]];
                out.for_each(|(out, row)| *out = (a.values[row] - a.mean) * (b.values[row] - b.mean));
            }
            Regressor::Hinge(x, knot) => out.for_each(|(out, row)| *out = (covariates[x].values[row] - knot).max(0.0)),
        }
    };
    let weights = model.working_weights().map(|weights| &weights[..]);
    let sweep = |index: usize| {
        let mut values = vec![0.0; eta.len()];
        write(index, 0..eta.len(), &mut values);
        let size = range(&values).1.abs();
        model.sweep(&mut values, subject.progress)?;
        // What is left of a regressor that the factors absorb is rounding error.
        values.iter_mut().filter(|value| value.abs() < 1e-9 * size).for_each(|value| *value = 0.0);
        Ok(values)
    };
    let absorbing = (0..regressors.len()).filter(|_| model.spec.parts.has_absorbed);
    let swept: Vec<Vec<f64>> = absorbing.map(sweep).collect::<Result<_>>()?;
    let write = |index: usize, rows: Range<usize>, out: &mut [f64]| match swept.get(index) {
        Some(values) => out.copy_from_slice(&values[rows]),
        None => write(index, rows, out),
    };
    let extended = Extended::new(model.fit.gradient(), regressors.len(), write);
    let r_factor = regress(&extended, Some(&residuals), weights, subject.progress)?;

    let mut next = model.estimates.names.len();
    let own = r_factor.kept.partition_point(|&column| column < next);
    let effects = &r_factor.effects()[own..];
    // Residuals about a random part have lost degrees of freedom to it.
    let df_residual = match model.spec.parts.has_random_terms {
        true => subject.residual_df(),
        false => model.sample.len().saturating_sub(own + model.absorbed_df()) as f64,
    };
    let total = r_factor.rss + dot(effects, effects);
    let explained = model_sum_of_squares(eta, weights);
    let mut tests = Vec::new();
    for (alternative, regressors) in &alternatives {
        let (extra_ss, df) = extra_sum_of_squares(&r_factor, own, next..next + regressors.len());
        next += regressors.len();
        let (scale, scale_df) = match model.is_binary() {
            true => (1.0, f64::INFINITY),
            false => ((total - extra_ss).max(0.0) / (df_residual - df), df_residual - df),
        };
        let statistic = extra_ss / df / scale;
        // The broken lines were chosen among all the covariates.
        let tried = alternatives.len() + covariates.len().saturating_sub(MOST_BROKEN_LINES);
        let tried = if *alternative == Alternative::Fit { 1.0 } else { tried as f64 };
        let rivals_model = (statistic - 2.0) * df >= LEAST_AIC_DROP && extra_ss >= LEAST_SHARE_OF_MODEL * explained;
        let matters = extra_ss > LEAST_CURVATURE * total || rivals_model;
        if df > 0.0 && scale_df > 0.0 {
            let p_value = (tried * fisher(statistic, df, scale_df).upper).clamp(0.0, 1.0);
            // Each alternative is charged for its degrees of freedom, as by AIC.
            let effect = (extra_ss - 2.0 * df * scale).max(0.0) / (explained + total);
            tests.push((*alternative, Test { statistic, p_value, effect, matters }));
        }
    }
    Ok(finding(subject, tests))
}

fn alternatives(subject: &Subject) -> Vec<(Alternative, Vec<Regressor>)> {
    let covariates = &subject.columns.covariates;
    let mut all = vec![(Alternative::Fit, vec![Regressor::PowerOfFit(2), Regressor::PowerOfFit(3)])];
    let linear = Vec::from_iter((0..covariates.len()).filter(|&x| covariates[x].is_linear));
    // With one covariate alone, its square is that of the fit.
    if subject.model.rank() + subject.model.absorbed_df() > 2 {
        all.extend(linear.iter().map(|&x| (Alternative::Curve(x), vec![Regressor::Product(x, x)])));
    }
    let count = MOST_KNOTS.min(subject.model.df_residual() / DF_FOR_EACH_KNOT);
    let knots = Vec::from_iter(covariates.iter().map(|x| knots(x, count)));
    let scores = covariates.iter().zip(&knots).map(|(x, knots)| binned_squares(x, knots, &subject.pearson));
    for x in greatest(scores, MOST_BROKEN_LINES).into_iter().filter(|&x| knots[x].len() > 1) {
        all.push((Alternative::Curve(x), knots[x].iter().map(|&knot| Regressor::Hinge(x, knot)).collect()));
    }
    if linear.len() <= MOST_CROSSED && count > 1 {
        let pairs = linear.iter().flat_map(|&b| linear.iter().take_while(move |&&a| a < b).map(move |&a| (a, b)));
        all.extend(pairs.map(|(a, b)| (Alternative::Interaction(a, b), vec![Regressor::Product(a, b)])));
    }
    all
}

/// At most `count` distinct quantiles, inside the range of the values.
fn knots(x: &Covariate, count: usize) -> Vec<f64> {
    const ENOUGH_ROWS: usize = 2_000;
    let values = sorted(x.values.iter().step_by(x.values.len().div_ceil(ENOUGH_ROWS)).copied().collect());
    let mut knots = Vec::from_iter((1..=count).map(|knot| values[knot * values.len() / (count + 1)]));
    knots.retain(|&knot| values[0] < knot && knot < values[values.len() - 1]);
    knots.dedup();
    knots
}

/// The sum of squares of the mean residuals between the knots.
fn binned_squares(x: &Covariate, knots: &[f64], residuals: &[f64]) -> f64 {
    let mut bins = [(0.0, 0.0); MOST_KNOTS + 1];
    for (x, residual) in x.values.iter().zip(residuals) {
        let (sum, count) = &mut bins[knots.iter().filter(|&knot| knot < x).count()];
        *sum += residual;
        *count += 1.0;
    }
    bins.iter().map(|(sum, count)| sum * sum / f64::max(*count, 1.0)).sum()
}

/// What some columns explain after the first `own` directions of the factor, and their degrees of freedom.
fn extra_sum_of_squares(r_factor: &RFactor, own: usize, columns: Range<usize>) -> (f64, f64) {
    /// A column that keeps less of its length than this adds only rounding error.
    const ALIASED: f64 = 1e-7;
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for column in columns.map(|column| r_factor.column(column)) {
        let mut rest = column[own..].to_vec();
        for unit in &basis {
            let along = dot(unit, &rest);
            add_scaled(&mut rest, -along, unit);
        }
        let length = norm(&rest);
        if length > ALIASED * norm(column) {
            basis.push(rest.into_iter().map(|entry| entry / length).collect());
        }
    }
    (basis.iter().map(|unit| dot(unit, &r_factor.effects()[own..]).powi(2)).sum(), basis.len() as f64)
}

fn finding(subject: &Subject, mut tests: Vec<(Alternative, Test)>) -> Option<Finding> {
    let model = subject.model;
    let covariates = &subject.columns.covariates;
    let y = &model.sample.response.label;
    let reset = tests.iter().position(|(alternative, _)| *alternative == Alternative::Fit).map(|at| tests.remove(at).1);
    tests.sort_by(|(_, a), (_, b)| b.verdict().cmp(&a.verdict()).then(b.effect.total_cmp(&a.effect)));
    // Of equal verdicts the last is taken, so RESET is shown unless another is worse.
    let shown = tests.first().map(|(_, test)| *test).into_iter().chain(reset).max_by_key(|test| test.verdict())?;
    if model.design().is_err() {
        let finding = shown.finding(NO_CURVATURE, "the curve misses a pattern in the data".into());
        return finding.map(|finding| finding.shown_by("residuals").adding("; try another form"));
    }
    let is_alone = covariates.len() == 1 && model.predictors().len() == 1;
    let likeliest = tests.first().map(|(alternative, _)| *alternative).or(is_alone.then_some(Alternative::Curve(0)));
    let is_named = is_alone || tests.first().is_some_and(|(_, test)| test.verdict() >= shown.verdict());
    let topic = |alternative: Alternative| match alternative {
        Alternative::Fit => String::new(),
        Alternative::Curve(x) => covariates[x].source.names().join(" "),
        Alternative::Interaction(a, b) => format!("{}:{}", covariates[a].source, covariates[b].source),
    };
    let against = |x: usize| vec![Arg::named("against", covariates[x].source.clone())];
    let on_fit = vec![Arg::named("which", Expr::text("residuals"))];
    let is_coded = |x: usize| covariates[x].written.as_name().is_some_and(|name| model.has_coded_levels(name));
    let (fault, plot) = match likeliest.filter(|_| is_named) {
        Some(Alternative::Curve(x)) if is_coded(x) => (
            format!("a slope misses the effects of {}, whose numbers look like labels", covariates[x].source),
            against(x),
        ),
        Some(Alternative::Curve(x)) if covariates[x].is_linear => {
            (format!("{y} curves with {}, so one slope misstates its effect", covariates[x].source), against(x))
        }
        Some(Alternative::Curve(x)) => (format!("{} misses part of the curve", covariates[x].written), against(x)),
        Some(Alternative::Interaction(a, b)) => {
            (format!("the slope of {} depends on {}", covariates[a].source, covariates[b].source), on_fit)
        }
        _ => ("the residuals curve with the fit".into(), on_fit),
    };
    let remedies = || match likeliest {
        // A curve through the numbers of blocks or subjects would mean nothing.
        Some(Alternative::Curve(x)) if is_coded(x) => {
            vec![subject.rewritten(None, &[&covariates[x]], |x| Expr::call("factor", [x.clone()]))]
        }
        Some(Alternative::Curve(x)) => subject.curves_in(&covariates[x]),
        Some(Alternative::Interaction(a, b)) => {
            let interaction = subject.with_interaction(&covariates[a].written, &covariates[b].written);
            vec![interaction, subject.transformed("log"), subject.power_law(None)]
        }
        _ => vec![subject.transformed("log"), subject.power_law(None)],
    };
    let faults = tests.iter().filter(|(_, test)| is_named && test.verdict() > Verdict::Ok);
    let topics = faults.map(|(alternative, test)| (topic(*alternative), test.verdict())).collect();
    Some(Finding { plot, topics, ..shown.finding(NO_CURVATURE, fault)? }.remedied_by(remedies))
}

/// The weighted sum of squares of the linear predictor about its mean.
fn model_sum_of_squares(eta: &[f64], weights: Option<&[f64]>) -> f64 {
    let total = |f: &dyn Fn(f64) -> f64| -> f64 {
        eta.iter().enumerate().map(|(row, &eta)| weights.map_or(1.0, |weights| weights[row]) * f(eta)).sum()
    };
    let centre = total(&|eta| eta) / total(&|_| 1.0);
    total(&|eta| (eta - centre).powi(2))
}
