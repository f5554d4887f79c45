//! Parquet files. Only the bytes of the columns being decoded are in memory.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use polars::io::parquet::read::_internal::to_deserializer;
use polars::prelude::*;
use polars_arrow::array::DictionaryArray;
use polars_arrow::io::ipc::read::deserialize_schema;
use polars_parquet::read::Filter;
use rayon::prelude::*;

use super::columnar::{Columnar, Decoded};
use super::columns::{levels, repeated_names, unreadable};
use super::pages::{check_chunk, check_footer};
use crate::data::read::builder::TableBuilder;
use crate::data::read::guard::damaged;
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error::Result;
use crate::progress::Progress;

pub struct File {
    fields: Vec<ArrowField>,
    metadata: Arc<FileMetadata>,
    /// The types that the columns had in Arrow. polars takes a dictionary of numbers for plain numbers.
    declared: ArrowSchema,
}

impl File {
    pub fn open(source: &Source) -> Result<File> {
        if !source.ends_with(b"PAR1")? {
            return Err(damaged("its end is missing"));
        }
        check_footer(source)?;
        let mut reader = ParquetReader::new(source.cursor());
        let schema = reader.schema().map_err(|cause| match cause {
            PolarsError::Duplicate(_) => repeated_names(),
            cause => damaged(cause),
        })?;
        let metadata = reader.get_metadata().map_err(damaged)?.clone();
        let declared = declared_schema(&metadata).unwrap_or_default();
        Ok(File { fields: schema.iter_values().cloned().collect(), metadata, declared })
    }

    /// Whether the field was a dictionary of numbers, which polars takes for plain numbers.
    fn has_rising_levels(&self, field: &ArrowField) -> bool {
        let declared = self.declared.get(&field.name).map(|declared| &declared.dtype);
        matches!(declared, Some(ArrowDataType::Dictionary(..)))
            && DataType::from_arrow_field(&as_stored(field)).is_primitive_numeric()
    }

    /// A field in these `groups`, of each of which only the `most` rows at the start are decoded.
    fn decoded(
        &self,
        source: &Source,
        field: &ArrowField,
        groups: Range<usize>,
        most: usize,
        progress: &Progress,
    ) -> Result<Decoded> {
        let stored = as_stored(field);
        let mut series = Series::new_empty(field.name.clone(), &DataType::from_arrow_field(&stored));
        let decode = |group: usize| progress.check().and_then(|()| self.arrays(source, group, &stored, most));
        for arrays in groups.clone().into_par_iter().map(decode).collect::<Result<Vec<_>>>()? {
            if !arrays.is_empty() {
                series.append_owned(Series::try_from((&stored, arrays)).map_err(damaged)?).map_err(damaged)?;
            }
        }
        let has_rising_levels = self.has_rising_levels(field);
        let levels = match has_rising_levels {
            true => Some(rising_levels(&series).map_err(damaged)?),
            false => levels(field, || self.dictionary(source, field, groups, progress)),
        };
        let declared = self.declared.get(&field.name).unwrap_or(field).dtype.clone();
        Ok(Decoded { series, levels, has_rising_levels, declared })
    }

    /// The first `most` rows of the column of this name in one group, decoded as the field's type.
    fn arrays(&self, source: &Source, group: usize, field: &ArrowField, most: usize) -> Result<Vec<ArrayRef>> {
        let group = &self.metadata.row_groups[group];
        if group.num_rows() == 0 {
            return Ok(Vec::new());
        }
        let mut chunks = Vec::new();
        for chunk in group.columns_under_root_iter(&field.name).ok_or_else(|| damaged("a column is missing"))? {
            let range = chunk.byte_range();
            let bytes = source.read(range.start as usize..range.end as usize)?;
            check_chunk(chunk, &bytes, group.num_rows())?;
            chunks.push((chunk, bytes.into()));
        }
        let first_rows = (most < group.num_rows()).then(|| Filter::new_limited(most));
        Ok(to_deserializer(chunks, field.clone(), first_rows).map_err(damaged)?.0)
    }

    /// The texts in the column's dictionary pages, which polars hands over only for a categorical column of its own.
    /// A writer gives up on a dictionary that grows too long, and then there are none.
    fn dictionary(
        &self,
        source: &Source,
        field: &ArrowField,
        groups: Range<usize>,
        progress: &Progress,
    ) -> Vec<String> {
        let own = DataType::from_categories(Categories::global());
        let own = own.to_arrow_field(field.name.clone(), CompatLevel::newest());
        let texts = || {
            let mut texts = Vec::new();
            for group in groups {
                progress.check().ok()?;
                for array in self.arrays(source, group, &own, usize::MAX).ok()? {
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

impl Columnar for File {
    fn fields(&self) -> &[ArrowField] {
        &self.fields
    }

    fn group_sizes(&self) -> Result<Vec<usize>> {
        let sizes: Vec<usize> = self.metadata.row_groups.iter().map(|group| group.num_rows()).collect();
        match sizes.iter().copied().fold(0, usize::saturating_add) {
            rows if rows == self.metadata.num_rows => Ok(sizes),
            rows => Err(damaged(format!("it has {rows} of {} rows", self.metadata.num_rows))),
        }
    }

    fn is_factor(&self, field: usize) -> bool {
        self.has_rising_levels(&self.fields[field]) || levels(&self.fields[field], Vec::new).is_some()
    }

    fn decode(&self, source: &Source, field: usize, group: usize, rows: usize, progress: &Progress) -> Result<Decoded> {
        self.decoded(source, &self.fields[field], group..group + 1, rows, progress)
    }

    fn table(&self, source: &Source, settings: &Settings, progress: &Progress) -> Result<Table> {
        let FileMetadata { row_groups, num_rows, .. } = &*self.metadata;
        progress.stage("", self.fields.len());
        let column = |field: &ArrowField| {
            progress.check()?;
            let mut builder = TableBuilder::default();
            match unreadable(&field.dtype) {
                Some(holds) => builder.leave_out(&field.name, holds),
                None => {
                    let decoded = self.decoded(source, field, 0..row_groups.len(), usize::MAX, progress)?;
                    if decoded.series.len() != *num_rows {
                        return Err(damaged(format!(
                            "`{}` has {} of {num_rows} rows",
                            field.name,
                            decoded.series.len()
                        )));
                    }
                    decoded.add_to(&mut builder, settings)?;
                }
            }
            progress.advance(1).map(|()| builder)
        };
        TableBuilder::all(self.fields.par_iter().map(column).collect())?.table(settings)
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
