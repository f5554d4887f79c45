//! The usual body of a view: a statement's report, worked out and laid out on a worker.

use super::page::Page;
use super::pane::Pane;
use super::picture::{Pick, Picture};
use super::view::{Body, View};
use crate::config::Action;
use crate::engine::{Outcome, Workspace};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::session::Preview;
use crate::tui::state::State;
use crate::tui::worker::{Job, Latest, Snapshot};

pub type LayOutReport = fn(&Outcome, Room, &Progress) -> Result<Picture>;
/// Adds to a page what changes faster than its picture.
pub type Finish = fn(&Picture, &mut Page, &State, Room);
/// Lines to go above a picture, from the workspace and the name that is pinned.
pub type Heading = fn(&Workspace, Option<&str>, Room) -> Vec<Line>;

pub struct Reported {
    heading: Option<Heading>,
    lay_out: LayOutReport,
    finish: Option<Finish>,
    /// A phrase for when there is a model, but no statement about it.
    lack: Option<&'static str>,
    pictures: Latest<(Snapshot, String, Option<String>, Room), Picture>,
    /// What is shown in place of a picture.
    instead: Option<Vec<Line>>,
    cursor: Cursor,
    home: Option<Pick>,
    /// The models in the order that the cursor was placed for, so that it stays with its own when they are sorted.
    models: Vec<Pick>,
    /// Moves made while a newer picture was due, and where they began. They are made again on that picture.
    ahead: Option<(usize, Vec<Action>)>,
}

impl Reported {
    fn new(lay_out: LayOutReport) -> Reported {
        let (finish, lack, pictures, instead, cursor, home, models, ahead) = Default::default();
        Reported { heading: None, lay_out, finish, lack, pictures, instead, cursor, home, models, ahead }
    }

    pub fn by(lay_out: LayOutReport) -> Box<dyn Body> {
        Box::new(Reported::new(lay_out))
    }

    pub fn headed(heading: Heading, lay_out: LayOutReport) -> Box<dyn Body> {
        Box::new(Reported { heading: Some(heading), ..Reported::new(lay_out) })
    }

    pub fn finished(lay_out: LayOutReport, finish: Finish) -> Box<dyn Body> {
        Box::new(Reported { finish: Some(finish), ..Reported::new(lay_out) })
    }

    pub fn needing(lay_out: LayOutReport, lack: &'static str) -> Box<dyn Body> {
        Box::new(Reported { lack: Some(lack), ..Reported::new(lay_out) })
    }

    fn is_final(&self, state: &State) -> bool {
        state.session.is_settled() && self.job().is_none()
    }

    fn count(&self) -> usize {
        let whole = self.pictures.last().filter(|_| self.instead.is_none()).and_then(|picture| picture.as_ref().ok());
        whole.map_or(0, |picture| picture.rows.len().max(picture.turns.len()))
    }

    fn place_cursor(&mut self) {
        let home = self.picture().and_then(|(picture, _)| picture.home.map(|row| (row, picture.picks[row].clone())));
        let (mut start, moves) = self.ahead.take().unwrap_or((self.cursor.at, Vec::new()));
        if let Some((picture, _)) = self.picture() {
            let models: Vec<Pick> =
                picture.picks.iter().take_while(|pick| matches!(pick, Pick::Model(_))).cloned().collect();
            start = models.iter().position(|model| Some(model) == self.models.get(start)).unwrap_or(start);
            self.models = models;
        }
        if let Some((row, pick)) = home.filter(|(_, pick)| self.home.as_ref() != Some(pick)) {
            (start, self.home) = (row, Some(pick));
        }
        let count = self.count();
        self.cursor.at = start.min(count.saturating_sub(1));
        moves.into_iter().for_each(|action| self.cursor.step(action, count));
    }
}

impl Body for Reported {
    fn refresh(&mut self, pane: Pane, view: &View, state: &mut State, room: Option<Room>) {
        let Some(room) = room else { return self.pictures.rest() };
        let snapshot = if pane.shows_draft() { state.session.shown() } else { state.workspace() };
        let unfitted =
            state.session.preview().filter(|_| pane.shows_draft()).and_then(|draft| unfitted(draft, pane, state));
        match ((view.statement)(state, room), unfitted) {
            (Some(statement), None) => {
                let (heading, lay_out) = (self.heading, self.lay_out);
                let pinned = heading.and(state.pin.as_ref()).map(|pin| pin.name.clone());
                self.pictures.want((snapshot.clone(), statement.to_string(), pinned, room), &state.waker, |key| {
                    let (snapshot, statement, pinned, _) = key.clone();
                    move |progress: &Progress| {
                        let above = heading.map_or(Vec::new(), |heading| heading(&snapshot, pinned.as_deref(), room));
                        let room = Room { height: room.height - above.len(), ..room };
                        let picture = lay_out(&snapshot.run(&statement, progress)?, room, progress)?;
                        Ok(Picture { head: [above, picture.head].concat(), ..picture })
                    }
                });
                if self.job().is_none() {
                    self.instead = self.pictures.last().and_then(|picture| picture.as_ref().err()).map(failure);
                }
            }
            (_, unfitted) => {
                self.pictures.rest();
                let lack = self.lack.filter(|_| snapshot.model().is_some());
                let lack = lack.map(|phrase| vec![state.phrase(phrase, Ink::Plain)]);
                self.instead = Some(unfitted.or(lack).unwrap_or_else(|| pane.invitation(state)));
            }
        }
        if self.is_final(state) {
            self.place_cursor();
        }
    }

    fn job(&self) -> Option<&Job> {
        self.pictures.job()
    }

    fn stop(&mut self) {
        self.pictures.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        if let Some(lines) = &self.instead {
            return Page::centred(lines.clone(), room);
        }
        let Some(Ok(picture)) = self.pictures.last() else { return Page::default() };
        let (picture, mut page) = match picture.turns.get(self.cursor.at) {
            Some(turn) => {
                let place = state.phrase("{down} {up} more maps", Ink::Plain);
                (turn, Page { place: Some(place), ..turn.page(&mut Cursor::default(), room) })
            }
            None => (picture, picture.page(&mut self.cursor, room)),
        };
        for (line, pick) in page.lines[page.first_line..]
            .iter_mut()
            .zip(picture.picks.iter().skip(page.rows.start).take(page.rows.len()))
        {
            if matches!(pick, Pick::Model(name) if state.comparing.marked.contains(name))
                && let Some(margin) = line.runs.first_mut().filter(|run| run.text.starts_with(' '))
            {
                margin.text.remove(0);
                *line = Line::new(room.charset.pick("✓", "+"), Ink::Accent).then(std::mem::take(line));
            }
        }
        self.finish.into_iter().for_each(|finish| finish(picture, &mut page, state, room));
        page
    }

    fn step(&mut self, action: Action, state: &mut State) {
        if !self.is_final(state) {
            self.ahead.get_or_insert((self.cursor.at, Vec::new())).1.push(action);
        }
        self.cursor.step(action, self.count());
    }

    fn select(&mut self, row: usize, _: usize, _: &mut State) {
        if self.picture().is_some_and(|(picture, _)| !picture.picks.is_empty()) {
            self.cursor.at = row;
        }
    }

    fn find(&mut self, text: &str, _: &mut State) -> bool {
        matches!(self.pictures.last(), Some(Ok(picture)) if picture.find(&mut self.cursor, text))
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        let picture = self.pictures.last().filter(|_| self.instead.is_none())?.as_ref().ok()?;
        Some((picture.turns.get(self.cursor.at).unwrap_or(picture), self.cursor.at))
    }
}

/// What a pane says while it has no single model to show.
pub fn without_model(pane: Pane, state: &State) -> Option<Vec<Line>> {
    let unfitted = state.session.preview().and_then(|draft| unfitted(draft, pane, state));
    unfitted.or_else(|| state.session.shown().model().is_none().then(|| pane.invitation(state)))
}

/// What a pane says about a draft that has no fit. Model gives the reason.
fn unfitted(draft: &Preview, pane: Pane, state: &State) -> Option<Vec<Line>> {
    Some(match draft {
        Preview::Fitted(_) => return None,
        _ if pane != Pane::Model => vec![state.phrase("The draft has no fit: see {model} Model", Ink::Faint)],
        Preview::Held(reason) => {
            let way =
                if state.session.doubt().is_some() { "{keep}  opens the experiment form" } else { "{keep}  fits it" };
            vec![Line::new(reason, Ink::Warning), Line::default(), state.phrase(way, Ink::Plain)]
        }
        Preview::Failed(_) if let Some(lack) = state.session.roles().lack() => vec![state.phrase(lack, Ink::Plain)],
        Preview::Failed(error) => failure(error),
    })
}

pub fn failure(error: &Error) -> Vec<Line> {
    let hint = error.hint.iter().flat_map(|hint| [Line::default(), Line::new(hint, Ink::Plain)]);
    std::iter::once(Line::new(&error.cause, Ink::Warning)).chain(hint).collect()
}

/// Lays out a report's figure to fill the room, above its notes.
pub fn figure(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let report = &outcome.item.report;
    let mut foot = text::notes(&report.notes, room.width, room.charset);
    foot.truncate(room.height / 3);
    let figure = report.figure.as_ref().map(|figure| figure.get(progress)).transpose()?;
    let rows = figure.map(|figure| plot::draw_figure(figure, room.width, room.height - foot.len(), room.charset));
    Ok(Picture { foot, ..Picture::of_lines(rows.unwrap_or_default()) })
}
