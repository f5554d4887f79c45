//! A matrix that is block diagonal but for a dense corner, as that of crossed groups is. Its blocks are too small for a
//! general sparse factor to run at speed, so they are eliminated here.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use super::Panel;
use crate::num::dense;

/// A corner this small is factored sooner than its sparsity could be analysed.
const SMALL_CORNER: usize = 100;
/// With this share of a corner filled, elimination fills nearly all of the rest.
const DENSE_SHARE: f64 = 0.15;

/// The layout of a factor, whose values are each block's columns, from its own rows down, and then the corner.
pub struct Arrowhead {
    width: usize,
    /// The rows of the corner that each block reaches, in rising order, from `starts[block]` on.
    rows: Vec<usize>,
    starts: Vec<usize>,
    corner: Range<usize>,
    /// Where each entry of the matrix lies among the values.
    targets: Vec<usize>,
}

impl Arrowhead {
    /// The layout for a matrix that opens with `blocks` blocks of `width` columns. `None` if eliminating them leaves
    /// the corner sparse.
    pub fn new(size: usize, (blocks, width): (usize, usize), places: &[(usize, usize)]) -> Option<Arrowhead> {
        let corner = blocks * width..size;
        let mut reached = vec![Vec::new(); blocks];
        for &(row, column) in places.iter().filter(|(row, column)| corner.contains(row) && *column < corner.start) {
            reached[column / width].extend((column % width == 0).then_some(row));
        }
        reached.iter_mut().for_each(|rows| rows.sort_unstable());
        if corner.len() > SMALL_CORNER && !fills(&corner, &reached) {
            return None;
        }
        let mut starts = vec![0];
        reached.iter().for_each(|rows| starts.push(starts[starts.len() - 1] + rows.len()));
        let layout = Arrowhead { width, rows: reached.concat(), starts, corner, targets: Vec::new() };
        Some(Arrowhead { targets: places.iter().map(|&place| layout.target(place)).collect(), ..layout })
    }

    /// The layout of a factor that is all corner.
    pub fn dense(size: usize) -> Arrowhead {
        Arrowhead { width: 1, rows: Vec::new(), starts: vec![0], corner: 0..size, targets: Vec::new() }
    }

    fn blocks(&self) -> usize {
        self.starts.len() - 1
    }

    fn rows_of(&self, block: usize) -> &[usize] {
        &self.rows[self.starts[block]..self.starts[block + 1]]
    }

    /// Where a block's values start; past the last, the corner's do.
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

    pub fn factor_size(&self) -> usize {
        self.offset(self.blocks()) + self.corner.len().pow(2)
    }

    pub fn factor(&self, entries: &[f64]) -> Option<Vec<f64>> {
        let mut values = vec![0.0; self.factor_size()];
        let side = self.corner.len();
        self.targets.iter().zip(entries).for_each(|(&target, &entry)| values[target] = entry);
        let (mut rest, corner) = values.split_at_mut(self.offset(self.blocks()));
        for rows in (0..self.blocks()).map(|block| self.rows_of(block)) {
            let height = self.width + rows.len();
            let mut later = rest.split_off_mut(..self.width * height)?;
            for j in 0..self.width {
                let column = later.split_off_mut(..height)?;
                let pivot = Some(column[j].sqrt()).filter(|pivot| *pivot > 0.0 && pivot.is_finite())?;
                column[j..].iter_mut().for_each(|value| *value /= pivot);
                for (k, other) in (j + 1..).zip(later.chunks_exact_mut(height)) {
                    other[k..].iter_mut().zip(&column[k..]).for_each(|(value, own)| *value -= own * column[k]);
                }
                let below = &column[self.width..];
                for (index, (row, size)) in rows.iter().zip(below).enumerate() {
                    let other = &mut corner[(row - self.corner.start) * side..][..side];
                    for (row, own) in rows[index..].iter().zip(&below[index..]) {
                        other[row - self.corner.start] -= own * size;
                    }
                }
            }
        }
        dense::factor_in_place(MatMut::from_column_major_slice_mut(corner, side, side)).then_some(values)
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
        let count = right.ncols();
        let side = self.corner.len();
        // By rows, so that all the right sides move together.
        let mut solved: Vec<f64> = right.row_iter().flat_map(|row| row.iter().copied()).collect();
        // A column of the factor, from its pivot down, and the rows of what lies below the pivot.
        let column = |index: usize| {
            let block = index / self.width;
            let j = index % self.width;
            let rows = self.rows_of(block);
            let own = index + 1..index - j + self.width;
            let height = self.width + rows.len();
            (&values[self.offset(block) + j * height..][j..height], own.chain(rows.iter().copied()))
        };
        for index in 0..self.corner.start {
            let (entries, rows) = column(index);
            let (own, later) = solved[index * count..].split_at_mut(count);
            own.iter_mut().for_each(|value| *value /= entries[0]);
            for (row, entry) in rows.zip(&entries[1..]) {
                let other = &mut later[(row - index - 1) * count..];
                other.iter_mut().zip(&*own).for_each(|(value, own)| *value -= entry * own);
            }
        }
        let corner = MatRef::from_column_major_slice(&values[self.offset(self.blocks())..], side, side);
        let mut tail = MatMut::from_row_major_slice_mut(&mut solved[self.corner.start * count..], side, count);
        corner.solve_lower_triangular_in_place(tail.as_mut());
        corner.transpose().solve_upper_triangular_in_place(tail);
        for index in (0..self.corner.start).rev() {
            let (entries, rows) = column(index);
            let (own, later) = solved[index * count..].split_at_mut(count);
            for (row, entry) in rows.zip(&entries[1..]) {
                let other = &later[(row - index - 1) * count..];
                own.iter_mut().zip(other).for_each(|(value, other)| *value -= entry * other);
            }
            own.iter_mut().for_each(|value| *value /= entries[0]);
        }
        MatRef::from_row_major_slice(&solved, right.nrows(), count).to_owned()
    }
}

/// Whether eliminating blocks that reach these rows leaves the corner dense.
fn fills(corner: &Range<usize>, reached: &[Vec<usize>]) -> bool {
    let enough = DENSE_SHARE * (corner.len() as f64).powi(2) / 2.0;
    if reached.iter().map(|rows| (rows.len() as f64).powi(2) / 2.0).sum::<f64>() < enough {
        return false;
    }
    let mut reaching = vec![Vec::new(); corner.len()];
    reached.iter().for_each(|rows| rows.iter().for_each(|row| reaching[row - corner.start].push(rows)));
    // Each row remembers the last column that it was counted in.
    let mut counted_in = vec![usize::MAX; corner.end];
    let mut filled = 0;
    reaching.iter().zip(corner.clone()).any(|(blocks, column)| {
        for &row in blocks.iter().flat_map(|rows| rows.iter()).filter(|&&row| row > column) {
            filled += usize::from(std::mem::replace(&mut counted_in[row], column) != column);
        }
        filled as f64 >= enough
    })
}
