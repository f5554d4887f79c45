//! The checkpoints that statements lead to, the way back and forth among them, and how the roles follow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::queue::{Checkpoint, Session};
use super::request::{Completed, Request, Source};
use crate::engine::{REWRITTEN, Workspace};
use crate::lang::parse_statement;
use crate::report::Note;
use crate::tui::draft::Roles;
use crate::tui::fits::{Fit, same};

/// Undo always reaches back so many statements, however large their results.
const LEAST_UNDONE: usize = 10;
/// Undo reaches further while the results that only undo needs take no more than this.
const UNDO_BYTES: usize = 32 << 20;
const MOST_UNDONE: usize = 1000;

impl Session {
    pub fn data_notes(&self) -> &[Note] {
        &self.now.data_notes
    }

    pub(super) fn adopt(&mut self, completed: &Completed, request: &Request) {
        if completed.workspace.journal().len() == self.workspace().journal().len() {
            // A statement of an old session that is set aside leaves nothing to undo, and must not be lost.
            if completed.workspace.not_run().len() > self.workspace().not_run().len() {
                self.now.workspace = completed.workspace.clone();
                self.set_not_run(completed.workspace.not_run());
            }
            return;
        }
        let only_opens = self.workspace().journal().is_empty()
            && !completed.workspace.has_piped_data()
            && !matches!(request.source, Source::Answer(_));
        self.has_own_work |= !only_opens && request.replayed().is_none();
        let is_same_data = same(completed.workspace.data(), self.workspace().data());
        let notes = if is_same_data { &self.now.data_notes } else { &completed.report.notes };
        let is_settled = |note: &Note| completed.workspace.data().is_some_and(|data| data.has_settled(note));
        let data_notes = notes.iter().filter(|note| note.code != REWRITTEN && !is_settled(note)).cloned().collect();
        let checkpoint =
            Checkpoint { workspace: completed.workspace.clone(), data_notes, facts: completed.facts.clone() };
        // After a draft is kept its roles stay, for they may have been changed again since.
        let before = match request.source {
            Source::Draft => std::mem::replace(&mut self.now, checkpoint),
            _ => self.move_to(checkpoint, completed.is_model),
        };
        self.remember(before);
        self.future.clear();
    }

    /// Keeps the checkpoint that was just left for undo, and frees the oldest ones that are beyond its bounds.
    fn remember(&mut self, before: Checkpoint) {
        let bytes = before.workspace.bytes_beyond(&self.now.workspace);
        self.past.push_back((before, bytes));
        let mut held: usize = self.past.iter().map(|(_, bytes)| bytes).sum();
        while self.past.len() > if held > UNDO_BYTES { LEAST_UNDONE } else { MOST_UNDONE } {
            held -= self.past.pop_front().map_or(0, |(_, bytes)| bytes);
        }
    }

    /// Returns the checkpoint that is left. The roles follow the current model, and keep to the columns that there are.
    fn move_to(&mut self, checkpoint: Checkpoint, is_model_chosen: bool) -> Checkpoint {
        let before = std::mem::replace(&mut self.now, checkpoint);
        let old = &before.workspace;
        let new = &self.now.workspace;
        let origin = |workspace: &Workspace| workspace.data().map(|data| data.origin);
        let [old_model, model] = [old, new].map(|workspace| Fit::current(workspace));
        let is_new_model =
            is_model_chosen || model.as_ref().is_some_and(|new| !same(old_model.map(|old| old.model), Some(new.model)));
        if is_new_model || origin(old) != origin(new) {
            let own = model.as_ref().filter(|model| Some(model.data().origin) == origin(new));
            let marked = std::mem::take(&mut self.roles.places);
            (self.roles, self.draft) = (own.map(Roles::of).unwrap_or_default(), None);
            if self.roles.places.0.is_empty() && origin(old) == origin(new) {
                self.roles.places = marked;
            }
        }
        if !same(old.data(), new.data()) {
            self.roles.rename(&new_names(old, new));
            let [had, has] = [old, new].map(|workspace| workspace.data().into_iter().flat_map(|data| data.names()));
            let (had, has): (HashSet<&str>, HashSet<&str>) = (had.collect(), has.collect());
            let is_left = |name: &str| has.contains(name) || !had.contains(name);
            self.roles.retain(is_left);
            self.roles.places.0.retain(|place| place.names().into_iter().all(is_left));
        }
        if self.draft.is_some() || model.is_none() {
            self.change_roles(|_| {});
        }
        before
    }

    /// Returns the statement that is taken back.
    pub fn undo(&mut self) -> Option<Arc<str>> {
        let (checkpoint, _) = self.past.pop_back()?;
        self.has_own_work |= !checkpoint.workspace.journal().is_empty();
        let undone = self.move_to(checkpoint, false);
        self.future.push_mut(undone).workspace.journal().last().map(|entry| entry.text.clone())
    }

    pub fn redo(&mut self) -> Option<Arc<str>> {
        let checkpoint = self.future.pop()?;
        let before = self.move_to(checkpoint, false);
        self.remember(before);
        self.workspace().journal().last().map(|entry| entry.text.clone())
    }
}

/// The new name of each column by its old one, if the step between two workspaces is a `rename` or its undoing.
fn new_names<'a>(old: &'a Workspace, new: &'a Workspace) -> HashMap<&'a str, &'a str> {
    let step = std::cmp::max_by_key(old.journal(), new.journal(), |journal| journal.len()).last();
    let statement = step.and_then(|entry| parse_statement(&entry.text).ok());
    let renames = statement.is_some_and(|statement| statement.expr.as_call("rename").is_some());
    match (old.data(), new.data()) {
        (Some(old), Some(new)) if renames && old.origin == new.origin && old.columns.len() == new.columns.len() => {
            old.names().zip(new.names()).filter(|(old, new)| old != new).collect()
        }
        _ => HashMap::new(),
    }
}
