//! Arguments that are models.

use super::args::Args;
use super::results::{stored_or_made, verb_of};
use super::{Item, Object, Topic, Workspace};
use crate::analysis::Named;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::lang::{Arg, Expr, Node, Op};
use crate::progress::Progress;
use crate::report::Note;

impl Args<'_> {
    /// The model or group given as `m`, or else the current one, with its name.
    pub fn fit(&self) -> Result<(String, Item)> {
        let (name, item) = fit(self.workspace, self.get("m"), self.progress)?;
        self.rests_on(&item.object.models_of(&name));
        self.get("m").into_iter().for_each(|given| self.pass_on_warnings(given, &item));
        Ok((name, item))
    }

    /// Nobody sees the report of a fit that is made inside a question. Its remedies would mend the current model.
    fn pass_on_warnings(&self, given: &Expr, item: &Item) {
        if self.verb.topic != Topic::Fitting && (verb_of(given).is_some() || given.as_formula().is_some()) {
            let warnings = item.report.notes.iter().filter(|note| note.warns);
            self.note(warnings.map(|note| Note { remedy: None, ..note.clone() }));
        }
    }

    /// The model given as `m`, or else the current one.
    pub fn model(&self) -> Result<Named> {
        single(self.fit()?)
    }

    /// The gathered fits, which may be given names.
    fn fits(&self) -> Result<Vec<(String, Item)>> {
        let named = |arg: &&Arg| {
            if arg.name.is_some() && !could_be_model(self.workspace, &arg.value) {
                self.rest()?; // It is a misspelt option.
            }
            let (name, item) = fit(self.workspace, Some(&arg.value), self.progress)?;
            Ok((arg.name.clone().unwrap_or(name), item))
        };
        self.call.rest.iter().map(named).collect()
    }

    /// The gathered models, none of which is a group. With none, the list is empty.
    pub fn single_models(&self) -> Result<Vec<Named>> {
        let fits = self.fits()?;
        if let ([given], [(_, item)]) = (&self.call.rest[..], &fits[..]) {
            self.pass_on_warnings(&given.value, item);
        }
        fits.into_iter().map(single).collect::<Result<Vec<_>>>().inspect(|models| self.rests_on(models))
    }

    /// The gathered models and the members of gathered groups, or else all models.
    pub fn models_or_all(&self) -> Result<Vec<Named>> {
        let members =
            |fits: &[(String, Item)]| fits.iter().flat_map(|(name, item)| item.object.models_of(name)).collect();
        let models: Vec<Named> = match self.workspace.models() {
            _ if !self.call.rest.is_empty() => members(&self.fits()?),
            all if all.is_empty() => members(&[self.fit()?]),
            all => all,
        };
        self.rests_on(&models);
        Ok(models)
    }
}

fn fit(workspace: &Workspace, expr: Option<&Expr>, progress: &Progress) -> Result<(String, Item)> {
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

fn single((name, item): (String, Item)) -> Result<Named> {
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
        _ => verb_of(expr).is_some_and(|verb| verb.topic == Topic::Fitting),
    }
}
