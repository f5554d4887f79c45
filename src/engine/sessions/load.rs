//! From a script or a session's file to the steps that run it.

use std::path::{Path, PathBuf};

use super::paths::{in_full, seen_from, with_paths};
use super::{DATA, DATA_AT, HEADER, JOURNAL_OF, NOT_REPEATED, NOT_RUN, Source, VERSION, only_writes};
use crate::engine::files::folder_of;
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Expr, Node, Statement, parse_expr, parse_statement, split_script};
use crate::report::Note;

/// The code of the note that data is not what it was when its session was saved.
pub const DATA_CHANGED: &str = "data_changed";

#[derive(Clone, Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// Statements that an earlier replay did not get to.
    pub not_run: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Step {
    pub text: String,
    /// Where it stands in a script.
    pub place: Option<String>,
    /// It only leads up to what the user asked for, and its report is not printed.
    pub is_quiet: bool,
    /// It has run before, so it writes no file.
    pub is_replay: bool,
    /// Those of the data that it read then.
    fingerprints: Vec<String>,
}

impl Step {
    pub fn new(text: impl Into<String>) -> Step {
        Step { text: text.into(), ..Step::default() }
    }

    pub fn reworded(&self, text: String) -> Step {
        Step { text, ..self.clone() }
    }

    pub fn quiet(self) -> Step {
        Step { is_quiet: true, ..self }
    }

    pub(in crate::engine) fn note_on(&self, source: &Source) -> Option<Note> {
        let name = source.path.file_name().unwrap_or_default().display();
        let message = format!("{name} has changed since this session was saved, so the results may differ");
        let has_changed = !self.fingerprints.is_empty() && !self.fingerprints.contains(&source.fingerprint());
        has_changed.then(|| Note::warning(DATA_CHANGED, message))
    }
}

impl Script {
    /// Brings back the work in a file, whoever wrote it: quietly, and without writing anything.
    pub fn reopening(path: &Path) -> Result<Script> {
        Script::read(path, true)
    }

    /// Runs a file for its reports and its exports. Those that a session has made already are not repeated.
    pub fn running(path: &Path) -> Result<Script> {
        Script::read(path, false)
    }

    fn read(path: &Path, reopens: bool) -> Result<Script> {
        let text = text_of(path).map_err(|error| error.within(path.display()))?;
        let is_session = is_session(&text).map_err(|error| error.within(path.display()))?;
        let name = if is_journal(text.as_bytes()) { "the journal".into() } else { path.display().to_string() };
        let (folder, mut script) = (folder_of(&path.canonicalize().unwrap_or(path.into())), Script::default());
        let (mut statements, mut data) = (split_script(&text).into_iter().peekable(), Vec::new());
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let step = |text: &str| Step { place: Some(format!("{name}, line {number}")), ..Step::new(text) };
            let marked = |mark| line.strip_prefix(mark).filter(|_| is_session);
            if let Some(found) = statements.next_if(|statement| statement.line == number) {
                let (fingerprints, former): (_, Vec<PathBuf>) = std::mem::take(&mut data).into_iter().unzip();
                let mut step = Step { is_quiet: reopens, fingerprints, ..step(&found.text) };
                if is_session || reopens {
                    // One that does not parse fails in its turn.
                    let statement = parse_statement(&found.text).ok();
                    step.is_replay = reopens || !statement.as_ref().is_some_and(only_writes);
                    step.text = statement.map_or(step.text, |it| relocated(it, &folder, &former, is_session));
                }
                script.steps.push(step);
            } else if let Some(text) =
                marked(NOT_REPEATED).filter(|it| parse_statement(it).is_ok_and(|it| only_writes(&it)))
            {
                script.steps.push(Step { is_replay: true, ..step(text).quiet() });
            } else {
                script.not_run.extend(marked(NOT_RUN).map(String::from));
                data.extend(marked(DATA).and_then(fingerprint_and_place));
            }
        }
        Ok(script)
    }
}

fn text_of(path: &Path) -> Result<String> {
    let mut bytes = std::fs::read(path)?;
    // Half a statement can still be a statement, with another meaning.
    if is_journal(&bytes) {
        bytes.truncate(memchr::memrchr(b'\n', &bytes).unwrap_or(0));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(Error::new("the script is not UTF-8 text")) } else { Ok(text.into()) }
}

fn is_journal(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte == b'\n').nth(1).is_some_and(|line| line.starts_with(JOURNAL_OF.as_bytes()))
}

/// Fails for a session that this release cannot read.
fn is_session(text: &str) -> Result<bool> {
    let version = text.lines().next().and_then(|line| line.strip_prefix(HEADER)).map(str::trim);
    match version.filter(|version| version.starts_with(|first: char| first.is_ascii_digit())) {
        Some(version) if !version.parse().is_ok_and(|version: u32| version <= VERSION) => {
            let error =
                error!("this session has format version {version}, and this yhat reads up to version {VERSION}");
            Err(error.hint("open it with a newer yhat"))
        }
        version => Ok(version.is_some()),
    }
}

fn fingerprint_and_place(line: &str) -> Option<(String, PathBuf)> {
    let (fingerprint, place) = line.split_once(DATA_AT)?;
    Some((fingerprint.into(), literal_path(&parse_expr(place).ok()?)?.into()))
}

fn literal_path(expr: &Expr) -> Option<&Path> {
    if let Node::Text(path) = &expr.node { Some(Path::new(path)) } else { None }
}

/// With paths that work from the working folder. A session's data is beside its `folder`, or else where it was before.
/// That of any other script is where `--script` would find it, or else beside the script.
fn relocated(mut statement: Statement, folder: &Path, former: &[PathBuf], is_session: bool) -> String {
    statement.expr = with_paths(&statement.expr, &|given| {
        let given = literal_path(given).filter(|path| *path != Path::new("-") && !path.starts_with("~"))?;
        let beside = in_full(&folder.join(given));
        let found = match is_session {
            true if beside.exists() => beside,
            true => former
                .iter()
                .find(|old| old.file_name() == given.file_name() && old.exists())
                .unwrap_or(&beside)
                .clone(),
            false => Some(beside).filter(|beside| !given.exists() && beside.exists())?,
        };
        Some(seen_from(&folder_of(Path::new("")), &found))
    });
    statement.to_string()
}
