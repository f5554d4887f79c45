//! How much memory there is: threads and their stacks are sized by it, and work that would not fit is refused at once.

use std::path::Path;
use std::sync::LazyLock;

use crate::error;
use crate::error::Result;

/// The least of the machine's memory, the container's and the process's own limit.
pub static LIMIT: LazyLock<f64> = LazyLock::new(|| {
    // SAFETY: these only read settings.
    let machine = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64 };
    group_limits().into_iter().fold(machine.min(address_space() as f64), f64::min)
});

/// The memory limits of the control groups that hold this process, as a container or a batch job does.
fn group_limits() -> Vec<f64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let paths =
        groups.lines().filter_map(|line| line.split_once(":/")).flat_map(|(_, path)| Path::new(path).ancestors());
    let root = Path::new("/sys/fs/cgroup");
    // Versions 1 and 2 of cgroups keep the limit in different files.
    let files = paths.flat_map(|path| {
        [root.join(path).join("memory.max"), root.join("memory").join(path).join("memory.limit_in_bytes")]
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).collect()
}

/// What `ulimit -v` and `ulimit -d` allow. Both count a thread's whole stack, used or not.
fn address_space() -> usize {
    let limit = |resource| {
        let mut own = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `own` outlives the call that fills it.
        unsafe { libc::getrlimit(resource, &mut own) };
        if own.rlim_cur == libc::RLIM_INFINITY { usize::MAX } else { own.rlim_cur as usize }
    };
    limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA))
}

/// The stack of a thread that runs statements, where nothing limits it.
pub const FULL_STACK: usize = 256 << 20;

/// The stack of a thread that runs statements. The parser accepts only syntax trees that can be walked in so much.
pub fn stack_bytes() -> usize {
    const LEAST: usize = 8 << 20;
    /// Keys typed ahead can have a dozen such threads run at once, which then take a third of the addresses.
    const SHARES: usize = 36;
    static BYTES: LazyLock<usize> = LazyLock::new(|| (address_space() / SHARES).clamp(LEAST, FULL_STACK));
    *BYTES
}

/// How many threads parallel work may have, if addresses are limited. Each has stacks and buffers in several pools.
pub fn most_threads() -> Option<usize> {
    const BYTES_A_THREAD: usize = 256 << 20;
    Some(address_space()).filter(|&bytes| bytes < usize::MAX).map(|bytes| (bytes / BYTES_A_THREAD).max(1))
}

/// Whether this thread's last failure was a refusal of memory, on which Rust aborts.
pub fn was_refused() -> bool {
    std::io::Error::last_os_error().kind() == std::io::ErrorKind::OutOfMemory
}

/// What to say when memory has been refused.
pub fn shortage() -> String {
    match address_space() {
        usize::MAX => "yhat ran out of memory".into(),
        bytes => format!("yhat ran out of memory: `ulimit` allows it {} MB", bytes / 1_000_000),
    }
}

/// Has long vectors go back to the system as they are freed, for a process whose work passes from thread to thread.
/// Each thread's arena would otherwise keep what that thread has freed, and the peak would grow with every arena.
pub fn return_freed_vectors() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call only changes a setting of the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// Suits glibc's allocator to the work. Call this before any thread starts.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: the call only changes a setting of the allocator.
        let set = |setting, value| unsafe { libc::mallopt(setting, value) };
        // An iterative fit frees its matrices and asks for them again. Handing them back to the system each time costs
        // up to a quarter of the fit.
        set(libc::M_MMAP_THRESHOLD, 16 << 20);
        set(libc::M_TRIM_THRESHOLD, 64 << 20);
        // Each thread's arena reserves 64 MiB of addresses, which on a server with many cores would use up all that
        // `ulimit -v` allows. This holds them to an eighth of it.
        if let Ok(arenas) = i32::try_from(address_space() / (8 * (64 << 20))) {
            set(libc::M_ARENA_MAX, arenas.max(1));
        }
    }
}

/// Fails if `what` needs so many numbers that they would take more than half of the memory, or than is left of it.
pub fn require(numbers: f64, what: impl FnOnce() -> String, instead: &str) -> Result<()> {
    const SURELY_FITS: f64 = 1e7;
    let bytes = 8.0 * numbers;
    let is_within_half = || bytes <= *LIMIT / 2.0;
    if bytes <= SURELY_FITS || (is_within_half() && is_granted(bytes as usize)) {
        return Ok(());
    }
    let need = format!("{} would take {:.1} GB of memory", what(), bytes / 1e9);
    let all = *LIMIT / 1e9;
    let share = if is_within_half() { "is left" } else { "half" };
    Err(error!("{need}, more than {share} of the {all:.1} GB there is").hint(instead))
}

/// As [`require`], for `count` values that each take the room of `width` numbers.
pub fn require_values(count: usize, width: usize) -> Result<()> {
    require(count as f64 * width as f64, || format!("working on {count} values"), "use fewer rows or columns")
}

/// Whether the allocator grants so many bytes. Asking costs nothing, since the memory is never written.
fn is_granted(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let is_granted = room.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(room);
    is_granted
}
