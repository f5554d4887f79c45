//! From the maximum of Laplace's approximation to a model with standard errors.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::mode::{DevianceGradient, Mode};
use super::{LEAST_WEIGHT, Laplace, Maximum, RandomEffects};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::model::correlated::{Correlated, RandomPart, column};
use crate::model::frame::Frame;
use crate::model::glm::{NO_GAIN, Observed, ParameterEstimates, Problem, family_notes};
use crate::model::{Estimates, Family, Likelihood, Model};
use crate::num::dense::Cholesky;
use crate::num::descent::moved;
use crate::report::{Note, Stat, Table};

/// A direction of the variances with less information is one that the data do not determine.
const FLAT: f64 = 5e-4;

/// What a kind of random effects adds to the report.
pub struct Description {
    pub stats: Vec<Stat>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
}

/// Gives the least deviance of a fit's random effects beside other columns and another offset.
pub type Refit = Box<dyn Fn(Problem) -> Result<f64> + Send + Sync>;

/// The response, if it has the likelihood that random effects need.
pub fn observe(frame: &Frame, family: Family, data: &Arc<Dataset>, scope: &Scope) -> Result<Observed> {
    let observed = Observed::new(frame, family, data, scope)?;
    if observed.lacks_trials {
        let error = error!("the number of trials behind each `{}` is unknown", observed.sample.response.label);
        return Err(error.hint("give it as weights =, or fit qlogis() of the proportion without a family"));
    }
    if !observed.has_likelihood(observed.family) {
        let error = error!("a {} fit of these values has no likelihood, which random effects need", family.name());
        return Err(error.hint("for extra spread in counts, use family = negbin, or add (1 | row())"));
    }
    Ok(observed)
}

impl<R: RandomEffects> Laplace<'_, R> {
    /// The step over which the gradient is differenced, in coordinates where 1 is a large change.
    pub(super) fn step(&self) -> f64 {
        if self.random.is_approximate() { 1e-3 } else { 1e-5 }
    }

    /// The gradient a step further along one axis.
    pub(super) fn forward_gradient(
        &self,
        point: &[f64],
        mode: &Mode<R::Factor>,
        axis: usize,
    ) -> Result<Option<DevianceGradient>> {
        let ahead = moved(point, &[(axis, self.step())]);
        Ok(self.mode(&ahead, Some(&mode.rows))?.map(|mode| self.gradient(&ahead, &mode)))
    }

    /// The observed information of the coefficients, allowing for the variances being estimates. The main part is
    /// exact. What the log determinant and the variances add is small, and comes from differences of their exact
    /// gradient. With it come the estimates of all coordinates before the coefficients.
    fn observed_information(
        &self,
        point: &[f64],
        mode: &Mode<R::Factor>,
    ) -> Result<Option<(Mat<f64>, ParameterEstimates)>> {
        let first = self.variance_count();
        let rank = self.basis.ncols();
        let here = self.gradient(point, mode);
        // An infinite parameter does not move.
        let axes: Vec<usize> = (0..point.len()).filter(|&axis| point[axis].is_finite()).collect();
        let ahead = axes.par_iter().map(|&axis| self.forward_gradient(point, mode, axis));
        let Some(ahead) = ahead.collect::<Result<Option<Vec<DevianceGradient>>>>()? else { return Ok(None) };
        let (by_variance, by_coefficient) = ahead.split_at(ahead.len() - rank);

        let of_determinant =
            |i: usize, j: usize| (by_coefficient[j].of_determinant[i] - here.of_determinant[i]) / self.step();
        let second = |axis: usize, along: usize| match axes.binary_search(&along) {
            Ok(k) if point[axis].is_finite() => (by_variance[k].whole[axis] - here.whole[axis]) / self.step(),
            _ => 0.0,
        };
        let mut own = self.information(mode)
            + Mat::from_fn(rank, rank, |i, j| (of_determinant(i, j) + of_determinant(j, i)) / 4.0);
        let mut variances = Mat::from_fn(first, first, |i, k| (second(i, k) + second(k, i)) / 4.0);
        let mut shared = Mat::from_fn(rank, first, |i, k| second(first + i, k) / 2.0);
        if let Some(separation) = &self.separation {
            let anchors = separation.anchors(point.len(), |coefficients, thresholds| {
                let along = self.rotation.transpose() * column(&self.finite.rotate(coefficients));
                let along = along / self.rotation.col(0).squared_norm_l2();
                [&vec![0.0; self.count], thresholds, along.col_as_slice(0)].concat()
            });
            let (of_variances, _, of_both, of_coefficients) = anchors.as_ref().split_at(first, first);
            variances += of_variances;
            shared += of_both;
            own += of_coefficients;
        }
        let estimates = ParameterEstimates::new(&point[..first], variances.as_ref(), shared.as_ref(), FLAT);
        Ok(estimates.map(|(estimates, lost)| (own - lost, estimates)))
    }

    /// The map from the model's coefficients to those of the search, followed by a column of zeros.
    pub(super) fn search_map(&self) -> Mat<f64> {
        let mut orthonormal = Mat::<f64>::zeros(self.finite.rank(), self.finite.width() + 1);
        self.finite.kept.iter().for_each(|&j| orthonormal.col_as_slice_mut(j).copy_from_slice(self.finite.column(j)));
        let square = self.rotation.col_iter().next().map_or(1.0, |axis| axis.squared_norm_l2());
        self.rotation.transpose() * orthonormal / square
    }

    fn estimates(
        &self,
        point: &[f64],
        mode: &Mode<R::Factor>,
        names: Vec<String>,
    ) -> Result<(Estimates, ParameterEstimates)> {
        let (observed, others) = self.observed_information(point, mode)?.unzip();
        let observed = observed.and_then(Cholesky::new);
        let root = observed.or_else(|| Cholesky::new(self.information(mode))).ok_or_else(|| {
            error!("the fit did not converge: the likelihood is flat in some coefficient").hint("try fewer terms")
        })?;
        let rank = self.finite.rank();
        let width = self.finite.width();
        let to_search = self.search_map();
        let r_factor = self.finite.with_root(root.lower().transpose() * &to_search);
        let others = others.unwrap_or_else(|| ParameterEstimates::undetermined(&point[..self.variance_count()], rank));
        let others = others.rebased(self.count, to_search.get(.., ..width));
        let coefficients = &self.rotation * column(&point[self.variance_count()..]);
        let solution = self.finite.solve(coefficients.col_as_slice(0));
        let estimates = Estimates::new(names, solution, r_factor, 1.0, f64::INFINITY);
        Ok((Estimates { ridge: self.problem.ridge.to_vec(), ..estimates }, others))
    }

    /// Makes each of the family's parameters infinite where that limit fits as well.
    fn take_infinite_limits(&self, maximum: &mut Maximum) -> Result<()> {
        for axis in self.layout.with_infinite_limits() {
            let limit = moved(&maximum.point, &[(self.count + axis, f64::INFINITY)]);
            if self.deviance(&limit, Some(maximum))? <= maximum.deviance + NO_GAIN {
                maximum.point = limit;
            }
        }
        Ok(())
    }

    /// The model at a maximum. `describe` is given the random effects, and the working response less the fixed part.
    pub fn conclude(
        self,
        mut maximum: Maximum,
        (frame, observed): (&Frame, &Observed),
        refit: Refit,
        describe: impl FnOnce(&R::Factor, &[f64]) -> Description,
    ) -> Result<Model> {
        if self.separation.as_ref().is_some_and(|separation| !separation.separated.contains(&false)) {
            let error = error!("the fixed terms predict every row perfectly, so no variance can be estimated");
            return Err(error.hint("glm(firth = TRUE) gives finite estimates without the random terms"));
        }
        self.take_infinite_limits(&mut maximum)?;
        let point = &maximum.point;
        let no_mode = || error!("the fit did not converge: the random part has no mode").hint("try fewer terms");
        let mode = self.mode(point, maximum.near.as_ref())?.ok_or_else(no_mode)?;
        let (estimates, of_parameters) = self.estimates(point, &mode, frame.matrix.design.names.clone())?;

        let parameters = self.parameters(point);
        let family = parameters.family;
        let problem = Problem { family, ..self.problem };
        let mut fixed = self.fixed(point);
        let mut predictor = mode.rows.predictor;
        if let Some(separation) = &self.separation {
            separation.set_infinite_predictors(&problem, &mut fixed);
            separation.set_infinite_predictors(&problem, &mut predictor);
        }
        // Diagnostics use the expected information, which is positive in every row and gives the same mode.
        let working = |row: usize| {
            let (residual, weight) = problem.working_in(&parameters, row, predictor[row]);
            (mode.random[row] + residual, (weight / family.dispersion()).max(LEAST_WEIGHT))
        };
        let (residuals, weights): (Vec<f64>, Vec<f64>) = (0..predictor.len()).map(working).unzip();
        let factor = self.random.factor(&point[..self.count], weights.clone()).ok_or_else(no_mode)?;
        let Description { mut stats, tables, notes } = describe(&factor, &residuals);
        stats.extend(family.stats());
        let penalized_away = estimates.r_factor.penalty_rows(problem.ridge).squared_norm_l2();
        let likelihood = Likelihood {
            log: (self.penalty(point) - mode.deviance) / 2.0,
            parameters: (self.variance_count() + self.base.rank()) as f64 - penalized_away,
            n: observed.count(),
            is_maximum: true,
            is_restricted: false,
        };
        let estimates = estimates.within(self.base, self.separation, problem.progress)?;
        let generalized =
            observed.generalized((parameters, Some(of_parameters)), frame.offset.clone(), predictor, weights);
        let (own_tables, own_notes) =
            generalized.parameter_tables(&estimates, &observed.sample, frame.spec.level, problem.progress)?;
        let (tables, notes) = ([own_tables, tables].concat(), [own_notes, notes].concat());
        let fitted = generalized.fitted();
        let fit = Correlated {
            lead: Vec::new(),
            matrix: frame.matrix.clone(),
            random: RandomPart::new(Box::new(factor), fixed.into(), residuals, 1.0),
            likelihood: Some(likelihood),
            generalized: Some(generalized),
            refit: Some(refit),
            stats,
            tables,
        };
        let spec = frame.spec.clone();
        let sample = observed.sample.clone();
        let mut model = Model { spec, sample, estimates, fitted: fitted.into(), fit: Box::new(fit), notes };
        model.notes.splice(0..0, family_notes(&model));
        Ok(model)
    }
}

/// Fits these random effects again, from any of `starts`.
pub fn refit<R: RandomEffects>(random: R, starts: Vec<Vec<f64>>, bounds: Vec<(f64, f64)>) -> Refit {
    Box::new(move |problem| {
        let laplace = Laplace::new(problem, &random, &starts[0])?;
        Ok(laplace.maximize(&starts, &bounds)?.deviance)
    })
}
