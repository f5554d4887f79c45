//! Arrow's file format, also known as Feather, and its stream format.

use polars::prelude::*;
use polars_arrow::io::ipc::IpcSchema;
use polars_arrow::io::ipc::format::ipc::MessageHeaderRef;
use polars_arrow::io::ipc::read::common::{read_dictionary, read_record_batch};
use polars_arrow::io::ipc::read::{Dictionaries, read_file_metadata, read_stream_metadata};
use rayon::prelude::*;

use super::columns::{add, levels, repeated_names, unreadable};
use super::messages::Message;
use crate::data::read::builder::TableBuilder;
use crate::data::read::guard::{damaged, require_within};
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::Fact;

const FILE_MARK: &[u8] = b"ARROW1";

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    /// Each pass reads the dictionaries again, and holds its columns twice.
    const MOST_PASSES: usize = 32;
    let is_file = source.read(0..FILE_MARK.len())? == FILE_MARK;
    let contents =
        if is_file { Contents::of_file(&source, progress)? } else { Contents::of_stream(&source, progress)? };
    if contents.schema.len() != contents.ipc_schema.fields.len() {
        return Err(repeated_names());
    }
    let fields: Vec<&ArrowField> = contents.schema.iter_values().collect();
    progress.stage("", fields.len());
    let pass = |columns: &[usize]| {
        let readable: Vec<usize> =
            columns.iter().copied().filter(|&at| unreadable(&fields[at].dtype).is_none()).collect();
        let (arrays, dictionaries) = contents.decode(&readable, progress)?;
        let mut arrays = arrays.into_iter();
        let mut builder = TableBuilder::default();
        for (at, field) in columns.iter().map(|&at| (at, fields[at])) {
            if let Some(holds) = unreadable(&field.dtype) {
                builder.leave_out(&field.name, holds);
                continue;
            }
            progress.check()?;
            let dictionary = contents.ipc_schema.fields[at].dictionary_id.and_then(|id| dictionaries.get(&id));
            let levels = levels(field, || dictionary.and_then(texts).unwrap_or_default());
            let series = match arrays.next().filter(|arrays| !arrays.is_empty()) {
                Some(arrays) => Series::try_from((field, arrays)).map_err(damaged)?,
                None => Series::new_empty(field.name.clone(), &DataType::from_arrow_field(field)),
            };
            add(&mut builder, &field.name, &series, levels.as_deref(), &field.dtype, settings).map_err(damaged)?;
        }
        progress.advance(columns.len()).map(|()| builder)
    };
    let columns: Vec<usize> = (0..fields.len()).collect();
    let passes: Vec<Result<TableBuilder>> =
        columns.par_chunks(fields.len().div_ceil(MOST_PASSES).max(1)).map(pass).collect();
    let mut table = TableBuilder::all(passes)?.table(settings)?;
    let message = "the stream has no end marker, so check that it has all its rows";
    table.notes.extend((!contents.has_end).then(|| Fact::NoEndMarker.warning(message)));
    Ok(table)
}

fn texts(dictionary: &ArrayRef) -> Option<Vec<String>> {
    let series = Series::from_arrow(PlSmallStr::EMPTY, dictionary.clone()).ok()?.cast(&DataType::String).ok()?;
    Some(series.str().ok()?.iter().flatten().map(String::from).collect())
}

struct Contents<'a> {
    source: &'a Source<'a>,
    schema: Arc<ArrowSchema>,
    ipc_schema: IpcSchema,
    /// The batches of rows, each after the dictionaries that it uses.
    messages: Vec<Message>,
    /// A stream need not mark its end, and then cannot be told from one that is cut between two batches.
    has_end: bool,
}

impl<'a> Contents<'a> {
    fn of_file(source: &'a Source<'a>, progress: &Progress) -> Result<Contents<'a>> {
        if !source.ends_with(FILE_MARK)? {
            return Err(damaged("its end is missing"));
        }
        let footer = read_file_metadata(&mut source.cursor()).map_err(damaged)?;
        let mut messages = Vec::new();
        for block in footer.dictionaries.iter().flatten().chain(&footer.blocks) {
            progress.check()?;
            let message = Message::read(source, require_within(block.offset, source.len())?)?;
            messages.push(message.ok_or_else(|| damaged("a batch of rows is missing"))?);
        }
        Ok(Contents { source, schema: footer.schema, ipc_schema: footer.ipc_schema, messages, has_end: true })
    }

    fn of_stream(source: &'a Source<'a>, progress: &Progress) -> Result<Contents<'a>> {
        let mut end = Message::read(source, 0)?.ok_or_else(|| damaged("its columns are not described"))?.body.end;
        let head = read_stream_metadata(&mut source.cursor()).map_err(damaged)?;
        let mut messages = Vec::new();
        while end < source.len()
            && let Some(message) = Message::read(source, end)?
        {
            progress.check()?;
            end = message.body.end;
            messages.push(message);
        }
        // The marker takes 8 bytes, so any more are rows after a length that has been wiped.
        if source.len() - end > 8 {
            return Err(damaged("it goes on after its end"));
        }
        let has_end = end < source.len();
        Ok(Contents { source, schema: Arc::new(head.schema), ipc_schema: head.ipc_schema, messages, has_end })
    }

    /// For each of these `columns` an array from each batch, and the dictionaries as the last batch had them.
    fn decode(&self, columns: &[usize], progress: &Progress) -> Result<(Vec<Vec<ArrayRef>>, Dictionaries)> {
        let Contents { schema, ipc_schema, .. } = self;
        let mut arrays = vec![Vec::new(); columns.len()];
        let mut dictionaries = Dictionaries::default();
        let mut cursor = self.source.cursor();
        let mut scratch = Vec::new();
        let needs_dictionaries = columns.iter().any(|&at| ipc_schema.fields[at].contains_dictionary());
        for message in self.messages.iter().filter(|_| !columns.is_empty()) {
            progress.check()?;
            let start = message.body.start as u64;
            let is_checked = Default::default();
            match message.header()? {
                MessageHeaderRef::DictionaryBatch(_) if !needs_dictionaries => {}
                MessageHeaderRef::DictionaryBatch(batch) => read_dictionary(
                    batch,
                    schema,
                    ipc_schema,
                    &mut dictionaries,
                    &mut cursor,
                    start,
                    &mut scratch,
                    is_checked,
                )
                .map_err(damaged)?,
                MessageHeaderRef::RecordBatch(batch) => {
                    let rows = read_record_batch(
                        batch,
                        schema,
                        ipc_schema,
                        Some(columns),
                        None,
                        &dictionaries,
                        message.version()?,
                        &mut cursor,
                        start,
                        &mut scratch,
                        is_checked,
                    );
                    let decoded = rows.map_err(damaged)?.into_arrays();
                    arrays.iter_mut().zip(decoded).for_each(|(arrays, array)| arrays.push(array));
                }
                _ => return Err(damaged("a message is of no known kind")),
            }
        }
        Ok((arrays, dictionaries))
    }
}
