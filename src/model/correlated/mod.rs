//! Models whose rows are correlated: through the groups that they share, or because they lie close together.

mod blocks;
mod effects;
mod field;
mod gls;
mod grouping;
mod laplace;
mod mixed;
mod reml;
mod satterthwaite;
mod spatial;
mod spatial_effects;

use std::sync::{Arc, OnceLock};

use faer::Mat;

pub use field::{Adjustment, FieldTrial, Iteration, TrialOptions};
pub use spatial::SpatialOptions;
pub(super) use {field::fit as fit_field, mixed::fit as fit_mixed, spatial::fit as fit_spatial};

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
use laplace::Refit;
pub(super) use satterthwaite::Satterthwaite;

/// The random part of a model at its estimates, with covariance `G` in units of the model's scale. The rows have
/// covariance `V`, which is `G` and their own noise.
trait Structure: Send + Sync {
    /// Takes out of columns what correlation explains, and weighs the rest. Also gives each row's leverage on its own
    /// random part.
    fn deflate(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>);

    /// What the random part makes of `columns`, which have a value for each fitted row, at the scope's rows.
    fn carry(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup>;

    /// The variance that a new measurement of weight 1 adds.
    fn noise(&self) -> f64;

    /// The best estimate of the spatial part of each row's error, where the fitted values leave that out.
    fn spatial_part(&self, _errors: &[f64]) -> Option<Vec<f64>> {
        None
    }

    fn pattern(&self) -> Option<&CovarianceModel> {
        None
    }
}

/// With `c` a new row's covariance with the fitted rows:
struct Blup {
    /// `c' V^-1` times the columns; `None` if the new rows do not say where they belong.
    values: Option<Mat<f64>>,
    /// The variance of its random part, less `c' V^-1 c`.
    variances: Vec<f64>,
    /// The variance of those random parts that the data say nothing of, which count as zero.
    unseen: Vec<f64>,
    note: Option<Note>,
}

/// A fit whose rows are correlated.
struct Correlated {
    matrix: ModelMatrix,
    random: RandomPart,
    likelihood: Option<Likelihood>,
    generalized: Option<Generalized>,
    refit: Option<Refit>,
    stats: Vec<Stat>,
    tables: Vec<Table>,
}

/// What correlates the rows of a fit, at its estimates.
pub struct RandomPart {
    structure: Box<dyn Structure>,
    /// The predictor without its random part.
    pub(super) fixed: Numbers,
    /// The working response, less `fixed`.
    left: Vec<f64>,
    /// The variance that the structure is in units of. Under ML it may differ from the scale of the standard errors.
    unit: f64,
    /// Where the residuals are correlated, their whitened form.
    pub(super) decorrelated: Option<Vec<f64>>,
    pub(super) satterthwaite: Option<Satterthwaite>,
    trial: Option<FieldTrial>,
    /// The same model by maximum likelihood, kept since every comparison asks for it again.
    unrestricted: OnceLock<Arc<Model>>,
}

/// How each row pulls on the coefficients, with the covariance held (Christensen, Pearson and Johnson 1992,
/// Technometrics 34, 38-45).
pub struct CaseInfluence {
    /// A row for each: its weighted image, after correlation has explained what it can.
    pub images: Mat<f64>,
    /// Its leverage through the coefficients alone.
    pub fixed: Vec<f64>,
    pub leverage: Vec<f64>,
    /// Where the errors themselves are correlated: each row's error of prediction from the others, standardized.
    pub residuals: Option<Vec<f64>>,
}

/// The random part of predictions.
pub(super) struct Conditional {
    pub effects: Vec<f64>,
    /// Of the whole prediction; `None` where only the coefficients are uncertain.
    pub variances: Option<Vec<f64>>,
    /// What a new measurement adds, apart from its noise.
    pub unseen: Vec<f64>,
    pub note: Option<Note>,
}

impl RandomPart {
    fn new(structure: Box<dyn Structure>, fixed: Numbers, left: Vec<f64>, unit: f64) -> RandomPart {
        RandomPart {
            structure,
            fixed,
            left,
            unit,
            decorrelated: None,
            satterthwaite: None,
            trial: None,
            unrestricted: OnceLock::new(),
        }
    }

    /// The image of each row, as a row.
    fn images(&self, model: &Model, rows: &dyn RowBlocks, progress: &Progress) -> Result<Mat<f64>> {
        let size = rows.rows() as f64 * model.rank() as f64;
        memory::require(
            4.0 * size,
            || format!("{} rows by {} coefficients", rows.rows(), model.rank()),
            "use fewer rows",
        )?;
        Ok(model.orthonormal_rows(rows, progress)?.transpose().to_owned())
    }

    fn case_influence(&self, model: &Model, progress: &Progress) -> Result<CaseInfluence> {
        let columns = faer::concat![[self.images(model, model.fit.gradient(), progress)?, column(&self.left)]];
        let (mut images, own) = self.structure.deflate(columns);
        let last = images.ncols() - 1;
        let residuals = self.decorrelated.is_some().then(|| images.col_as_slice(last).to_vec());
        images.truncate(images.nrows(), last);
        let fixed = row_squares(&images);
        Ok(CaseInfluence {
            leverage: fixed.iter().zip(own).map(|(fixed, own)| fixed + own).collect(),
            images,
            fixed,
            residuals,
        })
    }

    /// The best linear unbiased prediction at the scope's rows, whose model matrix is `rows`, and the variance of its
    /// error (Goldberger 1962, JASA 57, 369-375).
    pub(super) fn conditional(&self, model: &Model, rows: &dyn RowBlocks, scope: &Scope) -> Result<Conditional> {
        let columns =
            || Ok(faer::concat![[self.images(model, model.fit.gradient(), scope.progress)?, column(&self.left)]]);
        let Blup { values, variances, unseen, note } = self.structure.carry(&columns, scope)?;
        let unseen = unseen.iter().map(|variance| self.unit * variance).collect();
        let Some(values) = values else {
            return Ok(Conditional { effects: vec![0.0; rows.rows()], variances: None, unseen, note });
        };
        let last = values.ncols() - 1;
        let unmatched = row_squares(&(self.images(model, rows, scope.progress)? - values.subcols(0, last)));
        let variance = |(own, fixed): (&f64, f64)| self.unit * own.max(0.0) + model.estimates.scale * fixed;
        let variances = Some(variances.iter().zip(unmatched).map(variance).collect());
        Ok(Conditional { effects: values.col_as_slice(last).to_vec(), variances, unseen, note })
    }

    /// The variance that a new measurement of weight 1 adds.
    pub(super) fn noise(&self) -> f64 {
        self.unit * self.structure.noise()
    }

    /// The covariance over space, for a kind that estimates one.
    fn pattern(&self) -> Option<CovarianceModel> {
        self.structure.pattern().map(|pattern| pattern.scaled(self.unit))
    }
}

impl Model {
    /// For a fit whose rows are correlated, each row's influence on the coefficients.
    pub fn case_influence(&self, progress: &Progress) -> Result<Option<CaseInfluence>> {
        self.fit.random_part().map(|random| random.case_influence(self, progress)).transpose()
    }

    /// The covariance over space, for a fit that estimates one.
    pub fn covariance_model(&self) -> Option<CovarianceModel> {
        self.fit.random_part()?.pattern()
    }

    pub fn trial(&self) -> Option<&FieldTrial> {
        self.fit.random_part()?.trial.as_ref()
    }

    /// The linear predictor without any random part.
    pub fn fixed_predictor(&self) -> &Numbers {
        self.fit.random_part().map_or(self.predictor(), |random| &random.fixed)
    }

    /// The fitted values with their random part. Those of `spatial` and `field` are otherwise the fixed part alone.
    pub fn conditional_fitted(&self) -> Vec<f64> {
        let Some(fit) = self.fit.random_part() else { return self.fitted.to_vec() };
        if let Some(trial) = &fit.trial {
            return trial.fitted();
        }
        match fit.structure.spatial_part(&fit.left) {
            Some(spatial) => self.fitted.iter().zip(spatial).map(|(fixed, spatial)| fixed + spatial).collect(),
            None => self.fitted.to_vec(),
        }
    }

    /// For a field trial, the variance that the plots' own noise gives their mean. A trial's means are taken about
    /// that mean, since the level of a spatial surface is all but undetermined.
    pub fn variance_of_trial_mean(&self) -> Option<f64> {
        self.fit.random_part().filter(|fit| fit.trial.is_some()).map(|fit| fit.noise() / self.sample.len() as f64)
    }

    /// The same model on the same rows, by maximum likelihood.
    pub fn unrestricted(self: &Arc<Self>, progress: &Progress) -> Result<Arc<Model>> {
        let Some(kept) = self.fit.random_part().map(|fit| &fit.unrestricted) else { return Ok(self.clone()) };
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

fn group_rows(keys: &[Expr], rows: &Rows, scope: &Scope) -> Result<Groups> {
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
        let Some((generalized, refit)) = self.generalized.as_ref().zip(self.refit.as_ref()) else {
            return Ok(f64::NAN);
        };
        generalized.with_columns(&model.sample, columns, shift, progress, refit)
    }

    fn add_to_report(&self, model: &Model, mut report: Report) -> Report {
        report.tables.splice(1..1, self.tables.iter().cloned());
        let how = match (self.likelihood, &self.generalized, &self.random.satterthwaite) {
            (_, Some(_), _) => "Fitted by maximum likelihood, with Laplace's approximation.",
            (Some(Likelihood { is_restricted: true, .. }), _, Some(_)) => "Fitted by REML; t has Satterthwaite's df.",
            (Some(Likelihood { is_restricted: true, .. }), ..) => "Fitted by REML.",
            (.., Some(_)) => "Fitted by maximum likelihood; t has Satterthwaite's df.",
            _ => "Fitted by maximum likelihood.",
        };
        match &self.random.trial {
            Some(trial) => trial.report(model, report),
            None => report.lead([how.into()]),
        }
    }
}
