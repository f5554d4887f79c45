//! The views that only nonlinear fits have: the iterations of one that converged, and the start of one that did not.

use super::page::{Page, beside, sections, shorten};
use super::pane::Pane;
use super::picture::Picture;
use super::reported::{Reported, failure};
use super::view::{Body, View, shown_model};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, rounded_text};
use crate::model::nls::StartingRss;
use crate::progress::Progress;
use crate::render::{Ink, Line, number, plot, text};
use crate::report::{Field, Format, Note, Priority, Table};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::tuner::DIGITS;
use crate::tui::worker::{Job, Latest, Snapshot};

/// The widths of the list of parameters, and of the values in that list.
const LIST_WIDTH: usize = 24;
const VALUE_WIDTH: usize = 11;
/// The least room in which the curve is drawn beside that list.
const PLOT_FROM: (usize, usize) = (52, 9);
const KEYS: [&str; 4] = ["", "{left} {right}  down, up", "{less} {more}  finely", "{set}    type a value"];

pub const TRACE: View = View {
    name: "Trace",
    statement: |state, _| Some(Node::Member(shown_model(state)?.into(), "trace".into()).into()),
    body: || Reported::by(trace),
    hints: &[(Action::NextView, "next view"), (Action::Write, "write"), (Action::Copy, "copy")],
};

pub const START: View = View {
    name: "Start",
    statement: |state, _| {
        let roles = state.session.roles();
        let start = Arg::named("start", state.tuner.as_ref()?.start());
        let picks_rows = |arg: &Arg| !matches!(arg.name.as_deref(), Some("start" | "lower" | "upper"));
        let args = [roles.formula()?.into(), start].into_iter().chain(roles.method.args().filter(picks_rows));
        Some(Expr::call("sketch", args))
    },
    body: || Box::new(Start::default()),
    hints: &[
        (Action::Keep, "try again"),
        (Action::Edit, "edit formula"),
        (Action::Kind, "model"),
        (Action::Down, "next parameter"),
    ],
};

fn trace(outcome: &Outcome, room: Room, _: &Progress) -> Result<Picture> {
    let report = outcome.workspace.fit().map_or(&outcome.item.report, |(_, item)| &item.report);
    // After a search, the trace begins where that ended.
    let searched: Vec<Note> = report.notes.iter().filter(|note| note.code == "start_searched").cloned().collect();
    let foot = sections([text::notes(&searched, room.width, room.charset)]);
    let shown = |field: &Field| {
        let field = Field { priority: Priority::Essential, ..field.clone() };
        if field.name == "rss" { field.label("RSS") } else { field }
    };
    let table = Table::new("trace", report.table_named("trace").into_iter().flat_map(|table| &table.fields).map(shown));
    let laid = text::table(&table, room.width, room.charset);
    Ok(Picture { head: laid.header, foot, ..Picture::of_lines(laid.rows) })
}

#[derive(Default)]
struct Start {
    /// The residual sum of squares, and the plot.
    sketches: Latest<(Snapshot, Expr, Room), (f64, Vec<Line>)>,
    cursor: Cursor,
}

/// Why the fit failed, and the room that this leaves.
fn heading(state: &State, room: Room) -> (Vec<Line>, Room) {
    let mut lines = state.failure().map(|error| room.wrap(Line::new(&error.cause, Ink::Warning))).unwrap_or_default();
    let hint = state.failure().and_then(|error| error.hint.as_ref()).filter(|_| room.height >= 2 * PLOT_FROM.1);
    lines.extend(hint.into_iter().flat_map(|hint| room.wrap(Line::new(hint, Ink::Plain))));
    shorten(&mut lines, (room.height / 4).max(2), room);
    lines.push(Line::default());
    let height = room.height.saturating_sub(lines.len());
    (lines, Room { height, ..room })
}

impl Body for Start {
    fn refresh(&mut self, _: Pane, view: &View, state: &mut State, room: Option<Room>) {
        let Some((room, statement)) = room.and_then(|room| Some((room, (view.statement)(state, room)?))) else {
            return self.sketches.rest();
        };
        let has_plot = room.width >= PLOT_FROM.0 && room.height >= PLOT_FROM.1;
        let room = Room { width: if has_plot { room.width - LIST_WIDTH } else { 0 }, ..heading(state, room).1 };
        self.sketches.want((state.workspace().clone(), statement, room), &state.waker, |key| {
            let (snapshot, statement, _) = key.clone();
            move |progress: &Progress| {
                let report = snapshot.run(&statement.to_string(), progress)?.item.report;
                let figure = report.figure.as_ref().map(|figure| figure.get(progress)).transpose()?;
                let lines = figure.map(|figure| plot::draw_figure(figure, room.width, room.height, room.charset));
                Ok((report.result::<StartingRss>().map_or(f64::NAN, |rss| rss.0), lines.unwrap_or_default()))
            }
        });
    }

    fn job(&self) -> Option<&Job> {
        self.sketches.job()
    }

    fn stop(&mut self) {
        self.sketches.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let Some(tuner) = &state.tuner else { return Page::default() };
        let (mut lines, below) = heading(state, room);
        let name_width = LIST_WIDTH - VALUE_WIDTH - 3;
        let pair = |name: &str, ink, value: String| {
            let name = Line::new(name, ink).clip(name_width, room.charset).pad(name_width);
            name.then(Line::new(value, Ink::Strong).align_right(VALUE_WIDTH))
        };
        let (rss, plot) = match self.sketches.last() {
            Some(Ok((rss, plot))) if rss.is_finite() => (number(*rss, Format::Figure), plot.clone()),
            Some(Ok((_, plot))) => ("undefined".into(), plot.clone()),
            Some(Err(error)) => {
                let rest = Room { width: room.width.saturating_sub(LIST_WIDTH), ..below };
                (String::new(), Page::centred(failure(error), rest).lines)
            }
            None => Default::default(),
        };
        self.cursor.at = tuner.cursor.at;
        let count = tuner.values.len();
        let first_line = lines.len();
        let rows = self.cursor.window(count, below.height.saturating_sub(2).max(1));
        let row = |(name, value): &(String, f64)| pair(name, Ink::Plain, rounded_text(*value, DIGITS));
        let list = tuner.values[rows.clone()].iter().map(row).chain([Line::default(), pair("RSS", Ink::Label, rss)]);
        let keys = KEYS.iter().map(|phrase| state.phrase(phrase, Ink::Faint).clip(LIST_WIDTH - 2, room.charset));
        lines.extend(beside(list.chain(keys).take(below.height).collect(), LIST_WIDTH, plot));
        let selection = Some((first_line + self.cursor.at - rows.start, 0..name_width + VALUE_WIDTH));
        Page { lines, first_line, rows, count, selection, ..Page::default() }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        state.tuner.iter_mut().for_each(|tuner| tuner.cursor.step(action, tuner.values.len()));
    }

    fn select(&mut self, row: usize, _: usize, state: &mut State) {
        state.tuner.iter_mut().for_each(|tuner| tuner.cursor.at = row);
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        let Some(tuner) = &mut state.tuner else { return false };
        tuner.cursor.find(text, tuner.values.len(), |row| tuner.values[row].0.clone())
    }
}
