//! Arrow's file format, also known as Feather, and its stream format.

use std::ops::Range;

use polars::prelude::*;
use polars_arrow::io::ipc::IpcSchema;
use polars_arrow::io::ipc::format::ipc::MessageHeaderRef;
use polars_arrow::io::ipc::read::common::{read_dictionary, read_record_batch};
use polars_arrow::io::ipc::read::{Dictionaries, read_file_metadata, read_stream_metadata};
use rayon::prelude::*;

use super::columnar::{Columnar, Decoded};
use super::columns::{levels, repeated_names, unreadable};
use super::messages::Message;
use crate::data::read::builder::TableBuilder;
use crate::data::read::guard::{damaged, require_within};
use crate::data::read::options::Settings;
use crate::data::read::source::Source;
use crate::data::read::table::Table;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::{Fact, Note};

const FILE_MARK: &[u8] = b"ARROW1";

pub struct File {
    schema: Arc<ArrowSchema>,
    fields: Vec<ArrowField>,
    ipc_schema: IpcSchema,
    dictionaries: Vec<Message>,
    batches: Vec<Batch>,
    /// A stream need not mark its end, and then cannot be told from one that is cut between two batches.
    has_end: bool,
}

struct Batch {
    message: Message,
    rows: usize,
    /// How many of the file's dictionaries come before the batch.
    dictionaries: usize,
}

impl File {
    pub fn open(source: &Source, progress: &Progress) -> Result<File> {
        let is_file = source.read(0..FILE_MARK.len())? == FILE_MARK;
        if is_file { File::of_file(source, progress) } else { File::of_stream(source, progress) }
    }

    /// Among the `messages`, each batch of rows comes after the dictionaries that it uses.
    fn new(schema: Arc<ArrowSchema>, ipc_schema: IpcSchema, messages: Vec<Message>, has_end: bool) -> Result<File> {
        if schema.len() != ipc_schema.fields.len() {
            return Err(repeated_names());
        }
        let mut dictionaries = Vec::new();
        let mut batches = Vec::new();
        for message in messages {
            match message.header()? {
                MessageHeaderRef::DictionaryBatch(_) => dictionaries.push(message),
                MessageHeaderRef::RecordBatch(batch) => {
                    let rows = require_within(batch.length().map_err(damaged)?, u32::MAX as usize)?;
                    batches.push(Batch { message, rows, dictionaries: dictionaries.len() });
                }
                _ => return Err(damaged("a message is neither rows nor a dictionary")),
            }
        }
        let fields = schema.iter_values().cloned().collect();
        Ok(File { schema, fields, ipc_schema, dictionaries, batches, has_end })
    }

    fn of_file(source: &Source, progress: &Progress) -> Result<File> {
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
        File::new(footer.schema, footer.ipc_schema, messages, true)
    }

    fn of_stream(source: &Source, progress: &Progress) -> Result<File> {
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
        File::new(Arc::new(head.schema), head.ipc_schema, messages, has_end)
    }

    /// These `columns` of these `batches`.
    fn decoded(
        &self,
        source: &Source,
        columns: &[usize],
        batches: Range<usize>,
        progress: &Progress,
    ) -> Result<Vec<Decoded>> {
        let File { schema, ipc_schema, .. } = self;
        let mut arrays = vec![Vec::new(); columns.len()];
        let mut dictionaries = Dictionaries::default();
        let mut cursor = source.cursor();
        let mut scratch = Vec::new();
        let needs_dictionaries = columns.iter().any(|&at| ipc_schema.fields[at].contains_dictionary());
        let mut dictionaries_read = 0;
        for batch in self.batches[batches].iter().filter(|_| !columns.is_empty()) {
            let due = self.dictionaries[dictionaries_read..batch.dictionaries].iter().filter(|_| needs_dictionaries);
            dictionaries_read = batch.dictionaries;
            for message in due.chain([&batch.message]) {
                progress.check()?;
                let start = message.body.start as u64;
                let is_checked = Default::default();
                match message.header()? {
                    MessageHeaderRef::DictionaryBatch(own) => read_dictionary(
                        own,
                        schema,
                        ipc_schema,
                        &mut dictionaries,
                        &mut cursor,
                        start,
                        &mut scratch,
                        is_checked,
                    )
                    .map_err(damaged)?,
                    MessageHeaderRef::RecordBatch(own) => {
                        let rows = read_record_batch(
                            own,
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
                    _ => {}
                }
            }
        }
        let decoded = |(&at, arrays): (&usize, Vec<ArrayRef>)| {
            let field = &self.fields[at];
            let dictionary = ipc_schema.fields[at].dictionary_id.and_then(|id| dictionaries.get(&id));
            let levels = levels(field, || dictionary.and_then(texts).unwrap_or_default());
            let series = match arrays.is_empty() {
                true => Series::new_empty(field.name.clone(), &DataType::from_arrow_field(field)),
                false => Series::try_from((field, arrays)).map_err(damaged)?,
            };
            Ok(Decoded { series, levels, has_rising_levels: false, declared: field.dtype.clone() })
        };
        columns.iter().zip(arrays).map(decoded).collect()
    }
}

impl Columnar for File {
    fn fields(&self) -> &[ArrowField] {
        &self.fields
    }

    fn group_sizes(&self) -> Result<Vec<usize>> {
        Ok(self.batches.iter().map(|batch| batch.rows).collect())
    }

    fn is_factor(&self, field: usize) -> bool {
        levels(&self.fields[field], Vec::new).is_some()
    }

    fn decode(&self, source: &Source, field: usize, group: usize, _: usize, progress: &Progress) -> Result<Decoded> {
        Ok(self.decoded(source, &[field], group..group + 1, progress)?.remove(0))
    }

    fn table(&self, source: &Source, settings: &Settings, progress: &Progress) -> Result<Table> {
        /// Each pass reads the dictionaries again, and holds its columns twice.
        const MOST_PASSES: usize = 32;
        let fields = &self.fields;
        progress.stage("", fields.len());
        let pass = |columns: &[usize]| {
            let readable: Vec<usize> =
                columns.iter().copied().filter(|&at| unreadable(&fields[at].dtype).is_none()).collect();
            let mut decoded = self.decoded(source, &readable, 0..self.batches.len(), progress)?.into_iter();
            let mut builder = TableBuilder::default();
            for field in columns.iter().map(|&at| &fields[at]) {
                progress.check()?;
                match unreadable(&field.dtype) {
                    Some(holds) => builder.leave_out(&field.name, holds),
                    None => decoded.next().map_or(Ok(()), |own| own.add_to(&mut builder, settings))?,
                }
            }
            progress.advance(columns.len()).map(|()| builder)
        };
        let columns: Vec<usize> = (0..fields.len()).collect();
        let passes: Vec<Result<TableBuilder>> =
            columns.par_chunks(fields.len().div_ceil(MOST_PASSES).max(1)).map(pass).collect();
        let mut table = TableBuilder::all(passes)?.table(settings)?;
        table.notes.extend(self.notes());
        Ok(table)
    }

    fn notes(&self) -> Vec<Note> {
        let message = "the stream has no end marker, so check that it has all its rows";
        Vec::from_iter((!self.has_end).then(|| Fact::NoEndMarker.warning(message)))
    }
}

fn texts(dictionary: &ArrayRef) -> Option<Vec<String>> {
    let series = Series::from_arrow(PlSmallStr::EMPTY, dictionary.clone()).ok()?.cast(&DataType::String).ok()?;
    Some(series.str().ok()?.iter().flatten().map(String::from).collect())
}
