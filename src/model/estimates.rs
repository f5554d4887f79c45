//! Coefficients and their uncertainty.

use std::sync::{Arc, OnceLock};

use faer::Mat;

use super::glm::Separation;
use crate::error::{Error, Result, listing};
use crate::num::RFactor;
use crate::num::dense::Cholesky;
use crate::num::distributions::{critical_t, two_sided};
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::{Field, Format, Note};

/// The coefficients `b` and their covariance. A contrast `l'b` is handled as the **whitened contrast** `R^-T l`, whose
/// squared length is `l'(X'WX)^-1 l`. Whitening keeps digits that the covariance matrix loses.
#[derive(Clone)]
pub struct Estimates {
    pub names: Vec<String>,
    /// The coefficients for use in products: finite throughout, and zero for an aliased column.
    pub solution: Vec<f64>,
    /// The `R` factor of the weighted model matrix: `R'R = X'WX`, plus any `ridge` on its diagonal.
    pub r_factor: RFactor,
    /// The smooths' penalty on the square of each coefficient; empty without smooths.
    pub ridge: Vec<f64>,
    /// The columns that are not aliased, in order.
    pub estimated: Vec<usize>,
    /// Columns that are reported at this value, with no standard error: at infinity, undetermined (NaN) or on a bound.
    pub limits: Vec<(usize, f64)>,
    /// The variance of a row of weight 1, or the dispersion.
    pub scale: f64,
    pub covariance: Covariance,
    /// The degrees of freedom of t statistics; infinite where the scale is known.
    pub df: f64,
    /// Whether nothing but rounding error is left in the residuals.
    pub is_exact: bool,
    pub separation: Option<Arc<Separation>>,
    /// The `R` factor of all columns under the prior weights, where `r_factor` has other weights or leaves columns out.
    pub(super) base: Option<RFactor>,
    pub(super) estimability: OnceLock<Mat<f64>>,
}

#[derive(Clone)]
pub enum Covariance {
    /// The scale times `(X'WX)^-1`.
    Classical,
    /// The matrix `C` for which a whitened contrast `z` has variance `z'Cz`: a sandwich, or an inverse observed
    /// information.
    General(Mat<f64>),
    /// The estimates are biased on purpose, so that standard errors would mislead.
    None,
}

impl Estimates {
    pub fn new(names: Vec<String>, solution: Vec<f64>, r_factor: RFactor, scale: f64, df: f64) -> Estimates {
        let estimated = r_factor.kept.clone();
        Estimates {
            names,
            solution,
            r_factor,
            ridge: Vec::new(),
            estimated,
            limits: Vec::new(),
            scale,
            covariance: Covariance::Classical,
            df,
            is_exact: false,
            separation: None,
            base: None,
            estimability: OnceLock::new(),
        }
    }

    /// Shrunk estimates of any number of columns. A penalty determines them all, and their `R` factor has no rows.
    pub fn without_factor(names: Vec<String>, solution: Vec<f64>, scale: f64, df: f64) -> Estimates {
        let width = names.len();
        let empty = RFactor::new(Mat::zeros(0, width + 1), vec![false; width]);
        Estimates {
            estimated: (0..width).collect(),
            covariance: Covariance::None,
            estimability: Mat::zeros(0, width).into(),
            ..Estimates::new(names, solution, empty, scale, df)
        }
    }

    pub fn has_factor(&self) -> bool {
        self.r_factor.rank() > 0 || !matches!(self.covariance, Covariance::None)
    }

    /// Completes the estimates of a fit that left out the aliased columns of `base`, and any separated rows.
    pub fn within(self, base: RFactor, separation: Option<Separation>, progress: &Progress) -> Result<Estimates> {
        let limits =
            separation.as_ref().map_or(Ok(Vec::new()), |separation| separation.coefficient_limits(progress))?;
        Ok(Estimates {
            estimated: base.kept.clone(),
            limits,
            separation: separation.map(Arc::new),
            base: Some(base),
            ..self
        })
    }

    /// The `R` factor that decides which columns are aliased.
    pub fn base(&self) -> &RFactor {
        self.base.as_ref().unwrap_or(&self.r_factor)
    }

    /// See [`RFactor::estimability`].
    pub fn estimability(&self) -> &Mat<f64> {
        self.estimability.get_or_init(|| self.base().estimability())
    }

    fn limit(&self, column: usize) -> Option<f64> {
        let is_aliased = self.estimated.binary_search(&column).is_err();
        self.limits.iter().find(|limit| limit.0 == column).map(|limit| limit.1).or(is_aliased.then_some(f64::NAN))
    }

    /// The estimate as it is reported: NaN if aliased.
    pub fn coefficient(&self, column: usize) -> f64 {
        self.limit(column).unwrap_or(self.solution[column])
    }

    pub fn coefficients(&self) -> Vec<f64> {
        (0..self.names.len()).map(|column| self.coefficient(column)).collect()
    }

    pub fn position(&self, term: &str) -> Result<usize> {
        let bare = |name: &str| name.replace([' ', '`'], "");
        let exact = self.names.iter().position(|name| name == term);
        let position = exact.or_else(|| self.names.iter().position(|name| bare(name) == bare(term)));
        position.ok_or_else(|| Error::unknown("coefficient", term, self.names.iter().map(String::as_str)))
    }

    /// The whitened contrast `R^-T e` that picks one coefficient, if that has a standard error.
    pub fn whitened_contrast(&self, column: usize) -> Option<&[f64]> {
        self.limit(column).is_none().then(|| self.r_factor.whitener.col_as_slice(column))
    }

    /// `Cz` for a whitened contrast `z`. Its dot product with another whitened contrast is their covariance.
    pub fn covariance_times(&self, whitened: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; whitened.len()];
        match &self.covariance {
            Covariance::Classical => add_scaled(&mut product, self.scale, whitened),
            Covariance::General(form) => {
                whitened
                    .iter()
                    .enumerate()
                    .filter(|(_, entry)| **entry != 0.0)
                    .for_each(|(j, &entry)| add_scaled(&mut product, entry, form.col_as_slice(j)));
            }
            Covariance::None => product.fill(f64::NAN),
        }
        product
    }

    pub fn variance(&self, whitened: &[f64]) -> f64 {
        match self.covariance {
            Covariance::Classical => self.scale * dot(whitened, whitened),
            Covariance::General(_) => dot(&self.covariance_times(whitened), whitened),
            Covariance::None => f64::NAN,
        }
    }

    pub fn std_error(&self, column: usize) -> f64 {
        self.whitened_contrast(column).map_or(f64::NAN, |whitened| self.variance(whitened).sqrt())
    }

    fn columns(&self, whitened: &[Vec<f64>]) -> Mat<f64> {
        Mat::from_fn(self.r_factor.rank(), whitened.len(), |i, j| whitened[j][i])
    }

    /// The covariance matrix of some whitened contrasts.
    pub fn covariance_of(&self, whitened: &[Vec<f64>]) -> Mat<f64> {
        if !self.has_factor() {
            return Mat::full(whitened.len(), whitened.len(), f64::NAN);
        }
        self.columns(whitened).transpose()
            * self.columns(&whitened.iter().map(|contrast| self.covariance_times(contrast)).collect::<Vec<_>>())
    }

    /// Wald's chi-square `v' Var(v)^-1 v` for whitened contrasts with values `v`. NaN if their covariance is singular.
    pub fn wald(&self, whitened: &[Vec<f64>], values: &[f64]) -> f64 {
        quadratic_form(self.covariance_of(whitened), values)
    }

    /// The scale times Wald's chi-square: for least squares, the sum of squares of the hypothesis.
    pub fn wald_sum_of_squares(&self, whitened: &[Vec<f64>], values: &[f64]) -> f64 {
        match self.covariance {
            Covariance::Classical => {
                quadratic_form(self.columns(whitened).transpose() * self.columns(whitened), values)
            }
            _ => self.wald(whitened, values) * self.scale,
        }
    }

    pub fn aliased_note(&self) -> Option<Note> {
        let aliased = (0..self.names.len()).filter(|column| self.estimated.binary_search(column).is_err());
        let aliased: Vec<&String> = aliased.map(|column| &self.names[column]).collect();
        let what = listing(&aliased, 6);
        let verb = if aliased.len() == 1 { "it is" } else { "each is" };
        let message = format!("{what} cannot be estimated: {verb} a combination of earlier columns, or all zero");
        (!aliased.is_empty()).then(|| Note::warning("aliased", message))
    }
}

/// `v' C^-1 v`, for values `v` of covariance `C`. NaN if `C` is singular.
fn quadratic_form(covariance: Mat<f64>, values: &[f64]) -> f64 {
    const SINGULAR: f64 = 1e-12;
    let variances: Vec<f64> = covariance.diagonal().column_vector().iter().copied().collect();
    let is_regular = |factor: &Cholesky| (0..values.len()).all(|i| factor.pivot(i).powi(2) >= SINGULAR * variances[i]);
    Cholesky::new(covariance).filter(is_regular).map_or(f64::NAN, |factor| dot(values, &factor.solve(values.to_vec())))
}

/// Writes a share as a percentage: `0.975` as `97.5%`.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e5).round() / 1e3)
}

/// The fields `conf_low` and `conf_high`.
pub fn interval_fields(intervals: impl Iterator<Item = (f64, f64)>, level: f64) -> [Field; 2] {
    let (low, high): (Vec<f64>, Vec<f64>) = intervals.unzip();
    [
        Field::numbers("conf_low", low).label(percent(0.5 - level / 2.0)),
        Field::numbers("conf_high", high).label(percent(0.5 + level / 2.0)),
    ]
}

/// An estimate with what its tests and intervals need.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub std_error: f64,
    pub df: f64,
}

impl Estimate {
    pub fn statistic(&self) -> f64 {
        self.value / self.std_error
    }

    pub fn p_value(&self) -> f64 {
        two_sided(self.statistic(), self.df)
    }
}

/// Wald's confidence interval of each estimate: `value ± t * std_error`.
pub fn wald_intervals(estimates: &[Estimate], level: f64) -> impl Iterator<Item = (f64, f64)> {
    // Most often all have the same degrees of freedom, and the quantile is solved for once.
    estimates.iter().scan((f64::NAN, f64::NAN), move |(df, critical), estimate| {
        if *df != estimate.df && !estimate.std_error.is_nan() {
            (*df, *critical) = (estimate.df, critical_t(level, estimate.df));
        }
        Some((estimate.value - *critical * estimate.std_error, estimate.value + *critical * estimate.std_error))
    })
}

/// Estimates with their standard errors, tests against zero and Wald intervals.
pub fn wald_fields(names: Vec<String>, estimates: &[Estimate], level: f64) -> Vec<Field> {
    let column = |of: fn(&Estimate) -> f64| estimates.iter().map(of);
    let letter = if estimates.iter().any(|estimate| estimate.df.is_finite()) { "t" } else { "z" };
    let fields = [
        Field::texts("term", names),
        Field::numbers("estimate", column(|estimate| estimate.value)),
        Field::numbers("std_error", column(|estimate| estimate.std_error)).label("std.err"),
        Field::numbers("statistic", column(Estimate::statistic)).label(letter).format(Format::Decimals(2)).optional(),
        Field::p_values("p_value", column(Estimate::p_value)),
    ];
    fields.into_iter().chain(interval_fields(wald_intervals(estimates, level), level).map(Field::optional)).collect()
}
