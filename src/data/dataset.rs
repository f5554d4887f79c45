//! A table of named columns that remembers which row of its source each of its rows was.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::passes::{CHUNK_LENGTH, uninterrupted};
use super::{Numbers, Rows, Schema, StoredColumn, TextLayout, Values};
use crate::error::{Error, Result};
use crate::lang::Expr;
use crate::progress::Progress;

/// The column that holds the names that a file gave its rows.
pub const ROW_NAME: &str = "row_name";

/// Clones share their columns' storage.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// A file's name, a bundled dataset's, or the name it was given.
    pub name: String,
    pub columns: Vec<StoredColumn>,
    /// The 0-based row of the source that each row was.
    pub source_rows: Rows,
    /// How many rows the source had.
    pub rows_read: usize,
    /// The conditions that rows have had to pass since the source was read.
    pub filters: Vec<String>,
    /// Datasets of one origin mean the same row by the same number.
    pub origin: u64,
    /// The layout of the text file that the dataset has just been read from.
    pub text_layout: Option<Arc<TextLayout>>,
    /// Where each column of a wide dataset stood when one was first looked up. The columns may have changed since.
    pub last_positions: Arc<OnceLock<HashMap<String, usize>>>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub values: Values,
    pub schema: Arc<Schema>,
    /// How the column was computed from one other column, then how that one was, and so on.
    pub derivation: Vec<Derivation>,
}

/// A column's values are `expr` of the column `name`, which may since have been replaced or dropped.
#[derive(Clone, Debug)]
pub struct Derivation {
    pub expr: Expr,
    pub name: String,
    pub values: Numbers,
}

impl Column {
    pub fn new(name: impl Into<String>, values: Values) -> Column {
        Column { name: name.into(), values, schema: Arc::default(), derivation: Vec::new() }
    }

    /// A column with this one's name and schema, for its rearranged `values`.
    pub fn with_values(&self, values: Values) -> Column {
        Column { schema: self.schema.clone(), ..Column::new(&self.name, values) }
    }

    pub fn take(&self, rows: &Rows) -> Column {
        uninterrupted(|progress| self.try_take(rows, progress))
    }

    pub fn try_take(&self, rows: &Rows, progress: &Progress) -> Result<Column> {
        let take =
            |step: &Derivation| Ok(Derivation { values: rows.try_pick(&step.values, progress)?, ..step.clone() });
        let derivation = self.derivation.iter().map(take).collect::<Result<_>>()?;
        Ok(Column { derivation, ..self.with_values(self.values.try_take(rows, progress)?) })
    }
}

impl Dataset {
    /// A dataset whose rows are numbered from 1. The columns have one length and distinct names.
    pub fn new(name: impl Into<String>, columns: Vec<Column>) -> Dataset {
        let rows = columns.first().map_or(0, |column| column.values.len());
        Dataset::of_stored(name, rows, columns.into_iter().map(StoredColumn::from).collect())
    }

    pub fn of_stored(name: impl Into<String>, rows_read: usize, columns: Vec<StoredColumn>) -> Dataset {
        static ORIGINS: AtomicU64 = AtomicU64::new(0);
        let origin = ORIGINS.fetch_add(1, Relaxed);
        Dataset {
            name: name.into(),
            columns,
            source_rows: Rows::All(rows_read),
            rows_read,
            filters: Vec::new(),
            origin,
            text_layout: None,
            last_positions: Arc::default(),
        }
    }

    pub fn rows(&self) -> usize {
        self.source_rows.len()
    }

    /// The 1-based number by which reports know the row at `position`.
    pub fn row_number(&self, position: usize) -> usize {
        self.source_rows.get(position) + 1
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(StoredColumn::name)
    }

    /// The position of the column with this name, or else of the only one that differs from it just in case.
    pub fn position(&self, name: &str) -> Option<usize> {
        const MOST_SCANNED: usize = 100;
        let index = || self.names().map(String::from).zip(0..).collect();
        let last = (self.columns.len() > MOST_SCANNED).then(|| self.last_positions.get_or_init(index).get(name));
        let last = last.flatten().copied().filter(|&at| self.columns.get(at).is_some_and(|own| own.name() == name));
        last.or_else(|| self.names().position(|known| known == name)).or_else(|| {
            let lower = name.to_lowercase();
            let mut alike = self.names().enumerate().filter(|(_, known)| known.to_lowercase() == lower);
            alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
        })
    }

    pub fn find(&self, name: &str) -> Option<&StoredColumn> {
        self.position(name).map(|position| &self.columns[position])
    }

    /// The column, if it is in memory, as are those that a model of this dataset uses.
    pub fn find_loaded(&self, name: &str) -> Option<&Column> {
        self.find(name)?.loaded()
    }

    pub fn column(&self, name: &str, progress: &Progress) -> Result<&Column> {
        self.find(name).ok_or_else(|| Error::unknown("column", name, self.names()))?.load(progress)
    }

    /// All the columns, read now if they have not been.
    pub fn load(&self, progress: &Progress) -> Result<Vec<&Column>> {
        match self.columns.iter().map(StoredColumn::loaded).collect() {
            Some(all) => Ok(all),
            None => self.columns.par_iter().map(|column| column.load(progress)).collect(),
        }
    }

    /// The columns that are in memory.
    pub fn loaded(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().filter_map(StoredColumn::loaded)
    }

    pub fn is_in_memory(&self) -> bool {
        self.columns.iter().all(|column| column.loaded().is_some())
    }

    /// Whether the columns are in files, and would take so long to read that only those in use should be.
    pub fn is_large(&self) -> bool {
        /// So many cells take 250 MB, and are read in a few tenths of a second.
        const MOST_CELLS: usize = 32_000_000;
        self.rows_read * self.columns.len() > MOST_CELLS && !self.is_in_memory()
    }

    /// The given `rows` in memory, without reading or keeping the others. Each keeps its row number.
    pub fn excerpt(&self, rows: &Rows, progress: &Progress) -> Result<Dataset> {
        progress.stage(format!("reading {}", self.name), self.columns.len());
        let excerpt = |column: &StoredColumn| progress.advance(1).and_then(|()| column.excerpt(rows, progress));
        let columns: Vec<Result<Column>> = self.columns.par_iter().map(excerpt).collect();
        let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Dataset { source_rows: self.source_rows.take(rows), ..self.with_columns(columns) })
    }

    /// Replaces the column of exactly this name, or adds it at the end.
    pub fn set(&mut self, column: impl Into<StoredColumn>) {
        let column = column.into();
        match self.columns.iter_mut().find(|known| known.name() == column.name()) {
            Some(known) => *known = column,
            None => self.columns.push(column),
        }
    }

    /// A dataset with this one's rows and other columns.
    pub fn with_columns(&self, columns: Vec<impl Into<StoredColumn>>) -> Dataset {
        let columns = columns.into_iter().map(Into::into).collect();
        let name = self.name.clone();
        let source_rows = self.source_rows.clone();
        let filters = self.filters.clone();
        Dataset {
            name,
            columns,
            source_rows,
            rows_read: self.rows_read,
            filters,
            origin: self.origin,
            text_layout: None,
            last_positions: Arc::default(),
        }
    }

    /// The columns among these names.
    pub fn only(&self, names: Vec<&str>) -> Dataset {
        let positions: indexmap::IndexSet<usize> = names.into_iter().filter_map(|name| self.position(name)).collect();
        self.with_columns(positions.into_iter().map(|position| self.columns[position].clone()).collect::<Vec<_>>())
    }

    /// The given `rows`, in their order. Each keeps its row number.
    pub fn take(&self, rows: &Rows) -> Dataset {
        uninterrupted(|progress| self.try_take(rows, progress))
    }

    pub fn try_take(&self, rows: &Rows, progress: &Progress) -> Result<Dataset> {
        let take = |column: &StoredColumn| column.try_take(rows, progress);
        // The cores share each long column, which then fits in their cache.
        let columns: Vec<StoredColumn> = match rows.len() < CHUNK_LENGTH {
            true => self.columns.par_iter().map(take).collect::<Result<_>>()?,
            false => self.columns.iter().map(take).collect::<Result<_>>()?,
        };
        Ok(Dataset { source_rows: self.source_rows.take(rows), ..self.with_columns(columns) })
    }

    /// Where each row of `other`, which has the same origin, stands here; `None` if one of them is not here.
    pub fn positions_of(&self, other: &Dataset) -> Option<Rows> {
        self.source_rows.positions_of(&other.source_rows, self.rows_read).collect()
    }

    pub fn shared(self) -> Arc<Dataset> {
        Arc::new(self)
    }
}
