//! The cells in sight of a large dataset, which are read on their own while their columns stay in the files.

use std::ops::Range;
use std::sync::Arc;

use crate::data::{Dataset, Rows, Values};
use crate::error::Error;
use crate::progress::Progress;
use crate::tui::fits::DatasetId;
use crate::tui::worker::{Job, Latest, Waker};

/// Rows and columns are read in whole steps, so that most scrolling reads nothing.
const ROW_STEP: usize = 256;
const COLUMN_STEP: usize = 64;

#[derive(PartialEq)]
struct Window {
    data: DatasetId,
    rows: Vec<usize>,
    columns: Range<usize>,
}

#[derive(Default)]
pub struct Glimpse {
    cells: Latest<Arc<Window>, (Arc<Window>, Dataset)>,
}

impl Glimpse {
    /// Asks for the columns from `left` on, in the rows that have the places `in_sight` of the `order`.
    pub fn want(&mut self, data: &Arc<Dataset>, order: &Rows, in_sight: Range<usize>, left: usize, waker: &Waker) {
        if !data.is_large() {
            return self.rest();
        }
        // Sorted rows lie all over the files, and each may cost the reading of a group.
        let step = if matches!(order, Rows::All(_)) { ROW_STEP } else { 1 };
        let places = in_sight.start / step * step..in_sight.end.next_multiple_of(step).min(data.rows());
        let first = left / COLUMN_STEP * COLUMN_STEP;
        let columns = first.min(data.columns.len())..data.columns.len().min(first + 2 * COLUMN_STEP);
        let window =
            Window { data: DatasetId::of(data), rows: places.map(|place| order.get(place)).collect(), columns };
        self.cells.want(Arc::new(window), waker, |window| {
            let window = window.clone();
            let data = data.with_columns(data.columns[window.columns.clone()].to_vec());
            move |progress: &Progress| {
                let cells = data.excerpt(&window.rows.iter().copied().collect(), progress)?;
                Ok((window, cells))
            }
        });
    }

    /// None until these cells have been read.
    pub fn values(&self, data: &Arc<Dataset>, column: usize, rows: &Rows) -> Option<Values> {
        let (window, cells) = self.cells.last()?.as_ref().ok().filter(|own| own.0.data == DatasetId::of(data))?;
        let values = &cells.columns.get(column.checked_sub(window.columns.start)?)?.loaded()?.values;
        let places: Option<Rows> = rows.iter().map(|row| window.rows.iter().position(|&own| own == row)).collect();
        Some(values.take(&places?))
    }

    pub fn failure(&self) -> Option<&Error> {
        self.cells.last()?.as_ref().err().filter(|_| self.job().is_none())
    }

    pub fn job(&self) -> Option<&Job> {
        self.cells.job()
    }

    pub fn stop(&mut self) {
        self.cells.stop();
    }

    pub fn rest(&mut self) {
        *self = Glimpse::default();
    }
}
