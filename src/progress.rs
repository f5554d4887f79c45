//! Long work says how far it is, and learns that it is cancelled.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Error, ErrorKind, Result};
use crate::report::Report;

#[derive(Debug, Default)]
pub struct Progress {
    cancelled: Arc<AtomicBool>,
    label: Mutex<String>,
    done: AtomicUsize,
    total: AtomicUsize,
    partial: Mutex<Option<Arc<Report>>>,
}

impl Progress {
    /// For one of many parts of a job: it is cancelled with the job, and its stages are not shown.
    pub fn quiet(&self) -> Progress {
        Progress { cancelled: self.cancelled.clone(), ..Progress::default() }
    }

    /// Starts a stage of `total` units of work; 0 means that their number is not known.
    pub fn stage(&self, label: impl Into<String>, total: usize) {
        *self.label.lock().unwrap_or_else(PoisonError::into_inner) = label.into();
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    /// Counts finished units, and fails once the work is cancelled.
    pub fn advance(&self, units: usize) -> Result<()> {
        self.done.fetch_add(units, Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::new("cancelled").kind(ErrorKind::Cancelled)) } else { Ok(()) }
    }

    /// Offers what there is of the result so far.
    pub fn publish(&self, report: Report) {
        *self.partial.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(report));
    }

    pub fn partial(&self) -> Option<Arc<Report>> {
        self.partial.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// The stage's label, and the share of it that is done where that is known.
    pub fn status(&self) -> (String, Option<f64>) {
        let total = self.total.load(Relaxed);
        let share = (total > 0).then(|| (self.done.load(Relaxed) as f64 / total as f64).min(1.0));
        (self.label.lock().unwrap_or_else(PoisonError::into_inner).clone(), share)
    }
}
