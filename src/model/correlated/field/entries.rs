//! A trial's entries, fixed or random: their adjusted means, their ranks, and how precisely they are compared.

use faer::Mat;

use super::TrialOptions;
use super::adjust::Kept;
use super::plots::Plots;
use crate::error::Result;
use crate::model::Estimates;
use crate::model::correlated::gls::orthonormal;
use crate::model::correlated::spatial_errors::SpatialErrors;
use crate::model::correlated::{RandomStructure, cullis_heritability};
use crate::num::dense::{Cholesky, add_outer};
use crate::num::summary::{mean, order, variance};
use crate::num::vector::dot;
use crate::progress::Progress;

pub struct Entry {
    pub name: String,
    pub plots: usize,
    pub raw_mean: f64,
    pub adjusted: f64,
    pub std_error: f64,
    pub rank: usize,
    pub raw_rank: usize,
    pub is_check: bool,
}

/// The entries' effects, in the order of their levels.
pub struct EntryEffects {
    pub values: Vec<f64>,
    /// The lower triangle of the covariance of their errors.
    covariance: Mat<f64>,
    /// The variance among random entries.
    pub variance: Option<f64>,
}

pub struct Precision {
    /// The mean standard error of a difference between two entries.
    pub sed: f64,
    pub heritability: f64,
}

impl EntryEffects {
    /// Each as a difference from the first entry.
    pub fn fixed(plots: &Plots, estimates: &Estimates) -> EntryEffects {
        let count = plots.entries.levels.len();
        let mut covariance = Mat::zeros(count, count);
        let whitened = estimates.r_factor.whitener.subcols(plots.columns.start - 1, count);
        add_outer(&mut covariance, estimates.scale, whitened.transpose());
        covariance.col_mut(0).fill(0.0);
        EntryEffects { values: plots.effects(&estimates.solution), covariance, variance: None }
    }

    /// The BLUPs from the marginal `residuals`. `scale` is the variance that the `errors` are in units of.
    pub fn random(
        plots: &Plots,
        kept: &Kept,
        (errors, scale): (&SpatialErrors, f64),
        (estimates, residuals): (&Estimates, &[f64]),
        progress: &Progress,
    ) -> Result<EntryEffects> {
        let effects = &errors.effects;
        let term = &effects.grouping.terms[0];
        let count = plots.entries.levels.len();
        let mut levels = vec![0; count];
        kept.plots.iter().enumerate().for_each(|(row, &plot)| levels[plots.entry(plot)] = term.level(row));
        let rank = estimates.r_factor.rank();
        let mut columns = orthonormal(&kept.gls.matrix, &estimates.r_factor, 1, progress)?;
        columns.col_as_slice_mut(rank).copy_from_slice(residuals);
        let modes = errors.modes(effects, &columns);
        let loading = term.loadings(&effects.lambdas[0])[(0, 0)];
        let variance = scale * loading * loading;
        let inverse = effects.factor.inverse();
        let own = |i: usize, j: usize| if i < j { 0.0 } else { inverse.entry(levels[i], levels[j]).unwrap_or(0.0) };
        let mut covariance = Mat::from_fn(count, count, |i, j| variance * own(i, j));
        add_outer(&mut covariance, variance, Mat::from_fn(count, rank, |i, j| modes[(levels[i], j)]).as_ref());
        let values = levels.iter().map(|&level| loading * modes[(level, rank)]).collect();
        Ok(EntryEffects { values, covariance, variance: Some(variance) })
    }

    /// Fixed entries have no variance of their own, so the heritability is the share of the variance among their means
    /// that is not error: `1 - 1 / F` in a balanced trial.
    pub fn precision(&self) -> Precision {
        let count = self.values.len();
        let own: Vec<f64> = self.covariance.diagonal().column_vector().iter().copied().collect();
        let mut errors = 0.0;
        let mut variances = 0.0;
        for j in 0..count {
            for (other, covariance) in own.iter().zip(self.covariance.col_as_slice(j)).skip(j + 1) {
                let variance = (own[j] + other - 2.0 * covariance).max(0.0);
                errors += variance.sqrt();
                variances += variance;
            }
        }
        let pairs = (count * (count - 1) / 2) as f64;
        let among = self.variance.unwrap_or_else(|| variance(&self.values));
        Precision { sed: errors / pairs, heritability: cullis_heritability(among, variances / pairs) }
    }

    /// Wald's F of fixed entries.
    pub fn f_statistic(&self) -> f64 {
        let differences = &self.values[1..];
        let root = Cholesky::new(self.covariance.get(1.., 1..).to_owned());
        root.map_or(f64::NAN, |root| dot(differences, &root.solve(differences.to_vec())) / differences.len() as f64)
    }

    /// Each entry in the order of its level. A random entry's mean is its BLUP plus the mean of the kept plots. Fixed
    /// entries' means average to that mean, so that location averages to zero; their standard errors are those of the
    /// difference from it, with `nugget / n` added for the mean itself.
    pub fn entries(&self, plots: &Plots, kept: &Kept, nugget: f64, options: &TrialOptions) -> Vec<Entry> {
        let count = self.values.len();
        let mut sums = vec![0.0; count];
        let mut sizes = vec![0; count];
        for (plot, value) in plots.all.sample.response.values.iter().enumerate() {
            sums[plots.entry(plot)] += value;
            sizes[plots.entry(plot)] += 1;
        }
        let share = if self.variance.is_some() { 0.0 } else { 1.0 / kept.plots.len() as f64 };
        let mut shares = vec![0.0; count];
        kept.plots.iter().for_each(|&plot| shares[plots.entry(plot)] += share);
        let level = mean(&kept.gls.sample.response.values) - dot(&self.values, &shares);
        let with_average =
            |i: usize| (0..count).map(|j| self.covariance[(i.max(j), i.min(j))] * shares[j]).sum::<f64>();
        let with_average: Vec<f64> = (0..count).map(with_average).collect();
        let of_average = dot(&with_average, &shares) + nugget * share;
        let raw: Vec<f64> = sums.iter().zip(&sizes).map(|(sum, &size)| sum / size as f64).collect();
        let by_effect = ranks(&self.values, options.is_high_best);
        let by_raw = ranks(&raw, options.is_high_best);
        let entry = |(index, name): (usize, &String)| Entry {
            name: name.clone(),
            plots: sizes[index],
            raw_mean: raw[index],
            adjusted: level + self.values[index],
            std_error: (self.covariance[(index, index)] - 2.0 * with_average[index] + of_average).sqrt(),
            rank: by_effect[index],
            raw_rank: by_raw[index],
            is_check: options.checks.contains(name),
        };
        plots.entries.levels.iter().enumerate().map(entry).collect()
    }
}

fn ranks(values: &[f64], is_high_best: bool) -> Vec<usize> {
    let keys: Vec<f64> = values.iter().map(|&value| if is_high_best { -value } else { value }).collect();
    let mut ranks = vec![0; values.len()];
    order(&keys).into_iter().enumerate().for_each(|(place, entry)| ranks[entry] = place + 1);
    ranks
}
