//! The Profile and Pairs views: plots of the selected column, and of the marked ones against each other.

use super::page::Page;
use super::pane::Pane;
use super::picture::Picture;
use super::reported::{Reported, figure};
use super::view::{Body, View};
use crate::analysis::explore::pictures::MOST_PAIRED;
use crate::config::Action;
use crate::data::Type;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::plot::Figure;
use crate::tui::cursor::Cursor;
use crate::tui::draft::Role;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::worker::Job;

/// The least width for two plots side by side, and the least height for one above the other.
const FOR_TWO_PLOTS: (usize, usize) = (70, 20);
/// The room that each cell of the matrix should have, when the columns are not the user's choice.
const PAIR_CELL: (usize, usize) = (16, 5);

const HINTS: &[(Action, &str)] = &[
    (Action::Down, "next column"),
    (Action::Response, "response"),
    (Action::Predictor, "predictor"),
    (Action::Tests, "tests"),
    (Action::NextView, "next view"),
    (Action::Zoom, "zoom"),
    (Action::Transform, "transform"),
    (Action::EditColumn, "edit"),
    (Action::Search, "search"),
];

pub const PROFILE: View =
    View { name: "Profile", statement: inspection, body: || OfColumn::boxed(Reported::by(profile)), hints: HINTS };
pub const PAIRS: View =
    View { name: "Pairs", statement: pairing, body: || OfColumn::boxed(Reported::by(figure)), hints: HINTS };

/// The response is drawn as the formula writes it, so that a transform shows what it does.
fn inspection(state: &State, _: Room) -> Option<Expr> {
    let name = state.selected_column()?.name();
    let roles = state.session.roles().by_column();
    let response = roles.values().find(|(role, expr)| *role == Role::Response && expr.names().len() == 1);
    Some(match response.map(|(_, expr)| (*expr).clone()) {
        Some(response) if response.names() == [name] => Expr::call("inspect", [response]),
        Some(response) => Expr::call("inspect", [Expr::name(name).into(), Arg::named("against", response)]),
        None => Expr::call("inspect", [Expr::name(name)]),
    })
}

/// The marked number columns, if there are two. Otherwise any that is marked, and those from the selected one on.
fn pairing(state: &State, room: Room) -> Option<Expr> {
    let columns = &state.data()?.columns;
    let roles = state.session.roles().by_column();
    let role = |index: &usize| roles.get(columns[*index].name()).map(|(role, _)| *role);
    let numbers = (0..columns.len()).filter(|&index| columns[index].kind() == Type::Number);
    let (mut shown, others): (Vec<usize>, Vec<usize>) = numbers.partition(|index| role(index).is_some());
    if shown.len() < 2 {
        let count = (room.width / PAIR_CELL.0).min(room.height / PAIR_CELL.1).clamp(2, MOST_PAIRED) - shown.len();
        let start = others.partition_point(|&index| index < state.column).min(others.len().saturating_sub(count));
        shown.extend(others[start..].iter().take(count));
    }
    // The last row draws its column against all others. If there is no room for that, the first is safe from the cut.
    let fits = shown.len() <= plot::matrix_capacity(room.width, room.height).min(MOST_PAIRED);
    shown.sort_by_key(|index| (role(index) == Some(Role::Response)) == fits);
    Some(Expr::call("pairs", shown.into_iter().map(|index| Expr::name(columns[index].name()))))
}

/// The name and the figures, above the plots. In little room, the plot against the response is the one to keep.
fn profile(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let Room { width, height, charset } = room;
    let title = Line::new(&report.title, Ink::Title).clip(width, charset);
    let stats = report.stats.chunks(1).flat_map(|stat| text::stats(stat, width, charset));
    let mut head = Line::pack(std::iter::once(title).chain(stats), 3, width);
    head.truncate((height / 4).max(1));
    let mut foot = text::notes(&report.notes, width, charset);
    foot.truncate(height / 6);
    head.extend((height >= FOR_TWO_PLOTS.1).then(Line::default));

    let height = height.saturating_sub(head.len() + foot.len());
    let plots =
        &report.figure.as_ref().map(|figure| figure.get(progress)).transpose()?.cloned().unwrap_or_default().plots;
    let first = if width >= FOR_TWO_PLOTS.0 || height >= FOR_TWO_PLOTS.1 { 0 } else { plots.len().saturating_sub(1) };
    let rows = plot::draw_figure(&Figure { plots: plots[first..].to_vec() }, width, height, charset);
    Ok(Picture { head, foot, ..Picture::of_lines(rows) })
}

/// A body whose keys move the selected column, which its statement follows.
struct OfColumn(Box<dyn Body>);

impl OfColumn {
    fn boxed(shown: Box<dyn Body>) -> Box<dyn Body> {
        Box::new(OfColumn(shown))
    }
}

impl Body for OfColumn {
    fn refresh(&mut self, pane: Pane, view: &View, state: &mut State, room: Option<Room>) {
        self.0.refresh(pane, view, state, room);
    }

    fn job(&self) -> Option<&Job> {
        self.0.job()
    }

    fn stop(&mut self) {
        self.0.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let selected = |name| Line::new(name, Ink::Accent).clip(room.width / 2, room.charset);
        let place = state.selected_column().zip(state.data()).map(|(column, data)| {
            selected(column.name()).with(format!(", {} of {}", state.column + 1, data.columns.len()), Ink::Faint)
        });
        Page { place, ..self.0.page(state, room) }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        let action = match action {
            Action::Left => Action::Up,
            Action::Right => Action::Down,
            other => other,
        };
        state.among_columns(&mut Cursor::default(), |cursor, names| cursor.step(action, names.len()));
    }

    fn select(&mut self, _: usize, _: usize, _: &mut State) {}

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        state.among_columns(&mut Cursor::default(), |cursor, names| {
            cursor.find(text, names.len(), |at| names[at].into())
        })
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        self.0.picture()
    }
}
