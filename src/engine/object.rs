//! The values that a statement can give, and a name can hold.

use std::sync::Arc;

use crate::analysis::Named;
use crate::analysis::geostat::Variogram;
use crate::analysis::groups::Failure;
use crate::data::{Dataset, Values};
use crate::geo::Vgm;
use crate::lang::{Expr, quote_name};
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

/// Several models from one statement: a fit for each group of rows or each response, or several curves through the same rows.
pub struct Group {
    pub members: Vec<Named>,
    /// The members that could not be fitted.
    pub failures: Vec<Failure>,
    /// What the members differ by: `site`, `trait` or `model`.
    pub heading: String,
    /// The call that fitted the members.
    pub call: Expr,
    pub data: Arc<Dataset>,
    /// Whether the members describe the same rows, and so belong in a comparison.
    pub are_rivals: bool,
}

impl Object {
    /// The model, or the members of a set. A model on its own has no name here.
    pub fn models(&self) -> Vec<Named> {
        match self {
            Object::Model(model) => vec![Named { name: String::new(), model: model.clone() }],
            Object::Group(group) => group.members.clone(),
            _ => Vec::new(),
        }
    }

    /// The models under the names that a statement would use, where `whole` is the name of the object.
    pub fn models_of(&self, whole: &str) -> Vec<Named> {
        let typed = |name: &str| if name.is_empty() { whole.into() } else { member_name(whole, name) };
        self.models().into_iter().map(|member| Named { name: typed(&member.name), ..member }).collect()
    }

    pub(super) fn named(&self, name: &str) -> Option<Named> {
        if let Object::Model(model) = self { Some(Named { name: name.into(), model: model.clone() }) } else { None }
    }

    /// The data of a model, or of a whole set.
    pub fn fitted_data(&self) -> Option<&Dataset> {
        match self {
            Object::Model(model) => Some(model.data()),
            Object::Group(group) => Some(&group.data),
            _ => None,
        }
    }

    pub fn is_fit(&self) -> bool {
        matches!(self, Object::Model(_) | Object::Group(_))
    }
}

/// A dataset's name without the extension of its file.
pub(super) fn stem(data: &Dataset) -> &str {
    data.name.split('.').next().unwrap_or_default()
}

pub(super) fn member_name(whole: &str, name: &str) -> String {
    format!("{whole}${}", quote_name(name))
}

/// A result, with the report that it came with.
#[derive(Clone)]
pub struct Item {
    pub object: Object,
    pub report: Arc<Report>,
}
