//! Fits by group in lists, where each member can be picked.

use super::{Pick, Room};
use crate::engine::Workspace;
use crate::error::counted;
use crate::render::{Ink, Line, text};
use crate::report::{Cell, Table};
use crate::tui::fits::Fit;

const INDENT: usize = 2;

/// The member of the group `name` that a row of one of its tables is about.
pub fn member(name: &str, table: &Table, row: usize) -> Option<Pick> {
    let Cell::Text(label) = table.field("group")?.cells.get(row) else { return None };
    Some(Pick::Member(name.into(), label))
}

/// A row for each group that cannot be ranked with other models, and below the current one, the figures of its members.
pub fn listed(workspace: &Workspace, room: Room) -> Vec<(Line, Pick)> {
    let mut rows = Vec::new();
    for fit in Fit::all(workspace) {
        let Some(group) = fit.group.filter(|group| !group.are_rivals) else { continue };
        let current = workspace.fit().filter(|(name, _)| *name == fit.name);
        let line = Line::new(fit.name, if current.is_some() { Ink::Strong } else { Ink::Plain })
            .with(format!("  {}: ", counted(group.members.len(), "fit")), Ink::Faint)
            .with(group.call.to_string(), Ink::Plain);
        rows.push((line.clip(room.width, room.charset), Pick::Model(fit.name.into())));
        if let Some(table) = current.and_then(|(_, item)| item.report.table_named("fits")) {
            let laid = text::table(table, room.width.saturating_sub(INDENT), room.charset);
            let header = laid.header.into_iter().map(|line| (line, Pick::Nothing));
            let picks = (0..).map(|row| member(fit.name, table, row).unwrap_or(Pick::Nothing));
            let lines = header.chain(laid.rows.into_iter().zip(picks.take(table.rows())));
            rows.extend(lines.map(|(line, pick)| (Line::blank(INDENT).then(line), pick)));
        }
    }
    rows
}
