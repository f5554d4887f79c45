//! The covariance of the plots of a field: patches, stripes along its rows and columns, and a tilt.

use faer::Mat;
use rayon::prelude::*;

use super::{Site, Vgm};

#[derive(Clone, Debug, PartialEq)]
pub struct CovarianceModel {
    pub vgm: Vgm,
    /// The variance that sites share if they have the same first coordinate, and the same second.
    pub stripes: [f64; 2],
    /// The variance of a slope along each axis, and the site that it turns about.
    pub tilt: Option<([f64; 2], Site)>,
}

impl From<Vgm> for CovarianceModel {
    fn from(vgm: Vgm) -> CovarianceModel {
        CovarianceModel { vgm, stripes: [0.0; 2], tilt: None }
    }
}

impl CovarianceModel {
    pub fn scaled(&self, factor: f64) -> CovarianceModel {
        CovarianceModel {
            vgm: self.vgm.scaled(factor),
            stripes: self.stripes.map(|variance| factor * variance),
            tilt: self.tilt.map(|(variances, centre)| (variances.map(|variance| factor * variance), centre)),
        }
    }

    /// The covariance of `from` with each of `sites`, without the nugget.
    pub fn covariances(&self, from: Site, sites: &[Site], out: &mut [f64]) {
        self.vgm.covariances(from, sites, out);
        if self.stripes != [0.0; 2] {
            let shared = |site: &Site, axis: usize| if site[axis] == from[axis] { self.stripes[axis] } else { 0.0 };
            out.iter_mut().zip(sites).for_each(|(out, site)| *out += shared(site, 0) + shared(site, 1));
        }
        if let Some((variances, centre)) = self.tilt {
            let lever = [0, 1].map(|axis| variances[axis] * (from[axis] - centre[axis]));
            for (out, site) in out.iter_mut().zip(sites) {
                *out += lever[0] * (site[0] - centre[0]) + lever[1] * (site[1] - centre[1]);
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

    /// The lower triangle of that matrix.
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
