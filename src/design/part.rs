//! The part of a design that depends on one column of the data.

use std::sync::Arc;

use indexmap::IndexSet;

use super::coding::TermVariable;
use super::{Design, Formula, Term};
use crate::lang::Expr;

impl Design {
    /// The terms and offsets that use the column `name`, with `rewrite` applied to what they evaluate. Each term keeps
    /// its columns of the model matrix, and all other columns are zero.
    pub fn part_using(&self, name: &str, rewrite: impl Fn(&Expr) -> Expr) -> Arc<Design> {
        let uses = |expr: &Expr| expr.find_name(name).is_some();
        let terms = &self.formula.terms;
        let kept: Vec<usize> =
            (0..terms.len()).filter(|&term| terms[term].0.iter().any(|&v| uses(&self.variables[v].source))).collect();
        let mut needed: IndexSet<usize> = kept.iter().flat_map(|&term| terms[term].0.iter().copied()).collect();
        needed.sort_unstable();
        let place = |variable: usize| needed.get_index_of(&variable).unwrap_or_default();
        let renumbered = |part: &TermVariable| TermVariable { variable: place(part.variable), ..*part };
        let mut variables: Vec<_> = needed.iter().map(|&variable| self.variables[variable].clone()).collect();
        for variable in variables.iter_mut().filter(|variable| variable.levels().is_none()) {
            variable.source = rewrite(&variable.source);
        }
        Arc::new(Design {
            formula: Formula {
                variables: needed.iter().map(|&variable| self.formula.variables[variable].clone()).collect(),
                terms: kept.iter().map(|&term| Term(terms[term].0.iter().map(|&v| place(v)).collect())).collect(),
                intercept: false,
                ..self.formula.clone()
            },
            variables,
            columns: kept.iter().map(|&term| self.columns[term].clone()).collect(),
            components: Vec::new(),
            names: vec![String::new(); self.names.len()],
            offsets: self.offsets.iter().filter(|offset| uses(offset)).map(&rewrite).collect(),
            parts: kept.iter().map(|&term| self.parts[term].iter().map(renumbered).collect()).collect(),
        })
    }

    /// The terms with the factor `variable` taken out of each, so that a term's columns are the products of its other
    /// variables. They start where the term's own do.
    pub fn without_factor(&self, variable: usize) -> Arc<Design> {
        let mut design = self.clone();
        for (parts, columns) in design.parts.iter_mut().zip(&mut design.columns) {
            parts.retain(|part| part.variable != variable);
            columns.end = columns.start + parts.iter().map(|part| part.width).product::<usize>();
        }
        Arc::new(design)
    }

    /// Puts the factor back, at one level, into a row of [`Design::without_factor`] or an average of such rows.
    pub fn with_level(&self, variable: usize, level: usize, without: &[f64]) -> Vec<f64> {
        let mut row = vec![0.0; without.len()];
        for (parts, columns) in self.parts.iter().zip(&self.columns) {
            let Some(place) = parts.iter().position(|part| part.variable == variable) else { continue };
            let own = &parts[place];
            let stride: usize = parts[..place].iter().map(|part| part.width).product();
            for column in 0..columns.len() {
                let index = column / stride % own.width;
                let scores = own.scores(&self.variables);
                let code = scores.map_or(f64::from(index + own.skipped == level), |scores| scores[index][level]);
                let other = column % stride + column / (stride * own.width) * stride;
                row[columns.start + column] = code * without[columns.start + other];
            }
        }
        row
    }
}
