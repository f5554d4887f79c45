//! The random effects and the errors of a fit at its estimates, for influence and prediction.

use faer::Mat;

use super::errors::ErrorModel;
use super::series::Structure;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::Expr;
use crate::model::correlated::effects::Effects;
use crate::model::correlated::{Blup, RandomStructure};

pub struct Fitted {
    pub effects: Effects,
    pub error_model: ErrorModel,
    /// The parameters of the errors.
    pub parameters: Vec<f64>,
    pub time: Option<Expr>,
}

impl RandomStructure for Fitted {
    fn conditional_residuals(&self, columns: Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        self.effects.conditional_residuals(columns)
    }

    fn blup(&self, columns: &dyn Fn() -> Result<Mat<f64>>, scope: &Scope) -> Result<Blup> {
        self.effects.blup(columns, scope)
    }

    fn effects(&self) -> Option<&Effects> {
        Some(&self.effects)
    }

    fn error_variance(&self) -> f64 {
        1.0
    }

    fn variance_ratios(&self, scope: &Scope) -> Result<Vec<f64>> {
        let (of_correlation, of_dispersion) = self.error_model.split(&self.parameters);
        let mut ratios = vec![1.0; scope.rows()];
        if let Some(dispersion) = &self.error_model.dispersion {
            ratios = dispersion.deviations(of_dispersion, scope)?.iter().map(|own| own * own).collect();
        }
        if let (Structure::Unstructured(own), Some(time)) = (&self.error_model.series.structure, &self.time) {
            let covariance = own.covariance(of_correlation);
            let labels = scope.labels(time)?;
            let variance = |level: &String| {
                own.visits.iter().position(|visit| visit == level).map_or(f64::NAN, |visit| covariance[(visit, visit)])
            };
            let variances = labels.spread(&labels.levels.iter().map(variance).collect::<Vec<_>>());
            ratios.iter_mut().zip(variances.iter()).for_each(|(ratio, variance)| *ratio *= variance);
        }
        Ok(ratios)
    }
}
