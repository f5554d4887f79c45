//! The mixed model equations (Henderson 1975, Biometrics 31, 423-447): the cross-products of `[Z Q e]` under the errors'
//! precision `W`.

use std::sync::Arc;

use faer::{Mat, MatRef};

use crate::error::Result;
use crate::model::correlated::column;
use crate::model::correlated::effects::Effects;
use crate::model::correlated::gls::{GlsProblem, Profile};
use crate::model::correlated::grouping::{Grouping, Products};
use crate::model::correlated::laplace::Latent;
use crate::num::dense::invert_lower;
use crate::num::sparse::SparseSymmetric;
use crate::num::vector::add_scaled;
use crate::num::{Block, RowBlocks, memory};
use crate::progress::Progress;

pub struct Equations {
    /// `Z'WZ`.
    pub products: Arc<Products>,
    /// `Z'W [Q e]`.
    pub sums: Mat<f64>,
    /// `[Q e]' W [Q e]`.
    pub gram: Mat<f64>,
    /// `log |R|`, with the weights taken out.
    log_determinant: f64,
}

impl Equations {
    /// For independent errors of the prior weights, in one pass that stores no column.
    pub fn independent(gls: &GlsProblem, grouping: &Grouping, progress: &Progress) -> Result<Equations> {
        let matrix: &dyn RowBlocks = &gls.matrix;
        let size = grouping.size();
        let width = matrix.layout().width;
        let weights = gls.weights();
        let what = || format!("{size} random effects beside {width} fixed ones");
        memory::require(8.0 * (size * width) as f64, what, "make the factor of most levels random too")?;
        let add = |sums: &mut Mat<f64>, block: &mut Block| {
            let first = block.rows.start;
            block.for_each(|row, j, x| {
                grouping.for_each(first + row, |i, z| sums[(i, j)] += z * weights[first + row] * x)
            });
        };
        let sums = matrix.fold(1, progress, || Mat::zeros(size, width), add)?.remove(0);
        let products = grouping.products(weights.into());
        let residuals = grouping.weighted_totals(&column(&gls.residuals), &products.precision);
        let sums = faer::concat![[sums * gls.r_factor.whitener.transpose(), residuals]];
        let gram = gls.gram();
        Ok(Equations { products: Arc::new(products), sums, gram, log_determinant: 0.0 })
    }

    /// The equations for a combination of precisions, from those for each.
    pub fn combined(parts: &[(f64, &Equations)], log_determinant: f64) -> Equations {
        let total = |of: fn(&Equations) -> &Mat<f64>| {
            let mut total = Mat::zeros(of(parts[0].1).nrows(), of(parts[0].1).ncols());
            for (&(size, part), j) in parts.iter().flat_map(|part| (0..of(part.1).ncols()).map(move |j| (part, j))) {
                add_scaled(total.col_as_slice_mut(j), size, of(part).col_as_slice(j));
            }
            total
        };
        let products = Arc::new(Products::combined(parts.iter().map(|&(size, part)| (size, &*part.products))));
        Equations { products, sums: total(|part| &part.sums), gram: total(|part| &part.gram), log_determinant }
    }

    /// The random effects and the profile likelihood at these coordinates of `Λ`, which is in this `unit`.
    pub fn solve(
        &self,
        gls: &GlsProblem,
        grouping: &Arc<Grouping>,
        point: &[f64],
        unit: f64,
    ) -> Option<(Effects, Profile)> {
        let effects = grouping.factor(point, unit, &self.products)?;
        let scaled = effects.scale(&self.sums, true);
        let explained = scaled.transpose() * effects.factor.solve(&scaled);
        let profile = gls.profile(&self.gram - explained, effects.log_determinant() + self.log_determinant)?;
        Some((effects, profile))
    }
}

/// For each row, its column of a factor, counted on from the dense ones, and its value.
type Slot = Vec<(usize, f64)>;

/// Columns that span `[Q e]`, kept for a search in which `W` changes. The columns of factors stay sparse.
pub struct FixedColumns {
    /// The model matrix's dense columns, made orthonormal among themselves, and then `e`.
    dense: Mat<f64>,
    slots: Vec<Slot>,
    /// The map from these columns to `[Q e]`.
    basis: Mat<f64>,
}

impl FixedColumns {
    pub fn new(gls: &GlsProblem, progress: &Progress) -> Result<FixedColumns> {
        let matrix: &dyn RowBlocks = &gls.matrix;
        let layout = matrix.layout();
        let r_factor = &gls.r_factor;
        let rank = gls.rank();
        let kept = Vec::from_iter(layout.dense.iter().copied().filter(|j| r_factor.kept.binary_search(j).is_ok()));
        let count = kept.len();
        let copies = 4 * rayon::current_num_threads();
        let what = || format!("{} rows of {count} columns", matrix.rows());
        memory::require((copies * matrix.rows() * (count + 1)) as f64, what, "use fewer terms")?;

        // With `X_d = Q_d R_d` for the dense columns, `Q = Q_d R_d (R^-1)_d` plus the sparse columns' part.
        let own = Mat::from_fn(rank, count, |i, j| r_factor.column(kept[j])[i]).qr().thin_R().to_owned();
        let mut to_orthonormal = Mat::zeros(count, layout.width);
        let inverse = invert_lower(own.transpose());
        kept.iter().zip(inverse.col_iter()).for_each(|(&j, column)| to_orthonormal.col_mut(j).copy_from(column));
        let mut basis = Mat::zeros(count + 1 + if layout.slots > 0 { layout.width } else { 0 }, rank + 1);
        let of_dense = own * Mat::from_fn(count, rank, |i, j| r_factor.whitener[(j, kept[i])]);
        basis.submatrix_mut(0, 0, count, rank).copy_from(of_dense);
        basis[(count, rank)] = 1.0;
        if layout.slots > 0 {
            basis.submatrix_mut(count + 1, 0, layout.width, rank).copy_from(r_factor.whitener.transpose());
        }

        let start = || (Mat::zeros(matrix.rows(), count + 1), vec![Vec::new(); layout.slots]);
        let add = |(dense, slots): &mut (Mat<f64>, Vec<Slot>), block: &mut Block| {
            let orthonormal = block.mapped_by(&to_orthonormal);
            dense.submatrix_mut(block.rows.start, 0, block.rows.len(), count).copy_from(orthonormal.transpose());
            for (index, slot) in slots.iter_mut().enumerate() {
                let (columns, values) = block.slot_mut(index);
                slot.extend(columns.iter().zip(&*values).map(|(&j, &value)| (count + 1 + j as usize, value)));
            }
        };
        let (mut dense, slots) = matrix.fold(1, progress, start, add)?.remove(0);
        dense.col_as_slice_mut(count).copy_from_slice(&gls.residuals);
        Ok(FixedColumns { dense, slots, basis })
    }

    pub fn equations(&self, grouping: &Grouping, precision: SparseSymmetric, log_determinant: f64) -> Equations {
        let count = self.dense.ncols();
        let size = self.basis.nrows();
        let weighted = precision.times(&self.dense);
        let mut gram = Mat::zeros(size, size);
        let mut sums = Mat::zeros(grouping.size(), size);
        gram.submatrix_mut(0, 0, count, count).copy_from(self.dense.transpose() * &weighted);
        for k in 0..count {
            sums.col_mut(k).copy_from(grouping.totals(weighted.col_as_slice(k)).col(0));
            for (&(j, x), product) in self.slots.iter().flat_map(|slot| slot.iter().zip(weighted.col_as_slice(k))) {
                gram[(j, k)] += x * product;
                gram[(k, j)] += x * product;
            }
        }
        for slot in &self.slots {
            precision.for_each(|row, other_row, weight| {
                let (j, x) = slot[other_row];
                grouping.for_each(row, |i, z| sums[(i, j)] += z * weight * x);
                self.slots.iter().map(|other| other[row]).for_each(|(i, y)| gram[(i, j)] += y * weight * x);
            });
        }
        Equations {
            products: Arc::new(grouping.products(precision)),
            sums: sums * &self.basis,
            gram: self.basis.transpose() * gram * &self.basis,
            log_determinant,
        }
    }

    /// `[Q e]'` times the columns.
    pub fn transposed_times(&self, columns: &Mat<f64>) -> Mat<f64> {
        let mut products = Mat::zeros(self.basis.nrows(), columns.ncols());
        products.subrows_mut(0, self.dense.ncols()).copy_from(self.dense.transpose() * columns);
        for k in 0..columns.ncols() {
            let entries = self.slots.iter().flat_map(|slot| slot.iter().zip(columns.col_as_slice(k)));
            entries.for_each(|(&(j, x), value)| products[(j, k)] += x * value);
        }
        self.basis.transpose() * products
    }

    /// The conditional residuals of the combinations of `[Q e]` that are the columns of `mixes`, one at a time.
    pub fn residuals(
        &self,
        equations: &Equations,
        effects: &Effects,
        mixes: MatRef<f64>,
    ) -> impl Iterator<Item = Vec<f64>> {
        let fixed = &self.basis * mixes;
        let random = effects.scale(&effects.factor.solve(&effects.scale(&(&equations.sums * mixes), true)), false);
        (0..fixed.ncols()).map(move |k| {
            let loadings = fixed.col_as_slice(k);
            let mut residuals = effects.grouping.at_rows(random.col_as_slice(k));
            residuals.iter_mut().for_each(|residual| *residual = -*residual);
            for (j, &loading) in loadings[..self.dense.ncols()].iter().enumerate() {
                add_scaled(&mut residuals, loading, self.dense.col_as_slice(j));
            }
            for slot in &self.slots {
                residuals.iter_mut().zip(slot).for_each(|(residual, &(j, x))| *residual += x * loadings[j]);
            }
            residuals
        })
    }
}
