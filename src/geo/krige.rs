//! Universal kriging, of which ordinary kriging is the case of a constant trend (Cressie 1993, Statistics for Spatial
//! Data, 3.4), and its cross-validation from one factorization (Dubrule 1983, Mathematical Geology 15, 687-699).

use faer::Mat;
use rayon::prelude::*;

use super::{Conditioning, CovarianceModel, Site, Tree, Vgm, bounding_box};
use crate::error::Result;
use crate::num::dense::{Cholesky, quadratic_forms};
use crate::num::vector::{add_scaled, dot};
use crate::num::{RFactor, memory};
use crate::progress::Progress;

/// Enough targets at a time for the triangular solve to run at full speed.
const TARGETS_A_BLOCK: usize = 192;
const LEAF: usize = 16;

pub struct Observations {
    pub sites: Vec<Site>,
    pub values: Vec<f64>,
    /// A column for each site: the values of the trend's terms there.
    pub trend: Mat<f64>,
}

/// A kriging prediction and its variance, both NaN where the trend is not estimable from the observations in use.
#[derive(Clone, Copy, Debug)]
pub struct Kriged {
    pub fit: f64,
    pub variance: f64,
    pub conditioning: Conditioning,
}

const UNKNOWN: Kriged = Kriged { fit: f64::NAN, variance: f64::NAN, conditioning: Conditioning::SOUND };

/// Targets that lie together, and the sites that have any covariance with them.
struct Tile {
    targets: Vec<usize>,
    near: Vec<usize>,
}

/// The kriging system of some observations, with the trend fitted by generalized least squares.
struct System<'a> {
    model: &'a Vgm,
    sites: Vec<Site>,
    factor: Cholesky,
    conditioning: Conditioning,
    /// The whitened trend, and then the whitened residuals from it.
    whitened: Mat<f64>,
    r_factor: RFactor,
    coefficients: Vec<f64>,
}

impl<'a> System<'a> {
    fn new(all: &Observations, chosen: &[usize], model: &'a Vgm) -> Result<Self> {
        let sites: Vec<Site> = chosen.iter().map(|&i| all.sites[i]).collect();
        let terms = all.trend.nrows();
        let factor =
            Cholesky::new(CovarianceModel::from(model.clone()).matrix(&sites)).ok_or_else(Conditioning::singular)?;
        let conditioning = Conditioning::new(model, sites.len(), |vector| factor.solve(vector))?;
        let mut whitened = Mat::from_fn(chosen.len(), terms + 1, |i, j| {
            if j < terms { all.trend[(j, chosen[i])] } else { all.values[chosen[i]] }
        });
        factor.whiten(whitened.as_mut());
        let r_factor = RFactor::new(whitened.clone(), vec![true; terms]);
        let coefficients = r_factor.solution();
        let mut residuals = whitened.col_as_slice(terms).to_vec();
        coefficients
            .iter()
            .enumerate()
            .for_each(|(j, size)| add_scaled(&mut residuals, -size, whitened.col_as_slice(j)));
        whitened.col_as_slice_mut(terms).copy_from_slice(&residuals);
        Ok(System { model, sites, factor, conditioning, whitened, r_factor, coefficients })
    }

    /// The covariances of `sites` with each target, and whether each target is a measurement. If `is_exact`, a site
    /// that was measured once is predicted by that measurement; else a target is always a new measurement.
    fn covariances(&self, sites: &[Site], targets: &[Site], is_exact: bool) -> (Mat<f64>, Vec<bool>) {
        let mut covariances = Mat::zeros(sites.len(), targets.len());
        let mut are_measured = vec![false; targets.len()];
        for (j, target) in targets.iter().enumerate() {
            let column = covariances.col_as_slice_mut(j);
            self.model.covariances(*target, sites, column);
            let mut same = (0..sites.len()).filter(|&i| is_exact && sites[i] == *target);
            if let (Some(only), None) = (same.next(), same.next()) {
                column[only] += self.model.nugget;
                are_measured[j] = true;
            }
        }
        (covariances, are_measured)
    }

    /// `trend` gives the terms at each target.
    fn predict<'t>(&self, targets: &[Site], trend: impl Fn(usize) -> &'t [f64], is_exact: bool) -> Vec<Kriged> {
        let (mut covariances, _) = self.covariances(&self.sites, targets, is_exact);
        self.factor.whiten(covariances.as_mut());
        let explained = |j: usize| dot(covariances.col_as_slice(j), covariances.col_as_slice(j));
        let kriged = |j: usize, k: usize| dot(covariances.col_as_slice(j), self.whitened.col_as_slice(k));
        self.conclude(targets.len(), explained, kriged, trend)
    }

    /// Predicts each tile from the inverse covariance matrix, of which only the sites within its reach are needed.
    fn predict_tiles(
        &self,
        tiles: &[Tile],
        targets: &[Site],
        trend: &Mat<f64>,
        progress: &Progress,
    ) -> Result<Vec<Kriged>> {
        let inverse = self.factor.lower_inverse();
        let mut solved = self.whitened.clone();
        self.factor.unwhiten(solved.as_mut());
        let of_tile = |Tile { targets: own, near }: &Tile| {
            progress.advance(own.len())?;
            let sites: Vec<Site> = near.iter().map(|&site| self.sites[site]).collect();
            let places: Vec<Site> = own.iter().map(|&target| targets[target]).collect();
            let (covariances, are_measured) = self.covariances(&sites, &places, true);
            let mut part = Mat::zeros(near.len(), near.len());
            for (j, &site) in near.iter().enumerate() {
                let column = inverse.col_as_slice(site);
                part.col_as_slice_mut(j)[j..].iter_mut().zip(&near[j..]).for_each(|(entry, &i)| *entry = column[i]);
            }
            let forms = quadratic_forms(part, &covariances);
            let solved = Mat::from_fn(near.len(), solved.ncols(), |i, k| solved[(near[i], k)]);
            // Rounding in the inverse would leave a measurement some variance.
            let explained = |j: usize| if are_measured[j] { self.model.sill() } else { forms[j] };
            let kriged = |j: usize, k: usize| dot(covariances.col_as_slice(j), solved.col_as_slice(k));
            Ok(self.conclude(own.len(), explained, kriged, |j| trend.col_as_slice(own[j])))
        };
        let mut kriged = vec![UNKNOWN; targets.len()];
        for (tile, part) in tiles.iter().zip(tiles.par_iter().map(of_tile).collect::<Result<Vec<_>>>()?) {
            tile.targets.iter().zip(part).for_each(|(&target, own)| kriged[target] = own);
        }
        Ok(kriged)
    }

    /// Universal kriging from simple kriging. At target `j`, that explains the variance `explained(j)`, and predicts
    /// `kriged(j, k)` for term `k` of the trend, or after the last term, for the residuals.
    fn conclude<'t>(
        &self,
        targets: usize,
        explained: impl Fn(usize) -> f64,
        kriged: impl Fn(usize, usize) -> f64,
        trend: impl Fn(usize) -> &'t [f64],
    ) -> Vec<Kriged> {
        let terms = self.coefficients.len();
        let estimability = (self.r_factor.rank() < terms).then(|| self.r_factor.estimability());
        let krige = |j: usize| {
            let trend = trend(j);
            if estimability
                .iter()
                .flat_map(Mat::row_iter)
                .any(|null| null.iter().zip(trend).map(|(a, b)| a * b).sum::<f64>().abs() > 100.0)
            {
                return UNKNOWN;
            }
            let trend_gap: Vec<f64> = (0..terms).map(|k| trend[k] - kriged(j, k)).collect();
            let whitened_gap = self.r_factor.whiten(&trend_gap);
            let variance = self.model.sill() - explained(j) + dot(&whitened_gap, &whitened_gap);
            let fit = dot(trend, &self.coefficients) + kriged(j, terms);
            let variance = if variance < 1e-12 * self.model.sill() { 0.0 } else { variance };
            Kriged { fit, variance, conditioning: self.conditioning }
        };
        (0..targets).map(krige).collect()
    }
}

impl Observations {
    fn global<'a>(&self, model: &'a Vgm, matrices: f64, progress: &Progress) -> Result<System<'a>> {
        let count = self.sites.len();
        memory::require(
            matrices * (count as f64).powi(2),
            || format!("kriging from all {count} observations"),
            "nmax = 30 uses the nearest ones",
        )?;
        progress.stage("factoring", 0);
        System::new(self, &(0..count).collect::<Vec<_>>(), model)
    }

    /// The targets in tiles, if the covariance ends so near that inverting its matrix saves work and loses no digits.
    fn tiles(&self, model: &Vgm, targets: &[Site], progress: &Progress) -> Result<Option<Vec<Tile>>> {
        let count = self.sites.len() as f64;
        let has_room = memory::require(4.0 * count * count, String::new, "").is_ok();
        let Some(support) = model.support().filter(|_| model.has_regularizing_nugget() && has_room) else {
            return Ok(None);
        };
        let geometry = model.geometry.unwrap_or_default();
        let tree = Tree::new(targets, geometry, TARGETS_A_BLOCK, progress)?;
        let tile = |(_, leaf): super::tree::Node| {
            progress.check()?;
            let (places, targets): (Vec<Site>, Vec<usize>) = tree.sites[leaf].iter().copied().unzip();
            let corners = bounding_box(&places);
            let is_near = |&site: &usize| geometry.squared_gap(self.sites[site], corners) <= support * support;
            Ok(Tile { targets, near: (0..self.sites.len()).filter(is_near).collect() })
        };
        let tiles = tree.leaves(|_| true).into_par_iter().map(tile).collect::<Result<Vec<_>>>()?;
        let work: f64 = tiles.iter().map(|tile| (tile.near.len().pow(2) * tile.targets.len()) as f64).sum();
        Ok((count.powi(3) + 1.5 * work < count.powi(2) * targets.len() as f64).then_some(tiles))
    }

    /// `trend` has a column for each target. With `nmax`, each is predicted from that many nearest observations.
    pub fn krige(
        &self,
        model: &Vgm,
        targets: &[Site],
        trend: &Mat<f64>,
        nmax: Option<usize>,
        progress: &Progress,
    ) -> Result<Vec<Kriged>> {
        if let Some(nmax) = nmax.filter(|&nmax| nmax < self.sites.len()) {
            return self.locally(model, targets, nmax, progress, |target| trend.col_as_slice(target), None);
        }
        let system = self.global(model, 1.0, progress)?;
        progress.stage("kriging", targets.len());
        if let Some(tiles) = self.tiles(model, targets, progress)? {
            return system.predict_tiles(&tiles, targets, trend, progress);
        }
        let block = |(index, targets): (usize, &[Site])| {
            let kriged = system.predict(targets, |j| trend.col_as_slice(index * TARGETS_A_BLOCK + j), true);
            progress.advance(targets.len()).map(|()| kriged)
        };
        Ok(targets.par_chunks(TARGETS_A_BLOCK).enumerate().map(block).collect::<Result<Vec<_>>>()?.concat())
    }

    /// With `folds`, the targets are the first observations, and none is predicted from its own fold.
    fn locally<'t>(
        &self,
        model: &Vgm,
        targets: &[Site],
        nmax: usize,
        progress: &Progress,
        trend: impl Fn(usize) -> &'t [f64] + Sync,
        folds: Option<&[usize]>,
    ) -> Result<Vec<Kriged>> {
        memory::require(
            (rayon::current_num_threads() * nmax * nmax) as f64,
            || format!("kriging from {nmax} neighbours"),
            "lower nmax",
        )?;
        let tree = Tree::new(&self.sites, model.geometry.unwrap_or_default(), LEAF, progress)?;
        progress.stage("kriging", targets.len());
        let krige = |(index, &target): (usize, &Site)| {
            progress.advance(1)?;
            let near = tree.nearest(target, nmax, |other| folds.is_none_or(|folds| folds[other] != folds[index]));
            if near.is_empty() {
                return Ok(UNKNOWN);
            }
            let system = System::new(self, &near.into_iter().map(|found| found.1).collect::<Vec<_>>(), model)?;
            Ok(system.predict(&[target], |_| trend(index), folds.is_none())[0])
        };
        targets.par_iter().enumerate().with_min_len(32).map(krige).collect()
    }

    /// Predicts the first `count` observations, each from the others outside its fold.
    pub fn cross_validate(
        &self,
        model: &Vgm,
        folds: &[usize],
        nmax: Option<usize>,
        count: usize,
        progress: &Progress,
    ) -> Result<Vec<Kriged>> {
        if let Some(nmax) = nmax.filter(|&nmax| nmax + 1 < self.sites.len()) {
            return self.locally(
                model,
                &self.sites[..count],
                nmax,
                progress,
                |site| self.trend.col_as_slice(site),
                Some(folds),
            );
        }
        // With the trend projected out of the inverse factor M, a fold's errors are (M'M)^-1 M' r, on its own columns.
        let system = self.global(model, 2.0, progress)?;
        let mut inverse = system.factor.inverse_factor();
        let terms = system.coefficients.len();
        let squared_norms: Vec<f64> = inverse.col_iter().map(|column| column.squared_norm_l2()).collect();
        let basis = system.whitened.subcols(0, terms) * system.r_factor.whitener.transpose();
        let along = basis.transpose() * &inverse;
        faer::linalg::matmul::matmul(&mut inverse, faer::Accum::Add, &basis, &along, -1.0, faer::Par::Seq);
        progress.check()?;

        let mut members = vec![Vec::new(); folds.iter().max().map_or(0, |last| last + 1)];
        folds.iter().enumerate().for_each(|(site, &fold)| members[fold].push(site));
        let mut kriged = vec![UNKNOWN; self.sites.len()];
        for sites in members.iter().filter(|sites| !sites.is_empty()) {
            let own = Mat::from_fn(inverse.nrows(), sites.len(), |i, j| inverse[(i, sites[j])]);
            let is_predictable =
                (0..sites.len()).all(|j| own.col(j).squared_norm_l2() > 1e-12 * squared_norms[sites[j]]);
            let Some(precision) = is_predictable.then(|| Cholesky::new(own.transpose() * &own)).flatten() else {
                continue;
            };
            let errors = precision.solve(
                (0..sites.len()).map(|j| dot(own.col_as_slice(j), system.whitened.col_as_slice(terms))).collect(),
            );
            for ((&site, error), column) in sites.iter().zip(errors).zip(precision.inverse_factor().col_iter()) {
                kriged[site] = Kriged {
                    fit: self.values[site] - error,
                    variance: column.squared_norm_l2(),
                    conditioning: system.conditioning,
                };
            }
            progress.check()?;
        }
        kriged.truncate(count);
        Ok(kriged)
    }

    /// The root mean square of the leave-one-out errors, and their mean squared deviation ratio (MSDR). With many
    /// sites, only some are predicted, from their nearest neighbours, which is quick enough for tuning.
    pub fn loo_rmse_and_msdr(&self, model: &Vgm, progress: &Progress) -> Result<(f64, f64)> {
        const MOST_GLOBAL: usize = 500;
        const MOST_TARGETS: usize = 2_000;
        let count = self.sites.len();
        let kriged = self.cross_validate(
            model,
            &(0..count).collect::<Vec<_>>(),
            (count > MOST_GLOBAL).then_some(30),
            count.min(MOST_TARGETS),
            progress,
        )?;
        let known = kriged.iter().zip(&self.values).filter(|(kriged, _)| !kriged.fit.is_nan());
        let (n, squares, ratios) = known.fold((0.0, 0.0, 0.0), |(n, squares, ratios), (kriged, value)| {
            (n + 1.0, squares + (value - kriged.fit).powi(2), ratios + (value - kriged.fit).powi(2) / kriged.variance)
        });
        Ok(((squares / n).sqrt(), ratios / n))
    }
}
