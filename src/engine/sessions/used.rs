//! The files that a session has used, which undo does not forget.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::source::{FileId, Source};

#[derive(Default)]
pub struct UsedFiles {
    /// A source is known by its path, which an editor gives to a new file, and by its identity, which a move keeps.
    source_paths: Mutex<BTreeSet<PathBuf>>,
    source_ids: Mutex<HashSet<FileId>>,
    /// The checksum of each script as it was opened or last saved.
    scripts: Mutex<HashMap<PathBuf, u32>>,
}

impl UsedFiles {
    pub fn add_source(&self, source: &Source) {
        locked(&self.source_paths).extend(source.origin());
        locked(&self.source_ids).extend(source.id);
        source.files.iter().for_each(|file| self.add_source(file));
    }

    /// Adds a file that the session read before it was reopened, if that file is still there.
    pub fn add_earlier_source(&self, path: &Path) {
        locked(&self.source_paths).extend(path.canonicalize().ok());
        locked(&self.source_ids).extend(FileId::of(path));
    }

    pub fn source_paths(&self) -> BTreeSet<PathBuf> {
        locked(&self.source_paths).clone()
    }

    pub fn is_source(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| locked(&self.source_paths).contains(&path))
            || FileId::of(path).is_some_and(|id| locked(&self.source_ids).contains(&id))
    }

    pub fn add_script(&self, path: &Path, sum: u32) {
        locked(&self.scripts).insert(path.into(), sum);
    }

    pub fn script_sum(&self, path: &Path) -> Option<u32> {
        locked(&self.scripts).get(path).copied()
    }
}

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
