//! How the coefficients moved when rows were excluded.

use std::sync::Arc;

use crate::engine::Workspace;
use crate::model::Spec;
use crate::render::{Ink, Line, number};
use crate::report::{Cell, Field, Format, Table};
use crate::tui::cells::cell;
use crate::tui::fits::Fit;

/// The name and the coefficients of the latest model that is the current one with fewer rows excluded.
fn before(workspace: &Workspace) -> Option<(&str, &Table)> {
    let current = workspace.model().filter(|named| !named.model.spec.excluded.is_empty())?.model;
    let whole = |spec: &Spec| Spec { excluded: Vec::new(), ..spec.clone() }.call();
    let is_parent = |fit: &Fit| {
        let old = &fit.model.spec;
        let new = &current.spec;
        old.excluded.len() < new.excluded.len()
            && old.excluded.iter().all(|row| new.excluded.binary_search(row).is_ok())
            && Arc::ptr_eq(fit.model.data(), current.data())
            && whole(old) == whole(new)
            && fit.model.estimates.names == current.estimates.names
    };
    let name = Fit::all(workspace).filter(is_parent).last()?.name;
    Some((name, workspace.get(name)?.report.table_named("coefficients")?))
}

/// The current model's table of coefficients, with the earlier estimates beside the present ones.
pub fn with_earlier(table: &Table, workspace: &Workspace) -> Option<Table> {
    let (name, earlier) = before(workspace).filter(|_| table.name == "coefficients")?;
    let was = Field { name: "was".into(), ..earlier.field("estimate")?.clone() }.label(format!("in {name}"));
    let mut table = table.clone();
    table.fields.insert(1 + table.fields.iter().position(|field| field.name == "estimate")?, was);
    Some(table)
}

/// Each coefficient of the current model before and after, from the one that moved by most standard errors.
pub fn moves(workspace: &Workspace) -> Option<Vec<Line>> {
    const MOST_TOLD: usize = 6;
    let old = before(workspace)?.1;
    let new = workspace.fit()?.1.report.table_named("coefficients")?;
    let estimates = |row| [old, new].map(|table| cell(table, "estimate", row).number());
    let size = |row| {
        let [from, to] = estimates(row);
        let error = cell(old, "std_error", row).number();
        ((to - from) / if error.is_nan() { from } else { error }).abs()
    };
    let told = crate::num::summary::greatest((0..old.rows().min(new.rows())).map(size), MOST_TOLD).into_iter();
    let tell = |row| {
        let (Cell::Text(term), [from, to]) = (cell(new, "term", row), estimates(row)) else { return None };
        let [from, to] = [from, to].map(|value| number(value, Format::Figure));
        Some(Line::new(term, Ink::Label).with(format!(" {from} → {to}"), Ink::Plain))
    };
    Some(told.filter_map(tell).collect())
}
