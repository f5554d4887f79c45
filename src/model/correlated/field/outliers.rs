//! Finds the few plots whose trait is grossly unlike what all others predict.

use super::Adjusted;
use super::adjust::Kept;
use super::parameters::Parameters;
use super::plots::Plots;
use crate::num::summary::{median, order};

/// Past this share, the trouble is the distribution or the scale, not some plots.
const MOST_SHARE: f64 = 0.05;
/// The radius of a neighbourhood, in plots. An outlier makes its neighbours look wrong too, so they wait for the next
/// round.
const NEIGHBOURHOOD: f64 = 2.5;

/// The new outliers, as indices into all plots, with their standardized deletion residuals.
pub(super) fn find(kept: &Kept, adjusted: &Adjusted, plots: &Plots, limit: f64) -> Vec<(usize, f64)> {
    if limit.is_infinite() {
        return Vec::new();
    }
    let residuals = &adjusted.deletion_residuals;
    let Kept { plots: kept, gls, places: fields, .. } = kept;
    let mut places = vec![(0, [0.0; 2]); kept.len()];
    // How far a plot's value lies from the median of its field, once its location is allowed for.
    let mut deviations = vec![0.0; kept.len()];
    let y = &gls.sample.response.values;
    for (field, block) in fields.blocks.iter().enumerate() {
        let middle = median(&mut block.values(y));
        for (&row, &site) in block.rows.iter().zip(&block.sites) {
            (places[row], deviations[row]) = ((field, site), (y[row] - adjusted.location[row] - middle).abs());
        }
    }
    let spacing = Parameters::new(&fields.blocks, &fields.coordinates, 1, false).spacing;
    let are_linked = |a: usize, b: usize| {
        let is_close = (0..2).all(|axis| (places[a].1[axis] - places[b].1[axis]).abs() < NEIGHBOURHOOD * spacing[axis]);
        plots.entry(kept[a]) == plots.entry(kept[b]) || (places[a].0 == places[b].0 && is_close)
    };
    let room = ((MOST_SHARE * plots.row_numbers.len() as f64) as usize)
        .max(1)
        .saturating_sub(plots.row_numbers.len() - kept.len());
    let mut counts = vec![0; plots.entries.levels.len()];
    kept.iter().for_each(|&plot| counts[plots.entry(plot)] += 1);
    // A random entry's only plot may be far from the others because the entry is the best.
    let size = |(residual, &plot): (&f64, &usize)| {
        if residual.abs() > limit && counts[plots.entry(plot)] > 1 { -residual.abs() } else { 0.0 }
    };
    let sizes: Vec<f64> = residuals.iter().zip(kept).map(size).collect();
    let suspects = order(&sizes).into_iter().take_while(|&row| sizes[row] < 0.0).collect::<Vec<_>>();
    let mut found = Vec::new();
    for &row in &suspects {
        if found.len() < room && !found.iter().any(|&other| are_linked(row, other)) {
            // The two plots of an entry contradict each other equally; the one further from the median is blamed.
            let is_twin = |&&other: &&usize| {
                plots.entry(kept[other]) == plots.entry(kept[row]) && (sizes[other] / sizes[row] - 1.0).abs() < 1e-6
            };
            found.extend(suspects.iter().filter(is_twin).max_by(|&&a, &&b| deviations[a].total_cmp(&deviations[b])));
        }
    }
    found.into_iter().map(|row: usize| (kept[row], residuals[row])).collect()
}
