//! Geostatistics on plain coordinates and values.

mod autoregression;
mod conditioning;
mod covariance;
mod covariance_model;
mod fit;
mod geometry;
mod grid;
mod krige;
mod layout;
mod matern;
mod neighbours;
mod tally;
mod tree;
mod variogram;
mod vecchia;

use rayon::slice::ParallelSliceMut;

pub use autoregression::Autoregression;
pub use conditioning::Conditioning;
pub use covariance::{SHAPE_NAMES, Shape, Structure, Vgm};
pub use covariance_model::{CovarianceModel, Slopes};
pub use fit::{FreeParameters, fit_by_cross_validation, fit_weighted, kappa_at_bound, lacks_sill, weighted_sse};
pub use geometry::{Geometry, is_on_earth};
pub use grid::{Cells, fill_lines, grid_spacing, is_lattice, lines as grid_lines};
pub use krige::{Kriged, Observations};
pub use layout::best_layout;
pub use neighbours::{Detail, Neighbours};
pub use tree::Tree;
pub use variogram::{Bin, Binning, Direction, lag_map, sample_variogram};
pub use vecchia::Vecchia;

/// East and north.
pub type Site = [f64; 2];

/// The corners of the box around some sites.
pub fn bounding_box(sites: &[Site]) -> [Site; 2] {
    let none = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];
    sites
        .iter()
        .fold(none, |[low, high], site| [[0, 1].map(|k| low[k].min(site[k])), [0, 1].map(|k| high[k].max(site[k]))])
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
