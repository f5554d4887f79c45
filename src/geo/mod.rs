//! Geostatistics on plain coordinates and values.

mod covariance;
mod fit;
mod krige;
mod layout;
mod matern;
mod pattern;
mod tally;
mod tree;
mod variogram;

use rayon::slice::ParallelSliceMut;

pub use covariance::{SHAPE_NAMES, Shape, Structure, Vgm};
pub use fit::{Freedom, fit_by_cross_validation, fit_weighted, lacks_sill, weighted_sse};
pub use krige::{Kriged, Observations};
pub use layout::best_layout;
pub use pattern::Pattern;
pub use tree::Tree;
pub use variogram::{Bin, Binning, Direction, distance_on_earth, lag_map, sample_variogram};

/// East and north.
pub type Site = [f64; 2];

/// The corners of the box around some sites.
pub fn bounding_box(sites: &[Site]) -> [Site; 2] {
    let none = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];
    sites
        .iter()
        .fold(none, |[low, high], site| [[0, 1].map(|k| low[k].min(site[k])), [0, 1].map(|k| high[k].max(site[k]))])
}

pub fn distance(a: Site, b: Site) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// Each set of two or more sites that coincide.
pub fn duplicates(sites: &[Site]) -> Vec<Vec<usize>> {
    let mut keyed: Vec<([u64; 2], usize)> =
        sites.iter().map(|site| site.map(|c| (c + 0.0).to_bits())).zip(0..).collect();
    keyed.par_sort_unstable();
    let mut sets: Vec<Vec<usize>> = keyed
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|same| same.len() > 1)
        .map(|same| same.iter().map(|key| key.1).collect())
        .collect();
    sets.sort_unstable();
    sets
}

/// The steps between the columns and between the rows of sites that fill much of a grid.
pub fn grid_spacing(sites: &[Site]) -> Option<Site> {
    let [low, high] = bounding_box(sites);
    let step = |sites: &[Site], axis: usize| {
        let places = crate::num::summary::sorted(sites.iter().map(|site| site[axis]).collect());
        let steps =
            places.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 1e-9 * (high[axis] - low[axis]));
        steps.min_by(f64::total_cmp)
    };
    let is_full = |spacing: Site| {
        (0..2).map(|axis| (high[axis] - low[axis]) / spacing[axis] + 1.0).product::<f64>() <= 4.0 * sites.len() as f64
    };
    // More sites can only make the steps finer, so a few that are scattered settle it without sorting them all.
    let some = &sites[..sites.len().min(10_000)];
    if step(some, 0).zip(step(some, 1)).is_some_and(|steps| !is_full(steps.into())) {
        return None;
    }
    Some([step(sites, 0)?, step(sites, 1)?]).filter(|&spacing| is_full(spacing))
}
