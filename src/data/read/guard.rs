//! Running a library on a file that may be damaged.
//!
//! The libraries trust the lengths in a file: a wrong one makes them panic, or ask for more memory than there is, which
//! would end the process. So they run on threads of their own, where a panic prints nothing and becomes an error. A
//! thread that asks for absurdly much memory cannot be unwound from inside the allocator; it is left asleep there.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::OnceCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use crate::error;
use crate::error::{Error, Result};
use crate::num::memory;
use crate::progress::Progress;

/// One allocation may take this much, and this many times the size of the file on top, since a column of one
/// value shrinks a thousandfold.
const ALWAYS_ALLOWED: usize = 256 << 20;
const ALLOWED_PER_BYTE: usize = 1024;

struct Guard {
    most_bytes: usize,
    is_tripped: AtomicBool,
    progress: Progress,
}

thread_local! {
    static GUARD: OnceCell<Arc<Guard>> = const { OnceCell::new() };
}

/// The result of `work` on a file of `len` bytes. Parallel iterators within it are guarded too.
pub fn run<T: Send + 'static>(
    len: usize,
    progress: &Progress,
    work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    const STACK_BYTES: usize = 16 << 20;
    const POLL: Duration = Duration::from_millis(20);
    const STEPS: usize = 1000;
    silence_panics();
    let most_bytes = ALWAYS_ALLOWED + (ALLOWED_PER_BYTE * len).min(*memory::LIMIT as usize / 2);
    let guard = Arc::new(Guard { most_bytes, is_tripped: AtomicBool::new(false), progress: Progress::default() });
    let (for_threads, for_work, (sender, receiver)) = (guard.clone(), guard.clone(), mpsc::channel());
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(rayon::current_num_threads())
        .stack_size(STACK_BYTES)
        .start_handler(move |_| GUARD.with(|slot| drop(slot.set(for_threads.clone()))))
        .build()
        .map_err(|cause| error!("no thread could be started ({cause})"))?;
    pool.spawn(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(|| work(&for_work.progress))))));
    let label = progress.status().0;
    let outcome = loop {
        match receiver.recv_timeout(POLL) {
            Ok(Ok(outcome)) => break outcome,
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => {
                let error = error!("the file is damaged, or holds a kind of column that cannot be read");
                break Err(error.hint("copy it again, or save it with plain types or in another format"));
            }
            Err(_) if guard.is_tripped.load(Relaxed) => break Err(damaged("it claims more data than it can hold")),
            Err(_) => {}
        }
        let share = guard.progress.status().1;
        progress.stage(&label, share.map_or(0, |_| STEPS));
        if let Err(cancelled) = progress.advance((share.unwrap_or(0.0) * STEPS as f64) as usize) {
            break Err(cancelled);
        }
    };
    guard.progress.cancel();
    outcome
}

/// The error for what a library, or a check of ours, found wrong with a file.
pub fn damaged(cause: impl ToString) -> Error {
    const LONGEST: usize = 120;
    let cause: String = cause.to_string().lines().next().unwrap_or_default().chars().take(LONGEST).collect();
    error!("the file is damaged or cut short ({cause})").hint("copy or save it again")
}

fn is_guarded() -> bool {
    GUARD.try_with(|guard| guard.get().is_some()).unwrap_or(false)
}

fn silence_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !is_guarded() {
                usual(panic);
            }
        }));
    });
}

/// The system's allocator, with an eye on the large requests of guarded threads.
struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: each call either goes to `System` as it is, or never returns.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        watch(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        watch(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        watch(size, || unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

#[inline]
fn watch(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size <= ALWAYS_ALLOWED {
        return allocate();
    }
    let Some(guard) = GUARD.try_with(|guard| guard.get().cloned()).ok().flatten() else { return allocate() };
    if let Some(memory) = (size <= guard.most_bytes).then(allocate).filter(|memory| !memory.is_null()) {
        return memory;
    }
    guard.is_tripped.store(true, Relaxed);
    loop {
        thread::sleep(Duration::MAX);
    }
}
