//! The square root of a matrix that is known only by its products, by Lanczos's method.

use faer::{Mat, Side};

use super::vector::{add_scaled, dot, norm};
use crate::error::Result;

/// A polynomial of this degree follows the square root to about four digits, however wide the spectrum.
const MOST_STEPS: usize = 60;
/// A step that adds so little has found an invariant subspace.
const EXHAUSTED: f64 = 1e-10;

/// `A^(1/2) v`, for the positive definite `A` that `times` multiplies by.
pub fn root_times(times: impl Fn(&[f64]) -> Result<Vec<f64>>, vector: &[f64]) -> Result<Vec<f64>> {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    let mut tridiagonal = Mat::<f64>::zeros(MOST_STEPS + 1, MOST_STEPS);
    let mut next = vector.to_vec();
    let mut length = norm(vector);
    while length > 0.0 && basis.len() < MOST_STEPS {
        let step = basis.len();
        basis.push(next.iter().map(|entry| entry / length).collect());
        next = times(&basis[step])?;
        let whole = norm(&next);
        tridiagonal[(step, step)] = dot(&next, &basis[step]);
        for earlier in basis.iter().rev() {
            let along = dot(&next, earlier);
            add_scaled(&mut next, -along, earlier);
        }
        length = Some(norm(&next)).filter(|&length| length > EXHAUSTED * whole).unwrap_or(0.0);
        tridiagonal[(step + 1, step)] = length;
    }
    let size = basis.len();
    let mut product = vec![0.0; vector.len()];
    if let Ok(eigen) = tridiagonal.submatrix(0, 0, size, size).self_adjoint_eigen(Side::Lower) {
        for (i, direction) in basis.iter().enumerate() {
            let part = |k: usize| eigen.U()[(i, k)] * eigen.S()[k].max(0.0).sqrt() * eigen.U()[(0, k)];
            add_scaled(&mut product, norm(vector) * (0..size).map(part).sum::<f64>(), direction);
        }
    }
    Ok(product)
}
