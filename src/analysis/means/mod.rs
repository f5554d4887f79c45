//! Adjusted means of a factor's levels and their comparisons (Searle, Speed and Milliken 1980, American Statistician 34,
//! 216-221), as R's emmeans gives them.

mod cells;
mod letters;
mod pairs;
mod report;

use super::typical::{held_text, two_values, typical_rows, typical_settings};
use crate::bail;
use crate::data::Dataset;
use crate::design::{Design, Nesting};
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, rounded_text};
use crate::model::{Estimate, Model};
use crate::num::summary::mean;
use crate::num::vector::add_scaled;
use crate::progress::Progress;
use crate::report::{Note, Report};
use cells::Cells;
use pairs::Pair;

/// Two thousand means have two million pairwise differences.
const MOST_MEANS: usize = 2_000;

pub struct Request<'a> {
    pub factors: Vec<&'a Expr>,
    pub by: Vec<&'a Expr>,
    pub control: Option<String>,
    pub level: f64,
}

/// The means within one cell of `by`.
struct Group {
    cell: usize,
    /// The cells of the compared factors that occur within it.
    levels: Vec<usize>,
    means: Vec<Estimate>,
    /// The comparisons, each of which names two of `levels` by position.
    pairs: Vec<Pair>,
}

/// The result of `means`.
struct Means<'a> {
    model: &'a Model,
    design: &'a Design,
    levels: Cells,
    by: Cells,
    groups: Vec<Group>,
    has_control: bool,
    level: f64,
}

pub fn means(model: &Model, request: &Request, progress: &Progress) -> Result<Report> {
    model.require_standard_errors()?;
    let design = model.design()?;
    let levels = Cells::new(design, &request.factors)?;
    let by = Cells::new(design, &request.by)?;
    if levels.variables.iter().any(|variable| by.variables.contains(variable))
        || levels.labels.len() * by.labels.len() > 10 * MOST_MEANS
    {
        bail!("`by` must be other factors, of few levels, than those compared");
    }
    let find = |control: &String| {
        let unknown = || Error::unknown("level", control, levels.labels.iter().map(String::as_str));
        levels.labels.iter().position(|label| label == control).ok_or_else(unknown)
    };
    let control = request.control.as_ref().map(find).transpose()?;

    let chosen = [&levels.variables[..], &by.variables].concat();
    let averaged: Vec<usize> =
        (0..design.variables.len()).filter(|v| is_averaged_factor(model, design, *v) && !chosen.contains(v)).collect();
    let own = model.scope(model.data(), progress);
    let nesting = design.nesting(&[&chosen[..], &averaged].concat(), &model.sample.rows, &own)?;
    let typical = typical_rows(model);
    let mut settings = typical_settings(model, progress)?;
    let offset = design.offset(&model.sample.rows, &own)?.map(|offsets| mean(&offsets));

    // For each cell of `by`, the levels that occur in it and the weights of the coefficients in their means.
    let mut grid: Vec<(Vec<usize>, Vec<Vec<f64>>)> = vec![Default::default(); by.labels.len()];
    for (cell, (present, weights)) in grid.iter_mut().enumerate() {
        for level in 0..levels.labels.len() {
            progress.check()?;
            let held = [levels.levels(design, level), by.levels(design, cell)].concat();
            if let Some(own) = nesting.average(&held, &mut settings)? {
                present.push(level);
                weights.push(own);
            }
        }
    }
    let mut constant = offset.unwrap_or(0.0);
    let mut added_variance = 0.0;
    if let Some(variance) = model.variance_of_trial_mean() {
        let sizes = design.cell_sizes(&chosen, &model.sample.rows, &own)?;
        centre(&mut grid, |cell, level| sizes[cell * levels.labels.len() + level] as f64 / model.sample.len() as f64);
        (constant, added_variance) = (mean(&model.sample.response.values), variance);
    }

    let mut refits = pairs::RefitBudget::new(model);
    let mut groups = Vec::new();
    for (cell, (present, weights)) in grid.into_iter().enumerate().filter(|(_, (present, _))| !present.is_empty()) {
        let contrasts = model.contrasts(weights);
        let estimate = |index: usize| {
            let Estimate { value, std_error, df } = contrasts.estimate(&[(index, 1.0)], progress)?;
            Ok(Estimate { value: value + constant, std_error: (std_error.powi(2) + added_variance).sqrt(), df })
        };
        let means: Vec<Estimate> = (0..present.len()).map(estimate).collect::<Result<_>>()?;
        let pairs = match control.map(|control| present.iter().position(|&level| level == control)) {
            Some(None) => Vec::new(),
            control => pairs::compare(&contrasts, &means, control.flatten(), &mut refits, progress)?,
        };
        groups.push(Group { cell, levels: present, means, pairs });
    }

    let lead = conditions(model, design, (&chosen, &averaged), &nesting, &typical, offset);
    let interaction = interaction_note(design, &levels, &chosen, &nesting);
    let lacks_control = |group: &&Group| control.is_some_and(|control| !group.levels.contains(&control));
    let without_control = listing(groups.iter().filter(lacks_control).map(|group| &by.labels[group.cell]), 6);
    let no_control = (!without_control.is_empty()).then(|| {
        Note::warning(
            "no_control",
            format!("the control does not occur in {without_control}, so nothing is compared there"),
        )
    });
    let means = Means { model, design, levels, by, groups, has_control: control.is_some(), level: request.level };
    Ok(means.report().lead(lead).notes(interaction).notes(no_control).notes(model.caveats()))
}

/// Whether a variable is a factor whose levels are averaged over. One such as `x > 3` follows its number instead.
fn is_averaged_factor(model: &Model, design: &Design, variable: usize) -> bool {
    let variable = &design.variables[variable];
    let is_factor = |name: &&str| model.data().find_loaded(name).is_some_and(|column| model.treats_as_factor(column));
    variable.levels().is_some()
        && (variable.source.as_call("cut").is_some() || variable.source.names().iter().any(is_factor))
}

/// Takes from each mean the average of them all, in which a cell of `by` and a level have this `share`.
fn centre(grid: &mut [(Vec<usize>, Vec<Vec<f64>>)], share: impl Fn(usize, usize) -> f64) {
    let mut average = Vec::new();
    for (cell, (levels, weights)) in grid.iter().enumerate() {
        for (&level, weights) in levels.iter().zip(weights) {
            average.resize(weights.len(), 0.0);
            add_scaled(&mut average, share(cell, level), weights);
        }
    }
    grid.iter_mut().flat_map(|(_, weights)| weights).for_each(|weights| add_scaled(weights, -1.0, &average));
}

/// Sentences on what was done with the other variables.
fn conditions(
    model: &Model,
    design: &Design,
    (chosen, averaged): (&[usize], &[usize]),
    nesting: &Nesting,
    typical: &Dataset,
    offset: Option<f64>,
) -> Vec<String> {
    if model.variance_of_trial_mean().is_some() {
        return vec!["Adjusted for location, about the mean of the trial.".into()];
    }
    let is_held = |name: &str| {
        let uses = |v: &usize| design.variables[*v].source.names().contains(&name) && !averaged.contains(v);
        let mut users = (0..design.variables.len()).filter(uses).peekable();
        !model.data().find_loaded(name).is_some_and(|column| model.treats_as_factor(column))
            && users.peek().is_some()
            && users.all(|v| !chosen.contains(&v))
    };
    let is_pair = |name: &str| model.data().find_loaded(name).is_some_and(|column| two_values(model, column).is_some());
    let (pairs_of_values, held): (Vec<_>, Vec<_>) =
        typical.loaded().filter(|column| is_held(&column.name)).partition(|column| is_pair(&column.name));
    let held = held.into_iter().map(held_text);
    let held = listing(held.chain(offset.map(|offset| format!("the mean offset, {}", rounded_text(offset, 3)))), 6);
    let within = |&variable: &usize| {
        let label = &design.variables[variable].label;
        let outer = nesting.nests().find(|(inner, _)| inner == label).map(|(_, outer)| outer.join(" and "));
        outer.map_or(label.clone(), |outer| format!("{label} within {outer}"))
    };
    let over = listing(averaged.iter().map(within).chain(pairs_of_values.iter().map(|column| column.name.clone())), 6);
    let sentences = [
        (!over.is_empty()).then(|| format!("Averaged over the levels of {over}.")),
        (!held.is_empty()).then(|| format!("At {held}.")),
    ];
    sentences.into_iter().flatten().collect()
}

fn interaction_note(design: &Design, levels: &Cells, chosen: &[usize], nesting: &Nesting) -> Option<Note> {
    let is_outside = |&variable: &usize| {
        !chosen.contains(&variable) && !levels.variables.iter().any(|&own| nesting.relates(own, variable))
    };
    let mut terms = design.formula.terms.iter();
    let term =
        terms.find(|term| term.0.iter().any(|v| levels.variables.contains(v)) && term.0.iter().any(is_outside))?;
    let name = levels.name(design);
    let label = design.formula.label(term);
    Some(Note::warning(
        "interaction",
        format!("{name} is in the interaction {label}, so its overall means may mislead; by = looks within levels"),
    ))
}
