//! The Effects view: the model's predictors, and the effect of the selected one as a sentence and a plot.

use super::page::{Page, beside, shorten};
use super::pane::Pane;
use super::picture::Picture;
use super::reported::Reported;
use super::view::{Body, View, shown_model};
use crate::analysis::sentence::{Phrase, Sentence};
use crate::config::Action;
use crate::engine::Outcome;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::plot::Figure;
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::worker::Job;

const WIDEST_NAME: usize = 16;
/// The cells between the list and the effect: a rule, with a space on each side.
const GUTTER: usize = 3;
/// In fewer lines the plot is left out, and in fewer than twice as many it gets the blank line above it too.
const LEAST_PLOT: usize = 6;

pub const VIEW: View = View {
    name: "Effects",
    statement: |state, _| {
        let x = Arg::named("x", Expr::name(selected_predictor(state)?));
        Some(Expr::call("curves", [shown_model(state)?.into(), x]))
    },
    body: || {
        let effect = Reported::needing(
            lay_out,
            "The model has no predictor among its fixed terms; {predictor} in Dataset adds one",
        );
        Box::new(Effects { effect, cursor: Cursor::default() })
    },
    hints: &[
        (Action::Down, "next term"),
        (Action::Pin, "pin"),
        (Action::NextView, "views"),
        (Action::Copy, "copy"),
        (Action::Write, "write plot"),
        (Action::Zoom, "zoom"),
    ],
};

/// The predictors of the model on show, without the exposures in its offsets.
fn predictors(state: &State) -> Vec<String> {
    let Some(named) = state.session.shown().model() else { return Vec::new() };
    let all = named.model.predictors().into_iter().map(|column| column.name.clone());
    all.filter(|name| !named.model.is_only_in_offsets(name)).collect()
}

fn place_among(names: &[String], state: &State) -> usize {
    names.iter().position(|name| Some(name) == state.model_view.effect.as_ref()).unwrap_or(0)
}

pub fn selected_predictor(state: &State) -> Option<String> {
    let names = predictors(state);
    names.get(place_among(&names, state)).cloned()
}

/// The list answers keys at once, while the effect beside it is worked out in a task.
struct Effects {
    effect: Box<dyn Body>,
    cursor: Cursor,
}

impl Effects {
    fn among_predictors<T>(&mut self, state: &mut State, act: impl FnOnce(&mut Cursor, &[String]) -> T) -> T {
        let names = predictors(state);
        self.cursor.at = place_among(&names, state);
        let result = act(&mut self.cursor, &names);
        state.model_view.effect = names.get(self.cursor.at).cloned();
        result
    }
}

/// The width of the names, and the room that they leave to the effect.
fn divide(names: &[String], room: Room) -> (usize, Room) {
    let longest = names.iter().map(|name| Line::new(name, Ink::Plain).spell(room.charset).width()).max();
    let width = longest.map_or(0, |longest| longest.min(WIDEST_NAME).min(room.width / 4));
    (width, Room { width: room.width - if width > 0 { width + GUTTER } else { 0 }, ..room })
}

impl Body for Effects {
    fn refresh(&mut self, pane: Pane, view: &View, state: &mut State, room: Option<Room>) {
        let room = room.map(|room| divide(&predictors(state), room).1);
        self.effect.refresh(pane, view, state, room);
    }

    fn job(&self) -> Option<&Job> {
        self.effect.job()
    }

    fn stop(&mut self) {
        self.effect.stop();
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let names = predictors(state);
        let (width, rest) = divide(&names, room);
        let effect = self.effect.page(state, rest);
        if width == 0 || room.height == 0 {
            return effect;
        }
        self.cursor.at = place_among(&names, state);
        let rows = self.cursor.window(names.len(), names.len().min(room.height));
        let line = |at: usize| {
            let name = names[rows.clone()].get(at).map(|name| Line::new(name, Ink::Plain)).unwrap_or_default();
            name.clip(width, room.charset).pad(width + 1).with(room.charset.pick("│", "|"), Ink::Faint)
        };
        let lines = beside((0..room.height).map(line).collect(), width + GUTTER, effect.lines);
        let selection = Some((self.cursor.at - rows.start, 0..width));
        Page { lines, rows, count: names.len(), selection, ..Page::default() }
    }

    fn step(&mut self, action: Action, state: &mut State) {
        self.among_predictors(state, |cursor, names| cursor.step(action, names.len()));
    }

    fn select(&mut self, row: usize, _: usize, state: &mut State) {
        self.among_predictors(state, |cursor, _| cursor.at = row);
    }

    fn find(&mut self, text: &str, state: &mut State) -> bool {
        self.among_predictors(state, |cursor, names| cursor.find(text, names.len(), |row| names[row].clone()))
    }

    fn picture(&self) -> Option<(&Picture, usize)> {
        self.effect.picture()
    }
}

fn lay_out(outcome: &Outcome, room: Room, progress: &Progress) -> Result<Picture> {
    let name = outcome.statement.expr.children().last().and_then(|x| x.as_name());
    let Some(named) = outcome.workspace.model() else { return Ok(Picture::default()) };
    let Some(x) = name.and_then(|name| named.model.data().find_loaded(name)) else { return Ok(Picture::default()) };
    let phrases = Sentence::new(&named.model, x, progress)?.phrases(outcome.workspace.data().map(|data| &**data));
    let sentence = phrases.into_iter().fold(Line::default(), |line, phrase| match phrase {
        Phrase::Words(words) => line.with(words, Ink::Plain),
        Phrase::Finding(words) => line.with(words, Ink::Accent),
    });
    let mut rows = room.wrap(sentence);
    let mut caveats = text::notes(&named.model.caveats().collect::<Vec<_>>(), room.width, room.charset);
    shorten(&mut caveats, (room.height / 5).max(1), room);
    rows.extend(caveats);
    let spare = room.height.saturating_sub(rows.len());
    if let Some(figure) = outcome.item.report.figure.as_ref().filter(|_| spare >= LEAST_PLOT) {
        let gap = usize::from(spare >= 2 * LEAST_PLOT);
        let first = Figure { plots: figure.get(progress)?.plots.iter().take(1).cloned().collect() };
        rows.extend(std::iter::repeat_n(Line::default(), gap));
        rows.extend(plot::draw_figure(&first, room.width, spare - gap, room.charset));
    }
    shorten(&mut rows, room.height, room);
    Ok(Picture::of_lines(rows))
}
