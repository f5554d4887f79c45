//! The covariance of plots on a lattice at its estimates, which is never formed: products with its inverse come from the
//! sparse equations.

use std::sync::Arc;

use faer::Mat;

use super::Lattice;
use super::equations::{Equations, Factor, SparseRow, Variances, times};
use crate::error;
use crate::error::Result;
use crate::geo::{CovarianceModel, Site};
use crate::model::correlated::column;
use crate::model::correlated::kriging::Kriging;
use crate::model::correlated::places::Places;
use crate::model::correlated::spatial_errors::SpatialCovariance;
use crate::num::lanczos::root_times;
use crate::progress::Progress;

pub struct LatticeCovariance {
    places: Arc<Places>,
    equations: Equations,
    factor: Factor,
    /// Scaled so that `|S| = 1`, as a dense covariance is.
    pub variances: Variances,
    model: [CovarianceModel; 1],
}

impl LatticeCovariance {
    pub fn normalized(lattice: &Arc<Lattice>, places: &Arc<Places>, variances: &Variances) -> Result<Self> {
        let equations = Equations::new(lattice, places, None, &[])?;
        let factor_at =
            |variances: &Variances| equations.factor(variances).ok_or_else(|| error!("the covariance is singular"));
        let variances = variances.scaled((-factor_at(variances)?.log_determinant / places.rows() as f64).exp());
        let factor = factor_at(&variances)?;
        let model = [variances.covariance_model(lattice)];
        Ok(LatticeCovariance { places: places.clone(), equations, factor, variances, model })
    }

    pub fn log_determinant(&self) -> f64 {
        self.factor.log_determinant
    }

    /// The combination of the unknowns that predicts the spatial part of a site, and the variance that it leaves.
    fn predictor(&self, block: usize, site: Site) -> (SparseRow, f64) {
        let Equations { lattice, effects, .. } = &self.equations;
        let grid = &lattice.grids[block];
        let surface = &self.variances.surface;
        let [(down, of_first), (across, of_second)] =
            [0, 1].map(|axis| lattice.neighbours(grid, surface, axis, site[axis]));
        let cells = down.iter().flat_map(|a| across.iter().map(|b| (grid.cell([a.0, b.0]), a.1 * b.1)));
        let mut row: SparseRow = cells.collect();
        let mut left = surface.sill * (1.0 - of_first * of_second);
        for ((&axis, own), variance) in lattice.effect_axes.iter().zip(effects).zip(&self.variances.effects) {
            match lattice.find(grid, axis, site[axis]) {
                Ok(line) => row.push((own.start + grid.first_line[axis] + line, 1.0)),
                Err(_) => left += variance,
            }
        }
        (row, left)
    }
}

impl SpatialCovariance for LatticeCovariance {
    fn places(&self) -> &Places {
        &self.places
    }

    fn models(&self) -> &[CovarianceModel] {
        &self.model
    }

    fn precision_times(&self, columns: &Mat<f64>) -> Mat<f64> {
        self.equations.precision_times(&self.factor, columns)
    }

    fn precisions(&self) -> Vec<f64> {
        let inverse = self.factor.cholesky.inverse();
        let nugget = self.factor.nugget;
        self.equations.rows.iter().map(|row| (1.0 - inverse.quadratic(row) / nugget) / nugget).collect()
    }

    /// By the symmetric root of the precision, since its triangular one is not sparse.
    fn decorrelate(&self, errors: &[f64], progress: &Progress) -> Result<Vec<f64>> {
        let times =
            |values: &[f64]| progress.check().map(|()| self.precision_times(&column(values)).col_as_slice(0).to_vec());
        root_times(times, errors)
    }

    fn signal(&self, errors: &[f64]) -> Vec<f64> {
        times(&self.equations.rows, &self.equations.solve(&self.factor, &column(errors))).col_as_slice(0).to_vec()
    }

    fn kriging(&self, columns: &Mat<f64>) -> Kriging<'_> {
        let unknowns = self.equations.solve(&self.factor, columns);
        let inverse = self.factor.cholesky.inverse();
        Box::new(move |block, sites| {
            let (rows, left): (Vec<SparseRow>, Vec<f64>) =
                sites.iter().map(|&site| self.predictor(block, site)).unzip();
            (times(&rows, &unknowns), rows.iter().zip(left).map(|(row, left)| left + inverse.quadratic(row)).collect())
        })
    }
}
