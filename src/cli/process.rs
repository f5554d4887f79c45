//! Suits the process to the limits that a shared server sets, and ends a run without the workbench tidily.

use std::io::{self, Write};
use std::num::NonZero;
use std::thread;

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, exit, register};

use crate::engine::{abandon_writes, abandon_writes_in_haste};
use crate::error;
use crate::error::{Error, Result};
use crate::num::memory;

/// Runs `work` with the stack that statements need, and with `threads` for parallel work if the limits allow so many.
/// No other thread may have started before this call.
pub fn run<T: Send + 'static>(threads: Option<usize>, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    memory::tune_allocator();
    // A write past `ulimit -f` then fails like any other, where the signal would end the process.
    // SAFETY: no handler is installed.
    unsafe { libc::signal(SIGXFSZ, libc::SIG_IGN) };
    limit_threads(threads)?;
    let thread = thread::Builder::new().stack_size(memory::stack_bytes()).spawn(work).map_err(no_thread)?;
    let outcome = thread.join().map_err(|_| error!("a fault in yhat"));
    // A cancelled write may not have noticed yet.
    abandon_writes();
    outcome
}

fn limit_threads(wanted: Option<usize>) -> Result<()> {
    let usual = || {
        let set = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse::<NonZero<usize>>().ok());
        set.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
    };
    let threads = match (wanted, memory::most_threads()) {
        (None, None) => return Ok(()),
        (_, most) => wanted.unwrap_or_else(usual).min(most.unwrap_or(usize::MAX)),
    };
    // The library that reads Parquet has a pool of its own, and no other way to size it.
    // SAFETY: no other thread runs yet.
    unsafe { std::env::set_var("POLARS_MAX_THREADS", threads.to_string()) };
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(no_thread)
}

fn no_thread(cause: impl std::fmt::Display) -> Error {
    error!("cannot start a thread: {cause}").hint("try --threads 1, or a higher `ulimit -v` or `ulimit -u`")
}

/// Has a signal remove unfinished files before it ends the process, and makes a lack of memory an ordinary error.
pub fn end_tidily() -> Result<()> {
    let ending = [SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGXCPU].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(ending)?;
    let listen = move || {
        if let Some(signal) = signals.forever().next() {
            abandon_writes();
            emulate_default_handler(signal).ok();
        }
    };
    thread::Builder::new().spawn(listen).map_err(no_thread)?;
    let message = format!("error: {}\n hint: use fewer rows or columns, or more memory\n", memory::shortage());
    let on_abort = move || {
        let is_out_of_memory = memory::was_refused();
        abandon_writes_in_haste();
        if is_out_of_memory {
            io::stderr().write_all(message.as_bytes()).ok();
            exit(1);
        }
        emulate_default_handler(SIGABRT).ok();
    };
    // SAFETY: the process raises this itself when memory is refused, from outside the allocator, and it ends within
    // the handler.
    unsafe { register(SIGABRT, on_abort) }?;
    Ok(())
}

/// As SIGHUP is under `nohup`, and SIGINT in a script's background job.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: `action` is plain data, and outlives the call that fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
