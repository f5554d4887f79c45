//! Cholesky factors of matrices that share one sparsity pattern, and the entries of their inverse within that pattern.
//! An iteration can stand in for a factor that would be too large.

mod arrowhead;
mod conjugate;
mod iterative;
mod probes;
mod supernodal;
mod symmetric;

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::dense::{Cholesky, invert_lower, lower_square, symmetric_times};
use arrowhead::Arrowhead;
pub use iterative::Approximation;
use iterative::{Complement, Iterative};
use supernodal::Supernodal;
pub use symmetric::SparseSymmetric;

/// A factor with a dense part of more columns than this is no longer quick.
const QUICK_COLUMNS: usize = 2_000;
/// With so many entries in each row of a very large corner, even the search for a sparse order takes seconds.
const TANGLED: f64 = 50.0;

/// Where a symmetric matrix has entries, and how it is best factored.
pub enum Sparsity {
    Direct(Arc<Direct>),
    Iterative(Arc<Iterative>),
}

/// The layout of an exact factor.
pub enum Direct {
    Arrowhead(Arrowhead),
    Supernodal(Box<Supernodal>),
}

impl From<Direct> for Sparsity {
    fn from(layout: Direct) -> Self {
        Sparsity::Direct(Arc::new(layout))
    }
}

/// A supernode: a run of columns of a factor that have the same nonzero rows below them.
pub struct Panel<'a> {
    first: usize,
    /// The run's own rows, and then `rows`.
    values: MatRef<'a, f64>,
    rows: &'a [usize],
}

impl Panel<'_> {
    /// Where a row of the factor stands among the panel's values.
    #[inline]
    fn place(&self, row: usize) -> Option<usize> {
        match row - self.first {
            within if within < self.values.ncols() => Some(within),
            _ => Some(self.values.ncols() + self.rows.binary_search(&row).ok()?),
        }
    }
}

impl Sparsity {
    /// `places` are the rows and columns of the lower triangle's entries, each once. `blocks` is the number and width
    /// of the leading diagonal blocks, whose columns share their rows. `None` if memory is refused.
    pub fn new(size: usize, blocks: (usize, usize), places: &[(usize, usize)]) -> Option<Sparsity> {
        let arrowhead = Arrowhead::new(size, blocks, places);
        let general = || Some(Direct::Supernodal(Box::new(Supernodal::new(size, places)?)));
        arrowhead.is_dense().then_some(Direct::Arrowhead(arrowhead)).or_else(general).map(Sparsity::from)
    }

    /// The same, but iterative where the exact factor would be slow. `slow` gives directions that share no row, along
    /// which the matrix may be nearly singular.
    pub fn quick(
        (size, blocks, places): (usize, (usize, usize), &[(usize, usize)]),
        slow: impl FnOnce() -> Vec<Vec<f64>>,
        approximation: &Arc<Approximation>,
    ) -> Option<Sparsity> {
        if size - blocks.0 * blocks.1 <= QUICK_COLUMNS {
            return Sparsity::new(size, blocks, places);
        }
        let arrowhead = Arrowhead::new(size, blocks, places);
        let is_well_mixed = arrowhead.fills(QUICK_COLUMNS as f64 / 2.0);
        let is_tangled = arrowhead.corner.len() > 5 * QUICK_COLUMNS && arrowhead.fills(TANGLED);
        if !(is_well_mixed || is_tangled)
            && let Some(layout) = Supernodal::new(size, places).filter(|layout| layout.widest() <= QUICK_COLUMNS)
        {
            return Some(Direct::Supernodal(Box::new(layout)).into());
        }
        // Many ties are weak ones, which disturb a probe less.
        let probes = if is_well_mixed { 16 } else { 32 };
        Some(Sparsity::Iterative(Arc::new(Iterative::new(arrowhead, places, slow(), probes, approximation))))
    }

    pub fn is_iterative(&self) -> bool {
        matches!(self, Sparsity::Iterative(_))
    }

    /// Makes later factors more accurate, if they are iterative and can be.
    pub fn refine(&self) -> bool {
        matches!(self, Sparsity::Iterative(layout) if layout.refine())
    }

    /// For a matrix with a known `order` of elimination, which is used unless minimum degree gives a smaller factor.
    pub fn with_order(order: &[usize], places: &[(usize, usize)]) -> Option<Sparsity> {
        let (own, usual) = rayon::join(|| Supernodal::in_order(order, places), || Supernodal::new(order.len(), places));
        let best = own.into_iter().chain(usual).min_by_key(Supernodal::factor_size)?;
        Some(Direct::Supernodal(Box::new(best)).into())
    }

    /// How many numbers a factor holds.
    pub fn factor_size(&self) -> usize {
        match self {
            Sparsity::Direct(layout) => match &**layout {
                Direct::Arrowhead(layout) => layout.factor_size(),
                Direct::Supernodal(layout) => layout.factor_size(),
            },
            Sparsity::Iterative(layout) => layout.factor_size(),
        }
    }

    /// `entries` are in the order of the places. `None` unless the matrix is positive definite.
    pub fn factor(&self, entries: &[f64]) -> Option<SparseCholesky> {
        let layout = match self {
            Sparsity::Direct(layout) => layout,
            Sparsity::Iterative(layout) => return Some(SparseCholesky::Iterative(Box::new(layout.factor(entries)?))),
        };
        let values = match &**layout {
            Direct::Arrowhead(layout) => layout.factor(entries),
            Direct::Supernodal(layout) => layout.factor(entries),
        };
        Some(SparseCholesky::Exact(Factor { sparsity: layout.clone(), values: values? }))
    }
}

pub enum SparseCholesky {
    Exact(Factor),
    Iterative(Box<Complement>),
}

impl SparseCholesky {
    /// A dense factor, for code that takes a sparse one.
    pub fn dense(factor: &Cholesky) -> SparseCholesky {
        let lower = factor.lower();
        let values = (0..factor.size()).flat_map(|j| lower.col_as_slice(j)).copied().collect();
        SparseCholesky::Exact(Factor { sparsity: Arc::new(Direct::Arrowhead(Arrowhead::dense(factor.size()))), values })
    }

    pub fn log_determinant(&self) -> f64 {
        match self {
            SparseCholesky::Exact(factor) => factor.log_determinant(),
            SparseCholesky::Iterative(complement) => complement.probed().log_determinant,
        }
    }

    pub fn solve(&self, right: &Mat<f64>) -> Mat<f64> {
        match self {
            SparseCholesky::Exact(factor) => factor.solve(right),
            SparseCholesky::Iterative(complement) => complement.solve(right),
        }
    }

    pub fn inverse(&self) -> SparseInverse<'_> {
        match self {
            SparseCholesky::Exact(factor) => SparseInverse::Selected(factor.inverse()),
            SparseCholesky::Iterative(complement) => SparseInverse::Probed(complement),
        }
    }
}

pub enum SparseInverse<'a> {
    Selected(Selected<'a>),
    Probed(&'a Complement),
}

impl SparseInverse<'_> {
    /// An entry of the inverse. All that lie in the sparsity pattern of the matrix are known.
    #[inline]
    pub fn entry(&self, i: usize, j: usize) -> Option<f64> {
        match self {
            SparseInverse::Selected(selected) => selected.entry(i, j),
            SparseInverse::Probed(complement) => complement.probed().entry(complement, i, j),
        }
    }

    /// `v' A^-1 v`, for a vector given by its nonzero entries. An entry that is not known costs a solve.
    pub fn quadratic(&self, vector: &[(usize, f64)]) -> f64 {
        let pairs = vector.iter().flat_map(|a| vector.iter().map(move |b| (a, b)));
        let known: Option<f64> = pairs.map(|(a, b)| Some(a.1 * b.1 * self.entry(a.0, b.0)?)).sum();
        known.unwrap_or_else(|| {
            let dense = |size: usize| {
                let mut dense = Mat::zeros(size, 1);
                vector.iter().for_each(|&(i, value)| dense[(i, 0)] = value);
                dense
            };
            let solved = match self {
                SparseInverse::Selected(selected) => selected.factor.solve(&dense(selected.owner.len())),
                SparseInverse::Probed(complement) => complement.solve(&dense(complement.layout.blocks.corner.end)),
            };
            vector.iter().map(|&(i, value)| value * solved[(i, 0)]).sum()
        })
    }
}

pub struct Factor {
    sparsity: Arc<Direct>,
    values: Vec<f64>,
}

impl Factor {
    fn panels(&self) -> Vec<Panel<'_>> {
        match &*self.sparsity {
            Direct::Arrowhead(layout) => layout.panels(&self.values),
            Direct::Supernodal(layout) => layout.panels(&self.values),
        }
    }

    /// `log |A| = 2 sum log L_ii`.
    fn log_determinant(&self) -> f64 {
        let logs = |panel: &Panel| (0..panel.values.ncols()).map(|j| panel.values[(j, j)].ln()).sum::<f64>();
        2.0 * self.panels().iter().map(logs).sum::<f64>()
    }

    fn solve(&self, right: &Mat<f64>) -> Mat<f64> {
        match &*self.sparsity {
            Direct::Arrowhead(layout) => layout.solve(&self.values, right),
            Direct::Supernodal(layout) => layout.solve(&self.values, right),
        }
    }

    /// The selected inverse, by the recurrence of Takahashi, Fagan and Chen (1973), a panel at a time from the last.
    fn inverse(&self) -> Selected<'_> {
        let panels = self.panels();
        let owner = panels.iter().enumerate().flat_map(|(index, panel)| vec![index; panel.values.ncols()]).collect();
        let mut inverse = Selected { factor: self, owner, blocks: vec![Mat::new(); panels.len()], panels };
        for index in (0..inverse.panels.len()).rev() {
            let Panel { values, rows, .. } = inverse.panels[index];
            let (own, below) = values.split_at_row(values.ncols());
            let own_inverse = invert_lower(own);
            let mut block = lower_square(&own_inverse);
            if !rows.is_empty() {
                let multipliers = below * &own_inverse;
                let between = -symmetric_times(&inverse.among(rows), &multipliers);
                block -= multipliers.transpose() * &between;
                block = faer::concat![[block], [between]];
            }
            inverse.blocks[index] = block;
        }
        inverse
    }
}

pub struct Selected<'a> {
    factor: &'a Factor,
    panels: Vec<Panel<'a>>,
    /// The panel of each column.
    owner: Vec<usize>,
    /// The entries of the inverse, laid out as the panels are.
    blocks: Vec<Mat<f64>>,
}

impl Selected<'_> {
    #[inline]
    fn permuted(&self, i: usize, j: usize) -> Option<f64> {
        let column = i.min(j);
        let panel = &self.panels[self.owner[column]];
        Some(self.blocks[self.owner[column]][(panel.place(i.max(j))?, column - panel.first)])
    }

    /// The lower triangle of the inverse among the rows below a panel. Those that one later panel owns share the search
    /// for their places.
    fn among(&self, rows: &[usize]) -> Mat<f64> {
        let mut among = Mat::zeros(rows.len(), rows.len());
        let mut first = 0;
        for run in rows.chunk_by(|&a, &b| self.owner[a] == self.owner[b]) {
            let panel = &self.panels[self.owner[run[0]]];
            let places: Vec<Option<usize>> = rows[first..].iter().map(|&row| panel.place(row)).collect();
            for (j, column) in (first..).zip(run) {
                let known = self.blocks[self.owner[*column]].col_as_slice(column - panel.first);
                for (entry, place) in among.col_as_slice_mut(j)[j..].iter_mut().zip(&places[j - first..]) {
                    *entry = place.map_or(0.0, |place| known[place]);
                }
            }
            first += run.len();
        }
        among
    }

    /// An entry of the inverse, if it lies in the sparsity pattern of the factor.
    #[inline]
    fn entry(&self, i: usize, j: usize) -> Option<f64> {
        match &*self.factor.sparsity {
            Direct::Arrowhead(_) => self.permuted(i, j),
            Direct::Supernodal(layout) => self.permuted(layout.place(i), layout.place(j)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_layout_agrees_with_a_dense_factor() {
        let mut random = StdRng::seed_from_u64(1);
        for (blocks, width, corner) in [(7, 1, 0), (9, 2, 5), (20, 3, 16), (40, 3, 30), (300, 1, 120)] {
            // The identity and the cross-products of rows, each of which has one block and three columns of the corner.
            let size = blocks * width + corner;
            let mut matrix = Mat::<f64>::identity(size, size);
            for row in 0..5 * blocks {
                let own = (0..width).map(|j| row % blocks * width + j);
                let others: Vec<usize> =
                    (0..corner.min(3)).map(|_| size - 1 - random.random_range(0..corner)).collect();
                let entries: Vec<(usize, f64)> = own.chain(others).map(|j| (j, random.random::<f64>())).collect();
                entries.iter().for_each(|a| entries.iter().for_each(|b| matrix[(a.0, b.0)] += a.1 * b.1));
            }
            let lower = (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)));
            let places: Vec<(usize, usize)> = lower.filter(|&place| matrix[place] != 0.0).collect();
            let entries: Vec<f64> = places.iter().map(|&place| matrix[place]).collect();
            let dense = Cholesky::new(matrix).unwrap();
            let right = Mat::from_fn(size, 2, |_, _| random.random::<f64>());
            let inverse = dense.inverse();
            let vector = [(0, 1.0), (size - 1, -2.0)];
            let quadratic = inverse[(0, 0)] - 4.0 * inverse[(0, size - 1)] + 4.0 * inverse[(size - 1, size - 1)];

            let arrowhead = || Arrowhead::new(size, (blocks, width), &places);
            let general = Direct::Supernodal(Box::new(Supernodal::new(size, &places).unwrap()));
            // With a probe for each row of the corner, the iteration is exact too.
            let approximation = Arc::new(Approximation::new(&Default::default()));
            let slow = [0, 1].map(|parity| (0..size).map(|i| f64::from(i % 2 == parity)).collect()).to_vec();
            let iterative =
                Sparsity::Iterative(Arc::new(Iterative::new(arrowhead(), &places, slow, 32, &approximation)));
            let iterative = (corner <= 16).then_some((iterative, 1e-6));
            for (sparsity, tolerance) in
                [(Direct::Arrowhead(arrowhead()).into(), 1e-12), (general.into(), 1e-12)].into_iter().chain(iterative)
            {
                let factor = sparsity.factor(&entries).unwrap();
                assert!((factor.log_determinant() - dense.log_determinant()).abs() < 1e-9);
                assert!((factor.solve(&right) - &inverse * &right).norm_max() < tolerance);
                let selected = factor.inverse();
                assert!((selected.quadratic(&vector) - quadratic).abs() < tolerance);
                assert!((0..size).all(|i| (selected.quadratic(&[(i, 1.0)]) - inverse[(i, i)]).abs() < tolerance));
            }
        }
    }
}
