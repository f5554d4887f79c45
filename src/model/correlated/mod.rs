//! Models whose rows are correlated: through the groups that they share, or because they lie close in time or space.

mod blocks;
mod blups;
mod dispersion;
mod dispersion_report;
mod effects;
mod factor;
mod field;
mod gaussian;
mod gls;
mod grouping;
mod kriging;
mod laplace;
mod lattice;
mod mixed;
mod places;
mod reml;
mod satterthwaite;
mod smoothing;
mod spatial;
mod spatial_effects;
mod spatial_errors;
mod spatial_parameters;
mod spatial_search;
mod term;

use std::sync::{Arc, OnceLock};

use faer::Mat;

pub use blups::{Blups, cullis_heritability};
pub use field::{Adjustment, FieldTrial, Iteration, TrialOptions};
pub use spatial::SpatialOptions;
pub use spatial_search::MOST_EXACT_ROWS;
pub(super) use {
    field::fit as fit_field, gaussian::fit as fit_gaussian, mixed::fit as fit_mixed, spatial::fit as fit_spatial,
};

use super::predict::linear_predictor;
use super::{Fit, Generalized, Likelihood, Linearized, Model, Spec};
use crate::data::eval::Scope;
use crate::data::reshape::named_values;
use crate::data::{Groups, Numbers, Rows};
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::geo::CovarianceModel;
use crate::lang::Expr;
use crate::num::{RowBlocks, memory};
use crate::progress::Progress;
use crate::report::{Note, Report, Stat, Table};
use effects::Effects;
use laplace::Refit;
pub(super) use satterthwaite::Satterthwaite;

/// The random part of a model at its estimates, with covariance `G` in units of the model's scale. The rows have
/// covariance `V`, which is `G` plus the variances of their independent errors.
trait RandomStructure: Send + Sync {
    /// The weighted residuals of each column, given the correlation among the rows; and each row's leverage through its
    /// own random part.
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>);

    /// The best linear predictor at the scope's rows, from each of `columns`, which have a value for each fitted row.
    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup>;

    /// The random terms of a normal response.
    fn effects(&self) -> Option<&Effects> {
        None
    }

    /// The conditional modes of those `effects`, with each column in turn as the response.
    fn modes(&self, effects: &Effects, columns: &Mat<f64>) -> Mat<f64> {
        effects.modes(columns)
    }

    /// The error variance of a new observation of weight 1.
    fn error_variance(&self) -> f64;

    /// The error variance of each of the scope's rows, over [`RandomStructure::error_variance`].
    fn variance_ratios(&self, scope: &Scope) -> Result<Vec<f64>> {
        Ok(vec![1.0; scope.rows()])
    }

    /// Under a spatial covariance, the rows' errors less the best linear predictor of their random terms.
    fn spatial_errors(&self, errors: &[f64]) -> Vec<f64> {
        errors.to_vec()
    }

    /// The best linear predictor of each row's error without its nugget, where the fitted values leave that out.
    fn spatial_part(&self, _errors: &[f64]) -> Option<Vec<f64>> {
        None
    }

    fn covariance_model(&self) -> Option<&CovarianceModel> {
        None
    }
}

/// The best linear predictor of the random part of new rows. `c` is a new row's covariance with the fitted rows.
struct Blup {
    /// `c' V^-1` times the columns; `None` if the new rows do not say where they belong.
    values: Option<Mat<f64>>,
    /// The variance of each new row's random part, less `c' V^-1 c`.
    variances: Vec<f64>,
    /// The variance of each new row's random effects that the data say nothing of, which are predicted as zero.
    unobserved_variances: Vec<f64>,
    note: Option<Note>,
}

/// A fit whose rows are correlated.
struct Correlated {
    matrix: ModelMatrix,
    random: RandomPart,
    likelihood: Option<Likelihood>,
    generalized: Option<Generalized>,
    refit: Option<Refit>,
    /// Sentences about the covariance.
    lead: Vec<String>,
    stats: Vec<Stat>,
    tables: Vec<Table>,
}

/// The random effects or the spatial covariance of a fit, at its estimates.
pub struct RandomPart {
    structure: Box<dyn RandomStructure>,
    /// The predictor without its random part.
    pub(super) fixed: Numbers,
    /// The working response, less `fixed`.
    marginal_residuals: Vec<f64>,
    /// The variance `σ²` that the structure is in units of. Under ML it may differ from the scale of the standard
    /// errors.
    scale: f64,
    /// The whitened residuals, where the errors are correlated.
    pub(super) decorrelated: Option<Vec<f64>>,
    /// The log of each row's standard deviation, relative to the typical one, where spatial errors have a dispersion.
    log_deviations: Option<Vec<f64>>,
    pub(super) satterthwaite: Option<Satterthwaite>,
    trial: Option<FieldTrial>,
    /// The model's refit by maximum likelihood, kept since every comparison asks for it again.
    unrestricted: OnceLock<Arc<Model>>,
}

/// The influence of each row on the coefficients, with the covariance held (Christensen, Pearson and Johnson 1992,
/// Technometrics 34, 38-45).
pub struct CaseInfluence {
    /// The conditional residuals of the whitened model matrix `X R^-1`, with a row for each row of the sample.
    pub whitened_rows: Mat<f64>,
    /// Each row's leverage through the coefficients alone.
    pub fixed: Vec<f64>,
    pub leverage: Vec<f64>,
    /// Each row's standardized error of prediction from the others, where the errors themselves are correlated.
    pub residuals: Option<Vec<f64>>,
}

/// The random part of predictions.
pub(super) struct ConditionalPrediction {
    pub effects: Vec<f64>,
    /// The variance of the error of the whole prediction; `None` where only the coefficients are uncertain.
    pub variances: Option<Vec<f64>>,
    /// The whitened rows of the model matrix, less what their random part takes up.
    pub unmatched: Option<Mat<f64>>,
    /// The variance that unobserved random effects add to a new observation.
    pub unobserved_variances: Vec<f64>,
    pub note: Option<Note>,
}

impl RandomPart {
    fn new(
        structure: Box<dyn RandomStructure>,
        fixed: Numbers,
        marginal_residuals: Vec<f64>,
        scale: f64,
    ) -> RandomPart {
        RandomPart {
            structure,
            fixed,
            marginal_residuals,
            scale,
            decorrelated: None,
            log_deviations: None,
            satterthwaite: None,
            trial: None,
            unrestricted: OnceLock::new(),
        }
    }

    /// The whitened model matrix `X R^-1` of these rows.
    fn whitened_rows(&self, model: &Model, rows: &dyn RowBlocks, progress: &Progress) -> Result<Mat<f64>> {
        let size = rows.rows() as f64 * model.rank() as f64;
        memory::require(
            4.0 * size,
            || format!("{} rows by {} coefficients", rows.rows(), model.rank()),
            "use fewer rows",
        )?;
        Ok(model.orthonormal_rows(rows, progress)?.transpose().to_owned())
    }

    fn case_influence(&self, model: &Model, progress: &Progress) -> Result<CaseInfluence> {
        let columns = faer::concat![[
            self.whitened_rows(model, model.fit.gradient(), progress)?,
            column(&self.marginal_residuals)
        ]];
        let (mut whitened_rows, own) = self.structure.conditional_residuals(columns);
        let last = whitened_rows.ncols() - 1;
        let residuals = self.decorrelated.is_some().then(|| whitened_rows.col_as_slice(last).to_vec());
        whitened_rows.truncate(whitened_rows.nrows(), last);
        let fixed = row_squares(&whitened_rows);
        Ok(CaseInfluence {
            leverage: fixed.iter().zip(own).map(|(fixed, own)| fixed + own).collect(),
            whitened_rows,
            fixed,
            residuals,
        })
    }

    /// The best linear unbiased prediction at the scope's rows, whose model matrix is `rows`, and the variance of its
    /// error (Goldberger 1962, JASA 57, 369-375).
    pub(super) fn conditional(
        &self,
        model: &Model,
        rows: &dyn RowBlocks,
        scope: &Scope,
    ) -> Result<ConditionalPrediction> {
        let columns = || {
            Ok(faer::concat![[
                self.whitened_rows(model, model.fit.gradient(), scope.progress)?,
                column(&self.marginal_residuals)
            ]])
        };
        let Blup { values, variances, unobserved_variances, note } = self.structure.blup(&columns, scope)?;
        let unobserved_variances = unobserved_variances.iter().map(|variance| self.scale * variance).collect();
        let Some(values) = values else {
            return Ok(ConditionalPrediction {
                effects: vec![0.0; rows.rows()],
                variances: None,
                unmatched: None,
                unobserved_variances,
                note,
            });
        };
        let last = values.ncols() - 1;
        let unmatched = self.whitened_rows(model, rows, scope.progress)? - values.subcols(0, last);
        let variance = |(own, fixed): (&f64, f64)| self.scale * own.max(0.0) + model.estimates.scale * fixed;
        let variances = Some(variances.iter().zip(row_squares(&unmatched)).map(variance).collect());
        Ok(ConditionalPrediction {
            effects: values.col_as_slice(last).to_vec(),
            variances,
            unmatched: Some(unmatched),
            unobserved_variances,
            note,
        })
    }

    /// The error variance of a new observation of weight 1.
    fn error_variance(&self) -> f64 {
        self.scale * self.structure.error_variance()
    }

    /// The error variance of a new observation of weight 1 in each of the scope's rows.
    pub(super) fn error_variances(&self, scope: &Scope) -> Result<Vec<f64>> {
        Ok(self.structure.variance_ratios(scope)?.iter().map(|ratio| ratio * self.error_variance()).collect())
    }

    /// The covariance over space, for a kind that estimates one.
    fn covariance_model(&self) -> Option<CovarianceModel> {
        self.structure.covariance_model().map(|model| model.scaled(self.scale))
    }
}

impl Model {
    /// For a fit whose rows are correlated, each row's influence on the coefficients.
    pub fn case_influence(&self, progress: &Progress) -> Result<Option<CaseInfluence>> {
        self.fit.random_part().map(|random| random.case_influence(self, progress)).transpose()
    }

    /// The covariance over space, for a fit that estimates one.
    pub fn covariance_model(&self) -> Option<CovarianceModel> {
        self.fit.random_part()?.covariance_model()
    }

    pub fn trial(&self) -> Option<&FieldTrial> {
        self.fit.random_part()?.trial.as_ref()
    }

    /// The linear predictor without any random part.
    pub fn fixed_predictor(&self) -> &Numbers {
        self.fit.random_part().map_or(self.predictor(), |random| &random.fixed)
    }

    /// The fitted values with their random part. For `spatial` and `field`, `fitted` holds the fixed part alone.
    pub fn conditional_fitted(&self) -> Vec<f64> {
        let Some(fit) = self.fit.random_part() else { return self.fitted.to_vec() };
        if let Some(trial) = &fit.trial {
            return trial.fitted();
        }
        match fit.structure.spatial_part(&fit.marginal_residuals) {
            Some(spatial) => self.fitted.iter().zip(spatial).map(|(fixed, spatial)| fixed + spatial).collect(),
            None => self.fitted.to_vec(),
        }
    }

    /// For a field trial, `nugget / n`: the variance that the plots' own errors give their mean. A trial's means are
    /// taken about that mean, since the level of a spatial surface is all but undetermined.
    pub fn variance_of_trial_mean(&self) -> Option<f64> {
        self.fit
            .random_part()
            .filter(|fit| fit.trial.is_some())
            .map(|fit| fit.error_variance() / self.sample.len() as f64)
    }

    /// The model refitted on the same rows by maximum likelihood.
    pub fn unrestricted(self: &Arc<Self>, progress: &Progress) -> Result<Arc<Model>> {
        let Some(kept) = self.fit.random_part().map(|fit| &fit.unrestricted).filter(|_| !self.has_smooths()) else {
            return Ok(self.clone());
        };
        if let Some(model) = kept.get() {
            return Ok(model.clone());
        }
        let mut spec = Spec { parts: self.spec.parts.unrestricted(), ..self.spec.clone() };
        spec.excluded.extend(self.trial().into_iter().flat_map(|trial| &trial.outliers));
        spec.excluded.sort_unstable();
        let model = Arc::new(spec.fit(self.data(), progress)?);
        Ok(kept.get_or_init(|| model).clone())
    }
}

/// The groups that these keys make of some rows of the scope's dataset.
pub fn group_rows(keys: &[Expr], rows: &Rows, scope: &Scope) -> Result<Groups> {
    let keys = keys.iter().map(|key| Ok(named_values(key, scope)?.take(rows))).collect::<Result<Vec<_>>>()?;
    Groups::new(&keys, rows.len(), scope.progress)
}

fn column(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), 1, |i, _| values[i])
}

fn row_squares(matrix: &Mat<f64>) -> Vec<f64> {
    let mut squares = vec![0.0; matrix.nrows()];
    for j in 0..matrix.ncols() {
        squares.iter_mut().zip(matrix.col_as_slice(j)).for_each(|(sum, entry)| *sum += entry * entry);
    }
    squares
}

fn scale_rows(mut matrix: Mat<f64>, factors: &[f64]) -> Mat<f64> {
    for j in 0..matrix.ncols() {
        matrix.col_as_slice_mut(j).iter_mut().zip(factors).for_each(|(entry, factor)| *entry *= factor);
    }
    matrix
}

impl Fit for Correlated {
    fn stats(&self, _model: &Model) -> Vec<Stat> {
        self.stats.clone()
    }

    fn likelihood(&self) -> Option<Likelihood> {
        self.likelihood
    }

    fn deviance(&self) -> f64 {
        self.likelihood.map_or(f64::NAN, |likelihood| -2.0 * likelihood.log)
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.matrix
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }

    fn generalized(&self) -> Option<&Generalized> {
        self.generalized.as_ref()
    }

    fn random_part(&self) -> Option<&RandomPart> {
        Some(&self.random)
    }

    fn deviance_with(
        &self,
        model: &Model,
        columns: &dyn RowBlocks,
        shift: Option<&[f64]>,
        progress: &Progress,
    ) -> Result<f64> {
        let Some((generalized, refit)) =
            self.generalized.as_ref().zip(self.refit.as_ref()).filter(|_| !model.has_smooths())
        else {
            return Ok(f64::NAN);
        };
        generalized.with_columns(&model.sample, columns, shift, progress, refit)
    }

    fn add_to_report(&self, model: &Model, mut report: Report) -> Report {
        report.tables.splice(1..1, self.tables.iter().cloned());
        let how = match (self.likelihood, &self.generalized, model.satterthwaite()) {
            _ if model.spec.parts.is_kenward_roger => "Fitted by REML; standard errors and df are Kenward and Roger's.",
            (_, Some(_), _) => "Fitted by maximum likelihood, with Laplace's approximation.",
            (.., Some(_)) if model.has_smooths() => "Fitted by REML; t has Satterthwaite's df.",
            _ if model.has_smooths() => "Fitted by REML.",
            (Some(Likelihood { is_restricted: true, .. }), _, Some(_)) => "Fitted by REML; t has Satterthwaite's df.",
            (Some(Likelihood { is_restricted: true, .. }), ..) => "Fitted by REML.",
            (.., Some(_)) => "Fitted by maximum likelihood; t has Satterthwaite's df.",
            _ => "Fitted by maximum likelihood.",
        };
        match &self.random.trial {
            Some(trial) => trial.report(model, report),
            None => report.lead(self.lead.iter().cloned().chain([how.into()])),
        }
    }
}
