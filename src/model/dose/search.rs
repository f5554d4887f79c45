//! The best curve through the mean response at each dose: the best points of a grid of slopes and midpoints, each
//! improved by damped Fisher scoring, which for least squares is Levenberg-Marquardt.

use faer::Mat;

use super::curve::{Curve, LOG_ED, LOWER, SLOPE, Shape, UPPER};
use crate::error::Result;
use crate::model::Family;
use crate::model::family::Mean;
use crate::num::RFactor;
use crate::num::summary::order;
use crate::num::vector::{dot, norm};
use crate::progress::Progress;

/// The grid's slopes, each times the range of the log doses: from a curve that the doses see a part of, to nearly a step.
const STEEPNESSES: [f64; 4] = [2.0, 6.0, 15.0, 45.0];
/// The grid's midpoints are at most this many within the doses, and these shares of their range beyond either end.
const MOST_MIDPOINTS: usize = 25;
const OUTSIDE: [f64; 2] = [0.15, 0.5];
/// The search sees no more doses than this. Only its best curve is taken to all of them.
const MOST_DOSES: usize = 60;
const MOST_ITERATIONS: usize = 200;
/// A step that would gain this share of the deviance is too small to take. `STALLED` is the share that is accepted
/// when rounding keeps steps from gaining.
const CONVERGED: f64 = 1e-13;
const STALLED: f64 = 1e-8;
/// A dose at which the curve is within this share of an asymptote says nothing about the slope.
const SATURATED: f64 = 1e-5;
/// A midpoint this many ranges of the log doses beyond them is on its way to infinity.
const FARTHEST: f64 = 8.0;

/// The rows of one dose.
#[derive(Clone, Copy)]
pub struct Dose {
    pub log: f64,
    pub mean: f64,
    pub weight: f64,
}

#[derive(Clone)]
pub struct Problem {
    pub shape: Shape,
    pub family: Family,
    /// In rising order, of which at least two are positive.
    pub doses: Vec<Dose>,
    /// The lower and the upper asymptote, where they are fixed.
    pub asymptotes: [Option<f64>; 2],
}

#[derive(Clone)]
pub struct Descent {
    pub curve: Curve,
    pub free: Vec<usize>,
    /// The deviance of the doses' means.
    pub deviance: f64,
    pub has_converged: bool,
}

/// The distinct doses, in rising order.
pub fn by_dose(logs: &[f64], y: &[f64], weight: impl Fn(usize) -> f64) -> Vec<Dose> {
    let rows: Vec<Dose> =
        order(logs).into_iter().map(|row| Dose { log: logs[row], mean: y[row], weight: weight(row) }).collect();
    rows.chunk_by(|a, b| a.log == b.log).map(|same| Dose { log: same[0].log, ..pooled(same) }).collect()
}

pub fn pooled(doses: &[Dose]) -> Dose {
    let total = |of: fn(&Dose) -> f64| doses.iter().map(|dose| dose.weight * of(dose)).sum::<f64>();
    let weight = total(|_| 1.0);
    Dose { log: total(|dose| dose.log) / weight, mean: total(|dose| dose.mean) / weight, weight }
}

impl Problem {
    pub fn control(&self) -> Option<&Dose> {
        self.doses.first().filter(|first| first.log.is_infinite())
    }

    pub fn positive(&self) -> &[Dose] {
        &self.doses[usize::from(self.control().is_some())..]
    }

    /// The logarithms of the least positive dose and of the greatest.
    pub fn range(&self) -> (f64, f64) {
        (self.positive()[0].log, self.doses[self.doses.len() - 1].log)
    }

    /// The asymptotes of a curve in this direction, where they are fixed. A proportion runs between 0 and 1, unless
    /// some respond at dose 0: that natural response is then estimated (Finney 1971, Probit Analysis, chapter 7).
    pub fn fixed(&self, falls: bool) -> [Option<f64>; 2] {
        let end = |side: usize| {
            let is_natural = falls == (side == 1) && self.control().is_some_and(|control| control.mean != side as f64);
            self.asymptotes[side].or((self.family.is_binomial() && !is_natural).then_some(side as f64))
        };
        [0, 1].map(end)
    }

    pub fn deviance(&self, mean: impl Fn(f64) -> Mean) -> f64 {
        self.doses.iter().map(|dose| dose.weight * self.family.deviance(dose.mean, mean(dose.log))).sum()
    }

    /// NaN for a curve that is not allowed.
    fn deviance_of(&self, curve: &Curve) -> f64 {
        let [_, lower, upper, _] = curve.values;
        let is_allowed = lower < upper && (!self.family.is_binomial() || (lower >= 0.0 && upper <= 1.0));
        if is_allowed { self.deviance(|log| curve.at(log).0) } else { f64::NAN }
    }

    /// The curve of this slope and midpoint, with its free asymptotes at their least squares, or at the natural response.
    fn start(&self, slope: f64, midpoint: f64) -> Curve {
        let curve = Curve::new(self.shape, 0.5, [slope, 0.0, 1.0, midpoint]);
        let mut products = [[0.0; 3]; 2];
        for dose in self.doses.iter().filter(|_| !self.family.is_binomial()) {
            let fallen = curve.fallen(dose.log);
            let row = [fallen.mu, fallen.complement, dose.mean];
            for (sums, own) in products.iter_mut().zip(row) {
                sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += dose.weight * own * other);
            }
        }
        let [[ll, lu, ly], [_, uu, uy]] = products;
        let natural = self.control().map_or(0.5, |control| control.mean.clamp(0.01, 0.99));
        let (lower, upper) = match self.fixed(slope > 0.0) {
            [lower, upper] if self.family.is_binomial() => (lower.unwrap_or(natural), upper.unwrap_or(natural)),
            [Some(lower), Some(upper)] => (lower, upper),
            [Some(lower), None] => (lower, (uy - lu * lower) / uu),
            [None, Some(upper)] => ((ly - lu * upper) / ll, upper),
            [None, None] => ((uu * ly - lu * uy) / (ll * uu - lu * lu), (ll * uy - lu * ly) / (ll * uu - lu * lu)),
        };
        curve.with_values([slope, lower, upper, midpoint])
    }

    /// The best curve, with its effective dose halfway. `None` if no curve is allowed.
    pub fn search(&self, progress: &Progress) -> Result<Option<Descent>> {
        if self.positive().len() > MOST_DOSES {
            let bins = self.positive().chunks(self.positive().len().div_ceil(MOST_DOSES)).map(pooled);
            let rough = Problem { doses: self.control().copied().into_iter().chain(bins).collect(), ..*self };
            return rough.search(progress)?.map(|best| self.descend(best.curve, progress)).transpose();
        }
        let (first, last) = self.range();
        let span = last - first;
        let within = self.positive().windows(2).flat_map(|pair| [pair[0].log, pair[0].log.midpoint(pair[1].log)]);
        let within = within.step_by((2 * self.positive().len()).div_ceil(MOST_MIDPOINTS)).chain([last]);
        let midpoints: Vec<f64> =
            within.chain(OUTSIDE.iter().flat_map(|share| [first - share * span, last + share * span])).collect();
        let mut best: Option<Descent> = None;
        for steepness in STEEPNESSES {
            let starts = midpoints
                .iter()
                .flat_map(|&midpoint| [1.0, -1.0].map(|sign| self.start(sign * steepness / span, midpoint)));
            let starts = starts.map(|curve| (self.deviance_of(&curve), curve)).filter(|start| start.0.is_finite());
            let Some((_, start)) = starts.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
            let new = self.descend(start, progress)?;
            let margin =
                |old: &Descent| if new.has_converged && !old.has_converged { 1.0 + STALLED } else { 1.0 - STALLED };
            if best.as_ref().is_none_or(|old| new.deviance < old.deviance * margin(old)) {
                best = Some(new);
            }
        }
        Ok(best)
    }

    /// Whether fewer than two doses lie on the curve's slope, so that a steeper one would do as well.
    pub fn is_step(&self, curve: &Curve) -> bool {
        let is_on_slope = |dose: &&Dose| (SATURATED..1.0 - SATURATED).contains(&curve.effect(dose.log));
        self.doses.iter().filter(is_on_slope).nth(1).is_none()
    }

    /// The weighted derivatives by the free parameters and the residuals, reduced to their `R` factor.
    fn linearized(&self, curve: &Curve, free: &[usize]) -> RFactor {
        let mut matrix = Mat::zeros(self.doses.len(), free.len() + 1);
        for (row, dose) in self.doses.iter().enumerate() {
            let (mean, derivatives) = curve.at(dose.log);
            let root = (dose.weight / self.family.variance(mean)).sqrt();
            let entries = free.iter().map(|&j| derivatives[j]).chain([self.family.residual(dose.mean, mean)]);
            entries.enumerate().filter(|_| root.is_finite()).for_each(|(j, entry)| matrix[(row, j)] = root * entry);
        }
        RFactor::new(matrix, vec![false; free.len()])
    }

    fn descend(&self, mut curve: Curve, progress: &Progress) -> Result<Descent> {
        const MOST_TRIES: i32 = 10;
        let fixed = self.fixed(curve.falls());
        let free: Vec<usize> =
            (SLOPE..=LOG_ED).filter(|&j| !(j == LOWER || j == UPPER) || fixed[j - LOWER].is_none()).collect();
        let (first, last) = self.range();
        let reach = first - FARTHEST * (last - first)..last + FARTHEST * (last - first);
        // A deviance this small is rounding error.
        let size: f64 = self.doses.iter().map(|dose| dose.weight * dose.mean * dose.mean).sum();
        let floor = size * if self.family.is_binomial() { 1e-14 } else { 1e-26 };
        let mut deviance = self.deviance_of(&curve);
        let mut damping = 1e-3_f64;
        let mut has_converged = false;
        for _ in 0..MOST_ITERATIONS {
            progress.check()?;
            if self.is_step(&curve) || !reach.contains(&curve.values[LOG_ED]) {
                has_converged = false;
                break;
            }
            let linear = self.linearized(&curve, &free);
            let gain = dot(linear.effects(), linear.effects());
            has_converged = linear.rank() == free.len() && gain <= STALLED * deviance + floor;
            if gain <= CONVERGED * deviance + floor {
                break;
            }
            let improved = (1..=MOST_TRIES).find_map(|tries| {
                let mut values = curve.values;
                free.iter().zip(damped_step(&linear, damping)).for_each(|(&j, step)| values[j] += step);
                let next = self.projected(curve.with_values(values));
                let own = if next.falls() == curve.falls() { self.deviance_of(&next) } else { f64::NAN };
                damping *= if own < deviance - gain / 4.0 {
                    0.1
                } else if own < deviance {
                    0.5
                } else {
                    3_f64.powi(tries)
                };
                damping = damping.max(1e-14);
                (own < deviance).then_some((next, own))
            });
            let Some(improved) = improved else { break };
            (curve, deviance) = improved;
        }
        Ok(Descent { curve, free, deviance, has_converged })
    }

    /// Variable projection: under least squares, the asymptotes are solved for at each step.
    fn projected(&self, curve: Curve) -> Curve {
        if self.family.is_binomial() { curve } else { self.start(curve.values[SLOPE], curve.values[LOG_ED]) }
    }
}

/// Marquardt's step, which shrinks each parameter in proportion to the norm of its column.
fn damped_step(linear: &RFactor, damping: f64) -> Vec<f64> {
    let width = linear.width();
    let entry = |i: usize, j: usize| match i.checked_sub(linear.rank()) {
        None => linear.column(j)[i],
        Some(own) if own == j => damping.sqrt() * norm(linear.column(j)),
        Some(_) => 0.0,
    };
    linear.with_root(Mat::from_fn(linear.rank() + width, width + 1, entry)).solution()
}
