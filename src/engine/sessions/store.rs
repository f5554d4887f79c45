//! From a workspace to the text of its session.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::format::{DATA, DATA_AT, HEADER, JOURNAL_OF, NOT_REPEATED, NOT_RUN, SESSION_EXTENSION, SOURCE, VERSION};
use super::paths::{in_full, movable_path, seen_from, with_paths};
use super::source::{Source, checksum};
use crate::engine::Workspace;
use crate::engine::paths::folder_of;
use crate::engine::staging::Staged;
use crate::error::Result;
use crate::lang::{Expr, parse_statement, quote_text};

pub const PRIVATE: u32 = 0o700;
const AS_THE_UMASK_ALLOWS: u32 = 0o777;

/// The text to store in `file`, once any piped data is stored beside it. A journal names its working folder.
pub fn session_text(workspace: &Workspace, file: &Path, journal_of: Option<&Path>) -> Result<String> {
    let file = in_full(file);
    let folder = folder_of(&file);
    let mode = journal_of.map_or(AS_THE_UMASK_ALLOWS, |_| PRIVATE);
    let mut lines = vec![format!("{HEADER}{VERSION}")];
    lines.extend(journal_of.map(|folder| format!("{JOURNAL_OF}{}", quoted(folder))));
    let source_line =
        |path: &PathBuf| format!("{SOURCE}{}{DATA_AT}{}", quoted(&seen_from(&folder, path)), quoted(path));
    lines.extend(unnamed_sources(workspace).iter().map(source_line));
    for entry in workspace.journal() {
        let mut statement = parse_statement(&entry.text)?;
        if workspace.verbs.only_writes(&statement) {
            lines.extend(entry.comments.around(Vec::new(), format!("{NOT_REPEATED}{statement}")));
            continue;
        }
        let mut marks = Vec::new();
        let mut places: Vec<(&Expr, PathBuf)> = Vec::new();
        for source in &entry.sources {
            let place = lasting_place(source, &file, mode)?;
            marks.push(data_line(&source.fingerprint(), &place));
            places.push((&source.given, seen_from(&folder, &place)));
        }
        let place = |path: &Expr| places.iter().find(|(given, _)| *given == path).map(|(_, place)| place.clone());
        statement.expr = with_paths(&statement.expr, &place);
        lines.extend(entry.comments.around(marks, statement.to_string()));
    }
    for step in workspace.not_run() {
        let text = parse_statement(&step.text).map_or(step.text.clone(), |mut statement| {
            let place = |path: &Expr| Some(seen_from(&folder, &in_full(movable_path(path)?)));
            statement.expr = with_paths(&statement.expr, &place);
            statement.to_string()
        });
        let marks = step.data.iter().map(|(fingerprint, place)| data_line(fingerprint, place)).collect();
        lines.extend(step.comments.around(marks, format!("{NOT_RUN}{text}")));
    }
    Ok(lines.join("\n") + "\n")
}

/// The files that the session has read and that its replay will not read: that of standard input, or of an undone `read`.
fn unnamed_sources(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let mut paths = workspace.files().source_paths();
    let replayed = workspace.journal().iter().flat_map(|entry| &entry.sources).filter(|source| source.piped.is_none());
    for path in replayed.flat_map(|source| source.files.iter().chain([&**source])).filter_map(Source::origin) {
        paths.remove(&path);
    }
    paths.retain(|path| path.is_file());
    paths
}

fn data_line(fingerprint: &str, place: &Path) -> String {
    format!("{DATA}{fingerprint}{DATA_AT}{}", quoted(place))
}

fn quoted(path: &Path) -> String {
    quote_text(&path.to_string_lossy())
}

/// Copies a session to a name of its own in the same folder, where its paths still hold, and returns that name.
pub fn copy_aside(session: &Path) -> Result<PathBuf> {
    let copy = session.with_extension(format!("{:08x}.{SESSION_EXTENSION}", checksum(&fs::read(session)?)));
    fs::copy(session, &copy)?;
    Ok(copy)
}

fn lasting_place(source: &Source, session: &Path, mode: u32) -> Result<PathBuf> {
    let Some(bytes) = &source.piped else { return Ok(source.path.clone()) };
    let copy = source.copy_beside(session);
    if fs::metadata(&copy).ok().is_none_or(|facts| facts.len() != source.size()) {
        DirBuilder::new().recursive(true).mode(mode).create(folder_of(&copy))?;
        replace(&copy, bytes, mode)?;
    }
    Ok(copy)
}

/// Replaces a file all at once or not at all. `mode` is that of a folder for the same people.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    Ok(Staged::new(&folder_of(path), mode & 0o666, |out| Ok(out.write_all(bytes)?))?.rename(path)?)
}
