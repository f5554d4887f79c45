//! What outlasts a workbench without being asked for: its journal, and the history of the prompt.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use indexmap::IndexSet;
use tempfile::TempDir;

use super::Script;
use super::source::checksum;
use super::store::{PRIVATE, replace, session_text};
use crate::engine::Workspace;
use crate::error;
use crate::error::{Error, Result};

const JOURNALS_FOR_A_FOLDER: usize = 10;
const JOURNALS_IN_ALL: usize = 100;
const JOURNAL_FILE: &str = "journal.yhat";
/// The history is cut back to this many statements when it has twice as many.
const HISTORY_LINES: usize = 1000;

#[derive(Clone)]
pub struct StateFolder {
    path: PathBuf,
    /// The working folder, by which journals are found again.
    work: PathBuf,
}

/// One workbench's own. It has a folder to itself, made when there is first something to write.
pub struct Journal {
    state: StateFolder,
    /// With the lock that keeps other workbenches from pruning it.
    folder: Option<(PathBuf, File)>,
    /// What the file holds, if that is known.
    written: Option<String>,
}

impl StateFolder {
    /// `$XDG_STATE_HOME/yhat`, for the work in the current folder.
    pub fn users() -> Result<StateFolder> {
        let home = etcetera::choose_base_strategy().ok().and_then(|folders| folders.state_dir());
        let home = home.ok_or_else(|| error!("there is no home folder for journals").hint("set XDG_STATE_HOME"))?;
        Ok(StateFolder::new(&home, &std::env::current_dir().unwrap_or_default()))
    }

    pub fn new(home: &Path, work: &Path) -> StateFolder {
        StateFolder { path: home.join("yhat"), work: work.into() }
    }

    /// That of the newest journal of the working folder that holds any.
    pub fn latest_work(&self) -> Result<Script> {
        let own = self.journals().into_iter().filter(|(key, _)| *key == self.key());
        let mut scripts = own
            .map(|(_, folder)| folder.join(JOURNAL_FILE))
            .filter(|file| file.exists())
            .map(|file| Script::reopening(&file));
        scripts.find(|script| !script.as_ref().is_ok_and(|script| script.steps.is_empty())).unwrap_or_else(|| {
            let error = error!("there is no work to resume in {}", self.work.display());
            Err(error.hint("run it in the folder where the workbench was started"))
        })
    }

    /// Each statement once, with the newest last.
    pub fn history(&self) -> Vec<String> {
        self.history_lines().into_iter().rev().collect::<IndexSet<_>>().into_iter().rev().collect()
    }

    fn history_lines(&self) -> Vec<String> {
        let bytes = fs::read(self.history_file()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(String::from).collect()
    }

    pub fn add_to_history(&self, statements: &[String]) -> Result<()> {
        let lines = |statements: &[String]| statements.iter().map(|line| format!("{line}\n")).collect::<String>();
        self.make(&self.path)?;
        append(&self.history_file(), &lines(statements))?;
        match self.history_lines() {
            all if all.len() < 2 * HISTORY_LINES => Ok(()),
            all => replace(&self.history_file(), lines(&all[all.len() - HISTORY_LINES..]).as_bytes(), PRIVATE),
        }
    }

    fn history_file(&self) -> PathBuf {
        self.path.join("history")
    }

    fn journals_folder(&self) -> PathBuf {
        self.path.join("journals")
    }

    /// What the names of the working folder's journals start with.
    fn key(&self) -> String {
        format!("{:08x}", checksum(self.work.as_os_str().as_encoded_bytes()))
    }

    fn make(&self, folder: &Path) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(PRIVATE).create(folder);
        made.map_err(|cause| Error::from(cause).within(self.path.display()))
    }

    /// The key and the folder of each, with the newest first.
    fn journals(&self) -> Vec<(String, PathBuf)> {
        let entries = self.journals_folder().read_dir().into_iter().flatten().flatten();
        let keyed = |entry: fs::DirEntry| Some((entry.file_name().to_str()?.split_once('-')?.0.into(), entry.path()));
        let mut journals: Vec<(String, PathBuf)> = entries.filter_map(keyed).collect();
        journals.sort_by_cached_key(|(_, folder)| {
            Reverse(
                fs::metadata(folder.join(JOURNAL_FILE))
                    .or_else(|_| fs::metadata(folder))
                    .and_then(|it| it.modified())
                    .ok(),
            )
        });
        journals
    }

    /// A journal that cannot be removed does no harm.
    fn prune(&self) {
        let (mut counts, mut kept) = (HashMap::new(), 0);
        for (key, folder) in self.journals() {
            let count = counts.entry(key).or_insert(0);
            if *count < JOURNALS_FOR_A_FOLDER && kept < JOURNALS_IN_ALL {
                (*count, kept) = (*count + 1, kept + 1);
            } else if File::open(&folder).is_ok_and(|it| !matches!(it.try_lock(), Err(fs::TryLockError::WouldBlock))) {
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    fn new_journal_folder(&self) -> Result<(TempDir, File)> {
        self.make(&self.journals_folder())?;
        let (prefix, private) = (format!("{}-", self.key()), Permissions::from_mode(PRIVATE));
        let folder =
            tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(self.journals_folder())?;
        let lock = File::open(folder.path())?;
        lock.try_lock().ok(); // Some network file systems have no locks.
        Ok((folder, lock))
    }
}

impl Journal {
    pub fn new(state: StateFolder) -> Journal {
        Journal { state, folder: None, written: None }
    }

    /// Brings the file into line with `workspace`, and makes it the newest. A failure leaves all that it held.
    pub fn write(&mut self, workspace: &Workspace) -> Result<()> {
        if let Some((folder, _)) = self.folder.as_ref().filter(|(folder, _)| folder.is_dir()) {
            return self.update(folder.join(JOURNAL_FILE), workspace);
        }
        // Older journals give way only to one that has been written.
        let (folder, lock) = self.state.new_journal_folder()?;
        self.written = Some(String::new());
        self.update(folder.path().join(JOURNAL_FILE), workspace)?;
        self.folder = Some((folder.keep(), lock));
        self.state.prune();
        Ok(())
    }

    fn update(&mut self, file: PathBuf, workspace: &Workspace) -> Result<()> {
        let text = session_text(workspace, &file, Some(&self.state.work))?;
        let is_on_disk = |old: &String| fs::metadata(&file).map_or(0, |facts| facts.len()) == old.len() as u64;
        match self.written.take().filter(is_on_disk).and_then(|old| text.strip_prefix(&old)) {
            Some(more) => append(&file, more)?,
            None => replace(&file, text.as_bytes(), PRIVATE)?,
        }
        self.written = Some(text);
        // The clock of the file system is too coarse to tell the newest of two.
        Ok(File::open(file)?.set_modified(SystemTime::now())?)
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    Ok(OpenOptions::new().append(true).create(true).mode(0o600).open(path)?.write_all(text.as_bytes())?)
}
