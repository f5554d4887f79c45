//! Refuses work that would not fit in memory, before any of it is done.

use std::sync::LazyLock;

use crate::error;
use crate::error::Result;

/// The least of the machine's memory, the container's and the process's own limit.
pub static LIMIT: LazyLock<f64> = LazyLock::new(|| {
    // SAFETY: these only read settings.
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64 };
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    machine.min(address_space() as f64).min(container.unwrap_or(f64::INFINITY))
});

/// What `ulimit -v` allows.
fn address_space() -> libc::rlim_t {
    let mut own = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `own` outlives the call that fills it.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut own) };
    own.rlim_cur
}

/// glibc reserves 64 MiB of addresses for each thread's allocations, which on a server with many cores would use up
/// all that `ulimit -v` allows. This holds them to an eighth of it; it must be called before any thread starts.
pub fn share_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Ok(arenas) = i32::try_from(address_space() / (8 * (64 << 20))) {
        // SAFETY: it only changes a setting of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas.max(1)) };
    }
}

/// Fails if `what` needs so many numbers that they would take more than half of the memory, or than is left of it.
pub fn require(numbers: f64, what: impl FnOnce() -> String, instead: &str) -> Result<()> {
    const SURELY_FITS: f64 = 1e8;
    let bytes = 8.0 * numbers;
    let is_within_half = || bytes <= *LIMIT / 2.0;
    if bytes <= SURELY_FITS || (is_within_half() && is_granted(bytes as usize)) {
        return Ok(());
    }
    let (need, all) = (format!("{} would take {:.1} GB of memory", what(), bytes / 1e9), *LIMIT / 1e9);
    let share = if is_within_half() { "is left" } else { "half" };
    Err(error!("{need}, more than {share} of the {all:.1} GB there is").hint(instead))
}

/// As [`require`], for `count` values that each take the room of `width` numbers.
pub fn require_values(count: usize, width: usize) -> Result<()> {
    require(count as f64 * width as f64, || format!("working on {count} values"), "use fewer rows or columns")
}

/// Asking costs nothing, since the memory is never written.
fn is_granted(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let is_granted = room.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(room);
    is_granted
}
