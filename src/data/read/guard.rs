//! Running a library on a file that may be damaged.
//!
//! The libraries trust the lengths in a file. A wrong one may make them ask for more memory than there is, which would
//! end the process, so each reader first holds such lengths against the size of the file. Any other damage may make
//! them panic, so they run on threads of their own, where a panic prints nothing and becomes an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::time::Duration;

use crate::error;
use crate::error::{Error, Result};
use crate::progress::Progress;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The result of `work`, whose parallel iterators are guarded too. Cancelling does not wait for the library.
pub fn run<T: Send + 'static>(
    progress: &Progress,
    work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    const STACK_BYTES: usize = 16 << 20;
    const POLL: Duration = Duration::from_millis(20);
    const STEPS: usize = 1000;
    silence_panics();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(rayon::current_num_threads())
        .stack_size(STACK_BYTES)
        .start_handler(|_| IS_GUARDED.set(true))
        .build()
        .map_err(|cause| error!("no thread could be started ({cause})"))?;
    let own = Arc::new(progress.quiet());
    let for_work = own.clone();
    let (sender, receiver) = mpsc::channel();
    pool.spawn(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(|| work(&for_work))))));
    let label = progress.status().0;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(Ok(outcome)) => return outcome,
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => {
                let error = error!("the file is damaged, or holds a kind of column that cannot be read");
                return Err(error.hint("copy it again, or save it with plain types or in another format"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let share = own.status().1;
        progress.stage(&label, share.map_or(0, |_| STEPS));
        progress.advance((share.unwrap_or(0.0) * STEPS as f64) as usize)?;
    }
}

/// The error for what a library, or a check of ours, found wrong with a file.
pub fn damaged(cause: impl ToString) -> Error {
    const LONGEST: usize = 120;
    let cause: String = cause.to_string().lines().next().unwrap_or_default().chars().take(LONGEST).collect();
    error!("the file is damaged or cut short ({cause})").hint("copy or save it again")
}

/// A size that a file `claims`, unless it is negative or more than the `most` that the file could hold.
pub fn require_within(claims: impl TryInto<usize>, most: usize) -> Result<usize> {
    claims.try_into().ok().filter(|&size| size <= most).ok_or_else(overclaimed)
}

pub fn overclaimed() -> Error {
    damaged("it claims more data than it can hold")
}

fn silence_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
}
