//! The order in which the grid shows its rows. It is worked out on a worker, and changes nothing but the view.

use std::sync::Arc;

use crate::data::reshape::ordering;
use crate::data::{Dataset, Rows};
use crate::progress::Progress;
use crate::tui::fits::DatasetId;
use crate::tui::state::State;
use crate::tui::worker::{Job, Latest};

#[derive(Clone, PartialEq)]
struct Key {
    column: String,
    descends: bool,
    /// Other data with a column of that name starts unsorted.
    origin: u64,
}

#[derive(Default)]
pub struct Sorting {
    key: Option<Key>,
    orders: Latest<(DatasetId, Key), (DatasetId, Rows)>,
}

impl Sorting {
    /// Sorts upwards by the selected column, then downwards, and then not at all.
    pub fn turn(&mut self, state: &State) {
        let Some((data, column)) = state.data().zip(state.selected_column()) else { return };
        let key = |descends| Some(Key { column: column.name().into(), descends, origin: data.origin });
        self.key = match self.descends(column.name()) {
            None => key(false),
            Some(false) => key(true),
            Some(true) => None,
        };
    }

    /// `None` unless the rows are sorted by this column.
    pub fn descends(&self, column: &str) -> Option<bool> {
        self.key.as_ref().filter(|key| key.column == column).map(|key| key.descends)
    }

    pub fn refresh(&mut self, state: &State, is_in_sight: bool) {
        let sorted =
            self.key.as_ref().zip(state.data()).and_then(|(key, data)| {
                Some((key, data, data.find(&key.column).filter(|_| data.origin == key.origin)?))
            });
        match sorted {
            None => *self = Sorting::default(),
            Some(_) if !is_in_sight => self.orders.rest(),
            Some((key, data, column)) => self.orders.want((DatasetId::of(data), key.clone()), &state.waker, |_| {
                let which = DatasetId::of(data);
                let column = column.clone();
                let descends = key.descends;
                move |progress: &Progress| Ok((which, ordering(&column.load(progress)?.values, descends, progress)?))
            }),
        }
    }

    /// Abandons a sort that is under way. The rows go back to their own order.
    pub fn stop(&mut self) {
        if self.job().is_some() {
            *self = Sorting::default();
        }
    }

    pub fn job(&self) -> Option<&Job> {
        self.orders.job()
    }

    /// The position in `data` of each row of the grid. An older order stands until the new one is there.
    pub fn order(&self, data: &Arc<Dataset>) -> Rows {
        match self.orders.last() {
            Some(Ok((which, order))) if *which == DatasetId::of(data) => order.clone(),
            _ => Rows::All(data.rows()),
        }
    }
}
