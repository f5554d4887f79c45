//! Sample variograms, with gstat's bins: each includes its upper edge, and the first a distance of zero.

use rayon::prelude::*;

use super::{Site, Tree};
use crate::error::Result;
use crate::num::vector::vectorized;
use crate::progress::Progress;

const LEAF: usize = 128;
/// Stretches of the work that do not depend on the number of threads.
const PARTS: usize = 32;
/// Neighbouring pairs often share a bin; adding them into separate copies of it lets the additions overlap.
const COPIES: usize = 4;
const FEW_BINS: i32 = 5;
const LANES: usize = 8;
/// Two to the 52nd: adding it rounds to a whole number, and leaves that in the low bits.
const ROUNDER: f64 = 4_503_599_627_370_496.0;
const LEAST_KM_A_DEGREE_NORTH: f64 = 110.5;

#[derive(Clone, Copy)]
pub struct Direction {
    /// In degrees clockwise from north.
    pub angle: f64,
    pub tolerance: f64,
}

#[derive(Clone, Copy)]
pub struct Binning {
    pub cutoff: f64,
    pub width: f64,
    /// Cressie and Hawkins' estimator (1980, Mathematical Geology 12, 115-125).
    pub is_robust: bool,
    /// Sites are longitudes and latitudes, and distances kilometres.
    pub is_on_earth: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Bin {
    pub direction: Option<f64>,
    pub pairs: f64,
    pub distance: f64,
    pub gamma: f64,
}

/// The count of pairs, and the sums of their distances and of their differences; the fourth fills out a vector.
type Sums = [f64; 4];

/// Along the WGS 84 ellipsoid, in kilometres (Meeus 1998, Astronomical Algorithms, ch. 11).
pub fn distance_on_earth(a: Site, b: Site) -> f64 {
    const RADIUS: f64 = 6378.137;
    const FLATTENING: f64 = 1.0 / 298.257_223_563;
    let [f, g, l] = [a[1] + b[1], a[1] - b[1], a[0] - b[0]].map(|degrees| (degrees / 2.0).to_radians().sin().powi(2));
    let (s, c) = (g * (1.0 - l) + (1.0 - f) * l, (1.0 - g) * (1.0 - l) + f * l);
    if s == 0.0 {
        return 0.0;
    }
    let half_arc = s.sqrt().atan2(c.sqrt());
    let r = (s * c).sqrt() / half_arc;
    let correction =
        (3.0 * r - 1.0) / (2.0 * c.max(1e-30)) * f * (1.0 - g) - (3.0 * r + 1.0) / (2.0 * s) * (1.0 - f) * g;
    2.0 * half_arc * RADIUS * (1.0 + FLATTENING * correction)
}

impl Binning {
    /// The east and north parts of the step between two sites, and its length.
    #[inline(always)]
    fn lag_on_earth(a: Site, b: Site) -> [f64; 3] {
        let (east, north) =
            (((b[0] - a[0] + 180.0).rem_euclid(360.0) - 180.0) * ((a[1] + b[1]) / 2.0).to_radians().cos(), b[1] - a[1]);
        let distance = distance_on_earth(a, b);
        let scale = distance / east.hypot(north).max(f64::MIN_POSITIVE);
        [east * scale, north * scale, distance]
    }

    /// Sums each pair within the cutoff into the bin that `classify` gives its lag; one past the last is no bin.
    fn sum_pairs(
        &self,
        groups: &[(Vec<Site>, Vec<f64>)],
        bins: usize,
        progress: &Progress,
        classify: impl Fn([f64; 3]) -> i32 + Sync + Copy,
    ) -> Result<Vec<Sums>> {
        let mut total = vec![[0.0; 4]; bins];
        let stretch = if self.is_on_earth { [0.0, LEAST_KM_A_DEGREE_NORTH] } else { [1.0; 2] };
        for (sites, values) in groups {
            let tree = Tree::new(sites, LEAF);
            let [east, north] = [0, 1].map(|k| tree.sites.iter().map(|site| site.0[k]).collect::<Vec<_>>());
            let (z, leaves): (Vec<f64>, _) =
                (tree.sites.iter().map(|site| values[site.1]).collect(), tree.leaves(|_| true));
            let part = |first: usize| {
                let mut sums = vec![[0.0; 4]; (bins + 1) * COPIES];
                for (node, own) in leaves.iter().skip(first).step_by(PARTS) {
                    for (_, other) in tree.leaves(|(other, range)| {
                        range.end > own.start && tree.are_within(*node, *other, self.cutoff, stretch)
                    }) {
                        for i in own.clone() {
                            let later = other.start.max(i + 1).min(other.end)..other.end;
                            let (from, others) =
                                ([east[i], north[i], z[i]], [&east[later.clone()], &north[later.clone()], &z[later]]);
                            vectorized(
                                #[inline(always)]
                                || self.add_pairs(from, others, classify, &mut sums),
                            );
                        }
                    }
                    progress.advance(own.len())?;
                }
                Ok(sums)
            };
            for sums in (0..PARTS.min(leaves.len())).into_par_iter().map(part).collect::<Result<Vec<_>>>()? {
                for (total, copies) in total.iter_mut().zip(sums.chunks(COPIES)) {
                    copies.iter().for_each(|copy| *total = std::array::from_fn(|k| total[k] + copy[k]));
                }
            }
        }
        Ok(total)
    }

    /// In separate loops, so that all but the last use vector instructions.
    #[inline(always)]
    fn add_pairs(
        &self,
        [x, y, z]: [f64; 3],
        [east, north, values]: [&[f64]; 3],
        classify: impl Fn([f64; 3]) -> i32,
        sums: &mut [Sums],
    ) {
        let (mut bins, mut distances, mut differences) = ([-1_i32; LEAF], [0.0; LEAF], [0.0; LEAF]);
        let places = bins.iter_mut().zip(&mut distances).zip(east.iter().zip(north));
        if self.is_on_earth {
            for ((bin, distance), (&east, &north)) in places {
                let lag = Binning::lag_on_earth([x, y], [east, north]);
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
        // A leaf is small, so most often its pairs fall in a few bins, and a masked sum for each beats scattering them.
        let (mut low, mut high) = (i32::MAX, 0);
        for &bin in &bins[..values.len()] {
            (low, high) = (low.min(bin), high.max(bin));
        }
        if high - low < FEW_BINS {
            for wanted in low..=high.min((sums.len() / COPIES) as i32 - 2) {
                let mut lanes = [[0.0; LANES]; 3];
                let chunks = bins
                    .as_chunks::<LANES>()
                    .0
                    .iter()
                    .zip(distances.as_chunks::<LANES>().0)
                    .zip(differences.as_chunks::<LANES>().0);
                for ((bins, distances), differences) in chunks.take(values.len().div_ceil(LANES)) {
                    for lane in 0..LANES {
                        let share = if bins[lane] == wanted { 1.0 } else { 0.0 };
                        lanes[0][lane] += share;
                        lanes[1][lane] += share * distances[lane];
                        lanes[2][lane] += share * differences[lane];
                    }
                }
                let sum = &mut sums[wanted as usize * COPIES];
                for (sum, [a, b, c, d, e, f, g, h]) in sum.iter_mut().zip(lanes) {
                    *sum += ((a + e) + (c + g)) + ((b + f) + (d + h));
                }
            }
            return;
        }
        for (pair, ((&bin, distance), difference)) in
            bins[..values.len()].iter().zip(distances).zip(differences).enumerate()
        {
            let sum = &mut sums[bin as usize * COPIES + pair % COPIES];
            *sum = [sum[0] + 1.0, sum[1] + distance, sum[2] + difference, sum[3] + 0.0];
        }
    }

    fn gamma(&self, [pairs, _, differences, _]: Sums) -> f64 {
        if self.is_robust {
            (differences / pairs).powi(4) / (0.457 + 0.494 / pairs) / 2.0
        } else {
            differences / pairs / 2.0
        }
    }
}

/// A whole number from 0 to 2^31 as an integer, by a route that vector instructions have.
#[inline(always)]
fn whole(value: f64) -> i32 {
    (value + ROUNDER).to_bits() as i32
}

/// The bins that hold pairs. Pairs are taken within each group of sites and values.
pub fn sample_variogram(
    groups: &[(Vec<Site>, Vec<f64>)],
    binning: &Binning,
    directions: &[Direction],
    progress: &Progress,
) -> Result<Vec<Bin>> {
    let (count, mut bins) = ((binning.cutoff / binning.width).ceil(), Vec::new());
    let (cutoff, width) = (binning.cutoff, binning.width);
    let per_width = width.recip();
    let by_distance = move |distance: f64| {
        // A product is quicker than a quotient, and the comparison puts a distance on an edge right.
        let edge = (distance * per_width + ROUNDER) - ROUNDER;
        let bin = if distance <= edge * width && edge > 0.0 { edge - 1.0 } else { edge };
        if distance <= cutoff && bin < count {
            bin
        } else if distance <= cutoff {
            count - 1.0
        } else {
            count
        }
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
                move |lag| whole(by_distance(lag[2])),
            )?,
        );
    }
    for Direction { angle, tolerance } in directions {
        // A lag on the very edge of the sector, as on a grid, is inside it whichever way its angle was rounded.
        let ((sin, cos), least) = (angle.to_radians().sin_cos(), tolerance.to_radians().cos() - 1e-12);
        let classify = move |[east, north, distance]: [f64; 3]| {
            whole(if (east * sin + north * cos).abs() >= least * distance { by_distance(distance) } else { count })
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
    let (reach, Binning { cutoff, width, .. }) = ((binning.cutoff / binning.width).ceil(), *binning);
    let side = 2.0 * reach + 1.0;
    let cell = move |part: f64| (part / width).round_ties_even() + reach;
    progress.stage("pairing", groups.iter().map(|group| group.0.len()).sum());
    let classify = move |[east, north, distance]: [f64; 3]| {
        whole(if distance <= cutoff { cell(north) * side + cell(east) } else { side * side })
    };
    let sums = binning.sum_pairs(groups, (side * side) as usize, progress, classify)?;
    // Each pair was met in one order; the other order is the opposite cell.
    let both = sums.iter().zip(sums.iter().rev()).map(|(a, b)| std::array::from_fn(|k| a[k] + b[k])).enumerate();
    let lag = |index: usize| [index as f64 % side, (index as f64 / side).floor()].map(|place| (place - reach) * width);
    Ok(both
        .filter(|(_, sums): &(usize, Sums)| sums[0] > 0.0)
        .map(|(index, sums)| (lag(index), sums[0], binning.gamma(sums)))
        .collect())
}
