//! Writes a file under a temporary name first, so that a failure or a signal leaves the old file whole and no litter.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::error::Result;

/// The temporary files that exist. The lock is held while one is made or put in place.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary file, for a process that is about to end. No write can begin or finish afterwards.
pub fn abandon_writes() {
    remove_all(unfinished());
}

/// As [`abandon_writes`], for a signal handler, whose own thread may hold the lock.
pub fn abandon_writes_in_haste() {
    UNFINISHED.try_lock().into_iter().for_each(remove_all);
}

fn remove_all(mut paths: MutexGuard<Vec<PathBuf>>) {
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    paths.clear();
    std::mem::forget(paths);
}

/// Keeps a temporary file on the list for as long as it lives.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().retain(|path| *path != self.0);
    }
}

/// New contents that are written and on the disk. Dropping them removes the temporary file.
pub struct Staged {
    file: NamedTempFile,
    _listed: Listed,
}

impl Staged {
    /// The umask applies to `mode`.
    pub fn new(folder: &Path, mode: u32, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<Staged> {
        let staged = Staged::empty(folder, mode)?;
        staged.fill(write)?;
        Ok(staged)
    }

    /// New contents for the existing file `target`, which nobody else can read until they are in place.
    pub fn to_overwrite(target: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<Staged> {
        const PRIVATE: u32 = 0o600;
        // A user may be allowed to write a file, but not to add one to its folder.
        let staged = Staged::empty(target.parent().unwrap_or(target), PRIVATE).or_else(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Staged::empty(&std::env::temp_dir(), PRIVATE),
            _ => Err(error),
        })?;
        staged.fill(write)?;
        Ok(staged)
    }

    fn empty(folder: &Path, mode: u32) -> io::Result<Staged> {
        let mut paths = unfinished();
        // The library's own way to open the file would put the temporary name into an error.
        let open = |path: &Path| File::options().read(true).write(true).create_new(true).mode(mode).open(path);
        let file = tempfile::Builder::new().prefix(".yhat").make_in(folder, open)?;
        paths.push(file.path().into());
        Ok(Staged { _listed: Listed(file.path().into()), file })
    }

    fn fill(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let mut out = BufWriter::new(Watched { file: self.file.as_file(), failure: None });
        let written = write(&mut out).and_then(|()| Ok(out.flush()?));
        out.into_parts().0.failure.map_or(written, |failure| Err(failure.into()))?;
        Ok(self.file.as_file().sync_all()?)
    }

    /// Takes the name `target`, unless a file has taken it in the meantime.
    pub fn create(self, target: &Path) -> io::Result<()> {
        let _no_exit = unfinished();
        self.file.persist_noclobber(target).map(drop).map_err(|failure| failure.error)
    }

    /// Takes the name `target` in one step, from any file that has it.
    pub fn rename(self, target: &Path) -> io::Result<()> {
        let _no_exit = unfinished();
        self.file.persist(target).map(drop).map_err(|failure| failure.error)
    }

    /// Gives `target`, which is open for writing as `old`, the new contents. Its owner, group, mode, access list and
    /// other names stay. Where a renamed file could not have all those, the contents are copied into the old one.
    pub fn overwrite(self, target: &Path, old: &File) -> io::Result<()> {
        let facts = old.metadata()?;
        let is_beside = self.file.path().parent() == target.parent();
        if is_beside && facts.nlink() == 1 && !has_access_list(target) && self.imitate(&facts).is_ok() {
            return self.rename(target);
        }
        let _no_exit = unfinished();
        copy_over(self.file.as_file(), old)
    }

    fn imitate(&self, old: &Metadata) -> io::Result<()> {
        let file = self.file.as_file();
        fchown(file, Some(old.uid()), Some(old.gid()))?;
        file.set_permissions(Permissions::from_mode(old.mode()))
    }
}

/// The part past the old end goes first, so that a full disk is found before any old byte is lost.
fn copy_over(mut new: &File, mut old: &File) -> io::Result<()> {
    let old_length = old.metadata()?.len();
    let new_length = new.metadata()?.len();
    let mut copy = |start: u64, length: u64| {
        new.seek(io::SeekFrom::Start(start))?;
        old.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut io::Read::take(new, length), &mut old)?;
        old.sync_all()
    };
    let copied = match copy(old_length, new_length.saturating_sub(old_length)) {
        Ok(()) => copy(0, old_length.min(new_length)),
        failed => failed,
    };
    old.set_len(if copied.is_ok() { new_length } else { old_length })?;
    copied
}

#[cfg(target_os = "linux")]
fn has_access_list(path: &Path) -> bool {
    std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).is_ok_and(|path| {
        [c"system.posix_acl_access", c"system.nfs4_acl"].iter().any(|name| {
            // SAFETY: both texts end in NUL, and with no buffer only the attribute's size is asked for.
            unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) > 0 }
        })
    })
}

#[cfg(not(target_os = "linux"))]
fn has_access_list(_: &Path) -> bool {
    false
}

/// Remembers why writing failed, since a format's library may report a full disk as a fault of the format.
struct Watched<'a> {
    file: &'a File,
    failure: Option<io::Error>,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| {
            let kind = error.kind();
            if kind != io::ErrorKind::Interrupted {
                self.failure.get_or_insert(error);
            }
            kind.into()
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
