//! The analysis: its workspace, and the statements that wait their turn to change it.

mod drafting;
mod history;
mod queue;
mod replay;
mod request;

pub use queue::{Preview, Session};
pub use request::{Completed, Request, Source};

use crate::engine::{ScriptStep, Workspace};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;
use crate::tui::worker::Task;

impl Session {
    /// Keeps what would be lost with requests that will not run.
    fn abandon<'a>(&mut self, requests: impl Iterator<Item = &'a Request> + Clone) {
        let steps: Vec<ScriptStep> = requests.clone().filter_map(Request::replayed).cloned().collect();
        if !steps.is_empty() {
            self.break_off(steps);
        }
        if requests.into_iter().any(|request| matches!(request.source, Source::Draft)) {
            self.change_roles(|_| {});
        }
    }

    /// Starts whatever is due, and returns a statement that has ended. To be called until there is none.
    pub fn advance(&mut self) -> Option<(Request, Result<Completed>)> {
        self.follow_suggestion();
        self.follow_doubt();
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
            (None, Some(Ok(Preview::Fitted(completed)))) => Ok(completed.clone()),
            (None, _) => {
                let workspace = self.workspace().clone();
                let step = self.queue[0].replayed().cloned().unwrap_or_else(|| ScriptStep::new(text));
                let run = move |progress: &Progress| {
                    let outcome = Workspace::clone(&workspace).advance(&step, progress)?;
                    if outcome.output.is_some() {
                        let error = error!("standard output is the workbench's screen");
                        return Err(error.hint("name a file, as in write(\"data.csv\")"));
                    }
                    Ok(Completed::from(outcome))
                };
                self.running = Some(Task::start(&self.waker, run));
                return None;
            }
        };
        self.running = None;
        let request = self.queue.pop_front()?;
        match &result {
            Ok(completed) => self.adopt(completed, &request),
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
}
