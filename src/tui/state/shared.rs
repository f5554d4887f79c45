//! The record that holds the session with the state of every view.

use std::sync::Arc;

use super::browser::Browser;
use super::comparing::Comparing;
use super::model_view::ModelView;
use super::pin::Pin;
use super::summaries::{Summaries, Summarizer};
use super::tuner::Tuner;
use crate::config::{Action, Config};
use crate::data::{Dataset, StoredColumn};
use crate::error::{Error, ErrorKind};
use crate::render::{Charset, Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::session::{Preview, Session};
use crate::tui::worker::{Job, Snapshot, Waker};

pub struct State {
    pub session: Session,
    pub config: Config,
    pub charset: Charset,
    pub waker: Waker,
    /// The position of the selected column, which the views of the dataset share.
    pub column: usize,
    /// The column to select once the statements that are due have made it.
    pub awaited_column: Option<String>,
    pub comparing: Comparing,
    pub model_view: ModelView,
    pub pin: Option<Pin>,
    pub browser: Browser,
    pub tuner: Option<Tuner>,
    /// Shown until the next key.
    pub message: Option<Message>,
    /// The origin of the dataset in which the column was selected.
    origin: Option<u64>,
    pub summarizer: Summarizer,
}

pub enum Message {
    Said(Line),
    Failed(Error),
}

impl State {
    pub fn new(config: Config, charset: Charset, waker: Waker) -> State {
        let session = Session::new(waker.clone());
        State {
            session,
            config,
            charset,
            waker,
            column: 0,
            awaited_column: None,
            comparing: Comparing::default(),
            model_view: ModelView::default(),
            browser: Browser::default(),
            pin: None,
            tuner: None,
            message: None,
            origin: None,
            summarizer: Summarizer::default(),
        }
    }

    pub fn workspace(&self) -> &Snapshot {
        self.session.workspace()
    }

    pub fn data(&self) -> Option<&Arc<Dataset>> {
        self.workspace().data()
    }

    pub fn selected_column(&self) -> Option<&StoredColumn> {
        self.data()?.columns.get(self.column)
    }

    /// Moves a cursor among the names of the columns, and the selection with it.
    pub fn among_columns<T: Default>(
        &mut self,
        cursor: &mut Cursor,
        act: impl FnOnce(&mut Cursor, Vec<&str>) -> T,
    ) -> T {
        cursor.at = self.column;
        let result = self.data().map(|data| act(cursor, data.names().collect()));
        self.column = cursor.at;
        result.unwrap_or_default()
    }

    /// Brings the selection and the summaries into line with the session.
    pub fn refresh(&mut self) {
        let workspace = self.session.workspace();
        self.comparing.refresh(workspace);
        // While the draft has no fit, the model on show is an older one.
        let is_unfitted = matches!(self.session.preview(), Some(Preview::Held(_) | Preview::Failed(_)));
        self.pin.iter_mut().filter(|_| !is_unfitted).for_each(|pin| pin.follow(self.session.shown().model()));
        let Some(data) = workspace.data() else {
            self.summarizer.refresh(None, 0, &self.waker);
            return;
        };
        if self.origin.replace(data.origin) != Some(data.origin) {
            (self.column, self.pin) = (0, None);
        }
        let awaited = self.awaited_column.take_if(|_| !self.session.has_statements());
        self.column = awaited.and_then(|name| data.position(&name)).unwrap_or(self.column);
        self.column = self.column.min(data.columns.len().saturating_sub(1));
        if let Some(error) = self.summarizer.refresh(Some(data), self.column, &self.waker) {
            self.message = Some(Message::Failed(error));
        }
    }

    pub fn summarizing(&self) -> Option<&Job> {
        self.summarizer.job()
    }

    pub fn summaries(&self) -> &Summaries {
        self.summarizer.summaries()
    }

    /// Why the draft has no fit.
    pub fn failure(&self) -> Option<&Error> {
        if let Some(Preview::Failed(error)) = self.session.preview() { Some(error) } else { None }
    }

    /// There is a tuner from when the draft's curve fails until it has a fit or is another curve.
    pub fn refresh_tuner(&mut self) {
        if !self.session.is_settled() || self.summarizing().is_some() {
            return;
        }
        let roles = self.session.roles();
        let old = self.tuner.take();
        let (Some(error), Some(formula)) = (self.failure(), roles.method.curve().and(roles.formula())) else { return };
        let given = roles.method.option("start").cloned();
        self.tuner = match old.filter(|old| old.formula == formula) {
            Some(old) if given == old.given || given == Some(old.start()) => Some(Tuner { given, ..old }),
            _ if error.kind == ErrorKind::NoFit => Tuner::new(formula, given, self.workspace(), self.summaries()),
            _ => None,
        };
    }

    /// The first key of an action, as people read it.
    pub fn key(&self, action: Action) -> Option<String> {
        self.config.keymap.keys(action).next().map(|key| key.to_string())
    }

    /// Fixed text in which `{name}` stands for the key of the action of that name.
    pub fn phrase(&self, text: &'static str, ink: Ink) -> Line {
        let key = |name| self.key(*Action::ALL.iter().find(|action| action.words().name == name)?);
        text.split(['{', '}']).enumerate().fold(Line::default(), |line, (index, part)| match index % 2 {
            0 => line.with(part, ink),
            _ => line.with(key(part).unwrap_or_else(|| format!("({part})")), Ink::Accent),
        })
    }

    pub fn say(&mut self, line: Line) {
        self.message = Some(Message::Said(line));
    }

    /// Says `line` after whatever has been said since the last key.
    pub fn say_too(&mut self, line: Line) {
        match self.message.take() {
            Some(Message::Said(said)) => self.say(said.with(". ", Ink::Plain).then(line)),
            _ => self.say(line),
        }
    }

    /// Says what the draft lacks, after a role or an option has been changed to no effect.
    pub fn ask_for_response(&mut self) {
        if self.session.draft().is_none() {
            self.advise("A draft needs a response; {response} marks one");
        } else if let Some(lack) = self.session.roles().lack() {
            self.advise(lack);
        }
    }

    /// Says a [`phrase`](State::phrase).
    pub fn advise(&mut self, text: &'static str) {
        self.say(self.phrase(text, Ink::Plain));
    }
}
