//! The record of a session, and what can be told in advance of the statements in its queue.

use std::collections::VecDeque;

use super::request::{Completed, Request, Source};
use crate::engine::{ScriptStep, Topic};
use crate::error::Error;
use crate::lang::Expr;
use crate::report::Note;
use crate::tui::draft::Roles;
use crate::tui::draft::suggestion::Suggestion;
use crate::tui::fits::{DatasetId, FitFacts};
use crate::tui::worker::{Job, Latest, Snapshot, Task, Waker};

pub struct Session {
    pub(super) waker: Waker,
    pub(super) now: Checkpoint,
    /// The checkpoints for undo, oldest first, each with the bytes that it holds beyond the checkpoint after it.
    pub(super) past: VecDeque<(Checkpoint, usize)>,
    pub(super) future: Vec<Checkpoint>,
    /// The statements that are due. The first is the one that is running.
    pub(super) queue: VecDeque<Request>,
    pub(super) running: Option<Task<Completed>>,
    pub(super) roles: Roles,
    /// The fit that the roles spell, from when they are changed until it is kept.
    pub(super) draft: Option<String>,
    /// Whether the draft came first, and the roles are still to follow it.
    pub(super) is_proposed: bool,
    /// What a dataset and its response suggest for the draft.
    pub(super) responses: Latest<(DatasetId, Expr), Suggestion>,
    /// Why the marked columns need the experiment form, if they do.
    pub(super) doubts: Latest<(DatasetId, String), Option<String>>,
    pub(super) previews: Latest<(Snapshot, String), Preview>,
    /// What stands in for the current model.
    pub(super) preview: Option<Preview>,
    /// The rest of a replay that has failed or was stopped.
    pub(super) broken_off: Vec<ScriptStep>,
    /// Whether there is more to lose than opening the same file again would bring back.
    pub(super) has_own_work: bool,
}

#[derive(Clone)]
pub enum Preview {
    Fitted(Completed),
    /// Why the draft is not fitted until it is kept.
    Held(String),
    Failed(Error),
}

#[derive(Clone, Default)]
pub(super) struct Checkpoint {
    pub workspace: Snapshot,
    /// What was said about the dataset when it was made.
    pub data_notes: Vec<Note>,
    pub facts: FitFacts,
}

impl Session {
    pub fn new(waker: Waker) -> Session {
        let (now, past, future, queue, running, roles, draft, responses, previews, preview) = Default::default();
        Session {
            waker,
            now,
            past,
            future,
            queue,
            running,
            roles,
            draft,
            is_proposed: false,
            responses,
            doubts: Latest::default(),
            previews,
            preview,
            broken_off: Vec::new(),
            has_own_work: false,
        }
    }

    pub fn workspace(&self) -> &Snapshot {
        &self.now.workspace
    }

    /// Says that the current fit is not of the rows in use, if it is not.
    pub fn other_rows(&self) -> Option<&Note> {
        self.now.facts.other_rows.as_ref()
    }

    pub fn run(&mut self, request: Request) {
        self.queue.push_back(request);
    }

    pub fn draft(&self) -> Option<&str> {
        self.draft.as_deref()
    }

    /// Whether the kind of the draft is still to be decided.
    pub fn awaits_suggestion(&self) -> bool {
        self.responses.job().or(self.doubts.job()).is_some()
    }

    /// The statement that is being worked on.
    pub fn work(&self) -> Option<(&str, &Job)> {
        let job = self
            .running
            .as_ref()
            .map(|task| &task.job)
            .or(self.previews.job())
            .or(self.responses.job())
            .or(self.doubts.job())?;
        Some((self.queue.front().map(|request| request.text.as_str()).or(self.draft()).unwrap_or_default(), job))
    }

    pub fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.previews.job().is_none() && !self.awaits_suggestion()
    }

    /// Whether a call of this verb may be among the work that is under way.
    pub fn is_due(&self, verb: &str) -> bool {
        let call = format!("{verb}(");
        let draft = self.draft().filter(|_| !self.is_settled());
        self.queue.iter().map(|request| request.text.as_str()).chain(draft).any(|text| text.contains(&call))
    }

    pub fn has_statements(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a statement is due whose answer may be a popup, which would take the keys that follow it.
    pub fn may_interrupt(&self) -> bool {
        self.queue.iter().any(|request| !matches!(request.topic, Some(Topic::Data | Topic::Fitting)))
    }

    pub fn may_write(&self) -> bool {
        self.queue.iter().any(|request| request.topic == Some(Topic::Saving))
    }

    pub fn may_change_data(&self) -> bool {
        self.queue.iter().any(|request| request.topic != Some(Topic::Fitting))
    }

    pub fn may_change_roles(&self) -> bool {
        (self.is_proposed && !self.is_settled())
            || self.queue.iter().any(|request| !matches!(request.source, Source::Draft))
    }
}
