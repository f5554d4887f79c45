//! From a specification to the rows that a fit can use, and its model matrix on them.

use std::sync::Arc;

use rayon::prelude::*;

use super::censoring::{Censoring, Intervals};
use super::{Family, Response, Sample, Spec, Support};
use crate::data::eval::{Scope, missing_at};
use crate::data::{Dataset, Numbers, Rows, Values};
use crate::design::{Design, Evaluated, Formula, MOST_COLUMNS, MOST_SHRUNK_COLUMNS, ModelMatrix, is_called, is_smooth};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::Expr;
use crate::num::vector::dot;
use crate::report::Note;

/// A penalized fit of more terms than this keeps the `.` of its formula, which nobody would read spelled out.
const MOST_SPELLED_TERMS: usize = 50;

/// The rows that a fit can use, before it has a response.
pub struct Selection {
    pub rows: Rows,
    pub weights: Option<Numbers>,
    dropped: usize,
}

impl Selection {
    /// The rows in the subset that have a weight and all of `needed`.
    pub fn new(spec: &Spec, needed: &[&Evaluated], scope: &Scope) -> Result<Selection> {
        let weights = spec.weights.as_ref().map(|weights| Evaluated::new(weights, scope)).transpose()?;
        let further = spec.complete.iter().map(|expr| Evaluated::new(expr, scope)).collect::<Result<Vec<_>>>()?;
        let subset = spec.subset.as_ref().map(|subset| scope.condition(subset)).transpose()?;
        let count = scope.rows();
        let mut wanted: Vec<bool> =
            subset.as_ref().map_or_else(|| vec![true; count], |s| s.iter().map(|&s| s != 0.0).collect());
        if let (Some(subset), false) = (&spec.subset, wanted.contains(&true)) {
            return Err(error!("no rows are in the subset {subset}").at(subset.span));
        }

        exclude(&spec.excluded, &mut wanted, scope);
        if count > 0 && !wanted.contains(&true) {
            return Err(error!("every row is excluded"));
        }

        let subset = spec.subset.iter().zip(subset).map(|(expr, truth)| (expr, Values::Logical(truth)));
        let needed: Vec<(&Expr, Values)> = needed
            .iter()
            .copied()
            .chain(&weights)
            .chain(&further)
            .map(|v| (&v.source, v.values.clone()))
            .chain(subset)
            .collect();
        let mut irregular = non_finite_variables(&needed, count);
        let mut seen = std::collections::HashSet::new();
        irregular.retain(|(expr, _)| seen.insert(expr.to_string()));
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

        let mut selection = Selection { rows: complete, weights: None, dropped };
        if let Some(Evaluated { source, values, .. }) = &weights {
            selection.multiply_weights(source, &scope.require_numbers(source, values)?, scope)?;
        }
        for (expr, values) in irregular {
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_finite(expr, numbers, &selection.rows))?;
        }
        Ok(selection)
    }

    /// Multiplies the weights by `factors`, which are on every row of the data, and leaves out rows of weight zero.
    fn multiply_weights(&mut self, expr: &Expr, factors: &[f64], scope: &Scope) -> Result<()> {
        scope.require_finite(expr, factors, &self.rows)?;
        if let Some(row) = self.rows.iter().find(|&row| factors[row] < 0.0) {
            return Err(error!("the weight `{expr}` is negative in row {}", scope.row_number(row)).at(expr.span));
        }
        let weight =
            |(index, row): (usize, usize)| factors[row] * self.weights.as_ref().map_or(1.0, |weights| weights[index]);
        let weights: Numbers = Arc::new(self.rows.iter().enumerate().map(weight).collect());
        let kept = Rows::keeping(weights.len(), |index| weights[index] > 0.0);
        match weights.len() - kept.len() {
            _ if kept.is_empty() => return Err(error!("`{expr}` gives every row a weight of zero").at(expr.span)),
            0 => {}
            zeros => {
                scope.note(Note::info("zero_weights", format!("{} of weight zero left out", counted(zeros, "row"))))
            }
        }
        (self.rows, self.weights) = (self.rows.take(&kept), Some(kept.pick(&weights)));
        Ok(())
    }

    pub fn sample(&self, data: &Arc<Dataset>, response: Response) -> Sample {
        Sample {
            data: data.clone(),
            rows: self.rows.clone(),
            response,
            weights: self.weights.clone(),
            dropped: self.dropped,
        }
    }
}

/// Takes the rows that the user has excluded out of `wanted`.
fn exclude(excluded: &[usize], wanted: &mut [bool], scope: &Scope) {
    if !excluded.is_empty() {
        let is_excluded =
            |position: &usize| wanted[*position] && excluded.binary_search(&scope.row_number(*position)).is_ok();
        let positions: Vec<usize> = (0..wanted.len()).filter(is_excluded).collect();
        positions.iter().for_each(|&position| wanted[position] = false);
        let rows = listing(positions.iter().map(|&position| scope.row_number(position)), 20);
        if !positions.is_empty() {
            scope.note(Note::info(
                "excluded",
                format!("excluded: {} {rows}", if positions.len() == 1 { "row" } else { "rows" }),
            ));
        }
    }
}

/// The variables with a value that is missing or not finite. Usually there are none, and one quick pass shows it.
fn non_finite_variables<'a, 'e>(needed: &'a [(&'e Expr, Values)], rows: usize) -> Vec<&'a (&'e Expr, Values)> {
    let is_irregular = |(_, values): &&(&Expr, Values)| match values.as_numbers() {
        Some(numbers) => !dot(numbers, numbers).is_finite(),
        None => values.count_missing() > 0,
    };
    if rows > 100_000 {
        needed.par_iter().filter(is_irregular).collect()
    } else {
        needed.iter().filter(is_irregular).collect()
    }
}

/// The model frame: the rows, the response, the model matrix and the offset of a model with a linear predictor.
pub struct Frame {
    /// The specification, with the formula as it will be shown.
    pub spec: Spec,
    pub selection: Selection,
    /// The response on every row of the data; for `cbind(successes, failures)`, the proportion of successes.
    pub response: Evaluated,
    /// The sum of a `cbind` response, on every row of the data.
    pub trials: Option<Numbers>,
    /// The intervals of a censored response, on the selected rows.
    pub intervals: Option<Intervals>,
    pub matrix: ModelMatrix,
    pub offset: Option<Vec<f64>>,
    /// The model matrix of `dispersion =`.
    pub dispersion: Option<ModelMatrix>,
    /// The model matrix of `zero =`.
    pub zero: Option<ModelMatrix>,
}

impl Frame {
    pub fn new(spec: &Spec, scope: &Scope) -> Result<Frame> {
        let formula = Formula::new(&spec.formula, scope)?;
        let Some(written) = formula.response.clone() else {
            return Err(error!("the formula has no response").hint("write it as y ~ x").at(spec.formula.span));
        };
        let is_short = formula.terms.len() <= MOST_SPELLED_TERMS || !spec.parts.is_shrunk();
        let spells_dot = is_short && spec.formula.any(&|part| part.as_name() == Some("."));
        let mut spec =
            Spec { formula: if spells_dot { formula.to_expr() } else { scope.respell(&spec.formula) }, ..spec.clone() };
        // As in R, so that a factor can be dropped from a model that names its contrasts.
        let is_unused = |label: &str| formula.variables.iter().all(|variable| !is_called(variable, label));
        for (label, _) in spec.contrasts.extract_if(.., |(label, _)| is_unused(label)) {
            let message = format!("the contrasts of `{label}` are not used: the model has no such factor");
            scope.note(Note::warning("contrasts_unused", message));
        }
        let evaluate =
            |exprs: Vec<&Expr>| exprs.into_iter().map(|expr| Evaluated::new(expr, scope)).collect::<Result<Vec<_>>>();
        let family = spec.parts.family;
        let positive = (family.kind.support == Support::Positive).then(|| family.name());
        let censoring = Censoring::new(&written, positive.is_some(), scope)?;
        let mut responses = match &censoring {
            Some(censoring) => vec![censoring.evaluated()],
            None => evaluate(if written.as_call("cbind").is_some() { written.children() } else { vec![&written] })?,
        };
        let variables = evaluate(formula.variables.iter().collect())?;
        if let (Some(term), false) = (formula.random.first(), spec.parts.has_random_terms) {
            if !formula.absorbed.is_empty() {
                let error = error!("no fit combines absorbed factors with random terms, such as `{term}`");
                return Err(error.hint("absorb its groups too, or use cluster =").at(term.span));
            }
            let error = error!("`{term}` is a random term, which {} does not take", spec.parts.verb());
            return Err(error.hint("use lmer() or glmer(); for a logical or, write I(a | b)").at(term.span));
        }
        let random = formula.random_terms(scope)?;
        let mut others =
            evaluate(formula.offsets.iter().chain(random.iter().flat_map(|term| &term.effects.variables)).collect())?;
        let keys = random.iter().flat_map(|term| &term.keys).chain(formula.absorbed_keys());
        for key in spec.parts.needs().into_iter().chain(keys) {
            others.push(Evaluated::labels(key, scope)?);
        }
        let dispersion = spec.parts.dispersion.as_ref().map(|terms| plain_terms(terms, scope)).transpose()?;
        let of_dispersion = evaluate(dispersion.iter().flat_map(|own| &own.variables).collect())?;
        let zero = spec.parts.zero.as_ref().map(|terms| plain_terms(terms, scope)).transpose()?;
        let of_zero = evaluate(zero.iter().flat_map(|own| &own.variables).collect())?;
        let needed: Vec<&Evaluated> =
            responses.iter().chain(&variables).chain(&others).chain(&of_dispersion).chain(&of_zero).collect();
        let mut selection = Selection::new(&spec, &needed, scope)?;
        let (response, trials) = match &responses[..] {
            [_, _, ..] if !spec.parts.family.is_binomial() => {
                let hint =
                    "for successes and failures, use glm(..., family = binomial); for several responses, write c(a, b)";
                return Err(error!("only a binomial fit takes cbind()").hint(hint).at(written.span));
            }
            [successes, failures] => {
                let (shares, trials) = proportions(successes, failures, &selection.rows, scope)?;
                selection.multiply_weights(&written, &trials, scope)?;
                (Evaluated { source: written.clone(), written, values: shares }, Some(trials))
            }
            [_] if written.as_call("cbind").is_none() => (responses.remove(0), None),
            _ => return Err(error!("write a response of counts as cbind(successes, failures)").at(written.span)),
        };
        let intervals = censoring.map(|own| own.checked(&selection.rows, positive, scope)).transpose()?;
        let most = if spec.parts.is_shrunk() { MOST_SHRUNK_COLUMNS } else { MOST_COLUMNS };
        let matrix = match &spec.matrix {
            Some(given) => given.take(&selection.rows),
            None => Design::learn_up_to(most, formula, &variables, &spec.contrasts, &selection.rows, scope)?,
        };
        let offset = matrix.design.offset(&selection.rows, scope)?;
        let dispersion =
            dispersion.map(|own| Design::learn(own, &of_dispersion, &[], &selection.rows, scope)).transpose()?;
        let zero = zero.map(|own| Design::learn(own, &of_zero, &[], &selection.rows, scope)).transpose()?;
        Ok(Frame { spec, selection, response, trials, intervals, matrix, offset, dispersion, zero })
    }

    /// Whether, under this family, each row is one trial with one of two outcomes.
    pub fn is_binary(&self, family: Family) -> bool {
        let is_single =
            self.selection.weights.as_ref().is_none_or(|weights| weights.iter().all(|&weight| weight == 1.0));
        family.is_binomial() && is_single
    }

    /// The response on the selected rows, for a fit that takes numbers.
    pub fn numbers(&self, scope: &Scope) -> Result<Numbers> {
        let Evaluated { written, values, .. } = &self.response;
        let hint =
            "for a response of two outcomes, use glm(..., family = binomial); for ordered classes, family = ordinal";
        Ok(self.selection.rows.pick(&scope.require_numbers(written, values).map_err(|error| error.or_hint(hint))?))
    }
}

/// A one-sided formula of fixed terms.
fn plain_terms(written: &Expr, scope: &Scope) -> Result<Formula> {
    let formula = Formula::new(written, scope)?;
    if let Some(smooth) = formula.variables.iter().find(|variable| is_smooth(variable)) {
        let error = error!("no fit combines `dispersion =` or `zero =` with a smooth inside it, such as `{smooth}`");
        return Err(error.hint("for a curve there, write ns(x, 3)").at(smooth.span));
    }
    match formula.random.iter().chain(&formula.absorbed).chain(&formula.offsets).chain(&formula.response).next() {
        Some(part) => {
            Err(error!("`{written}` takes only terms, not `{part}`").hint("write it as ~ site").at(written.span))
        }
        None => Ok(formula),
    }
}

fn proportions(successes: &Evaluated, failures: &Evaluated, rows: &Rows, scope: &Scope) -> Result<(Values, Numbers)> {
    let counts = |Evaluated { source, values, .. }: &Evaluated| {
        let counts = scope.require_numbers(source, values)?;
        match rows.iter().find(|&row| counts[row] < 0.0) {
            Some(row) => {
                Err(error!("the count `{source}` is negative in row {}", scope.row_number(row)).at(source.span))
            }
            None => Ok(counts),
        }
    };
    let (successes, failures) = (counts(successes)?, counts(failures)?);
    let trials: Vec<f64> = successes.iter().zip(failures.iter()).map(|(a, b)| a + b).collect();
    Ok((Values::numbers(successes.iter().zip(&trials).map(|(successes, trials)| successes / trials)), trials.into()))
}
