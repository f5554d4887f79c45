//! The results of the journal's statements. One that was freed is worked out again.

use std::sync::Arc;

use super::entry::{Entry, Held};
use super::run::finished;
use super::state::Workspace;
use crate::data::Dataset;
use crate::engine::object::{Item, Object};
use crate::engine::output::{Effect, Output};
use crate::engine::results::evaluate_statement;
use crate::error;
use crate::error::Result;
use crate::lang::parse_statement;
use crate::progress::Progress;

/// What a statement found, and what it gave.
pub struct Record {
    /// The workspace before the statement, without its journal.
    pub before: Workspace,
    pub item: Item,
}

impl Entry {
    /// The statement's result, from memory or else from running it again on the workspace that it found.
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

    /// Keeps the statement's result. If that is lost, removes what it replaced, lest a later statement rest on that.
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
    pub(crate) fn history<'a>(
        &'a self,
        progress: &'a Progress,
    ) -> impl Iterator<Item = (&'a str, Result<Record>)> + 'a {
        let mut workspace = self.emptied();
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
    pub(crate) fn statement_of(&self, item: &Item) -> Option<&str> {
        let entry = self.journal.iter().find(|entry| entry.report.as_ptr() == Arc::as_ptr(&item.report))?;
        Some(&entry.text)
    }
}
