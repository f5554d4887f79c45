//! Everything that a session has made. It never changes: a statement gives a new one, so undo is going back to the old.

mod environment;
mod footprint;
mod journal;
mod run;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub use journal::{Entry, Record};
pub use run::Outcome;

use super::sessions::{Script, Step, Trace, UsedFiles};
use crate::analysis::Named;
use crate::analysis::geostat::Variogram;
use crate::data::{Dataset, Values};
use crate::geo::Vgm;
use crate::lang::{Expr, Node, quote_name};
use crate::model::Model;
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

/// Clones share their data and models. It holds only what a statement can still refer to.
#[derive(Clone, Default)]
pub struct Workspace {
    items: Arc<IndexMap<Arc<str>, Arc<Item>>>,
    data: Option<Arc<Dataset>>,
    model: Option<String>,
    /// The one of that fit's models that is current, if it has several, by its name in full.
    member: Option<(String, Arc<Item>)>,
    /// The result whose report `export` takes if it is given none.
    last: Option<Arc<Item>>,
    journal: Arc<Vec<Arc<Entry>>>,
    unnamed_fits: usize,
    /// Statements of a reopened session that were not run. They are saved with it, so that they are not lost.
    not_run: Arc<[Step]>,
    /// Shared by every workspace of a session, so undo does not take it back.
    files: Arc<UsedFiles>,
    /// What the running statement has read and worked out.
    trace: Arc<Trace>,
}

impl Workspace {
    /// The empty workspace from which the steps of `script` start.
    pub fn for_script(script: &Script) -> Workspace {
        let workspace = Workspace::default().with_not_run(&script.not_run);
        script.files.iter().for_each(|(path, sum)| workspace.files.add_script(path, *sum));
        workspace
    }

    fn next_model_number(&self) -> usize {
        let is_free = |name: &str| {
            let is_assigned = |step: &Step| step.text.split_once(" = ").is_some_and(|(own, _)| own == name);
            !self.items.contains_key(name) && !self.not_run.iter().any(is_assigned)
        };
        (self.unnamed_fits + 1..).find(|number| is_free(&format!("m{number}"))).unwrap_or_default()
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
        Some(self.member.as_ref().map_or((name, whole), |(name, item)| (name.as_str(), &**item)))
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
        self.items.get(name).map(|item| &**item)
    }

    pub fn items(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.items.iter().map(|(name, item)| (&**name, &**item))
    }

    pub fn last_report(&self) -> Option<&Arc<Report>> {
        self.last.as_ref().map(|item| &item.report)
    }

    /// The statements that led here.
    pub fn journal(&self) -> &[Arc<Entry>] {
        &self.journal
    }

    /// Whether the session has taken data from this file, even in a statement that has been undone.
    pub fn has_read(&self, path: &Path) -> bool {
        self.files.is_source(path)
    }

    pub fn has_piped_data(&self) -> bool {
        self.journal.iter().flat_map(|entry| &entry.sources).any(|source| source.piped.is_some())
    }

    pub(super) fn files(&self) -> &UsedFiles {
        &self.files
    }

    pub(super) fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn not_run(&self) -> &[Step] {
        &self.not_run
    }

    /// The same, with these objects stored in the place of any others of their names.
    pub(super) fn with_objects<'a>(&self, objects: impl Iterator<Item = (&'a str, Object)>) -> Workspace {
        let mut workspace = self.clone();
        objects.for_each(|(name, object)| workspace.store(name, Item { object, report: Arc::default() }.into()));
        workspace
    }

    pub fn with_not_run(&self, steps: &[Step]) -> Workspace {
        Workspace { not_run: steps.into(), ..self.clone() }
    }

    fn store(&mut self, name: &str, item: Arc<Item>) {
        Arc::make_mut(&mut self.items).insert(name.into(), item);
    }

    fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.items).shift_remove(name);
    }
}
