//! Iteratively reweighted least squares, with its own start and with step halving.

use faer::Mat;

use super::parameters::{Layout, ParameterEstimates, ParameterTerms, Parameters};
use crate::error;
use crate::error::Result;
use crate::model::family::{Mean, Observation};
use crate::model::{Family, Ratings, Sample};
use crate::num::vector::{add_scaled, dot};
use crate::num::{Block, Jet, Masked, RFactor, RowBlocks, least_squares, regress};
use crate::progress::Progress;

/// The squared length, in standard errors, of a step too small to take.
const CONVERGED: f64 = 1e-15;
const DEVIANCE_CONVERGED: f64 = 1e-5;
/// Rounding can keep steps from shrinking; one this short is still far below any digit that matters.
const STALLED: f64 = 1e-9;
const MOST_ITERATIONS: usize = 500;
/// Fisher scoring that has not converged by then gives way to Newton's method.
const SCORING_ITERATIONS: usize = 12;
const MOST_HALVINGS: usize = 40;

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub matrix: &'a dyn RowBlocks,
    pub y: &'a [f64],
    /// The prior weights. A row of weight zero is passed over.
    pub weights: Option<&'a [f64]>,
    pub offset: Option<&'a [f64]>,
    /// The binomial's numbers of trials, where they are not the weights.
    pub trials: Option<&'a [f64]>,
    /// The intervals of a censored response.
    pub intervals: Option<&'a [[f64; 2]]>,
    pub ratings: Option<&'a Ratings>,
    pub family: Family,
    /// The terms of those of the family's parameters that have any.
    pub terms: &'a [ParameterTerms],
    /// The smooths' penalty on the square of each coefficient, which every deviance of the problem includes.
    pub ridge: &'a [f64],
    /// Whether only the deviance is wanted. The fit may then stop a step early, since [`Solution::decrement`] tells
    /// what that step would gain.
    pub is_deviance_enough: bool,
    pub progress: &'a Progress,
}

#[derive(Clone)]
pub struct Solution {
    pub coefficients: Vec<f64>,
    /// The `R` factor of the working weights and residuals at the coefficients, whose solution is the next step.
    pub r_factor: RFactor,
    pub deviance: f64,
    /// The family, with the estimates of its parameters.
    pub family: Family,
    /// The covariance of the effects `Rb`, where it comes from the observed information.
    pub covariance: Option<Mat<f64>>,
    /// The estimates of the family's parameters, where they are found together with the coefficients.
    pub estimates: Option<ParameterEstimates>,
}

impl Solution {
    /// The squared Newton decrement `s' I^-1 s` of the score `s`: what the next step would take off the deviance.
    pub fn decrement(&self) -> f64 {
        dot(self.r_factor.effects(), self.r_factor.effects())
    }

    /// The coefficients on other columns that are closest to these, by the fit's own quadratic model.
    pub fn project_onto(&self, columns: &[usize]) -> Vec<f64> {
        let mut nearest = vec![0.0; self.coefficients.len()];
        let own = self.regress_on(columns, &self.r_factor.rotate(&self.coefficients)).solution();
        columns.iter().zip(own).for_each(|(&column, value)| nearest[column] = value);
        nearest
    }

    /// The regression of some effects on those columns of `R`.
    pub(super) fn regress_on(&self, columns: &[usize], effects: &[f64]) -> RFactor {
        let mut matrix = Mat::zeros(effects.len(), columns.len() + 1);
        for (place, values) in columns.iter().map(|&column| self.r_factor.column(column)).chain([effects]).enumerate() {
            matrix.col_as_slice_mut(place).copy_from_slice(&values[..effects.len()]);
        }
        RFactor::new(matrix, vec![false; columns.len()])
    }

    pub fn pearson(&self) -> f64 {
        self.r_factor.rss + self.decrement()
    }
}

impl<'a> Problem<'a> {
    pub fn new(
        sample: &'a Sample,
        matrix: &'a dyn RowBlocks,
        offset: Option<&'a [f64]>,
        family: Family,
        progress: &'a Progress,
    ) -> Self {
        let y = &sample.response.values;
        let weights = sample.weights.as_ref().map(|weights| &weights[..]);
        let intervals = sample.response.intervals.as_deref().map(Vec::as_slice);
        let ratings = sample.response.ratings.as_deref();
        Problem {
            matrix,
            y,
            weights,
            offset,
            trials: None,
            intervals,
            ratings,
            family,
            terms: &[],
            ridge: &[],
            is_deviance_enough: false,
            progress,
        }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    #[inline]
    pub fn observation(&self, row: usize) -> Observation {
        let weight = self.weight(row);
        let trials = if self.family.is_binomial() { self.trials.map_or(weight, |trials| trials[row]) } else { 1.0 };
        Observation { y: self.y[row], weight, trials, ends: self.intervals.map(|all| all[row]) }
    }

    /// The sign of the infinite predictor that fits a row exactly, if there is one.
    pub fn infinite_side(&self, row: usize) -> Option<f64> {
        let Some(latent) = self.family.latent() else { return self.family.infinite_side(self.y[row]) };
        let open = self.intervals?[row].into_iter().map(|end| latent.scaled(end)).find(|end| end.is_infinite());
        open.map(f64::signum)
    }

    pub fn penalty(&self, coefficients: &[f64]) -> f64 {
        self.ridge.iter().zip(coefficients).map(|(lambda, b)| lambda * b * b).sum()
    }

    pub fn layout(&self) -> Layout<'a> {
        Layout::new(self.family, self.terms, self.ratings)
    }

    /// [`Problem::working`] at a value of the predictor, with the parameters that the row has.
    #[inline]
    pub fn working_in(&self, parameters: &Parameters, row: usize, eta: f64) -> (f64, f64) {
        if self.family.latent().is_some() {
            return parameters.observed_working(self.observation(row), row, eta);
        }
        let family = parameters.in_row(row, self.observation(row).trials);
        Problem { family, ..*self }.working(row, family.link.mean(eta))
    }

    pub fn block_predictor(&self, block: &Block, coefficients: &[f64]) -> Vec<f64> {
        let mut predictor = block.times(coefficients);
        self.offset.inspect(|offset| add_scaled(&mut predictor, 1.0, &offset[block.rows.clone()]));
        predictor
    }

    pub fn predictor(&self, coefficients: &[f64]) -> Result<Vec<f64>> {
        self.matrix.flat_map(self.progress, |block| self.block_predictor(block, coefficients))
    }

    /// A row's working residual `(y - mu) / mu'` and working weight `w mu'² / V(mu)`. Both are zero for a row that is
    /// fitted exactly at the boundary.
    #[inline(always)]
    pub fn working(&self, row: usize, mean: Mean) -> (f64, f64) {
        self.working_from(row, mean.slope, self.family.residual(self.y[row], mean), self.family.variance(mean))
    }

    #[inline(always)]
    fn working_from(&self, row: usize, slope: f64, residual: f64, variance: f64) -> (f64, f64) {
        let residual = residual / slope;
        let weight = self.weight(row) * slope * (slope / variance);
        if residual.is_finite() && weight.is_finite() && weight > 0.0 { (residual, weight) } else { (0.0, 0.0) }
    }

    /// The deviance of an exponential family at `coefficients` and the step from there, in one pass over the rows.
    pub fn at(&self, coefficients: Vec<f64>) -> Result<Solution> {
        let family = self.family;
        let theta = family.parameters().first().copied().unwrap_or(f64::INFINITY);
        let own = family.exponential().ok_or_else(|| error!("{} is not an exponential family", family.name()))?;
        self.pass(coefficients, move |y, mean| {
            [own.residual(y, mean), own.variance_function(mean, theta), own.deviance(y, mean, theta)]
        })
    }

    /// `of_row` gives the residual, the variance and the deviance of a response about its mean.
    fn pass(&self, coefficients: Vec<f64>, of_row: impl Fn(f64, Mean) -> [f64; 3] + Sync) -> Result<Solution> {
        let (r_factor, deviance) = least_squares(self.matrix, self.progress, |block| {
            let mut roots = self.block_predictor(block, &coefficients);
            let rows = block.rows.clone();
            let mut total = 0.0;
            for ((row, root), response) in rows.zip(&mut roots).zip(block.response_mut()) {
                let mean = self.family.link.mean(*root);
                let [residual, variance, deviance] = of_row(self.y[row], mean);
                let (residual, weight) = self.working_from(row, mean.slope, residual, variance);
                (*response, *root) = (residual, weight.sqrt());
                total += if self.weight(row) > 0.0 { self.weight(row) * deviance } else { 0.0 };
            }
            (Some(roots), total)
        })?;
        let r_factor = r_factor.penalized(self.ridge, &coefficients);
        let deviance = deviance + self.penalty(&coefficients);
        Ok(Solution { coefficients, r_factor, deviance, family: self.family, covariance: None, estimates: None })
    }

    /// Regresses the working response at guessed means on the columns.
    fn regress_at_means(&self, guess: impl Fn(usize) -> f64 + Sync, with_residual: bool) -> Result<RFactor> {
        let prepare = |block: &mut Block| {
            let rows = block.rows.clone();
            let mut roots = Vec::with_capacity(block.rows.len());
            for (row, response) in rows.zip(block.response_mut()) {
                let eta = self.family.link.predictor(guess(row));
                let (residual, weight) = self.working(row, self.family.link.mean(eta));
                let target =
                    eta - self.offset.map_or(0.0, |offset| offset[row]) + if with_residual { residual } else { 0.0 };
                *response = if weight > 0.0 { target } else { 0.0 };
                roots.push(weight.sqrt());
            }
            (Some(roots), 0.0)
        };
        Ok(least_squares(self.matrix, self.progress, prepare)?.0.penalized(self.ridge, &[]))
    }

    /// Coefficients at which every mean is valid: from means near the data if that works, else from one mean for all.
    pub fn start(&self) -> Result<Solution> {
        let guess = |row: usize| self.family.initial_mean(self.y[row], self.weight(row));
        let is_usable = |row: usize| self.weight(row) == 0.0 || self.family.link.predictor(guess(row)).is_finite();
        if (0..self.y.len()).all(is_usable) {
            let start = self.at(self.regress_at_means(guess, true)?.solution())?;
            if start.deviance.is_finite() {
                return Ok(start);
            }
        }
        let typical = (0..self.y.len()).map(|row| guess(row).abs()).sum::<f64>() / self.y.len() as f64;
        // An offset can push a mean out of range, so smaller and larger ones are tried too.
        for factor in [1.0, 0.1, 10.0, 1e-3, 1e3, 1e-6] {
            let start = self.at(self.regress_at_means(|_| typical * factor, false)?.solution())?;
            if start.deviance.is_finite() {
                return Ok(start);
            }
        }
        let error = error!("no coefficients give every row a valid mean under the {} link", self.family.link.name());
        Err(error.hint("try the family's default link"))
    }

    /// The `R` factor under the prior weights, which decides what is aliased, since working weights may vanish.
    pub fn base(&self) -> Result<RFactor> {
        Ok(regress(self.matrix, None, self.weights, self.progress)?.penalized(self.ridge, &[]))
    }

    /// The fit on only some columns.
    pub fn solve_on(&self, columns: impl IntoIterator<Item = usize>, start: Option<Vec<f64>>) -> Result<Solution> {
        Problem { matrix: &Masked::new(self.matrix, columns), ..*self }.solve(start)
    }

    /// The maximum of the likelihood. With separation this runs until the deviance has reached its limit.
    pub fn solve(&self, start: Option<Vec<f64>>) -> Result<Solution> {
        match self.family.exponential() {
            Some(_) => self.irls(start),
            None => self.newton(&self.rough_fit(&self.base()?.kept)?),
        }
    }

    pub(super) fn irls(&self, start: Option<Vec<f64>>) -> Result<Solution> {
        let given = start.map(|start| self.at(start)).transpose()?.filter(|start| start.deviance.is_finite());
        let is_warm = given.is_some();
        let from = given.map_or_else(|| self.start(), Ok)?;
        self.descend(from).or_else(|error| if is_warm { self.descend(self.start()?) } else { Err(error) })
    }

    fn descend(&self, mut current: Solution) -> Result<Solution> {
        // The dispersion of an exact fit is rounding error, so the size of the response gives it a floor.
        let size = |(row, &y): (usize, &f64)| {
            self.weight(row) * y * y / self.family.variance(Mean { mu: y, complement: 1.0, slope: 1.0 })
        };
        let n = self.y.len() as f64;
        let is_known = self.family.has_known_scale();
        let floor =
            if self.family.is_discrete() { 1e-2 } else { 1e-14 * self.y.iter().enumerate().map(size).sum::<f64>() / n };
        let scale = |solution: &Solution| if is_known { 1.0 } else { (solution.pearson() / n).max(floor) };
        for iteration in 0..MOST_ITERATIONS {
            let decrement = current.decrement();
            let unit = scale(&current);
            if decrement
                <= if self.is_deviance_enough && decrement < 1e-9 * current.deviance {
                    DEVIANCE_CONVERGED
                } else {
                    CONVERGED
                } * unit
            {
                return Ok(current);
            }
            let is_slow = iteration >= SCORING_ITERATIONS && !self.family.is_canonical();
            let step = if is_slow { self.newton_step(&current.coefficients)? } else { current.r_factor.solution() };
            match self.step(&current, &step)? {
                Some(next) if decrement > STALLED * unit || next.decrement() < decrement => current = next,
                _ if decrement <= STALLED.sqrt() * unit => return Ok(current),
                _ => break,
            }
        }
        if current.decrement() <= STALLED * scale(&current) {
            return Ok(current);
        }
        let error = error!("the fit did not converge: it stopped at a deviance of {:.6}", current.deviance);
        Err(error.hint("try another link, fewer terms, or a transform of a predictor with extreme values"))
    }

    /// [`Problem::working`] under the observed information of an exponential family, for a row and its predictor.
    pub(super) fn observed_working(&self) -> impl Fn(usize, f64) -> (f64, f64) + Sync {
        /// Least squares needs positive weights, so each observed weight keeps at least this share of its expectation.
        const LEAST_SHARE: f64 = 1e-3;
        let at_unit_dispersion = if self.family.has_known_scale() { self.family } else { self.family.at(&[0.0]) };
        let logs = at_unit_dispersion.log_jets(None, None);
        move |row, eta| {
            let (residual, expected) = self.working(row, self.family.link.mean(eta));
            let log = self.family.log_kernel(self.observation(row), Jet::variable(eta, 1.0, 0.0), &logs);
            let observed = (-log.aa).max(LEAST_SHARE * expected);
            if expected > 0.0 { (residual * expected / observed, observed) } else { (0.0, 0.0) }
        }
    }

    /// The step under the observed information. Scoring converges only linearly under a link that is not canonical,
    /// and on very skewed data all but stops.
    fn newton_step(&self, coefficients: &[f64]) -> Result<Vec<f64>> {
        let observed = self.observed_working();
        let (r_factor, _) = least_squares(self.matrix, self.progress, |block| {
            let mut roots = self.block_predictor(block, coefficients);
            let rows = block.rows.clone();
            for ((row, root), response) in rows.zip(&mut roots).zip(block.response_mut()) {
                let (residual, weight) = observed(row, *root);
                (*response, *root) = (residual, weight.sqrt());
            }
            (Some(roots), 0.0)
        })?;
        Ok(r_factor.penalized(self.ridge, coefficients).solution())
    }

    /// Halves the step until it stays in the family's range and does not raise the deviance.
    fn step(&self, from: &Solution, step: &[f64]) -> Result<Option<Solution>> {
        const ROUNDING: f64 = 1e-13;
        for halvings in 0..MOST_HALVINGS {
            let mut coefficients = from.coefficients.clone();
            add_scaled(&mut coefficients, 0.5_f64.powi(halvings as i32), step);
            let next = self.at(coefficients)?;
            // Close to the optimum the deviance cannot resolve the gain, but the gradient still can.
            let is_closer = from.decrement() < 1e-6 * from.deviance.abs().max(1e-3)
                && next.decrement() < from.decrement()
                && next.deviance.is_finite();
            if next.deviance < from.deviance - ROUNDING * from.deviance.abs() || is_closer {
                return Ok(Some(next));
            }
            if from.decrement() <= ROUNDING * from.deviance.abs() && halvings >= 2 {
                break;
            }
        }
        Ok(None)
    }
}
