//! Everything that a session has made. It never changes: a statement gives a new one, so undo is going back to the old.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::entry::Entry;
use crate::analysis::Named;
use crate::data::Dataset;
use crate::engine::declaration::Declarations;
use crate::engine::object::{Item, Object, member_name};
use crate::engine::output::Output;
use crate::engine::sessions::{Gaps, ScriptStep, Trace, UsedFiles};
use crate::error::Result;
use crate::lang::{Expr, Node};
use crate::progress::Progress;
use crate::report::Report;

/// Runs the call of a verb, with the given dataset as the current one.
pub(in crate::engine) type Dispatch = fn(&Workspace, &Expr, Option<Arc<Dataset>>, &Progress) -> Result<Output>;

/// The data, models and other results that a statement can refer to. Clones share them.
#[derive(Clone)]
pub struct Workspace {
    /// The verbs evaluate their arguments in a workspace, so the workspace is handed the verbs and does not import them.
    pub(in crate::engine) verbs: Declarations,
    dispatch: Dispatch,
    pub(super) items: Arc<IndexMap<Arc<str>, Arc<Item>>>,
    /// The keys that a pasted `group_by` has left on stored datasets. Only later pasted lines heed them.
    pub(super) groupings: Arc<HashMap<String, Vec<String>>>,
    pub(super) data: Option<Arc<Dataset>>,
    pub(super) model: Option<String>,
    /// The current member of the current set of fits, with its name in full.
    pub(super) member: Option<(String, Arc<Item>)>,
    /// The result whose report `export` takes if it is given none.
    pub(super) last: Option<Arc<Item>>,
    pub(super) journal: Arc<Vec<Arc<Entry>>>,
    pub(super) unnamed_fits: usize,
    /// Statements of a reopened session that were not run. They are saved with it, so that they are not lost.
    pub(super) not_run: Arc<[ScriptStep]>,
    /// What the replay of an old session has had to go without.
    pub(super) gaps: Arc<Gaps>,
    /// The files in use, which every workspace of a session shares, so that undo does not forget them.
    pub(super) files: Arc<UsedFiles>,
    /// What the running statement has read and worked out.
    pub(super) trace: Arc<Trace>,
}

impl Workspace {
    pub(in crate::engine) fn new(verbs: Declarations, dispatch: Dispatch) -> Workspace {
        Workspace {
            verbs,
            dispatch,
            items: Arc::default(),
            groupings: Arc::default(),
            data: None,
            model: None,
            member: None,
            last: None,
            journal: Arc::default(),
            unnamed_fits: 0,
            not_run: Arc::default(),
            gaps: Arc::default(),
            files: Arc::default(),
            trace: Arc::default(),
        }
    }

    /// An empty workspace with the same verbs.
    pub(super) fn emptied(&self) -> Workspace {
        Workspace::new(self.verbs, self.dispatch)
    }

    /// Runs the call of a verb, with `data` as the current dataset.
    pub(in crate::engine) fn call(
        &self,
        expr: &Expr,
        data: Option<Arc<Dataset>>,
        progress: &Progress,
    ) -> Result<Output> {
        (self.dispatch)(self, expr, data, progress)
    }

    pub(super) fn next_model_number(&self) -> usize {
        let is_free = |name: &str| {
            let is_assigned = |step: &ScriptStep| step.text.split_once(" = ").is_some_and(|(own, _)| own == name);
            !self.items.contains_key(name) && !self.not_run.iter().any(is_assigned)
        };
        (self.unnamed_fits + 1..).find(|number| is_free(&format!("m{number}"))).unwrap_or_default()
    }

    /// The name that the next fit gets if it is given none.
    #[doc(hidden)]
    pub fn next_model_name(&self) -> String {
        format!("m{}", self.next_model_number())
    }

    /// The current dataset.
    #[doc(hidden)]
    pub fn data(&self) -> Option<&Arc<Dataset>> {
        self.data.as_ref()
    }

    /// The current model, or group of models, with its name.
    pub(crate) fn fit(&self) -> Option<(&str, &Item)> {
        let name = self.model.as_deref()?;
        let whole = self.get(name).filter(|item| item.object.is_fit())?;
        Some(self.member.as_ref().map_or((name, whole), |(name, item)| (name.as_str(), &**item)))
    }

    /// The current model, unless that is a group.
    #[doc(hidden)]
    pub fn model(&self) -> Option<Named> {
        self.fit().and_then(|(name, item)| item.object.named(name))
    }

    pub(crate) fn model_named(&self, name: &str) -> Option<Named> {
        self.get(name)?.object.named(name)
    }

    /// How a statement refers to the model of this name, which may be a member of a group.
    pub(crate) fn naming(&self, name: &str) -> Expr {
        let in_group = |(whole, item): (&str, &Item)| {
            let Object::Group(group) = &item.object else { return None };
            let member = group.members.iter().find(|member| member_name(whole, &member.name) == name)?;
            Some(Node::Member(Expr::name(whole).into(), member.name.clone()).into())
        };
        self.items().find_map(in_group).unwrap_or_else(|| Expr::name(name))
    }

    /// The models that a comparison lists, in the order that they were first named.
    #[doc(hidden)]
    pub fn models(&self) -> Vec<Named> {
        let listed =
            self.items().filter(|(_, item)| !matches!(&item.object, Object::Group(group) if !group.are_rivals));
        listed.flat_map(|(name, item)| item.object.models_of(name)).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Item> {
        self.items.get(name).map(|item| &**item)
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.items.iter().map(|(name, item)| (&**name, &**item))
    }

    pub(crate) fn last_report(&self) -> Option<&Arc<Report>> {
        self.last.as_ref().map(|item| &item.report)
    }

    /// The statements that led to this workspace.
    #[doc(hidden)]
    pub fn journal(&self) -> &[Arc<Entry>] {
        &self.journal
    }

    /// Whether the session has taken data from this file, even in a statement that has been undone.
    pub(crate) fn has_read(&self, path: &Path) -> bool {
        self.files.is_source(path)
    }

    /// The columns that dplyr's verbs would take a stored dataset to be grouped by.
    pub(in crate::engine) fn group_keys(&self, name: &str) -> Option<Vec<String>> {
        self.groupings.get(name).cloned()
    }

    /// The dataset that an expression is worked out on: the current one, unless all its columns are taken by `$`.
    pub(in crate::engine) fn data_for(&self, expr: &Expr) -> Option<&Dataset> {
        let data = self.data.as_deref()?;
        let has_parts = expr.any(&|part| matches!(part.node, Node::Member(..)));
        (!has_parts || self.needs_rows(expr, data)).then_some(data)
    }

    fn needs_rows(&self, expr: &Expr, data: &Dataset) -> bool {
        match &expr.node {
            Node::Member(..) => false,
            Node::Name(name) => data.find(name).is_some() || (self.get(name).is_none() && name != "pi"),
            Node::Call(name, args) if args.is_empty() || ["fitted", "residuals"].contains(&name.as_str()) => true,
            _ => expr.children().into_iter().any(|part| self.needs_rows(part, data)),
        }
    }

    pub(crate) fn has_piped_data(&self) -> bool {
        self.journal.iter().flat_map(|entry| &entry.sources).any(|source| source.piped.is_some())
    }

    pub(in crate::engine) fn files(&self) -> &UsedFiles {
        &self.files
    }

    pub(in crate::engine) fn trace(&self) -> &Trace {
        &self.trace
    }

    #[doc(hidden)]
    pub fn not_run(&self) -> &[ScriptStep] {
        &self.not_run
    }

    /// A copy of the workspace, with these objects stored in the place of any others of their names.
    pub(in crate::engine) fn with_objects<'a>(&self, objects: impl Iterator<Item = (&'a str, Object)>) -> Workspace {
        let mut workspace = self.clone();
        objects.for_each(|(name, object)| workspace.store(name, Item { object, report: Arc::default() }.into()));
        workspace
    }

    pub(crate) fn with_not_run(&self, steps: &[ScriptStep]) -> Workspace {
        Workspace { not_run: steps.into(), ..self.clone() }
    }

    /// The workspace without the older values that stand where statements that were set aside would have put theirs.
    pub(super) fn without_gaps(&self) -> Workspace {
        let mut workspace = self.clone();
        self.gaps.names().for_each(|name| workspace.remove(name));
        workspace.data.take_if(|_| self.gaps.data);
        workspace.model.take_if(|_| self.gaps.model);
        workspace
    }

    pub(super) fn store(&mut self, name: &str, item: Arc<Item>) {
        Arc::make_mut(&mut self.groupings).remove(name);
        Arc::make_mut(&mut self.items).insert(name.into(), item);
    }

    pub(super) fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.groupings).remove(name);
        Arc::make_mut(&mut self.items).shift_remove(name);
    }
}
