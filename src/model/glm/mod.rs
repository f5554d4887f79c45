//! Generalized linear models.

mod family;
mod irls;
mod link;
mod response;
mod separation;
mod variants;

use std::sync::Arc;

pub use family::{Distribution, FAMILIES, Family};
pub use irls::{Problem, Solution};
pub use link::Link;

use super::frame::Frame;
use super::predict::linear_predictor;
use super::{Estimates, Fit, Likelihood, Linearized, Model, Spec};
use crate::bail;
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error::{Result, counted, listing};
use crate::num::vector::add_scaled;
use crate::num::{Extended, Masked, NoColumns, RowBlocks, by_row};
use crate::progress::Progress;
use crate::report::{Format, Note, Stat};
pub(super) use response::Observed;
pub(super) use separation::Separation;
pub(super) use variants::negative_binomial;

/// What a fit with a family has beyond one by least squares.
pub struct Generalized {
    pub family: Family,
    /// Infinite in a separated row.
    pub predictor: Numbers,
    pub working_weights: Numbers,
    /// The binomial's number of trials in each row, if that is not 1.
    pub trials: Option<Numbers>,
    /// What a binomial model gives the probability of.
    pub event: Option<String>,
}

pub struct Glm {
    generalized: Generalized,
    matrix: ModelMatrix,
    offset: Option<Vec<f64>>,
    /// Those that are not aliased.
    columns: Vec<usize>,
    /// Finite coefficients whose deviance is that of the fit, also with separation.
    reached: Vec<f64>,
    separation: Option<Separation>,
    deviance: f64,
    null_deviance: f64,
    likelihood: Option<Likelihood>,
}

pub fn fit(spec: &Spec, family: Family, firth: bool, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    if firth && family.has_further_parameter() {
        bail!("Firth's fit is for the binomial and poisson families, not {}", family.name);
    }
    let frame = Frame::new(spec, scope)?;
    let observed = Observed::new(&frame, family, data, scope)?;
    let (Frame { spec, matrix, offset, .. }, sample, progress) = (frame, &observed.sample, scope.progress);
    let y = &sample.response.values[..];

    progress.stage("fitting", 0);
    let whole = Problem::new(&observed.sample, &matrix, offset.as_deref(), family, progress);
    let columns = whole.base()?.kept;
    let problem = Problem { matrix: &Masked::new(&matrix, columns.clone()), ..whole };
    let (family, mut solution) = match family.distribution {
        Distribution::NegativeBinomial => variants::negative_binomial(&problem, None)?,
        _ if firth => (family, variants::firth(&problem)?),
        _ => (family, problem.solve(None)?),
    };
    let (problem, reached) = (Problem { family, ..problem }, solution.coefficients.clone());
    let mut predictor = problem.predictor(&reached)?;
    let separation = if firth { None } else { Separation::find(&problem, &columns, &predictor)? };
    let mut limits = Vec::new();
    if let Some(separation) = &separation {
        (solution, limits) = (separation.remainder(&problem, &columns)?, separation.coefficient_limits(progress)?);
        predictor = problem.predictor(&solution.coefficients)?;
        for row in (0..y.len()).filter(|&row| separation.separated[row]) {
            predictor[row] = family.edge(y[row]).unwrap_or(f64::NAN) * f64::INFINITY;
        }
    }

    let (deviance, df) = (solution.deviance.max(0.0), (y.len() - columns.len()) as f64);
    let at_row = |row: usize| {
        let mean = family.link.mean(predictor[row]);
        (mean.mu, problem.working(row, mean).1)
    };
    let (fitted, working_weights): (Vec<f64>, Vec<f64>) = by_row(y.len(), at_row);
    let log = observed
        .has_likelihood(family)
        .then(|| observed.log_likelihood(family, &predictor, deviance, progress))
        .transpose()?;
    let likelihood = log.map(|log| Likelihood {
        log,
        parameters: columns.len() + usize::from(family.has_further_parameter()),
        n: y.len(),
        is_maximum: !firth,
        is_restricted: false,
    });
    let null_deviance = null_deviance(&problem, matrix.design.formula.intercept)?;

    let (scale, df) = match df {
        _ if family.has_known_scale() => (1.0, f64::INFINITY),
        0.0 => (f64::NAN, df),
        _ => (solution.pearson() / df, df),
    };
    let mut estimates =
        Estimates::new(matrix.design.names.clone(), solution.coefficients, solution.triangle, scale, df);
    (estimates.estimated, estimates.limits) = (columns.clone(), limits);
    let mut notes = Vec::from_iter(estimates.aliased_note());
    notes.extend(separation.as_ref().map(|separation| separation_note(&spec, &estimates, separation)));
    notes.extend(edge_note(family, &fitted));

    let (sample, generalized) = observed.conclude(family, predictor, working_weights);
    let fit = Glm { generalized, matrix, offset, columns, reached, separation, deviance, null_deviance, likelihood };
    Ok(Model { spec, sample, estimates, fitted: fitted.into(), fit: Box::new(fit), notes })
}

/// Of the model with only its intercept and offset.
fn null_deviance(problem: &Problem, intercept: bool) -> Result<f64> {
    let (rows, link) = (0..problem.y.len(), problem.family.link);
    if intercept && problem.offset.is_some() {
        let none = NoColumns::new(rows.len());
        let ones = Extended::new(&none, 1, |_, _, out| out.fill(1.0));
        return Ok(Problem { matrix: &ones, ..*problem }.solve(None).map_or(f64::NAN, |null| null.deviance));
    }
    let total = |f: &dyn Fn(usize) -> f64| rows.clone().map(|row| problem.weight(row) * f(row)).sum::<f64>();
    let constant = intercept.then(|| Link::Identity.mean(total(&|row| problem.y[row]) / total(&|_| 1.0)));
    let mean = |row: usize| constant.unwrap_or_else(|| link.mean(problem.offset.map_or(0.0, |offset| offset[row])));
    problem.progress.check().map(|()| total(&|row| problem.family.deviance(problem.y[row], mean(row))))
}

pub(super) fn separation_note(spec: &Spec, estimates: &Estimates, separation: &Separation) -> Note {
    let describe = |&(column, limit): &(usize, f64)| {
        format!(
            "{} is {}",
            estimates.names[column],
            if limit.is_nan() {
                "undetermined"
            } else if limit > 0.0 {
                "Inf"
            } else {
                "-Inf"
            }
        )
    };
    let rows = counted(separation.separated.iter().filter(|&&separated| separated).count(), "row");
    let message = format!(
        "separation: the model predicts {rows} perfectly, so {}",
        listing(estimates.limits.iter().map(describe), 12)
    );
    match spec.kind {
        super::Kind::Glm { family, .. } if !family.has_further_parameter() => {
            let firth = Spec { kind: super::Kind::Glm { family, firth: true }, ..spec.clone() };
            Note::warning("separation", message + "; firth = TRUE gives finite estimates")
                .remedy(firth.call().to_string())
        }
        _ => Note::warning("separation", message + "; merge or leave out the levels concerned"),
    }
}

/// A maximum on the boundary of what the family or the link allows.
fn edge_note(family: Family, fitted: &[f64]) -> Option<Note> {
    const AT_EDGE: f64 = 1e-7;
    if family.distribution == Distribution::NegativeBinomial && family.theta.is_infinite() {
        return Some(Note::warning(
            "at_bound",
            "theta is infinite: the counts vary no more than a Poisson's, so this is the Poisson fit",
        ));
    }
    let ends: &[f64] = if family.distribution == Distribution::Binomial { &[0.0, 1.0] } else { &[0.0] };
    let touches = |&&end: &&f64| {
        family.is_discrete() && family.link.edge(end).is_none() && fitted.iter().any(|mu| (mu - end).abs() < AT_EDGE)
    };
    let message = |end| {
        format!(
            "a fitted mean sits at {end}, the end of what the {} link allows, so the standard errors do not hold",
            family.link.name()
        )
    };
    ends.iter().find(touches).map(|end| Note::warning("at_bound", message(end)))
}

impl Glm {
    /// The problem that the model solved, with its aliased columns still in it.
    pub fn problem<'a>(&'a self, model: &'a Model, progress: &'a Progress) -> Problem<'a> {
        Problem::new(&model.sample, &self.matrix, self.offset.as_deref(), self.generalized.family, progress)
    }

    pub fn reached(&self) -> &[f64] {
        &self.reached
    }
}

impl Fit for Glm {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        let (family, df_null) =
            (self.generalized.family, model.sample.len() - usize::from(self.matrix.design.formula.intercept));
        let dispersion = Stat::new("dispersion", "dispersion", model.estimates.scale);
        let mut stats = vec![
            Stat::new("deviance", format!("deviance ({} df)", model.df_residual()), self.deviance),
            Stat::new("null_deviance", format!("null ({df_null} df)"), self.null_deviance),
            Stat::unlabelled("df_null", df_null as f64).format(Format::Exact),
            if family.has_known_scale() { Stat { label: None, ..dispersion } } else { dispersion },
        ];
        stats.extend(
            (family.distribution == Distribution::NegativeBinomial).then(|| Stat::new("theta", "θ", family.theta)),
        );
        stats
    }

    fn likelihood(&self) -> Option<Likelihood> {
        self.likelihood
    }

    fn deviance(&self) -> f64 {
        self.deviance
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.matrix
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn generalized(&self) -> Option<&Generalized> {
        Some(&self.generalized)
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        let mut rows = linear_predictor(&self.matrix.design, &model.estimates.solution, scope)?;
        if let Some(separation) = &self.separation {
            separation.take_limits(&*rows.gradient, &mut rows.predictor, scope.progress)?;
        }
        Ok(rows)
    }

    fn has_profile(&self) -> bool {
        true
    }

    fn profile(&self, model: &Model, column: usize, value: f64, progress: &Progress) -> Result<f64> {
        let problem = self.problem(model, progress);
        let unit: Vec<f64> = (0..self.reached.len()).map(|other| if other == column { value } else { 0.0 }).collect();
        let offset = problem.predictor(&unit)?;
        // The other estimates move along their regression on this one.
        let start = self.separation.is_none().then(|| {
            let mut start = self.reached.clone();
            add_scaled(&mut start, value - self.reached[column], &model.estimates.triangle.regression_on(column));
            start
        });
        let others = self.columns.iter().copied().filter(|&other| other != column);
        Ok(Problem { offset: Some(&offset), ..problem }.solve_on(others, start)?.deviance)
    }
}
