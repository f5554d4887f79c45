//! Least squares from blocks of rows to the R factor: by Cholesky of `X'X` where that is safe, else by Householder QR.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltRegularization, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par};

use super::dense::{invert_lower, parallelism};
use super::vector::{Reflection, add_scaled, vectorized};
use super::{Block, Layout, RFactor, RowBlocks};
use crate::bail;
use crate::error::Result;
use crate::progress::Progress;

/// Below this many multiplications QR takes a millisecond or two, so there is nothing to gain from cross-products.
const SMALL_JOB: usize = 4_000_000;
/// Cross-products lose about this factor of precision, which leaves ten digits.
pub(super) const MOST_INFLATION: f64 = 1e6;

/// Solves a least-squares problem on the rows of `matrix`.
///
/// `prepare` sets a block's response, and returns the square roots of its rows' weights, if any, and a number that the
/// caller wants summed over the blocks, such as a deviance.
pub fn least_squares(
    matrix: &dyn RowBlocks,
    progress: &Progress,
    prepare: impl Fn(&mut Block) -> (Option<Vec<f64>>, f64) + Sync,
) -> Result<(RFactor, f64)> {
    let problem = Problem::new(matrix, &prepare);
    if matrix.rows().saturating_mul((matrix.layout().width + 1).pow(2)) > SMALL_JOB
        && let Some(solved) = problem.by_cross_products(progress)?
    {
        return Ok(solved);
    }
    problem.by_householder(progress)
}

/// Least squares of `response` (zero if there is none) on `matrix`, with optional weights.
pub fn regress(
    matrix: &dyn RowBlocks,
    response: Option<&[f64]>,
    weights: Option<&[f64]>,
    progress: &Progress,
) -> Result<RFactor> {
    let prepare = |block: &mut Block| {
        match response.map(|response| &response[block.rows.clone()]) {
            Some(own) => block.response_mut().copy_from_slice(own),
            None => block.response_mut().fill(0.0),
        }
        (block.root_weights(weights), 0.0)
    };
    Ok(least_squares(matrix, progress, prepare)?.0)
}

/// The lower triangle of the weighted cross-products of `[X y]`, once `shifts` are taken from the dense columns and from
/// the response. `prepare` is as for [`least_squares`].
pub fn cross_products(
    matrix: &dyn RowBlocks,
    shifts: &[f64],
    progress: &Progress,
    prepare: impl Fn(&mut Block) -> (Option<Vec<f64>>, f64) + Sync,
) -> Result<Mat<f64>> {
    let problem = Problem { matrix, layout: matrix.layout(), prepare: &prepare, shifts: shifts.to_vec() };
    Ok(problem.cross_products(progress)?.0)
}

type Prepare<'a> = &'a (dyn Fn(&mut Block) -> (Option<Vec<f64>>, f64) + Sync);

struct Problem<'a> {
    matrix: &'a dyn RowBlocks,
    layout: &'a Layout,
    prepare: Prepare<'a>,
    /// A typical value of each dense column and the response. Centring by these keeps the digits of timestamps and map
    /// coordinates; the intercept absorbs the shift.
    shifts: Vec<f64>,
}

impl<'a> Problem<'a> {
    fn new(matrix: &'a dyn RowBlocks, prepare: Prepare<'a>) -> Self {
        let layout = matrix.layout();
        let mut shifts = vec![0.0; layout.dense.len() + 1];
        if layout.intercept {
            let mut block = Block::new(layout);
            block.load(matrix, 0..matrix.rows().min(layout.block_rows()));
            let root_weights = prepare(&mut block).0.unwrap_or_else(|| vec![1.0; block.rows.len()]);
            let total: f64 = root_weights.iter().map(|root| root * root).sum();
            for (index, shift) in shifts.iter_mut().enumerate().skip(1) {
                let sum: f64 =
                    block.dense_mut(index).iter().zip(&root_weights).map(|(value, root)| value * root * root).sum();
                *shift = Some(sum / total).filter(|mean| mean.is_finite()).unwrap_or(0.0);
            }
        }
        Problem { matrix, layout, prepare, shifts }
    }

    /// Where each dense column, and then the response, stands in the factor.
    fn dense_places(&self) -> Vec<usize> {
        self.layout.dense.iter().copied().chain([self.layout.width]).collect()
    }

    /// Folds the shifted, weighted blocks. Each part holds a square matrix, so a part must be worth one.
    fn fold<T: Send>(
        &self,
        entries_a_row: usize,
        progress: &Progress,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &mut Block) + Sync,
    ) -> Result<(Vec<T>, f64)> {
        const WORK_PER_ENTRY: usize = 2_000;
        const MOST_ENTRIES: usize = 32_000_000;
        let square = (self.layout.width + 1).pow(2);
        let worth = self.matrix.rows() * entries_a_row.pow(2) / (square * WORK_PER_ENTRY);
        let parts = worth.min(MOST_ENTRIES / square).clamp(1, 64);
        let add = |(total, sum): &mut (T, f64), block: &mut Block| {
            let (root_weights, addend) = (self.prepare)(block);
            *sum += addend;
            for (index, &shift) in self.shifts.iter().enumerate().filter(|(_, shift)| **shift != 0.0) {
                vectorized(
                    #[inline(always)]
                    || block.dense_mut(index).iter_mut().for_each(|value| *value -= shift),
                );
            }
            if let Some(root_weights) = root_weights {
                block.scale_rows(&root_weights);
            }
            add(total, block);
        };
        let (totals, sums): (_, Vec<f64>) =
            self.matrix.fold(parts, progress, || (start(), 0.0), add)?.into_iter().unzip();
        Ok((totals, sums.iter().sum()))
    }

    fn finish(&self, mut r: Mat<f64>) -> RFactor {
        for (place, shift) in self.dense_places().into_iter().zip(&self.shifts) {
            r[(0, place)] += shift * r[(0, 0)];
        }
        RFactor::new(r, self.layout.indicator.clone())
    }

    fn by_householder(&self, progress: &Progress) -> Result<(RFactor, f64)> {
        let size = self.layout.width + 1;
        let add = |r: &mut Mat<f64>, block: &mut Block| {
            let rows = block.rows.len();
            let mut below = vec![0.0; rows * size];
            block.for_each(|row, column, value| below[column * rows + row] += value);
            below[(size - 1) * rows..].copy_from_slice(block.response_mut());
            update_qr(r, &mut below);
        };
        let (factors, sum) = self.fold(size, progress, || Mat::zeros(size, size), add)?;
        let merge = |mut r: Mat<f64>, other: Mat<f64>| {
            update_qr(
                &mut r,
                &mut (0..size).flat_map(|column| other.col_as_slice(column)).copied().collect::<Vec<_>>(),
            );
            r
        };
        let r = factors.into_iter().reduce(merge).unwrap_or_else(|| Mat::zeros(size, size));
        if !r.is_all_finite() {
            bail!("the values are too large to compute with: their squares overflow");
        }
        Ok((self.finish(r), sum))
    }

    fn cross_products(&self, progress: &Progress) -> Result<(Mat<f64>, f64)> {
        let places = self.dense_places();
        let start = || CrossProducts::new(self.layout);
        let (parts, sum) = self.fold(places.len() + 3 * self.layout.slots, progress, start, CrossProducts::add)?;
        Ok((parts.into_iter().reduce(CrossProducts::merge).unwrap_or_else(start).into_lower(&places), sum))
    }

    /// The R factor by Cholesky of `X'X`. `None` if the columns are too nearly collinear for that.
    fn by_cross_products(&self, progress: &Progress) -> Result<Option<(RFactor, f64)>> {
        let size = self.layout.width + 1;
        let (mut lower, sum) = self.cross_products(progress)?;
        let norms: Vec<f64> = (0..size).map(|j| lower[(j, j)].sqrt()).collect();
        let Some(skipped) = cholesky_skipping(&mut lower, &norms) else { return Ok(None) };
        // Zeros and ones depend on each other exactly or not at all; for other columns only QR can tell.
        if (0..size).any(|j| skipped[j] && norms[j] != 0.0 && self.layout.indicator.get(j) != Some(&true)) {
            return Ok(None);
        }
        let entry = |i: usize, j: usize| if i <= j && !skipped[i] { lower[(j, i)] * norms[j] } else { 0.0 };
        let r_factor = self.finish(Mat::from_fn(size, size, entry));
        let inflations =
            (usize::from(self.layout.intercept)..size - 1).map(|j| r_factor.variance(j) * norms[j].powi(2));
        let sound = inflations
            .chain([norms[size - 1].powi(2) / r_factor.rss.max(f64::MIN_POSITIVE)])
            .all(|inflation| inflation < MOST_INFLATION);
        Ok(sound.then_some((r_factor, sum)))
    }
}

/// Turns `r` into the R factor of itself stacked on the column-major rows `below`.
fn update_qr(r: &mut Mat<f64>, below: &mut [f64]) {
    let rows = below.len() / r.ncols();
    for j in 0..r.ncols() {
        let (column, later) = below[j * rows..].split_at_mut(rows);
        if let Some(reflection) = Reflection::new(&mut r[(j, j)], column) {
            for (offset, other) in later.chunks_exact_mut(rows).enumerate() {
                reflection.apply(&mut r[(j, j + 1 + offset)], other);
            }
        }
    }
}

/// A matrix `K` of full row rank for which `K'K` is a generalized inverse of some cross-products of indicators, given as
/// their lower triangle.
pub fn generalized_inverse_root(mut lower: Mat<f64>) -> Option<Mat<f64>> {
    let size = lower.nrows();
    let norms: Vec<f64> = (0..size).map(|j| lower[(j, j)].sqrt()).collect();
    let skipped = if size == 0 { Vec::new() } else { cholesky_skipping(&mut lower, &norms)? };
    let kept: Vec<usize> = (0..size).filter(|&j| !skipped[j]).collect();
    let entry = |i: usize, j: usize| if i >= j { lower[(kept[i], kept[j])] * norms[kept[i]] } else { 0.0 };
    let inverse = invert_lower(Mat::from_fn(kept.len(), kept.len(), entry).as_ref());
    let mut root = Mat::zeros(kept.len(), size);
    kept.iter().enumerate().for_each(|(j, &column)| root.col_mut(column).copy_from(inverse.col(j)));
    Some(root)
}

/// Factors the cross-products, scaled to a unit diagonal, and says which columns are aliased.
fn cholesky_skipping(lower: &mut Mat<f64>, norms: &[f64]) -> Option<Vec<bool>> {
    // A smaller pivot is rounding error. A huge one in its place leaves the later columns as if it were not there.
    const LEAST_PIVOT: f64 = 1e-10;
    const HUGE_PIVOT: f64 = 1e100;
    let size = norms.len();
    let scales: Vec<f64> = norms.iter().map(|&norm| if norm == 0.0 { 0.0 } else { norm.recip() }).collect();
    for j in 0..size {
        lower.col_as_slice_mut(j).iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale * scales[j]);
    }
    let skip =
        LltRegularization { dynamic_regularization_delta: HUGE_PIVOT, dynamic_regularization_epsilon: LEAST_PIVOT };
    let par = parallelism(size);
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, par, Default::default()));
    cholesky_in_place(lower.as_mut(), skip, par, MemStack::new(&mut scratch), Default::default()).ok()?;
    // The factor's diagonal does not always show the replacement, so the pivots are worked out again.
    let mut explained = vec![0.0; size];
    for j in 0..size {
        explained.iter_mut().zip(lower.col_as_slice(j)).skip(j + 1).for_each(|(sum, value)| *sum += value * value);
    }
    Some((0..size).map(|j| norms[j] == 0.0 || 1.0 - explained[j] <= LEAST_PIVOT || lower[(j, j)] > 2.0).collect())
}

/// `X'X` in three parts, by how the two columns are stored.
struct CrossProducts {
    dense: Mat<f64>,
    /// Dense columns by all columns.
    mixed: Mat<f64>,
    /// The lower triangle for all columns, of which only the slots' entries are filled.
    sparse: Mat<f64>,
}

impl CrossProducts {
    fn new(layout: &Layout) -> Self {
        let dense = layout.dense.len() + 1;
        let size = if layout.slots == 0 { 0 } else { layout.width + 1 };
        CrossProducts {
            dense: Mat::zeros(dense, dense),
            mixed: Mat::zeros(dense, size),
            sparse: Mat::zeros(size, size),
        }
    }

    fn add(&mut self, block: &mut Block) {
        use BlockStructure::{Rectangular, TriangularLower};
        let x = block.dense_and_response();
        matmul(&mut self.dense, TriangularLower, Accum::Add, x.transpose(), Rectangular, x, Rectangular, 1.0, Par::Seq);
        if block.slots.is_empty() {
            return;
        }
        let by_row = x.transpose().to_owned();
        for (index, (columns, values)) in block.slots.iter().enumerate() {
            for (row, (&column, &value)) in columns.iter().zip(values).enumerate().filter(|(_, (_, v))| **v != 0.0) {
                add_scaled(self.mixed.col_as_slice_mut(column as usize), value, by_row.col_as_slice(row));
                for (other_columns, other_values) in &block.slots[index..] {
                    let (a, b) = (column as usize, other_columns[row] as usize);
                    self.sparse[(a.max(b), a.min(b))] += value * other_values[row];
                }
            }
        }
    }

    fn merge(mut self, other: Self) -> Self {
        self.dense += other.dense;
        self.mixed += other.mixed;
        self.sparse += other.sparse;
        self
    }

    fn into_lower(self, places: &[usize]) -> Mat<f64> {
        let CrossProducts { dense, mixed, sparse: mut lower } = self;
        if lower.ncols() == 0 {
            return dense;
        }
        for (i, &place) in places.iter().enumerate() {
            (0..mixed.ncols()).for_each(|column| lower[(place.max(column), place.min(column))] += mixed[(i, column)]);
            (0..=i).for_each(|j| lower[(place, places[j])] += dense[(i, j)]);
        }
        lower
    }
}
