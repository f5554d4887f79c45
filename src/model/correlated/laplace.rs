//! A family with a normal random part on the scale of its link. The likelihood is Laplace's approximation about the
//! random part's mode, maximized over the variances and the coefficients together.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::ordinary::{orthonormal, rebased};
use super::{Correlated, Structure, column, scale_rows};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::model::frame::Frame;
use crate::model::glm::{Observed, Problem, Separation, separation_note};
use crate::model::{Distribution, Estimates, Family, Likelihood, Link, Model};
use crate::num::dense::Cholesky;
use crate::num::descent::{Slope, Surface, UNBOUNDED, descend, moved, numeric_slope, principal_steps};
use crate::num::vector::{add_scaled, dot};
use crate::num::{Masked, Triangle, memory};
use crate::progress::Progress;
use crate::report::{Note, Stat, Table};

const CONVERGED: f64 = 1e-8;
/// The determinant changes in proportion to the mode's error, and the likelihood is differenced over steps of 1e-4.
const MODE_CONVERGED: f64 = 1e-9;
const MOST_ITERATIONS: usize = 200;
/// Keeps a row at the edge of its range, and a coefficient that only such rows bear on, from breaking a factor.
const LEAST_WEIGHT: f64 = 1e-12;
const STEP: f64 = 1e-4;

/// A random part of covariance `G`, given weights `W`.
pub trait Latent: Send + Sync {
    /// Of `I + WG`.
    fn log_determinant(&self) -> f64;

    /// `(G^-1 + W)^-1 W` times the columns: the random part that best explains each.
    fn smooth(&self, columns: &Mat<f64>) -> Mat<f64>;

    /// The diagonal of `(G^-1 + W)^-1`.
    fn variances(&self) -> Vec<f64>;
}

/// [`Structure::deflate`], for a random part that the fitted values include.
pub fn deflate(latent: &impl Latent, columns: Mat<f64>, weights: &[f64]) -> (Mat<f64>, Vec<f64>) {
    let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
    let own = latent.variances().iter().zip(weights).map(|(variance, weight)| variance * weight).collect();
    (scale_rows(&columns - latent.smooth(&columns), &roots), own)
}

type Factor<'a, L> = &'a (dyn Fn(&[f64], Vec<f64>) -> Option<L> + Sync);

/// A point holds the parameters of `G`; then the log of the family's own parameter, if it has one; then the
/// coefficients of `basis`.
pub struct Laplace<'a, L> {
    frame: Frame,
    observed: Observed,
    family: Family,
    factor: Factor<'a, L>,
    /// How many parameters `G` has.
    count: usize,
    ordinary: Triangle,
    /// Orthogonal columns of about 1 in size.
    basis: Mat<f64>,
    /// What follows the parameters of `G` in a first point.
    rest: Vec<f64>,
    separation: Option<Separation>,
    /// The random part at the last point that was kept, to start the next from.
    near: Vec<f64>,
    last: Option<Mode<L>>,
    progress: &'a Progress,
}

struct Mode<L> {
    latent: L,
    random: Vec<f64>,
    predictor: Vec<f64>,
    weights: Vec<f64>,
    deviance: f64,
}

impl<'a, L: Latent + Structure + 'static> Laplace<'a, L> {
    pub fn new(
        frame: Frame,
        family: Family,
        factor: Factor<'a, L>,
        count: usize,
        data: &Arc<Dataset>,
        scope: &Scope<'a>,
    ) -> Result<Self> {
        let (observed, progress) = (Observed::new(&frame, family, data, scope)?, scope.progress);
        if !observed.has_likelihood(family) {
            let error = error!("a {} fit of these values has no likelihood, which random effects need", family.name);
            return Err(error.hint("for extra spread in counts, use family = negbin, or add (1 | row())"));
        }
        let whole = Problem::new(&observed.sample, &frame.matrix, frame.offset.as_deref(), family, progress);
        let (ordinary, rows) = (whole.base()?, observed.sample.len());
        let what = || format!("{rows} rows by {} coefficients", ordinary.rank());
        memory::require(4.0 * (rows * ordinary.rank()) as f64, what, "make the factor of most levels random")?;
        let problem = Problem { matrix: &Masked::new(&frame.matrix, ordinary.kept.clone()), ..whole };
        let plain = problem.solve(None)?;
        let predictor = problem.predictor(&plain.coefficients)?;
        let separation = Separation::find(&problem, &ordinary.kept, &predictor)?;

        let total: f64 = (0..rows).map(|row| problem.weight(row)).sum();
        let size = total.sqrt() * link_size(family, &predictor);
        let further = match family.distribution {
            Distribution::NegativeBinomial => Some(0.5),
            _ => family.has_further_parameter().then(|| (plain.pearson() / rows as f64 / 2.0).ln()),
        };
        let rest =
            further.into_iter().chain(ordinary.rotate(&plain.coefficients).iter().map(|along| along / size)).collect();
        let basis = orthonormal(&frame.matrix, &ordinary, 0, progress)? * size;
        let (near, last) = (vec![0.0; rows], None);
        Ok(Laplace { frame, observed, family, factor, count, ordinary, basis, rest, separation, near, last, progress })
    }

    /// How many coordinates come before the coefficients.
    fn variance_count(&self) -> usize {
        self.count + usize::from(self.family.has_further_parameter())
    }

    /// The family at a point, and its dispersion.
    fn problem(&self, point: &[f64]) -> (Problem<'_>, f64) {
        let own = if self.family.has_further_parameter() { point[self.count].exp() } else { 1.0 };
        let (family, dispersion) = match self.family.distribution {
            Distribution::NegativeBinomial => (Family { theta: own, ..self.family }, 1.0),
            _ => (self.family, own),
        };
        (Problem::new(&self.observed.sample, &self.frame.matrix, None, family, self.progress), dispersion)
    }

    fn fixed(&self, point: &[f64]) -> Vec<f64> {
        let mut fixed = self.frame.offset.clone().unwrap_or_else(|| vec![0.0; self.near.len()]);
        let coefficients = point[self.variance_count()..].iter().enumerate();
        coefficients.for_each(|(j, &size)| add_scaled(&mut fixed, size, self.basis.col_as_slice(j)));
        fixed
    }

    /// Each row's working residual and weight, at its predictor plus `shift`.
    fn working(&self, point: &[f64], predictor: &[f64], shift: f64) -> (Vec<f64>, Vec<f64>) {
        let (problem, dispersion) = self.problem(point);
        let at = |(row, eta): (usize, &f64)| {
            let (residual, weight) = problem.working(row, self.family.link.mean(eta + shift));
            (residual, (weight / dispersion).max(LEAST_WEIGHT))
        };
        predictor.iter().enumerate().map(at).unzip()
    }

    /// By penalized reweighted least squares, with step halving. `None` where no mode is found.
    fn mode(&self, point: &[f64]) -> Result<Option<Mode<L>>> {
        let ((problem, dispersion), fixed, link) = (self.problem(point), self.fixed(point), self.family.link);
        let sum = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + b).collect::<Vec<_>>();
        // `dual` is `G^-1` times the random part.
        let penalized = |random: &[f64], dual: &[f64]| {
            let deviance = |row: usize| {
                problem.weight(row) * problem.family.deviance(problem.y[row], link.mean(fixed[row] + random[row]))
            };
            (0..fixed.len()).map(deviance).sum::<f64>() / dispersion + dot(random, dual)
        };
        let zeros = vec![0.0; fixed.len()];
        // The first step is from the mode of a point near by, and must only do better than no random part at all.
        let (mut random, mut from) = (self.near.clone(), (zeros.clone(), zeros.clone(), penalized(&zeros, &zeros)));
        for _ in 0..MOST_ITERATIONS {
            self.progress.check()?;
            let predictor = sum(&fixed, &random);
            let (residuals, weights) = self.working(point, &predictor, 0.0);
            let Some(latent) = (self.factor)(&point[..self.count], weights.clone()) else { break };
            let target = sum(&random, &residuals);
            let mut next = latent.smooth(&column(&target)).col_as_slice(0).to_vec();
            let mut dual: Vec<f64> = (0..next.len()).map(|row| weights[row] * (target[row] - next[row])).collect();
            let size = link_size(self.family, &predictor);
            if next.iter().zip(&random).all(|(new, old)| (new - old).abs() < MODE_CONVERGED * size) {
                let log =
                    self.observed.log_likelihood_at(problem.family, &sum(&fixed, &next), dispersion, self.progress)?;
                let deviance = dot(&next, &dual) + latent.log_determinant() - 2.0 * log;
                return Ok(deviance.is_finite().then_some(Mode { latent, random, predictor, weights, deviance }));
            }
            let mut reached = penalized(&next, &dual);
            for _ in 0..30 {
                if reached <= from.2 + 1e-10 * from.2.abs() || !from.2.is_finite() {
                    break;
                }
                for (new, old) in [(&mut next, &from.0), (&mut dual, &from.1)] {
                    new.iter_mut().zip(old).for_each(|(new, old)| *new = (*new + old) / 2.0);
                }
                reached = penalized(&next, &dual);
            }
            (random, from) = (next.clone(), (next, dual, reached));
        }
        Ok(None)
    }

    pub fn deviance(&self, point: &[f64]) -> Result<f64> {
        Ok(self.mode(point)?.map_or(f64::INFINITY, |mode| mode.deviance))
    }

    /// The point with these parameters of `G`, and the coefficients of the fit without a random part.
    pub fn first_point(&self, parameters: &[f64]) -> Vec<f64> {
        [parameters, &self.rest].concat()
    }

    pub fn climb(&mut self, start: &[f64], bounds: &[(f64, f64)]) -> Result<(Vec<f64>, f64)> {
        let (start, mut bounds) = (self.first_point(start), bounds.to_vec());
        bounds
            .extend(self.family.has_further_parameter().then(|| (start[self.count] - 14.0, start[self.count] + 14.0)));
        bounds.resize(start.len(), UNBOUNDED);
        self.near.fill(0.0);
        descend(self, &start, &bounds, CONVERGED)
    }

    /// Of the deviance by the coefficients. They act on the rows' likelihood, and through the weights on the determinant.
    fn gradient(&self, point: &[f64], mode: &Mode<L>) -> Vec<f64> {
        let step = STEP * link_size(self.family, &mode.predictor);
        let [(r, w), (r_up, w_up), (r_down, w_down)] =
            [0.0, step, -step].map(|by| self.working(point, &mode.predictor, by));
        let rows = || 0..r.len();
        // The mode moves by the observed information, which is the weight only under a canonical link.
        let observed = |i: usize| ((r_down[i] * w_down[i] - r_up[i] * w_up[i]) / (2.0 * step)).max(LEAST_WEIGHT);
        let differs = rows().any(|i| (observed(i) - w[i]).abs() > 1e-6 * w[i]);
        let other = differs.then(|| (self.factor)(&point[..self.count], rows().map(observed).collect())).flatten();
        let (latent, weight): (&L, &dyn Fn(usize) -> f64) = match &other {
            Some(other) => (other, &observed),
            None => (&mode.latent, &|i| w[i]),
        };
        let variances = mode.latent.variances();
        let pushes: Vec<f64> =
            rows().map(|i| variances[i] * (w_up[i] - w_down[i]) / (2.0 * step) / weight(i)).collect();
        let absorbed = latent.smooth(&column(&pushes));
        let by_row: Vec<f64> = rows().map(|i| weight(i) * (pushes[i] - absorbed[(i, 0)]) - 2.0 * r[i] * w[i]).collect();
        (0..self.basis.ncols()).map(|j| dot(self.basis.col_as_slice(j), &by_row)).collect()
    }

    /// Of the coefficients, were the variances known.
    fn information(&self, mode: &Mode<L>) -> Mat<f64> {
        let left = scale_rows(&self.basis - mode.latent.smooth(&self.basis), &mode.weights);
        self.basis.transpose() * left
    }

    /// The same, from the second derivatives by all parameters, as lme4 has it.
    fn full_information(&self, point: &[f64], mode: &Mode<L>) -> Result<Option<Mat<f64>>> {
        let (first, rank, here) = (self.variance_count(), self.basis.ncols(), self.gradient(point, mode));
        let change = |axis: usize| {
            let there = moved(point, &[(axis, STEP / 10.0)]);
            let gradient = self.mode(&there)?.map(|mode| self.gradient(&there, &mode));
            Ok(gradient.map(|gradient| gradient.iter().zip(&here).map(|(a, b)| (a - b) * 10.0 / STEP).collect()))
        };
        let changes: Option<Vec<Vec<f64>>> = (0..point.len()).into_par_iter().map(change).collect::<Result<_>>()?;
        let Some(changes) = changes else { return Ok(None) };
        let steps = principal_steps(&|point| self.deviance(point), point, mode.deviance, first)?;
        let shared = Mat::from_fn(rank, steps.len(), |i, k| {
            (0..first).map(|axis| steps[k][axis] * changes[axis][i]).sum::<f64>()
        });
        let own = Mat::from_fn(rank, rank, |i, j| (changes[first + i][j] + changes[first + j][i]) / 2.0);
        Ok(Some((own - &shared * shared.transpose()) / 2.0))
    }

    /// `describe` is given the random part and what the fixed terms leave of the working response.
    pub fn conclude(
        self,
        point: &[f64],
        describe: impl FnOnce(&L, &[f64]) -> (Vec<Stat>, Vec<Table>, Vec<Note>),
    ) -> Result<Model> {
        let lost = || error!("the fit did not converge: the random part has no mode").hint("try fewer terms");
        let (mode, rank) = (self.mode(point)?.ok_or_else(lost)?, self.basis.ncols());
        let size = self.basis.col_iter().next().map_or(1.0, |first| {
            first.iter().enumerate().map(|(row, x)| self.observed.sample.weight(row) * x * x).sum::<f64>().sqrt()
        });
        let root = |information: Mat<f64>| {
            Cholesky::new(information / size.powi(2) + Mat::<f64>::identity(rank, rank) * LEAST_WEIGHT)
        };
        let full = if self.separation.is_none() { self.full_information(point, &mode)?.and_then(root) } else { None };
        let triangle = rebased(&self.ordinary, &full.or_else(|| root(self.information(&mode))).ok_or_else(lost)?);
        let solution =
            self.ordinary.solve(&point[self.variance_count()..].iter().map(|x| x * size).collect::<Vec<_>>());
        let mut estimates =
            Estimates::new(self.frame.matrix.design.names.clone(), solution, triangle, 1.0, f64::INFINITY);
        estimates.estimated = self.ordinary.kept.clone();
        let mut notes = Vec::from_iter(estimates.aliased_note());
        if let Some(separation) = &self.separation {
            estimates.limits = separation.coefficient_limits(self.progress)?;
            notes.push(separation_note(&self.frame.spec, &estimates, separation));
        }

        let (mut left, fixed) = (self.working(point, &mode.predictor, 0.0).0, self.fixed(point));
        add_scaled(&mut left, 1.0, &mode.random);
        let ((mut stats, tables, own_notes), (Problem { family, .. }, dispersion)) =
            (describe(&mode.latent, &left), self.problem(point));
        stats.extend(family.has_further_parameter().then(|| match family.distribution {
            Distribution::NegativeBinomial => Stat::new("theta", "θ", family.theta),
            _ => Stat::new("dispersion", "dispersion", dispersion),
        }));
        let fitted: Vec<f64> = mode.predictor.iter().map(|&eta| family.link.mean(eta).mu).collect();
        let likelihood = Likelihood {
            log: -mode.deviance / 2.0,
            parameters: point.len(),
            n: left.len(),
            is_maximum: true,
            is_restricted: false,
        };
        let (sample, generalized) = self.observed.conclude(family, mode.predictor, mode.weights);
        let fit = Correlated {
            matrix: self.frame.matrix,
            structure: Box::new(mode.latent),
            fixed: fixed.into(),
            left,
            unit: 1.0,
            likelihood: Some(likelihood),
            generalized: Some(generalized),
            decorrelated: None,
            freedom: None,
            stats,
            tables,
            trial: None,
            unrestricted: Default::default(),
        };
        notes.extend(own_notes);
        Ok(Model { spec: self.frame.spec, sample, estimates, fitted: fitted.into(), fit: Box::new(fit), notes })
    }
}

/// A large change of the predictor: 1 where it has no units.
fn link_size(family: Family, predictor: &[f64]) -> f64 {
    match family.link {
        Link::Identity | Link::Inverse | Link::InverseSquare | Link::Sqrt => {
            (dot(predictor, predictor) / predictor.len() as f64).sqrt() / 4.0
        }
        _ => 1.0,
    }
}

impl<L: Latent + Structure + 'static> Surface for Laplace<'_, L> {
    fn height(&mut self, point: &[f64]) -> Result<f64> {
        self.last = self.mode(point)?;
        Ok(self.last.as_ref().map_or(f64::INFINITY, |mode| mode.deviance))
    }

    fn slope(&mut self, point: &[f64], height: f64) -> Result<Slope> {
        let (mode, first) =
            (self.last.take().ok_or_else(|| error!("the random part has no mode"))?, self.variance_count());
        self.near.clone_from(&mode.random);
        let mut slope = numeric_slope(&|point| self.deviance(point), point, height, first)?;
        slope.gradient.extend(self.gradient(point, &mode));
        slope.curvature.resize_with(point.len(), point.len(), |_, _| 0.0);
        slope.curvature.get_mut(first.., first..).copy_from(self.information(&mode) * 2.0);
        Ok(slope)
    }
}
