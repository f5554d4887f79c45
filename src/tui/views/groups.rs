//! Fits by group in lists, where each member can be picked.

use std::collections::HashMap;

use super::page::sections;
use super::picture::Pick;
use crate::engine::Workspace;
use crate::error::counted;
use crate::render::{Ink, Line, text};
use crate::report::{Report, Table};
use crate::tui::cells::text_of;
use crate::tui::fits::Fit;
use crate::tui::room::Room;

const INDENT: usize = 2;

/// The member of the group `name` that a row of one of its tables is about.
pub fn member(name: &str, table: &Table, row: usize) -> Option<Pick> {
    label(table, row).map(|label| Pick::Member(name.into(), label))
}

/// A member goes by its group, by its curve, or by both.
fn label(table: &Table, row: usize) -> Option<String> {
    let parts = ["group", "by_level", "model"].into_iter().filter_map(|field| text_of(table, field, row));
    parts.reduce(|group, curve| format!("{group}.{curve}"))
}

/// For each growth curve of `table`, its equation and that of its rate; for other fits, nothing.
pub fn equations(report: &Report, table: &Table, room: Room) -> Vec<Vec<Line>> {
    let Some(equations) = report.table_named("equations") else { return Vec::new() };
    let mut by_member: HashMap<Option<String>, Vec<Line>> = HashMap::new();
    for row in 0..equations.rows() {
        let [of, equation] = ["of", "equation"].map(|field| text_of(equations, field, row).unwrap_or_default());
        let line = Line::new(format!("{of} = "), Ink::Label).with(equation, Ink::Plain);
        by_member.entry(label(equations, row)).or_default().push(line.clip(room.width, room.charset));
    }
    (0..table.rows()).map(|row| sections(by_member.remove(&label(table, row)))).collect()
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
