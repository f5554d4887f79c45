//! Paths that users type, and writing a file so that a failure leaves the old one whole.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::args::Args;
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

    /// Writes beside `path` and then renames. A replay writes nothing.
    pub fn write_file(&self, path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        if self.workspace.trace().is_replay {
            return Ok(());
        }
        let (shown, place) = (path.display(), self.expr("path")?.span);
        // Through a link to the file that it names.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let (old, overwrite) = (fs::metadata(&target).ok(), self.flag("overwrite")?.unwrap_or(false));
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
            let file = staged(&target, old.map_or(Permissions::from_mode(0o666), |old| old.permissions()), write)?;
            self.progress.check()?;
            if overwrite { file.persist(&target) } else { file.persist_noclobber(&target) }
                .map_err(|error| error.error)?;
            Ok(())
        };
        attempt().map_err(|error: crate::error::Error| error.within(format_args!("cannot write {shown}")).at(place))
    }
}

/// A temporary file beside `target`, written and on the disk, which is ready to take its name.
pub fn staged(
    target: &Path,
    permissions: Permissions,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<NamedTempFile> {
    let folder = folder_of(target);
    // The error would otherwise name the temporary file.
    fs::metadata(&folder)?;
    let mut file = tempfile::Builder::new().prefix(".yhat").permissions(permissions).tempfile_in(folder)?;
    let mut out = BufWriter::new(file.as_file_mut());
    write(&mut out)?;
    out.into_inner().map_err(|error| error.into_error())?.sync_all()?;
    Ok(file)
}

/// The folder that holds `file`, with no links in it.
pub fn folder_of(file: &Path) -> PathBuf {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

/// The extension in small letters.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
