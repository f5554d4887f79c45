//! The files that a folder or a pattern stands for, and the columns that `key=value` folders give them.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::format::Format;
use crate::error::{Error, Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

const MOST_FILES: usize = 100_000;
const MOST_LISTED: usize = 5;

/// Files to be stacked, in order of name.
pub struct Folder {
    /// The folder that holds them all.
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
    /// What was passed over.
    pub note: Option<Note>,
}

impl Folder {
    /// None if `path` means a single file. A file whose name looks like a pattern is that file.
    pub fn find(path: &Path, progress: &Progress) -> Result<Option<Folder>> {
        let is_pattern = !path.exists() && path.to_string_lossy().contains(['*', '?', '[']);
        let found = match (path.is_dir(), is_pattern) {
            (true, _) => Folder::whole(path, progress),
            (_, true) => Folder::matching(path, progress),
            _ => return Ok(None),
        };
        found.map(Some).map_err(|error| error.within(path.display()))
    }

    pub fn of_file(file: &Path) -> Folder {
        Folder { root: file.parent().unwrap_or(file).into(), files: vec![file.into()], note: None }
    }

    fn matching(path: &Path, progress: &Progress) -> Result<Folder> {
        let root = path.ancestors().find(|above| above.is_dir()).unwrap_or(Path::new(""));
        let files = files_under(root, &path.strip_prefix(root).unwrap_or(path).to_string_lossy(), progress)?;
        if files.is_empty() {
            bail!("no file matches this pattern");
        }
        Ok(Folder { root: root.into(), files, note: None })
    }

    /// The files of the one format that the folder holds. With two formats, one may be a copy of the other.
    fn whole(root: &Path, progress: &Progress) -> Result<Folder> {
        let format = |file: &PathBuf| Format::promised_by(&file.to_string_lossy());
        let all = files_under(root, "**/*", progress)?;
        let Some(first) = all.iter().find(|file| format(file).is_some()).cloned() else {
            let hint = format!("a pattern takes files of any name, as in \"{}\"", root.join("*.txt").display());
            return Err(error!("the folder holds no file that is named as data, such as .csv or .parquet").hint(hint));
        };
        let shown = |file: &PathBuf| file.strip_prefix(root).unwrap_or(file).display().to_string();
        let (files, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|file| format(file) == format(&first));
        if let Some(other) = others.iter().find(|file| format(file).is_some()) {
            let pattern = root.join("**").join("*").with_extension(first.extension().unwrap_or_default());
            let error = error!("the folder holds data in two formats: {} and {}", shown(&first), shown(other));
            return Err(error.hint(format!("choose with a pattern, as in \"{}\"", pattern.display())));
        }
        let names = listing(others.iter().map(shown), MOST_LISTED);
        let message = format!("{} not named as data, and left out: {names}", counted(others.len(), "file"));
        Ok(Folder {
            root: root.into(),
            files,
            note: (!others.is_empty()).then(|| Note::info("files_left_out", message)),
        })
    }

    /// The keys and values of the folders between the root and `file`. Hive, Spark and DuckDB write them so.
    pub fn keys(&self, file: &Path) -> Vec<(String, String)> {
        const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = file.strip_prefix(&self.root).ok().and_then(Path::parent).into_iter().flatten();
        let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('=')).filter(|(key, _)| !key.is_empty());
        pairs.map(|(key, value)| (decoded(key), if value == NULL { String::new() } else { decoded(value) })).collect()
    }
}

/// Hidden files, the marks that Spark leaves and the locks of open workbooks match no wildcard.
fn files_under(root: &Path, pattern: &str, progress: &Progress) -> Result<Vec<PathBuf>> {
    let whole = Path::new(&Pattern::escape(&root.to_string_lossy())).join(pattern);
    let whole = whole.to_string_lossy();
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&whole, options).map_err(|fault| {
        let rest: String = whole.chars().skip(fault.pos).collect();
        error!("the pattern is wrong at `{rest}`: {}", fault.msg)
    })?;
    let is_mark = |part: &str| part.starts_with("~$") || (part.starts_with('_') && !part.contains(['=', '.']));
    let mut files = Vec::new();
    for file in matches {
        progress.check()?;
        let file = file.map_err(|fault| Error::new(fault.error().to_string()).within(fault.path().display()))?;
        let mut parts = file.strip_prefix(root).unwrap_or(&file).iter().filter_map(|part| part.to_str());
        if file.is_file() && !parts.any(|part| is_mark(part) && !pattern.contains(part)) {
            files.push(file);
        }
        if files.len() > MOST_FILES {
            bail!("there are more than {MOST_FILES} files, which is the most that can be stacked");
        }
    }
    files.sort();
    Ok(files)
}
