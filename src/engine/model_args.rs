//! Arguments that are models.

use super::args::Args;
use super::declaration::Topic;
use super::fits::{could_be_model, fit, single};
use super::object::Item;
use crate::analysis::Named;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::report::Note;

impl Args<'_> {
    /// The model or group given as `m`, or else the current one, with its name.
    pub fn fit(&self) -> Result<(String, Item)> {
        let (name, item) = self.fit_of(self.get("m"))?;
        self.rests_on(&item.object.models_of(&name));
        self.get("m").into_iter().for_each(|given| self.pass_on_warnings(given, &item));
        Ok((name, item))
    }

    fn fit_of(&self, given: Option<&Expr>) -> Result<(String, Item)> {
        self.evaluated.fit.clone().map_or_else(|| fit(self.workspace, given, self.progress), Ok)
    }

    /// Nobody sees the report of a fit that is made inside a question. Its remedies would mend the current model.
    pub(super) fn pass_on_warnings(&self, given: &Expr, item: &Item) {
        if self.verb.topic != Topic::Fitting
            && (self.workspace.verbs.of(given).is_some() || given.as_formula().is_some())
        {
            let warnings = item.report.notes.iter().filter(|note| note.warns);
            self.note(warnings.map(|note| Note { remedy: None, ..note.clone() }));
        }
    }

    /// The model given as `m`, or else the current one.
    pub fn model(&self) -> Result<Named> {
        single(self.fit()?)
    }

    /// The gathered fits, which may be given names.
    pub(super) fn fits(&self) -> Result<Vec<(String, Item)>> {
        if let Some(fits) = self.gathered_fits.get() {
            return Ok(fits.clone());
        }
        let named = |arg: &&Arg| {
            if arg.name.is_some() && !could_be_model(self.workspace, &arg.value) {
                self.rest()?; // It is a misspelt option.
            }
            let (name, item) = self.fit_of(Some(&arg.value))?;
            Ok((arg.name.clone().unwrap_or(name), item))
        };
        let fits = self.call.rest.iter().map(named).collect::<Result<_>>()?;
        Ok(self.gathered_fits.get_or_init(|| fits).clone())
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
