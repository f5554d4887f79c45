//! Estimates that are infinite, found exactly from the cone of the data (Konis 2007, thesis, University of Oxford).
//!
//! A **direction of recession** of the coefficients moves some rows' means toward their boundary (0 or 1), none away
//! from it, and leaves the rest alone. Along it the likelihood rises for ever. The rows that it moves are fitted
//! exactly in the limit, and the other rows decide every estimate that stays finite.

use faer::Mat;
use rayon::prelude::*;

use super::irls::{Problem, Solution};
use crate::error::Result;
use crate::model::{Family, Link};
use crate::num::cone::Cone;
use crate::num::{Mapped, Masked, RFactor, RowBlocks, least_squares};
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
        let mut separated: Vec<bool> = problem.y.iter().zip(predictor).map(is_suspect).collect();
        // A second round, without the suspects that proved to be held in place, gives the exact free directions.
        while separated.contains(&true) {
            problem.progress.stage("testing for separation", 0);
            let Some(free) = free_directions(problem, columns, &separated)? else { break };
            let faces = problem.matrix.flat_map(problem.progress, |block| {
                let free_parts = block.mapped_by(&free);
                let suspects = block.rows.clone().filter(|&row| separated[row]);
                let sign = |row: usize| family.infinite_side(problem.y[row]).unwrap_or(0.0);
                suspects.map(|row| zero_if_tiny(free_parts.col_as_slice(row - block.rows.start), sign(row))).collect()
            })?;
            let (cone, open) = Cone::new(faces, problem.progress)?;
            if !open.contains(&false) {
                return Ok(Some(Separation { separated, free, cone }));
            }
            separated.iter_mut().filter(|suspect| **suspect).zip(open).for_each(|(suspect, open)| *suspect = open);
        }
        Ok(None)
    }

    /// The prior weights, with zero for the separated rows.
    pub fn weights(&self, problem: &Problem) -> Vec<f64> {
        (0..problem.y.len()).map(|row| if self.separated[row] { 0.0 } else { problem.weight(row) }).collect()
    }

    /// Makes the predictor of each separated row infinite.
    pub fn set_infinite_predictors(&self, problem: &Problem, predictor: &mut [f64]) {
        for row in (0..predictor.len()).filter(|&row| self.separated[row]) {
            predictor[row] = problem.family.infinite_side(problem.y[row]).unwrap_or(f64::NAN) * f64::INFINITY;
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
        let mut known = std::collections::HashMap::new();
        for (eta, free_part) in
            predictor.iter_mut().zip(rows.measure_rows(&self.free, progress, |free_part| zero_if_tiny(free_part, 1.0))?)
        {
            if eta.is_finite() && free_part.iter().any(|&entry| entry != 0.0) {
                let key: Vec<u32> =
                    crate::num::cone::unit(&free_part).iter().map(|&entry| (entry as f32).to_bits()).collect();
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

/// The null space of the rows that are not suspects, made orthonormal over all rows.
fn free_directions(problem: &Problem, columns: &[usize], suspects: &[bool]) -> Result<Option<Mat<f64>>> {
    let matrix = Masked::new(problem.matrix, columns.iter().copied());
    let held = factor_of(&matrix, |row| !suspects[row], problem.progress)?;
    let vectors: Vec<Vec<f64>> =
        held.aliased().filter(|column| columns.contains(column)).map(|column| held.null_vector(column)).collect();
    if vectors.is_empty() {
        return Ok(None);
    }
    let null = Mat::from_fn(vectors.len(), held.width(), |i, j| vectors[i][j]);
    let spread = factor_of(&Mapped::new(&matrix, null.clone()), |row| suspects[row], problem.progress)?;
    Ok(Some(&spread.whitener * &null))
}
