//! The state of the whole workbench, and the order in which it takes keys and results.

mod actions;
mod answers;
mod reopening;
mod waiting;

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::{Rect, Size};

pub use reopening::Start;

use crate::config::{Action, Config, Context, Key};
use crate::engine::StateFolder;
use crate::error::{Error, Result};
use crate::lang::Expr;
use crate::render::{Charset, Ink, Line};
use crate::tui::Input;
use crate::tui::desk::{Desk, Message};
use crate::tui::popups::{Ask, Popup};
use crate::tui::screen::layout::inside;
use crate::tui::screen::mouse::Target;
use crate::tui::session::autosave::Autosave;
use crate::tui::session::{Request, Source};
use crate::tui::views::{Body, CHECKS_TAB, Pane, Room, VARIOGRAM_TAB, View};
use crate::tui::worker::{Job, Waker};

/// What only the owner of the terminal can do.
pub enum Errand {
    Quit(Result<()>),
    Suspend,
    Copy(String),
}

pub struct Workbench {
    pub desk: Desk,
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
    pub errands: Vec<Errand>,
    /// What a click would hit in the last frame, with the topmost last.
    pub targets: Vec<(Rect, Target)>,
    held: VecDeque<Input>,
}

impl Workbench {
    pub fn new(start: Start, config: Config, charset: Charset, size: Size, waker: Waker) -> Workbench {
        let Start { script, file, state } = start;
        let no_journal = state.as_ref().and_then(|state| state.as_ref().err()).cloned();
        let state = state.and_then(Result::ok);
        let mut workbench = Workbench {
            desk: Desk::new(config, charset, waker),
            size,
            focus: Pane::Dataset,
            is_zoomed: false,
            tabs: [0; 4],
            bodies: Pane::ALL.map(|pane| pane.views().iter().map(|view| (view.body)()).collect()),
            popup: None,
            ask: None,
            history: state.iter().flat_map(StateFolder::history).collect(),
            autosave: state.map(Autosave::new),
            no_journal,
            file,
            last_search: String::new(),
            errands: Vec::new(),
            targets: Vec::new(),
            held: VecDeque::new(),
        };
        workbench.begin(script);
        workbench.advance();
        workbench
    }

    /// Starts afresh, but for the history and the keys that were typed ahead.
    pub fn restart(&mut self, start: Start) {
        let Desk { config, charset, waker, .. } = &self.desk;
        let fresh = Workbench::new(start, config.clone(), *charset, self.size, waker.clone());
        let old = std::mem::replace(self, fresh);
        (self.history, self.held, self.errands) = (old.history, old.held, old.errands);
    }

    pub fn view(&self, pane: Pane) -> &'static View {
        &pane.views()[self.tabs[pane as usize]]
    }

    pub fn body(&self, pane: Pane) -> &dyn Body {
        &*self.bodies[pane as usize][self.tabs[pane as usize]]
    }

    pub fn with_body<T>(&mut self, pane: Pane, act: impl FnOnce(&mut dyn Body, &mut Desk) -> T) -> T {
        act(&mut *self.bodies[pane as usize][self.tabs[pane as usize]], &mut self.desk)
    }

    pub fn room(&self, area: Rect) -> Room {
        Room::new(inside(area).as_size(), self.desk.charset)
    }

    /// Runs a statement that a key has written.
    pub fn run(&mut self, statement: impl ToString) {
        self.desk.session.run(Request::new(statement, Source::Key));
    }

    /// Runs the statement that answers a question, which comes back if that fails.
    pub fn answer(&mut self, statement: Expr, ask: Ask) {
        self.desk.session.run(Request::new(statement, Source::Ask(ask.into())));
    }

    pub fn ask(&mut self, mut ask: Ask) {
        ask.suggest(self.desk.workspace());
        self.popup = ask.menu.map(|menu| menu(ask.typed())).or(self.popup.take());
        self.ask = Some(ask);
    }

    /// A question goes with its menu.
    pub fn close_popup(&mut self) -> Option<Popup> {
        self.ask.take_if(|ask| ask.menu.is_some());
        self.popup.take()
    }

    /// Closes a menu, and does what the item with this key does, or with none, the selected item.
    pub fn choose(&mut self, key: Option<char>) {
        self.close_popup().and_then(|popup| popup.choice(key)).into_iter().for_each(|choice| choice(self));
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.advance();
    }

    pub fn take(&mut self, input: Input) {
        if let Input::Key(key) = input {
            // Esc with another key close behind it arrives as that key with Alt.
            let is_meant = self.desk.config.keymap.binds(key) || (self.ask.is_some() && Ask::takes_alt(key));
            if key.modifiers.contains(KeyModifiers::ALT) && !is_meant {
                self.take(Input::Key(KeyCode::Esc.into()));
                return self.take(Input::Key(Key { modifiers: key.modifiers - KeyModifiers::ALT, ..key }));
            }
            match self.action(key) {
                Some(Action::Suspend) => return self.errands.push(Errand::Suspend),
                Some(action) if self.overtakes(action) => {
                    self.held.clear();
                    self.handle(input);
                    return self.advance();
                }
                _ => {}
            }
        }
        self.held.push_back(input);
        self.advance();
    }

    /// Collects finished work, starts what is due, and answers the keys that no longer have to wait.
    pub fn advance(&mut self) {
        self.refresh();
        while !self.has_quit()
            && self.held.front().is_some_and(|input| !self.must_wait(input))
            && let Some(input) = self.held.pop_front()
        {
            self.handle(input);
            self.refresh();
        }
    }

    fn refresh(&mut self) {
        while let Some((request, result)) = self.desk.session.advance() {
            self.conclude(request, result);
        }
        self.autosave.iter_mut().for_each(|autosave| autosave.refresh(&mut self.desk));
        self.desk.refresh();
        self.desk.refresh_tuner();
        self.refresh_browser();
        for pane in Pane::ALL {
            let (tabs, tab) = (pane.tabs(&self.desk), &mut self.tabs[pane as usize]);
            *tab = if tabs.contains(tab) { *tab } else { tabs[0] };
        }
        let placed = self.panes();
        for pane in Pane::ALL {
            let room = placed.iter().find(|(shown, _)| *shown == pane).map(|(_, area)| self.room(*area));
            for (tab, (body, view)) in self.bodies[pane as usize].iter_mut().zip(pane.views()).enumerate() {
                body.refresh(pane, view, &mut self.desk, room.filter(|_| tab == self.tabs[pane as usize]));
            }
        }
        // The checks wait for the plots, so as never to hold them up.
        let are_wanted =
            placed.iter().any(|(pane, _)| *pane == Pane::Diagnostics) && self.body(Pane::Diagnostics).job().is_none();
        // Their own view has collected them already, and would be a step behind if they arrived now.
        if !are_wanted || self.tabs[Pane::Diagnostics as usize] != CHECKS_TAB {
            self.desk.inquiry.findings.refresh(&self.desk.session, &self.desk.waker, are_wanted);
        }
        let room = self.room(self.popup_bounds());
        self.popup.iter_mut().for_each(|popup| popup.refresh(room, &self.desk.waker));
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> {
        let own = [
            self.desk.session.work().map(|work| work.1),
            self.desk.glancing(),
            self.autosave.as_ref().and_then(Autosave::job),
            self.popup.as_ref().and_then(Popup::job),
        ];
        own.into_iter().chain(Pane::ALL.map(|pane| self.body(pane).job())).flatten().chain(self.desk.inquiry.jobs())
    }

    pub fn has_quit(&self) -> bool {
        self.errands.iter().any(|errand| matches!(errand, Errand::Quit(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.jobs().next().is_none()
    }

    /// What a key does now, unless it is typed or chooses from a menu.
    fn action(&self, key: Key) -> Option<Action> {
        let keymap = &self.desk.config.keymap;
        if self.ask.is_some() || self.is_filling() {
            let interrupts =
                |action: &Action| matches!(action, Action::Cancel | Action::Suspend) && key.character().is_none();
            return keymap
                .action(key, &[Context::Typing])
                .or(keymap.action(key, &[Context::Anywhere]).filter(interrupts));
        }
        let own = if self.popup.is_some() { Context::Popups } else { self.focus.context() };
        let is_nudging = self.popup.is_none() && self.is_showing(Pane::Diagnostics, VARIOGRAM_TAB);
        keymap.action(key, &[if is_nudging { Context::Variogram } else { own }, own, Context::Lists, Context::Anywhere])
    }

    fn handle(&mut self, input: Input) {
        self.desk.message = None;
        let key = match input {
            Input::Key(key) => key,
            Input::Mouse(mouse) => return self.point(mouse),
            Input::Paste(text) if self.is_filling() => {
                return text
                    .trim()
                    .chars()
                    .for_each(|typed| self.desk.inquiry.form.fill(KeyCode::Char(typed).into(), None));
            }
            Input::Paste(text) => {
                let mut ask = self.ask.take().unwrap_or_else(|| self.prompt());
                ask.paste(&text);
                return self.ask(ask);
            }
        };
        let action = self.action(key);
        if let Some(ask) = self.ask.take() {
            self.type_into(ask, key, action);
        } else if self.is_filling() {
            self.desk.inquiry.form.fill(key, action);
        } else if self.popup.is_some() {
            self.act_on_popup(key, action);
        } else if let Some(action) = action {
            self.act(action);
        } else {
            let unknown = Line::new(key.to_string(), Ink::Accent)
                .then(self.desk.phrase(" does nothing here; {help} lists the keys", Ink::Plain));
            self.desk.message = Some(Message::Said(unknown));
        }
    }

    fn type_into(&mut self, mut ask: Ask, key: Key, action: Option<Action>) {
        let (before, workspace) = (ask.typed().to_owned(), self.desk.session.workspace());
        match (action, self.popup.as_mut().filter(|_| ask.menu.is_some())) {
            (Some(Action::Cancel), _) => return drop(self.popup.take_if(|_| ask.menu.is_some())),
            (Some(Action::Submit), _) => return ask.answer.clone()(self, ask),
            (Some(Action::Complete | Action::CompleteBack), _) => {
                ask.complete(action == Some(Action::Complete), workspace)
            }
            (Some(Action::Older), Some(menu)) => menu.step(Action::Up),
            (Some(Action::Newer), Some(menu)) => menu.step(Action::Down),
            (Some(Action::Older | Action::Newer), None) => {
                ask.recall(action == Some(Action::Older), &self.history, workspace)
            }
            (_, Some(menu)) if key.code == KeyCode::PageUp => menu.step(Action::PageUp),
            (_, Some(menu)) if key.code == KeyCode::PageDown => menu.step(Action::PageDown),
            _ => ask.edit(key, workspace),
        }
        if let Some(menu) = ask.menu.filter(|_| ask.typed() != before) {
            self.popup = Some(menu(ask.typed()));
        }
        self.ask = Some(ask);
    }
}
