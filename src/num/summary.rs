//! Summaries of a sample, which take present values only, and give NaN for too few.

use rayon::prelude::*;

/// A sample smaller than this is sorted sooner than threads start.
const PARALLEL_SORT: usize = 50_000;

pub fn present(values: &[f64]) -> Vec<f64> {
    values.iter().copied().filter(|value| !value.is_nan()).collect()
}

/// Pairwise summation, whose error grows only with the logarithm of the length.
pub fn sum(values: &[f64]) -> f64 {
    if values.len() <= 64 {
        return values.iter().fold(0.0, |sum, value| sum + value);
    }
    let (front, back) = values.split_at(values.len() / 2);
    sum(front) + sum(back)
}

/// The mean in two passes: the second removes the rounding error of the first, so that equal values have exactly that
/// mean.
pub fn mean(values: &[f64]) -> f64 {
    let n = values.len() as f64;
    let rough = sum(values) / n;
    if rough.is_finite() { rough + values.iter().map(|value| value - rough).sum::<f64>() / n } else { rough }
}

pub fn sum_of_squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

pub fn variance(values: &[f64]) -> f64 {
    if values.len() < 2 { f64::NAN } else { sum_of_squares(values) / (values.len() - 1) as f64 }
}

/// The least and greatest values, passing over missing ones.
pub fn range(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::NAN, f64::NAN), |(low, high), &value| (low.min(value), high.max(value)))
}

pub fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    if values.len() < PARALLEL_SORT {
        values.sort_unstable_by(f64::total_cmp);
    } else {
        values.par_sort_unstable_by(f64::total_cmp);
    }
    values
}

/// The positions of the values from least to greatest; ties keep their order.
pub fn order(values: &[f64]) -> Vec<usize> {
    let mut keyed: Vec<(f64, usize)> = values.iter().map(|value| value + 0.0).zip(0..).collect();
    let compare = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    if values.len() < PARALLEL_SORT {
        keyed.sort_unstable_by(compare);
    } else {
        keyed.par_sort_unstable_by(compare);
    }
    keyed.into_iter().map(|(_, position)| position).collect()
}

/// The positions of the `count` greatest sizes, greatest first, passing over NaN.
pub fn greatest(sizes: impl IntoIterator<Item = f64>, count: usize) -> Vec<usize> {
    let mut best: Vec<(f64, usize)> = Vec::with_capacity(count + 1);
    for (position, size) in sizes.into_iter().enumerate() {
        if !size.is_nan() && (best.len() < count || best.last().is_some_and(|last| size > last.0)) {
            best.insert(best.partition_point(|other| other.0 >= size), (size, position));
            best.truncate(count);
        }
    }
    best.into_iter().map(|(_, position)| position).collect()
}

/// The sample quantile of type 7 in Hyndman and Fan (1996), R's default. Reorders `values`.
pub fn quantile(values: &mut [f64], p: f64) -> f64 {
    if values.is_empty() || !(0.0..=1.0).contains(&p) {
        return f64::NAN;
    }
    at_place(values, p * (values.len() - 1) as f64)
}

/// The value that would stand at `place` if they were sorted, or between its neighbours. Reorders `values`.
fn at_place(values: &mut [f64], place: f64) -> f64 {
    let (_, &mut below, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let next = if place.fract() == 0.0 { below } else { range(above).0 };
    if next == below { below } else { below + place.fract() * (next - below) }
}

pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// The least value, the quartiles and the greatest value.
pub fn five_numbers(values: &mut [f64]) -> [f64; 5] {
    let middle = median(values);
    if values.len() < PARALLEL_SORT {
        let (low, high) = range(values);
        return [low, quantile(values, 0.25), middle, quantile(values, 0.75), high];
    }
    // Finding the median has parted the values into halves.
    let last = (values.len() - 1) as f64;
    let (lower, upper) = values.split_at_mut(values.len().div_ceil(2));
    let passed = lower.len() as f64;
    let search = |half: &mut [f64], place: f64| (range(half), at_place(half, place));
    let ((below, first), (above, third)) =
        rayon::join(|| search(lower, 0.25 * last), || search(upper, 0.75 * last - passed));
    [below.0.min(above.0), first, middle, third, below.1.max(above.1)]
}

/// `count` evenly spaced values from `low` to `high`.
pub fn spaced(low: f64, high: f64, count: usize) -> Vec<f64> {
    let along = |step: usize| low + (high - low) * step as f64 / (count - 1) as f64;
    (0..count).map(|step| if step + 1 == count { high } else { along(step) }).collect()
}

/// How many values fall in each of `bins` equal bins from `low` to `high`. Values outside are left out.
pub fn histogram(values: &[f64], (low, high): (f64, f64), bins: usize) -> Vec<usize> {
    let mut counts = vec![0; bins];
    let per_unit = bins as f64 / (high - low);
    for value in values.iter().filter(|value| (low..=high).contains(*value)) {
        counts[(((value - low) * per_unit) as usize).min(bins - 1)] += 1;
    }
    counts
}

/// The area under a curve, by the trapezoidal rule. Values of `y` at the same `x` are averaged first, so that the order
/// of the rows does not matter.
pub fn area_under(x: &[f64], y: &[f64]) -> f64 {
    let point = |same: &[usize]| (x[same[0]], same.iter().map(|&i| y[i]).sum::<f64>() / same.len() as f64);
    let points: Vec<(f64, f64)> = order(x).chunk_by(|&a, &b| x[a] == x[b]).map(point).collect();
    points.windows(2).fold(0.0, |area, ends| area + (ends[1].0 - ends[0].0) * (ends[0].1 + ends[1].1) / 2.0)
}

/// The first and the last of the times that are finite.
pub fn span(times: &[f64]) -> (f64, f64) {
    range(&times.iter().copied().filter(|time| time.is_finite()).collect::<Vec<_>>())
}

/// Ranks from 1, with ties sharing their mean.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; values.len()];
    let mut before = 0;
    for tied in order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&position| ranks[position] = before as f64 + (tied.len() + 1) as f64 / 2.0);
        before += tied.len();
    }
    ranks
}

/// The values centred and scaled to length 1, so that the dot product of two such vectors is their correlation.
pub fn standardized(values: &[f64]) -> Vec<f64> {
    let mean = mean(values);
    let length = sum_of_squares(values).sqrt();
    values.iter().map(|value| (value - mean) / length).collect()
}

/// The rows where both are present.
pub fn complete_pairs(x: &[f64], y: &[f64]) -> (Vec<f64>, Vec<f64>) {
    x.iter().zip(y).filter(|(x, y)| !x.is_nan() && !y.is_nan()).unzip()
}

/// Pearson's correlation; NaN if either variable is constant.
pub fn correlation(x: &[f64], y: &[f64]) -> f64 {
    if x.len() < 2 { f64::NAN } else { super::vector::dot(&standardized(x), &standardized(y)).clamp(-1.0, 1.0) }
}

/// `value` rounded to `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// The fold of each of `rows` rows, at random and as evenly as can be.
pub fn assign_folds(rows: usize, folds: usize, seed: u64) -> Vec<usize> {
    use rand::seq::SliceRandom;
    let mut fold_of: Vec<usize> = (0..rows).map(|row| row % folds).collect();
    fold_of.shuffle(&mut <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(seed));
    fold_of
}
