//! Arrow's file format, also known as Feather, and its stream format.

use polars::prelude::*;
use rayon::prelude::*;

use super::dictionaries::Messages;
use super::{add, levels, repeated_names, unreadable};
use crate::data::read::declared::Found;
use crate::data::read::guard::damaged;
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error::Result;
use crate::progress::Progress;

const FILE_MARK: &[u8] = b"ARROW1";
const END_OF_STREAM: &[u8] = b"\xff\xff\xff\xff\0\0\0\0";

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    /// Each pass reads the schema again, and holds its columns twice.
    const MOST_PASSES: usize = 32;
    let is_file = source.read(0..FILE_MARK.len())? == FILE_MARK;
    // polars takes a stream that is cut between two batches for complete.
    if !source.ends_with(if is_file { FILE_MARK } else { END_OF_STREAM })? {
        return Err(damaged("its end is missing"));
    }
    let schema = match is_file {
        true => IpcReader::new(source.cursor()).schema(),
        false => IpcStreamReader::new(source.cursor()).arrow_schema().map(Arc::new),
    };
    let fields: Vec<ArrowField> = schema.map_err(damaged)?.iter_values().cloned().collect();
    let messages = Messages::find(&source, if is_file { FILE_MARK.len().next_multiple_of(8) } else { 0 });
    if messages.as_ref().and_then(Messages::width).is_some_and(|width| width != fields.len()) {
        return Err(repeated_names());
    }
    progress.stage("", fields.len());
    let pass = |columns: &[usize]| {
        progress.check()?;
        let readable = Some(columns.iter().copied().filter(|&at| unreadable(&fields[at].dtype).is_none()).collect());
        let frame = match is_file {
            _ if readable.as_ref().is_some_and(Vec::is_empty) => Ok(DataFrame::empty()),
            true => IpcReader::new(source.cursor()).with_projection(readable).set_rechunk(false).finish(),
            false => IpcStreamReader::new(source.cursor()).with_projection(readable).set_rechunk(false).finish(),
        };
        let (frame, mut found) = (frame.map_err(damaged)?, Found::default());
        for (at, field) in columns.iter().map(|&at| (at, &fields[at])) {
            if let Some(holds) = unreadable(&field.dtype) {
                found.leave_out(&field.name, holds);
                continue;
            }
            progress.check()?;
            let levels = levels(field, || messages.as_ref().and_then(|all| all.dictionary(at)).unwrap_or_default());
            let series = frame.column(&field.name).map_err(damaged)?.as_materialized_series();
            add(&mut found, &field.name, series, levels.as_deref(), settings).map_err(damaged)?;
        }
        progress.advance(columns.len()).map(|()| found)
    };
    let columns: Vec<usize> = (0..fields.len()).collect();
    let passes: Vec<Result<Found>> = columns.par_chunks(fields.len().div_ceil(MOST_PASSES).max(1)).map(pass).collect();
    Found::all(passes)?.table()
}
