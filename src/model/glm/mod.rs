//! Generalized linear models.

mod irls;
mod newton;
mod notes;
mod response;
mod separation;
mod variants;

use std::sync::Arc;

pub use irls::{Problem, Solution};
pub(super) use newton::NO_GAIN;

use super::frame::Frame;
use super::predict::linear_predictor;
use super::robust;
use super::{Covariance, Estimates, Exponential, Family, Fit, Likelihood, Linearized, Link, Model, Sample, Spec};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::num::vector::add_scaled;
use crate::num::{Extended, Masked, NoColumns, RowBlocks, by_row};
use crate::progress::Progress;
use crate::report::{Fact, Format, Stat};
pub(super) use notes::family_notes;
pub(super) use response::Observed;
pub use separation::Separation;
pub(super) use separation::is_near_boundary;
pub(super) use variants::negative_binomial;

/// What a fit with a family has beyond one by least squares.
pub struct Generalized {
    pub family: Family,
    pub offset: Option<Vec<f64>>,
    /// The linear predictor, which is infinite in a separated row.
    pub predictor: Numbers,
    pub working_weights: Numbers,
    /// The binomial's number of trials in each row, if that is not 1.
    pub trials: Option<Numbers>,
    /// What a binomial model gives the probability of.
    pub event: Option<String>,
}

impl Generalized {
    /// What `solve` makes of the fit's own problem, with other columns and with `shift` added to its offset.
    pub(super) fn with_columns<T>(
        &self,
        sample: &Sample,
        columns: &dyn RowBlocks,
        shift: Option<&[f64]>,
        progress: &Progress,
        solve: impl FnOnce(Problem) -> T,
    ) -> T {
        let both = self.offset.as_ref().zip(shift).map(|(own, shift)| own.iter().zip(shift).map(|(a, b)| a + b));
        let both: Option<Vec<f64>> = both.map(Iterator::collect);
        solve(Problem::new(
            sample,
            columns,
            both.as_deref().or(shift).or(self.offset.as_deref()),
            self.family,
            progress,
        ))
    }
}

struct Glm {
    generalized: Generalized,
    matrix: ModelMatrix,
    /// Finite coefficients whose deviance is that of the fit, also with separation.
    last_iterate: Vec<f64>,
    deviance: f64,
    /// The deviance of the null model, for an exponential family.
    null_deviance: Option<f64>,
    likelihood: Option<Likelihood>,
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let mut family = spec.parts.family;
    let firth = spec.parts.penalty.is_some();
    let frame = Frame::new(spec, scope)?;
    let observed = Observed::new(&frame, family, data, scope)?;
    let Frame { mut spec, matrix, offset, .. } = frame;
    let sample = &observed.sample;
    let progress = scope.progress;
    if observed.lacks_trials {
        let unknown = format!("the number of trials behind each `{}` is unknown", sample.response.label);
        if firth {
            return Err(error!("{unknown}, and Firth's fit needs it").hint("give it as weights ="));
        }
        family = Family::new("quasibinomial", Some(family.link.name()))?;
        spec.parts = spec.parts.with_family(family);
        let message =
            format!("{unknown}, so the dispersion is estimated; if it is known, fit binomial with it as weights =");
        scope.note(Fact::UnknownTrials.info(message).persisting());
    }
    let y = &sample.response.values[..];

    progress.stage("fitting", 0);
    let whole = Problem::new(&observed.sample, &matrix, offset.as_deref(), family, progress);
    let base = whole.base()?;
    let columns = base.kept.clone();
    let problem = Problem { matrix: &Masked::new(&matrix, columns.clone()), ..whole };
    let mut solution = match family.kind.exponential {
        Some(Exponential::NegativeBinomial) => variants::negative_binomial(&problem, None)?,
        _ if firth => variants::firth(&problem)?,
        _ => problem.solve(None)?,
    };
    let family = solution.family;
    let problem = Problem { family, ..problem };
    let last_iterate = solution.coefficients.clone();
    let mut predictor = problem.predictor(&last_iterate)?;
    let separation = if firth { None } else { Separation::find(&problem, &columns, &predictor)? };
    if let Some(separation) = &separation {
        solution = separation.remainder(&problem, &columns)?;
        predictor = problem.predictor(&solution.coefficients)?;
        separation.set_infinite_predictors(&problem, &mut predictor);
    }

    let is_exponential = family.kind.exponential.is_some();
    let deviance = if is_exponential { solution.deviance.max(0.0) } else { solution.deviance };
    let df = match &separation {
        Some(separation) => (y.len() - separation.count()).saturating_sub(solution.r_factor.rank()) as f64,
        None => (y.len() - columns.len()) as f64,
    };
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
        parameters: columns.len() + family.free_count(),
        n: y.len(),
        is_maximum: !firth,
        is_restricted: false,
    });
    let null_deviance = is_exponential.then(|| null_deviance(&problem, matrix.design.formula.intercept)).transpose()?;

    let (scale, df) = match df {
        _ if family.has_known_scale() => (1.0, f64::INFINITY),
        0.0 => (f64::NAN, df),
        _ => (solution.pearson() / df, df),
    };
    let covariance = solution.covariance.take().map_or(Covariance::Classical, Covariance::General);
    let mut estimates =
        Estimates::new(matrix.design.names.clone(), solution.coefficients, solution.r_factor, scale, df)
            .within(base, separation, progress)?;
    estimates.covariance = covariance;
    let generalized = observed.generalized(family, offset, predictor, working_weights);
    let fit = Box::new(Glm { generalized, matrix, last_iterate, deviance, null_deviance, likelihood });
    let mut model = Model { spec, sample: observed.sample, estimates, fitted: fitted.into(), fit, notes: Vec::new() };
    model.notes = family_notes(&model);
    robust::with_standard_errors(model, scope)
}

/// The deviance of the model with only its intercept and offset.
fn null_deviance(problem: &Problem, intercept: bool) -> Result<f64> {
    let rows = 0..problem.y.len();
    let link = problem.family.link;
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

impl Glm {
    /// The problem that the model solved, with its aliased columns still in it.
    fn problem<'a>(&'a self, model: &'a Model, progress: &'a Progress) -> Problem<'a> {
        Problem::new(&model.sample, &self.matrix, self.generalized.offset.as_deref(), self.generalized.family, progress)
    }
}

impl Fit for Glm {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        let family = self.generalized.family;
        let Some(null_deviance) = self.null_deviance else { return family.stats().collect() };
        let df_null = model.sample.len() - usize::from(self.matrix.design.formula.intercept);
        let dispersion = Stat::new("dispersion", "dispersion", model.estimates.scale);
        let mut stats = vec![
            Stat::new("deviance", format!("deviance ({} df)", model.df_residual()), self.deviance),
            Stat::new("null_deviance", format!("null ({df_null} df)"), null_deviance),
            Stat::unlabelled("df_null", df_null as f64).format(Format::Exact),
            if family.has_known_scale() { Stat { label: None, ..dispersion } } else { dispersion },
        ];
        stats.extend(family.stats().filter(|_| family.has_known_scale()));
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
        linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }

    fn deviance_with(
        &self,
        model: &Model,
        columns: &dyn RowBlocks,
        shift: Option<&[f64]>,
        progress: &Progress,
    ) -> Result<f64> {
        // A likelihood ratio rests on the variance and the independence that robust standard errors doubt.
        if model.spec.parts.has_robust_errors() {
            return Ok(f64::NAN);
        }
        self.generalized
            .with_columns(&model.sample, columns, shift, progress, |problem| Ok(problem.solve(None)?.deviance))
    }

    fn profile_start(&self, model: &Model, column: usize) -> Option<f64> {
        let parts = &model.spec.parts;
        (parts.penalty.is_none() && !parts.has_robust_errors()).then(|| self.last_iterate[column])
    }

    fn profile(&self, model: &Model, column: usize, value: f64, progress: &Progress) -> Result<f64> {
        let problem = self.problem(model, progress);
        let unit: Vec<f64> =
            (0..self.last_iterate.len()).map(|other| if other == column { value } else { 0.0 }).collect();
        let offset = problem.predictor(&unit)?;
        // The other estimates move along their regression on this one.
        let start = model.estimates.separation.is_none().then(|| {
            let mut start = self.last_iterate.clone();
            add_scaled(&mut start, value - self.last_iterate[column], &model.estimates.r_factor.regression_on(column));
            start
        });
        let others = model.estimates.estimated.iter().copied().filter(|&other| other != column);
        Ok(Problem { offset: Some(&offset), ..problem }.solve_on(others, start)?.deviance)
    }
}
