//! One variable of a formula: its values, and what must be remembered to code new ones the same way.

use std::sync::Arc;

use super::basis::Basis;
use super::smooth::{Cubics, Places, SmoothBasis, is_smooth};
use super::{Component, Contrast, MOST_COLUMNS};
use crate::data::eval::Scope;
use crate::data::{Labels, Numbers, Rows, Values};
use crate::error;
use crate::error::{Result, listing, nearest};
use crate::lang::Expr;

/// A variable's values on every row of a dataset, before any row is left out.
pub struct Evaluated {
    /// The variable as written in the formula.
    pub written: Expr,
    /// What was evaluated: the variable itself, or the argument of a basis such as `poly`.
    pub source: Expr,
    pub values: Values,
}

impl Evaluated {
    /// Evaluates a variable whose values are labels, whatever they look like.
    pub fn labels(written: &Expr, scope: &Scope) -> Result<Evaluated> {
        Ok(Evaluated { written: written.clone(), source: written.clone(), values: scope.column(written)? })
    }

    pub fn new(written: &Expr, scope: &Scope) -> Result<Evaluated> {
        let source = Basis::call(written).map_or(Ok(written), |call| call?.required("x"))?.clone();
        let values = scope.column(&source)?;
        scope.refuse_stray_cell(&source, &values)?;
        Ok(Evaluated { written: written.clone(), source, values })
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub label: String,
    /// What is evaluated on new rows, with any statistics of the data made constants.
    pub source: Expr,
    pub coding: Coding,
    pub contrast: Contrast,
    /// For each column of a factor's contrasts, its value at each level. Treatment contrasts need no such table.
    pub(super) scores: Option<Vec<Numbers>>,
}

#[derive(Clone, Debug)]
pub enum Coding {
    Number,
    Basis(Basis),
    Smooth(SmoothBasis),
    /// A factor's levels.
    Factor(Arc<Vec<String>>),
}

/// A variable's values as the model sees them.
#[derive(Clone)]
pub(super) enum Coded {
    Numbers(Vec<Numbers>),
    Smooth(Places, Vec<Cubics>),
    Levels(Arc<Vec<u32>>),
}

impl Variable {
    /// Learns a variable's coding. A factor's levels are those that occur in `rows`.
    pub(super) fn learn(evaluated: &Evaluated, rows: &Rows, scope: &Scope) -> Result<(Variable, Coded)> {
        let Evaluated { written, source, values } = evaluated;
        let (coding, coded) = match (Basis::call(written), values) {
            (Some(call), _) if is_smooth(written) => {
                let x = scope.require_numbers(source, values)?;
                let (basis, places) =
                    SmoothBasis::learn(&call?, &x, rows, scope).map_err(|error| error.at(written.span))?;
                let coded = Coded::Smooth(places, basis.columns.clone());
                (Coding::Smooth(basis), coded)
            }
            (Some(call), _) => {
                let x = scope.require_numbers(source, values)?;
                let basis = Basis::learn(&call?, &x, scope).map_err(|error| error.at(written.span))?;
                (Coding::Basis(basis.clone()), Coded::Numbers(basis.columns(&x)))
            }
            (None, Values::Number(x) | Values::Date(x)) => (Coding::Number, Coded::Numbers(vec![x.clone()])),
            (None, _) => {
                let factor = match values {
                    Values::Logical(_) => values.to_labels().recode(Arc::new(vec!["FALSE".into(), "TRUE".into()])),
                    _ => values.to_factor().used_in(rows),
                };
                if let [level] = &factor.levels[..] {
                    let error = error!("`{written}` has only one level, \"{level}\", in the rows used");
                    return Err(error.hint("leave it out of the formula").at(written.span));
                }
                (Coding::Factor(factor.levels), Coded::Levels(factor.codes))
            }
        };
        let source = scope.freeze(source)?.detached();
        let variable =
            Variable { label: written.to_string(), source, coding, contrast: Contrast::Treatment, scores: None };
        Ok((variable, coded))
    }

    pub(super) fn set_contrast(&mut self, contrast: Contrast) -> Result<()> {
        let label = &self.label;
        let Some(count) = self.levels().map(|levels| levels.len()) else {
            let error = error!("only a factor has contrasts, and `{label}` is a number");
            return Err(error.hint(format!("make it one first: mutate({label} = factor({label}))")));
        };
        let most = if contrast == Contrast::Polynomial { Contrast::MOST_POLYNOMIAL_LEVELS } else { MOST_COLUMNS };
        if count > most {
            return Err(error!("{} takes at most {most} levels, and `{label}` has {count}", contrast.name()));
        }
        self.contrast = contrast;
        self.scores =
            (contrast != Contrast::Treatment).then(|| contrast.columns(count).into_iter().map(Arc::new).collect());
        Ok(())
    }

    /// Codes the rows of other data.
    pub(super) fn code(&self, scope: &Scope) -> Result<Coded> {
        let values = scope.column(&self.source)?;
        if let Coding::Factor(levels) = &self.coding {
            let given = values.to_labels();
            let known = given.recode(levels.clone());
            let is_unseen = |&row: &usize| known.codes[row] == Labels::MISSING;
            return match (0..scope.rows()).filter(is_unseen).find_map(|row| given.get(row)) {
                None => Ok(Coded::Levels(known.codes)),
                Some(level) => Err(error!("the model has not seen the level \"{level}\" of `{}`", self.label).hint(
                    match nearest(level, levels.iter().map(String::as_str)) {
                        Some(near) => format!("did you mean \"{near}\"?"),
                        None => format!("its levels are {}", listing(levels.iter(), 12)),
                    },
                )),
            };
        }
        let x = scope.require_numbers(&self.source, &values.clone().text_as_dates().unwrap_or(values))?;
        scope.require_finite(&self.source, &x, &Rows::All(x.len()))?;
        Ok(match &self.coding {
            Coding::Basis(basis) => Coded::Numbers(basis.columns(&x)),
            Coding::Smooth(basis) => Coded::Smooth(basis.places(&x), basis.columns.clone()),
            _ => Coded::Numbers(vec![x]),
        })
    }

    pub fn levels(&self) -> Option<&Arc<Vec<String>>> {
        if let Coding::Factor(levels) = &self.coding { Some(levels) } else { None }
    }

    /// The level that a factor's contrasts measure the others from, if there is one.
    pub fn reference(&self) -> Option<&String> {
        self.contrast.reference(self.levels()?)
    }

    /// The number of columns, with one for every level of a factor.
    pub(super) fn width(&self) -> usize {
        match &self.coding {
            Coding::Number => 1,
            Coding::Basis(basis) => basis.width(),
            Coding::Smooth(basis) => basis.columns.len(),
            Coding::Factor(levels) => levels.len(),
        }
    }

    /// One of the variable's columns, in a term that has a factor's contrasts or else all of its levels.
    pub(super) fn component(&self, index: usize, has_contrasts: bool) -> Component {
        let plain = Component::plain(&self.label);
        match &self.coding {
            Coding::Factor(levels) if has_contrasts => self.contrast.component(&self.label, levels, index),
            Coding::Factor(levels) => Component { suffix: levels[index].clone(), is_level: true, ..plain },
            _ if self.width() == 1 => plain,
            _ => Component { suffix: (index + 1).to_string(), ..plain },
        }
    }
}
