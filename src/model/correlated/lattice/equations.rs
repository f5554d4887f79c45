//! The sparse mixed model equations `C = W'W / nugget + G^-1` of plots on a lattice. The unknowns are the cells, the
//! effects of the lines, those of any random entries, and last any fixed coefficients.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use indexmap::IndexMap;

use super::{Entry, Lattice};
use crate::error;
use crate::error::Result;
use crate::geo::{Autoregression, CovarianceModel, Vgm};
use crate::model::correlated::places::Places;
use crate::model::correlated::term::Term;
use crate::num::memory;
use crate::num::sparse::{SparseCholesky, Sparsity};

/// The columns and values of a row's nonzero entries.
pub type SparseRow = Vec<(usize, f64)>;

#[derive(Clone)]
pub struct Variances {
    pub nugget: f64,
    pub surface: Autoregression,
    /// Of each set of independent effects, in the order of the unknowns.
    pub effects: Vec<f64>,
}

impl Variances {
    pub fn scaled(&self, factor: f64) -> Variances {
        Variances {
            nugget: factor * self.nugget,
            surface: Autoregression { sill: factor * self.surface.sill, ..self.surface },
            effects: self.effects.iter().map(|variance| factor * variance).collect(),
        }
    }

    /// The covariance over space, which leaves out the entries.
    pub fn covariance_model(&self, lattice: &Lattice) -> CovarianceModel {
        let mut model =
            CovarianceModel { autoregression: Some(self.surface), ..Vgm::new(self.nugget, Vec::new()).into() };
        lattice.effect_axes.iter().zip(&self.effects).for_each(|(&axis, &own)| model.row_column_variances[axis] = own);
        model
    }
}

pub struct Equations {
    pub lattice: Arc<Lattice>,
    /// Each plot's row of `W`.
    pub rows: Vec<SparseRow>,
    /// The unknowns of each set of independent effects.
    pub effects: Vec<Range<usize>>,
    size: usize,
    /// The entries of `W'W`, of which those that `G^-1` has too come first.
    products: Vec<f64>,
    sparsity: Arc<Sparsity>,
}

pub struct Factor {
    pub cholesky: SparseCholesky,
    pub nugget: f64,
    /// `log |V|`, plus `log |X'V^-1 X|` if there are fixed coefficients.
    pub log_determinant: f64,
}

impl Equations {
    /// `fixed` has each plot's row of the fixed columns, or is empty.
    pub fn new(lattice: &Arc<Lattice>, places: &Places, entries: Option<&Term>, fixed: &[SparseRow]) -> Result<Self> {
        let sizes = lattice.effect_axes.iter().map(|&axis| lattice.lines[axis]).chain(entries.map(Term::size));
        let mut first_fixed = lattice.cells;
        let mut effects = Vec::new();
        for size in sizes {
            effects.push(first_fixed..first_fixed + size);
            first_fixed += size;
        }
        let mut rows = vec![Vec::new(); places.rows()];
        for (block, grid) in places.blocks.iter().zip(&lattice.grids) {
            for (&plot, site) in block.rows.iter().zip(&block.sites) {
                let at = [0, 1].map(|axis| lattice.find(grid, axis, site[axis]).unwrap_or_else(|next| next.max(1) - 1));
                let lines = lattice.effect_axes.iter().map(|&axis| grid.first_line[axis] + at[axis]);
                let levels = lines.chain(entries.map(|term| term.level(plot)));
                let random = effects.iter().zip(levels).map(|(own, level)| own.start + level);
                let of_fixed = fixed.get(plot).into_iter().flatten().map(|&(j, x)| (first_fixed + j, x));
                rows[plot] = [grid.cell(at)].into_iter().chain(random).map(|j| (j, 1.0)).chain(of_fixed).collect();
            }
        }
        let size = rows.iter().flatten().map(|entry| entry.0 + 1).fold(first_fixed, usize::max);

        let surface = Autoregression { sill: 1.0, rho: [0.0; 2], step: lattice.step };
        let of_cells = lattice.precision(&surface).into_iter().map(|(i, j, _)| (i, j));
        let of_priors = of_cells.chain((lattice.cells..first_fixed).map(|i| (i, i)));
        let mut products: IndexMap<(usize, usize), f64> = of_priors.map(|place| (place, 0.0)).collect();
        for row in &rows {
            for (a, b) in row.iter().flat_map(|a| row.iter().map(move |b| (a, b))).filter(|(a, b)| a.0 >= b.0) {
                *products.entry((a.0, b.0)).or_default() += a.1 * b.1;
            }
        }
        let (pattern, products): (Vec<_>, Vec<_>) = products.into_iter().unzip();
        let what = || format!("the equations of {} plots", rows.len());
        // Entries link plots all over the lattice, so they come last, after each field's cells and lines.
        let mut order = Vec::with_capacity(size);
        for grid in &lattice.grids {
            grid.dissect(grid.lines.each_ref().map(|lines| 0..lines.len()), &mut order);
            for (&axis, own) in lattice.effect_axes.iter().zip(&effects) {
                order.extend((own.start + grid.first_line[axis]..).take(grid.lines[axis].len()));
            }
        }
        order.extend(order.len()..size);
        let sparsity =
            Sparsity::with_order(&order, &pattern).ok_or_else(|| error!("there is no memory for {}", what()))?;
        memory::require(4.0 * sparsity.factor_size() as f64, what, "analyse the fields apart, with subset =")?;
        Ok(Equations { lattice: lattice.clone(), rows, effects, size, products, sparsity: Arc::new(sparsity) })
    }

    /// The entries of `G^-1`.
    pub fn prior(&self, variances: &Variances) -> Vec<Entry> {
        let mut entries = self.lattice.precision(&variances.surface);
        for (own, variance) in self.effects.iter().zip(&variances.effects) {
            entries.extend(own.clone().map(|i| (i, i, variance.recip())));
        }
        entries
    }

    /// `None` where rounding leaves the equations singular.
    pub fn factor(&self, variances: &Variances) -> Option<Factor> {
        let nugget = variances.nugget;
        let mut entries: Vec<f64> = self.products.iter().map(|product| product / nugget).collect();
        entries.iter_mut().zip(self.prior(variances)).for_each(|(sum, entry)| *sum += entry.2);
        let cholesky = self.sparsity.factor(&entries)?;
        let of_effects = self.effects.iter().zip(&variances.effects).map(|(own, size)| own.len() as f64 * size.ln());
        let log_determinant = cholesky.log_determinant()
            + self.rows.len() as f64 * nugget.ln()
            + self.lattice.log_determinant(&variances.surface)
            + of_effects.sum::<f64>();
        Some(Factor { cholesky, nugget, log_determinant })
    }

    /// The unknowns, with each column in turn as the response.
    pub fn solve(&self, factor: &Factor, columns: &Mat<f64>) -> Mat<f64> {
        factor.cholesky.solve(&(transposed_times(&self.rows, self.size, columns) / factor.nugget))
    }

    /// `P` times the columns, which is `V^-1` times them if there are no fixed coefficients.
    pub fn precision_times(&self, factor: &Factor, columns: &Mat<f64>) -> Mat<f64> {
        (columns - times(&self.rows, &self.solve(factor, columns))) / factor.nugget
    }
}

pub fn times(rows: &[SparseRow], columns: &Mat<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(rows.len(), columns.ncols());
    for k in 0..columns.ncols() {
        let values = columns.col_as_slice(k);
        for (sum, row) in product.col_as_slice_mut(k).iter_mut().zip(rows) {
            *sum = row.iter().map(|&(j, x)| x * values[j]).sum();
        }
    }
    product
}

/// The transpose of `rows`, which are of this `width`, times the columns.
pub fn transposed_times(rows: &[SparseRow], width: usize, columns: &Mat<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(width, columns.ncols());
    for k in 0..columns.ncols() {
        let sums = product.col_as_slice_mut(k);
        for (value, row) in columns.col_as_slice(k).iter().zip(rows) {
            row.iter().for_each(|&(j, x)| sums[j] += x * value);
        }
    }
    product
}
