//! The order in which the workbench takes keys and results, and what it does with each.

mod actions;
mod answers;
mod comparison;
mod editing;
mod model_view;
mod mouse;
mod pin;
mod replay;
mod steps;
mod tuner;
mod variogram;
mod waiting;

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::Size;

use crate::config::{Action, Config, Key};
use crate::engine::{Script, StateFolder};
use crate::error::Result;
use crate::render::{Charset, Ink, Line};
use crate::tui::event::Input;
use crate::tui::state::autosave::Autosave;
use crate::tui::state::{Message, State};
use crate::tui::views::{CHECKS_TAB, Pane};
use crate::tui::workbench::{Ask, Start, TerminalRequest, Workbench};
use crate::tui::worker::Waker;

impl Workbench {
    pub fn new(start: Start, config: Config, charset: Charset, size: Size, waker: Waker) -> Workbench {
        let Start { script, file, state: folder } = start;
        let no_journal = folder.as_ref().and_then(|folder| folder.as_ref().err()).cloned();
        let folder = folder.and_then(Result::ok);
        let mut workbench = Workbench {
            state: State::new(config, charset, waker),
            size,
            focus: Pane::Dataset,
            is_zoomed: false,
            tabs: [0; 4],
            bodies: Pane::ALL.map(|pane| pane.views().iter().map(|view| (view.body)()).collect()),
            popup: None,
            ask: None,
            history: folder.iter().flat_map(StateFolder::history).collect(),
            autosave: folder.map(Autosave::new),
            no_journal,
            file,
            last_search: String::new(),
            terminal_requests: Vec::new(),
            targets: Vec::new(),
            held: VecDeque::new(),
            answered: Vec::new(),
            next_start: None,
        };
        workbench.begin(script);
        workbench.advance();
        workbench
    }

    /// Starts over, but for the history and the keys that were typed ahead.
    fn restart(&mut self, start: Start) {
        let State { config, charset, waker, .. } = &self.state;
        let fresh = Workbench::new(start, config.clone(), *charset, self.size, waker.clone());
        let old = std::mem::replace(self, fresh);
        (self.history, self.held, self.terminal_requests) = (old.history, old.held, old.terminal_requests);
    }

    fn begin(&mut self, script: Script) {
        if let Some(error) = &self.no_journal {
            let warning = Line::new("No journal is kept: ", Ink::Warning).with(error.to_string(), Ink::Plain);
            self.state.say_too(warning.then(self.state.phrase(". {save} saves your work", Ink::Plain)));
        }
        self.say_notes(&script.notes);
        let has_steps = !script.steps.is_empty();
        self.state.session.start(script);
        if !has_steps && !self.offer_the_rest() {
            self.act(Action::Open);
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.advance();
    }

    pub fn take(&mut self, input: Input) {
        if let Input::Key(key) = input {
            // Esc with another key close behind it arrives as that key with Alt.
            let is_meant = self.state.config.keymap.binds(key) || (self.ask.is_some() && Ask::takes_alt(key));
            if key.modifiers.contains(KeyModifiers::ALT) && !is_meant {
                self.take(Input::Key(KeyCode::Esc.into()));
                return self.take(Input::Key(Key { modifiers: key.modifiers - KeyModifiers::ALT, ..key }));
            }
            match self.action(key) {
                Some(Action::Suspend) => return self.terminal_requests.push(TerminalRequest::Suspend),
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
        if let Some(start) = self.next_start.take() {
            self.restart(start);
        }
        while let Some((request, result)) = self.state.session.advance() {
            self.conclude(request, result);
        }
        if !self.state.session.has_statements() {
            self.answered.clear();
        }
        self.autosave.iter_mut().for_each(|autosave| autosave.refresh(&mut self.state));
        self.state.refresh();
        self.state.refresh_tuner();
        self.refresh_browser();
        for pane in Pane::ALL {
            let tabs = pane.tabs(&self.state);
            let tab = &mut self.tabs[pane as usize];
            *tab = if tabs.contains(tab) { *tab } else { tabs[0] };
        }
        let placed = self.panes();
        for pane in Pane::ALL {
            let room = placed.iter().find(|(shown, _)| *shown == pane).map(|(_, area)| self.room(*area));
            for (tab, (body, view)) in self.bodies[pane as usize].iter_mut().zip(pane.views()).enumerate() {
                body.refresh(pane, view, &mut self.state, room.filter(|_| tab == self.tabs[pane as usize]));
            }
        }
        // The checks wait for the plots, so as never to hold them up.
        let are_wanted =
            placed.iter().any(|(pane, _)| *pane == Pane::Diagnostics) && self.body(Pane::Diagnostics).job().is_none();
        // The Checks view has collected the findings already, and would be a step behind if they arrived now.
        if !are_wanted || self.tabs[Pane::Diagnostics as usize] != CHECKS_TAB {
            self.state.model_view.findings.refresh(&self.state.session, &self.state.waker, are_wanted);
        }
        let room = self.room(self.popup_bounds());
        let typed = self.ask.as_ref().and_then(Ask::previewed).unwrap_or_default();
        self.popup.iter_mut().for_each(|popup| popup.refresh(room, &typed, &self.state.waker));
    }

    fn handle(&mut self, input: Input) {
        self.state.message = None;
        let key = match input {
            Input::Key(key) => key,
            Input::Mouse(mouse) => return self.point(mouse),
            Input::Paste(text) if self.is_filling() => {
                return text
                    .trim()
                    .chars()
                    .for_each(|typed| self.state.model_view.form.fill(KeyCode::Char(typed).into(), None));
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
            self.state.model_view.form.fill(key, action);
        } else if self.popup.is_some() {
            self.act_on_popup(key, action);
        } else if let Some(action) = action {
            self.act(action);
        } else {
            let unknown = Line::new(key.to_string(), Ink::Accent)
                .then(self.state.phrase(" does nothing here; {help} lists the keys", Ink::Plain));
            self.state.message = Some(Message::Said(unknown));
        }
    }

    fn type_into(&mut self, mut ask: Ask, key: Key, action: Option<Action>) {
        let before = ask.typed().to_owned();
        let workspace = self.state.session.workspace();
        match (action, self.popup.as_mut().filter(|_| ask.menu.is_some())) {
            (Some(Action::Cancel), _) => return drop(self.popup.take_if(|_| ask.has_popup())),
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
