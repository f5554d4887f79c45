//! The conditional mode of the random effects, and Laplace's approximation there with its exact gradient (Skaug and
//! Fournier 2006, Computational Statistics and Data Analysis 51, 699-709).
//!
//! With `b` the random part of the rows, `l` their log likelihood and `W` its observed curvature, the deviance is
//! `-2 l + b' G^-1 b + log |I + WG|` at the `b` that minimizes the first two terms.

use faer::Mat;

use super::{LEAST_WEIGHT, Laplace, Latent, RandomEffects};
use crate::error::Result;
use crate::model::correlated::scale_rows;
use crate::model::glm::Logs;
use crate::num::summary::sum;
use crate::num::vector::{add_scaled, dot};
use crate::num::{Jet, by_row};

/// The log determinant is wrong in proportion to the mode's error, so the mode must be very close.
const CONVERGED: f64 = 1e-9;
/// A Newton step this short gains less than the likelihood can resolve, so it is taken unchecked.
const SHORT_STEP: f64 = 1e-4;
/// A step this short that is no shorter than the last is rounding error.
const STALLED: f64 = 1e-6;
/// The lengths of steps that gain from a correction of the second order.
const BENT: std::ops::Range<f64> = 4e-5..1.0;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 60;

/// The rows' log likelihood, with its first three derivatives by each row's linear predictor.
#[derive(Clone)]
pub struct TaylorExpansion {
    pub predictor: Vec<f64>,
    log_kernel: f64,
    scores: Vec<f64>,
    /// Minus the second derivatives.
    weights: Vec<f64>,
    weight_slopes: Vec<f64>,
}

impl TaylorExpansion {
    pub fn is_concave(&self) -> bool {
        self.weights.iter().all(|&weight| weight > 0.0)
    }
}

pub struct Mode<F> {
    factor: F,
    pub rows: TaylorExpansion,
    /// The random part of each row.
    pub random: Vec<f64>,
    pub deviance: f64,
}

pub struct DevianceGradient {
    /// The gradient of the deviance, by every coordinate.
    pub whole: Vec<f64>,
    /// The gradient of `log |I + WG|` alone, by the coefficients.
    pub of_determinant: Vec<f64>,
}

impl<R: RandomEffects> Laplace<'_, R> {
    /// A row's log kernel. A separated row is fitted perfectly whatever the parameters.
    #[inline]
    fn log_kernel(&self, row: usize, predictor: Jet, logs: &Logs) -> Jet {
        if self.is_separated(row) {
            return Jet::default();
        }
        self.problem.family.log_kernel(self.problem.observation(row), predictor, &logs.in_row(row))
    }

    fn saturated(&self, row: usize, logs: &Logs) -> Jet {
        self.problem.family.kind.distribution.saturated(self.problem.observation(row), &logs.in_row(row))
    }

    fn expand(&self, fixed: &[f64], random: &[f64], logs: &Logs) -> TaylorExpansion {
        let predictor: Vec<f64> = fixed.iter().zip(random).map(|(fixed, random)| fixed + random).collect();
        let at = |row: usize| {
            let log = self.log_kernel(row, Jet::variable(predictor[row], 1.0, 1.0), logs);
            [log.value, log.a, if log.aa.abs() < LEAST_WEIGHT { LEAST_WEIGHT } else { -log.aa }, -log.aab]
        };
        let rows: Vec<[f64; 4]> = by_row(predictor.len(), at);
        let [logs, scores, weights, weight_slopes] =
            [0, 1, 2, 3].map(|k| Vec::from_iter(rows.iter().map(|row| row[k])));
        TaylorExpansion { predictor, log_kernel: sum(&logs), scores, weights, weight_slopes }
    }

    /// Factors `G^-1 + W`. Where a log density is not concave that may fail, and the negative weights then become zero.
    fn factor(&self, point: &[f64], rows: &mut TaylorExpansion) -> Option<R::Factor> {
        let parameters = &point[..self.count];
        self.random.factor(parameters, rows.weights.clone()).or_else(|| {
            let negative = rows.weights.iter_mut().zip(&mut rows.weight_slopes).filter(|(weight, _)| **weight < 0.0);
            negative.for_each(|(weight, slope)| (*weight, *slope) = (LEAST_WEIGHT, 0.0));
            self.random.factor(parameters, rows.weights.clone())
        })
    }

    /// The conditional mode at a point, if one is found. `near` is the expansion at the mode of a point close by.
    pub(super) fn mode(&self, point: &[f64], near: Option<&TaylorExpansion>) -> Result<Option<Mode<R::Factor>>> {
        let fixed = self.fixed(point);
        let zeros = vec![0.0; self.random.size()];
        if let Some(near) = near
            && let Some(factor) = self.random.factor(&point[..self.count], near.weights.clone())
        {
            // The first guess is the mode under the quadratic likelihood of `near`.
            let score = |row: usize| near.scores[row] + near.weights[row] * (near.predictor[row] - fixed[row]);
            let scores: Vec<f64> = (0..fixed.len()).map(score).collect();
            let mut guess = self.random.newton_step(&factor, &zeros, &scores);
            let moves: Vec<f64> = (0..fixed.len()).map(|row| fixed[row] + guess.1[row] - near.predictor[row]).collect();
            self.bend(&factor, near, &moves, &mut guess);
            let (effects, random) = guess;
            drop(factor);
            if let Some(mode) = self.newton(point, &fixed, effects, random)? {
                return Ok(Some(mode));
            }
        }
        self.newton(point, &fixed, zeros, vec![0.0; fixed.len()])
    }

    /// The largest of the predictor's moves.
    fn length(&self, moves: &[f64]) -> f64 {
        // The bits of sizes are in their order, with not a number last.
        f64::from_bits(moves.iter().map(|x| x.abs().to_bits()).max().unwrap_or(0)) / self.link_scale
    }

    /// Corrects Newton's `steps` for the change in the weights as the predictor `moves`. This is Chebyshev's method,
    /// which triples the digits for one more solve, where another factor would double them.
    fn bend(&self, factor: &R::Factor, rows: &TaylorExpansion, moves: &[f64], steps: &mut (Vec<f64>, Vec<f64>)) {
        if !(BENT.contains(&self.length(moves)) && rows.is_concave()) {
            return;
        }
        let scores: Vec<f64> =
            moves.iter().zip(&rows.weight_slopes).map(|(by, slope)| -0.5 * slope * by * by).collect();
        let (of_effects, of_rows) = self.random.newton_step(factor, &vec![0.0; steps.0.len()], &scores);
        if self.length(&of_rows) < 0.5 * self.length(moves) {
            add_scaled(&mut steps.0, 1.0, &of_effects);
            add_scaled(&mut steps.1, 1.0, &of_rows);
        }
    }

    /// Newton's method with step halving, from these effects and their random part.
    fn newton(
        &self,
        point: &[f64],
        fixed: &[f64],
        mut effects: Vec<f64>,
        mut random: Vec<f64>,
    ) -> Result<Option<Mode<R::Factor>>> {
        let parameters = self.parameters(point);
        let logs = parameters.log_jets(None, None);
        let mut rows = self.expand(fixed, &random, &logs);
        let mut last_length = f64::INFINITY;
        for _ in 0..MOST_ITERATIONS {
            self.problem.progress.check()?;
            let penalized = self.random.penalty(&effects, &random) - 2.0 * rows.log_kernel;
            let Some(factor) = penalized.is_finite().then(|| self.factor(point, &mut rows)).flatten() else { break };
            let mut steps = self.random.newton_step(&factor, &effects, &rows.scores);
            let length = self.length(&steps.1);
            if length.is_nan() {
                break;
            }
            if length < CONVERGED || (last_length..STALLED).contains(&length) {
                // Under large weights even so short a step changes the scores, which the gradient is made of.
                (0..fixed.len()).for_each(|row| rows.scores[row] -= rows.weights[row] * steps.1[row]);
                let saturated: Vec<f64> = by_row(fixed.len(), |row| self.saturated(row, &logs).value);
                let deviance = penalized - 2.0 * sum(&saturated) + factor.log_determinant() + self.penalty(point);
                return Ok(deviance.is_finite().then_some(Mode { factor, rows, random, deviance }));
            }
            last_length = length;
            self.bend(&factor, &rows, &steps.1.clone(), &mut steps);
            let (step, row_step) = steps;
            let try_share = |share: f64| {
                let mut effects = effects.clone();
                let mut random = random.clone();
                add_scaled(&mut effects, share, &step);
                add_scaled(&mut random, share, &row_step);
                let rows = self.expand(fixed, &random, &logs);
                let reached = self.random.penalty(&effects, &random) - 2.0 * rows.log_kernel;
                (reached <= penalized || (length < SHORT_STEP && reached.is_finite()))
                    .then_some((effects, random, rows))
            };
            let mut shares = std::iter::successors(Some(1.0), |share| Some(share / 2.0)).take(MOST_HALVINGS);
            let Some(next) = shares.find_map(try_share) else { break };
            (effects, random, rows) = next;
        }
        Ok(None)
    }

    /// The exact gradient of the deviance. The mode moves with every parameter, and by changing `W` it changes the log
    /// determinant.
    pub(super) fn gradient(&self, point: &[f64], Mode { factor, rows, .. }: &Mode<R::Factor>) -> DevianceGradient {
        let parameters = &point[..self.count];
        let (variances, mut whole) = self.random.determinant_gradient(factor, parameters);
        // The log determinant's derivative by each row's predictor, first with the mode held and then with it free.
        let held: Vec<f64> = variances.iter().zip(&rows.weight_slopes).map(|(v, slope)| v * slope).collect();
        let (_, absorbed) = self.random.newton_step(factor, &vec![0.0; self.random.size()], &held);
        let free: Vec<f64> = (0..held.len()).map(|row| held[row] - rows.weights[row] * absorbed[row]).collect();

        let left: Vec<f64> = free.iter().zip(&rows.scores).map(|(free, score)| free - score).collect();
        add_scaled(&mut whole, 1.0, &self.random.covariance_gradient(factor, parameters, &left, &rows.scores));
        let of_family = self.parameters(point);
        whole.resize(self.variance_count(), 0.0);
        for parameter in &self.layout.free {
            let logs = of_family.log_jets(None, Some(parameter.place));
            let term = |row: usize| {
                let log = self.log_kernel(row, Jet::variable(rows.predictor[row], 1.0, 0.0), &logs);
                absorbed[row] * log.ab - variances[row] * log.aab - 2.0 * (log.b + self.saturated(row, &logs).b)
            };
            let terms: Vec<f64> = by_row(held.len(), term);
            add_scaled(&mut whole[self.count..][parameter.coordinates.clone()], 1.0, &parameter.gradient(&terms));
        }
        let columns = || (0..self.basis.ncols()).map(|j| self.basis.col_as_slice(j));
        let of_determinant: Vec<f64> = columns().map(|column| dot(column, &free)).collect();
        whole.extend(columns().zip(&of_determinant).map(|(column, own)| own - 2.0 * dot(column, &rows.scores)));
        add_scaled(&mut whole[self.variance_count()..], 1.0, self.penalty_gradient(point).col_as_slice(0));
        DevianceGradient { whole, of_determinant }
    }

    /// `X' (W^-1 + G)^-1 X`: the coefficients' information, leaving aside the log determinant and the variances.
    pub(super) fn unpenalized_information(&self, mode: &Mode<R::Factor>) -> Mat<f64> {
        let product =
            self.basis.transpose() * scale_rows(&self.basis - mode.factor.smooth(&self.basis), &mode.rows.weights);
        (&product + product.transpose()) / 2.0
    }

    pub(super) fn information(&self, mode: &Mode<R::Factor>) -> Mat<f64> {
        let penalty = self.penalty_rows();
        self.unpenalized_information(mode) + penalty.transpose() * &penalty
    }
}
