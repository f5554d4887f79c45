//! One dataset from the readings of many files, with a few notes for them all.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::cells::Texts;
use super::decimal::Decimal;
use super::folder::Folder;
use super::options::Settings;
use super::table::Reading;
use super::typing::typed;
use crate::bail;
use crate::data::reshape::{require_new_id, stack};
use crate::data::{Column, Dataset, Schema, StoredColumn, Values};
use crate::error::{ErrorKind, Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;

const MOST_LISTED: usize = 5;
/// Enough to show which files were meant, in a note that fits a narrow pane.
const MOST_STACKED_LISTED: usize = 2;

/// The rows of files, one under the other.
pub struct Stack {
    pub data: Dataset,
    pub files: Vec<StackedFile>,
    /// How the files differ.
    pub notes: Vec<Note>,
}

#[derive(Default)]
pub struct StackedFile {
    /// How many rows the file has, whether or not they were all read.
    pub rows: usize,
    pub notes: Vec<Note>,
}

impl Stack {
    /// `readings` are those of the folder's files.
    pub fn new(folder: &Folder, readings: Vec<Result<Reading>>, progress: &Progress) -> Result<Stack> {
        let mut parts = Vec::new();
        let mut files = Vec::new();
        for (file, reading) in folder.files.iter().zip(readings) {
            match reading {
                Err(error) if error.kind == ErrorKind::NoRows => files.push(StackedFile::default()),
                Err(error) => return Err(error),
                Ok(Reading { data, notes, .. }) => {
                    files.push(StackedFile { rows: data.rows(), notes });
                    parts.push(Dataset { name: file.display().to_string(), ..data });
                }
            }
        }
        if parts.is_empty() {
            bail!("no file has rows of data: {}", listing(folder.files.iter().map(|file| file.display()), MOST_LISTED));
        }
        let (data, notes) =
            stack(&Vec::from_iter(parts.iter().map(|part| (part.name.as_str(), part))), None, progress)?;
        Ok(Stack { data, files, notes })
    }

    /// Adds the columns that the files' paths give, of which `id` holds the path itself.
    pub fn finish(
        self,
        name: &str,
        folder: &Folder,
        id: Option<&str>,
        settings: &Settings,
        progress: &Progress,
    ) -> Result<Reading> {
        let Stack { mut data, files, notes: of_stacking } = self;
        let (filled, empty): (Vec<_>, Vec<_>) = folder.files.iter().zip(files).partition(|(_, file)| file.rows > 0);
        let paths: Vec<String> = filled.iter().map(|(path, _)| path.display().to_string()).collect();
        let ends = filled.iter().scan(0, |end, (_, file)| {
            *end += file.rows;
            Some(*end)
        });
        let ends: Arc<[usize]> = ends.collect();
        let is_in_memory = data.is_in_memory();
        let source_rows = data.source_rows.clone();
        let on_rows = |of_files: Column| -> Result<StoredColumn> {
            let column = by_file(of_files, ends.clone());
            Ok(if is_in_memory { column.excerpt(&source_rows, progress)?.into() } else { column })
        };
        data.name = name.into();
        data.text_layout = None;
        if let Some(id) = id {
            require_new_id(&data, id)?;
            data.columns.insert(0, on_rows(Column::new(id, Values::Text(paths.iter().map(Some).collect())))?);
        }
        for column in key_columns(&Vec::from_iter(filled.iter().map(|(path, _)| folder.keys(path))), settings) {
            if data.find(&column.name).is_none() {
                data.set(on_rows(column)?);
            }
        }
        let within_folder = filled.iter().map(|(path, _)| path.strip_prefix(&folder.root).unwrap_or(path).display());
        let names = listing(within_folder, MOST_STACKED_LISTED);
        let mut notes = vec![Note::info("stacked", format!("{} stacked: {names}", counted(paths.len(), "file")))];
        if !empty.is_empty() {
            let names = listing(empty.iter().map(|(path, _)| path.display()), MOST_LISTED);
            notes.push(Note::info("empty_files", format!("no rows of data in {names}")));
        }
        notes.extend(folder.note.clone());
        notes.extend(of_stacking);
        notes.extend(gathered(&paths, filled.into_iter().map(|(_, file)| file.notes).collect()));
        Ok(Reading { data, notes, decimal_mark: '.' })
    }
}

/// A column in which each value of `of_files` fills the rows of its file. Those stop at the `ends`.
fn by_file(of_files: Column, ends: Arc<[usize]>) -> StoredColumn {
    let name = of_files.name.clone();
    StoredColumn::on_demand(&name, of_files.values.kind(), ends.clone(), move |rows, progress| {
        let file = |at: usize| ends.partition_point(|&end| end <= rows.get(at));
        Ok(of_files.with_values(of_files.values.gather(rows.len(), progress, file)?))
    })
}

/// A column for each key of the `key=value` folders, with a row for each file, typed as a file's cells would be.
fn key_columns(keys: &[Vec<(String, String)>], settings: &Settings) -> Vec<Column> {
    let names: IndexSet<&String> = keys.iter().flatten().map(|(key, _)| key).collect();
    let column = |name: &String| {
        let mut cells = Texts::default();
        for own in keys {
            cells.push(own.iter().rfind(|(key, _)| key == name).map_or("", |(_, value)| value));
        }
        let found = typed(name, &cells, Decimal::new(settings, None), settings);
        let schema = Schema { spellings: found.spellings, ..Schema::default() };
        Column { schema: schema.into(), ..Column::new(name, found.values) }
    };
    names.into_iter().map(column).collect()
}

/// Says each note once, with the files that it is about unless those are all, and only so many of a kind.
fn gathered(paths: &[String], remarks: Vec<Vec<Note>>) -> Vec<Note> {
    let mut kinds: IndexMap<&str, IndexMap<String, (Note, Vec<&str>)>> = IndexMap::new();
    for (path, notes) in paths.iter().zip(remarks) {
        for note in notes {
            let alike = kinds.entry(note.code).or_default().entry(note.message.clone()).or_insert((note, Vec::new()));
            alike.1.push(path);
        }
    }
    let mut notes = Vec::new();
    for kind in kinds.into_values() {
        let mut alike = kind.into_values();
        for (note, files) in alike.by_ref().take(MOST_LISTED) {
            let place = if files.len() == paths.len() { "every file".into() } else { listing(files, MOST_LISTED) };
            notes.push(Note { message: format!("{place}: {}", note.message), remedy: None, persists: false, ..note });
        }
        let (unsaid, files): (Vec<Note>, Vec<Vec<&str>>) = alike.unzip();
        let message = format!("likewise {}", listing(files.concat(), MOST_LISTED));
        notes.extend(unsaid.into_iter().next().map(|note| Note { message, remedy: None, persists: false, ..note }));
    }
    notes
}
