//! The choice of the smooths' penalties by REML, with Newton's method on their logarithms (Wood 2011, JRSS B 73, 3-36).
//! It works on the `R` factor of a linear model, and so never passes over the rows.

use std::ops::Range;

use faer::{Mat, Side};

use crate::design::Smooth;
use crate::error;
use crate::error::Result;
use crate::num::RFactor;
use crate::num::dense::Cholesky;
use crate::num::descent::{Gradient, moved};
use crate::num::summary::{mean, range, spaced};
use crate::num::vector::{add_scaled, dot};

/// The search ends when a step would take less than this off the criterion, which is a deviance.
const CONVERGED: f64 = 1e-10;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 25;
const LONGEST_STEP: f64 = 3.0;
/// How far the log of a penalty may lie beyond those of its columns' information. At the top, the curve is straight.
const REACH: f64 = 17.0;
/// A curve that bends by fewer degrees of freedom than this, and is still straightening, is tried as a line.
const NEARLY_STRAIGHT: f64 = 0.05;

/// The penalty on each of `width` columns, from the log of each smooth's.
pub fn ridge(smooths: &[Smooth], logs: &[f64], width: usize) -> Vec<f64> {
    let mut ridge = vec![0.0; width];
    for (smooth, log) in smooths.iter().zip(logs) {
        smooth.penalized().iter().for_each(|&column| ridge[column] = log.exp());
    }
    ridge
}

/// A linear model in the penalized coefficients `b` alone, whose sum of squares is `rss + |z - Tb|²`.
pub struct WorkingModel {
    /// The `R` factor with the columns that have no penalty first, and the place of each in the model matrix.
    ordered: RFactor,
    order: Vec<usize>,
    /// `T`.
    root: Mat<f64>,
    information: Mat<f64>,
    /// `z`.
    effects: Vec<f64>,
    pub rss: f64,
    /// The degrees of freedom of the scale, unless that is known to be 1.
    pub df: Option<f64>,
    /// Each smooth's columns of `T`.
    blocks: Vec<Range<usize>>,
    /// The penalty on each smooth that `T` includes already.
    included: Vec<f64>,
    /// The gradient of the log determinant by `b`, where the rows' weights depend on their means.
    determinant_slope: Vec<f64>,
    /// The least and the greatest log of each penalty.
    pub bounds: Vec<(f64, f64)>,
    /// The log penalties that leave each smooth about half of its degrees of freedom.
    pub middle: Vec<f64>,
}

/// The model under given penalties.
pub struct Penalized {
    pub logs: Vec<f64>,
    /// Minus twice the restricted log likelihood, but for terms that no penalty changes.
    criterion: f64,
    /// `log |T'T + S| - log |S|`, for the penalty `S`.
    pub log_determinant: f64,
    /// The sum of squares, with the penalty.
    pub squares: f64,
    coefficients: Vec<f64>,
    factor: Cholesky,
}

impl WorkingModel {
    pub fn new(r_factor: &RFactor, smooths: &[Smooth], rows: Option<usize>) -> WorkingModel {
        let penalized: Vec<usize> = smooths.iter().flat_map(Smooth::penalized).copied().collect();
        let mut order: Vec<usize> = (0..r_factor.width()).filter(|column| !penalized.contains(column)).collect();
        let free = order.len();
        order.extend(&penalized);
        let ordered = r_factor.select(&order);
        let first = ordered.kept.partition_point(|&column| column < free);
        let root = Mat::from_fn(ordered.rank() - first, penalized.len(), |i, j| ordered.column(free + j)[first + i]);
        let information = root.transpose() * &root;
        let mut end = 0;
        let block = |smooth: &Smooth| {
            end += smooth.penalized().len();
            end - smooth.penalized().len()..end
        };
        let blocks: Vec<Range<usize>> = smooths.iter().map(block).collect();
        // Other terms may leave a column no information but rounding error, and separated rows none at all.
        let log_size = |j: usize| {
            let whole = ordered.column(free + j);
            information[(j, j)].max(1e-8 * dot(whole, whole)).max(1e-100).ln()
        };
        let sizes: Vec<Vec<f64>> = blocks.iter().map(|block| block.clone().map(log_size).collect()).collect();
        WorkingModel {
            effects: ordered.effects()[first..].to_vec(),
            rss: ordered.rss,
            bounds: sizes.iter().map(|own| range(own)).map(|(least, most)| (least - REACH, most + REACH)).collect(),
            middle: sizes.iter().map(|own| mean(own)).collect(),
            included: vec![0.0; blocks.len()],
            determinant_slope: vec![0.0; penalized.len()],
            df: rows.map(|rows| rows.saturating_sub(first) as f64),
            ordered,
            order,
            root,
            information,
            blocks,
        }
    }

    /// For an `R` factor that has these log penalties in it. None may then be smaller.
    pub fn including(mut self, logs: &[f64]) -> WorkingModel {
        self.included = logs.iter().map(|log| log.exp()).collect();
        self.bounds.iter_mut().zip(logs).for_each(|(bounds, &log)| bounds.0 = log);
        self
    }

    /// Takes in the gradient of the log determinant of the information, by all the coefficients.
    pub fn with_determinant_slope(mut self, slope: &[f64]) -> WorkingModel {
        let whitened = self.ordered.whiten(&Vec::from_iter(self.order.iter().map(|&column| slope[column])));
        self.determinant_slope = self.transposed_times(&whitened[self.free_rank()..]);
        self
    }

    /// The rank of the columns that have no penalty.
    pub fn free_rank(&self) -> usize {
        self.ordered.rank() - self.root.nrows()
    }

    /// The log determinant of the information of the columns that have no penalty.
    pub fn free_log_determinant(&self) -> f64 {
        let pivots = self.ordered.kept[..self.free_rank()].iter().enumerate();
        pivots.map(|(row, &column)| 2.0 * self.ordered.column(column)[row].abs().ln()).sum()
    }

    /// The sum of squares when every smooth is a straight line.
    pub fn straight_rss(&self) -> f64 {
        self.rss + dot(&self.effects, &self.effects)
    }

    fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.root.ncols()).map(|j| dot(self.root.col_as_slice(j), vector)).collect()
    }

    pub fn at(&self, logs: Vec<f64>) -> Option<Penalized> {
        let added = |smooth: usize| (logs[smooth].exp() - self.included[smooth]).max(0.0);
        let mut information = self.information.clone();
        for (smooth, block) in self.blocks.iter().enumerate() {
            block.clone().for_each(|j| information[(j, j)] += added(smooth));
        }
        let factor = Cholesky::new(information)?;
        let coefficients = factor.solve(self.transposed_times(&self.effects));
        let mut residuals = self.effects.clone();
        coefficients.iter().enumerate().for_each(|(j, b)| add_scaled(&mut residuals, -b, self.root.col_as_slice(j)));
        let mut squares = self.rss + dot(&residuals, &residuals);
        let mut log_determinant = factor.log_determinant();
        for (smooth, block) in self.blocks.iter().enumerate() {
            squares += added(smooth) * dot(&coefficients[block.clone()], &coefficients[block.clone()]);
            log_determinant -= block.len() as f64 * logs[smooth];
        }
        // Against the sum of squares of straight lines, the logarithm stays small and keeps its digits.
        let straight = self.straight_rss();
        let misfit = self.df.map_or(squares, |df| if straight > 0.0 { df * (squares / straight).ln() } else { 0.0 });
        let criterion = misfit + log_determinant + dot(&self.determinant_slope, &coefficients);
        criterion.is_finite().then_some(Penalized { logs, criterion, log_determinant, squares, coefficients, factor })
    }

    /// The degrees of freedom that each smooth has beyond its straight line.
    fn bends(&self, logs: &[f64], inverse: &Mat<f64>) -> Vec<f64> {
        let of_smooth =
            |(block, log): (&Range<usize>, &f64)| block.clone().map(|j| 1.0 - log.exp() * inverse[(j, j)]).sum::<f64>();
        self.blocks.iter().zip(logs).map(of_smooth).collect()
    }

    /// The largest change in a smooth's degrees of freedom between two sets of log penalties.
    fn distance(&self, from: &[f64], to: &[f64]) -> f64 {
        let bends = |logs: &[f64]| Some(self.bends(logs, &self.at(logs.to_vec())?.factor.inverse()));
        let largest =
            |(from, to): (Vec<f64>, Vec<f64>)| from.iter().zip(to).fold(0.0, |most, (a, b)| (a - b).abs().max(most));
        bends(from).zip(bends(to)).map_or(f64::INFINITY, largest)
    }

    /// The exact gradient and Hessian of the criterion by the log penalties, and [`WorkingModel::bends`].
    fn derivatives(&self, fit: &Penalized) -> (Vec<f64>, Mat<f64>, Vec<f64>) {
        let count = self.blocks.len();
        let inverse = fit.factor.inverse();
        let b = &fit.coefficients;
        let lambda: Vec<f64> = fit.logs.iter().map(|log| log.exp()).collect();
        // `u' S_k v`, for the penalty `S_k` of one smooth.
        let form =
            |k: usize, u: &[f64], v: &[f64]| lambda[k] * dot(&u[self.blocks[k].clone()], &v[self.blocks[k].clone()]);
        let change = |k: usize| {
            let mut change = vec![0.0; b.len()];
            self.blocks[k].clone().for_each(|j| add_scaled(&mut change, -lambda[k] * b[j], inverse.col_as_slice(j)));
            change
        };
        let changes: Vec<Vec<f64>> = (0..count).map(change).collect();
        let pull = fit.factor.solve(self.determinant_slope.clone());
        let bends = self.bends(&fit.logs, &inverse);
        // The first two derivatives of the misfit by the sum of squares.
        let (first, second) = match self.df {
            Some(_) if fit.squares == 0.0 => (0.0, 0.0),
            Some(df) => (df / fit.squares, -df / fit.squares / fit.squares),
            None => (1.0, 0.0),
        };
        let slope = |k: usize| first * form(k, b, b) - bends[k] + dot(&self.determinant_slope, &changes[k]);
        let gradient: Vec<f64> = (0..count).map(slope).collect();
        let curvature = |k: usize, l: usize| {
            let (rows, columns) = (&self.blocks[k], &self.blocks[l]);
            let shared = inverse.submatrix(rows.start, columns.start, rows.len(), columns.len()).squared_norm_l2();
            let own = if k == l { gradient[k] + rows.len() as f64 } else { 0.0 };
            own - lambda[k] * lambda[l] * shared
                + 2.0 * first * form(k, b, &changes[l])
                + second * form(k, b, b) * form(l, b, b)
                - form(k, &pull, &changes[l])
                - form(l, &pull, &changes[k])
        };
        let hessian = Mat::from_fn(count, count, curvature);
        (gradient, hessian, bends)
    }

    /// The criterion's gradient, and its Hessian with each eigenvalue replaced by its size.
    pub fn gradient(&self, fit: &Penalized) -> Option<Gradient> {
        let (gradient, hessian, _) = self.derivatives(fit);
        let eigen = hessian.is_all_finite().then(|| hessian.self_adjoint_eigen(Side::Lower).ok())??;
        let count = gradient.len();
        let root = Mat::from_fn(count, count, |i, k| eigen.U()[(i, k)] * eigen.S()[k].abs().max(1e-12).sqrt());
        Some(Gradient { gradient, curvature: &root * root.transpose(), is_rough: false })
    }

    /// The fit under the penalties that REML chooses. The criterion often has one minimum where a curve is straight and
    /// another where it bends, so each penalty is then tried over its whole range.
    pub fn choose(&self, start: &[f64]) -> Result<Penalized> {
        const TRIALS: usize = 8;
        const LEAST_GAIN: f64 = 1e-6;
        let mut fit = self.nearest_minimum(start)?;
        for (k, &(low, high)) in self.bounds.iter().enumerate() {
            let logs = spaced(low + REACH - 3.0, high - REACH + 1.0, TRIALS).into_iter().chain([high]);
            let trials = logs.filter_map(|log| self.at(moved(&fit.logs, &[(k, log.min(high).max(low) - fit.logs[k])])));
            let best = trials.min_by(|a, b| a.criterion.total_cmp(&b.criterion));
            if let Some(best) = best.filter(|best| best.criterion < fit.criterion - LEAST_GAIN) {
                fit = self.descend(best);
            }
        }
        Ok(fit)
    }

    fn nearest_minimum(&self, start: &[f64]) -> Result<Penalized> {
        // The criterion is level where a curve is straight, so a search could not leave such a start.
        let start = start.iter().zip(&self.bounds).map(|(log, (low, high))| log.min(high - REACH + 2.0).max(*low));
        let straight = || self.at(self.bounds.iter().map(|bounds| bounds.1).collect());
        let fit = self.at(start.collect()).or_else(straight).ok_or_else(|| {
            error!("the smooths cannot be fitted: their values are too large to compute with").hint("change the units")
        })?;
        Ok(self.descend(fit))
    }

    fn descend(&self, mut fit: Penalized) -> Penalized {
        let count = self.blocks.len();
        for _ in 0..MOST_ITERATIONS {
            let (gradient, hessian, bends) = self.derivatives(&fit);
            let is_free =
                |&k: &usize| fit.logs[k] < self.bounds[k].1 && (fit.logs[k] > self.bounds[k].0 || gradient[k] < 0.0);
            let free: Vec<usize> = (0..count).filter(is_free).collect();
            let step = newton_step(&gradient, &hessian, &free);
            let along = |share: f64| {
                let log = |k: usize| (fit.logs[k] + share * step[k]).min(self.bounds[k].1).max(self.bounds[k].0);
                Vec::from_iter((0..count).map(log))
            };
            let is_last = -dot(&gradient, &step) < CONVERGED;
            let is_straight =
                |k: usize| free.contains(&k) && bends[k] < NEARLY_STRAIGHT && gradient[k] < -bends[k] / 10.0;
            let straightened = (0..count).any(is_straight).then(|| {
                let log = |(k, log): (usize, f64)| if is_straight(k) { self.bounds[k].1 } else { log };
                along(1.0).into_iter().enumerate().map(log).collect()
            });
            let shares = std::iter::successors(Some(1.0), |share| Some(share / 2.0));
            let steps = shares.take(if is_last { 1 } else { MOST_HALVINGS }).map(along);
            let mut tried = straightened.into_iter().chain(steps).filter_map(|logs| self.at(logs));
            let Some(next) = tried.find(|next| next.criterion < fit.criterion) else { break };
            fit = next;
            if is_last {
                break;
            }
        }
        fit
    }
}

/// Newton's step in the `free` coordinates. Where the criterion is not convex, each eigenvalue gives way to its size.
fn newton_step(gradient: &[f64], hessian: &Mat<f64>, free: &[usize]) -> Vec<f64> {
    let mut step = vec![0.0; gradient.len()];
    let own = Mat::from_fn(free.len(), free.len(), |i, j| hessian[(free[i], free[j])]);
    let eigen = (!free.is_empty() && own.is_all_finite()).then(|| own.self_adjoint_eigen(Side::Lower));
    let Some(Ok(eigen)) = eigen else { return step };
    for (axis, curvature) in eigen.U().col_iter().zip(eigen.S().column_vector().iter()) {
        let slope: f64 = free.iter().zip(axis.iter()).map(|(&k, entry)| gradient[k] * entry).sum();
        let length = (-slope / curvature.abs().max(1e-12)).clamp(-LONGEST_STEP, LONGEST_STEP);
        free.iter().zip(axis.iter()).for_each(|(&k, entry)| step[k] += length * entry);
    }
    step
}

/// The log penalties of a fit under a family: those that REML chooses for the working model of the fit under those very
/// penalties (Gu 1992, JCGS 1, 169-179). They are found to within `tolerance` degrees of freedom.
pub fn iterate(
    mut logs: Vec<f64>,
    tolerance: f64,
    mut working_model: impl FnMut(&[f64]) -> Result<WorkingModel>,
) -> Result<Vec<f64>> {
    const MOST_ROUNDS: usize = 200;
    /// Near separation the penalties can circle for longer than this. Their steps then shrink until they settle.
    const FREE_ROUNDS: usize = 30;
    let mut least = None;
    let mut last = vec![0.0; logs.len()];
    let mut shares = vec![1.0; logs.len()];
    for round in 0..MOST_ROUNDS {
        let mut working = working_model(&logs)?;
        // As rows come near to separation their weights vanish, and the bounds would follow them for ever.
        let least: &Vec<(f64, f64)> = least.get_or_insert_with(|| working.bounds.clone());
        working.bounds.iter_mut().zip(least).for_each(|(own, first)| *own = (first.0, own.1.max(first.0 + REACH)));
        // Later rounds keep to one minimum, or they could leap between two for ever.
        let mut next = match round {
            0 => working.choose(&working.middle)?.logs,
            1 | 2 => working.choose(&logs)?.logs,
            _ => working.nearest_minimum(&logs)?.logs,
        };
        for k in 0..logs.len() {
            let step = next[k] - logs[k];
            // A penalty that swings back and forth takes ever shorter steps.
            if round > 2
                && step * last[k] < -0.5 * last[k] * last[k]
                && step.abs() > tolerance
                && next[k] < working.bounds[k].1
            {
                shares[k] /= 2.0;
            } else if round > FREE_ROUNDS {
                shares[k] *= 0.8;
            }
            (next[k], last[k]) = (logs[k] + shares[k] * step, step);
        }
        if working.distance(&logs, &next) < tolerance {
            return Ok(next);
        }
        logs = next;
    }
    Err(error!("the penalties of the smooths did not converge").hint("try a smaller k, or fewer smooths"))
}
