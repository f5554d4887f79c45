//! Allocates the plots of a trial to its entries so that their differences are estimated best (A-optimality), by
//! pairwise interchange (Martin and Eccleston 1997, Construction of optimal and near-optimal designs for dependent
//! observations). A swap changes the information by rank two, so Woodbury's identity gives its effect.

use faer::Mat;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::error;
use crate::error::Result;
use crate::num::dense::Cholesky;
use crate::num::summary::mean;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;

/// The work spent on random starts, in units of plots squared times entries, the cost of one pass over all swaps.
const WORK_FOR_STARTS: usize = 12_000_000;
const MOST_STARTS: usize = 16;
/// A pass that lowers the mean variance by less than this share ends the search.
const TOLERANCE: f64 = 2e-5;

pub struct PlotAllocation {
    /// The entry in each plot.
    pub entries: Vec<usize>,
    /// The mean variance of a difference between two entries.
    pub variance: f64,
    /// The mean variance of a difference, averaged over random layouts.
    pub variance_random: f64,
}

/// An allocation, with `W` the plots' precision, `X` its incidence and `C = (X'WX)^-1`.
struct Allocation<'a> {
    precision: &'a Mat<f64>,
    entries: Vec<usize>,
    /// `X'W`: a column for each plot.
    xtw: Mat<f64>,
    covariance: Mat<f64>,
}

fn singular() -> error::Error {
    error!("the plots are too alike under this model to tell entries apart").hint("add a small nugget")
}

impl<'a> Allocation<'a> {
    fn new(precision: &'a Mat<f64>, entries: Vec<usize>, count: usize) -> Result<Self> {
        let mut xtw = Mat::zeros(count, entries.len());
        let mut information = Mat::zeros(count, count);
        for (plot, &own) in entries.iter().enumerate() {
            let xtw_column = xtw.col_as_slice_mut(plot);
            entries.iter().zip(precision.col_as_slice(plot)).for_each(|(&entry, weight)| xtw_column[entry] += weight);
            add_scaled(information.col_as_slice_mut(own), 1.0, xtw_column);
        }
        let covariance = Cholesky::new(information).ok_or_else(singular)?.inverse();
        Ok(Allocation { precision, entries, xtw, covariance })
    }

    /// The A-criterion: the mean variance of a difference between two entries.
    fn variance(&self) -> f64 {
        let count = self.covariance.nrows() as f64;
        2.0 / (count - 1.0) * (self.covariance.diagonal().column_vector().sum() - self.covariance.sum() / count)
    }

    /// Gives each plot in turn its best swap, if one lowers the A-criterion.
    fn improve(&mut self, progress: &Progress) -> Result<()> {
        let plots = self.entries.len();
        let count = self.covariance.nrows();
        let mut cxtw = &self.covariance * &self.xtw;
        let ones = vec![1.0; count];
        // For a swap of plots i and j, u = X'W(e_i - e_j) and f = e_b - e_a; these hold Cu and Cf.
        let mut cu = vec![0.0; count];
        let mut cf = vec![0.0; count];
        for i in 0..plots {
            progress.check()?;
            let mut swap = |j: usize| {
                let [a, b] = [i, j].map(|plot| self.entries[plot]);
                let w = self.precision;
                difference(&mut cu, cxtw.col_as_slice(i), cxtw.col_as_slice(j));
                difference(&mut cf, self.covariance.col_as_slice(b), self.covariance.col_as_slice(a));
                let uu = dot(self.xtw.col_as_slice(i), &cu)
                    - dot(self.xtw.col_as_slice(j), &cu)
                    - (w[(i, i)] + w[(j, j)] - 2.0 * w[(j, i)]);
                let uf = 1.0 + cu[b] - cu[a];
                let ff = cf[b] - cf[a];
                let core = [ff, -uf, uu].map(|entry| entry / (uu * ff - uf * uf));
                let u_sum = dot(&cu, &ones);
                let f_sum = dot(&cf, &ones);
                let centred = |product: f64, sums: f64| product - sums / count as f64;
                let reduction = core[0] * centred(dot(&cu, &cu), u_sum * u_sum)
                    + 2.0 * core[1] * centred(dot(&cu, &cf), u_sum * f_sum)
                    + core[2] * centred(dot(&cf, &cf), f_sum * f_sum);
                (reduction, j, core)
            };
            let partners = (0..plots).filter(|&j| self.entries[j] != self.entries[i]);
            let best = partners.map(&mut swap).filter(|swap| swap.0.is_finite()).max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, j, core)) = best.filter(|best| best.0 > 1e-12 * self.covariance[(0, 0)]) else { continue };
            swap(j);

            let woodbury_update = |column: &mut [f64], along_u: f64, along_f: f64| {
                add_scaled(column, -core[0] * along_u - core[1] * along_f, &cu);
                add_scaled(column, -core[1] * along_u - core[2] * along_f, &cf);
            };
            for plot in 0..plots {
                let xtw_column = self.xtw.col_as_slice_mut(plot);
                let shift = self.precision[(plot, i)] - self.precision[(plot, j)];
                xtw_column[self.entries[j]] += shift;
                xtw_column[self.entries[i]] -= shift;
                add_scaled(cxtw.col_as_slice_mut(plot), shift, &cf);
                woodbury_update(cxtw.col_as_slice_mut(plot), dot(xtw_column, &cu), dot(xtw_column, &cf));
            }
            (0..count).for_each(|entry| woodbury_update(self.covariance.col_as_slice_mut(entry), cu[entry], cf[entry]));
            self.entries.swap(i, j);
        }
        Ok(())
    }
}

fn difference(out: &mut [f64], a: &[f64], b: &[f64]) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (a, b))| *out = a - b);
}

/// The A-optimal layout of `count` entries, given the lower triangle of the plots' `covariance`. Where the plots cannot
/// be shared evenly, the first entries get one more.
pub fn best_layout(covariance: Mat<f64>, count: usize, seed: u64, progress: &Progress) -> Result<PlotAllocation> {
    let plots = covariance.nrows();
    let precision = Cholesky::new(covariance).ok_or_else(singular)?.inverse();
    let mut random = StdRng::seed_from_u64(seed);
    let work = plots * plots * count;
    let shuffled = |_| {
        let mut entries: Vec<usize> = (0..plots).map(|plot| plot % count).collect();
        entries.shuffle(&mut random);
        entries
    };
    let draws: Vec<Vec<usize>> = (0..(100 * WORK_FOR_STARTS / work).clamp(MOST_STARTS, 200)).map(shuffled).collect();
    let allocate = |entries: &Vec<usize>| Allocation::new(&precision, entries.clone(), count);
    let by_chance =
        draws.par_iter().map(|entries| progress.check().and(allocate(entries)).map(|drawn| drawn.variance()));
    let variance_random = mean(&by_chance.collect::<Result<Vec<_>>>()?);

    progress.stage("swapping plots", 0);
    let interchange = |entries: &Vec<usize>| {
        let mut allocation = allocate(entries)?;
        loop {
            let before = allocation.variance();
            allocation.improve(progress)?;
            allocation = allocate(&allocation.entries)?; // Recomputed, so that rounding does not build up.
            if allocation.variance().is_nan() || allocation.variance() >= (1.0 - TOLERANCE) * before {
                return Ok(PlotAllocation {
                    variance: allocation.variance(),
                    entries: allocation.entries,
                    variance_random,
                });
            }
        }
    };
    let starts = &draws[..(WORK_FOR_STARTS / work).clamp(1, MOST_STARTS)];
    let reached = starts.par_iter().map(interchange).collect::<Result<Vec<_>>>()?;
    reached.into_iter().min_by(|a, b| a.variance.total_cmp(&b.variance)).ok_or_else(singular)
}
