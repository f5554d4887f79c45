//! From a workspace to the text of its session.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::paths::{in_full, seen_from, with_paths};
use super::{DATA, DATA_AT, HEADER, JOURNAL_OF, NOT_REPEATED, NOT_RUN, Source, VERSION, only_writes};
use crate::engine::Workspace;
use crate::engine::files::folder_of;
use crate::engine::staging::Staged;
use crate::error::Result;
use crate::lang::{Expr, parse_statement, quote_text};

pub const PRIVATE: u32 = 0o700;
const AS_THE_UMASK_ALLOWS: u32 = 0o777;

/// The text to store in `file`, once any piped data is stored beside it. A journal names its working folder.
pub fn session_text(workspace: &Workspace, file: &Path, journal_of: Option<&Path>) -> Result<String> {
    let (file, quoted) = (in_full(file), |path: &Path| quote_text(&path.to_string_lossy()));
    let (folder, mode) = (folder_of(&file), journal_of.map_or(AS_THE_UMASK_ALLOWS, |_| PRIVATE));
    let mut lines = vec![format!("{HEADER}{VERSION}")];
    lines.extend(journal_of.map(|folder| format!("{JOURNAL_OF}{}", quoted(folder))));
    lines.extend(workspace.not_run().iter().map(|statement| format!("{NOT_RUN}{statement}")));
    for (index, text) in workspace.journal().iter().enumerate() {
        let mut statement = parse_statement(text)?;
        if only_writes(&statement) {
            lines.push(format!("{NOT_REPEATED}{text}"));
            continue;
        }
        let mut places: Vec<(&Expr, PathBuf)> = Vec::new();
        for source in workspace.sources_of(index) {
            let place = lasting_place(source, &file, mode)?;
            lines.push(format!("{DATA}{}{DATA_AT}{}", source.fingerprint(), quoted(&place)));
            places.push((&source.given, seen_from(&folder, &place)));
        }
        let place = |path: &Expr| places.iter().find(|(given, _)| *given == path).map(|(_, place)| place.clone());
        statement.expr = with_paths(&statement.expr, &place);
        lines.push(statement.to_string());
    }
    Ok(lines.join("\n") + "\n")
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

/// All at once or not at all. `mode` is that of a folder for the same people.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    Ok(Staged::new(&folder_of(path), mode & 0o666, |out| Ok(out.write_all(bytes)?))?.rename(path)?)
}
