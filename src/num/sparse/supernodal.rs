//! A general sparse matrix, factored by faer in a fill-reducing order.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::PermRef;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{Argsort, Pair, SparseColMat, SymbolicSparseColMat};
use faer::{Conj, Mat, Par, Side};

use super::Panel;
use crate::num::dense::parallelism;

pub struct Supernodal {
    entries: SymbolicSparseColMat<usize>,
    order: Argsort<usize>,
    analysis: SymbolicCholesky<usize>,
}

impl Supernodal {
    /// The symbolic factorization, in the order of approximate minimum degree. `None` if memory is refused.
    pub fn new(size: usize, places: &[(usize, usize)]) -> Option<Supernodal> {
        Supernodal::analyse(size, places, SymmetricOrdering::Amd)
    }

    /// The same, with the rows eliminated in this `order`.
    pub fn in_order(order: &[usize], places: &[(usize, usize)]) -> Option<Supernodal> {
        let mut inverse = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| inverse[row] = place);
        let ordering = SymmetricOrdering::Custom(PermRef::new_checked(order, &inverse, order.len()));
        Supernodal::analyse(order.len(), places, ordering)
    }

    fn analyse(size: usize, places: &[(usize, usize)], ordering: SymmetricOrdering<usize>) -> Option<Supernodal> {
        let places: Vec<_> = places.iter().map(|&(row, column)| Pair::new(row, column)).collect();
        let (entries, order) = SymbolicSparseColMat::try_new_from_indices(size, size, &places).ok()?;
        let params = CholeskySymbolicParams {
            // Below zero, so that even a diagonal matrix takes the one form that `panels` reads.
            supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
            ..Default::default()
        };
        let analysis = factorize_symbolic_cholesky(entries.as_ref(), Side::Lower, ordering, params).ok()?;
        matches!(analysis.raw(), SymbolicCholeskyRaw::Supernodal(_)).then_some(Supernodal { entries, order, analysis })
    }

    pub fn factor_size(&self) -> usize {
        self.analysis.len_val()
    }

    /// The most columns that a panel has.
    pub fn widest(&self) -> usize {
        let SymbolicCholeskyRaw::Supernodal(symbolic) = self.analysis.raw() else { return 0 };
        symbolic
            .supernode_begin()
            .iter()
            .zip(symbolic.supernode_end())
            .map(|(begin, end)| end - begin)
            .max()
            .unwrap_or(0)
    }

    /// Where a row of the matrix stands in the factor.
    pub fn place(&self, row: usize) -> usize {
        self.analysis.perm().map_or(row, |perm| perm.arrays().1[row])
    }

    pub fn factor(&self, entries: &[f64]) -> Option<Vec<f64>> {
        let matrix = SparseColMat::new_from_argsort(self.entries.clone(), &self.order, entries).ok()?;
        let par = parallelism(self.widest());
        let mut scratch = MemBuffer::new(self.analysis.factorize_numeric_llt_scratch::<f64>(par, Default::default()));
        let mut values = vec![0.0; self.factor_size()];
        let stack = MemStack::new(&mut scratch);
        self.analysis
            .factorize_numeric_llt(
                &mut values,
                matrix.as_ref(),
                Side::Lower,
                Default::default(),
                par,
                stack,
                Default::default(),
            )
            .ok()?;
        Some(values)
    }

    pub fn panels<'a>(&'a self, values: &'a [f64]) -> Vec<Panel<'a>> {
        let SymbolicCholeskyRaw::Supernodal(symbolic) = self.analysis.raw() else { return Vec::new() };
        let nodes = (0..symbolic.n_supernodes()).map(|index| SupernodalLltRef::new(symbolic, values).supernode(index));
        nodes.map(|node| Panel { first: node.start(), values: node.val(), rows: node.pattern() }).collect()
    }

    pub fn solve(&self, values: &[f64], right: &Mat<f64>) -> Mat<f64> {
        let mut scratch = MemBuffer::new(self.analysis.solve_in_place_scratch::<f64>(right.ncols(), Par::Seq));
        let mut solved = right.clone();
        let stack = MemStack::new(&mut scratch);
        LltRef::new(&self.analysis, values).solve_in_place_with_conj(Conj::No, solved.as_mut(), Par::Seq, stack);
        solved
    }
}
