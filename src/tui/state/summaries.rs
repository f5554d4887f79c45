//! The summaries of the current dataset's columns, and the work that keeps them up to date.

use std::sync::Arc;

use rayon::prelude::*;

use super::column_summary::ColumnSummary;
use crate::data::{Dataset, StoredColumn};
use crate::error::{Error, ErrorKind, Result};
use crate::progress::Progress;
use crate::tui::fits::DatasetId;
use crate::tui::worker::{Job, Latest, Waker};

/// The summaries that have been worked out, by the position of their column.
#[derive(Clone, Default)]
pub struct Summaries(Vec<Option<Arc<ColumnSummary>>>);

impl Summaries {
    /// Of every column; but of a large dataset, only of those that are in memory.
    pub fn new(data: &Dataset, progress: &Progress) -> Result<Summaries> {
        let is_large = data.is_large();
        let summary = |column: &StoredColumn| {
            if is_large && column.loaded().is_none() {
                return Ok(None);
            }
            progress.check()?;
            column.load(progress)?;
            Ok(Some(Arc::new(ColumnSummary::new(column, progress)?)))
        };
        data.columns.par_iter().map(summary).collect::<Result<_>>().map(Summaries)
    }

    pub fn get(&self, column: usize) -> Option<&ColumnSummary> {
        self.0.get(column)?.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &ColumnSummary> {
        self.0.iter().filter_map(Option::as_deref)
    }

    /// Whether the column was passed over, since it is still in its file.
    fn lacks(&self, column: usize) -> bool {
        self.0.get(column).is_some_and(Option::is_none)
    }
}

/// Keeps the summaries up with the dataset. A column of a large one is summarized when it is selected.
#[derive(Default)]
pub struct Summarizer {
    /// What is known of the dataset.
    known: Option<(DatasetId, Summaries)>,
    all: Latest<DatasetId, Summaries>,
    selected: Latest<(DatasetId, usize), Arc<ColumnSummary>>,
    /// The column whose failure has been told.
    failed: Option<usize>,
}

impl Summarizer {
    /// Gives the error, once, if the selected column cannot be read.
    pub fn refresh(&mut self, data: Option<&Arc<Dataset>>, column: usize, waker: &Waker) -> Option<Error> {
        self.known.take_if(|(known, _)| data.is_none_or(|data| *known != DatasetId::of(data)));
        let Some(data) = data else {
            self.all.rest();
            self.selected.rest();
            return None;
        };
        self.all.want(DatasetId::of(data), waker, |_| {
            let data = data.clone();
            move |progress: &Progress| Summaries::new(&data, progress)
        });
        if let (None, Some(Ok(all))) = (&self.known, self.all.answer_to(&DatasetId::of(data))) {
            self.known = Some((DatasetId::of(data), all.clone()));
        }
        let Some((_, known)) = self.known.as_mut().filter(|(_, known)| known.lacks(column)) else {
            self.selected.rest();
            return None;
        };
        self.selected.want((DatasetId::of(data), column), waker, |_| {
            let column = data.columns[column].clone();
            move |progress: &Progress| ColumnSummary::new(&column, progress).map(Arc::new)
        });
        match self.selected.answer_to(&(DatasetId::of(data), column))? {
            Ok(summary) => known.0[column] = Some(summary.clone()),
            Err(error) if error.kind == ErrorKind::Cancelled => {}
            Err(error) => return (self.failed.replace(column) != Some(column)).then(|| error.clone()),
        }
        None
    }

    pub fn summaries(&self) -> &Summaries {
        static NONE: Summaries = Summaries(Vec::new());
        self.known.as_ref().map_or(&NONE, |(_, known)| known)
    }

    pub fn job(&self) -> Option<&Job> {
        self.all.job().or(self.selected.job())
    }

    /// Stops reading the selected column. False if that is not under way.
    pub fn stop(&mut self) -> bool {
        let is_under_way = self.selected.job().is_some_and(Job::is_slow);
        if is_under_way {
            self.selected.stop();
        }
        is_under_way
    }
}
