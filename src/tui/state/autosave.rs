//! Keeps the journal and the history on disk in step with the workbench, from a worker.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::shared::State;
use crate::engine::{Journal, StateFolder};
use crate::error::Result;
use crate::render::{Ink, Line};
use crate::tui::worker::{Job, Snapshot, Task};

/// A disk that takes longer has hung, and must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Autosave {
    folder: StateFolder,
    journal: Arc<Mutex<Journal>>,
    /// The workspace that was last handed to the worker, and the statements that have yet to be.
    handed: Option<Snapshot>,
    history: Vec<String>,
    task: Option<Task<()>>,
    has_failed: bool,
    /// Whether the last write of the journal succeeded.
    outcome: Option<Result<()>>,
}

impl Autosave {
    pub fn new(folder: StateFolder) -> Autosave {
        let journal = Arc::new(Journal::new(folder.clone()).into());
        Autosave { folder, journal, handed: None, history: Vec::new(), task: None, has_failed: false, outcome: None }
    }

    pub fn remember(&mut self, statement: &str) {
        self.history.push(statement.into());
    }

    pub fn job(&self) -> Option<&Job> {
        self.task.as_ref().map(|task| &task.job)
    }

    /// Collects the last write and starts the next. Only the first failure is said; every write is still tried.
    pub fn refresh(&mut self, state: &mut State) {
        self.collect(state, Duration::ZERO);
        let work = state.session.own_work().filter(|work| self.handed.as_ref() != Some(work)).cloned();
        if self.task.is_some() || (work.is_none() && self.history.is_empty()) {
            return;
        }
        self.handed = work.clone().or(self.handed.take());
        let folder = self.folder.clone();
        let journal = self.journal.clone();
        let history = std::mem::take(&mut self.history);
        self.task = Some(Task::start(&state.waker, move |_| {
            let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
            let journalled = work.map_or(Ok(()), |work| journal.write(&work));
            if !history.is_empty() {
                folder.add_to_history(&history).ok(); // No work is lost with it, so the one warning is the journal's.
            }
            journalled
        }));
    }

    /// Waits for the last write, which makes this journal the newest. Returns `None` if there was no work to keep.
    pub fn finish(&mut self, state: &mut State) -> Option<Result<()>> {
        self.collect(state, PATIENCE);
        self.handed = None;
        self.refresh(state);
        self.collect(state, PATIENCE);
        self.outcome.take().filter(|_| self.task.is_none() && state.session.own_work().is_some())
    }

    /// Leaves the journal whole, and gives back the folder for another.
    pub fn close(mut self, state: &mut State) -> StateFolder {
        self.finish(state);
        self.folder
    }

    fn collect(&mut self, state: &mut State, patience: Duration) {
        let Some(result) = self.task.as_ref().and_then(|task| task.finished_within(patience)) else { return };
        if let Err(error) = &result
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let warning = Line::new("The journal cannot be written: ", Ink::Warning).with(&error.cause, Ink::Plain);
            state.say_too(warning.then(state.phrase(". Your work goes on; {save} saves it", Ink::Plain)));
        }
        (self.task, self.outcome) = (None, Some(result));
    }
}
