//! Standard errors and degrees of freedom for small samples (Kenward and Roger 1997, Biometrics 53, 983-997), with the
//! expected information, as in pbkrtest. The term in the second derivatives of `V` is left out: it is zero for random
//! terms, and for structured errors it would depend on how they are parameterized.

use faer::{Mat, Side};
use rayon::prelude::*;

use super::likelihood::{Likelihood, Solution};
use crate::error;
use crate::error::Result;
use crate::model::correlated::gls::orthonormal;
use crate::model::correlated::satterthwaite::Satterthwaite;
use crate::model::{Covariance, Estimates};
use crate::num::descent::moved;
use crate::num::memory;
use crate::num::sparse::SparseSymmetric;
use crate::num::vector::dot;

/// Rows times the rows of the largest independent cluster times parameters. So many take about half a minute.
const MOST_WORK: f64 = 1e9;

/// The derivative of `V` by one parameter.
enum Derivative {
    /// By one entry of the covariance of a term's effects: the term, the row and the column.
    Random(usize, usize, usize),
    Scale,
    /// By a parameter of the errors, for which this is the derivative of `W = R^-1`.
    Errors(SparseSymmetric),
}

struct Covariances<'a> {
    likelihood: &'a Likelihood<'a>,
    solution: &'a Solution,
    derivatives: Vec<Derivative>,
}

/// Inflates the covariance of the `estimates`, and gives their degrees of freedom.
pub fn adjust(likelihood: &Likelihood, solution: &Solution, estimates: &mut Estimates) -> Result<Satterthwaite> {
    let covariances = Covariances::new(likelihood, solution)?;
    let rows = likelihood.gls.sample.len();
    let rank = likelihood.gls.rank();
    let count = covariances.derivatives.len();
    let what = || format!("Kenward and Roger's adjustment of {rank} coefficients on {rows} rows");
    memory::require(((2 * count + 4) * rows * rank) as f64, what, "leave out `df`")?;
    let traces = covariances.traces()?;

    // With `U = V^-1 X R^-1`, the paper's `P_k` is `-U' V_k U` and its `Q_kl` is `U' V_k V^-1 V_l U`.
    let u = solution.effects.solve(&orthonormal(&likelihood.gls.matrix, &estimates.r_factor, 0, likelihood.progress)?);
    let of_parameter = |derivative: &Derivative| {
        let product = covariances.times(derivative, &u);
        likelihood.progress.check().map(|()| [u.transpose() * &product, solution.effects.solve(&product), product])
    };
    let each = covariances.derivatives.par_iter().map(of_parameter).collect::<Result<Vec<_>>>()?;
    let information = Mat::from_fn(count, count, |k, l| {
        (traces[(k, l)] - 2.0 * inner(&each[k][1], &each[l][2]) + inner(&each[k][0], &each[l][0])) / 2.0
    });

    let mut adjusted = Mat::<f64>::identity(rank, rank);
    let mut derivatives = Vec::new();
    for step in inverse_root(&information) {
        likelihood.progress.check()?;
        let [derivative, solved, product] = [0, 1, 2].map(|part| {
            each.iter().zip(&step).map(|(own, &size)| &own[part] * size).reduce(|a, b| a + b).unwrap_or_else(Mat::new)
        });
        adjusted += (solved.transpose() * product - &derivative * &derivative) * 2.0;
        derivatives.push(derivative * std::f64::consts::FRAC_1_SQRT_2);
    }
    estimates.covariance = Covariance::General(adjusted * estimates.scale);
    Ok(Satterthwaite::kenward_roger(derivatives))
}

/// The sum of the products of two matrices' entries.
fn inner(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    (0..a.ncols()).map(|j| dot(a.col_as_slice(j), b.col_as_slice(j))).sum()
}

/// Vectors whose outer products sum to the inverse of the `information`, in the directions that it determines.
fn inverse_root(information: &Mat<f64>) -> Vec<Vec<f64>> {
    const LEAST_EIGENVALUE: f64 = 1e-10;
    let count = information.nrows();
    let units: Vec<f64> = (0..count).map(|k| information[(k, k)].max(f64::MIN_POSITIVE).sqrt()).collect();
    let scaled = Mat::from_fn(count, count, |k, l| information[(k, l)] / (units[k] * units[l]));
    let Ok(eigen) = scaled.self_adjoint_eigen(Side::Lower) else { return Vec::new() };
    let step = |j: usize| (0..count).map(|k| eigen.U()[(k, j)] / (units[k] * eigen.S()[j].sqrt())).collect();
    (0..count).filter(|&j| eigen.S()[j] > LEAST_EIGENVALUE).map(step).collect()
}

impl<'a> Covariances<'a> {
    fn new(likelihood: &'a Likelihood<'a>, solution: &'a Solution) -> Result<Self> {
        const STEP: f64 = 1e-5;
        let random = likelihood.grouping.parameters().map(|(term, i, j)| Derivative::Random(term, i, j));
        let mut derivatives: Vec<Derivative> = random.chain([Derivative::Scale]).collect();
        let model = likelihood.error_model;
        let parameters = &solution.errors.parameters;
        for (axis, &(low, high)) in model.bounds.iter().enumerate() {
            let at = |by: f64| model.at(&moved(parameters, &[(axis, by)]), likelihood.progress);
            if let (Some(ahead), Some(behind), true) =
                (at(STEP)?, at(-STEP)?, low < parameters[axis] && parameters[axis] < high)
            {
                let change = model.precision(&ahead).zip_with(&model.precision(&behind), |a, b| (a - b) / (2.0 * STEP));
                derivatives.push(Derivative::Errors(change));
            }
        }
        Ok(Covariances { likelihood, solution, derivatives })
    }

    fn times(&self, derivative: &Derivative, columns: &Mat<f64>) -> Mat<f64> {
        let covariance_times = |columns: Mat<f64>| self.likelihood.error_model.times(&self.solution.errors, columns);
        match derivative {
            Derivative::Scale => covariance_times(columns.clone()),
            Derivative::Errors(change) => -covariance_times(change.times(&covariance_times(columns.clone()))),
            &Derivative::Random(term, i, j) => {
                let term = &self.likelihood.grouping.terms[term];
                let mut product = Mat::zeros(columns.nrows(), columns.ncols());
                for (k, (from, to)) in (0..columns.ncols()).flat_map(|k| [(k, (i, j)), (k, (j, i))]) {
                    let mut totals = vec![0.0; term.levels.len()];
                    let given = columns.col_as_slice(k).iter().zip(term.values.col_as_slice(from));
                    given.enumerate().for_each(|(row, (value, z))| totals[term.level(row)] += z * value);
                    let sums = product.col_as_slice_mut(k).iter_mut().zip(term.values.col_as_slice(to));
                    sums.enumerate().for_each(|(row, (sum, z))| *sum += z * totals[term.level(row)]);
                }
                product
            }
        }
    }

    /// `tr(V^-1 V_k V^-1 V_l)`, from products with unit vectors. Independent clusters share those vectors.
    fn traces(&self) -> Result<Mat<f64>> {
        const VECTORS_A_BATCH: usize = 8;
        let places = self.places_in_clusters();
        let largest = places.iter().max().map_or(0, |last| last + 1);
        let count = self.derivatives.len();
        if (places.len() * largest * count) as f64 > MOST_WORK {
            let error = error!("{largest} rows depend on each other, which is too many for Kenward and Roger's method");
            return Err(error.hint("leave out `df`: on so many rows Satterthwaite's method gives nearly the same"));
        }
        let progress = self.likelihood.progress;
        progress.stage("Kenward-Roger", largest.div_ceil(VECTORS_A_BATCH));
        let of_batch = |batch: usize| {
            let first = batch * VECTORS_A_BATCH;
            let units = Mat::from_fn(places.len(), VECTORS_A_BATCH, |row, j| f64::from(places[row] == first + j));
            let solved = self.solution.effects.solve(&units);
            let sides =
                |own: &Derivative| (self.times(own, &solved), self.solution.effects.solve(&self.times(own, &units)));
            let sides: Vec<_> = self.derivatives.iter().map(sides).collect();
            progress.advance(1).map(|()| Mat::from_fn(count, count, |k, l| inner(&sides[k].0, &sides[l].1)))
        };
        let batches =
            (0..largest.div_ceil(VECTORS_A_BATCH)).into_par_iter().map(of_batch).collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().fold(Mat::zeros(count, count), |sum, batch| sum + batch))
    }

    /// Each row's position among the rows that it depends on, directly or through others, by union-find.
    fn places_in_clusters(&self) -> Vec<usize> {
        fn root(parents: &mut [usize], mut node: usize) -> usize {
            while parents[node] != node {
                parents[node] = parents[parents[node]];
                node = parents[node];
            }
            node
        }
        let rows = self.likelihood.gls.sample.len();
        let grouping = self.likelihood.grouping;
        let mut parents: Vec<usize> = (0..rows + grouping.size()).collect();
        let shared = grouping.terms.iter().flat_map(|term| (0..rows).map(move |row| [row, rows + term.start(row)]));
        let correlated = self.likelihood.error_model.series.pairs.iter().map(|pair| pair.map(|row| row as usize));
        for pair in shared.chain(correlated) {
            let [a, b] = pair.map(|node| root(&mut parents, node));
            parents[a] = b;
        }
        let mut counts = vec![0; parents.len()];
        let place = |row: usize| {
            let count = &mut counts[root(&mut parents, row)];
            std::mem::replace(count, *count + 1)
        };
        (0..rows).map(place).collect()
    }
}
