//! What the data offers to hold the residuals against: the model's covariates, groups of rows, and times.

use std::sync::Arc;

use crate::analysis::experiment::is_named_as_time;
use crate::analysis::partition::Partition;
use crate::data::{Column, Groups, Numbers, ROW_NAME, Rows, Values};
use crate::design::Coding;
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::numeric_codes::{coded_levels, is_measure, words};
use crate::model::{Model, group_rows};
use crate::num::summary::{correlation, mean};
use crate::progress::Progress;

/// No more columns of each kind are tried.
const MOST_COLUMNS: usize = 50;
const MOST_TIMES: usize = 4;
/// Products are formed of so many factors and random groups.
const MOST_CROSSED: usize = 6;
/// Columns that are still in their file are read for the checks only from a table of no more cells.
const MOST_CELLS_TO_READ: usize = 50_000_000;
/// Fewer distinct numbers than this are taken for a quantity, unless their name or their balance says otherwise.
const LEAST_CODES: usize = 8;

/// A variable of the model that is made of numbers alone, with more than two values, and shares no column with another.
pub struct Covariate {
    /// The variable as the formula writes it, such as `poly(x, 2)`.
    pub written: Expr,
    /// What has the `values`: `x`.
    pub source: Expr,
    pub values: Numbers,
    pub mean: f64,
    /// Whether it has one slope, and no basis.
    pub is_linear: bool,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Factor,
    /// The groups of random terms, with the columns whose slopes vary among them.
    Random(Vec<String>),
    Unused,
    /// The cells of two of the model's groupings, with the two as the formula writes them if both are fixed factors.
    Product(Option<[Expr; 2]>),
}

pub struct Grouping {
    pub keys: Vec<Expr>,
    pub groups: Partition,
    pub role: Role,
}

#[derive(Clone)]
pub struct Time {
    pub column: Expr,
    pub values: Numbers,
}

/// All values are on the rows of the model's sample.
#[derive(Default)]
pub struct Columns {
    pub covariates: Vec<Covariate>,
    pub groupings: Vec<Grouping>,
    /// The cells of each fixed term that is made of factors alone.
    pub cells: Vec<Partition>,
    pub times: Vec<Time>,
}

impl Grouping {
    /// The keys as one expression, `block:variety`.
    pub fn key(&self) -> Expr {
        product(self.keys.iter().cloned())
    }

    pub fn is_random(&self) -> bool {
        matches!(self.role, Role::Random(_))
    }

    pub fn mean_size(&self) -> f64 {
        self.groups.rows() as f64 / self.groups.classes() as f64
    }
}

pub fn product(keys: impl IntoIterator<Item = Expr>) -> Expr {
    keys.into_iter().reduce(|outer, inner| Expr::binary(Op::Colon, outer, inner)).unwrap_or_else(Expr::blank)
}

/// The sample's rows, split by the values of some keys.
pub fn partition(model: &Model, keys: &[Expr], progress: &Progress) -> Result<Partition> {
    let groups = group_rows(keys, &model.sample.rows, &model.scope(model.data(), progress))?;
    Ok(Partition::new(groups.of_row.into_iter()))
}

impl Columns {
    pub fn new(model: &Model, residuals: &[f64], progress: &Progress) -> Result<Columns> {
        let mut columns = Columns::default();
        if model.design().is_ok() {
            columns.covariates = covariates(model, progress)?;
            columns.add_terms(model, progress)?;
        }
        let data = model.data();
        let is_small = data.rows() * data.columns.len() <= MOST_CELLS_TO_READ;
        let available = if is_small { data.load(progress)? } else { data.loaded().collect() };
        let of_response = model.spec.formula.as_formula().and_then(|(left, _)| left).map_or(Vec::new(), Expr::names);
        let available = available.into_iter().filter(|own| own.name != ROW_NAME && !of_response.contains(&&*own.name));
        let predictors = model.predictors().into_iter().map(|column| column.name.as_str());
        let named = std::iter::once(&model.spec.formula).chain(&model.spec.weights).flat_map(Expr::names);
        let used: std::collections::HashSet<&str> = predictors.chain(named).collect();

        columns.times = available.clone().filter_map(|own| time(own, &model.sample.rows)).take(MOST_TIMES).collect();
        let unused = available.filter(|column| !used.contains(column.name.as_str()));
        let unused = unused.filter_map(|column| columns.unused_grouping(model, column, residuals, progress));
        let unused: Vec<Grouping> = unused.take(MOST_COLUMNS).collect();
        progress.check()?;
        columns.groupings.extend(unused);
        Ok(columns)
    }

    /// Adds the groups of the random terms, the factors, and the products of each two of these.
    fn add_terms(&mut self, model: &Model, progress: &Progress) -> Result<()> {
        let design = model.design()?;
        for term in design.formula.random_terms(&model.scope(model.data(), progress))? {
            let slopes = term.effects.variables.iter().flat_map(Expr::names).map(String::from);
            match self.groupings.iter_mut().find(|known| known.keys == term.keys) {
                Some(Grouping { role: Role::Random(known), .. }) => known.extend(slopes),
                _ => {
                    let groups = partition(model, &term.keys, progress)?;
                    self.groupings.push(Grouping { role: Role::Random(slopes.collect()), keys: term.keys, groups });
                }
            }
        }
        // For each grouping, the variable that it is, if it is a factor.
        let mut variables = vec![None; self.groupings.len()];
        let factors = design.variables.iter().enumerate().filter(|(_, variable)| variable.levels().is_some());
        for (index, variable) in factors.take(MOST_COLUMNS) {
            let written = &design.formula.variables[index];
            let key = match written.as_call("factor") {
                Some([only]) => &only.value,
                _ => written,
            };
            let groups = partition(model, std::slice::from_ref(&variable.source), progress)?;
            self.groupings.push(Grouping { keys: vec![key.clone()], groups, role: Role::Factor });
            variables.push(Some(index));
        }
        let groups_of = |index: &usize| Some(&self.groupings[variables.iter().position(|own| *own == Some(*index))?]);
        for term in &design.formula.terms {
            let factors: Option<Vec<&Grouping>> = term.0.iter().map(groups_of).collect();
            let each = factors.into_iter().flatten().map(|factor| factor.groups.clone());
            self.cells.extend(each.reduce(|cells, factor| cells.infimum(&factor)));
        }
        let crossed = self.groupings.len().min(MOST_CROSSED);
        for (factor, levels, _) in model.fit.absorbed().into_iter().flat_map(|absorbed| absorbed.levels()) {
            let groups = Partition::new(levels.iter().copied());
            self.cells.push(groups.clone());
            let keys = crate::design::factor_keys(factor).into_iter().cloned().collect();
            self.groupings.push(Grouping { keys, groups, role: Role::Factor });
        }
        for second in 0..crossed {
            for first in 0..second {
                let [a, b] = [first, second].map(|index| &self.groupings[index]);
                let groups = a.groups.infimum(&b.groups);
                let is_known = |known: &Partition| *known == groups;
                if self.groupings.iter().map(|known| &known.groups).chain(&self.cells).any(is_known) {
                    continue;
                }
                let keys = a.keys.iter().chain(b.keys.iter().filter(|key| !a.keys.contains(key))).cloned().collect();
                let written = |(a, b): (usize, usize)| [a, b].map(|index| design.formula.variables[index].clone());
                let role = Role::Product(variables[first].zip(variables[second]).map(written));
                self.groupings.push(Grouping { keys, groups, role });
            }
        }
        Ok(())
    }

    /// The groups of a column that the model does not use, if its values are labels. A column with gaps is passed over,
    /// since a fit with it would lose rows.
    fn unused_grouping(
        &self,
        model: &Model,
        column: &Column,
        residuals: &[f64],
        progress: &Progress,
    ) -> Option<Grouping> {
        let rows = &model.sample.rows;
        let quantity = column.values.as_numbers().filter(|_| !matches!(column.values, Values::Logical(_)));
        let is_named_measure =
            matches!(column.values, Values::Number(_)) && { words(&column.name).iter().any(|word| is_measure(word)) };
        if is_named_measure || quantity.is_some_and(|values| rows.iter().any(|row| values[row].fract() != 0.0)) {
            return None;
        }
        let groups = Groups::new(&[column.try_take(rows, progress).ok()?], rows.len(), progress).ok()?;
        if groups.len() < 2 || 3 * groups.len() > 2 * rows.len() || groups.has_missing_key(groups.len() - 1) {
            return None;
        }
        let is_labels = quantity.is_none()
            || coded_levels(&column.name, &column.values, rows).is_some()
            || (groups.len() >= LEAST_CODES && !has_trend(&groups, residuals));
        let groups = Partition::new(groups.of_row.into_iter());
        let numbers = std::iter::once(&model.sample.response.values).chain(self.covariates.iter().map(|x| &x.values));
        let is_derived = numbers.enumerate().any(|(index, values)| {
            // A copy of the response explains it by construction. A subject's own covariate does no such thing.
            are_classes_of(&groups, values) && (index == 0 || !groups.determines(|row| values[row]))
        });
        (is_labels && !is_derived).then(|| Grouping {
            keys: vec![Expr::name(&column.name)],
            groups,
            role: Role::Unused,
        })
    }
}

fn covariates(model: &Model, progress: &Progress) -> Result<Vec<Covariate>> {
    let design = model.design()?;
    let scope = model.scope(model.data(), progress);
    let numbers = design.variables.iter().zip(&design.formula.variables);
    let numbers = numbers.filter(|(variable, _)| variable.levels().is_none());
    let mut covariates = Vec::new();
    for (variable, written) in numbers.take(MOST_COLUMNS) {
        let names = variable.source.names();
        let sharing =
            design.variables.iter().filter(|other| other.source.names().iter().any(|own| names.contains(own)));
        if sharing.count() != 1 {
            continue;
        }
        let values = model.sample.rows.pick(&scope.number_column(&variable.source)?);
        let other = values.iter().find(|&&value| value != values[0]);
        if other.is_some_and(|&other| values.iter().any(|&value| value != values[0] && value != other)) {
            let is_linear = matches!(variable.coding, Coding::Number);
            let source = if is_linear { written } else { &variable.source }.clone();
            covariates.push(Covariate { written: written.clone(), source, mean: mean(&values), values, is_linear });
        }
    }
    Ok(covariates)
}

/// A date, or a number whose name says time.
fn time(column: &Column, rows: &Rows) -> Option<Time> {
    let values: Arc<Vec<f64>> = match &column.values {
        Values::Date(values) => rows.pick(values),
        Values::Number(values) if is_named_as_time(&column.name) => rows.pick(values),
        _ => return None,
    };
    values.iter().all(|value| value.is_finite()).then(|| Time { column: Expr::name(&column.name), values })
}

/// Whether the groups' mean residuals follow the order of their keys, as they would if the keys measured something.
fn has_trend(groups: &Groups, residuals: &[f64]) -> bool {
    /// The normal quantile of a two-sided test at 0.01.
    const CRITICAL: f64 = 2.58;
    const STRONG: f64 = 0.8;
    let means = Vec::from_iter((0..groups.len()).map(|group| mean(&groups.present(group, residuals))));
    let ranks = Vec::from_iter((0..groups.len()).map(|rank| rank as f64));
    let strength = correlation(&means, &ranks).abs().max(correlation(&means[1..], &means[..means.len() - 1]));
    strength > STRONG.min(CRITICAL / (groups.len() as f64).sqrt())
}

/// Whether the groups hold ranges of the values that do not overlap, as classes cut from them do.
fn are_classes_of(groups: &Partition, values: &[f64]) -> bool {
    /// So many rows show an overlap, if there is one.
    const ENOUGH: usize = 20_000;
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); groups.classes().min(ENOUGH)];
    for (row, &value) in values.iter().enumerate().take(ENOUGH) {
        let (low, high) = &mut ranges[groups.class(row)];
        (*low, *high) = (low.min(value), high.max(value));
    }
    ranges.retain(|(low, high)| low <= high);
    ranges.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranges.len() > 1 && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0)
}
