//! Saving a dataset: as Parquet, and what is lost in a format that does not keep types.

use std::io::Write;

use polars::prelude as pl;
use polars::prelude::{IntoColumn, IntoSeries, NewChunkedArray};

use super::read::{self, ReadOptions};
use super::{Column, Dataset, MILLISECONDS_A_DAY, Rows, Values};
use crate::error;
use crate::error::{Result, listing};
use crate::progress::Progress;
use crate::report::Note;

/// Each group of rows is copied, encoded and written in turn.
const ROWS_A_GROUP: usize = 1 << 18;
const MOST_LISTED: usize = 5;

pub fn parquet(out: impl Write, data: &Dataset, progress: &Progress) -> Result<()> {
    let failed = |cause: pl::PolarsError| error!("{cause}");
    let kinds = data.columns.iter().map(|column| kind(&column.values)).collect::<pl::PolarsResult<Vec<_>>>();
    let kinds = kinds.map_err(failed)?;
    let schema: pl::Schema = data.names().map(pl::PlSmallStr::from).zip(kinds.iter().cloned()).collect();
    let mut writer = pl::ParquetWriter::new(out).batched(&schema).map_err(failed)?;
    progress.stage("writing", data.rows());
    for start in (0..data.rows()).step_by(ROWS_A_GROUP) {
        let rows = start..data.rows().min(start + ROWS_A_GROUP);
        let columns = data.columns.iter().zip(&kinds).map(|(column, kind)| series(column, rows.clone(), kind));
        let frame =
            columns.collect::<pl::PolarsResult<_>>().and_then(|columns| pl::DataFrame::new(rows.len(), columns));
        frame.and_then(|frame| writer.write_batch(&frame)).map_err(failed)?;
        progress.advance(rows.len())?;
    }
    writer.finish().map(drop).map_err(failed)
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

fn series(column: &Column, rows: std::ops::Range<usize>, kind: &pl::DataType) -> pl::PolarsResult<pl::Column> {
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

/// Notes on how `data` would differ if it were saved by `save` and read again. Only the rows that decide this are tried:
/// those at both ends, from which the layout is judged, and one for each text.
pub fn losses(
    data: &Dataset,
    save: impl Fn(&mut Vec<u8>, &Dataset) -> Result<()>,
    progress: &Progress,
) -> Result<Vec<Note>> {
    const AT_EACH_END: usize = 200;
    let mut rows: Vec<usize> = (0..data.rows().min(AT_EACH_END)).collect();
    rows.extend(data.rows().saturating_sub(AT_EACH_END)..data.rows());
    for column in &data.columns {
        rows.extend((0..data.rows()).find(|&row| !column.values.is_missing(row)));
        column.values.as_labels().into_iter().for_each(|labels| rows.extend(labels.first_rows().iter()));
    }
    rows.sort_unstable();
    rows.dedup();
    let (sample, mut bytes) = (data.take(&rows.into_iter().collect::<Rows>()), Vec::new());
    save(&mut bytes, &sample)?;
    let differences = match read::bytes("the file", &bytes, &ReadOptions::default(), progress) {
        Ok(again) if again.data.rows() == sample.rows() && again.data.names().eq(sample.names()) => {
            let columns = sample.columns.iter().zip(&again.data.columns);
            columns.filter_map(|(saved, read)| Some(format!("`{}` {}", saved.name, change(saved, read)?))).collect()
        }
        Ok(again) => {
            let causes = listing(again.notes.iter().map(|note| &note.message), MOST_LISTED);
            vec![format!("it has other rows or names ({causes})")]
        }
        Err(error) => progress.check().map(|()| vec![error.cause])?,
    };
    let message =
        format!("when the file is read, {}; .parquet keeps types and levels", listing(&differences, MOST_LISTED));
    Ok(Vec::from_iter((!differences.is_empty()).then(|| Note::warning("reads_back_changed", message))))
}

fn change(Column { values: saved, .. }: &Column, Column { values: read, .. }: &Column) -> Option<String> {
    if saved.count_missing() == saved.len() {
        return None;
    }
    if saved.type_name() != read.type_name() && (saved.as_labels().is_none() || read.as_labels().is_none()) {
        return Some(format!("is {}", read.type_phrase()));
    }
    if let Some(row) = (0..saved.len()).find(|&row| saved.text(row) != read.text(row)) {
        let (saved, read) = (saved.text(row).unwrap_or_default(), read.text(row));
        return Some(match read {
            Some(read) if read.strip_prefix('\'') == Some(&saved) => {
                format!("has an apostrophe before {saved:?}, which keeps a spreadsheet from calculating it")
            }
            Some(read) => format!("has {read:?} for {saved:?}"),
            None => format!("is missing for {saved:?}"),
        });
    }
    let Values::Factor(levels) = saved else { return None };
    (levels.used_in(&Rows::All(saved.len())).levels != read.to_factor().levels)
        .then(|| "has its levels in alphabetical order".into())
}
