//! Saving a dataset: as Parquet, and what is lost in a format that does not keep types.

use std::io::Write;
use std::ops::Range;

use polars::prelude as pl;
use polars::prelude::{IntoColumn, IntoSeries, NewChunkedArray, SchemaExt};
use rayon::prelude::*;

use super::passes::{self, blocks};
use super::read::{self, ReadOptions};
use super::{Column, Dataset, MILLISECONDS_A_DAY, Rows, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::progress::Progress;
use crate::report::{Fact, Note};

/// Each group of rows is copied, encoded and written in turn.
const ROWS_A_GROUP: usize = 1 << 17;
const MOST_LISTED: usize = 5;

pub fn parquet(out: impl Write, data: &Dataset, progress: &Progress) -> Result<()> {
    let failed = |cause: pl::PolarsError| error!("{cause}");
    let all = data.load(progress)?;
    let kinds = all.iter().map(|column| kind(&column.values)).collect::<pl::PolarsResult<Vec<_>>>();
    let kinds = kinds.map_err(failed)?;
    let schema: pl::Schema = data.names().map(pl::PlSmallStr::from).zip(kinds.iter().cloned()).collect();
    let writer = pl::ParquetWriter::new(out).with_key_value_metadata(Some(for_r(&schema, &all)));
    let mut writer = writer.batched(&schema).map_err(failed)?;
    progress.stage("writing", data.rows());
    for rows in blocks(data.rows(), ROWS_A_GROUP) {
        let columns = all.par_iter().zip(&kinds).map(|(column, kind)| series(column, rows.clone(), kind));
        let frame =
            columns.collect::<pl::PolarsResult<_>>().and_then(|columns| pl::DataFrame::new(rows.len(), columns));
        frame.and_then(|frame| writer.write_batch(&frame)).map_err(failed)?;
        progress.advance(rows.len())?;
    }
    writer.finish().map(drop).map_err(failed)
}

/// The types that other programs give the columns. With polars' own, R's arrow refuses text, and takes all factors for
/// ordered ones, which get other contrasts.
fn for_r(schema: &pl::Schema, columns: &[&Column]) -> pl::KeyValueMetadata {
    let mut fields = schema.to_arrow(pl::CompatLevel::oldest());
    for (field, column) in fields.iter_values_mut().zip(columns) {
        if let pl::ArrowDataType::Dictionary(_, _, is_ordered) = &mut field.dtype {
            *is_ordered = column.values.as_labels().is_some_and(|labels| labels.is_ordered);
        }
    }
    pl::KeyValueMetadata::Static(vec![polars_parquet::write::schema_to_metadata_key(&fields)])
}

fn kind(values: &Values) -> pl::PolarsResult<pl::DataType> {
    Ok(match values {
        Values::Number(_) => pl::DataType::Float64,
        Values::Logical(_) => pl::DataType::Boolean,
        Values::Date(days) if days.iter().all(|day| day.is_nan() || day.fract() == 0.0) => pl::DataType::Date,
        Values::Date(_) => pl::DataType::Datetime(pl::TimeUnit::Milliseconds, None),
        Values::Text(_) => pl::DataType::String,
        Values::Factor(labels) => {
            pl::DataType::from_frozen_categories(pl::FrozenCategories::new(labels.levels.iter().map(String::as_str))?)
        }
    })
}

fn series(column: &Column, rows: Range<usize>, kind: &pl::DataType) -> pl::PolarsResult<pl::Column> {
    let name = column.name.as_str().into();
    let series = match &column.values {
        Values::Text(labels) | Values::Factor(labels) => {
            pl::StringChunked::from_iter_options(name, rows.map(|row| labels.get(row))).into_series()
        }
        Values::Date(days) => {
            let a_day = if *kind == pl::DataType::Date { 1.0 } else { MILLISECONDS_A_DAY };
            let counts = days[rows].iter().map(|day| day.is_finite().then(|| (day * a_day).round() as i64));
            pl::Int64Chunked::from_iter_options(name, counts).into_series().cast(&kind.to_physical())?
        }
        Values::Number(numbers) | Values::Logical(numbers) => {
            let present = numbers[rows].iter().map(|&number| (!number.is_nan()).then_some(number));
            pl::Float64Chunked::from_iter_options(name, present).into_series()
        }
    };
    Ok(series.cast(kind)?.into_column())
}

/// Formats without a type for dates write them as text, which for many distinct times takes long enough to be cancelled.
pub fn with_dates_as_text(data: &Dataset, progress: &Progress) -> Result<Dataset> {
    let spelled = |column: &Column| match column.values {
        Values::Date(_) => Ok(Column::new(&column.name, Values::Text(column.values.try_to_labels(progress)?))),
        _ => Ok(column.clone()),
    };
    Ok(data.with_columns(data.load(progress)?.into_iter().map(spelled).collect::<Result<Vec<_>>>()?))
}

/// Notes on how `data` would differ if it were saved by `save` and read again. Only the rows that decide this are tried:
/// those at both ends, from which the layout is judged, and one for each text that may change.
pub fn losses(
    data: &Dataset,
    save: impl Fn(&mut Vec<u8>, &Dataset) -> Result<()>,
    progress: &Progress,
) -> Result<Vec<Note>> {
    const AT_EACH_END: usize = 200;
    let mut rows: Vec<usize> = (0..data.rows().min(AT_EACH_END)).collect();
    rows.extend(data.rows().saturating_sub(AT_EACH_END)..data.rows());
    for column in data.load(progress)? {
        rows.extend((0..data.rows()).find(|&row| !column.values.is_missing(row)));
        rows.extend(telling_rows(&column.values, progress)?);
    }
    let mut is_tried = vec![false; data.rows()];
    passes::tabulate_serial(rows.len(), progress, |index| is_tried[rows[index]] = true)?;
    let sample = data.try_take(&Rows::keeping(data.rows(), |row| is_tried[row]), progress)?;
    let mut bytes = Vec::new();
    save(&mut bytes, &sample)?;
    let reading = read::bytes("the file", &bytes, &ReadOptions::default(), progress);
    let remarks = reading.iter().flat_map(|again| &again.notes);
    let mut notes: Vec<Note> = remarks.filter(|note| note.is(Fact::Apostrophes)).cloned().collect();
    let differences = match reading {
        Ok(again) if again.data.rows() == sample.rows() && again.data.names().eq(sample.names()) => {
            let columns = sample.loaded().zip(again.data.loaded());
            let changed = |(saved, read): (&Column, &Column)| {
                change(&saved.values, &read.values, progress).map(|change| format!("`{}` {change}", saved.name))
            };
            columns.filter_map(changed).collect()
        }
        Ok(again) => {
            let causes = listing(again.notes.iter().map(|note| &note.message), MOST_LISTED);
            vec![format!("it has other rows or names ({causes})")]
        }
        Err(error) => vec![error.cause],
    };
    progress.check()?;
    let message =
        format!("when the file is read, {}; .parquet keeps types and levels", listing(&differences, MOST_LISTED));
    notes.extend((!differences.is_empty()).then(|| Note::warning("reads_back_changed", message)));
    Ok(notes)
}

/// The first row of each level. Of a text column's plain words, such as identifiers, some stand for all.
fn telling_rows(values: &Values, progress: &Progress) -> Result<Vec<usize>> {
    /// More than there are ways to spell `Infinity`, `NULL` and the other words that are not read as text.
    const MOST_WORDS: usize = 1000;
    let Some(labels) = values.as_labels() else { return Ok(Vec::new()) };
    let is_word = |text: &str| {
        let mut marks = text.chars().filter(|c| !c.is_ascii_alphanumeric());
        let is_joined = matches!((marks.next(), marks.next()), (None | Some('_' | '-'), None));
        is_joined && text.starts_with(|c: char| c.is_ascii_alphabetic()) && text != "NA"
    };
    let mut firsts = Vec::new();
    let mut words = 0;
    let mut is_seen = vec![false; labels.levels.len()];
    passes::tabulate_serial(labels.codes.len(), progress, |row| {
        let code = labels.codes[row] as usize;
        if is_seen.get_mut(code).is_some_and(|is_seen| !std::mem::replace(is_seen, true)) {
            let is_plain = matches!(values, Values::Text(_)) && is_word(&labels.levels[code]);
            words += usize::from(is_plain);
            firsts.extend((!is_plain || words <= MOST_WORDS).then_some(row));
        }
    })?;
    Ok(firsts)
}

fn change(saved: &Values, read: &Values, progress: &Progress) -> Option<String> {
    if saved.is_all_missing() {
        return None;
    }
    if saved.type_name() != read.type_name() && (saved.as_labels().is_none() || read.as_labels().is_none()) {
        return Some(format!("is {}", read.type_phrase()));
    }
    let differs = |row: usize| match (saved, read) {
        (Values::Number(saved), Values::Number(read)) if saved[row] == read[row] => false,
        _ => saved.text(row) != read.text(row),
    };
    if let Some(row) = passes::until_cancelled(0..saved.len(), progress).find(|&row| differs(row)) {
        let saved = saved.text(row).unwrap_or_default();
        let read = read.text(row);
        return Some(match read {
            Some(read) => format!("has {read:?} for {saved:?}"),
            None => format!("is missing for {saved:?}"),
        });
    }
    let Values::Factor(levels) = saved else { return None };
    (levels.used_in(&Rows::All(saved.len())).levels != read.try_to_factor(progress).ok()?.levels)
        .then(|| "has its levels in alphabetical order".into())
}
