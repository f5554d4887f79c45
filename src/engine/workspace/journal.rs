//! The statements that led to a workspace. The journal keeps no result alive: one that was freed is worked out again.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Weak};

use super::run::finished;
use super::{Item, Object, Workspace, stem};
use crate::data::Dataset;
use crate::engine::results::{evaluate_statement, is_write};
use crate::engine::sessions::{Comments, Source};
use crate::engine::verb::{Effect, Output};
use crate::error;
use crate::error::Result;
use crate::lang::{Statement, parse_statement};
use crate::progress::Progress;
use crate::report::{Note, Report};

/// A statement that has run.
pub struct Entry {
    pub text: Arc<str>,
    pub(in crate::engine) comments: Comments,
    /// The data that it read.
    pub(in crate::engine) sources: Vec<Arc<Source>>,
    /// The columns that it brought in, or else the name that it assigned.
    pub(in crate::engine) new_names: Vec<String>,
    /// What its session had to say of it.
    pub(super) notes: Vec<Note>,
    effect: Effect,
    item: Held,
    report: Weak<Report>,
    data: Option<MadeData>,
    /// The name of the model that was current after it.
    pub(super) model: Option<String>,
}

enum Held {
    /// The result of a write or of reading a pipe, neither of which can be done again.
    Always(Arc<Item>),
    /// As long as a name, or a workspace that undo can go back to, holds it.
    WhileUsed(Weak<Item>),
}

/// A dataset may outlive the result that it came in, as the current data or as that of a model.
struct MadeData {
    data: Weak<Dataset>,
    origin: u64,
    stem: String,
}

/// What a statement found, and what it gave.
pub struct Record {
    /// Without a journal of its own.
    pub before: Workspace,
    pub item: Item,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Entry {
    pub(super) fn new(
        statement: &Statement,
        item: &Arc<Item>,
        effect: Effect,
        sources: Vec<Arc<Source>>,
        old_data: Option<&Dataset>,
    ) -> Entry {
        let data = if let Object::Data(data) = &item.object { Some(data) } else { None };
        let new_names = data.map_or(Vec::from_iter(statement.name.clone()), |data| {
            let old: HashSet<&str> = old_data.into_iter().flat_map(Dataset::names).collect();
            data.names().filter(|name| !old.contains(name)).map(String::from).collect()
        });
        let is_unrepeatable = is_write(&statement.expr) || sources.iter().any(|source| source.piped.is_some());
        Entry {
            text: statement.to_string().into(),
            comments: Comments::default(),
            notes: Vec::new(),
            sources,
            new_names,
            effect,
            item: if is_unrepeatable { Held::Always(item.clone()) } else { Held::WhileUsed(Arc::downgrade(item)) },
            report: Arc::downgrade(&item.report),
            data: data.map(|data| MadeData {
                data: Arc::downgrade(data),
                origin: data.origin,
                stem: stem(data).into(),
            }),
            model: None,
        }
    }

    /// Its result, from memory or else from running it again on the workspace that it found.
    fn result(&self, before: &Workspace, progress: &Progress) -> Result<Arc<Item>> {
        match &self.item {
            Held::Always(item) => return Ok(item.clone()),
            Held::WhileUsed(item) if let Some(item) = item.upgrade() => return Ok(item),
            Held::WhileUsed(_) => {}
        }
        let statement = parse_statement(&self.text)?;
        let output = match self.sources.iter().find(|source| !source.is_unchanged()) {
            Some(source) => Err(error!("{} has changed since it was read", source.path.display())),
            None => evaluate_statement(before, &statement.expr, progress),
        };
        // The same rows must stay the same dataset to the results that are still in memory.
        let lasting = self.data.as_ref().and_then(|made| made.data.upgrade());
        let mut item = match (output, lasting) {
            (output, Some(data)) => {
                let item = output.unwrap_or_else(|_| Output::from(Dataset::clone(&data))).item;
                let report = finished(item, &statement, &self.notes).report.clone();
                return Ok(Item { object: Object::Data(data), report }.into());
            }
            (output, None) => {
                output.map_err(|error| error.within("its result was freed, and cannot be made again"))?.item
            }
        };
        if let (Object::Data(data), Some(made)) = (&mut item.object, &self.data)
            && data.origin != made.origin
        {
            Arc::make_mut(data).origin = made.origin;
        }
        Ok(finished(item, &statement, &self.notes))
    }

    /// Without a result, it removes what that would have replaced, so that no later statement rests on the wrong thing.
    fn apply(&self, workspace: &mut Workspace, result: Option<Arc<Item>>) {
        let Ok(statement) = parse_statement(&self.text) else { return };
        if result.is_none_or(|item| workspace.keep(&statement, &item, &self.effect).is_err()) {
            statement.name.iter().for_each(|name| workspace.remove(name));
            if let Some(made) = &self.data {
                workspace.data = None;
                if matches!(self.effect, Effect::Opens) {
                    workspace.remove(&made.stem);
                }
            }
            workspace.member = None;
            workspace.last = None;
        }
        workspace.model.clone_from(&self.model);
    }
}

impl Workspace {
    /// Each statement of the journal, with what it found and gave. It writes nothing, and holds one result at a time.
    pub fn history<'a>(&'a self, progress: &'a Progress) -> impl Iterator<Item = (&'a str, Result<Record>)> + 'a {
        let mut workspace = Workspace::default();
        // Applied once the caller has let go of the last record, which would else make each statement copy the names.
        let mut pending: Option<(&Entry, Option<Arc<Item>>)> = None;
        self.journal.iter().map(move |entry| {
            if let Some((last, result)) = pending.take() {
                last.apply(&mut workspace, result);
            }
            let result = entry.result(&workspace, &progress.quiet());
            pending = Some((&**entry, result.as_ref().ok().cloned()));
            (&*entry.text, result.map(|item| Record { before: workspace.clone(), item: Item::clone(&item) }))
        })
    }

    /// The statement that made a stored result.
    pub fn statement_of(&self, item: &Item) -> Option<&str> {
        let entry = self.journal.iter().find(|entry| entry.report.as_ptr() == Arc::as_ptr(&item.report))?;
        Some(&entry.text)
    }
}
