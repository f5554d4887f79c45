//! A statement of a script, with what its file says about it.

use std::path::PathBuf;

use super::paths::with_paths;
use super::source::Source;
use crate::lang::parse_statement;
use crate::report::{Fact, Note};

#[derive(Clone, Default)]
pub struct ScriptStep {
    pub text: String,
    /// The file and the line of the statement.
    pub place: Option<String>,
    /// Whether the statement only leads up to what the user asked for, so that its report is not printed.
    pub is_quiet: bool,
    /// Whether the statement has run before, so that it writes no file.
    pub is_replay: bool,
    /// Whether yhat 0.1.0 saved the statement.
    pub(in crate::engine) is_format_1: bool,
    /// Whether yhat 0.1.0 ran the statement, so that a failure is no fault of its author and must not stop the replay.
    pub(in crate::engine) ran_in_format_1: bool,
    /// Notes on how the statement was upgraded.
    pub(in crate::engine) notes: Vec<Note>,
    pub(in crate::engine) comments: Comments,
    /// The fingerprint and the place of each file that the statement had read when it was saved.
    pub(super) data: Vec<(String, PathBuf)>,
}

/// What a person wrote around a statement. Each has its `#`, or is a blank line.
#[derive(Clone, Default)]
pub struct Comments {
    pub above: Vec<String>,
    pub beside: Option<String>,
    /// The comments at the end of the file.
    pub below: Vec<String>,
}

impl Comments {
    /// The lines of a session's file for a statement, with the `marks` that stand just above it.
    pub(super) fn around(&self, marks: Vec<String>, statement: String) -> Vec<String> {
        let line = self.beside.iter().fold(statement, |line, comment| format!("{line} {comment}"));
        self.above.iter().cloned().chain(marks).chain([line]).chain(self.below.iter().cloned()).collect()
    }
}

impl ScriptStep {
    pub fn new(text: impl Into<String>) -> ScriptStep {
        ScriptStep { text: text.into(), ..ScriptStep::default() }
    }

    /// The step with another statement, which the user has just written.
    pub fn reworded(&self, text: String) -> ScriptStep {
        ScriptStep { text, comments: Comments::default(), ..self.as_written_today() }
    }

    /// The step with nothing left to upgrade.
    pub(in crate::engine) fn as_written_today(&self) -> ScriptStep {
        ScriptStep { is_format_1: false, ran_in_format_1: false, notes: Vec::new(), ..self.clone() }
    }

    /// Puts the comments of a step that gives way before its own.
    pub fn take_comments_of(&mut self, gone: ScriptStep) {
        let Comments { above, beside, below } = gone.comments;
        self.comments.above.splice(0..0, above.into_iter().chain(beside));
        self.comments.below.extend(below);
    }

    pub(in crate::engine) fn without_comments(&self) -> ScriptStep {
        ScriptStep { comments: Comments::default(), ..self.clone() }
    }

    pub fn quiet(self) -> ScriptStep {
        ScriptStep { is_quiet: true, ..self }
    }

    /// Whether two steps do the same to the same data, wherever that is kept.
    pub(super) fn is_same_as(&self, other: &ScriptStep) -> bool {
        let placeless = |step: &ScriptStep| {
            let statement = parse_statement(&step.text).ok()?;
            let fingerprints: Vec<String> = step.data.iter().map(|(fingerprint, _)| fingerprint.clone()).collect();
            Some((statement.name, with_paths(&statement.expr, &|_| Some(PathBuf::new())), fingerprints))
        };
        self.text == other.text || (!self.data.is_empty() && placeless(self) == placeless(other))
    }

    pub(in crate::engine) fn note_on(&self, source: &Source) -> Option<Note> {
        let name = source.path.file_name().unwrap_or_default().display();
        let message = format!("{name} has changed since this session was saved, so the results may differ");
        let has_changed = !self.data.is_empty() && self.data.iter().all(|(old, _)| !source.has_fingerprint(old));
        has_changed.then(|| Fact::DataChanged.warning(message).persisting())
    }
}
