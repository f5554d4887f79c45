//! The covariance of the plots of a field: a variogram model or an autoregression, random row and column effects, and a
//! random linear trend.

use faer::Mat;
use rayon::prelude::*;

use super::{Autoregression, Site, Vgm};
use crate::num::vector::{add_scaled, dot};

#[derive(Clone, Debug, PartialEq)]
pub struct CovarianceModel {
    pub vgm: Vgm,
    /// Where there is one, `vgm` holds only the nugget.
    pub autoregression: Option<Autoregression>,
    /// The variances of the random effects of the first and of the second coordinate, which sites in one row or column
    /// share.
    pub row_column_variances: [f64; 2],
    /// The variance of a random slope along each axis, and the site that the trend is centred on.
    pub random_trend: Option<([f64; 2], Site)>,
}

impl From<Vgm> for CovarianceModel {
    fn from(vgm: Vgm) -> CovarianceModel {
        CovarianceModel { vgm, autoregression: None, row_column_variances: [0.0; 2], random_trend: None }
    }
}

impl CovarianceModel {
    pub fn scaled(&self, factor: f64) -> CovarianceModel {
        CovarianceModel {
            vgm: self.vgm.scaled(factor),
            autoregression: self.autoregression.map(|own| Autoregression { sill: factor * own.sill, ..own }),
            row_column_variances: self.row_column_variances.map(|variance| factor * variance),
            random_trend: self
                .random_trend
                .map(|(variances, centre)| (variances.map(|variance| factor * variance), centre)),
        }
    }

    /// The variance of a measurement, without rows, columns and trend.
    pub fn sill(&self) -> f64 {
        self.vgm.sill() + self.autoregression.map_or(0.0, |own| own.sill)
    }

    /// The covariance of `from` with each of `sites`, without the nugget.
    pub fn covariances(&self, from: Site, sites: &[Site], out: &mut [f64]) {
        self.vgm.covariances(from, sites, out);
        if let Some(autoregression) = &self.autoregression {
            out.iter_mut().zip(sites).for_each(|(out, &site)| *out += autoregression.covariance(from, site));
        }
        if self.row_column_variances != [0.0; 2] {
            let shared =
                |site: &Site, axis: usize| if site[axis] == from[axis] { self.row_column_variances[axis] } else { 0.0 };
            out.iter_mut().zip(sites).for_each(|(out, site)| *out += shared(site, 0) + shared(site, 1));
        }
        if let Some((variances, centre)) = self.random_trend {
            let scaled_offset = [0, 1].map(|axis| variances[axis] * (from[axis] - centre[axis]));
            for (out, site) in out.iter_mut().zip(sites) {
                *out += scaled_offset[0] * (site[0] - centre[0]) + scaled_offset[1] * (site[1] - centre[1]);
            }
        }
    }

    /// The variance at a site, without the nugget.
    pub fn variance(&self, site: Site) -> f64 {
        let mut variance = [0.0];
        self.covariances(site, &[site], &mut variance);
        variance[0]
    }

    /// Column `j` of the covariance matrix of measurements at `sites`, from the diagonal down.
    pub fn column(&self, sites: &[Site], j: usize, below: &mut [f64]) {
        self.covariances(sites[j], &sites[j..], below);
        below[0] += self.vgm.nugget;
    }

    /// The lower triangle of the covariance matrix of measurements at `sites`.
    pub fn matrix(&self, sites: &[Site]) -> Mat<f64> {
        let mut matrix = Mat::zeros(sites.len(), sites.len());
        let fill = |(j, column): (usize, faer::ColMut<f64>)| {
            if let Some(column) = column.try_as_col_major_mut() {
                self.column(sites, j, &mut column.as_slice_mut()[j..]);
            }
        };
        if sites.len() > 400 {
            matrix.par_col_iter_mut().enumerate().for_each(fill)
        } else {
            matrix.col_iter_mut().enumerate().for_each(fill)
        }
        matrix
    }
}

/// The derivatives of a covariance model by its parameters, as differences.
pub struct Slopes<'a> {
    pub here: &'a CovarianceModel,
    /// The model a `step` ahead in each parameter.
    pub ahead: Vec<CovarianceModel>,
    pub step: f64,
}

impl Slopes<'_> {
    /// For each derivative `D` of the covariance matrix at `sites`, `tr(AD)` and `Da`. `lower` is the lower triangle of
    /// the symmetric `A`.
    pub fn contract(&self, sites: &[Site], lower: &Mat<f64>, a: &[f64]) -> (Vec<f64>, Mat<f64>) {
        // The structures cost the most, and cancel where a parameter leaves them alone.
        let bare = |model: &CovarianceModel| CovarianceModel { vgm: Vgm::new(model.vgm.nugget, Vec::new()), ..*model };
        let bare_here = bare(self.here);
        let if_bare = |model: &CovarianceModel| (model.vgm.structures == self.here.vgm.structures).then(|| bare(model));
        let bare_ahead: Vec<Option<CovarianceModel>> = self.ahead.iter().map(if_bare).collect();
        let mut traces = vec![0.0; self.ahead.len()];
        let mut products = Mat::zeros(sites.len(), self.ahead.len());
        let [mut base, mut bare_base, mut change] = [(); 3].map(|()| vec![0.0; sites.len()]);
        for j in 0..sites.len() {
            self.here.column(sites, j, &mut base[j..]);
            bare_here.column(sites, j, &mut bare_base[j..]);
            for (axis, (whole, bare)) in self.ahead.iter().zip(&bare_ahead).enumerate() {
                let change = &mut change[j..];
                let product = products.col_as_slice_mut(axis);
                bare.as_ref().unwrap_or(whole).column(sites, j, change);
                add_scaled(change, -1.0, if bare.is_some() { &bare_base[j..] } else { &base[j..] });
                change[0] /= 2.0; // The lower triangle counts twice, and its diagonal once.
                traces[axis] += 2.0 * dot(change, &lower.col_as_slice(j)[j..]) / self.step;
                add_scaled(&mut product[j..], a[j] / self.step, change);
                product[j] += dot(change, &a[j..]) / self.step;
            }
        }
        (traces, products)
    }
}
