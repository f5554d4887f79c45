//! From a file, standard input or a bundled table to a dataset.
//!
//! A format's own code only finds cells. What is the same for any table that people type is shared: `layout` and
//! `closing` tell data from the rows around it, `typing` gives each column its type, and `table` names and gathers the
//! columns. Formats that give each cell a type share `mixed`, and those that give each column one share `declared`.
//! `tests/layers.rs` has the order in which these files may import each other.

mod arrow;
mod builder;
mod bundled;
mod cells;
mod closing;
mod dates;
mod decimal;
mod declared;
mod folder;
mod format;
mod guard;
mod json;
mod layout;
mod levels;
mod mixed;
mod numbers;
mod options;
mod rds;
mod rows;
mod source;
mod spellings;
mod stacking;
mod stata;
mod subtotals;
mod table;
mod text;
mod typing;
mod units;
mod workbook;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use bundled::BUNDLED;
pub use dates::time_of_day;
pub use folder::Folder;
pub use levels::stray_cell;
pub use numbers::{exact_number, parse_number};
pub use options::{ReadOptions, Sheet};
pub use table::Reading;

use crate::error::{ErrorKind, Result, counted};
use crate::progress::Progress;
use format::Format;
use options::Settings;
use source::Source;
pub use source::piped;

/// Reads a file, or a pipe that has a path.
pub fn file(path: &Path, options: &ReadOptions, progress: &Progress) -> Result<Reading> {
    let settings = Settings::new(options, progress)?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    progress.stage(format!("reading {name}"), 0);
    let reading = Source::open(path, progress)
        .and_then(|source| read(&name, &path.to_string_lossy(), source, &settings, progress));
    reading.map_err(|error| error.within(path.display()))
}

/// Reads the files of a folder or a pattern, one under the other. The column `id` names each row's file.
pub fn stacked(
    name: &str,
    folder: &Folder,
    id: Option<&str>,
    options: &ReadOptions,
    progress: &Progress,
) -> Result<Reading> {
    progress.stage(format!("reading {}", counted(folder.files.len(), "file")), folder.files.len());
    let read = |path: &PathBuf| {
        let reading = file(path, options, &progress.quiet());
        progress.advance(1).and(reading)
    };
    let readings = folder.files.par_iter().map(read).collect();
    stacking::stacked(name, folder, readings, id, &Settings::new(options, progress)?, progress)
}

/// All that a pipe holds.
pub fn contents(path: &Path, progress: &Progress) -> Result<Vec<u8>> {
    let bytes = Source::open(path, progress).and_then(|source| match source {
        Source::Memory(bytes) => Ok(bytes.into_owned()),
        file => file.whole(progress).map(|bytes| bytes.into_owned()),
    });
    bytes.map_err(|error| error.within(path.display()))
}

/// Reads what would be the contents of a file called `name`.
pub fn bytes(name: &str, bytes: &[u8], options: &ReadOptions, progress: &Progress) -> Result<Reading> {
    let settings = Settings::new(options, progress)?;
    read(name, "-", Source::Memory(bytes.into()), &settings, progress).map_err(|error| error.within(name))
}

/// The sheets of a workbook, in the order that `sheet =` counts them; none for a file of another format.
pub fn sheet_names(path: &Path) -> Result<Vec<String>> {
    let progress = Progress::default();
    let names = || {
        // Looking into a pipe would use it up.
        if !path.is_file() {
            return Ok(Vec::new());
        }
        let mut source = Source::open(path, &progress)?;
        if Format::promised_by(&path.to_string_lossy()) == Some(Format::Workbook) {
            source = source.unpacked(&progress)?;
        }
        match Format::of(&source, "") {
            Ok(Format::Workbook) => guard::run(&progress, move |own| workbook::sheet_names(&source, own)),
            _ => Ok(Vec::new()),
        }
    };
    names().map_err(|error| error.within(path.display()))
}

/// `path` is what a statement would call the file.
fn read(name: &str, path: &str, source: Source, settings: &Settings, progress: &Progress) -> Result<Reading> {
    let source = source.unpacked(progress)?;
    let format = Format::of(&source, name)?;
    let is_empty = source.len() == 0;
    format.check(settings)?;
    let reading = read_as(format, name, path, source, settings, progress);
    progress.check()?;
    let Some(promised) = Format::promised_by(name).filter(|&promised| promised != format) else { return reading };
    // Almost any bytes can pass for a column of text, and any sentences for a few.
    let is_doubtful = match &reading {
        Ok(Reading { data, .. }) => data.columns.len() < 2 || data.columns.iter().all(|c| c.kind().has_labels()),
        Err(error) => matches!(error.kind, ErrorKind::Failed | ErrorKind::NoRows) && !is_empty,
    };
    if format == Format::Text && is_doubtful {
        return Err(promised.missing());
    }
    let mut reading = reading?;
    reading.notes.insert(0, format.read_instead_of(promised));
    Ok(reading)
}

fn read_as(
    format: Format,
    name: &str,
    path: &str,
    source: Source,
    settings: &Settings,
    progress: &Progress,
) -> Result<Reading> {
    let own_settings = settings.clone();
    let read_table = match format {
        Format::Text => return text::read(name, source, settings, progress),
        Format::Workbook => {
            let source = source.into_owned();
            let path = path.to_owned();
            let work = move |progress: &Progress| workbook::read(source, &path, &own_settings, progress);
            let (table, sheet) = guard::run(progress, work)?;
            return table.finish(&sheet.map_or(name.into(), |sheet| format!("{name} [{sheet}]")), settings, progress);
        }
        Format::Rds => return rds::read(source, settings, progress)?.finish(name, settings, progress),
        Format::Parquet => {
            let source = source.into_owned();
            let file = guard::run(progress, move |_| arrow::parquet::File::open(source))?;
            return arrow::on_demand::open(file, name, settings, progress);
        }
        Format::Workspace => {
            let (table, object) = rds::read_workspace(source, settings, progress)?;
            return table.finish(&format!("{name} [{object}]"), settings, progress);
        }
        Format::Json => json::read,
        Format::Arrow => arrow::ipc::read,
        Format::Stata => stata::read,
    };
    let source = source.into_owned();
    guard::run(progress, move |progress| read_table(source, &own_settings, progress))?.finish(name, settings, progress)
}
