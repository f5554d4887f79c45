//! Runs a statement, and keeps its result.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::Entry;
use super::state::Workspace;
use crate::data::Dataset;
use crate::engine::declaration::Topic;
use crate::engine::object::{Item, Object, member_name, stem};
use crate::engine::output::{Effect, Output};
use crate::engine::results::{evaluate_statement, is_by_row, spell_out};
use crate::engine::sessions::{ScriptStep, Trace, changes_since_format_1};
use crate::error::{Error, Result};
use crate::lang::{Expr, Statement};
use crate::progress::Progress;
use crate::report::{Field, Note, Report};

/// What a statement gave.
pub struct Outcome {
    /// The workspace after the statement.
    pub workspace: Workspace,
    pub(crate) item: Item,
    /// The statement as the journal has it: spaced evenly, and with the name that a fit was given.
    pub(crate) statement: Statement,
    /// The notes that even a quiet replay says: doubts about the data, and what has changed since it was saved.
    pub(crate) warnings: Vec<Note>,
    /// The table that `write("-")` sends to standard output.
    pub(crate) output: Option<Vec<Field>>,
}

impl Outcome {
    pub fn report(&self) -> &Report {
        &self.item.report
    }
}

impl Workspace {
    /// The report as people read it, if that differs. A column that the current data still has goes by its label there.
    pub(in crate::engine) fn labelled(&self, report: &Report) -> Option<Report> {
        let columns = self.data.iter().filter(|_| !report.basis.columns.is_empty()).flat_map(|data| data.loaded());
        let mut present: HashMap<u64, &Option<String>> = HashMap::new();
        for column in columns {
            present.entry(column.schema.identity.0).or_insert(&column.schema.label);
        }
        report.labelled(|identity| present.get(&identity).map(|&label| label.clone()))
    }

    /// Runs a statement in yhat's spelling, whose report gains the `notes`.
    /// Where no clone of the workspace is left, its names and its journal are not copied.
    pub(super) fn run_statement(
        mut self,
        mut statement: Statement,
        step: &ScriptStep,
        mut notes: Vec<Note>,
        progress: &Progress,
    ) -> Result<Outcome> {
        statement.expr = spell_out(&statement.expr);
        let topic = self.verbs.topic_of(&statement.expr);
        self.trace = Trace::new(step.is_replay, self.files.clone()).into();
        let Output { item, effect } = match step.is_replay && self.verbs.only_writes(&statement) {
            true => Report::new("Not repeated").into(),
            false if step.ran_in_format_1 => evaluate_statement(&self.without_gaps(), &statement.expr, progress)?,
            false => evaluate_statement(&self, &statement.expr, progress)
                .map_err(|error| self.tried(error, &statement, step))?,
        };
        let trace = std::mem::take(&mut self.trace);
        let sources = trace.sources();
        statement.expr = trace.amended(&statement.expr);
        if item.object.is_fit() && matches!(effect, Effect::None) && statement.name.is_none() {
            statement.name = Some(self.next_model_name());
        }

        notes.retain(|note| !item.report.notes.contains(note));
        notes.extend(step.notes.iter().cloned());
        notes.extend(sources.iter().filter_map(|source| step.note_on(source)));
        if step.is_format_1 {
            notes.extend(changes_since_format_1(&statement, &item, &sources, !step.is_quiet));
        }
        let doubts = item.report.notes.iter().filter(|note| note.warns && !sources.is_empty() && !item.object.is_fit());
        let warnings = notes.iter().chain(doubts).cloned().collect();

        let item = finished(item, &statement, &notes);
        let old_data = self.data.clone();
        self.keep(&statement, &item, &effect)?;
        if topic != Some(Topic::Help) {
            let is_write = topic == Some(Topic::Saving);
            let mut entry = Entry::new(&statement, &item, effect, sources, old_data.as_deref(), is_write);
            entry.comments = step.comments.clone();
            entry.notes = notes;
            entry.model = self.model.clone();
            Arc::make_mut(&mut self.journal).push(entry.into());
        }
        Ok(Outcome { workspace: self, item: Item::clone(&item), statement, warnings, output: trace.take_output() })
    }

    /// Stores a result under its name, and makes it current where it should be.
    pub(super) fn keep(&mut self, statement: &Statement, item: &Arc<Item>, effect: &Effect) -> Result<()> {
        match (&item.object, effect, &statement.name) {
            // Data is stored under its name, so that `use(trial)` goes back to trial.csv after another is opened.
            (Object::Data(data), Effect::Opens, None) if self.is_stem_free_for(data) => {
                self.store(stem(data), item.clone())
            }
            (Object::Values(values), _, Some(name)) if values.len() > 1 && self.names_a_column(&statement.expr) => {
                let error = Error::new("values for each row belong in the dataset, where they stay with their rows");
                return Err(error.hint(format!("write mutate({name} = {})", statement.expr)));
            }
            _ => {}
        }
        match (&item.object, effect) {
            (Object::Data(_), Effect::Builds) if statement.name.is_some() && self.data.is_some() => {}
            (Object::Data(data), _) => self.data = Some(data.clone()),
            (Object::Model(_) | Object::Group(_), Effect::Uses(name)) if statement.name.is_none() => {
                (self.model, self.member) = (Some(name.clone()), None)
            }
            (Object::Model(_), Effect::UsesMember(whole, name)) if statement.name.is_none() => {
                (self.model, self.member) = (Some(whole.clone()), Some((member_name(whole, name), item.clone())))
            }
            (Object::Model(_) | Object::Group(_), _) => (self.model, self.member) = (statement.name.clone(), None),
            _ => {}
        }
        // The journal spells out the name that a fit was given, and its replay must count that name too.
        if item.object.is_fit() && statement.name == Some(self.next_model_name()) {
            self.unnamed_fits = self.next_model_number();
        }
        if let Effect::Removes(names) = effect {
            names.iter().for_each(|name| self.remove(name));
        }
        if let Some(name) = &statement.name {
            self.store(name, item.clone());
        }
        if self.model.is_some() && self.fit().is_none() {
            self.member = None;
            self.model = self.items.iter().rfind(|(_, item)| item.object.is_fit()).map(|(name, _)| name.to_string());
        }
        if !matches!(self.verbs.topic_of(&statement.expr), Some(Topic::Help | Topic::Saving)) {
            self.last = Some(item.clone());
        }
        Ok(())
    }

    /// Whether a file's stem names nothing, or only an earlier reading of that file.
    fn is_stem_free_for(&self, data: &Dataset) -> bool {
        self.get(stem(data)).is_none_or(
            |old| matches!(&old.object, Object::Data(old) if old.name == data.name && old.filters.is_empty()),
        )
    }

    fn names_a_column(&self, expr: &Expr) -> bool {
        expr.any(&is_by_row)
            || self.data.as_ref().is_some_and(|data| expr.names().iter().any(|name| data.find(name).is_some()))
    }
}

/// The result with the `notes` of its session. A dataset takes on its name, and its columns those notes that persist.
pub(super) fn finished(mut item: Item, statement: &Statement, notes: &[Note]) -> Arc<Item> {
    if !notes.is_empty() {
        Arc::make_mut(&mut item.report).notes.splice(0..0, notes.iter().cloned());
    }
    if let Object::Data(data) = &mut item.object {
        if let Some(name) = &statement.name {
            Arc::make_mut(data).name = name.clone();
        }
        for note in notes.iter().filter(|note| note.persists) {
            Arc::make_mut(data).columns.iter_mut().for_each(|column| *column = column.warned(note));
        }
    }
    item.into()
}
