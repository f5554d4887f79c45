//! The shape of a sample: its histogram, kernel density and box plot. None of them sorts the values.

use super::distributions::normal_density;
use super::summary::{quantile, range, spaced, variance};

/// A value this near to a break, in bin widths, is on it: 0.1 + 0.2 belongs with 0.3.
const BREAK_TOLERANCE: f64 = 1e-7;

/// Bins of one width, with breaks at its multiples. Each holds its right end, and the first also its left.
#[derive(Clone, Copy, Debug)]
pub struct Bins {
    pub width: f64,
    /// The lowest break, in widths.
    first: f64,
    pub count: usize,
}

impl Bins {
    /// The width of 1, 2 or 5 times a power of ten that gives about as many bins as Sturges' rule (1926, JASA 21,
    /// 65-66), leaning to the wider of two, as R's `pretty` does.
    pub fn round_width((low, high): (f64, f64), n: usize) -> f64 {
        let wanted = ((n as f64).log2() + 1.0).ceil();
        let rough = match high / wanted - low / wanted {
            0.0 if low == 0.0 => 1.0,
            0.0 => low.abs() / 10.0,
            rough => rough,
        };
        let power = 10_f64.powi(rough.log10().floor() as i32);
        let steps = [(7.0, 10.0), (2.8, 5.0), (1.4, 2.0)];
        power * steps.into_iter().find(|(from, _)| rough / power > *from).map_or(1.0, |(_, multiple)| multiple)
    }

    /// The bins of this width that cover a range. `None` if that takes more than `most` bins.
    pub fn covering((low, high): (f64, f64), width: f64, most: usize) -> Option<Bins> {
        let last = (high / width - BREAK_TOLERANCE).ceil();
        let first = (low / width + BREAK_TOLERANCE).floor().min(last - 1.0);
        let count = last - first;
        (count <= most as f64).then_some(Bins { width, first, count: (count as usize).max(1) })
    }

    pub fn breaks(&self) -> Vec<f64> {
        // Dividing by 10 gives the double nearest to 0.3, which multiplying by 0.1 does not.
        let per_unit = 1.0 / self.width;
        let at = |widths: f64| if per_unit.fract() == 0.0 { widths / per_unit } else { widths * self.width };
        (0..=self.count).map(|index| at(self.first + index as f64)).collect()
    }

    /// The count in each bin. Missing values are skipped.
    pub fn counts(&self, values: &[f64]) -> Vec<usize> {
        let mut counts = vec![0; self.count];
        for value in values.iter().filter(|value| !value.is_nan()) {
            counts[((value / self.width - self.first - BREAK_TOLERANCE) as usize).min(self.count - 1)] += 1;
        }
        counts
    }
}

/// A Gaussian kernel estimate, on the grid that R's `density` uses.
pub struct Density {
    pub bandwidth: f64,
    /// Whether the grid was too coarse for `bandwidth`, so that a wider one was used.
    pub is_blurred: bool,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Density {
    const POINTS: usize = 512;
    /// The values are shared out between so many bins for each point of the grid.
    const BINS_A_POINT: usize = 8;

    /// The estimate by Silverman's rule of thumb (1986, Density Estimation, eq. 3.31) and linear binning (Wand 1994,
    /// JCGS 3, 433-445). `None` unless the values vary.
    pub fn new(mut present: Vec<f64>) -> Option<Density> {
        let n = present.len() as f64;
        let (low, high) = range(&present);
        let sd = variance(&present).sqrt();
        let robust = (quantile(&mut present, 0.75) - quantile(&mut present, 0.25)) / 1.34;
        let bandwidth = 0.9 * if robust > 0.0 { sd.min(robust) } else { sd } * n.powf(-0.2);
        let finest = (high - low) / (2 * Self::POINTS) as f64;
        let used = bandwidth.max(finest);
        let from = low - 3.0 * used;
        let to = high + 3.0 * used;
        let bins = (Self::POINTS - 1) * Self::BINS_A_POINT;
        let step = (to - from) / bins as f64;
        if !(low < high && step.is_normal()) {
            return None;
        }
        let mut masses = vec![0.0; bins + 1];
        for place in present.iter().map(|value| (value - from) / step) {
            let below = (place as usize).min(bins - 1);
            masses[below] += 1.0 - (place - below as f64);
            masses[below + 1] += place - below as f64;
        }
        let kernel: Vec<f64> = (0..=bins).map(|apart| normal_density(apart as f64 * step / used) / used / n).collect();
        let density_at = |at: usize| masses.iter().enumerate().map(|(bin, mass)| mass * kernel[bin.abs_diff(at)]).sum();
        let y = (0..=bins).step_by(Self::BINS_A_POINT).map(density_at).collect();
        Some(Density { bandwidth, is_blurred: used > bandwidth, x: spaced(from, to, Self::POINTS), y })
    }
}

/// Tukey's box plot (1977, Exploratory Data Analysis, 2C): the lower whisker, lower hinge, median, upper hinge and
/// upper whisker. Whiskers end at the farthest values within 1.5 box lengths of the box. Reorders `present`.
pub fn box_statistics(present: &mut [f64]) -> [f64; 5] {
    let n = present.len();
    if n == 0 {
        return [f64::NAN; 5];
    }
    let mut ranked = |rank: usize| *present.select_nth_unstable_by(rank, f64::total_cmp).1;
    // Twice the 0-based rank, which may end in a half.
    let hinge = (n - 1) / 2;
    let [lower, median, upper] = [hinge, n - 1, 2 * (n - 1) - hinge].map(|twice| match twice % 2 {
        0 => ranked(twice / 2),
        _ => ranked(twice / 2).midpoint(ranked(twice / 2 + 1)),
    });
    let fences = lower - 1.5 * (upper - lower)..=upper + 1.5 * (upper - lower);
    let inside = present.iter().filter(|value| fences.contains(*value));
    let (low, high) = inside.fold((f64::NAN, f64::NAN), |(low, high), &value| (low.min(value), high.max(value)));
    [low, lower, median, upper, high]
}
