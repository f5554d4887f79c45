//! The lasso and the elastic net (Tibshirani 1996, JRSS B 58, 267-288; Zou and Hastie 2005, JRSS B 67, 301-320), scaled
//! as R's glmnet.

mod covariance;
mod newton;
mod path;
mod report;
mod working_set;

use std::sync::Arc;

use faer::Mat;

use super::frame::Frame;
use super::glm::{Observed, Parameters};
use super::predict::linear_predictor;
use super::standardized::Standardization;
use super::{Estimates, Exponential, Family, Fit, Generalized, Likelihood, Linearized, Model, Penalty, Sample, Spec};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error::{Result, listing};
use crate::num::dense::{Cholesky, add_outer};
use crate::num::summary::{assign_folds, range, sum};
use crate::num::vector::{add_scaled, dot};
use crate::num::{RowBlocks, by_row};
use crate::progress::Progress;
use crate::report::{Note, Report, Stat};
use crate::{bail, error};
use covariance::CrossProducts;
use newton::Newton;
use path::{Point, Problem, Solver, Validation};

const FOLDS: usize = 10;

struct Lasso {
    matrix: ModelMatrix,
    columns: Standardization,
    generalized: Option<Generalized>,
    path: Vec<Step>,
    /// The position in `path` of the fit that is reported.
    chosen: usize,
    validation: Option<Validation>,
    /// What the penalty adds to the weighted sum of squares of each standardized column.
    ridge: f64,
    deviance: f64,
    null_deviance: f64,
    effective_df: f64,
}

/// The fit at one lambda.
struct Step {
    lambda: f64,
    /// The columns that are in the fit, in rising order, each with its standardized coefficient.
    active: Vec<(usize, f64)>,
    /// The share of the null deviance that is explained.
    explained: f64,
}

/// Whether the coefficients of a family can be found with no estimate of its parameters.
pub fn takes(family: Family) -> bool {
    family.exponential().is_some_and(|own| own != Exponential::NegativeBinomial || family.free_count() == 0)
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let Some(Penalty::Lasso { alpha, lambda, seed }) = spec.parts.penalty else { bail!("the model is no lasso") };
    let progress = scope.progress;
    let frame = Frame::new(spec, scope)?;
    let observed = Observed::new(&frame, spec.parts.family, data, scope)?;
    let Frame { spec, matrix, offset, .. } = frame;
    let (sample, family) = (&observed.sample, observed.family);
    let n = sample.len();
    let total_weight = sample.weights.as_ref().map_or(n as f64, |weights| sum(weights));
    let shares: Vec<f64> = (0..n).map(|row| sample.weight(row) / total_weight).collect();
    let (columns, mut notes) = standardize(&matrix, &shares, alpha, progress)?;
    let folds = if lambda.is_some() { 0 } else { FOLDS.min(n) };
    let problem = Problem {
        y: &sample.response.values,
        shares: &shares,
        offset: offset.as_deref(),
        family,
        alpha,
        has_intercept: matrix.design.formula.intercept,
        fold_of: &assign_folds(n, folds.max(1), seed),
        folds,
        progress,
    };
    let varying = columns.scales.iter().filter(|&&scale| scale > 0.0).count();
    require_solution(&problem, sample, lambda, varying)?;
    let width = columns.scales.len();
    let solver: Box<dyn Solver> = match family.is_linear() && problem.has_intercept && width <= n {
        true => Box::new(CrossProducts::new(&problem, &matrix, &columns)?),
        false => Box::new(Newton::new(&problem, columns.dense(&matrix, &Vec::from_iter(0..width), progress)?)?),
    };
    let null = solver.null().0;
    let (path, validation, point) = follow_path(&problem, &*solver, lambda, varying)?;
    drop(solver);
    let chosen = validation.as_ref().map_or(path.len() - 1, |validation| validation.least);

    let solution = columns.restore(problem.has_intercept.then_some(point.intercept), &point.slopes);
    let mut predictor = (&matrix as &dyn RowBlocks).times(&solution, progress)?;
    offset.iter().for_each(|offset| add_scaled(&mut predictor, 1.0, offset));
    let means: Vec<_> = by_row(n, |row| family.link.mean(predictor[row]));
    let y = problem.y;
    let is_at_limit = |row: usize| family.infinite_side(y[row]).is_some() && (y[row] - means[row].mu).abs() < 1e-9;
    if lambda == Some(0.0) && (0..n).any(is_at_limit) {
        let error = error!("with lambda = 0 some rows are fitted exactly, as under separation");
        return Err(error.hint("give a positive lambda, or use glm(), which reports infinite estimates as such"));
    }
    let deviance: f64 = (0..n).map(|row| sample.weight(row) * family.deviance(y[row], means[row])).sum();
    let generalized = (!family.is_linear()).then(|| {
        let working = observed.problem(&matrix, None, progress);
        let weights = by_row(n, |row| working.working(row, means[row]).1);
        observed.generalized((Parameters::constant(family), None), offset.clone(), predictor, weights)
    });
    let spread = if family.is_linear() { null.deviance.sqrt() } else { 1.0 };
    let mut lasso = Lasso {
        ridge: total_weight * problem.penalty(path[chosen].lambda, spread, &[]).l2,
        effective_df: (usize::from(problem.has_intercept) + path[chosen].active.len()) as f64,
        null_deviance: total_weight * null.deviance,
        matrix,
        columns,
        generalized,
        path,
        chosen,
        validation,
        deviance,
    };
    if lasso.ridge > 0.0 {
        lasso.effective_df = sum(&lasso.hat_diagonal(sample, progress)?);
    }
    notes.extend(lasso.notes());
    let df = (n as f64 - lasso.effective_df).max(0.0);
    let pearson = |row: usize| sample.weight(row) * (y[row] - means[row].mu).powi(2) / family.variance(means[row]);
    let scale = match df {
        _ if family.has_known_scale() => 1.0,
        0.0 => f64::NAN,
        _ => (0..n).map(pearson).sum::<f64>() / df,
    };
    let estimates = Estimates::without_factor(lasso.matrix.design.names.clone(), solution, scale, df);
    let fitted = Arc::new(means.iter().map(|mean| mean.mu).collect());
    Ok(Model { spec, sample: observed.sample, estimates, fitted, fit: Box::new(lasso), notes })
}

/// Leaves out constant columns. The lasso could split a coefficient between equal columns in any way, so it gets only the
/// first; the elastic net splits it evenly.
fn standardize(
    matrix: &ModelMatrix,
    shares: &[f64],
    alpha: f64,
    progress: &Progress,
) -> Result<(Standardization, Vec<Note>)> {
    progress.stage("standardizing", 0);
    let names = &matrix.design.names;
    let mut columns = Standardization::new(matrix, shares, progress)?;
    let slopes = usize::from(matrix.design.formula.intercept)..names.len();
    let constant: Vec<&String> = slopes.filter(|&j| columns.scales[j] == 0.0).map(|j| &names[j]).collect();
    let repeats = if alpha == 1.0 { columns.repeats(matrix, progress)? } else { Vec::new() };
    repeats.iter().for_each(|&(column, _)| columns.scales[column] = 0.0);
    let pairs =
        listing(repeats.iter().map(|&(column, first)| format!("{} repeats {}", names[column], names[first])), 4);
    let notes = [
        (!constant.is_empty())
            .then(|| Note::warning("constant", format!("held at 0 for being constant: {}", listing(&constant, 6)))),
        (!repeats.is_empty()).then(|| {
            Note::warning("aliased", format!("{pairs}; the data cannot tell them apart, and the first stands for both"))
        }),
    ];
    Ok((columns, notes.into_iter().flatten().collect()))
}

fn require_solution(problem: &Problem, sample: &Sample, lambda: Option<f64>, varying: usize) -> Result<()> {
    const FEWEST_TO_VALIDATE: usize = 3;
    let (low, high) = range(problem.y);
    let is_level = problem.offset.is_none() || problem.family.infinite_side(low).is_some();
    if varying == 0 {
        bail!("the lasso needs a predictor that varies");
    } else if low == high && is_level {
        bail!("`{}` is the same in every row, so there is nothing to explain", sample.response.label);
    } else if lambda.is_none() && sample.len() < FEWEST_TO_VALIDATE {
        return Err(error!("{} rows are too few to cross-validate", sample.len()).hint("give lambda ="));
    } else if lambda == Some(0.0) && varying + usize::from(problem.has_intercept) > sample.len() {
        let error = error!("with lambda = 0 and more columns than rows, many fits are equally good");
        return Err(error.hint("give a positive lambda, or leave it out"));
    }
    Ok(())
}

/// The path, which ends at any given `lambda`, and the fit there or at the least cross-validated error.
fn follow_path(
    problem: &Problem,
    solver: &dyn Solver,
    lambda: Option<f64>,
    columns: usize,
) -> Result<(Vec<Step>, Option<Validation>, Point)> {
    let (null, largest_score) = solver.null();
    let mut lambdas = problem.lambdas(largest_score, columns);
    lambdas.dedup();
    if let Some(lambda) = lambda {
        lambdas.retain(|&larger| larger > lambda);
        lambdas.push(lambda);
    }
    let (mut points, losses) = solver.paths(&lambdas)?;
    let steps = losses.iter().map(Vec::len).fold(points.len(), usize::min);
    let failure = |step: usize| {
        error!("the lasso did not converge at lambda = {}", lambdas[step]).hint("give a larger lambda, or another link")
    };
    if steps == 0 || (lambda.is_some() && steps < lambdas.len()) {
        return Err(failure(steps));
    }
    points.truncate(steps);
    let validation = lambda.is_none().then(|| Validation::new(problem, &losses, steps));
    let chosen = validation.as_ref().map_or(steps - 1, |validation| validation.least);
    points[chosen] = solver.refine(&points[chosen], lambdas[chosen])?.ok_or_else(|| failure(chosen))?;
    let step = |(point, &lambda): (&Point, &f64)| Step {
        lambda,
        active: point.slopes.iter().copied().enumerate().filter(|(_, slope)| *slope != 0.0).collect(),
        explained: (1.0 - point.deviance / null.deviance).max(0.0),
    };
    Ok((points.iter().zip(&lambdas).map(step).collect(), validation, points.swap_remove(chosen)))
}

impl Lasso {
    /// How each fitted value moves with its own response while the same columns stay in the fit (Tibshirani and Taylor
    /// 2012, Ann. Statist. 40, 1198-1232): the diagonal of `Z (Z'Z + ridge)^-1 Z'`, by the smaller of its two forms.
    fn hat_diagonal(&self, sample: &Sample, progress: &Progress) -> Result<Vec<f64>> {
        /// Keeps active columns that depend on each other from making the matrix singular.
        const LEAST_RIDGE: f64 = 1e-11;
        let n = sample.len();
        let weight = |row: usize| self.generalized.as_ref().map_or(sample.weight(row), |own| own.working_weights[row]);
        let weights: Vec<f64> = (0..n).map(weight).collect();
        let total = sum(&weights);
        let of_mean = if self.matrix.design.formula.intercept { total.recip() } else { 0.0 };
        let active: Vec<usize> = self.path[self.chosen].active.iter().map(|&(column, _)| column).collect();
        let mut z = self.columns.dense(&self.matrix, &active, progress)?;
        for j in 0..active.len() {
            let mean = of_mean * dot(z.col_as_slice(j), &weights);
            z.col_as_slice_mut(j).iter_mut().zip(&weights).for_each(|(z, weight)| *z = (*z - mean) * weight.sqrt());
        }
        let is_wide = active.len() > n;
        let side = active.len().min(n);
        let mut square = Mat::zeros(side, side);
        add_outer(&mut square, 1.0, if is_wide { z.as_ref() } else { z.transpose() });
        let ridge = self.ridge.max(LEAST_RIDGE * (0..side).map(|i| square[(i, i)]).fold(0.0, f64::max));
        (0..side).for_each(|i| square[(i, i)] += ridge);
        let root = Cholesky::new(square).ok_or_else(|| error!("the leverages of this fit cannot be worked out"))?;
        let of_slopes: Vec<f64> = if is_wide {
            root.lower_inverse().diagonal().column_vector().iter().map(|entry| 1.0 - ridge * entry).collect()
        } else {
            root.whiten(z.as_mut().transpose_mut());
            z.row_iter().map(|row| row.squared_norm_l2()).collect()
        };
        Ok(of_slopes.iter().zip(&weights).map(|(own, weight)| own + of_mean * weight).collect())
    }
}

impl Fit for Lasso {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        self.statistics(model)
    }

    fn effective_df(&self) -> Option<f64> {
        Some(self.effective_df)
    }

    fn likelihood(&self) -> Option<Likelihood> {
        None
    }

    fn deviance(&self) -> f64 {
        self.deviance
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.matrix
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn penalty(&self) -> Option<f64> {
        Some(self.path[self.chosen].lambda)
    }

    fn generalized(&self) -> Option<&Generalized> {
        self.generalized.as_ref()
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }

    fn leverage(&self, model: &Model, progress: &Progress) -> Option<Result<Vec<f64>>> {
        Some(self.hat_diagonal(&model.sample, progress))
    }

    fn add_to_report(&self, model: &Model, report: Report) -> Report {
        self.complete(model, report)
    }
}
