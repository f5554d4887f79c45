//! The gradient of the deviance and its average information (Gilmour, Thompson and Cullis 1995, Biometrics 51,
//! 1440-1450), in a time that hardly grows with the number of parameters.

use faer::Mat;
use rayon::prelude::*;

use super::equations::FixedColumns;
use super::likelihood::{Likelihood, Solution};
use crate::error::Result;
use crate::model::correlated::column;
use crate::model::correlated::effects::GroupEffects;
use crate::model::correlated::gls::Profile;
use crate::model::correlated::laplace::RandomEffects;
use crate::num::descent::{Gradient, moved};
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
        let mixes = self.mixes(profile);

        let inverse = effects.factor.inverse();
        let (by_entry, mut adjoint) = rayon::join(
            || effects.determinant_slopes(&inverse),
            || self.grouping.covariances(&effects.lambdas, &inverse, precision),
        );
        let mut gradient: Vec<f64> =
            by_entry.iter().zip(random).map(|(slope, x)| slope * self.unit * x.cosh()).collect();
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
        let curvature = variates.transpose() * solved - projections.transpose() * &projections;
        Ok(self.with_bend(point, gradient, curvature))
    }

    /// The combinations of `[Q e]` that are orthonormal under `V^-1`, with the last scaled to a square of `df`.
    pub fn mixes(&self, profile: &Profile) -> Mat<f64> {
        let rank = self.gls.rank();
        let mut mixes = Mat::<f64>::identity(rank + 1, rank + 1);
        mixes[(rank, rank)] = self.gls.df().sqrt();
        profile.root.unwhiten(mixes.as_mut());
        mixes
    }

    /// Adds the curvature that comes of `V` being quadratic in `Λ`, which is all that there is near a variance of zero.
    pub fn with_bend(&self, point: &[f64], gradient: Vec<f64>, mut curvature: Mat<f64>) -> Gradient {
        for (axis, (_, i, j)) in self.grouping.parameters().enumerate() {
            curvature[(axis, axis)] +=
                if i == j && point[axis] != 0.0 { (gradient[axis] / point[axis]).abs() } else { 0.0 };
        }
        Gradient { gradient, curvature, is_rough: false }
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
