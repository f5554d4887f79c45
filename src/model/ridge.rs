//! Ridge regression (Hoerl and Kennard 1970, Technometrics 12, 55-67), scaled as R's `MASS::lm.ridge`.

use std::sync::Arc;

use faer::{Mat, Side};

use super::estimates::Covariance;
use super::frame::Frame;
use super::predict::linear_predictor;
use super::standardized::Standardization;
use super::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Parts, Penalty, Response, Spec, lm};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::num::dense::add_outer;
use crate::num::optimize::minimum;
use crate::num::summary::{greatest, spaced, sum};
use crate::num::vector::{add_scaled, dot, norm};
use crate::num::{RFactor, RowBlocks};
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

const NO_PREDICTOR: &str = "ridge regression needs a predictor that varies";
const PATH_POINTS: usize = 61;
const MOST_CURVES: usize = 10;
/// Past this many columns, and as many as there are rows, the fit works with a matrix of rows by rows.
const MOST_FACTORED: usize = 500;
/// How many of the coefficients of such a fit people see.
const MOST_SHOWN: usize = 30;

struct Ridge {
    matrix: ModelMatrix,
    path: Path,
    lambda: f64,
    /// For a fit by rows, whose estimates have no `R` factor.
    leverage: Option<Vec<f64>>,
}

/// The least-squares problem in the singular vectors of the centred columns, each scaled to a mean square of 1.
struct Path {
    n: f64,
    /// The first column that is shrunk: 1 with an intercept, else 0.
    first: usize,
    /// The root mean square of each shrunk column, about its mean if there is an intercept; zero for a constant one.
    scales: Vec<f64>,
    singular: Vec<f64>,
    right: Mat<f64>,
    /// The effects `U'y` along the left singular vectors.
    effects: Vec<f64>,
    ols_rss: f64,
}

impl Path {
    fn new(r_factor: &RFactor, first: usize, n: f64) -> Result<Path> {
        let column = |j: usize| &r_factor.column(first + j)[first..];
        let scales: Vec<f64> = (0..r_factor.width() - first).map(|j| norm(column(j)) / n.sqrt()).collect();
        let scaled = Mat::from_fn(r_factor.rank() - first, scales.len(), |i, j| {
            if scales[j] > 0.0 { column(j)[i] / scales[j] } else { 0.0 }
        });
        let svd = scaled.thin_svd().map_err(|_| error!("the singular values did not converge"))?;
        let left = svd.U().to_owned();
        let singular = svd.S().column_vector().iter().copied().collect();
        let effects = (0..left.ncols()).map(|k| dot(left.col_as_slice(k), &r_factor.effects()[first..])).collect();
        Ok(Path { n, first, scales, singular, right: svd.V().to_owned(), effects, ols_rss: r_factor.rss })
    }

    /// From the eigenvectors `U` of `ZZ'`, for weighted and scaled columns `Z` that outnumber the rows. Also gives `U`.
    fn by_rows(z: &Mat<f64>, y: &[f64], first: usize, scales: Vec<f64>) -> Result<(Path, Mat<f64>)> {
        /// An eigenvalue this small beside the largest is rounding error.
        const ZERO: f64 = 1e-12;
        let n = z.nrows();
        let mut products = Mat::zeros(n, n);
        add_outer(&mut products, 1.0, z.as_ref());
        let eigen = products.self_adjoint_eigen(Side::Lower).map_err(|_| error!("the eigenvalues did not converge"))?;
        let values = eigen.S().column_vector();
        let kept: Vec<usize> = (0..n).rev().filter(|&k| values[k] > ZERO * values[n - 1]).collect();
        if kept.is_empty() {
            bail!("{NO_PREDICTOR}");
        }
        let singular: Vec<f64> = kept.iter().map(|&k| values[k].sqrt()).collect();
        let left = Mat::from_fn(n, kept.len(), |i, k| eigen.U()[(i, kept[k])]);
        let right = z.transpose() * Mat::from_fn(n, kept.len(), |i, k| left[(i, k)] / singular[k]);
        let effects: Vec<f64> = (0..kept.len()).map(|k| dot(left.col_as_slice(k), y)).collect();
        let mut residuals = y.to_vec();
        effects.iter().enumerate().for_each(|(k, effect)| add_scaled(&mut residuals, -effect, left.col_as_slice(k)));
        let ols_rss = dot(&residuals, &residuals);
        Ok((Path { n: n as f64, first, scales, singular, right, effects, ols_rss }, left))
    }

    fn shrinkage(&self, lambda: f64) -> impl Iterator<Item = f64> {
        self.singular.iter().map(move |d| d * d / (d * d + lambda))
    }

    fn rss(&self, lambda: f64) -> f64 {
        self.ols_rss
            + self.shrinkage(lambda).zip(&self.effects).map(|(kept, y)| ((1.0 - kept) * y).powi(2)).sum::<f64>()
    }

    /// Generalized cross-validation (Golub, Heath and Wahba 1979), with `spent` further degrees of freedom.
    fn gcv(&self, lambda: f64, spent: f64) -> f64 {
        self.rss(lambda) / (self.n - spent - self.shrinkage(lambda).sum::<f64>()).powi(2)
    }

    /// The coefficient of a scaled column: its entry of `V diag(d / (d² + lambda)) U'y`.
    fn coefficient(&self, column: usize, lambda: f64) -> f64 {
        let directions = self.singular.iter().zip(&self.effects).zip(self.right.row(column).iter());
        directions.map(|((d, y), v)| v * d * y / (d * d + lambda)).sum()
    }

    fn coefficients(&self, lambda: f64) -> Vec<f64> {
        (0..self.scales.len()).map(|column| self.coefficient(column, lambda)).collect()
    }

    /// A grid of `log10 lambda`, from next to no shrinkage to nearly complete.
    fn grid(&self) -> Vec<f64> {
        let [largest, smallest] = [0, self.singular.len() - 1].map(|k| 2.0 * self.singular[k].log10());
        spaced((smallest - 4.0).max(largest - 12.0), largest + 2.0, PATH_POINTS)
    }

    fn best_lambda(&self) -> f64 {
        // MASS does not count the intercept, which rewards interpolation when there are as many columns as rows.
        let spent = if (self.singular.len() + self.first) as f64 >= self.n { self.first as f64 } else { 0.0 };
        let grid = self.grid();
        let gcv = |power: f64| self.gcv(10_f64.powf(power), spent);
        let best = greatest(grid.iter().map(|&power| -gcv(power)), 1).pop().unwrap_or(0);
        10_f64.powf(minimum(gcv, grid[best.max(1) - 1], grid[(best + 1).min(PATH_POINTS - 1)]).unwrap_or(grid[best]))
    }
}

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let mut frame = Frame::new(spec, scope)?;
    if frame.matrix.design.names.len() > frame.selection.rows.len().max(MOST_FACTORED) {
        return fit_by_rows(frame, data, scope);
    }
    frame.spec.parts = Parts::linear();
    let plain = lm::fit_frame(frame, data, scope)?;
    let (Some(matrix), r_factor) = (plain.fit.matrix().cloned(), &plain.estimates.r_factor) else {
        bail!("there is no model matrix")
    };
    let first = usize::from(matrix.design.formula.intercept);
    let rank = r_factor.rank();
    let width = r_factor.width();
    if rank == first {
        bail!("{NO_PREDICTOR}");
    }
    let path = Path::new(r_factor, first, plain.sample.len() as f64)?;
    let lambda = spec.parts.penalty.and_then(Penalty::lambda).unwrap_or_else(|| path.best_lambda());
    // The penalty is a further row for each shrunk column.
    let entry = |i: usize, j: usize| match i.checked_sub(rank) {
        None => r_factor.column(j)[i],
        Some(penalized) => {
            if j == first + penalized {
                lambda.sqrt() * path.scales[penalized]
            } else {
                0.0
            }
        }
    };
    let shrunk = RFactor::new(Mat::from_fn(rank + width - first, width + 1, entry), vec![false; width]);
    let solution = shrunk.solution();
    let mut change = shrunk.solution();
    add_scaled(&mut change, -1.0, &plain.estimates.solution);
    let mut fitted = (&matrix as &dyn RowBlocks).times(&change, scope.progress)?;
    add_scaled(&mut fitted, 1.0, &plain.fitted);

    let df = path.n - first as f64 - path.shrinkage(lambda).sum::<f64>();
    let estimates = Estimates::new(matrix.design.names.clone(), solution, shrunk, path.rss(lambda) / df, df);
    let estimates = Estimates { covariance: Covariance::None, ..estimates };
    let notes = estimates.aliased_note().into_iter().chain([biased()]).collect();
    let spec = Spec { parts: spec.parts.clone(), ..plain.spec };
    Ok(Model {
        spec,
        sample: plain.sample,
        estimates,
        fitted: fitted.into(),
        fit: Box::new(Ridge { matrix, path, lambda, leverage: None }),
        notes,
    })
}

fn fit_by_rows(frame: Frame, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let progress = scope.progress;
    let y = frame.numbers(scope)?;
    let Frame { spec, selection, response, matrix, offset, .. } = frame;
    let sample = selection.sample(data, Response::new(&response.written, y, &selection.rows, scope)?);
    let n = sample.len();
    let first = usize::from(matrix.design.formula.intercept);
    let weights: Vec<f64> = (0..n).map(|row| sample.weight(row)).collect();
    let total = sum(&weights);
    let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
    progress.stage("fitting", 0);
    let mut columns = Standardization::new(&matrix, &shares, progress)?;
    if first == 0 {
        let means = (&matrix as &dyn RowBlocks).transposed_times(|row| shares[row], progress)?;
        columns.scales.iter_mut().zip(means).for_each(|(scale, mean)| *scale = scale.hypot(mean));
    }
    columns.scales.iter_mut().for_each(|scale| *scale *= (total / n as f64).sqrt());
    let mut y = sample.response.values.to_vec();
    offset.iter().for_each(|offset| add_scaled(&mut y, -1.0, offset));
    let mean = (first == 1).then(|| dot(&y, &shares));
    y.iter_mut().zip(&weights).for_each(|(y, weight)| *y = (*y - mean.unwrap_or(0.0)) * weight.sqrt());
    let mut z = columns.dense(&matrix, &Vec::from_iter(first..columns.scales.len()), progress)?;
    for j in 0..z.ncols() {
        z.col_as_slice_mut(j).iter_mut().zip(&weights).for_each(|(z, weight)| *z *= weight.sqrt());
    }
    let (path, left) = Path::by_rows(&z, &y, first, columns.scales[first..].to_vec())?;
    drop(z);

    let lambda = spec.parts.penalty.and_then(Penalty::lambda).unwrap_or_else(|| path.best_lambda());
    let solution = columns.restore(mean, &[vec![0.0; first], path.coefficients(lambda)].concat());
    let mut fitted = (&matrix as &dyn RowBlocks).times(&solution, progress)?;
    offset.iter().for_each(|offset| add_scaled(&mut fitted, 1.0, offset));
    let of_slopes =
        |row: usize| path.shrinkage(lambda).enumerate().map(|(k, kept)| kept * left[(row, k)].powi(2)).sum::<f64>();
    let leverage = Some((0..n).map(|row| first as f64 * shares[row] + of_slopes(row)).collect());
    let df = path.n - first as f64 - path.shrinkage(lambda).sum::<f64>();
    let estimates = Estimates::without_factor(matrix.design.names.clone(), solution, path.rss(lambda) / df, df);
    let fit = Box::new(Ridge { matrix, path, lambda, leverage });
    Ok(Model { spec, sample, estimates, fitted: fitted.into(), fit, notes: vec![biased()] })
}

fn biased() -> Note {
    Note::info("shrunk", "ridge estimates are biased on purpose, so they have no standard errors; cv() judges the fit")
}

impl Fit for Ridge {
    fn stats(&self, model: &Model) -> Vec<Stat> {
        vec![
            Stat::new("lambda", "λ", self.lambda),
            Stat::new("gcv", "GCV", self.path.gcv(self.lambda, 0.0)),
            Stat::new("effective_df", "effective df", model.effective_df()).format(Format::Decimals(2)),
            Stat::new("r_squared", "R²", 1.0 - self.deviance() / self.path.rss(f64::INFINITY))
                .format(Format::Decimals(4)),
            Stat::new("sigma", "σ", model.estimates.scale.sqrt()),
            Stat::unlabelled("rss", self.deviance()),
        ]
    }

    fn effective_df(&self) -> Option<f64> {
        Some(self.path.first as f64 + self.path.shrinkage(self.lambda).sum::<f64>())
    }

    fn likelihood(&self) -> Option<Likelihood> {
        None
    }

    fn deviance(&self) -> f64 {
        self.path.rss(self.lambda)
    }

    fn gradient(&self) -> &dyn RowBlocks {
        &self.matrix
    }

    fn matrix(&self) -> Option<&ModelMatrix> {
        Some(&self.matrix)
    }

    fn penalty(&self) -> Option<f64> {
        Some(self.lambda)
    }

    fn generalized(&self) -> Option<&Generalized> {
        None
    }

    fn linearize(&self, model: &Model, scope: &Scope) -> Result<Linearized> {
        linear_predictor(&self.matrix.design, &model.estimates.solution, scope)
    }

    fn leverage(&self, _: &Model, _: &Progress) -> Option<Result<Vec<f64>>> {
        self.leverage.clone().map(Ok)
    }

    fn add_to_report(&self, _: &Model, mut report: Report) -> Report {
        let path = &self.path;
        let names = &self.matrix.design.names[self.path.first..];
        let grid = path.grid();
        let ranked = greatest(path.coefficients(self.lambda).iter().map(|estimate| estimate.abs()), MOST_SHOWN);
        let mut listed = Vec::from_iter(0..names.len());
        if self.leverage.is_some() {
            listed.clone_from(&ranked);
            let rows = Vec::from_iter((0..path.first).chain(ranked.iter().map(|j| path.first + j)));
            let title = format!("The {MOST_SHOWN} largest once standardized; export() writes all {}", names.len());
            let table = report.tables.remove(0).title(title).showing(&rows);
            report.tables.insert(0, table);
        }
        let estimate = |j: usize, power: f64| path.coefficient(j, 10_f64.powf(power));
        let mut plot =
            Plot::new("Ridge path", "log10 λ", "standardized estimate").layer(Role::Guide, Mark::Horizontal(0.0));
        for (series, &j) in ranked.iter().take(MOST_CURVES).enumerate() {
            let y = grid.iter().map(|&power| estimate(j, power)).collect();
            plot = plot.layer(Role::Series(series), Mark::Line { x: grid.clone(), y }).legend(&names[j]);
        }
        let plot = plot.layer(Role::Guide, Mark::Vertical(self.lambda.log10()));
        let cells = || grid.iter().flat_map(|&power| listed.iter().map(move |&j| (power, j)));
        let gcv = grid.iter().flat_map(|&power| vec![path.gcv(10_f64.powf(power), 0.0); listed.len()]);
        let fields = [
            Field::numbers("lambda", cells().map(|(power, _)| 10_f64.powf(power))),
            Field::numbers("gcv", gcv),
            Field::texts("term", cells().map(|(_, j)| &names[j])),
            Field::numbers("estimate", cells().map(|(power, j)| estimate(j, power) / path.scales[j])),
        ];
        report.table(Table::new("path", fields).hidden()).figure(move |_| Ok(plot.clone().into()))
    }
}
