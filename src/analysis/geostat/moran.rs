//! Moran's I of regression residuals, with its exact moments (Cliff and Ord 1981, Spatial Processes, 8.3).

use faer::Mat;
use rayon::prelude::*;

use super::Located;
use crate::bail;
use crate::error::Result;
use crate::geo::{Site, Tree};
use crate::model::Model;
use crate::num::distributions::normal_cdf;
use crate::num::memory;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::{Format, Report, Stat};

/// The default number of neighbours: on a grid, the ring of plots around each.
pub const NEIGHBOURS: usize = 8;
/// Past this many numbers in the model matrix, its columns no longer move the moments.
const MOST_ENTRIES: usize = 5_000_000;

pub struct Moran {
    pub statistic: f64,
    pub expected: f64,
    /// The one-sided p-value, for positive correlation.
    pub p_value: f64,
}

/// Moran's `I = e'We / e'e`, where `W` gives `1 / k` to each of a site's `k` nearest neighbours. Sites in different
/// independent groups of a fit are never neighbours.
pub fn moran(model: &Model, located: &Located, k: usize, progress: &Progress) -> Result<Moran> {
    const MOST_LINKS: usize = 200_000_000;
    model.require_r_factor("tests of its residuals")?;
    let n = located.sites.len();
    if k >= n {
        bail!("`k` must be less than the number of rows, {n}");
    }
    memory::require(n as f64 * k as f64, || format!("{k} neighbours for each of {n} rows"), "lower `k`")?;
    if n * k > MOST_LINKS {
        bail!("{n} rows can have at most {} neighbours each", MOST_LINKS / n);
    }
    let groups: Option<Vec<u32>> = (model.independent_groups(progress)?)
        .map(|groups| located.rows.iter().map(|row| groups.of_row[model.sample.rows.get(row)]).collect());
    let tree = Tree::new(&located.sites, located.coordinates.geometry, 16, progress)?;
    progress.stage("finding neighbours", n);
    // Sites go by their place in the tree, where neighbours lie close together in memory too.
    let mut places = vec![0; n];
    tree.sites.iter().zip(0..).for_each(|(site, place)| places[site.1] = place);
    let find = |&(site, i): &(Site, usize)| {
        let near = tree.nearest(site, k, |j| j != i && groups.as_ref().is_none_or(|groups| groups[i] == groups[j]));
        progress.advance(1).map(|()| near.iter().map(|found| places[found.1]).collect())
    };
    let neighbours: Vec<Box<[u32]>> = tree.sites.par_iter().with_min_len(512).map(find).collect::<Result<_>>()?;
    let links = || neighbours.iter().enumerate().flat_map(|(i, near)| near.iter().map(move |&j| (i, j as usize)));
    let weight: f64 = 1.0 / k as f64;
    let e: Vec<f64> = tree.sites.iter().map(|site| located.residuals[site.1]).collect();
    let statistic = links().map(|(i, j)| weight * e[i] * e[j]).sum::<f64>() / dot(&e, &e);
    progress.check()?;

    model.require_no_absorbed("Moran's test")?;
    // The moments need `U Q` and `Q'U Q`, with `U = (W + W') / 2` and `Q` the model's orthonormal columns.
    let mut basis = Mat::zeros(n, 0);
    if n * model.rank() <= MOST_ENTRIES && n == model.sample.len() && !model.has_dependent_rows() {
        let rows = model.orthonormal_rows(model.fit.gradient(), progress)?;
        let root_weight = |row: usize| model.working_weights().map_or(1.0, |weights| weights[row].sqrt());
        basis = Mat::from_fn(n, rows.nrows(), |i, j| rows[(j, tree.sites[i].1)] * root_weight(tree.sites[i].1));
    }
    let mut uq = Mat::<f64>::zeros(n, basis.ncols());
    for column in 0..basis.ncols() {
        let own = basis.col_as_slice(column);
        let uq = uq.col_as_slice_mut(column);
        for (i, j) in links() {
            uq[i] += weight / 2.0 * own[j];
            uq[j] += weight / 2.0 * own[i];
        }
        progress.check()?;
    }
    let quq = basis.transpose() * &uq;
    let trace = quq.diagonal().column_vector().sum();
    let df = (n - basis.ncols()) as f64;
    let squares =
        links().map(|(i, j)| weight * weight * (1.0 + f64::from(neighbours[j].contains(&(i as u32))))).sum::<f64>();
    let variance = (squares + 2.0 * quq.squared_norm_l2() - 4.0 * uq.squared_norm_l2() - 2.0 * trace * trace / df)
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
