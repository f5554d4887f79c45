//! Linear and generalized linear models with absorbed factors. Such a fit is that of its columns under the within
//! transformation, beside an intercept that stands for the average effect and is not reported.

mod effects;
mod factors;
mod irls;
mod projection;
pub mod unasked;
mod within;

use std::sync::Arc;

pub use effects::Absorbed;

use super::frame::Frame;
use super::glm::{self, Observed, Parameters};
use super::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Parts, Response, Sample, Spec, lm, robust};
use crate::data::eval::Scope;
use crate::data::{Dataset, Numbers, Rows};
use crate::design::ModelMatrix;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::num::RowBlocks;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::{Format, Note, Report, Stat};
use factors::{Factor, Factors};
use irls::{Irls, Maximum, without_perfect_groups};
use projection::Projection;
use within::{Regression, Within, predictor};

struct AbsorbedFit {
    absorbed: Absorbed,
    matrix: ModelMatrix,
    within: Within<Box<ModelMatrix>>,
    deviance: f64,
    /// The deviance of the model with only an intercept and the offset.
    null_deviance: f64,
    likelihood: Option<Likelihood>,
    generalized: Option<Generalized>,
}

/// Fails for parts that no fit combines with absorbed factors.
pub(super) fn require_other_parts(parts: &Parts) -> Result<()> {
    let family = parts.family;
    let beside =
        Parts { family: super::Family::GAUSSIAN, standard_errors: super::StandardErrors::Classical, ..parts.clone() };
    let mut others = beside.departures();
    others.extend(parts.has_smooths.then(|| "a smooth".into()));
    others.extend(family.exponential().is_none().then(|| format!("the {} family", family.name())));
    others.extend((parts.is_restricted && others.is_empty()).then(|| "REML".into()));
    if others.is_empty() {
        return Ok(());
    }
    let hint = "write the factors as terms, y ~ x + firm, or in brackets as random terms, y ~ x + (1 | firm)";
    Err(error!("no fit combines absorbed factors with {}", others.join(" and ")).hint(hint))
}

impl Model {
    /// Fails for a method that needs a column for every effect. `lacks` completes "has no".
    pub fn require_no_absorbed(&self, lacks: &str) -> Result<()> {
        let why = format!("with absorbed factors has no {lacks}");
        let refusal = || self.spec.parts.refusal(&why, "write the factors as terms, before the bar");
        if self.spec.parts.has_absorbed { Err(refusal()) } else { Ok(()) }
    }

    /// Fails if a question would set a column of an absorbed factor, whose own effects it would leave out.
    pub fn require_not_absorbed(&self, column: &str) -> Result<()> {
        if self.fit.absorbed().is_some_and(|absorbed| absorbed.columns().any(|own| own == column)) {
            let instead = "write it before the bar; summary(m, table = \"absorbed\") lists its effects";
            return Err(self
                .spec
                .parts
                .refusal(&format!("has absorbed `{column}`, so it cannot compare its values"), instead));
        }
        Ok(())
    }
}

fn projection_for(factors: &Arc<Factors>, weights: Option<Numbers>, progress: &Progress) -> Result<Projection> {
    // With a third factor only a factorization gives the exact rank, so that is worth a larger one.
    let most_factored = if factors.all.len() > 2 { 1_500 } else { 300 };
    Projection::new(factors, weights, most_factored, progress)
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let frame = Frame::new(spec, scope)?;
    scope.progress.stage("absorbing", 0);
    let factors = Factor::learn(&frame.matrix.design.formula.absorbed, &frame.selection.rows, scope)?;
    let fit = if spec.parts.named_family().is_some() { fit_generalized } else { fit_linear };
    robust::with_standard_errors(fit(frame, factors, data, scope)?, scope)
}

/// The degrees of freedom of the effects beyond the intercept.
fn effects_df(projection: &Projection, scope: &Scope) -> usize {
    let (rank, is_exact) = projection.rank();
    if !is_exact {
        let message = "redundant levels were counted between pairs of absorbed factors, so the residual df may be a \
            little too few";
        scope.note(Note::info("absorbed_df", message));
    }
    rank - 1
}

fn aliased_note(estimates: &Estimates) -> Option<Note> {
    let aliased: Vec<&String> = estimates.r_factor.aliased().map(|column| &estimates.names[column]).collect();
    let verb = if aliased.len() == 1 { "it is" } else { "each is" };
    let what = listing(&aliased, 6);
    let message =
        format!("{what} cannot be estimated: {verb} a combination of the absorbed factors and earlier columns");
    (!aliased.is_empty()).then(|| Note::warning("aliased", message))
}

fn fit_linear(frame: Frame, factors: Vec<Factor>, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let progress = scope.progress;
    let y = frame.numbers(scope)?;
    let Frame { spec, selection, response, matrix, offset, .. } = frame;
    let mut target = y.clone();
    offset.as_ref().inspect(|offset| add_scaled(Arc::make_mut(&mut target).as_mut_slice(), -1.0, offset));
    let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
    let factors = Arc::new(Factors::new(factors, progress)?);
    let projection = projection_for(&factors, sample.weights.clone(), progress)?;
    let Regression { centring, r_factor, coefficients, effects, between } =
        Regression::new(&matrix, &target, &projection, None, progress)?;
    let levels = (&*factors, &factors.codes(), &effects[..]);
    let fitted = predictor(&matrix, &coefficients, levels, offset.as_deref(), progress)?;

    let absorbed_df = effects_df(&projection, scope);
    let spent = r_factor.rank() + absorbed_df;
    let df = sample.len().saturating_sub(spent) as f64;
    let rss = r_factor.rss;
    let squares = |effects: &[f64]| dot(effects, effects);
    let null_deviance = rss + between + squares(&r_factor.effects()[1..]);
    let is_exact = df == 0.0 || rss <= lm::EXACT_FIT.powi(2) * (between + squares(r_factor.effects()));
    let scale = if df > 0.0 { rss / df } else { f64::NAN };
    let names = matrix.design.names.clone();
    let estimates = Estimates { is_exact, ..Estimates::new(names, coefficients, r_factor, scale, df) };
    let notes = aliased_note(&estimates).into_iter().chain(is_exact.then(|| lm::exact_note(df))).collect();
    let fit = Box::new(AbsorbedFit {
        within: Within::new(Box::new(matrix.clone()), factors.codes(), centring.clone()),
        absorbed: Absorbed::new(projection, centring, effects, absorbed_df),
        matrix,
        deviance: rss,
        null_deviance,
        likelihood: Some(Likelihood::normal(rss, spent as f64, &sample)),
        generalized: None,
    });
    Ok(Model { spec, sample, estimates, fitted: fitted.into(), fit, notes })
}

/// Leaves only some rows in a fit.
fn keep(kept: &Rows, frame: &mut Frame, observed: &mut Observed, factors: &mut [Factor]) -> Result<()> {
    if kept.is_empty() {
        let error = error!("the model predicts every row perfectly, so nothing is left to fit");
        return Err(error.hint("absorb fewer factors, or give the groups a random term in glmer()"));
    }
    if kept.len() < observed.sample.len() {
        let Sample { rows, response, weights, .. } = &mut observed.sample;
        *rows = rows.take(kept);
        let values = [Some(&mut response.values), weights.as_mut(), observed.trials.as_mut()];
        values.into_iter().flatten().for_each(|values| *values = kept.pick(values));
        frame.matrix = frame.matrix.take(kept);
        frame.offset = frame.offset.take().map(|offset| kept.iter().map(|row| offset[row]).collect());
        factors.iter_mut().for_each(|factor| factor.keep(kept));
    }
    Ok(())
}

fn dropped_note(factors: &Factors, rows: usize) -> Option<Note> {
    let of_factor = |factor: &Factor| {
        let count = factor.limits.iter().filter(|limit| limit.is_infinite()).count();
        (count > 0).then(|| format!("{} of {}", counted(count, "level"), factor.name()))
    };
    let groups = listing(factors.all.iter().filter_map(of_factor), 6);
    let message = format!("{} left out: the outcome never varies in {groups}", counted(rows, "row"));
    (rows > 0).then(|| Note::warning("groups_dropped", message))
}

fn fit_generalized(mut frame: Frame, mut levels: Vec<Factor>, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let progress = scope.progress;
    let mut observed = Observed::new(&frame, frame.spec.parts.family, data, scope)?;
    glm::allow_for_unknown_trials(&mut observed, &mut frame.spec, scope)?;
    let all = observed.sample.len();
    let mut separated_rows = 0;
    let mut near = None;
    let (factors, maximum) = loop {
        let kept = without_perfect_groups(&mut levels, &observed.sample.response.values, observed.family);
        keep(&kept, &mut frame, &mut observed, &mut levels)?;
        let factors = Arc::new(Factors::new(levels.clone(), progress)?);
        let problem = observed.problem(&frame.matrix, frame.offset.as_deref(), progress);
        let maximum = Irls { problem, factors: &factors }.solve(near.take())?;
        if maximum.separated.is_empty() {
            break (factors, maximum);
        }
        let kept = Rows::keeping(maximum.separated.len(), |row| !maximum.separated[row]);
        separated_rows += maximum.separated.len() - kept.len();
        near = Some(maximum.at);
        keep(&kept, &mut frame, &mut observed, &mut levels)?;
    };
    let Maximum { at, family, projection, last, .. } = maximum;
    let Frame { spec, matrix, offset, .. } = frame;
    let problem = glm::Problem { family, ..observed.problem(&matrix, offset.as_deref(), progress) };
    let null_deviance = glm::null_deviance(&problem, true)?;
    let absorbed_df = effects_df(&projection, scope);
    let spent = last.r_factor.rank() + absorbed_df;
    let n = observed.sample.len();
    let log = observed.has_likelihood(family);
    let log = log.then(|| observed.log_likelihood(family, &at.predictor, at.deviance, progress)).transpose()?;
    let parameters = (spent + problem.layout().count()) as f64;
    let likelihood = log.map(|log| Likelihood { log, parameters, n, is_maximum: true, is_restricted: false });
    let (scale, df) = match n.saturating_sub(spent) as f64 {
        _ if family.has_known_scale() => (1.0, f64::INFINITY),
        0.0 => (f64::NAN, 0.0),
        df => (last.r_factor.rss / df, df),
    };

    // The steps averaged zero under other weights than the last, so their mean goes to the intercept.
    let (mut coefficients, mut effects) = (at.coefficients, at.effects);
    let mean = dot(&effects, &projection.totals) / projection.total_weight();
    effects[factors.largest().place.clone()].iter_mut().for_each(|effect| *effect -= mean);
    coefficients[0] += mean;
    let estimates = Estimates::new(matrix.design.names.clone(), coefficients, last.r_factor, scale, df);
    let generalized = Generalized {
        predictor: at.predictor,
        working_weights: at.weights,
        ..observed.generalized((Parameters::constant(family), None), offset, Vec::new(), Vec::new())
    };
    let fitted = generalized.fitted().into();
    let message = format!(
        "separation: {} left out, which the terms and factors together predict perfectly; a coefficient that rests on \
         those rows is infinite, and is left blank",
        counted(separated_rows, "row")
    );
    let notes = [
        dropped_note(&factors, all - n - separated_rows),
        (separated_rows > 0).then(|| Note::warning("separation", message).persisting()),
        aliased_note(&estimates),
    ];
    let fit = Box::new(AbsorbedFit {
        within: Within::new(Box::new(matrix.clone()), factors.codes(), last.centring.clone()),
        absorbed: Absorbed::new(projection, last.centring, effects, absorbed_df),
        matrix,
        deviance: at.deviance.max(0.0),
        null_deviance,
        likelihood,
        generalized: Some(generalized),
    });
    let notes = notes.into_iter().flatten().collect();
    let mut model = Model { spec, sample: observed.sample, estimates, fitted, fit, notes };
    let of_family = glm::family_notes(&model).into_iter().filter(|note| note.code != "aliased");
    model.notes.extend(of_family);
    Ok(model)
}

impl Fit for AbsorbedFit {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        if self.generalized.is_some() {
            return glm::deviance_stats(model, self.null_deviance);
        }
        let (rss, total, df) = (self.deviance, self.null_deviance, model.df_residual() as f64);
        let effects = &model.estimates.r_factor.effects()[1..];
        let explained = dot(effects, effects);
        let adjusted = if df > 0.0 { 1.0 - rss / df / total * (model.sample.len() - 1) as f64 } else { f64::NAN };
        let shares = [
            Stat::new("r_squared", "R²", 1.0 - rss / total),
            Stat::new("adj_r_squared", "adj. R²", adjusted),
            Stat::new("within_r_squared", "within R²", explained / (explained + rss)),
        ];
        shares.map(|stat| stat.format(Format::Decimals(4))).into_iter().chain(lm::spread_and_test(model, 1)).collect()
    }

    fn likelihood(&self) -> Option<Likelihood> {
        self.likelihood
    }

    fn deviance(&self) -> f64 {
        self.deviance
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.within
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        self.absorbed.linearize(model, &self.matrix.design, scope)
    }

    fn generalized(&self) -> Option<&Generalized> {
        self.generalized.as_ref()
    }

    fn absorbed(&self) -> Option<&Absorbed> {
        Some(&self.absorbed)
    }

    fn deviance_with(
        &self,
        model: &Model,
        columns: &dyn RowBlocks,
        shift: Option<&[f64]>,
        progress: &Progress,
    ) -> Result<f64> {
        let Some(generalized) = self.generalized.as_ref().filter(|_| !model.spec.parts.has_robust_errors()) else {
            return Ok(f64::NAN);
        };
        generalized.with_columns(&model.sample, columns, shift, progress, |problem| {
            Ok(Irls { problem, factors: self.absorbed.factors() }.at_known_parameters()?.at.deviance)
        })
    }

    fn add_to_report(&self, model: &Model, report: Report) -> Report {
        let absorbed = format!("Absorbed: {}", self.absorbed.described());
        report.lead([absorbed]).table(self.absorbed.table(model.estimates.solution[0]))
    }
}
