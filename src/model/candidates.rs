//! The columns of every term that a search may use, on one set of rows, and quick fits on some of them.

use std::sync::Arc;

use super::frame::Frame;
use super::glm::{NearbyFits, Observed, Problem, negative_binomial};
use super::{Criterion, Exponential, Family, Parts, Penalty, Spec, lm};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::{Design, ModelMatrix};
use crate::error::Result;
use crate::num::{Masked, RFactor, regress};
use crate::progress::Progress;

/// Below this many entries in the model matrix, a fit from scratch costs nothing, and is safer than a warm start.
const WARM_START_FROM: usize = 20_000;

pub struct CandidateSet {
    matrix: ModelMatrix,
    /// The `R` factor of all columns under the prior weights; for a linear model, with the response.
    pub base: RFactor,
    pub n: usize,
    method: Method,
}

/// How a candidate model is fitted.
enum Method {
    /// By selecting columns of the base `R` factor, with no pass over the rows.
    Linear,
    Generalized(Family, Box<Observed>, Option<Vec<f64>>),
    /// In full and by maximum likelihood, since the covariance or the family's shape changes with the terms.
    Refit,
}

#[derive(Clone)]
pub struct CandidateFit {
    pub rank: usize,
    /// The degrees of freedom that a test counts: the rank, or fewer with smooths.
    pub df: f64,
    /// What the criterion counts: the effective number of coefficients, and any parameters of a full fit beyond them.
    parameters: f64,
    pub deviance: f64,
    /// Minus twice the log likelihood, as R's `extractAIC` has it: for a linear model, without its constant.
    pub minus_two_log_likelihood: f64,
    /// The estimated scale; NaN if it is known.
    pub scale: f64,
    /// Those of a generalized fit, with zeros for the columns that it lacks.
    coefficients: Option<Arc<[f64]>>,
}

/// A generalized fit, from which those with a few columns more or fewer start.
pub struct Neighbourhood<'a> {
    present: &'a CandidateFit,
    fits: NearbyFits<'a>,
}

impl CandidateFit {
    pub fn refit(spec: Spec, data: &Arc<Dataset>, progress: &Progress) -> Result<CandidateFit> {
        let parts = if spec.has_smooths() { spec.parts.clone() } else { spec.parts.unrestricted() };
        let model = Spec { parts, ..spec }.fit(data, progress)?;
        let likelihood = model.fit.likelihood();
        let has_scale = !model.has_dependent_rows() && !model.is_tested_by_likelihood();
        Ok(CandidateFit {
            rank: model.rank(),
            df: model.estimates.reference_df() + model.absorbed_df() as f64,
            parameters: likelihood.map_or(model.effective_df(), |likelihood| likelihood.parameters),
            deviance: model.fit.deviance(),
            minus_two_log_likelihood: likelihood.map_or(f64::NAN, |likelihood| -2.0 * likelihood.log),
            scale: if has_scale { model.estimates.scale } else { f64::NAN },
            coefficients: None,
        })
    }
}

impl CandidateSet {
    /// The formula of `spec` must hold every candidate term.
    pub fn new(spec: &Spec, data: &Arc<Dataset>, progress: &Progress) -> Result<CandidateSet> {
        let scope = Scope::new(Some(data), &*spec.environment, progress);
        let parts = &Parts { has_smooths: spec.has_smooths(), ..spec.parts.clone() };
        let family = spec.parts.family;
        let is_direct = parts.is_plain() && !spec.has_absorbed();
        match parts.penalty {
            _ if is_direct && parts.is_least_squares() => {
                let frame = Frame::new(spec, &scope)?;
                let base = lm::factor(&frame, &frame.numbers(&scope)?, progress)?;
                Ok(CandidateSet { n: frame.selection.rows.len(), matrix: frame.matrix, base, method: Method::Linear })
            }
            _ if is_direct && family.exponential().is_some() && !parts.has_parameter_terms() => {
                let frame = Frame::new(spec, &scope)?;
                let observed = Observed::new(&frame, family, data, &scope)?;
                let base =
                    Problem::new(&observed.sample, &frame.matrix, frame.offset.as_deref(), family, progress).base()?;
                Ok(CandidateSet {
                    n: observed.sample.len(),
                    matrix: frame.matrix,
                    base,
                    method: Method::Generalized(family, Box::new(observed), frame.offset),
                })
            }
            Some(Penalty::Firth) => Err(parts.refusal(
                "and Firth's penalty has no likelihood to select by",
                "select without firth, then update(firth = TRUE)",
            )),
            None if parts.curve.is_none() && parts.trial().is_none() => {
                let Frame { matrix, selection, .. } = Frame::new(spec, &scope)?;
                let base = regress(&matrix, None, None, progress)?;
                Ok(CandidateSet { n: selection.rows.len(), matrix, base, method: Method::Refit })
            }
            _ => Err(parts.refusal("has no selection of terms", "compare() and cv() rank fits")),
        }
    }

    pub fn design(&self) -> &Design {
        &self.matrix.design
    }

    pub fn family(&self) -> Option<Family> {
        if let Method::Generalized(family, ..) = self.method { Some(family) } else { None }
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.method, Method::Linear)
    }

    /// Whether the candidates need [`CandidateFit::refit`] in place of [`CandidateSet::fit`].
    pub fn needs_refits(&self) -> bool {
        matches!(self.method, Method::Refit)
    }

    /// The linear model of this rank and residual sum of squares.
    pub fn linear(&self, rank: usize, rss: f64) -> CandidateFit {
        let n = self.n as f64;
        CandidateFit {
            rank,
            df: rank as f64,
            parameters: rank as f64,
            deviance: rss,
            minus_two_log_likelihood: n * (rss / n).ln(),
            scale: rss / (n - rank as f64),
            coefficients: None,
        }
    }

    pub fn around<'a>(
        &'a self,
        present: &'a CandidateFit,
        progress: &'a Progress,
    ) -> Result<Option<Neighbourhood<'a>>> {
        let (Method::Generalized(family, observed, offset), Some(coefficients)) = (&self.method, &present.coefficients)
        else {
            return Ok(None);
        };
        let problem = Problem::new(&observed.sample, &self.matrix, offset.as_deref(), *family, progress);
        Ok(NearbyFits::new(problem, coefficients.to_vec())?.map(|fits| Neighbourhood { present, fits }))
    }

    /// The fit on some columns, with a warm start from one that is `near`.
    pub fn fit(&self, columns: &[usize], near: Option<&Neighbourhood>, progress: &Progress) -> Result<CandidateFit> {
        let Method::Generalized(family, observed, offset) = &self.method else {
            let part = self.base.select(columns);
            return Ok(self.linear(part.rank(), part.rss));
        };
        let kept = self.base.kept_among(columns);
        // The binomial and Poisson likelihoods differ from the deviance by a constant.
        let by_deviance = |near: &Neighbourhood, deviance: f64| {
            near.present.minus_two_log_likelihood - near.present.deviance + deviance
        };
        let candidate =
            |deviance: f64, minus_two_log_likelihood: f64, scale: f64, coefficients: Vec<f64>| CandidateFit {
                rank: kept.len(),
                df: kept.len() as f64,
                parameters: kept.len() as f64,
                deviance,
                minus_two_log_likelihood,
                scale,
                coefficients: Some(coefficients.into()),
            };
        if let Some(near) = near.filter(|_| family.has_fixed_variance())
            && let Some((coefficients, deviance)) = near.fits.on_columns(&kept)
        {
            return Ok(candidate(deviance, by_deviance(near, deviance), f64::NAN, coefficients));
        }
        let near = near.filter(|_| self.n * kept.len() > WARM_START_FROM);
        let start = near.map(|near| near.fits.centre.project_onto(&kept));
        let matrix = Masked::new(&self.matrix, kept.clone());
        let problem = Problem {
            is_deviance_enough: family.has_known_scale(),
            ..Problem::new(&observed.sample, &matrix, offset.as_deref(), *family, progress)
        };
        let solution = match family.exponential() {
            Some(Exponential::NegativeBinomial) => {
                negative_binomial(&Problem { is_deviance_enough: false, ..problem }, start)?
            }
            _ => problem.solve(start)?,
        };
        let family = solution.family;
        let deviance = (solution.deviance - solution.decrement()).max(0.0);
        let minus_two_log_likelihood = match near {
            _ if !observed.has_likelihood(family) => f64::NAN,
            Some(near) if family.has_fixed_variance() => by_deviance(near, deviance),
            _ => {
                let log = observed.log_likelihood(
                    family,
                    &problem.predictor(&solution.coefficients)?,
                    solution.deviance,
                    progress,
                )?;
                -2.0 * log - solution.decrement() + 2.0 * f64::from(!family.is_discrete())
            }
        };
        let scale = if family.has_known_scale() { f64::NAN } else { solution.pearson() / (self.n - kept.len()) as f64 };
        Ok(candidate(deviance, minus_two_log_likelihood, scale, solution.coefficients))
    }

    pub fn criterion(&self, candidate: &CandidateFit, criterion: Criterion) -> f64 {
        let n = self.n as f64;
        let rank = candidate.parameters;
        let k = rank + f64::from(self.family().map_or(self.is_linear(), |family| !family.has_fixed_variance()));
        candidate.minus_two_log_likelihood
            + match criterion {
                Criterion::Aic(penalty) => penalty * rank,
                Criterion::Bic => n.ln() * rank,
                Criterion::Aicc if n > k + 1.0 => 2.0 * rank + 2.0 * k * (k + 1.0) / (n - k - 1.0),
                Criterion::Aicc => f64::INFINITY,
            }
    }
}
