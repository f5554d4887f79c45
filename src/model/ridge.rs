//! Ridge regression (Hoerl and Kennard 1970, Technometrics 12, 55-67), scaled as R's `MASS::lm.ridge`.

use std::sync::Arc;

use faer::Mat;

use super::estimates::Covariance;
use super::predict::linear_predictor;
use super::{Estimates, Fit, Generalized, Likelihood, Linearized, Model, Parts, Penalty, Spec, lm};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::ModelMatrix;
use crate::error::Result;
use crate::num::optimize::minimum;
use crate::num::summary::{greatest, spaced};
use crate::num::vector::{add_scaled, dot, norm};
use crate::num::{RFactor, RowBlocks};
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Field, Format, Note, Report, Stat, Table};
use crate::{bail, error};

const PATH_POINTS: usize = 61;
const MOST_CURVES: usize = 10;

struct Ridge {
    matrix: ModelMatrix,
    path: Path,
    lambda: f64,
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

    /// The coefficients of the scaled columns: `V diag(d / (d² + lambda)) U'y`.
    fn coefficients(&self, lambda: f64) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.scales.len()];
        for (k, (d, y)) in self.singular.iter().zip(&self.effects).enumerate() {
            add_scaled(&mut coefficients, d * y / (d * d + lambda), self.right.col_as_slice(k));
        }
        coefficients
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
    let plain = lm::fit(&Spec { parts: Parts::linear(), ..spec.clone() }, data, scope)?;
    let (Some(matrix), r_factor) = (plain.fit.matrix().cloned(), &plain.estimates.r_factor) else {
        bail!("there is no model matrix")
    };
    let first = usize::from(matrix.design.formula.intercept);
    let rank = r_factor.rank();
    let width = r_factor.width();
    if rank == first {
        bail!("ridge regression needs a predictor that varies");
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
    let biased = Note::info(
        "shrunk",
        "ridge estimates are biased on purpose, so they have no standard errors; cv() judges the fit",
    );
    let notes = estimates.aliased_note().into_iter().chain([biased]).collect();
    let spec = Spec { parts: spec.parts.clone(), ..plain.spec };
    Ok(Model {
        spec,
        sample: plain.sample,
        estimates,
        fitted: fitted.into(),
        fit: Box::new(Ridge { matrix, path, lambda }),
        notes,
    })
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

    fn add_to_report(&self, _: &Model, report: Report) -> Report {
        let path = &self.path;
        let names = &self.matrix.design.names[self.path.first..];
        let grid = path.grid();
        let chosen = path.coefficients(self.lambda);
        let curves: Vec<Vec<f64>> = grid.iter().map(|&power| path.coefficients(10_f64.powf(power))).collect();
        let mut plot =
            Plot::new("Ridge path", "log10 λ", "standardized estimate").layer(Role::Guide, Mark::Horizontal(0.0));
        for (series, j) in greatest(chosen.iter().map(|estimate| estimate.abs()), MOST_CURVES).into_iter().enumerate() {
            plot = plot
                .layer(Role::Series(series), Mark::Line { x: grid.clone(), y: curves.iter().map(|at| at[j]).collect() })
                .legend(&names[j]);
        }
        let plot = plot.layer(Role::Guide, Mark::Vertical(self.lambda.log10()));
        let cells = || (0..grid.len()).flat_map(|step| (0..names.len()).map(move |j| (step, j)));
        let fields = [
            Field::numbers("lambda", cells().map(|(step, _)| 10_f64.powf(grid[step]))),
            Field::numbers("gcv", grid.iter().flat_map(|&power| vec![path.gcv(10_f64.powf(power), 0.0); names.len()])),
            Field::texts("term", cells().map(|(_, j)| &names[j])),
            Field::numbers("estimate", cells().map(|(step, j)| curves[step][j] / path.scales[j])),
        ];
        report.table(Table::new("path", fields).hidden()).figure(move |_| Ok(plot.clone().into()))
    }
}
