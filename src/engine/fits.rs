//! From an expression to the fit that it names or makes.

use super::declaration::Topic;
use super::object::{Item, Object};
use super::results::stored_or_made;
use super::workspace::Workspace;
use crate::analysis::Named;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, Node, Op};
use crate::progress::Progress;

pub(super) fn fit(workspace: &Workspace, expr: Option<&Expr>, progress: &Progress) -> Result<(String, Item)> {
    let Some(expr) = expr else {
        let none = || error!("there is no model yet").hint("fit one, as in lm(y ~ x)");
        return workspace.fit().map(|(name, item)| (name.into(), item.clone())).ok_or_else(none);
    };
    if let Some(name) = expr.as_name().filter(|name| workspace.get(name).is_none()) {
        let known = workspace.items().filter(|(_, item)| item.object.is_fit()).map(|(name, _)| name);
        return Err(Error::unknown("model", name, known).at(expr.span));
    }
    let item = stored_or_made(workspace, expr, progress)?;
    if item.object.is_fit() {
        Ok((expr.to_string(), item))
    } else {
        Err(error!("`{expr}` is not a model").at(expr.span))
    }
}

pub(super) fn single((name, item): (String, Item)) -> Result<Named> {
    if let Object::Model(model) = item.object {
        return Ok(Named { name, model });
    }
    let members = listing(item.object.models_of(&name).iter().map(|member| &member.name), 8);
    Err(error!("{name} holds several models, and this needs one").hint(format!("name one of {members}")))
}

pub(super) fn model(workspace: &Workspace, expr: Option<&Expr>, progress: &Progress) -> Result<Named> {
    single(fit(workspace, expr, progress)?)
}

/// False for what is plainly meant for a later parameter, so that the model can be left out.
pub(super) fn could_be_model(workspace: &Workspace, expr: &Expr) -> bool {
    let is_column = |name: &str| {
        let model_data = workspace.model().map(|named| named.model.data().clone());
        workspace.data().into_iter().chain(&model_data).any(|data| data.find(name).is_some())
    };
    match &expr.bare().node {
        Node::Name(name) => workspace.get(name).map_or(!is_column(name), |item| item.object.is_fit()),
        Node::Member(..) => true,
        Node::Binary(Op::Tilde, left, _) => !left.names().contains(&"."),
        _ => workspace.verbs.topic_of(expr) == Some(Topic::Fitting),
    }
}
