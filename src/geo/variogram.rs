//! Sample variograms, with gstat's bins: each includes its upper edge, and the first a distance of zero.

use rayon::prelude::*;

use super::geometry::lag_on_earth;
use super::tally::{BinSums, LEAF, Sums};
use super::{Geometry, Site, Tree};
use crate::error::Result;
use crate::num::vector::vectorized;
use crate::progress::Progress;

/// The work is split into this many parts, whatever the number of threads.
const PARTS: usize = 32;
/// Two to the 52nd: adding it rounds to a whole number, on any vector instructions.
const ROUNDER: f64 = 4_503_599_627_370_496.0;
const LEAST_KM_A_DEGREE_NORTH: f64 = 110.5;

#[derive(Clone, Copy)]
pub struct Direction {
    /// The direction, in degrees clockwise from north.
    pub angle: f64,
    pub tolerance: f64,
}

#[derive(Clone, Copy)]
pub struct Binning {
    pub cutoff: f64,
    pub width: f64,
    /// Whether to use Cressie and Hawkins' estimator (1980, Mathematical Geology 12, 115-125).
    pub is_robust: bool,
    pub geometry: Geometry,
}

#[derive(Clone, Copy, Debug)]
pub struct Bin {
    pub direction: Option<f64>,
    pub pairs: f64,
    pub distance: f64,
    pub gamma: f64,
}

impl Binning {
    /// Sums each pair within the cutoff into the bin that `classify` gives its lag; one past the last is no bin.
    fn sum_pairs(
        &self,
        groups: &[(Vec<Site>, Vec<f64>)],
        bins: usize,
        progress: &Progress,
        classify: impl Fn([f64; 3]) -> f64 + Sync + Copy,
    ) -> Result<Vec<Sums>> {
        let mut total = vec![[0.0; 4]; bins];
        let stretch = if self.geometry == Geometry::Earth { [0.0, LEAST_KM_A_DEGREE_NORTH] } else { [1.0; 2] };
        for (sites, values) in groups {
            let tree = Tree::new(sites, self.geometry, LEAF, progress)?;
            let [east, north] = [0, 1].map(|k| tree.sites.iter().map(|site| site.0[k]).collect::<Vec<_>>());
            let z: Vec<f64> = tree.sites.iter().map(|site| values[site.1]).collect();
            let leaves = tree.leaves(|_| true);
            let part = |first: usize| {
                let mut tally = BinSums::new(bins);
                for (node, own) in leaves.iter().skip(first).step_by(PARTS) {
                    for (_, other) in tree.leaves(|(other, range)| {
                        range.end > own.start && tree.are_within(*node, *other, self.cutoff, stretch)
                    }) {
                        progress.check()?;
                        for i in own.clone() {
                            let later = other.start.max(i + 1).min(other.end)..other.end;
                            let count = later.len();
                            let from = [east[i], north[i], z[i]];
                            let others = [&east[later.clone()], &north[later.clone()], &z[later]];
                            vectorized(
                                #[inline(always)]
                                || self.measure_pairs(from, others, classify, &mut tally),
                            );
                            tally.add(count);
                        }
                    }
                    progress.advance(own.len())?;
                }
                Ok(tally)
            };
            for tally in (0..PARTS.min(leaves.len())).into_par_iter().map(part).collect::<Result<Vec<_>>>()? {
                tally.add_to(&mut total);
            }
        }
        Ok(total)
    }

    /// The bin, distance and difference of each pair of one site with others, in separate loops so that they use vector
    /// instructions.
    #[inline(always)]
    fn measure_pairs(
        &self,
        [x, y, z]: [f64; 3],
        [east, north, values]: [&[f64]; 3],
        classify: impl Fn([f64; 3]) -> f64,
        BinSums { bins, distances, differences, .. }: &mut BinSums,
    ) {
        let places = bins.iter_mut().zip(distances).zip(east.iter().zip(north));
        if self.geometry == Geometry::Earth {
            for ((bin, distance), (&east, &north)) in places {
                let lag = lag_on_earth([x, y], [east, north]);
                (*bin, *distance) = (classify(lag), lag[2]);
            }
        } else {
            for ((bin, distance), (east, north)) in places {
                let (east, north) = (east - x, north - y);
                *distance = (east * east + north * north).sqrt();
                *bin = classify([east, north, *distance]);
            }
        }
        if self.is_robust {
            differences.iter_mut().zip(values).for_each(|(out, value)| *out = (value - z).abs().sqrt());
        } else {
            differences.iter_mut().zip(values).for_each(|(out, value)| *out = (value - z) * (value - z));
        }
    }

    /// The semivariance of a bin: Matheron's `mean((z_i - z_j)^2) / 2`, or the robust estimate.
    fn gamma(&self, [pairs, _, differences, _]: Sums) -> f64 {
        if self.is_robust {
            (differences / pairs).powi(4) / (0.457 + 0.494 / pairs) / 2.0
        } else {
            differences / pairs / 2.0
        }
    }
}

/// The bins that hold pairs. Pairs are taken within each group of sites and values.
pub fn sample_variogram(
    groups: &[(Vec<Site>, Vec<f64>)],
    binning: &Binning,
    directions: &[Direction],
    progress: &Progress,
) -> Result<Vec<Bin>> {
    let count = (binning.cutoff / binning.width).ceil();
    let mut bins = Vec::new();
    let cutoff = binning.cutoff;
    let width = binning.width;
    let per_width = width.recip();
    let by_distance = move |distance: f64| {
        // A product is quicker than a quotient, and the comparison puts a distance on an edge right.
        let edge = (distance * per_width + ROUNDER) - ROUNDER;
        let bin = edge - if distance <= edge * width { 1.0 } else { 0.0 };
        // Unlike `clamp`, these are one instruction each.
        let bin = if bin > 0.0 { bin } else { 0.0 };
        let bin = if bin < count - 1.0 { bin } else { count - 1.0 };
        if distance <= cutoff { bin } else { count }
    };
    progress.stage("pairing", groups.iter().map(|group| group.0.len()).sum::<usize>() * directions.len().max(1));
    let mut gather = |direction: Option<f64>, sums: Vec<Sums>| {
        let filled = sums.into_iter().filter(|sums| sums[0] > 0.0);
        bins.extend(filled.map(|sums| Bin {
            direction,
            pairs: sums[0],
            distance: sums[1] / sums[0],
            gamma: binning.gamma(sums),
        }));
    };
    if directions.is_empty() {
        gather(
            None,
            binning.sum_pairs(
                groups,
                count as usize,
                progress,
                #[inline(always)]
                move |lag| by_distance(lag[2]),
            )?,
        );
    }
    for Direction { angle, tolerance } in directions {
        // A lag on the very edge of the sector, as on a grid, is inside it whichever way its angle was rounded.
        let (sin, cos) = angle.to_radians().sin_cos();
        let least = tolerance.to_radians().cos() - 1e-12;
        let classify = move |[east, north, distance]: [f64; 3]| {
            if (east * sin + north * cos).abs() >= least * distance { by_distance(distance) } else { count }
        };
        gather(Some(*angle), binning.sum_pairs(groups, count as usize, progress, classify)?);
    }
    Ok(bins)
}

/// The variogram on a grid of lags, `width` apart: the lag, its count of pairs and its semivariance.
pub fn lag_map(
    groups: &[(Vec<Site>, Vec<f64>)],
    binning: &Binning,
    progress: &Progress,
) -> Result<Vec<(Site, f64, f64)>> {
    let half_side = (binning.cutoff / binning.width).ceil();
    let Binning { cutoff, width, .. } = *binning;
    let side = 2.0 * half_side + 1.0;
    let cell = move |part: f64| (part / width).round_ties_even() + half_side;
    progress.stage("pairing", groups.iter().map(|group| group.0.len()).sum());
    let classify = move |[east, north, distance]: [f64; 3]| {
        if distance <= cutoff { cell(north) * side + cell(east) } else { side * side }
    };
    let sums = binning.sum_pairs(groups, (side * side) as usize, progress, classify)?;
    // Each pair was met in one order; the other order is the opposite cell.
    let both = sums.iter().zip(sums.iter().rev()).map(|(a, b)| std::array::from_fn(|k| a[k] + b[k])).enumerate();
    let lag =
        |index: usize| [index as f64 % side, (index as f64 / side).floor()].map(|place| (place - half_side) * width);
    Ok(both
        .filter(|(_, sums): &(usize, Sums)| sums[0] > 0.0)
        .map(|(index, sums)| (lag(index), sums[0], binning.gamma(sums)))
        .collect())
}
