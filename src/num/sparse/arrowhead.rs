//! A matrix that is block diagonal but for a dense corner, as that of crossed groups is. Its blocks are too small for a
//! general sparse factor to run at speed, so they are eliminated here.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use super::Panel;
use crate::num::dense;
use crate::num::vector::vectorized;

/// A corner this small is factored sooner than its sparsity could be analysed.
const SMALL_CORNER: usize = 100;
/// With this share of a corner filled, elimination fills nearly all of the rest.
const DENSE_SHARE: f64 = 0.15;

/// The layout of a factor, whose values are each block's columns, from its own rows down, and then the corner.
pub struct Arrowhead {
    pub(super) width: usize,
    /// The rows of the corner that each block reaches, in rising order, from `starts[block]` on.
    rows: Vec<usize>,
    starts: Vec<usize>,
    pub(super) corner: Range<usize>,
    /// Where each entry of the matrix lies among the values.
    targets: Vec<usize>,
}

impl Arrowhead {
    /// The layout for a matrix that opens with `blocks` blocks of `width` columns.
    pub fn new(size: usize, (blocks, width): (usize, usize), places: &[(usize, usize)]) -> Arrowhead {
        let corner = blocks * width..size;
        let mut reached = vec![Vec::new(); blocks];
        for &(row, column) in places.iter().filter(|(row, column)| corner.contains(row) && *column < corner.start) {
            reached[column / width].extend((column % width == 0).then_some(row));
        }
        reached.iter_mut().for_each(|rows| rows.sort_unstable());
        let mut starts = vec![0];
        reached.iter().for_each(|rows| starts.push(starts[starts.len() - 1] + rows.len()));
        let layout = Arrowhead { width, rows: reached.concat(), starts, corner, targets: Vec::new() };
        Arrowhead { targets: places.iter().map(|&place| layout.target(place)).collect(), ..layout }
    }

    /// The layout of a factor that is all corner.
    pub fn dense(size: usize) -> Arrowhead {
        Arrowhead { width: 1, rows: Vec::new(), starts: vec![0], corner: 0..size, targets: Vec::new() }
    }

    fn blocks(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    fn rows_of(&self, block: usize) -> &[usize] {
        &self.rows[self.starts[block]..self.starts[block + 1]]
    }

    /// Where a block's values start; past the last, the corner's do.
    #[inline(always)]
    fn offset(&self, block: usize) -> usize {
        self.width * (self.width * block + self.starts[block])
    }

    fn target(&self, (row, column): (usize, usize)) -> usize {
        let first = self.corner.start;
        let block = column / self.width;
        if column >= first {
            return self.offset(self.blocks()) + (column - first) * self.corner.len() + row - first;
        }
        let rows = self.rows_of(block);
        let place =
            if row < first { row % self.width } else { self.width + rows.partition_point(|&other| other < row) };
        self.offset(block) + column % self.width * (self.width + rows.len()) + place
    }

    /// How many values come before the corner's.
    pub fn blocks_size(&self) -> usize {
        self.offset(self.blocks())
    }

    pub fn factor_size(&self) -> usize {
        self.blocks_size() + self.corner.len().pow(2)
    }

    /// The rows of the corner that each block reaches.
    pub fn reached(&self) -> impl Iterator<Item = &[usize]> {
        (0..self.blocks()).map(|block| self.rows_of(block))
    }

    /// The blocks' columns where they cross the corner: their rows there, and their values.
    #[inline(always)]
    pub fn columns<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = (&'a [usize], &'a [f64])> {
        (0..self.corner.start).map(|index| {
            let (entries, own, rows) = self.column(values, index);
            (rows, &entries[1 + own.len()..])
        })
    }

    /// A block's column of the factor from its pivot down, and the rows below the pivot: the block's, and the corner's.
    #[inline(always)]
    fn column<'a>(&'a self, values: &'a [f64], index: usize) -> (&'a [f64], Range<usize>, &'a [usize]) {
        let (block, j) = if self.width == 1 { (index, 0) } else { (index / self.width, index % self.width) };
        let rows = self.rows_of(block);
        let height = self.width + rows.len();
        (&values[self.offset(block) + j * height..][j..height], index + 1..index - j + self.width, rows)
    }

    /// The blocks' values, and apart from them the corner's entries in their own order.
    pub fn split(&self, entries: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut values = vec![0.0; self.blocks_size()];
        let mut corner = Vec::new();
        for (&target, &entry) in self.targets.iter().zip(entries) {
            values.get_mut(target).map_or_else(|| corner.push(entry), |value| *value = entry);
        }
        (values, corner)
    }

    pub fn factor(&self, entries: &[f64]) -> Option<Vec<f64>> {
        let mut values = vec![0.0; self.factor_size()];
        let side = self.corner.len();
        self.targets.iter().zip(entries).for_each(|(&target, &entry)| values[target] = entry);
        let (blocks, corner) = values.split_at_mut(self.blocks_size());
        self.eliminate(blocks, |rows, below| {
            for (index, (row, size)) in rows.iter().zip(below).enumerate() {
                let other = &mut corner[(row - self.corner.start) * side..][..side];
                for (row, own) in rows[index..].iter().zip(&below[index..]) {
                    other[row - self.corner.start] -= own * size;
                }
            }
        })?;
        dense::factor_in_place(MatMut::from_column_major_slice_mut(corner, side, side)).then_some(values)
    }

    /// Factors the blocks, and hands over each column whose outer product the corner loses.
    pub fn eliminate(&self, mut rest: &mut [f64], mut subtract: impl FnMut(&[usize], &[f64])) -> Option<()> {
        for rows in self.reached() {
            let height = self.width + rows.len();
            let mut later = rest.split_off_mut(..self.width * height)?;
            for j in 0..self.width {
                let column = later.split_off_mut(..height)?;
                let pivot = Some(column[j].sqrt()).filter(|pivot| *pivot > 0.0 && pivot.is_finite())?;
                column[j..].iter_mut().for_each(|value| *value /= pivot);
                for (k, other) in (j + 1..).zip(later.chunks_exact_mut(height)) {
                    other[k..].iter_mut().zip(&column[k..]).for_each(|(value, own)| *value -= own * column[k]);
                }
                subtract(rows, &column[self.width..]);
            }
        }
        Some(())
    }

    /// The log determinant of the blocks alone.
    pub fn log_determinant(&self, values: &[f64]) -> f64 {
        2.0 * (0..self.corner.start).map(|index| self.column(values, index).0[0].ln()).sum::<f64>()
    }

    /// The inverse within each block, column after column, from its entries `across` a block's row and the corner.
    pub fn inverse_within(&self, values: &[f64], across: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut within = vec![0.0; self.corner.start * self.width];
        for (column, own) in within.chunks_exact_mut(self.width).enumerate() {
            let first = column - column % self.width;
            own[column - first] = 1.0;
            for i in 0..self.width {
                let entries = self.column(values, first + i).0;
                own[i] /= entries[0];
                (i + 1..self.width).for_each(|k| own[k] -= entries[k - i] * own[i]);
            }
            for i in (0..self.width).rev() {
                let (entries, _, rows) = self.column(values, first + i);
                let known = own[i + 1..].iter().copied().chain(rows.iter().map(|&row| across(column, row)));
                own[i] = (own[i] - known.zip(&entries[1..]).map(|(a, b)| a * b).sum::<f64>()) / entries[0];
            }
        }
        within
    }

    /// A panel for each block, and then one for the corner.
    pub fn panels<'a>(&'a self, values: &'a [f64]) -> Vec<Panel<'a>> {
        let panel = |block: usize, width: usize, rows: &'a [usize]| {
            let height = width + rows.len();
            let values =
                MatRef::from_column_major_slice(&values[self.offset(block)..][..height * width], height, width);
            Panel { first: block * self.width, values, rows }
        };
        let blocks = (0..self.blocks()).map(|block| panel(block, self.width, self.rows_of(block)));
        blocks.chain([panel(self.blocks(), self.corner.len(), &[])]).collect()
    }

    pub fn solve(&self, values: &[f64], right: &Mat<f64>) -> Mat<f64> {
        let side = self.corner.len();
        let corner = MatRef::from_column_major_slice(&values[self.blocks_size()..], side, side);
        self.solve_with(values, right, |tail| {
            let mut tail = MatMut::from_row_major_slice_mut(tail, side, right.ncols());
            corner.solve_lower_triangular_in_place(tail.as_mut());
            corner.transpose().solve_upper_triangular_in_place(tail);
        })
    }

    /// Solves the system, given a way to solve the corner's Schur complement in place, for right sides stored by rows.
    pub fn solve_with(&self, values: &[f64], right: &Mat<f64>, in_corner: impl FnOnce(&mut [f64])) -> Mat<f64> {
        let count = right.ncols();
        // By rows, so that all the right sides move together.
        let mut solved: Vec<f64> = right.row_iter().flat_map(|row| row.iter().copied()).collect();
        for index in 0..self.corner.start {
            let (entries, within, rows) = self.column(values, index);
            let (own, later) = solved[index * count..].split_at_mut(count);
            own.iter_mut().for_each(|value| *value /= entries[0]);
            for (row, entry) in within.chain(rows.iter().copied()).zip(&entries[1..]) {
                let other = &mut later[(row - index - 1) * count..];
                other.iter_mut().zip(&*own).for_each(|(value, own)| *value -= entry * own);
            }
        }
        in_corner(&mut solved[self.corner.start * count..]);
        self.substitute_back(values, &mut solved, count);
        MatRef::from_row_major_slice(&solved, right.nrows(), count).to_owned()
    }

    /// Carries the corner's part of `count` solutions, stored by rows, back to the blocks.
    pub fn substitute_back(&self, values: &[f64], solved: &mut [f64], count: usize) {
        vectorized(
            #[inline(always)]
            || {
                for index in (0..self.corner.start).rev() {
                    let (entries, within, rows) = self.column(values, index);
                    let (own, later) = solved[index * count..].split_at_mut(count);
                    for (row, entry) in within.chain(rows.iter().copied()).zip(&entries[1..]) {
                        for (value, other) in own.iter_mut().zip(&later[(row - index - 1) * count..]) {
                            *value -= entry * other;
                        }
                    }
                    own.iter_mut().for_each(|value| *value /= entries[0]);
                }
            },
        );
    }

    /// Whether the corner is best factored as a dense matrix.
    pub fn is_dense(&self) -> bool {
        self.corner.len() <= SMALL_CORNER || self.fills(DENSE_SHARE * self.corner.len() as f64)
    }

    /// Whether eliminating the blocks leaves so many entries in an average row of the corner.
    pub fn fills(&self, per_row: f64) -> bool {
        let corner = &self.corner;
        let enough = per_row * corner.len() as f64 / 2.0;
        if self.reached().map(|rows| (rows.len() as f64).powi(2) / 2.0).sum::<f64>() < enough {
            return false;
        }
        let mut reaching = vec![Vec::new(); corner.len()];
        for rows in self.reached() {
            (1..).zip(rows).for_each(|(next, row)| reaching[row - corner.start].push(&rows[next..]));
        }
        // Each row remembers the last column that it was counted in.
        let mut counted_in = vec![usize::MAX; corner.end];
        let mut filled = 0;
        reaching.iter().zip(corner.clone()).any(|(blocks, column)| {
            for &row in blocks.iter().flat_map(|rows| rows.iter()) {
                filled += usize::from(std::mem::replace(&mut counted_in[row], column) != column);
            }
            filled as f64 >= enough
        })
    }
}
