//! From a nonlinear formula to a problem on its rows; and a look at the curve before it is fitted.

use std::sync::Arc;

use indexmap::IndexSet;

use super::StartAndBounds;
use super::curve::Curve;
use super::levels::variable_of;
use super::marquardt::Problem;
use crate::data::eval::Scope;
use crate::data::{Column, Dataset, Numbers, Rows, Values};
use crate::design::Evaluated;
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, Op, rounded_text};
use crate::model::frame::Selection;
use crate::model::{Response, Sample, Spec};
use crate::num::summary::{range, spaced};
use crate::{bail, error};

pub struct Setup {
    pub spec: Spec,
    pub sample: Sample,
    /// The curve, with any statistics of the data made constants.
    pub curve: Curve,
    /// The columns that the curve uses, on the sample.
    pub columns: Dataset,
    pub problem: Problem,
    pub start: Option<Vec<f64>>,
    /// Names a part of the curve that is infinite in some row, as `log(dose)` is at dose 0. The curve may still be finite.
    pub infinite_part: Option<Error>,
}

impl Setup {
    pub fn new(spec: &Spec, settings: &StartAndBounds, data: &Arc<Dataset>, scope: &Scope) -> Result<Setup> {
        let Some((Some(left), right)) = spec.formula.as_formula() else {
            return Err(error!("`{}` is not a formula with a response", spec.formula)
                .hint("write it as y ~ a * exp(b * x)")
                .at(spec.formula.span));
        };
        let started: IndexSet<&str> = settings.start.iter().map(|(name, _)| variable_of(name)).collect();
        let curve = Curve::new(right, &Vec::from_iter(started), scope)?;
        let response = Evaluated::new(&scope.respell(left), scope)?;
        let parts = curve
            .data_parts(&curve.expr, scope)
            .into_iter()
            .map(|part| Evaluated::new(part, scope))
            .collect::<Result<Vec<_>>>()?;
        let finite: Vec<Evaluated> = parts.iter().map(without_infinities).collect();
        let selection = Selection::new(spec, &[&response].into_iter().chain(&finite).collect::<Vec<_>>(), scope)?;
        let infinite_part = parts
            .iter()
            .find_map(|part| scope.require_finite(&part.source, part.values.as_numbers()?, &selection.rows).err());
        let y = selection.rows.pick(&scope.require_numbers(&response.written, &response.values)?);
        let sample = selection.sample(data, Response::new(&response.written, y.clone(), &selection.rows, scope)?);

        let curve = curve.frozen(scope)?.with_levels(&sample.rows, scope)?;
        let (start, bounds) = (start(&curve, settings)?, bounds(&curve, settings)?);
        let used = data.columns.iter().filter(|column| curve.expr.names().contains(&column.name()));
        let columns = data.with_columns(used.cloned().collect::<Vec<_>>()).take(&sample.rows);
        let compiled = curve.compile(&Scope::new(Some(&columns), scope.environment, scope.progress))?;
        let problem = Problem { curve: compiled, y, weights: sample.weights.clone(), bounds };
        let spec = Spec { formula: Expr::binary(Op::Tilde, response.written, right.clone()), ..spec.clone() };
        Ok(Setup { spec, sample, curve, columns, problem, start, infinite_part })
    }

    /// About `most` positions, spread over the whole sample.
    pub fn spread_rows(&self, most: usize) -> Rows {
        let count = self.problem.y.len();
        // An irrational stride falls into step with no design.
        let spread = (0..most).map(|i| ((i as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize);
        if count <= 2 * most { Rows::All(count) } else { spread.collect() }
    }

    /// The problem on about `most` rows.
    pub fn subsample(&self, most: usize, scope: &Scope) -> Result<(Problem, Dataset)> {
        self.on_rows(&self.curve, self.problem.bounds.clone(), &self.spread_rows(most), scope)
    }

    /// The problem of a curve on some positions of the sample, and its columns there.
    pub fn on_rows(
        &self,
        curve: &Curve,
        bounds: Vec<(f64, f64)>,
        rows: &Rows,
        scope: &Scope,
    ) -> Result<(Problem, Dataset)> {
        let columns = self.columns.take(rows);
        let curve = curve.compile(&Scope::new(Some(&columns), scope.environment, scope.progress))?;
        let weights = self.problem.weights.as_ref().map(|weights| rows.pick(weights));
        Ok((Problem { curve, y: rows.pick(&self.problem.y), weights, bounds }, columns))
    }

    fn curve_at(&self, values: &[f64]) -> Vec<f64> {
        let count = self.problem.y.len();
        (0..count)
            .step_by(1_024)
            .flat_map(|row| self.problem.curve.evaluate(values, row..count.min(row + 1_024)).0)
            .collect()
    }

    pub fn undefined_at(&self, start: &[f64]) -> Error {
        let values = listing(
            self.curve
                .parameters
                .iter()
                .zip(start)
                .map(|(name, &value)| format!("{name} = {}", rounded_text(value, 6))),
            12,
        );
        let faulty =
            self.sample.row_numbers().zip(self.curve_at(start)).find(|(_, value)| !(value * value).is_finite());
        let place = faulty.map_or(String::new(), |(row, _)| format!(", first in row {row}"));
        self.explain_infinite_data(
            error!("the curve is undefined or too large at the start, {values}{place}")
                .hint("change `start`, or leave it out"),
        )
    }

    /// Adds to the error of an undefined curve its likely cause, if that lies in the data.
    pub fn explain_infinite_data(&self, error: Error) -> Error {
        let Some(part) = &self.infinite_part else { return error };
        Error { cause: format!("{}: {}", error.cause, part.cause), ..part.clone() }
            .hint("use a curve that levels off there, or leave those rows out with subset =")
    }
}

/// A stand-in by which rows are chosen, so that only missing and undefined values count against a row.
fn without_infinities(part: &Evaluated) -> Evaluated {
    let values = match part.values.as_numbers() {
        Some(numbers) if numbers.iter().any(|value| value.is_infinite()) => {
            Values::numbers(numbers.iter().map(|&value| if value.is_infinite() { 0.0 } else { value }))
        }
        _ => part.values.clone(),
    };
    Evaluated { source: part.source.clone(), written: part.written.clone(), values }
}

fn start(curve: &Curve, settings: &StartAndBounds) -> Result<Option<Vec<f64>>> {
    let given = |(name, value): (&String, Option<f64>)| value.ok_or_else(|| error!("`start` has no value for {name}"));
    let values = || curve.parameters.iter().zip(curve.values(&settings.start)?).map(given).collect();
    (!settings.start.is_empty()).then(values).transpose()
}

fn bounds(curve: &Curve, settings: &StartAndBounds) -> Result<Vec<(f64, f64)>> {
    let sides = curve.values(&settings.lower)?.into_iter().zip(curve.values(&settings.upper)?);
    let bounds =
        Vec::from_iter(sides.map(|(low, high)| (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))));
    let starts = curve.values(&settings.start)?;
    for (j, (name, &(low, high))) in curve.parameters.iter().zip(&bounds).enumerate() {
        if low > high || low == f64::INFINITY || high == f64::NEG_INFINITY {
            bail!("the bounds of {name} cross: the lower is {low} and the upper {high}");
        }
        if let Some(start) = starts[j].filter(|start| !start.is_finite() || !(low..=high).contains(start)) {
            bail!("the start of {name}, {start}, is outside its bounds, {low} to {high}");
        }
    }
    Ok(bounds)
}

/// The residual sum of squares of a curve at its starting values.
pub struct StartingRss(pub f64);

/// A curve at its starting values, beside the data.
pub struct Sketch {
    pub sample: Sample,
    /// The first number column that the curve uses.
    pub along: Column,
    /// Where the curve is evaluated: on a grid if it uses no other column, else at the rows.
    pub x: Numbers,
    pub fitted: Vec<f64>,
    pub is_line: bool,
    pub rss: f64,
}

pub fn sketch(spec: &Spec, settings: &StartAndBounds, data: &Arc<Dataset>, scope: &Scope) -> Result<Sketch> {
    let setup = Setup::new(spec, settings, data, scope)?;
    let Some(start) = &setup.start else { bail!("a sketch needs `start`") };
    let numbers = setup.columns.loaded().find_map(|column| Some((column.clone(), column.values.as_numbers()?.clone())));
    let (along, mut x) = numbers.ok_or_else(|| error!("the curve uses no number column to draw it along"))?;
    let mut fitted = setup.curve_at(start);
    let rss = fitted
        .iter()
        .enumerate()
        .map(|(row, value)| setup.sample.weight(row) * (setup.problem.y[row] - value).powi(2))
        .sum();
    let is_line = setup.columns.columns.len() == 1 && !setup.curve.has_levels();
    if is_line {
        x = spaced(range(&x).0, range(&x).1, 160).into();
        let grid = Dataset::new("grid", vec![Column::new(&along.name, Values::Number(x.clone()))]);
        let on_grid = setup.curve.compile(&Scope::new(Some(&grid), scope.environment, scope.progress))?;
        fitted = on_grid.evaluate(start, 0..x.len()).0;
    }
    Ok(Sketch { sample: setup.sample, along, x, fitted, is_line, rss })
}
