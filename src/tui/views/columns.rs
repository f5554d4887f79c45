//! The Columns view: a line for each column with its role, and a line about the selected one.

use super::page::Page;
use super::pane::Pane;
use super::view::{Body, View, whole_dataset};
use crate::config::Action;
use crate::data::{StoredColumn, Type};
use crate::lang::{Expr, Node};
use crate::render::{Ink, Line, sparkline, text};
use crate::tui::cursor::Cursor;
use crate::tui::draft::Role;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::column_summary::{BINS, ColumnSummary};
use crate::tui::state::summaries::Summaries;

const ROLE_WIDTH: usize = 2;
/// Names are cut to this width before the type or the shape gives way.
const TIGHT_NAME: usize = 11;
const TYPE_WIDTH: usize = 4;

pub const VIEW: View = View {
    name: "Columns",
    statement: whole_dataset,
    body: || Box::new(Columns::default()),
    hints: &[
        (Action::Response, "response"),
        (Action::Predictor, "predictor"),
        (Action::Keep, "keep"),
        (Action::Kind, "model"),
        (Action::Transform, "transform"),
        (Action::EditColumn, "edit"),
        (Action::Pin, "pin"),
        (Action::Stepwise, "stepwise"),
        (Action::Interaction, "cross"),
        (Action::Group, "by group"),
        (Action::Coordinate, "coordinate"),
        (Action::Filter, "filter"),
        (Action::NextView, "rows"),
        (Action::Open, "open"),
        (Action::Switch, "datasets"),
        (Action::Undo, "undo"),
        (Action::Zoom, "zoom"),
    ],
};

#[derive(Default)]
struct Columns {
    cursor: Cursor,
}

impl Body for Columns {
    fn page(&mut self, state: &State, room: Room) -> Page {
        let Some(data) = state.data() else { return Page::centred(Pane::Dataset.invitation(state), room) };
        let count = data.columns.len();
        let summaries = state.summaries();
        let roles = state.session.roles().by_column();
        let foot = foot(state, room, count);
        let first_line = usize::from(room.height > 1);
        self.cursor.at = state.column;
        let rows = self.cursor.window(count, room.height - first_line - foot.len());

        let label = |name: &str| match roles.get(name) {
            Some((_, written)) => Line::new(name, Ink::Strong).then(transform_tag(written)),
            None => Line::new(name, Ink::Plain),
        };
        let longest = data.names().map(|name| label(name).spell(room.charset).width()).max();
        let widths = Widths::new(longest.unwrap_or(0), summaries, room.width);
        let has_labels = data.columns.iter().any(|column| !label_of(column).is_empty());
        let heading = ["", "column", "type", "NA", "shape", "values", if has_labels { "label" } else { "" }]
            .map(|text| Line::new(text, Ink::Label));
        let mut lines = Vec::from_iter((first_line > 0).then(|| widths.set(heading, room)));
        for index in rows.clone() {
            let column = &data.columns[index];
            let summary = summaries.get(index);
            let role = roles.get(column.name()).map(|(role, _)| *role);
            let of_summary = |cell: &dyn Fn(&ColumnSummary) -> Line| summary.map(cell).unwrap_or_default();
            let cells = [
                role_mark(role),
                label(column.name()),
                Line::new(short_type(column.kind()), Ink::Faint),
                of_summary(&|summary| {
                    Line::new(summary.missing.to_string(), if summary.missing > 0 { Ink::Warning } else { Ink::Faint })
                }),
                of_summary(&|summary| Line::new(sparkline(&widths.binned(&summary.shape), room.charset), Ink::Fit)),
                of_summary(&|summary| Line::new(&summary.extent, Ink::Plain)),
                Line::new(label_of(column), Ink::Plain),
            ];
            lines.push(widths.set(cells, room));
        }
        lines.resize(room.height - foot.len(), Line::default());
        lines.extend(foot);
        let selection = Some((first_line + self.cursor.at - rows.start, ROLE_WIDTH..ROLE_WIDTH + widths.name));
        Page { lines, first_line, rows, count, selection, ..Page::default() }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        state.among_columns(&mut self.cursor, |cursor, names| cursor.step(action, names.len()));
    }

    fn select(&mut self, row: usize, _: usize, state: &mut State) {
        state.column = row;
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        state.among_columns(&mut self.cursor, |cursor, names| {
            cursor.find(text, names.len(), |index| names[index].into())
        })
    }
}

fn label_of(column: &StoredColumn) -> &str {
    column.loaded().and_then(|column| column.schema.label.as_deref()).unwrap_or_default()
}

pub fn role_mark(role: Option<Role>) -> Line {
    match role {
        Some(Role::Response) => Line::new("y", Ink::Extreme),
        Some(Role::Predictor) => Line::new("x", Ink::Accent),
        Some(Role::Interaction) => Line::new("*", Ink::Accent),
        Some(Role::Group) => Line::new("b", Ink::Warning),
        Some(Role::Coordinate) => Line::new("c", Ink::Fit),
        None => Line::default(),
    }
}

/// The function that the formula puts a column through.
fn transform_tag(written: &Expr) -> Line {
    match &written.node {
        Node::Call(function, _) if function == "I" => Line::new(format!(" {written}"), Ink::Accent),
        Node::Call(function, _) => Line::new(format!(" {function}"), Ink::Accent),
        _ => Line::default(),
    }
}

fn short_type(kind: Type) -> &'static str {
    match kind {
        Type::Number => "num",
        Type::Logical => "T/F",
        Type::Factor => "fct",
        _ => kind.name(),
    }
}

/// What was assumed about the data, then the selected column. Its height does not change as the cursor moves.
fn foot(state: &State, room: Room, columns: usize) -> Vec<Line> {
    let most = (room.height / 3).max(room.height.saturating_sub(columns + 1));
    let height = if room.width < 60 { 3 } else { 2 }.min(most);
    let mut about = match state.selected_column().zip(state.summaries().get(state.column)) {
        Some((column, summary)) => {
            let parts = [
                (column.name(), Ink::Title),
                (label_of(column), Ink::Label),
                (&summary.extent, Ink::Plain),
                (&summary.detail, Ink::Plain),
            ];
            let parts = parts.map(|(text, ink)| Line::new(text, ink).clip(room.width, room.charset));
            Line::pack(parts.into_iter().filter(|part| !part.is_empty()), 2, room.width)
        }
        None => Vec::new(),
    };
    about.truncate(height);
    about.splice(0..0, vec![Line::default(); height - about.len()]);
    let mut notes = text::notes(state.session.data_notes(), room.width, room.charset);
    let space = (room.height / 2).max(most).saturating_sub(height + 1);
    if notes.len() > space {
        notes.truncate(space.saturating_sub(1));
        notes.extend((space > 0).then(|| state.phrase("… {zoom} shows more", Ink::Faint)));
    }
    [notes, about].concat()
}

/// The widths of the fields of a line; zero for one that is left out.
struct Widths {
    name: usize,
    kind: usize,
    missing: usize,
    shape: usize,
    extent: usize,
    label: usize,
    gap: usize,
}

impl Widths {
    fn new(longest_name: usize, summaries: &Summaries, width: usize) -> Widths {
        let longest_name = longest_name.max("column".len());
        let missing = summaries.iter().map(|summary| summary.missing).max().unwrap_or(0).to_string().len().max(2);
        let extent = summaries.iter().map(|summary| summary.extent.len()).max().unwrap_or(0).max("values".len());
        let gap = if width < 40 { 1 } else { 2 };
        let mut name = 0;
        let mut spare = width.saturating_sub(ROLE_WIDTH);
        let mut grow_name = |spare: &mut usize, up_to: usize| {
            let more = up_to.min(longest_name).saturating_sub(name).min(*spare);
            (name, *spare) = (name + more, *spare - more);
        };
        let claim = |spare: &mut usize, cells: usize, gap| {
            spare.checked_sub(cells + gap).map(|left| *spare = left).map_or(0, |()| cells)
        };
        grow_name(&mut spare, TIGHT_NAME);
        let [kind, missing, half] = [TYPE_WIDTH, missing, BINS / 2].map(|cells| claim(&mut spare, cells, gap));
        grow_name(&mut spare, 2 * TIGHT_NAME);
        let shape = half + claim(&mut spare, half, 0);
        grow_name(&mut spare, longest_name);
        let extent = claim(&mut spare, extent, gap);
        let label = Some(spare.saturating_sub(gap)).filter(|&left| left >= TIGHT_NAME).unwrap_or(0);
        Widths { name, kind, missing, shape, extent, label, gap }
    }

    fn binned(&self, counts: &[usize]) -> Vec<usize> {
        counts.chunks(counts.len().div_ceil(self.shape.max(1)).max(1)).map(|pair| pair.iter().sum()).collect()
    }

    fn set(&self, [role, name, kind, missing, shape, extent, label]: [Line; 7], room: Room) -> Line {
        let others = [
            (kind, self.kind),
            (missing.align_right(self.missing), self.missing),
            (shape, self.shape),
            (extent, self.extent),
            (label.clip(self.label, room.charset), self.label),
        ];
        let start = role.pad(ROLE_WIDTH).then(name.clip(self.name, room.charset).pad(self.name));
        let shown = others.into_iter().filter(|(_, width)| *width > 0);
        shown.fold(start, |line, (cell, width)| line.then(Line::blank(self.gap)).then(cell.pad(width))).trim_end()
    }
}
