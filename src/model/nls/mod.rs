//! Nonlinear least squares, with or without starting values.

mod curve;
mod jacobian;
mod level_starts;
mod levels;
mod marquardt;
mod search;
mod setup;

use std::sync::Arc;

pub use curve::SELF_STARTING;
pub use levels::{indexed, variable_of};
pub use setup::{Sketch, StartingRss, sketch};

use super::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Spec};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error;
use crate::error::{Error, ErrorKind, Result, listing};
use crate::lang::{Expr, rounded_text};
use crate::num::vector::add_scaled;
use crate::num::{Block, Masked, RowBlocks, least_squares};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};
use curve::Curve;
use jacobian::Jacobian;
use marquardt::{Descent, Problem, ROUNDING};
use search::{Found, Search};
use setup::Setup;

const MOST_ITERATIONS: usize = 500;
/// Other ways to the minimum are tried on no more rows than this; then the best is taken to all rows.
const TRIAL_ROWS: usize = 400;
const SAMPLE_ROWS: usize = 10_000;

/// Values for some parameters, by name. A name that is repeated has a value for each of its levels.
pub type Named = Vec<(String, f64)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StartAndBounds {
    pub start: Named,
    pub lower: Named,
    pub upper: Named,
}

struct Nls {
    curve: Curve,
    problem: Problem,
    jacobian: Jacobian,
    trace: Vec<(f64, Vec<f64>)>,
    rss: f64,
    likelihood: Likelihood,
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let settings = &spec.parts.curve.clone().unwrap_or_default();
    let setup = Setup::new(spec, settings, data, scope)?;
    let progress = scope.progress;
    let problem = &setup.problem;
    let count = setup.curve.parameters.len();
    if problem.y.len() < count {
        return Err(setup
            .curve
            .with_parameters(&format!("{} rows cannot fix {count} parameters", problem.y.len()), scope));
    }
    progress.stage("fitting", 0);
    let (descent, searched) = solve(&setup, scope)?;
    let exchanged = || {
        let (_, right) = spec.formula.as_formula().filter(|_| *settings == StartAndBounds::default())?;
        let values = setup.curve.in_customary_order(right, &descent.end.values)?;
        problem.descend(values, &[], MOST_ITERATIONS, progress).filter(|again| again.has_converged)
    };
    let Descent { end, trace, .. } = exchanged().unwrap_or(descent);

    let free = problem.free_parameters(&end);
    let jacobian = Jacobian::new(&problem.curve, &end.values, problem.y.len());
    let fitted = (&jacobian as &dyn RowBlocks).flat_map(progress, |block| block.response_mut().to_vec())?;
    let mut r_factor = end.r_factor;
    if free.len() < count {
        let prepare = |block: &mut Block| (block.root_weights(problem.weights.as_deref()), 0.0);
        r_factor = least_squares(&Masked::new(&jacobian, free.clone()), progress, prepare)?.0;
    }
    let df = (problem.y.len() - count) as f64;
    let mut estimates = Estimates::new(
        setup.curve.parameters.clone(),
        end.values,
        r_factor,
        if df > 0.0 { end.rss / df } else { f64::NAN },
        df,
    );
    estimates.estimated = (0..count).collect();
    estimates.limits = (0..count).filter(|j| !free.contains(j)).map(|j| (j, estimates.solution[j])).collect();

    let at_bound = |&(j, value): &(usize, f64)| {
        Note::warning(
            "at_bound",
            format!(
                "{} sits on its bound, {}, so it has no standard error",
                estimates.names[j],
                rounded_text(value, 6)
            ),
        )
    };
    let is_exact = end.rss <= 1e3 * ROUNDING * problem.total_squares();
    let exact = is_exact.then(|| {
        Note::warning("exact_fit", "the fit is exact, so its standard errors and tests only reflect rounding")
    });
    let notes = searched.into_iter().chain(estimates.limits.iter().map(at_bound)).chain(exact).collect();
    estimates.is_exact = is_exact;
    let Setup { spec, sample, curve, problem, .. } = setup;
    let likelihood = Likelihood::normal(end.rss, count as f64, &sample);
    let curve = Curve { expr: curve.expr.detached(), ..curve };
    let fit = Box::new(Nls { curve, problem, jacobian, trace, rss: end.rss, likelihood });
    Ok(Model { spec, sample, estimates, fitted: fitted.into(), fit, notes })
}

/// The free parameters that the data cannot tell from the others at the end of a descent.
fn confounded(problem: &Problem, descent: &Descent) -> Vec<usize> {
    let free = problem.free_parameters(&descent.end);
    let part = descent.end.r_factor.select(&free);
    let vectors: Vec<Vec<f64>> = part.aliased().map(|column| part.null_vector(column)).collect();
    (0..free.len()).filter(|&j| vectors.iter().any(|vector| vector[j] != 0.0)).map(|j| free[j]).collect()
}

fn is_sound(problem: &Problem, descent: &Descent) -> bool {
    descent.has_converged && confounded(problem, descent).is_empty()
}

/// On very many rows, descends first on a sample of them. The trace then has that descent as its first step.
fn descend_on_subsample(setup: &Setup, start: &[f64], scope: &Scope) -> Result<Option<Descent>> {
    let problem = &setup.problem;
    let progress = scope.progress;
    if problem.y.len() < 10 * SAMPLE_ROWS {
        return Ok(None);
    }
    let rough = setup.subsample(SAMPLE_ROWS, scope)?.0.descend(start.to_vec(), &[], MOST_ITERATIONS / 5, progress);
    let finish = |rough: Descent| {
        let first = problem.at(start.to_vec(), progress)?;
        let mut descent = problem.finish(rough.end.values, 20, progress)?;
        descent.trace.insert(0, (first.rss, first.values));
        Some(descent)
    };
    Ok(rough.filter(|rough| rough.has_converged).and_then(finish))
}

/// Descends from the given start; then from there by variable projection; and only then from a search for starts.
fn solve(setup: &Setup, scope: &Scope) -> Result<(Descent, Option<Note>)> {
    let problem = &setup.problem;
    let progress = scope.progress;
    // A few rows could miss a level.
    let (trial, trial_data) =
        setup.subsample(if setup.curve.has_levels() { problem.y.len() } else { TRIAL_ROWS }, scope)?;
    let linear = problem.linear_parameters();
    let is_whole = trial.y.len() == problem.y.len();
    let is_sound = |descent: &Descent| is_sound(problem, descent);
    let finish = |rough: Descent| {
        if is_whole { Some(rough) } else { problem.finish(rough.end.values, MOST_ITERATIONS / 5, progress) }
    };
    let beats = |new: &Descent, old: &Descent| match (is_sound(new), is_sound(old)) {
        (true, false) => new.end.rss <= old.end.rss * (1.0 + 1e-6),
        (false, true) => false,
        _ => new.end.rss < old.end.rss * (1.0 - 1e-6) - 1e3 * ROUNDING * problem.total_squares(),
    };

    let mut best = None;
    if let Some(start) = &setup.start {
        if let Some(descent) = descend_on_subsample(setup, start, scope)?.filter(is_sound) {
            return Ok((descent, None));
        }
        let plain =
            problem.descend(start.clone(), &[], if is_whole { MOST_ITERATIONS } else { MOST_ITERATIONS / 5 }, progress);
        progress.check()?;
        let mut descent = plain.ok_or_else(|| setup.undefined_at(start).kind(ErrorKind::NoFit))?;
        if !linear.is_empty() && (is_whole || !is_sound(&descent)) {
            let projected = trial.descend(start.clone(), &linear, MOST_ITERATIONS, progress).and_then(finish);
            descent = projected.filter(|projected| beats(projected, &descent)).unwrap_or(descent);
        }
        if is_sound(&descent) {
            return Ok((descent, None));
        }
        best = Some(descent);
    }

    progress.stage("searching for a start", 0);
    let mut note = None;
    let found = match setup.curve.has_levels() {
        false => Search::new(&setup.curve, &trial, &Scope::new(Some(&trial_data), scope.environment, progress)).run(),
        true => {
            let descend = |start| problem.descend(start, &linear, MOST_ITERATIONS / 5, progress);
            let ends: Vec<Descent> = level_starts::starts(setup, scope)?.into_iter().filter_map(descend).collect();
            ends.iter().reduce(|old, new| if beats(new, old) { new } else { old }).map(|best| Found {
                best: best.clone(),
                reached: ends.iter().filter(|other| !beats(best, other)).count(),
                tried: ends.len(),
            })
        }
    };
    if let Some(found) = found
        && let Some(descent) = finish(found.best)
        && best.as_ref().is_none_or(|old| beats(&descent, old))
    {
        let why = if best.is_some() {
            "the given start led nowhere, so others were searched"
        } else {
            "starting values were searched for"
        };
        note = Some(Note::info(
            "start_searched",
            format!("{why}: {} of {} starts reached this minimum", found.reached, found.tried),
        ));
        best = Some(descent);
    }
    progress.check()?;
    match best {
        Some(descent) if is_sound(&descent) => Ok((descent, note)),
        Some(descent) => Err(failure(setup, &descent, scope).kind(ErrorKind::NoFit)),
        None => {
            let cause = "the curve is undefined in some row at every start that was tried";
            Err(setup.explain_infinite_data(setup.curve.with_parameters(cause, scope)).kind(ErrorKind::NoFit))
        }
    }
}

fn failure(setup: &Setup, descent: &Descent, scope: &Scope) -> Error {
    let names = &setup.curve.parameters;
    let confounded = confounded(&setup.problem, descent);
    let listed = listing(confounded.iter().map(|&j| &names[j]), 12);
    let (error, hint) = match confounded.len() {
        0 => {
            let values = listing(
                names
                    .iter()
                    .zip(&descent.end.values)
                    .map(|(name, &value)| format!("{name} = {}", rounded_text(value, 4))),
                12,
            );
            let error = error!(
                "the fit did not converge: it stopped at {values}, with a residual sum of squares of {}",
                rounded_text(descent.end.rss, 6)
            );
            (
                error,
                "the data may not show all of this curve; bound a parameter with lower = or upper =, or try a simpler curve",
            )
        }
        1 => (
            setup.curve.with_parameters(&format!("the data say nothing about {listed}"), scope),
            if setup.curve.has_levels() {
                "each level needs rows that show its parameters"
            } else {
                "leave it out, or give it a fixed value"
            },
        ),
        _ => (
            setup.curve.with_parameters(&format!("{listed} cannot be told apart"), scope),
            if setup.curve.has_levels() {
                "each level needs rows that show its parameters; or let the levels share one"
            } else {
                "give one of them a fixed value"
            },
        ),
    };
    error.or_hint(hint)
}

impl Fit for Nls {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        vec![
            Stat::new(
                "pseudo_r_squared",
                "pseudo R²",
                1.0 - self.rss / model.sample.squares_about_mean(&model.sample.response.values),
            )
            .format(Format::Decimals(4)),
            Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
            Stat::new("rss", "RSS", self.rss),
            Stat::count("iterations", "iterations", self.trace.len() - 1),
        ]
    }

    fn likelihood(&self) -> Option<Likelihood> {
        Some(self.likelihood)
    }

    fn deviance(&self) -> f64 {
        self.rss
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.jacobian
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        None
    }

    fn generalized(&self) -> Option<&Generalized> {
        None
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        let gradient: Box<dyn RowBlocks> =
            Box::new(Jacobian::new(&self.curve.compile(scope)?, &model.estimates.solution, scope.rows()));
        Ok(Linearized {
            predictor: gradient.flat_map(scope.progress, |block| block.response_mut().to_vec())?,
            gradient,
        })
    }

    fn explicit_formula(&self, formula: &Expr) -> Expr {
        self.curve.explicit(formula)
    }

    fn bounds(&self) -> &[(f64, f64)] {
        &self.problem.bounds
    }

    fn profile_start(&self, model: &Model, column: usize) -> Option<f64> {
        Some(model.estimates.solution[column])
    }

    fn profile(&self, model: &Model, column: usize, value: f64, progress: &Progress) -> Result<f64> {
        let mut held = self.problem.clone();
        let r_factor = &model.estimates.r_factor;
        let solution = &model.estimates.solution;
        if !(held.bounds[column].0..=held.bounds[column].1).contains(&value) {
            return Ok(f64::NAN);
        }
        held.bounds[column] = (value, value);
        // The other parameters are started both along their regression on this one, and at their estimates.
        let mut along = solution.clone();
        let linear = held.linear_parameters();
        add_scaled(&mut along, value - solution[column], &r_factor.regression_on(column));
        let descend = |start: &Vec<f64>| {
            let start = start.iter().zip(&held.bounds).map(|(value, (low, high))| value.max(*low).min(*high)).collect();
            held.descend(start, &linear, MOST_ITERATIONS / 2, progress).map_or(f64::NAN, |descent| descent.end.rss)
        };
        Ok(descend(&along).min(descend(solution)))
    }

    fn add_to_report(&self, model: &Model, report: Report) -> Report {
        let steps = [
            Field::counts("iteration", 0..self.trace.len()),
            Field::numbers("rss", self.trace.iter().map(|step| step.0)),
        ];
        let values =
            self.curve.parameters.iter().enumerate().filter(|(_, name)| !matches!(name.as_str(), "iteration" | "rss"));
        let values = values.map(|(j, name)| Field::numbers(name, self.trace.iter().map(|step| step.1[j])));
        report
            .lead([format!("{} = {}", model.sample.response.label, self.curve.equation(&model.estimates.solution))])
            .table(Table::new("trace", steps.into_iter().chain(values)).hidden())
    }
}
