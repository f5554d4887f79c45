//! Parquet files. Only the bytes of the columns being decoded are in memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use polars::io::parquet::read::_internal::to_deserializer;
use polars::prelude::*;
use polars_arrow::array::DictionaryArray;
use polars_arrow::io::ipc::read::deserialize_schema;
use rayon::prelude::*;

use super::columns::{add, levels, repeated_names, unreadable};
use super::pages::{check_chunk, check_footer};
use crate::data::read::builder::TableBuilder;
use crate::data::read::guard::damaged;
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error::Result;
use crate::progress::Progress;

/// A file of which only the metadata has been read.
pub struct File {
    pub source: Source<'static>,
    pub fields: Vec<ArrowField>,
    metadata: Arc<FileMetadata>,
    /// The types that the columns had in Arrow. polars takes a dictionary of numbers for plain numbers.
    declared: ArrowSchema,
}

impl File {
    pub fn open(source: Source<'static>) -> Result<File> {
        if !source.ends_with(b"PAR1")? {
            return Err(damaged("its end is missing"));
        }
        check_footer(&source)?;
        let mut reader = ParquetReader::new(source.cursor());
        let schema = reader.schema().map_err(|cause| match cause {
            PolarsError::Duplicate(_) => repeated_names(),
            cause => damaged(cause),
        })?;
        let metadata = reader.get_metadata().map_err(damaged)?.clone();
        let declared = declared_schema(&metadata).unwrap_or_default();
        Ok(File { source, fields: schema.iter_values().cloned().collect(), metadata, declared })
    }

    pub fn rows(&self) -> usize {
        self.metadata.num_rows
    }

    pub fn is_category(&self, field: &ArrowField) -> bool {
        matches!(self.declared.get(&field.name), Some(ArrowField { dtype: ArrowDataType::Dictionary(..), .. }))
    }

    /// The table of these `fields`.
    pub fn read(&self, fields: &[ArrowField], settings: &Settings, progress: &Progress) -> Result<Table> {
        progress.stage("", fields.len());
        let column = |field: &ArrowField| {
            progress.check()?;
            let mut builder = TableBuilder::default();
            match unreadable(&field.dtype) {
                Some(holds) => builder.leave_out(&field.name, holds),
                None => {
                    let series = self.series(&as_stored(field), progress)?;
                    let levels = match self.is_category(field) && series.dtype().is_primitive_numeric() {
                        true => Some(rising_levels(&series).map_err(damaged)?),
                        false => levels(field, || self.dictionary(field, progress)),
                    };
                    let declared = &self.declared.get(&field.name).unwrap_or(field).dtype;
                    add(&mut builder, &field.name, &series, levels.as_deref(), declared, settings).map_err(damaged)?;
                }
            }
            progress.advance(1).map(|()| builder)
        };
        TableBuilder::all(fields.par_iter().map(column).collect())?.table(settings)
    }

    fn series(&self, field: &ArrowField, progress: &Progress) -> Result<Series> {
        let mut series = Series::new_empty(field.name.clone(), &DataType::from_arrow_field(field));
        let decode = |group: usize| progress.check().and_then(|()| self.arrays(group, field));
        for arrays in (0..self.metadata.row_groups.len()).into_par_iter().map(decode).collect::<Result<Vec<_>>>()? {
            if !arrays.is_empty() {
                series.append_owned(Series::try_from((field, arrays)).map_err(damaged)?).map_err(damaged)?;
            }
        }
        match series.len() == self.metadata.num_rows {
            true => Ok(series),
            false => Err(damaged(format!("`{}` has {} of {} rows", field.name, series.len(), self.metadata.num_rows))),
        }
    }

    /// The column of this name in one group of rows, decoded as the field's type.
    fn arrays(&self, group: usize, field: &ArrowField) -> Result<Vec<ArrayRef>> {
        let group = &self.metadata.row_groups[group];
        if group.num_rows() == 0 {
            return Ok(Vec::new());
        }
        let mut chunks = Vec::new();
        for chunk in group.columns_under_root_iter(&field.name).ok_or_else(|| damaged("a column is missing"))? {
            let range = chunk.byte_range();
            let bytes = self.source.read(range.start as usize..range.end as usize)?;
            check_chunk(chunk, &bytes, group.num_rows())?;
            chunks.push((chunk, bytes.into()));
        }
        Ok(to_deserializer(chunks, field.clone(), None).map_err(damaged)?.0)
    }

    /// The texts in the column's dictionary pages, which polars hands over only for a categorical column of its own.
    /// A writer gives up on a dictionary that grows too long, and then there are none.
    fn dictionary(&self, field: &ArrowField, progress: &Progress) -> Vec<String> {
        let own = DataType::from_categories(Categories::global());
        let own = own.to_arrow_field(field.name.clone(), CompatLevel::newest());
        let texts = || {
            let mut texts = Vec::new();
            for group in 0..self.metadata.row_groups.len() {
                progress.check().ok()?;
                for array in self.arrays(group, &own).ok()? {
                    let array = array.as_any().downcast_ref::<DictionaryArray<u32>>()?;
                    let series = Series::from_arrow(PlSmallStr::EMPTY, array.values().clone()).ok()?;
                    texts.extend(series.str().ok()?.iter().flatten().map(String::from));
                }
            }
            Some(texts)
        };
        catch_unwind(AssertUnwindSafe(texts)).ok().flatten().unwrap_or_default()
    }
}

fn declared_schema(metadata: &FileMetadata) -> Option<ArrowSchema> {
    /// A marker and a length stand before the message.
    const PREFIX: usize = 8;
    let entry = metadata.key_value_metadata.iter().flatten().find(|entry| entry.key == "ARROW:schema")?;
    let message = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
    Some(deserialize_schema(message.get(PREFIX..)?).ok()?.0)
}

/// Parquet keeps no order for categories that are numbers.
fn rising_levels(numbers: &Series) -> PolarsResult<Vec<String>> {
    let levels = numbers.unique()?.sort(SortOptions::default())?.cast(&DataType::String)?;
    Ok(levels.str()?.iter().flatten().map(String::from).collect())
}

/// The type to decode a column as, where that differs from the one that it had before it was written.
fn as_stored(field: &ArrowField) -> ArrowField {
    let kind = match field.dtype {
        ArrowDataType::Dictionary(..) => ArrowDataType::Utf8View,
        // Parquet has no times in seconds, and polars would take the milliseconds for them.
        ArrowDataType::Time32(_) => ArrowDataType::Time32(ArrowTimeUnit::Millisecond),
        // The times of Spark and Hive run to the year 9999, and in nanoseconds polars would stop them at 2262.
        ArrowDataType::Timestamp(ArrowTimeUnit::Nanosecond, ref zone) => {
            ArrowDataType::Timestamp(ArrowTimeUnit::Microsecond, zone.clone())
        }
        _ => return field.clone(),
    };
    ArrowField::new(field.name.clone(), kind, field.is_nullable)
}
