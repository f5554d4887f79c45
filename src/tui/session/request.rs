//! A statement that waits its turn, and what it gave.

use std::path::Path;
use std::sync::Arc;

use crate::data::read::sheet_names;
use crate::engine::{Object, Outcome, ScriptStep, Topic, find_verb};
use crate::lang::{Arg, Node, Statement, parse_statement};
use crate::report::{Fact, Note, Report};
use crate::tui::fits::{FitFacts, same};
use crate::tui::worker::Snapshot;

pub struct Request {
    pub text: String,
    pub source: Source,
    pub(super) follows: bool,
    /// The topic of the verb, which tells in advance what the statement may change.
    pub(super) topic: Option<Topic>,
}

pub enum Source {
    CommandLine,
    /// A step of the session that is being reopened.
    Replay(ScriptStep),
    Key,
    Draft,
    /// The answer to the workbench's question of this number, which comes back if the statement fails.
    Answer(usize),
}

impl Request {
    pub fn new(text: impl ToString, source: Source) -> Request {
        let text = text.to_string();
        let topic = parse_statement(&text).ok().and_then(|statement| match &statement.expr.bare().node {
            Node::Call(name, _) => find_verb(name).map(|verb| verb.topic),
            _ => statement.expr.as_formula().map(|_| Topic::Fitting),
        });
        // Any step of a replay may fail, and its question would take the keys.
        Request { text, topic: topic.filter(|_| !matches!(source, Source::Replay(_))), source, follows: false }
    }

    pub(super) fn replayed(&self) -> Option<&ScriptStep> {
        if let Source::Replay(step) = &self.source { Some(step) } else { None }
    }

    /// Whether the request is dropped if the statement before it fails.
    pub fn following(self, follows: bool) -> Request {
        Request { follows, ..self }
    }
}

impl From<ScriptStep> for Request {
    fn from(step: ScriptStep) -> Request {
        let text = step.text.clone();
        Request::new(text, if step.is_replay { Source::Replay(step) } else { Source::CommandLine }).following(true)
    }
}

/// What a statement gave. The snapshot comes last so that it is dropped last, and frees all that the report holds.
#[derive(Clone)]
pub struct Completed {
    pub statement: Statement,
    pub report: Arc<Report>,
    /// Whether the result has become the current dataset or the current model, which have their panes.
    pub has_pane: bool,
    /// The sheets of a workbook that was read with no word on which one to take.
    pub sheets: Vec<String>,
    /// What must be said even if the report is not shown.
    pub warnings: Vec<Note>,
    pub(super) is_model: bool,
    pub(super) facts: FitFacts,
    pub(super) workspace: Snapshot,
}

impl From<Outcome> for Completed {
    fn from(Outcome { workspace, item, statement, warnings, .. }: Outcome) -> Completed {
        let is_model = item.object.is_fit();
        let facts = FitFacts::of(&workspace);
        let has_pane = is_model || matches!(&item.object, Object::Data(data) if same(Some(data), workspace.data()));
        let sheets = sheets_of(&statement, &item.report);
        Completed {
            statement,
            report: item.report,
            has_pane,
            sheets,
            warnings,
            is_model,
            facts,
            workspace: workspace.into(),
        }
    }
}

/// The sheets to choose from, if a statement read one of several unasked. It opens the file, so it is for a worker.
fn sheets_of(statement: &Statement, report: &Report) -> Vec<String> {
    let args = statement.expr.as_call("read").filter(|_| report.notes.iter().any(|note| note.is(Fact::Sheets)));
    match args.and_then(<[Arg]>::first).map(|path| &path.value.node) {
        Some(Node::Text(path)) => sheet_names(Path::new(path)).unwrap_or_default(),
        _ => Vec::new(),
    }
}
