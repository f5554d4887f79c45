//! Exact null distributions of Wilcoxon's statistics, without ties. Entry `w` of each is the probability of `w`.

use crate::error::Result;
use crate::progress::Progress;

/// The sum of the ranks that have a positive sign, among `n`.
pub fn signed_rank(n: usize, progress: &Progress) -> Result<Vec<f64>> {
    let mut density = vec![1.0];
    for rank in 1..=n {
        density.resize(density.len() + rank, 0.0);
        for sum in (0..density.len()).rev() {
            density[sum] = (density[sum] + sum.checked_sub(rank).map_or(0.0, |without| density[without])) / 2.0;
        }
        progress.check()?;
    }
    Ok(density)
}

/// The number of pairs in which a value of a sample of `m` exceeds one of a sample of `n`, by the recurrence of Mann and
/// Whitney (1947): the greatest value is of one sample or of the other.
pub fn rank_sum(m: usize, n: usize, progress: &Progress) -> Result<Vec<f64>> {
    let mut by_size = vec![vec![1.0]; m.min(n) + 1];
    for j in 1..=m.max(n) {
        for i in 1..by_size.len() {
            let share = i as f64 / (i + j) as f64;
            let mut density: Vec<f64> = by_size[i].iter().map(|p| p * (1.0 - share)).collect();
            density.resize(i * j + 1, 0.0);
            density[j..].iter_mut().zip(&by_size[i - 1]).for_each(|(sum, p)| *sum += share * p);
            by_size[i] = density;
        }
        progress.check()?;
    }
    Ok(by_size.pop().unwrap_or_default())
}
