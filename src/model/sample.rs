//! Which rows of which data a model uses, and its response on them.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::{Spec, Transform};
use crate::data::eval::{Scope, missing_at};
use crate::data::reshape::derivation;
use crate::data::{Dataset, Derivation, Numbers, Rows, Values};
use crate::design::{Design, Evaluated, Formula, ModelMatrix};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::report::Note;

pub struct Sample {
    pub data: Arc<Dataset>,
    /// Positions in `data`.
    pub rows: Rows,
    pub response: Response,
    /// All positive: a row of weight zero is not in the sample.
    pub weights: Option<Numbers>,
    /// Rows left out for missing values.
    pub dropped: usize,
}

pub struct Response {
    pub label: String,
    pub values: Numbers,
    derivation: Vec<Derivation>,
    transforms: OnceLock<Vec<Transform>>,
}

impl Response {
    pub fn new(expr: &Expr, values: Numbers, rows: &Rows, scope: &Scope) -> Result<Response> {
        let on_rows = |step: Derivation| Derivation { values: rows.pick(&step.values), ..step };
        let derivation = derivation(expr, scope)?.into_iter().map(on_rows).collect();
        let label = expr.as_name().map_or_else(|| expr.to_string(), String::from);
        Ok(Response { label, values, derivation, transforms: OnceLock::new() })
    }

    /// The transform that gave the response, then the one that gave its argument, and so on while they are monotone.
    pub fn transforms(&self) -> &[Transform] {
        self.transforms.get_or_init(|| self.derivation.iter().map_while(Transform::new).collect())
    }

    /// The name and the values of the response before its last transform, if it has one.
    pub fn original(&self) -> (&str, &Numbers) {
        self.transforms().first().map_or((&self.label, &self.values), |transform| (&transform.name, &transform.values))
    }

    /// Takes values back to the scale of [`Response::original`].
    pub fn back_transform(&self, values: &[f64]) -> Vec<f64> {
        self.transforms().first().map_or_else(|| values.to_vec(), |transform| transform.invert(values))
    }
}

/// The rows that a fit can use, before it has a response.
pub struct Selection {
    pub rows: Rows,
    weights: Option<Numbers>,
    dropped: usize,
}

impl Selection {
    /// The rows in the subset that have a weight and all of `needed`.
    pub fn new(spec: &Spec, needed: &[&Evaluated], scope: &Scope) -> Result<Selection> {
        let weights = spec.weights.as_ref().map(|weights| Evaluated::new(weights, scope)).transpose()?;
        let subset = spec.subset.as_ref().map(|subset| scope.condition(subset)).transpose()?;
        let count = scope.rows();
        let mut wanted: Vec<bool> =
            subset.as_ref().map_or(vec![true; count], |s| s.iter().map(|&s| s != 0.0).collect());
        if let (Some(subset), false) = (&spec.subset, wanted.contains(&true)) {
            return Err(error!("no rows are in the subset {subset}").at(subset.span));
        }

        let subset = spec.subset.iter().zip(subset).map(|(expr, truth)| (expr, Values::Logical(truth)));
        let needed: Vec<(&Expr, Values)> =
            needed.iter().copied().chain(&weights).map(|v| (&v.source, v.values.clone())).chain(subset).collect();
        let irregular = irregular(&needed, count);
        let gaps = |values: &Values| (0..count).filter(|&row| wanted[row] && missing_at(values, row)).count();
        let gaps: Vec<_> =
            irregular.iter().map(|(expr, values)| (expr, gaps(values))).filter(|gaps| gaps.1 > 0).collect();
        let before = wanted.iter().filter(|&&wanted| wanted).count();
        for (_, values) in &irregular {
            wanted.iter_mut().enumerate().for_each(|(row, wanted)| *wanted &= !missing_at(values, row));
        }
        let complete = Rows::keeping(count, |row| wanted[row]);
        let dropped = before - complete.len();
        let causes = match &gaps[..] {
            [(expr, _)] => format!("{expr} is missing"),
            _ => format!("missing are {}", listing(gaps.iter().map(|(expr, gaps)| format!("{expr} in {gaps}")), 8)),
        };
        if complete.is_empty() {
            return Err(error!("no row is complete: {}", if count == 0 { "the data has no rows" } else { &causes }));
        }
        if dropped > 0 {
            scope.note(Note::warning("rows_dropped", format!("{} left out: {causes}", counted(dropped, "row"))));
        }

        let (rows, weights) = match &weights {
            Some(weights) => weighted_rows(weights, &complete, scope).map(|(rows, weights)| (rows, Some(weights)))?,
            None => (complete, None),
        };
        for (expr, values) in irregular {
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_finite(expr, numbers, &rows))?;
        }
        Ok(Selection { rows, weights, dropped })
    }

    pub fn sample(self, data: &Arc<Dataset>, response: Response) -> Sample {
        Sample { data: data.clone(), rows: self.rows, response, weights: self.weights, dropped: self.dropped }
    }
}

/// Those with a value that is missing or not finite. Usually there are none, and one quick pass shows it.
fn irregular<'a, 'e>(needed: &'a [(&'e Expr, Values)], rows: usize) -> Vec<&'a (&'e Expr, Values)> {
    let is_irregular = |(_, values): &&(&Expr, Values)| match values.as_numbers() {
        Some(numbers) => !crate::num::vector::dot(numbers, numbers).is_finite(),
        None => values.count_missing() > 0,
    };
    if rows > 100_000 {
        needed.par_iter().filter(is_irregular).collect()
    } else {
        needed.iter().filter(is_irregular).collect()
    }
}

fn weighted_rows(weights: &Evaluated, complete: &Rows, scope: &Scope) -> Result<(Rows, Numbers)> {
    let (expr, values) = (&weights.source, scope.require_numbers(&weights.source, &weights.values)?);
    scope.require_finite(expr, &values, complete)?;
    if let Some(row) = complete.iter().find(|&row| values[row] < 0.0) {
        return Err(error!("the weight `{expr}` is negative in row {}", scope.row_number(row)).at(expr.span));
    }
    let rows = complete.take(&Rows::keeping(complete.len(), |index| values[complete.get(index)] > 0.0));
    match complete.len() - rows.len() {
        _ if rows.is_empty() => return Err(error!("the weight `{expr}` is zero in every row").at(expr.span)),
        0 => {}
        zeros => scope.note(Note::info("zero_weights", format!("{} of weight zero left out", counted(zeros, "row")))),
    }
    Ok((rows.clone(), rows.pick(&values)))
}

/// What every model with a linear predictor starts from.
pub struct Frame {
    /// With the formula as it will be shown.
    pub spec: Spec,
    pub selection: Selection,
    pub response: Evaluated,
    pub matrix: ModelMatrix,
    pub offset: Option<Vec<f64>>,
}

impl Frame {
    pub fn new(spec: &Spec, scope: &Scope) -> Result<Frame> {
        let formula = Formula::new(&spec.formula, scope)?;
        let Some(response) = &formula.response else {
            return Err(error!("the formula has no response").hint("write it as y ~ x").at(spec.formula.span));
        };
        let has_dot = spec.formula.any(&|part| part.as_name() == Some("."));
        let spec =
            Spec { formula: if has_dot { formula.to_expr() } else { scope.respell(&spec.formula) }, ..spec.clone() };
        let evaluate =
            |exprs: &[Expr]| exprs.iter().map(|expr| Evaluated::new(expr, scope)).collect::<Result<Vec<_>>>();
        let response = Evaluated::new(response, scope)?;
        let (variables, offsets) = (evaluate(&formula.variables)?, evaluate(&formula.offsets)?);
        let needed: Vec<&Evaluated> = [&response].into_iter().chain(&variables).chain(&offsets).collect();
        let selection = Selection::new(&spec, &needed, scope)?;
        let matrix = Design::learn(formula, &variables, &selection.rows, scope)?;
        let offset = matrix.design.offset(&selection.rows, scope)?;
        Ok(Frame { spec, selection, response, matrix, offset })
    }
}

impl Sample {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The 1-based row of the source that each row of the sample is.
    pub fn row_numbers(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.rows.iter().map(|position| self.data.row_number(position))
    }

    pub fn weight(&self, index: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The sample's values set beside the rows of `data`, which must come from the same source.
    pub fn align(&self, values: &[f64], data: &Dataset) -> Result<Vec<f64>> {
        if data.origin != self.data.origin {
            return Err(error!(
                "the model was fitted on other data, {}, so its rows cannot be matched",
                self.data.name
            ));
        }
        let mut by_row = vec![f64::NAN; data.rows_read];
        self.row_numbers().zip(values).for_each(|(row, &value)| by_row[row - 1] = value);
        Ok(data.source_rows.iter().map(|row| by_row[row]).collect())
    }
}
