//! A whole fit to a resample, whose coefficients mean what the model's own do.

use std::sync::Arc;

use super::units::{Units, groups_of, is_nested, random_terms};
use crate::bail;
use crate::data::eval::is_summary;
use crate::data::{Column, Dataset, Groups, Rows, Values};
use crate::design::{Formula, with_absorbed};
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::censoring::is_censored;
use crate::model::{Model, Spec, StandardErrors};
use crate::progress::Progress;

/// The column that tells the series of a resample apart.
const SUBJECT: &str = ".series";

/// Whatever the fit learned from its data stays as it is: the model matrix, the response's scale and the weights.
pub(super) struct Refit<'a> {
    model: &'a Model,
    /// The fit to repeat, with the model matrix of the sample's rows.
    spec: Spec,
    /// The columns that `spec` needs, on the sample's rows.
    data: Dataset,
    /// For each column of random groups or of subjects: its name, its groups, and whether each lies within one unit.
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
        spec.contrasts.clear();
        spec.parts.standard_errors = StandardErrors::Classical;
        spec.weights = spec.weights.as_ref().map(|weights| as_column(".weights", weights)).transpose()?;
        if let Some(curve) = &mut spec.parts.curve {
            curve.start = model.estimates.names.iter().cloned().zip(model.estimates.solution.clone()).collect();
        }
        let learns = |part: &Expr| is_summary(part) || part.as_call("scale").is_some();
        let constant = |part: &Expr| learns(part).then(|| scope.freeze(part).ok()).flatten();
        let frozen = |expr: &Expr| expr.replace(&|part| Some(Expr::call("I", [constant(part)?])));
        let Some((Some(left), right)) = model.spec.formula.as_formula() else { bail!("the model has no response") };
        let left = if left.as_call("cbind").is_some() || is_censored(left) {
            left.clone()
        } else {
            as_column(".response", left)?
        };
        let mut right = frozen(right);
        let mut groupings: Vec<(String, Groups, bool)> = Vec::new();
        if let Some(correlation) = &mut spec.parts.correlation {
            if !correlation.is_by_position() {
                correlation.time = as_column(".time", &correlation.time)?;
            }
            groupings.push((SUBJECT.into(), groups_of(model, &correlation.subject, progress)?, true));
            correlation.subject = vec![Expr::name(SUBJECT)];
        }
        let mut matrix = model.fit.matrix().cloned();
        if let Some(matrix) = &mut matrix {
            let design = Arc::make_mut(&mut matrix.design);
            for (index, offset) in design.offsets.iter_mut().enumerate() {
                *offset = as_column(&format!(".offset{index}"), offset)?;
            }
            design.formula.offsets.clone_from(&design.offsets);
            design.formula.random.clear();
            for (term, groups) in random_terms(model, progress)? {
                let name = format!(".{}", groups.name());
                design.formula.random.push(Expr::binary(Op::Or, frozen(&term.effects.right_side()), Expr::name(&name)));
                let is_within = is_nested(&groups, &units.of_row);
                groupings.push((name, groups, is_within));
            }
            // The fixed terms come with the model matrix, so no resample works them out again.
            let others = Formula { terms: Vec::new(), ..design.formula.clone() }.right_side();
            right = with_absorbed(others, design.formula.absorbed.clone());
        }
        spec.formula = Expr::binary(Op::Tilde, left, right);
        spec.matrix = matrix;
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
        let matrix = self.spec.matrix.as_ref().map(|matrix| matrix.take(&rows));
        let fit = Spec { matrix, ..self.spec.clone() }.fit(&data.shared(), progress)?;
        let mut coefficients = fit.estimates.coefficients();
        if fit.estimates.names != self.model.estimates.names && self.spec.parts.curve.is_some() {
            // A level that was not drawn has no parameter.
            let own = |name: &String| fit.estimates.position(name).map_or(f64::NAN, |column| coefficients[column]);
            return Ok(self.model.estimates.names.iter().map(own).collect());
        }
        let estimated = &self.model.estimates.estimated;
        if fit.estimates.estimated != *estimated {
            let null_parts = fit.estimates.estimability();
            // A column that the model itself leaves out changes the meaning of no coefficient.
            let newly_aliased = fit.estimates.base().aliased().enumerate().filter(|(_, own)| estimated.contains(own));
            for (i, _) in newly_aliased {
                let lost = coefficients.iter_mut().enumerate().filter(|(j, _)| null_parts[(i, *j)].abs() > 1.0);
                lost.for_each(|(_, coefficient)| *coefficient = f64::NAN);
            }
        }
        Ok(coefficients)
    }
}
