//! An arrowhead matrix whose corner is too large to factor. The blocks are eliminated exactly, and conjugate gradients
//! solve their Schur complement `S`, which is never formed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use faer::Mat;
use rayon::prelude::*;

use super::arrowhead::Arrowhead;
use super::conjugate::{self, LANES, Lanes, Solved, add_rank_one};
use super::probes::{Probed, Probes};
use crate::num::memory;
use crate::num::vector::{add_scaled, dot, vectorized};
use crate::progress::Progress;

/// More probes than this take longer than the exact factor.
const MOST_PROBES: usize = 1_024;
const SOLVED: f64 = 1e-11;

/// What a fit shares with its iterative factors: how hard they try, and whether they must stop.
pub struct Approximation {
    /// The fit's job, for as long as it lasts.
    progress: Mutex<Option<Progress>>,
    /// Zero until an iterative factor is chosen.
    probes: AtomicUsize,
    has_failed: AtomicBool,
}

impl Approximation {
    pub fn new(progress: &Progress) -> Approximation {
        Approximation { progress: Mutex::new(Some(progress.quiet())), probes: 0.into(), has_failed: false.into() }
    }

    pub fn is_used(&self) -> bool {
        self.probes.load(Relaxed) > 0
    }

    /// Ends the fit, so that cancelling its job no longer stops a solve, and says whether the iteration served.
    pub fn finish(&self) -> bool {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).take();
        !self.has_failed.load(Relaxed)
    }

    fn is_stopped(&self) -> bool {
        let progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.as_ref().is_some_and(|progress| progress.is_cancelled() || self.has_failed.load(Relaxed))
    }
}

pub struct Iterative {
    pub(super) blocks: Arrowhead,
    /// The rows and columns of the corner's own entries, counted within it.
    pub(super) places: Vec<(usize, usize)>,
    /// Directions in the corner along which `S` may be nearly singular.
    slow: Vec<Vec<f64>>,
    approximation: Arc<Approximation>,
    probes: Mutex<Arc<Probes>>,
}

impl Iterative {
    /// `count` is the first number of probes, a multiple of [`LANES`].
    pub fn new(
        blocks: Arrowhead,
        places: &[(usize, usize)],
        slow: Vec<Vec<f64>>,
        count: usize,
        approximation: &Arc<Approximation>,
    ) -> Iterative {
        let first = blocks.corner.start;
        let places: Vec<_> =
            places.iter().filter_map(|&(i, j)| i.checked_sub(first).zip(j.checked_sub(first))).collect();
        let slow: Vec<_> = slow.iter().map(|whole| whole[first..].to_vec()).filter(|own| dot(own, own) > 0.0).collect();
        approximation.probes.store(count, Relaxed);
        let probes = Mutex::new(Arc::new(Probes::new(&blocks, &places, &slow, count)));
        Iterative { blocks, places, slow, approximation: approximation.clone(), probes }
    }

    /// How many numbers a factor holds, with its probes.
    pub fn factor_size(&self) -> usize {
        self.blocks.blocks_size()
            + self.places.len()
            + 4 * self.approximation.probes.load(Relaxed) * self.blocks.corner.end
    }

    /// Gives later factors four times the probes. Past the most that are worth their cost, the approximation fails.
    pub fn refine(&self) -> bool {
        let count = 4 * self.approximation.probes.load(Relaxed);
        let has_room = memory::require_values(self.blocks.corner.end, 2 * count).is_ok();
        if count > MOST_PROBES.min(self.blocks.corner.len() / 4) || !has_room {
            self.approximation.has_failed.store(true, Relaxed);
            return false;
        }
        self.approximation.probes.store(count, Relaxed);
        let probes = Arc::new(Probes::new(&self.blocks, &self.places, &self.slow, count));
        *self.probes.lock().unwrap_or_else(PoisonError::into_inner) = probes;
        true
    }

    pub fn factor(self: &Arc<Self>, entries: &[f64]) -> Option<Complement> {
        let (values, corner) = self.blocks.split(entries);
        let mut complement = Complement {
            layout: self.clone(),
            values,
            corner,
            diagonal: vec![0.0; self.blocks.corner.len()],
            coarse: Vec::new(),
            corrections: Vec::new(),
            of_coarse: 0.0,
            probes: self.probes.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            probed: OnceLock::new(),
        };
        let Complement { values, corner, diagonal, .. } = &mut complement;
        self.places.iter().zip(corner).filter(|((i, j), _)| i == j).for_each(|((i, _), entry)| diagonal[*i] = *entry);
        self.blocks.eliminate(values, |rows, below| {
            rows.iter().zip(below).for_each(|(row, entry)| diagonal[row - self.blocks.corner.start] -= entry * entry);
        })?;
        diagonal.iter().all(|entry| *entry > 0.0).then_some(())?;
        complement.deflate()?;
        Some(complement)
    }
}

/// The eliminated blocks, and what it takes to multiply by `S`. The iteration runs on a deflated matrix, which equals
/// the diagonal along the slow directions and their own Schur complement elsewhere (Nicolaides 1987, SIAM J. Numer.
/// Anal. 24, 355-365).
pub struct Complement {
    pub(super) layout: Arc<Iterative>,
    pub(super) values: Vec<f64>,
    corner: Vec<f64>,
    pub(super) diagonal: Vec<f64>,
    /// Each slow direction `w`, made orthonormal under `S`, and `Sw`.
    pub(super) coarse: Vec<[Vec<f64>; 2]>,
    /// The signed outer products that turn `S` into the deflated matrix.
    corrections: Vec<(f64, Vec<f64>)>,
    /// What deflation takes from the log determinant.
    pub(super) of_coarse: f64,
    pub(super) probes: Arc<Probes>,
    probed: OnceLock<Probed>,
}

impl Complement {
    fn deflate(&mut self) -> Option<()> {
        let mut images = Vec::new();
        for batch in self.layout.slow.chunks(LANES) {
            let image = self.times(&self.lanes(batch.len(), |row, lane| batch[lane][row]));
            images.extend((0..batch.len()).map(|lane| Vec::from_iter(image.iter().map(|row| row.0[lane]))));
        }
        for (mut direction, mut image) in self.layout.slow.iter().cloned().zip(images) {
            // The slow directions share no row, so they are orthogonal under the diagonal already.
            let weighted: Vec<f64> = direction.iter().zip(&self.diagonal).map(|(a, b)| a * b).collect();
            let plain = dot(&direction, &weighted);
            for [earlier, its_image] in &self.coarse {
                let along = dot(earlier, &image);
                add_scaled(&mut direction, -along, earlier);
                add_scaled(&mut image, -along, its_image);
            }
            let square = Some(dot(&direction, &image)).filter(|square| *square > 0.0)?;
            direction.iter_mut().chain(&mut image).for_each(|entry| *entry /= square.sqrt());
            self.of_coarse += (square / plain).ln();
            self.corrections.extend([(1.0 / plain, weighted), (-1.0, image.clone())]);
            self.coarse.push([direction, image]);
        }
        Some(())
    }

    /// So many columns of the corner's height, with the entries `at(row, lane)`.
    pub(super) fn lanes(&self, count: usize, at: impl Fn(usize, usize) -> f64) -> Vec<Lanes> {
        let row = |row: usize| Lanes(std::array::from_fn(|lane| if lane < count { at(row, lane) } else { 0.0 }));
        (0..self.diagonal.len()).map(row).collect()
    }

    fn times(&self, columns: &[Lanes]) -> Vec<Lanes> {
        let blocks = &self.layout.blocks;
        let first = blocks.corner.start;
        let mut sums = vec![Lanes::default(); columns.len()];
        vectorized(
            #[inline(always)]
            || {
                let sums = &mut sums[..];
                for (&(i, j), &entry) in self.layout.places.iter().zip(&self.corner) {
                    sums[i].add_scaled(entry, &columns[j]);
                    if i != j {
                        sums[j].add_scaled(entry, &columns[i]);
                    }
                }
                for (rows, below) in blocks.columns(&self.values) {
                    let mut along = Lanes::default();
                    for (row, &entry) in rows.iter().zip(below) {
                        along.add_scaled(-entry, &columns[row - first]);
                    }
                    for (row, &entry) in rows.iter().zip(below) {
                        sums[row - first].add_scaled(entry, &along);
                    }
                }
                for (factor, vector) in &self.corrections {
                    add_rank_one(sums, *factor, [vector, vector], columns);
                }
            },
        );
        sums
    }

    /// Solves the deflated matrix, and makes the solution orthogonal under `S` to the slow directions.
    pub(super) fn iterate(&self, right: Vec<Lanes>, tolerance: f64) -> Option<Solved> {
        let approximation = &self.layout.approximation;
        let times = |columns: &[Lanes]| (!approximation.is_stopped()).then(|| self.times(columns));
        let Some(mut solved) = conjugate::solve(times, &self.diagonal, right, tolerance) else {
            approximation.has_failed.store(true, Relaxed);
            return None;
        };
        let whole = solved.solution.clone();
        self.coarse.iter().for_each(|[own, image]| add_rank_one(&mut solved.solution, -1.0, [own, image], &whole));
        Some(solved)
    }

    /// `S^-1` times the columns; not a number where the iteration fails.
    fn solve_corner(&self, right: &[Lanes]) -> Vec<Lanes> {
        let mut rest = right.to_vec();
        self.coarse.iter().for_each(|[own, image]| add_rank_one(&mut rest, -1.0, [image, own], right));
        let failed = || self.lanes(LANES, |_, _| f64::NAN);
        let mut solution = self.iterate(rest, SOLVED).map_or_else(failed, |solved| solved.solution);
        self.coarse.iter().for_each(|[own, _]| add_rank_one(&mut solution, 1.0, [own, own], right));
        solution
    }

    pub fn solve(&self, right: &Mat<f64>) -> Mat<f64> {
        let count = right.ncols();
        self.layout.blocks.solve_with(&self.values, right, |tail| {
            let batch = |first: usize| self.lanes(count - first, |row, lane| tail[row * count + first + lane]);
            let solved: Vec<_> =
                (0..count).into_par_iter().step_by(LANES).map(|first| self.solve_corner(&batch(first))).collect();
            for (index, entry) in tail.iter_mut().enumerate() {
                *entry = solved[index % count / LANES][index / count].0[index % count % LANES];
            }
        })
    }

    /// The determinant and the inverse, found when they are first needed.
    pub fn probed(&self) -> &Probed {
        // Threads that waited here for parallel work could be given that work's own caller, and never wake.
        self.probed.get().unwrap_or_else(|| {
            let probed = Probed::new(self);
            self.probed.get_or_init(|| probed)
        })
    }
}
