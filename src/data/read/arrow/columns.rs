//! From the columns that polars decodes to those of a table.

use polars::prelude::*;

use crate::data::Values;
use crate::data::passes::zeros;
use crate::data::read::builder::{TableBuilder, nested};
use crate::data::read::cells::Raw;
use crate::data::read::dates::SECONDS_A_DAY;
use crate::data::read::declared;
use crate::data::read::options::Settings;
use crate::data::read::source::Cursor;
use crate::error;
use crate::error::Error;

impl polars::io::mmap::MmapBytesReader for Cursor<'_> {}

/// What the column holds, if that rules it out before it is read.
pub fn unreadable(kind: &ArrowDataType) -> Option<&'static str> {
    use ArrowDataType as A;
    match kind {
        A::List(_) | A::LargeList(_) | A::FixedSizeList(..) | A::Map(..) => Some("lists"),
        A::Float16 | A::UInt128 | A::Decimal256(..) => Some("numbers of an unusual width"),
        A::Interval(_) | A::Union(_) | A::Extension(_) | A::Unknown => Some("values of an unusual type"),
        A::Struct(fields) => {
            let is_list = |kind: &ArrowDataType| matches!(kind, A::List(_) | A::LargeList(_));
            fields.iter().filter(|field| !is_list(&field.dtype)).find_map(|field| unreadable(&field.dtype))
        }
        _ => None,
    }
}

/// The levels of a column that is a factor. polars has them in its metadata if it wrote the file; other programs mean
/// the order of the `dictionary`, which polars does not keep.
pub fn levels(field: &ArrowField, dictionary: impl FnOnce() -> Vec<String>) -> Option<Vec<String>> {
    let is_dictionary = matches!(field.dtype, ArrowDataType::Dictionary(..));
    match DataType::from_arrow_field(field) {
        DataType::Enum(levels, _) => Some(levels.categories().values_iter().map(String::from).collect()),
        DataType::Categorical(..) if field.is_categorical() => Some(Vec::new()),
        DataType::Categorical(..) => Some(dictionary()),
        kind if is_dictionary && (kind.is_primitive_numeric() || kind.is_bool()) => Some(dictionary()),
        _ => None,
    }
}

/// Adds the column or columns that `series` is.
pub fn add(
    builder: &mut TableBuilder,
    name: &str,
    series: &Series,
    levels: Option<&[String]>,
    arrow_type: &ArrowDataType,
    settings: &Settings,
) -> PolarsResult<()> {
    let counts = |per_unit: f64| -> PolarsResult<Vec<f64>> {
        let mut counts = doubles(&series.to_physical_repr())?;
        counts.iter_mut().for_each(|count| *count /= per_unit);
        Ok(counts)
    };
    let raw = match series.dtype() {
        kind if levels.is_some() || kind.is_categorical() || kind.is_enum() => {
            let is_ordered = matches!(arrow_type, ArrowDataType::Dictionary(_, _, true));
            factor(series.cast(&DataType::String)?.str()?, levels.unwrap_or_default(), is_ordered, settings)
        }
        DataType::String => declared::texts(series.str()?.iter(), settings),
        DataType::Boolean => declared::logicals(doubles(series)?),
        DataType::Int64 => {
            declared::wholes(series.rechunk().i64()?.downcast_as_array().iter().map(|v| v.copied()), settings)
        }
        DataType::UInt64 | DataType::Int128 | DataType::Decimal(_, 0) => {
            let wholes = series.to_physical_repr().cast(&DataType::Int128)?.rechunk();
            declared::wholes(wholes.i128()?.downcast_as_array().iter().map(|whole| whole.copied()), settings)
        }
        DataType::Date => declared::dates(counts(1.0)?, None),
        DataType::Datetime(unit, zone) => {
            declared::dates(counts(per_second(*unit) * SECONDS_A_DAY)?, zone.as_ref().map(|zone| zone.as_str()))
        }
        DataType::Duration(unit) => declared::times(counts(per_second(*unit))?, "seconds"),
        DataType::Time => declared::times(counts(per_second(TimeUnit::Nanoseconds))?, "seconds"),
        DataType::Struct(_) => {
            let parts = series.struct_()?.fields_as_series();
            return parts
                .iter()
                .try_for_each(|part| add(builder, &nested(name, part.name()), part, None, arrow_type, settings));
        }
        // Older writers do not mark text as such.
        DataType::Binary if series.binary()?.iter().flatten().all(|bytes| str::from_utf8(bytes).is_ok()) => {
            declared::texts(series.binary()?.iter().map(|bytes| str::from_utf8(bytes?).ok()), settings)
        }
        kind if kind.is_primitive_numeric() || kind.is_decimal() || kind.is_null() => Raw::Numbers(doubles(series)?),
        kind => {
            builder.leave_out(name, if kind.is_list() { "lists" } else { "bytes" });
            return Ok(());
        }
    };
    builder.add(name, raw);
    Ok(())
}

fn doubles(series: &Series) -> PolarsResult<Vec<f64>> {
    let mut doubles = zeros(series.len());
    write_doubles(series, &mut doubles).map(|()| doubles)
}

/// `out` is as long as the series.
pub fn write_doubles(series: &Series, mut out: &mut [f64]) -> PolarsResult<()> {
    for chunk in series.cast(&DataType::Float64)?.f64()?.downcast_iter() {
        let own;
        (own, out) = out.split_at_mut(chunk.len());
        own.copy_from_slice(chunk.values());
        if let Some(validity) = chunk.validity().filter(|validity| validity.unset_bits() > 0) {
            (!validity).true_idx_iter().for_each(|row| own[row] = f64::NAN);
        }
    }
    Ok(())
}

/// With no `levels` to go by, they are alphabetical.
fn factor(texts: &StringChunked, levels: &[String], is_ordered: bool, settings: &Settings) -> Raw {
    let labels = declared::labels(levels.iter().map(String::as_str), texts.iter(), settings);
    let labels = if levels.is_empty() { labels.sorted() } else { labels.with_order(is_ordered) };
    Raw::Declared(Values::Factor(labels), Vec::new())
}

fn per_second(unit: TimeUnit) -> f64 {
    match unit {
        TimeUnit::Milliseconds => 1e3,
        TimeUnit::Microseconds => 1e6,
        TimeUnit::Nanoseconds => 1e9,
    }
}

pub fn repeated_names() -> Error {
    error!("two columns have the same name").hint("rename one of them where the file was made")
}
