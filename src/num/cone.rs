//! The directions that make no obtuse angle with any of many vectors, explored by linear programs.

use std::sync::{Mutex, PoisonError};

use microlp::{ComparisonOp, OptimizationDirection, Problem};

use super::summary::greatest;
use super::vector::{dot, norm};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;

/// A product of unit vectors below this is zero to the solver.
pub const FLAT: f64 = 1e-7;

/// All `d` with `face . d >= 0` for every face.
pub struct Cone {
    /// Of length 1.
    faces: Vec<Vec<f64>>,
    /// The few faces that have mattered so far. Programs hold only these, and gain any that their answer crosses.
    binding: Mutex<Vec<usize>>,
}

pub fn unit(vector: &[f64]) -> Vec<f64> {
    let length = norm(vector).max(f64::MIN_POSITIVE);
    vector.iter().map(|entry| entry / length).collect()
}

impl Cone {
    pub fn new(faces: Vec<Vec<f64>>) -> Cone {
        Cone { faces: faces.iter().map(|face| unit(face)).collect(), binding: Mutex::default() }
    }

    /// The direction within the unit cube that goes furthest along `goal`.
    fn furthest(&self, goal: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let mut binding = self.binding.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            progress.check()?;
            let mut program = Problem::new(OptimizationDirection::Maximize);
            let unknowns: Vec<_> = unit(goal).into_iter().map(|gain| program.add_var(gain, (-1.0, 1.0))).collect();
            for &face in binding.iter() {
                let entries = unknowns.iter().copied().zip(self.faces[face].iter().copied());
                program.add_constraint(
                    entries.filter(|entry| entry.1.abs() > 1e-13).collect::<Vec<_>>(),
                    ComparisonOp::Ge,
                    0.0,
                );
            }
            let solution = program.solve().ok().and_then(|outcome| outcome.into_solution().ok());
            let solution =
                solution.ok_or_else(|| error!("the linear program that decides separation could not be solved"))?;
            let direction: Vec<f64> = unknowns.iter().map(|&unknown| solution.var_value(unknown)).collect();
            let crossings = self.faces.iter().map(|face| Some(-dot(face, &direction)).filter(|&by| by > FLAT / 100.0));
            let mut crossed = greatest(crossings.map(|by| by.unwrap_or(f64::NAN)), 2 * goal.len() + 10);
            crossed.retain(|face| !binding.contains(face));
            if crossed.is_empty() {
                return Ok(direction);
            }
            binding.append(&mut crossed);
        }
    }

    /// For each face, whether some direction of the cone leaves it.
    pub fn open_faces(&self, progress: &Progress) -> Result<Vec<bool>> {
        let mut open = vec![false; self.faces.len()];
        loop {
            let closed = self.faces.iter().zip(&open).filter(|(_, open)| !**open).map(|(face, _)| face.clone());
            let Some(goal) = closed.reduce(|sum, face| sum.iter().zip(face).map(|(a, b)| a + b).collect()) else {
                return Ok(open);
            };
            let (direction, mut found) = (self.furthest(&goal, progress)?, false);
            for (face, open) in self.faces.iter().zip(&mut open).filter(|(_, open)| !**open) {
                *open = dot(face, &direction) > FLAT;
                found |= *open;
            }
            if !found {
                return Ok(open);
            }
        }
    }

    /// Where `vector . d` goes as `d` runs off inside the cone: to +Inf, to -Inf, or either way (NaN).
    pub fn limit(&self, vector: &[f64], progress: &Progress) -> Result<f64> {
        let reaches = |sign: f64| {
            let goal: Vec<f64> = unit(vector).into_iter().map(|entry| sign * entry).collect();
            self.furthest(&goal, progress).map(|direction| dot(&goal, &direction) > FLAT)
        };
        Ok(match (reaches(1.0)?, reaches(-1.0)?) {
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            _ => f64::NAN,
        })
    }
}
