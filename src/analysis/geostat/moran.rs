//! Moran's I of regression residuals, with its exact moments (Cliff and Ord 1981, Spatial Processes, 8.3).

use faer::Mat;
use rayon::prelude::*;

use super::Located;
use crate::bail;
use crate::error::Result;
use crate::geo::Tree;
use crate::model::Model;
use crate::num::distributions::normal_cdf;
use crate::num::memory;
use crate::num::vector::{add_scaled, dot};
use crate::progress::Progress;
use crate::report::{Format, Report, Stat};

/// On a grid, the ring of plots around each.
pub const NEIGHBOURS: usize = 8;
/// Past this many numbers in the model matrix, its columns no longer move the moments.
const MOST_ENTRIES: usize = 5_000_000;

pub struct Moran {
    pub statistic: f64,
    pub expected: f64,
    /// One-sided, for positive correlation.
    pub p_value: f64,
}

/// Each site's `k` nearest neighbours share its weight equally. Sites of different `groups` are never neighbours.
pub fn moran(model: &Model, located: &Located, k: usize, groups: Option<&[u32]>, progress: &Progress) -> Result<Moran> {
    const MOST_LINKS: usize = 200_000_000;
    let (n, e) = (located.sites.len(), &located.residuals);
    if k >= n {
        bail!("`k` must be less than the number of rows, {n}");
    }
    memory::require(n as f64 * k as f64, || format!("{k} neighbours for each of {n} rows"), "lower `k`")?;
    if n * k > MOST_LINKS {
        bail!("{n} rows can have at most {} neighbours each", MOST_LINKS / n);
    }
    let tree = Tree::new(&located.sites, 16);
    progress.stage("finding neighbours", n);
    let find = |i: usize| {
        let near = tree.nearest(located.sites[i], k, |j| j != i && groups.is_none_or(|groups| groups[i] == groups[j]));
        progress.advance(1).map(|()| near.into_iter().map(|found| found.1 as u32).collect())
    };
    // In the tree's order, each search finds the cache as the last one left it.
    let found: Vec<Vec<u32>> =
        tree.sites.par_iter().with_min_len(512).map(|site| find(site.1)).collect::<Result<_>>()?;
    let mut neighbours = vec![&[][..]; n];
    tree.sites.iter().zip(&found).for_each(|(site, near)| neighbours[site.1] = near);
    let links =
        || tree.sites.iter().zip(&found).flat_map(|(site, near)| near.iter().map(move |&j| (site.1, j as usize)));
    let share = 1.0 / k as f64;
    let statistic = links().map(|(i, j)| share * e[i] * e[j]).sum::<f64>() / dot(e, e);

    // With U the symmetric part of the weights, and Q the model's orthonormal columns.
    let mut basis = Mat::zeros(0, n);
    if n * model.rank() <= MOST_ENTRIES && n == model.sample.len() && model.correlated().is_none() {
        basis = model.orthonormal_rows(model.fit.gradient(), progress)?;
        model
            .working_weights()
            .into_iter()
            .flat_map(|weights| weights.iter().enumerate())
            .for_each(|(i, weight)| basis.col_as_slice_mut(i).iter_mut().for_each(|entry| *entry *= weight.sqrt()));
    }
    let mut spread = Mat::zeros(basis.nrows(), n);
    for (i, j) in links().take_while(|_| basis.nrows() > 0) {
        add_scaled(spread.col_as_slice_mut(i), share / 2.0, basis.col_as_slice(j));
        add_scaled(spread.col_as_slice_mut(j), share / 2.0, basis.col_as_slice(i));
    }
    let within = &basis * spread.transpose();
    let (trace, df) = (within.diagonal().column_vector().sum(), (n - basis.nrows()) as f64);
    let squares =
        links().map(|(i, j)| share * share * (1.0 + f64::from(neighbours[j].contains(&(i as u32))))).sum::<f64>();
    let variance =
        (squares + 2.0 * within.squared_norm_l2() - 4.0 * spread.squared_norm_l2() - 2.0 * trace * trace / df)
            / (df * (df + 2.0));
    Ok(Moran { statistic, expected: -trace / df, p_value: normal_cdf((-trace / df - statistic) / variance.sqrt()) })
}

impl Moran {
    pub fn report(&self, located: &Located, k: usize) -> Report {
        Report::new(format!("Moran's I of {}", located.label))
            .lead([format!("Among the {k} nearest neighbours of each row; p is one-sided, for positive correlation.")])
            .stats([
                Stat::new("statistic", "I", self.statistic),
                Stat::new("expected", "expected", self.expected),
                Stat::new("p_value", "p", self.p_value).format(Format::PValue),
                Stat::count("n", "n", located.sites.len()),
            ])
            .notes(located.notes.clone())
    }
}
