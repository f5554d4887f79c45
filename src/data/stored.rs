//! A column as a dataset holds it: its name and type are known, and its values may still be in their file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::passes::{self, uninterrupted};
use super::{Column, Rows, Type, Values};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Deferred, Note};

/// Clones share their values, so a column is read once for all of them.
#[derive(Clone, Debug)]
pub struct StoredColumn {
    name: String,
    kind: Type,
    column: Deferred<Column>,
    in_file: Option<InFile>,
}

type Reader = dyn Fn(&Rows, &Progress) -> Result<Column> + Send + Sync;

/// The way to some rows of a column without the others.
#[derive(Clone)]
struct InFile {
    read: Arc<Reader>,
    /// Where each group of rows that are stored together ends.
    group_ends: Arc<[usize]>,
}

impl fmt::Debug for InFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("InFile")
    }
}

/// A block of this many rows takes a few megabytes, and holds enough groups of rows to keep the cores busy.
const BLOCK_ROWS: usize = 1 << 20;

impl StoredColumn {
    /// A column of which `read` gives the rows that are needed. It is asked for at least one, in rising order.
    pub fn on_demand(
        name: &str,
        kind: Type,
        group_ends: Arc<[usize]>,
        read: impl Fn(&Rows, &Progress) -> Result<Column> + Send + Sync + 'static,
    ) -> StoredColumn {
        let all = Rows::All(group_ends.last().copied().unwrap_or(0));
        let read: Arc<Reader> = Arc::new(move |rows, progress| match rows {
            _ if rows.is_empty() => read(&Rows::All(1), progress)?.try_take(rows, progress),
            Rows::Listed(listed) if !listed.is_sorted_by(|a, b| a < b) => {
                let mut rising = listed.to_vec();
                rising.sort_unstable();
                rising.dedup();
                let positions = listed.iter().map(|row| rising.partition_point(|other| other < row)).collect();
                read(&Rows::Listed(Arc::new(rising)), progress)?.try_take(&positions, progress)
            }
            _ => read(rows, progress),
        });
        let in_file = Some(InFile { read: read.clone(), group_ends });
        StoredColumn { name: name.into(), kind, column: Deferred::new(move |progress| read(&all, progress)), in_file }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn kind(&self) -> Type {
        self.loaded().map_or(self.kind, |column| column.values.kind())
    }

    /// The column, read now if it has not been. This may take long, so the screen's thread never calls it.
    pub fn load(&self, progress: &Progress) -> Result<&Column> {
        self.column.get(progress)
    }

    /// The column, if it is in memory. That is so for any column that an evaluated expression names.
    pub fn loaded(&self) -> Option<&Column> {
        self.column.known()
    }

    /// Some rows, without reading or keeping the others. A factor may then lack the levels that only those have.
    pub fn excerpt(&self, rows: &Rows, progress: &Progress) -> Result<Column> {
        match self.unread() {
            Some(in_file) => (in_file.read)(rows, progress),
            None => self.load(progress)?.try_take(rows, progress),
        }
    }

    /// Calls `visit` on all the values, a block at a time if they are still in their file, where they then stay.
    pub fn scan(&self, progress: &Progress, mut visit: impl FnMut(&Values)) -> Result<()> {
        let Some(in_file) = self.unread() else { return self.load(progress).map(|column| visit(&column.values)) };
        let mut block: Range<usize> = 0..0;
        for &end in in_file.group_ends.iter() {
            block.end = end;
            if block.len() >= BLOCK_ROWS || (!block.is_empty() && in_file.group_ends.last() == Some(&end)) {
                visit(&(in_file.read)(&block.clone().collect(), progress)?.values);
                block.start = end;
            }
        }
        Ok(())
    }

    fn unread(&self) -> Option<&InFile> {
        self.in_file.as_ref().filter(|_| self.loaded().is_none())
    }

    /// The column that `change` makes of this one, of the same type: now if this is in memory, else when it is read.
    fn changed(&self, name: &str, change: impl Fn(&Column) -> Column + Clone + Send + Sync + 'static) -> StoredColumn {
        if let Some(column) = self.loaded() {
            return change(column).into();
        }
        let in_file = self.in_file.clone().map(|in_file| {
            let source = self.clone();
            let change = change.clone();
            InFile { read: Arc::new(move |rows, progress| Ok(change(&source.excerpt(rows, progress)?))), ..in_file }
        });
        let source = self.column.clone();
        let column = Deferred::new(move |progress| source.get(progress).map(&change));
        StoredColumn { name: name.into(), kind: self.kind, column, in_file }
    }

    pub fn renamed(&self, name: &str) -> StoredColumn {
        let new_name = name.to_owned();
        self.changed(name, move |column| Column { name: new_name.clone(), ..column.clone() })
    }

    pub fn warned(&self, warning: &Note) -> StoredColumn {
        let warning = warning.clone();
        self.changed(&self.name, move |column| {
            let mut column = column.clone();
            column.warn(&warning);
            column
        })
    }

    pub fn take(&self, rows: &Rows) -> StoredColumn {
        uninterrupted(|progress| self.try_take(rows, progress))
    }

    /// The given `rows`, which are only picked when the column is read if it has not been.
    pub fn try_take(&self, rows: &Rows, progress: &Progress) -> Result<StoredColumn> {
        if let Some(column) = self.loaded() {
            return Ok(column.try_take(rows, progress)?.into());
        }
        let source = self.clone();
        let taken = rows.clone();
        let read: Arc<Reader> = Arc::new(move |rows, progress| source.excerpt(&taken.take(rows), progress));
        let group_ends = passes::blocks(rows.len(), BLOCK_ROWS).map(|block| block.end).collect();
        let source = self.column.clone();
        let rows = rows.clone();
        let column = Deferred::new(move |progress| source.get(progress)?.try_take(&rows, progress));
        Ok(StoredColumn {
            name: self.name.clone(),
            kind: self.kind,
            column,
            in_file: Some(InFile { read, group_ends }),
        })
    }
}

impl From<Column> for StoredColumn {
    fn from(column: Column) -> StoredColumn {
        StoredColumn {
            name: column.name.clone(),
            kind: column.values.kind(),
            column: Deferred::ready(column),
            in_file: None,
        }
    }
}
