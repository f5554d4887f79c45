//! From a script or a session's file to the steps that run it.

use std::path::{Path, PathBuf};

use super::format::{DATA, DATA_AT, HEADER, JOURNAL_OF, NOT_REPEATED, NOT_RUN, SOURCE, VERSION};
use super::paths::{in_full, literal_path, movable_path, seen_from, with_paths};
use super::source::{Source, checksum};
use super::step::{Comments, ScriptStep};
use super::upgrade::Upgrade;
use crate::engine::declaration::{Declarations, Topic};
use crate::engine::paths::folder_of;
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::{Statement, TokenKind, parse_expr, parse_statement, split_script, tokens};
use crate::report::Note;

#[derive(Clone, Default)]
pub struct Script {
    pub steps: Vec<ScriptStep>,
    /// Statements that an earlier replay did not get to.
    pub not_run: Vec<ScriptStep>,
    /// What to say before the first result.
    pub notes: Vec<Note>,
    /// The files that the script was read from, each with its checksum.
    pub files: Vec<(PathBuf, u32)>,
    /// The files that the session has read and that its steps may not read again. They are not to be overwritten.
    pub sources: Vec<PathBuf>,
}

/// Takes a file a line at a time.
struct Loader {
    script: Script,
    folder: PathBuf,
    /// The format of a session. A script written by hand has none.
    version: Option<u32>,
    reopens: bool,
    verbs: Declarations,
    upgrade: Upgrade,
    /// What the lines since the last statement say of the next.
    comments: Vec<String>,
    data: Vec<(String, PathBuf)>,
}

impl Script {
    /// This script, and then the `next`.
    pub fn then(mut self, next: Script) -> Script {
        self.steps.extend(next.steps);
        self.not_run.extend(next.not_run);
        self.notes.extend(next.notes);
        self.files.extend(next.files);
        self.sources.extend(next.sources);
        self
    }

    /// A note that lists what was not run, for a run that cannot ask whether to take it up.
    pub fn note_on_not_run(&self) -> Option<Note> {
        const MOST_LISTED: usize = 3;
        let statements = listing(self.not_run.iter().map(|step| &step.text), MOST_LISTED);
        let count = counted(self.not_run.len(), "statement");
        let message = format!("an earlier replay left {count} that the workbench offers to run: {statements}");
        (!self.not_run.is_empty()).then(|| Note::warning("not_run", message))
    }

    pub(in crate::engine) fn read(path: &Path, reopens: bool, verbs: Declarations) -> Result<Script> {
        let within = |error: Error| error.within(path.display());
        let bytes = std::fs::read(path).map_err(|error| within(error.into()))?;
        let text = text_of(&bytes).map_err(within)?;
        let version = version_of(&text).map_err(within)?;
        let is_journal = version.is_some() && is_journal(&bytes);
        let name = if is_journal { "the journal".into() } else { path.display().to_string() };
        let file = path.canonicalize().unwrap_or(path.into());
        let mut loader = Loader {
            folder: folder_of(&file),
            script: Script { files: vec![(file, checksum(&bytes))], ..Script::default() },
            version,
            reopens,
            verbs,
            upgrade: Upgrade::new(verbs),
            comments: Vec::new(),
            data: Vec::new(),
        };
        let mut statements = split_script(&text).into_iter().peekable();
        let header_lines = usize::from(version.is_some()) + usize::from(is_journal);
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..).skip(header_lines) {
            let mut next = || statements.next_if(|statement| statement.line == number).map(|statement| statement.text);
            let place = format!("{name}, line {number}");
            loader.take(line, next(), place.clone());
            std::iter::from_fn(next).for_each(|after_semicolon| loader.take("", Some(after_semicolon), place.clone()));
        }
        Ok(loader.finish())
    }
}

impl Loader {
    /// `statement` is the whole of the one that starts on this line.
    fn take(&mut self, line: &str, statement: Option<String>, place: String) {
        let is_session = self.version.is_some();
        let marked = |mark| line.strip_prefix(mark).filter(|_| is_session).map(code_and_comment);
        let (code, comment) = code_and_comment(line);
        if let Some(text) = statement {
            let step = self.step(&text, comment, place);
            if parse_statement(&text).is_ok_and(|it| self.verbs.topic_of(&it.expr) == Some(Topic::Help)) {
                // Help is not journalled, so its comments pass to the next statement.
                self.comments = step.comments.above.iter().chain(&step.comments.beside).cloned().collect();
            }
            self.script.steps.push(step);
        } else if let Some((text, comment)) =
            marked(NOT_REPEATED).filter(|(text, _)| parse_statement(text).is_ok_and(|it| self.verbs.only_writes(&it)))
        {
            let step = self.step(text, comment, place);
            self.script.steps.push(ScriptStep { is_replay: true, ..step.quiet() });
        } else if let Some((text, comment)) = marked(NOT_RUN) {
            let step = self.step(text, comment, place);
            let places = step.data.iter().map(|(_, place)| place).filter(|place| !Source::is_piped(place));
            self.script.sources.extend(places.cloned());
            self.script.not_run.push(ScriptStep { is_replay: true, ran_in_format_1: false, ..step.quiet() });
        } else if let Some(data) = fingerprint_and_place(line).filter(|_| is_session) {
            self.data.push(data);
        } else if let Some([near, former]) = places_of_source(line).filter(|_| self.version > Some(1)) {
            self.script.sources.extend([self.folder.join(near), former]);
        } else if code.is_empty() {
            self.comments.push(comment.unwrap_or_default());
        } else if let Some(step) = self.script.steps.last_mut() {
            // A statement is saved on one line, so the comments inside it go above it.
            let inside = self.comments.drain(..).filter(|line| !line.is_empty()).chain(comment);
            let first = step.comments.beside.take();
            step.comments.above.extend(first.into_iter().chain(inside));
        }
    }

    fn step(&mut self, text: &str, beside: Option<String>, place: String) -> ScriptStep {
        let mut step = ScriptStep {
            place: Some(place),
            is_quiet: self.reopens,
            is_replay: self.reopens || self.version.is_some(),
            is_format_1: self.version == Some(1),
            data: std::mem::take(&mut self.data),
            comments: Comments { above: std::mem::take(&mut self.comments), beside, below: Vec::new() },
            ..ScriptStep::new(text)
        };
        // A statement that does not parse fails in its turn.
        if let Some(mut statement) = parse_statement(text).ok().filter(|_| step.is_replay) {
            step.is_replay = self.reopens || !self.verbs.only_writes(&statement);
            if step.is_format_1 {
                step.notes.extend(self.upgrade.spell_out_old_defaults(&mut statement));
            }
            step.ran_in_format_1 = step.is_format_1 && step.is_replay;
            step.text = self.relocated(statement, &step.data);
        }
        step
    }

    /// A statement with paths that work from the working folder.
    /// A session's data is beside it, or else where it was before.
    /// The data of any other script is where `--script` would find it, or else beside the script.
    fn relocated(&self, mut statement: Statement, former: &[(String, PathBuf)]) -> String {
        statement.expr = with_paths(&statement.expr, &|given| {
            let given = movable_path(given)?;
            let beside = in_full(&self.folder.join(given));
            let has_no_place = former.is_empty();
            let mut former = former.iter().map(|(_, old)| old);
            let found = match self.version {
                // Format 1 has no place for the data of a statement that was not run, and left its path as typed.
                Some(1) if has_no_place && given.exists() && !beside.exists() => return None,
                Some(_) if beside.exists() => beside,
                Some(_) => {
                    former.find(|old| old.file_name() == given.file_name() && old.exists()).unwrap_or(&beside).clone()
                }
                None => Some(beside).filter(|beside| !given.exists() && beside.exists())?,
            };
            Some(seen_from(&folder_of(Path::new("")), &found))
        });
        statement.to_string()
    }

    fn finish(mut self) -> Script {
        while self.comments.pop_if(|line| line.is_empty()).is_some() {}
        let is_journalled = |step: &&mut ScriptStep| !step.text.starts_with("help(");
        if let Some(last) = self.script.steps.iter_mut().chain(&mut self.script.not_run).rfind(is_journalled) {
            last.comments.below = self.comments;
        }
        self.script
    }
}

/// A comment that a saved session would take for one of its own marks gets a second `#`.
fn code_and_comment(line: &str) -> (&str, Option<String>) {
    let last = tokens(line).pop().filter(|token| token.kind == TokenKind::Comment);
    let (code, comment) = line.split_at(last.map_or(line.len(), |token| token.span.start));
    let is_mark = [JOURNAL_OF, NOT_REPEATED, NOT_RUN].iter().any(|mark| comment.starts_with(mark))
        || fingerprint_and_place(comment).is_some()
        || places_of_source(comment).is_some();
    let comment = format!("{}{}", if is_mark { "#" } else { "" }, comment.trim_end());
    (code.trim(), Some(comment).filter(|comment| !comment.is_empty()))
}

fn text_of(bytes: &[u8]) -> Result<String> {
    // Half a statement can still be a statement, with another meaning.
    let end = if is_journal(bytes) { memchr::memrchr(b'\n', bytes).unwrap_or(0) } else { bytes.len() };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes[..end]);
    if is_malformed { Err(Error::new("the script is not UTF-8 text")) } else { Ok(text.into()) }
}

fn is_journal(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte == b'\n').nth(1).is_some_and(|line| line.starts_with(JOURNAL_OF.as_bytes()))
}

/// The format of a session, which this release must be able to read. Any other script has none.
fn version_of(text: &str) -> Result<Option<u32>> {
    let version = text.lines().next().and_then(|line| line.strip_prefix(HEADER)).map(str::trim);
    let Some(version) = version.filter(|version| version.starts_with(|first: char| first.is_ascii_digit())) else {
        return Ok(None);
    };
    version.parse().ok().filter(|&version| version <= VERSION).map(Some).ok_or_else(|| {
        let error = error!("this session has format version {version}, and this yhat reads up to version {VERSION}");
        error.hint("open it with a newer yhat")
    })
}

/// The path of a source from the session's folder, and the place where the source was.
fn places_of_source(line: &str) -> Option<[PathBuf; 2]> {
    let places = line.strip_prefix(SOURCE)?;
    let path = |text: &str| Some(literal_path(&parse_expr(text).ok()?)?.to_owned());
    // A path may itself hold the words that part the two.
    places.match_indices(DATA_AT).find_map(|(at, _)| Some([path(&places[..at])?, path(&places[at + DATA_AT.len()..])?]))
}

fn fingerprint_and_place(line: &str) -> Option<(String, PathBuf)> {
    let (fingerprint, place) = line.strip_prefix(DATA)?.split_once(DATA_AT)?;
    Some((fingerprint.into(), literal_path(&parse_expr(place).ok()?)?.into()))
}
