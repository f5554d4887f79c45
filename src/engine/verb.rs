//! One record for each verb, which feeds dispatch, argument checks, `help`, completion and the reference.

use std::sync::Arc;

use super::args::Args;
use super::{Item, Object};
use crate::analysis::{basis, overview};
use crate::data::Dataset;
use crate::error::Result;
pub use crate::lang::{Example, Param, Takes};
use crate::report::Report;

pub struct Verb {
    pub name: &'static str,
    pub about: &'static str,
    pub topic: Topic,
    /// In groups, so that verbs can share some.
    pub params: &'static [&'static [Param]],
    pub example: Example,
    pub(super) run: fn(&Args) -> Result<Output>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Data,
    Exploring,
    Fitting,
    Asking,
    Plotting,
    Geostatistics,
    Comparing,
    /// Verbs that write a file.
    Saving,
    Help,
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Topic::Data => "Data",
            Topic::Exploring => "Exploring",
            Topic::Fitting => "Fitting",
            Topic::Asking => "Asking a model",
            Topic::Plotting => "Plotting a model",
            Topic::Geostatistics => "Geostatistics",
            Topic::Comparing => "Comparing",
            Topic::Saving => "Saving",
            Topic::Help => "Help",
        }
    }
}

impl Verb {
    pub fn params(&self) -> impl Iterator<Item = &'static Param> + use<> {
        self.params.iter().copied().flatten()
    }

    /// `predict(m, newdata, interval)`.
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.params().map(|param| param.name).collect::<Vec<_>>().join(", "))
    }
}

/// What a verb gives back.
pub(super) struct Output {
    pub item: Item,
    pub effect: Effect,
}

/// What a statement does to the workspace beyond storing its result.
#[derive(Clone)]
pub(super) enum Effect {
    None,
    /// Fresh data.
    Opens,
    /// A `data.frame`, which does not displace the data being worked on if it is given a name.
    Builds,
    /// The result is the stored value of this name.
    Uses(String),
    /// The result is a member of a stored group: their two names.
    UsesMember(String, String),
    Removes(Vec<String>),
}

impl Output {
    pub fn new(object: Object, mut report: Report) -> Output {
        match &object {
            Object::Model(_) => report.basis = basis::of_models(&object.models(), None, &report.title),
            Object::Group(group) => report.basis = basis::of_models(&group.members, Some(&group.data), &report.title),
            _ => {}
        }
        Output { item: Item { object, report: Arc::new(report) }, effect: Effect::None }
    }

    pub fn effect(self, effect: Effect) -> Output {
        Output { effect, ..self }
    }
}

impl From<Report> for Output {
    fn from(report: Report) -> Output {
        Output::new(Object::Report, report)
    }
}

impl From<Dataset> for Output {
    fn from(data: Dataset) -> Output {
        let report = overview::columns(&data);
        Output::new(Object::Data(data.shared()), report)
    }
}
