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

use super::load::Script;
use super::source::checksum;
use super::step::ScriptStep;
use super::store::{PRIVATE, replace, session_text};
use crate::engine::Workspace;
use crate::error;
use crate::error::{Error, Result, counted};
use crate::report::Note;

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

/// The journal of one workbench, in a folder of its own that is made when there is first something to write.
pub struct Journal {
    state: StateFolder,
    /// The folder, with the lock that keeps other workbenches from pruning it.
    folder: Option<(PathBuf, File)>,
    /// What the file holds, if that is known.
    written: Option<String>,
}

/// What a journal holds.
struct Work {
    folder: PathBuf,
    script: Result<Script>,
}

impl Work {
    /// Whether `newer` has all of this work, as a journal that was resumed from it does.
    fn is_part_of(&self, newer: &Work) -> bool {
        let (Ok(own), Ok(newer)) = (&self.script, &newer.script) else { return false };
        let is_kept = |step: &ScriptStep| newer.steps.iter().chain(&newer.not_run).any(|other| step.is_same_as(other));
        own.steps.len() <= newer.steps.len()
            && own.steps.iter().zip(&newer.steps).all(|(own, newer)| own.is_same_as(newer))
            && own.not_run.iter().all(is_kept)
    }

    /// A line that tells this work from any other: its age, its length and its last statement.
    fn describe(&self) -> String {
        let contents = match &self.script {
            Ok(Script { steps, not_run, .. }) => {
                let count = counted(steps.len() + not_run.len(), "statement");
                let last = steps.last().or(not_run.last()).map_or("", |step| &step.text);
                format!("{count}, up to {last}")
            }
            Err(error) => error.cause.clone(),
        };
        let age = modified(&self.folder).and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let when = match age.as_secs() / 60 {
            _ if is_in_use(&self.folder) => "open in a workbench".into(),
            0 => "just now".into(),
            minutes @ ..120 => format!("{} ago", counted(minutes as usize, "minute")),
            minutes @ ..2880 => format!("{} hours ago", minutes / 60),
            minutes => format!("{} days ago", minutes / 1440),
        };
        format!("{when}: {contents}")
    }
}

impl StateFolder {
    /// `$XDG_STATE_HOME/yhat`, for the work in the current folder.
    pub fn users() -> Result<StateFolder> {
        let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let home = given.or_else(|| etcetera::choose_base_strategy().ok()?.state_dir());
        let home = home.ok_or_else(|| error!("there is no home folder for journals").hint("set XDG_STATE_HOME"))?;
        Ok(StateFolder::new(&home, &std::env::current_dir().unwrap_or_default()))
    }

    pub fn new(home: &Path, work: &Path) -> StateFolder {
        StateFolder { path: home.join("yhat"), work: work.into() }
    }

    /// The work of this number in [`list_work`](StateFolder::list_work), where 1 is the latest, with a note on any other.
    pub fn resume(&self, number: usize) -> Result<Script> {
        let all = self.all_work()?;
        let Some(work) = all.get(number.wrapping_sub(1)) else {
            let error =
                error!("there is no work {number} to resume: this folder has {}", counted(all.len(), "journal"));
            return Err(error.hint("yhat --journals lists them"));
        };
        let mut script = work.script.clone()?;
        if let Some((other, number)) = all.iter().zip(1..).find(|(_, other)| *other != number) {
            let more = if all.len() > 2 { format!(", and --journals lists all {}", all.len()) } else { String::new() };
            let way = format!("yhat --resume={number} brings it back{more}");
            let message = format!("this folder has other work too; {way} ({})", other.describe());
            script.notes.push(Note::info("other_work", message));
        }
        Ok(script)
    }

    /// Lines that number and describe each piece of work in the working folder.
    pub fn list_work(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (work, number) in self.all_work()?.iter().zip(1..) {
            lines.push(format!("{number:>2}  {}", work.describe()));
            let first = work.script.as_ref().ok().and_then(|script| script.steps.first());
            lines.extend(first.map(|step| format!("    from {}", step.text)));
        }
        Ok(lines)
    }

    /// The work in the working folder, newest first, without the journals that a newer one goes on from. There is at least one.
    fn all_work(&self) -> Result<Vec<Work>> {
        let mut all: Vec<Work> = Vec::new();
        for (key, folder) in self.journals() {
            let file = folder.join(JOURNAL_FILE);
            if key != self.key() || !file.exists() {
                continue;
            }
            let work = Work { folder, script: Script::reopening(&file) };
            let is_empty =
                work.script.as_ref().is_ok_and(|script| script.steps.is_empty() && script.not_run.is_empty());
            if !is_empty && !all.iter().any(|newer| work.is_part_of(newer)) {
                all.push(work);
            }
        }
        if all.is_empty() {
            let error = error!("there is no work to resume in {}", self.work.display());
            return Err(error.hint("run it in the folder where the workbench was started"));
        }
        Ok(all)
    }

    /// The prompt's history: each statement once, with the newest last.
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

    /// The key and the folder of each journal, with the newest first.
    fn journals(&self) -> Vec<(String, PathBuf)> {
        let entries = self.journals_folder().read_dir().into_iter().flatten().flatten();
        let keyed = |entry: fs::DirEntry| Some((entry.file_name().to_str()?.split_once('-')?.0.into(), entry.path()));
        let mut journals: Vec<(String, PathBuf)> = entries.filter_map(keyed).collect();
        journals.sort_by_cached_key(|(_, folder)| Reverse(modified(folder)));
        journals
    }

    /// Removes the oldest journals. One that cannot be removed does no harm.
    fn prune(&self) {
        let mut counts = HashMap::new();
        let mut kept = 0;
        for (key, folder) in self.journals() {
            let count = counts.entry(key).or_insert(0);
            if *count < JOURNALS_FOR_A_FOLDER && kept < JOURNALS_IN_ALL {
                (*count, kept) = (*count + 1, kept + 1);
            } else if !is_in_use(&folder) {
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    fn new_journal_folder(&self) -> Result<(TempDir, File)> {
        self.make(&self.journals_folder())?;
        let prefix = format!("{}-", self.key());
        let private = Permissions::from_mode(PRIVATE);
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

fn is_in_use(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|folder| matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)))
}

fn modified(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder.join(JOURNAL_FILE)).or_else(|_| fs::metadata(folder)).ok()?.modified().ok()
}

fn append(path: &Path, text: &str) -> Result<()> {
    Ok(OpenOptions::new().append(true).create(true).mode(0o600).open(path)?.write_all(text.as_bytes())?)
}
