//! Factors that are nested in others, as blocks are in sites. A nested factor is averaged within the levels that hold
//! it, and those are then averaged equally, as in R's emmeans.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Design, Setting};
use crate::data::eval::Scope;
use crate::data::{Labels, Rows};
use crate::error;
use crate::error::Result;
use crate::num::vector::add_scaled;

/// Each combination of the levels of the outer factors costs a pass over the coefficients.
const MOST_COMBINATIONS: usize = 100_000;

struct Factor {
    variable: usize,
    /// The positions of the factors that this one is nested in, all of which come before it.
    outer: Vec<usize>,
    /// The levels that occur within each combination of the levels of the outer factors.
    levels: HashMap<Vec<u32>, IndexSet<u32>>,
}

pub struct Nesting<'a> {
    design: &'a Design,
    /// The factors, with the outer ones first.
    factors: Vec<Factor>,
}

impl Design {
    /// A factor's level in each of `rows`.
    fn codes(&self, variable: usize, rows: &Rows, scope: &Scope) -> Result<Arc<Vec<u32>>> {
        let variable = &self.variables[variable];
        let labels = scope.column(&variable.source)?.take(rows).to_labels();
        Ok(labels.recode(variable.levels().cloned().unwrap_or_default()).codes)
    }

    /// How many of `rows` have each combination of these factors' levels, the first factor changing fastest.
    pub fn cell_sizes(&self, variables: &[usize], rows: &Rows, scope: &Scope) -> Result<Vec<usize>> {
        let mut cells = vec![0; rows.len()];
        let mut count = 1;
        for &variable in variables {
            cells
                .iter_mut()
                .zip(self.codes(variable, rows, scope)?.iter())
                .for_each(|(cell, &code)| *cell += count * code as usize);
            count *= self.variables[variable].width();
        }
        let mut sizes = vec![0; count];
        cells.into_iter().for_each(|cell| sizes[cell] += 1);
        Ok(sizes)
    }

    /// The nesting among these factors, from the formula and from `rows` of the scope's dataset.
    pub fn nesting(&self, variables: &[usize], rows: &Rows, scope: &Scope) -> Result<Nesting<'_>> {
        let codes = variables.iter().map(|&variable| Ok((variable, self.codes(variable, rows, scope)?)));
        let codes: HashMap<usize, Arc<Vec<u32>>> = codes.collect::<Result<_>>()?;
        let determines = |inner: usize, outer: usize| {
            let mut seen = vec![Labels::MISSING; self.variables[inner].width()];
            codes[&inner].iter().zip(codes[&outer].iter()).all(|(&own, &other)| {
                let before = std::mem::replace(&mut seen[own as usize], other);
                before == Labels::MISSING || before == other
            })
        };
        let only_with = |inner: usize, outer: usize| {
            self.formula.terms.iter().all(|term| !term.0.contains(&inner) || term.0.contains(&outer))
        };
        let is_nested = |inner: usize, outer: usize| match (determines(inner, outer), determines(outer, inner)) {
            (true, true) => outer < inner,
            (true, false) => true,
            (false, true) => false,
            (false, false) => only_with(inner, outer) && !only_with(outer, inner),
        };
        let mut waiting: Vec<(usize, Vec<usize>)> = (variables.iter())
            .map(|&inner| (inner, variables.iter().copied().filter(|&outer| is_nested(inner, outer)).collect()))
            .collect();
        let mut factors: Vec<Factor> = Vec::new();
        while !waiting.is_empty() {
            scope.progress.check()?;
            let position = |variable: &usize| factors.iter().position(|factor| factor.variable == *variable);
            let ready = waiting.iter().position(|(_, outer)| outer.iter().all(|outer| position(outer).is_some()));
            let (variable, outer) = waiting.remove(ready.unwrap_or(0));
            let outer: Vec<usize> = outer.iter().filter_map(position).collect();
            let mut levels: HashMap<Vec<u32>, IndexSet<u32>> = HashMap::new();
            if outer.is_empty() {
                levels.insert(Vec::new(), (0..self.variables[variable].width() as u32).collect());
            } else {
                let keys: Vec<_> = outer.iter().map(|&position| &codes[&factors[position].variable]).collect();
                for (row, &level) in codes[&variable].iter().enumerate() {
                    levels.entry(keys.iter().map(|codes| codes[row]).collect()).or_default().insert(level);
                }
            }
            factors.push(Factor { variable, outer, levels });
        }
        Ok(Nesting { design: self, factors })
    }
}

impl Nesting<'_> {
    /// Whether one of two variables is nested in the other.
    pub fn relates(&self, a: usize, b: usize) -> bool {
        let holds = |inner: usize, outer: usize| {
            let own = self.factors.iter().filter(|factor| factor.variable == inner);
            own.flat_map(|factor| &factor.outer).any(|&position| self.factors[position].variable == outer)
        };
        holds(a, b) || holds(b, a)
    }

    /// The names of each nested factor and of those that hold it.
    pub fn nests(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let label = |factor: &Factor| self.design.variables[factor.variable].label.as_str();
        let nested = self.factors.iter().filter(|factor| !factor.outer.is_empty());
        nested
            .map(move |factor| (label(factor), factor.outer.iter().map(|&outer| label(&self.factors[outer])).collect()))
    }

    /// The weight of each coefficient in the average over these factors, with some held to certain levels: `held` has
    /// each variable with each such level. The other variables keep their `settings`. `None` if those levels never occur together.
    pub fn average(&self, held: &[(usize, usize)], settings: &mut [Setting]) -> Result<Option<Vec<f64>>> {
        let mut average =
            NestedAverage { nesting: self, held, settings, levels: Vec::new(), sum: None, total: 0.0, count: 0 };
        average.visit(1.0)?;
        let NestedAverage { sum, total, .. } = average;
        Ok(sum.map(|sum| sum.into_iter().map(|weight| weight / total).collect()))
    }
}

/// A weighted average, summed recursively over the combinations of the outer factors' levels.
struct NestedAverage<'a> {
    nesting: &'a Nesting<'a>,
    held: &'a [(usize, usize)],
    settings: &'a mut [Setting],
    /// The levels of the factors that are set so far.
    levels: Vec<u32>,
    sum: Option<Vec<f64>>,
    total: f64,
    count: usize,
}

impl NestedAverage<'_> {
    fn visit(&mut self, share: f64) -> Result<()> {
        let Nesting { design, factors } = self.nesting;
        let position = self.levels.len();
        let Some(factor) = factors.get(position) else {
            self.count += 1;
            if self.count > MOST_COMBINATIONS {
                return Err(error!("the factors that hold others have more than {MOST_COMBINATIONS} combinations"));
            }
            let sum = self.sum.get_or_insert_with(|| vec![0.0; design.names.len()]);
            add_scaled(sum, share, &design.combination(self.settings));
            self.total += share;
            return Ok(());
        };
        let key: Vec<u32> = factor.outer.iter().map(|&outer| self.levels[outer]).collect();
        let Some(present) = factor.levels.get(&key) else { return Ok(()) };
        let held: Vec<u32> =
            self.held.iter().filter(|held| held.0 == factor.variable).map(|held| held.1 as u32).collect();
        let wanted: Vec<u32> =
            present.iter().copied().filter(|level| held.is_empty() || held.contains(level)).collect();
        // A factor that holds no other is averaged in one step.
        let is_outer = factors.iter().any(|other| other.outer.contains(&position));
        for levels in wanted.chunks(if is_outer { 1 } else { wanted.len().max(1) }) {
            self.settings[factor.variable] = Setting::over(&design.variables[factor.variable], levels);
            self.levels.push(levels[0]);
            self.visit(share * levels.len() as f64 / present.len() as f64)?;
            self.levels.pop();
        }
        Ok(())
    }
}
