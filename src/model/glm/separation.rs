//! Estimates that are infinite, found exactly from the cone of the data (Konis 2007, thesis, University of Oxford).
//!
//! A **direction of recession** of the coefficients moves some rows' means toward their boundary (0 or 1), none away
//! from it, and leaves the rest alone. Along it the likelihood rises for ever. The rows that it moves are fitted
//! exactly in the limit, and the other rows decide every estimate that stays finite.
//!
//! With ratings the thresholds move too, and may leave only one end of a row's class behind. So no row leaves such a
//! fit: its search runs until the likelihood has reached its limit, and its predictors stay finite.

use faer::Mat;
use rayon::prelude::*;

use super::irls::{Problem, Solution};
use crate::error::Result;
use crate::model::{Family, Link, Ratings};
use crate::num::cone::{Cone, unit};
use crate::num::vector::add_scaled;
use crate::num::{Extended, Mapped, Masked, RFactor, RowBlocks, least_squares};
use crate::progress::Progress;

/// A separated row's deviance is no more than the fit's distance from its limit, which at convergence is far less
/// than this. So only rows below it need the exact test.
const NEAR_BOUNDARY: f64 = 1e-5;
/// The Cauchy's tails are so heavy that the working weights vanish long before the fit is near its limit.
const NEAR_CAUCHIT_BOUNDARY: f64 = 1e-2;

pub struct Separation {
    pub separated: Vec<bool>,
    /// The directions that the rows not separated leave free, as a map from a row of the model matrix to its free part.
    free: Mat<f64>,
    /// The cone of the directions of recession, within the free directions.
    cone: Cone,
    /// The part of each free direction in the coordinates of the thresholds, for a fit of ratings.
    free_thresholds: Option<Mat<f64>>,
}

impl Separation {
    /// The number of separated rows.
    pub fn count(&self) -> usize {
        self.separated.iter().filter(|&&separated| separated).count()
    }

    /// Finds the separated rows, if there are any. `columns` are the columns that are not aliased.
    pub fn find(problem: &Problem, columns: &[usize], predictor: &[f64]) -> Result<Option<Separation>> {
        let family = problem.family;
        let is_suspect = |(&y, &eta): (&f64, &f64)| is_near_boundary(family, y, eta);
        Separation::among(problem, columns, problem.y.iter().zip(predictor).map(is_suspect).collect())
    }

    /// Finds which of the suspected rows are `separated`.
    pub(super) fn among(problem: &Problem, columns: &[usize], mut separated: Vec<bool>) -> Result<Option<Separation>> {
        // A second round, without the suspects that proved to be held in place, gives the exact free directions.
        while separated.contains(&true) {
            problem.progress.stage("testing for separation", 0);
            let Some(free) = free_directions(problem, columns, &separated)? else { break };
            let faces = problem.matrix.flat_map(problem.progress, |block| {
                let free_parts = block.mapped_by(&free);
                let suspects = block.rows.clone().filter(|&row| separated[row]);
                let sign = |row: usize| problem.infinite_side(row).unwrap_or(0.0);
                suspects.map(|row| zero_if_tiny(free_parts.col_as_slice(row - block.rows.start), sign(row))).collect()
            })?;
            let (cone, open) = Cone::new(faces, problem.progress)?;
            if !open.contains(&false) {
                return Ok(Some(Separation { separated, free, cone, free_thresholds: None }));
            }
            separated.iter_mut().filter(|suspect| **suspect).zip(open).for_each(|(suspect, open)| *suspect = open);
        }
        Ok(None)
    }

    /// Finds the directions of recession of a fit of ratings. `beyond` gives the fitted probability beyond the lower (0)
    /// or the upper (1) end of a row's class.
    pub(super) fn of_ratings(
        problem: &Problem,
        ratings: &Ratings,
        columns: &[usize],
        beyond: impl Fn(usize, usize) -> f64,
    ) -> Result<Option<Separation>> {
        let (progress, rows) = (problem.progress, problem.y.len());
        let matrix = Masked::new(problem.matrix, columns.iter().copied());
        let (width, count) = (matrix.layout().width, ratings.map.nrows());
        let end = |row: usize, side: usize| ratings.classes[row] as usize + side;
        let is_finite = |row: usize, side: usize| (1..ratings.labels.len()).contains(&end(row, side));
        // The derivatives of each row's predictor less one of its thresholds.
        let sides = [0, 1].map(|side| {
            Extended::new(&matrix, count, move |k, rows: std::ops::Range<usize>, out: &mut [f64]| {
                rows.zip(out).for_each(|(row, out)| *out = -ratings.map[(k, end(row, side))]);
            })
        });
        let mut suspects: [Vec<bool>; 2] =
            [0, 1].map(|side| (0..rows).map(|row| is_finite(row, side) && beyond(row, side) < NEAR_BOUNDARY).collect());
        while suspects.iter().any(|own| own.contains(&true)) {
            let of_ends = |map: Option<&Mat<f64>>, are_suspects: bool| -> Result<RFactor> {
                let of_side = |side: usize| {
                    let is_used = |row: usize| is_finite(row, side) && suspects[side][row] == are_suspects;
                    match map {
                        Some(map) => factor_of(&Mapped::new(&sides[side], map.clone()), is_used, progress),
                        None => factor_of(&sides[side], is_used, progress),
                    }
                };
                Ok(stacked(&of_side(0)?, &of_side(1)?))
            };
            let held = of_ends(None, false)?.penalized(problem.ridge, &[]);
            let is_estimated = |column: &usize| *column >= width || columns.contains(column);
            let vectors: Vec<Vec<f64>> = held.aliased().filter(is_estimated).map(|own| held.null_vector(own)).collect();
            if vectors.is_empty() {
                break;
            }
            let null = Mat::from_fn(vectors.len(), width + count, |i, j| vectors[i][j]);
            let free = &of_ends(Some(&null), true)?.whitener * &null;
            let mut faces: Vec<Vec<f64>> = Vec::new();
            for (side, sign) in [(0, 1.0), (1, -1.0)] {
                let own: &dyn RowBlocks = &sides[side];
                faces.extend(own.flat_map(progress, |block| {
                    let free_parts = block.mapped_by(&free);
                    let rows = block.rows.clone().enumerate().filter(|(_, row)| suspects[side][*row]);
                    rows.map(|(index, _)| zero_if_tiny(free_parts.col_as_slice(index), sign)).collect()
                })?);
            }
            let (cone, open) = Cone::new(faces, progress)?;
            if !open.contains(&false) {
                // No direction moves the scale, whose coordinates follow those of the thresholds.
                let entry = |i: usize, k: usize| if k < count { free[(i, width + k)] } else { 0.0 };
                let free_thresholds = Some(Mat::from_fn(free.nrows(), problem.layout().count(), entry));
                let free = free.get(.., ..width).to_owned();
                return Ok(Some(Separation { separated: vec![false; rows], free, cone, free_thresholds }));
            }
            suspects
                .iter_mut()
                .flatten()
                .filter(|suspect| **suspect)
                .zip(open)
                .for_each(|(suspect, open)| *suspect = open);
        }
        Ok(None)
    }

    /// Whether the fit keeps all its rows, at finite predictors, as one of ratings does.
    pub fn keeps_rows(&self) -> bool {
        self.free_thresholds.is_some()
    }

    /// Whether the distance between some two thresholds is infinite.
    pub fn moves_thresholds(&self) -> bool {
        self.free_thresholds.as_ref().is_some_and(|free| free.norm_max() > 1e-9)
    }

    /// What makes the information of a fit that keeps its rows regular, and changes the variance of nothing that is
    /// finite. `in_search` takes the coefficients and the thresholds of a free direction to the `size` axes of a search.
    pub fn anchors(&self, size: usize, in_search: impl Fn(&[f64], &[f64]) -> Vec<f64>) -> Mat<f64> {
        let Some(thresholds) = &self.free_thresholds else { return Mat::zeros(size, size) };
        let row = |matrix: &Mat<f64>, k: usize| matrix.row(k).iter().copied().collect::<Vec<f64>>();
        let axes: Vec<Vec<f64>> =
            (0..self.free.nrows()).map(|k| unit(&in_search(&row(&self.free, k), &row(thresholds, k)))).collect();
        let axes = Mat::from_fn(size, axes.len(), |i, k| axes[k][i]).qr().compute_thin_Q();
        &axes * axes.transpose()
    }

    /// [`Separation::limit`] for a combination of the coefficients and the coordinates of the thresholds.
    pub fn limit_with(
        &self,
        by_coefficient: &[f64],
        by_coordinate: &[f64],
        progress: &Progress,
    ) -> Result<Option<f64>> {
        let mut free_part = vec![0.0; self.free.nrows()];
        for (free, sizes) in [(&self.free, by_coefficient)]
            .into_iter()
            .chain(self.free_thresholds.as_ref().map(|own| (own, by_coordinate)))
        {
            sizes.iter().enumerate().for_each(|(j, &size)| add_scaled(&mut free_part, size, free.col_as_slice(j)));
        }
        self.limit(&free_part, progress)
    }

    /// For a row of ratings with this free part, the limit of each end of a class less the row's predictor.
    pub fn limits_of_ends(
        &self,
        ratings: &Ratings,
        free_part: &[f64],
        progress: &Progress,
    ) -> Result<Vec<Option<f64>>> {
        let is_known = free_part.iter().all(|entry| entry.is_finite());
        let Some(free) = self.free_thresholds.as_ref().filter(|_| is_known) else { return Ok(Vec::new()) };
        let mut of_ends = free.get(.., ..ratings.map.nrows()) * &ratings.map;
        let mut limits = vec![None; ratings.labels.len()];
        for (end, limit) in limits.iter_mut().enumerate().skip(1) {
            add_scaled(of_ends.col_as_slice_mut(end), -1.0, free_part);
            *limit = self.limit(of_ends.col_as_slice(end), progress)?;
        }
        Ok(limits)
    }

    /// The prior weights, with zero for the separated rows.
    pub fn weights(&self, problem: &Problem) -> Vec<f64> {
        (0..problem.y.len()).map(|row| if self.separated[row] { 0.0 } else { problem.weight(row) }).collect()
    }

    /// Makes the predictor of each separated row infinite.
    pub fn set_infinite_predictors(&self, problem: &Problem, predictor: &mut [f64]) {
        for row in (0..predictor.len()).filter(|&row| self.separated[row]) {
            predictor[row] = problem.infinite_side(row).unwrap_or(f64::NAN) * f64::INFINITY;
        }
    }

    /// The map from a combination of the coefficients to its part in the directions that the other rows leave free.
    pub fn free(&self) -> &Mat<f64> {
        &self.free
    }

    /// The limit of a combination with this free part: infinite, NaN where the data do not tell the sign, or `None`
    /// where it is finite.
    pub fn limit(&self, free_part: &[f64], progress: &Progress) -> Result<Option<f64>> {
        let free_part = zero_if_tiny(free_part, 1.0);
        free_part.iter().any(|&entry| entry != 0.0).then(|| self.cone.limit(&free_part, progress)).transpose()
    }

    /// The fit to the rows that are not separated.
    pub fn remainder(&self, problem: &Problem, columns: &[usize]) -> Result<Solution> {
        let weights = self.weights(problem);
        let rest = Problem { weights: Some(&weights), ..*problem };
        let kept = Problem { matrix: &Masked::new(problem.matrix, columns.iter().copied()), ..rest }.base()?.kept;
        rest.solve_on(kept, None)
    }

    /// Each coefficient that is not finite, with its limit: infinite, or NaN where the data do not tell the sign.
    pub fn coefficient_limits(&self, progress: &Progress) -> Result<Vec<(usize, f64)>> {
        let moving = (0..self.free.ncols())
            .into_par_iter()
            .filter(|&column| self.free.col_as_slice(column).iter().any(|&entry| entry != 0.0));
        moving.map(|column| Ok((column, self.cone.limit(self.free.col_as_slice(column), progress)?))).collect()
    }

    /// Sends the predictor of each new row to its limit.
    pub fn take_limits(&self, rows: &dyn RowBlocks, predictor: &mut [f64], progress: &Progress) -> Result<()> {
        if self.keeps_rows() {
            return Ok(());
        }
        let mut known = std::collections::HashMap::new();
        for (eta, free_part) in
            predictor.iter_mut().zip(rows.measure_rows(&self.free, progress, |free_part| zero_if_tiny(free_part, 1.0))?)
        {
            if eta.is_finite() && free_part.iter().any(|&entry| entry != 0.0) {
                let key: Vec<u32> = unit(&free_part).iter().map(|&entry| (entry as f32).to_bits()).collect();
                *eta = known.get(&key).copied().map_or_else(|| self.cone.limit(&free_part, progress), Ok)?;
                known.insert(key, *eta);
            }
        }
        Ok(())
    }
}

/// Whether a row with the response `y` and the predictor `eta` is fitted closely enough that it may be separated.
#[inline]
pub fn is_near_boundary(family: Family, y: f64, eta: f64) -> bool {
    let near = if family.link == Link::Cauchit { NEAR_CAUCHIT_BOUNDARY } else { NEAR_BOUNDARY };
    eta.abs() > 3.0 && family.infinite_side(y).is_some() && family.deviance(y, family.link.mean(eta)) < near
}

/// `sign` times a free part, without its rounding error. The free directions have length 1 over all rows, so a tiny
/// entry is zero.
fn zero_if_tiny(free_part: &[f64], sign: f64) -> Vec<f64> {
    free_part.iter().map(|&entry| if entry.abs() < 1e-9 { 0.0 } else { sign * entry }).collect()
}

fn factor_of(matrix: &dyn RowBlocks, is_used: impl Fn(usize) -> bool + Sync, progress: &Progress) -> Result<RFactor> {
    let solved = least_squares(matrix, progress, |block| {
        block.response_mut().fill(0.0);
        (Some(block.rows.clone().map(|row| f64::from(is_used(row))).collect()), 0.0)
    });
    Ok(solved?.0)
}

/// The `R` factor of the rows of two matrices together.
fn stacked(first: &RFactor, second: &RFactor) -> RFactor {
    let width = first.width();
    let entry = |i: usize, j: usize| {
        let (own, row) = if i <= width { (first, i) } else { (second, i - width - 1) };
        if j < width && row < own.rank() { own.column(j)[row] } else { 0.0 }
    };
    RFactor::new(Mat::from_fn(2 * width + 1, width + 1, entry), vec![false; width])
}

/// The null space of the rows that are not suspects, made orthonormal over all rows.
fn free_directions(problem: &Problem, columns: &[usize], suspects: &[bool]) -> Result<Option<Mat<f64>>> {
    let matrix = Masked::new(problem.matrix, columns.iter().copied());
    let held = factor_of(&matrix, |row| !suspects[row], problem.progress)?.penalized(problem.ridge, &[]);
    let vectors: Vec<Vec<f64>> =
        held.aliased().filter(|column| columns.contains(column)).map(|column| held.null_vector(column)).collect();
    if vectors.is_empty() {
        return Ok(None);
    }
    let null = Mat::from_fn(vectors.len(), held.width(), |i, j| vectors[i][j]);
    let spread = factor_of(&Mapped::new(&matrix, null.clone()), |row| suspects[row], problem.progress)?;
    Ok(Some(&spread.whitener * &null))
}
