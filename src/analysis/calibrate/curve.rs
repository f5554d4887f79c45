//! A fit and its band along one predictor, on the scale of the link, and the search for where they reach a value.

use std::ops::Range;

use crate::analysis::held::{Held, like};
use crate::data::{Column, Dataset};
use crate::error::Result;
use crate::model::{Interval, Model, Prediction};
use crate::num::summary::{range, sorted, spaced};
use crate::progress::Progress;

/// Points over the data, at even steps and, for positive values, at even ratios.
const INNER_POINTS: usize = 256;
/// Beyond the data each step is this many times the last, which takes `OUTER_POINTS` to a million times their span.
const GROWTH: f64 = 1.1;
const OUTER_POINTS: i32 = 200;
/// Halving a step of the grid this often leaves only rounding error.
const HALVINGS: usize = 50;

pub(super) struct Curve<'a> {
    model: &'a Model,
    x: &'a Column,
    pub held: Held,
    interval: Interval,
    level: f64,
    /// The least and the greatest value of the predictor in the sample.
    pub span: (f64, f64),
    /// Rising values of the predictor, over the data and as far beyond as the model is defined.
    grid: Vec<f64>,
    /// The fit and the ends of its band at each value of `grid`.
    lines: Vec<[f64; 3]>,
    /// The part of `grid` that lies over the data.
    inner: Range<usize>,
}

/// Two values of the predictor between which a line reaches `target`.
pub(super) struct Bracket {
    ends: [f64; 2],
    target: f64,
}

/// How far `target` lies outside the band; negative within it.
pub(super) fn distance_from_band([_, lower, upper]: [f64; 3], target: f64) -> f64 {
    (lower - target).max(target - upper)
}

impl<'a> Curve<'a> {
    pub fn new(
        model: &'a Model,
        x: &'a Column,
        held: Held,
        (interval, level): (Interval, f64),
        progress: &Progress,
    ) -> Result<Curve<'a>> {
        let seen = model.sample.rows.try_pick(&x.values.as_numbers().cloned().unwrap_or_default(), progress)?;
        let (low, high) = range(&seen);
        let least_positive = seen.iter().filter(|&&x| x > 0.0).fold(high, |least, &x| least.min(x));
        let by_ratio = spaced((least_positive / 1e3).ln(), high.ln(), INNER_POINTS).into_iter().map(f64::exp);
        let inner = spaced(low, high, INNER_POINTS).into_iter().chain(by_ratio).filter(|&x| low < x && x < high);
        let inner = sorted(inner.chain([low, high]).collect());
        let reaches = (1..=OUTER_POINTS).map(|step| (high - low) * (GROWTH.powi(step) - 1.0) / 100.0);
        // A curve in log(x) has all of its lower tail between the data and zero.
        let to_zero = (1..=OUTER_POINTS).map(|step| low / GROWTH.powi(step)).filter(|_| low > 0.0);
        let mut below = sorted(reaches.clone().map(|reach| low - reach).chain(to_zero).collect());
        below.reverse();
        let above: Vec<f64> = reaches.map(|reach| high + reach).collect();

        let mut curve = Curve {
            model,
            x,
            held,
            interval,
            level,
            span: (low, high),
            grid: Vec::new(),
            lines: Vec::new(),
            inner: 0..0,
        };
        let is_defined = |&x: &f64| curve.predict(&[x], progress).is_ok();
        let below = &below[..below.partition_point(is_defined)];
        let above = &above[..above.partition_point(is_defined)];
        curve.inner = below.len()..below.len() + inner.len();
        curve.grid = below.iter().rev().chain(&inner).chain(above).copied().collect();
        curve.lines = curve.lines_at(&curve.grid, progress)?;
        Ok(curve)
    }

    /// The prediction on the scale of the link, at these values of the predictor.
    pub fn predict(&self, x: &[f64], progress: &Progress) -> Result<Prediction> {
        let mut rows = Dataset::new("grid", vec![Column::new(&self.x.name, like(&self.x.values, x.to_vec()))]);
        self.held.set_in(&mut rows);
        self.model.predict_link(Some(&rows), self.interval, self.level, progress)
    }

    fn lines_at(&self, x: &[f64], progress: &Progress) -> Result<Vec<[f64; 3]>> {
        let Prediction { fit, lower, upper, .. } = self.predict(x, progress)?;
        Ok((0..x.len()).map(|row| [fit[row], lower[row], upper[row]]).collect())
    }

    /// False where the data do not determine the fit, as in an empty cell.
    pub fn is_estimable(&self) -> bool {
        self.lines[self.inner.clone()].iter().all(|[fit, ..]| !fit.is_nan())
    }

    /// Each crossing of the fit over the data. With none there, the nearest on each side of them.
    pub fn fit_brackets(&self, target: f64) -> Vec<Bracket> {
        let gap = |index: usize| self.lines[index][0] - target;
        let crosses =
            |&step: &usize| (gap(step) + gap(step + 1)).is_finite() && (gap(step) > 0.0) != (gap(step + 1) > 0.0);
        let mut steps: Vec<usize> = (self.inner.start..self.inner.end - 1).filter(crosses).collect();
        if steps.is_empty() {
            steps.extend((0..self.inner.start).rfind(crosses));
            steps.extend((self.inner.end - 1..self.grid.len() - 1).find(crosses));
        }
        steps.into_iter().map(|step| Bracket { ends: [self.grid[step], self.grid[step + 1]], target }).collect()
    }

    /// The first place beyond `estimate` where the band leaves `target`, if it does before the model ends.
    pub fn band_bracket(&self, estimate: f64, target: f64, is_upwards: bool) -> Option<Bracket> {
        let distance = |index: usize| distance_from_band(self.lines[index], target);
        let has_left = |&index: &usize| distance(index) > 0.0 || distance(index).is_nan();
        let next = self.grid.partition_point(|&x| x <= estimate);
        let (outside, inside) = match is_upwards {
            true => (next..self.grid.len()).find(has_left).map(|index| (index, self.grid[index - 1].max(estimate)))?,
            false => {
                let index = (0..next).rfind(has_left)?;
                (index, self.grid.get(index + 1).map_or(estimate, |x| x.min(estimate)))
            }
        };
        (distance(outside) > 0.0).then(|| Bracket { ends: [self.grid[outside], inside], target })
    }

    /// Where `gap` of the lines and the target changes sign in each bracket, by bisection of all at once. NaN where it
    /// does so by a jump or at a pole.
    pub fn roots(&self, brackets: &[Bracket], gap: fn([f64; 3], f64) -> f64, progress: &Progress) -> Result<Vec<f64>> {
        /// A root leaves far less than this share of the gaps at its bracket's ends.
        const CLOSED: f64 = 1e-3;
        if brackets.is_empty() {
            return Ok(Vec::new());
        }
        let gaps_at = |x: &[f64]| -> Result<Vec<f64>> {
            let lines = self.lines_at(x, progress)?;
            Ok(lines.into_iter().zip(brackets).map(|(lines, bracket)| gap(lines, bracket.target)).collect())
        };
        let mut ends = [0, 1].map(|end| brackets.iter().map(|bracket| bracket.ends[end]).collect::<Vec<f64>>());
        let first_gaps = [gaps_at(&ends[0])?, gaps_at(&ends[1])?];
        let mut gaps = Vec::new();
        let mut middles = Vec::new();
        for _ in 0..HALVINGS {
            middles = ends[0].iter().zip(&ends[1]).map(|(a, b)| a.midpoint(*b)).collect();
            gaps = gaps_at(&middles)?;
            for (index, &middle) in middles.iter().enumerate() {
                ends[usize::from((gaps[index] > 0.0) != (first_gaps[0][index] > 0.0))][index] = middle;
            }
        }
        let is_root = |i: usize| gaps[i].abs() <= CLOSED * (first_gaps[0][i].abs() + first_gaps[1][i].abs());
        Ok((0..brackets.len()).map(|index| if is_root(index) { middles[index] } else { f64::NAN }).collect())
    }
}
