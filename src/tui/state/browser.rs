//! The search that the step browser shows, and the place in it.

use std::sync::{Arc, Weak};

use super::search::Search;
use crate::report::Report;
use crate::tui::cursor::Cursor;
use crate::tui::fits::DatasetId;

#[derive(Default)]
pub struct Browser {
    pub search: Option<Search>,
    pub step: Cursor,
    /// The place among the step's candidates, while the keys go to them.
    pub candidate: Option<Cursor>,
    /// Whether a key has started a search that has shown nothing yet.
    pub is_awaited: bool,
    /// Whether Diagnostics is out of sight, so that the browser must draw the residuals itself.
    pub is_alone: bool,
    /// The draft that the browser made last.
    pub(super) proposal: Option<String>,
    /// The report of the current model and the current data, as the browser last saw them.
    pub(super) seen: (Weak<Report>, Option<DatasetId>),
}

impl Browser {
    pub fn has_view(&self) -> bool {
        self.search.is_some() || self.is_awaited
    }

    pub(super) fn show(&mut self, search: Search) {
        if self.search.as_ref().is_none_or(|old| !Arc::ptr_eq(&old.report, &search.report)) {
            (self.step.at, self.candidate, self.is_awaited) = (search.home(), None, false);
            self.search = Some(search);
        }
    }
}
