//! The gradient of the deviance and its average information (Gilmour, Thompson and Cullis 1995, Biometrics 51,
//! 1440-1450), in a time that hardly grows with the number of parameters.

use faer::Mat;
use rayon::prelude::*;

use super::equations::FixedColumns;
use super::likelihood::{Likelihood, Solution};
use crate::error::Result;
use crate::model::correlated::column;
use crate::model::correlated::effects::GroupEffects;
use crate::model::correlated::laplace::{Latent, RandomEffects};
use crate::num::descent::{Gradient, moved, numeric_gradient};
use crate::num::vector::add_scaled;

/// The step over which `V` is differenced.
const STEP: f64 = 1e-6;

impl Likelihood<'_> {
    /// With `F` and `r` the conditional residuals of `Q` and `e`, made orthonormal under `V^-1`, the deviance has the
    /// derivative `ZΛ M^-1 Λ'Z' + FF' + df rr'` by `W`, beside that of `log |R|`. Under ML, `F` drops out.
    pub fn derivatives(&self, columns: &FixedColumns, point: &[f64], solution: &Solution) -> Result<Gradient> {
        let Solution { errors, equations, effects, profile } = solution;
        let precision = &equations.products.precision;
        let random = &point[..self.random_count()];
        let rank = self.gls.rank();
        let mut mixes = Mat::<f64>::identity(rank + 1, rank + 1);
        mixes[(rank, rank)] = self.gls.df().sqrt();
        profile.root.unwhiten(mixes.as_mut());

        let log_determinant = |random: &[f64]| {
            let effects = self.grouping.factor(random, self.unit, &equations.products);
            Ok(effects.map_or(f64::INFINITY, |effects| effects.log_determinant()))
        };
        let (of_determinant, mut adjoint) = rayon::join(
            || numeric_gradient(&log_determinant, random, effects.log_determinant(), random.len()),
            || effects.conditional_covariances(),
        );
        let mut gradient = of_determinant?.gradient;
        let groups = GroupEffects { grouping: self.grouping.clone(), unit: self.unit };
        let mut scores = Mat::new();
        let first = if self.gls.is_restricted { 0 } else { rank };
        for residuals in columns.residuals(equations, effects, mixes.get(.., first..)) {
            self.progress.check()?;
            adjoint.add_outer(&residuals);
            scores = precision.times(&column(&residuals));
            let own = scores.col_as_slice(0);
            add_scaled(&mut gradient, -1.0, &groups.covariance_gradient(effects, random, own, own));
        }
        gradient.extend(self.error_model.gradient(errors, precision, adjoint, self.progress)?);

        // The last scores are a multiple of `Py`.
        let variates = self.working_variates(point, &scores)?;
        let solved = effects.solve(&variates);
        let mut projections = columns.transposed_times(&solved);
        profile.root.whiten(projections.as_mut());
        let mut curvature = variates.transpose() * solved - projections.transpose() * &projections;
        // `V` is quadratic in `Λ`, which is all the curvature that there is near a variance of zero.
        for (axis, (_, i, j)) in self.grouping.parameters().enumerate() {
            curvature[(axis, axis)] +=
                if i == j && point[axis] != 0.0 { (gradient[axis] / point[axis]).abs() } else { 0.0 };
        }
        Ok(Gradient { gradient, curvature, is_rough: false })
    }

    /// The derivative of `V` by each parameter, times the `scores`.
    fn working_variates(&self, point: &[f64], scores: &Mat<f64>) -> Result<Mat<f64>> {
        let count = self.random_count();
        let totals = self.grouping.totals(scores.col_as_slice(0));
        let of_random = |point: &[f64]| {
            let lambdas = self.grouping.lambdas(&point[..count], self.unit);
            let effects = self.grouping.scale(&lambdas, &self.grouping.scale(&lambdas, &totals, true), false);
            column(&self.grouping.at_rows(effects.col_as_slice(0)))
        };
        let of_errors = |point: &[f64]| -> Result<Mat<f64>> {
            let errors = self.error_model.at(&point[count..], self.progress)?;
            Ok(errors.map_or(scores.clone(), |errors| self.error_model.times(&errors, scores.clone())))
        };
        let random = of_random(point);
        let errors = of_errors(point)?;
        let mut variates = Mat::zeros(scores.nrows(), point.len());
        variates.par_col_iter_mut().enumerate().try_for_each(|(axis, mut variate)| {
            let ahead = moved(point, &[(axis, STEP)]);
            let change = if axis < count { of_random(&ahead) - &random } else { of_errors(&ahead)? - &errors };
            variate.copy_from(change.col(0) / STEP);
            self.progress.check()
        })?;
        Ok(variates)
    }
}
