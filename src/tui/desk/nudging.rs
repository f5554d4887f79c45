//! The variogram model that keys nudge, one parameter at a time.

use crate::geo::{SHAPE_NAMES, Shape, Vgm};
use crate::tui::cursor::turn;
use crate::tui::fits::Identity;

pub const DIGITS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Knob {
    Shape,
    Nugget,
    Sill,
    #[default]
    Range,
    Angle,
    Ratio,
}

impl Knob {
    pub const ALL: [Knob; 6] = [Knob::Shape, Knob::Nugget, Knob::Sill, Knob::Range, Knob::Angle, Knob::Ratio];

    /// Turns it one step, up or down as `sign` says.
    pub fn turn(self, model: &mut Vgm, sign: f64) {
        const SILL_STEPS: f64 = 40.0;
        const RANGE_FACTOR: f64 = 1.05;
        const ANGLE_STEP: f64 = 5.0;
        const RATIO_STEP: f64 = 0.05;
        /// A Matern of 0.5 would be the exponential again.
        const KAPPA: f64 = 1.5;
        let step = model.sill() / SILL_STEPS;
        let Some(own) = model.structures.first_mut() else { return };
        match self {
            Knob::Shape => {
                let at = SHAPE_NAMES.iter().position(|&name| name == own.shape.name()).unwrap_or(0);
                let shape = Shape::named(SHAPE_NAMES[turn(at, sign > 0.0, SHAPE_NAMES.len())], KAPPA);
                (own.range, own.shape) = (own.range * reach(own.shape) / reach(shape), shape);
            }
            Knob::Nugget => model.nugget = (model.nugget + sign * step).max(0.0),
            Knob::Sill => own.psill = (own.psill + sign * step).max(0.0),
            Knob::Range => own.range *= RANGE_FACTOR.powf(sign),
            Knob::Angle => own.angle = (((own.angle / ANGLE_STEP).round() + sign) * ANGLE_STEP).rem_euclid(180.0),
            Knob::Ratio => own.ratio = (((own.ratio / RATIO_STEP).round() + sign) * RATIO_STEP).clamp(RATIO_STEP, 1.0),
        }
    }
}

/// About the distance, in ranges, at which little correlation is left. A change of shape keeps that distance.
fn reach(shape: Shape) -> f64 {
    match shape {
        Shape::Spherical => 1.0,
        Shape::Exponential => 3.0,
        Shape::Gaussian => 3_f64.sqrt(),
        Shape::Matern(kappa) => 3.0 * (2.0 * kappa).powf(0.42),
    }
}

/// A variogram model, with its cross-validation error.
#[derive(Clone)]
pub struct Judged {
    pub model: Vgm,
    pub rmse: f64,
}

#[derive(Default)]
pub struct Nudging {
    pub knob: Knob,
    pub is_directional: bool,
    pub is_by_cross_validation: bool,
    /// Whose variogram was nudged, the model as it is now, and the error before the first nudge.
    pub nudged: Option<(Identity, Judged)>,
}
