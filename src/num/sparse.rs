//! Cholesky factors of sparse matrices that share one pattern, and the entries of their inverse that lie in it.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::{SupernodalLltRef, SupernodeRef, SymbolicSupernodalCholesky};
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{Argsort, Pair, SparseColMat, SymbolicSparseColMat};
use faer::{Conj, Mat, Par, Side};

/// Where a symmetric matrix has entries, and an order of elimination that adds few.
pub struct Sparsity {
    entries: SymbolicSparseColMat<usize>,
    order: Argsort<usize>,
    analysis: SymbolicCholesky<usize>,
}

impl Sparsity {
    /// `places` are the rows and columns of the lower triangle's entries. `None` if there is no memory for them.
    pub fn new(size: usize, places: impl Iterator<Item = (usize, usize)>) -> Option<Sparsity> {
        let places: Vec<_> = places.map(|(row, column)| Pair::new(row, column)).collect();
        let (entries, order) = SymbolicSparseColMat::try_new_from_indices(size, size, &places).ok()?;
        let params = CholeskySymbolicParams {
            // Below zero, so that even a diagonal matrix takes the one form that `inverse` reads.
            supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
            ..Default::default()
        };
        let analysis =
            factorize_symbolic_cholesky(entries.as_ref(), Side::Lower, SymmetricOrdering::Amd, params).ok()?;
        matches!(analysis.raw(), SymbolicCholeskyRaw::Supernodal(_)).then_some(Sparsity { entries, order, analysis })
    }

    /// How many numbers a factor holds.
    pub fn factor_size(&self) -> usize {
        self.analysis.len_val()
    }

    fn supernodal(&self) -> &SymbolicSupernodalCholesky<usize> {
        match self.analysis.raw() {
            SymbolicCholeskyRaw::Supernodal(supernodal) => supernodal,
            SymbolicCholeskyRaw::Simplicial(_) => unreachable!("`new` keeps only a supernodal analysis"),
        }
    }

    /// `entries` are in the order of the places. `None` unless the matrix is positive definite.
    pub fn factor(self: &Arc<Self>, entries: &[f64]) -> Option<SparseCholesky> {
        let matrix = SparseColMat::new_from_argsort(self.entries.clone(), &self.order, entries).ok()?;
        let mut scratch =
            MemBuffer::new(self.analysis.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()));
        let (mut values, stack) = (vec![0.0; self.factor_size()], MemStack::new(&mut scratch));
        self.analysis
            .factorize_numeric_llt(
                &mut values,
                matrix.as_ref(),
                Side::Lower,
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .ok()?;
        Some(SparseCholesky { sparsity: self.clone(), values })
    }
}

pub struct SparseCholesky {
    sparsity: Arc<Sparsity>,
    values: Vec<f64>,
}

impl SparseCholesky {
    /// Runs of columns of the factor that have the same rows below them.
    fn supernodes(&self) -> impl DoubleEndedIterator<Item = SupernodeRef<'_, usize, f64>> + ExactSizeIterator {
        let symbolic = self.sparsity.supernodal();
        (0..symbolic.n_supernodes()).map(|index| SupernodalLltRef::new(symbolic, &self.values).supernode(index))
    }

    /// Of the matrix, not of its factor.
    pub fn log_determinant(&self) -> f64 {
        let logs =
            |node: SupernodeRef<usize, f64>| (0..node.val().ncols()).map(|j| node.val()[(j, j)].ln()).sum::<f64>();
        2.0 * self.supernodes().map(logs).sum::<f64>()
    }

    pub fn solve(&self, mut right: Mat<f64>) -> Mat<f64> {
        let analysis = &self.sparsity.analysis;
        let mut scratch = MemBuffer::new(analysis.solve_in_place_scratch::<f64>(right.ncols(), Par::Seq));
        let stack = MemStack::new(&mut scratch);
        LltRef::new(analysis, &self.values).solve_in_place_with_conj(Conj::No, right.as_mut(), Par::Seq, stack);
        right
    }

    /// By the recurrence of Takahashi, Fagan and Chen (1973), a supernode at a time from the last.
    pub fn inverse(&self) -> SparseInverse<'_> {
        let owner = self.supernodes().enumerate().flat_map(|(index, node)| vec![index; node.val().ncols()]).collect();
        let mut inverse = SparseInverse { factor: self, owner, blocks: vec![Mat::new(); self.supernodes().len()] };
        for (index, node) in self.supernodes().enumerate().rev() {
            let ((own, below), rows) = (node.val().split_at_row(node.val().ncols()), node.pattern());
            let mut root = Mat::zeros(own.ncols(), own.ncols());
            invert_lower_triangular(root.as_mut(), own, Par::Seq);
            let slopes = below * &root;
            let later = Mat::from_fn(rows.len(), rows.len(), |i, j| inverse.permuted(rows[i], rows[j]).unwrap_or(0.0));
            let between = -(later * &slopes);
            let within = root.transpose() * &root - slopes.transpose() * &between;
            inverse.blocks[index] = faer::concat![[within], [between]];
        }
        inverse
    }
}

pub struct SparseInverse<'a> {
    factor: &'a SparseCholesky,
    /// The supernode of each column.
    owner: Vec<usize>,
    /// Laid out as the factor is.
    blocks: Vec<Mat<f64>>,
}

impl SparseInverse<'_> {
    fn permuted(&self, i: usize, j: usize) -> Option<f64> {
        let (row, column) = (i.max(j), i.min(j));
        let (node, block) =
            (self.factor.sparsity.supernodal().supernode(self.owner[column]), &self.blocks[self.owner[column]]);
        let place = match row - node.start() {
            within if within < block.ncols() => within,
            _ => block.ncols() + node.pattern().binary_search(&row).ok()?,
        };
        Some(block[(place, column - node.start())])
    }

    /// `v' M^-1 v`, for a vector given by its entries that are not zero. Outside the pattern it takes a solve.
    pub fn quadratic(&self, vector: &[(usize, f64)]) -> f64 {
        let place = |i: usize| self.factor.sparsity.analysis.perm().map_or(i, |perm| perm.arrays().1[i]);
        let pairs = vector.iter().flat_map(|a| vector.iter().map(move |b| (a, b)));
        let known: Option<f64> = pairs.map(|(a, b)| Some(a.1 * b.1 * self.permuted(place(a.0), place(b.0))?)).sum();
        known.unwrap_or_else(|| {
            let mut dense = Mat::zeros(self.owner.len(), 1);
            vector.iter().for_each(|&(i, value)| dense[(i, 0)] = value);
            let solved = self.factor.solve(dense);
            vector.iter().map(|&(i, value)| value * solved[(i, 0)]).sum()
        })
    }
}
