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
mod sample;
mod source;
mod spellings;
mod stacking;
mod stata;
mod streaming;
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
pub use options::{ReadOptions, Sampling, Sheet};
pub use table::Reading;

use crate::error::{ErrorKind, Result, counted};
use crate::progress::Progress;
use format::Format;
use options::Settings;
use source::Source;
pub use source::piped;
use stacking::Stack;
use streaming::Sampler;

/// Reads a file, or a pipe that has a path.
pub fn file(path: &Path, options: &ReadOptions, progress: &Progress) -> Result<Reading> {
    let settings = Settings::new(options, progress)?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    progress.stage(format!("reading {name}"), 0);
    let reading = Source::open(path, progress)
        .and_then(|source| read_sample(&name, &path.to_string_lossy(), source, options.sample, &settings, progress));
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
    let settings = Settings::new(options, progress)?;
    let label = format!("reading {}", counted(folder.files.len(), "file"));
    progress.stage(&label, 0);
    let mut stack = on_demand(folder, &settings, progress)?;
    if let (None, Some(sampling)) = (&stack, options.sample) {
        progress
            .stage(&label, folder.files.iter().flat_map(|path| path.metadata()).map(|own| own.len() as usize).sum());
        stack = streamed(folder, Sampler::new(sampling, &settings, progress), progress)?;
    }
    let whole = || {
        progress.stage(&label, folder.files.len());
        let options = ReadOptions { sample: None, ..options.clone() };
        let read = |path: &PathBuf| {
            let reading = file(path, &options, &progress.quiet());
            progress.advance(1).and(reading)
        };
        Stack::new(folder, folder.files.par_iter().map(read).collect(), progress)
    };
    let reading = stack.map_or_else(whole, Ok)?.finish(name, folder, id, &settings, progress)?;
    match options.sample {
        Some(sampling) => sampling.of(reading, progress),
        None => Ok(reading),
    }
}

/// The files of a large folder of Parquet or Arrow, from their metadata alone.
fn on_demand(folder: &Folder, settings: &Settings, progress: &Progress) -> Result<Option<Stack>> {
    let columnar = |path: &Path, progress: &Progress| {
        let source = Source::open(path, progress).ok()?;
        let format = Format::of(&source, "").ok().filter(|format| matches!(format, Format::Parquet | Format::Arrow))?;
        Some((format, source))
    };
    // A writer that was stopped, or had no rows for a part, may leave a file without a byte.
    let is_void = |path: &&PathBuf| path.metadata().is_ok_and(|facts| facts.len() == 0);
    if folder.files.iter().find(|path| !is_void(path)).and_then(|path| columnar(path, progress)).is_none() {
        return Ok(None);
    }
    let are_void: Vec<bool> = folder.files.iter().map(|path| is_void(&path)).collect();
    let paths: Vec<PathBuf> =
        folder.files.iter().zip(&are_void).filter(|own| !own.1).map(|own| own.0.clone()).collect();
    let settings = settings.clone();
    let stack = guard::run(progress, move |progress| {
        let part = |path: &PathBuf| {
            progress.check()?;
            let Some((format, source)) = columnar(path, progress) else { return Ok(None) };
            let name = path.display().to_string();
            let part = format.check(&settings).and_then(|()| arrow::on_demand::part(&name, format, source, progress));
            part.map(Some).map_err(|error| error.within(&name))
        };
        let parts: Vec<Result<_>> = paths.par_iter().map(part).collect();
        match parts.into_iter().collect::<Result<Option<Vec<_>>>>()? {
            Some(parts) => arrow::on_demand::stack(&parts.into(), &settings, progress),
            None => Ok(None),
        }
    })?;
    Ok(stack.map(|stack| {
        let mut filled = stack.files.into_iter();
        let files = are_void.iter().map(|&is_void| if is_void { None } else { filled.next() }.unwrap_or_default());
        Stack { files: files.collect(), ..stack }
    }))
}

/// A sample of a folder in one pass, if each of its files is delimited text or JSON Lines.
fn streamed(folder: &Folder, mut sampler: Sampler, progress: &Progress) -> Result<Option<Stack>> {
    for path in &folder.files {
        let name = path.display().to_string();
        let offered = Source::open(path, progress).and_then(|source| sampler.offer(&name, &source));
        if !offered.map_err(|error| error.within(&name))? {
            return Ok(None);
        }
    }
    sampler.stack().map(Some)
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
    read_sample(name, "-", Source::Memory(bytes.into()), options.sample, &settings, progress)
        .map_err(|error| error.within(name))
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

/// As [`read`], but only a sample of the rows if one is asked for.
fn read_sample(
    name: &str,
    path: &str,
    source: Source,
    sampling: Option<Sampling>,
    settings: &Settings,
    progress: &Progress,
) -> Result<Reading> {
    let Some(sampling) = sampling else { return read(name, path, source, settings, progress) };
    progress.stage(format!("sampling {name}"), source.len());
    let mut sampler = Sampler::new(sampling, settings, progress);
    let reading = if sampler.offer(name, &source)? {
        let Stack { data, mut files, .. } = sampler.stack()?;
        let decimal_mark = data.text_layout.as_ref().map_or('.', |layout| layout.decimal_mark);
        Reading { data, notes: files.remove(0).notes, decimal_mark }
    } else {
        read(name, path, source, settings, progress)?
    };
    sampling.of(reading, progress)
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
        Format::Parquet | Format::Arrow => {
            return arrow::on_demand::open(name, format, source.into_owned(), settings, progress);
        }
        Format::Workspace => {
            let (table, object) = rds::read_workspace(source, settings, progress)?;
            return table.finish(&format!("{name} [{object}]"), settings, progress);
        }
        Format::Json => json::read,
        Format::Stata => stata::read,
    };
    let source = source.into_owned();
    guard::run(progress, move |progress| read_table(source, &own_settings, progress))?.finish(name, settings, progress)
}
