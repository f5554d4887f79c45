//! An approximation `S = UU' + R` of a covariance matrix. `UU'` is the part that the surface's values at some knots
//! explain. In the rest, each site is conditioned on some earlier ones in place of all (Vecchia 1988, JRSS B 50,
//! 297-312), so that `R^-1 = B'B`, where `B` is sparse, and triangular in the order of the groups. Near neighbours
//! alone cannot average out a nugget over long distances, as the trend needs; the knots do (Gyger, Furrer and Sigrist
//! 2025, Vecchia-inducing-points full-scale approximations for Gaussian processes).

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::neighbours::{Group, Neighbours, places};
use super::{CovarianceModel, Site, Slopes};
use crate::num::dense::{Cholesky, add_outer};
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The nugget of the knots, as a share of the sill, which keeps the covariance of a smooth surface regular.
const JITTER: f64 = 1e-6;
/// Sums over the groups are taken in this many parts, whatever the number of threads.
const PARTS: usize = 32;
const SITES_A_BLOCK: usize = 256;
const COLUMNS_A_BLOCK: usize = 16;

pub struct Vecchia {
    neighbours: Arc<Neighbours>,
    /// Each group's rows of `B`, as columns, with an entry for each of the group's sites.
    weights: Vec<Mat<f64>>,
    /// The factor of the covariance of the knots.
    of_knots: Cholesky,
    /// `U'`.
    loadings: Mat<f64>,
    /// The factor `L` of `I + V'V`, where `V = BU`.
    root: Cholesky,
}

/// A product on one thread. faer would share the sums of a thin one among the threads, and round them differently.
fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(&mut product, Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

fn gather(columns: MatRef<f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), columns.ncols(), |i, j| columns[(rows[i], j)])
}

fn scatter(mut columns: MatMut<f64>, rows: &[usize], part: &Mat<f64>, put: impl Fn(&mut f64, f64)) {
    for j in 0..part.ncols() {
        rows.iter().zip(part.col_as_slice(j)).for_each(|(&row, &value)| put(&mut columns[(row, j)], value));
    }
}

/// The factor of `R` at the chosen sites, and their columns of `U'`.
fn local(
    model: &CovarianceModel,
    sites: &[Site],
    loadings: &Mat<f64>,
    chosen: &[usize],
) -> Option<(Cholesky, Mat<f64>)> {
    let mut matrix = model.matrix(&places(sites, chosen));
    let mut own = Mat::zeros(loadings.nrows(), chosen.len());
    if loadings.nrows() > 0 {
        (0..chosen.len()).for_each(|j| own.col_as_slice_mut(j).copy_from_slice(loadings.col_as_slice(chosen[j])));
        add_outer(&mut matrix, -1.0, own.transpose());
    }
    Some((Cholesky::new(matrix)?, own))
}

/// Sets the columns of `U'` for some sites.
fn load(model: &CovarianceModel, knots: &[Site], of_knots: &Cholesky, sites: &[Site], mut loadings: MatMut<f64>) {
    for (column, &site) in loadings.as_mut().col_iter_mut().zip(sites) {
        if let Some(column) = column.try_as_col_major_mut().filter(|_| !knots.is_empty()) {
            model.covariances(site, knots, column.as_slice_mut());
        }
    }
    of_knots.whiten(loadings);
}

impl Vecchia {
    /// `None` where the covariance is singular, or the work is cancelled.
    pub fn new(
        model: &CovarianceModel,
        sites: &[Site],
        neighbours: &Arc<Neighbours>,
        progress: &Progress,
    ) -> Option<Vecchia> {
        let Neighbours { groups, knots, .. } = &**neighbours;
        let mut surface = model.clone();
        surface.vgm.nugget = JITTER * model.sill();
        let of_knots = Cholesky::new(surface.matrix(knots))?;
        let mut loadings = Mat::zeros(knots.len(), sites.len());
        let blocks = loadings.as_mut().par_col_chunks_mut(SITES_A_BLOCK).zip(sites.par_chunks(SITES_A_BLOCK));
        blocks
            .try_for_each(|(own, sites)| progress.check().ok().map(|()| load(model, knots, &of_knots, sites, own)))?;

        let of_part = |groups: &[Group]| {
            let mut squares = Mat::zeros(knots.len(), knots.len());
            let weights = |group: &Group| {
                progress.check().ok()?;
                let (factor, own) = local(model, sites, &loadings, &group.sites)?;
                let mut weights = Mat::zeros(group.sites.len(), group.members().len());
                (0..weights.ncols()).for_each(|j| weights[(group.neighbours + j, j)] = 1.0);
                factor.unwhiten(weights.as_mut());
                add_outer(&mut squares, 1.0, product(own.as_ref(), weights.as_ref()).as_ref());
                Some(weights)
            };
            let weights = groups.iter().map(weights).collect::<Option<Vec<_>>>()?;
            Some((weights, squares))
        };
        let parts = groups.par_chunks(groups.len().div_ceil(PARTS)).map(of_part).collect::<Option<Vec<_>>>()?;
        let root =
            Cholesky::new(parts.iter().fold(Mat::identity(knots.len(), knots.len()), |sum, part| sum + &part.1))?;
        let weights = parts.into_iter().flat_map(|part| part.0).collect();
        Some(Vecchia { neighbours: neighbours.clone(), weights, of_knots, loadings, root })
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = (&Group, &Mat<f64>)> {
        self.neighbours.groups.iter().zip(&self.weights)
    }

    pub fn size(&self) -> usize {
        self.loadings.ncols()
    }

    /// Multiplies `S` by a positive number.
    pub fn scale(&mut self, by: f64) {
        self.weights.iter_mut().for_each(|weights| *weights *= faer::Scale(by.sqrt().recip()));
        self.of_knots.scale(by);
        self.loadings *= faer::Scale(by.sqrt());
    }

    pub fn log_determinant(&self) -> f64 {
        let own = |(group, weights): (&Group, &Mat<f64>)| {
            (0..weights.ncols()).map(|j| weights[(group.neighbours + j, j)].ln()).sum::<f64>()
        };
        self.root.log_determinant() - 2.0 * self.parts().map(own).sum::<f64>()
    }

    /// `U'` times the columns.
    fn onto_knots(&self, columns: &Mat<f64>) -> Mat<f64> {
        product(self.loadings.as_ref(), columns.as_ref())
    }

    /// `U` times the columns.
    fn onto_sites(&self, columns: MatRef<f64>) -> Mat<f64> {
        product(self.loadings.transpose(), columns)
    }

    /// `B` times the columns.
    fn innovations(&self, columns: MatRef<f64>) -> Mat<f64> {
        let own = |(group, weights): (&Group, &Mat<f64>)| {
            product(weights.transpose(), gather(columns, &group.sites).as_ref())
        };
        let parts: Vec<Mat<f64>> = self.neighbours.groups.par_iter().zip(&self.weights).map(own).collect();
        let mut innovations = Mat::zeros(columns.nrows(), columns.ncols());
        for (group, part) in self.neighbours.groups.iter().zip(&parts) {
            scatter(innovations.as_mut(), group.members(), part, |entry, value| *entry = value);
        }
        innovations
    }

    /// `B'` times the columns.
    fn spread(&self, columns: MatRef<f64>) -> Mat<f64> {
        let mut sums = Mat::zeros(columns.nrows(), columns.ncols());
        for (group, weights) in self.parts() {
            let part = product(weights.as_ref(), gather(columns, group.members()).as_ref());
            scatter(sums.as_mut(), &group.sites, &part, |sum, value| *sum += value);
        }
        sums
    }

    /// `I - VAV'` times the columns, or that with `A'`. For `A = L^-T (L + I)^-1` this is a square root of the inverse
    /// of `I + VV'` (Andrews 1968, AIAA Journal 6, 1165-1166).
    fn less_knots(&self, columns: Mat<f64>, is_transposed: bool) -> Mat<f64> {
        let count = self.root.size();
        if count == 0 {
            return columns;
        }
        let shifted = Cholesky::of_root(self.root.lower() + Mat::<f64>::identity(count, count));
        let [first, second] = if is_transposed { [&self.root, &shifted] } else { [&shifted, &self.root] };
        let mut at_knots = self.onto_knots(&self.spread(columns.as_ref()));
        first.whiten(at_knots.as_mut());
        second.unwhiten(at_knots.as_mut());
        columns - self.innovations(self.onto_sites(at_knots.as_ref()).as_ref())
    }

    /// `W` times the columns, where `W'W = S^-1`.
    pub fn whiten(&self, mut columns: MatMut<f64>) {
        let whitened = self.less_knots(self.innovations(columns.as_ref()), true);
        columns.copy_from(whitened);
    }

    /// `W'` times the columns.
    pub fn unwhiten(&self, mut columns: MatMut<f64>) {
        let solved = self.spread(self.less_knots(columns.to_owned(), false).as_ref());
        columns.copy_from(solved);
    }

    /// `R^-1` times the columns.
    fn local_solve(&self, columns: MatRef<f64>) -> Mat<f64> {
        self.spread(self.innovations(columns).as_ref())
    }

    /// The best predictor of the whitened values at the knots, from each column.
    fn at_knots(&self, columns: MatRef<f64>) -> Mat<f64> {
        let mut at_knots = self.onto_knots(&self.local_solve(columns));
        self.root.whiten(at_knots.as_mut());
        self.root.unwhiten(at_knots.as_mut());
        at_knots
    }

    /// `S^-1` times the columns.
    fn solve(&self, columns: MatRef<f64>) -> Mat<f64> {
        match self.root.size() {
            0 => self.local_solve(columns),
            _ => self.local_solve((columns - self.onto_sites(self.at_knots(columns).as_ref())).as_ref()),
        }
    }

    /// `S` times the columns, by substitution in `B'` and then in `B`.
    pub fn times(&self, mut columns: Mat<f64>) -> Mat<f64> {
        let by_knots = self.onto_sites(self.onto_knots(&columns).as_ref());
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
        columns + by_knots
    }

    /// The diagonal of `S^-1`, which is `R^-1 - TT'` for `T = R^-1 U L^-T`.
    pub fn precisions(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.size()];
        for (group, weights) in self.parts() {
            for column in weights.col_iter() {
                group.sites.iter().zip(column.iter()).for_each(|(&site, weight)| sums[site] += weight * weight);
            }
        }
        let inverse = self.root.inverse_factor();
        for first in (0..inverse.nrows()).step_by(COLUMNS_A_BLOCK) {
            let rows = inverse.subrows(first, COLUMNS_A_BLOCK.min(inverse.nrows() - first));
            for column in self.local_solve(self.onto_sites(rows.transpose()).as_ref()).col_iter() {
                sums.iter_mut().zip(column.iter()).for_each(|(sum, taken)| *sum -= taken * taken);
            }
        }
        sums
    }

    /// For the derivative `D` of `S` by each parameter, `tr((S^-1 - PP') D)` and `Da`, where `solved` is `[P a]`. They
    /// follow from the change in `S^-1`, which is `-S^-1 D S^-1`. `None` as for [`Vecchia::new`].
    pub fn scores(
        &self,
        slopes: &Slopes,
        sites: &[Site],
        solved: Mat<f64>,
        progress: &Progress,
    ) -> Option<(Vec<f64>, Mat<f64>)> {
        let columns = self.times(solved);
        let last = columns.ncols() - 1;
        // Solving again makes the rounding errors of the two sides alike.
        let here = self.solve(columns.as_ref());
        let log_determinant = self.log_determinant();
        let mut traces = Vec::new();
        let mut variates = Mat::zeros(self.size(), slopes.ahead.len());
        for (axis, model) in slopes.ahead.iter().enumerate() {
            let ahead = Vecchia::new(model, sites, &self.neighbours, progress)?;
            let fall = (&here - ahead.solve(columns.as_ref())) / slopes.step;
            let projected: f64 = (0..last).map(|j| dot(columns.col_as_slice(j), fall.col_as_slice(j))).sum();
            traces.push((ahead.log_determinant() - log_determinant) / slopes.step - projected);
            variates.col_mut(axis).copy_from(fall.col(last));
        }
        Some((traces, self.times(variates)))
    }

    /// Simple kriging of the columns, with its variance: at the knots from all sites, and the rest from the nearest.
    pub fn kriging<'a>(
        &'a self,
        model: &'a CovarianceModel,
        sites: &'a [Site],
        columns: Mat<f64>,
    ) -> impl Fn(&[Site]) -> (Mat<f64>, Vec<f64>) + Send + Sync + 'a {
        let at_knots = self.at_knots(columns.as_ref());
        move |targets| {
            let knots = &self.neighbours.knots;
            let mut unmatched = Mat::zeros(knots.len(), targets.len());
            load(model, knots, &self.of_knots, targets, unmatched.as_mut());
            let mut values = Mat::full(targets.len(), columns.ncols(), f64::NAN);
            let mut variances = vec![f64::NAN; targets.len()];
            for (j, &target) in targets.iter().enumerate() {
                let near = self.neighbours.nearest(target);
                let Some((factor, loadings)) = local(model, sites, &self.loadings, &near) else { continue };
                let own = unmatched.col_as_slice_mut(j);
                let mut covariances = vec![0.0; near.len()];
                model.covariances(target, &places(sites, &near), &mut covariances);
                (0..near.len()).for_each(|i| covariances[i] -= dot(loadings.col_as_slice(i), own));
                let weights = factor.solve(covariances.clone());
                variances[j] = model.variance(target) - dot(own, own) - dot(&weights, &covariances);
                (0..near.len()).for_each(|i| add_scaled(own, -weights[i], loadings.col_as_slice(i)));
                for k in 0..columns.ncols() {
                    values[(j, k)] = near.iter().zip(&weights).map(|(&site, weight)| weight * columns[(site, k)]).sum();
                }
            }
            values += product(unmatched.transpose(), at_knots.as_ref());
            self.root.whiten(unmatched.as_mut());
            variances
                .iter_mut()
                .zip(unmatched.col_iter())
                .for_each(|(variance, own)| *variance += own.squared_norm_l2());
            (values, variances)
        }
    }
}
