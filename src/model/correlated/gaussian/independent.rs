//! The derivatives of the deviance under independent errors, from the mixed model equations alone, with no pass over the
//! rows. They are for models whose factor is too costly for differences.

use faer::Mat;

use super::likelihood::{Likelihood, Solution};
use crate::error::Result;
use crate::model::correlated::gls::{GlsProblem, Profile};
use crate::num::descent::{Gradient, moved};

/// `[Q e]' V^-1 [Q e]` at a point, and its derivative by each coordinate.
pub struct Tangent {
    point: Vec<f64>,
    cross_products: Mat<f64>,
    slopes: Vec<Mat<f64>>,
}

impl Tangent {
    /// The profile at a point close by, without its determinant.
    pub fn profile(&self, gls: &GlsProblem, point: &[f64]) -> Option<Profile> {
        let changes =
            self.slopes.iter().zip(point.iter().zip(&self.point)).map(|(slope, (to, from))| slope * (to - from));
        gls.profile(changes.fold(self.cross_products.clone(), |sum, change| sum + change), 0.0)
    }
}

impl Likelihood<'_> {
    /// A start by the method of moments: each variance from the spread of its groups' mean residuals.
    pub fn moment_start(&self) -> Vec<f64> {
        /// A search that starts at a variance of zero stays there.
        const LEAST: f64 = 0.01;
        let totals = self.independent.sums.col_as_slice(self.gls.rank());
        let counts = self.grouping.diagonal(&self.independent.products);
        let rows = self.gls.sample.len() as f64;
        let share = |(term, i, j): (usize, usize, usize)| {
            let term = &self.grouping.terms[term];
            let own = || (term.first + i..term.first + term.size()).step_by(term.width()).filter(|&k| counts[k] > 0.0);
            let excess: f64 = own().map(|k| totals[k].powi(2) / counts[k] - 1.0 / rows).sum();
            let repeats: f64 = own().map(|k| counts[k] * self.unit.powi(2) - 1.0).sum();
            if i == j { (excess * rows / repeats.max(1.0)).clamp(LEAST, 1.0) } else { 0.0 }
        };
        let shares: Vec<f64> = self.grouping.parameters().map(share).collect();
        let of_errors = (1.0 - shares.iter().sum::<f64>()).max(5.0 * LEAST);
        shares.iter().map(|share| (share / of_errors).sqrt().asinh()).collect()
    }

    /// The Hessian for degrees of freedom. The average information serves for a term of many groups, whose df are too
    /// many for a few percent to matter. For the other terms the gradient is differenced.
    pub fn hessian(&self, point: &[f64], Gradient { gradient, mut curvature, .. }: Gradient) -> Result<Mat<f64>> {
        const MANY_GROUPS: usize = 200;
        const STEP: f64 = 1e-4;
        let has_few =
            |(_, (term, ..)): &(usize, (usize, usize, usize))| self.grouping.terms[*term].levels.len() < MANY_GROUPS;
        for (axis, _) in self.grouping.parameters().enumerate().filter(has_few) {
            let ahead = moved(point, &[(axis, STEP)]);
            let Some(solution) = self.solve(&ahead)? else { continue };
            for (other, slope) in self.independent_derivatives(&ahead, &solution)?.0.gradient.iter().enumerate() {
                curvature[(axis, other)] = (slope - gradient[other]) / STEP;
                curvature[(other, axis)] = curvature[(axis, other)];
            }
        }
        Ok(curvature)
    }

    /// As [`Likelihood::derivatives`]. With `R = Z'V^-1 [Q e]`, a change `D` in `ΛΛ'` lowers the cross-products by `R'DR`.
    pub fn independent_derivatives(&self, point: &[f64], solution: &Solution) -> Result<(Gradient, Tangent)> {
        let Solution { equations, effects, profile, .. } = solution;
        let grouping = self.grouping;
        let explained = |totals: &Mat<f64>| effects.scale(&effects.factor.solve(&effects.scale(totals, true)), false);
        let (of_determinant, modes) =
            (effects.determinant_slopes(&effects.factor.inverse()), explained(&equations.sums));
        self.progress.check()?;
        let scores = &equations.sums - grouping.times(&equations.products, &modes);
        let scaled = effects.scale(&scores, true);
        let rank = self.gls.rank();
        let mixes = self.mixes(profile);
        let counted = mixes.get(.., if self.gls.is_restricted { 0 } else { rank }..);

        let mut gradient = Vec::new();
        let mut slopes = Vec::new();
        let mut variates = Mat::zeros(grouping.size(), point.len());
        for (axis, (term, i, j)) in grouping.parameters().enumerate() {
            let rate = self.unit * point[axis].cosh();
            let mut change = grouping.lambdas(&[], 0.0);
            change[term][(i, j)] = rate;
            let moved =
                grouping.scale(&change, &scaled, false) + effects.scale(&grouping.scale(&change, &scores, true), false);
            let slope = -(scores.transpose() * &moved);
            gradient.push(
                rate * of_determinant[axis] + (counted.transpose() * &slope * counted).diagonal().column_vector().sum(),
            );
            variates.col_mut(axis).copy_from(&moved * mixes.col(rank));
            slopes.push(slope);
            self.progress.check()?;
        }
        let totals = grouping.times(&equations.products, &variates);
        let mut projections = scores.transpose() * &variates;
        profile.root.whiten(projections.as_mut());
        let curvature = totals.transpose() * (&variates - explained(&totals)) - projections.transpose() * &projections;
        let cross_products = &equations.gram - equations.sums.transpose() * modes;
        Ok((self.with_bend(point, gradient, curvature), Tangent { point: point.to_vec(), cross_products, slopes }))
    }
}
