//! A column as a dataset holds it: its name and type are known, and its values may still be in their file.

use super::passes::uninterrupted;
use super::{Column, Rows, Type};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Deferred, Note};

/// Clones share their values, so a column is read once for all of them.
#[derive(Clone, Debug)]
pub struct StoredColumn {
    name: String,
    kind: Type,
    column: Deferred<Column>,
}

impl StoredColumn {
    /// A column that `read` gives when it is first needed.
    pub fn on_demand(
        name: String,
        kind: Type,
        read: impl Fn(&Progress) -> Result<Column> + Send + Sync + 'static,
    ) -> StoredColumn {
        StoredColumn { name, kind, column: Deferred::new(read) }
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

    /// The column that `change` makes of this one, of the same type: now if this is in memory, else when it is read.
    fn changed(&self, name: &str, change: impl Fn(&Column) -> Column + Send + Sync + 'static) -> StoredColumn {
        if let Some(column) = self.loaded() {
            return change(column).into();
        }
        let source = self.column.clone();
        StoredColumn::on_demand(name.into(), self.kind, move |progress| source.get(progress).map(&change))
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
        let source = self.column.clone();
        let rows = rows.clone();
        let read = move |progress: &Progress| source.get(progress)?.try_take(&rows, progress);
        Ok(StoredColumn::on_demand(self.name.clone(), self.kind, read))
    }
}

impl From<Column> for StoredColumn {
    fn from(column: Column) -> StoredColumn {
        StoredColumn { name: column.name.clone(), kind: column.values.kind(), column: Deferred::ready(column) }
    }
}
