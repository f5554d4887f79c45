//! Averages over the rows of the mean at each level, or of its slope, with their derivatives by the coefficients.
//!
//! The mean is `h(eta)`. At a level its gradient is `h'(eta) x`. With `s` the slope of `eta` along a number, the mean's
//! slope is `h'(eta) s`, whose gradient is `h''(eta) s x + h'(eta) ds/db`.

use rayon::prelude::*;

use super::focus::{Factored, Focus, Variation};
use super::shifts::Shifts;
use crate::analysis::held::Held;
use crate::data::{Dataset, Rows};
use crate::error::Result;
use crate::model::{Linearized, Link, Model, Transform};
use crate::num::vector::{add_scaled, dot};
use crate::num::{RowBlocks, memory};
use crate::progress::Progress;

/// Few enough rows that their columns stay in the cache while each predictor is varied.
const CHUNK_ROWS: usize = 4_096;
const MOST_PARTS: usize = 32;
/// The parts together hold no more numbers than this, unless one alone does.
const MOST_ENTRIES: usize = 16_000_000;

#[derive(Clone)]
pub(super) struct Average {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// How many rows separation sends to the lower limit, and how many to the upper.
    pub at_limits: [usize; 2],
    /// Whether a term could not be worked out in some row, as the slope of `sqrt(x)` cannot at 0.
    pub is_undefined: bool,
}

pub(super) struct Averager<'a> {
    pub model: &'a Model,
    pub foci: &'a [Focus<'a>],
    /// The transform of the response, if the effects are taken back through it.
    pub transform: Option<&'a Transform>,
    /// Whether each row counts by its prior weight.
    pub is_weighted: bool,
    pub progress: &'a Progress,
}

impl Averager<'_> {
    /// Whether the mean is the predictor itself, so that the terms without the focus cancel.
    fn is_linear(&self) -> bool {
        self.model.link() == Link::Identity && self.transform.is_none() && !self.model.has_own_mean()
    }

    /// The foci whose averages need a pass over the rows, with their positions.
    fn varying(&self) -> impl Iterator<Item = (usize, &Focus<'_>)> {
        self.foci.iter().enumerate().filter(|(_, focus)| !self.is_linear() || focus.uniform.is_none())
    }

    fn zeros(&self) -> Vec<Vec<Average>> {
        let gradient = vec![0.0; self.model.gradient_length()];
        let zero = Average { value: 0.0, gradient, at_limits: [0; 2], is_undefined: false };
        self.foci.iter().map(|focus| vec![zero.clone(); focus.settings()]).collect()
    }

    /// For each focus and each of its settings, the average over `members`, which are positions in the sample.
    pub fn over(&self, members: &Rows, held: &Held) -> Result<Vec<Vec<Average>>> {
        let model = self.model;
        let entries = self.foci.iter().map(Focus::settings).sum::<usize>() * model.estimates.names.len();
        memory::require(4.0 * entries as f64, || "the effects of so many levels".into(), "name fewer predictors")?;
        let mut totals = self.zeros();
        for (averages, focus) in totals.iter_mut().zip(self.foci).filter(|_| self.is_linear()) {
            for (average, (value, gradient)) in averages.iter_mut().zip(focus.uniform.iter().flatten()) {
                average.value = *value;
                average.gradient.clone_from(gradient);
            }
        }
        if self.varying().next().is_none() {
            return Ok(totals);
        }

        let needed = match self.is_linear() && model.design().is_ok() {
            true => {
                let own = self.varying().map(|(_, focus)| focus.column.name.as_str());
                own.chain(self.varying().flat_map(|(_, focus)| focus.sources()).flat_map(|expr| expr.names())).collect()
            }
            false => model.row_columns(),
        };
        let data = model.data().only(needed);
        let weight = |index: usize| if self.is_weighted { model.sample.weight(index) } else { 1.0 };
        let total_weight: f64 = members.iter().map(weight).sum();
        let parts = (MOST_ENTRIES / entries.max(1)).clamp(1, MOST_PARTS);
        let part_rows = members.len().div_ceil(parts).next_multiple_of(CHUNK_ROWS);
        let sum_part = |part: usize| {
            let quiet = self.progress.quiet();
            let mut sums = self.zeros();
            for first in (part * part_rows..members.len().min((part + 1) * part_rows)).step_by(CHUNK_ROWS) {
                let chunk = (first..members.len().min(first + CHUNK_ROWS)).map(|place| members.get(place));
                let shares: Vec<f64> = chunk.clone().map(|index| weight(index) / total_weight).collect();
                let mut rows = data.try_take(&chunk.map(|index| model.sample.rows.get(index)).collect(), &quiet)?;
                held.set_in(&mut rows);
                self.add_rows(&rows, &shares, &mut sums, &quiet)?;
                self.progress.advance(shares.len())?;
            }
            Ok(sums)
        };
        let parts: Vec<_> =
            (0..members.len().div_ceil(part_rows)).into_par_iter().map(sum_part).collect::<Result<_>>()?;
        for part in &parts {
            totals.iter_mut().flatten().zip(part.iter().flatten()).for_each(|(total, own)| total.add(own));
        }
        for (averages, focus) in totals.iter_mut().zip(self.foci) {
            if let Some(shifts) = self.shifts(focus) {
                let at_points: Vec<_> =
                    averages[..shifts.count()].iter().map(|own| (own.value, own.gradient.clone())).collect();
                for (average, level) in averages.iter_mut().zip(focus.uniform.iter().flatten()) {
                    (average.value, average.gradient) = shifts.at_level(level, &at_points);
                }
            }
            let Some(factored) = self.factored(focus) else { continue };
            let others = averages[0].gradient.clone();
            for (level, average) in averages.iter_mut().enumerate() {
                average.gradient = factored.at_level(level, &others);
                average.value = dot(&average.gradient, &model.estimates.solution);
            }
        }
        Ok(totals)
    }

    fn factored<'f>(&self, focus: &'f Focus) -> Option<&'f Factored> {
        focus.factored.as_ref().filter(|_| self.is_linear())
    }

    fn shifts<'f>(&self, focus: &'f Focus) -> Option<&'f Shifts> {
        focus.shifts.as_ref().filter(|_| self.transform.is_none())
    }

    /// `h`, `h'` and `h''` at each value of the predictor. At an infinite one the mean has stopped moving.
    fn means(&self, predictor: &[f64]) -> Vec<[f64; 3]> {
        let link = self.model.link();
        let through_link = |&eta: &f64| {
            let mean = link.mean(eta);
            let bend = mean.slope * link.curvature(eta, mean).0;
            if eta.is_infinite() { [mean.mu, 0.0, 0.0] } else { [mean.mu, mean.slope, bend] }
        };
        let means: Vec<[f64; 3]> = predictor.iter().map(through_link).collect();
        let Some(transform) = self.transform else { return means };
        let originals = transform.invert_with_derivatives(&means.iter().map(|mean| mean[0]).collect::<Vec<_>>());
        let chained =
            |([y, dy, ddy], [_, slope, bend]): ([f64; 3], [f64; 3])| [y, dy * slope, ddy * slope * slope + dy * bend];
        originals.into_iter().zip(means).map(chained).collect()
    }

    fn add_rows(&self, rows: &Dataset, shares: &[f64], sums: &mut [Vec<Average>], progress: &Progress) -> Result<()> {
        let model = self.model;
        if model.has_own_mean() {
            return self.add_expectations(rows, shares, sums, progress);
        }
        let whole = (!self.is_linear()).then(|| model.linearize(rows, progress)).transpose()?;
        let predictor = whole.as_ref().map_or(vec![0.0; shares.len()], |whole| whole.predictor.clone());
        let observed = self.means(&predictor);
        let column = |means: &[[f64; 3]], order: usize| -> Vec<f64> {
            means.iter().zip(shares).map(|(mean, share)| mean[order] * share).collect()
        };
        let [slopes, bends] = [1, 2].map(|order| column(&observed, order));
        // The focus, the setting, and each row's factor in the gradient through the whole predictor.
        let mut pending: Vec<(usize, usize, Vec<f64>)> = Vec::new();
        for (index, focus) in self.varying() {
            if let Some(factored) = self.factored(focus) {
                // The first level's gradient gathers the mean row of the columns that the factor multiplies.
                let others: &dyn RowBlocks = &factored.others.matrix(&model.scope(rows, progress))?;
                add_scaled(&mut sums[index][0].gradient, 1.0, &others.transposed_times(|row| shares[row], progress)?);
                continue;
            }
            let is_slope = !matches!(focus.variation, Variation::Levels(..));
            let mut rest = predictor.clone();
            if !is_slope && whole.is_some() {
                add_scaled(&mut rest, -1.0, &focus.linearize(rows, progress)?.predictor);
            }
            let shifts = self.shifts(focus);
            for (setting, sum) in sums[index].iter_mut().enumerate().take(shifts.map_or(usize::MAX, Shifts::count)) {
                let part = shifts.map_or_else(|| focus.evaluate(setting, rows, progress), |own| Ok(own.part(setting)));
                let Ok(part) = part else {
                    progress.check()?;
                    sum.is_undefined = true;
                    continue;
                };
                let mut values: Vec<f64> = (0..shares.len()).map(|row| part.value(row)).collect();
                sum.is_undefined |= !dot(&values, shares).is_finite();
                let factors = if is_slope {
                    sum.value += dot(&slopes, &values);
                    part.add_gradient(&slopes, &mut sum.gradient, progress)?;
                    values.iter_mut().zip(&bends).for_each(|(value, bend)| *value *= bend);
                    values
                } else {
                    add_scaled(&mut values, 1.0, &rest);
                    if whole.is_some() && !model.has_only_finite_predictions() {
                        values = model.linearize(&focus.at_level(setting, rows), progress)?.predictor;
                        values.iter().filter(|eta| eta.is_infinite()).for_each(|&eta| {
                            sum.at_limits[usize::from(eta > 0.0)] += 1;
                        });
                    }
                    let means = self.means(&values);
                    let slopes = column(&means, 1);
                    sum.value += crate::num::summary::sum(&column(&means, 0));
                    part.add_gradient(&slopes, &mut sum.gradient, progress)?;
                    slopes
                };
                pending.extend(whole.as_ref().map(|_| (index, setting, factors)));
            }
        }
        whole.map_or(Ok(()), |whole| self.add_whole_gradient(&whole, &pending, sums, progress))
    }

    /// [`Averager::add_rows`] for a mean that is more than `h(eta)`. Its slope is a central difference.
    fn add_expectations(
        &self,
        rows: &Dataset,
        shares: &[f64],
        sums: &mut [Vec<Average>],
        progress: &Progress,
    ) -> Result<()> {
        for (focus, sums) in self.foci.iter().zip(sums) {
            for (setting, sum) in sums.iter_mut().enumerate() {
                for (moved, factors) in focus.differences(setting, rows, shares, progress)? {
                    let Ok((value, gradient)) = self.model.total_expectation(&moved, &factors, progress) else {
                        progress.check()?;
                        sum.is_undefined = true;
                        continue;
                    };
                    sum.add(&Average { value, gradient, at_limits: [0; 2], is_undefined: false });
                }
            }
        }
        Ok(())
    }

    /// Adds the gradients through the whole predictor, in one pass over its model matrix.
    fn add_whole_gradient(
        &self,
        whole: &Linearized,
        pending: &[(usize, usize, Vec<f64>)],
        sums: &mut [Vec<Average>],
        progress: &Progress,
    ) -> Result<()> {
        let zeros = || vec![vec![0.0; self.model.estimates.names.len()]; pending.len()];
        let gradients = whole.gradient.fold(1, progress, zeros, |gradients, block| {
            for ((.., factors), gradient) in pending.iter().zip(gradients) {
                block.add_rows(&factors[block.rows.clone()], gradient);
            }
        })?;
        for (&(index, setting, _), mut gradient) in pending.iter().zip(gradients.into_iter().flatten()) {
            // At a level, the focus's own terms have been added at their new values.
            if matches!(self.foci[index].variation, Variation::Levels(..)) {
                self.foci[index].clear_own(&mut gradient);
            }
            add_scaled(&mut sums[index][setting].gradient, 1.0, &gradient);
        }
        Ok(())
    }
}

impl Average {
    fn add(&mut self, other: &Average) {
        self.value += other.value;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.at_limits = [0, 1].map(|side| self.at_limits[side] + other.at_limits[side]);
        self.is_undefined |= other.is_undefined;
    }

    /// This average less the `reference`. Rows that both send to a limit cancel.
    pub fn less(mut self, reference: &Average) -> Average {
        self.value -= reference.value;
        add_scaled(&mut self.gradient, -1.0, &reference.gradient);
        self.at_limits = [0, 1].map(|side| self.at_limits[side].abs_diff(reference.at_limits[side]));
        self.is_undefined |= reference.is_undefined;
        self
    }
}
