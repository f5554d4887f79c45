//! Paths that users type, and which files a statement may write.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::args::Args;
use super::paths::folder_of;
use super::staging::Staged;
use super::{Param, Takes};
use crate::error;
use crate::error::{ErrorKind, Result};

pub const OVERWRITE: Param = Param::new("overwrite", Takes::Flag, "replace the file if it exists");

impl Args<'_> {
    /// The argument `path`, with `~` standing for the home folder.
    pub fn path(&self) -> Result<PathBuf> {
        let path = PathBuf::from(self.word(self.expr("path")?)?);
        Ok(match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path,
        })
    }

    /// Writes all or nothing. A replay writes nothing.
    pub fn write_file(&self, path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        if self.workspace.trace().is_replay {
            return Ok(());
        }
        let shown = path.display();
        let place = self.expr("path")?.span;
        let failed = |error: crate::error::Error| error.within(format_args!("cannot write {shown}")).at(place);
        let target = through_links(path).map_err(|error| failed(error.into()))?;
        let old = fs::metadata(&target).ok();
        let overwrite = self.flag("overwrite")?.unwrap_or(false);
        let refusal = match &old {
            Some(old) if !old.is_file() => Some(error!("{shown} is not a regular file")),
            Some(_) if self.workspace.has_read(&target) => {
                Some(error!("{shown} is a source of this session's data").hint("write to another name"))
            }
            Some(old) if old.permissions().readonly() => Some(error!("{shown} is read-only")),
            Some(_) if !overwrite => {
                Some(error!("{shown} exists").hint("overwrite = TRUE replaces it").kind(ErrorKind::FileExists))
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |refusal| Err(refusal.at(place)))?;

        let attempt = || {
            if old.is_some() {
                // Renaming over a file asks only the folder's permission, so the file's own is asked here.
                let old = File::options().write(true).open(&target)?;
                let staged = Staged::to_overwrite(&target, write)?;
                self.progress.check()?;
                return Ok(staged.overwrite(&target, &old)?);
            }
            let staged = Staged::new(&folder_of(&target), 0o666, write)?;
            self.progress.check()?;
            Ok(if overwrite { staged.rename(&target) } else { staged.create(&target) }?)
        };
        attempt().map_err(failed)
    }
}

/// The file that `path` leads to, which need not exist yet.
fn through_links(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match fs::read_link(path) {
            Ok(next) => through_links(&folder_of(path).join(next)),
            Err(_) => Ok(path.into()),
        },
        found => found,
    }
}
