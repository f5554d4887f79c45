//! The lasso of any exponential family, and of more columns than rows, by proximal Newton steps (Lee, Sun and Saunders
//! 2014, SIAM J. Optim. 24, 1420-1443). The whole fit and those of the folds advance together, so that one pass over the
//! data gives the scores of all. A Hessian is kept for as long as its steps gain quickly.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use rayon::prelude::*;

use super::path::{ALONG_PATH, Point, Problem, REPORTED, Solver, tolerance};
use super::working_set::{WorkingSet, likely_columns};
use crate::error;
use crate::error::Result;
use crate::num::elastic_net::ElasticNet;
use crate::num::summary::{mean, sum};
use crate::num::vector::{add_scaled, dot};

const BLOCK_ROWS: usize = 256;
const PARTS: usize = 8;
/// The most passes at one lambda.
const MOST_PASSES: usize = 300;
/// After this many, rounding error in the objective may be hiding the gains, and [`ATTAINABLE`] of the scores' size will do.
const PATIENCE: usize = 60;
const ATTAINABLE: f64 = 1e-7;
/// A step that leaves more than this share of the violation calls for a new Hessian.
const SLOW: f64 = 0.25;
const ROUNDING: f64 = 1e-12;

pub struct Newton<'a> {
    problem: &'a Problem<'a>,
    /// The standardized columns.
    x: Mat<f64>,
    null: Point,
    largest_score: f64,
    /// The root mean square of the rows' scores in the null fit.
    score_size: f64,
}

/// A fit on its way along the path: to all rows, or to those outside a fold.
struct Walker<'a> {
    /// The rows' weights, which sum to 1 and are zero within the fold.
    shares: Vec<f64>,
    scales: Vec<f64>,
    spread: f64,
    point: Point,
    /// Where the last step began, with the objective and the violation there.
    before: Option<(Point, f64, f64)>,
    set: Option<WorkingSet<'a>>,
    passes: usize,
    /// The fit at each lambda so far; for a fold, only the loss on its rows.
    points: Option<Vec<Point>>,
    losses: Vec<f64>,
}

/// What a pass over the data finds at a point. A score is minus the derivative of half the deviance.
#[derive(Clone)]
struct Pass {
    deviance: f64,
    held_out: f64,
    intercept_score: f64,
    scores: Vec<f64>,
}

impl<'a> Newton<'a> {
    pub fn new(problem: &'a Problem<'a>, x: Mat<f64>) -> Result<Self> {
        let Problem { y, shares, family, .. } = *problem;
        let level = family.link.predictor(dot(y, shares)) - problem.offset.map_or(0.0, |offset| dot(offset, shares));
        let intercept = if problem.has_intercept { level } else { 0.0 };
        let null = Point { intercept, slopes: vec![0.0; x.ncols()], deviance: f64::NAN };
        let mut newton = Newton { problem, x, null, largest_score: 0.0, score_size: 0.0 };
        newton.score_size = newton.size_of_scores();
        let no_start =
            || error!("no fit with every slope at zero lies within the range of the {} link", family.link.name());
        newton.null = newton.refine(&newton.null, f64::MAX.sqrt())?.ok_or_else(no_start)?;
        newton.score_size = newton.size_of_scores();
        let walker = newton.walker(None, &newton.null);
        let scores = newton.pass(&[&walker])?.remove(0).scores;
        drop(walker);
        newton.largest_score = scores.iter().fold(0.0, |most, score| score.abs().max(most));
        Ok(newton)
    }

    fn size_of_scores(&self) -> f64 {
        let square = |(row, share): (usize, &f64)| {
            share * self.deviance_and_score(row, self.null.intercept + self.problem.offset_in(row)).1.powi(2)
        };
        self.problem.shares.iter().enumerate().map(square).sum::<f64>().sqrt()
    }

    #[inline(always)]
    fn deviance_and_score(&self, row: usize, predictor: f64) -> (f64, f64) {
        let Problem { y, family, .. } = self.problem;
        let mean = family.link.mean(predictor);
        let score = match family.residual(y[row], mean) {
            0.0 => 0.0,
            residual => residual * (mean.slope / family.variance(mean)),
        };
        (family.deviance(y[row], mean), score)
    }

    fn walker(&self, fold: Option<usize>, start: &Point) -> Walker<'_> {
        let problem = self.problem;
        let share = |(row, &share): (usize, &f64)| {
            if fold.is_some_and(|own| problem.fold_of[row] == own) { 0.0 } else { share }
        };
        let mut shares: Vec<f64> = problem.shares.iter().enumerate().map(share).collect();
        let total = sum(&shares);
        shares.iter_mut().for_each(|share| *share /= total);
        let mut squares = vec![0.0; shares.len()];
        let mut spread_about = |centre: f64, values: &[f64]| {
            squares.iter_mut().zip(values).for_each(|(square, value)| *square = (value - centre).powi(2));
            Some(dot(&squares, &shares).sqrt()).filter(|spread| *spread > ROUNDING * centre.abs()).unwrap_or(0.0)
        };
        let columns = (0..self.x.ncols()).map(|j| self.x.col_as_slice(j));
        let scales = columns.map(|column| spread_about(dot(column, &shares), column)).collect();
        let y: Vec<f64> = problem.y.iter().enumerate().map(|(row, y)| y - problem.offset_in(row)).collect();
        let centre = if problem.has_intercept { dot(&y, &shares) } else { 0.0 };
        let spread = if problem.family.is_linear() { spread_about(centre, &y) } else { 1.0 };
        let points = fold.is_none().then(Vec::new);
        let point = start.clone();
        Walker { shares, scales, spread, point, before: None, set: None, passes: 0, points, losses: Vec::new() }
    }

    fn pass(&self, walkers: &[&Walker]) -> Result<Vec<Pass>> {
        let (rows, width) = self.x.shape();
        let slopes = Mat::from_fn(width, walkers.len(), |j, k| walkers[k].point.slopes[j]);
        let part_rows = rows.div_ceil(PARTS).next_multiple_of(BLOCK_ROWS);
        let of_part = |part: usize| {
            let mut sums = vec![[0.0; 3]; walkers.len()];
            let mut scores = Mat::<f64>::zeros(width, walkers.len());
            for first in (part * part_rows..rows.min((part + 1) * part_rows)).step_by(BLOCK_ROWS) {
                self.problem.progress.check()?;
                let block = self.x.subrows(first, BLOCK_ROWS.min(rows - first));
                // Each predictor is replaced by its row's weighted score.
                let mut values = Mat::<f64>::zeros(block.nrows(), walkers.len());
                matmul(&mut values, Accum::Replace, block, &slopes, 1.0, Par::Seq);
                for (k, (walker, [deviance, held_out, total])) in walkers.iter().zip(&mut sums).enumerate() {
                    for (row, value) in (first..).zip(values.col_as_slice_mut(k)) {
                        let predictor = *value + walker.point.intercept + self.problem.offset_in(row);
                        let (own, score) = self.deviance_and_score(row, predictor);
                        if walker.shares[row] > 0.0 {
                            *deviance += walker.shares[row] * own;
                            *value = walker.shares[row] * score;
                            *total += *value;
                        } else {
                            *held_out += self.problem.shares[row] * own;
                            *value = 0.0;
                        }
                    }
                }
                matmul(&mut scores, Accum::Add, block.transpose(), &values, 1.0, Par::Seq);
            }
            Ok((sums, scores))
        };
        let parts: Vec<_> = (0..rows.div_ceil(part_rows)).into_par_iter().map(of_part).collect::<Result<_>>()?;
        let of_walker = |k: usize| {
            let [deviance, held_out, total] = [0, 1, 2].map(|i| parts.iter().map(|part| part.0[k][i]).sum::<f64>());
            let mut scores = vec![0.0; width];
            parts.iter().for_each(|part| add_scaled(&mut scores, 1.0, part.1.col_as_slice(k)));
            Pass { deviance, held_out, intercept_score: if self.problem.has_intercept { total } else { 0.0 }, scores }
        };
        Ok((0..walkers.len()).map(of_walker).collect())
    }

    /// Takes the walkers through the lambdas. The path ends for all where the first's is complete, or where one fails.
    fn walk<'s>(&'s self, walkers: &mut [Walker<'s>], lambdas: &[f64], precision: f64) -> Result<()> {
        let mut end = lambdas.len();
        loop {
            let mut going: Vec<&mut Walker> = walkers.iter_mut().filter(|own| own.losses.len() < end).collect();
            if going.is_empty() {
                return Ok(());
            }
            let passes = self.pass(&going.iter().map(|own| &**own).collect::<Vec<_>>())?;
            let moves = going.par_iter_mut().zip(passes).map(|(own, pass)| self.advance(own, pass, lambdas, precision));
            moves.collect::<Result<()>>()?;
            let is_complete = |points: &Vec<Point>| self.problem.is_complete(points, self.null.deviance);
            let has_ended = |own: &&Walker| own.passes > MOST_PASSES || own.points.as_ref().is_some_and(is_complete);
            end = walkers.iter().filter(has_ended).map(|own| own.losses.len()).fold(end, usize::min);
        }
    }

    /// Halves a step that went uphill. Otherwise records the fit for each lambda at which it is the minimum, and steps
    /// toward the minimum at the next.
    fn advance<'s>(&'s self, walker: &mut Walker<'s>, pass: Pass, lambdas: &[f64], precision: f64) -> Result<()> {
        walker.passes += 1;
        walker.point.deviance = pass.deviance;
        while let Some(&lambda) = lambdas.get(walker.losses.len()) {
            let penalty = self.problem.penalty(lambda, walker.spread, &walker.scales);
            let objective = pass.deviance / 2.0 + penalty.value(&walker.point.slopes);
            let is_valid = (objective + sum(&pass.scores)).is_finite();
            if let Some((before, least, _)) = &walker.before
                && !(is_valid && objective <= least + ROUNDING * least.abs())
            {
                walker.point.intercept = (walker.point.intercept + before.intercept) / 2.0;
                walker.point.slopes.iter_mut().zip(&before.slopes).for_each(|(new, old)| *new = (*new + old) / 2.0);
                walker.set = None;
                break;
            }
            if !is_valid {
                walker.passes = MOST_PASSES + 1;
                break;
            }
            let attainable = if walker.passes > PATIENCE { ATTAINABLE * self.score_size } else { 0.0 };
            let tolerance = tolerance(precision, lambda, self.score_size).max(attainable);
            let violation_of = |j: usize| penalty.violation(j, walker.point.slopes[j], pass.scores[j]);
            let violation = (0..pass.scores.len()).map(violation_of).fold(pass.intercept_score.abs(), f64::max);
            if violation > tolerance {
                let is_slow = walker.before.as_ref().is_some_and(|before| violation > SLOW * before.2);
                let lacks_column = |set: &WorkingSet| {
                    (0..pass.scores.len())
                        .any(|j| violation_of(j) > tolerance && set.columns.binary_search(&j).is_err())
                };
                let set = match walker.set.take().filter(|set| !is_slow && !lacks_column(set)) {
                    Some(set) => set,
                    None => self.working_set(walker, likely_columns(&penalty, &walker.point.slopes, &pass.scores))?,
                };
                walker.before = Some((walker.point.clone(), objective, violation));
                self.step(&mut walker.point, &set, &penalty, &pass, tolerance / 2.0)?;
                walker.set = Some(set);
                break;
            }
            walker.losses.push(pass.held_out);
            walker.before = None;
            walker.passes = 0;
            if let Some(points) = &mut walker.points {
                points.push(walker.point.clone());
            }
            self.problem.progress.advance(1)?;
        }
        Ok(())
    }

    fn working_set(&self, walker: &Walker, columns: Vec<usize>) -> Result<WorkingSet<'_>> {
        /// Rows that are fitted exactly keep this share of the mean weight, so that no column loses all its curvature.
        const LEAST_WEIGHT: f64 = 1e-10;
        let Problem { family, has_intercept, progress, .. } = *self.problem;
        let Point { intercept, slopes, .. } = &walker.point;
        let mut predictor: Vec<f64> = (0..self.x.nrows()).map(|row| intercept + self.problem.offset_in(row)).collect();
        for &j in columns.iter().filter(|&&j| slopes[j] != 0.0) {
            add_scaled(&mut predictor, slopes[j], self.x.col_as_slice(j));
        }
        let weight = |(&predictor, &share): (&f64, &f64)| {
            let mean = family.link.mean(predictor);
            Some(share * mean.slope * (mean.slope / family.variance(mean))).filter(|own| own.is_finite()).unwrap_or(0.0)
        };
        let mut weights: Vec<f64> = predictor.iter().zip(&walker.shares).map(weight).collect();
        let least = LEAST_WEIGHT * mean(&weights) * weights.len() as f64;
        weights.iter_mut().zip(&walker.shares).for_each(|(weight, share)| *weight = weight.max(least * share));
        WorkingSet::new(&self.x, columns, weights, has_intercept, progress)
    }

    /// Moves to the minimum of the quadratic approximation.
    fn step(&self, point: &mut Point, set: &WorkingSet, penalty: &ElasticNet, pass: &Pass, within: f64) -> Result<()> {
        let in_set = |values: &[f64]| -> Vec<f64> { set.columns.iter().map(|&j| values[j]).collect() };
        let mut scores = in_set(&pass.scores);
        add_scaled(&mut scores, -pass.intercept_score, &set.means);
        let mut slopes = in_set(&point.slopes);
        let scales = in_set(penalty.scales);
        let penalty = ElasticNet { scales: &scales, ..*penalty };
        penalty.minimize(&*set.hessian, &scores, &mut slopes, within, self.problem.progress)?;
        point.intercept += pass.intercept_score / set.total_weight;
        for ((&j, mean), slope) in set.columns.iter().zip(&set.means).zip(slopes) {
            point.intercept -= mean * (slope - point.slopes[j]);
            point.slopes[j] = slope;
        }
        Ok(())
    }
}

impl Solver for Newton<'_> {
    fn null(&self) -> (Point, f64) {
        (self.null.clone(), self.largest_score)
    }

    fn paths(&self, lambdas: &[f64]) -> Result<(Vec<Point>, Vec<Vec<f64>>)> {
        let Problem { folds, progress, .. } = *self.problem;
        progress.stage("following the path", (folds + 1) * lambdas.len());
        let walker = |index: usize| self.walker(index.checked_sub(1), &self.null);
        let mut walkers: Vec<Walker> = (0..folds + 1).into_par_iter().map(walker).collect();
        self.walk(&mut walkers, lambdas, ALONG_PATH)?;
        let points = walkers.remove(0).points.unwrap_or_default();
        Ok((points, walkers.into_iter().map(|own| own.losses).collect()))
    }

    fn refine(&self, start: &Point, lambda: f64) -> Result<Option<Point>> {
        let mut walkers = [self.walker(None, start)];
        self.walk(&mut walkers, &[lambda], REPORTED)?;
        Ok(walkers[0].points.as_mut().and_then(Vec::pop))
    }
}
