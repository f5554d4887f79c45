//! The uncertainty of a model's coefficients: intervals, covariances, and tests of hypotheses about them.

use rayon::prelude::*;

use super::estimate::CoefficientFunction;
use super::overview::long_table;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::{Model, interval_fields, percent, wald_intervals};
use crate::num::distributions::{Tails, critical_t, fisher, fisher_quantile};
use crate::num::optimize::root;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

pub fn confint(model: &Model, level: f64, progress: &Progress) -> Result<Report> {
    model.require_standard_errors()?;
    let coefficients = &model.coefficients()[..model.parametric_names().len()];
    let has_profile = (0..coefficients.len()).all(|column| model.fit.profile_start(model, column).is_some());
    let is_profiled = has_profile && model.estimates.scale > 0.0;
    let first = model.first_reported();
    let intervals: Vec<(f64, f64)> = if is_profiled {
        let side = |column: usize, sign: f64| {
            if column < first { Ok(f64::NAN) } else { profile_limit(model, column, sign, level, progress) }
        };
        (0..coefficients.len())
            .into_par_iter()
            .map(|column| Ok((side(column, -1.0)?, side(column, 1.0)?)))
            .collect::<Result<_>>()?
    } else {
        wald_intervals(coefficients, level).collect()
    };
    let is_open = |&column: &usize| {
        coefficients[column].std_error.is_finite() && !(intervals[column].0 + intervals[column].1).is_finite()
    };
    let open: Vec<&String> =
        (first..intervals.len()).filter(is_open).map(|column| &model.estimates.names[column]).collect();
    let message = format!("the data do not bound {} on both sides at this level", crate::error::listing(&open, 6));
    let fields = [
        Field::texts("term", model.parametric_names()),
        Field::numbers("estimate", coefficients.iter().map(|estimate| estimate.value)),
    ];
    Ok(Report::new(format!(
        "{} {} intervals",
        percent(level),
        if is_profiled { "profile likelihood" } else { "confidence" }
    ))
    .table(Table::new(
        "intervals",
        model.reported(fields.into_iter().chain(interval_fields(intervals.into_iter(), level))),
    ))
    .notes((!open.is_empty()).then(|| Note::warning("unbounded", message)))
    .notes(model.caveats()))
}

/// One end of a profile likelihood interval: where the root of the rise in scaled deviance, with one coefficient fixed,
/// reaches the critical value. Infinite if it never does.
fn profile_limit(model: &Model, column: usize, sign: f64, level: f64, progress: &Progress) -> Result<f64> {
    const MOST_STEPS: usize = 24;
    const MOST_SECANTS: usize = 4;
    let estimates = &model.estimates;
    if !estimates.estimated.contains(&column) {
        return Ok(f64::NAN);
    }
    if estimates.coefficient(column) == sign * f64::INFINITY {
        return Ok(sign * f64::INFINITY);
    }
    // As in R, a glm's intervals use z even where its dispersion is estimated.
    let critical = critical_t(level, if model.is_generalized() { f64::INFINITY } else { estimates.df });
    let excess = |value: f64| {
        let deviance =
            model.fit.profile(model, column, value, progress).ok().filter(|deviance| deviance.is_finite())?;
        Some(((deviance - model.fit.deviance()).max(0.0) / estimates.scale).sqrt() - critical)
    };
    let Some(mut inside) = model.fit.profile_start(model, column) else { return Ok(f64::NAN) };
    let mut step = sign
        * Some(critical * estimates.std_error(column))
            .filter(|margin| *margin > 0.0)
            .unwrap_or(inside.abs().max(1e-3) / 4.0);
    // On many rows the excess is all but a straight line, and secants from Wald's limit find its zero at once.
    let mut last = (inside, -critical);
    let mut next = inside + step;
    for _ in 0..MOST_SECANTS {
        let Some(by) = excess(next).filter(|by| by.abs() < 0.1 * last.1.abs()) else { break };
        (last, next) = ((next, by), next - by * (next - last.0) / (by - last.1));
        if by.abs() < 1e-5 {
            return Ok(next);
        }
    }
    let mut has_failed = false;
    for _ in 0..MOST_STEPS {
        let outside = inside + step;
        match excess(outside) {
            Some(by) if by < 0.0 => (inside, step) = (outside, if has_failed { step } else { 2.0 * step }),
            Some(_) => {
                let limit = root(
                    |value| excess(value).unwrap_or(critical),
                    inside.min(outside),
                    inside.max(outside),
                    1e-7 * step.abs(),
                );
                return progress.check().map(|()| limit.unwrap_or(f64::NAN));
            }
            None => (step, has_failed) = (step / 2.0, true),
        }
        progress.check()?;
    }
    Ok(if has_failed { f64::NAN } else { sign * f64::INFINITY })
}

pub fn vcov(model: &Model) -> Result<Report> {
    const WIDEST_MATRIX: usize = 12;
    model.require_standard_errors()?;
    let estimates = &model.estimates;
    let reported = model.first_reported()..estimates.names.len();
    let names = &estimates.names[reported.clone()];
    let whitened_contrast = |column: usize| {
        estimates.whitened_contrast(column).map_or(vec![f64::NAN; estimates.r_factor.rank()], <[f64]>::to_vec)
    };
    let covariance = estimates.covariance_of(&reported.map(whitened_contrast).collect::<Vec<_>>());
    let terms = Field::texts("term", names);
    let cells = 0..names.len().pow(2);
    let side = |name: &str, of: &dyn Fn(usize) -> usize| {
        Field::new(name, terms.take(&cells.clone().map(of).collect::<Vec<_>>()).cells)
    };
    let long = vec![
        side("row_term", &|cell| cell % names.len()),
        side("column_term", &|cell| cell / names.len()),
        Field::numbers("value", (0..names.len()).flat_map(|j| covariance.col_as_slice(j).to_vec())),
    ];
    let report = Report::new("Covariances of the estimates");
    if names.len() > WIDEST_MATRIX {
        let (table, excerpt) = long_table("vcov", long);
        return Ok(report.table(table).notes(excerpt));
    }
    let columns = names.iter().enumerate().map(|(j, name)| Field::numbers(name, covariance.col_as_slice(j).to_vec()));
    Ok(report
        .table(Table::new("vcov", long).hidden())
        .table(Table::new("matrix", std::iter::once(terms.clone()).chain(columns))))
}

/// Wald's test of equations among the coefficients; a nonlinear equation is linearized at the estimates. Where
/// separation leaves no finite estimate to test, the test is by likelihood ratio.
pub fn test(model: &Model, equations: &[&Expr], scope: &Scope) -> Result<Report> {
    model.require_standard_errors()?;
    if equations.is_empty() {
        return Err(error!("there is no hypothesis to test").hint("write one, as in x == 0"));
    }
    let (values, weights): (Vec<f64>, Vec<Vec<f64>>) =
        equations.iter().map(|equation| restriction(model, equation, scope)).collect::<Result<_>>()?;
    let contrasts = model.contrasts(weights.clone());
    let limits = (0..values.len()).map(|index| contrasts.limit(&[(index, 1.0)], scope.progress));
    let limits: Vec<Option<f64>> = limits.collect::<Result<_>>()?;
    let whitened_contrasts: Vec<Vec<f64>> =
        weights.iter().map(|weights| model.estimates.r_factor.whiten(weights)).collect();
    let by_likelihood = limits.iter().any(Option::is_some);
    let chi_square = if by_likelihood {
        let target = |(weights, value): (&Vec<f64>, &f64)| dot(weights, &model.estimates.solution) - value;
        let targets: Vec<f64> = weights.iter().zip(&values).map(target).collect();
        model.deviance_increase(&weights, &targets, scope.progress)? / model.estimates.scale
    } else {
        model.estimates.wald(&whitened_contrasts, &values)
    };
    let df = values.len() as f64;
    let (denominator_df, scaling) = model.joint_test(&whitened_contrasts);
    let chi_square = scaling * chi_square;
    if chi_square.is_nan() {
        bail!("the hypotheses cannot be tested together: one follows from the others, or has no standard error");
    }
    let (label, factor) = if denominator_df.is_finite() {
        (format!("F({df}, {})", crate::lang::rounded_text(denominator_df, 6)), 1.0)
    } else {
        (format!("χ²({df})"), df)
    };
    let std_error = |(contrast, limit): (&Vec<f64>, &Option<f64>)| match limit {
        Some(_) => f64::NAN,
        None => model.estimates.variance(contrast).sqrt(),
    };
    let fields = [
        Field::texts("hypothesis", equations.iter().map(ToString::to_string)),
        Field::numbers("difference", values.iter().zip(&limits).map(|(&value, limit)| limit.unwrap_or(value))),
        Field::numbers("std_error", whitened_contrasts.iter().zip(&limits).map(std_error)).label("std.err"),
    ];
    let title = if by_likelihood { "Likelihood ratio test of a hypothesis" } else { "Test of a hypothesis" };
    Ok(Report::new(title).notes(model.caveats()).table(Table::new("hypotheses", fields)).stats([
        Stat::new("statistic", label, chi_square / df * factor),
        Stat::unlabelled("df", df).format(Format::Exact),
        Stat::new(
            "critical",
            "5% critical value",
            fisher_quantile(Tails::from_lower(0.95), df, denominator_df) * factor,
        ),
        Stat::new("p_value", "p", fisher(chi_square / df, df, denominator_df).upper).format(Format::PValue),
    ]))
}

/// The left side less the right at the finite estimates, and its gradient in the coefficients.
fn restriction(model: &Model, equation: &Expr, scope: &Scope) -> Result<(f64, Vec<f64>)> {
    let estimates = &model.estimates;
    let gap = match &equation.bare().node {
        Node::Binary(Op::Equal, left, right) => Expr::binary(Op::Subtract, (**left).clone(), (**right).clone()),
        Node::Binary(Op::Less | Op::AtMost | Op::Greater | Op::AtLeast | Op::Unequal, ..) => {
            return Err(error!("a hypothesis is an equation, as in x == 0").at(equation.span));
        }
        _ => equation.clone(),
    };
    let function = CoefficientFunction::new(model, &Expr { span: equation.span, ..gap }, scope)?;
    for &column in function.columns.iter().filter(|&&column| estimates.whitened_contrast(column).is_none()) {
        let name = &estimates.names[column];
        if estimates.separation.is_none() || estimates.limits.iter().all(|limit| limit.0 != column) {
            return Err(error!("{name} has no finite estimate to test").at(equation.span));
        }
        if !function.is_linear() {
            let error = error!("{name} has no finite estimate, so only a linear equation in it can be tested");
            return Err(error.at(equation.span));
        }
    }
    Ok(function.at(&estimates.solution))
}
