//! A factor of many levels that only shifts the predictor. The average of the means is a smooth function of the shift,
//! so a pass over the rows at a few shifts gives it at every level.

use super::focus::Part;
use crate::model::Link;
use crate::num::interpolation::{chebyshev_points, lagrange_weights};
use crate::num::summary::range;
use crate::num::vector::add_scaled;

/// Over a wider range the means differ so much in size that the least would lose their digits.
const WIDEST: f64 = 12.0;

pub(super) struct Shifts {
    points: Vec<f64>,
    /// A column of the factor's own, in which an average's gradient gathers its derivative by the shift.
    column: usize,
    unit: Vec<f64>,
}

impl Shifts {
    /// `levels` holds each one's shift, and its derivatives by the coefficients. `None` where working out each level is
    /// no slower, or the inverse link is not smooth everywhere.
    pub fn new(levels: &[(f64, Vec<f64>)], link: Link) -> Option<Shifts> {
        // The inverse logit has poles at ±πi, and the inverse cloglog grows wildly beyond ±πi/2.
        let reach = match link {
            Link::Logit | Link::Log => 2.8,
            Link::Probit | Link::Cloglog => 1.4,
            _ => return None,
        };
        let shifts: Vec<f64> = levels.iter().map(|level| level.0).collect();
        let (low, high) = range(&shifts);
        let points = chebyshev_points(&shifts, reach).filter(|_| high - low < WIDEST)?;
        let column = levels.iter().find_map(|level| level.1.iter().position(|&entry| entry != 0.0))?;
        let unit = (0..levels[0].1.len()).map(|other| f64::from(other == column)).collect();
        Some(Shifts { points, column, unit })
    }

    pub fn count(&self) -> usize {
        self.points.len()
    }

    /// What stands in for a level at one of the shifts.
    pub fn part(&self, point: usize) -> Part<'_> {
        Part::Uniform(self.points[point], &self.unit)
    }

    /// The average at a level and its gradient, from those at each of the shifts.
    pub fn at_level(&self, (shift, own): &(f64, Vec<f64>), at_points: &[(f64, Vec<f64>)]) -> (f64, Vec<f64>) {
        let mut value = 0.0;
        let mut gradient = vec![0.0; own.len()];
        for (weight, point) in lagrange_weights(&self.points, *shift).zip(at_points) {
            value += weight * point.0;
            add_scaled(&mut gradient, weight, &point.1);
        }
        let slope = std::mem::take(&mut gradient[self.column]);
        add_scaled(&mut gradient, slope, own);
        (value, gradient)
    }
}
