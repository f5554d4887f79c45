//! An estimate of the memory that an old workspace keeps from being freed, by which undo is bounded.

use std::collections::HashSet;
use std::sync::Arc;

use super::state::Workspace;
use crate::data::{Dataset, Values};
use crate::engine::object::{Item, Object};

const NUMBER: usize = size_of::<f64>();
/// A model has its response, fitted values, weights and residuals, or the like.
const NUMBERS_A_FITTED_ROW: usize = 4;
/// What each name and each statement takes in a workspace's own copy of their lists.
const LIST_ENTRY: usize = 48;

impl Workspace {
    /// Roughly the bytes that this workspace holds and `next` does not, in a time that does not grow with the rows.
    pub(crate) fn bytes_beyond(&self, next: &Workspace) -> usize {
        let mut tally = Tally::default();
        let named_data = next.items().filter_map(|(_, item)| data_of(item));
        next.data.iter().chain(named_data).for_each(|data| tally.add_data(data));
        tally.bytes = LIST_ENTRY * (self.items.len() + self.journal.len());

        // Most names keep their place, which saves looking them up.
        let is_dropped = |(position, (name, item)): &(usize, (&Arc<str>, &Arc<Item>))| {
            let is_it = |other: &Arc<Item>| Arc::ptr_eq(item, other);
            !next.items.get_index(*position).is_some_and(|(_, other)| is_it(other))
                && !next.items.get(&***name).is_some_and(is_it)
        };
        let dropped = self.items.iter().enumerate().filter(is_dropped).map(|(_, (_, item))| item);
        let unnamed = self.last.iter().filter(|last| !self.items.values().any(|item| Arc::ptr_eq(item, last)));
        dropped.chain(unnamed).for_each(|item| tally.add_item(item));
        self.data.iter().for_each(|data| tally.add_data(data));
        tally.bytes
    }
}

fn data_of(item: &Item) -> Option<&Arc<Dataset>> {
    if let Object::Data(data) = &item.object { Some(data) } else { None }
}

/// Counts shared storage once.
#[derive(Default)]
struct Tally {
    seen: HashSet<usize>,
    bytes: usize,
}

impl Tally {
    fn add<T>(&mut self, storage: &Arc<T>, bytes: usize) {
        if self.seen.insert(Arc::as_ptr(storage).addr()) {
            self.bytes += bytes;
        }
    }

    fn add_values(&mut self, values: &Values) {
        match values {
            Values::Text(labels) | Values::Factor(labels) => {
                self.add(&labels.codes, size_of::<u32>() * labels.codes.len());
                self.add(&labels.levels, 2 * size_of::<String>() * labels.levels.len());
            }
            _ => values.as_numbers().into_iter().for_each(|numbers| self.add(numbers, NUMBER * numbers.len())),
        }
    }

    fn add_data(&mut self, data: &Dataset) {
        data.loaded().for_each(|column| self.add_values(&column.values));
    }

    fn add_item(&mut self, item: &Item) {
        let cells: usize = item.report.tables.iter().map(|table| table.rows() * table.fields.len()).sum();
        self.add(&item.report, NUMBER * cells);
        match &item.object {
            Object::Data(data) => self.add_data(data),
            Object::Values(values) => self.add_values(values),
            _ => {}
        }
        for named in item.object.models() {
            self.add(&named.model, NUMBER * NUMBERS_A_FITTED_ROW * named.model.fitted.len());
            self.add_data(named.model.data());
        }
    }
}
