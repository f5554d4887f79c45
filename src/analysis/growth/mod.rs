//! Disease progress curves: fitting several to an epidemic, and ranking them on the scale of the disease.

mod asymptote;
mod epidemic;
mod shapes;

use std::sync::Arc;

pub use asymptote::Maximum;
pub use shapes::{SHAPE_NAMES, SHAPES, Shape};

use super::Named;
use super::groups::{Failure, Members, by_message, for_each_group, stacked_with_failures};
use super::overview::long_table;
use super::plots::{CurveOptions, curves};
use crate::data::eval::{Scope, audpc_span_note};
use crate::data::{Dataset, Groups};
use crate::error::{Result, counted, listing};
use crate::lang::{Expr, Op, rounded_text};
use crate::model::{Estimate, Likelihood, Parts, Spec, wald_intervals};
use crate::num::distributions::critical_t;
use crate::num::summary::{area_under, greatest, range, span, sum_of_squares};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};
use asymptote::Asymptote;
use epidemic::{Curve, Epidemic};

/// The name of the curve that fits best; with groups, over all of them.
pub struct BestCurve(pub &'static str);

pub struct Options {
    pub shapes: Vec<&'static Shape>,
    pub is_linearized: bool,
    pub max: Maximum,
    pub epsilon: f64,
}

/// The curves of every epidemic, and the groups that have none.
pub struct Growth {
    pub curves: Vec<Named>,
    pub failures: Vec<Failure>,
    pub report: Report,
}

/// The curves of one epidemic.
struct Fitted {
    curves: Vec<Curve>,
    aic: Vec<f64>,
    best: usize,
    audpc: f64,
    models: Table,
    equations: Table,
    notes: Vec<Note>,
}

fn epidemic<'a>(spec: &'a Spec, data: &Arc<Dataset>, progress: &'a Progress) -> Result<(Epidemic<'a>, Vec<Note>)> {
    let scope = Scope::new(Some(data), &*spec.environment, progress);
    let formula = scope.respell(&spec.formula);
    let Some((Some(response), time)) = formula.as_formula().filter(|(_, time)| time.names().len() == 1) else {
        return Err(error!("write the formula as disease ~ time").hint("by = fits each group").at(spec.formula.span));
    };
    // A straight line finds the rows in use.
    let line = Expr::binary(Op::Tilde, response.clone(), Expr::call("I", [time.clone()]));
    let line = Spec { parts: Parts::linear(), formula: line, ..spec.clone() }.fit(data, progress)?;
    let y = line.sample.response.values.clone();
    let t = line.sample.rows.pick(&scope.number_column(time)?);
    if line.rank() < 2 || y.len() < 3 || sum_of_squares(&y) == 0.0 {
        bail!("a curve needs three rows, in which both {response} and {time} vary");
    }
    let row_numbers = line.sample.row_numbers().collect();
    let notes = line.notes.into_iter().filter(|note| note.code != "exact_fit").collect();
    let (response, time) = (response.detached(), time.detached());
    Ok((Epidemic { spec, data: data.clone(), response, time, y, t, row_numbers, progress }, notes))
}

/// The first and the last time in the subset, whether or not the disease was scored then.
fn whole_span(epidemic: &Epidemic, scope: &Scope) -> Result<(f64, f64)> {
    let times = scope.number_column(&epidemic.time)?;
    let Some(subset) = &epidemic.spec.subset else { return Ok(span(&times)) };
    let chosen = scope.condition(subset)?;
    Ok(span(
        &times
            .iter()
            .zip(chosen.iter())
            .filter(|(_, chosen)| **chosen == 1.0)
            .map(|(time, _)| *time)
            .collect::<Vec<_>>(),
    ))
}

/// The area under the disease progress curve; missing unless the epidemic was scored at both ends of the span.
fn audpc(epidemic: &Epidemic, whole_span: (f64, f64)) -> f64 {
    if span(&epidemic.t) == whole_span { area_under(&epidemic.t, &epidemic.y) } else { f64::NAN }
}

pub fn growth(
    spec: &Spec,
    options: &Options,
    data: &Arc<Dataset>,
    groups: Option<&Groups>,
    progress: &Progress,
) -> Result<Growth> {
    let (whole, mut notes) = epidemic(spec, data, progress)?;
    let (asymptote, scale_notes) = Asymptote::new(&whole, options.max)?;
    notes.extend(scale_notes);
    let scope = Scope::new(Some(data), &*spec.environment, progress);
    let times = whole_span(&whole, &scope)?;
    let no_area = |what: &str| audpc_span_note(what, &whole.time, times, &scope);
    if options.is_linearized && asymptote.known().is_none() {
        return Err(error!("a linearized curve needs a known maximum").hint("use method = \"nls\""));
    }
    let title = format!(
        "Progress of {} over {}{}",
        whole.response,
        whole.time,
        if options.is_linearized { ", by linearized curves" } else { "" }
    );
    let mut failures = Vec::new();
    let (members, report, best): (Vec<Named>, _, _) = match groups {
        None => {
            let fitted = fit_all(&whole, options, asymptote, times)?;
            notes.extend(fitted.audpc.is_nan().then(|| no_area("the AUDPC is missing")));
            let members = fitted
                .curves
                .iter()
                .map(|curve| Named { name: curve.shape.name.into(), model: curve.model.clone() })
                .collect();
            let best = fitted.curves[fitted.best].shape.name;
            let report = Report::new(title).table(fitted.models).table(fitted.equations);
            (members, report.notes(notes).notes(fitted.notes), best)
        }
        Some(groups) => {
            let (fits, of_groups) = for_each_group(data, groups, progress, |part, progress| {
                fit_all(&epidemic(spec, part, progress)?.0, options, asymptote, times)
            })?;
            failures.clone_from(&fits.failures);
            let short = listing(fits.answers.iter().filter(|(_, fit)| fit.audpc.is_nan()).map(|(label, _)| label), 6);
            notes.extend((!short.is_empty()).then(|| no_area(&format!("the AUDPC is missing for {short}"))));
            by_group(Report::new(title).notes(notes).notes(of_groups), &groups.name(), &fits, options)
        }
    };
    let drawn: Vec<Named> =
        members.iter().filter(|member| groups.is_none() || member.name.ends_with(best)).take(12).cloned().collect();
    let stats = [
        Stat::new("best", "best", best),
        Stat::new("audpc", "AUDPC", audpc(&whole, times)),
        Stat::count("n", "n", whole.y.len()),
    ];
    let report = report
        .stats(stats)
        .with_result(BestCurve(best))
        .figure(move |progress| Ok(curves(&drawn, &CurveOptions::default(), progress)?.figure));
    Ok(Growth { curves: members, failures, report })
}

/// The best curve overall is the one of least AIC, summed over the groups.
fn by_group(
    report: Report,
    heading: &str,
    Members { answers: fits, failures }: &Members<Fitted>,
    options: &Options,
) -> (Vec<Named>, Report, &'static str) {
    let stack = |name, of: fn(&Fitted) -> &Table, failures: &[Failure]| {
        let parts: Vec<_> = fits.iter().map(|(label, fit)| (label.as_str(), of(fit).clone())).collect();
        long_table(name, stacked_with_failures(heading, &parts, failures))
    };
    let summary = vec![
        Field::texts("group", fits.iter().map(|(label, _)| label)).label(heading),
        Field::texts("best", fits.iter().map(|(_, fit)| fit.curves[fit.best].shape.name)),
        Field::numbers("audpc", fits.iter().map(|(_, fit)| fit.audpc)).label("AUDPC"),
    ];
    let aic = |fit: &Fitted, shape: &Shape| {
        fit.curves.iter().position(|curve| curve.shape.name == shape.name).map_or(1e12, |index| fit.aic[index])
    };
    let best =
        greatest(options.shapes.iter().map(|shape| -fits.iter().map(|(_, fit)| aic(fit, shape)).sum::<f64>()), 1)
            .pop()
            .unwrap_or(0);
    let members = fits.iter().flat_map(|(label, fit)| {
        fit.curves
            .iter()
            .map(move |curve| Named { name: format!("{label}.{}", curve.shape.name), model: curve.model.clone() })
    });
    let (models, excerpt) = stack("models", |fit| &fit.models, failures);
    let notes = fits.iter().flat_map(|(label, fit)| fit.notes.iter().map(|note| (label.clone(), note.clone())));
    let report = report
        .table(models)
        .table(long_table("epidemics", summary).0)
        .table(stack("equations", |fit| &fit.equations, &[]).0.hidden());
    (members.collect(), report.notes(excerpt).notes(by_message(notes)), options.shapes[best].name)
}

fn fit_all(epidemic: &Epidemic, options: &Options, asymptote: Asymptote, whole_span: (f64, f64)) -> Result<Fitted> {
    let max = asymptote.known();
    let linear_max = max.filter(|_| options.is_linearized);
    let data = linear_max.map(|max| epidemic.clamped_data(max, options.epsilon)).transpose()?;
    let fit = |shape| {
        linear_max
            .zip(data.as_ref())
            .map_or_else(|| epidemic.nonlinear(shape, asymptote), |(max, data)| epidemic.linearized(shape, max, data))
    };
    let mut curves = Vec::new();
    let mut failures = Vec::new();
    for shape in &options.shapes {
        match fit(shape) {
            Ok(curve) => curves.push(curve),
            Err(error) => failures.push(error.within(shape.name)),
        }
        epidemic.progress.check()?;
    }
    if curves.is_empty() {
        return Err(failures.swap_remove(0));
    }
    // A curve through every score would have the least AIC, whatever the epidemic.
    if curves.iter().any(|curve| curve.model.df_residual() > 0) {
        let saturated = curves.extract_if(.., |curve| curve.model.df_residual() == 0);
        failures.extend(saturated.map(|curve| error!("it has a parameter for every score").within(curve.shape.name)));
    }
    let mut notes: Vec<Note> = failures.into_iter().map(|error| Note::warning("curve_failed", error.cause)).collect();

    // The RSS and the AIC on the scale of y, whichever way the curve was fitted.
    let rss_and_aic = |curve: &Curve| {
        let model = &curve.model;
        let response = &curve.model.sample.response;
        let transform = response.transforms().first().filter(|_| options.is_linearized);
        let likelihood = model.fit.likelihood();
        let Some(transform) = transform else {
            return (model.fit.deviance(), likelihood.map_or(f64::NAN, Likelihood::aic));
        };
        let squares = epidemic
            .y
            .iter()
            .zip(transform.invert(&model.fitted))
            .enumerate()
            .map(|(row, (y, fit))| model.sample.weight(row) * (y - fit).powi(2));
        (squares.sum(), likelihood.map_or(f64::NAN, Likelihood::aic) - 2.0 * transform.log_jacobian)
    };
    let (rss, aic): (Vec<f64>, Vec<f64>) = curves.iter().map(rss_and_aic).unzip();
    let best = greatest(aic.iter().map(|aic| -aic), 1).pop().unwrap_or(0);
    let total = curves[0].model.sample.squares_about_mean(&epidemic.y);
    let (models, equations) = tables(epidemic, &curves, &rss, &aic, total, max.is_none())?;

    let shifted = curves.iter().filter(|curve| curve.origin != 0.0);
    notes.extend(shifted.map(|curve| {
        Note::info(
            "time_origin",
            format!(
                "the {} y0 is its value at {}, since at 0 it is beyond the range of numbers",
                curve.shape.name, curve.origin
            ),
        )
    }));
    if let Some(max) = linear_max
        && data.is_some_and(|data| !Arc::ptr_eq(&data, &epidemic.data))
    {
        notes.push(clamped(epidemic, &curves, max, options.epsilon)?);
    }
    notes.extend(match asymptote {
        Asymptote::Known(max) => lack_of_fit(epidemic, &curves[best], max),
        Asymptote::AtMost(top) => at_bound(&curves, top),
    });
    Ok(Fitted { audpc: audpc(epidemic, whole_span), curves, aic, best, models, equations, notes })
}

fn tables(
    epidemic: &Epidemic,
    curves: &[Curve],
    rss: &[f64],
    aic: &[f64],
    total: f64,
    shows_max: bool,
) -> Result<(Table, Table)> {
    let halfway: Vec<Estimate> = curves.iter().map(|curve| curve.time_to(0.5)).collect();
    let parameter = |name: &str| Field::numbers(name, curves.iter().map(|curve| curve.value(name)));
    let (from, to): (Vec<f64>, Vec<f64>) = wald_intervals(&halfway, epidemic.spec.level).unzip();
    let decimals = |name: &str, label: &str, values: Vec<f64>| {
        Field::numbers(name, values).label(label).format(Format::Decimals(2))
    };
    let models = [
        Field::texts("model", curves.iter().map(|curve| curve.shape.name)),
        parameter("y0"),
        parameter("rate"),
        Field::numbers("rate_se", curves.iter().map(|curve| curve.std_error("rate"))).hidden(),
        parameter("a").hidden(),
        parameter("b").hidden(),
        parameter("c").hidden(),
        if shows_max { parameter("max") } else { parameter("max").hidden() },
        Field::numbers("rss", rss.to_vec()).hidden(),
        Field::numbers("pseudo_r_squared", rss.iter().map(|rss| 1.0 - rss / total))
            .label("R²")
            .format(Format::Decimals(4)),
        decimals("aic", "AIC", aic.to_vec()),
        decimals("delta_aic", "ΔAIC", aic.iter().map(|own| own - range(aic).0).collect()).optional(),
        Field::numbers("t50", halfway.iter().map(|time| time.value)).label("time to 50%").optional(),
        Field::numbers("t50_low", from).label("from").optional(),
        Field::numbers("t50_high", to).label("to").optional(),
        Field::numbers("peak_rate", curves.iter().map(|curve| curve.peak_rate(range(&epidemic.t))))
            .label("peak dy/dt")
            .optional(),
    ];
    let texts: Vec<[String; 2]> = curves.iter().map(Curve::equations).collect::<Result<_>>()?;
    let equations = [
        Field::texts("model", curves.iter().flat_map(|curve| [curve.shape.name; 2])),
        Field::texts("of", ["y", "dy/dt"].into_iter().cycle().take(2 * curves.len())).label(""),
        Field::texts("equation", texts.into_iter().flatten()),
    ];
    Ok((Table::new("models", models), Table::new("equations", equations)))
}

/// How much the rate hangs on the arbitrary step that makes 0 and 1 transformable.
fn clamped(epidemic: &Epidemic, curves: &[Curve], max: f64, epsilon: f64) -> Result<Note> {
    let count = epidemic.y.iter().filter(|&&y| y == 0.0 || y == max).count();
    let other = (100.0 * epsilon).min(0.1);
    let data = epidemic.clamped_data(max, other)?;
    let rate = |curve: &Curve| curve.value(if curve.shape.is_weibull() { "c" } else { "rate" });
    let rates: Vec<(f64, f64)> = curves
        .iter()
        .map(|curve| Ok((rate(curve), rate(&epidemic.linearized(curve.shape, max, &data)?))))
        .collect::<Result<_>>()?;
    let worst = greatest(rates.iter().map(|(own, other)| (other / own - 1.0).abs()), 1).pop().unwrap_or(0);
    let message = format!(
        "{} at 0 or {max} moved in by {epsilon}; with {other} the {} rate would be {}, not {}; method = \"nls\" needs no such step",
        counted(count, "value"),
        curves[worst].shape.name,
        rounded_text(rates[worst].1, 3),
        rounded_text(rates[worst].0, 3)
    );
    Ok(Note::warning("clamped", message))
}

fn at_bound(curves: &[Curve], top: f64) -> Option<Note> {
    let names = listing(curves.iter().filter(|curve| curve.value("max") >= top).map(|curve| curve.shape.name), 5);
    let message = format!(
        "max sits on its bound, {top}, the top of the response's scale, so it is no estimate of where the epidemic levels off ({names})"
    );
    (!names.is_empty()).then(|| Note::warning("at_bound", message))
}

fn lack_of_fit(epidemic: &Epidemic, best: &Curve, max: f64) -> Option<Note> {
    const WELL_BELOW: f64 = 0.9;
    /// An onset is far if it lies this many spans of the observed times outside them.
    const FAR_ONSET_SPANS: f64 = 1.5;
    let plateau = |shape: &'static Shape| {
        let free = epidemic.nonlinear(shape, Asymptote::AtMost(max)).ok()?;
        let asymptote = free.value("max");
        let margin = critical_t(0.95, free.model.estimates.df) * free.std_error("max");
        (asymptote + margin < WELL_BELOW * max && range(&epidemic.y).1 > WELL_BELOW * asymptote).then_some(asymptote)
    };
    let (first, last) = range(&epidemic.t);
    let onset = if best.shape.is_weibull() { best.value("a") } else { best.time_to(0.01).value };
    let cause = match (range(&epidemic.y).1 < WELL_BELOW * max)
        .then(|| SHAPES[1..=2].iter().rev().find_map(plateau))
        .flatten()
    {
        Some(asymptote) => format!(
            "the epidemic levels off near {}, well below the maximum of {max} that the curves approach",
            rounded_text(asymptote, 2)
        ),
        None if onset < first - FAR_ONSET_SPANS * (last - first) || onset > last + FAR_ONSET_SPANS * (last - first) => {
            format!(
                "the best curve, the {}, starts at time {}, far outside the times observed, so its parameters mean little",
                best.shape.name,
                rounded_text(onset, 3)
            )
        }
        None => return None,
    };
    Some(Note::warning("curve_misfit", cause + "; max = \"fit\" estimates the level"))
}
