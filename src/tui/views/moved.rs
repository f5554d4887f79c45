//! How the coefficients moved when rows were excluded.

use std::sync::Arc;

use crate::engine::Workspace;
use crate::model::{Model, Spec};
use crate::render::{Ink, Line, number};
use crate::report::{Field, Format, Table};
use crate::tui::fits::Fit;

/// The name and the fit of the latest model that is the current one with fewer rows excluded.
fn before(workspace: &Workspace) -> Option<(&str, &Model)> {
    let current = workspace.model().filter(|named| !named.model.spec.excluded.is_empty())?.model;
    let whole = |spec: &Spec| Spec { excluded: Vec::new(), ..spec.clone() }.call();
    let is_parent = |fit: &Fit| {
        let old = &fit.model.spec;
        let new = &current.spec;
        fit.group.is_none()
            && old.excluded.len() < new.excluded.len()
            && old.excluded.iter().all(|row| new.excluded.binary_search(row).is_ok())
            && Arc::ptr_eq(fit.model.data(), current.data())
            && whole(old) == whole(new)
            && fit.model.estimates.names == current.estimates.names
    };
    Fit::all(workspace).filter(is_parent).last().map(|fit| (fit.name, &**fit.model))
}

/// The current model's table of coefficients, with the earlier estimates beside the present ones.
pub fn with_earlier(table: &Table, workspace: &Workspace) -> Option<Table> {
    let (name, earlier) = before(workspace).filter(|_| table.name == "coefficients")?;
    let estimates = earlier.reported_columns().map(|column| earlier.estimates.coefficient(column));
    let was = Field::numbers("was", estimates).label(format!("in {name}"));
    let mut table = table.clone();
    table.fields.insert(1 + table.fields.iter().position(|field| field.name == "estimate")?, was);
    Some(table)
}

/// Each coefficient of the current model before and after, from the one that moved by most standard errors.
pub fn moves(workspace: &Workspace) -> Option<Vec<Line>> {
    const MOST_TOLD: usize = 6;
    let old = &before(workspace)?.1.estimates;
    let model = Fit::current(workspace)?.model;
    let new = &model.estimates;
    let estimates = |column| [old, new].map(|estimates| estimates.coefficient(column));
    let size = |column| {
        let [from, to] = estimates(column);
        let std_error = old.std_error(column);
        ((to - from) / if std_error.is_nan() { from } else { std_error }).abs()
    };
    let told = crate::num::summary::greatest(model.reported_columns().map(size), MOST_TOLD);
    let told = told.into_iter().map(|place| model.first_reported() + place);
    let tell = |column: usize| {
        let [from, to] = estimates(column).map(|value| number(value, Format::Figure));
        Line::new(&new.names[column], Ink::Label).with(format!(" {from} → {to}"), Ink::Plain)
    };
    Some(told.map(tell).collect())
}
