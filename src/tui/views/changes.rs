//! What an `update`, such as a remedy, did to the coefficients: the pinned one first, then those that moved most.

use std::collections::HashMap;
use std::sync::Arc;

use crate::analysis::Named;
use crate::analysis::focus::{FocusEstimate, FocusRow};
use crate::analysis::sentence::{decimals_for, to_decimals};
use crate::engine::Workspace;
use crate::error::listing;
use crate::lang::parse_statement;
use crate::model::{Model, percent};
use crate::num::summary::greatest;
use crate::render::{Ink, Line};
use crate::tui::room::Room;
use crate::tui::state::pin::Pin;

const MOST_TOLD: usize = 5;
/// So many of the coefficients that moved are searched for those that have kept their meaning.
const MOST_TRIED: usize = 40;
/// In a lower pane the model's own table needs every line.
const LEAST_HEIGHT: usize = 8;
const DIGITS: u8 = 3;
const GAP: usize = 3;
const WIDEST_NAME: usize = 20;
const INTERCEPT: &str = "(Intercept)";

/// The model that the current one is an update of, while both names still stand for those fits.
fn parent(workspace: &Workspace, current: &Named) -> Option<Named> {
    let mut assigned_since = Vec::new();
    let statements = workspace.journal().iter().rev().filter_map(|entry| parse_statement(&entry.text).ok());
    for statement in statements {
        if statement.name.as_ref() == Some(&current.name) {
            let name = statement.expr.as_call("update")?.first()?.value.as_name()?;
            let parent = workspace.model_named(name).filter(|parent| !assigned_since.contains(&parent.name));
            return parent.filter(|parent| !Arc::ptr_eq(&parent.model, &current.model));
        }
        assigned_since.extend(statement.name);
    }
    None
}

/// The coefficients of both models, from the one whose interval moved most at either end, in standard errors.
fn most_moved(old: &Model, new: &Model) -> Vec<String> {
    let earlier: HashMap<&String, usize> = old.reported_columns().map(|j| (&old.estimates.names[j], j)).collect();
    let shared = new.reported_columns().filter_map(|j| Some([*earlier.get(&new.estimates.names[j])?, j]));
    let shared = Vec::from_iter(shared);
    let size = |&[i, j]: &[usize; 2]| {
        let (from, to) = (old.estimates.std_error(i), new.estimates.std_error(j));
        let shift = new.estimates.coefficient(j) - old.estimates.coefficient(i);
        let size = (shift.abs() + 2.0 * (to - from).abs()) / from.min(to);
        if new.estimates.names[j] == INTERCEPT || size.is_nan() { -1.0 } else { size }
    };
    let places = greatest(shared.iter().map(size), MOST_TRIED);
    places.into_iter().map(|place| new.estimates.names[shared[place][1]].clone()).collect()
}

fn figures(found: &FocusEstimate) -> [f64; 3] {
    [found.estimate.value, found.interval.0, found.interval.1]
}

/// The estimate, its standard error and its interval.
fn texts(found: &FocusEstimate, decimals: usize) -> [String; 3] {
    let text = |figure: f64| if figure.is_nan() { "none".into() } else { to_decimals(figure, decimals) };
    let [value, low, high] = figures(found);
    let interval = if low.is_nan() { text(low) } else { format!("{} to {}", text(low), text(high)) };
    [text(value), text(found.estimate.std_error), interval]
}

/// The lines that open the Summary of an updated model.
pub fn heading(workspace: &Workspace, pinned: Option<&str>, room: Room) -> Vec<Line> {
    let current = workspace.model().filter(|_| room.height >= LEAST_HEIGHT);
    let Some(models) = current.and_then(|current| Some([parent(workspace, &current)?, current])) else {
        return Vec::new();
    };
    let [old, new] = &models;
    let level = new.model.spec.level;
    let sides = |name: &str| models.each_ref().map(|named| FocusRow::new(named, name, level).found);
    let comparable = |name: &String| match sides(name) {
        [Some(before), Some(after)] if before.meaning == after.meaning => Some((name.clone(), [before, after])),
        _ => None,
    };
    let pinned = pinned.map(|name| Pin::coefficient(name, &models));
    let others = most_moved(&old.model, &new.model).into_iter().filter(|name| Some(name) != pinned.as_ref());
    let mut told = Vec::new();
    if let Some(name) = pinned.as_ref().filter(|name| comparable(name).is_none()) {
        told = apart(name, &models, sides(name), room);
    }
    let count = (room.height / 3).saturating_sub(1 + told.len()).clamp(1, MOST_TOLD);
    let rows = Vec::from_iter(pinned.clone().into_iter().chain(others).filter_map(|own| comparable(&own)).take(count));
    if !rows.is_empty() {
        told.extend(table(&models, &rows, pinned.as_deref(), room));
    } else if told.is_empty() {
        let scales = models.each_ref().map(|named| {
            let first = named.model.estimates.names.first()?;
            Some(FocusRow::new(named, first, level).found?.meaning.scale)
        });
        let words = match scales {
            [Some(from), Some(to)] if from != to => {
                format!("Effects are now on {to}, and do not compare with {}'s on {from}.", old.name)
            }
            _ => format!("No coefficient measures here what it did in {}.", old.name),
        };
        told = room.wrap(Line::new(words, Ink::Warning));
    }
    let gone = old.model.reported_columns().map(|j| &old.model.estimates.names[j]);
    let gone = gone.filter(|&name| Some(name) != pinned.as_ref() && !new.model.estimates.names.contains(name));
    let gone = listing(gone, 3);
    if !gone.is_empty() {
        told.push(Line::new(format!("only in {}: {gone}", old.name), Ink::Faint).clip(room.width, room.charset));
    }
    told.truncate(room.height / 2);
    told.push(Line::default());
    told
}

/// A coefficient that measures something else in each model: a line for each, which says what.
fn apart(name: &str, models: &[Named; 2], sides: [Option<FocusEstimate>; 2], room: Room) -> Vec<Line> {
    let remark = match &sides {
        [None, None] => return Vec::new(),
        [Some(_), Some(_)] => " measures something else now, so the two do not compare",
        _ => " is a coefficient of only one of the two",
    };
    let line = |(named, found): (&Named, Option<FocusEstimate>)| {
        let found = found?;
        let [value, std_error, interval] = texts(&found, decimals_for(figures(&found), DIGITS));
        let words = Line::new(format!("on {}: ", found.meaning.describe()), Ink::Label)
            .with(value, Ink::Strong)
            .with(format!(" ({interval}), std.err {std_error}"), Ink::Plain);
        Some(words.spell(room.charset).hang(Line::new(format!("{} ", named.name), Ink::Label), room.width))
    };
    let title = room.wrap(Line::new(name, Ink::Accent).with(remark, Ink::Warning));
    title.into_iter().chain(models.iter().zip(sides).filter_map(line).flatten()).collect()
}

/// Before and after, in as many whole columns as there is room for.
fn table(models: &[Named; 2], rows: &[(String, [FocusEstimate; 2])], pinned: Option<&str>, room: Room) -> Vec<Line> {
    let [old, new] = models;
    let interval = format!("{} CI", percent(new.model.spec.level));
    let headings = [format!("{} → {}", old.name, new.name), "estimate".into(), "std.err".into(), interval];
    let mut cells = vec![Vec::from(headings.map(|heading| Line::new(heading, Ink::Label).spell(room.charset)))];
    for (name, sides) in rows {
        let decimals = sides.iter().map(|found| decimals_for(figures(found), DIGITS)).min().unwrap_or(0);
        let [before, after] = sides.each_ref().map(|found| texts(found, decimals));
        let name = Line::new(name, if Some(name.as_str()) == pinned { Ink::Accent } else { Ink::Plain });
        let moves = before.into_iter().zip(after).map(|(from, to)| {
            Line::new(from, Ink::Plain).with(" → ", Ink::Faint).with(to, Ink::Strong).spell(room.charset)
        });
        cells.push([name.clip(WIDEST_NAME, room.charset)].into_iter().chain(moves).collect());
    }
    let mut lines = vec![Line::default(); cells.len()];
    let mut start = 0;
    for column in 0..cells[0].len() {
        let width = cells.iter().map(|row| row[column].width()).max().unwrap_or(0);
        if start + width > room.width {
            break;
        }
        lines = lines.into_iter().zip(&cells).map(|(line, row)| line.pad(start).then(row[column].clone())).collect();
        start += width + GAP;
    }
    lines
}
