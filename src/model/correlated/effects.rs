//! The random effects of groups at given variances and weights: their modes, their uncertainty, and the derivatives that
//! Laplace's approximation needs.

use std::collections::HashMap;
use std::sync::Arc;

use faer::Mat;
use indexmap::IndexSet;

use super::gls::orthonormal;
use super::grouping::{Grouping, Products};
use super::laplace::{Latent, RandomEffects};
use super::{Blup, RandomStructure, column, group_rows, scale_rows};
use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::num::sparse::{SparseCholesky, SparseInverse, SparseSymmetric};
use crate::num::vector::dot;
use crate::report::Note;

pub struct Effects {
    pub grouping: Arc<Grouping>,
    pub lambdas: Vec<Mat<f64>>,
    /// The Cholesky factor of `M = Λ'Z'WZΛ + I`.
    pub factor: SparseCholesky,
    pub products: Arc<Products>,
}

/// The random effects of rows that are to be predicted.
pub struct NewRows {
    /// The nonzero entries of each row of `ZΛ`.
    pub entries: Vec<Vec<(usize, f64)>>,
    /// The variance of each row's effects of levels that the model has not seen.
    pub unobserved_variances: Vec<f64>,
    pub note: Option<Note>,
}

impl Effects {
    /// See [`Grouping::scale`].
    pub fn scale(&self, columns: &Mat<f64>, is_transposed: bool) -> Mat<f64> {
        self.grouping.scale(&self.lambdas, columns, is_transposed)
    }

    /// `V^-1` times the columns.
    pub fn solve(&self, columns: &Mat<f64>) -> Mat<f64> {
        self.products.precision.times(&(columns - self.smooth(columns)))
    }

    /// The conditional modes `u = M^-1 Λ'Z'W y`, with each column in turn as `y`.
    pub fn modes(&self, columns: &Mat<f64>) -> Mat<f64> {
        self.factor.solve(&self.scale(&self.grouping.weighted_totals(columns, &self.products.precision), true))
    }

    /// The covariance of the random part given the data, `ZΛ M^-1 Λ'Z'`, wherever `W` has an entry.
    pub fn conditional_covariances(&self) -> SparseSymmetric {
        self.grouping.covariances(&self.lambdas, &self.factor.inverse(), &self.products.precision)
    }

    /// Each row's leverage through the random effects: the diagonal of `WZΛ M^-1 Λ'Z'W` over that of `W`.
    fn leverage(&self) -> Vec<f64> {
        let precision = &self.products.precision;
        if precision.pairs.is_empty() {
            return self
                .variances()
                .iter()
                .zip(&precision.diagonal)
                .map(|(variance, weight)| variance * weight)
                .collect();
        }
        let terms = &self.grouping.terms;
        let scaled: Vec<Mat<f64>> =
            terms.iter().zip(&self.lambdas).map(|(term, lambda)| &term.values * lambda).collect();
        let mut rows: Vec<Vec<(usize, f64)>> = vec![Vec::new(); precision.diagonal.len()];
        precision.for_each(|row, other, weight| {
            for (term, z) in terms.iter().zip(&scaled) {
                for (effect, z) in (term.start(other)..).zip(z.row(other).iter()) {
                    match rows[row].iter_mut().find(|entry| entry.0 == effect) {
                        Some(entry) => entry.1 += weight * z,
                        None => rows[row].push((effect, weight * z)),
                    }
                }
            }
        });
        let inverse = self.factor.inverse();
        rows.iter().zip(&precision.diagonal).map(|(row, weight)| inverse.quadratic(row) / weight).collect()
    }

    /// See [`Grouping::determinant_slopes`].
    pub fn determinant_slopes(&self, inverse: &SparseInverse) -> Vec<f64> {
        self.grouping.determinant_slopes(&self.lambdas, &self.products, inverse)
    }

    pub fn new_rows(&self, scope: &Scope) -> Result<NewRows> {
        let terms = &self.grouping.terms;
        let rows = scope.rows();
        let mut entries = vec![Vec::new(); rows];
        let mut unobserved_variances = vec![0.0; rows];
        let mut unknown = IndexSet::new();
        for (index, term) in terms.iter().enumerate() {
            let (levels, values) = self.place(index, scope)?;
            for (row, level) in levels.iter().enumerate() {
                match level {
                    Some(level) => {
                        entries[row].extend((term.first + level * term.width()..).zip(values.row(row).iter().copied()))
                    }
                    None => unobserved_variances[row] += values.row(row).squared_norm_l2(),
                }
            }
            unknown.extend(levels.contains(&None).then_some(&term.name));
        }
        let note = (!unknown.is_empty()).then(|| {
            let count = counted(unobserved_variances.iter().filter(|&&variance| variance != 0.0).count().max(1), "row");
            let message = format!(
                "{count} with no level of {} that the model has seen: the prediction is for an average group",
                listing(unknown, 4)
            );
            Note::info("average_group", message)
        });
        Ok(NewRows { entries, unobserved_variances, note })
    }

    /// The level of a term in each of the scope's rows, if the model has seen it, and its row of `ZΛ`.
    fn place(&self, index: usize, scope: &Scope) -> Result<(Vec<Option<usize>>, Mat<f64>)> {
        let term = &self.grouping.terms[index];
        let has = |expr: &Expr| expr.names().iter().all(|name| scope.column_named(name).is_some());
        let values = match term.design.matrix(scope) {
            Ok(matrix) => orthonormal(&matrix, &term.basis, 0, scope.progress)? * &self.lambdas[index],
            Err(error) if term.keys.iter().all(has) => return Err(error),
            Err(_) => Mat::full(scope.rows(), term.width(), f64::NAN),
        };
        if !term.keys.iter().all(has) {
            return Ok((vec![None; scope.rows()], values));
        }
        let (groups, known) = (
            group_rows(&term.keys, &Rows::All(scope.rows()), scope)?,
            term.levels.iter().zip(0..).collect::<HashMap<_, usize>>(),
        );
        let levels: Vec<Option<usize>> =
            (0..groups.len()).map(|group| known.get(&groups.label(group)).copied()).collect();
        Ok((groups.of_row.iter().map(|&group| levels[group as usize]).collect(), values))
    }
}

impl Latent for Effects {
    fn log_determinant(&self) -> f64 {
        self.factor.log_determinant()
    }

    fn smooth(&self, columns: &Mat<f64>) -> Mat<f64> {
        let effects = self.scale(&self.modes(columns), false);
        let mut smooth = Mat::zeros(columns.nrows(), columns.ncols());
        for j in 0..columns.ncols() {
            smooth.col_as_slice_mut(j).copy_from_slice(&self.grouping.at_rows(effects.col_as_slice(j)));
        }
        smooth
    }

    fn variances(&self) -> Vec<f64> {
        self.conditional_covariances().diagonal
    }
}

/// The random effects of groups: standard normal `u`, with the inverse hyperbolic sines of the entries of `Λ` as
/// parameters.
pub struct GroupEffects {
    pub grouping: Arc<Grouping>,
    /// The unit of the entries of `Λ`.
    pub unit: f64,
}

impl RandomEffects for GroupEffects {
    type Factor = Effects;

    fn in_units(&self, unit: f64) -> Self {
        GroupEffects { grouping: self.grouping.clone(), unit }
    }

    fn size(&self) -> usize {
        self.grouping.size()
    }

    fn is_approximate(&self) -> bool {
        self.grouping.sparsity.is_iterative()
    }

    fn factor(&self, parameters: &[f64], weights: Vec<f64>) -> Option<Effects> {
        self.grouping.factor(parameters, self.unit, &Arc::new(self.grouping.products(weights.into())))
    }

    fn newton_step(&self, factor: &Effects, effects: &[f64], scores: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let step = factor.factor.solve(&(factor.scale(&self.grouping.totals(scores), true) - column(effects)));
        (step.col_as_slice(0).to_vec(), self.grouping.at_rows(factor.scale(&step, false).col_as_slice(0)))
    }

    fn penalty(&self, effects: &[f64], _: &[f64]) -> f64 {
        dot(effects, effects)
    }

    fn determinant_gradient(&self, factor: &Effects, parameters: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let inverse = factor.factor.inverse();
        let variances = self.grouping.covariances(&factor.lambdas, &inverse, &factor.products.precision).diagonal;
        let by_entry = factor.determinant_slopes(&inverse);
        (variances, by_entry.iter().zip(parameters).map(|(slope, x)| slope * self.unit * x.cosh()).collect())
    }

    fn covariance_gradient(&self, factor: &Effects, parameters: &[f64], left: &[f64], right: &[f64]) -> Vec<f64> {
        let [left, right] = [left, right].map(|values| self.grouping.totals(values));
        let [left_scaled, right_scaled] = [&left, &right].map(|totals| factor.scale(totals, true));
        let slope = |((term, i, j), x): ((usize, usize, usize), &f64)| {
            let term = &self.grouping.terms[term];
            let starts = (term.first..).step_by(term.width()).take(term.levels.len());
            let of_level =
                |k: usize| left[(k + i, 0)] * right_scaled[(k + j, 0)] + left_scaled[(k + j, 0)] * right[(k + i, 0)];
            starts.map(of_level).sum::<f64>() * self.unit * x.cosh()
        };
        self.grouping.parameters().zip(parameters).map(slope).collect()
    }
}

impl RandomStructure for Effects {
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        // Under correlated errors these are errors of prediction from all other rows, which depend on no order.
        let precision = &self.products.precision;
        let roots: Vec<f64> = precision.diagonal.iter().map(|weight| weight.sqrt()).collect();
        if precision.pairs.is_empty() {
            return (scale_rows(&columns - self.smooth(&columns), &roots), self.leverage());
        }
        let factors: Vec<f64> = roots.iter().map(|root| root.recip()).collect();
        (scale_rows(self.solve(&columns), &factors), self.leverage())
    }

    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup> {
        let NewRows { entries, unobserved_variances, note } = self.new_rows(scope)?;
        if entries.iter().all(Vec::is_empty) {
            return Ok(Blup { values: None, variances: Vec::new(), unobserved_variances, note });
        }
        let modes = self.modes(&columns()?);
        let inverse = self.factor.inverse();
        let values = Mat::from_fn(entries.len(), modes.ncols(), |row, j| {
            entries[row].iter().map(|&(i, z)| z * modes[(i, j)]).sum()
        });
        let variances = entries.iter().map(|row| scope.progress.check().map(|()| inverse.quadratic(row)));
        Ok(Blup { values: Some(values), variances: variances.collect::<Result<_>>()?, unobserved_variances, note })
    }

    fn error_variance(&self) -> f64 {
        1.0
    }
}
