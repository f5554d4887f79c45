//! The Rows view: the data as a grid, of which only the cells in sight are ever formatted.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::columns::role_mark;
use super::glimpse::Glimpse;
use super::page::Page;
use super::pane::Pane;
use super::sorting::Sorting;
use super::view::{Body, View, whole_dataset};
use crate::analysis::overview::field;
use crate::config::Action;
use crate::data::{Column, Dataset, Rows, Type, Values};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::Table;
use crate::tui::cursor::Cursor;
use crate::tui::draft::Role;
use crate::tui::room::Room;
use crate::tui::state::{Message, State};
use crate::tui::worker::{Job, Task};

const GAP: usize = 2;
const WIDEST_CELL: usize = 28;

pub const VIEW: View = View {
    name: "Rows",
    statement: whole_dataset,
    body: || Box::new(Grid::default()),
    hints: &[
        (Action::Sort, "sort"),
        (Action::NextView, "profile"),
        (Action::Filter, "filter"),
        (Action::EditColumn, "edit"),
        (Action::Search, "search"),
        (Action::Response, "response"),
        (Action::Predictor, "predictor"),
        (Action::Write, "write"),
        (Action::Zoom, "zoom"),
    ],
};

#[derive(Default)]
struct Grid {
    cursor: Cursor,
    /// The first column in sight, and the cell at which each column in sight ends.
    left: usize,
    edges: Vec<usize>,
    /// Columns only ever widen, so that they hold still while the rows scroll. By origin and position.
    widths: HashMap<(u64, usize), usize>,
    sorting: Sorting,
    glimpse: Glimpse,
    /// The running search for a text, which gives a row and a column.
    search: Option<Task<Option<(usize, usize)>>>,
}

impl Grid {
    /// The heading and the cells of a column, all of one width.
    fn block(&mut self, data: &Arc<Dataset>, index: usize, role: Option<Role>, rows: &Rows, room: Room) -> Vec<Line> {
        let column = &data.columns[index];
        let name = column.name();
        // A worker is reading a column that is not in memory yet, or just its cells in sight.
        let waiting = || Values::Text(rows.iter().map(|_| Some("…")).collect());
        let shown = column.loaded().map(|column| column.values.take(rows));
        let shown = shown.or_else(|| self.glimpse.values(data, index, rows)).unwrap_or_else(waiting);
        let widest = WIDEST_CELL.min(room.width);
        let cells = text::table(&Table::new("rows", [field("", &shown)]), widest, room.charset).rows;
        let mark = role_mark(role).with(if role.is_some() { " " } else { "" }, Ink::Plain);
        let arrow = self.sorting.descends(name).map_or("", |descends| if descends { " ↓" } else { " ↑" });
        let arrow = Line::new(arrow, Ink::Accent).clip(widest, room.charset);
        let heading = mark.with(name, Ink::Label).clip(widest - arrow.width(), room.charset).then(arrow);
        let own = cells.iter().map(Line::width).max().unwrap_or(0);
        let width = self.widths.entry((data.origin, index)).or_default();
        *width = own.max(heading.width()).max(*width).min(widest);
        let align =
            |line: Line| if column.kind() == Type::Number { line.align_right(*width) } else { line.pad(*width) };
        std::iter::once(heading).chain(cells.into_iter().map(|cell| cell.pad(own))).map(align).collect()
    }
}

impl Body for Grid {
    fn refresh(&mut self, _: Pane, _: &View, state: &mut State, room: Option<Room>) {
        self.sorting.refresh(state, room.is_some());
        match state.data().zip(room) {
            Some((data, room)) => {
                let rows = self.cursor.window(data.rows(), room.height.saturating_sub(1));
                let left = self.left.clamp(state.column.saturating_sub(room.width / (GAP + 1)), state.column);
                self.glimpse.want(data, &self.sorting.order(data), rows, left, &state.waker);
            }
            None => self.glimpse.rest(),
        }
        if let (None, Some(error)) = (&state.message, self.glimpse.failure()) {
            state.message = Some(Message::Failed(error.clone()));
        }
        let Some(found) = self.search.as_ref().and_then(Task::finished) else { return };
        self.search = None;
        match found {
            Ok(Some(cell)) => (self.cursor.at, state.column) = cell,
            Ok(None) => state.advise("No cell holds that"),
            Err(error) => state.message = Some(Message::Failed(error)),
        }
    }

    fn job(&self) -> Option<&Job> {
        self.search.as_ref().map(|task| &task.job).or(self.sorting.job()).or(self.glimpse.job())
    }

    fn holds(&self, action: Action) -> bool {
        self.search.is_some() || (matches!(action, Action::Search | Action::SearchAgain) && self.job().is_some())
    }

    fn stop(&mut self) {
        self.search = None;
        self.sorting.stop();
        self.glimpse.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let Some(data) = state.data() else { return Page::centred(Pane::Dataset.invitation(state), room) };
        let rows = self.cursor.window(data.rows(), room.height.saturating_sub(1));
        let margin = data.rows_read.to_string().len().max("row".len());
        let shown = self.sorting.order(data).take(&rows.clone().collect());
        let numbers = shown.iter().map(|row| Line::new(data.row_number(row).to_string(), Ink::Faint));
        let mut lines: Vec<Line> =
            std::iter::once(Line::new("row", Ink::Faint)).chain(numbers).map(|line| line.align_right(margin)).collect();

        let roles = state.session.roles().by_column();
        let space = room.width.saturating_sub(margin);
        let block = |grid: &mut Grid, index: usize| {
            let role = roles.get(data.columns[index].name()).map(|(role, _)| *role);
            grid.block(data, index, role, &shown, Room { width: space.saturating_sub(GAP).max(1), ..room })
        };
        // Go left from the selected column for as long as there is room, but no further than before.
        let mut used = 0;
        let in_sight =
            (self.left.min(state.column)..data.columns.len().min(state.column + 1)).rev().take_while(|&index| {
                used += GAP + block(self, index)[0].width();
                used <= space
            });
        self.left = in_sight.last().unwrap_or(state.column);

        let mut selection = None;
        self.edges.clear();
        for index in self.left..data.columns.len() {
            let cells = block(self, index);
            let start = lines[0].width() + GAP;
            let end = start + cells[0].width();
            if end > room.width {
                let spare = room.width.saturating_sub(lines[0].width());
                lines[0].append(Line::new(if spare > 0 { "›" } else { "" }, Ink::Faint).align_right(spare));
                break;
            }
            if index == state.column && !rows.is_empty() {
                selection = Some((1 + self.cursor.at - rows.start, start..end));
            }
            self.edges.push(end);
            lines.iter_mut().zip(cells).for_each(|(line, cell)| line.append(Line::blank(GAP).then(cell)));
        }
        Page { lines, first_line: 1, rows, count: data.rows(), selection, ..Page::default() }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        match action {
            Action::Left => state.column = state.column.saturating_sub(1),
            Action::Right => state.column += 1,
            Action::Sort => {
                self.sorting.turn(state);
                self.cursor.at = 0;
            }
            _ => self.cursor.step(action, state.data().map_or(0, |data| data.rows())),
        }
    }

    fn select(&mut self, row: usize, cell: usize, state: &mut State) {
        self.cursor.at = row;
        state.column = self.edges.iter().position(|&edge| cell < edge).map_or(state.column, |index| self.left + index);
    }

    fn go_to_row(&mut self, number: usize, state: &mut State) {
        let Some(order) = state.data().map(|data| self.sorting.order(data)) else { return };
        let workspace = state.workspace().clone();
        let column = state.column;
        self.search = Some(Task::start(&state.waker, move |_: &Progress| {
            let place = workspace.data().and_then(|data| order.iter().position(|row| data.row_number(row) == number));
            place.map(|place| Some((place, column))).ok_or_else(|| error!("row {number} is not among the rows in use"))
        }));
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        let workspace = state.workspace().clone();
        let text = text.to_lowercase();
        let from = (self.cursor.at, state.column);
        let Some(order) = state.data().map(|data| self.sorting.order(data)) else { return false };
        let search = move |progress: &Progress| {
            workspace.data().map_or(Ok(None), |data| search(data, &order, &text, from, progress))
        };
        self.search = Some(Task::start(&state.waker, search));
        true
    }
}

/// The next cell in reading order that holds the text or equals the number; failing that, a column of that name.
fn search(
    data: &Dataset,
    order: &Rows,
    text: &str,
    (row, column): (usize, usize),
    progress: &Progress,
) -> Result<Option<(usize, usize)>> {
    let count = data.rows();
    let number = text.trim().parse::<f64>().ok();
    let nearest = |(index, Column { values, .. }): (usize, &Column)| {
        progress.check().ok()?;
        let first = usize::from(index <= column);
        let mut ahead = (first..first + count).map(|ahead| (ahead, (row + ahead) % count));
        let found = match values {
            Values::Number(numbers) => {
                number.and_then(|number| ahead.find(|(_, row)| numbers[order.get(*row)] == number))
            }
            _ => {
                let labels = values.to_labels();
                let holds: Vec<bool> = labels.levels.iter().map(|level| level.to_lowercase().contains(text)).collect();
                ahead.find(|(_, row)| holds.get(labels.codes[order.get(*row)] as usize) == Some(&true))
            }
        };
        found.map(|(ahead, row)| (ahead, index, row))
    };
    let cell = data
        .load(progress)?
        .into_par_iter()
        .enumerate()
        .filter_map(nearest)
        .min()
        .map(|(_, column, row)| (row, column));
    progress.check()?;
    Ok(cell.or_else(|| Some((row, data.names().position(|name| name.to_lowercase().contains(text))?))))
}
