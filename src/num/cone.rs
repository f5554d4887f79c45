//! The directions that make no obtuse angle with any of many vectors, explored by projecting onto them. That is
//! non-negative least squares (Lawson and Hanson 1974, Solving Least Squares Problems, ch. 23), which on dense vectors
//! is far quicker than a general linear program.

use super::vector::{add_scaled, dot, norm};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;

/// A product of unit vectors below this is taken for zero.
const FLAT: f64 = 1e-7;
/// A direction of length up to 1 may cross a face by this much, which is rounding error.
const CROSSING: f64 = 1e-12;

/// All `d` with `face . d >= 0` for every face.
pub struct Cone {
    /// Of length 1.
    faces: Vec<Vec<f64>>,
    /// Some of its directions, of length 1. Together they leave every face that can be left.
    known: Vec<Vec<f64>>,
}

pub fn unit(vector: &[f64]) -> Vec<f64> {
    let length = norm(vector).max(f64::MIN_POSITIVE);
    vector.iter().map(|entry| entry / length).collect()
}

/// The faces that a projection presses against, as `Q R`, and how hard each pushes back.
#[derive(Default)]
struct Pressed {
    q: Vec<Vec<f64>>,
    /// By column.
    r: Vec<Vec<f64>>,
    forces: Vec<f64>,
}

impl Pressed {
    /// Takes the span of the faces out of a vector, and gives what was taken along each column of `Q`.
    fn take_out(&self, vector: &mut [f64]) -> Vec<f64> {
        let along = |column: &Vec<f64>| {
            let size = dot(column, vector);
            add_scaled(vector, -size, column);
            size
        };
        self.q.iter().map(along).collect()
    }

    /// False if the face lies in the span of the others.
    fn add(&mut self, face: &[f64]) -> bool {
        let mut rest = face.to_vec();
        let mut column = self.take_out(&mut rest);
        add_scaled(&mut column, 1.0, &self.take_out(&mut rest)); // The second pass takes out the first's rounding error.
        if norm(&rest) < CROSSING {
            return false;
        }
        column.push(norm(&rest));
        self.q.push(unit(&rest));
        self.r.push(column);
        self.forces.push(0.0);
        true
    }

    /// Rotations make `R` triangular again.
    fn remove(&mut self, place: usize) {
        self.r.remove(place);
        self.forces.remove(place);
        for row in place..self.r.len() {
            let (above, below) = (self.r[row][row], self.r[row][row + 1]);
            let (cos, sin) = (above / above.hypot(below), below / above.hypot(below));
            let turn = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            self.r[row..]
                .iter_mut()
                .for_each(|column| (column[row], column[row + 1]) = turn(column[row], column[row + 1]));
            self.r[row].pop();
            let (first, second) = self.q[row..].split_at_mut(1);
            first[0].iter_mut().zip(&mut second[0]).for_each(|(a, b)| (*a, *b) = turn(*a, *b));
        }
        self.q.pop();
    }

    /// What is left of `goal` once the faces have pushed back, letting go of each that would have to pull.
    fn settle(&mut self, goal: &[f64]) -> Vec<f64> {
        loop {
            let mut left = goal.to_vec();
            let mut wanted: Vec<f64> = self.take_out(&mut left).iter().map(|along| -along).collect();
            for (place, column) in self.r.iter().enumerate().rev() {
                wanted[place] /= column[place];
                let (earlier, own) = wanted.split_at_mut(place);
                add_scaled(earlier, -own[0], column);
            }
            let reach = |place: usize| self.forces[place] / (self.forces[place] - wanted[place]);
            let Some(first) =
                (0..wanted.len()).filter(|&place| wanted[place] < 0.0).min_by(|&a, &b| reach(a).total_cmp(&reach(b)))
            else {
                self.forces = wanted;
                return left;
            };
            let share = reach(first);
            self.forces.iter_mut().zip(wanted).for_each(|(force, wanted)| *force += share * (wanted - *force));
            self.remove(first);
        }
    }
}

impl Cone {
    /// With it, for each face, whether some direction of the cone leaves it.
    pub fn new(faces: Vec<Vec<f64>>, progress: &Progress) -> Result<(Cone, Vec<bool>)> {
        let mut open = vec![false; faces.len()];
        let mut cone = Cone { faces: faces.iter().map(|face| unit(face)).collect(), known: Vec::new() };
        loop {
            let closed = cone.faces.iter().zip(&open).filter(|(_, open)| !**open).map(|(face, _)| face.clone());
            let goal = closed.reduce(|sum, face| sum.iter().zip(face).map(|(a, b)| a + b).collect());
            let Some(direction) = goal.map(|goal| cone.nearest(&goal, progress)).transpose()?.flatten() else {
                return Ok((cone, open));
            };
            let mut found = false;
            for (face, open) in cone.faces.iter().zip(&mut open).filter(|(_, open)| !**open) {
                *open = dot(face, &direction) > FLAT;
                found |= *open;
            }
            if !found {
                return Ok((cone, open));
            }
            cone.known.push(direction);
        }
    }

    /// The direction of the cone at the least angle to `goal`, if that is less than a right angle.
    fn nearest(&self, goal: &[f64], progress: &Progress) -> Result<Option<Vec<f64>>> {
        const MOST_ROUNDS_A_DIMENSION: usize = 100;
        let (goal, mut pressed) = (unit(goal), Pressed::default());
        let mut direction = goal.clone();
        for _ in 0..MOST_ROUNDS_A_DIMENSION * (goal.len() + 1) {
            progress.check()?;
            if norm(&direction) <= FLAT {
                return Ok(None);
            }
            let crossings = self.faces.iter().map(|face| (-dot(face, &direction), face));
            match crossings.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((by, face)) if by > CROSSING && pressed.add(face) => direction = pressed.settle(&goal),
                _ => return Ok(Some(unit(&direction))),
            }
        }
        Err(error!("it could not be decided which estimates separation makes infinite")
            .hint("use fewer terms, or firth = TRUE"))
    }

    /// Where `vector . d` goes as `d` runs off inside the cone: to +Inf, to -Inf, or either way (NaN).
    pub fn limit(&self, vector: &[f64], progress: &Progress) -> Result<f64> {
        let reaches = |sign: f64| -> Result<bool> {
            let goal: Vec<f64> = unit(vector).into_iter().map(|entry| sign * entry).collect();
            Ok(self.known.iter().any(|known| dot(&goal, known) > FLAT) || self.nearest(&goal, progress)?.is_some())
        };
        Ok(match (reaches(1.0)?, reaches(-1.0)?) {
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            _ => f64::NAN,
        })
    }
}
