//! A whole fit to a resample, whose coefficients mean what the model's own do.

use super::units::{Units, is_nested, random_terms};
use crate::data::eval::is_summary;
use crate::data::{Column, Dataset, Groups, Rows, Values};
use crate::design::Formula;
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::{Model, Spec, StandardErrors};
use crate::progress::Progress;

/// Whatever the fit learned from its data stays as it is: the model matrix, the response's scale and the weights.
pub(super) struct Refit<'a> {
    model: &'a Model,
    spec: Spec,
    /// The columns that `spec` needs, on the sample's rows.
    data: Dataset,
    /// For each column of random groups: its name, its groups, and whether each lies within one unit.
    groupings: Vec<(String, Groups, bool)>,
}

impl<'a> Refit<'a> {
    pub fn new(model: &'a Model, units: &Units, progress: &Progress) -> Result<Refit<'a>> {
        let scope = model.scope(model.data(), progress);
        let mut data = Dataset::clone(model.data());
        let mut as_column = |name: &str, expr: &Expr| -> Result<Expr> {
            data.set(Column::new(name, scope.column(expr)?));
            Ok(Expr::name(name))
        };
        let mut spec = Spec { excluded: Vec::new(), complete: Vec::new(), search: None, ..model.spec.without_subset() };
        spec.parts.standard_errors = StandardErrors::Classical;
        spec.weights = spec.weights.as_ref().map(|weights| as_column(".weights", weights)).transpose()?;
        if let Some(curve) = &mut spec.parts.curve {
            curve.start = model.estimates.names.iter().cloned().zip(model.estimates.solution.clone()).collect();
        }
        let mut groupings: Vec<(String, Groups, bool)> = Vec::new();
        if let Some((Some(left), right)) = model.spec.formula.as_formula() {
            let left = if left.as_call("cbind").is_some() { left.clone() } else { as_column(".response", left)? };
            let mut right = right.clone();
            if model.spec.parts.has_random_terms {
                let mut random = Vec::new();
                for (term, groups) in random_terms(model, progress)? {
                    let name = format!(".{}", groups.name());
                    random.push(Expr::binary(Op::Or, term.effects.right_side(), Expr::name(&name)));
                    let is_within = is_nested(&groups, &units.of_row);
                    groupings.push((name, groups, is_within));
                }
                right = Formula { random, ..model.design()?.formula.clone() }.right_side();
            }
            let learns = |part: &Expr| is_summary(part) || part.as_call("scale").is_some();
            let frozen =
                |part: &Expr| Some(Expr::call("I", [scope.freeze(Some(part).filter(|part| learns(part))?).ok()?]));
            spec.formula = Expr::binary(Op::Tilde, left, right.replace(&frozen));
        }
        let data = data.only(spec.call().names()).try_take(&model.sample.rows, progress)?;
        Ok(Refit { model, spec, data, groupings })
    }

    /// The coefficients on these rows of the sample, each with the number of its draw. One that the rows do not
    /// determine is NaN, as all of a factor's are if its reference level is absent.
    pub fn coefficients(&self, drawn: &[(usize, usize)], progress: &Progress) -> Result<Vec<f64>> {
        let rows: Rows = drawn.iter().map(|&(row, _)| row).collect();
        let mut data = self.data.try_take(&rows, progress)?;
        for (name, groups, is_within) in &self.groupings {
            // A cluster that is drawn twice stands for two clusters, each with random effects of its own.
            let label = |&(row, draw): &(usize, usize)| {
                (groups.of_row[row] as usize + if *is_within { draw * groups.len() } else { 0 }) as f64
            };
            data.set(Column::new(name, Values::numbers(drawn.iter().map(label))));
        }
        let matrix = self.model.fit.matrix().map(|matrix| matrix.take(&rows));
        let fit = Spec { matrix, ..self.spec.clone() }.fit(&data.shared(), progress)?;
        let mut coefficients = fit.estimates.coefficients();
        let own = &self.model.estimates;
        if fit.estimates.estimated != own.estimated {
            // Aliased columns of the model's own leave each coefficient inestimable in the same way in every resample.
            let null_parts = fit.estimates.estimability();
            let is_new = |i: usize| {
                let aliased = fit.estimates.base().aliased().nth(i);
                aliased.is_none_or(|column| own.estimated.binary_search(&column).is_ok())
            };
            for i in (0..null_parts.nrows()).filter(|&i| is_new(i)) {
                let lost = coefficients.iter_mut().enumerate().filter(|(j, _)| null_parts[(i, *j)].abs() > 1.0);
                lost.for_each(|(_, coefficient)| *coefficient = f64::NAN);
            }
        }
        Ok(coefficients)
    }
}
