//! Fitting and predicting. A model is what was asked for, the rows that it used, its estimates, and a [`Fit`].

mod absorbed;
mod candidates;
pub mod censoring;
mod contrast;
mod coordinates;
mod correlated;
mod correlation;
mod delta;
pub mod dose;
mod estimates;
mod expectation;
pub mod family;
mod frame;
mod glm;
pub mod kinds;
mod lasso;
mod likelihood;
mod lm;
pub mod nls;
pub mod numeric_codes;
mod parts;
mod predict;
mod ratings;
mod residuals;
mod reweight;
mod ridge;
mod robust;
mod sample;
mod search;
mod smooth;
mod spec;
mod standardized;
mod summary;
mod thresholds;
mod transform;

use std::sync::Arc;

use indexmap::IndexSet;

pub use absorbed::Absorbed;
pub use absorbed::unasked::MANY_LEVELS;
pub use candidates::{CandidateFit, CandidateSet, Neighbourhood};
pub use contrast::Contrasts;
pub use coordinates::{Coordinates, repeated_sites};
pub use correlated::{
    Adjustment, Blups, CaseInfluence, FieldTrial, Iteration, MOST_EXACT_ROWS, RandomPart, SpatialOptions, TrialOptions,
    cullis_heritability, group_rows,
};
pub use correlation::{Correlation, CorrelationStructure};
pub use estimates::{Covariance, Estimate, Estimates, interval_fields, percent, wald_fields, wald_intervals};
pub use expectation::LatentMean;
pub use family::{Exponential, Family, Link, Support};
pub use glm::{Generalized, NearbyFits};
pub use likelihood::Likelihood;
pub use parts::{Parts, Penalty, ResidualCovariance, StandardErrors};
pub use predict::{Interval, Linearized, Prediction};
pub use ratings::Ratings;
pub use residuals::FULL_LEVERAGE;
pub use reweight::Reweighting;
pub use robust::VCOV_TYPES;
pub use sample::{Response, Sample};
pub use search::{Criterion, SearchMethod, SearchPath, Stepwise, TermSearch};
pub use spec::Spec;
pub use transform::Transform;

use correlated::Satterthwaite;

use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Groups, Numbers, Rows, Values, reshape};
use crate::design::{Design, ModelMatrix};
use crate::error::Result;
use crate::lang::Expr;
use crate::num::RowBlocks;
use crate::progress::Progress;
use crate::report::{Note, Report, Stat};

/// A fit that did not converge is an error, never a `Model`.
pub struct Model {
    pub spec: Spec,
    pub sample: Sample,
    pub estimates: Estimates,
    /// On the scale of the response as the formula writes it.
    pub fitted: Numbers,
    pub fit: Box<dyn Fit>,
    pub notes: Vec<Note>,
}

/// What differs between kinds of model.
pub trait Fit: Send + Sync {
    /// The statistics of this kind of model, beyond those that every fit reports.
    fn stats(&self, model: &Model) -> Vec<Stat>;

    fn likelihood(&self) -> Option<Likelihood>;

    /// What the fit minimized: for least squares, the residual sum of squares.
    fn deviance(&self) -> f64;

    /// The derivatives of the fitted rows' predictor by the coefficients.
    fn gradient(&self) -> &dyn RowBlocks;

    /// The model matrix, for a kind whose formula has terms.
    fn matrix(&self) -> Option<&ModelMatrix>;

    /// The predictor on the scope's dataset, and its derivatives.
    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized>;

    /// What a family adds to the fit. `None` means least-squares residuals, so every kind must answer for itself.
    fn generalized(&self) -> Option<&Generalized>;

    /// The random part, for a fit whose rows are correlated.
    fn random_part(&self) -> Option<&RandomPart> {
        None
    }

    /// The effects of any absorbed factors.
    fn absorbed(&self) -> Option<&Absorbed> {
        None
    }

    /// The penalty `lambda`, as it was given or chosen.
    fn penalty(&self) -> Option<f64> {
        None
    }

    /// The trace of the hat matrix, where a penalty makes that less than the number of coefficients.
    fn effective_df(&self) -> Option<f64> {
        None
    }

    /// The effective dose and what bears on it, for a dose-response curve.
    fn dose_response(&self) -> Option<&dose::DoseResponse> {
        None
    }

    /// The formula with each parameter of a curve under its own name, as R needs it.
    fn explicit_formula(&self, formula: &Expr) -> Expr {
        formula.clone()
    }

    /// The least and the greatest value that each parameter of a curve was allowed.
    fn bounds(&self) -> &[(f64, f64)] {
        &[]
    }

    /// The diagonal of the hat matrix, for a fit whose estimates have no `R` factor to give it.
    fn leverage(&self, _model: &Model, _progress: &Progress) -> Option<Result<Vec<f64>>> {
        None
    }

    /// A finite value of a coefficient at which the deviance is least, from which [`Fit::profile`] can be followed.
    /// `None` where Wald's intervals are the only ones.
    fn profile_start(&self, _model: &Model, _column: usize) -> Option<f64> {
        None
    }

    /// The deviance with one coefficient held at `value`.
    fn profile(&self, _model: &Model, _column: usize, _value: f64, _progress: &Progress) -> Result<f64> {
        Ok(f64::NAN)
    }

    /// The least deviance of the same fit with other columns, and with `shift` added to its offset. NaN for a kind that
    /// has no likelihood ratio tests of its coefficients.
    fn deviance_with(
        &self,
        _model: &Model,
        _columns: &dyn RowBlocks,
        _shift: Option<&[f64]>,
        _progress: &Progress,
    ) -> Result<f64> {
        Ok(f64::NAN)
    }

    /// Adds the tables and the plot that are special to this kind of model.
    fn add_to_report(&self, _model: &Model, report: Report) -> Report {
        report
    }
}

/// Whether a column's values are labels within an expression, by their type or because it makes a factor of them.
pub fn is_labels_in(expr: &Expr, column: &Column) -> bool {
    let makes_factor = |part: &Expr| {
        let is_factor =
            ["factor", "as.factor", "relevel", "ordered"].iter().any(|function| part.as_call(function).is_some());
        is_factor && part.names().contains(&column.name.as_str())
    };
    !matches!(column.values, Values::Number(_) | Values::Date(_)) || expr.any(&makes_factor)
}

impl Model {
    pub fn data(&self) -> &Arc<Dataset> {
        &self.sample.data
    }

    pub fn scope<'a>(&'a self, data: &'a Dataset, progress: &'a Progress) -> Scope<'a> {
        Scope::new(Some(data), &*self.spec.environment, progress).fitted_to(self.data())
    }

    pub fn design(&self) -> Result<&Arc<Design>> {
        let no_terms = || self.spec.parts.refusal("has parameters, not terms", "test() and anova(a, b) test them");
        self.fit.matrix().map(|matrix| &matrix.design).ok_or_else(no_terms)
    }

    /// The columns of the model's data that a prediction needs.
    pub fn predictors(&self) -> Vec<&Column> {
        let right = self.spec.formula.as_formula().map(|(_, right)| right);
        let sources = match self.design() {
            Ok(design) => design.variables.iter().map(|variable| &variable.source).chain(&design.offsets).collect(),
            Err(_) => Vec::from_iter(right),
        };
        let zero = self.terms_of_mean();
        let names: IndexSet<&str> = sources.into_iter().chain(zero).flat_map(Expr::names).collect();
        names
            .into_iter()
            .filter_map(|name| self.data().find_loaded(name).filter(|column| column.name == name))
            .collect()
    }

    /// The names of the columns that the predictions of the model's own rows need: with those of any absorbed factors.
    pub fn row_columns(&self) -> Vec<&str> {
        let predictors = self.predictors().into_iter().map(|column| column.name.as_str());
        predictors.chain(self.fit.absorbed().into_iter().flat_map(Absorbed::columns)).collect()
    }

    /// The terms of those of the family's parameters on which a prediction depends.
    fn terms_of_mean(&self) -> impl Iterator<Item = &Expr> {
        let Parts { zero, dispersion, family, .. } = &self.spec.parts;
        let moves_mean =
            family.parameter_with_table("dispersion").is_some_and(|own| family.kind.parameters[own].moves_mean);
        zero.iter().chain(dispersion.iter().filter(move |_| moves_mean))
    }

    /// Whether a predictor is only an exposure, with no coefficient of its own.
    pub fn is_only_in_offsets(&self, name: &str) -> bool {
        let uses = |expr: &Expr| expr.find_name(name).is_some();
        self.fit.matrix().map(|matrix| &matrix.design).is_some_and(|design| {
            design.offsets.iter().any(uses) && !design.variables.iter().any(|variable| uses(&variable.source))
        })
    }

    /// Whether a column's values are labels to this model, as those of `cyl` are in `factor(cyl)`.
    pub fn treats_as_factor(&self, column: &Column) -> bool {
        self.factor_test()(column)
    }

    /// [`Model::treats_as_factor`], for asking of thousands of columns.
    pub fn factor_test(&self) -> impl Fn(&Column) -> bool + '_ {
        // A trial makes factors of its entries and fields, whatever its formula says.
        let variables = self.fit.matrix().into_iter().flat_map(|matrix| &matrix.design.formula.variables);
        let is_key = |part: &Expr, column: &Column| {
            let is_parameter =
                |name: &str| self.estimates.names.iter().any(|own| own != name && nls::variable_of(own) == name);
            nls::indexed(part).is_some_and(|(name, key)| key.as_name() == Some(&column.name) && is_parameter(name))
        };
        let calls = variables.filter(|variable| variable.as_name().is_none());
        let sources: Vec<&Expr> =
            std::iter::once(&self.spec.formula).chain(self.terms_of_mean()).chain(calls).collect();
        move |column| {
            self.spec.formula.any(&|part| is_key(part, column))
                || sources.iter().any(|terms| is_labels_in(terms, column))
        }
    }

    /// Fits the model again on these positions of its data.
    pub fn refit_on(&self, rows: &Rows, progress: &Progress) -> Result<Model> {
        self.spec.without_subset().fit(&self.data().try_take(rows, progress)?.shared(), progress)
    }

    pub fn rank(&self) -> usize {
        self.estimates.estimated.len()
    }

    /// The degrees of freedom of any absorbed factors, which the rank leaves out.
    pub fn absorbed_df(&self) -> usize {
        self.fit.absorbed().map_or(0, |absorbed| absorbed.df)
    }

    /// The rank with any absorbed effects, less the coefficients that a lasso holds at zero.
    pub fn coefficient_count(&self) -> usize {
        let zeros = self.estimates.solution.iter().filter(|&&estimate| self.spec.parts.is_lasso() && estimate == 0.0);
        self.rank() + self.absorbed_df() - zeros.count()
    }

    pub fn df_residual(&self) -> usize {
        self.sample.len().saturating_sub(self.rank() + self.absorbed_df())
    }

    /// The degrees of freedom that the fit spends: its rank, or less under a penalty.
    pub fn effective_df(&self) -> f64 {
        self.fit.effective_df().unwrap_or_else(|| self.estimates.edf()) + self.absorbed_df() as f64
    }

    pub fn effective_df_residual(&self) -> f64 {
        (self.sample.len() as f64 - self.effective_df()).max(0.0)
    }

    /// The degrees of freedom of Pearson's statistic. Separated rows are fitted exactly whatever the dispersion is, so
    /// neither they nor the coefficients that only they determine are counted.
    pub fn dispersion_df(&self) -> f64 {
        let Some(separation) = &self.estimates.separation else { return self.effective_df_residual() };
        let infinite = self.rank().saturating_sub(self.estimates.r_factor.rank());
        (self.effective_df_residual() + infinite as f64 - separation.count() as f64).max(0.0)
    }

    /// A statistic of this kind of model, by name; NaN if there is no such statistic.
    pub fn stat(&self, name: &str) -> f64 {
        self.fit.stats(self).iter().find(|stat| stat.name == name).map_or(f64::NAN, |stat| stat.value.number())
    }

    /// The family, with the estimates of its parameters.
    pub fn family(&self) -> Family {
        self.fit.generalized().map_or(self.spec.parts.family, |generalized| generalized.family)
    }

    /// Whether the model was fitted through a family and a link, and not by least squares on the response itself.
    pub fn is_generalized(&self) -> bool {
        self.fit.generalized().is_some()
    }

    pub fn link(&self) -> Link {
        self.family().link
    }

    pub fn is_binomial(&self) -> bool {
        self.family().is_binomial()
    }

    /// See [`Parts::has_dependent_rows`].
    pub fn has_dependent_rows(&self) -> bool {
        self.spec.parts.has_dependent_rows()
    }

    /// Whether nothing but rounding error is left in the residuals.
    pub fn is_exact(&self) -> bool {
        self.estimates.is_exact
    }

    /// Whether nested models are compared by the likelihood ratio chi-square, not by F.
    pub fn is_tested_by_likelihood(&self) -> bool {
        self.family().has_known_scale()
    }

    /// Fails for estimates that have no standard errors.
    pub fn require_standard_errors(&self) -> Result<()> {
        match self.estimates.covariance {
            Covariance::None => Err(self.spec.parts.refusal("has no standard errors or tests", "cv() judges it")),
            _ => Ok(()),
        }
    }

    /// Fails for a penalized fit that has no `R` factor, on which tests of residuals and measures of influence rest.
    /// `lacks` completes "has no".
    pub fn require_r_factor(&self, lacks: &str) -> Result<()> {
        if self.estimates.has_factor() {
            return Ok(());
        }
        let with = if self.spec.parts.is_ridge() { "with more columns than rows " } else { "" };
        Err(self.spec.parts.refusal(&format!("{with}has no {lacks}"), "plot() shows its residuals, and cv() judges it"))
    }

    /// The effects `Rb`. The value `l'b` of a contrast is their dot product with the whitened contrast `R^-T l`.
    pub fn effects(&self) -> Vec<f64> {
        let Estimates { r_factor, solution, .. } = &self.estimates;
        if self.spec.parts.is_least_squares() { r_factor.effects().to_vec() } else { r_factor.rotate(solution) }
    }

    /// The degrees of freedom of the coefficients' tests. Without random terms they are `n - p`, as in nlme's gls.
    fn satterthwaite(&self) -> Option<&Satterthwaite> {
        self.contrast_df().filter(|_| self.spec.parts.has_random_terms)
    }

    /// The degrees of freedom of means and other contrasts, as in emmeans.
    fn contrast_df(&self) -> Option<&Satterthwaite> {
        self.fit.random_part()?.satterthwaite.as_ref()
    }

    /// The denominator degrees of freedom of a joint test of these whitened contrasts, and the factor of its statistic.
    pub fn joint_test(&self, whitened: &[Vec<f64>]) -> (f64, f64) {
        self.satterthwaite().map_or((self.estimates.df, 1.0), |df| df.joint(whitened))
    }

    /// The denominator degrees of freedom of one whitened contrast.
    fn df_of(&self, whitened: &[f64]) -> f64 {
        self.satterthwaite().map_or(self.estimates.df, |df| df.of(whitened))
    }

    /// The notes of the fit that its tests and intervals must repeat.
    pub fn caveats(&self) -> impl Iterator<Item = Note> {
        self.notes.iter().filter(|note| note.persists).cloned()
    }

    /// The groups of rows of the data that the model takes as independent of each other, wherever they lie.
    pub fn independent_groups(&self, progress: &Progress) -> Result<Option<Groups>> {
        self.spec.parts.independent_by().map(|by| reshape::groups(by, &self.scope(self.data(), progress))).transpose()
    }

    /// Whether each row is one trial with one of two outcomes.
    pub fn is_binary(&self) -> bool {
        self.is_binomial() && self.sample.response.values.iter().all(|&y| y == 0.0 || y == 1.0)
    }

    /// The fitted values on the scale of the link.
    pub fn predictor(&self) -> &Numbers {
        self.fit.generalized().map_or(&self.fitted, |generalized| &generalized.predictor)
    }

    /// The estimate of a contrast, from its value and its whitened form. Without the latter it has no standard error.
    pub fn estimate(&self, value: f64, whitened: Option<&[f64]>) -> Estimate {
        let std_error = whitened.map_or(f64::NAN, |whitened| self.estimates.variance(whitened).sqrt());
        Estimate { value, std_error, df: whitened.map_or(self.estimates.df, |whitened| self.df_of(whitened)) }
    }

    pub fn coefficients(&self) -> Vec<Estimate> {
        let estimates = &self.estimates;
        (0..estimates.names.len())
            .map(|column| self.estimate(estimates.coefficient(column), estimates.whitened_contrast(column)))
            .collect()
    }
}
