//! Everything that a session has made. It never changes: a statement gives a new one, so undo is going back to the old.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::sessions::{Source, Step, Trace, only_writes};
use super::verb::{Effect, Output};
use super::{Topic, Verb, results};
use crate::analysis::Named;
use crate::analysis::geostat::Variogram;
use crate::data::{Dataset, Values};
use crate::error::{Error, Result};
use crate::geo::Vgm;
use crate::lang::{Expr, Node, Statement, parse_statement, quote_name};
use crate::model::Model;
use crate::progress::Progress;
use crate::report::Report;

#[derive(Clone)]
pub enum Object {
    Data(Arc<Dataset>),
    Model(Arc<Model>),
    Group(Arc<Group>),
    Variogram(Arc<Variogram>),
    Vgm(Arc<Vgm>),
    Values(Values),
    /// Nothing but the report.
    Report,
}

/// Several models from one statement: a fit for each group of rows, or several curves through the same rows.
pub struct Group {
    pub members: Vec<Named>,
    /// The statement that fitted them, and its data.
    pub call: Expr,
    pub data: Arc<Dataset>,
    /// Whether they describe the same rows, and so belong in a comparison.
    pub are_rivals: bool,
}

impl Object {
    /// The model or the members that it holds. A model on its own has no name here.
    pub fn models(&self) -> Vec<Named> {
        match self {
            Object::Model(model) => vec![Named { name: String::new(), model: model.clone() }],
            Object::Group(group) => group.members.clone(),
            _ => Vec::new(),
        }
    }

    /// Its models, named as they are typed when the object itself is typed as `whole`.
    pub fn models_of(&self, whole: &str) -> Vec<Named> {
        let typed = |name: &str| if name.is_empty() { whole.into() } else { member_name(whole, name) };
        self.models().into_iter().map(|member| Named { name: typed(&member.name), ..member }).collect()
    }

    fn named(&self, name: &str) -> Option<Named> {
        if let Object::Model(model) = self { Some(Named { name: name.into(), model: model.clone() }) } else { None }
    }

    pub fn is_fit(&self) -> bool {
        matches!(self, Object::Model(_) | Object::Group(_))
    }
}

/// A dataset's name without the extension of its file.
pub(super) fn stem(data: &Dataset) -> &str {
    data.name.split('.').next().unwrap_or_default()
}

fn member_name(whole: &str, name: &str) -> String {
    format!("{whole}${}", quote_name(name))
}

/// A result, with the report that it came with.
#[derive(Clone)]
pub struct Item {
    pub object: Object,
    pub report: Arc<Report>,
}

/// Clones share their data and models.
#[derive(Clone, Default)]
pub struct Workspace {
    items: IndexMap<String, Item>,
    data: Option<Arc<Dataset>>,
    model: Option<String>,
    /// The one of that fit's models that is current, if it has several, by its name in full.
    member: Option<(String, Item)>,
    last_report: Option<Arc<Report>>,
    journal: Vec<Arc<str>>,
    /// One for each statement of the journal.
    records: Vec<Arc<Record>>,
    unnamed_fits: usize,
    /// The data that was read, which nothing may overwrite, by the position of its statement in the journal.
    sources: Vec<(usize, Arc<Source>)>,
    /// Statements of a reopened session that were not run. They are saved with it, so that they are not lost.
    not_run: Arc<[String]>,
    /// That of the statement that is running.
    trace: Arc<Trace>,
}

/// What a statement found, and what it gave.
pub struct Record {
    /// Without a journal of its own.
    pub before: Workspace,
    pub item: Item,
}

pub struct Outcome {
    pub workspace: Workspace,
    pub item: Item,
    /// The statement as the journal has it: spaced evenly, and with the name that a fit was given.
    pub statement: Statement,
    /// The outermost verb, if there is one.
    pub verb: Option<&'static Verb>,
}

impl Workspace {
    /// Runs one statement. A failure changes nothing.
    pub fn run(&self, text: &str, progress: &Progress) -> Result<Outcome> {
        self.take(&Step::new(text), progress)
    }

    /// Runs one step of a script.
    pub fn take(&self, step: &Step, progress: &Progress) -> Result<Outcome> {
        let mut statement = parse_statement(&step.text)?;
        statement.expr = results::spell_out(&statement.expr);
        let verb = results::verb_of(&statement.expr);
        let mut workspace = Workspace { trace: Trace::new(step.is_replay).into(), ..self.clone() };
        let mut output = match step.is_replay && only_writes(&statement) {
            true => Report::new("Not repeated").into(),
            false => results::evaluate(&workspace, &statement.expr, progress)?,
        };
        let trace = std::mem::take(&mut workspace.trace);
        statement.expr = trace.amended(&statement.expr);
        for source in trace.sources() {
            if let Some(note) = step.note_on(&source) {
                Arc::make_mut(&mut output.item.report).notes.insert(0, note);
            }
            workspace.sources.push((self.journal.len(), source));
        }
        let item = output.item.clone();
        workspace.keep(&mut statement, output)?;
        // A dataset takes on the name that it is kept under.
        let item = statement.name.as_ref().and_then(|name| workspace.get(name)).cloned().unwrap_or(item);
        if verb.is_none_or(|verb| verb.topic != Topic::Help) {
            workspace.journal.push(statement.to_string().into());
            let before = Workspace { journal: Vec::new(), records: Vec::new(), ..self.clone() };
            workspace.records.push(Record { before, item: item.clone() }.into());
        }
        if verb.is_none_or(|verb| !matches!(verb.topic, Topic::Help | Topic::Saving)) {
            workspace.last_report = Some(item.report.clone());
        }
        Ok(Outcome { workspace, item, statement, verb })
    }

    fn keep(&mut self, statement: &mut Statement, Output { mut item, effect }: Output) -> Result<()> {
        match (&mut item.object, &effect, &statement.name) {
            (Object::Data(data), _, Some(name)) => Arc::make_mut(data).name = name.clone(),
            (Object::Data(data), Effect::Opens, None) => {
                // So that `use(trial)` goes back to trial.csv after other data is opened.
                let stem = stem(data).to_owned();
                if self.items.get(&stem).is_none_or(
                    |old| matches!(&old.object, Object::Data(old) if old.name == data.name && old.filters.is_empty()),
                ) {
                    self.items.insert(stem, item.clone());
                }
            }
            (Object::Model(_) | Object::Group(_), Effect::None, None) => {
                statement.name = Some(self.next_model_name());
            }
            (Object::Values(values), _, Some(name)) if values.len() > 1 && self.names_a_column(&statement.expr) => {
                let error = Error::new("values for each row belong in the dataset, where they stay with their rows");
                return Err(error.hint(format!("write mutate({name} = {})", statement.expr)));
            }
            _ => {}
        }
        match (&item.object, &effect) {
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
            self.items.retain(|name, _| !names.contains(name));
        }
        self.items.extend(statement.name.clone().map(|name| (name, item)));
        if self.fit().is_none() {
            self.member = None;
            self.model = self.items.iter().rfind(|(_, item)| item.object.is_fit()).map(|(name, _)| name.clone());
        }
        Ok(())
    }

    fn names_a_column(&self, expr: &Expr) -> bool {
        expr.any(&results::is_by_row)
            || self.data.as_ref().is_some_and(|data| expr.names().iter().any(|name| data.find(name).is_some()))
    }

    fn next_model_number(&self) -> usize {
        (self.unnamed_fits + 1..).find(|number| !self.items.contains_key(&format!("m{number}"))).unwrap_or_default()
    }

    /// The name that the next fit gets if it is given none.
    pub fn next_model_name(&self) -> String {
        format!("m{}", self.next_model_number())
    }

    /// The current dataset.
    pub fn data(&self) -> Option<&Arc<Dataset>> {
        self.data.as_ref()
    }

    /// The current model, or group of models, with its name.
    pub fn fit(&self) -> Option<(&str, &Item)> {
        let name = self.model.as_deref()?;
        let whole = self.get(name).filter(|item| item.object.is_fit())?;
        Some(self.member.as_ref().map_or((name, whole), |(name, item)| (name, item)))
    }

    /// The current model, unless that is a group.
    pub fn model(&self) -> Option<Named> {
        self.fit().and_then(|(name, item)| item.object.named(name))
    }

    pub fn model_named(&self, name: &str) -> Option<Named> {
        self.get(name)?.object.named(name)
    }

    /// How a statement refers to the model of this name, which may be a member of a group.
    pub fn naming(&self, name: &str) -> Expr {
        let in_group = |(whole, item): (&str, &Item)| {
            let Object::Group(group) = &item.object else { return None };
            let member = group.members.iter().find(|member| member_name(whole, &member.name) == name)?;
            Some(Node::Member(Expr::name(whole).into(), member.name.clone()).into())
        };
        self.items().find_map(in_group).unwrap_or_else(|| Expr::name(name))
    }

    /// The models that a comparison lists, in the order that they were first named.
    pub fn models(&self) -> Vec<Named> {
        let listed =
            self.items().filter(|(_, item)| !matches!(&item.object, Object::Group(group) if !group.are_rivals));
        listed.flat_map(|(name, item)| item.object.models_of(name)).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        self.items.get(name)
    }

    pub fn items(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.items.iter().map(|(name, item)| (name.as_str(), item))
    }

    pub fn last_report(&self) -> Option<&Arc<Report>> {
        self.last_report.as_ref()
    }

    /// The statements that led here.
    pub fn journal(&self) -> &[Arc<str>] {
        &self.journal
    }

    /// Each statement of the journal, with what it gave.
    pub fn history(&self) -> impl Iterator<Item = (&str, &Record)> {
        self.journal.iter().zip(&self.records).map(|(statement, record)| (&**statement, &**record))
    }

    pub fn has_read(&self, path: &Path) -> bool {
        let is_at_path = |source: &Arc<Source>| source.path.canonicalize().is_ok_and(|own| own == path);
        self.sources.iter().map(|(_, source)| source).chain(&self.trace.sources()).any(is_at_path)
    }

    pub fn has_piped_data(&self) -> bool {
        self.sources.iter().any(|(_, source)| source.piped.is_some())
    }

    /// What the statement at this position of the journal has read.
    pub(super) fn sources_of(&self, position: usize) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(move |(at, _)| *at == position).map(|(_, source)| &**source)
    }

    pub(super) fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn not_run(&self) -> &[String] {
        &self.not_run
    }

    /// The same, with these objects stored in the place of any others of their names.
    pub(super) fn with_objects<'a>(&self, objects: impl Iterator<Item = (&'a str, Object)>) -> Workspace {
        let mut workspace = self.clone();
        workspace.items.extend(objects.map(|(name, object)| (name.into(), Item { object, report: Arc::default() })));
        workspace
    }

    pub fn with_not_run(&self, statements: &[String]) -> Workspace {
        Workspace { not_run: statements.into(), ..self.clone() }
    }
}
