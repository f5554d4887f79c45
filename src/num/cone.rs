//! A polyhedral cone, explored by projecting onto it. The projection is non-negative least squares by the active-set
//! method (Lawson and Hanson 1974, Solving Least Squares Problems, ch. 23), which on dense vectors is far quicker than
//! a general linear program.

use super::vector::{add_scaled, dot, norm};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;

/// A product of unit vectors below this is taken for zero.
const ZERO_COSINE: f64 = 1e-7;
/// A direction of length up to 1 may violate a constraint by this much, which is rounding error.
const FEASIBILITY_TOLERANCE: f64 = 1e-12;

/// All `d` with `a'd >= 0` for the normal `a` of every constraint.
pub struct Cone {
    /// The constraints' normals, of length 1.
    normals: Vec<Vec<f64>>,
    /// Unit directions in the cone. Every constraint that can hold strictly does so on one of these.
    rays: Vec<Vec<f64>>,
}

pub fn unit(vector: &[f64]) -> Vec<f64> {
    let length = norm(vector).max(f64::MIN_POSITIVE);
    vector.iter().map(|entry| entry / length).collect()
}

/// The normals of the active constraints, as `Q R`, and their Lagrange multipliers.
#[derive(Default)]
struct ActiveSet {
    q: Vec<Vec<f64>>,
    /// The columns of `R`.
    r: Vec<Vec<f64>>,
    multipliers: Vec<f64>,
}

impl ActiveSet {
    /// Gram-Schmidt: removes the span of the active normals from `v`, and returns `Q'v`.
    fn orthogonalize(&self, vector: &mut [f64]) -> Vec<f64> {
        let along = |column: &Vec<f64>| {
            let size = dot(column, vector);
            add_scaled(vector, -size, column);
            size
        };
        self.q.iter().map(along).collect()
    }

    /// Makes a constraint active; false if its normal lies in the span of the active ones.
    fn add(&mut self, normal: &[f64]) -> bool {
        let mut rest = normal.to_vec();
        let mut column = self.orthogonalize(&mut rest);
        add_scaled(&mut column, 1.0, &self.orthogonalize(&mut rest)); // The second pass takes out the first's rounding error.
        if norm(&rest) < FEASIBILITY_TOLERANCE {
            return false;
        }
        column.push(norm(&rest));
        self.q.push(unit(&rest));
        self.r.push(column);
        self.multipliers.push(0.0);
        true
    }

    /// Drops a constraint. Givens rotations make `R` triangular again.
    fn remove(&mut self, place: usize) {
        self.r.remove(place);
        self.multipliers.remove(place);
        for row in place..self.r.len() {
            let above = self.r[row][row];
            let below = self.r[row][row + 1];
            let (cos, sin) = (above / above.hypot(below), below / above.hypot(below));
            let rotate = |a: f64, b: f64| (cos * a + sin * b, cos * b - sin * a);
            self.r[row..]
                .iter_mut()
                .for_each(|column| (column[row], column[row + 1]) = rotate(column[row], column[row + 1]));
            self.r[row].pop();
            let (first, second) = self.q[row..].split_at_mut(1);
            first[0].iter_mut().zip(&mut second[0]).for_each(|(a, b)| (*a, *b) = rotate(*a, *b));
        }
        self.q.pop();
    }

    /// Projects `target` onto the active constraints, dropping each whose multiplier would turn negative.
    fn project(&mut self, target: &[f64]) -> Vec<f64> {
        loop {
            let mut residual = target.to_vec();
            let mut unconstrained: Vec<f64> = self.orthogonalize(&mut residual).iter().map(|along| -along).collect();
            for (place, column) in self.r.iter().enumerate().rev() {
                unconstrained[place] /= column[place];
                let (earlier, own) = unconstrained.split_at_mut(place);
                add_scaled(earlier, -own[0], column);
            }
            let step_to_zero =
                |place: usize| self.multipliers[place] / (self.multipliers[place] - unconstrained[place]);
            let Some(first) = (0..unconstrained.len())
                .filter(|&place| unconstrained[place] < 0.0)
                .min_by(|&a, &b| step_to_zero(a).total_cmp(&step_to_zero(b)))
            else {
                self.multipliers = unconstrained;
                return residual;
            };
            let step = step_to_zero(first);
            self.multipliers
                .iter_mut()
                .zip(unconstrained)
                .for_each(|(multiplier, unconstrained)| *multiplier += step * (unconstrained - *multiplier));
            self.remove(first);
        }
    }
}

impl Cone {
    /// The cone, and for each constraint whether some direction of the cone satisfies it strictly.
    pub fn new(normals: Vec<Vec<f64>>, progress: &Progress) -> Result<(Cone, Vec<bool>)> {
        let mut is_slack = vec![false; normals.len()];
        let mut cone = Cone { normals: normals.iter().map(|normal| unit(normal)).collect(), rays: Vec::new() };
        loop {
            let tight = cone
                .normals
                .iter()
                .zip(&is_slack)
                .filter(|(_, is_slack)| !**is_slack)
                .map(|(normal, _)| normal.clone());
            let target = tight.reduce(|sum, normal| sum.iter().zip(normal).map(|(a, b)| a + b).collect());
            let Some(direction) = target.map(|target| cone.nearest(&target, progress)).transpose()?.flatten() else {
                return Ok((cone, is_slack));
            };
            let mut found = false;
            for (normal, is_slack) in cone.normals.iter().zip(&mut is_slack).filter(|(_, is_slack)| !**is_slack) {
                *is_slack = dot(normal, &direction) > ZERO_COSINE;
                found |= *is_slack;
            }
            if !found {
                return Ok((cone, is_slack));
            }
            cone.rays.push(direction);
        }
    }

    /// The direction of the cone at the least angle to `target`, if that is less than a right angle.
    fn nearest(&self, target: &[f64], progress: &Progress) -> Result<Option<Vec<f64>>> {
        const MAX_ITERATIONS_PER_DIMENSION: usize = 100;
        let target = unit(target);
        let mut active = ActiveSet::default();
        let mut direction = target.clone();
        for _ in 0..MAX_ITERATIONS_PER_DIMENSION * (target.len() + 1) {
            progress.check()?;
            if norm(&direction) <= ZERO_COSINE {
                return Ok(None);
            }
            let violations = self.normals.iter().map(|normal| (-dot(normal, &direction), normal));
            match violations.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((violation, normal)) if violation > FEASIBILITY_TOLERANCE && active.add(normal) => {
                    direction = active.project(&target)
                }
                _ => return Ok(Some(unit(&direction))),
            }
        }
        Err(error!("it could not be decided which estimates separation makes infinite")
            .hint("use fewer terms, or firth = TRUE"))
    }

    /// The limit of `vector'd` as `d` goes to infinity inside the cone: +Inf, -Inf, or either (NaN).
    pub fn limit(&self, vector: &[f64], progress: &Progress) -> Result<f64> {
        let reaches = |sign: f64| -> Result<bool> {
            let target: Vec<f64> = unit(vector).into_iter().map(|entry| sign * entry).collect();
            Ok(self.rays.iter().any(|rays| dot(&target, rays) > ZERO_COSINE)
                || self.nearest(&target, progress)?.is_some())
        };
        Ok(match (reaches(1.0)?, reaches(-1.0)?) {
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            _ => f64::NAN,
        })
    }
}
