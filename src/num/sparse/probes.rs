//! The determinant and the inverse of an iterative factor, from a few solves. Each row of the corner has one colour and
//! a random sign, and a probe holds the rows of a colour, so that only rows of one colour disturb each other (Tang and
//! Saad 2012, Numer. Linear Algebra Appl. 19, 485-501).

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::arrowhead::Arrowhead;
use super::conjugate::LANES;
use super::iterative::Complement;

/// The determinant's error is about the square of this.
const SOLVED: f64 = 1e-6;
/// A block that reaches more rows ties each pair of them too weakly to matter.
const WIDEST_TIE: usize = 200;

pub struct Probes {
    count: usize,
    colours: Vec<usize>,
    signs: Vec<f64>,
}

impl Probes {
    /// Gives each row in turn the colour to which it is least tied, by blocks or by the corner's own `places`. The last rows
    /// get a colour each if they are few and make up `slow` directions, since a term of few groups has no errors to spare.
    pub fn new(blocks: &Arrowhead, places: &[(usize, usize)], slow: &[Vec<f64>], count: usize) -> Probes {
        let first = blocks.corner.start;
        let pairs: Vec<[usize; 2]> = places.iter().map(|&(i, j)| [j + first, i + first]).collect();
        let mut earlier: Vec<Vec<(&[usize], f64)>> = vec![Vec::new(); blocks.corner.len()];
        for rows in blocks.reached().filter(|rows| rows.len() <= WIDEST_TIE).chain(pairs.iter().map(|pair| &pair[..])) {
            for (index, row) in rows.iter().enumerate().filter(|(_, row)| **row != rows[0]) {
                earlier[row - first].push((&rows[..index], 1.0 / rows.len() as f64));
            }
        }
        let tails = slow.iter().map(|own| own.iter().skip_while(|entry| **entry == 0.0).count());
        let alone = tails.filter(|tail| *tail <= count / 2).max().unwrap_or(0);
        let shared = count - alone;
        let mut colours: Vec<usize> = Vec::new();
        for (row, ties) in earlier[..earlier.len() - alone].iter().enumerate() {
            let mut tied = vec![0.0_f64; shared];
            ties.iter().for_each(|(rows, size)| rows.iter().for_each(|other| tied[colours[other - first]] += size));
            colours
                .extend((row..row + shared).map(|colour| colour % shared).min_by(|&a, &b| tied[a].total_cmp(&tied[b])));
        }
        colours.extend(shared..count);
        let mut random = StdRng::seed_from_u64(count as u64);
        let signs = colours.iter().map(|_| if random.random() { 1.0 } else { -1.0 }).collect();
        Probes { count, colours, signs }
    }
}

pub struct Probed {
    pub log_determinant: f64,
    /// Each row's entry in its probe.
    entries: Vec<f64>,
    /// By rows: the solution for each probe, and then the inverse's factor along each slow direction.
    solutions: Vec<f64>,
    columns: usize,
    /// The inverse within each block, column after column.
    within: Vec<f64>,
}

impl Probed {
    pub fn new(complement: &Complement) -> Probed {
        let Complement { layout, values, diagonal, coarse, of_coarse, probes, .. } = complement;
        let blocks = &layout.blocks;
        let entries: Vec<f64> = diagonal.iter().zip(&probes.signs).map(|(entry, sign)| sign * entry.sqrt()).collect();
        let columns = probes.count + coarse.len();
        let right = |row: usize, column: usize| match column.checked_sub(probes.count) {
            None => f64::from(probes.colours[row] == column) * entries[row],
            Some(slow) => -coarse[slow][1][row],
        };
        let solve = |first: usize| {
            complement.iterate(complement.lanes(columns - first, |row, lane| right(row, first + lane)), SOLVED)
        };
        let batches: Vec<_> = (0..columns).into_par_iter().step_by(LANES).map(solve).collect();
        let of_probes =
            batches[..probes.count / LANES].iter().map(|own| own.as_ref().map_or(f64::NAN, |own| own.logarithm()));
        let of_corner = of_probes.chain(diagonal.iter().map(|entry| entry.ln())).sum::<f64>() + of_coarse;

        let mut solutions = vec![0.0; blocks.corner.end * columns];
        for (row, own) in solutions[blocks.corner.start * columns..].chunks_exact_mut(columns).enumerate() {
            for (own, batch) in own.chunks_mut(LANES).zip(&batches) {
                own.copy_from_slice(
                    &batch.as_ref().map_or([f64::NAN; LANES], |batch| batch.solution[row].0)[..own.len()],
                );
            }
            own[probes.count..].iter_mut().zip(coarse).for_each(|(entry, [slow, _])| *entry += slow[row]);
        }
        blocks.substitute_back(values, &mut solutions, columns);
        let log_determinant = blocks.log_determinant(values) + of_corner;
        let probed = Probed { log_determinant, entries, solutions, columns, within: Vec::new() };
        Probed { within: blocks.inverse_within(values, |i, j| probed.in_corner(complement, i, j)), ..probed }
    }

    /// An entry of the inverse whose column lies in the corner.
    #[inline]
    fn in_corner(&self, complement: &Complement, row: usize, column: usize) -> f64 {
        let column = column - complement.layout.blocks.corner.start;
        let (of_probes, of_slow) =
            self.solutions[row * self.columns..][..self.columns].split_at(complement.probes.count);
        let slow = of_slow.iter().zip(&complement.coarse).map(|(own, [slow, _])| own * slow[column]);
        of_probes[complement.probes.colours[column]] / self.entries[column] + slow.sum::<f64>()
    }

    /// An entry of the inverse, unless it joins two blocks. The errors within a column cancel in its product with the
    /// same column of the matrix, so mirror images may differ.
    #[inline]
    pub fn entry(&self, complement: &Complement, row: usize, column: usize) -> Option<f64> {
        let Arrowhead { corner, width, .. } = &complement.layout.blocks;
        match (row >= corner.start, column >= corner.start) {
            // The inverse's diagonal is at least that of the diagonal's inverse.
            (true, true) if row == column => {
                Some(self.in_corner(complement, row, row).max(1.0 / complement.diagonal[row - corner.start]))
            }
            (_, true) => Some(self.in_corner(complement, row, column)),
            (true, false) => Some(self.in_corner(complement, column, row)),
            (false, false) => (row / width == column / width).then(|| self.within[column * width + row % width]),
        }
    }
}
