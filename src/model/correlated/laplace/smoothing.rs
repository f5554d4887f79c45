//! The penalties of smooths beside random effects under a family.

use faer::{Mat, Side};

use super::{Laplace, Maximum, RandomEffects};
use crate::design::Smooth;
use crate::error;
use crate::error::Result;
use crate::model::correlated::column;
use crate::model::glm::Problem;
use crate::model::smooth::{WorkingModel, iterate, ridge};

/// The penalties have converged when no smooth would change by more degrees of freedom than this.
const CONVERGED: f64 = 2e-3;
/// A smaller eigenvalue of the information, beside the largest, is rounding error.
const ROUNDING: f64 = 1e-14;

/// The penalty on each column; none without smooths. The search over the random effects begins at `start`.
pub fn smoothing<R: RandomEffects>(
    problem: Problem,
    smooths: &[Smooth],
    random: &R,
    (start, bounds): (&[f64], &[(f64, f64)]),
) -> Result<Vec<f64>> {
    if smooths.is_empty() {
        return Ok(Vec::new());
    }
    let width = problem.matrix.layout().width;
    let logs = iterate(problem.first_penalties(smooths)?.0, CONVERGED, |logs| {
        let ridge = ridge(smooths, logs, width);
        let laplace = Laplace::new(Problem { ridge: &ridge, ..problem }, random, start)?;
        laplace.working_model(smooths, &laplace.maximize(&[start.to_vec()], bounds)?)
    })?;
    Ok(ridge(smooths, &logs, width))
}

impl<R: RandomEffects> Laplace<'_, R> {
    /// The rows whose product with the coefficients of a point has the penalty as its sum of squares.
    pub(super) fn penalty_rows(&self) -> Mat<f64> {
        self.finite.penalty_rows(self.problem.ridge) * &self.rotation
    }

    pub(super) fn penalty(&self, point: &[f64]) -> f64 {
        (self.penalty_rows() * column(&point[self.variance_count()..])).squared_norm_l2()
    }

    /// The gradient of the penalty by the coefficients.
    pub(super) fn penalty_gradient(&self, point: &[f64]) -> Mat<f64> {
        let rows = self.penalty_rows();
        rows.transpose() * (&rows * column(&point[self.variance_count()..])) * 2.0
    }

    /// The linear model that has the score and the information of the likelihood at a maximum.
    fn working_model(&self, smooths: &[Smooth], maximum: &Maximum) -> Result<WorkingModel> {
        let point = &maximum.point;
        let first = self.variance_count();
        let failed = || error!("the fit did not converge: the random part has no mode").hint("try fewer terms");
        let mode = self.mode(point, maximum.near.as_ref())?.ok_or_else(failed)?;
        let score = (self.penalty_gradient(point) - column(&self.gradient(point, &mode).whole[first..])) / 2.0;
        let eigen = self.unpenalized_information(&mode).self_adjoint_eigen(Side::Lower).map_err(|_| failed())?;
        let [coefficients, score] = [column(&point[first..]), score].map(|own| eigen.U().transpose() * own);
        let columns = eigen.U().transpose() * self.search_map();
        let (rank, width) = (self.finite.rank(), self.finite.width());
        let entry = |k: usize, j: usize| match eigen.S()[k] {
            size if size <= ROUNDING * eigen.S()[rank - 1] => 0.0,
            size if j < width => size.sqrt() * columns[(k, j)],
            size => size.sqrt() * coefficients[(k, 0)] + score[(k, 0)] / size.sqrt(),
        };
        Ok(WorkingModel::new(&self.finite.with_root(Mat::from_fn(rank, width + 1, entry)), smooths, None))
    }
}
