//! How much each row pulls on a fit.

use crate::error::Result;
use crate::model::Model;
use crate::progress::Progress;

/// A row whose leverage is this close to 1 is fitted exactly, whatever its value.
const LEVERAGE_TOLERANCE: f64 = 1e-10;

pub struct Influence {
    pub leverage: Vec<f64>,
    /// NaN for a row of leverage 1.
    pub std_residual: Vec<f64>,
    pub cooks_d: Vec<f64>,
}

impl Influence {
    pub fn new(model: &Model, progress: &Progress) -> Result<Influence> {
        let leverage = model.leverage(progress)?;
        let standardize = |(residual, &leverage): (f64, &f64)| {
            if 1.0 - leverage < LEVERAGE_TOLERANCE {
                f64::NAN
            } else {
                residual / (model.estimates.scale * (1.0 - leverage)).sqrt()
            }
        };
        let std_residual: Vec<f64> = model.pearson_residuals().into_iter().zip(&leverage).map(standardize).collect();
        let cooks_d = std_residual.iter().zip(&leverage).map(|(&r, &h)| cooks_distance(r, h, model.rank())).collect();
        Ok(Influence { leverage, std_residual, cooks_d })
    }
}

/// How far the estimates move when one row is left out (Cook 1977, Technometrics 19, 15-18).
pub fn cooks_distance(std_residual: f64, leverage: f64, rank: usize) -> f64 {
    std_residual.powi(2) * leverage / (rank as f64 * (1.0 - leverage))
}
