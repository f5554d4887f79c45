//! How near a covariance matrix is to singular, and so how far kriging by it can be trusted.

use super::{Shape, Vgm};
use crate::error;
use crate::error::{Error, Result};
use crate::num::vector::norm;
use crate::report::Note;

/// Past this, a smooth surface that is forced through noisy data swings far beyond them.
const ILL_CONDITIONED: f64 = 1e3;
/// Past this, rounding in the covariances of some hundred sites reaches the digits that are shown.
const UNTRUSTWORTHY: f64 = 1e10;
/// Only the order of magnitude matters.
const INVERSE_ITERATIONS: usize = 3;

/// The sill over the least eigenvalue of the covariance matrix. Unlike the condition number, it does not grow merely
/// with the number of sites.
#[derive(Clone, Copy, Debug)]
pub struct Conditioning(f64);

impl Conditioning {
    pub const SOUND: Conditioning = Conditioning(1.0);

    /// The conditioning of the model's covariance matrix at `size` sites, by inverse iteration.
    /// Fails if no solution could be trusted.
    pub fn new(model: &Vgm, size: usize, solve: impl Fn(Vec<f64>) -> Vec<f64>) -> Result<Conditioning> {
        // No eigenvalue is below the nugget.
        if model.has_regularizing_nugget() {
            return Ok(Conditioning::SOUND);
        }
        let mut vector: Vec<f64> = (1..=size).map(|i| (i as f64 * i as f64).sin()).collect();
        for _ in 0..INVERSE_ITERATIONS {
            let length = norm(&vector);
            vector = solve(vector.iter().map(|entry| entry / length).collect());
        }
        let ratio = model.sill() * norm(&vector);
        if ratio < UNTRUSTWORTHY { Ok(Conditioning(ratio)) } else { Err(Conditioning::singular()) }
    }

    pub fn singular() -> Error {
        error!("the kriging system is singular, or too ill-conditioned to solve: some sites are too close together for so smooth a model")
            .hint("add a nugget, or use an exponential or spherical model")
    }

    pub fn worse(self, other: Conditioning) -> Conditioning {
        Conditioning(self.0.max(other.0))
    }

    pub fn note(self, model: &Vgm) -> Option<Note> {
        let message = "the kriging system is ill-conditioned: so smooth a model with no nugget can predict values far \
            beyond the data, with variances that are too small; add a nugget, or use an exponential or spherical model";
        (self.0 > ILL_CONDITIONED && model.is_smooth()).then(|| Note::warning("ill_conditioned", message))
    }
}

impl Vgm {
    pub(super) fn has_regularizing_nugget(&self) -> bool {
        self.nugget * ILL_CONDITIONED >= self.sill()
    }

    /// Whether every structure leaves the origin with zero slope.
    fn is_smooth(&self) -> bool {
        self.structures.iter().all(|structure| match structure.shape {
            Shape::Gaussian => true,
            Shape::Matern(kappa) => kappa > 0.5,
            _ => structure.psill == 0.0,
        })
    }

    /// Whether kriging by this model is ill-conditioned wherever sites lie close together.
    pub fn risks_ill_conditioning(&self) -> bool {
        self.is_smooth() && !self.has_regularizing_nugget()
    }
}
