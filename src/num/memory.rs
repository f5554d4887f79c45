//! Refuses work that would not fit in memory, before any of it is done.

use std::sync::LazyLock;

use crate::error;
use crate::error::Result;

/// The least of the machine's memory, the container's and the process's own limit.
static LIMIT: LazyLock<f64> = LazyLock::new(|| {
    let mut own = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: these only read settings, and `own` outlives the call that fills it.
    let machine = unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut own);
        libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64
    };
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    machine.min(own.rlim_cur as f64).min(container.unwrap_or(f64::INFINITY))
});

/// Fails if `what` needs so many numbers that they would take more than half of the memory.
pub fn require(numbers: f64, what: impl FnOnce() -> String, instead: &str) -> Result<()> {
    const SURELY_FITS: f64 = 1e8;
    let bytes = 8.0 * numbers;
    if bytes <= SURELY_FITS || bytes <= *LIMIT / 2.0 {
        return Ok(());
    }
    Err(error!("{} would take {:.1} GB of memory, of which there is {:.1} GB", what(), bytes / 1e9, *LIMIT / 1e9)
        .hint(instead))
}
