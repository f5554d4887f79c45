//! One random term: its groups, and the columns of their effects.

use std::sync::Arc;

use faer::Mat;

use super::gls::orthonormal;
use super::group_rows;
use crate::data::eval::Scope;
use crate::data::{Groups, Rows};
use crate::design::{Design, Evaluated, RandomTerm};
use crate::error;
use crate::error::{ErrorKind, Result};
use crate::lang::Expr;
use crate::num::{RFactor, RowBlocks, least_squares};

/// With more effects, a group's covariance has over 200 parameters.
const MOST_EFFECTS: usize = 20;

pub struct Term {
    pub name: String,
    pub keys: Vec<Expr>,
    pub levels: Vec<String>,
    pub design: Arc<Design>,
    /// The `R` factor that makes the effects' columns orthonormal, so that the search does not depend on their units or
    /// origin.
    pub basis: RFactor,
    pub groups: Groups,
    /// The effects' columns in the orthonormal basis, each with a mean square of 1.
    pub values: Mat<f64>,
    /// The position of the term's first effect in `u`, where the effects follow level after level.
    pub first: usize,
    /// The position of the term among the random terms of the formula.
    pub position: usize,
}

impl Term {
    /// The terms in lme4's order, with those of most levels first.
    pub fn all(written: Vec<RandomTerm>, rows: &Rows, scope: &Scope) -> Result<Vec<Term>> {
        let terms = written.into_iter().enumerate().map(|(position, term)| Term::new(position, term, rows, scope));
        let mut terms = terms.collect::<Result<Vec<_>>>()?;
        for (index, later) in terms.iter().enumerate() {
            if let Some((earlier, effect)) =
                terms[..index].iter().find_map(|term| Some((term, term.shared_effect(later)?)))
            {
                let [a, b] =
                    [earlier, later].map(|term| format!("({} | {})", term.design.formula.right_side(), term.name));
                let error = error!(
                    "{a} and {b} both give {effect} to the same groups, so their variances cannot be told apart"
                );
                let redundant =
                    [(later, earlier), (earlier, later)].into_iter().find(|(part, whole)| whole.spans(part));
                let kind = redundant.map_or(ErrorKind::Failed, |(part, _)| ErrorKind::RedundantTerm(part.position));
                return Err(error.kind(kind).hint("leave one of them out"));
            }
        }
        terms.sort_by_key(|term| std::cmp::Reverse(term.levels.len()));
        Ok(terms)
    }

    fn new(position: usize, RandomTerm { effects, keys }: RandomTerm, rows: &Rows, scope: &Scope) -> Result<Term> {
        let groups = group_rows(&keys, rows, scope)?;
        if groups.len() == 1 {
            let error =
                error!("`{}` has only one level, \"{}\", so it has no variance", groups.name(), groups.label(0));
            return Err(error.hint("leave that term out").at(keys[0].span));
        }
        let variables = effects.variables.iter().map(|v| Evaluated::new(v, scope)).collect::<Result<Vec<_>>>()?;
        let written = effects.right_side();
        let matrix = Design::learn(effects, &variables, &[], rows, scope)?;
        if matrix.layout().width > MOST_EFFECTS {
            let error = error!("`{written}` gives each {} more than {MOST_EFFECTS} correlated effects", groups.name());
            return Err(error.hint("for a factor, write (1 | group) + (1 | group:factor)").at(keys[0].span));
        }
        let share = (rows.len() as f64).powf(-0.5);
        let (basis, _) = least_squares(&matrix, scope.progress, |block| (Some(vec![share; block.rows.len()]), 0.0))?;
        if let Some(aliased) = basis.aliased().next() {
            let effect = &matrix.design.names[aliased];
            let name = groups.name();
            return Err(
                error!("the random effect {effect} of `{name}` repeats the others, or is all zero").at(keys[0].span)
            );
        }
        Ok(Term {
            name: groups.name(),
            keys: keys.iter().map(|key| Ok(scope.freeze(key)?.detached())).collect::<Result<_>>()?,
            levels: (0..groups.len()).map(|group| groups.label(group)).collect(),
            values: orthonormal(&matrix, &basis, 0, scope.progress)?,
            design: matrix.design,
            basis,
            groups,
            first: 0,
            position,
        })
    }

    /// An effect that both terms give to the same groups of rows, whose variance they could split in any way.
    fn shared_effect(&self, other: &Term) -> Option<&String> {
        let effect = self.design.names.iter().find(|name| other.design.names.contains(name))?;
        self.has_groups(&other.groups).then_some(effect)
    }

    /// Whether the term's levels split the rows as these `groups` do.
    pub fn has_groups(&self, groups: &Groups) -> bool {
        let are_together = |group: usize| {
            let mut theirs = self.groups.members(group).map(|row| groups.of_row[row]);
            theirs.next().is_none_or(|first| theirs.all(|group| group == first))
        };
        self.levels.len() == groups.len() && (0..self.levels.len()).all(are_together)
    }

    /// Whether this term has every effect of the `other`.
    fn spans(&self, other: &Term) -> bool {
        other.design.names.iter().all(|name| self.design.names.contains(name))
    }

    pub fn width(&self) -> usize {
        self.values.ncols()
    }

    pub fn size(&self) -> usize {
        self.levels.len() * self.width()
    }

    /// The map from `u` to a group's effects, in their own units.
    pub fn loadings(&self, lambda: &Mat<f64>) -> Mat<f64> {
        self.basis.whitener.transpose() * lambda
    }

    pub fn level(&self, row: usize) -> usize {
        self.groups.of_row[row] as usize
    }

    pub fn start(&self, row: usize) -> usize {
        self.first + self.level(row) * self.width()
    }
}
