//! How the draft is fitted: its verb and options, as they were chosen or as its response suggests.

use super::suggestion::Outcome;
use crate::engine::find_verb;
use crate::lang::{Arg, Expr};
use crate::model::kinds::{self, Grouping, ModelKind, Predictors, Roles};
use crate::model::{Family, Link, Model};
use crate::tui::fits::GROWTH;

/// Options that follow those of the kind, in the order in which a model writes its own call.
const LAST: [&str; 4] = ["weights", "subset", "exclude", "level"];

/// A verb and its family.
type VerbAndFamily = (&'static str, Option<Family>);

#[derive(Clone)]
struct Choice {
    kind: VerbAndFamily,
    /// The response that it was made for, to which it applies however unusual that is.
    response: Option<Expr>,
    /// Whether the choice came with a model that names no family, so that a new response decides anew.
    is_default: bool,
}

#[derive(Clone, Default)]
pub struct Method {
    /// The kind that was chosen. With none, the response decides.
    choice: Option<Choice>,
    /// The options that were set, including any that the present verb does not take.
    options: Vec<Arg>,
    response: Option<Expr>,
    pub outcome: Outcome,
    /// Whether the marked coordinates are rows and columns of plots.
    pub is_on_lattice: bool,
    /// The right side for `nls`, and its column if it uses just one.
    pub shape: Option<(Expr, Option<String>)>,
}

impl Method {
    pub fn of(model: &Model) -> Method {
        let parts = &model.spec.parts;
        let response = model.spec.formula.as_formula().and_then(|(left, _)| left.cloned());
        let is_default = parts.named_family().is_none() && !parts.has_robust_errors();
        let choice = Choice { kind: (parts.verb(), parts.named_family()), response: response.clone(), is_default };
        let is_role = |option: &Arg| matches!(option.name.as_deref(), Some("family" | "coords" | "by"));
        let options = model.spec.options().into_iter().filter(|option| !is_role(option));
        let mut method = Method { choice: Some(choice), response, options: options.collect(), ..Method::default() };
        if parts.trial().is_some_and(|trial| !trial.is_autoregressive) {
            method.set("model", Some(Expr::text("exponential")));
        }
        method
    }

    pub fn curve(&self) -> Option<&Expr> {
        self.shape.as_ref().filter(|_| self.fits_one_curve()).map(|(curve, _)| curve)
    }

    /// `None` for `growth`, which fits several curves.
    fn model_kind(&self) -> Option<&'static ModelKind> {
        kinds::find(self.verb())
    }

    /// What the marked columns mean to the verb.
    pub fn roles(&self) -> Roles {
        self.model_kind().unwrap_or(&kinds::NLS).roles
    }

    pub fn fits_curves(&self) -> bool {
        matches!(self.roles().predictors, Predictors::Curve | Predictors::Dose)
    }

    /// Whether the right side is one curve in parameters, as for `nls` and not for `growth`.
    pub fn fits_one_curve(&self) -> bool {
        self.model_kind().is_some_and(ModelKind::fits_curve)
    }

    pub fn fits_doses(&self) -> bool {
        self.roles().predictors == Predictors::Dose
    }

    pub fn fits_growth_curves(&self) -> bool {
        self.verb() == GROWTH
    }

    pub fn is_trial(&self) -> bool {
        self.roles().predictors == Predictors::Entries
    }

    /// Whether the right side is a sum of terms whose coefficients are shrunk.
    pub fn is_penalized(&self) -> bool {
        self.model_kind().is_some_and(ModelKind::is_penalized)
    }

    /// Whether the right side is a sum of terms whose coefficients are free.
    pub fn has_free_terms(&self) -> bool {
        self.model_kind().is_some_and(has_free_terms)
    }

    pub fn is_mixed(&self) -> bool {
        self.roles().groups == Grouping::Random
    }

    pub fn takes_random_terms(&self) -> bool {
        self.is_mixed() || (self.verb() == kinds::SPATIAL.verb && self.family().is_none())
    }

    /// Whether a trial is fitted by autoregression: as was chosen, or else because its plots lie on a lattice.
    pub fn is_autoregressive(&self) -> bool {
        let says = |name: &str, word: &str| self.option(name).map(|value| value.as_text() == Some(word));
        self.is_trial() && says("model", "ar1").unwrap_or(self.is_on_lattice) && says("method", "iterate") != Some(true)
    }

    pub fn is_automatic(&self) -> bool {
        self.standing_choice().is_none() && self.model_kind().is_some_and(ModelKind::is_glm)
    }

    pub fn choose(&mut self, kind: Option<VerbAndFamily>) {
        let old = self.verb();
        let fitted_doses = self.fits_doses();
        self.choice = kind.map(|kind| Choice { kind, response: None, is_default: false });
        // These mean something else to each verb that takes them.
        if self.verb() != old {
            ["method", "lambda", "model"].into_iter().for_each(|name| self.set(name, None));
        }
        if self.fits_doses() != fitted_doses {
            ["lower", "upper"].into_iter().for_each(|name| self.set(name, None));
        }
    }

    /// Keeps up with the draft's response. A choice that has none yet was made for this one.
    pub fn follow(&mut self, response: Option<&Expr>) {
        self.response = response.cloned();
        if let Some(choice) = self.choice.as_mut().filter(|choice| choice.response.is_none()) {
            choice.response = response.cloned();
        }
    }

    /// What was chosen, for as long as it suits the response.
    fn standing_choice(&self) -> Option<VerbAndFamily> {
        let Choice { kind, response, is_default } = self.choice.as_ref()?;
        let is_own = response.is_none() || self.response.is_none() || *response == self.response;
        (is_own || (!is_default && self.outcome.suits(kind.1))).then_some(*kind)
    }

    /// A choice that no longer suits gives up only its family: a mixed model stays mixed.
    fn kind(&self) -> VerbAndFamily {
        let family = self.outcome.family;
        let chosen = self.choice.as_ref().map_or((kinds::LM.verb, None), |choice| choice.kind);
        let following = kinds::find(chosen.0).and_then(|kind| {
            kind.with_family
                .map(|with_family| (if family.is_some() { with_family } else { kind.without_family }, family))
        });
        // The menu has one line for the lasso, so the response gives it its family.
        let is_from_menu = self.choice.as_ref().is_some_and(|choice| !choice.is_default);
        let takes_responses_family = is_from_menu && chosen == (kinds::LASSO.verb, None);
        self.standing_choice().filter(|_| !takes_responses_family).or(following).unwrap_or(chosen)
    }

    pub fn verb(&self) -> &'static str {
        self.kind().0
    }

    pub fn family(&self) -> Option<Family> {
        self.kind().1
    }

    /// Whether the link is still the chosen one, on whose scale any offset was written.
    pub fn has_chosen_link(&self) -> bool {
        let link = |family: Option<Family>| family.map_or(Link::Identity, |family| family.link);
        self.choice.as_ref().is_none_or(|choice| link(choice.kind.1) == link(self.family()))
    }

    /// Whether the verb has this argument.
    pub fn takes(&self, name: &str) -> bool {
        find_verb(self.verb()).is_some_and(|verb| verb.params().any(|param| param.name == name))
    }

    pub fn option(&self, name: &str) -> Option<&Expr> {
        self.options.iter().find(|option| option.name.as_deref() == Some(name)).map(|option| &option.value)
    }

    pub fn set(&mut self, name: &str, value: Option<Expr>) {
        self.options.retain(|option| option.name.as_deref() != Some(name));
        self.options.extend(value.map(|value| Arg::named(name, value)));
        self.options.sort_by_key(|option| LAST.iter().position(|last| option.name.as_deref() == Some(last)));
    }

    /// Every expression in it that may name a column.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let responses = self.response.iter_mut().chain(self.choice.iter_mut().flat_map(|choice| &mut choice.response));
        let options = self.options.iter_mut().map(|option| &mut option.value);
        responses.chain(options).chain(self.shape.iter_mut().map(|(curve, _)| curve))
    }

    /// Whether the family is one that Firth's method is for.
    pub fn allows_firth(&self) -> bool {
        self.takes("firth") && self.family().is_some_and(Family::has_fixed_variance)
    }

    /// The arguments that follow the formula.
    pub fn args(&self) -> impl Iterator<Item = Arg> {
        let applies = |name: &str| {
            let is_withheld = self.is_trial() && ["weights", "model"].contains(&name);
            self.takes(name) && !is_withheld && (name != "firth" || self.allows_firth())
        };
        let options = self.options.iter().filter(move |option| option.name.as_deref().is_some_and(applies));
        let family = self.family().map(|family| Arg::named("family", family.to_expr()));
        let model = self.is_autoregressive().then(|| Arg::named("model", Expr::text("ar1")));
        family.into_iter().chain(model).chain(options.cloned())
    }
}

/// Whether a kind fits a sum of terms with no penalty, so that it can take an offset and have its terms selected.
pub fn has_free_terms(kind: &ModelKind) -> bool {
    kind.roles.predictors == Predictors::Terms && !kind.is_penalized()
}
