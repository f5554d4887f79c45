//! The variogram model that keys nudge, one parameter at a time.

use crate::geo::{SHAPE_NAMES, Shape, Vgm};
use crate::tui::cursor::turn;
use crate::tui::fits::ModelId;

pub const DIGITS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum VariogramParameter {
    Shape,
    Nugget,
    Sill,
    #[default]
    Range,
    Angle,
    Ratio,
}

impl VariogramParameter {
    pub const ALL: [VariogramParameter; 6] = [
        VariogramParameter::Shape,
        VariogramParameter::Nugget,
        VariogramParameter::Sill,
        VariogramParameter::Range,
        VariogramParameter::Angle,
        VariogramParameter::Ratio,
    ];

    /// Changes the parameter by one step, up or down as `sign` says.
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
            VariogramParameter::Shape => {
                let at = SHAPE_NAMES.iter().position(|&name| name == own.shape.name()).unwrap_or(0);
                let shape = Shape::named(SHAPE_NAMES[turn(at, sign > 0.0, SHAPE_NAMES.len())], KAPPA);
                (own.range, own.shape) = (own.range * practical_range(own.shape) / practical_range(shape), shape);
            }
            VariogramParameter::Nugget => model.nugget = (model.nugget + sign * step).max(0.0),
            VariogramParameter::Sill => own.psill = (own.psill + sign * step).max(0.0),
            VariogramParameter::Range => own.range *= RANGE_FACTOR.powf(sign),
            VariogramParameter::Angle => {
                own.angle = (((own.angle / ANGLE_STEP).round() + sign) * ANGLE_STEP).rem_euclid(180.0)
            }
            VariogramParameter::Ratio => {
                own.ratio = (((own.ratio / RATIO_STEP).round() + sign) * RATIO_STEP).clamp(RATIO_STEP, 1.0)
            }
        }
    }
}

/// The practical range, at which little correlation is left, as a multiple of the range. A change of shape keeps it.
fn practical_range(shape: Shape) -> f64 {
    match shape {
        Shape::Spherical => 1.0,
        Shape::Exponential => 3.0,
        Shape::Gaussian => 3_f64.sqrt(),
        Shape::Matern(kappa) => 3.0 * (2.0 * kappa).powf(0.42),
    }
}

/// A variogram model, with its cross-validation error.
#[derive(Clone)]
pub struct CrossValidatedVgm {
    pub model: Vgm,
    pub rmse: f64,
}

#[derive(Default)]
pub struct VariogramEditor {
    pub parameter: VariogramParameter,
    pub is_directional: bool,
    pub is_by_cross_validation: bool,
    /// The fit whose variogram was nudged, with the variogram model as it is now and its RMSE before the first nudge.
    pub nudged: Option<(ModelId, CrossValidatedVgm)>,
}
