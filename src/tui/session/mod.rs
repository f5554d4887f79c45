//! The analysis: its workspace, and the statements that wait their turn to change it.

pub mod autosave;
mod drafting;
pub mod fits;
mod history;
mod replay;
mod request;

use std::collections::VecDeque;
use std::sync::Arc;

pub use drafting::Preview;
pub use request::{Ran, Request, Source};

use crate::engine::{Step, Topic, Workspace};
use crate::error::Result;
use crate::lang::Expr;
use crate::progress::Progress;
use crate::report::Note;
use crate::tui::desk::Which;
use crate::tui::draft::Roles;
use crate::tui::draft::judgement::Judgement;
use crate::tui::worker::{Job, Latest, Snapshot, Task, Waker};
use history::State;

pub struct Session {
    waker: Waker,
    now: State,
    /// The oldest first, each with the bytes that it holds beyond the state after it.
    past: VecDeque<(State, usize)>,
    future: Vec<State>,
    /// The first of these is the one that is running.
    queue: VecDeque<Request>,
    running: Option<Task<Ran>>,
    roles: Roles,
    /// The fit that the roles spell, from when they are changed until it is kept.
    draft: Option<String>,
    /// Whether the draft came first, and the roles are still to follow it.
    is_proposed: bool,
    /// What a dataset and its response suggest for the draft.
    responses: Latest<(Which, Expr), Judgement>,
    previews: Latest<(Snapshot, String), Preview>,
    /// What stands in for the current model.
    preview: Option<Preview>,
    /// The rest of a replay that has failed or was stopped.
    broken_off: Vec<Step>,
    /// Whether there is more to lose than opening the same file again would bring back.
    has_own_work: bool,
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
            previews,
            preview,
            broken_off: Vec::new(),
            has_own_work: false,
        }
    }

    /// Keeps what would be lost with requests that will not run.
    fn abandon<'a>(&mut self, requests: impl Iterator<Item = &'a Request> + Clone) {
        let steps: Vec<Step> = requests.clone().filter_map(Request::replayed).cloned().collect();
        if !steps.is_empty() {
            self.break_off(steps);
        }
        if requests.into_iter().any(|request| matches!(request.source, Source::Draft)) {
            self.change_roles(|_| {});
        }
    }

    pub fn workspace(&self) -> &Snapshot {
        &self.now.workspace
    }

    /// Says that the current fit is not of the rows in use, if it is not.
    pub fn other_rows(&self) -> Option<&Note> {
        self.now.traits.other_rows.as_ref()
    }

    pub fn run(&mut self, request: Request) {
        self.queue.push_back(request);
    }

    /// Starts whatever is due, and returns a statement that has ended. To be called until there is none.
    pub fn advance(&mut self) -> Option<(Request, Result<Ran>)> {
        self.judge_response();
        let Some(text) = self.queue.front().map(|request| request.text.clone()) else {
            self.follow_draft();
            return None;
        };
        if self.running.is_none() && self.previews.job().is_some() {
            // A draft that is being fitted when it is kept is not fitted twice.
            match self.queue[0].source {
                Source::Draft => self.want_preview(text.clone()),
                _ => self.previews.rest(),
            }
        }
        let result = match (&self.running, self.previews.answer_to(&(self.workspace().clone(), text.clone()))) {
            (Some(task), _) => task.finished()?,
            (None, _) if self.previews.job().is_some() => return None,
            (None, Some(Ok(Preview::Fitted(ran)))) => Ok(ran.clone()),
            (None, _) => {
                let workspace = self.workspace().clone();
                let step = self.queue[0].replayed().cloned().unwrap_or_else(|| Step::new(text));
                let run =
                    move |progress: &Progress| Workspace::clone(&workspace).advance(&step, progress).map(Ran::from);
                self.running = Some(Task::start(&self.waker, run));
                return None;
            }
        };
        self.running = None;
        let request = self.queue.pop_front()?;
        match &result {
            Ok(ran) => self.adopt(ran, &request),
            Err(_) => {
                let following: Vec<_> = std::iter::from_fn(|| self.queue.pop_front_if(|next| next.follows)).collect();
                self.abandon([&request].into_iter().chain(&following));
            }
        }
        Some((request, result))
    }

    /// Abandons all work. Returns whether there was any.
    pub fn cancel(&mut self) -> bool {
        let was_working = !self.is_settled();
        self.running = None;
        let queue = std::mem::take(&mut self.queue);
        self.abandon(queue.iter());
        if was_working && let Some(draft) = self.draft.clone() {
            let key = (self.workspace().clone(), draft);
            if self.previews.answer_to(&key).is_none() {
                self.previews.give_up(key, Preview::Held("The fit was stopped.".into()));
            }
        }
        was_working
    }

    /// The statement that is being worked on.
    pub fn work(&self) -> Option<(&str, &Job)> {
        let job = self.running.as_ref().map(|task| &task.job).or(self.previews.job()).or(self.responses.job())?;
        Some((self.queue.front().map(|request| request.text.as_str()).or(self.draft()).unwrap_or_default(), job))
    }

    pub fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.previews.job().is_none() && !self.is_judging()
    }

    /// Whether a call of this verb may be among the work that is under way.
    pub fn is_due(&self, verb: &str) -> bool {
        let (call, draft) = (format!("{verb}("), self.draft().filter(|_| !self.is_settled()));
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

fn same<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}
