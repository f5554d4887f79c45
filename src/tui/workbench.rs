//! The record of the whole workbench, and the few things that every key and menu does with it.

use std::collections::VecDeque;

use ratatui::layout::{Rect, Size};

use crate::config::{Action, Context, Key};
use crate::engine::{Script, StateFolder};
use crate::error::{Error, Result};
use crate::lang::{Expr, Node, Statement, split_script};
use crate::render::{Ink, Line};
use crate::tui::editors::ExperimentForm;
use crate::tui::event::Input;
use crate::tui::fits::Fit;
use crate::tui::popups::{self, Expects};
use crate::tui::session::{Request, Source};
use crate::tui::state::State;
use crate::tui::state::autosave::Autosave;
use crate::tui::views::{Body, Pane, Pick, STEPS_TAB, VARIOGRAM_TAB, View};
use crate::tui::worker::Job;

pub type Popup = popups::Popup<Workbench>;
pub type Item = popups::Item<Workbench>;
pub type Ask = popups::Ask<Workbench>;

/// What a workbench starts from.
#[derive(Default)]
pub struct Start {
    pub script: Script,
    /// The saved session that the script reopens.
    pub file: Option<String>,
    /// Where the journal and the history are kept, or why they cannot be. Without it, none is wanted.
    pub state: Option<Result<StateFolder>>,
}

/// What only the owner of the terminal can do.
pub enum TerminalRequest {
    Quit(Result<()>),
    Suspend,
    Copy(String),
}

/// What a click can hit.
#[derive(Clone, Copy)]
pub enum Target {
    Pane(Pane),
    Tab(Pane, usize),
    Row(Pane, usize),
    Popup,
    Item(usize),
}

pub struct Workbench {
    pub state: State,
    pub size: Size,
    pub focus: Pane,
    pub is_zoomed: bool,
    /// For each pane, the position of the view on show, and the bodies of all its views.
    pub tabs: [usize; 4],
    pub bodies: [Vec<Box<dyn Body>>; 4],
    pub popup: Option<Popup>,
    pub ask: Option<Ask>,
    /// The statements that were typed or that keys wrote, with the newest last.
    pub history: Vec<String>,
    pub autosave: Option<Autosave>,
    /// Why there is no journal, although one was wanted.
    pub no_journal: Option<Error>,
    /// The name that the session was opened or saved by.
    pub file: Option<String>,
    pub last_search: String,
    pub terminal_requests: Vec<TerminalRequest>,
    /// What a click would hit in the last frame, with the topmost last.
    pub targets: Vec<(Rect, Target)>,
    /// The input that waits for work under way, oldest first.
    pub held: VecDeque<Input>,
    /// The questions whose answers are due, by the number in [`Source::Answer`].
    pub answered: Vec<Ask>,
    /// The session that is about to take the place of this one.
    pub next_start: Option<Start>,
}

impl Workbench {
    pub fn view(&self, pane: Pane) -> &'static View {
        &pane.views()[self.tabs[pane as usize]]
    }

    pub fn body(&self, pane: Pane) -> &dyn Body {
        &*self.bodies[pane as usize][self.tabs[pane as usize]]
    }

    pub fn with_body<T>(&mut self, pane: Pane, act: impl FnOnce(&mut dyn Body, &mut State) -> T) -> T {
        act(&mut *self.bodies[pane as usize][self.tabs[pane as usize]], &mut self.state)
    }

    pub fn is_showing(&self, pane: Pane, tab: usize) -> bool {
        self.focus == pane && self.tabs[pane as usize] == tab
    }

    pub fn show_tab(&mut self, pane: Pane, tab: usize) {
        (self.focus, self.tabs[pane as usize]) = (pane, tab);
    }

    /// Whether the focused pane shows a draft.
    pub fn is_drafted(&self) -> bool {
        self.focus.shows_draft() && self.state.session.draft().is_some()
    }

    /// Whether keys are typed into the fields of Predict.
    pub fn is_filling(&self) -> bool {
        self.state.model_view.form.is_open && self.ask.is_none() && self.popup.is_none()
    }

    pub fn pick(&self) -> Option<Pick> {
        self.body(self.focus).picture().and_then(|(picture, row)| picture.picks.get(row).cloned())
    }

    /// The row that the cursor of the focused plot is on.
    pub fn pointed_row(&self) -> Option<usize> {
        let point_cursor = self.body(self.focus).picture()?.0.point_cursor.as_ref()?;
        point_cursor.place(&self.state).map(|place| point_cursor.row(place))
    }

    /// What a key does now, unless it is typed or chooses from a menu.
    pub fn action(&self, key: Key) -> Option<Action> {
        let keymap = &self.state.config.keymap;
        if self.ask.is_some() || self.is_filling() {
            let interrupts =
                |action: &Action| matches!(action, Action::Cancel | Action::Suspend) && key.character().is_none();
            return keymap
                .action(key, &[Context::Typing])
                .or(keymap.action(key, &[Context::Anywhere]).filter(interrupts));
        }
        let [first, second] = match &self.popup {
            Some(popup) => [popup.context(), Context::Popups],
            None if self.is_showing(Pane::Diagnostics, VARIOGRAM_TAB) => [Context::Variogram, self.focus.context()],
            None => [self.focus.context(); 2],
        };
        keymap.action(key, &[first, second, Context::Lists, Context::Anywhere])
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let own = [
            self.state.session.work().map(|work| work.1),
            self.state.summarizing(),
            self.autosave.as_ref().and_then(Autosave::job),
            self.popup.as_ref().and_then(Popup::job),
        ];
        own.into_iter().chain(Pane::ALL.map(|pane| self.body(pane).job())).flatten().chain(self.state.model_view.jobs())
    }

    pub fn has_quit(&self) -> bool {
        self.terminal_requests.iter().any(|request| matches!(request, TerminalRequest::Quit(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.jobs().next().is_none()
    }

    /// Runs a statement that a key has written.
    pub fn run(&mut self, statement: impl ToString) {
        self.state.session.run(Request::new(statement, Source::Key));
    }

    /// Runs the statement that answers a question, which comes back if that fails.
    pub fn answer(&mut self, statement: impl ToString, ask: Ask) {
        let source = self.source_of_answer(ask);
        self.state.session.run(Request::new(statement, source));
    }

    /// Holds on to a question while the statement that answers it is due.
    fn source_of_answer(&mut self, ask: Ask) -> Source {
        self.answered.push(ask);
        Source::Answer(self.answered.len() - 1)
    }

    pub fn ask(&mut self, mut ask: Ask) {
        ask.suggest(self.state.workspace());
        let preview = ask.preview.map(|preview| preview(&self.state));
        self.popup = ask.menu.map(|menu| menu(ask.typed())).or(preview).or(self.popup.take());
        self.ask = Some(ask);
    }

    pub fn prompt(&self) -> Ask {
        let about = self
            .state
            .phrase("a statement, such as y ~ x or help(); {complete} completes, {older} recalls", Ink::Plain);
        Ask::new(":", about.to_string(), Expects::Statement, |workbench, ask| {
            let statements = split_script(&ask.text());
            for (index, statement) in statements.iter().enumerate() {
                // One of several comes back alone if it fails, since those before it have run.
                let ask = if statements.len() > 1 { workbench.prompt().holding(&statement.text) } else { ask.clone() };
                workbench.remember(&statement.text);
                let source = workbench.source_of_answer(ask);
                workbench.state.session.run(Request::new(&statement.text, source).following(index > 0));
            }
        })
    }

    pub fn remember(&mut self, statement: &str) {
        self.history.retain(|old| old != statement);
        self.history.push(statement.into());
        self.autosave.iter_mut().for_each(|autosave| autosave.remember(statement));
    }

    /// A question goes with its popup.
    pub fn close_popup(&mut self) -> Option<Popup> {
        self.ask.take_if(|ask| ask.has_popup());
        self.popup.take()
    }

    /// Closes a menu, and does what the item with this key does, or with none, the selected item.
    pub fn choose(&mut self, key: Option<char>) {
        self.close_popup().and_then(|popup| popup.choice(key)).into_iter().for_each(|choice| choice(self));
    }

    pub fn open_experiment(&mut self) {
        let session = &self.state.session;
        let roles = session.roles();
        let (Some(data), Some(response)) = (self.state.data(), roles.response()) else {
            return self.state.advise(
                "First mark the response with {response}, treatments with {predictor} and blocks with {group}",
            );
        };
        let form = ExperimentForm::new(data.clone(), roles.clone(), session.doubt().is_some());
        self.popup = Some(Popup::editor(format!("Experiment on {response}"), Box::new(form)));
    }

    pub fn keep(&mut self) {
        if self.state.session.doubt().is_some() {
            return self.open_experiment();
        }
        // A duplicate would halve its model's weight in the comparison.
        if let Some(duplicate) = self.state.session.duplicate_of_draft() {
            self.state.session.drop_draft();
            self.state.say(Line::new("That model is kept already, as ", Ink::Plain).with(&duplicate, Ink::Accent));
            if self.state.workspace().fit().is_some_and(|(current, _)| current != duplicate) {
                self.run(Expr::call("use", [self.state.workspace().naming(&duplicate)]));
            }
        } else if !self.state.session.keep() {
            self.state.advise("There is no draft to keep; {response} and {predictor} in Dataset make one");
        }
    }

    /// Runs a statement about the model on show. A draft is kept first, so that the two can be compared.
    pub fn refit(&mut self, name: Option<String>, mut expr: Expr) {
        let session = &self.state.session;
        let is_draft = self.state.session.draft().is_some();
        if let (Some(duplicate), Some(draft)) = (session.duplicate_of_draft(), Fit::current(session.shown())) {
            rename_subject(&mut expr, draft.name, duplicate);
        }
        if is_draft {
            self.keep();
        }
        self.state.session.run(Request::new(Statement { name, expr }, Source::Key).following(is_draft));
    }

    pub fn start_search(&mut self, statement: Expr) {
        (self.state.browser.search, self.state.browser.is_awaited) = (None, true);
        self.show_tab(Pane::Model, STEPS_TAB);
        self.run(statement);
    }
}

/// The subject of a call is its first argument, or else that argument's own subject.
fn rename_subject(expr: &mut Expr, old: &str, new: String) {
    match &mut expr.node {
        Node::Name(name) if name == old => *name = new,
        Node::Call(_, args) if !args.is_empty() => rename_subject(&mut args[0].value, old, new),
        _ => {}
    }
}
