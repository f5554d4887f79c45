//! The reference grid: what each mean is as a combination of the coefficients, and what was done with the other variables.

use super::cells::{Axis, Cells, Held};
use super::scale::ScaleGrid;
use crate::analysis::typical::{held_text, two_values, typical_rows, typical_settings};
use crate::data::{Column, Dataset, Rows, Values};
use crate::design::{Design, Nesting, Setting};
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, rounded_text};
use crate::model::Model;
use crate::num::summary::mean;
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::Note;

/// A mean as `weights'b + constant`.
pub struct LinearForm {
    pub weights: Vec<f64>,
    pub constant: f64,
}

/// The numbers' settings and the offset, with some numbers held at these values.
struct Numbers<'a> {
    values: Vec<(&'a str, f64)>,
    settings: Vec<Setting>,
    offset: f64,
}

pub struct Grid<'a> {
    model: &'a Model,
    design: &'a Design,
    /// The factors whose levels tell the means apart.
    chosen: Vec<usize>,
    averaged: Vec<usize>,
    /// All that `at` names.
    at: Vec<Axis<'a>>,
    /// The factors and the numbers of `at` that do not tell the means apart, and are averaged over.
    other_factors: Vec<Axis<'a>>,
    other_numbers: Cells<'a>,
    nesting: Nesting<'a>,
    typical: Dataset,
    typical_settings: Vec<Setting>,
    mean_offset: Option<f64>,
    known: Vec<Numbers<'a>>,
    /// For a field trial, what takes a mean from the level of the spatial surface to the level of the plots.
    centring: Option<LinearForm>,
    scale: Option<ScaleGrid<'a>>,
}

impl<'a> Grid<'a> {
    pub fn new(model: &'a Model, cells: [&Cells<'a>; 2], at: Vec<Axis<'a>>, progress: &Progress) -> Result<Grid<'a>> {
        let design = &**model.design()?;
        let chosen = cells.map(Cells::variables).concat();
        let follows_at = |variable: usize| {
            let names = design.variables[variable].source.names();
            names.iter().all(|name| at.iter().any(|axis| axis.variable().is_none() && axis.name == *name))
        };
        let is_averaged = |&v: &usize| is_averaged_factor(model, design, v) && !chosen.contains(&v) && !follows_at(v);
        let averaged: Vec<usize> = (0..design.variables.len()).filter(is_averaged).collect();
        let own = model.scope(model.data(), progress);
        let others = at.iter().filter(|axis| !cells.iter().any(|cells| cells.has(axis))).cloned();
        let (other_factors, other_numbers) = others.partition(|axis| axis.variable().is_some());
        let mut grid = Grid {
            model,
            design,
            nesting: design.nesting(&[&chosen[..], &averaged].concat(), &model.sample.rows, &own)?,
            chosen,
            averaged,
            scale: ScaleGrid::new(model, &at, progress)?,
            at,
            other_factors,
            other_numbers: Cells::new(other_numbers)?,
            typical: typical_rows(model),
            typical_settings: typical_settings(model, progress)?,
            mean_offset: design.offset(&model.sample.rows, &own)?.map(|offsets| mean(&offsets)),
            known: Vec::new(),
            centring: None,
        };
        grid.centring = model.variance_of_trial_mean().map(|_| grid.centring(progress)).transpose()?;
        Ok(grid)
    }

    /// The mean of the plots, less the average of the cells' means weighted by their plots.
    fn centring(&self, progress: &Progress) -> Result<LinearForm> {
        let Grid { model, design, .. } = *self;
        let sizes = design.cell_sizes(&self.chosen, &model.sample.rows, &model.scope(model.data(), progress))?;
        let axes = self.chosen.iter().map(|&variable| Axis::of_factor(design, variable)).collect();
        let cells = Cells { axes, labels: Vec::new() };
        let mut settings = self.typical_settings.clone();
        let mut weights = vec![0.0; design.names.len()];
        for (cell, &size) in sizes.iter().enumerate().filter(|(_, size)| **size > 0) {
            progress.check()?;
            if let Some(own) = self.nesting.average(&levels(&cells.held(cell)), &mut settings)? {
                add_scaled(&mut weights, -(size as f64) / model.sample.len() as f64, &own);
            }
        }
        Ok(LinearForm { weights, constant: mean(&model.sample.response.values) - self.mean_offset.unwrap_or(0.0) })
    }

    /// The mean of a cell; none if its levels never occur together.
    pub fn mean(&mut self, cell: &[Held<'a>], progress: &Progress) -> Result<Option<LinearForm>> {
        let others = self.other_factors.iter().flat_map(|axis| &axis.points).map(|point| point.1);
        let levels = levels(&cell.iter().copied().chain(others).collect::<Vec<_>>());
        let mut sum = LinearForm { weights: vec![0.0; self.design.names.len()], constant: 0.0 };
        let count = self.other_numbers.labels.len();
        for others in 0..count {
            progress.check()?;
            let value = |held: Held<'a>| if let Held::Value(name, value) = held { Some((name, value)) } else { None };
            let values: Vec<_> =
                cell.iter().copied().chain(self.other_numbers.held(others)).filter_map(value).collect();
            let index = self.known.iter().rposition(|known| known.values == values).unwrap_or(self.known.len());
            if index == self.known.len() {
                self.known.push(self.numbers_at(values, progress)?);
            }
            let numbers = &mut self.known[index];
            let Some(weights) = self.nesting.average(&levels, &mut numbers.settings)? else { return Ok(None) };
            add_scaled(&mut sum.weights, 1.0 / count as f64, &weights);
            sum.constant += numbers.offset / count as f64;
        }
        if let Some(centring) = &self.centring {
            add_scaled(&mut sum.weights, 1.0, &centring.weights);
            sum.constant += centring.constant;
        }
        Ok(Some(sum))
    }

    /// A cell's row of the terms of `dispersion =`. It is empty where the response's mean does not depend on them.
    pub fn scale_row(&self, cell: &[Held<'a>], progress: &Progress) -> Result<Vec<f64>> {
        let Some(scale) = &self.scale else { return Ok(Vec::new()) };
        let allowed: Vec<Held> = self.other_factors.iter().flat_map(|axis| &axis.points).map(|own| own.1).collect();
        let mut sum = vec![0.0; scale.width()];
        let count = self.other_numbers.labels.len();
        for others in 0..count {
            let held: Vec<Held> = cell.iter().copied().chain(self.other_numbers.held(others)).collect();
            add_scaled(&mut sum, 1.0 / count as f64, &scale.row(&held, &allowed, progress)?);
        }
        Ok(sum)
    }

    fn numbers_at(&self, values: Vec<(&'a str, f64)>, progress: &Progress) -> Result<Numbers<'a>> {
        let Grid { model, design, .. } = *self;
        let is_moved = |expr: &Expr| values.iter().any(|(name, _)| expr.names().contains(name));
        let in_at = |error: Error| error.within("at").hint("choose values at which the formula is defined");
        let typical = holding(model, self.typical.clone(), &values);
        let mut settings = self.typical_settings.clone();
        for (setting, variable) in settings.iter_mut().zip(&design.variables).filter(|own| is_moved(&own.1.source)) {
            *setting = Setting::mean(variable, &model.scope(&typical, progress)).map_err(in_at)?;
        }
        let mut offset = self.mean_offset;
        if design.offsets.iter().any(is_moved) {
            let columns = model.data().only(design.offsets.iter().flat_map(Expr::names).collect());
            let rows = holding(model, columns.try_take(&model.sample.rows, progress)?, &values);
            let offsets = design.offset(&Rows::All(rows.rows()), &model.scope(&rows, progress));
            offset = offsets.map_err(in_at)?.map(|offsets| mean(&offsets));
        }
        Ok(Numbers { values, settings, offset: offset.unwrap_or(0.0) })
    }

    /// Sentences on what was done with the other variables.
    pub fn conditions(&self) -> Vec<String> {
        let Grid { model, design, .. } = *self;
        let is_given = |name: &str| self.at.iter().any(|axis| axis.name == name);
        let others = self.other_factors.iter().chain(&self.other_numbers.axes);
        let (fixed, ranging): (Vec<&Axis>, Vec<&Axis>) = others.partition(|axis| axis.points.len() == 1);
        let sentence = |opening: &str, items: Vec<String>| {
            (!items.is_empty()).then(|| format!("{opening} {}.", listing(items, 6)))
        };
        let ranging = ranging.iter().map(|axis| format!("Averaged over {}.", axis.text()));
        let fixed = fixed.iter().map(|axis| axis.text());
        if self.centring.is_some() {
            let about = "Adjusted for location, about the mean of the trial.".to_owned();
            return [about].into_iter().chain(ranging).chain(sentence("At", fixed.collect())).collect();
        }
        let is_held = |name: &str| {
            let uses = |v: &usize| design.variables[*v].source.names().contains(&name) && !self.averaged.contains(v);
            let mut users = (0..design.variables.len()).filter(uses).peekable();
            !model.data().find_loaded(name).is_some_and(|column| model.treats_as_factor(column))
                && !is_given(name)
                && users.peek().is_some()
                && users.all(|v| !self.chosen.contains(&v))
        };
        let is_pair =
            |name: &str| model.data().find_loaded(name).is_some_and(|column| two_values(model, column).is_some());
        let (pairs_of_values, held): (Vec<_>, Vec<_>) =
            self.typical.loaded().filter(|column| is_held(&column.name)).partition(|column| is_pair(&column.name));
        let offset = match design.offsets.iter().flat_map(Expr::names).partition::<Vec<_>, _>(|name| is_given(name)) {
            (given, _) if given.is_empty() => {
                self.mean_offset.map(|offset| format!("the mean offset, {}", rounded_text(offset, 3)))
            }
            (_, free) => (!free.is_empty()).then(|| format!("the mean offset over {}", free.join(" and "))),
        };
        let within = |&variable: &usize| {
            let label = &design.variables[variable].label;
            let outer = self.nesting.nests().find(|(inner, _)| inner == label).map(|(_, outer)| outer.join(" and "));
            outer.map_or(label.clone(), |outer| format!("{label} within {outer}"))
        };
        let whole = self.averaged.iter().filter(|&&variable| !is_given(&design.variables[variable].label));
        let over = whole.map(within).chain(pairs_of_values.iter().map(|column| column.name.clone()));
        let at = fixed.chain(held.into_iter().map(held_text)).chain(offset);
        let over = sentence("Averaged over the levels of", over.collect());
        over.into_iter().chain(ranging).chain(sentence("At", at.collect())).collect()
    }

    /// Warnings of values outside the data, and of an interaction that the means of `levels` hide.
    pub fn warnings(&self, levels: &Cells) -> Vec<Note> {
        let design = self.design;
        let compared = levels.variables();
        let is_fixed = |variable: usize| {
            let own = &design.variables[variable];
            let is_it = |axis: &&Axis| axis.variable() == Some(variable) || own.source.names() == [axis.name];
            let is_averaged = |axis: &Axis| self.other_numbers.has(axis) || axis.variable().is_some();
            self.at.iter().find(is_it).is_some_and(|axis| axis.points.len() == 1 || !is_averaged(axis))
        };
        let is_outside = |&variable: &usize| {
            !self.chosen.contains(&variable)
                && !is_fixed(variable)
                && !compared.iter().any(|&own| self.nesting.relates(own, variable))
        };
        let is_compared = |variable: &usize| {
            let names = design.variables[*variable].source.names();
            compared.contains(variable)
                || levels.axes.iter().any(|axis| axis.variable().is_none() && names == [axis.name])
        };
        let mut terms = design.formula.terms.iter();
        let term = terms.find(|term| term.0.iter().any(is_compared) && term.0.iter().any(is_outside));
        let interaction = term.map(|term| {
            let name = levels.name();
            let label = design.formula.label(term);
            let message = format!(
                "{name} is in the interaction {label}, so its overall means may mislead; by = looks within levels"
            );
            Note::warning("interaction", message)
        });
        self.at.iter().filter_map(|axis| axis.extrapolation(self.model, design)).chain(interaction).collect()
    }
}

/// The data with some of the model's numbers held at these values.
pub fn holding(model: &Model, mut data: Dataset, values: &[(&str, f64)]) -> Dataset {
    for &(name, value) in values {
        let repeated = vec![value; data.rows()].into();
        let is_date = model.data().find_loaded(name).is_some_and(|own| matches!(own.values, Values::Date(_)));
        data.set(Column::new(name, if is_date { Values::Date(repeated) } else { Values::Number(repeated) }));
    }
    data
}

/// Each factor's variable, with its level.
fn levels(held: &[Held]) -> Vec<(usize, usize)> {
    held.iter()
        .filter_map(|held| if let Held::Level(variable, level) = *held { Some((variable, level)) } else { None })
        .collect()
}

/// Whether a variable is a factor whose levels are averaged over. One such as `x > 3` follows its number instead.
fn is_averaged_factor(model: &Model, design: &Design, variable: usize) -> bool {
    let variable = &design.variables[variable];
    let is_factor = |name: &&str| model.data().find_loaded(name).is_some_and(|column| model.treats_as_factor(column));
    variable.levels().is_some()
        && (variable.source.as_call("cut").is_some() || variable.source.names().iter().any(is_factor))
}
