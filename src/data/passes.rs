//! Passes over long columns: on every core, and in chunks between which cancelled work stops.
//!
//! One quick pass over a column ends soon enough by itself. Whatever makes many passes, or slow ones, takes a
//! [`Progress`]; where such a method also serves small tables, it has a twin without `try_` that takes none.

use std::cmp::Ordering;
use std::iter::TakeWhile;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use rayon::prelude::*;

use crate::error::Result;
use crate::progress::Progress;

/// Below this many values, threads cost more than they save.
pub const PARALLEL_LENGTH: usize = 50_000;
/// The fewest values that are handed to a thread.
pub const TASK_LENGTH: usize = 1 << 14;
/// Even at a microsecond a value, two cores finish a chunk this long in a fifth of a second.
pub const CHUNK_LENGTH: usize = 1 << 18;

/// The numbers below `length`, `size` at a time.
pub fn blocks(length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..length).step_by(size).map(move |start| start..length.min(start + size))
}

/// Calls `visit` on each chunk of the numbers below `length`, in order.
pub fn for_each_chunk(length: usize, progress: &Progress, mut visit: impl FnMut(Range<usize>)) -> Result<()> {
    blocks(length, CHUNK_LENGTH).try_for_each(|chunk| progress.check().map(|()| visit(chunk)))
}

/// What `f` gives for each number below `length`.
pub fn tabulate<T: Send>(length: usize, progress: &Progress, f: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
    if length < PARALLEL_LENGTH {
        return tabulate_serial(length, progress, f);
    }
    let mut values = with_capacity(length);
    // In so plain a loop the processor fetches many scattered values at once, which rayon's own collecting hinders.
    for_each_chunk(length, progress, |chunk| {
        let tasks = values.spare_capacity_mut()[..chunk.len()].par_chunks_mut(TASK_LENGTH).enumerate();
        tasks.for_each(|(task, places)| fill(places, chunk.start + task * TASK_LENGTH, &f));
        // SAFETY: the vector ended where the chunk starts, and every place of the chunk has been written.
        unsafe { values.set_len(chunk.end) };
    })?;
    Ok(values)
}

/// Not inlined, so that the compiler knows that writing to `places` changes nothing that `f` reads.
#[inline(never)]
fn fill<T>(places: &mut [MaybeUninit<T>], first: usize, f: &impl Fn(usize) -> T) {
    for (place, index) in places.iter_mut().zip(first..) {
        place.write(f(index));
    }
}

/// As [`tabulate`], on one thread and in order.
pub fn tabulate_serial<T>(length: usize, progress: &Progress, mut f: impl FnMut(usize) -> T) -> Result<Vec<T>> {
    let mut values = with_capacity(length);
    for_each_chunk(length, progress, |chunk| values.extend(chunk.map(&mut f)))?;
    Ok(values)
}

/// `f` of each value, in parallel. The pass is too quick to need cancelling.
pub fn map<S: Copy + Sync, T: Send>(values: &[S], f: impl Fn(S) -> T + Sync) -> Vec<T> {
    uninterrupted(|progress| tabulate(values.len(), progress, |row| f(values[row])))
}

pub fn count<T: Copy + Sync>(values: &[T], is_counted: impl Fn(T) -> bool + Sync) -> usize {
    let count = |values: &[T]| values.iter().filter(|&&value| is_counted(value)).count();
    // Counting is so quick that threads pay only on a longer column.
    if values.len() < CHUNK_LENGTH { count(values) } else { values.par_chunks(TASK_LENGTH).map(count).sum() }
}

/// Ends early once the work is cancelled. Whatever is made of it then must be dropped, by a check further on.
pub fn until_cancelled<I: Iterator>(
    items: I,
    progress: &Progress,
) -> TakeWhile<I, impl FnMut(&I::Item) -> bool + Clone> {
    items.take_while(|_| !progress.is_cancelled())
}

/// The result of work that fails only when it is cancelled.
pub fn uninterrupted<T>(work: impl FnOnce(&Progress) -> Result<T>) -> T {
    work(&Progress::default()).expect("nothing can cancel it")
}

/// A parallel sort that can be cancelled. No two items may be equal, or their order would depend on the threads.
pub fn sort<T: Send>(items: &mut [T], progress: &Progress, compare: impl Fn(&T, &T) -> Ordering + Sync) -> Result<()> {
    if items.len() < PARALLEL_LENGTH {
        items.sort_unstable_by(compare);
        return progress.check();
    }
    // Unwinding is the only way out of a library's sort. Begun like this, it is no panic and prints nothing.
    let compare = |a: &T, b: &T| if progress.is_cancelled() { resume_unwind(Box::new(())) } else { compare(a, b) };
    let sorted = catch_unwind(AssertUnwindSafe(|| items.par_sort_unstable_by(compare)));
    progress.check().map(|()| sorted.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// An empty vector that is about to get `length` values.
pub fn with_capacity<T>(length: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(length);
    prefer_huge_pages(values.spare_capacity_mut());
    values
}

/// The system gives out zeros without writing them, so each page is first touched by the thread that fills it.
pub fn zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    let mut zeros = vec![T::default(); length];
    prefer_huge_pages(&mut zeros);
    zeros
}

/// Filling a long column page by page spends more time in page faults than in copying.
#[cfg(target_os = "linux")]
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and this advice changes none of its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_huge_pages<T>(_: &mut [T]) {}
