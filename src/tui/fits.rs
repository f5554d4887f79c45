//! What the workbench needs to know of a fit, be it one model or one for each group.

use std::sync::{Arc, Weak};

use crate::analysis::Named;
use crate::data::Dataset;
use crate::engine::{Group, Item, Object, Workspace};
use crate::lang::Expr;
use crate::model::Model;
use crate::report::Note;

/// The verb that fits several growth curves. It is no kind of model, since it gives a group of them.
pub const GROWTH: &str = "growth";

pub struct Fit<'a> {
    pub name: &'a str,
    /// The model itself, or the first of the group.
    pub model: &'a Arc<Model>,
    pub group: Option<&'a Group>,
}

impl<'a> Fit<'a> {
    pub fn new((name, item): (&'a str, &'a Item)) -> Option<Fit<'a>> {
        match &item.object {
            Object::Model(model) => Some(Fit { name, model, group: None }),
            Object::Group(group) => Some(Fit { name, model: &group.members.first()?.model, group: Some(group) }),
            _ => None,
        }
    }

    pub fn current(workspace: &'a Workspace) -> Option<Fit<'a>> {
        Fit::new(workspace.fit()?)
    }

    pub fn all(workspace: &'a Workspace) -> impl Iterator<Item = Fit<'a>> {
        workspace.items().filter_map(Fit::new)
    }

    pub fn call(&self) -> Expr {
        self.group.map_or_else(|| self.model.spec.call(), |group| group.call.clone())
    }

    /// The formula, which for a set of traits names them all.
    pub fn formula(&self) -> &'a Expr {
        self.group.and_then(|group| group.call.children().first().copied()).unwrap_or(&self.model.spec.formula)
    }

    pub fn data(&self) -> &'a Arc<Dataset> {
        self.group.map_or(self.model.data(), |group| &group.data)
    }

    /// Words for the filters that its rows passed and those of `data` did not, such as that of a member's group.
    pub fn narrowing(&self, data: &Dataset) -> String {
        let own: Vec<&str> =
            self.data().filters.iter().filter(|own| !data.filters.contains(own)).map(|own| &**own).collect();
        if own.is_empty() { String::new() } else { format!(" where {}", own.join(" & ")) }
    }

    /// A warning, if it is not of the rows in use. It compares every row, so it is for a worker.
    pub fn other_rows(&self, workspace: &Workspace) -> Option<Note> {
        let own = self.data();
        let current = workspace.data().filter(|current| !Arc::ptr_eq(current, self.data()))?;
        if own.origin != current.origin {
            return Some(Note::warning("other_data", format!("fitted on {}, not on the data in use", own.name)));
        }
        let message = format!(
            "fitted on other rows: {}{}, not the {} in use",
            own.rows(),
            self.narrowing(current),
            current.rows()
        );
        let differ = !own.source_rows.iter().eq(current.source_rows.iter());
        differ.then(|| Note::warning("other_rows", message).remedy(self.call().to_string()))
    }

    /// Whether the fit is a nonlinear curve, or several.
    pub fn is_curve(&self) -> bool {
        self.model.spec.parts.curve.is_some() || self.group.is_some_and(|own| own.call.as_call(GROWTH).is_some())
    }

    /// The columns that make its groups.
    pub fn keys(&self) -> Vec<Expr> {
        let args = self.group.and_then(|group| group.call.as_call(self.model.spec.parts.verb())).unwrap_or_default();
        let is_one_field = self.model.spec.parts.independent_by().is_some();
        let by = args.iter().filter(|arg| arg.name.as_deref() == Some("by") && !is_one_field);
        by.flat_map(|arg| arg.value.items()).cloned().collect()
    }
}

/// Facts about the current fit that take a pass over the rows.
#[derive(Clone, Default)]
pub struct FitFacts {
    pub is_binary: bool,
    pub other_rows: Option<Note>,
}

impl FitFacts {
    pub fn of(workspace: &Workspace) -> FitFacts {
        FitFacts {
            is_binary: workspace.model().is_some_and(|named| named.model.is_binary()),
            other_rows: Fit::current(workspace).and_then(|fit| fit.other_rows(workspace)),
        }
    }
}

/// Tells a named model from any other without keeping it alive.
#[derive(Clone)]
pub struct ModelId(String, Weak<Model>);

impl ModelId {
    pub fn of(named: &Named) -> ModelId {
        ModelId(named.name.clone(), Arc::downgrade(&named.model))
    }
}

impl PartialEq for ModelId {
    fn eq(&self, other: &ModelId) -> bool {
        self.0 == other.0 && self.1.ptr_eq(&other.1)
    }
}

/// Tells a dataset from any other without keeping its columns alive.
pub struct DatasetId(Weak<Dataset>);

impl DatasetId {
    pub fn of(data: &Arc<Dataset>) -> DatasetId {
        DatasetId(Arc::downgrade(data))
    }
}

impl PartialEq for DatasetId {
    fn eq(&self, other: &DatasetId) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub fn same<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}
