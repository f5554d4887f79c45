//! Random effects of groups, as `Z Λ u` for standard normal `u`, on a sparse factor of `Λ'Z'WZΛ + I` (Bates, Maechler,
//! Bolker and Walker 2015, JSS 67, section 3).

use std::collections::HashMap;
use std::sync::Arc;

use faer::Mat;

use super::effects::Effects;
use super::term::Term;
use crate::error;
use crate::error::{Result, listing};
use crate::num::memory;
use crate::num::sparse::{Approximation, SparseInverse, SparseSymmetric, Sparsity};
use crate::num::vector::add_scaled;
use crate::progress::Progress;

/// The pairs of levels of two terms that some row has, or two rows whose errors are correlated: the cells of `Z'WZ`.
struct Crossing {
    terms: [usize; 2],
    /// Whether the cells lie on the diagonal, each with one level of one term.
    is_diagonal: bool,
    /// Where the effects of each of the two levels start.
    cells: Vec<[usize; 2]>,
    of_row: Vec<u32>,
    of_pairs: Vec<PairInCell>,
}

/// An entry of `W` off its diagonal, with its row and column and the cell that it adds to.
struct PairInCell {
    pair: u32,
    rows: [u32; 2],
    cell: u32,
}

impl Crossing {
    /// The cells follow the levels of the second term, as the columns of the factor do.
    fn new(pair: [usize; 2], terms: &[Term]) -> Crossing {
        let [later, earlier] = pair.map(|term| &terms[term]);
        let mut cells = Vec::new();
        let mut of_row = vec![0; later.groups.of_row.len()];
        // The last cell that each level of the first term was in.
        let mut last = vec![usize::MAX; later.levels.len()];
        for row in (0..earlier.levels.len()).flat_map(|level| earlier.groups.members(level)) {
            let cell = [later.start(row), earlier.start(row)];
            let place = &mut last[later.groups.of_row[row] as usize];
            if cells.get(*place) != Some(&cell) {
                *place = cells.len();
                cells.push(cell);
            }
            of_row[row] = *place as u32;
        }
        Crossing { terms: pair, is_diagonal: pair[0] == pair[1], cells, of_row, of_pairs: Vec::new() }
    }

    /// The crossing of different levels of one term, which only correlated errors bring about.
    fn within(term: usize) -> Crossing {
        Crossing { terms: [term; 2], is_diagonal: false, cells: Vec::new(), of_row: Vec::new(), of_pairs: Vec::new() }
    }

    /// Takes in those of the `pairs`, in either order, that belong to this crossing.
    fn with_pairs(mut self, pairs: &[[u32; 2]], terms: &[Term]) -> Crossing {
        let [later, earlier] = self.terms.map(|term| &terms[term]);
        let mut known: HashMap<[usize; 2], u32> = HashMap::new();
        for (&[i, j], pair) in pairs.iter().zip(0..) {
            for rows in [[i, j], [j, i]] {
                let starts = [later.start(rows[0] as usize), earlier.start(rows[1] as usize)];
                if starts[0] < starts[1] || (starts[0] == starts[1]) != self.is_diagonal {
                    continue;
                }
                let mut own = rows.iter().filter_map(|&row| self.of_row.get(row as usize).copied());
                let cell = own.find(|&cell| self.cells[cell as usize] == starts).unwrap_or_else(|| {
                    if known.is_empty() {
                        known.extend(self.cells.iter().copied().zip(0..));
                    }
                    *known.entry(starts).or_insert_with(|| {
                        self.cells.push(starts);
                        self.cells.len() as u32 - 1
                    })
                });
                self.of_pairs.push(PairInCell { pair, rows, cell });
            }
        }
        self
    }

    /// The entries of a cell that lie in the lower triangle.
    fn entries(&self, terms: &[Term]) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        lower_entries(self.terms.map(|term| terms[term].width()), self.is_diagonal)
    }
}

pub struct Grouping {
    pub terms: Vec<Term>,
    rows: usize,
    crossings: Vec<Crossing>,
    pub sparsity: Sparsity,
}

/// `Z'WZ`, cell after cell, with `W`.
pub struct Products {
    sums: Vec<f64>,
    pub precision: SparseSymmetric,
}

impl Products {
    /// A linear combination of some products, without its `W`, which a likelihood does not need.
    pub fn combined<'a>(parts: impl Iterator<Item = (f64, &'a Products)>) -> Products {
        let mut sums = Vec::new();
        for (size, part) in parts {
            sums.resize(part.sums.len(), 0.0);
            add_scaled(&mut sums, size, &part.sums);
        }
        Products { sums, precision: Vec::new().into() }
    }
}

impl Grouping {
    /// `pairs` are the rows whose errors have a joint entry in the precision `W`.
    pub fn new(terms: Vec<Term>, rows: usize, pairs: &[[u32; 2]], progress: &Progress) -> Result<Grouping> {
        Grouping::allowing(None, terms, rows, pairs, progress)
    }

    /// The same, with an `approximation` for when the exact factor would be slow.
    pub fn allowing(
        approximation: Option<&Arc<Approximation>>,
        mut terms: Vec<Term>,
        rows: usize,
        pairs: &[[u32; 2]],
        progress: &Progress,
    ) -> Result<Grouping> {
        let mut size = 0;
        for term in &mut terms {
            term.first = size;
            size += term.size();
        }
        let of_terms = (0..terms.len()).flat_map(|later| (0..=later).map(move |earlier| [later, earlier]));
        let all = of_terms.map(|pair| Crossing::new(pair, &terms)).chain((0..terms.len()).map(Crossing::within));
        let all = all.map(|crossing| progress.check().map(|()| crossing.with_pairs(pairs, &terms)));
        let mut crossings: Vec<Crossing> = all.collect::<Result<_>>()?;
        crossings.retain(|crossing| !crossing.cells.is_empty());
        let is_apart = !crossings.iter().any(|crossing| crossing.terms == [0, 0] && !crossing.is_diagonal);
        let blocks = terms.first().filter(|_| is_apart).map_or((0, 1), |term| (term.levels.len(), term.width()));
        let places = crossings.iter().flat_map(|crossing| {
            let entries = crossing.entries(&terms);
            crossing.cells.iter().flat_map(move |cell| entries.clone().map(|(i, j)| (cell[0] + i, cell[1] + j)))
        });
        let what = || format!("the {size} random effects of {}", listing(terms.iter().map(|term| &term.name), 4));
        let places: Vec<_> = places.collect();
        // The rows can hardly tell a shift in all the effects of one term from a shift in those of another.
        let shift = |term: &Term, i: usize| {
            let mut shift = vec![0.0; size];
            shift[term.first..][i..term.size()].iter_mut().step_by(term.width()).for_each(|entry| *entry = 1.0);
            shift
        };
        let shifts = || terms.iter().flat_map(|term| (0..term.width()).map(move |i| shift(term, i))).collect();
        let sparsity = match approximation {
            Some(approximation) => Sparsity::quick((size, blocks, &places), shifts, approximation),
            None => Sparsity::new(size, blocks, &places),
        };
        let sparsity = sparsity.ok_or_else(|| error!("there is no memory for {}", what()))?;
        let copies = 2 * rayon::current_num_threads();
        memory::require(
            (copies * sparsity.factor_size()) as f64,
            what,
            "leave out a crossed term, or use fewer groups",
        )?;
        Ok(Grouping { terms, rows, crossings, sparsity })
    }

    pub fn size(&self) -> usize {
        self.terms.iter().map(Term::size).sum()
    }

    /// Whether a factor takes so long that a search should spare it.
    pub fn is_costly(&self) -> bool {
        const CHEAP_SIZE: usize = 250_000;
        self.sparsity.is_iterative() || self.sparsity.factor_size() > CHEAP_SIZE
    }

    /// The term, row and column of each parameter: the lower triangles of the blocks of `Λ`.
    pub fn parameters(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let terms = self.terms.iter().enumerate();
        terms.flat_map(|(index, term)| lower_entries([term.width(); 2], true).map(move |(i, j)| (index, i, j)))
    }

    /// The blocks of `Λ`, with entries `unit * sinh(x)` for coordinates `x`: smooth through zero, and exponential far
    /// from it.
    pub fn lambdas(&self, point: &[f64], unit: f64) -> Vec<Mat<f64>> {
        let mut lambdas: Vec<Mat<f64>> = self.terms.iter().map(|term| Mat::zeros(term.width(), term.width())).collect();
        self.parameters().zip(point).for_each(|((term, i, j), x)| lambdas[term][(i, j)] = unit * x.sinh());
        lambdas
    }

    /// `Λ'` times the columns, or `Λ` times them.
    pub fn scale(&self, lambdas: &[Mat<f64>], columns: &Mat<f64>, is_transposed: bool) -> Mat<f64> {
        let mut scaled = Mat::zeros(columns.nrows(), columns.ncols());
        for (term, i, j) in self.parameters() {
            let Term { first, levels, values, .. } = &self.terms[term];
            let entry = lambdas[term][(i, j)];
            let (from, to) = if is_transposed { (i, j) } else { (j, i) };
            for k in 0..columns.ncols() {
                let source = columns.col_as_slice(k);
                let target = scaled.col_as_slice_mut(k);
                let starts = (*first..).step_by(values.ncols()).take(levels.len());
                starts.for_each(|start| target[start + to] += entry * source[start + from]);
            }
        }
        scaled
    }

    pub fn products(&self, precision: SparseSymmetric) -> Products {
        let mut sums = Vec::new();
        for Crossing { terms, cells, of_row, of_pairs, .. } in &self.crossings {
            let [a, b] = terms.map(|term| &self.terms[term].values);
            let of_pairs = if precision.pairs.is_empty() { &[] } else { &of_pairs[..] };
            let first = sums.len();
            let size = a.ncols() * b.ncols();
            sums.resize(first + cells.len() * size, 0.0);
            for entry in 0..size {
                let (a, b) = (a.col_as_slice(entry % a.ncols()), b.col_as_slice(entry / a.ncols()));
                for ((&cell, weight), (a, b)) in of_row.iter().zip(&precision.diagonal).zip(a.iter().zip(b)) {
                    sums[first + cell as usize * size + entry] += weight * a * b;
                }
                for &PairInCell { pair, rows: [i, j], cell } in of_pairs {
                    let weight = precision.off_diagonal[pair as usize];
                    sums[first + cell as usize * size + entry] += weight * a[i as usize] * b[j as usize];
                }
            }
        }
        Products { sums, precision }
    }

    /// Each crossing, with the widths of its terms and the sums of its cells.
    fn cell_sums<'a>(&'a self, products: &'a Products) -> impl Iterator<Item = (&'a Crossing, [usize; 2], &'a [f64])> {
        self.crossings.iter().scan(&products.sums[..], |sums, crossing| {
            let widths = crossing.terms.map(|term| self.terms[term].width());
            Some((crossing, widths, sums.split_off(..crossing.cells.len() * widths[0] * widths[1])?))
        })
    }

    /// The diagonal of `Z'WZ`.
    pub fn diagonal(&self, products: &Products) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.size()];
        for (crossing, [width, _], sums) in self.cell_sums(products).filter(|own| own.0.is_diagonal) {
            for (cell, sums) in crossing.cells.iter().zip(sums.chunks(width * width)) {
                (0..width).for_each(|i| diagonal[cell[0] + i] = sums[i * (width + 1)]);
            }
        }
        diagonal
    }

    /// `Z'WZ` times the columns.
    pub fn times(&self, products: &Products, columns: &Mat<f64>) -> Mat<f64> {
        let mut product = Mat::zeros(self.size(), columns.ncols());
        for (crossing, [height, width], sums) in self.cell_sums(products) {
            let mirrored = f64::from(!crossing.is_diagonal);
            for (k, (i, j)) in
                (0..columns.ncols()).flat_map(|k| lower_entries([height, width], false).map(move |own| (k, own)))
            {
                let (column, product) = (columns.col_as_slice(k), product.col_as_slice_mut(k));
                for (cell, sum) in crossing.cells.iter().zip(sums[i + j * height..].iter().step_by(height * width)) {
                    product[cell[0] + i] += sum * column[cell[1] + j];
                    product[cell[1] + j] += mirrored * sum * column[cell[0] + i];
                }
            }
        }
        product
    }

    /// The derivative of `log |M|` by each entry of `Λ`: twice the sum of the diagonal blocks of `Z'WZΛ M^-1`.
    pub fn determinant_slopes(&self, lambdas: &[Mat<f64>], products: &Products, inverse: &SparseInverse) -> Vec<f64> {
        let mut slopes = self.lambdas(&[], 0.0);
        for (crossing, widths, sums) in self.cell_sums(products) {
            for [own, other] in [[0, 1], [1, 0]].into_iter().take(if crossing.is_diagonal { 1 } else { 2 }) {
                for (l, j) in lower_entries([widths[other], widths[own]], false) {
                    let entry = |cell: &[usize; 2]| inverse.entry(cell[other] + l, cell[own] + j).unwrap_or(0.0);
                    let entries: Vec<f64> = crossing.cells.iter().map(entry).collect();
                    for (index, place) in lower_entries(widths, false).map(<[usize; 2]>::from).enumerate() {
                        let of_cells = sums[index..].iter().step_by(widths[0] * widths[1]);
                        let total: f64 = of_cells.zip(&entries).map(|(sum, entry)| sum * entry).sum();
                        let loading = lambdas[crossing.terms[other]][(place[other], l)];
                        slopes[crossing.terms[own]][(place[own], j)] += 2.0 * loading * total;
                    }
                }
            }
        }
        self.parameters().map(|(term, i, j)| slopes[term][(i, j)]).collect()
    }

    /// The entries of `ZΛ M^-1 Λ'Z'` wherever `W` has one, from the `inverse` of `M`.
    pub fn covariances(
        &self,
        lambdas: &[Mat<f64>],
        inverse: &SparseInverse,
        like: &SparseSymmetric,
    ) -> SparseSymmetric {
        let mut covariances = SparseSymmetric::zeros(self.rows, &like.pairs);
        let scaled: Vec<Mat<f64>> =
            self.terms.iter().zip(lambdas).map(|(term, lambda)| &term.values * lambda).collect();
        for Crossing { terms, is_diagonal, cells, of_row, of_pairs } in &self.crossings {
            let [a, b] = terms.map(|term| &scaled[term]);
            // A cell off the diagonal stands for its mirror image too, and one on it has each pair in both orders.
            let copies = if *is_diagonal { 1.0 } else { 2.0 };
            for (i, j) in lower_entries([a.ncols(), b.ncols()], false) {
                let entry = |cell: &[usize; 2]| copies * inverse.entry(cell[0] + i, cell[1] + j).unwrap_or(0.0);
                let entries: Vec<f64> = cells.iter().map(entry).collect();
                let (a, b) = (a.col_as_slice(i), b.col_as_slice(j));
                for ((sum, &cell), (a, b)) in covariances.diagonal.iter_mut().zip(of_row).zip(a.iter().zip(b)) {
                    *sum += entries[cell as usize] * a * b;
                }
                for &PairInCell { pair, rows: [i, j], cell } in of_pairs {
                    covariances.off_diagonal[pair as usize] +=
                        0.5 * entries[cell as usize] * a[i as usize] * b[j as usize];
                }
            }
        }
        covariances
    }

    pub fn factor(self: &Arc<Self>, point: &[f64], unit: f64, products: &Arc<Products>) -> Option<Effects> {
        let lambdas = self.lambdas(point, unit);
        let mut entries = Vec::with_capacity(products.sums.len());
        for (crossing @ Crossing { terms, is_diagonal, .. }, widths, sums) in self.cell_sums(products) {
            let [a, b] = terms.map(|term| &lambdas[term]);
            // Each entry of a cell's `a' S b` is a fixed combination of those of `S`.
            let mix = |(i, j): (usize, usize)| {
                let shares = (0..a.ncols() * b.ncols()).map(|k| a[(k % a.ncols(), i)] * b[(k / a.ncols(), j)]);
                (f64::from(*is_diagonal && i == j), shares.collect())
            };
            let mixes: Vec<(f64, Vec<f64>)> = crossing.entries(&self.terms).map(mix).collect();
            if let ([1, 1], [(unit, shares)]) = (widths, &mixes[..]) {
                entries.extend(sums.iter().map(|sum| unit + sum * shares[0]));
                continue;
            }
            for cell in sums.chunks(a.ncols() * b.ncols()) {
                entries.extend(
                    mixes.iter().map(|(unit, shares)| cell.iter().zip(shares).fold(*unit, |sum, (s, m)| sum + s * m)),
                );
            }
        }
        let factor = self.sparsity.factor(&entries)?;
        Some(Effects { grouping: self.clone(), lambdas, factor, products: products.clone() })
    }

    /// Visits each entry of a row of `Z` as (effect, value).
    pub fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        for term in &self.terms {
            (0..term.width()).for_each(|i| visit(term.start(row) + i, term.values[(row, i)]));
        }
    }

    /// `Z` as a dense matrix.
    pub fn dense(&self) -> Mat<f64> {
        let mut dense = Mat::zeros(self.rows, self.size());
        (0..self.rows).for_each(|row| self.for_each(row, |effect, z| dense[(row, effect)] = z));
        dense
    }

    /// Each term, once for each of its effects.
    fn columns(&self) -> impl Iterator<Item = (&Term, usize)> {
        self.terms.iter().flat_map(|term| (0..term.width()).map(move |i| (term, i)))
    }

    /// `Z'` times a value for each row.
    pub fn totals(&self, values: &[f64]) -> Mat<f64> {
        let mut totals = Mat::zeros(self.size(), 1);
        let sums = totals.col_as_slice_mut(0);
        for (term, i) in self.columns() {
            let (first, width) = (term.first + i, term.width());
            for ((&level, z), value) in term.groups.of_row.iter().zip(term.values.col_as_slice(i)).zip(values) {
                sums[first + level as usize * width] += z * value;
            }
        }
        totals
    }

    /// `Z` times a value for each effect.
    pub fn at_rows(&self, effects: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.rows];
        for (term, i) in self.columns() {
            let (first, width) = (term.first + i, term.width());
            for ((&level, z), sum) in term.groups.of_row.iter().zip(term.values.col_as_slice(i)).zip(&mut sums) {
                *sum += z * effects[first + level as usize * width];
            }
        }
        sums
    }

    /// `Z'W` times the columns.
    pub fn weighted_totals(&self, columns: &Mat<f64>, precision: &SparseSymmetric) -> Mat<f64> {
        let mut sums = Mat::zeros(self.size(), columns.ncols());
        for j in 0..columns.ncols() {
            let weighted = precision.times(&columns.subcols(j, 1).to_owned());
            sums.col_mut(j).copy_from(self.totals(weighted.col_as_slice(0)).col(0));
        }
        sums
    }
}

/// The entries of a cell that lie in the lower triangle of its matrix.
fn lower_entries([height, width]: [usize; 2], is_diagonal: bool) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..width).flat_map(move |j| (if is_diagonal { j } else { 0 }..height).map(move |i| (i, j)))
}
