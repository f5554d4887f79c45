//! A large Parquet file opens from its metadata, and each column is read when it is first needed.

use std::collections::HashSet;
use std::slice;
use std::sync::Arc;

use polars::prelude::{ArrowField, DataType};

use super::columns::unreadable;
use super::parquet::File;
use crate::data::read::cells::tidy_heading;
use crate::data::read::guard;
use crate::data::read::options::Settings;
use crate::data::read::table::Reading;
use crate::data::{Column, Dataset, StoredColumn, Type};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;

/// Fewer cells are read in about 50 ms, and then the report of `read` can count what is missing.
const FEWEST_CELLS: usize = 4_000_000;

/// The columns are read at once if the file is small, or if its metadata does not settle their names and types.
pub fn open(file: File, name: &str, settings: &Settings, progress: &Progress) -> Result<Reading> {
    let file = Arc::new(file);
    let rows = file.rows();
    let is_large = rows.saturating_mul(file.fields.len()) >= FEWEST_CELLS && rows < u32::MAX as usize;
    if let Some(columns) = is_large.then(|| stored_columns(&file, name, settings)).flatten() {
        return Ok(Reading { data: Dataset::of_stored(name, rows, columns), notes: Vec::new(), decimal_mark: '.' });
    }
    let own_settings = settings.clone();
    let table = guard::run(progress, move |progress| file.read(&file.fields, &own_settings, progress))?;
    table.finish(name, settings, progress)
}

fn stored_columns(file: &Arc<File>, file_name: &str, settings: &Settings) -> Option<Vec<StoredColumn>> {
    let stored = |field: &ArrowField| {
        let name = tidy_heading(&field.name);
        let text: Vec<String> = settings.text.iter().filter(|text| **text == name).cloned().collect();
        let kind = declared_type(file, field).map(|kind| if text.is_empty() { kind } else { Type::Text })?;
        let settings = Settings { text, ..settings.clone() };
        let file = file.clone();
        let field = field.clone();
        let file_name = file_name.to_owned();
        let read = move |progress: &Progress| {
            let column = read_column(&file, &field, &settings, progress);
            // Whatever was read from a file that has changed may be a mix of old and new, or look damaged.
            file.source.require_unchanged().and(column).map_err(|error| error.within(&file_name))
        };
        Some(StoredColumn::on_demand(name, kind, read))
    };
    let columns: Vec<StoredColumn> = file.fields.iter().map(stored).collect::<Option<_>>()?;
    let names: HashSet<&str> = columns.iter().map(StoredColumn::name).filter(|name| !name.is_empty()).collect();
    let are_settled = names.len() == columns.len() && settings.text.iter().all(|text| names.contains(text.as_str()));
    are_settled.then_some(columns)
}

/// None unless the field is one plain column.
fn declared_type(file: &File, field: &ArrowField) -> Option<Type> {
    if unreadable(&field.dtype).is_some() {
        return None;
    }
    match DataType::from_arrow_field(field) {
        kind if file.is_category(field) || kind.is_categorical() || kind.is_enum() => Some(Type::Factor),
        DataType::String => Some(Type::Text),
        DataType::Boolean => Some(Type::Logical),
        DataType::Date | DataType::Datetime(..) => Some(Type::Date),
        DataType::Duration(_) | DataType::Time | DataType::Null => Some(Type::Number),
        kind => (kind.is_primitive_numeric() || kind.is_decimal()).then_some(Type::Number),
    }
}

fn read_column(file: &Arc<File>, field: &ArrowField, settings: &Settings, progress: &Progress) -> Result<Column> {
    // The statement that needs the column has its own stages to show.
    let progress = &progress.quiet();
    let settings = Settings { progress: Arc::new(progress.quiet()), ..settings.clone() };
    let work = {
        let file = file.clone();
        let field = field.clone();
        let settings = settings.clone();
        move |progress: &Progress| file.read(slice::from_ref(&field), &settings, progress)
    };
    let data = guard::run(progress, work)?.finish(&field.name, &settings, progress)?.data;
    progress.check()?;
    data.loaded().next().cloned().ok_or_else(|| error!("`{}` cannot be read", field.name))
}
