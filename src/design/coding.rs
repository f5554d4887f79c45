//! A design: which columns each term gets, learned once and then used for fitting and for prediction alike.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::smooth::require_factors_for_by;
use super::variable::Coded;
use super::{Component, Contrast, Evaluated, Formula, ModelMatrix, Term, Variable, column_names};
use crate::data::eval::Scope;
use crate::data::{Numbers, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

/// A fit holds a few square matrices of this side: about 2 GB in all.
pub const MOST_COLUMNS: usize = 8_000;
/// A fit whose coefficients are shrunk needs no such matrix, so only each of its terms has that limit.
pub const MOST_SHRUNK_COLUMNS: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct Design {
    pub formula: Formula,
    /// How each of the formula's variables is coded.
    pub variables: Vec<Variable>,
    /// For each term, the columns that it owns.
    pub columns: Vec<Range<usize>>,
    /// For each column, what it is the product of.
    pub components: Vec<Vec<Component>>,
    pub names: Vec<String>,
    /// The offsets, with any statistics of the data made constants.
    pub offsets: Vec<Expr>,
    /// For each term, its variables.
    pub(super) parts: Vec<Vec<TermVariable>>,
}

/// A variable within a term. The term's columns are all products of its variables' columns, the first changing fastest.
#[derive(Clone, Copy, Debug)]
pub(super) struct TermVariable {
    pub variable: usize,
    /// 1 for a factor that is coded by contrasts, which are one fewer than its levels; else 0.
    pub skipped: usize,
    pub width: usize,
}

impl TermVariable {
    /// The table of the variable's contrasts, if the term has other columns than indicators of its levels.
    pub fn scores<'a>(&self, variables: &'a [Variable]) -> Option<&'a [Numbers]> {
        variables[self.variable].scores.as_deref().filter(|_| self.skipped == 1)
    }
}

impl Design {
    /// Learns levels from `rows`, and gives the model matrix of those rows.
    pub fn learn(
        formula: Formula,
        evaluated: &[Evaluated],
        contrasts: &[(String, Contrast)],
        rows: &Rows,
        scope: &Scope,
    ) -> Result<ModelMatrix> {
        Design::learn_up_to(MOST_COLUMNS, formula, evaluated, contrasts, rows, scope)
    }

    /// [`Design::learn`], for a fit that can have `most` columns.
    pub fn learn_up_to(
        most: usize,
        formula: Formula,
        evaluated: &[Evaluated],
        contrasts: &[(String, Contrast)],
        rows: &Rows,
        scope: &Scope,
    ) -> Result<ModelMatrix> {
        let learned = evaluated.iter().map(|variable| Variable::learn(variable, rows, scope));
        let (mut variables, coded): (Vec<Variable>, Vec<Coded>) = learned.collect::<Result<_>>()?;
        for (variable, written) in variables.iter_mut().zip(&formula.variables) {
            if let Some((_, contrast)) = contrasts.iter().find(|(name, _)| is_called(written, name)) {
                variable.set_contrast(*contrast)?;
            }
        }
        require_factors_for_by(&formula, &variables, scope)?;
        let parts = parts(&formula, &variables);
        let mut components = Vec::from_iter(formula.intercept.then(|| vec![Component::plain("(Intercept)")]));
        let mut columns = Vec::new();
        for (term, parts) in formula.terms.iter().zip(&parts) {
            let width = parts.iter().fold(1_usize, |width, part| width.saturating_mul(part.width));
            let most = if width > MOST_COLUMNS { MOST_COLUMNS } else { most };
            if width.saturating_add(components.len()) > most {
                let label = formula.label(term);
                let place = formula.variables[term.0[0]].span;
                let error = error!("with the {width} of `{label}`, the model would have more than {most} columns");
                let hint = match width {
                    1 => "lasso() and ridge() take more",
                    _ => "a column that only identifies rows should be left out",
                };
                return Err(error.hint(hint).at(place));
            }
            columns.push(components.len()..components.len() + width);
            components.extend((0..width).map(|column| column_components(parts, &variables, column)));
        }
        let names = column_names(&components);
        let offsets =
            formula.offsets.iter().map(|offset| Ok(scope.freeze(offset)?.detached())).collect::<Result<_>>()?;
        Ok(ModelMatrix::new(
            Arc::new(Design { formula, variables, columns, components, names, offsets, parts }),
            coded,
            rows.clone(),
        ))
    }

    /// The design with a column for every level, the reference included. The columns have no names.
    pub fn with_every_level(&self) -> Arc<Design> {
        let whole = |part: &TermVariable| TermVariable { skipped: 0, width: part.width + part.skipped, ..*part };
        let parts: Vec<Vec<TermVariable>> = self.parts.iter().map(|parts| parts.iter().map(whole).collect()).collect();
        let mut width = usize::from(self.formula.intercept);
        let columns = parts.iter().map(|parts| {
            let first = width;
            width += parts.iter().map(|part| part.width).product::<usize>();
            first..width
        });
        Arc::new(Design {
            formula: self.formula.clone(),
            variables: self.variables.clone(),
            columns: columns.collect(),
            components: Vec::new(),
            names: vec![String::new(); width],
            offsets: Vec::new(),
            parts,
        })
    }

    /// The model matrix of the scope's dataset. A row with a missing value gives NaN.
    pub fn matrix(self: &Arc<Self>, scope: &Scope) -> Result<ModelMatrix> {
        let coded = self.variables.iter().map(|variable| variable.code(scope)).collect::<Result<_>>()?;
        Ok(ModelMatrix::new(self.clone(), coded, Rows::All(scope.rows())))
    }

    /// The sum of the offsets on `rows` of the scope's dataset, if there are any.
    pub fn offset(&self, rows: &Rows, scope: &Scope) -> Result<Option<Vec<f64>>> {
        let mut total: Option<Vec<f64>> = None;
        for offset in &self.offsets {
            let values = scope.number_column(offset)?;
            scope.require_finite(offset, &values, rows)?;
            let total = total.get_or_insert_with(|| vec![0.0; rows.len()]);
            total.iter_mut().zip(rows.iter()).for_each(|(total, row)| *total += values[row]);
        }
        Ok(total)
    }

    /// The intercept's column, if there is one, and those of `terms`.
    pub fn columns_of(&self, terms: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.formula
            .intercept
            .then_some(0)
            .into_iter()
            .chain(terms.into_iter().flat_map(|term| self.columns[term].clone()))
            .collect()
    }

    pub fn labels(&self) -> impl Iterator<Item = String> {
        self.formula.terms.iter().map(|term| self.formula.label(term))
    }

    /// The factors that some term codes by contrasts.
    pub fn contrasted(&self) -> impl Iterator<Item = &Variable> {
        let contrasted = self.parts.iter().flatten().filter(|part| part.skipped == 1);
        let indices: BTreeSet<usize> = contrasted.map(|part| part.variable).collect();
        indices.into_iter().map(|index| &self.variables[index])
    }
}

/// Whether `name` is that of the column which the variable is, or else the variable's text, as `factor(cyl)` is.
pub fn is_called(variable: &Expr, name: &str) -> bool {
    variable.as_name().map_or_else(|| variable.to_string() == name, |column| column == name)
}

/// The one place that picks contrasts or levels. A factor loses one column where the rest of its term lies within an
/// earlier term, which spans that column already (Chambers and Hastie 1992, Statistical Models in S, section 2.4.1).
fn parts(formula: &Formula, variables: &[Variable]) -> Vec<Vec<TermVariable>> {
    let mut stands_in_for_intercept = !formula.intercept;
    let mut part = |index: usize, variable: usize| {
        let is_spanned = || {
            let rest = Term(formula.terms[index].0.iter().copied().filter(|&other| other != variable).collect());
            rest.0.is_empty() || formula.terms[..index].iter().any(|earlier| earlier.contains(&rest))
        };
        // A smooth has a centred curve for every level of its `by`.
        let is_factor = variables[variable].levels().is_some() && formula.smooth_in(&formula.terms[index]).is_none();
        let skipped = usize::from(is_factor && !std::mem::take(&mut stands_in_for_intercept) && is_spanned());
        TermVariable { variable, skipped, width: variables[variable].width() - skipped }
    };
    let terms = formula.terms.iter().enumerate();
    terms.map(|(index, term)| term.0.iter().map(|&variable| part(index, variable)).collect()).collect()
}

fn column_components(parts: &[TermVariable], variables: &[Variable], mut column: usize) -> Vec<Component> {
    let component = |part: &TermVariable| {
        let own = column % part.width;
        column /= part.width;
        variables[part.variable].component(own, part.skipped == 1)
    };
    parts.iter().map(component).collect()
}
