//! One dataset from the readings of many files, with a few notes for them all.

use std::iter::repeat_n;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::cells::Texts;
use super::decimal::Decimal;
use super::folder::Folder;
use super::options::Settings;
use super::table::Reading;
use super::typing::typed;
use crate::bail;
use crate::data::reshape::stack;
use crate::data::{Column, Dataset, Rows, Schema, StoredColumn};
use crate::error::{ErrorKind, Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;

const MOST_LISTED: usize = 5;
/// Enough to show which files were meant, in a note that fits a narrow pane.
const MOST_STACKED_LISTED: usize = 2;

/// `readings` are those of the folder's files.
pub fn stacked(
    name: &str,
    folder: &Folder,
    readings: Vec<Result<Reading>>,
    id: Option<&str>,
    settings: &Settings,
    progress: &Progress,
) -> Result<Reading> {
    let mut parts = Vec::new();
    let mut keys = Vec::new();
    let mut remarks = Vec::new();
    let mut empty = Vec::new();
    for (file, reading) in folder.files.iter().zip(readings) {
        let path = file.display().to_string();
        match reading {
            Err(error) if error.kind == ErrorKind::NoRows => empty.push(path),
            Err(error) => return Err(error),
            Ok(Reading { data, notes, .. }) => {
                keys.push(folder.keys(file));
                remarks.push(notes);
                parts.push(Dataset { name: path, ..data });
            }
        }
    }
    if parts.is_empty() {
        bail!("no file has rows of data: {}", listing(empty, MOST_LISTED));
    }
    let (mut data, of_stacking) =
        stack(&Vec::from_iter(parts.iter().map(|part| (part.name.as_str(), part))), id, progress)?;
    data.name = name.into();
    for column in key_columns(&keys, &parts, settings) {
        if data.find(column.name()).is_none() {
            data.set(column);
        }
    }
    let within_folder = |part: &Dataset| {
        let path = Path::new(&part.name);
        path.strip_prefix(&folder.root).unwrap_or(path).display().to_string()
    };
    let names = listing(parts.iter().map(within_folder), MOST_STACKED_LISTED);
    let mut notes = vec![Note::info("stacked", format!("{} stacked: {names}", counted(parts.len(), "file")))];
    if !empty.is_empty() {
        notes.push(Note::info("empty_files", format!("no rows of data in {}", listing(empty, MOST_LISTED))));
    }
    notes.extend(folder.note.clone());
    notes.extend(of_stacking);
    notes.extend(gathered(&parts, remarks));
    Ok(Reading { data, notes, decimal_mark: '.' })
}

/// A column for each key of the `key=value` folders, typed as a file's cells would be. `keys` are those of each part.
fn key_columns(keys: &[Vec<(String, String)>], parts: &[Dataset], settings: &Settings) -> Vec<StoredColumn> {
    let names: IndexSet<&String> = keys.iter().flatten().map(|(key, _)| key).collect();
    let lengths: Vec<usize> = parts.iter().map(Dataset::rows).collect();
    let column = |name: &String| {
        let mut cells = Texts::default();
        for own in keys {
            cells.push(own.iter().rfind(|(key, _)| key == name).map_or("", |(_, value)| value));
        }
        let found = typed(name, &cells, Decimal::new(settings, None), settings);
        let schema = Schema { spellings: found.spellings, ..Schema::default() };
        let of_files = Column { schema: schema.into(), ..Column::new(name, found.values) };
        let lengths = lengths.clone();
        StoredColumn::on_demand(name.clone(), of_files.values.kind(), move |progress| {
            let files: Rows = lengths.iter().enumerate().flat_map(|(file, &rows)| repeat_n(file, rows)).collect();
            of_files.try_take(&files, progress)
        })
    };
    names.into_iter().map(column).collect()
}

/// Says each note once, with the files that it is about unless those are all, and only so many of a kind.
fn gathered(parts: &[Dataset], remarks: Vec<Vec<Note>>) -> Vec<Note> {
    let mut kinds: IndexMap<&str, IndexMap<String, (Note, Vec<&str>)>> = IndexMap::new();
    for (part, notes) in parts.iter().zip(remarks) {
        for note in notes {
            let alike = kinds.entry(note.code).or_default().entry(note.message.clone()).or_insert((note, Vec::new()));
            alike.1.push(&part.name);
        }
    }
    let mut notes = Vec::new();
    for kind in kinds.into_values() {
        let mut alike = kind.into_values();
        for (note, files) in alike.by_ref().take(MOST_LISTED) {
            let place = if files.len() == parts.len() { "every file".into() } else { listing(files, MOST_LISTED) };
            notes.push(Note { message: format!("{place}: {}", note.message), remedy: None, persists: false, ..note });
        }
        let (unsaid, files): (Vec<Note>, Vec<Vec<&str>>) = alike.unzip();
        let message = format!("likewise {}", listing(files.concat(), MOST_LISTED));
        notes.extend(unsaid.into_iter().next().map(|note| Note { message, remedy: None, persists: false, ..note }));
    }
    notes
}
