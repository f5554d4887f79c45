//! Smooths in generalized least squares. Their penalties are profiled out at each covariance, as the coefficients and the
//! scale are, so the search over the covariance does not know of them.

use faer::Mat;

use super::gls::{GlsProblem, Profile, gls_factor};
use crate::design::Smooth;
use crate::model::smooth::{WorkingModel, ridge};
use crate::num::RFactor;
use crate::num::dense::Cholesky;
use crate::num::vector::dot;

#[derive(Clone)]
pub struct Smoothing {
    smooths: Vec<Smooth>,
    /// The least log penalties. The ordinary fit includes them, so that it has all columns however few the rows are.
    least: Vec<f64>,
    /// The log penalties from which each search starts.
    start: Vec<f64>,
    /// The least penalties' part of the cross-products of `[Q e]`.
    pub cross_products: Mat<f64>,
    /// The rank of the columns that have no penalty.
    pub free_rank: usize,
}

impl Smoothing {
    /// With it comes the ordinary fit's `R` factor under the least penalties.
    pub fn new(smooths: Vec<Smooth>, plain: RFactor) -> (Option<Smoothing>, RFactor) {
        if smooths.is_empty() {
            return (None, plain);
        }
        let working = WorkingModel::new(&plain, &smooths, None);
        let least: Vec<f64> = working.bounds.iter().map(|bounds| bounds.0).collect();
        let ridge = ridge(&smooths, &least, plain.width());
        let r_factor = plain.penalized(&ridge, &[]);
        let rows = r_factor.penalty_rows(&ridge);
        let effects = r_factor.effects();
        let residuals = &rows * Mat::from_fn(effects.len(), 1, |i, _| -effects[i] / r_factor.rss.sqrt());
        let rows = faer::concat![[rows, residuals]];
        let cross_products = rows.transpose() * &rows;
        let free_rank = working.free_rank();
        (Some(Smoothing { smooths, least, start: working.middle, cross_products, free_rank }), r_factor)
    }

    /// See [`GlsProblem::profile`].
    pub fn profile(&self, gls: &GlsProblem, cross_products: Mat<f64>, log_determinant: f64) -> Option<Profile> {
        let ordinary = &gls.r_factor;
        let least = gls_factor(ordinary, &Cholesky::new(cross_products + &self.cross_products)?);
        let working = WorkingModel::new(&least, &self.smooths, Some(gls.sample.len())).including(&self.least);
        let chosen = working.choose(&self.start).ok()?;
        let rss_ratio = chosen.squares / ordinary.rss;
        let restriction = working.free_log_determinant() + chosen.log_determinant;

        let [ridge, included] = [&chosen.logs, &self.least].map(|logs| ridge(&self.smooths, logs, least.width()));
        let added: Vec<f64> = ridge.iter().zip(included).map(|(own, included)| (own - included).max(0.0)).collect();
        let penalized = Some(least.penalized(&added, &[])).filter(|own| own.kept == ordinary.kept)?;
        let rank = ordinary.rank();
        let own = Mat::from_fn(ordinary.width(), rank, |column, row| penalized.column(column)[row]);
        let of_columns = &ordinary.whitener * &own;
        let solution = ordinary.solution();
        let entry = |i: usize, j: usize| match (i < rank, j < rank) {
            (true, true) => of_columns[(i, j)],
            (true, false) => 0.0,
            (false, true) => (penalized.effects()[j] - dot(own.col_as_slice(j), &solution)) / ordinary.rss.sqrt(),
            (false, false) => rss_ratio.sqrt(),
        };
        Some(Profile {
            root: Cholesky::of_root(Mat::from_fn(rank + 1, rank + 1, entry)),
            deviance: gls.deviance(log_determinant + restriction, rss_ratio),
            rss_ratio,
            ridge,
            log_determinant,
        })
    }
}
