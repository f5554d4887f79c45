//! Work off the screen thread. Each task has a thread of its own, so one that cannot be interrupted can be abandoned.

use std::any::Any;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::engine::Workspace;
use crate::error;
use crate::error::{Error, ErrorKind, Result};
use crate::num::memory;
use crate::progress::Progress;
use crate::tui::event::Event;

/// Work that ends sooner seems instant, and showing its progress would be a flicker.
const NOTICEABLE: Duration = Duration::from_millis(90);

/// Tells the screen thread that a task has ended.
pub type Waker = Sender<Event>;

/// What can be seen of a task from outside.
pub struct Job {
    pub progress: Arc<Progress>,
    pub started: Instant,
}

impl Job {
    pub fn is_slow(&self) -> bool {
        self.started.elapsed() >= NOTICEABLE
    }
}

/// Work on a thread of its own. Dropping the task cancels the work.
pub struct Task<T> {
    pub job: Job,
    result: Receiver<Result<T>>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(waker: &Waker, work: impl FnOnce(&Progress) -> Result<T> + Send + 'static) -> Task<T> {
        let progress = Arc::new(Progress::default());
        let (sender, result) = mpsc::channel();
        let waker = waker.clone();
        // Nobody may be listening any more, which is no fault.
        let finish = move |outcome| {
            sender.send(outcome).ok();
            waker.send(Event::Woken).ok();
        };
        let watched = progress.clone();
        let fail = finish.clone();
        let run = move || {
            finish(catch_unwind(AssertUnwindSafe(|| work(&watched))).unwrap_or_else(|panic| Err(fault(&*panic))))
        };
        if let Err(error) = spawn(memory::stack_bytes(), run) {
            fail(Err(Error::from(error).within("cannot start a thread")));
        }
        Task { job: Job { progress, started: Instant::now() }, result }
    }

    pub fn finished(&self) -> Option<Result<T>> {
        self.result.try_recv().ok()
    }

    pub fn finished_within(&self, patience: Duration) -> Option<Result<T>> {
        self.result.recv_timeout(patience).ok()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.job.progress.cancel();
    }
}

/// Starts a thread that nobody joins. It does not end until it has been detached: glibc's `pthread_detach` reads the
/// thread's record after letting go of it, and a stack as large as this is unmapped, record and all, at the thread's end.
fn spawn(stack_bytes: usize, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let (attached, until_detached) = mpsc::channel::<()>();
    drop(thread::Builder::new().stack_size(stack_bytes).spawn(move || {
        give_way();
        work();
        until_detached.recv().ok();
    })?);
    drop(attached);
    Ok(())
}

/// Lets the screen go first when every core is busy. The pools that this thread starts inherit its priority.
fn give_way() {
    const NICENESS: i32 = 4;
    // Only on Linux does a thread have a priority of its own.
    if cfg!(target_os = "linux") {
        // SAFETY: `nice` takes no pointer, and if it fails the priority stays as it was.
        unsafe { libc::nice(NICENESS) };
    }
}

fn fault(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    error!("a fault in yhat: {}", message.unwrap_or("no cause is known")).hint("your work is as it was")
}

/// The answer to a question that keeps changing. The old answer stays until the new one is there, and a task is
/// started only when the one before has stopped, so that a held key cannot pile them up.
pub struct Latest<K, T> {
    done: Option<(K, Result<T>)>,
    running: Option<(K, Task<T>)>,
    is_fresh: bool,
}

impl<K, T> Default for Latest<K, T> {
    fn default() -> Self {
        Latest { done: None, running: None, is_fresh: true }
    }
}

impl<K: PartialEq, T: Send + 'static> Latest<K, T> {
    /// Asks the question `key`; to be called again whenever a task has ended. `work` is made only if it is needed.
    pub fn want<W>(&mut self, key: K, waker: &Waker, work: impl FnOnce(&K) -> W)
    where
        W: FnOnce(&Progress) -> Result<T> + Send + 'static,
    {
        if let Some(result) = self.running.as_ref().and_then(|(_, task)| task.finished())
            && let Some((asked, task)) = self.running.take()
            && !task.job.progress.is_cancelled()
        {
            self.done = Some((asked, result));
        }
        self.is_fresh = self.done.as_ref().is_some_and(|(asked, _)| *asked == key);
        match &self.running {
            Some((asked, task)) if *asked != key => task.job.progress.cancel(),
            None if !self.is_fresh => {
                let task = Task::start(waker, work(&key));
                self.running = Some((key, task));
            }
            _ => {}
        }
    }

    /// Abandons the task. Its question counts as failed until after the next [`rest`](Latest::rest).
    pub fn stop(&mut self) {
        if let Some((key, _)) = self.running.take_if(|_| !self.is_fresh) {
            let stopped = Error::new("Stopped").hint("it starts again when you come back to this view");
            self.done = Some((key, Err(stopped.kind(ErrorKind::Cancelled))));
        }
    }

    /// Stops asking.
    pub fn rest(&mut self) {
        self.done.take_if(|(_, result)| result.as_ref().is_err_and(|error| error.kind == ErrorKind::Cancelled));
        self.running.iter().for_each(|(_, task)| task.job.progress.cancel());
        self.is_fresh = true;
    }

    /// Abandons the task, and takes `answer` for its answer.
    pub fn give_up(&mut self, key: K, answer: T) {
        *self = Latest { done: Some((key, Ok(answer))), ..Latest::default() };
    }

    /// The last answer, which may be to an older question.
    pub fn last(&self) -> Option<&Result<T>> {
        self.done.as_ref().map(|(_, result)| result)
    }

    pub fn answer_to(&self, key: &K) -> Option<&Result<T>> {
        self.done.as_ref().filter(|(asked, _)| asked == key).map(|(_, result)| result)
    }

    /// The work that the answer is waiting for.
    pub fn job(&self) -> Option<&Job> {
        self.running.as_ref().filter(|_| !self.is_fresh).map(|(_, task)| &task.job)
    }
}

/// A workspace that is equal only to its own clones, and that is freed on another thread: it may hold gigabytes.
#[derive(Clone, Default)]
pub struct Snapshot(Arc<Workspace>);

impl From<Workspace> for Snapshot {
    fn from(workspace: Workspace) -> Snapshot {
        Snapshot(Arc::new(workspace))
    }
}

impl Deref for Snapshot {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Snapshot) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some(workspace) = Arc::get_mut(&mut self.0).map(std::mem::take) {
            // Keys typed ahead start many of these threads at once, and freeing a syntax tree takes far less stack
            // than evaluating it. Without a thread the workspace is freed here after all.
            spawn(memory::stack_bytes() / 16, move || drop(workspace)).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let (waker, events) = mpsc::channel();
        let task: Task<()> = Task::start(&waker, |_| panic!("out of bounds"));
        events.recv().unwrap();
        assert_eq!(task.finished().unwrap().unwrap_err().cause, "a fault in yhat: out of bounds");
    }

    #[test]
    fn a_newer_question_stops_the_older_and_the_old_answer_stays_meanwhile() {
        let (waker, events) = mpsc::channel();
        let mut latest = Latest::default();
        let mut ask = |number: u8, waits| {
            if waits {
                events.recv().unwrap();
            }
            let endless = number == 2;
            latest.want(number, &waker, |_| {
                move |progress: &Progress| {
                    while endless && !progress.is_cancelled() {
                        thread::yield_now();
                    }
                    Ok(number)
                }
            });
            latest.last().cloned().map(Result::unwrap)
        };
        let answers = [ask(1, false), ask(1, true), ask(2, false), ask(3, false), ask(3, true), ask(3, true)];
        assert_eq!(answers, [None, Some(1), Some(1), Some(1), Some(1), Some(3)]);
    }
}
