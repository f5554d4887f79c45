//! The least value of a quadratic plus the elastic net's penalty, by coordinate descent (Friedman, Hastie and Tibshirani
//! 2010, J. Stat. Softw. 33(1)). Descent finds the signs, and conjugate gradients then converge where it would crawl.

use faer::Mat;

use super::vector::{add_scaled, dot};
use crate::error::Result;
use crate::progress::Progress;

const MOST_SWEEPS: usize = 1_000;
/// Conjugate gradients are tried this often even while signs still change.
const SWEEPS_BETWEEN: usize = 4;

/// The Hessian `H` of a quadratic. The product `Hd` is kept as a vector of the implementation's choosing, which is linear
/// in `d`.
pub trait Hessian: Send + Sync {
    fn diagonal(&self, column: usize) -> f64;

    /// The product for `d = 0`.
    fn zero(&self) -> Vec<f64>;

    /// Updates the product for a change in one entry of `d`.
    fn add(&self, column: usize, change: f64, product: &mut [f64]);

    /// One entry of `Hd`.
    fn entry(&self, column: usize, product: &[f64]) -> f64;

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = self.zero();
        for (column, &value) in vector.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            self.add(column, value, &mut product);
        }
        (0..vector.len()).map(|column| self.entry(column, &product)).collect()
    }
}

/// With both triangles stored, as for covariance updates.
impl Hessian for Mat<f64> {
    fn diagonal(&self, column: usize) -> f64 {
        self[(column, column)]
    }

    fn zero(&self) -> Vec<f64> {
        vec![0.0; self.nrows()]
    }

    fn add(&self, column: usize, change: f64, product: &mut [f64]) {
        add_scaled(product, change, self.col_as_slice(column));
    }

    fn entry(&self, column: usize, product: &[f64]) -> f64 {
        product[column]
    }
}

/// The penalty `sum l1 |s b| + l2 (s b)² / 2`, for columns of scale `s`. A column of scale zero is left out.
#[derive(Clone, Copy)]
pub struct ElasticNet<'a> {
    pub l1: f64,
    pub l2: f64,
    pub scales: &'a [f64],
}

impl ElasticNet<'_> {
    pub fn value(&self, coefficients: &[f64]) -> f64 {
        let sizes = coefficients.iter().zip(self.scales).map(|(b, scale)| (b * scale).abs());
        sizes.map(|size| size * (self.l1 + self.l2 * size / 2.0)).sum()
    }

    /// Minus the derivative of the penalized objective by a coefficient, from that of the loss. At zero it is the
    /// subgradient of least size. The minimum is where all vanish: the Karush-Kuhn-Tucker conditions.
    #[inline]
    fn descent(&self, column: usize, coefficient: f64, score: f64) -> f64 {
        let scale = self.scales[column];
        match coefficient {
            0.0 => soft_threshold(score, self.l1 * scale),
            _ => score - (self.l1 * scale).copysign(coefficient) - self.curvature(column) * coefficient,
        }
    }

    /// How far a coefficient is from its condition for a minimum, for a column of unit scale.
    #[inline]
    pub fn violation(&self, column: usize, coefficient: f64, score: f64) -> f64 {
        match self.scales[column] {
            0.0 => 0.0,
            scale => self.descent(column, coefficient, score).abs() / scale,
        }
    }

    fn curvature(&self, column: usize) -> f64 {
        self.l2 * self.scales[column].powi(2)
    }

    /// Moves `coefficients` by the `d` that minimizes `d'Hd / 2 - scores'd` plus the penalty. Returns whether every
    /// violation came within the tolerance.
    pub fn minimize(
        &self,
        hessian: &dyn Hessian,
        scores: &[f64],
        coefficients: &mut [f64],
        tolerance: f64,
        progress: &Progress,
    ) -> Result<bool> {
        let mut search = Search { penalty: *self, hessian, scores, coefficients, product: hessian.zero(), tolerance };
        for sweep in 1..=MOST_SWEEPS {
            progress.check()?;
            match search.sweep() {
                Sweep::Converged => return Ok(true),
                Sweep::NewSigns if sweep % SWEEPS_BETWEEN > 0 => {}
                _ => search.conjugate_gradients(10 * sweep, progress)?,
            }
        }
        Ok(false)
    }
}

fn soft_threshold(value: f64, threshold: f64) -> f64 {
    if value.abs() <= threshold { 0.0 } else { value - threshold.copysign(value) }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sweep {
    Converged,
    SameSigns,
    NewSigns,
}

struct Search<'a> {
    penalty: ElasticNet<'a>,
    hessian: &'a dyn Hessian,
    scores: &'a [f64],
    coefficients: &'a mut [f64],
    /// The Hessian times the change in the coefficients so far.
    product: Vec<f64>,
    tolerance: f64,
}

impl Search<'_> {
    fn score(&self, column: usize) -> f64 {
        self.scores[column] - self.hessian.entry(column, &self.product)
    }

    fn diagonal(&self, column: usize) -> f64 {
        self.hessian.diagonal(column) + self.penalty.curvature(column)
    }

    /// Minimizes over each coefficient in turn.
    fn sweep(&mut self) -> Sweep {
        let mut outcome = Sweep::Converged;
        for column in 0..self.coefficients.len() {
            let old = self.coefficients[column];
            let score = self.score(column);
            if self.penalty.violation(column, old, score) > self.tolerance && self.diagonal(column) > 0.0 {
                let unpenalized = score + self.hessian.diagonal(column) * old;
                let threshold = self.penalty.l1 * self.penalty.scales[column];
                let new = soft_threshold(unpenalized, threshold) / self.diagonal(column);
                self.hessian.add(column, new - old, &mut self.product);
                self.coefficients[column] = new;
                outcome = outcome.max(if new * old > 0.0 { Sweep::SameSigns } else { Sweep::NewSigns });
            }
        }
        outcome
    }

    /// With the signs held the objective is a quadratic in the active set. A coefficient that reaches zero leaves the
    /// set, and the search starts again without it.
    fn conjugate_gradients(&mut self, most_steps: usize, progress: &Progress) -> Result<()> {
        let mut active: Vec<usize> = (0..self.coefficients.len()).filter(|&j| self.coefficients[j] != 0.0).collect();
        let mut direction = vec![0.0; active.len()];
        let mut last_size = f64::INFINITY;
        for _ in 0..most_steps {
            progress.check()?;
            let descent = |&j: &usize| self.penalty.descent(j, self.coefficients[j], self.score(j));
            let residuals: Vec<f64> = active.iter().map(descent).collect();
            let is_met = |(&j, residual): (&usize, &f64)| residual.abs() <= self.tolerance * self.penalty.scales[j];
            if active.iter().zip(&residuals).all(is_met) {
                break;
            }
            let scaled: Vec<f64> = active.iter().zip(&residuals).map(|(&j, own)| own / self.diagonal(j)).collect();
            let size = dot(&residuals, &scaled);
            direction.iter_mut().zip(scaled).for_each(|(old, new)| *old = new + size / last_size * *old);
            last_size = size;

            let moves = || active.iter().copied().zip(direction.iter().copied());
            let mut product = self.hessian.zero();
            moves().for_each(|(j, change)| self.hessian.add(j, change, &mut product));
            let curvature: f64 =
                moves().map(|(j, d)| d * (self.hessian.entry(j, &product) + self.penalty.curvature(j) * d)).sum();
            let full_step = if curvature > 0.0 { dot(&residuals, &direction) / curvature } else { f64::INFINITY };
            let to_zero = moves().map(|(j, change)| (-self.coefficients[j] / change, j));
            let leaving = to_zero.filter(|&(step, _)| self.penalty.l1 > 0.0 && step > 0.0 && step <= full_step);
            let leaving = leaving.min_by(|a, b| a.0.total_cmp(&b.0));
            let step = leaving.map_or(full_step, |(step, _)| step);
            if !step.is_finite() {
                break;
            }
            moves().for_each(|(j, change)| self.coefficients[j] += step * change);
            add_scaled(&mut self.product, step, &product);
            if let Some((_, column)) = leaving {
                self.coefficients[column] = 0.0;
                active.retain(|&j| self.coefficients[j] != 0.0);
                direction = vec![0.0; active.len()];
            }
        }
        Ok(())
    }
}
