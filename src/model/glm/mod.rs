//! Generalized linear models.

mod intervals;
mod irls;
mod nearby;
mod newton;
mod notes;
mod parameter_tables;
mod parameters;
mod response;
mod separation;
mod smoothing;
mod variants;

use std::sync::Arc;

pub use irls::Problem;
pub use nearby::NearbyFits;
pub(super) use newton::NO_GAIN;
pub(super) use parameters::{Layout, Logs, ParameterEstimates, ParameterTerms, Parameters, mapped_rows};

use super::family::Observation;
use super::frame::Frame;
use super::predict::linear_predictor;
use super::robust;
use super::{
    Covariance, Estimates, Exponential, Family, Fit, Likelihood, Linearized, Link, Model, Ratings, Sample, Spec,
};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::Result;
use crate::num::vector::add_scaled;
use crate::num::{Extended, Masked, NoColumns, RowBlocks, by_row};
use crate::progress::Progress;
use crate::report::{Fact, Format, Report, Stat, Table};
pub(super) use notes::family_notes;
pub(super) use response::Observed;
pub use separation::Separation;
pub(super) use separation::is_near_boundary;
pub(super) use variants::negative_binomial;

/// What a fit with a family has beyond one by least squares.
pub struct Generalized {
    /// The family, with the estimates of its constant parameters.
    pub family: Family,
    pub terms: Arc<[ParameterTerms]>,
    pub ratings: Option<Arc<Ratings>>,
    pub parameters: Parameters,
    pub estimates: Option<ParameterEstimates>,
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
    pub fn layout(&self) -> Layout<'_> {
        Layout::new(self.family, &self.terms, self.ratings.as_deref())
    }

    pub fn observation(&self, sample: &Sample, row: usize) -> Observation {
        let ends = sample.response.intervals.as_ref().map(|all| all[row]);
        Observation { y: sample.response.values[row], weight: sample.weight(row), trials: self.trials_in(row), ends }
    }

    /// The distribution of one row.
    #[inline]
    pub fn family_in(&self, row: usize) -> Family {
        self.parameters.in_row(row, self.trials_in(row))
    }

    fn trials_in(&self, row: usize) -> f64 {
        self.trials.as_ref().map_or(1.0, |trials| trials[row])
    }

    /// The mean of the response in each row.
    pub(super) fn fitted(&self) -> Vec<f64> {
        let (family, predictor) = (self.family, &self.predictor);
        if let Some(thresholds) = self.thresholds() {
            return by_row(predictor.len(), |row| thresholds.mean(thresholds.in_row(row, predictor[row])));
        }
        let logs = self.parameters.log_jets(None, None);
        match family.has_own_mean() {
            true => by_row(predictor.len(), |row| family.expectation(predictor[row].into(), &logs.in_row(row)).value),
            false => by_row(predictor.len(), |row| family.link.mean(predictor[row]).mu),
        }
    }

    fn problem<'a>(&'a self, sample: &'a Sample, columns: &'a dyn RowBlocks, progress: &'a Progress) -> Problem<'a> {
        let plain = Problem::new(sample, columns, self.offset.as_deref(), self.family, progress);
        Problem { trials: self.trials.as_deref().map(Vec::as_slice), terms: &self.terms, ..plain }
    }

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
        let offset = both.as_deref().or(shift).or(self.offset.as_deref());
        solve(Problem { offset, ..self.problem(sample, columns, progress) })
    }
}

struct Glm {
    generalized: Generalized,
    matrix: ModelMatrix,
    /// Finite coefficients. For an exponential family their deviance is that of the fit, also with separation.
    last_iterate: Vec<f64>,
    deviance: f64,
    /// The deviance of the null model, for an exponential family.
    null_deviance: Option<f64>,
    likelihood: Option<Likelihood>,
    tables: Vec<Table>,
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let firth = spec.parts.penalty.is_some();
    let frame = Frame::new(spec, scope)?;
    let mut observed = Observed::new(&frame, spec.parts.family, data, scope)?;
    let Frame { mut spec, matrix, offset, .. } = frame;
    let progress = scope.progress;
    allow_for_unknown_trials(&mut observed, &mut spec, scope)?;
    let rough = observed.rough.take();
    let y = &observed.sample.response.values[..];

    progress.stage("fitting", 0);
    let whole = observed.problem(&matrix, offset.as_deref(), progress);
    let (ridge, start) = whole.smoothing(&matrix.design.smooths())?;
    let whole = Problem { ridge: &ridge, ..whole };
    let base = whole.base()?;
    let columns = base.kept.clone();
    let problem = Problem { matrix: &Masked::new(&matrix, columns.clone()), ..whole };
    let is_exponential = problem.family.exponential().is_some();
    let (mut solution, mut separation) = match problem.family.exponential() {
        Some(Exponential::NegativeBinomial) => (variants::negative_binomial(&problem, start)?, None),
        _ if firth => (variants::firth(&problem)?, None),
        Some(_) => (problem.solve(start)?, None),
        None => {
            let rough = rough.map_or_else(|| problem.rough_fit(&columns), Ok)?;
            (problem.newton(&rough)?, rough.separation)
        }
    };
    let family = solution.family;
    let problem = Problem { family, ..problem };
    let last_iterate = solution.coefficients.clone();
    let mut predictor = problem.predictor(&last_iterate)?;
    if is_exponential && !firth {
        separation = Separation::find(&problem, &columns, &predictor)?;
        if let Some(separation) = &separation {
            solution = separation.remainder(&problem, &columns)?;
            predictor = problem.predictor(&solution.coefficients)?;
        }
    }
    if let Some(separation) = &separation {
        separation.set_infinite_predictors(&problem, &mut predictor);
    }

    let penalty = problem.penalty(&solution.coefficients);
    let deviance = if is_exponential { (solution.deviance - penalty).max(0.0) } else { solution.deviance - penalty };
    let penalized_away = solution.r_factor.penalty_rows(&ridge).squared_norm_l2();
    let df = penalized_away
        + match &separation {
            Some(separation) => (y.len() - separation.count()).saturating_sub(solution.r_factor.rank()) as f64,
            None => (y.len() - columns.len()) as f64,
        };
    let at_estimates = |estimates: &ParameterEstimates| problem.layout().at(&estimates.coordinates);
    let parameters = solution.estimates.as_ref().map_or(Parameters::constant(family), at_estimates);
    let working_weights: Vec<f64> = by_row(y.len(), |row| problem.working_in(&parameters, row, predictor[row]).1);
    let log = observed
        .has_likelihood(family)
        .then(|| observed.log_likelihood(family, &predictor, deviance, progress))
        .transpose()?;
    let likelihood = log.map(|log| Likelihood {
        log,
        parameters: (columns.len() + problem.layout().count()) as f64 - penalized_away,
        n: observed.count(),
        is_maximum: !firth,
        is_restricted: false,
    });
    let null_deviance = is_exponential.then(|| null_deviance(&problem, matrix.design.formula.intercept)).transpose()?;

    let (scale, df) = match df {
        _ if family.has_known_scale() => (1.0, f64::INFINITY),
        0.0 => (f64::NAN, df),
        _ => ((solution.pearson() - penalty) / df, df),
    };
    let covariance = solution.covariance.take().map_or(Covariance::Classical, Covariance::General);
    let mut estimates =
        Estimates::new(matrix.design.names.clone(), solution.coefficients, solution.r_factor, scale, df)
            .within(base, separation, progress)?;
    estimates.covariance = covariance;
    estimates.ridge = ridge;
    let generalized = observed.generalized((parameters, solution.estimates), offset, predictor, working_weights);
    let (tables, of_tables) = generalized.parameter_tables(&estimates, &observed.sample, spec.level, progress)?;
    let fitted = generalized.fitted();
    let fit = Box::new(Glm { generalized, matrix, last_iterate, deviance, null_deviance, likelihood, tables });
    let mut model = Model { spec, sample: observed.sample, estimates, fitted: fitted.into(), fit, notes: Vec::new() };
    model.notes = [family_notes(&model), of_tables].concat();
    robust::with_standard_errors(model, scope)
}

/// Makes a binomial fit of bare proportions quasibinomial.
pub(super) fn allow_for_unknown_trials(observed: &mut Observed, spec: &mut Spec, scope: &Scope) -> Result<()> {
    if observed.lacks_trials {
        let unknown = format!("the number of trials behind each `{}` is unknown", observed.sample.response.label);
        if spec.parts.penalty.is_some() {
            return Err(error!("{unknown}, and Firth's fit needs it").hint("give it as weights ="));
        }
        observed.family = Family::new("quasibinomial", Some(observed.family.link.name()))?;
        spec.parts = spec.parts.with_family(observed.family);
        let message =
            format!("{unknown}, so the dispersion is estimated; if it is known, fit binomial with it as weights =");
        scope.note(Fact::UnknownTrials.info(message).persisting());
    }
    Ok(())
}

/// The statistics of a fit of an exponential family.
pub(super) fn deviance_stats(model: &Model, null_deviance: f64) -> Vec<Stat> {
    let family = model.family();
    let df_null = model.sample.len() - usize::from(model.fit.gradient().layout().intercept);
    let dispersion = Stat::new("dispersion", "dispersion", model.estimates.scale);
    let mut stats = vec![
        Stat::new(
            "deviance",
            format!("deviance ({} df)", (model.effective_df_residual() * 10.0).round() / 10.0),
            model.fit.deviance(),
        ),
        Stat::new("null_deviance", format!("null ({df_null} df)"), null_deviance),
        Stat::unlabelled("df_null", df_null as f64).format(Format::Exact),
        if family.has_known_scale() { Stat { label: None, ..dispersion } } else { dispersion },
    ];
    stats.extend(family.stats().filter(|_| family.has_known_scale()));
    stats
}

/// The deviance of the model with only its intercept and offset.
pub(super) fn null_deviance(problem: &Problem, intercept: bool) -> Result<f64> {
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
        self.generalized.problem(&model.sample, &self.matrix, progress)
    }
}

impl Fit for Glm {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        let of_family = || self.generalized.family.stats().collect();
        self.null_deviance.map_or_else(of_family, |null_deviance| deviance_stats(model, null_deviance))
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
        // The penalties belong to the model's own columns, which come with no shift.
        if model.has_smooths() && shift.is_some() {
            return Ok(f64::NAN);
        }
        self.generalized.with_columns(&model.sample, columns, shift, progress, |problem| {
            // The smooths keep their penalties, and what these gain counts as deviance.
            let problem = Problem { ridge: &model.estimates.ridge, ..problem };
            Ok(problem.solve(None)?.deviance - problem.penalty(&model.estimates.solution))
        })
    }

    fn add_to_report(&self, _model: &Model, mut report: Report) -> Report {
        report.tables.splice(1..1, self.tables.iter().cloned());
        report
    }

    fn profile_start(&self, model: &Model, column: usize) -> Option<f64> {
        let parts = &model.spec.parts;
        let is_reached = self.null_deviance.is_some() || model.estimates.limits.iter().all(|limit| limit.0 != column);
        (parts.is_plain() && !parts.has_robust_errors() && is_reached).then(|| self.last_iterate[column])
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
