//! Vecchia's approximation of a covariance matrix `S` (1988, JRSS B 50, 297-312): each site is conditioned on some
//! earlier ones, in place of all. Then `S^-1 = B'B`, where `B` is sparse, and triangular in the order of the groups.

use std::sync::Arc;

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::neighbours::Group;
use super::{CovarianceModel, Site, Slopes};
use crate::error::Result;
use crate::num::dense::{Cholesky, add_outer};
use crate::num::vector::add_scaled;
use crate::progress::Progress;

pub struct Vecchia {
    groups: Arc<[Group]>,
    /// Each group's rows of `B`, as columns, with an entry for each of the group's sites.
    weights: Vec<Mat<f64>>,
    size: usize,
}

fn gather(columns: MatRef<f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), columns.ncols(), |i, j| columns[(rows[i], j)])
}

fn scatter(mut columns: MatMut<f64>, rows: &[usize], part: &Mat<f64>, put: impl Fn(&mut f64, f64)) {
    for j in 0..part.ncols() {
        rows.iter().zip(part.col_as_slice(j)).for_each(|(&row, &value)| put(&mut columns[(row, j)], value));
    }
}

fn places(sites: &[Site], chosen: &[usize]) -> Vec<Site> {
    chosen.iter().map(|&site| sites[site]).collect()
}

impl Vecchia {
    /// `None` where the covariance is singular, or the work is cancelled.
    pub fn new(model: &CovarianceModel, sites: &[Site], groups: &Arc<[Group]>, progress: &Progress) -> Option<Vecchia> {
        let weights = |group: &Group| {
            progress.check().ok()?;
            let factor = Cholesky::new(model.matrix(&places(sites, &group.sites)))?;
            let mut weights = Mat::zeros(group.sites.len(), group.members().len());
            (0..weights.ncols()).for_each(|j| weights[(group.neighbours + j, j)] = 1.0);
            factor.unwhiten(weights.as_mut());
            Some(weights)
        };
        let weights = groups.par_iter().map(weights).collect::<Option<_>>()?;
        Some(Vecchia { groups: groups.clone(), weights, size: sites.len() })
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = (&Group, &Mat<f64>)> {
        self.groups.iter().zip(&self.weights)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Multiplies `S` by a factor.
    pub fn scale(&mut self, factor: f64) {
        self.weights.iter_mut().for_each(|weights| *weights *= faer::Scale(factor.sqrt().recip()));
    }

    pub fn log_determinant(&self) -> f64 {
        let own = |(group, weights): (&Group, &Mat<f64>)| {
            (0..weights.ncols()).map(|j| weights[(group.neighbours + j, j)].ln()).sum::<f64>()
        };
        -2.0 * self.parts().map(own).sum::<f64>()
    }

    /// `B` times the columns.
    pub fn whiten(&self, mut columns: MatMut<f64>) {
        let given = columns.as_ref();
        let own = |(group, weights): (&Group, &Mat<f64>)| weights.transpose() * gather(given, &group.sites);
        let parts: Vec<Mat<f64>> = self.groups.par_iter().zip(&self.weights).map(own).collect();
        for (group, part) in self.groups.iter().zip(&parts) {
            scatter(columns.as_mut(), group.members(), part, |entry, value| *entry = value);
        }
    }

    /// `B'` times the columns.
    pub fn unwhiten(&self, mut columns: MatMut<f64>) {
        let mut sums = Mat::zeros(columns.nrows(), columns.ncols());
        for (group, weights) in self.parts() {
            let part = weights * gather(columns.as_ref(), group.members());
            scatter(sums.as_mut(), &group.sites, &part, |sum, value| *sum += value);
        }
        columns.copy_from(sums);
    }

    /// `S` times the columns, by substitution in `B'` and then in `B`.
    pub fn times(&self, mut columns: Mat<f64>) -> Mat<f64> {
        for (group, weights) in self.parts().rev() {
            let (of_neighbours, of_members) = weights.split_at_row(group.neighbours);
            let mut own = gather(columns.as_ref(), group.members());
            solve_upper_triangular_in_place(of_members, own.as_mut(), Par::Seq);
            scatter(columns.as_mut(), group.members(), &own, |entry, value| *entry = value);
            let neighbours = &group.sites[..group.neighbours];
            scatter(columns.as_mut(), neighbours, &(of_neighbours * own), |entry, value| *entry -= value);
        }
        for (group, weights) in self.parts() {
            let (of_neighbours, of_members) = weights.split_at_row(group.neighbours);
            let known = of_neighbours.transpose() * gather(columns.as_ref(), &group.sites[..group.neighbours]);
            let mut own = gather(columns.as_ref(), group.members()) - known;
            solve_lower_triangular_in_place(of_members.transpose(), own.as_mut(), Par::Seq);
            scatter(columns.as_mut(), group.members(), &own, |entry, value| *entry = value);
        }
        columns
    }

    /// The diagonal of `S^-1`.
    pub fn precisions(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.size];
        for (group, weights) in self.parts() {
            for column in weights.col_iter() {
                group.sites.iter().zip(column.iter()).for_each(|(&site, weight)| sums[site] += weight * weight);
            }
        }
        sums
    }

    /// For the derivative `D` of `S` by each parameter, `tr((S^-1 - UU') D)` and `Da`, in one pass over the groups
    /// (Guinness 2021, Statistics and Computing 31, 25). `columns` is `[U a]`.
    pub fn scores(
        &self,
        slopes: &Slopes,
        sites: &[Site],
        columns: Mat<f64>,
        progress: &Progress,
    ) -> Result<(Vec<f64>, Mat<f64>)> {
        let columns = self.times(columns);
        let last = columns.ncols() - 1;
        // A group adds `G = K^-1 - N` to `S^-1`, where `K` is the covariance of its sites and `N` is the inverse of
        // that of its neighbours. For the derivative `E` of `K`, that of `G` is `-(GEG + GEN + NEG)`.
        let of_group = |(group, weights): (&Group, &Mat<f64>)| {
            progress.check()?;
            let sites = places(sites, &group.sites);
            let factor = Cholesky::new(slopes.here.matrix(&sites[..group.neighbours]))
                .ok_or_else(super::Conditioning::singular)?;
            let by_members = |columns: MatRef<f64>| weights * (weights.transpose() * columns);
            let by_neighbours = |mut columns: Mat<f64>| {
                let (mut solved, mut rest) = columns.as_mut().split_at_row_mut(group.neighbours);
                factor.whiten(solved.as_mut());
                factor.unwhiten(solved);
                rest.fill(0.0);
                columns
            };
            let own = gather(columns.as_ref(), &group.sites);
            let added = by_members(own.as_ref());
            let before = by_neighbours(own);
            let whole = &added + &before;
            let mut projection = Mat::zeros(sites.len(), sites.len());
            add_outer(&mut projection, 1.0, faer::concat![[weights, before.subcols(0, last)]].as_ref());
            add_outer(&mut projection, -1.0, whole.subcols(0, last));
            let (traces, [of_whole, of_added]) =
                slopes.contract(&sites, &projection, [whole.col_as_slice(last), added.col_as_slice(last)]);
            Ok((traces, by_members(of_whole.as_ref()) + by_neighbours(of_added)))
        };
        let parts = self.groups.par_iter().zip(&self.weights).map(of_group).collect::<Result<Vec<_>>>()?;
        let mut traces = vec![0.0; slopes.count()];
        let mut variates = Mat::zeros(self.size, slopes.count());
        for (group, (own, part)) in self.groups.iter().zip(&parts) {
            add_scaled(&mut traces, 1.0, own);
            scatter(variates.as_mut(), &group.sites, part, |sum, value| *sum += value);
        }
        Ok((traces, self.times(variates)))
    }
}
