//! The cells that means are wanted for: each combination of the levels of some factors, or of chosen values of numbers.

use super::MOST_MEANS;
use crate::data::{Column, Values};
use crate::design::Design;
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, Node, number_text, rounded_text};
use crate::model::Model;
use crate::num::summary::range;
use crate::report::Note;
use crate::{bail, error};

/// One thing that a mean is held at.
#[derive(Clone, Copy, PartialEq)]
pub enum Held<'a> {
    /// A factor's variable in the design, and one of its levels.
    Level(usize, usize),
    /// A column of numbers or dates, and a value.
    Value(&'a str, f64),
}

/// A factor or a number, with the levels or values that it takes.
#[derive(Clone)]
pub struct Axis<'a> {
    pub name: &'a str,
    pub points: Vec<(String, Held<'a>)>,
}

impl<'a> Axis<'a> {
    pub fn of_factor(design: &'a Design, variable: usize) -> Axis<'a> {
        let levels = design.variables[variable].levels().into_iter().flat_map(|levels| levels.iter().enumerate());
        let points = levels.map(|(level, label)| (label.clone(), Held::Level(variable, level))).collect();
        Axis { name: &design.variables[variable].label, points }
    }

    /// The values that `at` gives to a column of the model.
    pub fn chosen(model: &'a Model, design: &'a Design, given: &Column) -> Result<Axis<'a>> {
        let predictors = model.predictors();
        let column =
            model.data().find_loaded(&given.name).filter(|found| predictors.iter().any(|own| own.name == found.name));
        let known = predictors.iter().map(|column| column.name.as_str());
        let column = column.ok_or_else(|| Error::unknown("predictor", &given.name, known))?;
        let name = column.name.as_str();
        let values = match column.values {
            Values::Date(_) => given.values.clone().text_as_dates()?,
            _ => given.values.clone(),
        };
        if values.len() == 0 || values.len() > MOST_MEANS || values.count_missing() > 0 {
            bail!("`at` needs from 1 to {MOST_MEANS} values of `{name}`, none of them missing");
        }
        let labels = (0..values.len()).filter_map(|row| values.text(row));
        let mut axis = match values.as_numbers() {
            _ if model.treats_as_factor(column) => {
                let all = Axis::of_factor(design, find_factor(design, &Expr::name(name))?);
                let find = |label: String| {
                    let point = all.points.iter().find(|point| point.0 == label).cloned();
                    let known = all.points.iter().map(|point| point.0.as_str());
                    point.ok_or_else(|| Error::unknown(&format!("level of {name} called"), &label, known))
                };
                Axis { name: all.name, points: labels.map(find).collect::<Result<_>>()? }
            }
            Some(numbers) if numbers.iter().all(|value| value.is_finite()) => {
                // A sequence such as seq(0, 1, 0.1) has rounding error, which a label is better without.
                let label = |(label, value): (String, f64)| match values {
                    Values::Number(_) if label.len() > 10 => rounded_text(value, 7),
                    _ => label,
                };
                let labels = labels.zip(numbers.iter().copied()).map(label);
                Axis { name, points: labels.zip(numbers.iter().map(|&value| Held::Value(name, value))).collect() }
            }
            _ => bail!("`{name}` is a number in this model, so `at` must give it finite numbers"),
        };
        let mut seen = std::collections::HashSet::new();
        axis.points.retain(|(label, _)| seen.insert(label.clone()));
        Ok(axis)
    }

    /// The factor's variable in the design; none for a number.
    pub fn variable(&self) -> Option<usize> {
        if let Some((_, Held::Level(variable, _))) = self.points.first() { Some(*variable) } else { None }
    }

    /// `x = 10`, or `x = 10, 20`.
    pub fn text(&self) -> String {
        format!("{} = {}", self.name, listing(self.points.iter().map(|point| &point.0), 6))
    }

    /// A warning of values outside the data. Any exposure may be chosen for a column that is only in an offset.
    pub fn extrapolation(&self, model: &Model, design: &Design) -> Option<Note> {
        design.variables.iter().find(|variable| variable.source.names().contains(&self.name))?;
        let values = model.data().find_loaded(self.name)?.values.take(&model.sample.rows);
        let (low, high) = range(values.as_numbers()?);
        let outside = self
            .points
            .iter()
            .filter(|(_, held)| matches!(held, Held::Value(_, value) if !(low..=high).contains(value)));
        let outside = listing(outside.map(|point| &point.0), 6);
        let [low, high] = [low, high].map(|end| match values {
            Values::Date(_) => Values::Date(vec![end].into()).text(0).unwrap_or_default(),
            _ if end.fract() == 0.0 => number_text(end),
            _ => rounded_text(end, 4),
        });
        let message = format!("{} = {outside} is outside the data, which run from {low} to {high}", self.name);
        (!outside.is_empty()).then(|| Note::warning("extrapolation", message))
    }
}

/// The combinations of some axes' points, with the first axis changing fastest.
pub struct Cells<'a> {
    pub axes: Vec<Axis<'a>>,
    pub labels: Vec<String>,
}

impl<'a> Cells<'a> {
    pub fn new(axes: Vec<Axis<'a>>) -> Result<Cells<'a>> {
        let mut labels = vec![Vec::new()];
        for Axis { points, .. } in &axes {
            if labels.len() * points.len() > MOST_MEANS {
                bail!("there would be more than {MOST_MEANS} means to compare");
            }
            labels = points
                .iter()
                .flat_map(|(level, _)| labels.iter().map(move |label| [label, &[level.as_str()][..]].concat()))
                .collect();
        }
        let labels = labels.iter().map(|label| label.join(" ")).collect();
        Ok(Cells { axes, labels })
    }

    /// The cells of the factors and numbers that a statement names, where `at` has the points of some.
    pub fn named(design: &'a Design, names: &[&Expr], at: &[Axis<'a>]) -> Result<Cells<'a>> {
        let axis = |name: &&Expr| {
            let is_number = |axis: &&Axis| axis.variable().is_none() && axis.name.eq_ignore_ascii_case(&written(name));
            if let Some(number) = at.iter().find(is_number) {
                return Ok(number.clone());
            }
            let variable = find_factor(design, name)?;
            let chosen = at.iter().find(|axis| axis.variable() == Some(variable));
            Ok(chosen.cloned().unwrap_or_else(|| Axis::of_factor(design, variable)))
        };
        Cells::new(names.iter().map(axis).collect::<Result<_>>()?)
    }

    /// The point of each axis in a cell.
    pub fn held(&self, mut cell: usize) -> Vec<Held<'a>> {
        let point = |axis: &Axis<'a>| {
            let (_, held) = axis.points[cell % axis.points.len()];
            cell /= axis.points.len();
            held
        };
        self.axes.iter().map(point).collect()
    }

    /// The factors' variables in the design.
    pub fn variables(&self) -> Vec<usize> {
        self.axes.iter().filter_map(Axis::variable).collect()
    }

    pub fn has(&self, axis: &Axis) -> bool {
        self.axes.iter().any(|own| own.name == axis.name)
    }

    pub fn name(&self) -> String {
        self.axes.iter().map(|axis| axis.name).collect::<Vec<_>>().join(" ")
    }
}

fn written(name: &Expr) -> String {
    if let Node::Text(text) | Node::Name(text) = &name.node { text.clone() } else { name.to_string() }
}

/// The factor that is written so in the formula, or is made from the column of that name.
fn find_factor(design: &Design, factor: &Expr) -> Result<usize> {
    let written = written(factor);
    let named = |exactly: bool| {
        let is_it = move |name: &str| if exactly { name == written } else { name.eq_ignore_ascii_case(&written) };
        (0..design.variables.len()).filter(move |&index| {
            let variable = &design.variables[index];
            is_it(&variable.label) || matches!(variable.source.names()[..], [name] if is_it(name))
        })
    };
    let found: Vec<usize> = named.clone()(true).chain(named(false)).collect();
    let factors =
        design.variables.iter().filter(|variable| variable.levels().is_some()).map(|variable| variable.label.as_str());
    match found.iter().find(|&&index| design.variables[index].levels().is_some()) {
        Some(&index) => Ok(index),
        None if found.is_empty() => {
            Err(Error::unknown("factor in the model called", &factor.to_string(), factors).at(factor.span))
        }
        None => Err(error!("`{factor}` is a number in this model")
            .hint(format!("fit it as factor({factor}), or choose its values with at = list({factor} = c(...))"))
            .at(factor.span)),
    }
}
