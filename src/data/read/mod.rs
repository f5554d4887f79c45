//! From a file, standard input or a bundled table to a dataset.
//!
//! A format's own code (`text`) only finds cells. What is the same for any table that people type is shared: `layout`
//! tells data from the rows around it, `typing` gives each column its type, and `table` names and gathers the columns.

mod bundled;
mod cells;
mod dates;
mod layout;
mod levels;
mod numbers;
mod options;
mod source;
mod table;
mod text;
mod typing;

use std::path::Path;

pub use bundled::{BUNDLED, Bundled};
pub use levels::stray_cell;
pub use numbers::parse_number;
pub use options::{ReadOptions, Sheet};

use super::Dataset;
use crate::error::{Error, ErrorKind, Result};
use crate::progress::Progress;
use crate::report::Note;
use options::Settings;
use source::Source;

pub struct Reading {
    pub data: Dataset,
    /// What was assumed or left out.
    pub notes: Vec<Note>,
}

/// Reads a file, or a pipe that has a path.
pub fn file(path: &Path, options: &ReadOptions, progress: &Progress) -> Result<Reading> {
    let settings = Settings::new(options)?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    progress.stage(format!("reading {name}"), 0);
    let reading = Source::open(path, progress).and_then(|source| read(&name, source, &settings, progress));
    reading.map_err(|error| blame(error, &path.to_string_lossy()))
}

/// Reads what would be the contents of a file called `name`.
pub fn bytes(name: &str, bytes: &[u8], options: &ReadOptions, progress: &Progress) -> Result<Reading> {
    let settings = Settings::new(options)?;
    read(name, Source::Memory(bytes.into()), &settings, progress).map_err(|error| blame(error, name))
}

fn read(name: &str, source: Source, settings: &Settings, progress: &Progress) -> Result<Reading> {
    text::read(name, source.unpacked(progress)?, settings, progress)
}

fn blame(error: Error, file: &str) -> Error {
    if error.kind == ErrorKind::Cancelled { error } else { error.within(file) }
}
