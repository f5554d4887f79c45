//! The path of a lasso: the values of lambda, the fits at them, and their errors on rows that were held out.

use crate::error::Result;
use crate::model::Family;
use crate::num::elastic_net::ElasticNet;
use crate::num::summary::{greatest, rounded, spaced};
use crate::progress::Progress;

/// The conditions for a minimum hold to this share of lambda along the path, and in the fit that is reported.
pub const ALONG_PATH: f64 = 1e-3;
pub const REPORTED: f64 = 1e-9;

pub struct Problem<'a> {
    pub y: &'a [f64],
    /// The rows' weights, which sum to 1.
    pub shares: &'a [f64],
    pub offset: Option<&'a [f64]>,
    pub family: Family,
    pub alpha: f64,
    pub has_intercept: bool,
    /// The fold of each row, and how many there are: none if lambda is given.
    pub fold_of: &'a [usize],
    pub folds: usize,
    pub progress: &'a Progress,
}

/// A fit on the standardized columns.
#[derive(Clone)]
pub struct Point {
    pub intercept: f64,
    pub slopes: Vec<f64>,
    /// The weighted mean of the rows' deviances.
    pub deviance: f64,
}

pub trait Solver {
    /// The fit with no slopes, and the largest size of a column's score there.
    fn null(&self) -> (Point, f64);

    /// The fits to all rows, for as long as they converge and [`Problem::is_complete`] is false. Also for each fold, the
    /// weighted sum of its rows' deviances under the fits without it.
    fn paths(&self, lambdas: &[f64]) -> Result<(Vec<Point>, Vec<Vec<f64>>)>;

    /// The fit to full precision, if it converges.
    fn refine(&self, start: &Point, lambda: f64) -> Result<Option<Point>>;
}

impl Problem<'_> {
    pub fn offset_in(&self, row: usize) -> f64 {
        self.offset.map_or(0.0, |offset| offset[row])
    }

    /// `spread` is the standard deviation of a Gaussian response, and otherwise 1.
    pub fn penalty<'s>(&self, lambda: f64, spread: f64, scales: &'s [f64]) -> ElasticNet<'s> {
        let spread = if spread > 0.0 { spread } else { 1.0 };
        ElasticNet { l1: lambda * self.alpha, l2: lambda * (1.0 - self.alpha) / spread, scales }
    }

    /// glmnet's values of lambda: 100, evenly spaced in their logs, from the least that leaves no slope. Each is rounded,
    /// so that a statement can name it.
    pub fn lambdas(&self, largest_score: f64, columns: usize) -> Vec<f64> {
        const COUNT: usize = 100;
        const DIGITS: usize = 4;
        /// No lambda takes a ridge's slopes to zero, so its path starts where that of this alpha would.
        const LEAST_ALPHA: f64 = 1e-3;
        let first = largest_score / self.alpha.max(LEAST_ALPHA);
        let last_share: f64 = if self.y.len() < columns { 1e-2 } else { 1e-4 };
        let rounded_up = |lambda: f64| rounded(lambda * (1.0 + 0.5 * 0.1_f64.powi(DIGITS as i32 - 1)), DIGITS);
        spaced(0.0, last_share.ln(), COUNT).into_iter().map(|log| rounded_up(first * log.exp())).collect()
    }

    /// Whether a smaller lambda has next to nothing left to explain. A path to a given lambda goes all the way.
    pub fn is_complete(&self, points: &[Point], null_deviance: f64) -> bool {
        const FEWEST_POINTS: usize = 5;
        const SATURATED: f64 = 0.999;
        const LEAST_GAIN: f64 = 1e-5;
        let [.., before, last] = points else { return false };
        let [before, last] = [before, last].map(|point| 1.0 - point.deviance / null_deviance);
        self.folds > 0 && points.len() >= FEWEST_POINTS && (last > SATURATED || last - before < LEAST_GAIN * last)
    }
}

/// How large a violation of the conditions for a minimum may be, given the root mean square of the null fit's scores.
pub fn tolerance(precision: f64, lambda: f64, score_size: f64) -> f64 {
    const ROUNDING: f64 = 1e-12;
    (precision * lambda.min(score_size)).max(ROUNDING * score_size)
}

/// The mean deviance of held-out rows at each lambda, with its standard error between the folds.
pub struct Validation {
    pub folds: usize,
    pub errors: Vec<f64>,
    pub std_errors: Vec<f64>,
    /// The step of least error, and the first whose error is within a standard error of that.
    pub least: usize,
    pub simplest: usize,
}

impl Validation {
    /// `losses` is as [`Solver::paths`] gives it, with at least `steps` for each fold.
    pub fn new(problem: &Problem, losses: &[Vec<f64>], steps: usize) -> Validation {
        let mut weights = vec![0.0; problem.folds];
        problem.fold_of.iter().zip(problem.shares).for_each(|(&fold, share)| weights[fold] += share);
        // A prediction outside the family's range is infinitely wrong.
        let error = |step: usize| losses.iter().map(|own| own[step]).sum::<f64>().min(f64::INFINITY);
        let errors: Vec<f64> = (0..steps).map(error).collect();
        let std_error = |step: usize| {
            let squares = losses.iter().zip(&weights).map(|(own, w)| w * (own[step] / w - errors[step]).powi(2));
            (squares.sum::<f64>() / (problem.folds - 1) as f64).sqrt()
        };
        let std_errors: Vec<f64> = (0..steps).map(std_error).collect();
        let best = greatest(errors.iter().map(|error| -error), 1).pop().unwrap_or(0);
        let first_within = |slack: f64| errors.iter().position(|&error| error <= errors[best] + slack).unwrap_or(best);
        let least = first_within(0.0);
        let simplest = first_within(std_errors[least]);
        Validation { folds: problem.folds, errors, std_errors, least, simplest }
    }
}
